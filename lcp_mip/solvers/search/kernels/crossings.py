"""An engine for subtrees of depth 3 on few cuts and many cases: each pair of cuts is solved once.

Two cuts cross in four quadrants, and the best trees of depth 2 on those serve either cut as the
root. One quadrant's table is summed from its cases, and the other three follow by subtraction. It
prunes nothing within a side, so it beats `recursion.py` only where noise makes bounds weak.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import routine
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Plan, Stop
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, Line, parts_at
from lcp_mip.solvers.search.kernels.pairs import (
    PairSums,
    add_rows,
    best_root,
    combine,
    set_table,
)
from lcp_mip.solvers.search.kernels.sums import Rows


class Crossed(NamedTuple):
    """What the threads share. Cut 0 holds everywhere; a side is 0 where the cut holds."""

    first_cut: NDArray[np.int64]  # by column
    sides: NDArray[np.uint8]  # (cuts, cases)
    tables: Floats  # by cut and side
    losses: Floats  # by two cuts and their sides, relative to action 0; NaN until solved
    roots: NDArray[np.int64]  # likewise

    @classmethod
    def of(cls, splits: Splits, pairs: PairSums) -> "Crossed":
        count = splits.cuts + 1
        sides = np.zeros((count, splits.codes.shape[1]), np.uint8)
        tables = pairs.tables(count, 2)
        for cut in range(count):
            if cut:
                sides[cut] = ~splits.cut(cut).holds(splits.codes)
            side = int(cut > 0 and 2 * np.count_nonzero(sides[cut]) < len(sides[cut]))
            rows = np.flatnonzero(sides[cut] == side).astype(np.uint32)
            add_rows(pairs, tables[cut, side], rows, 1.0)
            tables[cut, 1 - side] = tables[0, 0] - tables[cut, side]
        shape = count, count, 2, 2
        losses, roots = np.full(shape, np.nan), np.zeros(shape, np.int64)
        return cls(splits.first_cut, sides, tables, losses, roots)

    def plan(self, splits: Splits, root: int) -> Plan:
        """The subtree that `Crossings` meant by a root."""
        own, cut, side = map(int, np.unravel_index(root, self.roots.shape[:3]))
        below = self.roots[own, cut, side].tolist()
        yes, no = ((*splits.cut(number), None, None) if number else None for number in below)
        return (*splits.cut(cut), yes, no) if cut else yes


class Crossings(NamedTuple):
    crossed: Crossed
    pairs: PairSums
    first_loss: Floats  # by case, that of action 0
    parts: Rows  # room for the cases of two quadrants
    tables: Floats  # room for their tables
    rows: Floats  # room for two rows of a table
    stumps: Floats  # room for a result per cut and side
    cursor: NDArray[np.int64]  # the line's cut, and its number
    root: NDArray[np.int64]  # by side, a flat position in the first three axes of `crossed.roots`
    differences: int
    penalty: float
    min_leaf: int
    stop: Stop

    def seek_cut(self, line: Line, cut: int) -> None:
        if cut:
            first = self.crossed.first_cut[line.column]
            number = first + line.cut_codes[cut] if line.column >= 0 else 0
            side = LEFT if 2 * line.ends[cut] <= len(line.order) else RIGHT
            self.cursor[0], self.cursor[1] = cut, number
            _cross(self, number, side, parts_at(line, cut)[side])

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        losses, best = self.crossed.losses[self.cursor[1]], np.inf
        for cut in range(len(losses)):
            loss = losses[cut, side, LEFT] + losses[cut, side, RIGHT] + (self.penalty if cut else 0)
            if loss < best:
                best, self.root[side] = loss, 2 * (self.cursor[1] * len(losses) + cut) + side
        for row in parts_at(line, self.cursor[0])[side]:
            best += self.first_loss[row]
        return best


@routine
def _cross(engine: Crossings, cut: int, side: int, rows: Rows) -> None:
    """Solve the cut's quadrants with every other cut, given the `rows` on one of its sides."""
    crossed, parts, tables = engine.crossed, engine.parts, engine.tables
    conditions = engine.differences, engine.penalty, engine.min_leaf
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
        add_rows(engine.pairs, tables[0], parts[half, : min(yes, no)], 1.0)
        if engine.stop[0]:
            return
        combine(tables[1], crossed.tables[other, half], tables[0], -1.0)
        for quadrant in range(4):
            own, rest = side ^ (quadrant >> 1), quadrant & 1
            part, whole = tables[quadrant >> 1], crossed.tables[cut, own]
            loss, root = best_root(part, whole, rest, conditions, engine.rows, engine.stumps)
            theirs = half ^ rest
            crossed.roots[cut, other, own, theirs] = crossed.roots[other, cut, theirs, own] = root
            crossed.losses[cut, other, own, theirs] = crossed.losses[other, cut, theirs, own] = loss
