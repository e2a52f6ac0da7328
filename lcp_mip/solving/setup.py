"""From an instance and options to the solvers' problem."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.classes import RuleClass
from lcp_mip.core.clock import Clock, Stopped, never_stop
from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import AI, FIXED, OPEN, Rule, Tree, labels_of, leaves
from lcp_mip.core.shares import shares_of
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import ai_scores, human_rewards
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.problem import Problem, Row, Solution
from lcp_mip.solving.answer import result_of
from lcp_mip.solving.coding import AUTO_SECONDS, Coding
from lcp_mip.solving.rows import rows_of, weighted
from lcp_mip.solving.simplify import simplified


class _Given(NamedTuple):
    """A rule that is not searched for, and its label for each open case."""

    rule: Rule
    labels: NDArray[np.intp]


class Setup:
    """`open` are the positions of the cases outside the gate, which are the problem's cases.

    If the run stops before the codes are built, the problem has only constant rules, and
    `complete` is false. `budget` is what `--max-bins auto` may spend, in estimated seconds.

    In a variant, `given` holds the router and the policy that are fixed, and `choices[case, k]` is
    the action, or else the human after all the actions, that the problem's label `k` stands for.
    """

    def __init__(
        self,
        instance: Instance,
        options: SolveOptions,
        clock: Clock | None = None,
        budget: float = AUTO_SECONDS,
    ) -> None:
        self.instance, self.options, self.complete = instance, options, True
        self.given: tuple[Rule | None, Rule | None] = None, None
        self.choices: NDArray[np.intp] | None = None
        self.shares = shares_of(instance, options, options.constraints)
        self.gate, self._kept = gate_of(instance, options)
        self.open = np.flatnonzero(self._kept == OPEN)
        self._humans = humans_of(instance, options)
        self._routers = self._candidates(options.router_class, "router", range(AI, self._humans))
        self._policies = self._candidates(
            options.policy_class, "policy", range(len(instance.actions))
        )
        coding = _coding(instance, options, self.open, clock.check if clock else never_stop)
        self.max_bins = options.max_bins
        bounded = options.time_limit is not None or options.scheduler is not None
        try:
            if self.max_bins == "auto":
                self.max_bins = coding.affordable_bins(budget) or "all"
            bins = None if isinstance(self.max_bins, str) else int(self.max_bins)
            splits = coding.splits(bins, threads_of(options), bounded=bounded)
        except Stopped:
            splits, self.complete = (Splits.of(0, [], len(self.open)),) * 2, False
        scores = ai_scores(instance, options), human_rewards(instance, options), instance.gamma
        gain, constant = self._gains(*scores)
        cases, roots = len(instance), 1 + (options.router_class is not None)
        self.problem = Problem(
            *splits,
            gain,
            len(instance.actions),
            self._rows(self.shares),
            min(max(int(options.min_leaf), 1), cases + 1),
            penalty=options.leaf_penalty * cases,
            constant=constant
            - options.leaf_penalty * roots,  # a tree has one leaf more than splits
            scale=1 / cases,
        )
        self.ideal = self.problem.constant  # the objective if every case got its best label

    def variants(self) -> Iterator["Setup"]:
        """This setup, or one for each choice from the lists of candidate rules."""
        for router, policy in product(self._routers, self._policies):
            yield self if router is None and policy is None else self._given(router, policy)

    def within(self, budget: Share) -> "Setup":
        """This setup with a deferral budget before its other limits."""
        limited = copy.copy(self)
        limited.options = replace(self.options, max_deferral=budget.at_most)
        limited.shares = [budget, *self.shares]
        limited.problem = replace(self.problem, rows=self._rows([budget]) + self.problem.rows)
        return limited

    def unconstrained(self) -> "Setup":
        """This setup without its limits on shares, for the search. Leaf sizes still count."""
        free = copy.copy(self)
        free.options = replace(self.options, solver="auto", formulation="path")
        free.shares, free.problem = [], replace(self.problem, rows=())
        return free

    def rescored(
        self, ai: Floats, human: Floats, fixed: Floats | None = None, **changes: Any
    ) -> "Setup":
        """The same codes, gate and constraints with other rewards, at the cost of one pass.

        The rewards are unweighted, net of cost, and for all the instance's cases: `ai` by action,
        `human` by human, and `fixed` (by default `ai`) by the action that the gate keeps. The
        objective is their weighted mean, less the penalty per split. `changes` replace fields of
        the problem, such as `min_leaf` or `penalty`.
        """
        gain, constant = self._gains(ai, human, ai if fixed is None else fixed)
        other = copy.copy(self)
        other.problem = replace(self.problem, gain=gain, constant=constant, **changes)
        other.ideal = constant
        return other

    def decisions(self, router: Tree, policy: Tree) -> Decisions:
        """What two trees of cuts do with the instance's cases. Deferred ones get action 0."""
        taken, actions = self.problem.labels(router, policy), len(self.instance.actions)
        if self.choices is not None:
            taken = self.choices[np.arange(len(taken)), taken]
        route, action = np.full(len(self.instance), FIXED), self._kept.copy()
        route[self.open] = np.where(taken < actions, AI, taken - actions)
        action[self.open] = np.where(taken < actions, taken, 0)
        return Decisions(route, action)

    def result(
        self,
        solution: Solution,
        clock: Clock,
        *,
        solver: str,
        formulation: str | None = None,
        simplify: bool = True,
    ) -> Result:
        """The solver's answer in the user's terms, once it has passed its checks."""
        problem, team, objective = self.problem, None, None
        if solution.trees:
            total = problem.checked_total(solution)
            trees = simplified(problem, *solution.trees) if simplify else solution.trees
            objective = problem.objective(
                total if trees == solution.trees else problem.total(*trees)
            )
            router = self.given[0] or problem.router.readable(trees[0])
            policy = self.given[1] or problem.policy.readable(trees[1])
            routed = router if self.options.router_class else None
            team = Team.on(self.instance, routed, policy, self.gate, self.options.conditions)
        proved = solution.proved and self.complete
        bound = min(problem.objective(solution.bound) if self.complete else np.inf, self.ideal)
        notes = [f"{name!r} looks like an id, so no rule uses it." for name in self.instance.ids]
        if self.gate is not None and team is None:  # it can be why a limit is out of reach
            gated = counted((self._kept != OPEN).sum(), "case")
            notes.append(
                f"The gate keeps what humans always did in {gated}, "
                "which no rule can then defer or change; --overlap off frees them."
            )
        return result_of(
            self.instance,
            self.options,
            team,
            self.shares,
            expected=objective,
            status=("optimal" if team else "infeasible") if proved else clock.reason,
            bound=None if proved and not team else bound,
            notes=notes,
            solver=solver,
            formulation=formulation,
            max_bins=None if self.max_bins == "auto" else self.max_bins,
            model_size=getattr(solution, "model_size", None),
            clock=clock,
        )

    def _rows(self, shares: Sequence[Share]) -> tuple[Row, ...]:
        return rows_of(shares, self.instance, self._kept, self._humans)

    def _gains(self, ai: Floats, human: Floats, fixed: Floats) -> tuple[Floats, float]:
        """The open cases' rewards less their best, and the mean reward if all got their best."""
        gain, gated = weighted((ai, human, fixed), self.instance, self._kept, self._humans)
        best = gain.max(axis=0)
        ideal = (float(best.sum()) + gated) / len(self.instance)
        return np.ascontiguousarray((gain - best).T), ideal

    def _given(self, router: _Given | None, policy: _Given | None) -> "Setup":
        """The setup in which a rule is fixed: its choices become the columns of the tables."""
        problem = self.problem
        actions = np.tile(np.arange(problem.actions), (problem.cases, 1))
        humans = np.tile(problem.actions + np.arange(problem.humans), (problem.cases, 1))
        if policy is not None:
            actions = policy.labels[:, None]
        if router is not None:
            actions, humans = problem.taken(router.labels[:, None], actions), humans[:, :0]
        columns = np.hstack([actions, humans])
        gain = np.take_along_axis(problem.gain, columns, axis=1)
        best = gain.max(axis=1, keepdims=True)
        variant = copy.copy(self)
        variant.given = router.rule if router else None, policy.rule if policy else None
        variant.choices = columns
        splits = sum(len(leaves(rule)) - 1 for rule in variant.given if rule is not None)
        variant.problem = replace(
            problem,
            gain=gain - best,
            actions=actions.shape[1],
            rows=tuple(r._replace(use=np.take_along_axis(r.use, columns, 1)) for r in problem.rows),
            constant=problem.objective(float(best.sum()) - problem.penalty * splits),
        )
        return variant

    def _candidates(
        self, rules: RuleClass | None, role: str, allowed: range
    ) -> list[_Given | None]:
        def labelled(rule: Rule) -> _Given:
            if not isinstance(rule, Rule) or any(end.label not in allowed for end in leaves(rule)):
                raise InputError(
                    f"a candidate {role} must be a rule with labels "
                    f"from {allowed[0]} to {allowed[-1]}"
                )
            cases = Team.on(self.instance, None, rule).read(self.instance)
            return _Given(rule, labels_of(rule, cases, len(cases))[self.open])

        if rules is None or rules.searched:
            return [None]
        return [labelled(rule) for rule in rules.given(self.instance, self.options.min_leaf)]


