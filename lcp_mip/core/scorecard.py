"""Scorecards: tables of whole points, and the tests and the rule that read their totals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.features import numbers
from lcp_mip.core.rules import Chooser, Compound, Leaf, Role, Rule, Split, Test

Points = NDArray[np.int64]
ROUNDING = 1e-9  # of a step; with it, 0.3 holds three full steps of 0.1, as it does on paper


class Clause(NamedTuple):
    """A test of one feature, and the answer that it must give."""

    test: Test
    answer: bool = True


@dataclass(frozen=True)
class Slope:
    """Counts each full `step` by which a number is above `start`, at `most` so many.

    A missing value counts `missing` steps.
    """

    feature: str
    start: float
    step: float
    most: int
    missing: int = 0

    def counts(self, cases: pd.DataFrame) -> Points:
        values = numbers(cases[self.feature]).clip(
            self.start, self.start + (self.most + 1) * self.step
        )
        steps = np.floor((values - self.start) / self.step + ROUNDING).clip(max=self.most)
        return np.where(np.isnan(steps), self.missing, steps).astype(np.int64)


@dataclass(frozen=True)
class CardLine:
    """Gives each option its `points`: for each step of a slope, or once if all the clauses hold.

    A solved team's lines also record the `mean` of their counts on the cases that chose the team.
    """

    term: Slope | tuple[Clause, ...]
    points: tuple[int, ...]
    mean: float | None = field(default=None, compare=False)

    @property
    def most(self) -> int:
        """How often a case can get the points."""
        return self.term.most if isinstance(self.term, Slope) else 1

    def counts(self, cases: pd.DataFrame) -> Points:
        """How often each case gets the points."""
        if isinstance(self.term, Slope):
            return self.term.counts(cases)
        held = [test.holds(cases) == answer for test, answer in self.term]
        return np.logical_and.reduce(held).astype(np.int64)


@dataclass(frozen=True)
class Scorecard:
    """Each option's total is its `start` plus the points of the lines.

    The options of a policy's scorecard are the actions. Those of a router's are the AI, and then
    the humans. A learned scorecard of two options gives the first no points.
    """

    role: Role
    start: tuple[int, ...]
    lines: tuple[CardLine, ...]

    def totals(self, cases: pd.DataFrame) -> Points:
        """(options, cases)"""
        totals = np.repeat(np.array(self.start, np.int64)[:, None], len(cases), axis=1)
        for line in self.lines:
            counts = line.counts(cases)
            for option in np.flatnonzero(line.points):
                totals[option] += line.points[option] * counts
        return totals

    def readers(self) -> list[Any]:
        terms = [line.term for line in self.lines]
        slopes = [term for term in terms if isinstance(term, Slope)]
        return slopes + [test for term in terms if isinstance(term, tuple) for test, _ in term]


class Learned(NamedTuple):
    """A scorecard, and as (options, cases) the totals of cards that did not see each case."""

    card: Scorecard
    crossed: Points


def lead(totals: NDArray[Any], option: int | None) -> NDArray[Any]:
    """An option's total less the highest other one. With no option, that of the highest."""
    if option is None:
        if len(totals) == 2:  # several times faster
            return np.abs(totals[1] - totals[0])
        second, first = np.partition(totals, -2, axis=0)[-2:]
        return first - second
    return totals[option] - np.delete(totals, option, axis=0).max(axis=0)


def highest(totals: Points, options: Sequence[int]) -> NDArray[np.intp]:
    """Of these options, the one with the highest total; the first among equals."""
    return np.array(options)[totals[list(options)].argmax(axis=0)]


@dataclass(frozen=True)
class LeadAtMost(Compound):
    """The `lead` of a scorecard's option, or of its highest one, is at most `threshold`."""

    card: Scorecard
    option: int | None
    threshold: int

    def holds(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        return lead(self.card.totals(cases), self.option) <= self.threshold

    def readers(self) -> list[Any]:
        return self.card.readers()


class Cutoff(NamedTuple):
    """Where this action's lead is at most `threshold`, the actions `instead` compete."""

    action: int
    threshold: int
    instead: tuple[int, ...]


@dataclass(frozen=True)
class Winner(Chooser):
    """A policy that takes the highest total `among` some actions, unless its `cutoff` applies.

    It has a leaf for each of the team's actions, in their order.
    """

    card: Scorecard
    leaves: tuple[Leaf, ...]
    among: tuple[int, ...]
    cutoff: Cutoff | None = None

    def chosen(self, cases: pd.DataFrame) -> NDArray[np.intp]:
        totals = self.card.totals(cases)
        if self.cutoff is None:
            return highest(totals, self.among)
        action, threshold, instead = self.cutoff
        applies = lead(totals, action) <= threshold
        return np.where(applies, highest(totals, instead), highest(totals, self.among))

    def readers(self) -> list[Any]:
        return self.card.readers()

    @property
    def charged_leaves(self) -> int:
        return 2 if self.cutoff else 1


def cards_in(rule: Rule | None) -> Iterator[Scorecard]:
    """The scorecards that a rule reads, with repeats."""
    if isinstance(rule, Winner):
        yield rule.card
    elif isinstance(rule, Split):
        if isinstance(rule.test, LeadAtMost):
            yield rule.test.card
        yield from (*cards_in(rule.yes), *cards_in(rule.no))


def with_cards(rule: Rule | None, cards: Mapping[Role, Scorecard]) -> Any:
    """The same rule, reading these scorecards in place of those of the same roles."""
    if isinstance(rule, Winner):
        return replace(rule, card=cards[rule.card.role])
    if not isinstance(rule, Split):
        return rule
    test = rule.test
    if isinstance(test, LeadAtMost):
        test = replace(test, card=cards[test.card.role])
    return Split(test, with_cards(rule.yes, cards), with_cards(rule.no, cards))
