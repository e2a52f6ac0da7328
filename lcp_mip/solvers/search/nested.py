"""The engine for subtrees of any depth: a whole search on each side of the cut."""

from collections.abc import Callable

import numpy as np

from lcp_mip.solvers.parallel.work import Incumbent, Plan, Stop
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.lines import Line
from lcp_mip.solvers.search.task import Task

Search = Callable[[Task, float, Stop, Groups | None], Incumbent]


class Nested:
    def __init__(
        self, task: Task, depth: int, search: Search, groups: Groups | None, stop: Stop
    ) -> None:
        self.penalty, self.min_leaf, self.stop = task.penalty, task.min_leaf, stop
        self.root = np.zeros(2, np.int64)  # positions in `plans`
        self.plans: list[Plan] = []
        self._task, self._depth, self._search, self._groups = task, depth, search, groups
        self._cut = 0
        self._known: dict[int, float] = {}

    def seek_cut(self, line: Line, cut: int) -> None:
        self._cut, self._known = cut, {}

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        if side not in self._known:
            rows = np.split(line.order, [line.ends[self._cut]])[side]
            groups = self._groups and self._groups.take(rows)
            find = self._search(self._task.policy_on(rows, self._depth), cutoff, self.stop, groups)
            self._known[side], self.root[side] = find.loss, len(self.plans)
            self.plans.append(find.policy)
        return self._known[side]
