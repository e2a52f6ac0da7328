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
from lcp_mip.points.selection import Floats32, largest

_MOST_STEPS, _FEWEST_STEPS = 32, 4  # per feature
_MOST_CELLS = 20_000_000  # cases by terms
_MOST_PAIRED, _MOST_PAIR_CELLS = 512, 10**9  # steps, and cases by pairs of them
_FULL_LABELS, _LONG = 20, 12_500  # with more actions and humans, and more cases, pairs get fewer
_KEPT_PAIRS = 250
_FULL_CASES, _MOST_CASES = 10_000, 100_000  # past the first, terms get fewer as cases get more
_CHUNK = 2**18  # cells that stay in the cache
_PAIR_PRIOR = 0.3  # all pairs of one shape weigh half of this, if all single steps weigh 1


class Terms(NamedTuple):
    """`values` is (terms, cases), and `prior` each term's prior weight."""

    values: NDArray[np.uint8]
    prior: Floats

    def take(self, terms: Positions) -> "Terms":
        return Terms(self.values[terms], self.prior[terms])

    def chunks(
        self, rows: Positions, centre: Floats32 | None = None
    ) -> Iterator[tuple[slice, Floats32]]:
        """Parts of `rows`, with the values less their `centre`. All at once are too large."""
        size = _CHUNK // max(len(self.values), 1) + 1
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            values = self.values.take(rows[part], axis=1).astype(np.float32)
            if centre is not None:
                values -= centre[:, None]
            yield part, values

    def centre(self, rows: Positions, mass: Floats32) -> Floats32:
        return np.sum([values @ mass[part] for part, values in self.chunks(rows)], axis=0)

    def joined(self, other: "Terms") -> "Terms":
        return Terms(np.vstack([self.values, other.values]), np.hstack([self.prior, other.prior]))


def can_smooth(instance: Instance) -> bool:
    """Not where the table is so large that too few terms are affordable."""
    has_features = instance.features.shape[1] > len(instance.ids)
    return has_features and len(instance) <= _MOST_CASES and _steps(instance) >= _FEWEST_STEPS


def afforded(terms: int, cases: int) -> int:
    """So many terms, or on a long table as many as take the same time."""
    return min(terms, terms * _FULL_CASES // cases)


def single_terms(instance: Instance) -> Terms:
    """Each feature's steps and its slope, which weighs as much as they do together."""
    return _terms(list(_blocks(instance, _steps(instance))), len(instance))


def steps_to_pair(instance: Instance) -> Terms:
    """Steps few enough to try every pair of them; none on a very wide table."""
    labels = len(instance.actions) + len(instance.humans) if len(instance) > _LONG else 0
    cells = _MOST_PAIR_CELLS * _FULL_LABELS // max(labels, _FULL_LABELS)
    most = min(_MOST_PAIRED, math.isqrt(cells // len(instance)))
    steps = min(_steps(instance), most // instance.features.shape[1])
    blocks = _blocks(instance, steps) if steps > 1 else ()
    return _terms([block for block in blocks if block.dtype == bool], len(instance))


def interactions(steps: Terms, rows: Positions, mass: Floats32, residual: Floats32) -> Terms:
    """For the pairs of steps that explain most of `residual`: each quadrant, and their mismatch.

    The cases in `rows` have the weights `mass`, and `residual` is weighted by them already. A
    pair's prior is its share among all pairs, so that picking the best does not flatter them.
    """
    count, centre = len(steps.prior), steps.centre(rows, mass)
    strength = np.zeros((count, count), np.float32)
    for component in residual.T:
        pull, variance = np.zeros((2, count, count), np.float32)
        for part, centred in steps.chunks(rows, centre):
            scaled = centred * component[part]
            pull += scaled @ centred.T
            scaled *= centred
            variance += scaled @ scaled.T
        strength += np.square(pull) / np.maximum(variance, 1e-12)
    first, second = np.triu_indices(len(strength), 1)
    best = largest(strength[first, second], afforded(_KEPT_PAIRS, len(rows)))
    first, second = first[best], second[best]
    a, b = steps.values[first] > 0, steps.values[second] > 0
    shapes = [a & b, a & ~b, ~a & b, ~a & ~b, a ^ b]
    prior = _PAIR_PRIOR * steps.prior[first] * steps.prior[second] / steps.prior.sum()
    return Terms(np.vstack(shapes, dtype=np.uint8), np.tile(prior, len(shapes)))


def _steps(instance: Instance) -> int:
    return min(_MOST_STEPS, _MOST_CELLS // instance.features.size)


def _terms(blocks: list[NDArray[np.generic]], cases: int) -> Terms:
    """The terms of a block share one unit of prior weight."""
    prior = [1 / len(block) for block in blocks for _ in block]
    return Terms(np.vstack([np.empty((0, cases), np.uint8), *blocks]), np.array(prior))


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
            yield (rank[None] * 255).astype(np.uint8)
        yield rank <= cuts[:, None]
