"""Rules: trees of yes/no tests whose leaves hold a label."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.features import numbers
from lcp_mip.core.levels import positions_in

# A policy's labels are positions in the actions. A router's are positions in the humans, or AI.
# A gate's are positions in the actions, or OPEN. FIXED is the route of a gated case.
AI = OPEN = -1
FIXED = -2
Role = Literal["gate", "router", "policy"]


class Test(Protocol):
    def holds(self, cases: Any) -> NDArray[np.bool_]: ...


class Compound(ABC):
    """A test or a rule that may read several features."""

    @abstractmethod
    def readers(self) -> list[Any]:
        """Its parts that each read one `feature`."""


@dataclass(frozen=True)
class AtMost:
    """`feature <= threshold`; `missing` is the answer where the value is missing."""

    feature: str
    threshold: float
    missing: bool = False

    def holds(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        values = numbers(cases[self.feature])
        return ~(values > self.threshold) if self.missing else values <= self.threshold


@dataclass(frozen=True)
class Equals:
    """`feature = level`; `missing` is the answer where the value is missing."""

    feature: str
    level: str
    missing: bool = False

    def holds(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        column = cases[self.feature]
        return ((column == self.level) | (column.isna() & self.missing)).to_numpy(dtype=bool)


@dataclass(frozen=True)
class InSet:
    """`feature` is one of `levels`; `missing` is the answer where the value is missing."""

    feature: str
    levels: tuple[str, ...]
    missing: bool = False

    def holds(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        column = cases[self.feature]
        return (column.isin(self.levels) | (column.isna() & self.missing)).to_numpy(dtype=bool)


@dataclass(frozen=True)
class IsMissing:
    feature: str

    def holds(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        return cases[self.feature].isna().to_numpy()


@dataclass(frozen=True)
class Term:
    """`weight` times a number (`fill` where missing), or times the indicator of `level`."""

    feature: str
    weight: float
    level: str | None = None
    fill: float = 0.0

    def values(self, cases: pd.DataFrame) -> NDArray[np.float64]:
        """The term's values before its weight."""
        if self.level is not None:
            return Equals(self.feature, self.level).holds(cases).astype(np.float64)
        values = numbers(cases[self.feature])
        return np.where(np.isnan(values), self.fill, values)


def weighted_sum(terms: tuple[Term, ...], cases: pd.DataFrame) -> NDArray[np.float64]:
    total = np.zeros(len(cases))
    for term in terms:
        total += term.weight * term.values(cases)
    return total


@dataclass(frozen=True)
class SumAtMost(Compound):
    """A sum of terms, in the features' own units, is at most `threshold`."""

    terms: tuple[Term, ...]
    threshold: float

    def holds(self, cases: pd.DataFrame) -> NDArray[np.bool_]:
        return weighted_sum(self.terms, cases) <= self.threshold

    def readers(self) -> list[Any]:
        return list(self.terms)


@dataclass(frozen=True)
class Leaf:
    """A label. A solved team's leaves also record figures on the cases that chose the team.

    `cases` reached the leaf, and `took` of them had its action in the log. `value` is their mean
    reward under the team, and `low` to `high` its 95% interval.
    """

    label: int
    cases: int | None = field(default=None, compare=False)
    value: float | None = field(default=None, compare=False)
    took: int | None = field(default=None, compare=False)
    low: float | None = field(default=None, compare=False)
    high: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Split:
    test: Test
    yes: "Tree"
    no: "Tree"


class Chooser(Compound):
    """A rule that is no tree: it picks one of its `leaves` at once."""

    leaves: tuple[Leaf, ...]

    @abstractmethod
    def chosen(self, cases: pd.DataFrame) -> NDArray[np.intp]:
        """Each case's leaf, as a position in `leaves`."""

    @property
    def charged_leaves(self) -> int:
        """How many leaves a leaf penalty is paid for."""
        return len(self.leaves)


