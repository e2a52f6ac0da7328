"""Scores with most of their noise removed, on which a deeper tree finds fewer false splits.

The differences between a case's scores are fitted by a sum of a few effects: steps and slopes in
single features, and pairs of steps. Each effect is a posterior mean over all such terms: the "sum
of single effects" of Wang, Sarkar, Carbonetto and Stephens. It fades where nothing stands out.
"""

import copy
from functools import cached_property

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.instance import Instance
from lcp_mip.fitting.terms import Terms, afforded, interactions, single_terms, steps_to_pair
from lcp_mip.points.selection import Floats32, largest

_EFFECTS, _SWEEPS = 6, 6
_PRIOR_VARIANCES = np.array([0.0, 4, 16, 64, 512, 16384])[:, None, None]  # in squared errors
_TRIED_TERMS, _KEPT_TERMS = 400, 100


class Smoother:
    """Gives an instance with other scores. Only the differences within a case change."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        scores = np.hstack([instance.gamma, instance.human])
        self._level = scores.mean(axis=1, keepdims=True)
        self._differences = scores - self._level
        self._fitted: dict[bytes, Floats] = {}

    def instance(self, smoothed: bool, rows: Positions) -> Instance:
        """All the cases, with scores that tell only what those in `rows` do.

        Unless `smoothed`, each other case earns the same whatever is decided, and the cases in
        `rows` count more to make up for that.
        """
        weight = self._instance.weight
        if smoothed:
            scores = self._level + self._smoothed(rows)
        else:
            factor = np.zeros(len(weight))
            factor[rows] = weight.sum() / weight[rows].sum()
            by_label = np.multiply(self._differences.T, factor, order="C")  # long rows are quick
            scores = np.add(by_label, self._level.T, out=by_label).T
        other = copy.copy(self._instance)
        other.gamma, other.human = np.hsplit(scores, [len(other.actions)])
        return other

    def _smoothed(self, rows: Positions) -> Floats:
        if (key := rows.tobytes()) not in self._fitted:
            weight = self._instance.weight[rows]
            self._fitted[key] = _fit(*self._terms, rows, self._differences[rows], weight)
        return self._fitted[key]

    @cached_property
    def _terms(self) -> tuple[Terms, Terms]:
        return single_terms(self._instance), steps_to_pair(self._instance)


def _fit(singles: Terms, steps: Terms, rows: Positions, values: Floats, weight: Floats) -> Floats:
    """The posterior mean for all cases, given the `values` and `weight` of those in `rows`."""
    share = weight / weight.sum()
    mean = share @ values
    # Uncorrelated components, in units of the standard error of their mean.
    variances, axes = np.linalg.eigh(((values - mean).T * share**2) @ (values - mean))
    kept = variances > max(1e-9 * variances.max(), 1e-24 * (mean @ mean))  # the rest is rounding
    errors, axes = np.sqrt(variances[kept]), axes[:, kept]
    weighted = (share[:, None] * (values - mean) @ axes / errors).astype(np.float32)

    mass = share.astype(np.float32)
    fitted, singles = _posterior(singles, rows, mass, weighted)
    pairs = interactions(steps, rows, mass, weighted - mass[:, None] * fitted[rows])
    if len(pairs.prior):
        fitted, _ = _posterior(singles.joined(pairs), rows, mass, weighted)

    constant = _single_effect((mean @ axes / errors)[None], np.ones((1, 1)), np.ones(1))
    certain = mean - mean @ axes @ axes.T  # differences that are the same in every case
    return certain + ((constant + fitted) * errors) @ axes.T


def _posterior(
    terms: Terms, rows: Positions, mass: Floats32, weighted: Floats32
) -> tuple[Floats32, Terms]:
    """The summed effects for all cases, centred, and the terms that carry most of them."""
    centre = terms.centre(rows, mass)
    masses = np.column_stack([mass, np.square(weighted)])
    pulls, squares = np.zeros((len(centre), weighted.shape[1])), np.zeros((len(centre), 1))
    for part, centred in terms.chunks(rows, centre):
        pulls += centred @ weighted[part]
        squares = squares + np.square(centred, out=centred) @ masses[part]
    spread = np.sqrt(np.maximum(squares[:, :1], 1e-6))
    z = pulls / spread
    log_odds = np.square(z).sum(axis=1) / 2 + np.log(terms.prior)
    best = largest(log_odds, afforded(_TRIED_TERMS, len(rows)))
    terms, centre, spread, z = terms.take(best), centre[best], spread[best], z[best]
    # A term that rests on a few extreme scores is that much less certain.
    noise = np.maximum(squares[best, 1:] / spread**2, 1)
    covariance = np.zeros((len(best), len(best)))
    for part, centred in terms.chunks(rows, centre):
        centred *= np.sqrt(mass[part])
        covariance += centred @ centred.T
    effects = _summed_effects(z, covariance / (spread * spread.T), noise, terms.prior)
    slopes, cases = (effects / spread).astype(np.float32), np.arange(terms.values.shape[1])
    fitted = np.vstack([centred.T @ slopes for _, centred in terms.chunks(cases, centre)])
    return fitted, terms.take(largest(np.square(effects).sum(axis=1), _KEPT_TERMS))


def _summed_effects(z: Floats, correlation: Floats, noise: Floats, prior: Floats) -> Floats:
    """Fits each single effect in turn to what the others leave."""
    effects = np.zeros((_EFFECTS, *z.shape))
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
