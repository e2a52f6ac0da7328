"""What `fit` returns."""

from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from lcp_mip.core.constraints import Use
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.validation.evaluation import RouteRow
from lcp_mip.validation.intervals import Estimate

if TYPE_CHECKING:
    from lcp_mip.scoring.diagnostics import Diagnostics


def is_gain(difference: Estimate | None) -> bool:
    """Whether a gain may be claimed: its whole interval is above zero."""
    return difference is not None and difference.low is not None and difference.low > 0


@dataclass(frozen=True)
class Sensitivity:
    """The marginal sensitivity model's Λ at which a gain's estimate, or its interval, reaches 0.

    Either is None where even `sensitivity.MAX_LAMBDA` leaves the gain standing.
    """

    estimate: float | None
    interval: float | None


@dataclass(frozen=True, kw_only=True)
class HeldoutValues:
    """The folds' teams, each on cases that played no part in choosing it.

    `human` is the staff as the log assigned them, net of cost. The AI's two figures are None where
    no AI alone meets the constraints. `sensitivity` has the keys of the gains that are claimed.
    """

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

    @property
    def shows_gain(self) -> bool:
        return is_gain(self.gain_over_human)


@dataclass(frozen=True)
class Trial:
    """Classes and a leaf size, with the cross-validated value that they were chosen by."""

    router: str
    policy: str
    min_leaf: int
    value: float
    chosen: bool


@dataclass(frozen=True)
class FoldTeam:
    """One forward fold's team. It decides a share `agreement` of all cases like the final team."""

    team: Team
    ai: Team | None
    training_cases: int
    heldout_cases: int
    agreement: float


@dataclass(frozen=True, kw_only=True)
class Fit:
    """`result` is the final solve, on all cases of `instance`.

    `heldout` is None if no fold gave a team; `instance` and `diagnostics` are None if the run
    `stopped` while scoring. `trials` is empty where the options left nothing to choose.
    """

    result: Result
    heldout: HeldoutValues | None = None
    folds: tuple[FoldTeam, ...] = ()
    trials: tuple[Trial, ...] = ()
    diagnostics: "Diagnostics | None" = None
    instance: Instance | None = field(default=None, repr=False)
    stopped: Literal["time_limit", "interrupted"] | None = None
    seconds: float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def team(self) -> Team | None:
        return self.result.team

    @property
    def agreement(self) -> float | None:
        shares = [fold.agreement for fold in self.folds]
        return sum(shares) / len(shares) if shares else None

    def to_dict(self) -> dict[str, Any]:
        """The keys of a solve, and the rest of the fit, as plain JSON values."""
        heldout = None
        if self.heldout:
            heldout = asdict(self.heldout) | {
                "shows_gain": self.heldout.shows_gain,
                "uses": [use.to_dict() for use in self.heldout.uses],
            }
        figures = ("training_cases", "heldout_cases", "agreement")
        return self.result.to_dict() | {
            "seconds": self.seconds,
            "notes": [*self.notes, *self.result.notes],
            "stopped": self.stopped,
            "heldout": heldout,
            "agreement": self.agreement,
            "folds": [{name: getattr(fold, name) for name in figures} for fold in self.folds],
            "trials": [asdict(trial) for trial in self.trials],
            "diagnostics": self.diagnostics.to_dict() if self.diagnostics else None,
        }

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the fit as one self-contained HTML page."""
        late_bound("report.html:write_report")(self, path)

    def __str__(self) -> str:
        return late_bound("report.fits:fit_text")(self)
