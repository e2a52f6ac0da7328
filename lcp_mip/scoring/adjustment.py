"""Corrects the two models' predictions by what the other cases of the same level did and earned.

The reward gets the plain mean of the others' errors. Shrinking that mean would predict better, but
would leave a part of the confounding in every score. The propensity is shrunk, since scores divide
by it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.scoring.groupings import Grouping

_PRIOR_CASES = 2.0 ** np.arange(-1, 12)  # how many of a level's cases the model's word is worth
_BY_ARM = 0.02  # the significance at which each arm gets its own effect of the level


@dataclass(frozen=True, eq=False)
class Observed:
    """Each case's `arm`, and its `reward`: NaN if missing, or if the arm's is not `estimated`."""

    arm: Positions
    estimated: Mask
    reward: Floats
    weight: Floats

    @cached_property
    def took(self) -> Floats:
        """(cases, arms)"""
        return np.eye(len(self.estimated))[self.arm]

    @cached_property
    def usable(self) -> Mask:
        return ~np.isnan(self.reward) & (self.weight > 0)

    @property
    def tested(self) -> Positions:
        """The arms to test. Of two, one says all."""
        arms = np.flatnonzero(self.estimated)
        return arms[:1] if len(self.estimated) == 2 else arms

    def errors(self, mean: Floats) -> Floats:
        """(cases, 1): the reward less its prediction, or 0 where there is none."""
        predicted = mean[np.arange(len(mean)), self.arm]
        return np.where(self.usable, self.reward - predicted, 0.0)[:, None]


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`alone` is, by arm, the share of cases whose level has no other to tell of the reward.

    If `by_arm` is set, only the cases of the same arm do.
    """

    levels: Grouping
    propensity: Floats
    by_arm: bool
    alone: Floats

    def applied(self, seen: Observed, mean: Floats) -> Floats:
        """A model's (cases, arms) predictions of this outcome, corrected."""
        weight, mean = (seen.weight * seen.usable)[:, None], mean + _shifts(self.levels, seen, mean)
        errors = seen.errors(mean)
        offsets = np.nan_to_num(self.levels.mean_of_others(errors, weight))
        if self.by_arm:
            own = self.levels.mean_of_others(errors, weight * seen.took)
            offsets = np.where(np.isnan(own), offsets, own)
        return mean + offsets


def by_level(levels: Grouping, seen: Observed, propensity: Floats, mean: Floats) -> Adjustment:
    by_arm = _differs_by_arm(levels, seen, seen.errors(mean + _shifts(levels, seen, mean)))
    witnesses = seen.usable[:, None] * (seen.took if by_arm else np.ones_like(seen.took))
    alone = np.average(levels.of_others(witnesses) < 0.5, axis=0, weights=seen.weight)
    return Adjustment(levels, _shrunk(levels, seen, propensity), by_arm, alone)


def _differs_by_arm(levels: Grouping, seen: Observed, errors: Floats) -> bool:
    """Whether a level's effect on the reward depends on the arm, by the F-test for interaction."""
    errors = errors[seen.usable]

    def left_by(codes: Positions) -> tuple[float, int]:
        """The sum of squares within these groups, and its degrees of freedom."""
        groups = Grouping.of(codes[seen.usable])
        means = groups.sums(errors)[:, 0] / groups.sizes
        return float(((errors[:, 0] - means[groups.codes]) ** 2).sum()), len(errors) - len(means)

    shared, freedom = left_by(levels.codes)
    own, left = left_by(levels.codes * len(seen.estimated) + seen.arm)
    if not 0 < left < freedom or not own:
        return False
    ratio = (shared - own) / (freedom - left) / (own / left)
    return bool(fdtrc(freedom - left, left, ratio) < _BY_ARM)


def _shrunk(levels: Grouping, seen: Observed, propensity: Floats) -> Floats:
    """Each arm's propensity, times how much more often than predicted the others took it."""
    weight = (seen.weight / seen.weight.mean())[:, None]
    took, expected = levels.of_others(weight * seen.took), levels.of_others(weight * propensity)
    shares = np.maximum((weight * seen.took).mean(axis=0), 1e-12)

    def posterior(prior_cases: float) -> Floats:
        prior = prior_cases * shares
        odds = propensity * (prior + np.maximum(took, 0)) / (prior + np.maximum(expected, 0))
        return odds / odds.sum(axis=1, keepdims=True)

    def likelihood(chances: Floats) -> float:
        return float(seen.weight @ np.log(np.maximum((chances * seen.took).sum(axis=1), 1e-6)))

    return max(map(posterior, _PRIOR_CASES), key=likelihood)


def _shifts(levels: Grouping, seen: Observed, mean: Floats) -> Floats:
    """By arm, what to add to its predictions. The model took the levels' effects for the arms'."""
    weight = (seen.weight * seen.usable)[:, None]

    def within(values: Floats) -> Floats:
        return np.sqrt(weight) * np.nan_to_num(values - levels.mean_of_others(values, weight))

    shifts = np.linalg.lstsq(within(seen.took), within(seen.errors(mean)), rcond=1e-8)[0][:, 0]
    return shifts - np.average(shifts[seen.arm], weights=weight[:, 0])
