"""The engine under a `min_leaf` that first asks a quicker one, which ignores the leaf size.

A leaf size only removes subtrees, so that answer is a lower bound, and it closes most cuts.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import Line, Sides, seek_cut, side_loss

_NEW_LINE = -1


class Screened(NamedTuple):
    free: Sides
    sized: Sides  # moves to a cut only when it is needed there
    cursor: NDArray[np.int64]  # the cut, and that of `sized`
    root: NDArray[np.int64]  # that of `sized`
    penalty: float
    min_leaf: int
    stop: Stop

    @classmethod
    def of(cls, free: Sides, sized: Sides) -> "Screened":
        cursor = np.full(2, _NEW_LINE)
        return cls(free, sized, cursor, sized.root, sized.penalty, sized.min_leaf, sized.stop)

    def seek_cut(self, line: Line, cut: int) -> None:
        seek_cut(self.free, line, cut)
        self.cursor[0] = cut
        if cut == 0:
            self.cursor[1] = _NEW_LINE

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        """Any `slack` asks only for the free bound. Only that is `known`: others build on it."""
        cut, bound = self.cursor[0], side_loss(self.free, line, side, cutoff, slack)
        if len(line.known) and not self.stop[0]:
            code = line.cut_codes[cut]
            line.known[side, code] = max(line.known[side, code], bound)
        if slack or bound >= cutoff:
            return bound
        if self.cursor[1] == _NEW_LINE:
            seek_cut(self.sized, line, 0)
        if self.cursor[1] != cut:
            seek_cut(self.sized, line, cut)
            self.cursor[1] = cut
        return side_loss(self.sized, line, side, cutoff, 0.0)
