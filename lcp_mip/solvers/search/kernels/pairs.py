"""Pair tables: sums over the cases on which two cuts both hold, and the best stumps in them.

A table is shaped (down cuts, channels, across cuts). Cut 0 holds everywhere. The channels are each
action's loss less that of action 0, then, under a `min_leaf`, the number of cases.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, kernel, routine
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import (
    add_to,
    aligned,
    lanes,
    load,
    lowest,
    minimum,
    splat,
    store,
    unsigned,
)
from lcp_mip.solvers.steering import chosen

_TWO, EIGHT = lanes(2), lanes(8)
_TILE = 32_768  # histogram cells that are filled together, to stay in the cache
_CHUNK = 4_000_000  # states that are gathered together
_FORBIDDEN = 2.0**60


class PairSums(NamedTuple):
    """What a table is made from, and room to make it in."""

    down: Groups
    across: Groups
    symmetric: bool  # whether those two are the same, so that half of a table is mirrored
    values: Floats  # (cases, channels)
    picked_down: NDArray[np.uint32]
    picked_across: NDArray[np.uint32]
    picked_values: Floats
    cells: Floats
    partial: Floats
    stop: Stop

    @classmethod
    def of(cls, down: Groups, across: Groups, values: Floats, stop: Stop) -> "PairSums":
        cases, counts = len(values), (down.states.shape[1], across.states.shape[1])
        chunk = max(min(cases, chosen("table_chunk", _CHUNK) // max(counts)), 1)
        widest = math.prod(int(np.diff(groups.first_state).max()) for groups in (down, across))
        return cls(
            down,
            across,
            symmetric=down is across,
            values=values,
            picked_down=np.empty((chunk, counts[0]), np.uint32),
            picked_across=np.empty((chunk, counts[1]), np.uint32),
            picked_values=np.empty((chunk, 2)),
            cells=np.empty(2 * max(_TILE, widest)),
            partial=np.empty(2 * across.first_state[-1]),
            stop=stop,
        )

    def tables(self, *counts: int, spare: int = 0) -> Floats:
        """An array of empty tables, whose rows are padded to whole vectors, and `spare` more."""
        down, across = len(self.down.chained), len(self.across.chained)
        return aligned((*counts, down, self.values.shape[1], across + -across % 8 + spare))


def room_for(table: Floats) -> tuple[Floats, Floats]:
    """What `part_losses` needs: two rows of the table, and a result per cut and side."""
    return np.empty((2, *table.shape[1:])), np.empty((len(table), 2))


def channel_values(loss: Floats, min_leaf: int) -> Floats:
    """By case, the channels of its losses, which are by label on the last axis."""
    differences = loss.shape[-1] - 1
    values = np.ones((*loss.shape[:-1], max(differences + (min_leaf > 1), 1)))
    values[..., :differences] = loss[..., 1:] - loss[..., :1]
    return values.reshape(len(loss), math.prod(values.shape[1:]))


@kernel
def add_rows(pairs: PairSums, table: Floats, rows: Rows, sign: float) -> None:
    """Add these cases to a table, or take them out: O(rows × groups² + cuts²)."""
    tops, starts, chunk = pairs.down.first_state, pairs.across.first_state, len(pairs.picked_values)
    groups = len(starts) - 1
    for begin in range(0, len(rows), chunk):
        count = min(chunk, len(rows) - begin)
        for channel in range(0, table.shape[1], 2):
            _pick(pairs, rows[begin : begin + count], channel, sign)
            for group in range(len(tops) - 1):
                height = int(tops[group + 1]) - int(tops[group])
                low = group if pairs.symmetric else 0
                while low < groups and not pairs.stop[0]:
                    high, start = low + 1, int(starts[low])
                    while high < groups and (starts[high + 1] - start) * height < _TILE:
                        high += 1
                    _count_tile(pairs, count, group, low, high)
                    _sum_tile(pairs, table, channel, group, low, high)
                    low = high
    if len(rows) and pairs.symmetric:
        _mirror(table)


@routine
def _pick(pairs: PairSums, rows: Rows, channel: int, sign: float) -> None:
    """Gather two channels and the states of some rows. A last channel alone stands twice."""
    first, second = unsigned(channel), unsigned(min(channel + 1, pairs.values.shape[1] - 1))
    for k in range(unsigned(len(rows))):
        row = rows[k]
        pairs.picked_values[k, 0] = sign * pairs.values[row, first]
        pairs.picked_values[k, 1] = sign * pairs.values[row, second]
        if channel:  # the states are there from the first channels
            continue
        for group in range(pairs.picked_down.shape[1]):
            pairs.picked_down[k, group] = pairs.down.states[row, group]
        for group in range(pairs.picked_across.shape[1]):
            pairs.picked_across[k, group] = 2 * pairs.across.states[row, group]


@routine
def _count_tile(pairs: PairSums, count: int, group: int, low: int, high: int) -> None:
    """The histogram of one down group's states by those of the across groups `low` to `high`."""
    top, start = int(pairs.down.first_state[group]), int(pairs.across.first_state[low])
    width = 2 * (int(pairs.across.first_state[high]) - start)
    for cell in range(0, (pairs.down.first_state[group + 1] - top) * width, 2):
        store(pairs.cells, cell, splat(0.0, _TWO))
    for k in range(count):
        value = load(pairs.picked_values, 2 * k, _TWO)
        base = (pairs.picked_down[k, np.uint32(group)] - top) * width - 2 * start
        for other in range(np.uint32(low), np.uint32(high)):
            add_to(pairs.cells, base + pairs.picked_across[k, other], value)


