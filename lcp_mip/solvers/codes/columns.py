"""Code columns: all that a solver sees of the features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.rules import Leaf, Split, Test, Tree, labels_of

_GLANCE = 256  # cases


class Cut(NamedTuple):
    """The test `codes[column] <= code`."""

    column: int
    code: int

    def holds(self, cases: NDArray[np.integer]) -> NDArray[np.bool_]:
        return cases[self.column] <= self.code


class Not(NamedTuple):
    """A cut that holds where this test does not."""

    test: Test


class Column(NamedTuple):
    """Codes 0 to `levels - 1`, each in use, and the readable test for a cut after each code.

    A column of bins can make itself `unbinned`: in the same order, with every threshold. That of a
    weighted sum also shows its `direction`, since a `test` has to project the cases again.
    """

    codes: NDArray[np.integer]
    levels: int
    test: Callable[[int], Test | Not]
    unbinned: Callable[[], "Column"] | None = None
    direction: Test | None = None

    def only(self, code: int) -> "Column":
        """The column of just this cut."""
        test = self.test(code)
        return Column((self.codes > code).astype(np.uint8), 2, lambda _: test, self.unbinned)


@dataclass(frozen=True, eq=False)
class Splits:
    """The trees of depth at most `depth` over cuts of `codes`, shaped (columns, cases)."""

    depth: int
    codes: NDArray[np.integer]
    levels: NDArray[np.int64]
    columns: Sequence[Column] = field(default=(), repr=False)

    @classmethod
    def of(cls, depth: int, columns: Sequence[Column], cases: int) -> "Splits":
        columns = [column for column in columns if column.levels > 1]
        levels = np.array([column.levels for column in columns], dtype=np.int64)
        narrow = levels.max(initial=0) <= 256
        codes = np.empty((len(columns), cases), dtype=np.uint8 if narrow else np.int32)
        for row, column in zip(codes, columns, strict=True):
            row[:] = column.codes
        columns = [column._replace(codes=row) for row, column in zip(codes, columns, strict=True)]
        return cls(depth if len(columns) else 0, codes, levels, columns)

    def extended(self, columns: Sequence[Column]) -> "Splits":
        """These splits and those of further columns. The old cuts keep their numbers."""
        return Splits.of(self.depth, [*self.columns, *columns], self.codes.shape[1])

    def upright(self) -> "Splits":
        """The same splits with no `Not`, so that a cut's yes side is its readable test's."""
        columns: list[Column] = []
        known: set[Test] = set()
        for column in self.columns:
            tests = dict(enumerate(map(column.test, range(column.levels - 1))))
            plain = {code: test for code, test in tests.items() if not isinstance(test, Not)}
            known.update(plain.values())
            turned = {
                column.levels - 2 - code: test.test
                for code, test in reversed(tests.items())
                if isinstance(test, Not) and test.test not in known
            }
            for codes, own in ((column.codes, plain), (column.levels - 1 - column.codes, turned)):
                ranks = np.searchsorted(list(own), codes)
                columns.append(Column(ranks, len(own) + 1, list(own.values()).__getitem__))
        return Splits.of(self.depth, columns, self.codes.shape[1])

    def cut_like(self, holds: NDArray[np.bool_], first: int = 0) -> Cut | None:
        """The first cut, from the `first` column on, that holds for just these cases."""
        columns = np.arange(first, len(self.codes))
        for cases in (slice(_GLANCE), slice(None)):  # a few cases rule out most columns
            codes = self.codes[columns, cases]
            low, high = codes[:, holds[cases]], codes[:, ~holds[cases]]
            if low.size and high.size:
                columns = columns[low.max(axis=1) < high.min(axis=1)]
        if not len(columns):
            return None
        return Cut(int(columns[0]), int(self.codes[columns[0], holds].max(initial=0)))

    @cached_property
    def cuts(self) -> int:
        return int((self.levels - 1).sum())

    @cached_property
    def first_cut(self) -> NDArray[np.int64]:
        """By column, and one more: cuts are numbered from 1, column after column."""
        return np.cumsum(np.concatenate([[1], self.levels - 1]))

    def cut(self, number: int) -> Cut:
        column = int(self.first_cut.searchsorted(number, side="right")) - 1
        return Cut(column, int(number - self.first_cut[column]))

    @cached_property
    def distinct(self) -> int:
        """About how many columns neither repeat nor mirror another."""
        return len(set(map(bytes, np.packbits(self.codes != self.codes[:, :1], axis=1))))

    def take(self, rows: Any, depth: int) -> "Splits":
        """The trees of this depth on these cases, or on all. Some codes may fall out of use."""
        codes = self.codes[: None if depth else 0]
        codes = codes if rows is None else codes.take(rows, axis=1)
        return Splits(min(depth, self.depth), codes, self.levels[: len(codes)], self.columns)

    def labels(self, tree: Tree) -> NDArray[np.intp]:
        """Each case's label under a tree of cuts."""
        return labels_of(tree, self.codes, self.codes.shape[1])

    def readable(self, tree: Tree) -> Tree:
        """A tree of cuts as a tree of tests on the features."""
        if isinstance(tree, Leaf):
            return tree
        assert isinstance(tree.test, Cut)
        test = self.columns[tree.test.column].test(tree.test.code)
        yes, no = self.readable(tree.yes), self.readable(tree.no)
        return Split(test.test, no, yes) if isinstance(test, Not) else Split(test, yes, no)

    def __getstate__(self) -> dict[str, object]:
        # The columns hold closures, and a worker has no use for them.
        return {**self.__dict__, "columns": ()}
