"""Problems that are made from another: with a rule fixed, or with more splits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.rules import Rule, charged_leaves, labels_of, leaves
from lcp_mip.core.team import Team
from lcp_mip.solvers.codes.sets import Levels
from lcp_mip.solvers.problem import Problem


class GivenRule(NamedTuple):
    """A rule that is not searched for, and its label for each of a problem's cases."""

    rule: Rule
    labels: NDArray[np.intp]

    @classmethod
    def of(
        cls, rule: Rule, role: str, allowed: range, instance: Instance, rows: NDArray[np.intp]
    ) -> "GivenRule":
        if not isinstance(rule, Rule) or any(leaf.label not in allowed for leaf in leaves(rule)):
            raise InputError(
                f"a candidate {role} must be a rule with labels from {allowed[0]} to {allowed[-1]}"
            )
        cases = Team.on(instance, None, rule).read(instance)
        return cls(rule, labels_of(rule, cases, len(cases))[rows])


def with_given(
    problem: Problem,
    router: GivenRule | None,
    policy: GivenRule | None,
    actions: NDArray[np.intp] | None = None,
) -> tuple[Problem, NDArray[np.intp]]:
    """The problem that is left, and by case the old label that each of its labels stands for.

    A policy that is still searched may get other labels: (cases, labels) of `actions`.
    """
    if actions is None:
        actions = np.tile(np.arange(problem.actions), (problem.cases, 1))
    humans = np.tile(problem.actions + np.arange(problem.humans), (problem.cases, 1))
    if policy is not None:
        actions = policy.labels[:, None]
    if router is not None:
        actions, humans = problem.taken(router.labels[:, None], actions), humans[:, :0]
    choices = np.hstack([actions, humans])
    gain = np.take_along_axis(problem.gain, choices, axis=1)
    best = np.asfortranarray(gain).max(axis=1, keepdims=True)  # several times as quick
    splits = sum(charged_leaves(given.rule) - 1 for given in (router, policy) if given is not None)
    left = replace(
        problem,
        gain=gain - best,
        actions=actions.shape[1],
        rows=tuple(r._replace(use=np.take_along_axis(r.use, choices, 1)) for r in problem.rows),
        constant=problem.objective(float(best.sum()) - problem.penalty * splits),
    )
    return left, choices


def with_sorted_sets(
    problem: Problem, in_router: Sequence[Levels], in_policy: Sequence[Levels], bins: int | None
) -> Problem:
    """The problem whose trees also split these features' levels in the order of their gains."""
    features = in_router or in_policy  # where both trees have some, they share their columns
    columns = [column for levels in features for column in levels.sorted_sets(problem.gain, bins)]
    router, policy = problem.router, problem.policy
    if in_router:
        router = router.extended(columns)
    if in_policy:
        policy = replace(router, depth=policy.depth) if in_router else policy.extended(columns)
    return replace(problem, router=router, policy=policy)
