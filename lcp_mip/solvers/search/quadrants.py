"""The kernel for a router of depth 2 with its root fixed, and a policy of depth at most 2.

The two roots cut the cases into quadrants. A router's child is an *option* for its side, and the
policy's two children serve both sides. Letting them differ by quadrant gives each option a floor
of its own, and only pairs of options whose floors beat the bar are solved.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.compiling import inlined, kernel, routine
from lcp_mip.solvers.search.kernels.pairs import (
    EIGHT,
    Pairs,
    add_rows,
    part_losses,
    set_table,
    two_stumps,
)
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import load, splat, store


class Options(NamedTuple):
    """The subtrees that a router may have below its root, for both sides in turn."""

    first: NDArray[np.int64]  # by side, and one more
    cut: NDArray[np.int64]  # the AI gets this cut's yes cases,
    rest: NDArray[np.int64]  # or the rest of the side where this is 1
    fixed: Floats  # what is lost apart from the policy's choices
    use: Floats  # (options, limits)
    room: Floats
    side: NDArray[np.bool_]  # by case


class Quadrants(NamedTuple):
    pairs: Pairs
    whole: Floats  # a table per router side
    left: Floats  # the same for the yes cases of the policy's root
    spread: Floats  # by case: the most that a change of action can change
    sorted_rows: Rows  # room for a side's cases
    rows: Floats  # room for two rows of a table
    losses: Floats  # (2, cuts, 2): a quadrant's best stumps, for both policy sides
    free: Floats  # by option: its floor
    alive: NDArray[np.int64]
    penalty: float
    min_leaf: int


@kernel
def best_pairs(
    state: Quadrants,
    options: Options,
    order: Rows,
    ends: NDArray[np.int64],
    bar: float,
    found: NDArray[np.int64],
    listed: Floats,
) -> float:
    """Search the policy roots that put the first `ends[k]` cases of `order` on their yes side.

    With no cases in `order`, the policy has no root, and the tables of the router's sides are
    filled. Returns the lowered bar, with (k, first option, second option) in `found`. If `listed`
    has room, the bar stays, and each pair's lowest loss under it goes there.
    """
    rooted, moved, spare, seen = len(order) > 0, 0, -np.inf, 0
    for side in range(2):
        set_table(state.left[side], state.whole[side], 0.0)
    for k in range(len(ends)):
        for row in order[seen : ends[k]]:
            spare -= state.spread[row]
        seen = ends[k]
        if spare >= 0:
            continue
        for side in range(2):
            count = 0
            for at in range(moved, ends[k]):
                row = order[at] if rooted else np.uint32(at)
                state.sorted_rows[count] = row
                count += options.side[row] == side
            add_rows(state.pairs, state.left[side], state.sorted_rows[:count], 1.0)
            if not rooted:
                set_table(state.whole[side], state.left[side], 1.0)
        moved = ends[k]
        if state.pairs.stop[0]:
            break
        root = state.penalty * rooted
        least = _floor(state, options, 0, rooted), _floor(state, options, 1, rooted)
        if least[0] + least[1] + root < bar:
            lowered = _pair_up(state, options, least, bar - root, found, listed, root) + root
            if lowered < bar:
                bar, found[0] = lowered, k
        spare = least[0] + least[1] + root - bar
    return bar


@routine
def _floor(state: Quadrants, options: Options, side: int, rooted: bool) -> float:
    """Set the floors of a side's options, and return the lowest."""
    left, whole, losses, lowest = state.left[side], state.whole[side], state.losses, np.inf
    half = np.floor(state.penalty / 2)  # a child of the policy is paid for by two quadrants
    for rest in range(1 + rooted):
        part_losses(left, whole, rest, state.pairs.differences, half, 1, state.rows, losses[rest])
    for option in range(options.first[side], options.first[side + 1]):
        cut, rest = options.cut[option], options.rest[option]
        floor = options.fixed[option] + losses[0, cut, rest]
        state.free[option] = floor + losses[1, cut, rest] if rooted else floor
        lowest = min(lowest, state.free[option])
    return lowest


@routine
def _pair_up(
    state: Quadrants,
    options: Options,
    least: tuple[float, float],
    bar: float,
    found: NDArray[np.int64],
    listed: Floats,
    root: float,
) -> float:
    free, seconds, second_start = state.free, 0, options.first[1]
    for second in range(second_start, options.first[2]):
        state.alive[seconds] = second
        seconds += least[0] + free[second] < bar
    for first in range(second_start):
        if free[first] + least[1] >= bar or state.pairs.stop[0]:
            continue
        for second in state.alive[:seconds]:
            own = min(bar, listed[first, second - second_start] - root) if len(listed) else bar
            if free[first] + free[second] >= own or not _admitted(options, first, second):
                continue
            _join(state.left, options, first, second, state.rows[0])
            _join(state.whole, options, first, second, state.rows[1])
            differences, penalty = state.pairs.differences, state.penalty
            yes, no = two_stumps(state.rows[0], state.rows[1], differences, penalty, state.min_leaf)
            loss = options.fixed[first] + options.fixed[second] + yes + no
            if loss < own and len(listed):
                listed[first, second - second_start] = loss + root
            elif loss < own:
                bar, found[1], found[2] = loss, first, second
    return bar


@inlined
def _admitted(options: Options, first: int, second: int) -> bool:
    admitted = True
    for limit in range(len(options.room)):
        admitted &= options.use[first, limit] + options.use[second, limit] <= options.room[limit]
    return admitted


@inlined
def _join(tables: Floats, options: Options, first: int, second: int, row: Floats) -> None:
    """The table row of the cases that the two options give to the AI."""
    size, side = row.size, tables[0].size
    cuts = options.cut[first] * size, side + options.cut[second] * size
    rests = splat(1.0 * options.rest[first], EIGHT), splat(1.0 * options.rest[second], EIGHT)
    signs = (
        splat(1.0 - 2 * options.rest[first], EIGHT),
        splat(1.0 - 2 * options.rest[second], EIGHT),
    )
    for cell in range(0, size, 8):
        total = (
            load(tables, cell, EIGHT) * rests[0] + load(tables, cuts[0] + cell, EIGHT) * signs[0]
        )
        total = total + load(tables, side + cell, EIGHT) * rests[1]
        store(row, cell, total + load(tables, cuts[1] + cell, EIGHT) * signs[1])
