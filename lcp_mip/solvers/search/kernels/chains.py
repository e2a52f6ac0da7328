"""Sums over the cases that lie in two parts at once, at a cost that skips each median code.

A cut's *part* is its smaller side: the one without the column's median code. A column's parts form
two *chains*, each growing from one end towards that code. Parts are numbered by *position*, chain
after chain, and a column has the same range of positions as of cuts. Position 0 holds every case.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.compiling import routine
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import add_to, lanes, load, prefetch, splat, store

EIGHT = lanes(8)
TILE = 32  # parts that are summed together: a case's four vectors stay in registers
_AHEAD = 16  # rows: enough to hide the wait for memory
_CHUNK = 2**20  # bits that are worked out together
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float64)


class Chains(NamedTuple):
    """The parts of a class's cuts."""

    cut: NDArray[np.int64]  # by position: the cut's number
    flipped: NDArray[np.bool_]  # by position: whether the part is the cut's no side
    chained: NDArray[np.bool_]  # by position: whether the part holds the one before it
    bits: NDArray[np.uint8]  # by case: one bit for each part that holds it
    entries: NDArray[np.int32]  # by case: each chain's first part to hold it, falling; then -1

    @classmethod
    def of(cls, splits: Splits, with_bits: bool) -> "Chains":
        """`bits` is left empty unless it is wanted: it grows with the cases times the cuts."""
        count, cases = splits.cuts + 1, splits.codes.shape[1]
        cut, flipped, chained = np.zeros(count, np.int64), *np.zeros((2, count), bool)
        entries = np.zeros((len(splits.levels) + 1, cases), np.int32)  # the last row is position 0
        for column, (codes, levels) in enumerate(zip(splits.codes, splits.levels, strict=True)):
            median = np.bincount(codes, minlength=levels).cumsum().searchsorted(cases / 2)
            order = np.r_[:median, levels - 2 : median - 1 : -1]  # the codes that end the yes sides
            own = splits.first_cut[column] + np.arange(levels - 1)
            cut[own], flipped[own] = splits.first_cut[column] + order, order >= median
            chained[own] = order != np.where(flipped[own], levels - 2, 0)
            entry = np.full(levels, -1, np.int32)
            entry[order + flipped[own]] = own
            entries[column] = entry[codes]
        most = np.count_nonzero(entries >= 0, axis=0).max(initial=1)
        entries = np.ascontiguousarray(np.sort(entries.T, axis=1)[:, ::-1][:, :most])
        bits = _bits(splits, cut, flipped) if with_bits else np.zeros((0, 0), np.uint8)
        return cls(cut, flipped, chained, bits, entries)

    def holds(self, position: int) -> NDArray[np.bool_]:
        """Which cases lie in a part."""
        return (self.bits[:, position >> 3] >> (position & 7) & 1).astype(bool)

    def part_sums(self, cut_sums: Floats) -> Floats:
        """From sums by cut, as `cut_sums` gives them: by position, the part's and the rest's."""
        yes = cut_sums[self.cut]
        sums = np.stack([yes, cut_sums[0] - yes], axis=1)
        sums[self.flipped] = sums[self.flipped, ::-1]
        return sums


