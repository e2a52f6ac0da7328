"""An engine for subtrees of depth 2 on few cuts, with two actions: pair sums from bit sets.

A table holds, for every two cuts, the difference of the actions' losses summed over the cases on
which both hold. Only the smaller side of a cut is summed; the other is the parent's table less
that. Tables cover just the cuts that differ on the parent's cases, 32 of them to a vector.

With n cases and s cuts, a table costs O(n s²/512) where losses are counts, and else O(n s²/32).
Finding the best tree in it costs O(s²/32). There is no `min_leaf`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, method, routine
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, Line, parts_at
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.units import Units
from lcp_mip.solvers.search.kernels.vectors import (
    add_to,
    add_where,
    aligned,
    bits_of,
    lanes,
    load,
    maximum,
    minimum,
    population,
    signed,
    splat_like,
    store,
    trailing_zeros,
    unsigned,
)

WIDTH = 32
_LANES, _SINGLE = lanes(WIDTH), lanes(1)
_WORD = 16  # bits
Table = NDArray[Any]  # flat, by block of 32 cuts, then by the other cut, then by lane


class Counter(NamedTuple):
    """Sums a table by population counts. A case takes one bit for each unit of its difference."""

    words: NDArray[np.int16]  # (words, cuts): first those of positive differences
    listed: Rows  # (2, units): the cases behind the bits, by sign

    def sum_table(self, engine: "Bitsets", rows: Rows, table: Table) -> None:
        words, listed, masks, cuts = self.words, self.listed, engine.masks, engine.in_use[0]
        plus = minus = unsigned(0)
        for row in rows:
            difference = engine.differences[row]
            listed[0, plus] = listed[1, minus] = row
            for unit in range(1, abs(difference)):
                listed[0, plus + unsigned(unit)] = listed[1, minus + unsigned(unit)] = row
            plus += unsigned(max(difference, 0))
            minus += unsigned(max(-difference, 0))
        blocks, stride = (cuts + WIDTH - 1) // WIDTH, words.shape[1]
        positive = _pack(listed[0, :plus], masks, blocks, words, 0)
        used = _pack(listed[1, :minus], masks, blocks, words, positive)
        for block in range(blocks):
            # Four cuts at a time share the loads. Cuts past the last hold nowhere.
            for cut in range(0, cuts, 4):
                a = b = c = d = splat_like(0, table, _LANES)
                for word in range(positive):
                    own, at = (
                        load(words, word * stride + block * WIDTH, _LANES),
                        word * stride + cut,
                    )
                    a, b = a + _both(own, words, at), b + _both(own, words, at + 1)
                    c, d = c + _both(own, words, at + 2), d + _both(own, words, at + 3)
                for word in range(positive, used):
                    own, at = (
                        load(words, word * stride + block * WIDTH, _LANES),
                        word * stride + cut,
                    )
                    a, b = a - _both(own, words, at), b - _both(own, words, at + 1)
                    c, d = c - _both(own, words, at + 2), d - _both(own, words, at + 3)
                at = (block * cuts + cut) * WIDTH
                store(table, at, a)
                store(table, at + WIDTH, b)
                store(table, at + 2 * WIDTH, c)
                store(table, at + 3 * WIDTH, d)


@inlined
def _both(own: Any, words: NDArray[np.int16], at: int) -> Any:
    return population(own & splat_like(load(words, at, _SINGLE)[0], words, _LANES))


@inlined
def _pack(rows: Rows, masks: Rows, blocks: int, words: NDArray[np.int16], word: int) -> int:
    """Transpose the cases' masks into words from `word` on, and return the next free word."""
    for start in range(0, len(rows), _WORD):
        for block in range(unsigned(blocks)):
            bits = splat_like(0, words, _LANES)
            for row in rows[start : start + _WORD]:
                bits = add_where(bits + bits, masks[row, block], 1)
            store(words, word * words.shape[1] + signed(block) * WIDTH, bits)
        word += 1
    return word