@dataclass(frozen=True)
class Highest(Chooser):
    """Picks the leaf with the highest `intercept + sum of terms`, the first among equals."""

    leaves: tuple[Leaf, ...]
    terms: tuple[tuple[Term, ...], ...]
    intercepts: tuple[float, ...]

    def chosen(self, cases: pd.DataFrame) -> NDArray[np.intp]:
        sums = np.array([weighted_sum(terms, cases) for terms in self.terms])
        return np.argmax(sums + np.array(self.intercepts)[:, None], axis=0)

    def readers(self) -> list[Any]:
        return [term for terms in self.terms for term in terms]


@dataclass(frozen=True)
class FromColumn(Chooser):
    """A policy that the user already has: column `feature` holds each case's action.

    There is one leaf for each of the `actions`, in their order.
    """

    feature: str
    actions: tuple[str, ...]
    leaves: tuple[Leaf, ...]

    @classmethod
    def of(cls, feature: str, actions: tuple[str, ...]) -> "FromColumn":
        return cls(feature, actions, tuple(map(Leaf, range(len(actions)))))

    def chosen(self, cases: pd.DataFrame) -> NDArray[np.intp]:
        return positions_in(cases[self.feature], self.actions, "action")

    def readers(self) -> list[Any]:
        return [self]


Tree = Leaf | Split
Rule = Leaf | Split | Chooser


def leaves(rule: Rule) -> tuple[Leaf, ...]:
    """The leaves, yes-branches first."""
    if isinstance(rule, Split):
        return leaves(rule.yes) + leaves(rule.no)
    return (rule,) if isinstance(rule, Leaf) else rule.leaves


def paths(rule: Rule) -> list[list[tuple[Test, bool]]]:
    """For each of the `leaves`, the tests on the way to it, with their answers."""
    if not isinstance(rule, Split):
        return [[] for _ in leaves(rule)]
    branches = (True, rule.yes), (False, rule.no)
    return [[(rule.test, holds), *rest] for holds, branch in branches for rest in paths(branch)]


def charged_leaves(rule: Rule | None) -> int:
    if rule is None:
        return 0
    return rule.charged_leaves if isinstance(rule, Chooser) else len(leaves(rule))


def with_leaves(rule: Rule, new: Iterator[Leaf]) -> Any:
    """The same rule with its leaves replaced, in the order of `leaves`."""
    if isinstance(rule, Split):
        return Split(rule.test, with_leaves(rule.yes, new), with_leaves(rule.no, new))
    if isinstance(rule, Leaf):
        return next(new)
    return replace(cast(Any, rule), leaves=tuple(next(new) for _ in rule.leaves))


def leaf_of(rule: Rule, cases: Any, count: int) -> NDArray[np.intp]:
    """Each of the `count` cases' leaf, as a position in `leaves(rule)`."""
    return _by_leaf(rule, cases, count, np.arange(len(leaves(rule))))


def labels_of(rule: Rule, cases: Any, count: int) -> NDArray[np.intp]:
    return _by_leaf(rule, cases, count, np.array([leaf.label for leaf in leaves(rule)]))


def _by_leaf(rule: Rule, cases: Any, count: int, values: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each case's leaf's value. Sums of small integers are many times faster than `np.where`."""
    if isinstance(rule, Chooser):
        return values[rule.chosen(cases)]
    remaining = iter(values.astype(np.min_scalar_type(-2 * int(np.abs(values).max()) - 1)))

    def value(tree: Tree) -> Any:
        if isinstance(tree, Leaf):
            return next(remaining)
        yes, no = value(tree.yes), value(tree.no)
        return no + (yes - no) * tree.test.holds(cases)

    return np.full(count, value(rule), np.intp)


def labels_at(rule: Rule, places: NDArray[np.intp]) -> NDArray[np.intp]:
    """The labels of the leaves that `leaf_of` gave."""
    return np.array([leaf.label for leaf in leaves(rule)])[places]


def readers(rule: Rule | None) -> list[Any]:
    """The parts of a rule that each read one `feature`: tests, terms, or the rule itself."""
    if isinstance(rule, Chooser):
        return rule.readers()
    if not isinstance(rule, Split):
        return []
    own = rule.test.readers() if isinstance(rule.test, Compound) else [rule.test]
    return [*own, *readers(rule.yes), *readers(rule.no)]


def feature_names(rule: Rule | None) -> list[str]:
    """The features that a rule reads, with repeats."""
    return [reader.feature for reader in readers(rule)]
