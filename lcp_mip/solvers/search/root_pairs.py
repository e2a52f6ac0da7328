"""The search over pairs of roots: one tree of depth 2, and the other of depth at most 3."""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AI
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Findings, Incumbent, Plan, Stop, Subproblem, steps_within
from lcp_mip.solvers.search.engines import costs_of
from lcp_mip.solvers.search.kernels.branches import HUMAN, Branches, Leaves, branches_of, staffings
from lcp_mip.solvers.search.kernels.chains import Chains, entering
from lcp_mip.solvers.search.kernels.pairs import PairSums, channel_values
from lcp_mip.solvers.search.kernels.quadrants import Quadrants, Tensors, add_tensor, best_pairs
from lcp_mip.solvers.search.kernels.sums import cut_sums, every_row
from lcp_mip.solvers.search.kernels.vectors import aligned
from lcp_mip.solvers.search.plans import router_of, tree_of
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.steering import chosen

_NO_ROOT = -1  # the column of the inner trees that have no root of their own
_MOST_STORED_CELLS = 2**25
_STEP = 2**20  # about how many cells of tensors the kernel fills between looks at the clock


class RootPairs:
    """The outer tree is the router, unless that has depth 3 (see kernels/quadrants.py).

    A subproblem is the outer root's cut (0 for none) and a range of the inner root's columns.
    The policy's last splits also take any set of levels of each feature in `level_cuts`, which
    lists the cuts that single out all its levels but the commonest.
    """

    def __init__(self, task: Task, level_cuts: tuple[tuple[int, ...], ...] = ()) -> None:
        self._task, self._level_cuts = task, level_cuts
        self._local, self._lock = threading.local(), threading.Lock()
        self._by_router = task.router.depth <= 2
        outer, inner = (task.router, task.policy) if self._by_router else (task.policy, task.router)
        self._outer, self._inner = outer.take(None, outer.depth), inner.take(None, inner.depth)
        self._roots = outer.cuts + 1 if outer.depth == 2 else 1
        self._columns = len(inner.levels) if inner.depth >= 2 else 0
        self._share = 1 / (self._roots * (self._columns + 1))
        self._by_root: Floats | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RootPairs, (self._task, self._level_cuts)

    def identity(self) -> tuple[Any, ...]:
        return "root pairs", *self._task.identity(), *self._level_cuts

    def subproblems(self) -> Iterator[Subproblem]:
        if self._task.cases >= self._task.min_leaf:
            for root in range(self._roots):
                yield self._subproblem(root, _NO_ROOT, self._columns)

    def halves(self, subproblem: Subproblem) -> list[Subproblem]:
        root, low, high = subproblem.spec
        if (middle := (low + high) // 2) == low:
            return [subproblem]
        return [self._subproblem(root, low, middle), self._subproblem(root, middle, high)]

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        (root, low, high), started = subproblem.spec, time.perf_counter()
        state, branches = self._below(root, stop)
        if not np.diff(branches.first).all():
            return [], []
        seconds = max(seconds, 20 * (time.perf_counter() - started))  # to repay the preparation
        listing, incumbent = self._task.ceiling is not None, best[0]
        listed = np.full(np.diff(branches.first) if listing else (0, 0), np.inf)
        found, teams = np.zeros(5, np.int64), []
        starts = np.r_[0, self._inner.first_cut]  # by column, from _NO_ROOT on
        step = max(_STEP * (len(starts) - 1) // (state.whole[0].size * starts[-1]), 1)
        for _ in steps_within(seconds):
            if low == high or stop[0]:
                break
            end = min(low + chosen("step", step), high)
            bar = incumbent.loss + 1 if (root, low) < incumbent.position else incumbent.loss
            loss = best_pairs(state, branches, starts[low + 1], starts[end + 1], bar, found, listed)
            position = root, int(starts.searchsorted(found[0], side="right")) - 2
            if loss < bar and (loss, position) < incumbent[:2] and not stop[0]:
                incumbent = Incumbent(loss, position, 0, *self._plans(root, branches, *found))
                teams.append(incumbent)
            low = end
        if stop[0]:
            return teams, [subproblem]
        teams += self._listed(root, branches, listed)
        return teams, [self._subproblem(root, low, high)] if low < high else []

    def _subproblem(self, root: int, low: int, high: int) -> Subproblem:
        return Subproblem(0.0, (root, low, high), (high - low) * self._share)

    @cached_property
    def _chains(self) -> tuple[Chains, Chains]:
        states = costs_of(self._task).most_states
        inner = Chains.of(self._inner, states)
        if np.may_share_memory(self._outer.codes, self._inner.codes):
            return inner, inner
        return Chains.of(self._outer, states), inner

    @cached_property
    def _losses(self) -> Floats:
        """By case, slot and inner label."""
        task = self._task
        if self._by_router:
            return task.loss[:, None, :]
        humans = task.deferred[:, None, :, 0].repeat(task.loss.shape[1], axis=1)
        return np.concatenate([task.loss[:, :, None], humans], axis=2)

    @cached_property
    def _deferred(self) -> Floats:
        """By case, what the outer tree's human leaves add up."""
        return self._task.deferred if self._by_router else self._task.deferred[:, :0]

    @cached_property
    def _leaf_table(self) -> tuple[Floats, Floats]:
        """By case, what `Leaves` adds up; and its sums by cut over all cases."""
        cases = self._task.cases
        table = np.c_[np.ones(cases), self._losses[:, :, 0], self._deferred.reshape(cases, -1)]
        table = np.ascontiguousarray(table)
        return table, cut_sums(self._outer, every_row(cases), table)

    @cached_property
    def _conditions(self) -> dict[str, Any]:
        """The keywords of `branches_of` that are the same for every root."""
        task, uses = self._task, self._deferred[:, :, 1:]
        best_suffice = task.ceiling is None or task.alike_humans
        return {
            "room": task.room[0],
            "refund": -uses.min(axis=1, initial=0).sum(axis=0),
            "penalty": task.penalty,
            "min_leaf": task.min_leaf,
            "alike": best_suffice and bool((uses == uses[:, :1]).all()),
        }

    def _below(self, root: int, stop: Stop) -> tuple[Quadrants, Branches]:
        """This thread's state, with the tensors of a root's sides filled, and the branches."""
        local, outer = self._local, self._chains[0]
        if not hasattr(local, "state"):
            local.root, local.state = None, self._new_state(stop)
        if local.root == root:
            return local.state, local.branches
        state, inside = local.state, np.zeros(self._task.cases, bool)  # without a root, no part
        if root:
            yes = self._outer.cut(root).holds(self._outer.codes)
            inside = ~yes if outer.flipped[outer.cut == root].item() else yes
        sides, split = np.argsort(~inside, kind="stable").astype(np.uint32), int(inside.sum())
        add_tensor(state.tensors, sides[:split], state.whole[0], False)
        np.subtract(state.by_root[0], state.whole[0], out=state.whole[1])
        (table, everywhere), slots = self._leaf_table, self._losses.shape[1]
        within = cut_sums(self._outer, sides[:split], table)
        sums = np.stack([outer.part_sums(within), outer.part_sums(everywhere - within)])
        humans = sums[..., 1 + slots :].reshape(*sums.shape[:3], *self._deferred.shape[1:])
        leaves = Leaves(sums[..., 0], sums[..., 1 : 1 + slots], humans)
        branches = branches_of(leaves, rooted=root > 0, **self._conditions)
        bounds, alive = np.empty(branches.first[2]), np.empty(branches.first[2] + 1, np.int64)
        local.state = state._replace(sides=sides, split=split, bounds=bounds, alive=alive)
        local.root, local.branches = root, branches
        return local.state, branches

    def _new_state(self, stop: Stop) -> Quadrants:
        task, losses, (outer, inner) = self._task, self._losses, self._chains
        deep, parts, slots = self._inner.depth == 3, len(inner.cut), losses.shape[1]
        down, values = inner if deep else outer, channel_values(losses, task.min_leaf)
        pairs = PairSums.of(down.groups, inner.groups, values, stop)
        table, room = pairs.tables(), np.empty((2, task.cases + 1), np.uint32)
        shape = len(outer.cut), parts if deep else 1, *table.shape[1:]
        block = shape[1], shape[2] // slots, shape[3]
        tensors = Tensors(outer, inner, pairs, table, room[0])
        with self._lock:
            if self._by_root is None:
                self._by_root = self._tensors_by_root(tensors, shape)
        spreads = cut_sums(self._inner, every_row(task.cases), np.ptp(losses, axis=2).max(axis=1))
        spread = inner.part_sums(spreads)[:, 0]
        levels = np.zeros((len(self._level_cuts), parts), np.int64)
        for positions, cuts in zip(levels, self._level_cuts, strict=True):
            positions[: len(cuts)] = np.argsort(inner.cut)[list(cuts)]
        return Quadrants(
            tensors,
            self._by_root,
            spread=spread - np.roll(spread, 1) * inner.groups.chained,
            sides=room[1],
            split=0,
            whole=aligned((2, *shape)),
            part=aligned((2, *shape)),
            blocks=aligned((2, *block)),
            rows=room[1],
            table_rows=aligned((2, *block[1:])),
            table_losses=np.empty((block[0], 2)),
            bounds=np.empty(0),
            alive=np.empty(0, np.int64),
            staff=np.empty((1, 5)),
            levels=levels,
            differences=losses.shape[2] - 1,
            penalty=task.penalty,
            min_leaf=task.min_leaf,
        )

    def _tensors_by_root(self, tensors: Tensors, shape: tuple[int, ...]) -> Floats:
        """With these, only the cases on the smaller side of an outer root need to be summed."""
        inner, rows = tensors.inner, every_row(self._task.cases)
        room = np.empty(len(rows) + 1, np.uint32)
        fits = chosen("store_tensors", len(inner.cut) * np.prod(shape) <= _MOST_STORED_CELLS)
        stored = fits and self._columns and self._roots > 1
        by_root = aligned((len(inner.cut) if stored else 1, *shape))
        for position, tensor in enumerate(by_root):
            if earlier := (position - 1) * int(inner.groups.chained[position]):
                tensor[:] = by_root[earlier]
            count = entering(inner, rows, position, earlier, room)
            add_tensor(tensors, room[:count], tensor, True)
        return by_root

    def _plans(self, root: int, branches: Branches, *found: int) -> tuple[Plan, Plan]:
        """The router and the policy that the kernel found."""
        (position, first, second, *below), task = found, self._task
        staffings(branches, first, second, np.inf, False, staff := np.empty((1, 5)))
        outer = self._outer_plan(root, branches, first, second, staff[0, 1:])
        splits, chains = self._inner, self._chains[1]
        inside, outside = (_split(splits, chains, k, None, None) if k else None for k in below)
        inner = _split(splits, chains, position, inside, outside) if position else inside
        if self._by_router:
            return outer, inner
        return router_of(inner, task.routing(task.policy.labels(tree_of(outer)))), outer

    def _listed(self, root: int, branches: Branches, listed: Floats) -> Iterator[Incumbent]:
        """The outer trees under the ceiling. A listed policy's router is only a stand-in."""
        task, staff = self._task, np.empty((1, 5))
        for first, other in np.argwhere(listed < np.inf).tolist():
            loss, second = float(listed[first, other]), int(branches.first[1]) + other
            asked = branches, first, second, (task.ceiling or 0.0) - loss, not task.alike_humans
            if (count := staffings(*asked, staff)) > len(staff):
                staffings(*asked, staff := np.empty((count, 5)))
            for added, *humans in staff[:count].tolist():
                outer = self._outer_plan(root, branches, first, second, humans)
                plans = (outer, None) if self._by_router else (AI, outer)
                yield Incumbent(loss + added, (root,), 0, *plans)

    def _outer_plan(
        self, root: int, branches: Branches, first: int, second: int, humans: Any
    ) -> Plan:
        splits, chains = self._outer, self._chains[0]

        def branch_plan(branch: int, humans: Any) -> Plan:
            inside, outside = (
                int(human) if label == HUMAN else AI if self._by_router else label
                for label, human in zip(branches.labels[branch].tolist(), humans, strict=True)
            )
            position = branches.position[branch]
            return _split(splits, chains, position, inside, outside) if position else inside

        inside, outside = branch_plan(first, humans[:2]), branch_plan(second, humans[2:])
        if not root:
            return outside
        return _split(splits, chains, int(np.argmax(chains.cut == root)), inside, outside)


def _split(splits: Splits, chains: Chains, position: int, inside: Plan, outside: Plan) -> Plan:
    """The plan that splits off a part."""
    yes, no = (outside, inside) if chains.flipped[position] else (inside, outside)
    return *splits.cut(chains.cut[position]), yes, no
