"""The engine for subtrees of depth 1: histograms that follow the cut.

Each column's cases fall into about 2 √n bins. The bins give a bound in O(columns √n), and only
those that could beat the cutoff are walked case by case. Moving a case costs O(columns).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, kernel
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import LEFT, NO_ROOT, RIGHT, Line
from lcp_mip.solvers.search.kernels.sums import Codes, Rows
from lcp_mip.solvers.search.kernels.vectors import Lanes, add_to, lanes, load, lowest, splat, store

BINS_PER_ROOT = 2.0


class Bins(NamedTuple):
    """Some cases sorted and binned on every column. The last bin holds them all."""

    losses: Floats  # (cases, lanes); spare lanes repeat label 0
    width: Lanes
    order: Rows  # (columns, cases), of which the first `size[0]` are in use
    ranked: Codes  # the codes in that order
    size: NDArray[np.int64]
    of_case: NDArray[np.uint32]  # (cases, columns)
    first: NDArray[np.int64]  # by column
    spans: NDArray[np.int64]  # by bin: where it starts and ends in `order`
    mixed: NDArray[np.bool_]  # by bin: whether it has a cut inside
    coarse: NDArray[np.bool_]  # by column: whether any of its bins has
    whole: Floats  # (bins, lanes)

    @classmethod
    def empty(cls, loss: Floats, levels: NDArray[np.int64], order: Rows, ranked: Codes) -> "Bins":
        cases, labels = loss.shape
        width = max(4, 1 << (labels - 1).bit_length())
        bins = int(np.minimum(levels, 2 * BINS_PER_ROOT * cases**0.5 + 2).sum()) + 1
        return cls(
            losses=loss.take(np.arange(width) % labels, axis=1),
            width=lanes(width),
            order=order,
            ranked=ranked,
            size=np.array([cases]),
            of_case=np.empty((cases, len(levels)), np.uint32),
            first=np.empty(len(levels) + 1, np.int64),
            spans=np.empty((bins, 2), np.int64),
            mixed=np.empty(bins, np.bool_),
            coarse=np.empty(len(levels), np.bool_),
            whole=np.empty((bins, width)),
        )


@kernel
def fill_bins(bins: Bins, rows: Rows) -> None:
    """Bin the sorted `rows`. A long run of one code gets a bin to itself."""
    size, step, width = len(rows), len(bins.width), bins.width
    target, current = int(size**0.5 / BINS_PER_ROOT) + 1, -1
    for column in range(len(bins.order)):
        order, ranked = bins.order[column], bins.ranked[column]
        bins.first[column], bins.coarse[column], start = current + 1, False, 0
        while start < size:
            end = min(start + target, size)
            while end < size and ranked[end] == ranked[end - 1]:
                end += 1
            if ranked[start] != ranked[end - 1] == ranked[max(end - target, start)]:
                while ranked[end - 1] == ranked[end - 2]:
                    end -= 1
                end -= 1
            current += 1
            total = splat(0.0, width)
            for row in order[start:end]:
                bins.of_case[row, column] = current
                total = total + load(bins.losses, row * step, width)
            store(bins.whole, current * step, total)
            bins.spans[current, 0], bins.spans[current, 1] = start, end
            bins.mixed[current], start = ranked[start] != ranked[end - 1], end
            bins.coarse[column] |= bins.mixed[current]
    total = splat(0.0, width)
    for row in rows:
        total = total + load(bins.losses, row * step, width)
    bins.size[0], bins.first[len(bins.order)] = size, current + 1
    store(bins.whole, (current + 1) * step, total)
    bins.spans[current + 1, 0], bins.spans[current + 1, 1] = 0, size


class Stumps(NamedTuple):
    bins: Bins
    bars: Floats  # (columns, sides, lanes): infinite where a stump may not have that label
    left: Floats  # like `bins.whole`, for the cases left of the cut
    counts: NDArray[np.int64]  # by bin, those cases; kept only under a `min_leaf`
    bounds: Floats  # room for one per bin
    # By side: bounds from earlier cuts of the line, each plus the `drift` at that time.
    column_bounds: Floats
    bin_bounds: Floats
    drift: Floats  # the most that the cases which have left the side can lose
    leader: NDArray[np.int64]  # the column of the side's last best stump
    cursor: NDArray[np.int64]  # how many cases are left of the cut, its code, and the cut
    root: NDArray[np.int64]
    penalty: float
    min_leaf: int
    stop: Stop

    @classmethod
    def on(
        cls, bins: Bins, penalty: float, min_leaf: int, stop: Stop, bars: Floats | None = None
    ) -> "Stumps":
        count = len(bins.whole)
        bars = np.zeros((len(bins.coarse), 2, 1)) if bars is None else bars
        return cls(
            bins,
            bars.take(np.arange(len(bins.width)) % bars.shape[2], axis=2),
            left=np.empty_like(bins.whole),
            counts=np.empty(count, np.int64),
            bounds=np.empty(count),
            column_bounds=np.empty((2, len(bins.coarse))),
            bin_bounds=np.empty((2, count)),
            drift=np.empty(2),
            leader=np.zeros(2, np.int64),
            cursor=np.zeros(3, np.int64),
            root=np.full(2, NO_ROOT),
            penalty=penalty,
            min_leaf=min_leaf,
            stop=stop,
        )

    def seek_cut(self, line: Line, cut: int) -> None:
        bins = self.bins
        step, size, columns = len(bins.width), bins.size[0], len(bins.order)
        moved, target, total = self.cursor[0], line.ends[cut], bins.first[columns]
        if cut == 0 or min(target, size - target) < abs(target - moved):
            full = 2 * target > size  # start from the nearer end
            moved, kept = size * full, splat(1.0 * full, bins.width)
            for b in range(total + 1):
                store(self.left, b * step, load(bins.whole, b * step, bins.width) * kept)
                self.counts[b] = (bins.spans[b, 1] - bins.spans[b, 0]) * full
        sign = 1 if target > moved else -1
        rows = line.order[min(moved, target) : max(moved, target)]
        signs, change = splat(1.0 * sign, bins.width), splat(0.0, bins.width)
        for row in rows:
            loss = load(bins.losses, row * step, bins.width) * signs
            change = change + loss
            for column in range(columns):
                add_to(self.left, bins.of_case[row, column] * step, loss)
        add_to(self.left, total * step, change)
        if self.min_leaf > 1:
            for row in rows:
                for column in range(columns):
                    self.counts[bins.of_case[row, column]] += sign
        _age_bounds(self, line, cut)
        self.cursor[0], self.cursor[1], self.cursor[2] = target, line.cut_codes[cut], cut

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        columns, drift, leader = len(self.bins.order), self.drift[side], self.leader[side]
        total = _cell(self, side, self.bins.first[columns])
        best, unsolved = min(lowest(total), cutoff) - self.penalty, np.inf
        for turn in range(columns):
            column = leader + turn - columns * (leader + turn >= columns)
            within = self.column_bounds[side, column] - drift
            if within < best - slack:
                own, within = _between_bins(self, side, column, total)
                if not self.bins.coarse[column]:
                    within = np.inf
                elif within < min(best, own) - slack:
                    own = min(best, own)
                    own, within = _within_bins(self, line, side, column, total, own, slack)
                self.column_bounds[side, column] = min(own, within) + drift
                if own < best:
                    best, self.leader[side] = own, column
            unsolved = min(unsolved, within)
        return min(best, unsolved) + self.penalty


@inlined
def _between_bins(stumps: Stumps, side: int, column: int, total: Any) -> tuple[float, float]:
    """The best stump between two bins, and the lowest of the `bounds`, which this sets.

    A stump that cuts within a bin does no better than if that bin's cases lost nothing.
    """
    bins, least, size = stumps.bins, stumps.min_leaf, _size(stumps, side)
    before, after = _at_start(stumps, column, total)
    passed, held, best, within = 0.0, 0, np.inf, np.inf
    for b in range(np.uint32(bins.first[column]), np.uint32(bins.first[column + 1])):
        cell = _cell(stumps, side, b)
        before, after = before + cell, after - cell
        reached, rest = lowest(before), lowest(after)
        between, bound, passed = reached + rest, passed + rest, reached
        if least > 1:
            earlier, held = held, held + _count(stumps, side, b)
            between = between if least <= held <= size - least else np.inf
            bound = bound if held >= least and earlier <= size - least else np.inf
        stumps.bounds[b], within, best = bound, min(within, bound), min(best, between)
    return best, within


@inlined
def _within_bins(
    stumps: Stumps, line: Line, side: int, column: int, total: Any, best: float, slack: float
) -> tuple[float, float]:
    """Walks the bins that could beat `best - slack`. Returns the new best, and all bins' bound."""
    bins, least, size, drift = stumps.bins, stumps.min_leaf, _size(stumps, side), stumps.drift[side]
    width, step = bins.width, len(bins.width)
    before, after = _at_start(stumps, column, total)
    held, within = 0, np.inf
    for b in range(np.uint32(bins.first[column]), np.uint32(bins.first[column + 1])):
        bound = max(stumps.bounds[b], stumps.bin_bounds[side, b] - drift)
        if bound < best - slack and bins.mixed[b]:
            left, right, walked, bound = before, after, held, np.inf
            for k in range(np.uint32(bins.spans[b, 0]), np.uint32(bins.spans[b, 1] - 1)):
                row = bins.order[column, k]
                inside = (line.codes[row] > stumps.cursor[1]) == side
                loss = load(bins.losses, row * step, width) * splat(inside, width)
                left, right = left + loss, right - loss
                walked += inside
                cuts = bins.ranked[column, k] != bins.ranked[column, k + np.uint32(1)]
                cuts &= (least <= 1) | ((least <= walked) & (walked <= size - least))
                bound = min(bound, lowest(left) + lowest(right) if cuts else np.inf)
            stumps.bin_bounds[side, b], best = bound + drift, min(best, bound)
        within = min(within, bound if bins.mixed[b] else np.inf)
        cell = _cell(stumps, side, b)
        before, after = before + cell, after - cell
        held += _count(stumps, side, b) if least > 1 else 0
    return best, within


