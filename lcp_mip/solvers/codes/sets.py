"""Code columns for splits on sets of a text feature's levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.features import level_codes
from lcp_mip.core.rules import Equals, InSet, IsMissing, Test
from lcp_mip.solvers.codes.bins import binned
from lcp_mip.solvers.codes.columns import Column, Not

ALL_SETS_UP_TO = 8  # levels, a gap included; they make 127 splits
_COMPARED_LABELS = 5


@dataclass(frozen=True, eq=False)
class Levels:
    """A text feature's levels that occur, with None for a gap, and each case's place among them."""

    feature: str
    names: tuple[str | None, ...]
    of_case: NDArray[np.intp]

    @classmethod
    def of(cls, column: pd.Series) -> "Levels":
        codes = level_codes(column).astype(np.intp) + 1
        occurs, names = np.bincount(codes) > 0, [None, *column.cat.categories.tolist()]
        return cls(str(column.name), tuple(compress(names, occurs)), (occurs.cumsum() - 1)[codes])

    def sums(self, table: Floats, rows: NDArray[np.integer] | slice = slice(None)) -> Floats:
        """(levels, labels): the sums of `table[case, label]` over these cases."""
        places, count = self.of_case[rows], len(self.names)
        return np.column_stack([np.bincount(places, own, count) for own in table[rows].T])

    def every_set(self) -> Iterator[Column]:
        """Each way to part the levels in two, once. A column's cuts are nested sets."""
        for chain in symmetric_chains(len(self.names) - 1):
            outside = [[level not in own for own in chain] for level in range(len(self.names))]
            yield self.ranked(np.sum(outside, axis=1))

    def sorted_sets(self, gain: Floats, max_bins: int | None) -> Iterator[Column]:
        """For each pair of the best labels, the levels in the order of their mean difference."""
        sums = self.sums(gain)
        means = sums / np.bincount(self.of_case)[:, None]
        best = np.argsort(-sums.sum(axis=0), kind="stable")[:_COMPARED_LABELS]
        for first, second in combinations(np.sort(best), 2):
            difference = (means[:, first] - means[:, second])[self.of_case]
            ranks = np.empty(len(self.names), np.intp)
            ranks[self.of_case] = binned(difference, max_bins, keep=0.0).codes
            yield self.ranked(ranks)

    def ranked(self, ranks: NDArray[np.intp]) -> Column:
        """The column in which each level has this code."""
        codes = ranks.astype(np.min_scalar_type(ranks.max())).take(self.of_case)
        return Column(codes, int(ranks.max()) + 1, lambda c: self.test(ranks <= c))

    def test(self, inside: NDArray[np.bool_]) -> Test | Not:
        """The test for a set. It lists the shorter side, so a new level takes the other."""
        if 2 * inside.sum() > len(inside):
            return Not(self._listing(~inside))
        return self._listing(inside)

    def _listing(self, inside: NDArray[np.bool_]) -> Test:
        own = [self.names[level] for level in np.flatnonzero(inside)]
        names = tuple(name for name in own if name is not None)
        if len(names) > 1:
            return InSet(self.feature, names, None in own)
        return Equals(self.feature, names[0], None in own) if names else IsMissing(self.feature)


def symmetric_chains(size: int) -> list[list[set[int]]]:
    """The non-empty subsets of `range(size)`, as the fewest chains of nested sets."""
    chains: list[list[set[int]]] = [[set()]]
    for item in range(size):
        longer = [[*chain, chain[-1] | {item}] for chain in chains]
        shorter = [[own | {item} for own in chain[:-1]] for chain in chains if len(chain) > 1]
        chains = longer + shorter
    return [[own for own in chain if own] for chain in chains]


def sorted_columns_for(labels: int) -> int:
    """How many columns `Levels.sorted_sets` gives."""
    compared = min(labels, _COMPARED_LABELS)
    return compared * (compared - 1) // 2
