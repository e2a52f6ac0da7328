"""Moving a regression's slopes towards better decisions, as the paper's gradient method does.

Least squares listens to all cases alike. Where the reward jumps at the boundary, the cases near it
say more, and the soft value of the decisions listens to those.
"""

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.scorecard import lead

_SOFTNESS = 0.2  # of the mean lead
_ITERATIONS = 50


def ascent(
    terms: Floats, totals: Floats, rewards: Floats, weight: Floats, boldness: float
) -> Floats:
    """(terms, options): what to add to the effects of these terms, which give the `totals`.

    The terms are orthonormal, so a move costs its square in standard errors of the regression. The
    soft value counts `boldness` times beside that. All arrays have a column for each case.
    """
    from scipy.optimize import minimize  # slow to load

    noise = np.sqrt(np.average((rewards - totals) ** 2, axis=1, weights=weight).mean())
    softness = _SOFTNESS * np.average(lead(totals, None), weights=weight)
    shape = len(terms), len(totals)
    if not (noise > 0 and softness > 0):
        return np.zeros(shape)

    def loss(flat: Floats) -> tuple[float, Floats]:
        moved = (totals + noise * flat.reshape(shape).T @ terms) / softness
        chances = np.exp(moved - moved.max(axis=0))
        chances /= chances.sum(axis=0)
        earned = (chances * rewards).sum(axis=0)
        slope = terms @ (weight * chances * (rewards - earned)).T * (boldness / noise)
        value = weight @ earned * boldness * softness / noise**2
        return flat @ flat / 2 - value, flat - slope.ravel()

    start, limits = np.zeros(shape).ravel(), {"maxiter": _ITERATIONS}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=limits)
    return noise * found.x.reshape(shape)
