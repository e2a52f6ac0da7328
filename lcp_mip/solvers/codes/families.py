"""The families of code columns that rule classes split on: their sizes, and the columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.classes import Linear, Scorecards
from lcp_mip.core.features import is_text
from lcp_mip.solvers.codes.axes import AxisCodes, two_valued_columns
from lcp_mip.solvers.codes.columns import Column
from lcp_mip.solvers.codes.directions import direction_columns, direction_count
from lcp_mip.solvers.codes.leads import Totals
from lcp_mip.solvers.codes.sets import ALL_SETS_UP_TO, Levels, sorted_columns_for, symmetric_chains
from lcp_mip.solvers.codes.terms import terms_of

_SMALL_TABLE, _WORTH_THREADS = 3_000, 50_000  # cases


class Grid(NamedTuple):
    """The thresholds that are searched: those between so many `bins`, of these `features`.

    `finer` holds single cuts besides, for the router and for the policy.
    """

    bins: int | None  # None for every threshold
    features: Sequence[str]
    finer: tuple[Sequence[Column], Sequence[Column]] = (), ()


class Family:
    """No columns at all. Other families extend it."""

    def width(self, features: Sequence[str]) -> int:
        """At most how many columns there are."""
        return 0

    def levels(self, grid: Grid) -> NDArray[np.int64]:
        """About how many codes each column has, without building it."""
        return np.zeros(0, np.int64)

    def projections(self, features: Sequence[str]) -> int:
        """How many of the columns are slow to build, so that a vast class is refused before."""
        return 0

    def columns(self, grid: Grid, threads: int) -> Iterator[Column]:
        return iter(())

    def many_levels(self, features: Sequence[str]) -> list[Levels]:
        """The features whose levels may be grouped, but are too many for a column of every set."""
        return []


class Axes(Family):
    """Splits on one feature at a time.

    `grouped_labels` is 0 if a split on text tests one level, and else the number of labels.
    """

    def __init__(self, codes: AxisCodes, grouped_labels: int, check: Callable[[], None]) -> None:
        self._codes, self._labels, self._check = codes, grouped_labels, check
        self._table = table = codes.table
        self._levels: dict[str, list[int]] = {}
        kinds = zip(table.columns.tolist(), table.dtypes.tolist(), strict=True)
        others = {name: table[name] for name, dtype in kinds if dtype.kind == "O"}
        self._text = {name: column for name, column in others.items() if is_text(column)}
        for name, column in self._text.items():
            if len(column.cat.categories) > limits.MAX_TEXT_LEVELS:  # some may not occur
                what, remedy = f"levels of {name!r}", "merge rare ones, or drop the column"
                limits.require_at_most(column.nunique(), limits.MAX_TEXT_LEVELS, what, remedy)
        self._few: dict[str, Levels] = {}
        self._many: dict[str, Levels] = {}
        for name, column in self._text.items() if grouped_labels else ():
            if len((levels := Levels.of(column)).names) > ALL_SETS_UP_TO:
                self._many[name] = levels
            elif len(levels.names) > 3:  # with fewer, every set is one level or all but one
                self._few[name] = levels

    def width(self, features: Sequence[str]) -> int:
        texts = [self._own_levels(name) for name in features if name in self._text]
        most = 2 * (len(features) - len(texts)) + sum(map(len, texts))
        if most * len(self._table) <= limits.MAX_CODES:
            return most
        return len(self.levels(Grid(None, features)))

    def levels(self, grid: Grid) -> NDArray[np.int64]:
        levels, bins = [], grid.bins or len(self._table)
        for name in grid.features:
            own = self._own_levels(name)
            most = bins + 1 if len(own) > 1 else bins  # a number with gaps has a code for them
            levels += own if name in self._text else [min(count, most) for count in own]
            if name in self._many:
                count = min(len(self._many[name].names), bins + 1)
                levels += [count] * sorted_columns_for(self._labels)
        return np.array(levels, np.int64)

    def columns(self, grid: Grid, threads: int) -> Iterator[Column]:
        def of_feature(name: str) -> list[Column]:
            self._check()
            if name in self._two_valued:
                return [self._two_valued[name]]
            if name in self._few:
                return list(self._few[name].every_set())
            return self._codes.columns(name, grid.bins)

        if len(self._table) <= _WORTH_THREADS or threads == 1:
            yield from (column for name in grid.features for column in of_feature(name))
            return
        with ThreadPoolExecutor(threads) as pool:
            yield from (column for part in pool.map(of_feature, grid.features) for column in part)

    def many_levels(self, features: Sequence[str]) -> list[Levels]:
        return [self._many[name] for name in features if name in self._many]

    @cached_property
    def _two_valued(self) -> dict[str, Column]:
        """Small tables spend most of their time in pandas, unless columns are coded together."""
        return two_valued_columns(self._table) if len(self._table) <= _SMALL_TABLE else {}

    def _own_levels(self, name: str) -> list[int]:
        if name not in self._levels:
            self._check()
            if name in self._few:
                chains = symmetric_chains(len(self._few[name].names) - 1)
                self._levels[name] = [len(chain) + 1 for chain in chains]
            else:
                two = name in self._two_valued
                self._levels[name] = [2] if two else self._codes.levels(name)
        return self._levels[name]


class Directions(Family):
    """Splits on the weighted sums of a linear class."""

    def __init__(
        self, rules: Linear, table: pd.DataFrame, axes: Axes, check: Callable[[], None]
    ) -> None:
        self._rules, self._table, self._axes, self._check = rules, table, axes, check

    @cached_property
    def _terms(self) -> tuple[Counter[str], Counter[str]]:
        """By feature: how many terms it has that are numbers, and that are levels."""
        terms = terms_of(self._table, self._check)
        numbers = Counter(term.feature for term in terms if term.level is None)
        return numbers, Counter(term.feature for term in terms if term.level is not None)

    def width(self, features: Sequence[str]) -> int:
        numbers, levels = self._terms
        return direction_count(self._rules, sum(numbers[name] + levels[name] for name in features))

    projections = width

    def levels(self, grid: Grid) -> NDArray[np.int64]:
        (numbers, levels), rules, cases = self._terms, self._rules, len(self._table)
        distinct = self._axes.levels(Grid(None, [name for name in grid.features if numbers[name]]))
        typical, size = int(np.median(distinct)) if len(distinct) else 2, min(rules.features, 30)
        most = min(cases if rules.directions else typical**size, cases, grid.bins or cases)
        counts = np.full(self.width(grid.features), max(most, 2))
        of_levels = direction_count(rules, sum(levels[name] for name in grid.features))
        counts[: of_levels - len(rules.directions)] = max(min(most, 2**size), 2)
        return counts

    def columns(self, grid: Grid, threads: int) -> Iterator[Column]:
        rules, table = self._rules, self._table
        for column in direction_columns(rules, table, grid.features, grid.bins, self._check):
            self._check()
            yield column


class Leads(Family):
    """Splits on a scorecard's leads, before those of the family `beside` it.

    A policy's scorecard has more columns `for_router` than for itself.
    """

    def __init__(self, totals: Totals, beside: Family, for_router: bool = False) -> None:
        self.totals, self._beside, self._options = totals, beside, totals.leads(for_router)

    def width(self, features: Sequence[str]) -> int:
        return len(self._options) + self._beside.width(features)

    def levels(self, grid: Grid) -> NDArray[np.int64]:
        own = np.array([self.totals.distinct(option) for option in self._options], np.int64)
        return np.append(
            np.minimum(own, grid.bins) if grid.bins else own, self._beside.levels(grid)
        )

    def projections(self, features: Sequence[str]) -> int:
        return self._beside.projections(features)

    def columns(self, grid: Grid, threads: int) -> Iterator[Column]:
        yield from (self.totals.column(option, grid.bins) for option in self._options)
        yield from self._beside.columns(grid, threads)

    def many_levels(self, features: Sequence[str]) -> list[Levels]:
        return self._beside.many_levels(features)


class Families:
    """What rule classes choose their columns from. Classes of one family share its columns."""

    def __init__(self, codes: AxisCodes, grouped_labels: int, check: Callable[[], None]) -> None:
        self.table, self._check = codes.table, check
        self._axes = Axes(codes, grouped_labels, check)
        self._directions: list[tuple[Linear, Family]] = []

    def nothing(self) -> Family:
        return Family()

    def axes(self) -> Family:
        return self._axes

    def leads(self, rules: Scorecards) -> Family:
        return Leads(Totals(rules, self.table), Family())

    def directions(self, rules: Linear) -> Family:
        for known, family in self._directions:
            if known == rules:
                return family
        self._directions.append((rules, Directions(rules, self.table, self._axes, self._check)))
        return self._directions[-1][1]
