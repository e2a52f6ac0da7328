"""Having HiGHS solve a flow model exactly, whatever the size of the rewards."""

import math
from typing import Any, NamedTuple

import numpy as np
from pyomo import core as pyo
from pyomo.core.expr import LinearExpression

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import leaves
from lcp_mip.solvers.flow.scaling import TOLERANCE
from lcp_mip.solvers.flow.team import SPREAD, FlowTeam
from lcp_mip.solvers.highs.adapter import maximize
from lcp_mip.solvers.problem import ModelSize, Solution, TreePair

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


class ModelCharge(NamedTuple):
    """A charge on some `sums` of variables. It is `least` where they are at their `ends`."""

    prices: Floats
    sums: list[list[Any]]
    ends: Floats
    least: float

    def lost(self, unit: float, cap: float) -> tuple[Any, float]:
        """The charge in `unit`s with no price above `cap`: a sum of variables, and its least."""
        prices = self.prices.clip(-cap, cap) / unit
        pairs = zip(prices.tolist(), self.sums, strict=True)
        terms = [price * variable for price, variables in pairs for variable in variables]
        return LinearExpression(terms), float(prices @ self.ends)

    def steps(self) -> Floats:
        """How far each sum now is from its end, less HiGHS's noise around whole numbers."""
        values = np.array([sum(v.value for v in variables) for variables in self.sums], float)
        values = np.where(abs(values - values.round()) <= TOLERANCE, values.round(), values)
        return abs(values - self.ends)


_FREE = ModelCharge(np.zeros(0), [], np.zeros(0), 0.0)


def optimize(
    flow: FlowTeam, options: SolveOptions, start: TreePair | None, charge: ModelCharge = _FREE
) -> Solution:
    """Solve a model that may hold rows of the user's own, and leave it as it was.

    HiGHS sees losses in a `unit` that is typical of them, cut off at `SPREAD` units, so that no
    outlier hides the rest in its tolerances. Cutting losses keeps every bound true. The solve is
    repeated in another unit if its team takes a loss that was cut, or loses far less than a unit.
    """
    model, problem, clock = flow.model, flow.problem, flow.clock
    known: dict[TreePair, float] = {}
    bound = ceiling = flow.ceiling - charge.least
    stated, least = model.objective.expr, 0.0
    unit, size = flow.typical_loss(), None
    settings = {
        **_HIGHS_OPTIONS,
        "threads": options.threads or 1,
        "random_seed": options.seed % 2**31,
    }

    def objective(figure: float) -> float:
        return problem.objective(ceiling + unit * (figure + least))

    model._rejected = pyo.ConstraintList()
    try:
        while True:
            charged, least = charge.lost(unit, cap=SPREAD * unit)
            model.objective.set_value(-flow.lost(unit, cap=SPREAD * unit) - charged)
            if start:
                flow.assign(start)
            outcome = maximize(model, clock, settings, start is not None, objective)
            size = outcome.size
            if outcome.infeasible:
                return Solution(None, -math.inf, -math.inf, True, size)
            bound = ceiling + unit * min(outcome.bound + least + _BOUND_MARGIN, 0.0)
            if outcome.objective is None:
                break
            trees = flow.decode()
            if not problem.is_feasible(*trees):  # by less than HiGHS's tolerance
                model._rejected.add(
                    flow.sum_of(flow.taken(trees).astype(float)) <= len(flow.members) - 1
                )
                continue
            start, steps = trees, charge.steps()
            paid = charge.least + float(abs(charge.prices) @ steps)
            known[trees] = total = problem.total(*trees) - paid
            if not outcome.optimal:
                break
            splits = sum(len(leaves(tree)) - 1 for tree in trees)
            losses = np.append(flow.loss[flow.taken(trees)], [problem.penalty] * splits)
            losses = np.append(losses, abs(charge.prices[steps > TOLERANCE]))
            if losses.max(initial=0) > SPREAD * unit:
                unit *= SPREAD
            elif 0 < losses.sum() < unit / 10:
                unit = float(losses.sum())
            else:
                return Solution(trees, total, total, True, size)
    except Stopped:
        pass
    finally:
        model.objective.set_value(stated)
        model.del_component(model._rejected)
    return best_known(known, bound, size)


def best_known(totals: dict[TreePair, float], bound: float, size: ModelSize | None) -> Solution:
    """The answer of a solve that was stopped."""
    best, total = max(totals.items(), key=lambda item: item[1], default=(None, -math.inf))
    return Solution(best, total, max(bound, total), proved=False, model_size=size)
