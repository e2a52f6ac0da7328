"""What `fit` returns."""

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from lcp_mip.core.clock import Reason
from lcp_mip.core.constraints import Use
from lcp_mip.core.hidden import Hidden
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.record import record_of
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.validation.current import CurrentRule
from lcp_mip.validation.evaluation import RouteRow
from lcp_mip.validation.groups import GroupRow
from lcp_mip.validation.intervals import Estimate, is_gain
from lcp_mip.validation.pilot import PilotSize
from lcp_mip.validation.sensitivity import Sensitivity, is_fragile

if TYPE_CHECKING:
    from lcp_mip.scoring.diagnostics import Diagnostics

Method = Literal["class", "set_aside", "later"]


@dataclass(frozen=True, kw_only=True)
class HeldoutValues:
    """What the saved team is worth on new cases.

    With the `method` "class", the same cases chose the team. The values and gains allow for that,
    while `deferral_rate`, `routes` and `uses` are in-sample. With "set_aside" and "later",
    everything is measured on `cases` that played no part in choosing the team.

    `human` is the staff as the log assigned them, net of cost. The AI's two figures are None where
    no AI alone meets the constraints. `sensitivity` has the keys of the gains that are claimed.
    A `doubt` says what confounds the log, where that rules out any claim.

    `unrestricted` is the gain over the humans of a black box that may defer. Where that is clearly
    more than the team's, `policy_to_try` is a class that may close the gap.
    """

    method: Method
    cases: int
    team: Estimate
    human: Estimate
    ai: Estimate | None
    gain_over_human: Estimate
    gain_over_ai: Estimate | None
    saved_cost: float  # the part of `gain_over_human` that comes from deferring less
    gain_in_outcomes: Estimate  # the rest of it
    sensitivity: dict[str, Sensitivity]
    deferral_rate: float
    routes: tuple[RouteRow, ...]
    uses: tuple[Use, ...]
    doubt: str | None = None
    unrestricted: Estimate | None = None
    policy_to_try: str | None = None

    @property
    def shows_gain(self) -> bool:
        """Whether the lower limit of the gain over the humans is above zero."""
        return is_gain(self.gain_over_human)

    @property
    def fragile(self) -> bool:
        """Whether a slight unrecorded influence would erase the claimed gain."""
        return is_fragile(self.sensitivity)

    def to_dict(self) -> dict[str, Any]:
        return plain_fields(self, "shows_gain", "fragile")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A setting that gave a team of its own, with the value that cross-validation expects of it."""

    router: str
    policy: str
    levels: str
    min_leaf: int
    smoothed: bool
    value: float
    chosen: bool


@dataclass(frozen=True)
class FoldTeam:
    """A fold of cross-validation, whose team decides this share of cases like the saved team."""

    training_cases: int
    heldout_cases: int
    agreement: float


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A team that was chosen for a log, and the verdict on it.

    Attributes
    ----------
    result : Result
        The solve that gave the team. Its `value` is in-sample.
    heldout : HeldoutValues or None
        What the team is worth on new cases; None if the run stopped before that was known.
    smoothed : bool
        Whether that solve was on smoothed scores. It is then a "heuristic", with no bound.
    trials : tuple of Trial
        The settings that were compared; empty where there was nothing to choose.
    folds : tuple of FoldTeam
        The folds that cross-validated the chosen setting.
    groups : dict
        The table by group, for each column that has one.
    current : CurrentRule or None
        The comparison with the rule that is now in use.
    pilot : PilotSize or None
        How large a pilot must be to confirm the expected gain; None if no sensible size would.
    diagnostics : Diagnostics or None
        Those of the scores; None for an instance.
    instance : Instance or None
        The scored cases that chose the team; None if the run `stopped` while scoring.
    """

    result: Result
    heldout: HeldoutValues | None = None
    smoothed: bool = False
    trials: tuple[Trial, ...] = ()
    folds: tuple[FoldTeam, ...] = ()
    groups: dict[str, tuple[GroupRow, ...]] = field(default_factory=dict)
    current: CurrentRule | None = None
    pilot: PilotSize | None = None
    diagnostics: "Diagnostics | None" = None
    instance: Instance | None = field(default=None, repr=False)
    stopped: Reason | None = None
    seconds: float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def team(self) -> Team | None:
        """The team to save; None if none was found."""
        return self.result.team

    @property
    def hidden(self) -> Hidden:
        """Whether the humans see more than the log records, and what the scores allow for."""
        if self.instance is None:
            return Hidden(reason="the run stopped first")
        return record_of(self.instance).hidden_test

    @property
    def conditional(self) -> bool:
        """Whether the verdict needs the scores to allow for all that the humans saw."""
        return self.hidden.possible

    @property
    def agreement(self) -> float | None:
        """The mean share of cases that the folds' teams decide like the saved team."""
        shares = [fold.agreement for fold in self.folds]
        return sum(shares) / len(shares) if shares else None

    def to_dict(self) -> dict[str, Any]:
        """The keys of a solve, and the rest of the fit, as plain JSON values."""
        values = plain_fields(self, "hidden", "conditional", "agreement")
        return values.pop("result") | values | {"notes": [*self.notes, *self.result.notes]}

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the fit as one self-contained HTML page."""
        late_bound("report.html:write_report")(self, path)

    def __str__(self) -> str:
        return late_bound("report.fits:fit_text")(self)
