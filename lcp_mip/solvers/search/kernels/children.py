"""The best stumps on both sides of 31 roots at once, from one pass over each column's cases.

Every root has a lane of a vector, and a case is added in the lanes of the roots that hold for it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, method
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT
from lcp_mip.solvers.search.kernels.sums import Codes, Rows, Sorted
from lcp_mip.solvers.search.kernels.units import Units
from lcp_mip.solvers.search.kernels.vectors import (
    add_where,
    aligned,
    lanes,
    load,
    maximum,
    minimum,
    splat_like,
    store,
    unsigned,
    where,
)

ROOTS = 31  # per scan; the last lane holds every case
WIDTH = ROOTS + 1
LANES = lanes(WIDTH)
_ONE = unsigned(1)
_BELOW, _ABOVE = 1, 2  # bits for the signs in a run of equal codes
MANY_ACTIONS = 5  # from here on, `Gains` is quicker than `Differences`


class Differences(NamedTuple):
    """Takes the actions pair by pair, with a running sum of the difference of their losses.

    The best stump lies where that is lowest or highest, and so at a *turn*: a cut that has cases of
    both signs next to it.
    """

    differences: NDArray[Any]  # (pairs, cases): the first action's loss less the second's
    actions: NDArray[np.int64]  # (pairs, 2)
    rows: Rows  # (pairs, columns, cases + 1): the side's that differ, in order, to the last turn
    turns: NDArray[np.uint8]  # like `rows`: 1 if a turn follows the case
    sums: NDArray[Any]  # like `rows`, by turn: the sum of the differences before it
    length: NDArray[np.int64]  # (pairs, columns)
    running: NDArray[Any]  # room for a vector per turn

    @classmethod
    def of(cls, loss: NDArray[Any], columns: int) -> "Differences":
        first, second = np.triu_indices(loss.shape[1], 1)
        shape = len(first), columns, len(loss) + 1
        return cls(
            differences=np.ascontiguousarray(loss.T[first] - loss.T[second]),
            actions=np.column_stack([first, second]),
            rows=np.empty(shape, np.uint32),
            turns=np.empty(shape, np.uint8),
            sums=np.empty(shape, loss.dtype),
            length=np.empty(shape[:2], np.int64),
            running=aligned((len(loss) + 1, WIDTH), loss.dtype),
        )

    def take_side(self, side: Sorted, gains: Floats) -> None:
        for column in range(len(side.order)):
            _list_turns(self, side, gains, column)

    def best_stumps(self, side: Sorted, masks: Rows, leaves: NDArray[Any]) -> tuple[Any, Any]:
        running, zero = self.running, splat_like(0, leaves, LANES)
        left, right = leaf_losses(leaves, 0)
        for pair in range(len(self.actions)):
            differences = self.differences[pair]
            left_low = left_high = right_low = right_high = zero
            for column in range(len(side.order)):
                listed, turns = self.rows[pair, column], self.turns[pair, column]
                sums, total, found = self.sums[pair, column], zero, unsigned(0)
                for k in range(unsigned(self.length[pair, column])):
                    total = add_where(total, masks[listed[k]], differences[listed[k]])
                    store(running, found * unsigned(WIDTH), total)
                    found += turns[k + _ONE]
                for turn in range(found):
                    total = load(running, turn * unsigned(WIDTH), LANES)
                    rest = splat_like(sums[turn], sums, LANES) - total
                    left_low, left_high = minimum(left_low, total), maximum(left_high, total)
                    right_low, right_high = minimum(right_low, rest), maximum(right_high, rest)
            one = leaf_losses(leaves, self.actions[pair, 0])
            other = leaf_losses(leaves, self.actions[pair, 1])
            left = minimum(left, minimum(other[LEFT] + left_low, one[LEFT] - left_high))
            right = minimum(right, minimum(other[RIGHT] + right_low, one[RIGHT] - right_high))
        return left, right


@inlined
def _list_turns(steps: Differences, side: Sorted, gains: Floats, column: int) -> None:
    """Fill in a column's lists, without branches: the signs of noise cannot be predicted."""
    order: Rows = side.order[column]
    ranked: Codes = side.ranked[column]
    size = unsigned(side.size[0])
    for pair in range(len(steps.actions)):
        rows, turns = steps.rows[pair, column], steps.turns[pair, column]
        sums, differences = steps.sums[pair, column], steps.differences[pair]
        count = unsigned(0)
        useful = min(gains[steps.actions[pair, 0]], gains[steps.actions[pair, 1]]) > 0
        for k in range(size if useful else unsigned(0)):
            rows[count] = k
            count += unsigned(differences[order[k]] != 0)
        # Whether a cut is a turn is settled, again and again, by the run of equal codes after it.
        start = length = found = unsigned(0)
        before = signs = 0
        total = at_start = 0
        code = np.int32(-1)
        for k in range(count):
            row, own = order[rows[k]], ranked[rows[k]]
            new = own != code
            found += unsigned(new & (length == start) & (start > 0))
            before = signs if new else before
            start = k if new else start
            at_start = total if new else at_start
            signs = (0 if new else signs) | (_ABOVE if differences[row] > 0 else _BELOW)
            turn = ((before | signs) == _ABOVE | _BELOW) & (start > 0)
            length = start if turn else length
            rows[k], turns[k + _ONE], code = row, 0, own
            turns[start], sums[found] = turn, at_start
            total += differences[row]
        steps.length[pair, column] = length


