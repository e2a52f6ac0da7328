"""The engine for subtrees of depth 2 on columns of few codes: a pair table that follows the cut."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import Line
from lcp_mip.solvers.search.kernels.pairs import PairSums, add_rows, best_root, set_table
from lcp_mip.solvers.search.kernels.sums import Rows


class Tables(NamedTuple):
    pairs: PairSums
    whole: Floats
    left: Floats
    first_loss: Floats  # by case, that of action 0, which the tables are relative to
    rows: Floats  # room for two rows of a table
    losses: Floats  # room for a result per cut and side
    base: Floats  # the sums of `first_loss`: left of the cut, and in all
    known: Floats  # by side, its loss, or -1
    cursor: NDArray[np.int64]  # how many cases are left of the cut
    root: NDArray[np.int64]  # by side, a cut
    differences: int
    penalty: float
    min_leaf: int
    stop: Stop

    def narrow_to(self, rows: Rows, cuts: Rows) -> None:
        set_table(self.whole, self.whole, 0.0)
        add_rows(self.pairs, self.whole, rows, 1.0)
        self.base[1] = 0.0
        for row in rows:
            self.base[1] += self.first_loss[row]

    def seek_cut(self, line: Line, cut: int) -> None:
        moved, target, size = self.cursor[0], line.ends[cut], len(line.order)
        if cut == 0 or min(target, size - target) < abs(target - moved):
            full = 1.0 * (2 * target > size)  # start from the nearer end
            moved, self.base[0] = int(size * full), self.base[1] * full
            set_table(self.left, self.whole, full)
        sign = 1.0 if target > moved else -1.0
        rows = line.order[min(moved, target) : max(moved, target)]
        add_rows(self.pairs, self.left, rows, sign)
        for row in rows:
            self.base[0] += sign * self.first_loss[row]
        self.cursor[0], self.known[0], self.known[1] = target, -1.0, -1.0

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        if self.known[side] >= 0:
            return self.known[side]
        conditions = self.differences, self.penalty, self.min_leaf
        best, self.root[side] = best_root(
            self.left, self.whole, side, conditions, self.rows, self.losses
        )
        self.known[side] = best + (self.base[1] - self.base[0] if side else self.base[0])
        return self.known[side]