def gate_of(instance: Instance, options: SolveOptions) -> tuple[Tree | None, NDArray[np.intp]]:
    """The overlap gate, and each case's kept action or OPEN."""
    if options.overlap == "on" and instance.unsupported.any():
        from lcp_mip.solving.gate import learn_gate  # it loads the scoring's libraries

        if gate := learn_gate(instance):
            return gate, labels_of(gate, instance.features, len(instance))
    return None, np.full(len(instance), OPEN)


def humans_of(instance: Instance, options: SolveOptions) -> int:
    """How many humans the router can choose among."""
    if options.router_class is not None and not instance.humans:
        raise InputError(
            "a router needs a 'human:<name>' column, the reward when a human decides; "
            "without one, use --router none"
        )
    return len(instance.humans) if options.router_class else 0


def threads_of(options: SolveOptions) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(options.threads or cores or 1)


def affordable_bins(
    instance: Instance, options: SolveOptions, seconds: float = AUTO_SECONDS
) -> int | str:
    """What `--max-bins auto` comes to, given these estimated seconds of one core."""
    return _coding(instance, options, np.arange(len(instance))).affordable_bins(seconds) or "all"


def estimated_seconds(instance: Instance, options: SolveOptions) -> float:
    """Of one core, for a solve on scores of pure noise. `auto` counts as every threshold."""
    bins = None if isinstance(options.max_bins, str) else options.max_bins
    return _coding(instance, options, np.arange(len(instance))).seconds(bins)


def _coding(
    instance: Instance,
    options: SolveOptions,
    rows: NDArray[np.intp],
    check: Callable[[], None] = never_stop,
) -> Coding:
    features = instance.features.drop(columns=list(instance.ids))
    if len(rows) < len(instance):
        features = features.iloc[rows]
    return Coding(features, options, len(instance.actions), humans_of(instance, options), check)
