"""The engine for monotone subtrees of depth 2. It solves 32 roots at once, a lane each.

Its `source` gives the sums on which a root and another cut both hold: from a pair table, or from a
pass over the sorted cases. Sums are by *channel*: each action's loss less that of action 0, then
the number of cases. 32 roots cost O(cuts × actions²). solvers.md has the proofs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.compiling import inlined, kernel, method, routine
from lcp_mip.solvers.order import Order
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, Line, parts_at, seek_cut
from lcp_mip.solvers.search.kernels.sums import Rows, Sorted, keep_rows
from lcp_mip.solvers.search.kernels.tables import Tables
from lcp_mip.solvers.search.kernels.vectors import (
    add_where,
    aligned,
    lanes,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    store,
    unsigned,
    where,
)

WIDTH = 32
_LANES = lanes(WIDTH)
_FORBIDDEN = 2.0**60
_THINNING = 4  # of the roots, from one round to the one before; a power of 2
_LISTING = -1.0  # as a slack: the ceiling stays where it is
Numbers = NDArray[np.int64]


class Cuts(NamedTuple):
    """What is known of each cut on one side's cases. Cuts that part those alike share a `slot`."""

    first: Numbers  # by column, and one more
    totals: Floats  # (cuts, channels): the sums where it holds
    ends: Numbers  # how many cases it holds for; or any rising numbers, if no slot is shared
    shifts: Floats  # (2, cuts): the sums of `Order.shifts` over those cases
    slot: Numbers  # among those of its feature
    sums: Floats  # (channels, slots, lanes), for one feature: where it and the lane's root hold


class FromTable(NamedTuple):
    """A block's roots must be consecutive cuts, and the table's rows have room for them."""

    tables: Tables
    skips: bool = False

    def move_to(self, line: Line, cut: int) -> None:
        seek_cut(self.tables, line, cut)

    def take_side(self, cuts: Cuts, rows: Rows, side: int) -> None:
        left, whole = self.tables.left, self.tables.whole
        for cut in range(len(left)):
            cuts.ends[cut] = cut
            for channel in range(left.shape[1]):
                own = left[0, channel, cut]
                cuts.totals[cut, 1 + channel] = whole[0, channel, cut] - own if side else own

    def take_roots(self, cuts: Cuts, rows: Rows, roots: Numbers, columns: Numbers) -> None:
        pass

    def fill(self, cuts: Cuts, column: int, channel: int, root: int, side: int) -> None:
        left, whole = self.tables.left, self.tables.whole
        for cut in range(cuts.first[column], cuts.first[column + 1]):
            at = (cut * left.shape[1] + channel - 1) * left.shape[2] + root
            own = load(left, at, _LANES)
            own = load(whole, at, _LANES) - own if side else own
            store(cuts.sums[channel], cuts.slot[cut] * WIDTH, own)


class FromCases(NamedTuple):
    """Roots may be any cuts, so a solved one `skips` its neighbours."""

    values: Floats  # (channels, cases)
    shifts: Floats  # as `Order.shifts` gives them
    kind: Numbers  # by column: which of those are its own
    every: Sorted
    side: Sorted
    masks: Rows  # by case: the lanes whose root holds for it
    skips: bool = True

    def move_to(self, line: Line, cut: int) -> None:
        pass

    def take_side(self, cuts: Cuts, rows: Rows, side: int) -> None:
        keep_rows(self.every, rows, self.side)
        for column in range(len(self.side.order)):
            ranked, first, end = self.side.ranked[column], cuts.first[column], 0
            for cut in range(first, cuts.first[column + 1]):
                cuts.ends[cut] = 0
            for code in ranked[: len(rows)]:
                cuts.ends[first + code] += 1  # the last code's go to the next column's first cut
            for cut in range(first, cuts.first[column + 1]):
                cuts.ends[cut] = end = end + cuts.ends[cut]
            order, shifts = self.side.order[column], self.shifts[self.kind[column]]
            for end in range(2):
                _accumulate(cuts, column, order, shifts[end], cuts.shifts[end])
        for channel in range(1, len(self.values)):
            values, totals = self.values[channel], cuts.totals[:, channel]
            totals[0] = 0.0
            for row in rows:
                totals[0] += values[row]
            for column in range(len(self.side.order)):
                _accumulate(cuts, column, self.side.order[column], values, totals)

    def take_roots(self, cuts: Cuts, rows: Rows, roots: Numbers, columns: Numbers) -> None:
        """Rising cuts of one column share a pass over its cases."""
        held = 0
        for row in rows:
            self.masks[row] = roots[0] == 0
        for lane in range(len(roots) - 1, -int(roots[0] > 0), -1):
            chained = lane > 0 and columns[lane - 1] == columns[lane]
            chained = chained and 0 < roots[lane - 1] < roots[lane]
            held |= 1 << lane
            start = cuts.ends[roots[lane - 1]] if chained else 0
            for row in self.side.order[columns[lane], start : cuts.ends[roots[lane]]]:
                self.masks[row] |= held
            held *= chained

    def fill(self, cuts: Cuts, column: int, channel: int, root: int, side: int) -> None:
        order, ranked = self.side.order[column], self.side.ranked[column]
        values, sums, total = self.values[channel], cuts.sums[channel], splat(0.0, _LANES)
        slots = cuts.slot[cuts.first[column] : cuts.first[column + 1]]
        store(sums, slots[0] * WIDTH, total)
        for k in range(unsigned(cuts.ends[cuts.first[column + 1] - 1])):
            total = add_where(total, self.masks[order[k]], values[order[k]])
            store(sums, slots[unsigned(ranked[k])] * WIDTH, total)


