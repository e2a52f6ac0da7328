"""The code columns of a linear class: one per direction, from the ranks of its projection."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from numbers import Real

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats
from lcp_mip.core.classes import Linear
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import is_text
from lcp_mip.core.names import position
from lcp_mip.core.rules import AtMost, Equals, SumAtMost, Term, Test, weighted_sum
from lcp_mip.solvers.codes.bins import binned
from lcp_mip.solvers.codes.columns import Column, Not
from lcp_mip.solvers.codes.terms import standardised_terms, terms_of

_ROUNDING = 32 * np.finfo(np.float64).eps  # of a sum, relative to the size of its terms


def direction_count(rules: Linear, terms: int) -> int:
    """The class's directions over this many terms, less those that are multiples of another."""
    sizes = range(2, min(rules.features, terms) + 1)
    sums = sum(math.comb(terms, k) * 2 ** (k - 1) * _coprime(k, rules.max_weight) for k in sizes)
    return (terms if rules.features else 0) + sums + len(rules.directions)


def direction_columns(
    rules: Linear,
    features: pd.DataFrame,
    names: Sequence[str],
    max_bins: int | None,
    check: Callable[[], None],
) -> Iterator[Column]:
    """The sums of the features so named, and the class's own. Only their codes are ever held."""
    terms, _, _, deviation = standardised_terms(
        features[list(names) if rules.features else []], check
    )
    yield from (_single(term, features, max_bins) for term in terms)
    values = [term.values(features) for term in terms]
    largest = [np.abs(own).max() for own in values]
    for size in range(2, min(rules.features, len(terms)) + 1):
        for chosen, integers in product(
            combinations(range(len(terms)), size), _weights(size, rules.max_weight)
        ):
            # The first term keeps its own unit, so the rule reads as a correction to it.
            unit = deviation[chosen[0]] / integers[0]
            weights = {k: w * (unit / deviation[k]) for k, w in zip(chosen, integers, strict=True)}
            weights[chosen[0]] = 1.0
            summed = tuple(replace(terms[k], weight=float(w)) for k, w in weights.items())
            projection = sum((w * values[k] for k, w in weights.items()), np.zeros(len(features)))
            noise = _ROUNDING * sum(abs(w) * largest[k] for k, w in weights.items())
            yield _projected(SumAtMost(summed, math.inf), features, projection, noise, max_bins)
    for given in rules.directions:
        test = given if isinstance(given, SumAtMost) else _own_sum(given, features)
        noise = _ROUNDING * sum(abs(t.weight * t.values(features)).max() for t in test.terms)
        yield _projected(test, features, weighted_sum(test.terms, features), noise, max_bins)


def _coprime(size: int, most: int) -> int:
    """Tuples of `size` integers from 1 to `most` with no common factor; an upper bound if vast."""
    if most > 100:
        return most**size
    return most**size - sum(_coprime(size, most // factor) for factor in range(2, most + 1))


def _weights(size: int, most: int) -> list[tuple[int, ...]]:
    signed = [sign * weight for weight in range(1, most + 1) for sign in (1, -1)]
    found = product(range(1, most + 1), *[signed] * (size - 1))
    return [weights for weights in found if math.gcd(*weights) == 1]


def _single(term: Term, features: pd.DataFrame, max_bins: int | None) -> Column:
    """A sum of one term is an ordinary split."""
    bins = binned(term.values(features), max_bins)

    def test(code: int) -> Test | Not:
        if term.level is not None:
            return Not(Equals(term.feature, term.level))
        threshold = bins.threshold(code)
        return AtMost(term.feature, threshold, missing=term.fill <= threshold)

    return Column(bins.codes, bins.levels, test, partial(_single, term, features, None))


def _projected(
    given: SumAtMost, features: pd.DataFrame, projection: Floats, noise: float, max_bins: int | None
) -> Column:
    if not np.isfinite(projection).all():
        names = ", ".join(repr(term.feature) for term in given.terms)
        raise InputError(f"a weighted sum of {names} overflows; rescale these features")

    def test(code: int) -> Test:
        # Projected anew: the gaps of every direction would take four times the codes' memory.
        bins = binned(weighted_sum(given.terms, features), max_bins, noise, given.threshold)
        if bins.below[code] <= given.threshold < bins.above[code]:
            return given
        return SumAtMost(given.terms, bins.threshold(code))

    def unbinned() -> Column:
        return _projected(given, features, weighted_sum(given.terms, features), noise, None)

    first = binned(projection, max_bins, noise, given.threshold)
    return Column(first.codes, first.levels, test, unbinned, direction=given)


def _own_sum(weights: Mapping[str, float], features: pd.DataFrame) -> SumAtMost:
    names: Sequence[str] = list(features.columns)
    terms: list[Term] = []
    for name, weight in weights.items():
        if not (isinstance(weight, Real) and math.isfinite(weight)):
            raise InputError(f"a direction needs a finite weight for {name!r}, got {weight!r}")
        column = features[names[position(name, names, "feature")]]
        if is_text(column):
            raise InputError(f"a direction needs numeric features, and {name!r} is text")
        terms += [replace(term, weight=float(weight)) for term in terms_of(column.to_frame())]
    return SumAtMost(tuple(terms), math.inf)
