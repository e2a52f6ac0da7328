"""From an instance and options to the solvers' problem."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.classes import RuleClass
from lcp_mip.core.clock import never_stop
from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.options import Conditions, SolveOptions
from lcp_mip.core.rules import AI, OPEN, Rule, Tree, labels_of
from lcp_mip.core.shares import shares_of
from lcp_mip.core.sharing import is_sharing, shared
from lcp_mip.core.staff import handed_back
from lcp_mip.core.team import Team
from lcp_mip.core.value import ai_scores, human_rewards
from lcp_mip.reduction.coding import Coding
from lcp_mip.reduction.rows import rows_of, weighted
from lcp_mip.reduction.variants import GivenRule, with_given, with_sorted_sets
from lcp_mip.reduction.warm_start import WarmStart
from lcp_mip.solvers.codes.axes import AxisCodes
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.codes.families import Families, Grid
from lcp_mip.solvers.codes.sets import Levels
from lcp_mip.solvers.problem import Problem


@dataclass(frozen=True, eq=False)
class Setup:
    """A problem, and what it takes to decode its solutions. Each step makes a new one.

    `of` gives a problem of constant rules, `on` adds the splits of a `grid`, and `variants` fixes
    the `given` rules. The problem's cases are those that the gate has `kept` open.
    `choices[case, k]` is the action, or else the human after all the actions, that its label `k`
    stands for; None where every label stands for itself.
    """

    instance: Instance
    options: SolveOptions
    shares: Sequence[Share]
    gate: Tree | None
    kept: NDArray[np.intp]
    coding: Coding
    problem: Problem
    ideal: float  # the objective if every case got its best label
    choices: NDArray[np.intp] | None
    grid: Grid | None = None
    given: tuple[Rule | None, Rule | None] = None, None
    every_last_set: bool = False  # whether the policy's last splits took any set of levels

    @classmethod
    def of(
        cls,
        instance: Instance,
        options: SolveOptions,
        check: Callable[[], None] = never_stop,
        families: Families | None = None,
    ) -> Self:
        """`families` are those of another setup with the same cases, to spare their work."""
        instance = instance.allowing(options.allowed)
        shares, cases = shares_of(instance, options, options.constraints), len(instance)
        gate, kept = gate_of(instance, options)
        rows, humans = np.flatnonzero(kept == OPEN), humans_of(instance, options)
        coding = coding_of(instance, options, rows, check, families)
        if isinstance(start := options.warm_start, Team) and (totals := coding.contested):
            start = replace(start, policy=totals.stump(start.policy))
            options = replace(options, warm_start=start)
        scores = ai_scores(instance, options), human_rewards(instance, options), instance.gamma
        gain, best = _gains(scores, instance, kept, humans)
        # A tree has one more leaf than splits.
        ideal = best - options.leaf_penalty * (2 if options.router_class else 1)
        none, monotone = Splits.of(0, [], len(rows)), Monotone.of(options.monotone, instance)
        if monotone and coding.contested:
            monotone = replace(monotone, contests=tuple(coding.contested.contests))
        problem = Problem(
            none,
            none,
            gain,
            len(instance.actions),
            rows_of(shares, instance, kept, humans),
            min(max(int(options.min_leaf), 1), cases + 1),
            penalty=options.leaf_penalty * cases,
            constant=ideal,
            scale=1 / cases,
            monotone=monotone,
        )
        choices = _choices(instance, rows, humans)
        return cls(instance, options, shares, gate, kept, coding, problem, ideal, choices)

    @property
    def open(self) -> Positions:
        return np.flatnonzero(self.kept == OPEN)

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

    @property
    def many_levels(self) -> tuple[list[Levels], list[Levels]]:
        """For the router and the policy, the features whose sets are chosen by the scores."""
        return self.coding.many_levels(self.grid) if self.grid else ([], [])

    @property
    def warm_start(self) -> WarmStart | None:
        team = self.options.warm_start
        return None if team is None else WarmStart.of(team, self.instance, self.open)

    def on(self, grid: Grid) -> Self:
        """This setup with the grid's splits. Raises `Stopped` if the run ends first."""
        bounded = self.options.time_limit is not None or self.options.scheduler is not None
        threads, monotone = threads_of(self.options), self.problem.monotone
        ordered = {trend.feature for trend in monotone.trends} if monotone else ()
        router, policy = self.coding.splits(grid, threads, bounded=bounded, ordered=ordered)
        return replace(self, grid=grid, problem=replace(self.problem, router=router, policy=policy))

    def variants(self, upright: bool = False) -> Iterator[Self]:
        """The setups to solve: one for each choice of given rules, with its sets of levels.

        If `upright`, the nodes of their trees of cuts stand where the team's will.
        """
        routers = self._given(self.options.router_class, "router", range(AI, self.coding.humans))
        policies = self._given(self.options.policy_class, "policy", range(self.coding.actions))
        totals = self.coding.contested
        winners, start = totals.winners() if totals else None, self.warm_start
        for router, policy in product(routers, policies):
            problem, choices = self.problem, self.choices
            if router or policy or totals:
                problem, choices = with_given(problem, router, policy, winners)
                if self.choices is not None:
                    choices = np.take_along_axis(self.choices, choices, axis=1)
            if self.grid and any(self.many_levels):
                problem = with_sorted_sets(problem, *self.many_levels, self.grid.bins)
            if upright:
                trees = [
                    s.upright() if s.depth > 1 else s for s in (problem.router, problem.policy)
                ]
                problem = replace(problem, router=trees[0], policy=trees[1])
            if start:
                problem = replace(problem, start=start.trees(problem, router, policy))
            given = router.rule if router else None, policy.rule if policy else None
            yield replace(self, problem=problem, choices=choices, given=given)

    def within(self, limit: Conditions, options: SolveOptions) -> Self:
        """This setup with one more limit before its others. `options` hold them all."""
        shares = shares_of(self.instance, limit)
        rows = rows_of(shares, self.instance, self.kept, self.coding.humans) + self.problem.rows
        problem = replace(self.problem, rows=rows)
        return replace(self, options=options, shares=[*shares, *self.shares], problem=problem)

    def unconstrained(self) -> Self:
        """This setup without limits on shares or trends, for the search. Leaf sizes still count."""
        options = replace(self.options, solver="auto", formulation="path")
        problem = replace(self.problem, rows=(), monotone=None)
        return replace(self, options=options, shares=[], problem=problem)

    def rescored(self, ai: Floats, human: Floats, fixed: Floats, **changes: Any) -> Self:
        """The same codes, gate and constraints with other rewards, at the cost of one pass.

        The rewards are unweighted, net of cost, and for all the instance's cases: `ai` by action,
        `human` by human, and `fixed` by the action that the gate keeps. The objective is their
        weighted mean, less the penalty per split. `changes` replace fields of the problem, such as
        `min_leaf` or `penalty`.
        """
        gain, ideal = _gains((ai, human, fixed), self.instance, self.kept, self.coding.humans)
        problem = replace(self.problem, gain=gain, constant=ideal, **changes)
        return replace(self, problem=problem, ideal=ideal)

    def _given(self, rules: RuleClass | None, role: str, labels: range) -> list[GivenRule | None]:
        if rules is None or rules.searched:
            return [None]
        given = rules.given(self.instance, self.options.min_leaf)
        found = [GivenRule.of(rule, role, labels, self.instance, self.open) for rule in given]
        if role == "policy" and (monotone := self.problem.monotone):
            found = [own for own in found if monotone.allows(own.rule)]
            if not found:
                raise InputError(f"--monotone: the policy is {rules}, and none is shown to keep it")
        return [*found]


