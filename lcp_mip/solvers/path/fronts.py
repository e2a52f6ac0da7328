"""Kernels over columns.

A column is given by its *sums*: its loss, its use of each priced row, and last its loss in the
search's task, which is its priced loss. Lists of columns are sorted by that last sum.
"""

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import kernel

_RIVALS = 256  # with many rows few columns are dominated, and comparing all would cost more


@kernel
def near_stumps(
    sums: Floats,
    split_sums: Floats,
    bars: Floats,
    min_leaf: int,
    ceiling: float,
    slack: float,
    columns: Floats,
    choices: NDArray[np.int32],
) -> int:
    """Counts the leaves and stumps priced under the ceiling and within `slack` of the best.

    `sums` is by cut and action: the sums of the cut's yes side, then a count of its cases. Cut 0
    holds every case. `split_sums` is by cut: what the split itself adds. `bars` are as in `Order`,
    by cut. As many as fit are written as `columns`, with their cut and two actions in `choices`.
    Takes cuts × actions² steps.
    """
    actions, priced, cases, count = sums.shape[1], sums.shape[2] - 2, sums[0, 0, -1], 0
    for writing in range(2):
        for cut in range(len(sums)):
            held, cost = sums[cut, 0, priced + 1], split_sums[cut, priced]
            if (min(held, cases - held) < min_leaf) if cut else (0 < cases < min_leaf):
                continue
            for yes in range(actions):
                for no in range(actions):
                    beyond = sums[0, no, priced] - sums[cut, no, priced]
                    loss = sums[cut, yes, priced] + beyond + cost
                    loss += bars[cut, 0, yes] + bars[cut, 1, no]
                    if loss >= ceiling or (yes == no) != (cut == 0):
                        continue
                    if not writing:
                        ceiling = min(ceiling, loss + slack)
                        continue
                    if count < len(columns):
                        for k in range(priced + 1):
                            beyond = sums[0, no, k] - sums[cut, no, k]
                            columns[count, k] = sums[cut, yes, k] + beyond + split_sums[cut, k]
                        choices[count, 0], choices[count, 1], choices[count, 2] = cut, yes, no
                    count += 1
    return count


@kernel
def undominated(columns: Floats, kept: NDArray[np.int64]) -> int:
    """Writes and counts the columns that no recently kept one matches in loss and in every use."""
    count, priced = 0, columns.shape[1] - 1
    for column in range(len(columns)):
        matched = 0
        for rival in range(count - 1, max(count - _RIVALS, 0) - 1, -1):
            matched = 0
            while matched < priced and columns[kept[rival], matched] <= columns[column, matched]:
                matched += 1
            if matched == priced:
                break
        kept[count] = column
        count += matched < priced
    return count


@kernel
def best_pair(
    yes: Floats, no: Floats, room: Floats, stop: NDArray[np.int64]
) -> tuple[float, int, int]:
    """The least loss, or infinity, of a pair of columns whose sums fit the room; and that pair."""
    best, first, second, priced = np.inf, 0, 0, len(room) - 1
    for left in range(len(yes)):
        if stop[0]:
            break
        for right in range(len(no)):
            if yes[left, priced] + no[right, priced] > room[priced]:
                break
            if yes[left, 0] + no[right, 0] >= best:
                continue
            fitting = 0
            while fitting < priced and yes[left, fitting] + no[right, fitting] <= room[fitting]:
                fitting += 1
            if fitting == priced:
                best, first, second = yes[left, 0] + no[right, 0], left, right
    return best, first, second
