"""Regression trees on binned inputs, for `large_boosting`.

A tree is a (splits, 3) array. Its k-th row holds a leaf, a column and a code: the leaf's cases
above that code move to the new leaf k + 1. Codes are (columns, cases), unless said otherwise.
"""

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.compiling import kernel, routine

Codes = NDArray[np.uint8]
_BITS = 8
BINS = 2**_BITS
_BLOCK = 4096  # cases that stay in the processor's cache
_LEAST_CURVATURE = 1e-3  # of a leaf


@kernel
def encode(X: Floats, cuts: Floats, sizes: Positions, codes: Codes) -> None:
    """Counts the cuts below each value. Column j has `sizes[j]` cuts, and then infinities."""
    for start in range(0, len(X), BINS):
        for j in range(len(sizes)):
            block, own, found = X[start : start + BINS], cuts[j], codes[j, start : start + BINS]
            if sizes[j] <= 1:
                for i in range(len(found)):
                    found[i] = block[i, j] > own[0]
                continue
            for i in range(len(found)):
                below = np.uintp(0)
                for halving in range(1, _BITS + 1):  # unsigned and of fixed length, so no branches
                    step = np.uintp(BINS >> halving)
                    below += step * np.uintp(block[i, j] > own[below + step - np.uintp(1)])
                found[i] = below


@kernel
def route(codes: Codes, tree: Positions, leaves: Codes) -> None:
    """Fills in each case's leaf."""
    for offset in range(0, len(leaves), _BLOCK):
        block = leaves[offset : offset + _BLOCK]
        for i in range(len(block)):
            block[i] = 0
        for k in range(len(tree)):
            leaf, cut, new = np.uint8(tree[k, 0]), np.uint8(tree[k, 2]), np.uint8(k + 1)
            column = codes[tree[k, 1], offset:]
            for i in range(len(block)):
                block[i] = new if (block[i] == leaf) & (column[i] > cut) else block[i]


@kernel
def add_by_leaf(leaves: Codes, pull: Floats, curvature: Floats, totals: Floats) -> None:
    """Adds each case's pull and curvature to its leaf's row of `totals`."""
    for i in range(len(pull)):
        totals[leaves[i], 0] += pull[i]
        totals[leaves[i], 1] += curvature[i]


@kernel
def add_steps(leaves: Codes, steps: Floats, scores: Floats) -> None:
    for i in range(len(scores)):
        scores[i] += steps[leaves[i]]


@kernel
def grow(
    codes: Codes,
    starts: Positions,
    pull: Floats,
    curvature: Floats,
    penalty: float,
    fewest: int,
    rows: NDArray[np.uintp],
    sums: Floats,
    state: Floats,
    tree: Positions,
) -> int:
    """Fills in a tree, best split first, and returns its number of splits.

    Here `codes` are (cases, columns), and `rows` lists the cases in any order. `sums` is scratch
    of shape (leaves, cells, 3), for pull, curvature and cases; column j's codes have the cells from
    `starts[j]` on. `state` is (leaves, 5) zeros, and comes to hold where each leaf starts and ends
    in `rows`, and its best gain, column and code. The cost is about cases · columns · log(leaves).
    """
    state[0, 1] = len(rows)
    _sum_by_code(codes, starts, rows, pull, curvature, sums[0])
    _find_split(sums[0], starts, penalty, fewest, state[0])
    for new in range(1, len(tree) + 1):
        leaf = 0
        for other in range(new):
            if state[other, 2] > state[leaf, 2]:
                leaf = other
        if state[leaf, 2] <= 0:
            return new - 1
        start, end = int(state[leaf, 0]), int(state[leaf, 1])
        column, cut, middle = int(state[leaf, 3]), int(state[leaf, 4]), start
        tree[new - 1, 0], tree[new - 1, 1], tree[new - 1, 2] = leaf, column, cut
        for at in range(start, end):
            row = rows[at]
            rows[at], rows[middle] = rows[middle], row
            middle += codes[row, column] <= cut
        state[leaf, 1], state[new, 0], state[new, 1] = middle, middle, end
        # Only the smaller side is summed; the other is what that leaves of the whole.
        is_left = middle - start < end - middle
        smaller = rows[start:middle] if is_left else rows[middle:end]
        _sum_by_code(codes, starts, smaller, pull, curvature, sums[new])
        for at in range(sums.shape[1]):
            for k in range(3):
                part = sums[new, at, k]
                rest = sums[leaf, at, k] - part
                sums[leaf, at, k] = part if is_left else rest
                sums[new, at, k] = rest if is_left else part
        _find_split(sums[leaf], starts, penalty, fewest, state[leaf])
        _find_split(sums[new], starts, penalty, fewest, state[new])
    return len(tree)


@routine
def _sum_by_code(
    codes: Codes,
    starts: Positions,
    rows: NDArray[np.uintp],
    pull: Floats,
    curvature: Floats,
    sums: Floats,
) -> None:
    for at in range(len(sums)):
        sums[at, 0] = sums[at, 1] = sums[at, 2] = 0.0
    for at in range(len(rows)):
        row = rows[at]
        first, second = pull[row], curvature[row]
        for j in range(codes.shape[1]):
            cell = np.uintp(starts[j] + codes[row, j])
            sums[cell, 0] += first
            sums[cell, 1] += second
            sums[cell, 2] += 1.0


@routine
def _find_split(
    sums: Floats, starts: Positions, penalty: float, fewest: int, state: Floats
) -> None:
    """The split that most lowers the loss, to second order, with `fewest` cases on each side."""
    pull = curvature = 0.0
    for code in range(starts[1]):
        pull += sums[code, 0]
        curvature += sums[code, 1]
    whole = best = pull**2 / (curvature + penalty)
    most = state[1] - state[0] - fewest
    for j in range(len(starts) - 1):
        left = mass = cases = 0.0
        for cell in range(starts[j], starts[j + 1] - 1):
            left += sums[cell, 0]
            mass += sums[cell, 1]
            cases += sums[cell, 2]
            if cases > most:
                break
            if cases >= fewest and min(mass, curvature - mass) >= _LEAST_CURVATURE:
                merit = left**2 / (mass + penalty)
                merit += (pull - left) ** 2 / (curvature - mass + penalty)
                if merit > best:
                    best, state[3], state[4] = merit, j, cell - starts[j]
    state[2] = best - whole