class Gains(NamedTuple):
    """Takes all actions at once, and only those that gain something over a case's worst.

    A stump that ends with an action saves that action's *lead*: the most by which another gains
    more before a cut. Gains only add up, so a lead peaks just before the action's own next gain.
    """

    first: Rows  # by case, and one more: where its entries begin
    places: Rows  # by entry: where its action's vectors begin in `held` and `leads`
    gains: NDArray[Any]  # by entry
    held: NDArray[Any]  # (actions, sides, lanes): the gains so far in a column
    leads: NDArray[Any]  # like `held`

    @classmethod
    def of(cls, units: Units) -> "Gains":
        gains = units.reach[:, None] - units.loss
        cases, actions = gains.nonzero()
        first = cases.searchsorted(np.arange(len(gains) + 1)).astype(np.uint32)
        sums = (aligned((gains.shape[1], 2, WIDTH), gains.dtype) for _ in range(2))
        return cls(first, (actions * 2 * WIDTH).astype(np.uint32), gains[cases, actions], *sums)

    def take_side(self, side: Sorted, gains: Floats) -> None:
        pass

    def best_stumps(self, side: Sorted, masks: Rows, leaves: NDArray[Any]) -> tuple[Any, Any]:
        held, leads, zero = self.held, self.leads, splat_like(0, leaves, LANES)
        for at in range(0, leads.size, WIDTH):
            store(leads, at, zero)
        for column in range(len(side.order)):
            order, ranked, code = side.order[column], side.ranked[column], np.int32(-1)
            for at in range(0, held.size, WIDTH):
                store(held, at, zero)
            left = right = left_at_cut = right_at_cut = zero  # the most that any action has gained
            for k in range(unsigned(side.size[0])):
                row, new, code = order[k], -int(ranked[k] != code), ranked[k]
                left_at_cut = where(new, left, left_at_cut)
                right_at_cut = where(new, right, right_at_cut)
                entry, end, mask = unsigned(self.first[row]), self.first[row + _ONE], masks[row]
                while entry < end:
                    at, gain, entry = self.places[entry], self.gains[entry], entry + _ONE
                    left = maximum(left, _gained(self, at, left_at_cut, mask, gain))
                    right = maximum(right, _gained(self, at + WIDTH, right_at_cut, ~mask, gain))
        left, right = leaf_losses(leaves, 0)
        for action in range(len(leaves)):
            own, at = leaf_losses(leaves, action), 2 * WIDTH * action
            left = minimum(left, own[LEFT] - load(leads, at, LANES))
            right = minimum(right, own[RIGHT] - load(leads, at + WIDTH, LANES))
        return left, right


@inlined
def _gained(sums: Gains, at: int, most: Any, mask: int, gain: Any) -> Any:
    """Note an action's lead at the last cut, then add its gain; return what it has gained."""
    held = load(sums.held, at, LANES)
    store(sums.leads, at, maximum(load(sums.leads, at, LANES), most - held))
    held = add_where(held, mask, gain)
    store(sums.held, at, held)
    return held


def stump_finder(units: Units, columns: int) -> Differences | Gains:
    many = units.loss.shape[1] >= MANY_ACTIONS
    return Gains.of(units) if many else Differences.of(units.loss, columns)


@method
def take_side(finder: Differences | Gains, side: Sorted, gains: Floats) -> None:
    """Prepare for scans of these cases, on which the actions gain this much in all."""
    finder.take_side(side, gains)


@method
def best_stumps(
    finder: Differences | Gains, side: Sorted, masks: Rows, leaves: NDArray[Any]
) -> tuple[Any, Any]:
    """The losses of the best stump or leaf on the left and on the right of each lane's root.

    `masks` has, by case, the lanes whose root holds for it. `leaves` is (actions, lanes): the
    losses on the roots' left.
    """
    return finder.best_stumps(side, masks, leaves)


@inlined
def leaf_losses(leaves: NDArray[Any], action: int) -> tuple[Any, Any]:
    """An action's losses on the left and on the right of each lane's root."""
    left = load(leaves, action * WIDTH, LANES)
    return left, splat_like(leaves[action, ROOTS], leaves, LANES) - left
