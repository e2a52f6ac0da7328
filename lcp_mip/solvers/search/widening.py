"""Good deep trees early: searches in which every node tries only its most promising cuts."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Incumbent, Outcome, Stop, Subproblem
from lcp_mip.solvers.search.roots import Roots
from lcp_mip.solvers.search.routing import ai_tier

_SHARE_OF_CUTS = 1 / 8  # wider searches cost nearly as much as the whole one
_MOST_PER_COLUMN = 16
_POSITION = -1, 2**62  # among equals: after a smaller class's team, and before the whole search's


class Widening:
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
        task = self._task
        if ai_tier(task) < len(task.room) and task.cases >= task.min_leaf:
            yield Subproblem(0.0, (1, math.inf), 1.0)

    def halves(self, subproblem: Subproblem) -> list[Subproblem]:
        return [subproblem]

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Outcome:
        width, cutoff = subproblem.spec
        loss, plan = self._roots.engines.narrow_search(width, cutoff, stop)
        teams = [Incumbent(loss, _POSITION, ai_tier(self._task), AI, plan)] if loss < cutoff else []
        if stop[0]:
            return teams, [subproblem]
        loss = min(loss, cutoff)
        if loss == 0 or not width:
            return teams, []
        if 2 * width <= self._widest(loss):
            return teams, [Subproblem(0.0, (2 * width, loss), 1.0)]
        return teams, [Subproblem(0.0, (0, loss), 1.0)] if self._whole else []

    def _widest(self, loss: float) -> float:
        """The whole search solves about as many cuts of a column as the root of its errors."""
        policy, errors = self._task.policy, loss / self._roots.engines.reach.mean()
        per_column = min(max(math.sqrt(errors), 1), _MOST_PER_COLUMN)
        return min(_SHARE_OF_CUTS * policy.cuts, per_column * len(policy.levels))
