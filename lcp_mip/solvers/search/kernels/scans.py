"""An engine for subtrees of depth 2: each scan of the sorted cases tries 31 roots at once.

`children.py` finds the best stumps below them, and the bounds of `lines.py` choose the roots of the
next scan. A scan costs O(cases × columns × actions), or less. There is no `min_leaf`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, routine
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.children import (
    LANES,
    ROOTS,
    WIDTH,
    Differences,
    Gains,
    best_stumps,
    leaf_losses,
    stump_finder,
    take_side,
)
from lcp_mip.solvers.search.kernels.lines import (
    BOUND,
    HIGH,
    LEFT,
    LEFT_BOUND,
    LEFT_DROP,
    LOW,
    NO_ROOT,
    RIGHT,
    RIGHT_BOUND,
    RIGHT_DROP,
    Line,
    parts_at,
    position_of,
    set_span,
    split_span,
)
from lcp_mip.solvers.search.kernels.sums import Rows, Sorted, keep_rows
from lcp_mip.solvers.search.kernels.units import Units
from lcp_mip.solvers.search.kernels.vectors import (
    add_where,
    minimum,
    signed,
    splat_like,
    store,
    unsigned,
)

_ONE = unsigned(1)
_COLUMN = BOUND  # a span has its column here, and no bound


class Scans(NamedTuple):
    units: Units
    every: Sorted
    parent: Sorted
    side: Sorted
    finder: Differences | Gains
    ends: Rows  # (columns, cases + 1), by cut: how many of the side's cases lie on its left
    reach: NDArray[Any]  # like `ends`: the most that those cases can lose
    spans: Floats  # a queue
    roots: NDArray[np.int64]  # by lane: its span and its cut
    masks: Rows  # by case: the lanes whose root holds for it
    leaves: NDArray[Any]  # (actions, lanes): the losses on the roots' left
    children: NDArray[Any]  # (2, 2, lanes): on either side of the roots, the best leaf and stump
    gains: Floats  # by action: how much less than the side's reach it loses, in units
    exact: bool  # whether to ignore cutoffs, and solve each side of a cut only once
    first: bool  # whether to go on until the root is the first of the best
    known: Floats  # by side, its loss, or -1
    cursor: NDArray[np.int64]  # the cut
    root: NDArray[np.int64]
    penalty: float
    min_leaf: int
    stop: Stop

    @classmethod
    def of(cls, units: Units, every: Sorted, exact: bool, penalty: float, stop: Stop) -> "Scans":
        (columns, cases), loss = every.order.shape, units.loss
        shape = columns, cases + 1
        return cls(
            units,
            every,
            parent=every if exact else every.blank(),
            side=every.blank(),
            finder=stump_finder(units, columns),
            ends=np.zeros(shape, np.uint32),
            reach=np.zeros(shape, loss.dtype),
            spans=np.empty((int(every.ranked.max(axis=1, initial=0).sum()) + columns + 1, 7)),
            roots=np.empty((WIDTH, 2), np.int64),
            masks=np.empty(cases, np.uint32),
            leaves=np.empty((loss.shape[1], WIDTH), loss.dtype),
            children=np.empty((2, 2, WIDTH), loss.dtype),
            gains=np.empty(loss.shape[1]),
            exact=exact,
            first=False,
            known=np.zeros(2),
            cursor=np.zeros(1, np.int64),
            root=np.full(2, NO_ROOT),
            penalty=penalty,
            min_leaf=1,
            stop=stop,
        )

    def narrow_to(self, rows: Rows, cuts: Rows) -> None:
        keep_rows(self.every, rows, self.parent)

    def seek_cut(self, line: Line, cut: int) -> None:
        self.cursor[0], self.known[0], self.known[1] = cut, -1.0, -1.0

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        if self.known[side] < 0:
            rows, base = parts_at(line, self.cursor[0])[side], 0.0
            for row in rows:
                base += self.units.base[row]
            least = base + _leaves_bound(self, rows)
            if least >= cutoff and not self.exact:
                return least
            keep_rows(self.parent, rows, self.side)
            loss = _best_loss(self, rows, side, np.inf if self.exact else cutoff - base)
            if not self.exact:
                return base + loss
            self.known[side] = base + loss
        return self.known[side]


@inlined
def _leaves_bound(scans: Scans, rows: Rows) -> float:
    """Fill in `gains`, and bound the side's loss: four leaves gain at most the four largest."""
    units, gains, reach = scans.units, scans.gains, 0.0
    for action in range(len(gains)):
        gains[action] = 0.0
    for row in rows:
        reach += units.reach[row]
        for action in range(unsigned(len(gains))):
            gains[action] += units.reach[row] - units.loss[row, action]
    first = second = third = fourth = 0.0
    for gain in gains:
        fourth, third = max(fourth, min(third, gain)), max(third, min(second, gain))
        second, first = max(second, min(first, gain)), max(first, gain)
    return max(reach - first - second - third - fourth, 0.0) * units.size


