"""A hash table of what is known about the best trees on sets of cases.

A set's key is the sum of 128 random bits per case, so a set is recognised by whichever tests it is
reached. The table starts small, doubles in place, and at its full size forgets old entries.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.compiling import inlined, routine
from lcp_mip.solvers.search.kernels.vectors import aligned, lanes, load, store, unsigned

UNSOLVED = -2  # stands for the root of an entry that holds only a lower bound
_FIRST_BUCKETS, MOST_BUCKETS = 2**9, 2**21  # of 64 bytes
_KEY, _CHECK, _LOSS, _ROOT = range(4)
_ENTRY = lanes(4)


class Memo(NamedTuple):
    entries: NDArray[np.int64]  # (buckets, 2, 4); the newer entry first. Memory is used as it grows
    state: NDArray[np.int64]  # how many buckets are in use, and how many entries were made

    @classmethod
    def empty(cls, most_sets: float) -> "Memo":
        buckets = 2 ** int(np.log2(min(max(2 * most_sets, _FIRST_BUCKETS), MOST_BUCKETS)))
        memo = cls(aligned((buckets, 2, 4), np.int64, np.empty), np.empty(2, np.int64))
        memo.clear()
        return memo

    def clear(self) -> None:
        self.entries[:_FIRST_BUCKETS], self.state[:] = 0, (_FIRST_BUCKETS, 0)


@inlined
def recall(memo: Memo, key: int, check: int, depth: int) -> tuple[float, int]:
    """A lower bound on the set's loss. If the root is not `UNSOLVED`, it attains that bound."""
    key ^= depth
    bucket = memo.entries[unsigned(key & (memo.state[0] - 1))]
    slot = unsigned(bucket[0, _KEY] != key)
    found = (bucket[slot, _KEY] == key) & (bucket[slot, _CHECK] == check)
    return 1.0 * (bucket[slot, _LOSS] * found), bucket[slot, _ROOT] if found else UNSOLVED


@routine
def remember(memo: Memo, key: int, check: int, depth: int, loss: float, root: int) -> None:
    key ^= depth
    bucket = memo.entries[key & (memo.state[0] - 1)]
    if bucket[0, _KEY] != key:
        memo.state[1] += bucket[1, _KEY] != key
        store(bucket, 4, load(bucket, 0, _ENTRY))
    bucket[0, _KEY], bucket[0, _CHECK], bucket[0, _LOSS], bucket[0, _ROOT] = key, check, loss, root
    size = memo.state[0]
    if 2 * memo.state[1] > size and size < len(memo.entries):
        # An entry belongs in one of the two copies, and is never found in the other.
        for entry in range(0, 8 * size, 4):
            store(memo.entries, 8 * size + entry, load(memo.entries, entry, _ENTRY))
        memo.state[0] = 2 * size
        for number in range(2 * size):
            bucket = memo.entries[number]
            if bucket[0, _KEY] & (2 * size - 1) != number:
                store(bucket, 0, load(bucket, 4, _ENTRY))
