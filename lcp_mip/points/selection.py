"""Ridge regression that takes in one term at a time, and pairs of tests that may join it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.points.signs import Signs

Floats32 = NDArray[np.float32]
_TIE = 1e-4  # relative; terms that differ by less are one, and the first is taken


class Moments(NamedTuple):
    """Weighted sums about the means: `gram` is (terms, terms), and `cross` (terms, options)."""

    gram: Floats
    cross: Floats


class Path(NamedTuple):
    """The terms in their `order` of entry, made orthogonal by the upper triangle `mixing`.

    Each orthogonal term has its `effects` on the options, whatever enters after it.
    """

    order: Positions
    mixing: Floats
    effects: Floats

    def slopes(self, size: int) -> Floats:
        """(size, options): the ridge solution on the first so many terms."""
        return self.mixing[:size, :size] @ self.effects[:size]


def forward_path(
    moments: Moments, penalty: Floats, toll: Floats, size: int, signs: Signs | None = None
) -> Path:
    """Each step takes the term that lowers the penalised squares most, less its `toll`.

    It is a pivoted Cholesky factorisation, and costs O(terms × size²). A term gains only by
    what its `signs` allow.
    """
    size = min(size, int(np.isfinite(toll).sum()))
    factor, effects = np.zeros((size, len(penalty))), np.zeros((size, moments.cross.shape[1]))
    left, cross, toll = moments.gram.diagonal() + penalty, moments.cross.copy(), toll.copy()
    order = np.zeros(size, np.intp)
    for step in range(size):
        usable = signs.nearest(cross) if signs else cross
        gains = np.einsum("ij,ij->i", usable, usable) / np.maximum(left, penalty) - toll
        best = gains.max()
        order[step] = term = (gains >= best - _TIE * abs(best)).argmax()
        column = moments.gram[term] - factor[:step, term] @ factor[:step]
        column[term] = pivot = max(left[term], penalty[term])
        factor[step], effects[step] = column / np.sqrt(pivot), cross[term] / np.sqrt(pivot)
        cross -= factor[step, :, None] * effects[step]
        left -= factor[step] ** 2
        toll[term] = np.inf
    return Path(order, np.linalg.inv(np.triu(factor[:, order])).astype(float), effects)


def strongest_pairs(
    tests: Floats32, features: Positions, weight: Floats32, residual: Floats32, count: int
) -> tuple[Positions, Positions]:
    """The pairs of tests, on two features, whose product explains most of the residual.

    `tests` is (tests, cases) and centred; `residual` is (options, cases) and weighted.
    """
    strength = sum(np.square((tests * option) @ tests.T) for option in residual)
    squares = np.square(tests) * np.sqrt(weight)
    strength = np.where(features[:, None] < features, strength / (squares @ squares.T + 1), 0)
    best = largest(strength.ravel(), count)
    first, second = np.unravel_index(best[strength.flat[best] > 0], strength.shape)
    return first, second


def largest(figures: NDArray[np.floating], count: int) -> Positions:
    """The positions of that many of the largest, rising."""
    if count >= len(figures):
        return np.arange(len(figures))
    return np.sort(np.argpartition(-figures, count)[:count])
