"""Choosing and setting up the engine that solves the two sides of a cut."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Plan, Stop
from lcp_mip.solvers.search.costs import Costs, Shape
from lcp_mip.solvers.search.crossings import Crossed, Crossings
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.lines import NO_ROOT, Bar, Line, cut_at
from lcp_mip.solvers.search.kernels.pairs import Pairs, add_rows, channel_values, room_for
from lcp_mip.solvers.search.kernels.stumps import Bins, Stumps, fill_bins
from lcp_mip.solvers.search.kernels.sums import Rows, every_row, sorted_columns
from lcp_mip.solvers.search.kernels.sweeps import Sweeps
from lcp_mip.solvers.search.kernels.tables import Tables
from lcp_mip.solvers.search.nested import Nested, Search
from lcp_mip.solvers.search.task import Task

STACK = (72, 7)  # spans: halving 2**64 cuts would fill it


def line_of(column: int, codes: NDArray[Any], order: Rows, cuts: int, stride: int = 0) -> Line:
    """A line with room for this many cuts, and as yet no rivals."""
    marks = np.empty(cuts + 1, np.int64), np.empty(cuts + 1, np.int64), np.empty(cuts + 1)
    rivals = np.empty((0, 0)), np.empty((0, 0), np.intp)
    return Line(column, codes.astype(np.int32, copy=False), order, *marks, *rivals, 1.0, stride)


class Engines:
    """Makes each thread an engine for policies of `depth`, and holds what they share."""

    def __init__(
        self, task: Task, roots: Splits, depth: int, search: Search, groups: Groups | None = None
    ) -> None:
        self.task, self._roots, self._search, self._groups = task, roots, search, groups
        self._sides = task.policy.take(None, depth)
        self._costs = Costs(task.cases, task.loss.shape[1])
        self.kind, self.move_seconds, self.solve_seconds = self._costs.engine(
            Shape.of(roots), Shape.of(self._sides)
        )
        self.compiled = self.kind not in ("crossings", "nested")
        self._whole: Floats | None = None
        self._crossed: Crossed | None = None
        self._local, self._lock = threading.local(), threading.Lock()

    @cached_property
    def reach(self) -> Floats:
        return np.ascontiguousarray(self.task.loss.T).max(axis=0)

    @cached_property
    def sorted_roots(self) -> tuple[Rows, NDArray[np.int32]]:
        return sorted_columns(self._roots)

    def mine(self, stop: Stop) -> Any:
        if not hasattr(self._local, "engine"):
            with self._lock:
                self._local.engine = getattr(self, f"_{self.kind}")(stop)
        return self._local.engine

    def plan(self, root: int) -> Plan:
        """The subtree that this thread's engine meant by a root."""
        if not self.compiled:
            return self._local.engine.plans[root]
        if self.kind == "tables":
            return (*self._sides.cut(root), None, None) if root else None
        return None if root == NO_ROOT else (*cut_at(root)[:2], None, None)

    @cached_property
    def _sorted_sides(self) -> tuple[Rows, NDArray[np.int32]]:
        same = self._sides.depth and np.may_share_memory(self._sides.codes, self._roots.codes)
        return self.sorted_roots if same else sorted_columns(self._sides)

    @cached_property
    def _bins(self) -> Bins:
        bins = Bins.empty(self.task.loss, self._sides.levels, *self._sorted_sides)
        fill_bins(bins, every_row(self.task.cases))
        return bins

    def _stumps(self, stop: Stop) -> Stumps:
        return Stumps.on(self._bins, self.task.penalty, self.task.min_leaf, stop)

    @cached_property
    def _wide_codes(self) -> NDArray[np.int32]:
        return self._sides.codes.astype(np.int32, copy=False)

    def _sweeps(self, stop: Stop) -> Sweeps:
        task, (order, ranked), levels = self.task, self._sorted_sides, self._sides.levels
        bins = Bins.empty(task.loss, levels, np.empty_like(order), np.empty_like(ranked))
        return Sweeps(
            self._wide_codes,
            order,
            ranked,
            self.reach,
            stumps=Stumps.on(bins, task.penalty, task.min_leaf, stop),
            inner=line_of(0, self._wide_codes[0], order[0], int(levels.max())),
            bar=Bar(np.zeros(1), np.zeros(1, np.int64), np.zeros((1, 5)), 0.0, False),
            stack=np.empty(STACK),
            cursor=np.zeros(2, np.int64),
            root=np.full(2, NO_ROOT),
            penalty=task.penalty,
            min_leaf=task.min_leaf,
            stop=stop,
        )

    @cached_property
    def _packed(self) -> Groups:
        return self._groups or Groups.of(self._sides, self._costs.most_states)

    @cached_property
    def _values(self) -> Floats:
        return channel_values(self.task)

    def _pairs(self, stop: Stop) -> Pairs:
        return Pairs.of(self._packed, self._packed, self.task, self._values, stop)

    def _tables(self, stop: Stop) -> Tables:
        task, pairs = self.task, self._pairs(stop)
        left = pairs.tables(1, task.min_leaf)[0]
        if self._whole is None:
            self._whole = np.zeros_like(left)
            add_rows(pairs, self._whole, every_row(task.cases), 1.0)
        first_loss = task.loss[:, 0].copy()
        return Tables(
            pairs,
            self._whole,
            left,
            first_loss,
            *room_for(left),
            base=np.array([0, first_loss.sum()]),
            known=np.zeros(2),
            cursor=np.zeros(1, np.int64),
            root=np.zeros(2, np.int64),
            penalty=task.penalty,
            min_leaf=task.min_leaf,
            stop=stop,
        )

    def _crossings(self, stop: Stop) -> Crossings:
        pairs = self._pairs(stop)
        self._crossed = self._crossed or Crossed.of(self._sides, pairs, self.task.min_leaf)
        return Crossings(self.task, self._crossed, pairs)

    def _nested(self, stop: Stop) -> Nested:
        # Columns are packed once here, if the sides of depth 2 far below will use tables.
        below = self._costs._replace(cases=self.task.cases / 2 ** (self._sides.depth - 2))
        shape = Shape.of(self._sides)._replace(depth=2)
        groups = self._groups
        if groups is None and below.engine(shape, shape)[0] == "tables":
            groups = Groups.of(self._sides, below.most_states)
        return Nested(self.task, self._sides.depth, self._search, groups, stop)
