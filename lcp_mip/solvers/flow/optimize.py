"""Having HiGHS solve a flow model exactly, whatever the size of the rewards."""

import math

import numpy as np
from pyomo import core as pyo

from lcp_mip.core.clock import Stopped
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import leaves
from lcp_mip.solvers.flow.team import SPREAD, FlowTeam
from lcp_mip.solvers.highs.adapter import maximize
from lcp_mip.solvers.problem import ModelSize, Problem, Solution, TreePair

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


def optimize(flow: FlowTeam, options: SolveOptions, start: TreePair | None) -> Solution:
    """Solve a model that may hold rows of the user's own, and leave it as it was.

    HiGHS sees losses in a `unit` that is typical of them, cut off at `SPREAD` units, so that no
    outlier hides the rest in its tolerances. Cutting losses keeps every bound true. The solve is
    repeated in another unit if its team takes a loss that was cut, or loses far less than a unit.
    """
    model, problem, clock = flow.model, flow.problem, flow.clock
    known: list[TreePair] = []
    bound, stated = flow.ceiling, model.objective.expr
    unit, size = flow.typical_loss(), None
    settings = {
        **_HIGHS_OPTIONS,
        "threads": options.threads or 1,
        "random_seed": options.seed % 2**31,
    }

    def objective(figure: float) -> float:
        return problem.objective(flow.ceiling + unit * figure)

    model._rejected = pyo.ConstraintList()
    try:
        while True:
            model.objective.set_value(-flow.lost(unit, cap=SPREAD * unit))
            if start:
                flow.assign(start)
            outcome = maximize(model, clock, settings, start is not None, objective)
            size = outcome.size
            if outcome.infeasible:
                return Solution(None, -math.inf, -math.inf, True, size)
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
            if not outcome.optimal:
                break
            splits = sum(len(leaves(tree)) - 1 for tree in trees)
            losses = np.append(flow.loss[flow.taken(trees)], [problem.penalty] * splits)
            if losses.max(initial=0) > SPREAD * unit:
                unit *= SPREAD
            elif 0 < losses.sum() < unit / 10:
                unit = float(losses.sum())
            else:
                return Solution(trees, problem.total(*trees), problem.total(*trees), True, size)
    except Stopped:
        pass
    finally:
        model.objective.set_value(stated)
        model.del_component(model._rejected)
    return best_known(problem, known, bound, size)


def best_known(
    problem: Problem, known: list[TreePair], bound: float, size: ModelSize | None
) -> Solution:
    """The answer of a solve that was stopped."""
    best = max(known, key=lambda trees: problem.total(*trees), default=None)
    total = problem.total(*best) if best else -math.inf
    return Solution(best, total, max(bound, total), proved=False, model_size=size)
