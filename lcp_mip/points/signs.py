"""Slopes for a monotone scorecard, whose lines must give some options the most or the fewest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, Positions

_SWEEPS = 50


class Signs(NamedTuple):
    """(terms, options): those that must have a term's `highest` slope, and its `lowest`."""

    highest: Mask
    lowest: Mask

    @classmethod
    def of(cls, favoured: Sequence[tuple[set[int], set[int]]], options: int) -> "Signs":
        masks = np.zeros((2, len(favoured), options), bool)
        for term, both in enumerate(favoured):
            for mask, own in zip(masks, both, strict=True):
                mask[term, list(own)] = True
        return cls(*masks)

    def take(self, terms: Positions | slice) -> "Signs":
        return Signs(self.highest[terms], self.lowest[terms])

    def nearest(self, slopes: Floats) -> Floats:
        """Term by term, the nearest slopes that keep the signs."""
        bound = (self.highest | self.lowest).any(axis=1)
        own, highest, lowest = slopes[bound], self.highest[bound], self.lowest[bound]
        top, bottom = _pooled(own, highest, lowest), -_pooled(-own, lowest, highest)
        kept = np.where(highest, top, np.where(lowest, bottom, own.clip(bottom, top)))
        flat = (top < bottom) | (highest & lowest).any(axis=1, keepdims=True)
        slopes = slopes.copy()
        slopes[bound] = np.where(flat, own.mean(axis=1, keepdims=True), kept)
        return slopes

    def closest_fit(self, slopes: Floats, gram: Floats) -> Floats:
        """The slopes that keep the signs and change the totals least, by coordinate descent."""
        kept = self.nearest(slopes)
        for _ in range(0 if np.array_equal(kept, slopes) else _SWEEPS):
            for term, row in enumerate(gram):
                own = slice(term, term + 1)
                kept[own] += row @ (slopes - kept) / row[term]
                if self.highest[term].any() or self.lowest[term].any():
                    kept[own] = self.take(own).nearest(kept[own])
        return kept


def _pooled(slopes: Floats, first: Mask, last: Mask) -> Floats:
    """By term, the mean slope of the `first` options and of the free ones that exceed that mean."""
    slopes = np.where(last & ~first, -np.inf, slopes)
    order = np.where(first, -np.inf, -slopes).argsort(axis=1)
    sizes = np.arange(1, slopes.shape[1] + 1)
    means = np.take_along_axis(slopes, order, axis=1).cumsum(axis=1) / sizes
    return np.where(sizes >= first.sum(axis=1)[:, None], means, -np.inf).max(axis=1, keepdims=True)
