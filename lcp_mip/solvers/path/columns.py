"""Reduced-cost fixing: the roots and subtrees of one tree that could be in a good enough team."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.errors import InputError
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Stop, finish
from lcp_mip.solvers.path.fronts import near_stumps, undominated
from lcp_mip.solvers.problem import OverBudget, is_nodewise
from lcp_mip.solvers.search.engines import Engines
from lcp_mip.solvers.search.kernels.sums import Rows, cut_sums, every_row
from lcp_mip.solvers.search.roots import Roots, best_tree
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.tree_rows import TreeRows, joined, padded

# Estimated seconds, for the budget alone: of a search for roots, of starting on a side, of adding
# one number, and of sorting and comparing one column.
_ROOTS, _SIDE, _SUM, _COLUMN = 5e-3, 60e-6, 1.5e-9, 1.5e-6
_MOST_SHAPES = 10_000_000  # subtrees on one side, of about 50 bytes each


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
    trees: TreeRows


class Block(NamedTuple):
    """The inner tree's root cut under some outer tree; with cut 0, `yes` holds whole trees.

    `fixed` is like a column's sums, for the humans' cases and the splits above the columns.
    """

    root: int
    fixed: Floats
    yes: Columns
    no: Columns

    def partners(self, ceiling: float) -> NDArray[np.intp]:
        """By yes column: with how many of the first no columns it is priced under the ceiling."""
        return self.no.sums[:, -1].searchsorted(ceiling - self.fixed[-1] - self.yes.sums[:, -1])

    def trees(self, yes: Any, no: Any) -> TreeRows:
        return joined(self.root, self.yes.trees[yes], self.no.trees[no])


class Subtrees:
    """Lists the blocks and columns of a task's policy.

    `sums` is (cases, labels, sums), and `nodes` is by node and column, as in `Problem.node_use`:
    what a node adds to them. A sum gains nothing by being below `enough`, and no feasible team has
    a column with one above `most`.

    Below a monotone root, subtrees are *shaped*: one that is beaten on the cases, or has an empty
    leaf, may be the only one that suits the other side. So all are kept.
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
        # Rows on nodes alone may be many, and need no pass over the cases.
        self._summed = np.r_[True, sums[:, :, 1:-1].any(axis=(0, 1)), True]
        count = np.ones_like(task.loss)
        self._table = np.dstack([sums.compress(self._summed, axis=2), count])
        self._nothing = Columns(np.zeros((1, sums.shape[2])), np.zeros((1, 3), np.int32))
        self._nodewise = is_nodewise(nodes)
        self._empty_pays = self._nodewise and task.min_leaf == 1  # a split that moves no case
        self._by_cut: dict[int, tuple[Floats, Floats]] = {}
        self._order, shape = task.order, (task.policy.cuts + 1, 2, sums.shape[1])
        self._bars = task.order.cut_bars if task.order else np.zeros(shape)

    def rooted(
        self,
        rows: Rows,
        depth: int,
        ceiling: Callable[[], float],
        stop: Stop,
        step: int = 1,
        shaped: bool = False,
        node: int = 1,
    ) -> Iterator[Block]:
        """By root, the trees on these rows whose task loss is under the ceiling."""
        splits = self._task.policy.take(None, 1 if depth in (1, 2) else 0)  # the stumps to sum
        whole = cut_sums(splits, rows, self._table)
        one_pass = _SUM * len(rows) * len(splits.levels) * whole[0].size
        self._allowance.spend(one_pass + _ROOTS if depth > 1 else one_pass)
        flat = self._stumps(whole if depth == 1 else whole[:1], ceiling(), math.inf, shaped, node)
        if len(flat.sums):
            yield Block(0, self._nothing.sums[0], flat, self._nothing)
        few = len(rows) < (1 if shaped else 2)
        if depth < 2 or (few and not self._empty_pays):
            return
        task = replace(self._task.policy_on(rows, depth), ceiling=ceiling())
        roots = [] if few else _roots(task, stop, shaped)
        roots += _one_way_roots(task, stop) if self._empty_pays else []
        by_column: dict[int, list[tuple[int, float]]] = {}
        at_root = self._nodes[node - 1]
        for loss, column, code in roots[step // 2 :: step]:
            if (loss := loss + at_root[column, -1] - task.penalty) < ceiling():
                by_column.setdefault(column, []).append((code, loss))
        for column, cuts in by_column.items():
            sides = _Sides(splits, self._table, rows, task.policy.codes[column], whole)
            self._allowance.spend(one_pass)
            ordered = bool(self._order and self._order.ordered[column])
            below = shaped or ordered
            for code, loss in sorted(cuts):
                if stop[0] or (slack := ceiling() - loss) <= 0:
                    continue
                before = self._allowance.seconds
                if depth == 2:
                    slack = math.inf if ordered else slack  # its best two may not go together
                    yes, no = (
                        self._stumps(own, math.inf, slack, below, child)
                        for child, own in enumerate(sides.sums(code), 2 * node)
                    )
                else:
                    yes, no = (
                        self._subtrees(part, depth - 1, slack, stop, below, child)
                        for child, part in enumerate(sides.rows(code), 2 * node)
                    )
                if step > 1:  # this root stands for those that were skipped
                    self._allowance.spend((step - 1) * (before - self._allowance.seconds))
                if not stop[0]:
                    yield Block(int(task.policy.first_cut[column] + code), at_root[column], yes, no)

    def _subtrees(
        self, rows: Rows, depth: int, slack: float, stop: Stop, shaped: bool, node: int
    ) -> Columns:
        """The subtrees whose task loss is less than `slack` above the lowest."""
        ceiling = best_tree(self._task.policy_on(rows, depth), stop).loss + slack
        sums, trees, count = [self._nothing.sums[:0]], [padded(self._nothing.trees[:0], depth)], 0
        for block in self.rooted(rows, depth, lambda: ceiling, stop, shaped=shaped, node=node):
            partners = block.partners(-math.inf if stop[0] else ceiling)
            self._allowance.spend(_SIDE + 20 * _SUM * partners.sum() * len(block.fixed))
            if self._order and (count := count + partners.sum()) > _MOST_SHAPES:
                raise InputError(
                    "--monotone costs so much here that a policy of depth 3 cannot be proved on "
                    "these bins; use --policy tree:2, or a lower --max-bins"
                )
            yes = np.arange(len(partners)).repeat(partners)
            no = np.arange(len(yes)) - (partners.cumsum() - partners)[yes]
            pairs = block.yes.sums[yes] + block.no.sums[no] + block.fixed
            # A pair below a monotone root is checked only later, so it may beat no other.
            kept = self._front(pairs, shaped or bool(self._bars[block.root].any()))
            sums.append(pairs[kept])
            trees.append(padded(block.trees(yes[kept], no[kept]), depth))
        every = np.concatenate(sums[: 1 if stop[0] else None])
        front = self._front(every, self._order is not None)
        return Columns(every[front], np.concatenate(trees)[front])

    def _stumps(
        self, sums: Floats, ceiling: float, slack: float, shaped: bool, node: int
    ) -> Columns:
        """The leaves and stumps under the ceiling, and less than `slack` above the lowest."""
        self._allowance.spend(_SIDE + _SUM * sums.size)
        least = (
            0 if self._empty_pays or (shaped and self._task.min_leaf <= 1) else self._task.min_leaf
        )
        by_cut, summed = self._cut_sums(node if self._nodewise else 1)
        terms = summed, self._bars, least, float(ceiling), float(slack)
        room, count = -1, 2 * len(sums)
        while count > room:
            room = count
            columns, choices = np.empty((room, summed.shape[1])), np.empty((room, 3), np.int32)
            count = near_stumps(sums, *terms, columns, choices)
        if by_cut is not summed:
            narrow, columns = columns[:count], by_cut[choices[:count, 0]]
            columns[:, self._summed] = narrow
        front = self._front(columns[:count], shaped)
        return Columns(columns[front], choices[front])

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

    def _front(self, sums: Floats, every: bool) -> Any:
        """The positions of the undominated columns, or of `every` one; best first."""
        self._allowance.spend(_COLUMN * len(sums))
        order, kept = sums[:, -1].argsort(kind="stable"), np.empty(len(sums), np.int64)
        order = order[(sums <= self._most).all(axis=1)[order]]
        if every:
            return order
        return order[kept[: undominated(np.maximum(sums[order], self._enough), kept)]]


def _roots(task: Task, stop: Stop, shaped: bool) -> list[tuple[float, int, int]]:
    """The roots under the task's ceiling, best first: a lower bound of the loss, and the cut."""
    assert task.ceiling is not None
    splits = task.policy
    if not (task.order and splits.depth == 2):
        queue, job = NodeQueue([Incumbent(task.ceiling)], listing=True), Roots(task)
        queue.add((), job.subproblems())
        finish(job, queue, stop)
        return sorted((root.loss, root.policy[0], root.policy[1]) for root in queue.listed.values())
    bounds = Engines(task, task.router, 2).root_bounds(task.ceiling, stop)
    held = cut_sums(splits, every_row(task.cases), np.ones(task.cases))
    new = np.diff(held, prepend=0) > 0
    new[splits.first_cut[:-1]] = held[splits.first_cut[:-1]] > 0
    cuts = np.flatnonzero((bounds < task.ceiling) & (shaped | (new & (held < task.cases))))
    roots = [(float(bounds[cut]), *splits.cut(cut)) for cut in cuts.tolist() if cut]
    return [] if stop[0] else sorted(roots)


def _one_way_roots(task: Task, stop: Stop) -> list[tuple[float, int, int]]:
    """The same for cuts that send every case one way, which the search passes over."""
    codes, last = task.policy.codes, task.policy.levels - 2
    loss = best_tree(task.at_depths(0, task.policy.depth - 1), stop).loss + task.penalty
    all_no, all_yes = (codes > 0).all(axis=1), (codes <= last[:, None]).all(axis=1)
    roots = [(loss, column, 0) for column in np.flatnonzero(all_no).tolist()]
    return roots + [(loss, k, int(last[k])) for k in np.flatnonzero(all_yes).tolist()]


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
