"""Probing: the best feasible team with each listed outer tree."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.rules import AI, Split, Tree, leaf_of, leaves
from lcp_mip.solvers.parallel.work import Findings, Incumbent, Job, Plan, Stop, Subproblem
from lcp_mip.solvers.path.columns import Allowance, Block, Subtrees
from lcp_mip.solvers.path.fronts import best_pair
from lcp_mip.solvers.path.prices import Priced, Relaxation
from lcp_mip.solvers.problem import node_sums
from lcp_mip.solvers.search.kernels.sums import Rows, every_row
from lcp_mip.solvers.search.plans import relabelled, tree_of
from lcp_mip.solvers.search.search import estimate
from lcp_mip.solvers.tree_rows import plan_in

# Estimated seconds, for the budget alone: of trying a pair of columns, and of seeking a witness.
_PAIR, _WITNESS = 10e-9, 300e-6
_SAMPLED_TREES, _SAMPLED_ROOTS = 3, 8  # so many outer trees, and one in so many roots


class Inner(NamedTuple):
    """What an outer tree leaves: the other's subtrees on some rows, and limits on their uses.

    `fixed` is what the outer tree itself adds to the sums.
    """

    subtrees: Subtrees
    rows: Rows
    fixed: Floats
    limits: Floats


class Blocks(Job):
    """The job of probing these outer trees for teams under a level, one to a subproblem."""

    def __init__(
        self, relaxation: Relaxation, priced: Priced, listed: Sequence[Incumbent], level: float
    ) -> None:
        self._arguments = relaxation, priced, listed, level
        self._priced, self._listed, self._level = priced, listed, level
        self._problem, self._limits = relaxation.problem, relaxation.limits
        self._by_policy, self._outer = relaxation.by_policy, relaxation.outer
        self._task = priced.task
        self._depth = (self._task.router if self._by_policy else self._task.policy).depth
        priced_loss = np.hstack([self._task.loss, self._task.deferred[:, :, 0]])
        uses = (row.use for row in relaxation.priced)
        self._sums = np.stack([-self._problem.gain, *uses, priced_loss], axis=2)  # by case, label
        self._router_nodes, self._policy_nodes = map(self._node_table, relaxation.node_use)
        self._allowance = Allowance()
        self._order = None if self._by_policy else self._task.order
        self._probed: dict[Plan, list[Incumbent]] = {}

    def _node_table(self, use: Floats) -> Floats:
        """By node and column, as in `Problem.node_use`: what a node adds to the sums."""
        table = np.dstack([use, np.floor(use[:, :, 0] / self._priced.quantum)])
        table[:, :-1, [0, -1]] += self._problem.penalty, self._task.penalty
        return table

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, self._arguments

    def identity(self) -> tuple[Any, ...]:
        return "blocks", self._level, self._sums, self._limits, self._listed, *self._task.identity()

    @property
    def seconds(self) -> float:
        """An estimate."""
        task = self._task
        alone = task.routing(np.zeros(task.cases, np.intp)) if self._by_policy else task
        return (estimate(alone.at_depths(0, self._depth))[1] + 0.003) * len(self._listed)

    def subproblems(self) -> Iterator[Subproblem]:
        for rank, listed in enumerate(self._listed):
            if (lower_bound := self._priced.lower_bound(listed.loss)) <= self._level:
                yield Subproblem(lower_bound, (rank,), 1 / len(self._listed))

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        outer = self._outer(self._listed[subproblem.spec[0]])
        found = self._probed.get(outer)
        found = self._probe(outer, best[0].loss, stop) if found is None else found
        return found, [subproblem] if stop[0] else []

    def _probe(self, outer: Plan, best: float, stop: Stop) -> list[Incumbent]:
        """Probes each block of the outer tree for its best feasible pair of columns."""
        inner = self._inner(outer)
        splits = self._task.router if self._by_policy else self._task.policy
        found: list[Incumbent] = []  # the best so far, if any

        def level() -> float:
            return min(self._level, best, *(team.loss for team in found))

        for block in self._blocks(inner, level, stop):
            for yes, no in self._pairs(block, inner.limits, level, stop):
                loss = float(block.yes.sums[yes, 0] + block.no.sums[no, 0] + block.fixed[0])
                if loss < (found[0].loss if found else math.inf):
                    plan = plan_in(splits, block.trees([yes], [no])[0])
                    plans = (relabelled(plan, AI), outer) if self._by_policy else (outer, plan)
                    found = [Incumbent(loss, (1, repr(outer)), 0, *plans)]
        return found

    def _pairs(
        self, block: Block, limits: Floats, level: Callable[[], float], stop: Stop
    ) -> Iterable[tuple[int, int]]:
        """Feasible pairs of the block's columns, among them the best under the level."""
        sides = block.yes, block.no

        def room() -> Floats:
            return np.r_[math.inf, limits, self._priced.ceiling(level())] - block.fixed

        def best(yes: Floats, no: Floats) -> tuple[int, int] | None:
            loss, first, second = best_pair(yes, no, room(), stop)
            return (first, second) if loss < math.inf else None

        def ceiling(columns: int) -> float:
            self._allowance.spend(_WITNESS + _PAIR * columns)
            return -math.inf if stop[0] else room()[-1]

        def choose(yes: Positions, no: Positions) -> tuple[int, int] | None:
            self._allowance.spend(_PAIR * len(yes) * len(no) / 4)
            pair = best(block.yes.sums[yes], block.no.sums[no])
            return pair and (yes[pair[0]], no[pair[1]])

        if not (self._order and block.root):
            return filter(None, [best(block.yes.sums, block.no.sums)])
        trees, losses = [own.trees for own in sides], [own.sums[:, -1].copy() for own in sides]
        return self._order.pairs(
            block.root, trees, losses, ceiling, choose if limits.size else None
        )

    def require_within(self, budget: float, loss: float, stop: Stop) -> None:
        """Raises OverBudget if probing for teams under this loss would take more estimated seconds.

        The estimate counts the work on a sample and reads no clock, so it is the same in every run.
        """
        level = min(self._level, loss)
        plans = [self._outer(t) for t in self._listed if self._priced.lower_bound(t.loss) <= level]
        if not plans or math.isinf(budget):
            return
        count = min(len(plans), _SAMPLED_TREES)
        self._allowance.seconds = budget * count / len(plans)
        try:
            for k in range(count):
                outer = plans[(2 * k + 1) * len(plans) // (2 * count)]
                if self._order:  # a few roots take most of the work, so a sample would miss it
                    self._probed[outer] = self._probe(outer, level, stop)
                    continue
                inner = self._inner(outer)
                for block in self._blocks(inner, lambda: level, stop, _SAMPLED_ROOTS):
                    pairs = block.partners(self._priced.ceiling(level)).sum()
                    self._allowance.spend(_PAIR * pairs * _SAMPLED_ROOTS)
        finally:
            self._allowance.seconds = math.inf

    def _blocks(
        self, inner: Inner, level: Callable[[], float], stop: Stop, step: int = 1
    ) -> Iterator[Block]:
        """The blocks that can be feasible with a loss of `level()`; one in each `step`."""

        def ceiling() -> float:
            return self._priced.ceiling(level()) - float(inner.fixed[-1])

        if ceiling() <= 0:
            return
        for block in inner.subtrees.rooted(inner.rows, self._depth, ceiling, stop, step):
            yield block._replace(fixed=block.fixed + inner.fixed)

    def _inner(self, outer: Plan) -> Inner:
        return (self._routers_for if self._by_policy else self._policies_for)(tree_of(outer))

    @cached_property
    def _policies(self) -> Subtrees:
        sums = self._sums[:, : self._problem.actions]
        return Subtrees(self._task, sums, self._policy_nodes, self._allowance)

    def _policies_for(self, router: Tree) -> Inner:
        route = self._task.router.labels(router)
        deferred = np.flatnonzero(route != AI)
        fixed = self._sums[deferred, self._problem.actions + route[deferred]].sum(axis=0)
        fixed += node_sums(self._router_nodes, router)
        rows = np.flatnonzero(route == AI).astype(np.uint32)
        return Inner(self._policies, rows, fixed, self._limits)

    def _routers_for(self, policy: Tree) -> Inner:
        """Each leaf of the policy adds a row, which keeps `min_leaf` of its cases with the AI.

        A leaf may also have none, but then the policy without it is as good, and is listed too.
        """
        task, rows = self._task, every_row(self._task.cases)
        action = task.policy.labels(policy)
        count = len(leaves(policy)) if isinstance(policy, Split) and task.min_leaf > 1 else 0
        before_last, floors = [-1] * count, np.full(count, -task.min_leaf)
        sums = np.hstack([self._sums[rows, action, None], self._sums[:, self._problem.actions :]])
        sums = np.insert(sums, before_last, 0.0, axis=2)
        if count:
            sums[rows, 0, -2 - leaf_of(policy, task.policy.codes, task.cases)] = -1
        nodes = np.insert(self._router_nodes, before_last, 0.0, axis=2)
        enough = np.insert(np.full(self._sums.shape[2], -math.inf), before_last, floors)
        fixed = np.insert(node_sums(self._policy_nodes, policy), before_last, 0.0)
        limits = np.append(self._limits, floors)
        refund = -sums.min(axis=1, initial=0).sum(axis=0)  # the most that other cases take off
        most = np.concatenate([[math.inf], limits, [math.inf]]) + refund
        subtrees = Subtrees(task.routing(action), sums, nodes, self._allowance, enough, most)
        return Inner(subtrees, rows, fixed, limits)
