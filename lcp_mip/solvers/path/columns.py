"""Reduced-cost fixing: the roots and subtrees of one tree that could be in a good enough team."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Plan, Stop, finish
from lcp_mip.solvers.path.fronts import near_stumps, undominated
from lcp_mip.solvers.problem import OverBudget, is_nodewise
from lcp_mip.solvers.search.kernels.sums import Rows, cut_sums
from lcp_mip.solvers.search.roots import Roots, best_tree
from lcp_mip.solvers.search.task import Task

# Estimated seconds, for the budget alone: of a search for roots, of starting on a side, of adding
# one number, and of sorting and comparing one column.
_ROOTS, _SIDE, _SUM, _COLUMN = 5e-3, 60e-6, 1.5e-9, 1.5e-6


@dataclass
class Allowance:
    """The estimated seconds that are left."""

    seconds: float = math.inf

    def spend(self, seconds: float) -> None:
        self.seconds -= seconds
        if self.seconds < 0:
            raise OverBudget


class Columns(NamedTuple):
    """Subtrees on some cases, with their `sums` as in fronts.py."""

    sums: Floats
    plan: Callable[[int], Plan]


class Block(NamedTuple):
    """The inner tree's root under some outer tree; with no root, `yes` holds whole trees.

    `fixed` is like a column's sums, for the humans' cases and the splits above the columns.
    """

    root: tuple[int, int] | None
    fixed: Floats
    yes: Columns
    no: Columns

    def partners(self, ceiling: float) -> NDArray[np.intp]:
        """By yes column: with how many of the first no columns it is priced under the ceiling."""
        return self.no.sums[:, -1].searchsorted(ceiling - self.fixed[-1] - self.yes.sums[:, -1])

    def plan(self, yes: int, no: int) -> Plan:
        if self.root is None:
            return self.yes.plan(yes)
        return *self.root, self.yes.plan(yes), self.no.plan(no)


class Subtrees:
    """Lists the blocks and columns of a task's policy.

    `sums` is (cases, labels, sums), and `nodes` is by node and column, as in `Problem.node_use`:
    what a node adds to them. A sum gains nothing by being below `enough`, and no feasible team has
    a column with one above `most`.
    """

    def __init__(
        self,
        task: Task,
        sums: Floats,
        nodes: Floats,
        allowance: Allowance,
        enough: Any = -math.inf,
        most: Any = math.inf,
    ) -> None:
        self._task, self._nodes, self._allowance = task, nodes, allowance
        self._enough, self._most = enough, most
        self._nothing = Columns(np.zeros((1, sums.shape[2])), lambda _: None)
        # Rows on nodes alone may be many, and need no pass over the cases.
        self._summed = np.r_[True, sums[:, :, 1:-1].any(axis=(0, 1)), True]
        count = np.ones_like(task.loss)
        self._table = np.dstack([sums.compress(self._summed, axis=2), count])
        self._nodewise = is_nodewise(nodes)
        # The fewest cases of a leaf: under rules on its shape, a tree may gain by an empty one.
        self._fewest = 0 if self._nodewise and task.min_leaf == 1 else task.min_leaf
        self._by_cut: dict[int, tuple[Floats, Floats]] = {}

    def rooted(
        self,
        rows: Rows,
        depth: int,
        ceiling: Callable[[], float],
        stop: Stop,
        step: int = 1,
        node: int = 1,
    ) -> Iterator[Block]:
        """By root, the trees on these rows whose task loss is under the ceiling."""
        splits = self._task.policy.take(None, 1 if depth in (1, 2) else 0)  # the stumps to sum
        whole = cut_sums(splits, rows, self._table)
        one_pass = _SUM * len(rows) * len(splits.levels) * whole[0].size
        self._allowance.spend(one_pass + _ROOTS if depth > 1 else one_pass)
        flat = self._stumps(whole if depth == 1 else whole[:1], ceiling(), math.inf, node)
        if len(flat.sums):
            yield Block(None, self._nothing.sums[0], flat, self._nothing)
        if depth < 2 or len(rows) < 2 * self._fewest:
            return
        task = replace(self._task.policy_on(rows, depth), ceiling=ceiling())
        own, by_column = self._nodes[node - 1], dict[int, list[tuple[int, float]]]()
        for column, code, loss in list(self._roots(task, stop))[step // 2 :: step]:
            if (loss := loss + own[column, -1] - task.penalty) < ceiling():
                by_column.setdefault(column, []).append((code, loss))
        for column, cuts in by_column.items():
            sides = _Sides(splits, self._table, rows, task.policy.codes[column], whole)
            self._allowance.spend(one_pass)
            for code, loss in sorted(cuts):
                if stop[0] or (slack := ceiling() - loss) <= 0:
                    continue
                before = self._allowance.seconds
                if depth == 2:
                    parts = enumerate(sides.sums(code), 2 * node)
                    yes, no = (self._stumps(sums, math.inf, slack, k) for k, sums in parts)
                else:
                    below = enumerate(sides.rows(code), 2 * node)
                    yes, no = (self._subtrees(own, depth - 1, slack, stop, k) for k, own in below)
                if step > 1:  # this root stands for those that were skipped
                    self._allowance.spend((step - 1) * (before - self._allowance.seconds))
                if not stop[0]:
                    yield Block((column, code), own[column], yes, no)

    def _roots(self, task: Task, stop: Stop) -> Iterator[tuple[int, int, float]]:
        """Root cuts and their least task loss: all that are under the task's ceiling."""
        assert task.ceiling is not None
        if task.cases > 1:
            queue, job = NodeQueue([Incumbent(task.ceiling)], listing=True), Roots(task)
            queue.add((), job.subproblems())
            finish(job, queue, stop)
            for root in sorted(queue.listed.values(), key=lambda root: root[:2]):
                yield root.policy[0], root.policy[1], root.loss
        if not self._fewest:  # the search passes over the cuts that send every case one way
            codes, last = task.policy.codes, task.policy.levels - 2
            loss = best_tree(task.at_depths(0, task.policy.depth - 1), stop).loss + task.penalty
            for column in np.flatnonzero((codes > 0).all(axis=1)).tolist():
                yield column, 0, loss
            for column in np.flatnonzero((codes <= last[:, None]).all(axis=1)).tolist():
                yield column, int(last[column]), loss

    def _subtrees(self, rows: Rows, depth: int, slack: float, stop: Stop, node: int) -> Columns:
        """The subtrees whose task loss is less than `slack` above the lowest."""
        ceiling = best_tree(self._task.policy_on(rows, depth), stop).loss + slack
        blocks = list(self.rooted(rows, depth, lambda: ceiling, stop, node=node))
        sums, choices = [self._nothing.sums[:0]], [np.empty((0, 3), np.intp)]
        for number, block in enumerate(blocks):
            partners = block.partners(-math.inf if stop[0] else ceiling)
            self._allowance.spend(_SIDE + 20 * _SUM * partners.sum() * len(block.fixed))
            yes = np.arange(len(partners)).repeat(partners)
            no = np.arange(len(yes)) - (partners.cumsum() - partners)[yes]
            pairs = block.yes.sums[yes] + block.no.sums[no] + block.fixed
            kept = self._front(pairs)
            sums.append(pairs[kept])
            choices.append(np.column_stack([np.full(len(kept), number), yes[kept], no[kept]]))
        joined = np.concatenate(sums[: 1 if stop[0] else None])
        front = self._front(joined)
        chosen = np.concatenate(choices)[front]
        return Columns(joined[front], lambda k: blocks[chosen[k, 0]].plan(*chosen[k, 1:]))

    def _stumps(self, sums: Floats, ceiling: float, slack: float, node: int) -> Columns:
        """The leaves and stumps under the ceiling, and less than `slack` above the lowest."""
        self._allowance.spend(_SIDE + _SUM * sums.size)
        by_cut, summed = self._cut_sums(node if self._nodewise else 1)
        terms = summed, self._fewest, float(ceiling), float(slack)
        room, count = -1, 2 * len(sums)
        while count > room:
            room = count
            columns, choices = np.empty((room, summed.shape[1])), np.empty((room, 3), np.int64)
            count = near_stumps(sums, *terms, columns, choices)
        if by_cut is not summed:
            narrow, columns = columns[:count], by_cut[choices[:count, 0]]
            columns[:, self._summed] = narrow
        front = self._front(columns[:count])
        chosen = choices[front]

        def plan(column: int) -> Plan:
            cut, yes, no = chosen[column].tolist()
            return (*self._task.policy.cut(cut), yes, no) if cut else yes

        return Columns(columns[front], plan)

    def _cut_sums(self, node: int) -> tuple[Floats, Floats]:
        """What a leaf here adds, and then a stump at each cut: to all sums, and the `_summed`."""
        if node not in self._by_cut:
            levels, own = self._task.policy.levels, self._nodes[node - 1]
            by_cut = np.concatenate([own[-1:], own[: len(levels)].repeat(levels - 1, axis=0)])
            by_cut += self._unsplit(2 * node) + self._unsplit(2 * node + 1)
            summed = by_cut if self._summed.all() else by_cut.compress(self._summed, axis=1)
            self._by_cut[node] = by_cut, summed
        return self._by_cut[node]

    def _unsplit(self, node: int) -> Any:
        """What a node and all below it add if none of them splits."""
        if node > len(self._nodes):
            return 0.0
        return self._nodes[node - 1, -1] + self._unsplit(2 * node) + self._unsplit(2 * node + 1)

    def _front(self, sums: Floats) -> Any:
        """The positions of the undominated columns, best first."""
        self._allowance.spend(_COLUMN * len(sums))
        order, kept = sums[:, -1].argsort(kind="stable"), np.empty(len(sums), np.int64)
        order = order[(sums <= self._most).all(axis=1)[order]]
        return order[kept[: undominated(np.maximum(sums[order], self._enough), kept)]]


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