class Adder(NamedTuple):
    """Sums a table of any losses: a case is added to the row of each cut that holds for it."""

    members: Rows  # room for those cuts

    def sum_table(self, engine: "Bitsets", rows: Rows, table: Table) -> None:
        masks, members, cuts = engine.masks, self.members, engine.in_use[0]
        blocks, zero = (cuts + WIDTH - 1) // WIDTH, splat_like(0, table, _LANES)
        for at in range(blocks * cuts):
            store(table, at * WIDTH, zero)
        for row in rows:
            held = unsigned(0)
            for block in range(blocks):
                mask = signed(masks[row, block])
                while mask:
                    members[held] = block * WIDTH + trailing_zeros(mask)
                    held, mask = held + unsigned(1), mask & (mask - 1)
            for block in range(blocks):
                own = add_where(zero, masks[row, block], engine.differences[row])
                for member in members[:held]:
                    add_to(table, (block * cuts + member) * WIDTH, own)


@method
def sum_table(summer: Counter | Adder, engine: "Bitsets", rows: Rows, table: Table) -> None:
    summer.sum_table(engine, rows, table)


class Bitsets(NamedTuple):
    """Cuts are numbered as in `Splits`; cut 0 holds everywhere."""

    holds: NDArray[np.uint8]  # (cases, cuts)
    differences: NDArray[Any]  # by case, in units: action 0's loss less action 1's
    second: Floats  # by case: action 1's loss
    size: float  # of a unit
    summer: Counter | Adder
    cuts: Rows  # those in use, cut 0 first
    in_use: NDArray[np.int64]  # how many
    flips: NDArray[np.uint8]  # by cut in use: 1 where its negation, which is rarer, stands for it
    masks: Rows  # (cases, blocks): the cuts in use that hold for a case of the parent
    picked: NDArray[np.uint8]  # room for a case's cuts in use
    whole: Table  # the parent's
    tables: Table  # by side
    children: NDArray[Any]  # (2, cuts): the best stump on either side of each cut
    totals: Floats  # the sums of `second`: by side, then in the parent
    root: NDArray[np.int64]
    penalty: float
    min_leaf: int
    stop: Stop

    @classmethod
    def of(cls, units: Units, holds: NDArray[np.uint8], penalty: float, stop: Stop) -> "Bitsets":
        cases, cuts = holds.shape
        padded = -(-cuts // WIDTH) * WIDTH
        summer: Counter | Adder
        differences, bits = units.loss[:, 0] - units.loss[:, 1], int(units.reach.sum())
        if units.are_counts:
            words = aligned((bits // _WORD + 2, padded), np.int16)
            summer = Counter(words, np.empty((2, bits + 1), np.uint32))
        else:
            summer, differences = Adder(np.empty(padded, np.uint32)), differences.astype(float)
        cells = padded * (padded + 1)
        return cls(
            holds,
            differences,
            second=units.base + units.size * units.loss[:, 1],
            size=units.size,
            summer=summer,
            cuts=np.zeros(padded, np.uint32),
            in_use=np.zeros(1, np.int64),
            flips=np.zeros(padded, np.uint8),
            masks=np.empty((cases, padded // WIDTH), np.uint32),
            picked=np.zeros(padded, np.uint8),
            whole=aligned((cells,), differences.dtype),
            tables=aligned((2, cells), differences.dtype),
            children=aligned((2, padded), differences.dtype),
            totals=np.zeros(3),
            root=np.zeros(2, np.int64),
            penalty=penalty,
            min_leaf=1,
            stop=stop,
        )

    def narrow_to(self, rows: Rows, cuts: Rows) -> None:
        count, picked, flips, total = len(cuts) + 1, self.picked, self.flips, 0.0
        blocks, sample = (count + WIDTH - 1) // WIDTH, rows[:: len(rows) // 15 + 1]
        for k in range(count - 1):
            held = 0
            for row in sample:
                held += self.holds[row, cuts[k]]
            self.cuts[k + 1], flips[k + 1] = cuts[k], 2 * held > len(sample)
        for k in range(count, blocks * WIDTH):
            picked[k] = flips[k] = 0
        used = self.cuts
        for row in rows:
            holds = self.holds[row]
            for k in range(unsigned(count)):
                picked[k] = holds[used[k]]
            for block in range(blocks):
                own = bits_of(load(picked, block * WIDTH, _LANES))
                self.masks[row, block] = own ^ bits_of(load(flips, block * WIDTH, _LANES))
            total += self.second[row]
        self.in_use[0], self.totals[2] = count, total
        sum_table(self.summer, self, rows, self.whole)

    def seek_cut(self, line: Line, cut: int) -> None:
        if not cut:
            return
        side = LEFT if 2 * line.ends[cut] < len(line.order) else RIGHT
        rows, total, cuts = parts_at(line, cut)[side], 0.0, self.in_use[0]
        for row in rows:
            total += self.second[row]
        self.totals[side], self.totals[1 - side] = total, self.totals[2] - total
        smaller, larger = self.tables[side], self.tables[1 - side]
        sum_table(self.summer, self, rows, smaller)
        for at in range(0, (cuts + WIDTH - 1) // WIDTH * cuts * WIDTH, WIDTH):
            store(larger, at, load(self.whole, at, _LANES) - load(smaller, at, _LANES))

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        table, children, size, cuts = self.tables[side], self.children, self.size, self.in_use[0]
        _solve_children(table, cuts, children)
        best, root, total, penalty = np.inf, 0, table[0], self.penalty
        for cut in range(unsigned(cuts)):
            if (children[0, cut] + children[1, cut]) * size < best:  # else the penalties only add
                held = table[cut * unsigned(WIDTH)]
                yes = min(min(1.0 * held, 0.0) * size, children[0, cut] * size + penalty)
                no = min(min(1.0 * (total - held), 0.0) * size, children[1, cut] * size + penalty)
                loss = yes + no + (penalty if cut else 0.0)
                if loss < best:
                    best, root = loss, signed(self.cuts[cut])
        self.root[side] = root
        return self.totals[side] + best


@routine
def _solve_children(table: Table, cuts: int, children: NDArray[Any]) -> None:
    """For every cut, the losses of the best stumps on its two sides, relative to action 1."""
    zero = splat_like(0, table, _LANES)
    for block in range((cuts + WIDTH - 1) // WIDTH):
        yes_low = yes_high = no_low = no_high = zero
        for cut in range(unsigned(cuts)):
            yes = load(table, (block * cuts + signed(cut)) * WIDTH, _LANES)
            no = splat_like(table[cut * unsigned(WIDTH)], table, _LANES) - yes
            yes_low, yes_high = minimum(yes_low, yes), maximum(yes_high, yes)
            no_low, no_high = minimum(no_low, no), maximum(no_high, no)
        yes = load(table, block * cuts * WIDTH, _LANES)
        no = splat_like(table[0], table, _LANES) - yes
        store(children, block * WIDTH, minimum(yes_low, yes - yes_high))
        store(children, children.shape[1] + block * WIDTH, minimum(no_low, no - no_high))


def holds_of(splits: Splits) -> NDArray[np.uint8]:
    """(cases, cuts): 1 where the cut holds. Cut 0 holds everywhere."""
    columns = np.repeat(np.arange(len(splits.levels)), splits.levels - 1)
    codes = np.arange(1, splits.cuts + 1) - splits.first_cut[columns]
    holds = np.ones((splits.codes.shape[1], splits.cuts + 1), np.uint8)
    holds[:, 1:] = (splits.codes[columns] <= codes.astype(splits.codes.dtype)[:, None]).T
    return holds
