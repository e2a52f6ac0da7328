"""The engine for subtrees of depth 3 or more: branch and bound over sets of cases.

A node is a set of cases and a depth. It lists the cuts that part its cases in different ways, and
solves them, lowest bound first, until no cut's bound is below the best tree's loss. Bounds come
from the memo and from similar sets. Another engine, the `bottom`, solves the nodes of depth 2.

Losses are relative to each case's best action. Which of several best trees is found depends on what
the memo holds, so a tree that must be reproducible is found with an empty one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, recursive, routine
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Stop
from lcp_mip.solvers.search.kernels.lines import (
    LEFT,
    RIGHT,
    Line,
    narrow_to,
    parts_at,
    seek_cut,
    side_loss,
)
from lcp_mip.solvers.search.kernels.memo import UNSOLVED, Memo, recall, remember
from lcp_mip.solvers.search.kernels.races import Races, next_runner, start_race
from lcp_mip.solvers.search.kernels.similarity import NodeCuts, Placed, raise_bounds, shared_size
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import (
    add_to,
    aligned,
    lanes,
    load,
    signed,
    splat_like,
    store,
    unsigned,
)

LEAF = 0  # in a plan, where a node of depth 3 or more has no cut; its action follows
_KEY, _CHECK, _REACH, _COUNT = range(4)  # a case's tally
_TALLY = lanes(4)
_DEPTHS = 64  # more than any tree has: the memo keeps the results of each width apart
_FEW_CUTS = 1024  # up to here, a node looks all its children up at once


class Cases(NamedTuple):
    """What all threads read. Cuts are numbered as in `Splits`."""

    placed: Placed
    first_cut: Rows  # by column, and one more
    loss: Floats  # (cases, actions)
    base: Floats  # by case: its best action's loss, which `loss` leaves out
    tallies: NDArray[np.int64]  # (cases, 4)
    columns: Rows  # all of them

    @classmethod
    def of(cls, splits: Splits, loss: Floats, base: Floats) -> "Cases":
        reach, limits = np.ascontiguousarray(loss.T).max(axis=0), np.iinfo(np.int64)
        tallies = np.random.default_rng(0).integers(limits.min, limits.max, (len(loss), 4))
        tallies[:, _REACH], tallies[:, _COUNT] = reach, 1
        first_cut = splits.first_cut.astype(np.uint32)
        columns = np.arange(len(splits.levels), dtype=np.uint32)
        return cls(Placed.of(splits, reach), first_cut, loss, base, tallies, columns)


class Nodes(NamedTuple):
    """Room for the one node of each depth that is under way; the depth is the first index."""

    rows: Rows  # its cases, those left of the current cut first
    candidates: NodeCuts
    keys: NDArray[np.int64]  # (depths, cuts, 4): the tallies of the candidates' left sides
    races: Races
    plans: NDArray[np.int64]  # the best tree in preorder: cuts, and the bottom's roots at depth 2
    trials: NDArray[np.int64]  # likewise, for the current cut
    # Any node may use these between the calls for its children.
    tallies: NDArray[np.int64]  # by cell; 0 for cuts while not in use
    seen: Rows  # a hash table of candidates
    totals: Floats  # by action
    distinct: Rows

    @classmethod
    def empty(cls, cases: Cases, depth: int) -> "Nodes":
        (count, columns), actions = cases.placed.cells.shape, cases.loss.shape[1]
        depths, cuts = depth + 1, int(cases.first_cut[-1])
        candidates = NodeCuts(
            columns=np.empty((depths, columns), np.uint32),
            cut=np.empty((depths, cuts), np.uint32),
            column=np.empty((depths, cuts), np.uint32),
            reach=np.empty((depths, cuts)),
            bounds=np.empty((depths, 2, cuts)),
            shared=np.zeros((depths, shared_size(cuts, columns))),
        )
        return cls(
            np.empty((depths, count), np.uint32),
            candidates,
            keys=aligned((depths, cuts, 4), np.int64),
            races=Races.empty(depths, cuts + columns, actions),
            plans=np.zeros((depths, plan_size(depth)), np.int64),
            trials=np.zeros((depths, plan_size(depth)), np.int64),
            tallies=aligned((cuts + columns, 4), np.int64),
            seen=np.zeros(4 << min(cuts, 2**12).bit_length(), np.uint32),
            totals=np.empty(actions),
            distinct=np.empty(cuts, np.uint32),
        )


@inlined
def plan_size(depth: int) -> int:
    return (1 << (depth - 1)) - 1


class Recursion(NamedTuple):
    cases: Cases
    nodes: Nodes
    memo: Memo
    bottom: Any  # an engine for depth 2
    line: Line  # room for a line with one cut, to hand to the bottom
    depth: int
    width: int  # if not 0, the search is narrow, as in `races.py`, and no result is a bound
    by_gini: bool  # how a narrow search scores its cuts
    goal: float  # if 0 or more, a loss to stop at; the tree is then left in `nodes.plans[depth]`
    effort: NDArray[np.int64]  # the cases of every node, summed over the cuts that it has tried
    most_effort: int  # past it the search ends, and no result is a bound
    counted: NDArray[np.bool_]  # by case; the others lose their base under any tree
    rows: Rows  # room for a side's cases
    cursor: NDArray[np.int64]  # the cut
    root: NDArray[np.int64]  # by side, the loss, which as a `goal` leads to its tree
    penalty: float
    min_leaf: int
    stop: Stop

    def seek_cut(self, line: Line, cut: int) -> None:
        self.cursor[0] = cut

    def side_loss(self, line: Line, side: int, cutoff: float, slack: float) -> float:
        loss = _least_loss(self, parts_at(line, self.cursor[0])[side], cutoff)
        self.root[side] = loss
        return loss


@inlined
def _least_loss(engine: Recursion, rows: Rows, cutoff: float) -> float:
    """The least loss on these rows if it is below the cutoff, or else a lower bound that is not."""
    cases, count, base = engine.cases, 0, 0.0
    tally = splat_like(0, cases.tallies, _TALLY)
    for row in rows:
        base += cases.base[row]
        if engine.counted[row]:
            engine.rows[count], count = row, count + 1
            tally = tally + load(cases.tallies, 4 * row, _TALLY)
    known, root = recall(engine.memo, tally[_KEY], tally[_CHECK], engine.depth)
    if engine.goal < 0 and (root != UNSOLVED or base + known >= cutoff):
        return base + known
    known, cutoff = max(known, engine.goal - base), cutoff - base
    rows = engine.rows[:count]
    loss = _best_loss(engine, engine.depth, engine.width, rows, cases.columns, known, cutoff, root)
    if not engine.stop[0]:
        root = engine.nodes.plans[engine.depth, 0] if loss < cutoff else UNSOLVED
        remember(engine.memo, tally[_KEY], tally[_CHECK], engine.depth, loss, root)
    return base + loss


@recursive
def _best_loss(
    engine: Recursion,
    depth: int,
    width: int,
    rows: Rows,
    columns: Rows,
    bound: float,
    cutoff: float,
    hint: int,
) -> float:
    """Solve a node on these columns. No tree's loss is below `bound`, and `hint` is tried first.

    A result below the cutoff is the loss of `nodes.plans[depth]`, and is the least unless the
    search is narrow or cut short. Any other result is a lower bound, with the same exceptions.
    """
    cases, nodes, memo, penalty = engine.cases, engine.nodes, engine.memo, engine.penalty
    plan, trial, half = nodes.plans[depth], nodes.trials[depth], plan_size(depth - 1)
    leaf, action, whole = _leaf(cases, rows, nodes.totals)
    best, plan[0], plan[1] = min(leaf, cutoff), LEAF, action
    if leaf <= max(bound, penalty):
        return leaf
    candidates = _list_candidates(engine, depth, rows, columns, whole)
    bounds, keys, parts = candidates.bounds, nodes.keys[depth], nodes.rows[depth, : len(rows)]
    racing = width > 0 and depth > 3  # then each cut needs its loss, and no loss is a bound
    if len(candidates.cut) <= _FEW_CUTS and not racing:
        _recall_all(memo, candidates, keys, whole, depth - 1)
    if width:
        start_race(nodes.races, depth, candidates, cases.placed, cases.loss, rows, engine.by_gini)
    narrowed = False
    while best > bound and engine.effort[0] < engine.most_effort and not engine.stop[0]:
        # A side gets the whole allowance, since a higher bound closes similar cuts too.
        limit, width_below = np.inf if racing else best - penalty, 0
        if width:
            k, width_below = next_runner(nodes.races, depth, width, candidates, limit)
        else:
            k, lowest = _choose(candidates, limit, hint)
            if k < 0 and best == cutoff:
                return min(leaf, lowest + penalty)
        if k < 0:
            break
        kind, hint = depth - 1 + _DEPTHS * width_below, LEAF
        tallies = load(keys, 4 * k, _TALLY), whole - load(keys, 4 * k, _TALLY)
        known = (
            recall(memo, tallies[LEFT][_KEY], tallies[LEFT][_CHECK], kind),
            recall(memo, tallies[RIGHT][_KEY], tallies[RIGHT][_CHECK], kind),
        )
        for side in range(2):
            bounds[side, k] = max(bounds[side, k], known[side][0])
        split = _partition(cases.placed.cells, rows, candidates.column[k], candidates.cut[k], parts)
        # A side that the memo has solved goes last: its tree is needed only if the cut wins.
        first = LEFT if 2 * split > len(rows) else RIGHT
        first = 1 - first if known[first][1] != UNSOLVED else first
        total, sought = penalty, False
        for turn in range(2):
            side, root = first ^ turn, known[first ^ turn][1]
            cheap = sought and root == UNSOLVED  # the bottom has done most of the work
            if bounds[LEFT, k] + bounds[RIGHT, k] >= limit and not cheap:
                total = np.inf
                break
            own = trial[1 + side * half :]
            if depth > 3:
                below = parts[split:] if side else parts[:split]
                least = bounds[side, k]
                loss = _best_loss(
                    engine, depth - 1, width_below, below, candidates.columns, least, limit, root
                )
                for at in range(half):
                    own[at] = nodes.plans[depth - 1, at]
            elif root == UNSOLVED:
                line = _line_of(engine.line, parts, split)
                if not narrowed:
                    _narrow_bottom(engine, rows, candidates)
                if not sought:
                    seek_cut(engine.bottom, line, 0)
                    seek_cut(engine.bottom, line, 1)
                loss = side_loss(engine.bottom, line, side, limit, 0.0)
                own[0], narrowed, sought = engine.bottom.root[side], True, True
            else:
                loss, own[0] = known[side][0], root
            if engine.stop[0]:
                return best
            if loss < limit:
                root, total = own[0], total + loss
            else:
                root, total, loss = UNSOLVED, np.inf, max(loss, bounds[side, k])
            remember(memo, tallies[side][_KEY], tallies[side][_CHECK], kind, loss, root)
            bounds[side, k] = max(bounds[side, k], loss)
        if total < best:
            best, plan[0] = total, candidates.cut[k]
            for at in range(1, 1 + 2 * half):
                plan[at] = trial[at]
        engine.effort[0] += len(rows)
        if racing:
            nodes.races.results[depth, k], bounds[LEFT, k], bounds[RIGHT, k] = -total, 0.0, 0.0
        elif engine.min_leaf <= 1:
            side = LEFT if 2 * split < len(rows) else RIGHT
            smaller = parts[split:] if side else parts[:split]
            inside, outside, reach = bounds[side, k], bounds[1 - side, k], 1.0 * whole[_REACH]
            raise_bounds(candidates, cases.placed, smaller, reach, inside, outside)
    return best


@inlined
def _leaf(cases: Cases, rows: Rows, totals: Floats) -> tuple[float, int, Any]:
    """The best leaf's loss and action, and the rows' tally. `totals` gets each action's loss."""
    whole, best = splat_like(0, cases.tallies, _TALLY), 0
    for row in rows:
        whole = whole + load(cases.tallies, 4 * row, _TALLY)
    for action in range(unsigned(len(totals))):
        total = 0.0
        for row in rows:
            total += cases.loss[row, action]
        totals[action] = total
        best = signed(action) if total < totals[best] else best
    return totals[best], best, whole


