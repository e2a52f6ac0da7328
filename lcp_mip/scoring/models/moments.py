"""The ridge regression of `smooth.line` from sums of products, for a log with many cases."""

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.scoring.models.sample import Model, Sample, blocks


def ridge_by_moments(
    sample: Sample, standard: Model, penalties: Floats, fewest: int
) -> tuple[Floats, Floats]:
    """Each arm's slopes and intercept. An arm with under `fewest` cases has the shared slopes."""
    counts = np.bincount(sample.arm)
    sums = np.array([_products(sample, standard, a) for a in range(sample.arms)])
    means = sums[:, 0, 1:] / sums[:, :1, 0]
    centred = sums[:, 1:, 1:] - sums[:, 1:, :1] * means[:, None, :]
    shared = _slopes(centred.sum(axis=0), len(sample), penalties)
    to_errors = np.eye(len(shared) + 1)  # replaces the reward by what the shared slopes leave
    to_errors[:-1, -1] = -shared
    slopes = np.tile(shared, (sample.arms, 1))
    for a in np.flatnonzero(counts >= fewest):
        slopes[a] += _slopes(to_errors.T @ centred[a] @ to_errors, counts[a], penalties)
    return slopes, means[:, -1] - (means[:, :-1] * slopes).sum(axis=1)


def _products(sample: Sample, standard: Model, arm: int) -> Floats:
    """Over the arm's cases, the weighted products of a one, the inputs and the reward."""
    assert sample.reward is not None
    total = np.zeros((sample.X.shape[1] + 2,) * 2)
    for rows in blocks(np.flatnonzero(sample.arm == arm)):
        inputs = standard(sample.X.take(rows, axis=0))
        terms = np.column_stack([np.ones(len(rows)), inputs, sample.reward[rows]])
        if sample.weight is not None:
            terms *= np.sqrt(sample.weight[rows, None])
        total += terms.T @ terms
    return total


def _slopes(products: Floats, cases: int, penalties: Floats) -> Floats:
    """At the penalty that generalised cross-validation prefers. The target comes last."""
    variances, axes = np.linalg.eigh(products[:-1, :-1])
    pulls = axes.T @ products[:-1, -1]
    slopes = pulls / (variances + penalties[:, None])
    squares = products[-1, -1] - 2 * slopes @ pulls + slopes**2 @ variances
    freedom = cases - (variances / (variances + penalties[:, None])).sum(axis=1)
    return axes @ slopes[np.argmin(squares / freedom**2)]