@routine
def _sum_tile(
    pairs: PairSums, table: Floats, channel: int, group: int, low: int, high: int
) -> None:
    """Add a tile's states up into cuts, first down and then across."""
    down, across, partial = pairs.down, pairs.across, pairs.partial
    top, start = int(down.first_state[group]), int(across.first_state[low])
    width, both = 2 * (int(across.first_state[high]) - start), channel + 1 < table.shape[1]
    for cut in range(down.first_cut[group], down.first_cut[group + 1]):
        if not down.chained[cut]:
            for cell in range(width):
                partial[cell] = 0.0
        for member in range(down.first_member[cut], down.first_member[cut + 1]):
            cells = pairs.cells[(down.members[member] - top) * width :]
            for cell in range(width):
                partial[cell] += cells[cell]
        first, second = table[cut, channel], table[cut, channel + both]
        total, member = splat(0.0, _TWO), across.first_member[across.first_cut[low]]
        for other in range(across.first_cut[low], across.first_cut[high]):
            if not across.chained[other]:
                total = splat(0.0, _TWO)
            while member < across.first_member[other + np.uint32(1)]:
                total = total + load(partial, 2 * (across.members[member] - start), _TWO)
                member += np.uint32(1)
            first[other] += total[0]
            if both:
                second[other] += total[1]


@routine
def _mirror(table: Floats) -> None:
    for top in range(0, len(table), 8):
        for channel in range(table.shape[1]):
            for later in range(np.uint32(top + 1), np.uint32(len(table))):
                for earlier in range(np.uint32(top), np.uint32(min(top + 8, later))):
                    table[later, channel, earlier] = table[earlier, channel, later]


@inlined
def two_stumps(
    part: Floats, whole: Floats, differences: int, penalty: float, min_leaf: int
) -> tuple[float, float]:
    """The losses of the best stumps on a part and on the rest, given as rows of a table.

    They are relative to action 0, and infinite where there are some cases but under `min_leaf`.
    """
    cuts, zero = part.shape[1], splat(0.0, EIGHT)
    best = other_best = zero
    for cut in range(0, cuts, 8):
        yes = no = other_yes = other_no = zero
        for channel in range(differences):
            inside = load(part, channel * cuts + cut, EIGHT)
            outside = load(whole, channel * cuts + cut, EIGHT) - inside
            total = part[channel, 0]
            yes, no = minimum(yes, inside), minimum(no, splat(total, EIGHT) - inside)
            other_yes = minimum(other_yes, outside)
            other_no = minimum(other_no, splat(whole[channel, 0] - total, EIGHT) - outside)
        stump, other_stump = yes + no, other_yes + other_no
        if min_leaf > 1:
            inside = load(part, differences * cuts + cut, EIGHT)
            outside = load(whole, differences * cuts + cut, EIGHT) - inside
            held, other_held = part[differences, 0], whole[differences, 0] - part[differences, 0]
            least, barred = splat(1.0 * min_leaf, EIGHT), splat(_FORBIDDEN, EIGHT)
            smaller = minimum(inside, splat(held, EIGHT) - inside)
            stump = stump - minimum(zero, smaller - least) * barred
            smaller = minimum(outside, splat(other_held, EIGHT) - outside)
            other_stump = other_stump - minimum(zero, smaller - least) * barred
        best, other_best = minimum(best, stump), minimum(other_best, other_stump)
    leaf = other_leaf = 0.0
    for channel in range(differences):
        leaf = min(leaf, part[channel, 0])
        other_leaf = min(other_leaf, whole[channel, 0] - part[channel, 0])
    loss, other = min(leaf, lowest(best) + penalty), min(other_leaf, lowest(other_best) + penalty)
    if min_leaf > 1:
        held, other_held = part[differences, 0], whole[differences, 0] - part[differences, 0]
        loss = np.inf if 0 < held < min_leaf else loss
        other = np.inf if 0 < other_held < min_leaf else other
    return loss, other


@routine
def part_losses(
    left: Floats,
    whole: Floats,
    side: int,
    differences: int,
    penalty: float,
    min_leaf: int,
    rows: Floats,
    losses: Floats,
) -> None:
    """`losses[cut]`: `two_stumps` on its yes and no cases, within `left` or the rest of `whole`."""
    size = left.shape[1] * left.shape[2]
    for cut in range(len(left)):
        if side:
            for cell in range(0, size, 8):
                rest = load(whole, cut * size + cell, EIGHT) - load(left, cut * size + cell, EIGHT)
                store(rows, cell + (size if cut else 0), rest)
        part, total = (rows[min(cut, 1)], rows[0]) if side else (left[cut], left[0])
        losses[cut, 0], losses[cut, 1] = two_stumps(part, total, differences, penalty, min_leaf)


@routine
def best_root(
    left: Floats,
    whole: Floats,
    side: int,
    conditions: tuple[int, float, int],
    rows: Floats,
    losses: Floats,
) -> tuple[float, int]:
    """The loss and the root cut (0 for none) of the best depth-2 tree: O(cuts² × actions)."""
    differences, penalty, min_leaf = conditions
    part_losses(left, whole, side, differences, penalty, min_leaf, rows, losses)
    best, root = losses[0, 0], 0
    for cut in range(1, len(losses)):
        loss = losses[cut, 0] + losses[cut, 1] + penalty
        if loss < best:
            best, root = loss, cut
    return best, root


@routine
def set_table(table: Floats, source: Floats, factor: float) -> None:
    factors = splat(factor, EIGHT)
    for cell in range(0, table.size, 8):
        store(table, cell, load(source, cell, EIGHT) * factors)


@routine
def combine(result: Floats, first: Floats, second: Floats, factor: float) -> None:
    """`result = first + factor * second`."""
    factors = splat(factor, EIGHT)
    for cell in range(0, result.size, 8):
        store(result, cell, load(first, cell, EIGHT) + load(second, cell, EIGHT) * factors)
