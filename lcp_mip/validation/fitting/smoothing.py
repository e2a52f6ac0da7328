"""Scores with most of their noise removed, on which a deeper tree finds fewer false splits.

The differences between a case's scores are fitted by a sum of a few steps and slopes in single
features. Each term is a posterior mean over all steps and slopes: the "sum of single effects" of
Wang, Sarkar, Carbonetto and Stephens. It needs no tuning, and it fades where nothing stands out.
"""

import copy
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.features import is_text, numbers
from lcp_mip.core.instance import Instance

_EFFECTS, _SWEEPS = 6, 6
_PRIOR_VARIANCES = np.array([0.0, 4, 16, 64, 512, 16384])[:, None, None]  # in squared errors
_MOST_STEPS, _FEWEST_STEPS = 32, 4  # per feature
_MOST_CELLS = 20_000_000  # cases by terms
_KEPT_TERMS = 400
Terms = NDArray[np.float32]


class Smoother:
    """Gives an instance with other scores. Only the differences within a case change."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        scores = np.hstack([instance.gamma, instance.human])
        self._level = scores.mean(axis=1, keepdims=True)
        self._differences = scores - self._level
        self._terms: tuple[Terms, Floats] | None = None
        self._fitted: dict[bytes, Floats] = {}

    def instance(self, smoothed: bool, rows: Positions) -> Instance:
        """No scores count but those in `rows`. Unless smoothed, the other cases' are all equal."""
        weight = self._instance.weight
        if smoothed:
            differences = self._smoothed(rows)
        else:
            differences = np.zeros_like(self._differences)
            differences[rows] = self._differences[rows] * (weight.sum() / weight[rows].sum())
        other = copy.copy(self._instance)
        other.gamma, other.human = np.hsplit(self._level + differences, [len(other.actions)])
        return other

    def _smoothed(self, rows: Positions) -> Floats:
        if self._terms is None:
            self._terms = _terms_of(self._instance)
        if (key := rows.tobytes()) not in self._fitted:
            weight = self._instance.weight[rows]
            self._fitted[key] = _fit(*self._terms, rows, self._differences[rows], weight)
        return self._fitted[key]


def can_smooth(instance: Instance) -> bool:
    """Not where the table is so large that its terms would crowd the memory."""
    return instance.features.shape[1] > len(instance.ids) and _steps(instance) >= _FEWEST_STEPS


def _steps(instance: Instance) -> int:
    return min(_MOST_STEPS, _MOST_CELLS // instance.features.size)


def _terms_of(instance: Instance) -> tuple[Terms, Floats]:
    """(cases, terms), and the terms' prior weights. A feature's steps share its slope's weight."""
    features = instance.features.drop(columns=list(instance.ids))
    steps = _steps(instance)
    blocks = [block for _, column in features.items() for block in _blocks(column, steps)]
    prior = np.concatenate([np.ones(block.shape[1]) / max(block.shape[1], 1) for block in blocks])
    return np.hstack(blocks, dtype=np.float32), prior


def _blocks(column: pd.Series, steps: int) -> Iterator[NDArray[np.generic]]:
    if column.hasnans:
        yield column.isna().to_numpy()[:, None]
    if is_text(column):
        codes = column.cat.codes.to_numpy()
        yield codes[:, None] == np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:steps]
        return
    rank = pd.Series(numbers(column)).rank(pct=True).fillna(0.5).to_numpy()
    cuts = np.unique(np.quantile(rank, np.arange(1, steps) / steps, method="lower"))
    cuts = cuts[cuts < rank.max()]
    yield rank[:, None].astype(np.float32)
    if len(cuts) > 1:
        yield rank[:, None] <= cuts


def _fit(terms: Terms, prior: Floats, rows: Positions, values: Floats, weight: Floats) -> Floats:
    """The posterior mean for all cases, given the `values` and `weight` of those in `rows`."""
    share = weight / weight.sum()
    mean = share @ values
    # Uncorrelated components, in units of the standard error of their mean.
    variances, axes = np.linalg.eigh(((values - mean).T * share**2) @ (values - mean))
    kept = variances > max(1e-9 * variances.max(), 1e-24 * (mean @ mean))  # the rest is rounding
    errors, axes = np.sqrt(variances[kept]), axes[:, kept]
    weighted = (share[:, None] * (values - mean) @ axes / errors).astype(np.float32)

    known, mass = terms[rows], share.astype(np.float32)
    centre = mass @ known
    known -= centre
    squares = np.square(known)
    spread = np.sqrt(np.maximum(mass @ squares, 1e-6))
    z = known.T @ weighted / spread[:, None]
    best = np.argsort(-np.square(z).sum(axis=1), kind="stable")[:_KEPT_TERMS]
    # A term that rests on a few extreme scores is that much less certain.
    noise = np.maximum(squares.T @ np.square(weighted) / spread[:, None] ** 2, 1)[best]
    standard = known[:, best] * np.sqrt(mass)[:, None] / spread[best]
    slopes = np.zeros(z.shape)
    slopes[best] = _summed_effects(z[best], standard.T @ standard, noise, prior[best])
    slopes /= spread[:, None]

    constant = _single_effect((mean @ axes / errors)[None], np.ones((1, 1)), np.ones(1))
    components = constant + terms @ slopes.astype(np.float32) - centre @ slopes
    certain = mean - mean @ axes @ axes.T  # differences that are the same in every case
    return certain + (components * errors) @ axes.T


def _summed_effects(z: Floats, correlation: Floats, noise: Floats, prior: Floats) -> Floats:
    """Fits each single effect in turn to what the others leave."""
    effects, correlation = np.zeros((_EFFECTS, *z.shape)), correlation.astype(np.float64)
    for _ in range(_SWEEPS):
        for k in range(_EFFECTS):
            others = effects.sum(axis=0) - effects[k]
            effects[k] = _single_effect(z - correlation @ others, noise, prior)
    return effects.sum(axis=0)


def _single_effect(z: Floats, noise: Floats, prior: Floats) -> Floats:
    """(terms, components): the posterior mean if one term has an effect, on any components."""
    shrinkage = _PRIOR_VARIANCES / (_PRIOR_VARIANCES + noise)
    log_factor = (shrinkage * z**2 / noise + np.log1p(-shrinkage)) / 2
    top = log_factor.max(axis=0)
    factor = np.exp(log_factor - top)
    log_odds = (top + np.log(factor.sum(axis=0))).sum(axis=1) + np.log(prior)
    odds = np.exp(log_odds - log_odds.max())
    return (odds / odds.sum())[:, None] * (factor * shrinkage).sum(axis=0) / factor.sum(axis=0) * z
