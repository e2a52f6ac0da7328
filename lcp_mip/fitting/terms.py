"""The steps, slopes and pairs of steps that smoothed scores are made of."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.features import is_text, numbers
from lcp_mip.core.instance import Instance

_MOST_STEPS, _FEWEST_STEPS = 32, 4  # per feature
_MOST_CELLS = 20_000_000  # cases by terms
_MOST_PAIRED, _MOST_PAIR_CELLS = 512, 10**9  # steps, and cases by pairs of them
_KEPT_PAIRS = 250
_PAIR_PRIOR = 0.3  # all pairs of one shape weigh half of this, if all single steps weigh 1
Floats32 = NDArray[np.float32]


class Terms(NamedTuple):
    """`values` is (terms, cases), and `prior` each term's prior weight."""

    values: Floats32
    prior: Floats

    def joined(self, other: "Terms") -> "Terms":
        return Terms(np.vstack([self.values, other.values]), np.hstack([self.prior, other.prior]))


def can_smooth(instance: Instance) -> bool:
    """Not where the table is so large that its terms would crowd the memory."""
    return instance.features.shape[1] > len(instance.ids) and _steps(instance) >= _FEWEST_STEPS


def single_terms(instance: Instance) -> Terms:
    """Each feature's steps and its slope, which weighs as much as they do together."""
    return _terms(list(_blocks(instance, _steps(instance))), len(instance))


def steps_to_pair(instance: Instance) -> Terms:
    """Steps few enough to try every pair of them; none on a very wide table."""
    most = min(_MOST_PAIRED, math.isqrt(_MOST_PAIR_CELLS // len(instance)))
    steps = min(_steps(instance), most // instance.features.shape[1])
    blocks = _blocks(instance, steps) if steps > 1 else ()
    return _terms([block for block in blocks if block.dtype == bool], len(instance))


def interactions(steps: Terms, rows: Positions, mass: Floats32, residual: Floats32) -> Terms:
    """For the pairs of steps that explain most of `residual`: each quadrant, and their mismatch.

    The cases in `rows` have the weights `mass`, and `residual` is weighted by them already. A
    pair's prior is its share among all pairs, so that picking the best does not flatter them.
    """
    centred = steps.values.take(rows, axis=1)
    centred -= (centred @ mass)[:, None]
    strength = np.zeros((len(centred), len(centred)), np.float32)
    for component in residual.T:
        scaled = np.square(centred) * component
        variance = np.maximum(scaled @ scaled.T, 1e-12)
        strength += np.square(centred * component @ centred.T) / variance
    first, second = np.triu_indices(len(strength), 1)
    best = largest(strength[first, second], _KEPT_PAIRS)
    first, second = first[best], second[best]
    a, b = steps.values[first] > 0, steps.values[second] > 0
    shapes = [a & b, a & ~b, ~a & b, ~a & ~b, a ^ b]
    prior = _PAIR_PRIOR * steps.prior[first] * steps.prior[second] / steps.prior.sum()
    return Terms(np.vstack(shapes, dtype=np.float32), np.tile(prior, len(shapes)))


def largest(figures: NDArray[np.floating], count: int) -> Positions:
    """The positions of that many of the largest, in no order."""
    return (
        np.argpartition(-figures, count)[:count]
        if count < len(figures)
        else np.arange(len(figures))
    )


def _steps(instance: Instance) -> int:
    return min(_MOST_STEPS, _MOST_CELLS // instance.features.size)


def _terms(blocks: list[NDArray[np.generic]], cases: int) -> Terms:
    """The terms of a block share one unit of prior weight."""
    prior = [1 / len(block) for block in blocks for _ in block]
    return Terms(np.vstack([np.empty((0, cases)), *blocks], dtype=np.float32), np.array(prior))


def _blocks(instance: Instance, steps: int) -> Iterator[NDArray[np.generic]]:
    """Steps are booleans, and slopes are ranks."""
    for _, column in instance.features.drop(columns=list(instance.ids)).items():
        if column.hasnans:
            yield column.isna().to_numpy()[None]
        if is_text(column):
            codes = column.cat.codes.to_numpy()
            yield codes == np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:steps, None]
            continue
        rank = pd.Series(numbers(column)).rank(pct=True).fillna(0.5).to_numpy()
        cuts = np.unique(np.quantile(rank, np.arange(1, steps) / steps, method="lower"))
        cuts = cuts[cuts < rank.max()]
        if len(cuts) != 1:  # with two values, the slope is the step
            yield rank[None].astype(np.float32)
        yield rank <= cuts[:, None]
