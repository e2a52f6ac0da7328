"""From an instance and options to the solvers' problem."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats
from lcp_mip.core.classes import Candidates
from lcp_mip.core.clock import Clock, Stopped, never_stop
from lcp_mip.core.constraints import TOLERANCE, Share, shares_of
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import AI, OPEN, Rule, Tree, labels_of, leaves
from lcp_mip.core.team import Team
from lcp_mip.core.value import ai_scores, human_rewards
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.problem import Problem, Row, Solution
from lcp_mip.solving.answer import result_of
from lcp_mip.solving.coding import AUTO_SECONDS, Coding
from lcp_mip.solving.simplify import simplified

_ALLOWED = 0.99 * TOLERANCE  # the rest is for rounding, between a solver's sums and the check's


class Setup:
    """`open` are the positions of the cases outside the gate, which are the problem's cases.

    If the run stops before the codes are built, the problem has only constant rules, and
    `complete` is false.
    """

    def __init__(
        self, instance: Instance, options: SolveOptions, clock: Clock | None = None
    ) -> None:
        self.instance, self.options, self.complete = instance, options, True
        self.given: tuple[Rule | None, Rule | None] = None, None
        self.shares = shares_of(instance, options, options.constraints)
        self.gate, self._kept = gate_of(instance, options)
        self.open = np.flatnonzero(self._kept == OPEN)
        self._humans = humans_of(instance, options)
        self._weight = instance.weight / instance.weight.mean()
        coding = _coding(instance, options, self.open, clock.check if clock else never_stop)
        self.ids, self.max_bins = coding.ids, options.max_bins
        bounded = options.time_limit is not None or options.scheduler is not None
        try:
            if self.max_bins == "auto":
                self.max_bins = coding.affordable_bins() or "all"
            bins = None if isinstance(self.max_bins, str) else int(self.max_bins)
            splits = coding.splits(bins, threads_of(options), bounded=bounded)
        except Stopped:
            splits, self.complete = (Splits.of(0, [], len(self.open)),) * 2, False
        self.problem = self._problem(*splits)
        self._ideal = self.problem.constant  # the objective if every case got its best label

    def variants(self) -> Iterator["Setup"]:
        """This setup, or one for each choice from the lists of candidate rules."""
        classes = self.options.router_class, self.options.policy_class
        lists = [rules.rules if isinstance(rules, Candidates) else [None] for rules in classes]
        for router, policy in product(*lists):
            yield self if router is None and policy is None else self._given(router, policy)

    def within(self, budget: Share) -> "Setup":
        """This setup with a deferral budget before its other limits."""
        limited = copy.copy(self)
        limited.options = replace(self.options, max_deferral=budget.at_most)
        limited.shares = [budget, *self.shares]
        limited.problem = replace(self.problem, rows=self._rows([budget]) + self.problem.rows)
        return limited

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
        bound = min(problem.objective(solution.bound) if self.complete else np.inf, self._ideal)
        notes = [f"{name!r} looks like an id, so no rule uses it." for name in self.ids]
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
            clock=clock,
        )

    def _rows(self, shares: Sequence[Share]) -> tuple[Row, ...]:
        count = sum((share.at_most is not None) + (share.at_least is not None) for share in shares)
        uses = count * len(self.open) * (len(self.instance.actions) + self._humans)
        what = "constraint terms (cases by actions and humans by limits)"
        limits.require_at_most(uses, limits.MAX_USES, what, "merge groups, or solve on a sample")
        rows, cases = [], len(self.instance)
        for share in shares:
            use, gated = self._weighted(*share.counts(self.instance))
            for sign, end in ((1, share.at_most), (-1, share.at_least)):
                if end is not None:
                    limit = sign * (end * cases - gated) + _ALLOWED * cases
                    rows.append(Row(share.name, np.ascontiguousarray(sign * use.T), limit))
        return tuple(rows)

    def _weighted(self, ai: Floats, human: Floats, fixed: Floats) -> tuple[Floats, float]:
        """The open cases' weighted table as (labels, cases), and the gated cases' weighted sum."""
        table = np.empty((ai.shape[1] + self._humans, len(ai)))
        table[: ai.shape[1]], table[ai.shape[1] :] = ai.T, human.T[: self._humans]
        table *= self._weight
        if self.gate is None:
            return table, 0.0
        gated = np.flatnonzero(self._kept != OPEN)
        return table[:, self.open], float(self._weight[gated] @ fixed[gated, self._kept[gated]])

    def _problem(self, router: Splits, policy: Splits) -> Problem:
        instance, options, cases = self.instance, self.options, len(self.instance)
        human = human_rewards(instance, options)
        gain, gated = self._weighted(ai_scores(instance, options), human, instance.gamma)
        best = gain.max(axis=0)
        roots = 1 + (options.router_class is not None)  # a tree has one leaf more than splits
        return Problem(
            router,
            policy,
            np.ascontiguousarray((gain - best).T),
            len(instance.actions),
            self._rows(self.shares),
            min(max(int(options.min_leaf), 1), cases + 1),
            penalty=options.leaf_penalty * cases,
            constant=(float(best.sum()) + gated) / cases - options.leaf_penalty * roots,
            scale=1 / cases,
        )

    def _given(self, router: Rule | None, policy: Rule | None) -> "Setup":
        """The setup in which a rule is fixed: its choices become the columns of the tables."""
        problem = self.problem
        if problem.min_leaf > 1:
            raise InputError("--min-leaf cannot go with a list of candidate rules")
        actions = np.tile(np.arange(problem.actions), (problem.cases, 1))
        humans = np.tile(problem.actions + np.arange(problem.humans), (problem.cases, 1))
        if policy is not None:
            actions = self._labels(policy, "policy", range(problem.actions))[:, None]
        if router is not None:
            route = self._labels(router, "router", range(AI, problem.humans))
            actions, humans = problem.taken(route[:, None], actions), humans[:, :0]
        columns = np.hstack([actions, humans])
        gain = np.take_along_axis(problem.gain, columns, axis=1)
        best = gain.max(axis=1, keepdims=True)
        splits = sum(len(leaves(rule)) - 1 for rule in (router, policy) if rule is not None)
        variant = copy.copy(self)
        variant.given = router, policy
        variant.problem = replace(
            problem,
            gain=gain - best,
            actions=actions.shape[1],
            rows=tuple(r._replace(use=np.take_along_axis(r.use, columns, 1)) for r in problem.rows),
            constant=problem.objective(float(best.sum()) - problem.penalty * splits),
        )
        return variant

    def _labels(self, rule: Rule, role: str, allowed: range) -> NDArray[np.intp]:
        if not isinstance(rule, Rule) or any(leaf.label not in allowed for leaf in leaves(rule)):
            raise InputError(
                f"a candidate {role} must be a rule with labels from {allowed[0]} to {allowed[-1]}"
            )
        cases = Team.on(self.instance, None, rule).read(self.instance)
        return labels_of(rule, cases, len(cases))[self.open]


def gate_of(instance: Instance, options: SolveOptions) -> tuple[Tree | None, NDArray[np.intp]]:
    """The overlap gate, and each case's kept action or OPEN."""
    if options.overlap == "on" and instance.unsupported.any():
        from lcp_mip.solving.gate import learn_gate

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


def _coding(
    instance: Instance,
    options: SolveOptions,
    rows: NDArray[np.intp],
    check: Callable[[], None] = never_stop,
) -> Coding:
    features = instance.features if len(rows) == len(instance) else instance.features.iloc[rows]
    return Coding(features, options, len(instance.actions), humans_of(instance, options), check)
