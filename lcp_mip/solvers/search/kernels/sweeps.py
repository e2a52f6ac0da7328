"""The engine for subtrees of depth 2 on columns of many codes: a line search within a side."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import (
    HIGH,
    LOW,
    NO_ROOT,
    RIGHT,
    Bar,
    Line,
    cut_at,
    mark_cuts,
    open_span,
    parts_at,
    search_line,
    seek_cut,
    side_loss,
)
from lcp_mip.solvers.search.kernels.stumps import Stumps, fill_bins
from lcp_mip.solvers.search.kernels.sums import Rows, Sorted, keep_rows
from lcp_mip.solvers.search.kernels.vectors import load, lowest

_JUMPS = 12  # along a line; longer ones make the histograms travel back and forth


class Sweeps(NamedTuple):
    codes: NDArray[np.int32]  # (columns, cases)
    every: Sorted
    side: Sorted  # shares its arrays with the bins of `stumps`
    reach: Floats  # by case
    stumps: Stumps
    inner: Line  # room for the lines within a side
    bar: Bar
    stack: Floats
    cursor: NDArray[np.int64]  # the cut, and the side that `stumps` holds
    root: NDArray[np.int64]
    penalty: float
    min_leaf: int
    stop: Stop

    def narrow_to(self, rows: Rows, cuts: Rows) -> None:
        pass

    def seek_cut(self, line: Line, cut: int) -> None:
        self.cursor[0], self.cursor[1] = cut, -1

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        if self.cursor[1] != side:
            rows = parts_at(line, self.cursor[0])[side]
            keep_rows(self.every, rows, self.side)
            fill_bins(self.stumps.bins, rows)
            self.cursor[1] = side
        stumps, room, stack, columns = self.stumps, self.inner, self.stack, len(self.codes)
        bins, size = stumps.bins, stumps.bins.size[0]
        unrooted = lowest(load(bins.whole, bins.first[columns] * len(bins.width), bins.width))
        bar = Bar(self.bar.loss, self.bar.position, self.bar.found, slack, self.bar.fixed)
        bar.loss[0], bar.position[0] = min(unrooted, cutoff), NO_ROOT
        # The side's last root is likely to be good again, and then it prunes the other columns.
        likely, likely_code, _ = cut_at(self.root[side])
        for turn in range(columns):
            column = (max(likely, 0) + turn) % columns
            cuts = room.cut_codes, room.ends, room.reach, room.rival, room.tier, room.known
            inner = Line(
                column, self.codes[column], bins.order[column], *cuts, line.grain, size // _JUMPS
            )
            last = mark_cuts(inner, bins.ranked[column, :size], self.reach)
            if not turn:  # a stump wins a tie with a deeper tree
                seek_cut(stumps, inner, 0)
                unrooted = side_loss(stumps, inner, RIGHT, unrooted, 0.0)
                bar.loss[0] = min(unrooted, cutoff)
            open_span(inner, last, self.min_leaf, stack[0])
            height, cut = 1, int(stack[0, LOW])
            if column == likely and cut <= stack[0, HIGH]:
                while cut < stack[0, HIGH] and inner.cut_codes[cut] < likely_code:
                    cut += 1
                open_span(inner, last, self.min_leaf, stack[1])
                height, stack[1, LOW], stack[1, HIGH] = 2, cut, cut
            search_line(stumps, inner, bar, stack, -height, last + 1)
            if self.stop[0]:
                break
        if bar.position[0] != NO_ROOT or unrooted < cutoff:
            self.root[side] = bar.position[0]
        return bar.loss[0]