@routine
def _best_loss(scans: Scans, rows: Rows, side: int, cutoff: float) -> float:
    """The loss of the best tree on the side if it is below the cutoff, or else the cutoff."""
    spans, roots, penalty = scans.spans, scans.roots, scans.penalty
    first, last, size = 0, len(scans.ends), scans.units.size
    take_side(scans.finder, scans.side, scans.gains)
    for column in range(last):
        end, spans[column, _COLUMN] = _mark_cuts(scans, column), column
        set_span(spans[column], 1, end - 1, scans.reach[column, end] * size)
    best, unsplit, tie = cutoff, -1.0, 0  # `tie` is 1 while an earlier root would win a tie
    while first < last and not scans.stop[0]:
        count = 0
        while first < last and count < ROOTS:
            share = max((ROOTS - count) // (last - first), 1 if unsplit >= 0 else 3)
            share = min(share, ROOTS - count)
            count = _deal_roots(scans, first, best + tie - penalty, count, share)
            first += 1
        if not count and unsplit >= 0:
            break
        _mask_cases(scans, rows, count)
        _solve_children(scans, rows)
        if unsplit < 0:
            unsplit = _child_loss(scans, ROOTS, 0)
            for column in range(len(scans.ends)):  # that is one side at either end of a column
                spans[column, LEFT_DROP] += unsplit
                spans[column, RIGHT_DROP] += unsplit
            if unsplit < best:
                best, scans.root[side] = unsplit, NO_ROOT
        for lane in range(count):
            span, cut = spans[roots[lane, 0]], roots[lane, 1]
            column = int(span[_COLUMN])
            left, right = _child_loss(scans, lane, 0), _child_loss(scans, lane, 1)
            if left + right + penalty < best + tie:
                code = scans.side.ranked[column, scans.ends[column, cut] - 1]
                loss, root = left + right + penalty, position_of(column, code, 0)
                if loss < best or root < scans.root[side]:
                    best, scans.root[side], tie = loss, root, int(scans.first)
            # The part below the cut joins the queue, and the span becomes the part above it.
            spans[last, _COLUMN] = column
            split_span(span, spans[last], cut, scans.reach[column, cut] * size, left, right, 1)
            last += _may_win(spans[last], best + tie - penalty)
            if lane + 1 == count or roots[lane + 1, 0] != roots[lane, 0]:
                for field in range(7):
                    spans[last, field] = span[field]
                last += _may_win(span, best + tie - penalty)
        if best + tie <= penalty:
            break
    return best


@inlined
def _may_win(span: Floats, allowance: float) -> bool:
    return (span[LOW] <= span[HIGH]) & (span[LEFT_BOUND] + span[RIGHT_BOUND] < allowance)


@inlined
def _child_loss(scans: Scans, lane: int, side: int) -> float:
    children, size = scans.children, scans.units.size
    return min(children[side, 0, lane] * size, children[side, 1, lane] * size + scans.penalty)


@inlined
def _mark_cuts(scans: Scans, column: int) -> int:
    """Fill in a column's `ends` and `reach`, and return its last cut, which holds everywhere."""
    order, ranked = scans.side.order[column], scans.side.ranked[column]
    ends, reach, own = scans.ends[column], scans.reach[column], scans.units.reach
    last, total, code = unsigned(0), reach[0], np.int32(-1)
    for k in range(unsigned(scans.side.size[0])):
        total += own[order[k]]
        last += unsigned(ranked[k] != code)
        ends[last], reach[last], code = k + _ONE, total, ranked[k]
    return signed(last)


@inlined
def _deal_roots(scans: Scans, at: int, allowance: float, count: int, share: int) -> int:
    """Spread up to `share` further lanes over the cuts of a span that could stay in allowance."""
    span, size = scans.spans[at], scans.units.size
    reach, low, end = scans.reach[int(span[_COLUMN])], int(span[LOW]), int(span[HIGH]) + 1
    if not _may_win(span, allowance) or span[LEFT_DROP] + span[RIGHT_DROP] >= allowance:
        return count
    # Each of the two other sums of bounds closes the cuts towards one end.
    start = span[LEFT_BOUND] + span[RIGHT_DROP] - allowance
    stop = allowance - span[LEFT_DROP] - span[RIGHT_BOUND]
    first = _first_above(reach, size, low, end, start)
    cuts = _first_above(reach, size, first, end, stop - 0.5) - first
    share = min(share, cuts)
    for k in range(share):
        scans.roots[count + k, 0] = at
        scans.roots[count + k, 1] = first + (k + 1) * (cuts + 1) // (share + 1) - 1
    return count + share


@inlined
def _first_above(reach: NDArray[Any], size: float, low: int, high: int, limit: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        above = reach[unsigned(middle)] * size > limit
        low, high = low if above else middle + 1, middle if above else high
    return low


@inlined
def _mask_cases(scans: Scans, rows: Rows, count: int) -> None:
    """Rising cuts of one column share a pass over its cases."""
    masks, roots, held = scans.masks, scans.roots, 0
    for row in rows:
        masks[row] = 1 << ROOTS
    for lane in range(count - 1, -1, -1):
        column, start = int(scans.spans[roots[lane, 0], _COLUMN]), 0
        held |= 1 << lane
        if lane and scans.spans[roots[lane - 1, 0], _COLUMN] == column:
            start = roots[lane - 1, 1] if roots[lane - 1, 1] < roots[lane, 1] else 0
        order, ends = scans.side.order[column], scans.ends[column]
        for k in range(ends[start], ends[roots[lane, 1]]):
            masks[order[k]] |= held
        held = held if start else 0


@routine
def _solve_children(scans: Scans, rows: Rows) -> None:
    """Fill in `leaves` and `children` for the roots in `masks`."""
    masks, leaves, loss = scans.masks, scans.leaves, scans.units.loss
    for action in range(len(leaves)):
        total = splat_like(0, leaves, LANES)
        for row in rows:
            total = add_where(total, masks[row], loss[row, unsigned(action)])
        store(leaves, action * WIDTH, total)
    left, right = leaf_losses(leaves, 0)
    for action in range(1, len(leaves)):
        own = leaf_losses(leaves, action)
        left, right = minimum(left, own[LEFT]), minimum(right, own[RIGHT])
    stumps = best_stumps(scans.finder, scans.side, masks, leaves)
    store(scans.children, 0, left)
    store(scans.children, WIDTH, stumps[LEFT])
    store(scans.children, 2 * WIDTH, right)
    store(scans.children, 3 * WIDTH, stumps[RIGHT])
