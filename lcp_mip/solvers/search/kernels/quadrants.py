"""The kernel for two trees with their roots fixed, which cut the cases into quadrants.

The *outer* tree has depth 2, and its two branches are listed. The *inner* tree's two subtrees, of
depth 1 or 2, each serve two quadrants. Letting them differ by quadrant gives each branch a lower
bound of its own, and only pairs of branches whose bounds beat the bar are solved.

A *tensor* holds sums over some cases, by (outer part, inner part, slot and channel, inner part).
Its second axis has only position 0 if the subtrees are stumps. A *slot* is an outer label under
which the inner tree matters. The channels are each inner label's loss less that of the first, then,
under a `min_leaf`, the number of cases. A *block* is the same for the cases of one or two branches,
with their slots added up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, kernel, routine
from lcp_mip.solvers.search.kernels.branches import HUMAN, Branches, may_keep_limits, staffings
from lcp_mip.solvers.search.kernels.chains import Chains, entering
from lcp_mip.solvers.search.kernels.pairs import (
    EIGHT,
    PairSums,
    add_rows,
    best_root,
    combine,
    set_table,
    two_stumps,
)
from lcp_mip.solvers.search.kernels.sets import two_set_splits
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import load, splat, store


class Tensors(NamedTuple):
    """What a tensor is made from, and room to make it in."""

    outer: Chains
    inner: Chains
    pairs: PairSums  # of outer and inner parts, or of inner ones alone if the subtrees have depth 2
    table: Floats  # room for one outer part's sums
    rows: Rows  # room for the cases


class Quadrants(NamedTuple):
    """One thread's state below an outer root."""

    tensors: Tensors
    by_root: Floats  # the tensor of each inner part's cases, or only the first if too large
    spread: Floats  # by inner position: the most that the cases which enter there can change a loss
    sides: Rows  # the cases of the outer root's part, then the others
    split: int  # how many the first are
    whole: Floats  # a tensor for each side
    part: Floats  # the same within the inner root's part
    blocks: Floats  # room for two
    rows: Rows  # room for the cases
    table_rows: Floats  # room for `best_root`
    table_losses: Floats
    bounds: Floats  # by branch
    alive: NDArray[np.int64]  # room for the branches
    staff: Floats  # room for one row of `staffings`
    levels: NDArray[np.int64]  # for `two_set_splits`; it has no rows if stumps take no sets
    differences: int
    penalty: float
    min_leaf: int


@kernel
def add_tensor(tensors: Tensors, rows: Rows, tensor: Floats, keep: bool) -> None:
    """Sum these cases into a tensor, whose old sums stay if `keep`."""
    outer, _, pairs, table, room = tensors
    if tensor.shape[1] == 1:
        if not keep:
            set_table(tensor, tensor, 0.0)
        add_rows(pairs, tensor.reshape(len(tensor), tensor.shape[2], tensor.shape[3]), rows, 1.0)
        return
    for position in range(len(tensor)):
        chained = outer.groups.chained[position]
        if not chained:
            set_table(table, table, 0.0)
        count = entering(outer, rows, position, position - 1 if chained else 0, room)
        add_rows(pairs, table, room[:count], 1.0)
        combine(tensor[position], table, tensor[position], 1.0 if keep else 0.0)


@kernel
def best_pairs(
    state: Quadrants,
    branches: Branches,
    low: int,
    high: int,
    bar: float,
    found: NDArray[np.int64],
    listed: Floats,
) -> float:
    """Search the inner roots at the positions from `low` up to `high`; position 0 is no root.

    Returns the lowered bar. `found` gets the root, the two branches, and the roots of the two
    subtrees. If `listed` has room, the bar stays, and each pair's lowest loss goes there, before
    what its humans add.
    """
    filled, margin = 0, -np.inf
    for position in range(low, high):
        if not state.tensors.inner.groups.chained[position]:
            filled, margin = 0, -np.inf
        margin -= state.spread[position]
        if margin >= 0:
            continue
        if position:
            _grow_part(state, position, filled)
            filled = position
        if state.tensors.pairs.stop[0]:
            break
        part, root = (state.part, state.penalty) if position else (state.whole, 0.0)
        least = _set_bounds(state, part, branches, 0), _set_bounds(state, part, branches, 1)
        if least[0] + least[1] + root < bar:
            lowered = _pair_up(state, part, branches, least, bar - root, found, listed, root) + root
            if lowered < bar:
                bar, found[0] = lowered, position
        margin = least[0] + least[1] + root - bar
    return bar


