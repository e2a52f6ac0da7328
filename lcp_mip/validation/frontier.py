"""The frontier: the best team at each value of one limit, valued in-sample and held-out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.declaration import no_effect
from lcp_mip.core.errors import InputError
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.keywords import LogKeywords, with_options
from lcp_mip.core.names import counted, position
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.result import Result, Status
from lcp_mip.core.staff import is_dealt
from lcp_mip.core.team import Team
from lcp_mip.reduction.budgets import limited, solve_budgets
from lcp_mip.reduction.checkpoint import SharedPath
from lcp_mip.reduction.solve import solve
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.validation.axes import Axis
from lcp_mip.validation.folds import STAFF, Fold, Heldout, forward_folds, hold_out, missing_folds
from lcp_mip.validation.intervals import Estimate, has_model_scores
from lcp_mip.validation.sources import model_threads, read_source, scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lcp_mip.scoring.scorer import Scorer

_STATUSES: tuple[Status, ...] = ("interrupted", "time_limit", "heuristic", "optimal", "infeasible")


@dataclass(frozen=True, kw_only=True)
class Point:
    """One budget. `result` is its solve on all cases.

    The held-out figures are those of the teams that earlier folds chose under this budget. `gain`
    is their paired gain over the frontier's `reference` budget.
    """

    budget: float
    result: Result
    heldout: Estimate | None = None
    heldout_deferral_rate: float | None = None
    gain: Estimate | None = None
    gain_over_human: Estimate | None = None

    def to_dict(self) -> dict[str, Any]:
        """The keys of a solve's JSON, and the held-out figures."""
        values = plain_fields(self)
        return values.pop("result") | values


