"""Boosted trees for large logs. They grow as scikit-learn's do, in a third of the time.

At first each tree's splits are chosen on one batch of the cases, and its leaves' values on all.
Once that stops helping, the splits are chosen on all cases too.
"""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice, pairwise, starmap
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.scoring.models.sample import Model, Sample, blocks
from lcp_mip.scoring.models.schedule import Schedule
from lcp_mip.scoring.models.tree_kernels import (
    BINS,
    Codes,
    add_by_leaf,
    add_steps,
    encode,
    grow,
    route,
)

_BATCH = 100_000  # cases
_BINNED_CASES = 50_000


class _Tree(NamedTuple):
    splits: Positions
    steps: Floats


def large_boosting(sample: Sample, levels: Floats) -> Model:
    """A reward starts from the arms' `levels`, and its trees read an indicator for each arm."""
    held = np.zeros(len(sample), bool) if sample.held is None else sample.held
    training = np.random.default_rng(sample.seed).permutation(np.flatnonzero(~held))
    batches = [np.sort(rows) for rows in blocks(training, _BATCH)]
    order = np.concatenate([*batches, np.flatnonzero(held)])
    cuts, sizes = _cuts(sample.X[training[:_BINNED_CASES]])
    arm, arms = sample.arm[order], np.arange(sample.arms)
    weight = np.ones(len(sample)) if sample.weight is None else sample.weight[order]

    indicators = 0 if sample.reward is None else sample.arms

    def encoded(X: Floats) -> Codes:
        codes = np.zeros((len(cuts) + indicators, len(X)), np.uint8)
        encode(np.ascontiguousarray(X), cuts, sizes, codes)
        return codes

    codes = encoded(sample.X).take(order, axis=1)
    loss: _Squares | _Likelihood
    if sample.reward is None:
        loss = _Likelihood(arm, sample.arms, weight, len(training))
    else:
        codes[len(cuts) :] = arm == arms[:, None]
        loss = _Squares(sample.reward[order] - levels[arm], weight, len(training))
    start = loss.start
    every = np.r_[sizes, np.ones(indicators, np.intp)]
    rounds = list(
        _rounds(codes, every, [len(batch) for batch in batches], loss, Schedule.of(sample))
    )
    by_output = list(zip(*rounds, strict=True))

    def propensity(X: Floats) -> Floats:
        codes = encoded(X)
        return _chances(start + [_total(trees, codes) for trees in by_output]).T

    def reward(X: Floats) -> Floats:
        codes, predicted = encoded(X), np.tile(start[0] + levels, (len(X), 1))
        for a in arms:
            codes[len(cuts) :] = a == arms[:, None]
            predicted[:, a] += _total(by_output[0], codes)
        return predicted

    return propensity if sample.reward is None else reward


class _Squares:
    """Half the squared error. The first `fitted` cases are fitted on, and the rest are held."""

    def __init__(self, target: Floats, weight: Floats, fitted: int) -> None:
        self._target, self._weight, self._fitted = target, weight, fitted
        self.start = np.array([[np.average(target[:fitted], weights=weight[:fitted])]])

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """(outputs, fitted cases): minus the first, and the second."""
        weight = self._weight[None, : self._fitted]
        pull = self._target[: self._fitted] - scores[:, : self._fitted]
        return np.multiply(pull, weight, out=pull), weight

    def on_held(self, scores: Floats) -> float:
        errors = self._target[self._fitted :] - scores[0, self._fitted :]
        return float(np.average(errors**2, weights=self._weight[self._fitted :])) / 2


