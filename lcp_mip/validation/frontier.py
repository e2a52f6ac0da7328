"""The frontier: the best value at each deferral budget, in-sample and held-out."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.declaration import (
    SHARE,
    checked,
)
from lcp_mip.core.errors import InputError
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result, Status
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import best_human
from lcp_mip.solving.budgets import solve_budgets
from lcp_mip.solving.checkpoint import SharedPath
from lcp_mip.solving.solve import solve
from lcp_mip.validation.forward import (
    Fold,
    Heldout,
    forward_folds,
    hold_out_in_time,
    require_folds,
)
from lcp_mip.validation.intervals import Estimate, has_model_scores
from lcp_mip.validation.sources import read_source, scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BUDGETS = tuple(k / 10 for k in range(11))
MAX_BUDGETS = 101
_STATUSES: tuple[Status, ...] = ("interrupted", "time_limit", "heuristic", "optimal", "infeasible")


@dataclass(frozen=True, kw_only=True)
class Point:
    """One budget. `result` is its solve on all cases.

    The held-out figures are those of the teams that earlier folds chose under this budget, and
    `gain` is their paired gain over the frontier's `reference` budget.
    """

    budget: float
    result: Result
    heldout: Estimate | None = None
    heldout_deferral_rate: float | None = None
    gain: Estimate | None = None

    def to_dict(self) -> dict[str, Any]:
        """The keys of a solve's JSON, and the held-out figures."""
        return {
            "budget": self.budget,
            "heldout": self.heldout and asdict(self.heldout),
            "heldout_deferral_rate": self.heldout_deferral_rate,
            "gain": self.gain and asdict(self.gain),
            **self.result.to_dict(),
        }


@dataclass(frozen=True, kw_only=True)
class Frontier:
    """The points by rising budget; none if time ran out while the log was being scored.

    `status` is the least finished of the points'. `reference` is the smallest budget with a
    held-out value. `human` is the held-out value of deferring every case to the best human.
    """

    points: tuple[Point, ...]
    status: Status
    seconds: float
    heldout_cases: int = 0
    reference: float | None = None
    human: Estimate | None = None
    approximate: bool = False
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The frontier as plain JSON values."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        points = [point.to_dict() for point in self.points]
        return values | {"points": points, "human": self.human and asdict(self.human)}

    def to_table(self) -> pd.DataFrame:
        """A row per budget."""
        solved = ("budget", "status", "value", "bound", "deferral_rate", "heldout_deferral_rate")
        estimated = {
            f"{name}_{end}": name + f"_{end}" * (end != "value")
            for name in ("heldout", "gain")
            for end in ("value", "low", "high")
        }
        flat = pd.json_normalize([point.to_dict() for point in self.points], sep="_", max_level=1)
        return flat.reindex(columns=[*solved, *estimated]).rename(columns=estimated)

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """The frontier as a Matplotlib figure, also saved to `path` if there is one."""
        return late_bound("report.canvas:saved")(
            late_bound("report.charts:frontier_plot")(self), path
        )

    def __str__(self) -> str:
        return late_bound("report.frontiers:frontier_text")(self)


def frontier(
    source: Any, *, budgets: Iterable[float] = BUDGETS, heldout: bool = True, **keywords: Any
) -> Frontier:
    """The best team under each deferral budget, for an instance or a log.

    The keywords are those of `solve`, `folds`, and for a log those of `cross_fit`. `time_limit`
    covers everything, and half of it is kept for the held-out values.
    """
    budgets = checked_budgets(budgets)
    cases, folds, keywords = read_source(source, keywords)
    options = _checked_options(keywords)
    if not cases.humans:
        raise InputError("a frontier needs humans to defer to: add a 'human:<name>' column")
    if heldout and not isinstance(cases, Instance):
        require_folds(cases)

    with Clock(options.time_limit, options.progress) as clock:
        try:
            instance, scorer, notes = scored(cases, clock)
        except Stopped:
            return Frontier(points=(), status=clock.reason or "time_limit", seconds=clock.seconds)
        checkpoint = SharedPath.of(instance, options, budgets)
        run = _Run(budgets, replace(options, checkpoint=checkpoint), clock)
        results = run.explained(instance, run.solve(instance, share=0.5 if heldout else 1.0))
        held = None
        if heldout and any(result.team for result in results):
            steps = forward_folds(cases, folds, options.seed, clock.check, scorer)
            held = run.hold_out(steps, folds)
        notes += run.notes
        if has_model_scores(instance):
            notes.append("The in-sample values rest on DM scores, a model's bare predictions.")
        statuses = {clock.reason, *(result.status for result in results)}
        found = Frontier(
            points=tuple(Point(budget=b, result=r) for b, r in zip(budgets, results, strict=True)),
            status=next(status for status in _STATUSES if status in statuses),
            seconds=clock.seconds,
            notes=tuple(notes),
        )
    return _with_heldout(found, held) if held else found


