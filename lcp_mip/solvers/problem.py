"""A solve as the solvers see it: codes, gains and linear rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import entries
from lcp_mip.core.errors import InternalError
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.rules import AI, Leaf, Split, Tree, leaf_of, leaves
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.order import Order

TreePair = tuple[Tree, Tree]  # a router and a policy
ModelSize = dict[str, int]  # how many "variables", "integers" among them, and "constraints"

_OUTWEIGHED = 1000  # how far losses that no good team takes may outweigh all the others


class OverBudget(Exception):
    """The proof would take more work than was allowed; fewer thresholds would take less."""

    so_far: "Solution"  # `solve_path` sets it


class Row(NamedTuple):
    """The sum over cases of `use[case, label taken]` is at most `limit`.

    Sums are in cases of average weight, and `limit` already holds the tolerance.
    """

    name: str
    use: NDArray[np.float64]
    limit: float


@dataclass(frozen=True, eq=False)
class Problem:
    """Choose a router and a policy to maximise the summed gains, less `penalty` per split.

    `gain` is (cases, labels); the labels are the `actions`, then the humans. Its largest entry for
    each case is 0, and its unit is the reward of a case of average weight. Gated cases are left
    out. With no router there is no human label, and `router` has depth 0.

    A router leaf holds at least `min_leaf` cases, and a policy leaf as many AI-routed ones or
    none. With `min_leaf` 1 there is no such limit.

    `node_use`, if given, holds a table for the router and one for the policy, by node and by the
    column that it splits on, or last if it does not: a loss, which is infinite where that is
    barred, and then what it adds to each row. No entry is negative. Only the path MIP reads them,
    and the tree that it lists may be `is_nodewise` only up to depth 1.

    `start` is a team of these splits for the solvers to begin with. It may break the limits.

    `monotone`, if given, is what the policy's readable rule must keep.
    """

    router: Splits
    policy: Splits
    gain: NDArray[np.float64]
    actions: int
    rows: tuple[Row, ...] = ()
    min_leaf: int = 1
    penalty: float = 0.0
    constant: float = 0.0
    scale: float = 1.0
    node_use: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
    start: TreePair | None = None
    monotone: Monotone | None = None

    @property
    def cases(self) -> int:
        return len(self.gain)

    @property
    def humans(self) -> int:
        return self.gain.shape[1] - self.actions

    @property
    def order(self) -> Order | None:
        if not (self.monotone and self.policy.depth):
            return None
        return Order.of(self.policy, self.monotone, self.actions)

    @property
    def seed(self) -> TreePair | None:
        """The `start`, if it is monotone. A search sees to its other limits."""
        return self.start if self.start and self.is_monotone(self.start[1]) else None

    def objective(self, total: float) -> float:
        """A solver's total in the user's terms: a mean reward less the leaf penalty."""
        return self.constant + self.scale * total

    def taken(self, route: NDArray[np.intp], action: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.where(route == AI, action, self.actions + route)

    def labels(self, router: Tree, policy: Tree) -> NDArray[np.intp]:
        if router == Leaf(AI):
            return self.policy.labels(policy)
        return self.taken(self.router.labels(router), self.policy.labels(policy))

    def total(self, router: Tree, policy: Tree) -> float:
        if (router, policy) not in self._totals:
            gains = entries(self.gain, self.labels(router, policy)).sum()
            splits = len(leaves(router)) + len(leaves(policy)) - 2
            lost = self.penalty * splits + self.at_nodes(router, policy)[0]
            self._totals[router, policy] = float(gains - lost)
        return self._totals[router, policy]

    def at_nodes(self, router: Tree, policy: Tree) -> NDArray[np.float64]:
        """The sum of these trees' entries in `node_use`."""
        if not self.node_use:
            return np.zeros(1 + len(self.rows))
        return node_sums(self.node_use[0], router) + node_sums(self.node_use[1], policy)

    @cached_property
    def _totals(self) -> dict[TreePair, float]:
        return {}

    def is_routers(self, row: Row) -> bool:
        """Whether the row depends on the router alone."""
        return bool((row.use[:, : self.actions] == row.use[:, :1]).all())

    @property
    def router_rows(self) -> list[Row]:
        return list(filter(self.is_routers, self.rows))

    @property
    def needs_prices(self) -> bool:
        """Whether some row depends on the policy, so that the search alone cannot keep it."""
        return not all(map(self.is_routers, self.rows))

    def clipped(self, router: Tree, policy: Tree) -> "Problem | None":
        """The problem with its huge losses lowered, if rounding them would hide the others.

        A score of -1e20 for "never" is such a loss. Given a feasible team, no better one takes a
        loss above that team's whole loss, so both problems have the same optimum.
        """
        return self.clipped_below(self.total(router, policy))

    def clipped_below(self, total: float) -> "Problem | None":
        """The same, where only teams above this total matter."""
        if self.gain.min(initial=0) >= total:
            return None
        gain = np.maximum(self.gain, 2 * total)
        return replace(self, gain=gain) if self.gain.sum() < _OUTWEIGHED * gain.sum() < 0 else None

    def checked_total(self, solution: "Solution") -> float:
        """The total of the solution's trees, which must be the solver's own but for rounding."""
        assert solution.trees
        total = self.total(*solution.trees)
        size = self.penalty - float(self.gain.sum())
        if not abs(total - solution.total) <= size * (1e-9 + self.cases * 2.0**-50):
            raise InternalError(f"the solver's total is {solution.total!r}, its trees' {total!r}")
        return total

    def uses(self, router: Tree, policy: Tree) -> NDArray[np.float64]:
        taken = np.arange(self.cases), self.labels(router, policy)
        uses = np.array([row.use[taken].sum() for row in self.rows])
        return uses + self.at_nodes(router, policy)[1:]

    def keeps_min_leaf(self, router: Tree, policy: Tree) -> bool:
        return leaves_hold(self.min_leaf, (router, policy), self.router, self.policy)

    def is_monotone(self, policy: Tree) -> bool:
        return self.monotone is None or self.monotone.allows(self.policy.readable(policy))

    def is_feasible(self, router: Tree, policy: Tree) -> bool:
        if self.rows and (self.uses(router, policy) > [row.limit for row in self.rows]).any():
            return False
        if self.at_nodes(router, policy)[0] == np.inf:
            return False
        return self.keeps_min_leaf(router, policy) and self.is_monotone(policy)


