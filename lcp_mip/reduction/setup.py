"""From an instance and options to the solvers' problem."""

import copy
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.classes import RuleClass
from lcp_mip.core.clock import Clock, Stopped, never_stop
from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import Conditions, SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import AI, FIXED, OPEN, Rule, Tree, labels_of
from lcp_mip.core.shares import shares_of
from lcp_mip.core.staff import fallback_of, handed_back
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import ai_scores, human_rewards
from lcp_mip.reduction import notes
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.coding import Coding
from lcp_mip.reduction.grids import AUTO_SECONDS, affordable_grid
from lcp_mip.reduction.rows import rows_of, weighted
from lcp_mip.reduction.simplify import simplified
from lcp_mip.reduction.variants import GivenRule, with_cuts_of, with_given, with_sorted_sets
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solvers.codes.sets import Levels
from lcp_mip.solvers.problem import Problem, Row, Solution, TreePair, cuts_in


class Setup:
    """`open` are the positions of the cases outside the gate, which are the problem's cases.

    `grid` overrides the options' bins. If the run stops before the codes are built, the problem
    has only constant rules, and `complete` is false.

    In a variant, `given` holds the router and the policy that are fixed. `choices[case, k]` is the
    action, or else the human after all the actions, that the problem's label `k` stands for; it is
    None where every label stands for itself.
    """

    def __init__(
        self,
        instance: Instance,
        options: SolveOptions,
        clock: Clock | None = None,
        grid: Grid | None = None,
    ) -> None:
        instance = instance.allowing(options.allowed)
        self.instance, self.options = instance, options
        self.given: tuple[Rule | None, Rule | None] = None, None
        self.every_last_set = False  # whether the policy's last splits took any set of levels
        self.budget = math.inf  # estimated seconds, past which the path MIP gives up
        self._finer = range(0), range(0)  # by tree, the columns that came from finer bins
        self.shares = shares_of(instance, options, options.constraints)
        self.gate, self._kept = gate_of(instance, options)
        self.open = np.flatnonzero(self._kept == OPEN)
        self._humans, actions = humans_of(instance, options), len(instance.actions)
        self.choices = _choices(instance, self.open, self._humans)
        self._routers = self._candidates(options.router_class, "router", range(AI, self._humans))
        self._policies = self._candidates(options.policy_class, "policy", range(actions))
        scores = ai_scores(instance, options), human_rewards(instance, options), instance.gamma
        gain, best = self._gains(*scores)
        self.coding = _coding(instance, options, self.open, clock.check if clock else never_stop)
        self.grid: Grid | None = None
        self.many_levels: tuple[list[Levels], list[Levels]] = [], []  # by tree
        try:
            grid = grid or grid_of(self.coding, options, gain)
            bounded = options.time_limit is not None or options.scheduler is not None
            router, policy = self.coding.splits(grid, threads_of(options), bounded=bounded)
            self.grid, self.many_levels = grid, self.coding.many_levels(grid)
        except Stopped:
            router = policy = Splits.of(0, [], len(self.open))
        # The objective if every case got its best label. A tree has one more leaf than splits.
        self.ideal = best - options.leaf_penalty * (2 if options.router_class else 1)
        self.problem = Problem(
            router,
            policy,
            gain,
            actions,
            self._rows(self.shares),
            min(max(int(options.min_leaf), 1), len(instance) + 1),
            penalty=options.leaf_penalty * len(instance),
            constant=self.ideal,
            scale=1 / len(instance),
        )

    @property
    def complete(self) -> bool:
        return self.grid is not None

    @property
    def max_bins(self) -> int | str | None:
        """The bins as results name them; None if the run stopped before `auto` was settled."""
        if self.grid is None:
            return None if self.options.max_bins == "auto" else self.options.max_bins
        return self.grid.bins or "all"

    @property
    def features(self) -> tuple[str, ...] | None:
        """The only features that are searched, if `auto` had to leave some out."""
        if self.grid is None or len(self.grid.features) == len(self.coding.features):
            return None
        return tuple(self.grid.features)

    def variants(self) -> Iterator["Setup"]:
        """The setups to solve: one for each choice of given rules, with its sets of levels."""
        for router, policy in product(self._routers, self._policies):
            variant = copy.copy(self)
            if router or policy:
                variant.given = router.rule if router else None, policy.rule if policy else None
                variant.problem, variant.choices = with_given(self.problem, router, policy)
                if self.choices is not None:
                    variant.choices = np.take_along_axis(self.choices, variant.choices, axis=1)
            if self.grid and any(self.many_levels):
                bins = self.grid.bins
                variant.problem = with_sorted_sets(variant.problem, *self.many_levels, bins)
            yield variant

    def within(self, limit: Conditions, options: SolveOptions) -> "Setup":
        """This setup with one more limit before its others. `options` hold them all."""
        limited, shares = copy.copy(self), shares_of(self.instance, limit)
        limited.options, limited.shares = options, [*shares, *self.shares]
        limited.problem = replace(self.problem, rows=self._rows(shares) + self.problem.rows)
        return limited

    def including(self, other: Problem, trees: TreePair) -> "Setup":
        """This setup, with the thresholds of a team that was found on finer bins."""
        wider, old = copy.copy(self), self.problem
        wider.problem = new = with_cuts_of(old, other, trees)
        wider._finer = (
            range(len(old.router.levels), len(new.router.levels)),
            range(len(old.policy.levels), len(new.policy.levels)),
        )
        return wider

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
        barred = (route == FIXED) & self.instance.barred[np.arange(len(route)), action]
        route[barred] = fallback_of(self.instance)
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
        problem, team, objective, finer = self.problem, None, None, 0
        if solution.trees:
            total = problem.checked_total(solution)
            trees = simplified(problem, *solution.trees) if simplify else solution.trees
            objective = problem.objective(
                total if trees == solution.trees else problem.total(*trees)
            )
            router = self.given[0] or problem.router.readable(trees[0])
            policy = self.given[1] or problem.policy.readable(trees[1])
            by_tree = zip(trees, self._finer, strict=True)
            finer = sum(cut.column in own for tree, own in by_tree for cut in set(cuts_in(tree)))
            routed = router if self.options.router_class else None
            team = Team.on(self.instance, routed, policy, self.gate, self.options.conditions)
        proved = solution.proved and self.complete
        bound = min(problem.objective(solution.bound) if self.complete else np.inf, self.ideal)
        in_router, in_policy = self.many_levels
        names = [levels.feature for levels in in_router or in_policy]
        upper_splits = bool(in_router) or problem.policy.depth > 1
        said = [
            *notes.on_features(self.instance.ids, self.features, len(self.coding.features)),
            *notes.on_sets(names, self.every_last_set, upper_splits),
        ]
        if proved and team is None and self.grid and self.grid.bins:
            said.append(notes.on_bins_without_team(self.grid.bins))
        if self.gate is not None and team is None:
            said.append(notes.on_gate_without_team(len(self.instance) - len(self.open)))
        return result_of(
            self.instance,
            self.options,
            team,
            self.shares,
            expected=objective,
            status=("optimal" if team else "infeasible") if proved else clock.reason,
            bound=None if proved and not team else bound,
            notes=said,
            solver=solver,
            formulation=formulation,
            max_bins=self.max_bins,
            features=self.features,
            finer_thresholds=finer,
            levels=self.options.levels,
            model_size=solution.model_size,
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

    def _candidates(
        self, rules: RuleClass | None, role: str, allowed: range
    ) -> list[GivenRule | None]:
        if rules is None or rules.searched:
            return [None]
        given = rules.given(self.instance, self.options.min_leaf)
        return [GivenRule.of(rule, role, allowed, self.instance, self.open) for rule in given]


def gate_of(instance: Instance, options: SolveOptions) -> tuple[Tree | None, NDArray[np.intp]]:
    """The overlap gate, and each case's kept action or OPEN."""
    gate, kept = None, np.full(len(instance), OPEN)
    if options.overlap == "on" and instance.unsupported.any():
        from lcp_mip.reduction.gate import learn_gate, refuse_impossible  # slow to load

        if gate := learn_gate(instance):
            kept = labels_of(gate, instance.features, len(instance))
        refuse_impossible(instance, kept)
    return gate, kept


def _choices(instance: Instance, rows: NDArray[np.intp], humans: int) -> NDArray[np.intp] | None:
    """(rows, labels): a barred action stands for the fallback."""
    if not instance.allowed:
        return None
    actions = len(instance.actions)
    labels = np.tile(np.arange(actions + len(instance.humans)), (len(instance), 1))
    labels[:, :actions] = handed_back(instance, *np.hsplit(labels, [actions]))
    return labels[rows, : actions + humans]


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


def grid_of(coding: Coding, options: SolveOptions, gain: Floats) -> Grid:
    if options.max_bins == "auto":
        return affordable_grid(coding, gain, AUTO_SECONDS)
    return Grid(_bins_of(options), coding.features)


def affordable_bins(
    instance: Instance, options: SolveOptions, seconds: float = AUTO_SECONDS
) -> int | str:
    """The finest bins for all the features within these estimated seconds, or else the coarsest."""
    coding = _coding(instance, options, np.arange(len(instance)))
    return coding.affordable_bins(seconds, coding.features) or "all"


def estimated_seconds(instance: Instance, options: SolveOptions) -> float:
    """Of one core, for a solve on scores of pure noise. `auto` counts as every threshold."""
    coding = _coding(instance, options, np.arange(len(instance)))
    return coding.seconds(Grid(_bins_of(options), coding.features))


def log_teams(instance: Instance, options: SolveOptions) -> float:
    """The logarithm of a bound on the number of teams. `auto` counts as every threshold."""
    return _coding(instance, options, np.arange(len(instance))).log_teams(_bins_of(options))


def _bins_of(options: SolveOptions) -> int | None:
    return None if isinstance(options.max_bins, str) else int(options.max_bins)


def _coding(
    instance: Instance,
    options: SolveOptions,
    rows: NDArray[np.intp],
    check: Callable[[], None] = never_stop,
) -> Coding:
    table = (
        instance.features.drop(columns=list(instance.ids)) if instance.ids else instance.features
    )
    if len(rows) < len(instance):
        table = table.iloc[rows]
    return Coding(table, options, len(instance.actions), humans_of(instance, options), check)
