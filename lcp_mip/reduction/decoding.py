"""From a solver's trees of cuts back to decisions, readable rules and a result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import AI, FIXED, Split
from lcp_mip.core.scorecard import LeadAtMost
from lcp_mip.core.staff import fallback_of
from lcp_mip.core.team import Decisions, Team, decided_alike
from lcp_mip.reduction import notes
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.setup import Setup
from lcp_mip.reduction.simplify import simplified
from lcp_mip.reduction.solver import Optimum, solver_for
from lcp_mip.solvers.problem import Problem, TreePair, cuts_in


def decisions_of(found: Optimum) -> Decisions | None:
    """What the team does with every case of the instance. Deferred ones get action 0."""
    if not found.solution.trees:
        return None
    setup, instance = found.variant, found.variant.instance
    taken = setup.problem.labels(*simplified(setup.problem, *found.solution.trees))
    if setup.choices is not None:
        taken = setup.choices[np.arange(len(taken)), taken]
    actions = len(instance.actions)
    decided = Decisions(np.maximum(taken - actions, AI), taken * (taken < actions))
    if len(taken) == len(instance):
        return decided
    route, action = np.full(len(instance), FIXED), setup.kept.copy()
    route[setup.open], action[setup.open] = decided
    barred = (route == FIXED) & instance.barred[np.arange(len(route)), action]
    route[barred] = fallback_of(instance)
    return Decisions(route, action)


def team_of(variant: Setup, trees: TreePair, options: SolveOptions) -> Team:
    router, policy = (
        variant.problem.router.readable(trees[0]),
        variant.problem.policy.readable(trees[1]),
    )
    totals = variant.coding.contested
    team = Team.on(
        variant.instance,
        (variant.given[0] or router) if options.router_class else None,
        totals.policy(policy) if totals else variant.given[1] or policy,
        variant.gate,
        options.conditions,
    )
    return team if variant.given[1] else _cut_at_zero(team, variant.instance)


def _cut_at_zero(team: Team, instance: Instance) -> Team:
    """Where the humans get the totals around 0, many cut-offs tie, and 0 is the plain one."""
    if not (team.router and isinstance(rule := team.policy, Split)):
        return team
    if not isinstance(rule.test, LeadAtMost):
        return team
    plain = replace(team, policy=replace(rule, test=replace(rule.test, threshold=0)))
    alike = decided_alike(*(each.decide(instance, warn=False) for each in (team, plain)))
    return plain if alike.all() and not team.allowed else team


def decoded(
    proof: Optimum, clock: Clock, best: Optimum | None = None, *, simplify: bool = True
) -> Result:
    """The answer in the user's terms, once it has passed its checks.

    The team is the `best` one, if one is known that is at least as good as the proof's own.
    """
    setup, options = proof.variant, proof.variant.options
    team, objective, finer = None, None, 0
    if proof.solution.trees:
        setup.problem.checked_total(proof.solution)
    variant, solution, _ = best or proof
    if trees := solution.trees:
        problem = variant.problem
        trees = simplified(problem, *trees) if simplify else trees
        objective = problem.objective(problem.total(*trees))
        team = team_of(variant, trees, options)
        if setup.grid and (problem is not setup.problem or any(setup.grid.finer)):
            finer = _off_the_bins(setup, problem, trees)
    solver = solver_for(setup.problem, options)
    return result_of(
        setup.instance,
        options,
        team,
        setup.shares,
        expected=objective,
        status=("optimal" if team else "infeasible") if proof.proved else clock.reason,
        bound=None if proof.proved and not team else proof.bound,
        searched=_searched(proof),
        notes=list(_notes(setup, proof.proved, team)),
        solver="search" if solver == "search" else "mip",
        formulation=None if solver == "search" else solver,
        max_bins=setup.max_bins,
        features=setup.features,
        finer_thresholds=finer,
        levels=options.levels,
        model_size=proof.solution.model_size,
        clock=clock,
    )


def _searched(proof: Optimum) -> float:
    """Without the rounding errors of the shares, and 1 only with a proof."""
    if proof.proved:
        return 1.0
    return min(round(proof.solution.searched, 9), 1 - 1e-9) if proof.variant.grid else 0.0


def _off_the_bins(setup: Setup, problem: Problem, trees: TreePair) -> int:
    """How many cuts of the problem's trees the setup's bins and features lack."""
    assert setup.grid
    searched, own = (setup.problem.router, setup.problem.policy), (problem.router, problem.policy)
    return sum(
        binned.cut_like(cut.holds(splits.codes), first=len(finer)) is None
        for binned, finer, splits, tree in zip(searched, setup.grid.finer, own, trees, strict=True)
        for cut in cuts_in(tree)
    )


def _notes(setup: Setup, proved: bool, team: Team | None) -> Iterator[str]:
    instance, (in_router, in_policy) = setup.instance, setup.many_levels
    yield from notes.on_features(instance.ids, setup.features, len(setup.coding.features))
    if team and team.scorecards:
        yield notes.ON_POINTS
    names = [levels.feature for levels in in_router or in_policy]
    upper_splits = bool(in_router) or setup.problem.policy.depth > 1
    yield from notes.on_sets(names, setup.every_last_set, upper_splits)
    if proved and team is None and setup.grid and setup.grid.bins:
        yield notes.on_bins_without_team(setup.grid.bins)
    if setup.gate is not None and team is None:
        yield notes.on_gate_without_team(len(instance) - setup.problem.cases)
