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


class Widening:
    """Finds policies that take every case. Its one unit is a width and the loss to beat.

    Each search starts afresh and leaves the next wider one as its remainder, so the trees found
    depend on neither threads nor pauses. They come first among equals. If `whole`, the last
    search tries every cut, which a width of 0 stands for.
    """

    def __init__(self, roots: Roots, whole: bool) -> None:
        self._roots, self._task, self._whole = roots, roots.engines.task, whole

    def identity(self) -> tuple[Any, ...]:
        return "widening", self._whole, *self._roots.identity()

    def units(self) -> Iterator[Subproblem]:
        task = self._task
        if ai_tier(task) < len(task.room) and task.cases >= task.min_leaf:
            yield Subproblem(0.0, (1, math.inf), 1.0)

    def halves(self, unit: Subproblem) -> list[Subproblem]:
        return [unit]

    def run(
        self, unit: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Outcome:
        width, cutoff = unit.spec
        loss, plan = self._roots.engines.narrow_search(width, cutoff, stop)
        finds = [Incumbent(loss, (-1,), ai_tier(self._task), AI, plan)] if loss < cutoff else []
        if stop[0]:
            return finds, [unit]
        loss = min(loss, cutoff)
        if loss == 0 or not width:
            return finds, []
        if 2 * width <= self._widest(loss):
            return finds, [Subproblem(0.0, (2 * width, loss), 1.0)]
        return finds, [Subproblem(0.0, (0, loss), 1.0)] if self._whole else []

    def _widest(self, loss: float) -> float:
        """The whole search solves about as many cuts of a column as the root of its errors."""
        policy, errors = self._task.policy, loss / self._roots.engines.reach.mean()
        per_column = min(max(math.sqrt(errors), 1), _MOST_PER_COLUMN)
        return min(_SHARE_OF_CUTS * policy.cuts, per_column * len(policy.levels))