def _gains(
    rewards: Sequence[Floats], instance: Instance, kept: NDArray[np.intp], humans: int
) -> tuple[Floats, float]:
    """The open cases' rewards less their best, and the mean reward if all got their best."""
    gain, gated = weighted(rewards, instance, kept, humans)
    best = gain.max(axis=0)
    gain -= best
    return np.ascontiguousarray(gain.T), (float(best.sum()) + gated) / len(instance)


def gate_of(instance: Instance, options: SolveOptions) -> tuple[Tree | None, NDArray[np.intp]]:
    """The overlap gate, and each case's kept action or OPEN."""
    gate, kept = None, np.full(len(instance), OPEN)
    if options.overlap == "on" and instance.unsupported.any():
        from lcp_mip.reduction.gate import in_order, learn_gate, refuse_impossible  # slow to load

        if gate := in_order(learn_gate(instance), Monotone.of(options.monotone, instance)):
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


def coding_of(
    instance: Instance,
    options: SolveOptions,
    rows: Positions,
    check: Callable[[], None] = never_stop,
    families: Families | None = None,
) -> Coding:
    """That of the cases at these positions."""
    actions, humans = len(instance.actions), humans_of(instance, options)
    if families is None:
        part = rows.astype(np.intp).tobytes() if len(rows) < len(instance) else None
        codes = _codes_of(instance.features, instance.ids, part)
        families = Families(codes, actions + humans if options.levels == "groups" else 0, check)
    return Coding(families, options, actions, humans)


@shared
def _codes_of(features: pd.DataFrame, ids: tuple[str, ...], rows: bytes | None) -> AxisCodes:
    table = features.drop(columns=list(ids)) if ids else features
    table = table if rows is None else table.iloc[np.frombuffer(rows, np.intp)]
    return AxisCodes(table, keeps=is_sharing())
