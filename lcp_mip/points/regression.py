"""The regression of rewards on the questions' answers, on one weighting of the cases."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.scorecard import CardLine, Clause, Slope
from lcp_mip.points.ascent import ascent
from lcp_mip.points.dense import Link, dense_fit
from lcp_mip.points.selection import (
    Floats32,
    Moments,
    Path,
    forward_path,
    largest,
    strongest_pairs,
)
from lcp_mip.points.signs import Signs
from lcp_mip.points.terms import Question

_MOST_TERMS, _MOST_PAIRED, _PAIRS = 500, 150, 30
_FEWEST, _FEWEST_IN_PAIR = 2, 25  # cases for each option
_BEFORE_PAIRS = 12  # terms, whose residual the pairs are to explain
_ANSWERS = tuple(product((True, False), repeat=2))


class Method(NamedTuple):
    """Lines are fitted to the rewards, or to a `dense` fit of them.

    The `penalty` acts as if so many more cases had shown no effect.
    """

    penalty: float
    dense: bool = False


METHODS = Method(8), Method(64), Method(32, True), Method(128, True), Method(512, True)
SHARP, MILD = 200, 3  # the boldness of an ascent
_STEP_PENALTY = 4  # times the others', in a dense fit, since a column has many steps


class _Solved(NamedTuple):
    """A `path` that was asked for so many `lines`."""

    lines: int
    path: Path
    level: Floats
    link: Link


class TermTable(NamedTuple):
    """`values` is (questions, cases): each one's counts, in `units` that make slopes like tests."""

    questions: Sequence[Question]
    values: Floats32
    units: Floats

    @classmethod
    def of(cls, questions: list[Question], cases: pd.DataFrame, check: Callable[[], None]) -> Self:
        values, units = np.empty((len(questions), len(cases)), np.float32), np.ones(len(questions))
        for k, question in enumerate(questions):
            check()
            counts = CardLine(question.term, ()).counts(cases)
            if isinstance(question.term, Slope):
                units[k] = 2 * counts.std() or 1
            values[k] = counts / units[k]
        return cls(questions, values, units)


class Fitted(NamedTuple):
    """`slopes` is (terms, options), and `level` the totals at the means of those `terms`."""

    terms: Positions
    slopes: Floats
    level: Floats


