"""The cases that one model is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.scoring.folds import fold_numbers

Model = Callable[[Any], Floats]

_MIN_VALIDATED = 100  # fewer cases cannot spare a validation set
_BLOCK = 12_500  # cases


@dataclass(frozen=True, eq=False)
class Sample:
    """Training cases, among which every arm occurs.

    `X` is a matrix, or a frame for a user's model. `reward` is None for a propensity model, and
    `weight` is None where all cases weigh the same. The models of a large log are made in quicker
    ways.
    """

    X: Any
    arm: Positions
    arms: int
    reward: Floats | None
    weight: Floats | None
    clusters: Positions | None
    seed: int
    of_large_log: bool = False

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
        return replace(
            self, X=X, arm=self.arm[rows], reward=reward, weight=weight, clusters=clusters
        )

    def thinned(self, cases: int) -> "Sample":
        """About this many cases at most, with every arm among them."""
        if len(self) <= cases:
            return self
        order = np.random.default_rng(self.seed).permutation(len(self))
        firsts = pd.Series(self.arm).drop_duplicates().index
        return self.take(np.union1d(order[:cases], firsts))

    @cached_property
    def held(self) -> Mask | None:
        """A fifth of the cases to validate on, if both they and the rest can hold every arm."""
        held = fold_numbers(self.arm, self.clusters, 5, self.seed) == 0
        counts = np.bincount(2 * self.arm + held, minlength=2 * self.arms)
        return held if len(self) >= _MIN_VALIDATED and counts.all() else None

    def residuals(self, model: Model) -> Floats:
        """(cases, arms): the model's errors. A reward's error stands under the case's own arm."""
        took = np.eye(self.arms)[self.arm]
        if self.reward is None:
            return took - model(self.X)
        return took * (self.reward[:, None] - model(self.X))

    def __len__(self) -> int:
        return len(self.arm)


def blocks(rows: Positions, most: int = _BLOCK) -> list[Positions]:
    """These rows in even parts. By default, a part's inputs fit in the processor's cache."""
    return np.array_split(rows, max(-(-len(rows) // most), 1))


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
