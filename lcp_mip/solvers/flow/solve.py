"""Solving the flow model exactly, whatever the size of the rewards."""

import math
import warnings

import numpy as np
from pyomo import core as pyo

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, Leaf, Rule, Split, Tree, leaves
from lcp_mip.core.team import Team
from lcp_mip.solvers.codes.columns import Cut, Not, Splits
from lcp_mip.solvers.flow.team import SPREAD, FlowTeam
from lcp_mip.solvers.highs.adapter import maximize
from lcp_mip.solvers.problem import Problem, Solution, TreePair

_BOUND_MARGIN = 1e-6  # in units of loss: covers HiGHS's tolerances in an unfinished proof

# The relaxation is weak until the upper splits are chosen, and tight soon after. So plain
# branching wins: cuts, sub-MIP heuristics, strong branching and presolve cost more than they save.
_HIGHS_OPTIONS = {
    "mip_allow_cut_separation_at_nodes": False,
    "mip_find_analytic_centre": False,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_pool_soft_limit": 1,
    "mip_pscost_minreliable": 0,
    "presolve": "off",
}


def solve_flow(problem: Problem, options: SolveOptions, clock: Clock) -> Solution:
    """The best team by the flow MIP. A stop falls back on the warm start and the constant teams."""
    start = None
    try:
        start = as_cuts(options.warm_start, problem, clock)
        found = optimize(FlowTeam(problem, clock), options, start)
    except Stopped:
        found = Solution(None, -math.inf, float(problem.gain.max(axis=1).sum()), proved=False)
    if found.proved:
        return found
    teams: list[TreePair | None] = [found.trees, start]
    teams += [(Leaf(AI), Leaf(action)) for action in range(problem.actions)]
    teams += [(Leaf(human), Leaf(0)) for human in range(problem.humans)]
    return _best(problem, [t for t in teams if t and problem.is_feasible(*t)], found.bound)


def optimize(flow: FlowTeam, options: SolveOptions, start: TreePair | None) -> Solution:
    """Solve a model that may hold rows of the user's own, and leave it as it was.

    HiGHS sees losses in a `unit` that is typical of them, cut off at `SPREAD` units, so that no
    outlier drowns the rest in its tolerances. Cutting losses keeps every bound true. The solve is
    repeated in another unit if its team takes a loss that was cut, or loses far less than a unit.
    """
    model, problem, clock = flow.model, flow.problem, flow.clock
    known: list[TreePair] = []
    bound, stated = flow.ceiling, model.objective.expr
    unit = flow.typical_loss()
    model._rejected = pyo.ConstraintList()
    try:
        while True:
            model.objective.set_value(-flow.lost(unit, cap=SPREAD * unit))
            if start:
                flow.encode(start)
            outcome = maximize(
                model,
                clock,
                threads=options.threads or 1,
                warm_start=start is not None,
                options={**_HIGHS_OPTIONS, "random_seed": options.seed % 2**31},
                reported=(problem.objective(flow.ceiling), problem.scale * unit),
            )
            if outcome.status == "infeasible":
                return Solution(None, -math.inf, -math.inf, proved=True)
            bound = flow.ceiling + unit * min(outcome.bound + _BOUND_MARGIN, 0.0)
            if outcome.objective is None:
                break
            trees = flow.decode()
            if not problem.is_feasible(*trees):  # by less than HiGHS's tolerance
                model._rejected.add(
                    flow.sum_of(flow.taken(trees).astype(float)) <= len(flow.members) - 1
                )
                continue
            known.append(start := trees)
            if outcome.status == "stopped":
                break
            splits = sum(len(leaves(tree)) - 1 for tree in trees)
            losses = np.append(flow.loss[flow.taken(trees)], [problem.penalty] * splits)
            if losses.max(initial=0) > SPREAD * unit:
                unit *= SPREAD
            elif 0 < losses.sum() < unit / 10:
                unit = float(losses.sum())
            else:
                return Solution(trees, problem.total(*trees), problem.total(*trees), proved=True)
    except Stopped:
        pass
    finally:
        model.objective.set_value(stated)
        model.del_component(model._rejected)
    return _best(problem, known, bound)


def as_cuts(team: Team | None, problem: Problem, clock: Clock) -> TreePair | None:
    """A warm start's rules as trees of cuts, if the problem's classes hold them."""

    def coded(rule: Rule, splits: Splits, labels: range, depth: int = 0) -> Tree:
        if isinstance(rule, Leaf) and rule.label in labels:
            return Leaf(rule.label)
        if isinstance(rule, Split) and depth < splits.depth:
            yes, no = (coded(side, splits, labels, depth + 1) for side in (rule.yes, rule.no))
            if yes == no:
                return yes
            for column, test in enumerate(splits.tests):
                for code in range(splits.levels[column] - 1):
                    clock.check()
                    if (found := test(code)) in (rule.test, Not(rule.test)):
                        sides = (no, yes) if isinstance(found, Not) else (yes, no)
                        return Split(Cut(column, code), *sides)
        raise LookupError

    if team is None:
        return None
    if not isinstance(team, Team):
        raise InputError(f"warm_start needs a Team, got {type(team).__name__}")
    try:
        router = coded(team.router or Leaf(AI), problem.router, range(AI, problem.humans))
        return router, coded(team.policy, problem.policy, range(problem.actions))
    except LookupError:
        warnings.warn("the warm start is outside the classes searched, and unused", stacklevel=2)
        return None


def _best(problem: Problem, known: list[TreePair], bound: float) -> Solution:
    """The answer of a solve that was stopped."""
    best = max(known, key=lambda trees: problem.total(*trees), default=None)
    total = problem.total(*best) if best else -math.inf
    return Solution(best, total, max(bound, total), proved=False)
