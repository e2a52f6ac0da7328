"""Scores for the worst case of the marginal sensitivity model (Tan 2006).

Something unrecorded multiplies or divides the odds of an action by up to Λ. The cases that did not
get the action may then fare worse under it than similar cases that did. For any q(x), they fall
short by at most the mean, over those that did, of

    D = (1 - 1/Λ)·max(Y - q, 0) + (Λ - 1)·max(q - Y, 0),

and this is sharp where q is the 1/(1 + Λ) quantile of Y. With d(x) a model of D's mean, I marking
the cases that got the action and e its propensity, the doubly robust score is lowered by

    (1 - I)·d + I·(1 - e)/e·(D - d).

That is the lower score of Dorn, Guo and Kallus. A wrong q only makes it more cautious, and
it stays a bound if either e, or both d and the reward model, are right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats

_GROUP_CASES, _GROUPS = 100, 10  # a quantile of fewer cases would be mostly noise


@dataclass(frozen=True, eq=False)
class Forecast:
    """Per case, one action's predicted reward, and the expected size of its error."""

    centre: Floats
    spread: Floats

    def take(self, rows: Any) -> "Forecast":
        return Forecast(self.centre[rows], self.spread[rows])


def shortfall(reward: Floats, quantile: Floats, strength: float) -> Floats:
    """D."""
    above = reward - quantile
    return np.where(above > 0, 1 - 1 / strength, 1 - strength) * above


def lowering(
    estimator: str,
    took: NDArray[np.bool_],
    propensity: Floats,
    recorded: Floats,
    observed: Floats,
    expected: Floats,
) -> Floats:
    """By how much an action's score falls, given I, e, the chance of a recorded reward, D and d."""
    if estimator == "dm":
        return (1 - propensity) * expected
    if estimator == "ips":
        expected = np.zeros_like(expected)
    correction = (1 - propensity) / propensity * np.nan_to_num(observed - expected) / recorded
    return np.where(took, correction, expected)


def fit_shortfall(
    forecast: Forecast, reward: Floats, weight: Floats, strength: float
) -> Callable[[Forecast], tuple[Floats, Floats]]:
    """A function that gives q and d, fitted on cases that got the action.

    Cases are grouped by their predicted reward. In each group, q is either one constant, which
    suits rewards of few values, or the prediction shifted by a multiple of its spread. It takes a
    few sorts and no learner, so another strength costs little.
    """
    count = int(np.clip(len(reward) // _GROUP_CASES, 1, _GROUPS))
    inner = np.quantile(forecast.centre, np.arange(1, count) / count, method="higher")
    edges = np.unique(inner[inner > forecast.centre.min()])
    group = np.searchsorted(edges, forecast.centre, side="right")
    constant, shift, scale = np.zeros((3, len(edges) + 1))
    shifted = np.zeros(len(edges) + 1, dtype=bool)
    for k in range(len(edges) + 1):
        own, y, mass = forecast.take(group == k), reward[group == k], weight[group == k]
        constant[k] = _quantile(y, mass, strength)
        shift[k] = _quantile((y - own.centre) / own.spread, mass * own.spread, strength)
        candidates = constant[k], own.centre + shift[k] * own.spread
        losses = [mass @ shortfall(y, q, strength) for q in candidates]
        shifted[k], scale[k] = losses[1] < losses[0], min(losses) / (mass @ own.spread)

    def predict(new: Forecast) -> tuple[Floats, Floats]:
        k = np.searchsorted(edges, new.centre, side="right")
        quantile = np.where(shifted[k], new.centre + shift[k] * new.spread, constant[k])
        return np.clip(quantile, reward.min(), reward.max()), scale[k] * new.spread

    return predict


def least_shortfall(reward: Floats, predicted: Floats, weight: Floats, strength: float) -> Floats:
    """D, with q fitted on these very cases: the sharpest bound for decisions that are fixed."""
    forecast = Forecast(predicted, np.ones_like(predicted))
    quantile, _ = fit_shortfall(forecast, reward, weight, strength)(forecast)
    return shortfall(reward, quantile, strength)


def _quantile(values: Floats, weight: Floats, strength: float) -> float:
    return float(np.quantile(values, 1 / (1 + strength), weights=weight, method="inverted_cdf"))
