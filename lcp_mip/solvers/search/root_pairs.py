"""The search over pairs of roots: a router of depth 2 with a policy of depth at most 2."""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Incumbent, Outcome, Plan, Stop, Subproblem
from lcp_mip.solvers.search.costs import Costs
from lcp_mip.solvers.search.kernels.groups import Groups
from lcp_mip.solvers.search.kernels.pairs import Pairs, channel_values, room_for
from lcp_mip.solvers.search.kernels.sums import Rows, cut_sums, sorted_columns
from lcp_mip.solvers.search.quadrants import Options, Quadrants, best_pairs
from lcp_mip.solvers.search.task import Task

_NO_ROOT = -1  # the column of the policies of depth at most 1


class RootPairs:
    """A unit is the router's root cut (0 for none) and a range of the policy's root columns."""

    def __init__(self, task: Task) -> None:
        self._task, self._local = task, threading.local()
        self._columns = len(task.policy.levels) if task.policy.depth == 2 else 0
        self._share = 1 / ((task.router.cuts + 1) * (self._columns + 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return RootPairs, (self._task,)

    def identity(self) -> tuple[Any, ...]:
        return "root pairs", *self._task.identity()

    def units(self) -> Iterator[Subproblem]:
        if self._task.cases >= self._task.min_leaf:
            for root in range(self._task.router.cuts + 1):
                yield self._unit(root, _NO_ROOT, self._columns)

    def halves(self, unit: Subproblem) -> list[Subproblem]:
        root, low, high = unit.spec
        middle = (low + high) // 2
        return (
            [unit]
            if middle == low
            else [self._unit(root, low, middle), self._unit(root, middle, high)]
        )

    def run(
        self, unit: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Outcome:
        task, (root, low, high), started = self._task, unit.spec, time.perf_counter()
        options, choices = self._options(root)
        if not np.diff(options.first).all():
            return [], []
        state, bar = self._state(stop, len(choices)), best[0]
        finds: list[Incumbent] = []
        shape = np.diff(options.first) if task.ceiling is not None else (0, 0)
        listed, found = np.full(shape, np.inf), np.zeros(3, np.int64)
        for column in (_NO_ROOT, *range(max(low, 0), high)):  # the first also fills the tables
            limit = bar.loss + ((root, column) < bar.position) if column >= low else -np.inf
            loss = best_pairs(state, options, *self._line(column), limit, found, listed)
            if stop[0]:
                return finds, [unit]
            if loss < limit:
                code, first, second = found.tolist()
                policy = None if column == _NO_ROOT else (column, code, None, None)
                router = self._router(root, choices[first], choices[second])
                finds.append(bar := Incumbent(loss, (root, column), 0, router, policy))
            if column == _NO_ROOT:
                seconds = max(seconds, 20 * (time.perf_counter() - started))
            elif time.perf_counter() - started > seconds:
                break
        for first, second in np.argwhere(listed < np.inf).tolist():
            router = self._router(root, choices[first], choices[options.first[1] + second])
            finds.append(Incumbent(float(listed[first, second]), (root,), 0, router))
        return finds, [self._unit(root, column + 1, high)] * (column + 1 < high)

    def _unit(self, root: int, low: int, high: int) -> Subproblem:
        return Subproblem(0.0, (root, low, high), (high - low) * self._share)

    @cached_property
    def _shared(self) -> tuple[Groups, Groups, Floats, Floats, Floats]:
        """Both families' groups; the tables' values; each case's spread; what options add up."""
        task, policy = self._task, self._task.policy.take(None, self._task.policy.depth)
        states = Costs(task.cases / 2, task.loss.shape[1]).most_states
        down = Groups.of(task.router, states)
        across = (
            down
            if np.may_share_memory(policy.codes, task.router.codes)
            else Groups.of(policy, states)
        )
        # Per route, AI first: the loss before the policy's choice, the uses, and a count.
        routes = np.ones((task.cases, 1 + task.humans, task.deferred.shape[2] + 1))
        routes[:, 0, 0], routes[:, 0, 1:-1], routes[:, 1:, :-1] = task.loss[:, 0], 0, task.deferred
        return down, across, channel_values(task), np.ptp(task.loss, axis=1), routes

    @cached_property
    def _sorted(self) -> tuple[Rows, NDArray[np.int32]]:
        return sorted_columns(self._task.policy)

    def _line(self, column: int) -> tuple[Rows, NDArray[np.int64]]:
        if column == _NO_ROOT:
            return np.empty(0, np.uint32), np.array([self._task.cases])
        order, ranked = self._sorted
        codes = np.arange(self._task.policy.levels[column] - 1, dtype=np.int32)
        return order[column], ranked[column].searchsorted(codes, side="right")

    def _state(self, stop: Stop, options: int) -> Quadrants:
        task = self._task
        if not hasattr(self._local, "state"):
            down, across, values, spread, _ = self._shared
            pairs = Pairs.of(down, across, task, values, stop)
            whole = pairs.tables(2, task.min_leaf)
            rows, losses = room_for(whole[0])
            self._local.state = Quadrants(
                pairs,
                whole,
                left=np.zeros_like(whole),
                spread=spread,
                sorted_rows=np.empty(task.cases + 1, np.uint32),
                rows=rows,
                losses=np.stack([losses, losses]),
                free=np.empty(0),
                alive=np.empty(0, np.int64),
                penalty=task.penalty,
                min_leaf=task.min_leaf,
            )
        return self._local.state._replace(
            free=np.empty(options), alive=np.empty(options + 1, np.int64)
        )

    def _options(self, root: int) -> tuple[Options, NDArray[np.intp]]:
        """The options below a root, and each one's cut, yes route and no route (0 for the AI)."""
        task, routes = self._task, self._shared[-1]
        side = (
            ~task.router.cut(root).holds(task.router.codes) if root else np.zeros(task.cases, bool)
        )
        choices, totals = zip(
            *(
                self._children(np.flatnonzero(side == k).astype(np.uint32), routes, root)
                for k in (0, 1)
            ),
            strict=True,
        )
        first = np.cumsum([0, *map(len, choices)])
        choice, total = np.concatenate(choices), np.concatenate(totals)
        cut, yes, no = choice.T
        total[:, 0] += task.penalty * (cut > 0)
        total[: first[1], 0] += task.penalty * (root > 0)
        parts = np.where((yes == 0) | (no == 0), cut, 0), (yes != 0).astype(np.int64)
        sums = total[:, 0].copy(), total[:, 1:-1].copy()
        return Options(first, *parts, *sums, task.room[0], side), choice

    def _children(self, rows: Rows, routes: Floats, root: int) -> tuple[NDArray[np.intp], Floats]:
        task, labels = self._task, routes.shape[1]
        if len(rows) < task.min_leaf:
            count = int(not root)  # without a root, the second side is empty and has no leaf
            return np.zeros((count, 3), np.intp), np.zeros((count, routes.shape[2]))
        sums = cut_sums(task.router, rows, routes)
        held = sums[:, 0, -1]
        cuts = np.flatnonzero((held >= task.min_leaf) & (held <= len(rows) - task.min_leaf))
        if task.room.size or task.ceiling is not None or task.humans == 1:
            yes, no = (np.tile(route, len(cuts)) for route in np.nonzero(1 - np.eye(labels)))
            cuts = cuts.repeat(labels * (labels - 1))
        else:  # nothing limits a human, so only the best for a leaf can matter
            best = [
                1 + part[:, 1:, 0].argmin(axis=1) for part in (sums[cuts], sums[0] - sums[cuts])
            ]
            ai = np.zeros_like(cuts)
            yes, no = np.concatenate([ai, best[0], best[0]]), np.concatenate([best[1], ai, best[1]])
            cuts = np.tile(cuts, 3)
        leaves = np.arange(labels)
        choice = np.hstack([[0 * leaves, leaves, leaves], [cuts, yes, no]])
        cuts, yes, no = choice
        return choice.T, sums[cuts, yes] + sums[0, no] - sums[cuts, no]

    def _router(self, root: int, first: NDArray[np.intp], second: NDArray[np.intp]) -> Plan:
        def child(cut: int, yes: int, no: int) -> Plan:
            return (*self._task.router.cut(cut), yes + AI, no + AI) if cut else yes + AI

        below = child(*first.tolist()), child(*second.tolist())
        return (*self._task.router.cut(root), *below) if root else below[0]
