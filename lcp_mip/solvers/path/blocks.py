"""Reduced-cost fixing: the blocks and columns of a router that could be in a good enough team."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AI
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import (
    Findings,
    Incumbent,
    Job,
    NodeQueue,
    Plan,
    Stop,
    Subproblem,
    finish,
)
from lcp_mip.solvers.path.fronts import best_pair, near_stumps, undominated
from lcp_mip.solvers.path.prices import Priced, Relaxation
from lcp_mip.solvers.problem import OverBudget, cuts_in
from lcp_mip.solvers.search.kernels.sums import Rows, cut_sums
from lcp_mip.solvers.search.plans import tree_of
from lcp_mip.solvers.search.roots import Roots, best_tree

# Estimated seconds, for the budget alone: of a search for roots, of starting on a side, of adding
# one number, of trying a pair of columns, and of sorting and comparing one column.
_ROOTS, _SIDE, _SUM, _PAIR, _COLUMN = 5e-3, 60e-6, 1.5e-9, 10e-9, 1.5e-6
_SAMPLED_ROUTERS, _SAMPLED_ROOTS = 3, 8  # so many routers, and one in so many roots


class Columns(NamedTuple):
    """Subtrees on some cases, with their `sums` as in fronts.py."""

    sums: Floats
    plan: Callable[[int], Plan]


class Block(NamedTuple):
    """A policy's root under some router; with no root, `yes` holds whole policies.

    `fixed` is like a column's sums, for the humans' cases and the splits above the columns.
    """

    root: tuple[int, int] | None
    fixed: Floats
    yes: Columns
    no: Columns

    def partners(self, ceiling: float) -> NDArray[np.intp]:
        """By yes column: with how many of the first no columns it is priced under the ceiling."""
        return self.no.sums[:, -1].searchsorted(ceiling - self.fixed[-1] - self.yes.sums[:, -1])

    def policy(self, yes: int, no: int) -> Plan:
        if self.root is None:
            return self.yes.plan(yes)
        return *self.root, self.yes.plan(yes), self.no.plan(no)


class Blocks(Job):
    """The job of probing these routers for teams under a level, one router to a subproblem."""

    def __init__(
        self,
        relaxation: Relaxation,
        priced: Priced,
        routers: Sequence[Incumbent],
        level: float,
    ) -> None:
        self._arguments = relaxation, priced, routers, level
        self._priced, self._routers, self._level = priced, routers, level
        self._problem, self._limits = relaxation.problem, relaxation.limits
        self._task = priced.task
        # (cases, labels, sums); and for the actions alone, with a count of cases after the sums.
        priced_loss = np.hstack([self._task.loss, self._task.deferred[:, :, 0]])
        uses = (row.use for row in relaxation.priced)
        self._sums = np.stack([-self._problem.gain, *uses, priced_loss], axis=2)
        by_action = self._sums[:, : self._problem.actions]
        self._table = np.dstack([by_action, np.ones_like(self._task.loss)])
        self._nothing = Columns(np.zeros((1, self._sums.shape[2])), lambda _: None)
        # What a split adds to the sums: by the router's column, the policy's, and the policy's cut.
        penalties = self._problem.penalty, self._task.penalty
        self._router_split, self._policy_split = (
            np.pad(use, ((0, 0), (1, 1)), constant_values=((0, 0), penalties))
            for use in relaxation.split_use
        )
        by_cut = self._policy_split.repeat(self._problem.policy.levels - 1, axis=0)
        self._cut_split = np.concatenate([self._nothing.sums, by_cut])
        self._allowance = math.inf  # estimated seconds

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, self._arguments

    def identity(self) -> tuple[Any, ...]:
        return (
            "blocks",
            self._level,
            self._sums,
            self._limits,
            self._routers,
            *self._task.identity(),
        )

    def subproblems(self) -> Iterator[Subproblem]:
        for rank, listed in enumerate(self._routers):
            if (lower_bound := self._priced.lower_bound(listed.loss)) <= self._level:
                yield Subproblem(lower_bound, (rank,), 1 / len(self._routers))

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        """Probes each block of the router for its best feasible pair of columns."""
        router = self._routers[subproblem.spec[0]].router
        found: list[Incumbent] = []  # the best so far, if any

        def level() -> float:
            return min(self._level, best[0].loss, *(team.loss for team in found))

        for block in self._blocks(router, level, stop):
            room = np.concatenate([[math.inf], self._limits, [self._priced.ceiling(level())]])
            loss, yes, no = best_pair(block.yes.sums, block.no.sums, room - block.fixed, stop)
            if (loss := float(loss + block.fixed[0])) < (found[0].loss if found else math.inf):
                found = [Incumbent(loss, (1, repr(router)), 0, router, block.policy(yes, no))]
        return found, [subproblem] if stop[0] else []

    def require_within(self, budget: float, loss: float, stop: Stop) -> None:
        """Raises OverBudget if probing for teams under this loss would take more estimated seconds.

        The estimate counts the work on a sample and reads no clock, so it is the same in every run.
        """
        level = min(self._level, loss)
        routers = [r.router for r in self._routers if self._priced.lower_bound(r.loss) <= level]
        if not routers or math.isinf(budget):
            return
        count = min(len(routers), _SAMPLED_ROUTERS)
        self._allowance = budget * count / len(routers)
        try:
            for k in range(count):
                router = routers[(2 * k + 1) * len(routers) // (2 * count)]
                for block in self._blocks(router, lambda: level, stop, _SAMPLED_ROOTS):
                    pairs = block.partners(self._priced.ceiling(level)).sum()
                    self._spend(_PAIR * pairs * _SAMPLED_ROOTS)
        finally:
            self._allowance = math.inf

    def _spend(self, seconds: float) -> None:
        self._allowance -= seconds
        if self._allowance < 0:
            raise OverBudget

    def _blocks(
        self, router: Plan, level: Callable[[], float], stop: Stop, step: int = 1
    ) -> Iterator[Block]:
        """The router's blocks that can be feasible with a loss of `level()`; one in each `step`."""
        task, tree = self._task, tree_of(router)
        route, columns = task.router.labels(tree), [cut.column for cut in cuts_in(tree)]
        deferred = np.flatnonzero(route != AI)
        fixed = self._sums[deferred, self._problem.actions + route[deferred]].sum(axis=0)
        fixed += self._router_split[columns].sum(axis=0)
        rows = np.flatnonzero(route == AI).astype(np.uint32)

        def ceiling() -> float:
            return self._priced.ceiling(level()) - float(fixed[-1])

        for block in self._rooted(rows, task.policy.depth, ceiling, stop, step):
            yield block._replace(fixed=block.fixed + fixed)

    def _rooted(
        self, rows: Rows, depth: int, ceiling: Callable[[], float], stop: Stop, step: int = 1
    ) -> Iterator[Block]:
        """By root, the policies on these rows whose task loss is under the ceiling."""
        splits = self._task.policy.take(None, 1 if depth in (1, 2) else 0)  # the stumps to sum
        whole = cut_sums(splits, rows, self._table)
        one_pass = _SUM * len(rows) * len(splits.levels) * whole[0].size
        self._spend(one_pass + _ROOTS if depth > 1 else one_pass)
        flat = self._stumps(whole if depth == 1 else whole[:1], ceiling(), math.inf)
        if len(flat.sums):
            yield Block(None, self._nothing.sums[0], flat, self._nothing)
        if depth < 2 or len(rows) < 2:
            return
        task = replace(self._task.policy_on(rows, depth), ceiling=ceiling())
        queue, job = NodeQueue([Incumbent(ceiling())], listing=True), Roots(task)
        queue.add((), job.subproblems())
        finish(job, queue, stop)
        by_column: dict[int, list[tuple[int, float]]] = {}
        for root in sorted(queue.listed.values(), key=lambda root: root[:2])[step // 2 :: step]:
            by_column.setdefault(root.policy[0], []).append((root.policy[1], root.loss))
        for column, cuts in by_column.items():
            sides = _Sides(splits, self._table, rows, task.policy.codes[column], whole)
            self._spend(one_pass)
            for code, loss in sorted(cuts):
                if stop[0] or (slack := ceiling() - loss) <= 0:
                    continue
                before = self._allowance
                if depth == 2:
                    yes, no = (self._stumps(sums, math.inf, slack) for sums in sides.sums(code))
                else:
                    yes, no = (
                        self._subtrees(part, depth - 1, slack, stop) for part in sides.rows(code)
                    )
                if step > 1:  # this root stands for those that were skipped
                    self._spend((step - 1) * (before - self._allowance))
                if not stop[0]:
                    yield Block((column, code), self._policy_split[column], yes, no)

    def _subtrees(self, rows: Rows, depth: int, slack: float, stop: Stop) -> Columns:
        """The subtrees whose task loss is less than `slack` above the lowest."""
        ceiling = best_tree(self._task.policy_on(rows, depth), stop).loss + slack
        blocks = list(self._rooted(rows, depth, lambda: ceiling, stop))
        sums, choices = [self._nothing.sums[:0]], [np.empty((0, 3), np.intp)]
        for number, block in enumerate(blocks):
            partners = block.partners(-math.inf if stop[0] else ceiling)
            self._spend(_SIDE + 20 * _SUM * partners.sum() * len(block.fixed))
            yes = np.arange(len(partners)).repeat(partners)
            no = np.arange(len(yes)) - (partners.cumsum() - partners)[yes]
            pairs = block.yes.sums[yes] + block.no.sums[no] + block.fixed
            kept = self._front(pairs)
            sums.append(pairs[kept])
            choices.append(np.column_stack([np.full(len(kept), number), yes[kept], no[kept]]))
        joined = np.concatenate(sums[: 1 if stop[0] else None])
        front = self._front(joined)
        chosen = np.concatenate(choices)[front]
        return Columns(joined[front], lambda k: blocks[chosen[k, 0]].policy(*chosen[k, 1:]))

    def _stumps(self, sums: Floats, ceiling: float, slack: float) -> Columns:
        """The leaves and stumps under the ceiling, and less than `slack` above the lowest."""
        self._spend(_SIDE + _SUM * sums.size)
        terms = self._cut_split, self._task.min_leaf, float(ceiling), float(slack)
        room, count = -1, 2 * len(sums)
        while count > room:
            room = count
            columns, choices = np.empty((room, self._sums.shape[2])), np.empty((room, 3), np.int64)
            count = near_stumps(sums, *terms, columns, choices)
        front = self._front(columns[:count])
        chosen = choices[front]

        def plan(column: int) -> Plan:
            cut, yes, no = chosen[column].tolist()
            return (*self._task.policy.cut(cut), yes, no) if cut else yes

        return Columns(columns[front], plan)

    def _front(self, sums: Floats) -> Any:
        """The positions of the undominated columns, best first."""
        self._spend(_COLUMN * len(sums))
        order, kept = sums[:, -1].argsort(kind="stable"), np.empty(len(sums), np.int64)
        return order[kept[: undominated(sums[order], kept)]]


class _Sides:
    """The two sides of a column's cuts, which are asked for in rising order."""

    def __init__(
        self, splits: Splits, table: Floats, rows: Rows, codes: Any, whole: Floats
    ) -> None:
        self._splits, self._table, self._rows, self._codes = splits, table, rows, codes
        self._whole, self._yes, self._code = whole, np.zeros_like(whole), -1

    def rows(self, code: int) -> tuple[Rows, Rows]:
        return self._rows[self._codes <= code], self._rows[self._codes > code]

    def sums(self, code: int) -> tuple[Floats, Floats]:
        """Each side's `cut_sums`, from the cases since the last cut or, if fewer, those beyond."""
        beyond = self._codes > code
        since = (self._codes > self._code) ^ beyond
        fewer = np.count_nonzero(beyond) < np.count_nonzero(since)
        sums = cut_sums(self._splits, self._rows.compress(beyond if fewer else since), self._table)
        self._yes, self._code = self._whole - sums if fewer else self._yes + sums, code
        return self._yes, self._whole - self._yes
