"""How much hidden confounding would erase a gain: the marginal sensitivity model (Tan 2006).

Under Λ, something unrecorded multiplies or divides the odds of a choice by up to Λ. The cases that
did not get an arm may then fare worse under it than similar cases that did. For any q(x), the
shortfall is at most the mean, over those that did, of

    (1 - 1/Λ)·max(Y - q, 0) + (Λ - 1)·max(q - Y, 0),

and that bound is sharp at the 1/(Λ + 1) quantile of Y (Dorn and Guo 2023).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.instance import Instance
from lcp_mip.validation.fitting.fitted import Sensitivity
from lcp_mip.validation.intervals import Estimate, estimate

MAX_LAMBDA = 100.0
_GROUP_CASES, _GROUPS = 100, 10  # a quantile of fewer cases would flatter the bound


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The `rows` whose logged arm stands in for cases that a rule would give that arm.

    Per row: its reward, the reward model's prediction, and the `odds` against its arm, which is
    how many other cases it speaks for. Negated rewards and predictions bound a rival from above.
    """

    rows: NDArray[np.intp]
    reward: Floats
    predicted: Floats
    odds: Floats


def sensitivity(gains: Floats, witnesses: Sequence[Witnesses], instance: Instance) -> Sensitivity:
    """The least Λ at which the lower bound on the mean of `gains`, or its interval, reaches 0."""

    def bound(strength: float) -> Estimate:
        return lower_bound(gains, witnesses, instance, strength)

    return Sensitivity(
        _first_zero(lambda strength: bound(strength).value),
        _first_zero(lambda strength: bound(strength).low or 0.0),
    )


def lower_bound(
    gains: Floats, witnesses: Sequence[Witnesses], instance: Instance, strength: float
) -> Estimate:
    """The least mean gain that confounding of this strength allows."""
    lowered = gains.copy()
    for group in witnesses:
        weight = group.odds * instance.weight[group.rows]
        count = int(np.clip(len(weight) // _GROUP_CASES, 1, _GROUPS))
        for alike in np.array_split(np.argsort(group.predicted, kind="stable"), count):
            if weight[alike].any():
                # Any q is valid. A constant suits few-valued rewards, a shifted prediction others.
                reward, mass = group.reward[alike], weight[alike]
                losses = [
                    _shortfall(values, mass, strength)
                    for values in (reward, reward - group.predicted[alike])
                ]
                lowered[group.rows[alike]] -= group.odds[alike] * min(losses, key=mass.dot)
    return estimate(lowered, instance)


def _shortfall(values: Floats, weight: Floats, strength: float) -> Floats:
    above = values - np.quantile(values, 1 / (strength + 1), weights=weight, method="inverted_cdf")
    return np.where(above > 0, 1 - 1 / strength, 1 - strength) * above


def _first_zero(falling: Callable[[float], float]) -> float | None:
    low, high = 1.0, MAX_LAMBDA
    if falling(high) > 0:
        return None
    while high > 1.002 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return low
