"""The best split on a set of levels, from each level's sums in a row of a pair table."""

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, routine


@routine
def two_set_splits(
    part: Floats, whole: Floats, differences: int, levels: NDArray[np.int64]
) -> tuple[float, float]:
    """The losses of the best splits on a part and on the rest, relative to the first label.

    The rows are (channels, positions). `levels[feature]` holds the positions of all its levels but
    one, padded with 0. Between two labels, each level takes the one that loses less there, so the
    cost is O(levels × labels²).
    """
    best = other_best = np.inf
    for feature in range(len(levels)):
        for second in range(differences):
            for first in range(-1, second):
                # `left` is what `first` would change in the levels that are yet to come.
                loss, left = part[second, 0], _change(part, first, second, 0)
                other = whole[second, 0] - loss
                other_left = _change(whole, first, second, 0) - left
                for position in levels[feature]:
                    if position == 0:
                        break
                    change = _change(part, first, second, position)
                    other_change = _change(whole, first, second, position) - change
                    loss, other = loss + min(change, 0.0), other + min(other_change, 0.0)
                    left, other_left = left - change, other_left - other_change
                best = min(best, loss + min(left, 0.0))
                other_best = min(other_best, other + min(other_left, 0.0))
    return best, other_best


@inlined
def _change(row: Floats, first: int, second: int, position: int) -> float:
    """The loss in channel `first` less that in `second`. Channel -1 is the first label's: 0."""
    return (row[first, position] if first >= 0 else 0.0) - row[second, position]
