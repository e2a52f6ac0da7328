"""The flow formulation: every case travels through the router, and on through the policy.

Cases with equal codes form one *group* and travel together.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pyomo import core as pyo
from pyomo.core.expr import LinearExpression

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.rules import AI, leaf_of, leaves
from lcp_mip.solvers.flow.tree import FlowTree
from lcp_mip.solvers.problem import Problem, TreePair

MAX_VARIABLES = 300_000
MAX_COEFFICIENTS = 6_000_000
SPREAD = 1e4  # the largest coefficient that HiGHS is given; its tolerances are absolute


class FlowTeam:
    """The Pyomo `model` of a problem.

    A team's total is `ceiling`, less `loss[group, label]` for the label that each group takes,
    less the penalty for each split.
    """

    def __init__(self, problem: Problem, clock: Clock) -> None:
        self.problem, self.clock = problem, clock
        humans = {f"human{k}": k for k in range(problem.humans)}
        actions = {f"action{k}": k for k in range(problem.actions)}
        self.router = FlowTree(problem.router, {"ai": AI, **humans})
        self.policy = FlowTree(problem.policy, actions)
        self._ends = [(self.policy, a) for a in actions] + [(self.router, h) for h in humans]
        self.group = self._grouped()
        _, self.members, self.sizes = np.unique(self.group, return_index=True, return_counts=True)
        gain = self._merged(problem.gain)
        self.ceiling = float(gain.max(axis=1).sum())
        self.loss = gain.max(axis=1, keepdims=True) - gain

        self.model = model = pyo.ConcreteModel("flow")
        model.router, model.policy = self.router.block, self.policy.block
        groups = range(len(self.members))
        self._add_tree(self.router, (1 for _ in groups))
        self._add_tree(self.policy, (sum(self.router.reaches(g, "ai")) for g in groups))
        self._add(model, "shares", self._shares())
        if 0 < problem.cases < problem.min_leaf:
            self._add(
                model, "enough_cases", [LinearExpression([problem.cases]) >= problem.min_leaf]
            )
        model.objective = pyo.Objective(expr=0, sense=pyo.maximize)

    def takes(self, group: int, label: int) -> list[Any]:
        """The flows whose sum is 1 if the group takes this column of the problem's gains."""
        tree, name = self._ends[label]
        return tree.reaches(group, name)

    def sum_of(self, table: Floats) -> Any:
        """The sum over groups of `table[group, label taken]`."""
        terms = []
        for group, label in np.argwhere(table).tolist():
            self.clock.check()
            terms += [float(table[group, label]) * flow for flow in self.takes(group, label)]
        return LinearExpression(terms)

    def typical_loss(self) -> float:
        losses = self.loss[self.loss > 0]
        return float(np.median(losses)) if len(losses) else self.problem.penalty or 1.0

    def lost(self, unit: float, cap: float = np.inf) -> Any:
        """How many `unit`s the team falls short of `ceiling`, with no one loss above `cap`."""
        splits = sum(self.model.router.split.values()) + sum(self.model.policy.split.values())
        penalty = min(self.problem.penalty, cap) / unit
        return self.sum_of(np.minimum(self.loss, cap) / unit) + penalty * splits

    def taken(self, trees: TreePair) -> Mask:
        """(groups, labels): the label that each group takes under these trees."""
        return self.problem.labels(*trees)[self.members, None] == np.arange(len(self._ends))

    def assign(self, trees: TreePair) -> None:
        """Give every variable its value under these trees."""
        by_ai = self.problem.router.labels(trees[0])[self.members] == AI
        self.router.assign(trees[0], self.members, np.ones_like(by_ai))
        self.policy.assign(trees[1], self.members, by_ai)

    def decode(self) -> TreePair:
        return self.router.decode(), self.policy.decode()

    def _grouped(self) -> Positions:
        """Each case's group. Refuses as soon as the groups are known to be too many."""
        fixed, each = np.add(self.router.size(), self.policy.size())
        each[1] += len(self.problem.rows) * sum(len(tree.bottom) for tree, _ in self._ends)
        most = int(((np.array([MAX_VARIABLES, MAX_COEFFICIENTS]) - fixed) // each).min())
        group = np.zeros(self.problem.cases, dtype=np.intp)
        for tree in (self.router, self.policy):
            for column, count in tree.cuts.items():
                group, distinct = pd.factorize(group * (count + 1) + tree.splits.codes[column])
                if len(distinct) > most:
                    raise InputError(_too_large(most))
                self.clock.check()
        return group

    def _merged(self, table: Floats) -> Floats:
        """A table over cases, summed by group."""
        return np.column_stack([np.bincount(self.group, column) for column in table.T])

    def _shares(self) -> Iterator[Any]:
        for row in self.problem.rows:
            use = self._merged(row.use)
            largest = float(np.abs(use).max(initial=0)) or 1.0
            unit = largest / min(max(largest, 1.0), SPREAD)
            yield self.sum_of(use / unit) <= float(row.limit) / unit

    def _add_tree(self, tree: FlowTree, supply: Iterator[Any]) -> None:
        block, least = tree.block, int(self.problem.min_leaf)
        tree.add_variables(len(self.members))
        self._add(block, "one_choice", tree.one_choice())
        self._add(block, "one_cut", tree.one_cut())
        self._add(block, "capacity", tree.capacity(self.members))
        self._add(block, "conservation", tree.conservation(supply))
        if least > 1:
            self._add(block, "leaf_sizes", tree.leaf_sizes(self.sizes.tolist(), least))

    def _add(self, block: Any, name: str, rows: Iterable[Any]) -> None:
        family = pyo.ConstraintList()
        block.add_component(name, family)
        for row in rows:
            self.clock.check()
            family.add(row)


def in_model(problem: Problem, trees: TreePair) -> bool:
    """Whether a team is feasible. Under `min_leaf`, the model has no policy with an empty leaf."""
    router, policy = trees
    if problem.min_leaf > 1 and (count := len(leaves(policy))) > 1:
        reached = leaf_of(policy, problem.policy.codes, problem.cases)
        if len(np.unique(reached[problem.router.labels(router) == AI])) < count:
            return False
    return problem.is_feasible(router, policy)


def _too_large(most: int) -> str:
    fits = f"at most {most:,} distinct cases fit" if most > 1 else "the thresholds alone fill it"
    return (
        f"the flow model would exceed its limit of {MAX_VARIABLES:,} variables and "
        f"{MAX_COEFFICIENTS:,} coefficients: with these classes, actions, humans and bins, {fits}; "
        "use fewer of those or of the features, or have `solve` keep the limits by the path MIP"
    )