def checked_budgets(budgets: Iterable[float]) -> list[float]:
    """The distinct budgets in rising order."""
    if isinstance(budgets, str) or not isinstance(budgets, Iterable):
        raise InputError(f"--budgets needs a list of shares from 0 to 1, got {budgets!r}")
    given = list(budgets)
    if not given:
        raise InputError("--budgets needs at least one share from 0 to 1")
    limits.require_at_most(len(given), MAX_BUDGETS, "budgets", "give fewer")
    for budget in given:
        checked("budgets", budget, SHARE)
    return sorted(set(map(float, given)))


def _checked_options(keywords: dict[str, Any]) -> SolveOptions:
    options = SolveOptions.of(keywords)
    if options.max_deferral is not None:
        raise InputError(
            "a frontier takes no --max-deferral: the budgets take its place; give --budgets"
        )
    if options.router_class is None:
        raise InputError("--router none never defers, so it has no frontier; use `lcp-mip solve`")
    return options


class _Run:
    """The solves of one frontier, on one clock."""

    def __init__(self, budgets: list[float], options: SolveOptions, clock: Clock) -> None:
        self._budgets, self._options, self._clock = budgets, options, clock
        self.notes: list[str] = []

    def solve(self, instance: Instance, share: float, stage: str = "") -> list[Result]:
        """Every budget's result, within this share of the time that is left."""
        self._clock.report(stage + "preparing")
        return solve_budgets(instance, self._budgets, self._options, self._clock.part(share, stage))

    def explained(self, instance: Instance, results: list[Result]) -> list[Result]:
        """The largest infeasible budget's result gets the constraints that conflict."""
        infeasible = [k for k, result in enumerate(results) if result.status == "infeasible"]
        if infeasible and not self._clock.reason:
            last = infeasible[-1]
            options = replace(self._options, max_deferral=self._budgets[last])
            again = solve(instance, options, self._clock.part(0.25))
            results[last] = replace(results[last], conflict=again.conflict)
        return results

    def hold_out(self, steps: Iterator[Fold], folds: int) -> Heldout[Any] | None:
        """Each budget's teams, and under the key "human" the best human, on later folds."""
        unproved = 0

        def choose(fold: Fold, share: float) -> dict[Any, Team | Decisions] | None:
            nonlocal unproved
            results = self.solve(fold.train, share, f"held-out fold {fold.number}/{folds - 1}: ")
            if self._clock.reason == "interrupted" or not any(r.team for r in results):
                return None
            unproved += any(result.status == "time_limit" for result in results)
            teams = {b: r.team for b, r in zip(self._budgets, results, strict=True) if r.team}
            person = np.full(len(fold.test), best_human(fold.train, self._options.conditions))
            return {**teams, "human": Decisions(person, np.zeros_like(person))}

        held, notes = hold_out_in_time(steps, folds, choose, self._options.conditions, self._clock)
        self.notes += notes
        if unproved:
            self.notes.append(
                f"In {counted(unproved, 'held-out fold')} the time limit ended the search."
            )
        return held


def _with_heldout(found: Frontier, held: Heldout[Any]) -> Frontier:
    valued = [p.budget for p in found.points if p.result.team and p.budget in held.assessments]
    points = [
        replace(
            point,
            heldout=held.value(point.budget),
            heldout_deferral_rate=held.assessments[point.budget].deferral_rate,
            gain=held.difference(point.budget, valued[0]),
        )
        if point.budget in valued
        else point
        for point in found.points
    ]
    return replace(
        found,
        points=tuple(points),
        heldout_cases=len(held.instance),
        reference=valued[0] if valued else None,
        human=held.value("human"),
        approximate=held.approximate,
    )
