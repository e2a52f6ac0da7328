"""Cases that share a level, and tests of whether they share more than that.

A level is a value of a column, or a stretch of consecutive cases. Each test sums products over the
pairs of cases within a level, which average zero if the level tells nothing.
"""

from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions


class Grouping:
    """`codes` number each case's level from 0. Values are (cases, k) arrays, tested by column."""

    def __init__(self, codes: Positions) -> None:
        self.codes = codes
        self.sizes = np.bincount(codes)

    @classmethod
    def of(cls, values: Any) -> "Grouping":
        """A level for each distinct value, and one for the gaps."""
        return cls(pd.factorize(values, use_na_sentinel=False)[0])

    def sums(self, values: Floats) -> Floats:
        """(levels, k)"""
        return np.column_stack([np.bincount(self.codes, column) for column in values.T])

    def of_others(self, values: Floats) -> Floats:
        """Per case, the sum over the other cases of its level."""
        return self.sums(values)[self.codes] - values

    def mean_of_others(self, values: Floats, weight: Floats) -> Floats:
        """Per case, their weighted mean; NaN where they weigh nothing."""
        shape = np.broadcast_shapes(values.shape, weight.shape)
        peers = self.of_others((weight > 0).astype(float)) > 0.5
        totals, mass = self.of_others(weight * values), self.of_others(weight)
        return np.divide(totals, mass, out=np.full(shape, np.nan), where=peers & (mass > 0))

    def merged(
        self, clusters: Positions | None, *values: Floats
    ) -> "tuple[Grouping, list[Floats]]":
        """The levels and the values, with a cluster's cases in a level as one case."""
        if clusters is None:
            return self, list(values)
        cells = Grouping.of(self.codes.astype(np.int64) * (clusters.max() + 1) + clusters)
        codes = np.empty(len(cells.sizes), np.intp)
        codes[cells.codes] = self.codes
        return Grouping(codes), [cells.sums(each) for each in values]

    def sharing(self, values: Floats) -> Floats:
        """In standard errors, how much more alike these centred values are within the levels.

        With few levels the sum is a chi-square, which Wilson and Hilferty's root makes normal.
        """
        squared = values * values
        squares = self.sums(squared)
        excess = (self.sums(values) ** 2 - squares).sum(axis=0)
        variances = np.maximum(squares**2 - self.sums(squared * squared), 0)
        z = _ratio(excess, np.sqrt(2 * variances.sum(axis=0)))
        freedom = np.maximum(
            _ratio(variances.sum(axis=0) ** 3, (variances**1.5).sum(axis=0) ** 2), 1
        )
        spread = np.sqrt(2 / (9 * freedom))
        return (np.cbrt(1 + 3 * spread * z) - 1 + spread**2) / spread

    def covarying(self, first: Floats, second: Floats) -> Floats:
        """In standard errors, how far the levels of two centred values rise and fall together.

        The larger of two variances makes it a valid test if either value ignores the level.
        """
        forth, back = first * self.of_others(second), second * self.of_others(first)
        variance = np.maximum((forth**2).sum(axis=0), (back**2).sum(axis=0))
        return np.abs(_ratio(forth.sum(axis=0), np.sqrt(variance)))


def standardised(values: Floats, weight: Floats) -> Floats:
    """(cases, k) values, centred and weighted, at a size whose fourth power is safe."""
    weighted = weight[:, None] * (values - np.average(values, axis=0, weights=weight))
    return _ratio(weighted, np.abs(weighted).max(axis=0))


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
