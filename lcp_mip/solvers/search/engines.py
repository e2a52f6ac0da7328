"""Choosing and setting up the engine that solves the two sides of a cut."""

import math
import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.order import Order
from lcp_mip.solvers.parallel.work import Plan, Stop
from lcp_mip.solvers.search.costs import Costs, Shape
from lcp_mip.solvers.search.kernels.bitsets import Bitsets, holds_of
from lcp_mip.solvers.search.kernels.crossings import Crossed, Crossings
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.lines import (
    HIGH,
    LEFT,
    LOW,
    NO_ROOT,
    Bar,
    Line,
    cut_at,
    search_line,
    start_on,
)
from lcp_mip.solvers.search.kernels.memo import Memo
from lcp_mip.solvers.search.kernels.monotone import (
    WIDTH,
    FromCases,
    FromTable,
    Monotones,
    bound_roots,
)
from lcp_mip.solvers.search.kernels.pairs import PairSums, channel_values, room_for
from lcp_mip.solvers.search.kernels.recursion import (
    LEAF,
    Cases,
    Nodes,
    Recursion,
    plan_size,
)
from lcp_mip.solvers.search.kernels.scans import Scans
from lcp_mip.solvers.search.kernels.screened import Screened
from lcp_mip.solvers.search.kernels.stumps import Bins, Stumps, fill_bins
from lcp_mip.solvers.search.kernels.sums import Rows, Sorted, every_row
from lcp_mip.solvers.search.kernels.sweeps import Sweeps
from lcp_mip.solvers.search.kernels.tables import Tables
from lcp_mip.solvers.search.plans import completed
from lcp_mip.solvers.search.task import Task

NO_ROUTER = -1  # the column of `whole_line`
STACK = (72, 7)  # spans: halving 2**64 cuts would fill it
_NO_FLOATS, _NO_TIERS = np.empty((0, 0)), np.empty((0, 0), np.intp)


def line_of(column: int, codes: NDArray[Any], order: Rows, cuts: int, stride: int = 0) -> Line:
    """A line with room for this many cuts, and as yet no rivals or known bounds."""
    marks = np.empty(cuts + 1, np.int64), np.empty(cuts + 1, np.int64), np.empty(cuts + 1)
    codes = codes.astype(np.int32, copy=False)
    return Line(column, codes, order, *marks, _NO_FLOATS, _NO_TIERS, _NO_FLOATS, 1.0, stride)


def whole_line(rows: Rows, penalty: float, tier: int = 0) -> tuple[Line, Floats]:
    """The router's line whose one cut gives the AI all these rows, and the span of that cut."""
    cuts = np.array([-1, 0]), np.array([0, len(rows)]), np.zeros(2)
    rival = np.array([[-penalty] * 2, [np.inf] * 2])  # there is no split to pay for
    codes, span = np.zeros(len(rows), np.int32), np.zeros(STACK[1])
    span[LOW] = span[HIGH] = 1
    tiers = np.full((2, 2), tier)
    return Line(NO_ROUTER, codes, rows, *cuts, rival, tiers, _NO_FLOATS, 1.0, 0), span


def root_on(engine: Recursion | Scans, rows: Rows, cutoff: float) -> int:
    """The root for any rows, by way of a line, so that no second kernel need be compiled."""
    line, span = whole_line(rows, engine.penalty)
    bar = Bar(np.array([cutoff]), np.array([-1]), np.empty((1, 5)), 0.0, False)
    engine.root[LEFT] = 0
    search_line(engine, line, bar, np.array([span, span]), 1, 1)
    return int(engine.root[LEFT])


def costs_of(task: Task) -> Costs:
    counts = task.policy.depth > 1 and task.units.are_counts
    return Costs(task.cases, task.loss.shape[1], counts, task.min_leaf > 1)