class _Likelihood:
    """Minus the log of the chance of the arm taken. Otherwise as `_Squares`."""

    def __init__(self, arm: Positions, arms: int, weight: Floats, fitted: int) -> None:
        self._arm, self._weight, self._fitted = arm, weight, fitted
        self._outputs = slice(1 if arms == 2 else 0, None)
        self._took = arm[:fitted] == np.arange(arms)[self._outputs, None]
        totals = np.log(np.bincount(arm[:fitted], weight[:fitted], arms))
        self.start = (totals - totals[0])[self._outputs, None]

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        chance = _chances(scores[:, : self._fitted])[self._outputs]
        weight = self._weight[: self._fitted]
        return (self._took - chance) * weight, (1 - chance) * chance * weight

    def on_held(self, scores: Floats) -> float:
        arm = self._arm[self._fitted :]
        taken = _chances(scores[:, self._fitted :])[arm, np.arange(len(arm))]
        return -float(np.average(np.log(taken + 1e-300), weights=self._weight[self._fitted :]))


def _chances(scores: Floats) -> Floats:
    """(arms, cases). Two arms have one score: the log odds of the second."""
    if len(scores) == 1:
        odds = np.ones((2, scores.shape[1]))
        np.exp(np.minimum(scores[0], 700), out=odds[1])
    else:
        odds = np.exp(scores - scores.max(axis=0))
    return np.divide(odds, odds.sum(axis=0), out=odds)


def _rounds(
    codes: Codes,
    sizes: Positions,
    batches: list[int],
    loss: _Squares | _Likelihood,
    schedule: Schedule,
) -> Iterator[list[_Tree]]:
    """Each round's tree for each output. The cases come batch after batch, and then those held."""
    cases, ends = codes.shape[1], np.cumsum([0, *batches])
    scores, leaves = np.tile(loss.start, cases), np.empty(cases, np.uint8)
    by_case, starts = np.ascontiguousarray(codes.T), np.r_[0, np.cumsum(sizes + 1)]
    sums = np.zeros((schedule.leaves, starts[-1], 3))

    def added_tree(batch: slice, score: Floats, pull: Floats, curvature: Floats) -> _Tree:
        own, splits = by_case[batch], np.zeros((schedule.leaves - 1, 3), np.intp)
        task = own, starts, pull[batch], curvature[batch], schedule.penalty, schedule.fewest
        scratch = np.arange(len(own), dtype=np.uintp), sums, np.zeros((schedule.leaves, 5))
        splits, totals = splits[: grow(*task, *scratch, splits)], np.zeros((schedule.leaves, 2))
        route(codes, splits, leaves)
        add_by_leaf(leaves, pull, curvature, totals)
        steps = schedule.rate * totals[:, 0] / (totals[:, 1] + schedule.penalty)
        add_steps(leaves, steps, score)
        return _Tree(splits, steps)

    for bounds in [ends, ends[[0, -1]]] if len(batches) > 1 else [ends]:
        losses = []
        for batch in islice(cycle(starmap(slice, pairwise(bounds))), schedule.rounds):
            if ends[-1] < cases:
                losses.append(loss.on_held(scores))
                before, *recent = losses[-1 - schedule.patience :]
                if len(recent) == schedule.patience and min(recent) >= before - schedule.gain:
                    break
            yield list(map(partial(added_tree, batch), scores, *loss.derivatives(scores)))


def _total(trees: tuple[_Tree, ...], codes: Codes) -> Floats:
    total, leaves = np.zeros(codes.shape[1]), np.empty(codes.shape[1], np.uint8)
    for tree in trees:
        route(codes, tree.splits, leaves)
        add_steps(leaves, tree.steps, total)
    return total


def _cuts(X: Floats) -> tuple[Floats, Positions]:
    """Each column's cuts, padded with infinities, and their number.

    They lie midway between its values, or if those are too many, at its quantiles.
    """
    cuts = np.full((X.shape[1], BINS), np.inf)
    for own, column in zip(cuts, X.T, strict=True):
        values = np.sort(column)
        steps = np.flatnonzero(values[1:] > values[:-1])
        found = values[steps] / 2 + values[steps + 1] / 2
        if len(found) >= BINS:
            found = np.unique(values[len(values) * np.arange(1, BINS) // BINS])
        own[: len(found)] = found
    return cuts, np.isfinite(cuts).sum(axis=1)
