"""What a router leaves to humans: its loss, and the first tier whose limits it keeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AI
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Incumbent
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, Line, position_of
from lcp_mip.solvers.search.kernels.sums import cut_sums, every_row
from lcp_mip.solvers.search.task import Task

_NO_AI = 2  # stands where a position has its side


def ai_tier(task: Task) -> int:
    """The tier of the router that defers nothing."""
    return int(task.tier(np.zeros(task.room.shape[1])))


def admits_ai_alone(task: Task) -> bool:
    return ai_tier(task) < len(task.room) and task.cases >= task.min_leaf


def constant_teams(task: Task) -> Iterator[Incumbent]:
    """The teams without a split. They come first among equals."""
    if task.cases and task.cases < task.min_leaf:
        return
    sums = np.ones(task.cases) @ task.loss
    yield Incumbent(float(sums.min()), (-2, AI), ai_tier(task), AI, int(sums.argmin()))
    for human, deferred in enumerate(task.deferred.sum(axis=0)):
        yield Incumbent(float(deferred[0]), (-2, human), int(task.tier(deferred[1:])), human, 0)


class Stumped:
    """The stump routers of one line, whose cuts from `low` to `high` leave large enough leaves."""

    def __init__(self, task: Task, line: Line, last: int, low: int, high: int) -> None:
        self._task, self._low, self._high = task, low, high
        column = slice(line.column, line.column + 1)
        splits = Splits(1, task.router.codes[column], task.router.levels[column])
        sums = cut_sums(splits, every_row(task.cases), task.deferred)
        left = sums.take((line.cut_codes[: last + 1] + 1) % len(sums), axis=0)
        # By the AI's side, cut and human: what the other side comes to.
        self._deferred = np.stack([sums[0] - left, left])
        self._tiers = task.tier(self._deferred[..., 1:])
        self._losses = np.where(self._tiers < len(task.room), self._deferred[..., 0], np.inf)
        self.line = line._replace(rival=self._losses.min(axis=2), tier=self._tiers.min(axis=2))

    def with_ai(self, cut: int, side: int, loss: float) -> list[Incumbent]:
        """The routers that give the AI this side, best first, given the best one's team loss."""
        column, code = self.line.column, int(self.line.cut_codes[cut])
        losses = self._losses[side, cut] - self.line.rival[side, cut] + loss
        position = position_of(column, code, side)
        return [
            Incumbent(
                float(losses[human]),
                (position, human),
                int(self._tiers[side, cut, human]),
                (column, code, AI, human) if side == LEFT else (column, code, human, AI),
            )
            for human in np.argsort(losses, kind="stable").tolist()
        ]

    def without_ai(self, best: Sequence[Incumbent]) -> Iterator[Incumbent]:
        """The routers between two humans: the best of each tier, or all under the ceiling."""
        task, cuts = self._task, slice(self._low, self._high + 1)
        if task.humans < 2 or self._low > self._high:
            return
        for first in range(task.humans):
            both = self._deferred[RIGHT, cuts, first, None] + self._deferred[LEFT, cuts]
            losses, tiers = both[..., 0] + task.penalty, task.tier(both[..., 1:])
            losses[:, first] = np.inf
            for tier, incumbent in enumerate(best):
                for flat in _under(np.where(tiers == tier, losses, np.inf), incumbent.loss, task):
                    cut, second = divmod(flat, task.humans)
                    column, code = self.line.column, int(self.line.cut_codes[self._low + cut])
                    position = position_of(column, code, _NO_AI), first, second
                    router = column, code, first, second
                    yield Incumbent(float(losses[cut, second]), position, tier, router, 0)


def _under(losses: Floats, bar: float, task: Task) -> list[int]:
    if task.ceiling is not None:
        return np.flatnonzero(losses < bar).tolist()
    return [int(losses.argmin())] if losses.min() < np.inf and losses.min() <= bar else []
