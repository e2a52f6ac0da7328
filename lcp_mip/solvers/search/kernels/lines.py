"""The search along one column's cuts, which every level of every tree and stump router shares.

Cut `c` has the line's first `ends[c]` cases on its left. An engine (`Sides`) gives the loss of the
best subtree on either side. This module decides which cuts need it; solvers.md has the proofs.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, kernel, method, routine
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.sums import Rows

LEFT, RIGHT = 0, 1
NO_ROOT = -1
_SLACK = 0.02  # of what the cases of a span can lose: the error allowed in an engine's bound
_AMBITION = 1.5  # times the allowance: proving more than a cut needs closes its neighbours too

# A span is a run of cuts with what its neighbours prove about it. At a cut c in it,
#   left loss  >= max(LEFT_BOUND,  LEFT_DROP + reach[c]),
#   right loss >= max(RIGHT_BOUND, RIGHT_DROP - reach[c]).
LOW, HIGH, LEFT_BOUND, LEFT_DROP, RIGHT_BOUND, RIGHT_DROP, BOUND = range(7)


class Line(NamedTuple):
    """One column's cuts over some cases. Cut 0 has none of them on its left, and the last all.

    With `rival`, the line is a router's: the subtree takes one side, and `rival[side, cut]` is the
    loss of the humans on the other, or infinite if that router is not allowed.
    """

    column: int
    codes: NDArray[np.int32]  # by case
    order: Rows
    cut_codes: NDArray[np.int64]
    ends: NDArray[np.int64]
    reach: Floats  # by cut: the most that the cases on its left can lose
    rival: Floats
    tier: NDArray[np.intp]  # like `rival`
    known: Floats  # (2, codes), or empty: lower bounds by side and cut code. Solving raises them
    grain: float  # every subtree's loss is a multiple of it
    stride: int  # how many cuts to jump at most, where moving costs more than solving


class Bar(NamedTuple):
    """By tier, what a team must beat: a lower loss, or the same at a lower position.

    A team lowers the bar to its loss less `slack`, and becomes its tier's row of `found`. A `fixed`
    bar stays, and each team takes the first free row.
    """

    loss: Floats
    position: NDArray[np.int64]
    found: Floats  # rows of (loss, cut, side, left root, right root); infinite while free
    slack: float
    fixed: bool


class Sides(Protocol):
    """An engine. `root[side]` says which subtree the last exact loss belongs to."""

    @property
    def root(self) -> NDArray[np.int64]: ...
    @property
    def penalty(self) -> float: ...
    @property
    def min_leaf(self) -> int: ...
    @property
    def stop(self) -> Stop: ...

    def seek_cut(self, line: Line, cut: int) -> None:
        """Move to this cut; cut 0 begins a new line."""

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        """A bound of the side's loss: exact, or else at least `cutoff`.

        With `slack`, any lower bound will do, and one within that of the loss is worth the work.
        """


@method
def seek_cut(sides: Sides, line: Line, cut: int) -> None:
    sides.seek_cut(line, cut)


@method
def side_loss(sides: Sides, line: Line, side: int, cutoff: float, slack: float) -> float:
    return sides.side_loss(line, side, cutoff, slack)


@method
def narrow_to(sides: Any, rows: Rows, cuts: Rows) -> None:
    """Tell an engine of depth 2 that lines will hold these cases, on which these cuts differ."""
    sides.narrow_to(rows, cuts)


@kernel
def start_on(sides: Any, rows: Rows, cuts: Rows) -> None:
    narrow_to(sides, rows, cuts)


@inlined
def parts_at(line: Line, cut: int) -> tuple[Rows, Rows]:
    """The cases on each side of a cut."""
    return line.order[: line.ends[cut]], line.order[line.ends[cut] :]


@inlined
def position_of(column: int, code: int, side: int) -> int:
    """Orders the teams of all lines. Side 2 is a router without the AI, column -1 no router."""
    return ((column + 1) << 34) + 4 * code + side


@inlined
def cut_at(position: int) -> tuple[int, int, int]:
    return (position >> 34) - 1, (position >> 2) & 0xFFFFFFFF, position & 3


@routine
def mark_cuts(line: Line, ranked: NDArray[np.int32], reach: Floats) -> int:
    """Fill in the cuts of a line from its codes in order, and return the last cut."""
    last, total = 0, 0.0
    line.ends[0], line.reach[0], line.cut_codes[0] = 0, 0.0, -1
    for k in range(len(ranked)):
        total += reach[line.order[k]]
        last += ranked[k] != line.cut_codes[last]
        line.ends[last], line.reach[last], line.cut_codes[last] = k + 1, total, ranked[k]
    return last


@routine
def open_span(line: Line, last: int, min_leaf: int, span: Floats) -> None:
    """Make `span` the cuts that leave `min_leaf` cases on both sides."""
    low, high = 1, last - 1
    while low <= high and line.ends[low] < min_leaf:
        low += 1
    while low <= high and line.ends[last] - line.ends[high] < min_leaf:
        high -= 1
    set_span(span, low, high, line.reach[last])


@inlined
def set_span(span: Floats, low: int, high: int, reach: float) -> None:
    """Make `span` these cuts of cases with this reach in all, about which nothing is known."""
    span[LOW], span[HIGH], span[LEFT_BOUND], span[RIGHT_BOUND] = low, high, 0.0, 0.0
    span[LEFT_DROP], span[RIGHT_DROP] = -reach, 0.0


@inlined
def split_span(
    span: Floats, lower: Floats, cut: int, reach: float, left: float, right: float, min_leaf: int
) -> None:
    """Move the cuts below a solved one to `lower`, given its reach and the bounds of its sides."""
    lower[LOW], lower[HIGH], span[LOW] = span[LOW], cut - 1, cut + 1
    lower[LEFT_BOUND], lower[RIGHT_DROP] = span[LEFT_BOUND], span[RIGHT_DROP]
    lower[LEFT_DROP], span[RIGHT_DROP] = left - reach, right + reach
    lower[RIGHT_BOUND] = span[RIGHT_BOUND]
    if min_leaf <= 1:  # otherwise more cases can allow a better subtree
        lower[RIGHT_BOUND], span[LEFT_BOUND] = right, left


@inlined
def _bounds(line: Line, span: Floats, cut: int) -> tuple[float, float]:
    left = max(span[LEFT_BOUND], span[LEFT_DROP] + line.reach[cut])
    right = max(span[RIGHT_BOUND], span[RIGHT_DROP] - line.reach[cut])
    if len(line.known):
        code = line.cut_codes[cut]
        return max(left, line.known[LEFT, code]), max(right, line.known[RIGHT, code])
    return left, right


@inlined
def _allowance(line: Line, bar: Bar, cut: int, side: int, penalty: float) -> float:
    """What the cut's subtrees must stay below to beat the bar."""
    tier, rival = (line.tier[side, cut], line.rival[side, cut]) if len(line.rival) else (0, 0.0)
    if rival == np.inf:
        return -np.inf
    earlier = position_of(line.column, line.cut_codes[cut], side) < bar.position[tier]
    return bar.loss[tier] + earlier - rival - penalty