@dataclass(frozen=True, kw_only=True)
class Frontier:
    """The points by rising budget; none if time ran out while the log was being scored.

    `status` is the least finished of the points'. `reference` is the smallest budget with a
    held-out value. `human` is the held-out value of the staff: of several, as the log `dealt` them
    their cases, or else of the best one.
    """

    points: tuple[Point, ...]
    vary: Axis
    status: Status
    seconds: float
    heldout_cases: int = 0
    reference: float | None = None
    human: Estimate | None = None
    dealt: bool = False
    approximate: bool = False
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The frontier as plain JSON values."""
        return plain_fields(self) | {"vary": str(self.vary)}

    def to_table(self) -> pd.DataFrame:
        """A row per budget."""
        columns = ["budget", "status", "value", "bound", "deferral_rate", "heldout_deferral_rate"]
        estimates = "heldout", "gain", "gain_over_human"
        columns += [f"{name}{end}" for name in estimates for end in ("", "_low", "_high")]
        flat = pd.json_normalize([point.to_dict() for point in self.points], sep="_", max_level=1)
        flat = flat.drop(columns=list(estimates), errors="ignore")  # of points that have none
        flat = flat.rename(columns={f"{name}_value": name for name in estimates})
        return flat.reindex(columns=columns)

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """The frontier as a Matplotlib figure, also saved to `path` if there is one."""
        figure = late_bound("report.charts:frontier_plot")(self)
        return late_bound("report.canvas:saved")(figure, path)

    def __str__(self) -> str:
        return late_bound("report.frontiers:frontier_text")(self)


@with_options(LogKeywords, ScoreOptions, SolveOptions)
def frontier(
    source: Any,
    *,
    budgets: Iterable[float] | None = None,
    vary: str = "max-deferral",
    heldout: bool = True,
    **keywords: Unpack[LogKeywords],
) -> Frontier:
    """Find the best team under each of several budgets.

    `time_limit` covers everything, and half of it is kept for the held-out values.

    Parameters
    ----------
    source : Instance, table or path
        An instance, or a log with the options that score it.
    budgets : iterable of float
        The values of the limit that varies. By default 0, 0.1, ..., 1.
    vary : str
        What varies: "max-deferral", "max-share:ACTION" or "hidden".
    heldout : bool
        Whether to value each budget on held-out folds too.
    {options}

    Returns
    -------
    Frontier
        Its `points`, by rising budget. It prints as a table, and has `to_table` and `plot`.

    Examples
    --------
    >>> import lcp_mip
    >>> found = lcp_mip.frontier("instances/tiny.csv", budgets=[0, 1], heldout=False)
    >>> found.points[0].result.deferral_rate
    0.0
    """
    axis = Axis.of(vary)
    budgets, hidden = axis.budgets(budgets), keywords.get("hidden")
    cases, folds, solving = read_source(source, keywords, holds_out=heldout)
    options = SolveOptions.of(solving)
    if axis.action:
        axis = replace(axis, action=cases.actions[position(axis.action, cases.actions, "action")])
    elif not cases.humans:
        raise InputError("a frontier needs humans to defer to: add a 'human:<name>' column")
    elif options.router_class is None:
        raise InputError("--router none never defers, so it has no frontier; use `lcp-mip solve`")
    axis.require_free(options, hidden)
    if axis.option == "hidden":
        if isinstance(cases, Instance):
            raise InputError("--vary hidden scores the cases anew: it needs a log, not an instance")
        if not cases.estimated.any():
            raise no_effect("--vary hidden", "where every action's reward is known")

    clock = Clock(options.time_limit, options.progress)
    with clock, model_threads(cases, options.threads):
        try:
            instance, scorer, notes = scored(cases, clock, axis.option == "hidden")
        except Stopped:
            status = clock.reason or "time_limit"
            return Frontier(points=(), vary=axis, status=status, seconds=clock.seconds)
        checkpoint = SharedPath.of(instance, options, budgets)
        run = _FrontierRun(axis, budgets, replace(options, checkpoint=checkpoint), instance, scorer)
        results = run.solve(instance, scorer, clock.part(0.5 if heldout else 1.0))
        if axis.option != "hidden":  # those solves have named their own conflicts
            run.name_conflict(results, clock.part(0.25))
        held = None
        if heldout and any(result.team for result in results):
            steps = forward_folds(scorer or instance, folds, options.seed, clock)
            held = hold_out(steps, run.choose, options.conditions, clock)
            notes += missing_folds(held, folds - 1)
        if run.unproved_folds:
            unproved = counted(run.unproved_folds, "held-out fold")
            notes.append(f"In {unproved} the time limit ended the search.")
        if has_model_scores(instance):
            notes.append("The in-sample values rest on DM scores, a model's bare predictions.")
        statuses = {clock.reason, *(result.status for result in results)}
        found = Frontier(
            points=tuple(Point(budget=b, result=r) for b, r in zip(budgets, results, strict=True)),
            vary=axis,
            status=next(status for status in _STATUSES if status in statuses),
            seconds=clock.seconds,
            notes=tuple(notes),
        )
        return run.with_heldout(found, held) if held else found


@dataclass
class _FrontierRun:
    """The solves of one frontier. `instance` holds all cases, and `scorer` made it, if any did."""

    axis: Axis
    budgets: list[float]
    options: SolveOptions
    instance: Instance
    scorer: "Scorer | None"
    unproved_folds: int = 0

    def solve(self, instance: Instance, scorer: "Scorer | None", clock: Clock) -> list[Result]:
        """Every budget's result on these cases."""
        clock.report("preparing")
        if scorer is None or self.axis.option != "hidden":
            return solve_budgets(instance, self.budgets, self.options, clock, self.axis.action)
        count = len(self.budgets)
        return [
            solve(scorer.instance(hidden=strength), self.options, clock.part(1 / (count - k)))
            for k, strength in enumerate(self.budgets)
        ]

    def name_conflict(self, results: list[Result], clock: Clock) -> None:
        """Gives the largest infeasible budget's result the constraints that conflict."""
        infeasible = [k for k, result in enumerate(results) if result.status == "infeasible"]
        if infeasible and not results[last := infeasible[-1]].conflict and not clock.reason:
            options = limited(self.options, self.budgets[last], self.axis.action)
            again = solve(self.instance, options, clock)
            results[last] = replace(results[last], conflict=again.conflict)

    def choose(self, fold: Fold, clock: Clock) -> dict[Any, Team] | None:
        """Each budget's team, as the fold's training cases choose it."""
        cold = replace(self, options=replace(self.options, warm_start=None))  # other thresholds
        results = cold.solve(fold.train, fold.scorer, clock)
        if clock.reason == "interrupted" or not any(result.team for result in results):
            return None
        self.unproved_folds += any(result.status == "time_limit" for result in results)
        return {b: r.team for b, r in zip(self.budgets, results, strict=True) if r.team}

    def with_heldout(self, found: Frontier, held: Heldout[Any]) -> Frontier:
        valued = [p.budget for p in found.points if p.result.team and p.budget in held.decisions]
        staffed = bool(held.instance.humans)

        def with_values(point: Point) -> Point:
            own, budget = held, point.budget
            if self.scorer and self.axis.option == "hidden":  # each is valued in its worst case
                cases = self.scorer.instance(estimator="dr", hidden=budget)
                own = replace(held, instance=cases.take(held.rows))
            return replace(
                point,
                heldout=own.value(budget),
                heldout_deferral_rate=own.assessments[budget].deferral_rate,
                gain=own.value(budget, less=valued[0]),
                gain_over_human=own.value(budget, less=STAFF) if staffed else None,
            )

        return replace(
            found,
            points=tuple(with_values(p) if p.budget in valued else p for p in found.points),
            heldout_cases=len(held.instance),
            reference=valued[0] if valued else None,
            human=held.value(STAFF) if staffed else None,
            dealt=is_dealt(held.instance),
            approximate=held.approximate,
        )
