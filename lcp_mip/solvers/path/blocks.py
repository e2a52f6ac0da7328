"""Reduced-cost fixing: the blocks and columns of a router that could be in a good enough team."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AI
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import (
    Incumbent,
    NodeQueue,
    Outcome,
    Plan,
    Stop,
    Subproblem,
    finish,
)
from lcp_mip.solvers.path.fronts import best_pair, near_stumps, undominated
from lcp_mip.solvers.path.prices import Priced, Relaxation
from lcp_mip.solvers.search.kernels.sums import Rows, cut_sums
from lcp_mip.solvers.search.plans import splits_in, tree_of
from lcp_mip.solvers.search.roots import Roots, best_tree


class Columns(NamedTuple):
    """Subtrees on some cases, best first. `sums` holds each one's loss, then its priced uses."""

    sums: Floats
    plan: Callable[[int], Plan]


class Block(NamedTuple):
    """A router and the policy's root; with no root, `yes` holds whole policies.

    `fixed` is like a column's sums, for the humans' cases and the splits above the columns.
    """

    router: Plan
    root: tuple[int, int] | None
    fixed: Floats
    yes: Columns
    no: Columns

    def policy(self, yes: int, no: int) -> Plan:
        return (
            (*self.root, self.yes.plan(yes), self.no.plan(no)) if self.root else self.yes.plan(yes)
        )


class Blocks:
    """Lists blocks at some prices. As a job, a unit is a router, and finds are feasible teams."""

    def __init__(
        self,
        relaxation: Relaxation,
        priced: Priced,
        routers: Sequence[Incumbent] = (),
        level: float = 0.0,
    ) -> None:
        self._arguments = relaxation, priced, routers, level
        self._priced, self._routers, self._level = priced, routers, level
        self._problem, self._limits = relaxation.problem, relaxation.limits
        self._task = priced.task
        # (cases, labels, sums), and for the actions alone with the task's loss and a count.
        self._sums = np.stack(
            [-self._problem.gain, *(row.use for row in relaxation.priced)], axis=2
        )
        actions, loss = self._sums[:, : self._problem.actions], self._task.loss
        self._table = np.dstack([actions, loss, np.ones_like(loss)])
        self._split = np.append(self._problem.penalty, 0 * self._limits)
        self._nothing = Columns(0 * self._split[None], lambda _: None)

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

    def units(self) -> Iterator[Subproblem]:
        for rank, find in enumerate(self._routers):
            if (floor := self._priced.floor(find.loss)) <= self._level:
                yield Subproblem(floor, (rank,), 1 / len(self._routers))

    def halves(self, unit: Subproblem) -> list[Subproblem]:
        return [unit]

    def run(
        self, unit: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Outcome:
        """Probes each block of the router for its best feasible pair of columns."""
        router = self._routers[unit.spec[0]].router
        finds: list[Incumbent] = []

        def level() -> float:
            return min(self._level, best[0].loss, *(find.loss for find in finds[-1:]))

        for block in self.of(router, level, stop):
            loss, yes, no = best_pair(block.yes.sums, block.no.sums, self._limits - block.fixed[1:])
            if (loss := loss + block.fixed[0]) < (finds[-1].loss if finds else math.inf):
                finds.append(
                    Incumbent(float(loss), (1, repr(router)), 0, router, block.policy(yes, no))
                )
        return finds[-1:], [unit] * int(stop[0])

    def of(self, router: Plan, level: Callable[[], float], stop: Stop) -> Iterator[Block]:
        """The router's blocks, as long as one can be feasible with a loss of `level()`."""
        task, route = self._task, self._task.router.labels(tree_of(router))
        deferred, splits = np.flatnonzero(route != AI), splits_in(router)
        spent = task.deferred[deferred, route[deferred], 0].sum() + task.penalty * splits
        fixed = self._sums[deferred, self._problem.actions + route[deferred]].sum(axis=0)
        rows = np.flatnonzero(route == AI).astype(np.uint32)

        def ceiling() -> float:
            return self._priced.ceiling(level()) - spent

        for root, yes, no in self._rooted(rows, task.policy.depth, ceiling, stop):
            yield Block(router, root, fixed + self._split * (splits + bool(root)), yes, no)

    def _rooted(
        self, rows: Rows, depth: int, ceiling: Callable[[], float], stop: Stop
    ) -> Iterator[tuple[tuple[int, int] | None, Columns, Columns]]:
        """By root, the subtrees of the policies on these rows that lose less than the ceiling."""
        splits = self._task.policy.take(None, int(depth in (1, 2)))
        whole = cut_sums(splits, rows, self._table)
        flat = self._stumps(whole if depth == 1 else whole[:1], ceiling(), math.inf)
        if len(flat.sums):
            yield None, flat, self._nothing
        if depth < 2 or len(rows) < 2:
            return
        task = replace(self._task.policy_on(rows, depth), ceiling=ceiling())
        board, job = NodeQueue([Incumbent(ceiling())], listing=True), Roots(task)
        board.add((), job.units())
        finish(job, board, stop)
        by_column: dict[int, list[tuple[int, float]]] = {}
        for find in sorted(board.listed.values(), key=lambda find: find[:2]):
            by_column.setdefault(find.policy[0], []).append((find.policy[1], find.loss))
        for column, cuts in by_column.items():
            sides = _Sides(splits, self._table, rows, task.policy.codes[column], whole)
            for code, loss in sorted(cuts):
                if stop[0] or (slack := ceiling() - loss) <= 0:
                    continue
                if depth == 2:
                    yes, no = (self._stumps(sums, math.inf, slack) for sums in sides.sums(code))
                else:
                    yes, no = (
                        self._near(part, depth - 1, slack, stop) for part in sides.rows(code)
                    )
                if not stop[0]:
                    yield (column, code), yes, no

    def _near(self, rows: Rows, depth: int, slack: float, stop: Stop) -> Columns:
        """The subtrees whose task loss is less than `slack` above the lowest."""
        ceiling = best_tree(self._task.policy_on(rows, depth), math.inf, stop).loss + slack
        sums, plans = [self._nothing.sums[:0]], []
        for root, yes, no in self._rooted(rows, depth, lambda: ceiling, stop):
            block = Block(None, root, self._split * bool(root), yes, no)
            pairs = (yes.sums[:, None] + no.sums + block.fixed).reshape(-1, len(block.fixed))
            kept = _front(pairs)
            sums.append(pairs[kept])
            plans += [(block, *divmod(pair, len(no.sums))) for pair in kept.tolist()]
        joined = np.concatenate(sums)
        front = _front(joined)
        return Columns(joined[front], lambda k: Block.policy(*plans[front[k]]))

    def _stumps(self, sums: Floats, ceiling: float, slack: float) -> Columns:
        conditions = self._task.penalty, float(self._problem.penalty), self._task.min_leaf
        room, count = -1, 2 * len(sums)
        while count > room:
            room = count
            columns, choices = np.empty((room, len(self._split))), np.empty((room, 3), np.int64)
            count = near_stumps(sums, conditions, float(ceiling), float(slack), columns, choices)
        front = _front(columns[:count])
        chosen = choices[front]

        def plan(column: int) -> Plan:
            cut, yes, no = chosen[column].tolist()
            return (*self._task.policy.cut(cut), yes, no) if cut else yes

        return Columns(columns[front], plan)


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


def _front(sums: Floats) -> Any:
    """The positions of the undominated columns, best first."""
    order, kept = sums[:, 0].argsort(kind="stable"), np.empty(len(sums), np.int64)
    return order[kept[: undominated(sums[order], kept)]]
