"""Lower bounds that pass from one set of cases to similar ones.

If the best tree on T loses P(T), the best on any S loses at least P(T) less the reach of the cases
of T that S lacks. So solving the two sides of one cut bounds both sides of every other cut. Losses
are relative to each case's best action here. The bound does not hold under a `min_leaf`.
"""

from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.compiling import kernel, routine
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import unsigned


def cells_of(splits: Splits) -> Rows:
    """(cases, columns): the number of the first cut that holds, or a spare one after the cuts."""
    first, last = splits.first_cut[:-1].astype(np.uint32), (splits.levels - 1).astype(np.uint32)
    codes = splits.codes.T.astype(np.uint32, order="C")
    spare = np.arange(len(last), dtype=np.uint32) + np.uint32(splits.cuts + 1)
    return np.where(codes == last, spare, codes + first)


class Candidates(NamedTuple):
    """The cuts that a set of cases can be split at, column by column and rising within each."""

    columns: Rows  # those that have a candidate
    cut: Rows  # by candidate, its number
    column: Rows
    reach: Floats  # that of its left side
    bounds: Floats  # (2, room): by side and candidate, a lower bound of the subtree's loss
    shared: Floats  # room by cell; 0 for the candidates' cuts between calls of `raise_bounds`


@routine
def raise_bounds(
    candidates: Candidates,
    cells: Rows,
    reach: Floats,
    rows: Rows,
    total: float,
    inside: float,
    outside: float,
) -> None:
    """Use lower bounds on the loss `inside` some rows and `outside` them, on the set's other cases.

    `total` is the reach of the whole set. The cost is O(rows × columns + candidates).
    """
    shared, columns, own = candidates.shared, candidates.columns, 0.0
    for row in rows:
        weight, cell = reach[row], cells[row]
        own += weight
        for column in columns:
            shared[cell[column]] += weight
    left, right = candidates.bounds[LEFT], candidates.bounds[RIGHT]
    both, previous = 0.0, np.uint32(0)
    for k in range(unsigned(len(candidates.cut))):
        cut, column = candidates.cut[k], candidates.column[k]
        both = (both if column == previous else 0.0) + shared[cut]  # the rows on the left side
        others, shared[cut], previous = candidates.reach[k] - both, 0.0, column
        left[k] = max(left[k], max(inside - (own - both), outside - (total - own - others)))
        right[k] = max(right[k], max(inside - both, outside - others))


raise_bounds_compiled = kernel(raise_bounds)


def every_cut(splits: Splits, reach: Floats) -> Candidates:
    """All the cuts as candidates, given the reach of each one's left side."""
    columns = np.arange(len(splits.levels), dtype=np.uint32)
    cuts = np.arange(1, splits.cuts + 1, dtype=np.uint32)
    bounds, shared = np.zeros((2, len(cuts))), np.zeros(len(cuts) + 1 + len(columns))
    return Candidates(columns, cuts, columns.repeat(splits.levels - 1), reach, bounds, shared)
