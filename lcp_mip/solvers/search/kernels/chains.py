"""The order in which the search over pairs of roots takes cuts, so that it sums few cases.

A cut's *part* is its smaller side: the one without the column's median code. A column's parts form
two *chains*, each growing from one end towards that code. Parts are numbered by *position*, chain
after chain, and a column has the same range of positions as of cuts. Position 0 holds every case.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import kernel
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.sums import Rows


class Chains(NamedTuple):
    """The parts of a class's cuts."""

    groups: Groups  # for pair tables by position
    codes: NDArray[np.integer]  # (columns, cases)
    cut: NDArray[np.int64]  # by position: the cut's number
    column: NDArray[np.int64]  # likewise, its column
    code: NDArray[np.int64]  # and its code
    flipped: NDArray[np.bool_]  # by position: whether the part is the cut's no side

    @classmethod
    def of(cls, splits: Splits, most_states: int) -> "Chains":
        half, counts = splits.codes.shape[1] / 2, np.r_[1, splits.levels - 1]
        medians = [int(np.bincount(codes).cumsum().searchsorted(half)) for codes in splits.codes]
        ends = zip(medians, splits.levels - 2, strict=True)
        code = np.concatenate([[-1], *(np.r_[:end, last : end - 1 : -1] for end, last in ends)])
        column = np.arange(-1, len(medians)).repeat(counts)
        cut = np.r_[1, splits.first_cut[:-1]].repeat(counts) + code
        flipped = code >= np.array([0, *medians]).repeat(counts)
        groups = Groups.of(splits, most_states, medians)
        return cls(groups, splits.codes, cut, column, code, flipped)

    def part_sums(self, cut_sums: Floats) -> Floats:
        """From sums by cut, as `cut_sums` gives them: by position, the part's and the rest's."""
        yes = cut_sums[self.cut]
        sums = np.stack([yes, cut_sums[0] - yes], axis=1)
        sums[self.flipped] = sums[self.flipped, ::-1]
        return sums


@kernel
def entering(chains: Chains, rows: Rows, position: int, earlier: int, room: Rows) -> int:
    """Put in `room`, and count, the rows in a part but not in an `earlier` one of its chain.

    An `earlier` position of 0 stands for none.
    """
    if not position:
        for count, row in enumerate(rows):
            room[count] = row
        return len(rows)
    codes, code, count = chains.codes[chains.column[position]], chains.code[position], 0
    low, high = chains.code[earlier], code
    if chains.flipped[position]:
        low, high = code, chains.code[earlier] if earlier else 1 << 62
    for row in rows:
        room[count] = row
        count += (low < codes[row]) & (codes[row] <= high)
    return count