@routine
def _list_candidates(
    engine: Recursion, depth: int, rows: Rows, columns: Rows, whole: Any
) -> NodeCuts:
    """The cuts that leave `min_leaf` cases on both sides: O(rows × columns + cuts).

    A cut that parts the cases as an earlier one does gets infinite bounds, and a column with only
    such cuts is left out.
    """
    cases, nodes, room = engine.cases, engine.nodes, engine.nodes.candidates
    tallies, seen, keys, bounds = nodes.tallies, nodes.seen, nodes.keys[depth], room.bounds[depth]
    cuts, owners = room.cut[depth], room.column[depth]
    reach, shared = room.reach[depth], room.shared[depth]
    for row in rows:
        tally, cell = load(cases.tallies, 4 * row, _TALLY), cases.placed.cells[row]
        for column in columns:
            add_to(tallies, 4 * cell[column], tally)
    zero, count, kept = splat_like(0, tallies, _TALLY), unsigned(0), 0
    for column in columns:
        left, start, fresh = zero, count, False
        for cut in range(cases.first_cut[column], cases.first_cut[column + np.uint32(1)]):
            if not tallies[cut, _COUNT]:
                continue
            left = left + load(tallies, 4 * cut, _TALLY)
            store(tallies, 4 * cut, zero)
            right = whole - left
            if not right[_COUNT]:
                break
            slot = unsigned(min(left[_KEY], right[_KEY]) & (len(seen) - 1))
            other = unsigned(seen[slot])
            key, check = keys[other, _KEY], keys[other, _CHECK]
            equal = (key == left[_KEY]) & (check == left[_CHECK])
            opposite = (key == right[_KEY]) & (check == right[_CHECK])
            useless = (other < count) & (equal | opposite)
            seen[slot] = other if useless else count
            useless |= min(left[_COUNT], right[_COUNT]) < engine.min_leaf
            store(keys, unsigned(4) * count, left)
            cuts[count], owners[count], reach[count] = cut, column, left[_REACH]
            bounds[LEFT, count] = bounds[RIGHT, count] = np.inf if useless else 0.0
            shared[cut] = 0.0
            count, fresh = count + unsigned(1), fresh | (not useless)
        room.columns[depth, kept] = column
        count, kept = count if fresh else start, kept + fresh
    return NodeCuts(room.columns[depth, :kept], cuts[:count], owners, reach, bounds, shared)


