"""The cases that one model is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.scoring.folds import fold_numbers

Model = Callable[[Any], Floats]

_MIN_VALIDATED = 100  # fewer cases cannot spare a validation set


@dataclass(frozen=True, eq=False)
class Sample:
    """Training cases, among which every arm occurs.

    `X` is a matrix, or a frame for a user's model. `reward` is None for a propensity model, and
    `weight` is None where all cases weigh the same.
    """

    X: Any
    arm: Positions
    arms: int
    reward: Floats | None
    weight: Floats | None
    clusters: Positions | None
    seed: int

    @property
    def usable(self) -> Mask:
        """The cases that have a weight, and a reward if that is to be learnt."""
        known = np.ones(len(self), bool) if self.reward is None else ~np.isnan(self.reward)
        return known if self.weight is None else known & (self.weight > 0)

    def take(self, rows: Any) -> "Sample":
        rows = np.arange(len(self))[rows]
        reward = None if self.reward is None else self.reward[rows]
        weight = None if self.weight is None else self.weight[rows] / self.weight[rows].mean()
        clusters = None if self.clusters is None else self.clusters[rows]
        X = self.X.take(rows, axis=0)
        return Sample(X, self.arm[rows], self.arms, reward, weight, clusters, self.seed)

    def thinned(self, cases: int) -> "Sample":
        """About this many cases at most, with every arm among them."""
        if len(self) <= cases:
            return self
        order = np.random.default_rng(self.seed).permutation(len(self))
        firsts = np.unique(self.arm, return_index=True)[1]
        return self.take(np.union1d(order[:cases], firsts))

    @cached_property
    def parts(self) -> "tuple[Sample, Sample] | None":
        """Four fifths to fit on and one to validate on, if both can hold every arm."""
        held = fold_numbers(self.arm, self.clusters, 5, self.seed) == 0
        counts = np.bincount(2 * self.arm + held, minlength=2 * self.arms)
        if len(self) < _MIN_VALIDATED or not counts.all():
            return None
        return self.take(~held), self.take(held)

    def residuals(self, model: Model) -> Floats:
        """(cases, arms): the model's errors. A reward's error stands under the case's own arm."""
        took = np.eye(self.arms)[self.arm]
        if self.reward is None:
            return took - model(self.X)
        return took * (self.reward[:, None] - model(self.X))

    def __len__(self) -> int:
        return len(self.arm)


def shares(sample: Sample) -> Model:
    """Each arm's share of the cases, whatever the case."""
    totals = np.bincount(sample.arm, sample.weight, sample.arms)
    return lambda X: np.tile(totals / totals.sum(), (len(X), 1))


def with_arm(X: Floats, arm: Any, arms: int) -> Floats:
    """`X` with an indicator for each arm."""
    return np.column_stack([X, np.broadcast_to(np.eye(arms, dtype=X.dtype)[arm], (len(X), arms))])


def by_arm(regressor: Any, arms: int) -> Model:
    """The model made of a regressor that was fitted `with_arm`."""
    return lambda X: np.column_stack([regressor.predict(with_arm(X, a, arms)) for a in range(arms)])
