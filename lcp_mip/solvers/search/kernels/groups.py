"""Columns of few codes packed into groups, so that one addition counts a case for several."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.compiling import kernel
from lcp_mip.solvers.codes.columns import Splits


class Groups(NamedTuple):
    """A *state* is a combination of codes that occurs in a group. States are numbered throughout.

    Cut 0 holds for every case, and the columns' cuts follow. A cut holds in its `members`, and if
    it is `chained`, wherever the cut before it does.
    """

    states: NDArray[np.uint32]  # (cases, groups)
    first_state: NDArray[np.uint32]  # by group, and one more
    first_cut: NDArray[np.uint32]  # likewise
    first_member: NDArray[np.uint32]  # by cut, and one more
    members: NDArray[np.uint32]
    chained: NDArray[np.bool_]

    @classmethod
    def of(cls, splits: Splits, most_states: int, medians: Sequence[int] = ()) -> "Groups":
        """With each column's median code, the cuts are the parts of `chains.py`, by position."""
        packs = _packs(splits, most_states)
        first_state = np.cumsum([0] + [len(meaning) for _, meaning in packs])
        states = np.empty((splits.codes.shape[1], len(packs)), np.uint32)
        members, counts = [np.arange(first_state[1])], [first_state[1:2]]
        first_cut, chained = [0], [np.zeros(1, bool)]
        columns = zip(splits.levels, medians or splits.levels - 1, strict=True)
        for group, (state, meaning) in enumerate(packs):
            np.add(state, first_state[group], out=states[:, group], casting="unsafe")
            for codes in meaning.T:
                levels, median = next(columns)
                # By state, the first of the column's cuts to hold; the median is in none.
                entry = np.where(codes < median, codes, levels - 1 + median - codes)
                counts.append(np.bincount(entry, minlength=levels)[:-1])
                members.append(first_state[group] + np.argsort(entry)[: counts[-1].sum()])
                chained.append(np.arange(levels - 1) != median)
                chained[-1][:1] = False
            first_cut.append(sum(map(len, counts)))
        first_member = np.cumsum(np.concatenate([[0], *counts]))
        numbered = (first_state, first_cut, first_member, np.concatenate(members))
        state, cut, member, flat = (np.array(array, np.uint32) for array in numbered)
        return cls(states, state, cut, member, flat, np.concatenate(chained))


def _packs(splits: Splits, most_states: int) -> list[tuple[NDArray[Any], NDArray[np.intp]]]:
    """Per group: each case's state, and each state's codes as (states, columns)."""
    packs: list[tuple[NDArray[Any], NDArray[np.intp]]] = []
    for codes, levels in zip(splits.codes, splits.levels.tolist(), strict=True):
        if packs and max(levels, len(packs[-1][1])) < most_states:
            state, meaning = packs[-1]
            state, joint = state.astype(np.uint8), np.zeros((len(meaning), levels), np.uint8)
            if _join(state, codes, joint, most_states):
                earlier, own = joint.nonzero()
                packs[-1] = state, np.column_stack([meaning[earlier], own])
                continue
        packs.append((codes, np.arange(levels)[:, None]))
    return packs or [(np.zeros(splits.codes.shape[1], np.uint8), np.zeros((1, 0), np.intp))]


@kernel
def _join(
    state: NDArray[np.uint8], codes: NDArray[np.integer], joint: NDArray[np.uint8], most: int
) -> bool:
    """Makes the pairs of a state and a code the new states, unless more than `most` occur.

    `joint` comes as zeros, and numbers those pairs from 1.
    """
    count = 0
    for case in range(np.uint32(len(state))):
        joint[state[case], np.uint8(codes[case])] = 1
    for earlier in range(joint.shape[0]):
        for code in range(joint.shape[1]):
            count += joint[earlier, code]
            joint[earlier, code] *= count
    if count > most:
        return False
    for case in range(np.uint32(len(state))):
        state[case] = joint[state[case], np.uint8(codes[case])] - 1
    return True