@inlined
def _recall_all(
    memo: Memo, candidates: NodeCuts, keys: NDArray[np.int64], whole: Any, depth: int
) -> None:
    bounds = candidates.bounds
    for k in range(unsigned(len(candidates.cut))):
        left = load(keys, unsigned(4) * k, _TALLY)
        right = whole - left
        bounds[LEFT, k] += recall(memo, left[_KEY], left[_CHECK], depth)[0]
        bounds[RIGHT, k] += recall(memo, right[_KEY], right[_CHECK], depth)[0]


@routine
def _choose(candidates: NodeCuts, allowance: float, hint: int) -> tuple[int, float]:
    """The next candidate, or -1 if every bound has reached the allowance; and the lowest bound."""
    left, right = candidates.bounds[LEFT], candidates.bounds[RIGHT]
    count, column, chosen, lowest = len(candidates.cut), candidates.column, -1, np.inf
    if hint > LEAF:
        for k in range(count):
            if candidates.cut[k] == hint and left[k] + right[k] < allowance:
                return k, lowest
    for at in range(unsigned(count)):
        if left[at] + right[at] < lowest:
            chosen, lowest = signed(at), left[at] + right[at]
    if lowest >= allowance:
        return -1, lowest
    # Solving the middle of a run of open cuts bounds both halves of it.
    low = high = chosen
    while (
        low
        and column[low - 1] == column[low]
        and _is_open(left[low - 1] + right[low - 1], allowance)
    ):
        low -= 1
    while (
        high + 1 < count
        and column[high + 1] == column[high]
        and _is_open(left[high + 1] + right[high + 1], allowance)
    ):
        high += 1
    middle = (low + high) // 2
    while left[middle] == np.inf:
        middle += 1 if middle < chosen else -1
    return middle, lowest


@inlined
def _is_open(bound: float, allowance: float) -> bool:
    return bound < allowance or bound == np.inf


@inlined
def _partition(cells: Rows, rows: Rows, column: int, cut: int, parts: Rows) -> int:
    """Put the rows into `parts`, first those on which the cut holds, and return their number."""
    low, high = unsigned(0), unsigned(len(rows) - 1)
    for row in rows:
        holds = unsigned(cells[row, column] <= cut)
        parts[low] = parts[high] = row
        low, high = low + holds, high - (unsigned(1) - holds)
    return signed(low)


@inlined
def _line_of(room: Line, parts: Rows, split: int) -> Line:
    room.ends[0], room.ends[1] = 0, split
    cuts = room.cut_codes, room.ends, room.reach, room.rival, room.tier, room.known
    return Line(room.column, room.codes, parts, *cuts, room.grain, room.stride)


@inlined
def _narrow_bottom(engine: Recursion, rows: Rows, candidates: NodeCuts) -> None:
    room, count = engine.nodes.distinct, 0
    for k in range(len(candidates.cut)):
        room[count] = candidates.cut[k]
        count += candidates.bounds[LEFT, k] < np.inf
    narrow_to(engine.bottom, rows, room[:count])