@inlined
def _is_open(line: Line, bar: Bar, span: Floats, cut: int, penalty: float) -> bool:
    left, right = _bounds(line, span, cut)
    if not len(line.rival):
        return left + right < _allowance(line, bar, cut, LEFT, penalty)
    open_left = left < _allowance(line, bar, cut, LEFT, penalty)
    return open_left or right < _allowance(line, bar, cut, RIGHT, penalty)


@routine
def _record(line: Line, bar: Bar, cut: int, side: int, loss: float, root: Any) -> None:
    position, row = position_of(line.column, line.cut_codes[cut], side), 0
    while bar.fixed and bar.found[row, 0] < np.inf:
        row += 1
    for tier in range(line.tier[side, cut] if len(line.rival) else 0, len(bar.loss)):
        if loss < bar.loss[tier] + (position < bar.position[tier]):
            found = bar.found[row + tier]
            found[0], found[1], found[2] = loss, cut, side
            found[3], found[4] = root[LEFT], root[RIGHT]
            if not bar.fixed:
                bar.loss[tier], bar.position[tier] = loss - bar.slack, position


@routine
def _solve_cut(
    sides: Sides, line: Line, bar: Bar, span: Floats, cut: int, slack: float
) -> tuple[float, float]:
    """Better bounds of the cut's two sides; exact losses, recorded, if they beat the bar."""
    left, right = _bounds(line, span, cut)
    team, penalty = len(line.rival) > 0, sides.penalty
    for step in range(0 if slack else 2, 4):  # rough bounds first: they may spare the exact losses
        side, exact = step % 2, step >= 2
        own, other = (right, left) if side else (left, right)
        allowance = _allowance(line, bar, cut, side if team else LEFT, penalty)
        cutoff = allowance if team else allowance - other
        if own >= cutoff and (team or exact):
            continue
        asked = cutoff if exact else np.ceil(_AMBITION * allowance)
        better = side_loss(sides, line, side, asked, 0.0 if exact else slack)
        if sides.stop[0]:
            break
        own = max(own, np.ceil(better / line.grain) * line.grain)
        left, right = (left, own) if side else (own, right)
        if own < cutoff and exact and (team or side == RIGHT):
            rest = line.rival[side, cut] if team else other
            _record(line, bar, cut, side if team else LEFT, own + rest + penalty, sides.root)
    return left, right


