"""The work of an exact search, counted on a plain model of it, in seconds of one core.

`--max-bins auto` chooses users' thresholds by this count. So it knows nothing of the engines,
which may be retuned freely, and a change here changes users' teams. solvers.md explains the terms.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.solvers.problem import Problem, is_nodewise
from lcp_mip.solvers.search.costs import Shape
from lcp_mip.solvers.steering import chosen

CodeCounts = NDArray[np.int64]  # by column
STEP = 1e-9  # one addition
_SEARCH = 5e-4  # to start one
_PER_LIMIT = 6  # searches by policy: rounds of pricing, listings and their probes
_MOST_CELLS = 2**24
_SMALL_LEAF = 0.05  # of the cases; the best trees mostly keep such a leaf size unasked
FLAT_OVERRUN = 32  # how many times its count a search of flat scores may take


class Work(NamedTuple):
    """`leads[k]` is what a good cut with k splits below it gains over a poor one.

    Its unit is the most that all the cases can lose. Without leads, the scores count as noise.
    Scores are `flat` where signal drowns the noise in every leaf of the least size, and the class
    has a split to spare. That split is as good at one cut as at another, so no cut is ruled out.
    """

    cases: float
    actions: int
    humans: int = 0
    min_leaf: int = 1
    leads: Sequence[float] = ()
    flat: bool = False

    def team(self, router: Shape, policy: Shape, limits: int) -> float:
        """Under any `limits`, which are constraints and a leaf size, a router is no plain tree."""
        if router.depth == 0:
            return self.tree(policy)
        if router.depth == 1:
            return self._nested([router.levels, *[policy.levels] * policy.depth], policy.depth > 1)
        noise = self._replace(leads=())
        return min(noise._by_router(router, policy), noise._by_policy(router, policy, limits))

    def lists_policies(self, router: Shape, policy: Shape, limits: int) -> bool:
        """Whether a limited team is found with less work policy by policy than router by router."""
        return bool(self._by_policy(router, policy, limits) < self._by_router(router, policy))

    def _by_router(self, router: Shape, policy: Shape) -> float:
        work = router.trees(1 + self.humans) * (_SEARCH + self.tree(policy) / 2)
        crosses = router.depth == 2 and policy.depth <= 3
        return min(work, self.crossed(router, policy)) if crosses else work

    def _by_policy(self, router: Shape, policy: Shape, limits: int) -> float:
        if limits and router.depth < 3:
            return math.inf
        routing = self._replace(actions=1 + self.humans)
        work = policy.trees(self.actions) * (_SEARCH + routing.tree(router))
        if router.depth == 3 and policy.depth == 2:
            work = min(work, self.actions**2 / 2 * routing.crossed(policy, router))
        return max(_PER_LIMIT * limits, 1) * work

    def crossed(self, outer: Shape, inner: Shape) -> float:
        """For each pair of roots, a table of one tree's last cuts by the other's."""
        cuts, channels = inner.cuts + 8, max(self.actions - 1, 1)
        cells = (outer.cuts + 1) * cuts ** (2 if inner.depth == 3 else 1) * channels
        if cells > _MOST_CELLS / 2:
            return math.inf
        roots = inner.cuts if inner.depth >= 2 else 1
        passes = 1 + _passes(inner.levels) ** (inner.depth - 1) if inner.depth >= 2 else 1
        case = (20 + _passes(outer.levels)) * channels * math.ceil(cuts / 32) * passes / 2
        steps = 3 * cells * roots + self.cases * (case + len(outer.levels) * (1 + self.actions))
        return (outer.cuts + 1 if outer.depth == 2 else 1) * (_SEARCH + steps * STEP)

    def staff(self, router: Shape, limits: int) -> float:
        """To sum each human's loss and use of each limit, in every leaf that a router can have."""
        sums, by_case = self.humans * (1 + limits), self.cases * len(router.levels)
        if router.depth < 2:  # a stump may also part two humans
            return sums * (by_case + 3 * router.cuts * self.humans) * STEP
        return sums * router.cuts * (0.3 * by_case + 80 * router.cuts) * STEP

    def tree(self, shape: Shape) -> float:
        return self._nested([shape.levels] * shape.depth, tables=True)

    def _nested(self, splits: list[CodeCounts], tables: bool) -> float:
        """Splits one below another. Each tried cut of the upper ones has a subtree of depth 2."""
        if len(splits) < 2:
            return 10 * self.cases * sum(map(len, splits)) * STEP
        *above, upper, lower = splits
        node, nodes = self, 1.0
        for depth, levels in enumerate(above):
            orders = (depth + 1) / 2 if depth else 1  # in which the same cuts come up again
            nodes *= node._tried(levels, len(splits) - 1 - depth) / orders
            node = node._replace(cases=max(node.cases / 2, 1))
        cells, tried = node.cases * len(lower), node._tried(upper, 1)
        # A column of many codes is summed in blocks, whose cases are walked and wait for memory.
        blocks = 3 * math.sqrt(node.cases)
        walked = 2 * node.cases if self.flat else 4 * blocks * (1 + node.cases / 3e5)
        stump = 4.5 * np.where(lower > blocks, walked, lower).sum()
        ways = [max(self.actions / 4, 1) * (2 * cells * _passes(upper) + tried * stump)]
        if len(above) == 1 and not self.flat and self.min_leaf <= max(_SMALL_LEAF * self.cases, 1):
            scan = node.cases * _passes(lower) * math.comb(self.actions, 2)
            ways.append(scan * (15 + tried / 5))
        table = (upper - 1.0).sum() * (lower - 1.0).sum() * self.actions
        if tables and table <= _MOST_CELLS:
            moved = 2 * _passes(above[0]) / nodes if len(above) == 1 else 1
            fill = moved * node.cases * _groups(upper) * _groups(lower) * self.actions
            ways.append(2 * table + 0.4 * fill)
        return nodes * (1000 + min(ways)) * STEP

    def _tried(self, levels: CodeCounts, below: int) -> float:
        """How many cuts are solved. A poor one rules out the cuts within its lead of it."""
        if self.flat:
            return float((levels - 1).sum())
        # On noise, the best of many columns has a lead too.
        by_chance = min(max(len(levels), 1) / 8, 1) / math.sqrt(self.cases)
        lead = max(self.leads[below] if below < len(self.leads) else 0, by_chance)
        lead /= 1.5 if self.min_leaf > 1 else 1  # only one of the two bounds then holds
        cuts = levels - 1
        return float(np.minimum(cuts, 4 + cuts / (1 + cuts * lead)).sum())


