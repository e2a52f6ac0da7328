"""A scorecard for some rewards, with its length and its shrinkage chosen by cross-validation."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.limits import MAX_LINES
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.rules import Role
from lcp_mip.core.scorecard import CardLine, Learned
from lcp_mip.points.regression import METHODS, MILD, SHARP, Method, Regression, TermTable
from lcp_mip.points.rounding import in_points
from lcp_mip.points.terms import questions_on
from lcp_mip.scoring.folds import fold_numbers

FOLDS = 5
SHORT = 25  # lines
_SIZES = (0, 1, 2, 3, 4, 6, 8, 10, 13, 16, 20, SHORT, 32, 40, 50, 70, 100, 150, 200)
_LINE, _LONG = 0.001, 0.05  # of what a card explains: the charge for a line, and for being long
_LOST = 0.004  # of the totals' variance, to rounding
_MOST_CASES, _MOST_CELLS, _TERMS_A_FEATURE = 100_000, 20_000_000, 8


class Length(NamedTuple):
    """So many `lines` by one of the methods."""

    method: Method
    lines: int


class Learner:
    """Learns on a table of features, or on a sample of its cases or `clusters` if it is large."""

    def __init__(
        self, table: pd.DataFrame, clusters: Positions | None, seed: int, check: Callable[[], None]
    ) -> None:
        self._table, self._check = table, check
        most = min(_MOST_CASES, _MOST_CELLS / _TERMS_A_FEATURE / max(table.shape[1], 1))
        parts = FOLDS * math.ceil(len(table) / most)
        fold = fold_numbers(np.zeros(len(table), np.intp), clusters, parts, seed)
        self._rows = np.flatnonzero(fold < FOLDS)
        self._fold, self._sample = fold[self._rows], table.iloc[self._rows]
        self._terms = TermTable.of(questions_on(self._sample, check), self._sample, check)

    def learn(
        self,
        role: Role,
        rewards: Floats,
        weight: Floats,
        most: int | None,
        sharp: bool = False,
        monotone: Monotone | None = None,
    ) -> Learned:
        """A card for these (cases, options) `rewards`, with at `most` so many lines if that is set.

        A `sharp` card decides better near its boundary, but its lead says less of how sure it is.
        """
        target, weight = rewards[self._rows].T, weight[self._rows]
        target = target - target.mean(axis=0)
        target /= np.abs(target).max(initial=0) or 1  # so that single precision holds any unit
        folds = {}
        for number in range(FOLDS):
            self._check()
            held = self._fold == number
            if held.any() and weight[~held].any():
                folds[number] = Regression(self._terms, target, weight * ~held, monotone=monotone)
        length = self._length(folds, target, weight, most)
        whole = Regression(self._terms, target, weight, length.lines > 0, monotone)
        # The ascent of a long card would mostly fit noise.
        boldness = SHARP if sharp else MILD * (length.lines <= SHORT)
        fitted = whole.fitted(*length, boldness)
        questions = [whole.question(term) for term in fitted.terms]
        counts = np.array([CardLine(q.term, ()).counts(self._sample) for q in questions], float)
        counts = counts.reshape(len(questions), len(weight))
        slopes = fitted.slopes / whole.units[fitted.terms, None]
        level, lost = whole.totals(fitted).mean(axis=1), _LOST / 4 if sharp else _LOST
        card, scale = in_points(role, questions, counts, slopes, level, lost)
        crossed = card.totals(self._table)
        for number, fold in folds.items() if card.lines else ():
            self._check()
            held = np.flatnonzero(self._fold == number)
            totals = fold.totals(fold.fitted(*length, boldness), held)
            crossed[:, self._rows[held]] = np.round(scale * (totals - totals[0]))
        return Learned(card, crossed)

    def _length(
        self, folds: dict[int, Regression], target: Floats, weight: Floats, most: int | None
    ) -> Length:
        """The card that explains most, less a charge for each line of a short one.

        Unless `most` allows it, a card is long only on a table of more columns than a short one
        could read, and only if it then explains clearly more.
        """
        columns = self._table.shape[1]
        longest = most or (min(columns * 4 // 3, MAX_LINES) if columns > SHORT else SHORT)
        sizes = [size for size in _SIZES if size < longest] + [longest]
        squares = np.zeros((len(METHODS), len(sizes)))
        for (number, fold), (k, method) in product(folds.items(), enumerate(METHODS)):
            self._check()
            held = np.flatnonzero(self._fold == number)
            squares[k] += fold.squares(method, sizes, held, target[:, held], weight[held])
        charge = _LINE * np.minimum(sizes, SHORT) + _LONG * np.greater(sizes, most or SHORT)
        merit = (squares[0, 0] - squares) * (1 - charge)
        lines, best = np.unravel_index(merit.T.argmax(), merit.T.shape)
        return Length(METHODS[best], sizes[lines])
