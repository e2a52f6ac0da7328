"""The random draw that sends some of the AI's cases to people in a pilot."""

import zlib

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.declaration import SHARE, Count, checked, no_effect

_SMALL_BATCH, _FEW_EXCEPTIONS = 500, 10  # cases


def audit_share(audit: float | None, seed: int | None) -> float | None:
    """The checked share. A seed needs one that leaves something to chance."""
    share = None if audit is None else checked("audit", audit, SHARE)
    if seed is not None and share in (None, 0, 1):
        raise no_effect("--seed", "without an --audit between 0 and 1, the only random choice")
    return share


def audit_draws(route: Positions, action: Positions, seed: int | None) -> Floats:
    """A uniform number per case.

    The seed alone would audit the same rows of every batch, so the batch's decisions join it.
    """
    batch = np.array([route, action], dtype="<i4")
    if seed is None and _may_recur(batch):
        return np.random.default_rng().random(len(route))
    seed = checked("seed", 0 if seed is None else seed, Count(0))
    return np.random.default_rng([seed, zlib.crc32(batch.tobytes())]).random(len(route))


def _may_recur(batch: NDArray[np.int32]) -> bool:
    """Whether other small batches could well have the same decisions, and so repeat one draw."""
    count = batch.shape[1]
    if count >= _SMALL_BATCH:
        return False
    commonest = np.unique(batch, axis=1, return_counts=True)[1].max(initial=0)
    return bool(count - commonest < _FEW_EXCEPTIONS)
