"""What a solve returns."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from lcp_mip.core.constraints import Use
from lcp_mip.core.hook import late_bound
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.team import Team

Status = Literal["optimal", "time_limit", "interrupted", "infeasible", "heuristic"]


@dataclass(frozen=True, kw_only=True)
class Alternative:
    """The best team whose rules do not read some column. Its figures are in-sample.

    `loss` is the first team's value less its own, and `agreement` the share of the cases that the
    two decide alike. The status is "required" where the options themselves need the column. The
    other fields are those of a `Result`.
    """

    status: Status | Literal["required"]
    team: Team | None = None
    value: float | None = None
    loss: float | None = None
    agreement: float | None = None
    objective: float | None = None
    bound: float | None = None
    max_bins: int | str | None = None
    notes: tuple[str, ...] = ()

    @property
    def stopped(self) -> bool:
        """Whether the time limit or Ctrl-C came before it was settled."""
        return self.status in ("time_limit", "interrupted")

    def noted(self, note: str) -> "Alternative":
        return replace(self, notes=(*self.notes, note))


@dataclass(frozen=True, kw_only=True)
class Result:
    """A team, its in-sample value, and what was proved about the class it came from.

    `team` and its figures are None where no feasible team is known. No team in the class has an
    objective above `bound`, which is None for a heuristic or an infeasible class. `searched` is
    the share of the class that is settled: 1 with a proof, and None for a heuristic.
    """

    status: Status
    team: Team | None = None
    value: float | None = None
    objective: float | None = None
    bound: float | None = None
    gap: float | None = None
    searched: float | None = None
    deferral_rate: float | None = None
    solver: str  # search, mip or gradient
    formulation: str | None = None  # path or flow, for the MIP
    router: str
    policy: str
    max_bins: int | str | None = None  # what `auto` came to
    features: tuple[str, ...] | None = None  # the only ones searched, if `auto` had to choose
    finer_thresholds: int = 0  # how many of the team's splits `auto` took from off those bins
    levels: str = "single"  # "groups" if splits on text took sets of levels
    model_size: dict[str, int] | None = None  # variables and constraints that HiGHS was given
    certified_gain: float | None = None  # a lower confidence limit on the gain over the humans
    seconds: float
    cases: int
    human_value: float | None = None  # the value of deferring every case to the best human
    uses: tuple[Use, ...] = ()
    free_value: float | None = None  # the optimum without the share constraints, if proved
    conflict: tuple[str, ...] = ()  # constraints that cannot hold together
    alternatives: dict[str, Alternative] | None = None  # by column, the largest loss first
    notes: tuple[str, ...] = ()

    @property
    def finished(self) -> bool:
        """Whether the solve ran to its end, and found a team."""
        return self.status in ("optimal", "heuristic")

    @property
    def by_points(self) -> bool:
        """Whether a class is that of scorecards, whose points are learned and not proved."""
        return any(name.startswith("scorecard") for name in (self.router, self.policy))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values."""
        return plain_fields(self)

    def __str__(self) -> str:
        return late_bound("report.results:result_text")(self)
