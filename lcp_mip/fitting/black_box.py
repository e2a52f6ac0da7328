"""Ridge regressions and boosted trees that predict all of a case's scores at once.

The scorer's models predict one number, and would take seconds where these take a fraction of one.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.compiling import kernel
from lcp_mip.points.selection import largest
from lcp_mip.scoring.design import Design

_PENALTIES, _LEAF_PENALTY = (10.0, 100.0, 1000.0), 10.0  # in cases
_RIDGE_COLUMNS = 300
_STAGES = 10, 30, 75  # trees
_BINS, _DEPTH, _RATE = 32, 4, 0.2
_TREE_CASES, _TREE_COLUMNS = 3000, 24  # the most that one tree sees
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
        self._rng = np.random.default_rng(seed)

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
        predicted, sums = np.zeros((len(codes), outputs)), np.zeros((outputs + 1, tried, _BINS))
        for trees in range(1, _STAGES[-1] + 1):
            seen = self._rng.choice(cases, drawn, replace=False, shuffle=False)
            columns = self._rng.choice(width, tried, replace=False)
            errors = target.take(seen, axis=0) - predicted.take(seen, axis=0)
            pulls = np.vstack([errors.T, np.ones(drawn)]) * weight[seen]
            splits = np.zeros((2**_DEPTH, 2), np.intp)
            totals = np.zeros((2 * len(splits), outputs + 1))
            known = codes.take(seen, axis=0).take(columns, axis=1)
            _grow(known, np.ascontiguousarray(pulls), np.ones(drawn, np.intp), sums, splits, totals)
            splits[:, 0] = columns[splits[:, 0]]
            steps = _RATE * totals[:, :-1] / (totals[:, -1:] + _LEAF_PENALTY)
            _add_tree(codes, splits, steps, predicted)
            if trees in _STAGES:
                yield predicted[cases:].copy()


@kernel
def _grow(
    codes: Codes, pulls: Floats, node_of: Positions, sums: Floats, splits: Positions, totals: Floats
) -> None:
    """Fills in a greedy tree, in which node k has the children 2k and 2k + 1.

    `pulls` has a row of weighted errors for each output and then the weights, and `totals` gets
    their sums by node. A split is a column and the highest code that goes left. `node_of` starts
    as ones, and `sums` is scratch. The cost is depth · cases · columns · outputs.
    """
    outputs = len(pulls) - 1
    for node in range(1, len(totals)):
        columns = codes.shape[1] * (node < len(splits))
        for k in range(outputs + 1):
            for j in range(columns):
                for code in range(_BINS):
                    sums[k, j, code] = 0.0
        for i in range(len(codes)):
            if node_of[i] == node // 2:
                node_of[i] = node + (codes[i, splits[node // 2, 0]] > splits[node // 2, 1])
            if node_of[i] == node:
                for k in range(outputs + 1):
                    pull = pulls[k, i]
                    totals[node, k] += pull
                    for j in range(columns):
                        sums[k, j, codes[i, j]] += pull
        best = -1.0
        for j in range(columns):
            for code in range(_BINS - 1):
                left = right = 0.0
                for k in range(outputs + 1):
                    sums[k, j, code + 1] += sums[k, j, code]
                for k in range(outputs):
                    left += sums[k, j, code] ** 2
                    right += (totals[node, k] - sums[k, j, code]) ** 2
                mass = sums[outputs, j, code]
                merit = left / (mass + _LEAF_PENALTY)
                merit += right / (totals[node, outputs] - mass + _LEAF_PENALTY)
                if merit > best:
                    best, splits[node, 0], splits[node, 1] = merit, j, code


@kernel
def _add_tree(codes: Codes, splits: Positions, steps: Floats, predicted: Floats) -> None:
    """Adds to each case's predictions the (nodes, outputs) `steps` of the leaf that it reaches."""
    for i in range(len(codes)):
        node = 1
        for _ in range(_DEPTH):
            node = 2 * node + (codes[i, splits[node, 0]] > splits[node, 1])
        for k in range(steps.shape[1]):
            predicted[i, k] += steps[node, k]