def by_policy(problem: Problem) -> bool:
    """Whether to keep the rows and the leaf size by listing policies rather than routers."""
    nodewise = problem.node_use is not None and is_nodewise(problem.node_use[0])
    if nodewise and problem.router.depth > 1 >= problem.policy.depth:
        return True  # a list of such routers would lack those with needless splits
    limits = len(problem.rows) + (problem.min_leaf > 1) + bool(problem.monotone)
    if problem.router.depth < 3 or not limits:
        return False
    count = Work(problem.cases, problem.actions, problem.humans, problem.min_leaf)
    shapes = Shape.of(problem.router), Shape.of(problem.policy)
    return chosen("by_policy", count.lists_policies(*shapes, limits))


def search_relaxes(problem: Problem) -> bool:
    """Whether the search's best team may break the leaf size or the order."""
    too_deep = problem.router.depth > 1 or problem.policy.depth > 2
    return by_policy(problem) or bool(problem.monotone and problem.policy.depth and too_deep)


def _passes(levels: CodeCounts) -> float:
    """How often the cases are moved across cuts. A lone cut moves only its smaller side."""
    return float(np.minimum((levels - 1) / 3, 1).sum())


def _groups(levels: CodeCounts) -> float:
    """Columns of few codes are summed together, five bits at a time."""
    return 1 + float(np.minimum(np.log2(levels) / 5, 1).sum())
