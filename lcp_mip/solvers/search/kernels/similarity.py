"""Lower bounds that pass from one set of cases to similar ones.

If the best tree on T loses P(T), the best on any S loses at least P(T) less the reach of the cases
of T that S lacks. So solving the two sides of one cut bounds both sides of every other cut. Losses
are relative to each case's best action here. The bound does not hold under a `min_leaf`.
"""

from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import kernel
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.search.kernels.bitsets import holds_of
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import add_where, lanes, signed, splat, store, unsigned

_LANES = lanes(32)
_FEW_PER_COLUMN = 8  # cuts


class Placed(NamedTuple):
    """Where the cases lie among the cuts, which are numbered as in `Splits`, and their reach."""

    cells: Rows  # (cases, columns): the first cut that holds, or a spare number after all cuts
    masks: Rows  # (cases, blocks of 32 cuts): those that hold; no blocks unless cuts are few
    reach: Floats

    @classmethod
    def of(cls, splits: Splits, reach: Floats) -> "Placed":
        first, last = splits.first_cut[:-1].astype(np.uint32), (splits.levels - 1).astype(np.uint32)
        codes = splits.codes.T.astype(np.uint32, order="C")
        spare = np.arange(len(last), dtype=np.uint32) + np.uint32(splits.cuts + 1)
        few = splits.cuts <= _FEW_PER_COLUMN * len(last)
        masks = np.zeros((len(reach), 4 * (splits.cuts // 32 + 1) if few else 0), np.uint8)
        if few:
            masks[:, : splits.cuts // 8 + 1] = np.packbits(holds_of(splits), 1, bitorder="little")
        return cls(np.where(codes == last, spare, codes + first), masks.view(np.uint32), reach)


def shared_size(cuts: int, columns: int) -> int:
    return cuts + 1 + max(columns, 32)


class NodeCuts(NamedTuple):
    """The cuts that a set of cases can be split at, column by column and rising within each."""

    columns: Rows  # those that have a candidate
    cut: Rows  # by candidate, its number
    column: Rows
    reach: Floats  # that of its left side
    bounds: Floats  # (2, room): by side and candidate, a lower bound of the subtree's loss
    shared: Floats  # room by cell; 0 for the candidates' cuts between calls of `raise_bounds`


@kernel
def raise_bounds(
    candidates: NodeCuts, placed: Placed, rows: Rows, total: float, inside: float, outside: float
) -> None:
    """Use lower bounds on the loss `inside` some rows and `outside` them, on the set's other cases.

    `total` is the reach of the whole set. The cost is O(rows × columns + candidates).
    """
    shared, masks, reach, own = candidates.shared, placed.masks, placed.reach, 0.0
    for row in rows:
        own += reach[row]
    for block in range(unsigned(masks.shape[1])):
        sums = splat(0.0, _LANES)
        for row in rows:
            sums = add_where(sums, masks[row, block], reach[row])
        store(shared, 32 * signed(block), sums)
    by_cell = not masks.shape[1]  # then a cut's sum is that of its column's cells up to it
    if by_cell:
        for row in rows:
            weight, cells = reach[row], placed.cells[row]
            for column in candidates.columns:
                shared[cells[column]] += weight
    left, right = candidates.bounds[LEFT], candidates.bounds[RIGHT]
    both, previous = 0.0, np.uint32(0)
    for k in range(unsigned(len(candidates.cut))):
        cut, column = candidates.cut[k], candidates.column[k]
        both = (both if by_cell and column == previous else 0.0) + shared[cut]  # rows on its left
        others, shared[cut], previous = candidates.reach[k] - both, 0.0, column
        left[k] = max(left[k], max(inside - (own - both), outside - (total - own - others)))
        right[k] = max(right[k], max(inside - both, outside - others))


def every_cut(splits: Splits, reach: Floats) -> NodeCuts:
    """All the cuts as candidates, given the reach of each one's left side."""
    columns = np.arange(len(splits.levels), dtype=np.uint32)
    cuts = np.arange(1, splits.cuts + 1, dtype=np.uint32)
    bounds, shared = np.zeros((2, len(cuts))), np.zeros(shared_size(len(cuts), len(columns)))
    return NodeCuts(columns, cuts, columns.repeat(splits.levels - 1), reach, bounds, shared)