@inlined
def _accumulate(cuts: Cuts, column: int, order: Rows, values: Floats, sums: Floats) -> None:
    total, k = 0.0, 0
    for cut in range(cuts.first[column], cuts.first[column + 1]):
        while k < cuts.ends[cut]:
            total, k = total + values[order[k]], k + 1
        sums[cut] = total


Source = FromTable | FromCases


@method
def move_to(source: Source, line: Line, cut: int) -> None:
    source.move_to(line, cut)


@method
def take_side(source: Source, cuts: Cuts, rows: Rows, side: int) -> None:
    """Fill in `totals`, `ends` and, if the source skips, `shifts`."""
    source.take_side(cuts, rows, side)


@method
def take_roots(source: Source, cuts: Cuts, rows: Rows, roots: Numbers, columns: Numbers) -> None:
    source.take_roots(cuts, rows, roots, columns)


@method
def fill(source: Source, cuts: Cuts, column: int, channel: int, root: int, side: int) -> None:
    """Fill in a column's `sums`. `root` is the first lane's."""
    source.fill(cuts, column, channel, root, side)


class Features(NamedTuple):
    """The arrays of an `Order`. The last three are its `nesting`."""

    bars: Floats
    ordered: Mask
    gap: Mask
    chained: Mask
    of_column: Numbers
    columns: Numbers  # feature after feature
    first: Numbers  # by feature, and one more: where its columns begin
    place: Numbers
    first_above: Numbers
    above: Numbers


class Monotones(NamedTuple):
    source: Source
    features: Features
    cuts: Cuts
    first_loss: Floats  # by case, that of action 0
    bounds: Floats  # by root cut: a lower bound of its trees' loss, less that of action 0
    below: Floats  # (cuts, sides): the parts of that; an ordered root has it all on the left
    firsts: Numbers  # by slot of a feature, feature after feature: its first cut
    first_slot: Numbers  # by column, where its `firsts` begin; then by column, where they end
    roots: Numbers  # (2, lanes): each lane's cut and column
    open: Numbers  # (actions, actions): the lanes whose root allows these on its left and right
    leaves: Floats  # (channels, sides, lanes): the sums on each side of the roots
    stumps: (
        Floats  # (2, actions, actions, sides, lanes): the best by labels, of a feature and of all
    )
    nested: Floats  # room for a vector per part of a feature
    known: Floats  # by side, its loss, or -1
    cursor: Numbers  # the cut
    root: Numbers  # by side, a cut
    penalty: float
    min_leaf: int
    stop: Stop

    @classmethod
    def of(
        cls, source: Source, order: Order, loss: Floats, penalty: float, min_leaf: int, stop: Stop
    ) -> "Monotones":
        first, actions = np.cumsum(np.append(1, order.levels - 1)), loss.shape[1]
        grouped = [atoms.columns for atoms in order.features]
        starts, count = np.cumsum([0, *map(len, grouped)]), int(first[-1])
        named = order.feature, np.concatenate(grouped), starts, *order.nesting
        numbers = (own.astype(np.int64) for own in named)
        features = Features(order.bars, order.ordered, order.gap, order.chained, *numbers)
        widest, channels = features.place.max() + 1, actions + 1
        cuts = Cuts(
            first,
            totals=np.zeros((count, channels)),
            ends=np.zeros(count + 1, np.int64),
            shifts=np.zeros((2, count)),
            slot=np.zeros(count, np.int64),
            sums=aligned((channels, widest, WIDTH)),
        )
        return cls(
            source,
            features,
            cuts,
            first_loss=loss[:, 0].copy(),
            bounds=np.empty(count),
            below=np.empty((count, 2)),
            firsts=np.empty(count, np.int64),
            first_slot=np.empty((2, len(order.levels)), np.int64),
            roots=np.zeros((2, WIDTH), np.int64),
            open=np.empty((actions, actions), np.int64),
            leaves=aligned((channels, 2, WIDTH)),
            stumps=aligned((2, actions, actions, 2, WIDTH)),
            nested=aligned((2 * widest, WIDTH)),
            known=np.zeros(2),
            cursor=np.zeros(1, np.int64),
            root=np.zeros(2, np.int64),
            penalty=penalty,
            min_leaf=min_leaf,
            stop=stop,
        )

    def seek_cut(self, line: Line, cut: int) -> None:
        move_to(self.source, line, cut)
        self.cursor[0], self.known[0], self.known[1] = cut, -1.0, -1.0

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        rows = parts_at(line, self.cursor[0])[side]
        if self.source.skips:
            return _search(self, rows, side, cutoff, slack)
        if self.known[side] < 0:
            self.known[side] = _search(self, rows, side, np.inf, 0.0)
        return self.known[side]