class Engines:
    """Makes each thread an engine for policies of `depth`, and holds what they share."""

    def __init__(self, task: Task, roots: Splits, depth: int) -> None:
        self._roots, self._sides, costs = roots, task.policy.take(None, depth), costs_of(task)
        shapes = Shape.of(roots), Shape.of(self._sides)
        monotone = task.kept_order is not None and depth == 2
        choose = costs.monotone if monotone else costs.engine
        self.kind, self.move_seconds, self.solve_seconds = choose(*shapes)
        self.shares_bounds = costs.bounds_pay(shapes[0], self.kind, self.solve_seconds)
        self._screen = None
        if screen := (costs.monotone_screen if monotone else costs.screen)(*shapes):
            kind, self.move_seconds, self.solve_seconds = screen
            free = replace(task.alone(self._sides, task.loss), min_leaf=1, order=task.kept_order)
            self._screen = _Shallow(free, kind, costs_of(free))
            self.shares_bounds = costs_of(free).bounds_pay(shapes[0], kind, self.solve_seconds)
        self.task = task.merged() if self.kind == "recursion" else task
        self._local, self._lock = threading.local(), threading.Lock()
        if self.kind == "recursion":
            relative = self.task.units.loss * self.task.units.size
            below = costs._replace(cases=task.cases / 2 ** (self._sides.depth - 2))
            kind = below.bottom(shapes[1])[0]
            self._shallow = _Shallow(task.alone(self._sides, relative), kind, below)
        else:
            alone = replace(task.alone(self._sides, task.loss), order=task.kept_order)
            self._shallow = _Shallow(alone, self.kind, costs)

    @cached_property
    def sorted_roots(self) -> Sorted:
        same = self._sides.depth and np.may_share_memory(self._sides.codes, self._roots.codes)
        return self._shallow.sorted if same else Sorted.of(self._roots)

    def mine(self, stop: Stop) -> Any:
        """This thread's engine."""
        if not hasattr(self._local, "engine"):
            with self._lock:
                if self.kind == "recursion":
                    self._local.engine, self._local.spare_memo = self._recursion(stop), self._memo()
                    return self._local.engine
                makers = filter(None, (self._screen, self._shallow))
                engines = [maker.engine(stop, alone=True) for maker in makers]
            for engine in engines:
                if isinstance(engine, Monotones) and isinstance(engine.source, FromTable):
                    engine = engine.source.tables
                if isinstance(engine, Tables | Bitsets):
                    cuts = np.arange(1, self._sides.cuts + 1, dtype=np.uint32)
                    start_on(engine, every_row(self.task.cases), cuts)
            self._local.engine = Screened.of(*engines) if self._screen else engines[0]
        return self._local.engine

    def plan(self, root: int, rows: Rows) -> Plan:
        """The subtree on these rows that this thread's engine meant by a root."""
        engine = self._local.engine
        if self.kind == "recursion":
            return self.recalled(self.fresh(engine.stop), rows, float(root))
        if isinstance(engine, Scans) and root != NO_ROOT:  # it is not yet the first of the best
            root = root_on(engine._replace(first=True), rows, math.inf)
            if engine.stop[0]:
                raise Stopped
        plan = self._shallow.plan(root)
        if isinstance(engine, Monotones) and self.task.policy.depth > 2:
            # Left open, two stumps below the root would be taken for a pair that must go together.
            return completed(plan, self._shallow.task, rows, 2)
        return plan

    def root_bounds(self, ceiling: float, stop: Stop) -> Floats:
        """For monotone sides of depth 2: by root cut, a lower bound of the loss on all cases."""
        engine, rows = self.mine(stop), every_row(self.task.cases)
        bound_roots(engine, whole_line(rows, engine.penalty)[0], ceiling)
        return engine.bounds

    def fresh(self, stop: Stop) -> Recursion:
        """This thread's recursion, such that its trees depend on nothing that it did before."""
        engine, memo = self.mine(stop), self._local.spare_memo
        memo.clear()
        return engine._replace(memo=memo, goal=0.0, effort=np.zeros(1, np.int64))

    def solved(self, engine: Recursion, rows: Rows, cutoff: float) -> tuple[float, Plan]:
        """The loss of a search with a `goal`, and its tree if that is below the cutoff."""
        loss = float(root_on(engine, rows, cutoff))
        if loss >= cutoff:
            return loss, None
        return loss, self._decoded(engine.nodes.plans[engine.depth].tolist(), engine.depth)

    def recalled(self, engine: Recursion, rows: Rows, loss: float) -> Plan:
        """A subtree on these rows of at most this loss, which one is known to have."""
        plan = self.solved(engine._replace(goal=loss), rows, loss + 1.0)[1]
        if engine.stop[0]:
            raise Stopped
        return plan

    def _decoded(self, plan: list[int], depth: int) -> Plan:
        if depth == 2:
            return self._shallow.plan(plan[0])
        if plan[0] == LEAF:
            return plan[1]
        below = (self._decoded(plan[at:], depth - 1) for at in (1, 1 + plan_size(depth - 1)))
        return *self._sides.cut(plan[0]), *below

    @cached_property
    def _cases(self) -> Cases:
        return Cases.of(self._sides, self._shallow.task.loss, self.task.units.base)

    def _memo(self) -> Memo:
        return Memo.empty(math.pow(2 * self._sides.cuts, min(self.task.policy.depth - 1, 8)))

    def _recursion(self, stop: Stop) -> Recursion:
        task, rows = self.task, every_row(self.task.cases)
        return Recursion(
            self._cases,
            Nodes.empty(self._cases, task.policy.depth),
            self._memo(),
            bottom=self._shallow.engine(stop, alone=False),
            line=line_of(0, rows[:0], rows, 1)._replace(grain=task.grain),
            depth=self._sides.depth,
            width=0,
            by_gini=True,
            goal=-1.0,
            effort=np.zeros(1, np.int64),
            most_effort=np.iinfo(np.int64).max,
            counted=(task.units.reach > 0) | (task.min_leaf > 1),  # no tree depends on the others
            rows=rows.copy(),
            cursor=np.zeros(1, np.int64),
            root=np.zeros(2, np.int64),
            penalty=task.penalty,
            min_leaf=task.min_leaf,
            stop=stop,
        )


