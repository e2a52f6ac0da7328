"""The engine for subtrees of depth 2 on columns of many codes: a line search within a side."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.compiling import routine
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import (
    HIGH,
    LOW,
    NO_ROOT,
    Bar,
    Line,
    cut_at,
    mark_cuts,
    open_span,
    search_line,
)
from lcp_mip.solvers.search.kernels.stumps import Stumps, fill_bins
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import load, lowest

_JUMPS = 12  # along a line; longer ones make the histograms travel back and forth


class Sweeps(NamedTuple):
    codes: NDArray[np.int32]  # (columns, cases)
    order: Rows  # every case, sorted on each column
    ranked: NDArray[np.int32]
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

    def seek_cut(self, line: Line, cut: int) -> None:
        self.cursor[0], self.cursor[1] = cut, -1

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        if self.cursor[1] != side:
            _keep_side(self, line, side)
        stumps, room, stack, columns = self.stumps, self.inner, self.stack, len(self.order)
        bins, size = stumps.bins, stumps.bins.size[0]
        leaf = lowest(load(bins.whole, bins.first[columns] * len(bins.width), bins.width))
        bar = Bar(self.bar.loss, self.bar.position, self.bar.found, slack, self.bar.fixed)
        bar.loss[0], bar.position[0] = min(leaf, cutoff), NO_ROOT
        # The side's last root is likely to be good again, and then it prunes the other columns.
        likely, likely_code, _ = cut_at(self.root[side])
        for turn in range(columns):
            column = (max(likely, 0) + turn) % columns
            cuts = room.cut_codes, room.ends, room.reach, room.rival, room.tier
            inner = Line(
                column, self.codes[column], bins.order[column], *cuts, line.grain, size // _JUMPS
            )
            last = mark_cuts(inner, bins.ranked[column, :size], self.reach)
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
        if bar.position[0] != NO_ROOT or leaf < cutoff:
            self.root[side] = bar.position[0]
        return bar.loss[0]


@routine
def _keep_side(sweeps: Sweeps, line: Line, side: int) -> None:
    """Give the inner engine the side's cases, sorted by filtering the sorted whole."""
    bins, cut, cases = sweeps.stumps.bins, sweeps.cursor[0], len(line.order)
    rows = line.order[line.ends[cut] :] if side else line.order[: line.ends[cut]]
    code = line.cut_codes[cut]
    for column in range(len(sweeps.order)):
        kept = np.uint64(0)
        for k in range(cases):
            row = sweeps.order[column, k]
            bins.order[column, kept], bins.ranked[column, kept] = row, sweeps.ranked[column, k]
            kept += np.uint64((line.codes[row] > code) == side)
    fill_bins(bins, rows)
    sweeps.cursor[1] = side
