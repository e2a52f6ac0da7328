"""Monotone policies: what the option asks of an instance, and whether a rule keeps it.

The check reads only a rule's tests, so it holds for cases that nobody has seen.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import is_text, text_of
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import position
from lcp_mip.core.rules import (
    AtMost,
    Compound,
    Equals,
    Highest,
    InSet,
    Leaf,
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
    Tree,
    feature_names,
    leaves,
    paths,
)
from lcp_mip.core.scorecard import Clause, LeadAtMost, Scorecard, Slope, Winner

UNSEEN = object()  # a text column's level that no test names
_Path = Sequence[tuple[Any, bool]]


class Trend(NamedTuple):
    """Moving the feature by this sign, 1 or -1, never takes the policy away from the action."""

    action: int
    feature: str
    sign: int


@dataclass(frozen=True)
class Monotone:
    """The trends that a policy must keep.

    With `contests`, a stump's labels stand for those sets of a scorecard's actions, as in `Totals`.
    """

    trends: tuple[Trend, ...]
    contests: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def of(cls, asked: Mapping[Any, Any] | None, instance: Instance) -> "Monotone | None":
        names, trends = list(instance.features.columns), []
        with located("--monotone"):
            for action, signs in (asked or {}).items():
                label = position(text_of(action), instance.actions, "action")
                for name, sign in signs.items():
                    feature = names[position(name, names, "feature")]
                    if is_text(instance.features[feature]):
                        raise InputError(
                            f"{feature!r} is text, which has no order; give it as numbers, or as "
                            "ordered categories"
                        )
                    trends.append(Trend(label, feature, sign))
        return cls(tuple(trends)) if trends else None

    def allows(self, rule: Rule) -> bool:
        """Exact for trees, linear rules and scorecards that are monotone line by line.

        Of any other rule that it cannot show to be monotone, it says no.
        """
        if not isinstance(rule, Split):
            return isinstance(rule, Leaf) or all(_keeps(rule, trend) for trend in self.trends)
        labels = [leaf.label for leaf in leaves(rule)]
        if self.contests:
            (yes, no), (not_yes, not_no) = labels, self.barred(rule.test)
            return yes == no or not (yes in not_yes or no in not_no)
        steps = self.steps(rule)
        return not any(labels[start] == action != labels[end] for action, start, end in steps)

    def steps(self, tree: Tree) -> Iterator[tuple[int, int, int]]:
        """(action, start, end): one of the action's trends can move a case between those leaves."""
        read, ways = feature_names(tree), list(paths(tree))
        for trend in self.trends:
            for start, end in permutations(range(len(ways)), 2) if trend.feature in read else ():
                if _leads_to(ways[start], ways[end], trend):
                    yield trend.action, start, end

    def barred(self, test: Test) -> tuple[set[int], set[int]]:
        """The labels that a stump with this test may not have where it holds, and where not."""
        if self.contests:
            assert isinstance(test, LeadAtMost)
            read = {reader.feature for reader in test.readers()}
            if not any(trend.feature in read for trend in self.trends):
                return set(), set()
            lower, higher = _contests_around(test.card, test.option)
            own = list(enumerate(self.contests))
            return {k for k, c in own if c not in lower}, {k for k, c in own if c not in higher}
        return self._by_direction(partial(_moves, test))

    def favoured(self, term: Slope | tuple[Clause, ...]) -> tuple[set[int], set[int]]:
        """The actions to which a scorecard's line must give the most points, and the fewest."""
        return self._by_direction(partial(_counts, term))

    def _by_direction(self, signs: Callable[[Trend], set[int]]) -> tuple[set[int], set[int]]:
        """The actions of the trends whose `signs` hold 1, and of those whose signs hold -1."""
        rising, falling = ({t.action for t in self.trends if s in signs(t)} for s in (1, -1))
        return rising, falling


def answer(test: Any, value: Any) -> bool:
    """Whether a test of one feature holds for a value. None is a gap."""
    if value is None:
        return bool(getattr(test, "missing", True))
    if isinstance(test, AtMost):
        return bool(value <= test.threshold)
    return value in _named(test)


