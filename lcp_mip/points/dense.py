"""A regression on all terms at once, for a scorecard to copy.

Where many terms each matter a little, picking them on noisy rewards mostly picks the lucky ones.
Picking those that best copy a dense fit does not.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.points.selection import Floats32, Moments

_STRAIGHT = 0.5  # the spread of log odds below which chances are about linear in them
_ITERATIONS = 20


class Link(NamedTuple):
    """From (options, cases) totals to rewards that add up to 0, and are at least `-floor`."""

    floor: float = np.inf

    def __call__(self, totals: Floats) -> Floats:
        if self.floor == np.inf:
            return totals
        odds = np.exp((totals - totals.max(axis=0)) / self.floor)
        return self.floor * (len(totals) * odds / odds.sum(axis=0) - 1)


class Dense(NamedTuple):
    """`slopes` is (terms, options), and `level` the totals at the terms' means."""

    slopes: Floats
    level: Floats
    link: Link


def dense_fit(
    moments: Moments,
    penalty: Floats,
    terms: Callable[[], Floats32],
    target: Floats,
    weight: Floats,
) -> Dense:
    """Ridge regression; or logistic, where its fit comes near the least reward, as with labels.

    `terms` gives the centred (terms, cases), and `target` is (options, cases).
    """
    from scipy.linalg import solve_triangular  # slow to load
    from scipy.optimize import minimize

    level, mass = target @ weight / weight.sum(), weight.sum()
    root = np.linalg.cholesky(moments.gram + np.diag(penalty))
    effects = solve_triangular(root, moments.cross, lower=True)
    link = Link(-float(target[:, weight > 0].min()))
    if np.square(effects).sum() <= (_STRAIGHT * link.floor) ** 2 * mass:
        return Dense(solve_triangular(root.T, effects), level, Link())
    values, unmixed = terms(), np.linalg.inv(root).T

    def unpacked(flat: Floats) -> tuple[Floats, Floats]:
        """The slopes and the level. `flat` is on orthonormal terms, where few steps are needed."""
        own = flat.reshape(-1, len(target))
        return unmixed @ own[:-1], own[-1] / np.sqrt(mass)

    def loss(flat: Floats) -> tuple[float, Floats]:
        slopes, start = unpacked(flat)
        totals = start[:, None] + slopes.T.astype(np.float32) @ values
        odds = np.logaddexp.reduce(totals / link.floor, axis=0) * len(target) * link.floor**2
        value = weight @ (odds - (totals * (target + link.floor)).sum(axis=0))
        errors, shrunk = weight * (link(totals) - target), penalty[:, None] * slopes
        pull = unmixed.T @ (values @ errors.T.astype(np.float32) + shrunk)
        slope = np.vstack([pull, errors.sum(axis=1) / np.sqrt(mass)])
        return value + (shrunk * slopes).sum() / 2, slope.ravel()

    start, limits = np.vstack([effects, level * np.sqrt(mass)]).ravel(), {"maxiter": _ITERATIONS}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=limits)
    return Dense(*unpacked(found.x), link)
