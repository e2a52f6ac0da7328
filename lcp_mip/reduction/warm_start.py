"""A warm start's rules as trees of cuts. A cut stands for a test if it parts the cases alike."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Positions
from lcp_mip.core.classes import Linear, RuleClass, Trees
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import (
    AI,
    AtMost,
    Equals,
    InSet,
    IsMissing,
    Leaf,
    Rule,
    Split,
    SumAtMost,
    Test,
    Tree,
    labels_of,
)
from lcp_mip.core.scorecard import LeadAtMost
from lcp_mip.core.team import Team
from lcp_mip.reduction.variants import GivenRule
from lcp_mip.solvers.codes.columns import Column, Splits
from lcp_mip.solvers.problem import Problem, TreePair


class WarmStart(NamedTuple):
    """A router and a policy, and a problem's cases as they read them."""

    router: Rule
    policy: Rule
    cases: pd.DataFrame

    @classmethod
    def of(cls, team: Any, instance: Instance, rows: Positions) -> "WarmStart":
        if not isinstance(team, Team):
            raise InputError(f"warm_start needs a Team, got {type(team).__name__}")
        if team.actions != instance.actions or (team.router and team.humans != instance.humans):
            raise InputError("warm_start must have the instance's actions and humans, in its order")
        return cls(team.router or Leaf(AI), team.policy, team.read(instance, warn=False).iloc[rows])

    def columns(self, options: SolveOptions) -> tuple[list[Column], list[Column]]:
        """For the router and the policy, one for each test of a kind that its class has."""

        def below(rule: Rule, rules: RuleClass | None) -> list[Column]:
            if not (isinstance(rule, Split) and _may_ask(rules, test := rule.test, options)):
                return []
            holds = test.holds(self.cases)
            own = Column((~holds).astype(np.uint8), len(np.unique(holds)), lambda _: test)
            return [own, *below(rule.yes, rules), *below(rule.no, rules)]

        return below(self.router, options.router_class), below(self.policy, options.policy_class)

    def trees(
        self, problem: Problem, router: GivenRule | None, policy: GivenRule | None
    ) -> TreePair | None:
        """In the problem that is left once these rules are given; None if it lacks the team."""
        routing = self._tree(self.router, router, problem.router, range(AI, problem.humans))
        deciding = self._tree(self.policy, policy, problem.policy, range(problem.actions))
        return (routing, deciding) if routing and deciding else None

    def _tree(
        self, rule: Rule, given: GivenRule | None, splits: Splits, labels: range, depth: int = 0
    ) -> Tree | None:
        if given:
            alike = np.array_equal(labels_of(rule, self.cases, len(self.cases)), given.labels)
            return Leaf(labels[0]) if alike else None
        if not isinstance(rule, Split):
            return Leaf(rule.label) if isinstance(rule, Leaf) and rule.label in labels else None
        holds = rule.test.holds(self.cases)
        if holds.all() or not holds.any():
            return self._tree(rule.yes if holds.any() else rule.no, None, splits, labels, depth)
        yes, no = (self._tree(own, None, splits, labels, depth + 1) for own in (rule.yes, rule.no))
        if yes == no:
            return yes
        if yes and no and depth < splits.depth:
            if cut := splits.cut_like(holds):
                return Split(cut, yes, no)
            if cut := splits.cut_like(~holds):
                return Split(cut, no, yes)
        return None


def _may_ask(rules: RuleClass | None, test: Test, options: SolveOptions) -> bool:
    if isinstance(test, LeadAtMost):
        return test.card in options.scorecards
    if isinstance(rules, Linear) and isinstance(test, SumAtMost):
        return len(test.terms) <= rules.features or bool(rules.directions)
    if isinstance(rules, Trees) and isinstance(test, InSet):
        return options.levels == "groups"
    if isinstance(rules, Linear):
        return rules.features > 0 and isinstance(test, AtMost | Equals)
    return isinstance(rules, Trees) and isinstance(test, AtMost | Equals | IsMissing)
