"""The branches of a tree of depth 2: each leaf or stump that can stand on one side of its root.

A router's leaves say only "the AI" or "a human" here. Which humans is settled for a pair of
branches at a time, so the branches do not multiply with the staff.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, kernel

HUMAN = -1  # a leaf's label; the others are the slots of a tensor (see quadrants.py)


class Branches(NamedTuple):
    """Those on the side of the root's part, then those on the other."""

    first: NDArray[np.int64]  # by side, and one more
    position: NDArray[np.int64]  # the part that the branch's split cuts off; 0 for no split
    labels: NDArray[np.int64]  # (branches, 2): of that part, and of the rest of the side
    least: Floats  # (branches, 1 + limits): the least loss before the inner tree, and least uses
    leaves: NDArray[np.int64]  # (branches, 2): rows of `extra`; 0 where no human decides
    extra: Floats  # (leaves, humans, 1 + limits): what each human adds to `least`, best first
    humans: NDArray[np.int64]  # (leaves, humans): who those are
    room: Floats  # by limit


class Leaves(NamedTuple):
    """Sums over each leaf that a branch can have, shaped (side, position, part or rest, ...)."""

    cases: Floats  # (...)
    slots: Floats  # (..., slots): the loss under the inner tree's first label
    humans: Floats  # (..., humans, 1 + limits): each human's loss and uses


def branches_of(
    leaves: Leaves,
    *,
    rooted: bool,
    room: Floats,
    refund: Floats,
    penalty: float,
    min_leaf: int,
    alike: bool,
) -> Branches:
    """The branches that leave `min_leaf` cases in each leaf, and may keep the limits.

    `refund` is the most that other cases can take off each use. Where the humans are `alike` but
    for their losses, only the best way to give a leaf or a side to humans is kept.
    """
    staff, slots = leaves.humans.shape[3], leaves.slots.shape[3]
    by_humans, extra, humans = _ranked(leaves.humans, room + refund, 1 if alike else staff)
    sums = np.zeros((*leaves.cases.shape, slots + 1, 1 + len(room)))  # HUMAN indexes the last
    sums[:, :, :, :slots, 0], sums[:, :, :, HUMAN] = leaves.slots, by_humans
    labels = [*range(slots), HUMAN] if staff else list(range(slots))
    pairs = [(a, b) for a in labels for b in labels if a != b or (a == HUMAN and staff > 1)]
    sides = []
    for side, cases in enumerate(leaves.cases):
        unsplit = [(0, label, label) for label in labels if cases[0, 0] >= min_leaf]
        positions = np.flatnonzero(cases.min(axis=1) >= min_leaf)
        split = np.c_[
            positions.repeat(len(pairs)), np.tile(pairs, (len(positions), 1)).reshape(-1, 2)
        ]
        if not side and not rooted:
            unsplit = [(0, 0, 0)]  # this side is empty, and has no leaf
        own = np.vstack([np.reshape(unsplit, (-1, 3)), split]).astype(np.int64)
        position, inside, outside = own.T
        least = sums[side, position, 0, inside] + sums[side, position, 1, outside]
        least[:, 0] += penalty * (position > 0) + (penalty if rooted and not side else 0)
        wanted = np.isfinite(least[:, 0])
        no_ai = np.flatnonzero((inside == HUMAN) & (outside == HUMAN))
        if alike and len(no_ai):
            wanted[np.delete(no_ai, least[no_ai, 0].argmin())] = False
        sides.append((own[wanted], least[wanted]))
    lowest = [least[:, 1:].min(axis=0, initial=np.inf) for _, least in sides]
    for side, (own, least) in enumerate(sides):
        wanted = (least[:, 1:] + lowest[1 - side] <= room).all(axis=1)
        sides[side] = own[wanted], least[wanted]
    own, least = (np.concatenate(both) for both in zip(*sides, strict=True))
    first = np.cumsum([0, *(len(part) for part, _ in sides)])
    place = (np.arange(len(own)) >= first[1]) * leaves.cases.shape[1] + own[:, 0]
    rows = np.where(own[:, 1:] == HUMAN, 1 + 2 * place[:, None] + [0, 1], 0)
    rows[own[:, 0] == 0, 1] = 0  # without a split, the rest is empty
    return Branches(first, own[:, 0].copy(), own[:, 1:].copy(), least, rows, extra, humans, room)


def _ranked(sums: Floats, room: Floats, kept: int) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Each leaf's least loss and uses among the humans who could take it, `extra` and `humans`."""
    shape, (staff, width) = sums.shape[:3], sums.shape[3:]
    extra = np.zeros((1 + int(np.prod(shape)), max(min(kept, staff), 1), width))
    humans = np.zeros(extra.shape[:2], np.int64)
    extra[0, 1:, 0] = np.inf
    if not staff:
        return np.zeros((*shape, width)), extra, humans
    sums = sums.reshape(-1, staff, width)
    able = (sums[:, :, 1:] <= room).all(axis=2)
    humans[1:] = np.argsort(np.where(able, sums[:, :, 0], np.inf), axis=1, kind="stable")[:, :kept]
    sums, able = (
        np.take_along_axis(sums, humans[1:, :, None], 1),
        np.take_along_axis(able, humans[1:], 1),
    )
    least = sums.min(axis=1, where=able[:, :, None], initial=np.inf)
    extra[1:] = np.where(able[:, :, None], sums - least[:, None], np.inf)
    return least.reshape(*shape, width), extra, humans


@kernel
def staffings(
    branches: Branches, first: int, second: int, bar: float, every: bool, found: Floats
) -> int:
    """Count the ways to staff two branches' leaves that keep the limits and add less than `bar`.

    Each row of `found` gets what one adds, then its four humans, as far as there are rows. Unless
    `every` way is wanted, only the first of the best counts.
    """
    extra, humans, count, limit = branches.extra, branches.humans, 0, bar
    a, b = branches.leaves[first, 0], branches.leaves[first, 1]
    c, d = branches.leaves[second, 0], branches.leaves[second, 1]
    choices = extra.shape[1]
    for i in range(choices):
        for j in range(choices):
            if extra[a, i, 0] + extra[b, j, 0] >= limit:
                break
            for k in range(choices):
                if extra[a, i, 0] + extra[b, j, 0] + extra[c, k, 0] >= limit:
                    break
                for m in range(choices):
                    added = extra[a, i, 0] + extra[b, j, 0] + extra[c, k, 0] + extra[d, m, 0]
                    if added >= limit:
                        break
                    kept = True
                    for use in range(1, extra.shape[2]):
                        total = extra[a, i, use] + extra[b, j, use]
                        total += extra[c, k, use] + extra[d, m, use]
                        total += branches.least[first, use] + branches.least[second, use]
                        kept &= total <= branches.room[use - 1]
                    if not kept:
                        continue
                    row = count if every else 0
                    if row < len(found):
                        found[row, 0], found[row, 1] = added, humans[a, i]
                        found[row, 2], found[row, 3] = humans[b, j], humans[c, k]
                        found[row, 4] = humans[d, m]
                    count, limit = row + 1, limit if every else added
    return count


@inlined
def may_keep_limits(branches: Branches, first: int, second: int) -> bool:
    for use in range(1, branches.least.shape[1]):
        if branches.least[first, use] + branches.least[second, use] > branches.room[use - 1]:
            return False
    return True
