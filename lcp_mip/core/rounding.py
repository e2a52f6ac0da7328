"""Rules with short numbers, which decide every training case as the solver's own rules do.

A team keeps the short rule, so that the rule on paper is the one that `predict` follows.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AtMost, Highest, Rule, Split, SumAtMost, Term, Test

_DIGITS = range(4, 15)  # the significant digits that are tried for weights
_CONSTANT_DIGITS = (0, 2, 4)  # more for a constant, which also carries the columns' offsets
_SHORT = 8  # a rule with no longer number is left as it is
_FILL_DIGITS = 12  # enough to keep a median, without the noise of averaging two values
_MARGIN = 1e-12  # relative; a sum this close to its threshold could fall either way by hand

_Sums = Sequence[tuple[Term, ...]]


def shortened(rule: Rule | None, cases: pd.DataFrame, ordered: Collection[str]) -> Any:
    """The rule with the fewest digits that change none of its tests' answers on `cases`.

    `ordered` are the features whose levels are ranks.
    """
    if isinstance(rule, Split):
        yes, no = shortened(rule.yes, cases, ordered), shortened(rule.no, cases, ordered)
        return Split(_short_test(rule.test, cases, ordered), yes, no)
    if isinstance(rule, Highest):
        return _short_scores(rule, cases)
    return rule


def _short_test(test: Test, cases: pd.DataFrame, ordered: Collection[str]) -> Test:
    if isinstance(test, AtMost) and test.feature in ordered:
        return replace(test, threshold=float(math.floor(test.threshold)))
    if not isinstance(test, SumAtMost):
        return test
    holds = test.holds(cases)
    for (terms,), (constant,), (excess,) in _roundings([test.terms], [-test.threshold], cases):
        if ((excess <= 0) == holds).all() and np.abs(excess).min() > _MARGIN * abs(constant):
            return SumAtMost(terms, 0.0 - constant)
    return test


def _short_scores(rule: Highest, cases: pd.DataFrame) -> Highest:
    winners = rule.chosen(cases)
    for sums, intercepts, scores in _roundings(rule.terms, rule.intercepts, cases):
        if (scores.argmax(axis=0) == winners).all():
            return Highest(rule.leaves, tuple(sums), tuple(intercepts))
    return rule


def _roundings(
    sums: _Sums, constants: Sequence[float], cases: pd.DataFrame
) -> Iterator[tuple[_Sums, list[float], Floats]]:
    """Ever finer roundings of sums plus constants, each with its totals as (sums, cases)."""
    written = [*constants, *(term.weight for terms in sums for term in terms)]
    if all(number == _rounded(number, _SHORT) for number in written):
        return
    sums = [tuple(replace(t, fill=_rounded(t.fill, _FILL_DIGITS)) for t in terms) for terms in sums]
    distinct = {(t.feature, t.level, t.fill): t for terms in sums for t in terms}
    values = {key: term.values(cases) for key, term in distinct.items()}

    def totals(sums: _Sums) -> Floats:
        zero = np.zeros(len(cases))
        products = ((t.weight * values[t.feature, t.level, t.fill] for t in ts) for ts in sums)
        return np.array([sum(parts, zero) for parts in products])

    means = totals(sums).mean(axis=1) + constants
    for digits in _DIGITS:
        short = [tuple(replace(t, weight=_rounded(t.weight, digits)) for t in ts) for ts in sums]
        found = totals(short)
        for more in _CONSTANT_DIGITS:
            # Each constant makes up for what rounding the weights did to its sum's mean.
            moved = [_rounded(constant, digits + more) for constant in means - found.mean(axis=1)]
            yield short, moved, found + np.array(moved)[:, None]


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
