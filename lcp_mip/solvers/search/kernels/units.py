"""Losses in the form that the fastest kernels want: relative to each case's best, and small."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats

_SAMPLE = 32  # cases


def common_divisor(loss: Floats, also: float = 0.0) -> float:
    """The greatest common divisor of whole-number losses: large for rewards such as 0 and 1."""
    for cases in (loss[:_SAMPLE], loss):
        divisor = int(np.gcd.reduce(cases.astype(np.int64), None, initial=int(also)))
        if divisor == 1:
            break
    return float(max(divisor, 1))


class Units(NamedTuple):
    """Case i loses `base[i] + size * loss[i, action]`.

    `loss` is int16 if every sum fits in that, so that a vector holds four times as many lanes.
    """

    loss: NDArray[Any]  # (cases, actions); 0 for the best action
    reach: NDArray[Any]  # by case: the loss of the worst action
    base: Floats
    size: float

    @classmethod
    def of(cls, loss: Floats) -> "Units":
        by_action = np.ascontiguousarray(loss.T)
        base = by_action.min(axis=0)
        regret, reach = loss - base[:, None], by_action.max(axis=0) - base
        size = common_divisor(regret)
        if reach.sum() / size > np.iinfo(np.int16).max:
            return cls(regret, reach, base, 1.0)
        return cls((regret / size).astype(np.int16), (reach / size).astype(np.int16), base, size)

    @property
    def contested(self) -> int:
        """How many cases lose more under one action than under another; at least 1."""
        return max(int(np.count_nonzero(self.reach)), 1)

    @property
    def are_counts(self) -> bool:
        """Whether the losses are so small that a case can be counted once for each unit."""
        return bool(self.loss.dtype == np.int16 and self.reach.sum() <= 8 * len(self.reach))
