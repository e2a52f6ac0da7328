"""The engine for subtrees of depth 3 on few cuts: each pair of cuts is solved once.

Two cuts cross in four quadrants, and the best depth-2 trees on those serve either cut as the root.
One quadrant's table is summed from its cases, and the other three follow by subtraction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.compiling import kernel
from lcp_mip.solvers.parallel.work import Plan
from lcp_mip.solvers.search.kernels.lines import Line
from lcp_mip.solvers.search.kernels.pairs import (
    EIGHT,
    Pairs,
    add_rows,
    best_root,
    room_for,
    set_table,
)
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import load, store
from lcp_mip.solvers.search.task import Task


class Crossed(NamedTuple):
    """What the threads share. Cut 0 holds everywhere; a side is 0 where the cut holds."""

    sides: NDArray[np.uint8]  # (cuts, cases)
    tables: Floats  # by cut and side
    losses: Floats  # by two cuts and their sides, relative to action 0; NaN until solved
    roots: NDArray[np.int64]  # likewise

    @classmethod
    def of(cls, splits: Splits, pairs: Pairs, min_leaf: int) -> "Crossed":
        count = splits.cuts + 1
        sides = np.zeros((count, splits.codes.shape[1]), np.uint8)
        tables = pairs.tables(2 * count, min_leaf)
        tables = tables.reshape(count, 2, *tables.shape[1:])
        for cut in range(count):
            if cut:
                sides[cut] = ~splits.cut(cut).holds(splits.codes)
            side = int(cut > 0 and 2 * np.count_nonzero(sides[cut]) < len(sides[cut]))
            rows = np.flatnonzero(sides[cut] == side).astype(np.uint32)
            add_rows(pairs, tables[cut, side], rows, 1.0)
            tables[cut, 1 - side] = tables[0, 0] - tables[cut, side]
        shape = count, count, 2, 2
        return cls(sides, tables, np.full(shape, np.nan), np.zeros(shape, np.int64))


class Crossings:
    def __init__(self, task: Task, crossed: Crossed, pairs: Pairs) -> None:
        self.penalty, self.min_leaf, self.stop = task.penalty, task.min_leaf, pairs.stop
        self.root = np.zeros(2, np.int64)  # positions in `plans`
        self.plans: list[Plan] = []
        self._task, self._crossed, self._pairs, self._cut = task, crossed, pairs, 0
        self._parts = [np.empty(0, np.uint32)] * 2
        self._halves = np.empty((2, task.cases + 1), np.uint32)
        self._tables = pairs.tables(2, task.min_leaf)
        self._room = room_for(self._tables[0])

    def seek_cut(self, line: Line, cut: int) -> None:
        if cut:
            first_cut = self._task.policy.first_cut
            self._cut = int(first_cut[line.column] + line.cut_codes[cut]) if line.column >= 0 else 0
            self._parts = np.split(line.order, [line.ends[cut]])
            side = int(len(self._parts[1]) < len(self._parts[0]))
            conditions = self._pairs.differences, self.penalty, self.min_leaf
            room = self._halves, self._tables, *self._room
            _cross(
                self._pairs, self._crossed, self._cut, side, self._parts[side], conditions, *room
            )

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        splits = self._task.policy
        losses = self._crossed.losses[self._cut, :, side].sum(axis=1)
        losses[1:] += self.penalty
        cut = int(losses.argmin())
        roots = self._crossed.roots[self._cut, cut, side].tolist()
        yes, no = ((*splits.cut(root), None, None) if root else None for root in roots)
        self.root[side] = len(self.plans)
        self.plans.append((*splits.cut(cut), yes, no) if cut else yes)
        return float(losses[cut] + self._task.loss[:, 0].take(self._parts[side]).sum())


@kernel
def _cross(
    pairs: Pairs,
    crossed: Crossed,
    cut: int,
    side: int,
    rows: Rows,
    conditions: tuple[int, float, int],
    parts: Rows,
    tables: Floats,
    table_rows: Floats,
    stumps: Floats,
) -> None:
    """Solve the cut's quadrants with every other cut, given the `rows` on one of its sides."""
    for other in range(len(crossed.sides)):
        known = crossed.losses[cut, other]
        if not np.isnan(known[0, 0] + known[0, 1] + known[1, 0] + known[1, 1]):
            continue
        yes = no = np.uint64(0)
        for row in rows:
            parts[0, yes] = parts[1, no] = row
            no += crossed.sides[other, row]
            yes += np.uint64(1) - crossed.sides[other, row]
        half = np.int64(no < yes)
        set_table(tables[0], tables[1], 0.0)
        add_rows(pairs, tables[0], parts[half, : min(yes, no)], 1.0)
        if pairs.stop[0]:
            return
        both = crossed.tables[other, half]
        for cell in range(0, both.size, 8):
            store(tables[1], cell, load(both, cell, EIGHT) - load(tables[0], cell, EIGHT))
        for quadrant in range(4):
            own, rest = side ^ (quadrant >> 1), quadrant & 1
            part, whole = tables[quadrant >> 1], crossed.tables[cut, own]
            loss, root = best_root(part, whole, rest, conditions, table_rows, stumps)
            theirs = half ^ rest
            crossed.roots[cut, other, own, theirs] = crossed.roots[other, cut, theirs, own] = root
            crossed.losses[cut, other, own, theirs] = crossed.losses[other, cut, theirs, own] = loss
