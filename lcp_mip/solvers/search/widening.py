"""Good deep trees early: narrow searches, and then exact ones for their trees' subtrees."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Findings, Incumbent, Job, Plan, Stop, Subproblem
from lcp_mip.solvers.search.hard_cases import hard_share
from lcp_mip.solvers.search.kernels.recursion import Recursion
from lcp_mip.solvers.search.kernels.sums import Rows, every_row
from lcp_mip.solvers.search.plans import completed, loss_of, sides_of
from lcp_mip.solvers.search.roots import Roots
from lcp_mip.solvers.search.routing import admits_ai_alone, ai_tier
from lcp_mip.solvers.search.seeds import LAST

_SHARE_OF_EFFORT = 1 / 30  # of the whole search's: the most for a narrow one
_SHARE_OF_CUTS = 1 / 8  # where cuts are few, each is cheap, and the memo holds many
_UNALIKE = 256  # with so many distinct columns, few bound each other, and half are solved
_REPAIR = 2  # times a narrow search's effort: what exact searches get through in as long
_SETTING_UP = 50_000  # the effort that finding the hard cases is worth
_POSITION = -1, LAST  # among equals: after the constant teams, and before the whole search's


class Widening(Job):
    """Finds policies that take every case. Its one subproblem is a width and the loss to beat.

    Each search starts afresh and leaves the next wider one as its remainder, so the trees found
    depend on neither threads nor pauses. If `whole`, the last search tries every cut,
    which a width of 0 stands for.
    """

    def __init__(self, roots: Roots, whole: bool) -> None:
        self._roots, self._task, self._whole = roots, roots.engines.task, whole

    def identity(self) -> tuple[Any, ...]:
        return "widening", self._whole, *self._roots.identity()

    def subproblems(self) -> Iterator[Subproblem]:
        if admits_ai_alone(self._task):
            yield Subproblem(0.0, (1, math.inf), 1.0)

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        task, engines, (width, cutoff) = self._task, self._roots.engines, subproblem.spec
        rows, depth = every_row(task.cases), task.policy.depth
        by_gini = width.bit_length() % 2 == 0  # the two scores take turns, as either can mislead
        engine = engines.fresh(stop)._replace(depth=depth, width=width, by_gini=by_gini)
        loss, plan = engines.solved(engine, rows, math.inf if width else cutoff)
        effort = int(engine.effort[0])
        if width and loss and not self._whole and not stop[0]:
            plan = completed(plan, task, rows, depth)
            engine = engines.fresh(stop)._replace(most_effort=_REPAIR * effort)
            for own in range(3, depth):
                plan = self._repaired(plan, rows, depth, engine._replace(depth=own))
            loss = loss_of(plan, task, rows)
        teams = [Incumbent(loss, _POSITION, ai_tier(task), AI, plan)] if loss < cutoff else []
        if stop[0]:
            return teams, [subproblem]
        loss = min(loss, cutoff)
        if loss == 0 or not width:
            return teams, []
        if width < task.policy.cuts and 2 * effort <= self._most_effort(loss):
            return teams, [Subproblem(0.0, (2 * width, loss), 1.0)]
        return teams, [Subproblem(0.0, (0, loss), 1.0)] if self._whole else []

    def _repaired(self, plan: Plan, rows: Rows, depth: int, engine: Recursion) -> Plan:
        """The plan with its subtrees of the engine's depth solved exactly, while effort lasts."""
        if engine.effort[0] >= engine.most_effort or engine.stop[0]:
            return plan
        if depth == engine.depth:
            better = self._roots.engines.solved(engine, rows, loss_of(plan, self._task, rows))[1]
            return plan if better is None else completed(better, self._task, rows, depth)
        if not isinstance(plan, tuple):
            return plan
        sides = zip(plan[2:], sides_of(plan, self._task, rows), strict=True)
        return *plan[:2], *(self._repaired(*side, depth - 1, engine) for side in sides)

    def _most_effort(self, loss: float) -> float:
        """A small part of the whole search's, whose cuts per column grow as its errors' root."""
        policy, share = self._task.policy, hard_share(self._roots.engines, loss)
        solved = len(policy.levels) * (6 + 1.5 * math.sqrt(self._task.errors(loss)))
        unalike = policy.distinct / 2 * min(policy.distinct / _UNALIKE, 1)
        paths = min(solved, max(_SHARE_OF_CUTS * policy.cuts, unalike)) ** (policy.depth - 2)
        effort = _SHARE_OF_EFFORT * paths * share * self._task.units.contested
        return effort + _SETTING_UP if share < 1 else effort