@routine
def _grow_part(state: Quadrants, position: int, filled: int) -> None:
    """Take the tensors in `part` from the inner part at `filled` (0 for none) to a later one."""
    tensors, known = state.tensors, len(state.by_root) > 1
    for side in range(1 if known else 2):
        rows = state.sides[state.split :] if side else state.sides[: state.split]
        count = entering(tensors.inner, rows, position, filled, state.rows)
        add_tensor(tensors, state.rows[:count], state.part[side], filled > 0)
    if known:
        combine(state.part[1], state.by_root[position], state.part[0], -1.0)


@routine
def _set_bounds(state: Quadrants, part: Floats, branches: Branches, side: int) -> float:
    """Set the lower bounds of a side's branches, and return the lowest."""
    half, least = np.floor(state.penalty / 2), np.inf  # two quadrants share a subtree's penalty
    for branch in range(branches.first[side], branches.first[side + 1]):
        bound = branches.least[branch, 0]
        if max(branches.labels[branch, 0], branches.labels[branch, 1]) != HUMAN:
            _add_branch(state.blocks[0], part[side], branches, branch, False)
            _add_branch(state.blocks[1], state.whole[side], branches, branch, False)
            bound += _two_subtrees(state, half, 1)[0]
        state.bounds[branch], least = bound, min(least, bound)
    return least


@routine
def _pair_up(
    state: Quadrants,
    part: Floats,
    branches: Branches,
    least: tuple[float, float],
    bar: float,
    found: NDArray[np.int64],
    listed: Floats,
    root: float,
) -> float:
    bounds, seconds, start = state.bounds, 0, branches.first[1]
    for second in range(start, branches.first[2]):
        state.alive[seconds] = second
        seconds += least[0] + bounds[second] < bar
    for first in range(start):
        if bounds[first] + least[1] >= bar or state.tensors.pairs.stop[0]:
            continue
        for second in state.alive[:seconds]:
            bound = bounds[first] + bounds[second]
            known = listed[first, second - start] - root if len(listed) else np.inf
            if bound >= min(bar, known) or not may_keep_limits(branches, first, second):
                continue
            if not staffings(branches, first, second, bar - bound, False, state.staff):
                continue
            for block, tensors in enumerate((part, state.whole)):
                _add_branch(state.blocks[block], tensors[0], branches, first, False)
                _add_branch(state.blocks[block], tensors[1], branches, second, True)
            loss, yes, no = _two_subtrees(state, state.penalty, state.min_leaf)
            loss += branches.least[first, 0] + branches.least[second, 0]
            if loss + state.staff[0, 0] >= bar:
                continue
            if len(listed):
                listed[first, second - start] = min(loss, known) + root
            else:
                bar = loss + state.staff[0, 0]
                found[1], found[2], found[3], found[4] = first, second, yes, no
    return bar


@inlined
def _two_subtrees(state: Quadrants, penalty: float, min_leaf: int) -> tuple[float, int, int]:
    """The loss of the best subtrees on the first block and on the second less it; their roots."""
    part, whole = state.blocks[0], state.blocks[1]
    if len(part) == 1:
        inside, outside = two_stumps(part[0], whole[0], state.differences, penalty, min_leaf)
        if len(state.levels):
            sets = two_set_splits(part[0], whole[0], state.differences, state.levels)
            inside, outside = min(inside, sets[0] + penalty), min(outside, sets[1] + penalty)
        return inside + outside, 0, 0
    conditions = state.differences, penalty, min_leaf
    inside, yes = best_root(part, whole, 0, conditions, state.table_rows, state.table_losses)
    outside, no = best_root(part, whole, 1, conditions, state.table_rows, state.table_losses)
    return inside + outside, yes, no


@inlined
def _add_branch(block: Floats, tensor: Floats, branches: Branches, branch: int, keep: bool) -> None:
    """Put the sums over a branch's cases in a block, whose old sums stay if `keep`.

    Each of its two leaves is read in its label's slot, and a human's leaf counts for nothing.
    """
    size, row = block.shape[1] * block.shape[2], tensor.shape[2] * tensor.shape[3]
    label, other = branches.labels[branch, 0], branches.labels[branch, 1]
    part = branches.position[branch] * tensor.shape[1] * row
    own_slot, other_slot = max(label, 0) * size, max(other, 0) * size
    own_counts, other_counts = splat(label != HUMAN, EIGHT), splat(other != HUMAN, EIGHT)
    for down in range(len(block)):
        for cell in range(0, size, 8):
            own, rest = down * row + own_slot + cell, down * row + other_slot + cell
            outside = load(tensor, rest, EIGHT) - load(tensor, part + rest, EIGHT)
            total = load(tensor, part + own, EIGHT) * own_counts + outside * other_counts
            if keep:
                total = total + load(block, down * size + cell, EIGHT)
            store(block, down * size + cell, total)
