"""Kernels that need one pass over the cases per column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import kernel, routine
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.search.kernels.vectors import add_to, lanes, load, splat, store

Rows = NDArray[np.uint32]
Codes = NDArray[np.int32]
_FOUR = lanes(4)
_COPIES, _FEW_CODES = 4, 16


def every_row(cases: int) -> Rows:
    return np.arange(cases, dtype=np.uint32)


class Sorted(NamedTuple):
    """Some cases in the order of each column."""

    order: Rows  # (columns, cases), of which the first `size[0]` are in use
    ranked: Codes  # the codes in that order
    size: NDArray[np.int64]
    marks: NDArray[np.uint8]  # by case, all 0 between calls of `keep_rows`

    @classmethod
    def of(cls, splits: Splits) -> "Sorted":
        _, cases = shape = splits.codes.shape
        order, ranked = np.empty(shape, np.uint32), np.empty(shape, np.int32)
        starts = np.empty(splits.levels.max(initial=0) + 1, np.uint32)
        _count_sort(splits.codes, splits.levels, starts, order, ranked)
        return cls(order, ranked, np.array([cases]), np.zeros(cases, np.uint8))

    def blank(self) -> "Sorted":
        """Room for a subset of these cases, and one more: `keep_rows` writes past the last."""
        shape = len(self.order), self.order.shape[1] + 1
        order, ranked = np.empty(shape, np.uint32), np.empty(shape, np.int32)
        return Sorted(order, ranked, self.size.copy(), self.marks.copy())


@routine
def keep_rows(source: Sorted, rows: Rows, kept: Sorted) -> None:
    """Sort some of the source's cases into `kept` by filtering: O(source's cases × columns)."""
    marks = kept.marks
    for row in rows:
        marks[row] = 1
    for column in range(len(source.order)):
        order, ranked = source.order[column], source.ranked[column]
        kept_order, kept_ranked, count = kept.order[column], kept.ranked[column], np.uint64(0)
        for k in range(np.uint64(source.size[0])):
            row = order[k]
            kept_order[count], kept_ranked[count] = row, ranked[k]
            count += marks[row]
    for row in rows:
        marks[row] = 0
    kept.size[0] = len(rows)


def cut_sums(splits: Splits, rows: Rows, table: Floats) -> Floats:
    """The sums of `table[case]` over all these rows, then over those on each cut's yes side."""
    sums = np.zeros((splits.cuts + 2, *table.shape[1:]))
    width = sums[0].size
    _sum(splits.codes, splits.levels, rows, table.reshape(-1, width), sums.reshape(-1, width))
    return sums[:-1]


def best_cut(splits: Splits, rows: Rows, loss: Floats, penalty: float, min_leaf: int) -> int:
    """The first of the best stumps on these rows, numbered as in `cut_sums`; 0 for a leaf."""
    labels, table = loss.shape[1], with_ones(loss.take(rows, axis=0))
    sums = np.empty((max(splits.levels.max(initial=0), _COPIES * _FEW_CODES) + 2, table.shape[1]))
    return _best_cut(splits.codes, splits.levels, rows, table, labels, penalty, min_leaf, sums)


def with_ones(*tables: Floats) -> Floats:
    """These tables side by side, and then columns of ones up to the next multiple of four."""
    width = sum(table.shape[1] for table in tables)
    joined = np.ones((len(tables[0]), width + 4 - width % 4))
    np.concatenate(tables, axis=1, out=joined[:, :width])
    return joined


@kernel
def add_by_code(codes: NDArray[np.integer], table: Floats, sums: Floats) -> None:
    """Adds each case's row of a table `with_ones` to `sums[column, its code]`."""
    columns, levels, width = sums.shape
    for case in range(np.uint32(len(table))):
        for lane in range(0, width, 4):
            own = load(table, case * width + lane, _FOUR)
            for column in range(np.uint32(columns)):
                add_to(sums, (column * levels + codes[column, case]) * width + lane, own)


@kernel
def _count_sort(
    codes: NDArray[np.integer], levels: NDArray[np.int64], starts: Rows, order: Rows, ranked: Codes
) -> None:
    for column in range(len(codes)):
        own, rows, in_order = codes[column], order[column], ranked[column]
        for code in range(levels[column] + 1):
            starts[code] = 0
        for code in own:
            starts[np.uint32(code + 1)] += 1
        for code in range(levels[column]):
            starts[code + 1] += starts[code]
            for k in range(starts[code], starts[code + 1]):
                in_order[k] = code
        for row in range(np.uint32(len(own))):
            place = starts[np.uint32(own[row])]
            rows[place], starts[np.uint32(own[row])] = row, place + 1


@kernel
def _sum(
    codes: NDArray[np.integer], levels: NDArray[np.int64], rows: Rows, table: Floats, sums: Floats
) -> None:
    width, first = table.shape[1], 1
    for row in rows:
        for k in range(width):
            sums[0, k] += table[row, k]
    for column in range(len(codes)):
        for row in rows:
            cut = first + codes[column, row]
            for k in range(width):
                sums[cut, k] += table[row, k]
        last = first + levels[column] - 1  # not a cut of this column, but the next one's first
        for cut in range(first + 1, last + 1):
            for k in range(width):
                sums[cut, k] = sums[cut, k] + sums[cut - 1, k] if cut < last else 0.0
        first = last


@kernel
def _best_cut(
    codes: NDArray[np.integer],
    levels: NDArray[np.int64],
    rows: Rows,
    table: Floats,
    labels: int,
    penalty: float,
    min_leaf: int,
    sums: Floats,
) -> int:
    """`table` holds each row's losses and then ones, and `sums` the same by code, and two more.

    Rows take turns among copies of the sums of a few codes, so that no addition waits for the last.
    """
    width, best, found, first = table.shape[1], np.inf, 0, 1
    whole, held = sums[-1], sums[-2]
    for k in range(labels):
        total = 0.0
        for at in range(np.uint32(len(rows))):
            total += table[at, k]
        whole[k], best = total, min(best, total)
    for column in range(len(codes) if best > penalty else 0):
        own, size, last = codes[column], levels[column] * width, levels[column] - 1
        copies = _COPIES if last < _FEW_CODES else 1
        for lane in range(0, width, 4):
            for at in range(lane, copies * size, width):
                store(sums, at, splat(0.0, _FOUR))
            for k in range(np.uint32(len(rows))):
                at = (k & (copies - 1)) * size + own[rows[k]] * width + lane
                add_to(sums, at, load(table, k * width + lane, _FOUR))
            for at in range(size + lane, copies * size, width):
                add_to(sums, at % size, load(sums, at, _FOUR))
        for k in range(labels + 1):
            held[k] = 0.0
        for code in range(last):
            if not sums[code, labels]:  # as is usual, deep in a tree
                continue
            yes = no = np.inf
            held[labels] += sums[code, labels]
            for k in range(labels):
                held[k] += sums[code, k]
                yes, no = min(yes, held[k]), min(no, whole[k] - held[k])
            if yes + no + penalty < best and min_leaf <= held[labels] <= len(rows) - min_leaf:
                best, found = yes + no + penalty, first + code
        first += last
    return found