class _Shallow:
    """Makes engines of one kind for a task's policy, or for its subtrees of depth 2."""

    def __init__(self, task: Task, kind: str, costs: Costs) -> None:
        self.task, self._kind, self._costs = task, kind, costs
        self._crossed: Crossed | None = None

    def engine(self, stop: Stop, alone: bool) -> Any:
        """An engine that is not `alone` serves as the bottom of `Recursion`."""
        task, order = self.task, self.task.kept_order
        if order and task.policy.depth == 2:
            source = self._source(order, stop)
            return Monotones.of(source, order, task.loss, task.penalty, task.min_leaf, stop)
        match self._kind:
            case "stumps":
                bars = order.bars if order else None
                return Stumps.on(self._bins, task.penalty, task.min_leaf, stop, bars)
            case "scans":
                return Scans.of(task.units, self.sorted, alone, task.penalty, stop)
            case "bitsets":
                return Bitsets.of(task.units, self._holds, task.penalty, stop)
            case "tables":
                return self._tables(stop)
            case "crossings":
                return self._crossings(stop)
        return self._sweeps(stop)

    def plan(self, root: int) -> Plan:
        if self._crossed:
            return self._crossed.plan(self.task.policy, root)
        if self._kind in ("tables", "bitsets") or (self.task.order and self._kind == "scans"):
            return (*self.task.policy.cut(root), None, None) if root else None
        return None if root == NO_ROOT else (*cut_at(root)[:2], None, None)

    @cached_property
    def sorted(self) -> Sorted:
        return Sorted.of(self.task.policy)

    @cached_property
    def _holds(self) -> NDArray[np.uint8]:
        return holds_of(self.task.policy)

    @cached_property
    def _bins(self) -> Bins:
        bins = Bins.empty(self.task.loss, self.task.policy.levels, *self.sorted[:2])
        fill_bins(bins, every_row(self.task.cases))
        return bins

    @cached_property
    def _wide_codes(self) -> NDArray[np.int32]:
        return self.task.policy.codes.astype(np.int32, copy=False)

    def _sweeps(self, stop: Stop) -> Sweeps:
        task, side, levels = self.task, self.sorted.blank(), self.task.policy.levels
        bins = Bins.empty(task.loss, levels, side.order, side.ranked)
        return Sweeps(
            self._wide_codes,
            self.sorted,
            side,
            task.reach,
            stumps=Stumps.on(bins, task.penalty, task.min_leaf, stop),
            inner=line_of(0, self._wide_codes[0], side.order[0], int(levels.max())),
            bar=Bar(np.zeros(1), np.zeros(1, np.int64), np.zeros((1, 5)), 0.0, False),
            stack=np.empty(STACK),
            cursor=np.zeros(2, np.int64),
            root=np.full(2, NO_ROOT),
            penalty=task.penalty,
            min_leaf=task.min_leaf,
            stop=stop,
        )

    @cached_property
    def _groups(self) -> Groups:
        return Groups.of(self.task.policy, self._costs.most_states)

    @cached_property
    def _values(self) -> Floats:
        return channel_values(self.task.loss, self.task.min_leaf)

    def _crossings(self, stop: Stop) -> Crossings:
        task = self.task
        pairs = PairSums.of(self._groups, self._groups, self._values, stop)
        self._crossed = self._crossed or Crossed.of(task.policy, pairs)
        tables = pairs.tables(2)
        return Crossings(
            self._crossed,
            pairs,
            task.loss[:, 0].copy(),
            np.empty((2, task.cases + 1), np.uint32),
            tables,
            *room_for(tables[0]),
            cursor=np.zeros(2, np.int64),
            root=np.zeros(2, np.int64),
            differences=task.loss.shape[1] - 1,
            penalty=task.penalty,
            min_leaf=task.min_leaf,
            stop=stop,
        )

    def _source(self, order: Order, stop: Stop) -> FromTable | FromCases:
        if self._kind == "tables":
            return FromTable(self._tables(stop, spare=WIDTH))
        loss = self.task.loss
        values = np.ascontiguousarray(np.vstack([loss.T - loss[:, 0], np.ones(len(loss))]))
        masks = np.empty(len(loss), np.uint32)
        return FromCases(values, *order.shifts(loss), self.sorted, self.sorted.blank(), masks)

    def _tables(self, stop: Stop, spare: int = 0) -> Tables:
        task = self.task
        pairs = PairSums.of(self._groups, self._groups, self._values, stop)
        whole, left = pairs.tables(2, spare=spare)
        return Tables(
            pairs,
            whole,
            left,
            task.loss[:, 0].copy(),
            *room_for(left),
            base=np.zeros(2),
            known=np.zeros(2),
            cursor=np.zeros(1, np.int64),
            root=np.zeros(2, np.int64),
            differences=task.loss.shape[1] - 1,
            penalty=task.penalty,
            min_leaf=task.min_leaf,
            stop=stop,
        )
