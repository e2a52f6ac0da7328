"""Kernels over columns, each given as a row of sums: its loss, then its use of each priced row."""

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.compiling import kernel


@kernel
def near_stumps(
    sums: Floats,
    split_sums: Floats,
    priced_split: float,
    min_leaf: int,
    ceiling: float,
    slack: float,
    columns: Floats,
    choices: NDArray[np.int64],
) -> int:
    """Counts the leaves and stumps under the ceiling and within `slack` of the best, when priced.

    `sums` is by cut and action: a column's sums, then the priced loss and a count. Cut 0 is no
    split. `split_sums` is by cut: what the split itself adds to a column's sums. As many as fit are
    written as `columns`, with their cut and two actions in `choices`. Takes cuts × actions² steps.
    """
    actions, priced, cases, count = sums.shape[1], sums.shape[2] - 2, sums[0, 0, -1], 0
    for writing in range(2):
        for cut in range(len(sums)):
            held, cost = sums[cut, 0, priced + 1], priced_split if cut else 0.0
            if (min(held, cases - held) < min_leaf) if cut else (0 < cases < min_leaf):
                continue
            for yes in range(actions):
                for no in range(actions):
                    loss = (
                        sums[cut, yes, priced] + sums[0, no, priced] - sums[cut, no, priced] + cost
                    )
                    if loss >= ceiling or (yes == no) != (cut == 0):
                        continue
                    if not writing:
                        ceiling = min(ceiling, loss + slack)
                        continue
                    if count < len(columns):
                        for k in range(priced):
                            beyond = sums[0, no, k] - sums[cut, no, k]
                            columns[count, k] = sums[cut, yes, k] + beyond + split_sums[cut, k]
                        choices[count, 0], choices[count, 1], choices[count, 2] = cut, yes, no
                    count += 1
    return count


@kernel
def undominated(columns: Floats, kept: NDArray[np.int64]) -> int:
    """Writes the columns, sorted by loss, that no earlier one matches in every use; counts them."""
    count = 0
    for column in range(len(columns)):
        beaten = False
        for earlier in range(count - 1, -1, -1):
            beaten = True
            for row in range(1, columns.shape[1]):
                beaten &= columns[kept[earlier], row] <= columns[column, row]
            if beaten:
                break
        kept[count] = column
        count += not beaten
    return count


@kernel
def best_pair(yes: Floats, no: Floats, room: Floats) -> tuple[float, int, int]:
    """The loss, or infinity, and the best pair of sorted columns whose uses fit the room."""
    best, first, second = np.inf, 0, 0
    for left in range(len(yes)):
        for right in range(len(no)):
            if yes[left, 0] + no[right, 0] >= best:
                break
            fits = True
            for row in range(len(room)):
                fits &= yes[left, row + 1] + no[right, row + 1] <= room[row]
            if fits:
                best, first, second = yes[left, 0] + no[right, 0], left, right
    return best, first, second