def _bits(splits: Splits, cut: NDArray[np.int64], flipped: NDArray[np.bool_]) -> NDArray[np.uint8]:
    column = splits.first_cut.searchsorted(cut[1:], side="right") - 1
    code = (cut[1:] - splits.first_cut[column]).astype(splits.codes.dtype)
    cases, padded = splits.codes.shape[1], len(cut) + -len(cut) % TILE
    bits, step = np.empty((cases, padded // 8), np.uint8), max(_CHUNK // padded, 1)
    for start in range(0, cases, step):
        codes = splits.codes[:, start : start + step].T[:, column]
        inside = np.zeros((len(codes), padded), bool)
        inside[:, 0], inside[:, 1 : len(cut)] = True, (codes <= code) != flipped[1:]
        bits[start : start + step] = np.packbits(inside, axis=1, bitorder="little")
    return bits


@routine
def entering(chains: Chains, rows: Rows, position: int, earlier: int, room: Rows) -> int:
    """Count the rows in one part but not in an `earlier` one (0: none), and put them in `room`."""
    count, excluded = 0, np.uint8(earlier > 0) << (earlier & 7)
    for row in rows:
        room[count] = row
        inside = chains.bits[row, position >> 3] >> (position & 7) & 1
        count += inside & (chains.bits[row, earlier >> 3] & excluded == 0)
    return count


@routine
def add_table(
    down: Chains,
    across: Chains,
    symmetric: bool,
    values: Floats,
    rows: Rows,
    table: Floats,
    keep: bool,
    cells: Floats,
    stop: Stop,
) -> None:
    """Sum `values[row, channel]` into `table[down part, 0, channel, across part]`.

    The table's old sums stay if `keep`. Its last axis is padded to a multiple of 8. `cells` is
    (down parts, TILE), and all zero between calls. O((rows × entries + down parts) × table row).
    """
    channels, width, zero = table.shape[2], table.shape[3], splat(0.0, EIGHT)
    kept = splat(1.0 if keep else 0.0, EIGHT)
    for channel in range(channels):
        for start in range(0, width, TILE):
            if stop[0]:
                return
            low = start if symmetric else 0  # the parts before it are mirrored below
            while down.chained[low]:
                low -= 1
            _scatter(down.entries, across.bits, values, rows, channel, start >> 3, low, cells)
            for lane in range(0, TILE, 8):
                total = zero
                for position in range(low, len(table)):
                    own = load(cells, position * TILE + lane, EIGHT)
                    store(cells, position * TILE + lane, zero)
                    total = total + own if down.chained[np.uint32(position)] else own
                    if start + lane < width:
                        at = (position * channels + channel) * width + start + lane
                        store(table, at, load(table, at, EIGHT) * kept + total)
    if symmetric:
        _mirror(table)


@routine
def _scatter(
    entries: NDArray[np.int32],
    bits: NDArray[np.uint8],
    values: Floats,
    rows: Rows,
    channel: int,
    byte: int,
    low: int,
    cells: Floats,
) -> None:
    """Add each case's value, in a tile's parts that hold it, to its entries from `low` on."""
    at = np.uint32(byte)
    for place, row in enumerate(rows):
        if place + _AHEAD < len(rows):
            coming = rows[np.uint64(place + _AHEAD)]
            prefetch(entries, coming * entries.shape[1])
            prefetch(bits, coming * bits.shape[1] + byte)
            prefetch(values, coming * values.shape[1] + channel)
        value = splat(values[row, np.uint32(channel)], EIGHT)
        first = load(_BITS, 8 * bits[row, at], EIGHT) * value
        second = load(_BITS, 8 * bits[row, at + np.uint32(1)], EIGHT) * value
        third = load(_BITS, 8 * bits[row, at + np.uint32(2)], EIGHT) * value
        fourth = load(_BITS, 8 * bits[row, at + np.uint32(3)], EIGHT) * value
        for entry in range(np.uint32(entries.shape[1])):
            position = entries[row, entry]
            if position < low:
                break
            add_to(cells, position * TILE, first)
            add_to(cells, position * TILE + 8, second)
            add_to(cells, position * TILE + 16, third)
            add_to(cells, position * TILE + 24, fourth)


@routine
def _mirror(table: Floats) -> None:
    """Copy the tiles below the diagonal to those above it."""
    zero, parts = np.uint32(0), np.uint32(len(table))
    for start in range(TILE, len(table), TILE):
        for channel in range(np.uint32(table.shape[2])):
            for earlier in range(np.uint32(start)):
                for later in range(np.uint32(start), min(np.uint32(start + TILE), parts)):
                    table[earlier, zero, channel, later] = table[later, zero, channel, earlier]


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    flat = np.zeros(size + 8)
    start = -flat.ctypes.data % 64 // 8
    return flat[start : start + size].reshape(shape)
