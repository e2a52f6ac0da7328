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

import numpy as np

from lcp_mip.core.arrays import Floats, Mask

_GROUP_CASES, _GROUPS = 100, 10  # a quantile of fewer cases would be mostly noise
_ENOUGH = 30_000  # cases to fit q on


def shortfall(reward: Floats, quantile: Floats, strength: float) -> Floats:
    """D."""
    above = reward - quantile
    return np.where(above > 0, 1 - 1 / strength, 1 - strength) * above


def lowering(
    estimator: str,
    took: Mask,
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
    centre: Floats, spread: Floats, reward: Floats, weight: Floats, strength: float
) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
    """A function that gives q and d, fitted on cases that got the action.

    Cases are grouped by their predicted reward, the `centre`. In each group, q is either one
    constant, which suits rewards of few values, or the centre shifted by a multiple of its expected
    error, `spread`. It takes a few sorts and no learner, so another strength costs little.
    """
    count = int(np.clip(len(reward) // _GROUP_CASES, 1, _GROUPS))
    inner = np.quantile(centre, np.arange(1, count) / count, method="higher")
    edges = np.unique(inner[inner > centre.min()])
    group = np.searchsorted(edges, centre, side="right")
    constant, shift, scale = np.zeros((3, len(edges) + 1))
    shifted = np.zeros(len(edges) + 1, dtype=bool)
    for k in range(len(edges) + 1):
        middle, size, y, mass = (each[group == k] for each in (centre, spread, reward, weight))
        constant[k] = _quantile(y, mass, strength)
        shift[k] = _quantile((y - middle) / size, mass * size, strength)
        candidates = constant[k], middle + shift[k] * size
        losses = [mass @ shortfall(y, q, strength) for q in candidates]
        shifted[k], scale[k] = losses[1] < losses[0], min(losses) / (mass @ size)

    def predict(centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        k = np.searchsorted(edges, centre, side="right")
        quantile = np.where(shifted[k], centre + shift[k] * spread, constant[k])
        return np.clip(quantile, reward.min(), reward.max()), scale[k] * spread

    return predict


def least_shortfall(reward: Floats, predicted: Floats, weight: Floats, strength: float) -> Floats:
    """D, with q fitted on these very cases: the sharpest bound for decisions that are fixed."""
    spread, some = np.ones_like(predicted), slice(0, None, len(reward) // _ENOUGH + 1)
    predict = fit_shortfall(predicted[some], spread[some], reward[some], weight[some], strength)
    return shortfall(reward, predict(predicted, spread)[0], strength)


def _quantile(values: Floats, weight: Floats, strength: float) -> float:
    return float(np.quantile(values, 1 / (1 + strength), weights=weight, method="inverted_cdf"))