@dataclass(frozen=True)
class Solution:
    """A solver's best pair of trees of cuts (None if it has none), and its own figures.

    No feasible team's total is above `bound`. `proved` with no trees means infeasible.
    `model_size` is that of the largest model that HiGHS solved, if it solved any.
    `searched` is the share of the class that was settled, where a proof was not reached.
    """

    trees: TreePair | None
    total: float
    bound: float
    proved: bool
    model_size: ModelSize | None = None
    searched: float = 0.0


def leaves_hold(fewest: int, trees: TreePair, router: Splits, policy: Splits) -> bool:
    """Whether each leaf that decides some case decides at least so many."""
    if fewest <= 1:
        return True
    cases = router.codes.shape[1]
    routed = leaf_of(trees[0], router.codes, cases)
    decided = leaf_of(trees[1], policy.codes, cases).compress(router.labels(trees[0]) == AI)
    sizes = np.append(np.bincount(routed), np.bincount(decided))
    return bool((sizes[sizes > 0] >= fewest).all())


def cuts_in(tree: Tree) -> list[Cut]:
    if not isinstance(tree, Split):
        return []
    assert isinstance(tree.test, Cut)
    return [tree.test, *cuts_in(tree.yes), *cuts_in(tree.no)]


def nodes_of(splits: Splits) -> int:
    """How many nodes could split, or else the root alone."""
    return int(2 ** max(splits.depth, 1) - 1)


def node_columns(tree: Tree, nodes: int) -> NDArray[np.intp]:
    """The column that each node splits on, or -1. Node n is at n - 1, above 2n and 2n + 1."""
    columns, left = np.full(nodes, -1), [(1, tree)]
    for node, subtree in left:
        if isinstance(subtree, Split):
            assert isinstance(subtree.test, Cut)
            columns[node - 1] = subtree.test.column
            left += [(2 * node, subtree.yes), (2 * node + 1, subtree.no)]
    return columns


def node_sums(table: NDArray[np.float64], tree: Tree) -> NDArray[np.float64]:
    """The sum of a tree's entries in a table like those of `node_use`."""
    return table[np.arange(len(table)), node_columns(tree, len(table))].sum(axis=0)


def is_nodewise(table: NDArray[np.float64]) -> bool:
    """Whether such a table counts more than splits by column, so that a needless split may pay."""
    return bool(table[:, -1].any() or (table != table[:1]).any())


def with_cuts(tree: Tree, cuts: Iterable[Cut]) -> Tree:
    """The tree with these cuts, in the order of `cuts_in`, in place of its own."""
    if not isinstance(tree, Split):
        return tree
    cuts = iter(cuts)
    return Split(next(cuts), with_cuts(tree.yes, cuts), with_cuts(tree.no, cuts))


def larger(first: ModelSize | None, second: ModelSize | None) -> ModelSize | None:
    return max(first, second, key=lambda size: size["variables"] if size else 0)


def solved_accurately(problem: Problem, solver: Callable[[Problem], Solution]) -> Solution:
    """The solver's answer. If huge losses hide the others, it is solved again with them clipped."""
    solution = solver(problem)
    while solution.trees and (clipped := problem.clipped(*solution.trees)):
        problem, total = clipped, clipped.total(*solution.trees)
        again = solver(problem)
        if again.proved or (again.trees and again.total > total):
            solution = again
        else:
            solution = replace(again, trees=solution.trees, total=total)
    return solution