class Regression:
    """Of `target`, (options, cases), on the strongest terms and pairs of tests.

    Only cases with `weight` have a say, also in which terms those are.
    """

    def __init__(
        self,
        table: TermTable,
        target: Floats,
        weight: Floats,
        pairs: bool = True,
        monotone: Monotone | None = None,
    ) -> None:
        self._table, self._rows, self._monotone = table, np.flatnonzero(weight), monotone
        weight = weight[self._rows]
        self._weight = weight * (weight.sum() / (weight @ weight))  # to the effective count
        self._level = np.average(target[:, self._rows], axis=1, weights=weight)
        self._target = target[:, self._rows] - self._level[:, None]
        self._paths: dict[Method, _Solved] = {}

        mass = self._weight.astype(np.float32)
        centred, self._centre = self._centred(table.values.take(self._rows, axis=1))
        weighted = (self._weight * self._target).astype(np.float32)
        strength = np.square(centred @ weighted.T).sum(axis=1) / (np.square(centred) @ mass + 1)
        self._singles = largest(strength, _MOST_TERMS)
        if len(self._singles) < len(centred):
            centred, self._centre = centred[self._singles], self._centre[self._singles]
        self._pairs = np.zeros((0, 2), np.intp)
        self._summed(centred)
        if pairs and len(centred):
            self._add_pairs(centred, strength[self._singles])

    @property
    def units(self) -> Floats:
        return np.append(self._table.units[self._singles], np.ones(4 * len(self._pairs)))

    def question(self, term: int) -> Question:
        if term < len(self._singles):
            return self._table.questions[self._singles[term]]
        shape, pair = divmod(term - len(self._singles), len(self._pairs))
        both = [self._table.questions[k] for k in self._pairs[pair]]
        clauses = (
            Clause(clause.test, clause.answer == answer)
            for question, answer in zip(both, _ANSWERS[shape], strict=True)
            for clause in (question.term if isinstance(question.term, tuple) else ())
        )
        return Question(tuple(clauses), both[0].feature)

    def squares(
        self, method: Method, sizes: list[int], rows: Positions, target: Floats, weight: Floats
    ) -> Floats:
        """The weighted squared errors on these cases, with each number of terms."""
        _, path, level, link = self._solved(method, sizes[-1])
        terms = path.mixing.T @ self._values(path.order, rows)
        totals, squares = level[:, None], []
        for done, size in zip([0, *sizes], sizes, strict=False):
            totals = totals + path.effects[done:size].T @ terms[done:size]
            squares.append(np.square(target - link(totals)).sum(axis=0) @ weight)
        return np.array(squares)

    def fitted(self, method: Method, size: int, boldness: float = 0) -> Fitted:
        found = self._freely_fitted(method, size, boldness)
        if not self._signs:
            return found
        gram = self._moments.gram[np.ix_(found.terms, found.terms)] + np.eye(len(found.terms))
        return found._replace(slopes=self._signs.take(found.terms).closest_fit(found.slopes, gram))

    def _freely_fitted(self, method: Method, size: int, boldness: float) -> Fitted:
        """On so many terms, moved towards better decisions by an ascent of this `boldness`.

        A logistic fit heeds the cases near the boundary already, and skips a mild ascent.
        """
        _, path, level, link = self._solved(method, size)
        size = min(size, len(path.order))
        plain = Fitted(path.order[:size], path.slopes(size), level)
        if not size or boldness <= (0 if link == Link() else MILD):
            return plain
        mixing, constant = path.mixing[:size, :size], 1 / np.sqrt(self._weight.sum())
        terms = mixing.T @ self._values(plain.terms, self._rows)
        terms = np.vstack([terms, np.full(len(self._rows), constant)])
        rewards = self._target + self._level[:, None]
        move = ascent(terms, self.totals(plain, self._rows), rewards, self._weight, boldness)
        slopes = plain.slopes + mixing @ move[:-1]
        return Fitted(plain.terms, slopes, level + constant * move[-1])

    def totals(self, fitted: Fitted, rows: Positions | None = None) -> Floats:
        """(options, cases)"""
        rows = np.arange(self._table.values.shape[1]) if rows is None else rows
        return fitted.level[:, None] + fitted.slopes.T @ self._values(fitted.terms, rows)

    def _centred(self, values: Floats32) -> tuple[Floats32, Floats32]:
        centre = values @ (self._weight / self._weight.sum()).astype(np.float32)
        values -= centre[:, None]
        return values, centre

    def _summed(self, centred: Floats32) -> None:
        """Takes the moments of these terms."""
        root = np.sqrt(self._weight).astype(np.float32)
        scaled = centred * root
        cross = scaled @ (root * self._target).astype(np.float32).T
        self._moments = Moments((scaled @ scaled.T).astype(float), cross.astype(float))
        self._paths.clear()
        self._signs: Signs | None = None
        if monotone := self._monotone:
            favoured = [monotone.favoured(self.question(k).term) for k in range(len(centred))]
            self._signs = Signs.of(favoured, len(self._target))

    def _add_pairs(self, centred: Floats32, strength: Floats32) -> None:
        first = self.fitted(METHODS[0], _BEFORE_PAIRS)
        residual = self._weight * (self._target - first.slopes.T @ centred[first.terms])
        questions = [self._table.questions[k] for k in self._singles]
        tests = np.flatnonzero([isinstance(question.term, tuple) for question in questions])
        tests = tests[largest(strength[tests], _MOST_PAIRED)]
        features = np.array([questions[k].feature for k in tests])
        # The options' residuals add up to nothing, so the second of two repeats the first.
        residual = residual[: 1 if len(residual) == 2 else None].astype(np.float32)
        mass = self._weight.astype(np.float32)
        found = strongest_pairs(centred[tests], features, mass, residual, _PAIRS)
        self._pairs = self._singles[tests[np.column_stack(found)]]
        products, centre = self._centred(self._products(self._rows))
        self._centre = np.append(self._centre, centre)
        self._summed(np.vstack([centred, products]))

    def _products(self, rows: Positions) -> Floats32:
        """For each pair of answers, whether each pair of tests gives it."""
        one, other = (self._table.values[side].take(rows, axis=1) > 0 for side in self._pairs.T)
        return np.vstack([(one == a) & (other == b) for a, b in _ANSWERS], dtype=np.float32)

    def _values(self, terms: Positions, rows: Positions) -> Floats32:
        """(terms, cases), centred."""
        values, single = np.empty((len(terms), len(rows)), np.float32), terms < len(self._singles)
        values[single] = self._table.values[self._singles[terms[single]]].take(rows, axis=1)
        if not single.all():
            values[~single] = self._products(rows)[terms[~single] - len(self._singles)]
        return values - self._centre[terms, None]

    def _too_rare(self) -> Mask:
        """The tests that part off so few cases that each option rests on a handful."""
        terms = [self._table.questions[k].term for k in self._singles]
        fewest = [-np.inf if isinstance(term, Slope) else _FEWEST for term in terms]
        fewest += [_FEWEST_IN_PAIR] * (4 * len(self._pairs))
        parted = np.minimum(self._centre, 1 - self._centre) * self._weight.sum()
        return parted < np.array(fewest) * len(self._target)

    def _solved(self, method: Method, size: int) -> _Solved:
        if method not in self._paths or self._paths[method].lines < size:
            # The penalty grows with a term's spread, or it would leave nothing of a rare test.
            spread = np.sqrt(4 * self._moments.gram.diagonal() / self._weight.sum() + 1e-4)
            solve = self._copy_of_dense if method.dense and len(spread) else self._sparse
            self._paths[method] = solve(method.penalty, spread, size)
        return self._paths[method]

    def _sparse(self, penalty: float, spread: Floats, size: int) -> _Solved:
        """A term that has rivals pays a toll: what the best of them would gain by chance."""
        rivals = [self._table.questions[k].rivals for k in self._singles]
        rivals += [max(len(self._singles), 2) ** 2] * (4 * len(self._pairs))
        noise = np.average(self._target**2, axis=1, weights=self._weight).sum()
        toll = 2 * np.log(rivals) * noise / (len(self._target) - 1)
        toll[self._too_rare()] = np.inf
        path = forward_path(self._moments, penalty * spread, toll, size, self._signs)
        return _Solved(size, path, self._level, Link())

    def _copy_of_dense(self, penalty: float, spread: Floats, size: int) -> _Solved:
        """Without the pairs, which were picked for their luck."""
        count = len(self._singles)
        gram, spread = self._moments.gram[:count, :count], spread[:count]
        stepped = [self._table.questions[k].rivals > 1 for k in self._singles]
        slopes, level, link = dense_fit(
            Moments(gram, self._moments.cross[:count]),
            penalty * spread * np.where(stepped, _STEP_PENALTY, 1),
            lambda: self._values(np.arange(count), self._rows),
            self._target + self._level[:, None],
            self._weight,
        )
        toll = np.where(self._too_rare()[:count], np.inf, 0)
        signs = self._signs and self._signs.take(slice(count))
        path = forward_path(Moments(gram, gram @ slopes), spread, toll, size, signs)
        return _Solved(size, path, level, link)