@kernel
def bound_roots(engine: Monotones, line: Line, ceiling: float) -> None:
    """Set `bounds` for all the line's cases, as sharply as the ceiling needs."""
    cuts, bounds, base = engine.cuts, engine.bounds, _base(engine, line.order)
    seek_cut(engine, line, 0)
    _search(engine, line.order, RIGHT, ceiling, _LISTING)
    bounds[0] += base
    for column in range(len(cuts.first) - 1):
        for cut in range(cuts.first[column], cuts.first[column + 1]):
            alike = cut > cuts.first[column] and cuts.slot[cut] == cuts.slot[cut - 1]
            bounds[cut] = bounds[cut - 1] if alike else bounds[cut] + base


@routine
def _search(engine: Monotones, rows: Rows, side: int, ceiling: float, slack: float) -> float:
    """The best tree's loss less up to `slack`, or else the ceiling.

    Each round takes every `stride`-th root of a column, unless its neighbours rule it out.
    """
    cuts, roots, skips, base = engine.cuts, engine.roots, engine.source.skips, _base(engine, rows)
    take_side(engine.source, cuts, rows, side)
    most, stride = _share_slots(engine), 1
    while skips and stride * _THINNING <= most:
        stride *= _THINNING
    best, count, coarser = ceiling - base, 1, 0
    roots[0, 0] = 0  # no root at all
    while stride and not engine.stop[0]:
        for column in range(len(cuts.first) - 1):
            firsts = engine.firsts[engine.first_slot[0, column] : engine.first_slot[1, column]]
            for k in range(stride, len(firsts) + 1, stride):
                if not k & (coarser - 1) or engine.stop[0]:  # the round before took it
                    continue
                if skips and _inherited(engine, column, firsts, k, stride, coarser) >= best:
                    continue
                roots[0, count], roots[1, count], count = firsts[k - 1], column, count + 1
                if count == WIDTH:
                    best, count = _solve(engine, rows, side, count, best, slack), 0
        coarser, stride = stride, stride // _THINNING
        if count > (WIDTH // 2 if stride else 0):
            best, count = _solve(engine, rows, side, count, best, slack), 0
    return np.inf if 0 < len(rows) < engine.min_leaf else base + best


@inlined
def _base(engine: Monotones, rows: Rows) -> float:
    total = 0.0
    for row in rows:
        total += engine.first_loss[row]
    return total


@inlined
def _inherited(
    engine: Monotones, column: int, firsts: Numbers, k: int, stride: int, coarser: int
) -> float:
    """Bound a column's k-th root by the last one before it, and the next of the round before."""
    shifts, below, cut = engine.cuts.shifts, engine.below, unsigned(firsts[k - 1])
    left = right = -np.inf
    for neighbour in (k - stride, (k | (coarser - 1)) + 1):
        if 0 < neighbour <= len(firsts):
            near = unsigned(firsts[neighbour - 1])
            one, other = shifts[0, cut] - shifts[0, near], shifts[1, cut] - shifts[1, near]
            left = max(left, below[near, LEFT] + min(one, other))
            right = max(right, below[near, RIGHT] - max(one, other))
    right = 0.0 if engine.features.ordered[column] else right
    below[cut, LEFT], below[cut, RIGHT], engine.bounds[cut] = left, right, left + right
    return left + right


@inlined
def _share_slots(engine: Monotones) -> int:
    """Fill in `slot`, `firsts` and `first_slot`; return the most slots that a column has."""
    cuts, features, count, most = engine.cuts, engine.features, 0, 0
    for feature in range(len(features.first) - 1):
        start = count
        for column in features.columns[features.first[feature] : features.first[feature + 1]]:
            engine.first_slot[0, column], last = count, -1
            for cut in range(cuts.first[column], cuts.first[column + 1]):
                engine.firsts[count] = cut
                count += cuts.ends[cut] != last
                cuts.slot[cut], last = count - 1 - start, cuts.ends[cut]
            engine.first_slot[1, column] = count
            most = max(most, count - engine.first_slot[0, column])
    return most


@routine
def _solve(
    engine: Monotones, rows: Rows, side: int, count: int, best: float, slack: float
) -> float:
    """Solve the first so many lanes' roots, and return the new best loss.

    Scans first ignore the leaf size, under which a root cannot bound its neighbours. They solve
    the roots `again` with it only if one of them could win.
    """
    cuts, roots, columns = engine.cuts, engine.roots[0, :count], engine.roots[1, :count]
    take_roots(engine.source, cuts, rows, roots, columns)
    _set_lanes(engine, count)
    least = 1 if engine.source.skips else engine.min_leaf
    while True:
        losses = _root_losses(engine, side, count, least, best - engine.penalty)
        on_right, again = _best_child(engine, RIGHT), False
        for lane in range(count):
            cut, loss = roots[lane], losses[lane] + engine.penalty * (roots[lane] > 0)
            held = engine.leaves[len(engine.open), LEFT, lane]
            if cut and least > 1 and min(held, len(rows) - held) < least:
                loss = np.inf
            if cut and least == 1:
                right = 0.0 if engine.features.ordered[columns[lane]] else on_right[lane]
                engine.below[cut, LEFT], engine.below[cut, RIGHT] = loss - right, right
            engine.bounds[cut] = loss
            if loss < best and slack != _LISTING:
                again = least < engine.min_leaf and not slack
                if not again:
                    best, engine.root[side] = loss - slack, cut
        if not again:
            return best
        least = engine.min_leaf


@inlined
def _best_child(engine: Monotones, child: int) -> Any:
    """By lane, the loss of the best leaf or stump on one side, whatever is on the other."""
    best, every = splat(np.inf, _LANES), engine.stumps[1]
    for yes in range(len(every)):
        for no in range(len(every)):
            best = minimum(best, load(every[yes, no], child * WIDTH, _LANES))
    return best


@inlined
def _set_lanes(engine: Monotones, count: int) -> None:
    """Fill in `leaves` and `open`."""
    totals, bars, actions = engine.cuts.totals, engine.features.bars, len(engine.open)
    for low in range(actions):
        for high in range(actions):
            engine.open[low, high] = 0
    for lane in range(count):
        cut, column = engine.roots[0, lane], engine.roots[1, lane]
        for channel in range(actions + 1):
            engine.leaves[channel, LEFT, lane] = totals[cut, channel]
            engine.leaves[channel, RIGHT, lane] = totals[0, channel] - totals[cut, channel]
        for low in range(actions):
            for high in range(actions):
                if low == high or not cut or _allows(bars, column, low, high):
                    engine.open[low, high] |= 1 << lane


@routine
def _root_losses(engine: Monotones, side: int, count: int, least: int, bar: float) -> Any:
    """By lane, the loss of its root's best two children; or a lower bound that meets the bar."""
    features, actions, open_ = engine.features, len(engine.open), engine.open
    own, every, best = engine.stumps[0], engine.stumps[1], splat(np.inf, _LANES)
    _clear(every)
    for action in range(actions):
        for child in range(2):
            _lower(every, action, action, child, _leaf(engine, action, child))
    for feature in range(len(features.first) - 1):
        rooted = 0  # the lanes whose root asks about this feature
        for lane in range(count):
            rooted |= int(features.of_column[engine.roots[1, lane]] == feature) << lane
        _clear(own)
        for column in features.columns[features.first[feature] : features.first[feature + 1]]:
            for channel in range(1, actions + (least > 1)):
                fill(engine.source, engine.cuts, column, channel, engine.roots[0, 0], side)
            for other in range(1, actions):
                for one in range(other):
                    _best_stumps(engine, column, one, other, least, rooted)
        best = _with_nested(engine, feature, rooted, least, bar, best)
    # Otherwise the root must allow each label on its left, a or b, with each on its right.
    for a in range(actions):
        for b in range(actions):
            left = load(every[a, b], LEFT * WIDTH, _LANES)
            for c in range(actions):
                lanes_ = open_[a, c] & open_[b, c]
                for d in range(actions if lanes_ else 0):
                    both = minimum(best, left + load(every[c, d], RIGHT * WIDTH, _LANES))
                    best = where(lanes_ & open_[a, d] & open_[b, d], both, best)
    return best


@inlined
def _best_stumps(
    engine: Monotones, column: int, one: int, other: int, least: int, rooted: int
) -> None:
    """Lower `stumps` by those of a column with two actions, in either order that it allows."""
    left_low = right_low = splat(np.inf, _LANES)
    left_high = right_high = splat(-np.inf, _LANES)
    for cut in engine.firsts[engine.first_slot[0, column] : engine.first_slot[1, column]]:
        left, right = _differences(engine.cuts, unsigned(cut), one, other)
        if least > 1:
            thin = _too_thin(engine, cut, least)
            left_low = minimum(left_low, left + thin[LEFT])
            left_high = maximum(left_high, left - thin[LEFT])
            right_low = minimum(right_low, right + thin[RIGHT])
            right_high = maximum(right_high, right - thin[RIGHT])
        else:
            left_low, left_high = minimum(left_low, left), maximum(left_high, left)
            right_low, right_high = minimum(right_low, right), maximum(right_high, right)
    zero = splat(0.0, _LANES)
    _offer(engine, column, one, other, (left_low, right_low), rooted)
    _offer(engine, column, other, one, (zero - left_high, zero - right_high), rooted)


@routine
def _offer(
    engine: Monotones, column: int, yes: int, no: int, differences: Any, rooted: int
) -> None:
    """Lower `stumps` by one that the column allows, given by side what `yes` adds to `no`.

    A gap is neither high nor low, so below a root on its feature only the other label counts.
    """
    for child in range(2 if _allows(engine.features.bars, column, yes, no) else 0):
        loss = _leaf(engine, no, child) + differences[child] + splat(engine.penalty, _LANES)
        _lower(engine.stumps[0], min(yes, no), max(yes, no), child, loss)
        _lower(engine.stumps[1], yes, no, child, loss)
        if engine.features.gap[column]:
            _lower(engine.stumps[1], no, no, child, where(rooted, loss, splat(np.inf, _LANES)))


@inlined
def _with_nested(
    engine: Monotones, feature: int, rooted: int, least: int, bar: float, best: Any
) -> Any:
    """Lower `best` by two stumps on one feature, where a part of the left lies in one of the right.

    The left has `a` in its part and `b` outside, and the right `c` and `d`. No case can pass from
    `a` to `d`, so the root need not allow those two.
    """
    open_, own, actions = engine.open, engine.stumps[0], len(engine.open)
    for a in range(actions):
        for d in range(actions):
            needed = ~open_[a, d] & open_[a, a] & ~rooted
            for b in range(actions if needed else 0):
                for c in range(actions):
                    lanes_ = needed & open_[a, c] & open_[b, c] & open_[b, d]
                    if not lanes_:
                        continue
                    left = load(own[min(a, b), max(a, b)], LEFT * WIDTH, _LANES)
                    both = left + load(own[min(c, d), max(c, d)], RIGHT * WIDTH, _LANES)
                    if lowest(where(lanes_, both, splat(np.inf, _LANES))) < bar:
                        both = _nested(engine, feature, (a, b), (c, d), least)
                    best = where(lanes_, minimum(best, both), best)
    return best


@routine
def _nested(engine: Monotones, feature: int, left: Any, right: Any, least: int) -> Any:
    """By lane, the best such pair. `left` and `right` are the labels inside a part and outside."""
    features, cuts, best = engine.features, engine.cuts, splat(np.inf, _LANES)
    columns = features.columns[features.first[feature] : features.first[feature + 1]]
    if features.chained[feature]:
        return _nested_in_column(engine, columns[0], left, right, least)
    for column in columns:
        first, end = cuts.first[column], cuts.first[column + 1]
        for side in range(2):  # from the largest part down, the best that contains each
            yes, no, outer = right[side], right[1 - side], splat(np.inf, _LANES)
            allowed = _allows(features.bars, column, yes, no)
            for step in range(end - first):
                cut = first + step if side else end - 1 - step
                if allowed:
                    outer = minimum(outer, _stump(engine, cut, yes, no, RIGHT, least))
                store(engine.nested, (2 * features.place[cut] + side) * WIDTH, outer)
    for column in columns:
        for side in range(2):
            yes, no = left[side], left[1 - side]
            if not _allows(features.bars, column, yes, no):
                continue
            for cut in range(cuts.first[column], cuts.first[column + 1]):
                inner, part = _stump(engine, cut, yes, no, LEFT, least), 2 * cut + side
                for k in range(features.first_above[part], features.first_above[part + 1]):
                    outer = load(engine.nested, features.above[k] * WIDTH, _LANES)
                    best = minimum(best, inner + outer)
    return best + splat(2 * engine.penalty, _LANES)


@inlined
def _nested_in_column(engine: Monotones, column: int, left: Any, right: Any, least: int) -> Any:
    """The same for a feature of one column, whose parts on each side grow cut by cut."""
    bars, best = engine.features.bars, splat(np.inf, _LANES)
    firsts = engine.firsts[engine.first_slot[0, column] : engine.first_slot[1, column]]
    for side in range(2):
        (a, b), (c, d) = (left[side], left[1 - side]), (right[side], right[1 - side])
        if not (_allows(bars, column, a, b) and _allows(bars, column, c, d)):
            continue
        inner = splat(np.inf, _LANES)
        for k in range(len(firsts)):
            cut = unsigned(firsts[len(firsts) - 1 - k if side else k])
            inner = minimum(inner, _stump(engine, cut, a, b, LEFT, least))
            best = minimum(best, inner + _stump(engine, cut, c, d, RIGHT, least))
    return best + splat(2 * engine.penalty, _LANES)


@inlined
def _stump(engine: Monotones, cut: int, yes: int, no: int, child: int, least: int) -> Any:
    loss = _leaf(engine, no, child) + _differences(engine.cuts, cut, yes, no)[child]
    return loss + _too_thin(engine, cut, least)[child] if least > 1 else loss


@inlined
def _differences(cuts: Cuts, cut: int, one: int, other: int) -> tuple[Any, Any]:
    """One action's loss less another's where the cut holds, on each side of the roots."""
    left = _sum(cuts, cut, one) - _sum(cuts, cut, other)
    return left, splat(cuts.totals[cut, one] - cuts.totals[cut, other], _LANES) - left


@inlined
def _too_thin(engine: Monotones, cut: int, least: int) -> tuple[Any, Any]:
    """On each side of the roots: a vast loss where the cut leaves too few cases, and else 0."""
    channel, zero, vast = len(engine.open), splat(0.0, _LANES), splat(_FORBIDDEN, _LANES)
    left, enough = _sum(engine.cuts, cut, channel), splat(1.0 * least, _LANES)
    right = splat(engine.cuts.totals[cut, channel], _LANES) - left
    left = minimum(left, _leaf(engine, channel, LEFT) - left)
    right = minimum(right, _leaf(engine, channel, RIGHT) - right)
    return maximum(zero, enough - left) * vast, maximum(zero, enough - right) * vast


@inlined
def _sum(cuts: Cuts, cut: int, channel: int) -> Any:
    """Channel 0 is all zeros, so its first slot serves."""
    slot = channel * cuts.sums.shape[1] + cuts.slot[unsigned(cut)] * (channel > 0)
    return load(cuts.sums, slot * WIDTH, _LANES)


@inlined
def _leaf(engine: Monotones, channel: int, child: int) -> Any:
    return load(engine.leaves, (2 * channel + child) * WIDTH, _LANES)


@inlined
def _allows(bars: Floats, column: int, yes: int, no: int) -> bool:
    return bars[column, LEFT, yes] + bars[column, RIGHT, no] == 0


@inlined
def _lower(stumps: Floats, yes: int, no: int, child: int, loss: Any) -> None:
    own = stumps[yes, no]
    store(own, child * WIDTH, minimum(load(own, child * WIDTH, _LANES), loss))


@inlined
def _clear(stumps: Floats) -> None:
    for at in range(0, stumps.size, WIDTH):
        store(stumps, at, splat(np.inf, _LANES))