@kernel
def search_line(sides: Sides, line: Line, bar: Bar, stack: Floats, height: int, budget: int) -> int:
    """Work through the `height` spans on the stack, lowest cuts first, and return how many remain.

    At most `budget` cuts are solved. A cut is skipped if its bounds cannot beat the bar. A negative
    height tells the engine that the line is new to it.
    """
    if height < 0:
        seek_cut(sides, line, 0)
        height = -height
    while height and budget:
        span = stack[height - 1]
        low, high = int(span[LOW]), int(span[HIGH])
        while low <= high and not _is_open(line, bar, span, low, sides.penalty):
            low += 1
        while low < high and not _is_open(line, bar, span, high, sides.penalty):
            high -= 1
        if low > high:
            height -= 1
            continue
        cut = min((low + high) // 2, low + line.stride)
        left, right = _bounds(line, span, cut)
        if _is_open(line, bar, span, cut, sides.penalty):
            slack = np.ceil(_SLACK * (line.reach[high] - line.reach[low]))
            slack = max(slack, 1.0 * (sides.min_leaf > 1))  # so that `Screened` screens both sides
            seek_cut(sides, line, cut)
            left, right = _solve_cut(sides, line, bar, span, cut, slack)
            budget -= 1
            if len(line.known) and sides.min_leaf <= 1 and not sides.stop[0]:
                code = line.cut_codes[cut]
                line.known[LEFT, code], line.known[RIGHT, code] = left, right
        if sides.stop[0]:
            break
        span[LOW], span[HIGH] = low, high
        split_span(span, stack[height], cut, line.reach[cut], left, right, sides.min_leaf)
        height += 1
    return height


@kernel
def prepare(
    line: Line, ranked: NDArray[np.int32], reach: Floats, min_leaf: int, span: Floats
) -> int:
    last = mark_cuts(line, ranked, reach)
    open_span(line, last, min_leaf, span)
    return last


@kernel
def narrow(line: Line, bar: Bar, spans: Floats, penalty: float) -> None:
    """Shrink each span to its open cuts, and set the `BOUND` of their teams."""
    for span in spans:
        low, high = int(span[LOW]), int(span[HIGH])
        span[LOW], span[HIGH], span[BOUND] = high + 1, low - 1, np.inf
        for cut in range(low, high + 1):
            if _is_open(line, bar, span, cut, penalty):
                left, right = _bounds(line, span, cut)
                bound = left + right
                if len(line.rival):
                    bound = min(left + line.rival[LEFT, cut], right + line.rival[RIGHT, cut])
                span[LOW], span[HIGH] = min(span[LOW], cut), cut
                span[BOUND] = min(span[BOUND], bound + penalty)