def _named(test: Any) -> tuple[Any, ...]:
    """The levels that a test names, or a number on each side of its threshold."""
    if isinstance(test, AtMost):
        return test.threshold, math.inf
    if isinstance(test, Equals):
        return (test.level,)
    return test.levels if isinstance(test, InSet) else ()


def _keeps(rule: Rule, trend: Trend) -> bool:
    """For a rule that is no tree."""
    if isinstance(rule, Highest):
        slopes = [trend.sign * _weight(terms, trend.feature) for terms in rule.terms]
        own = [leaf.label == trend.action for leaf in rule.leaves]
        return all(slope == max(slopes) for slope, mine in zip(slopes, own, strict=True) if mine)
    if not isinstance(rule, Winner):
        return False  # the actions come from a column
    if trend.feature not in feature_names(rule):
        return True
    rivals = range(len(rule.leaves))
    if any(-1 in _margin(rule.card, trend.action, rival, trend) for rival in rivals):
        return False
    if rule.cutoff is None:
        return True
    lower, higher = _contests_around(rule.card, rule.cutoff.action)
    return rule.cutoff.instead in lower and rule.among in higher


def _leads_to(start: _Path, end: _Path, trend: Trend) -> bool:
    """Whether a move of the trend can take some case from the one leaf to the other."""
    for (test, before), (other, after) in product(start, end):
        turns = isinstance(test, Compound) and before != after and test == other
        if turns and (1 if before else -1) not in _moves(test, trend):
            return False
    start, end = ([s for s in path if not isinstance(s[0], Compound)] for path in (start, end))
    for feature in {test.feature for test, _ in (*start, *end)}:
        first, second = ([s for s in path if s[0].feature == feature] for path in (start, end))
        values = [value for test, _ in first + second for value in _named(test)]
        if feature == trend.feature:
            moves = product(*(_passing(own, [*values, math.inf]) for own in (first, second)))
            if not any(old <= new if trend.sign > 0 else old >= new for old, new in moves):
                return False
        else:
            values += [None] if math.inf in values else [None, UNSEEN]
            if not list(_passing(first + second, values)):
                return False
    return True


def _passing(path: _Path, values: list[Any]) -> Iterator[Any]:
    return (value for value in values if all(answer(test, value) == holds for test, holds in path))


def _moves(test: Test, trend: Trend) -> set[int]:
    """1 if a move of the trend can make the test fail, and -1 if it can make it hold."""
    if isinstance(test, LeadAtMost):
        options = range(len(test.card.start))
        pairs = product(options if test.option is None else [test.option], options)
        return {sign for pair in pairs for sign in _margin(test.card, *pair, trend)}
    if isinstance(test, SumAtMost):
        return _sign(trend.sign * _weight(test.terms, trend.feature))
    return {trend.sign} if isinstance(test, AtMost) and test.feature == trend.feature else set()


def _counts(term: Slope | tuple[Clause, ...], trend: Trend) -> set[int]:
    """1 if a move of the trend can raise a line's count, and -1 if it can lower it."""
    if isinstance(term, Slope):
        return {trend.sign} if term.feature == trend.feature else set()
    return {-move if holds else move for test, holds in term for move in _moves(test, trend)}


def _margin(card: Scorecard, option: int, rival: int, trend: Trend) -> set[int]:
    """The signs of what a move of the trend can add to one option's total over another's."""
    return {
        sign
        for line in card.lines
        for move in _counts(line.term, trend)
        for sign in _sign(move * (line.points[option] - line.points[rival]))
    }


def _contests_around(card: Scorecard, action: int | None) -> tuple[Any, Any]:
    """The contests that may stand below a cut-off on an action's lead, and those above.

    With them, a higher lead never takes the win from that action.
    """
    everyone = tuple(range(len(card.start)))
    return (everyone, tuple(k for k in everyone if k != action)), (everyone, (action,))


def _weight(terms: Sequence[Term], feature: str) -> float:
    return sum(term.weight for term in terms if term.feature == feature)


def _sign(number: float) -> set[int]:
    return {1 if number > 0 else -1} if number else set()