@inlined
def _at_start(stumps: Stumps, column: int, total: Any) -> tuple[Any, Any]:
    """Each label's loss before a column's first case, and after it."""
    width, step = stumps.bins.width, len(stumps.bins.width)
    yes = load(stumps.bars, 2 * column * step, width)
    return yes, total + load(stumps.bars, (2 * column + 1) * step, width)


@inlined
def _size(stumps: Stumps, side: int) -> int:
    return stumps.bins.size[0] - stumps.cursor[0] if side else stumps.cursor[0]


@inlined
def _age_bounds(stumps: Stumps, line: Line, cut: int) -> None:
    """A stump's loss falls by no more than what the departed cases can lose."""
    change = line.reach[cut] - line.reach[stumps.cursor[2]] if cut else 0.0
    stumps.drift[LEFT] += max(-change, 0.0)
    stumps.drift[RIGHT] += max(change, 0.0)
    # Under a `min_leaf`, new cases allow new stumps. A high drift would make sums inexact.
    if cut == 0 or stumps.min_leaf > 1 or max(stumps.drift[LEFT], stumps.drift[RIGHT]) > 2.0**52:
        for side in range(2):
            stumps.drift[side] = 0.0
            for column in range(len(stumps.bins.order)):
                stumps.column_bounds[side, column] = 0.0
            for b in range(stumps.bins.first[len(stumps.bins.order)]):
                stumps.bin_bounds[side, b] = 0.0


@inlined
def _cell(stumps: Stumps, side: int, b: int) -> Any:
    """The losses of the side's cases in a bin."""
    at, width = b * len(stumps.bins.width), stumps.bins.width
    left = load(stumps.left, at, width)
    return load(stumps.bins.whole, at, width) - left if side else left


@inlined
def _count(stumps: Stumps, side: int, b: int) -> int:
    spans, left = stumps.bins.spans, stumps.counts[b]
    return spans[b, 1] - spans[b, 0] - left if side else left
