"""Ridge regressions and boosted trees that predict all of a case's scores at once.

The scorer's models predict one number, and would take seconds where these take a fraction of one.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.compiling import inlined, kernel, recursive, routine
from lcp_mip.points.selection import largest
from lcp_mip.scoring.design import Design
from lcp_mip.solvers.search.kernels.vectors import add_to, aligned, lanes, load, splat, store

_PENALTIES, _LEAF_PENALTY = (10.0, 100.0, 1000.0), 10.0  # in cases
_RIDGE_COLUMNS = 300
_STAGES = 10, 30, 75  # trees
_BINS, _DEPTH, _RATE = 32, 4, 0.2
_TREE_CASES, _TREE_COLUMNS = 3000, 24  # the most that one tree sees
_FOUR = lanes(4)
Codes = NDArray[np.uint8]


class BlackBox:
    """Models on these features. Preparing them reads no score, so one serves every fold."""

    def __init__(self, features: pd.DataFrame, seed: int) -> None:
        matrix = Design.of(features).matrix
        matrix = matrix / np.abs(matrix).max(axis=0, initial=1e-300)  # so that no square overflows
        spread = np.where(np.ptp(matrix, axis=0), matrix.std(axis=0), 1)
        self._inputs = ((matrix - matrix.mean(axis=0)) / spread).clip(-5, 5).astype(np.float32)
        cuts = np.quantile(matrix, np.arange(1, _BINS) / _BINS, axis=0, method="lower")
        self._codes = np.column_stack(list(map(np.searchsorted, cuts.T, matrix.T))).astype(np.uint8)
        self._seed = seed

    def predictions(
        self, train: Positions, target: Floats, weight: Floats, rows: Positions
    ) -> Floats:
        """(rows, outputs, models). `target` and `weight` are those of the `train` cases."""
        weight = weight / weight.mean()
        mean = weight @ target / len(target)
        task = train, target - mean, weight, rows
        flat = np.zeros((len(rows), len(mean)))  # a blend shrinks by this, not by a useless model
        models = flat, *self._ridges(*task), *self._boosted(*task)
        return mean[:, None] + np.stack(models, axis=-1)

    def _ridges(
        self, train: Positions, target: Floats, weight: Floats, rows: Positions
    ) -> Iterator[Floats]:
        inputs, mass = self._inputs[train], weight.astype(np.float32)
        pulls = inputs.T @ (weight[:, None] * target)
        columns = largest(np.square(pulls).sum(axis=1), _RIDGE_COLUMNS)
        inputs = inputs.take(columns, axis=1)
        centre = mass @ inputs / len(inputs)
        scaled = (inputs - centre) * np.sqrt(mass)[:, None]
        gram, new = scaled.T @ scaled, self._inputs[rows].take(columns, axis=1) - centre
        for penalty in _PENALTIES:
            yield new @ np.linalg.solve(gram + penalty * np.eye(len(gram)), pulls[columns])

    def _boosted(
        self, train: Positions, target: Floats, weight: Floats, rows: Positions
    ) -> Iterator[Floats]:
        codes = self._codes[np.concatenate([train, rows])]
        (cases, outputs), width = target.shape, codes.shape[1]
        drawn, tried = min(_TREE_CASES, (cases * 2 + 2) // 3), min(_TREE_COLUMNS, width)
        rng = np.random.default_rng([self._seed, *rows[:1], *rows[-1:]])
        # The weights come last, as the errors on a target of ones that is never learned.
        goal = np.zeros((cases, outputs + 4 - outputs % 4))
        goal[:, :outputs], goal[:, -1] = target, 1
        predicted, pulls = np.zeros((len(codes), goal.shape[1])), np.empty((drawn, goal.shape[1]))
        sums = aligned((_DEPTH, tried, _BINS, goal.shape[1]))
        for trees in range(1, _STAGES[-1] + 1):
            seen = rng.choice(cases, drawn, replace=False, shuffle=False)
            columns = rng.choice(width, tried, replace=False)
            _fill_pulls(goal, predicted, weight, seen, pulls)
            splits, totals = np.zeros((2**_DEPTH, 2), np.intp), np.zeros((2 << _DEPTH, len(goal.T)))
            known = codes.take(seen, axis=0).take(columns, axis=1)
            _grow(_Growth(known, pulls, np.arange(drawn, dtype=np.uint32), sums, splits, totals))
            splits[:, 0] = columns[splits[:, 0]]
            steps = _RATE * totals / (totals[:, -1:] + _LEAF_PENALTY)
            steps[:, -1] = 0
            _add_tree(codes, splits, steps, predicted)
            if trees in _STAGES:
                yield predicted[cases:, :outputs].copy()


class _Growth(NamedTuple):
    """A greedy tree, in which node k has the children 2k and 2k + 1."""

    codes: Codes  # (cases, columns)
    pulls: Floats  # (cases, a multiple of four): weighted errors, zeros, and last the weight
    order: NDArray[np.uint32]  # the cases, with those of a node together
    sums: Floats  # scratch: some nodes' pulls by column and code
    splits: Positions  # by node: a column, and the highest code that goes left
    totals: Floats  # by node: its pulls


@kernel
def _fill_pulls(
    goal: Floats, predicted: Floats, weight: Floats, seen: Positions, pulls: Floats
) -> None:
    width = goal.shape[1]
    for i in range(len(seen)):
        for lane in range(0, width, 4):
            at = seen[i] * width + lane
            errors = load(goal, at, _FOUR) - load(predicted, at, _FOUR)
            store(pulls, i * width + lane, errors * splat(weight[seen[i]], _FOUR))


@kernel
def _grow(tree: _Growth) -> None:
    """Fills in `splits` and `totals`, for at most depth · cases · columns · outputs / 2 steps."""
    _sum_by_code(tree, 0, len(tree.order), tree.sums[0])
    for code in range(_BINS):
        for k in range(tree.totals.shape[1]):
            tree.totals[1, k] += tree.sums[0, 0, code, k]
    _grow_from(tree, 1, 0, len(tree.order), 0)


@recursive
def _grow_from(tree: _Growth, node: int, start: int, end: int, slot: int) -> float:
    """The node holds `order[start:end]`, and `sums[slot]` are its own. Later slots are free."""
    sums, order, width = tree.sums[slot], tree.order, tree.totals.shape[1]
    _find_split(sums, tree.totals[node], tree.totals[0], tree.splits[node])
    column, cut = tree.splits[node, 0], tree.splits[node, 1]
    for code in range(_BINS):
        for k in range(width):
            tree.totals[2 * node + (code > cut), k] += sums[column, code, k]
    if 2 * node >= len(tree.splits):
        return 0.0
    middle = start
    for at in range(start, end):
        case = order[at]
        order[at], order[middle] = order[middle], case
        middle += tree.codes[case, column] <= cut
    left, right = (2 * node, start, middle), (2 * node + 1, middle, end)
    smaller, larger = (left, right) if middle - start < end - middle else (right, left)
    part = tree.sums[slot + 1]
    _sum_by_code(tree, smaller[1], smaller[2], part)
    for at in range(0, sums.size, 4):  # the larger side has what that leaves of the whole
        store(sums, at, load(sums, at, _FOUR) - load(part, at, _FOUR))
    _grow_from(tree, smaller[0], smaller[1], smaller[2], slot + 1)
    return _grow_from(tree, larger[0], larger[1], larger[2], slot)


@routine
def _sum_by_code(tree: _Growth, start: int, end: int, sums: Floats) -> None:
    codes, pulls, width = tree.codes, tree.pulls, tree.pulls.shape[1]
    for at in range(0, sums.size, 4):
        store(sums, at, splat(0.0, _FOUR))
    for case in tree.order[start:end]:
        for column in range(np.uint32(codes.shape[1])):
            cell = (column * _BINS + codes[case, column]) * width
            for lane in range(0, width, 4):
                add_to(sums, cell + lane, load(pulls, case * width + lane, _FOUR))


@routine
def _find_split(sums: Floats, total: Floats, left: Floats, split: Positions) -> None:
    """`left` is scratch."""
    best, width = -1.0, len(total)
    for column in range(len(sums)):
        for k in range(width):
            left[k] = 0.0
        for code in range(_BINS - 1):
            if not sums[column, code, -1]:
                continue
            before = after = yes = no = splat(0.0, _FOUR)
            for lane in range(0, width, 4):
                before, after = before + yes * yes, after + no * no
                yes = load(left, lane, _FOUR)
                yes = yes + load(sums, (column * _BINS + code) * width + lane, _FOUR)
                no = load(total, lane, _FOUR) - yes
                store(left, lane, yes)
            merit = _merit(before, yes) + _merit(after, no)
            if merit > best:
                best, split[0], split[1] = merit, column, code


@inlined
def _merit(squares: Any, last: Any) -> float:
    """That of a side, given the `last` four of its pulls and the summed `squares` of the others."""
    most = squares + last * last
    return (most[0] + most[1] + most[2] + squares[3]) / (last[3] + _LEAF_PENALTY)


@kernel
def _add_tree(codes: Codes, splits: Positions, steps: Floats, predicted: Floats) -> None:
    """Adds to each case's predictions the (nodes, outputs) `steps` of the leaf that it reaches."""
    width = steps.shape[1]
    for i in range(np.uint32(len(codes))):
        node = np.uint32(1)
        for _ in range(_DEPTH):
            right = codes[i, np.uint32(splits[node, 0])] > splits[node, 1]
            node = np.uint32(2 * node + right)
        for lane in range(0, width, 4):
            add_to(predicted, i * width + lane, load(steps, node * width + lane, _FOUR))
