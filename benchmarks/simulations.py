"""Simulated logs on which any team's true gain is known, for honesty.py and regret.py.

Six features are uniform from -1 to 1. The reward is x2 + x3², plus the effect if treated, plus
standard normal noise. Humans treat more often as x2 rises, so the raw comparison is confounded.
This file needs only NumPy and pandas, so that a peer can run it in an environment of its own.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

NO_GAIN = ("null", "heavy", "habit")
GAIN = ("step", "slant", "xor", "subgroup", "expert", "binary", "clustered")


class Cases(NamedTuple):
    """`effect` is what treating adds to the mean reward, and `choice` how likely humans are to."""

    features: pd.DataFrame
    effect: np.ndarray
    choice: np.ndarray
    log: pd.DataFrame

    def gain(self, treated: np.ndarray) -> float:
        """The true gain over the humans. `treated` is NaN where a human decides."""
        return float(np.nan_to_num((treated - self.choice) * self.effect).mean())

    @property
    def best_gain(self) -> float:
        return self.gain(self.effect > 0)


def cases_of(model: str, count: int, seed: int) -> Cases:
    rng = np.random.default_rng([seed, count])
    X = rng.uniform(-1, 1, (count, 6))
    x0, x1, x2, x3, x4, x5 = X.T
    base, choice, noise = x2 + x3**2, 0.5 + 0.25 * x2, rng.normal(size=count)
    effect, more = np.zeros(count), {}
    match model:
        case "heavy":  # no action matters, few are treated, and the noise is log-normal
            choice, noise = 0.1 + 0.08 * x2, np.exp(noise)
        case "habit":  # no action matters, and a quarter of the cases are never treated
            choice = np.where(x0 > 0.5, 0, choice)
        case "step":
            effect = np.where(x0 > -0.3, 0.25, -0.25)
        case "slant":
            effect = 0.3 * (x0 + x1 - x4)
        case "xor":
            effect = 0.5 * np.sign(x0 * x1)
        case "subgroup":
            effect = np.where((x0 > 0.3) & (x5 > 0), 0.8, -0.15)
        case "expert":  # where x0 > 0.2, humans follow a slanted rule nine times in ten
            hard, total = x0 > 0.2, x1 + x2 + x3 + x4
            effect = np.sign(np.where(hard, total, x1))
            choice = np.where(hard, np.where(total > 0, 0.9, 0.1), choice)
        case "binary":  # the reward is 0 or 1
            base, effect = 0.6 + 0.2 * x2, 0.12 * np.sign(x1)
        case "clustered":  # with weights, in clusters of ten that share part of their effect
            cluster = np.arange(count) // 10
            effect = 0.4 * np.sign(x1) + 0.5 * rng.normal(size=count)[cluster]
            more = {"case:cluster": cluster, "case:weight": rng.uniform(0.2, 1.8, count)}
    treated = (rng.random(count) < choice).astype(int)
    mean = base + treated * effect
    reward = (rng.random(count) < mean).astype(int) if model == "binary" else mean + noise
    features = pd.DataFrame(X).add_prefix("x")
    if model == "clustered":  # a new case's cluster is new too, so its part averages out
        effect = 0.4 * np.sign(x1)
    return Cases(features, effect, choice, features.assign(action=treated, reward=reward, **more))


def fresh_cases(model: str) -> Cases:
    return cases_of(model, 10_000, 0)
