"""Numbers into ordered codes, and a cut between two codes back into a threshold."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import kernel
from lcp_mip.solvers.steering import chosen

_WORTH_A_KERNEL = 2_000  # cases; a smaller table is spared the time to compile or load it


class Binned(NamedTuple):
    """The cut after code `c` lies between the values `below[c]` and `above[c]`."""

    codes: NDArray[np.integer]
    below: Floats
    above: Floats

    @property
    def levels(self) -> int:
        return len(self.below) + 1

    def threshold(self, code: int) -> float:
        """The shortest decimal near the middle of the gap."""
        low, high = float(self.below[code]), float(self.above[code])
        middle, quarter = low / 2 + high / 2, high / 4 - low / 4
        for digits in range(18):
            candidate = float(f"{middle:.{digits}g}") if digits else 0.0
            if low <= candidate < high and abs(candidate - middle) < quarter:
                return candidate
        return low


def gaps(ordered: Floats, tolerance: float = 0.0) -> NDArray[np.intp]:
    """The positions in sorted values at which a new value starts, the first aside."""
    if tolerance:
        return np.flatnonzero(np.diff(ordered) > tolerance) + 1
    return np.flatnonzero(ordered[1:] != ordered[:-1]) + 1


def binned(
    values: Floats, max_bins: int | None, tolerance: float = 0.0, keep: float = math.inf
) -> Binned:
    """Ranks, or at most `max_bins` quantile bins, and a further cut at `keep`.

    Values within `tolerance` of their neighbour are ties.
    """
    ordered = np.sort(values)
    starts = gaps(ordered, tolerance)
    if max_bins is not None and len(starts) >= max_bins:
        starts = _nearest(starts, np.arange(1, max_bins) * (len(values) / max_bins))
    if len(values) and ordered[0] <= keep < ordered[-1]:
        starts = np.union1d(starts, [np.searchsorted(ordered, keep, side="right")])
    below = ordered[starts - 1]
    if len(starts) < 256 and not chosen("bins_kernel", len(values) >= _WORTH_A_KERNEL):
        return Binned(below.searchsorted(values).astype(np.uint8), below, ordered[starts])
    if len(starts) < 256:
        edges = np.full(1 << len(starts).bit_length(), np.inf)
        narrow = np.zeros(len(values), np.uint8)
        edges[: len(below)] = below
        _count_below(edges, _read_only(values), narrow)
        return Binned(narrow, below, ordered[starts])
    steps = np.zeros(len(values), dtype=np.int32)
    steps[starts] = 1
    codes = np.empty_like(steps)
    codes[np.argsort(values)] = np.cumsum(steps, dtype=np.int32)
    return Binned(codes, below, ordered[starts])


def two_valued(values: Floats) -> dict[int, Binned]:
    """What `binned` gives for each row that has just two values and no gap, without sorting."""
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    is_high = values == high
    two = (is_high | (values == low)).all(axis=1) & (low < high)[:, 0]
    codes = is_high.view(np.uint8)
    return {k: Binned(codes[k], low[k], high[k]) for k in np.flatnonzero(two).tolist()}


@kernel
def _count_below(edges: Floats, values: Floats, counts: NDArray[np.uint8]) -> None:
    """`searchsorted` for a power of two of edges. `counts` comes as zeros.

    Each pass appends a binary digit to every count. Without branches, that is ten times faster.
    """
    step = len(edges) >> 1
    while step:
        middles = edges[step - 1 :: 2 * step]
        for case in range(len(values)):
            counts[case] = 2 * counts[case] + (middles[counts[case]] < values[case])
        step >>= 1


def _read_only(values: Floats) -> Floats:
    """Whatever pandas hands over, the kernel is compiled once."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def _nearest(starts: NDArray[np.intp], wanted: NDArray[np.floating]) -> NDArray[np.intp]:
    """A quantile inside a run of equal values moves to the nearer end of the run."""
    after = np.searchsorted(starts, wanted).clip(max=len(starts) - 1)
    earlier, later = starts[(after - 1).clip(min=0)], starts[after]
    return np.unique(np.where(wanted - earlier < later - wanted, earlier, later))
