"""One model from several, by weights that are fitted to their out-of-fold predictions."""

import warnings

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from lcp_mip.core.arrays import Floats
from lcp_mip.scoring.models.sample import Model, Sample, shares


def blend_weights(predicted: Floats, sample: Sample) -> Floats:
    """The convex weights with the least loss, as in a super learner.

    `predicted` is (cases, models): each model's prediction for the case's own arm.
    """
    count = predicted.shape[1]
    even = np.full(count, 1 / count)
    if count == 1:
        return even
    weight = np.ones(len(sample)) if sample.weight is None else sample.weight
    weight = weight / weight.mean() / np.sqrt(len(sample))  # puts the loss's noise near 1
    if sample.reward is None:
        predicted = np.maximum(predicted, 1e-6)
    else:
        predicted = predicted - sample.reward[:, None]
        predicted /= np.abs(predicted).mean() or 1.0

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        mixed = predicted @ weights
        if sample.reward is None:
            return -weight @ np.log(mixed), -(weight / mixed) @ predicted
        return weight @ mixed**2, 2 * (weight * mixed) @ predicted

    convex = {
        "bounds": [(0, 1)] * count,
        "constraints": {"type": "eq", "fun": lambda w: sum(w) - 1},
    }
    with warnings.catch_warnings():  # older SciPy warns when a step rounds past a bound
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        weights = minimize(loss_and_gradient, even, jac=True, method="SLSQP", **convex).x
    weights = np.round(np.maximum(weights, 0), 2)
    return weights / weights.sum()


def calibration(propensity: Floats, sample: Sample) -> Model:
    """Stretches or shrinks propensities about the arms' shares, by one power fitted to `sample`.

    Penalties and early stopping leave a model too near the shares, and overfitting too far from
    them. Either biases Γ wherever the reward model is wrong. `propensity` must be out of fold.
    """
    plain = np.maximum(shares(sample)(sample.X[:1]), 1e-12)

    def stretched(propensity: Floats, power: float) -> Floats:
        odds = plain * (np.maximum(propensity, 1e-12) / plain) ** power
        return odds / odds.sum(axis=1, keepdims=True)

    def loss(power: float) -> float:
        taken = stretched(propensity, power)[np.arange(len(sample)), sample.arm]
        return -float(np.average(np.log(np.maximum(taken, 1e-6)), weights=sample.weight))

    best = minimize_scalar(loss, bounds=(0, 1.5), options={"xatol": 0.01}).x
    return lambda propensity: stretched(propensity, best)
