"""`solve`: pick the solver, run it, and answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lcp_mip.core.classes import Linear, Trees
from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import OPEN, charged_leaves
from lcp_mip.core.scorecard import LeadAtMost
from lcp_mip.core.team import Team
from lcp_mip.reduction import grids
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.auto import Settled, settled, with_moves
from lcp_mip.reduction.decoding import decoded
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.setup import Setup, gate_of, humans_of
from lcp_mip.reduction.solver import best_of, optimum
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import OverBudget


def solve(
    instance: Instance,
    options: SolveOptions,
    clock: Clock,
    effort: Effort | None = None,
    grid: Grid | None = None,
) -> Result:
    """The best team in the options' classes, by the time that `clock` allows. It enters `clock`."""
    return solve_on(grid, instance, options, clock, effort or grids.ONE_SOLVE)[0]


def solve_on(
    grid: Grid | None, instance: Instance, options: SolveOptions, clock: Clock, effort: Effort
) -> tuple[Result, Grid | None]:
    """`solve` on a grid of the same cases, or else on one of its own; and the grid of its proof."""
    require_instance(instance)
    with clock:
        if not options.policy_class.exact:
            return _by_gradient(instance.allowing(options.allowed), options, clock), None
        options = with_scorecards(instance, options, clock)
        with settled(Setup.of(instance, options, clock.check), effort, clock, grid) as found:
            result, (setup, budget, _) = decoded(found.proof, clock, found.best), found.last
            if result.status == "infeasible":
                result = replace(result, conflict=_conflict(setup, found.runner, budget / 4))
            elif result.status == "optimal" and _has_free_value(setup):
                result = replace(result, free_value=_free_value(found, effort))
        return replace(result, seconds=clock.seconds), setup.grid and _on_features(setup.grid)


def _on_features(grid: Grid) -> Grid:
    """Without its cuts of a scorecard's leads, since another solve learns other points."""
    router, policy = (
        tuple(cut for cut in cuts if not isinstance(cut.test(0), LeadAtMost)) for cuts in grid.finer
    )
    return grid._replace(finer=(router, policy))


def require_instance(instance: Any) -> None:
    if not isinstance(instance, Instance):
        raise InputError(
            f"expected an Instance, got {type(instance).__name__}; `read_instance` reads one, "
            "`cross_fit` makes one from a log, and `Instance(X, gamma, human)` from arrays"
        )


def _has_free_value(setup: Setup) -> bool:
    """Monotone points are learned as such, so no search on them shows what that cost."""
    if setup.options.monotone:
        return isinstance(setup.options.policy_class, Trees | Linear)
    return bool(setup.shares)


def _free_value(found: Settled, effort: Effort) -> float | None:
    """The value of the optimum without the constraints, unless the run stops first."""
    setup, options = found.last.setup.unconstrained(), found.last.setup.options
    free = optimum(setup, found.runner, phase="searching without the constraints")
    if not free.proved:
        return None
    free = best_of(with_moves(free, effort), found.best)
    rules = *(free.solution.trees or ()), *free.variant.given
    splits = sum(charged_leaves(rule) - 1 for rule in rules if rule)
    return free.objective + options.leaf_penalty * (splits + 1 + (options.router_class is not None))


def _conflict(setup: Setup, runner: Runner, budget: float) -> tuple[str, ...]:
    """Drops each constraint in turn if the others still cannot hold, for as long as time allows."""
    from lcp_mip.solvers.path.solve import solve_path

    leaf, order = f"--min-leaf {setup.options.min_leaf}", setup.options.monotone_text
    if setup.many_levels[1]:  # the saved teams may split on sets that these searches lack
        runner = replace(runner, journal=None)

    def impossible(names: Sequence[str]) -> bool:
        for variant in setup.variants():
            rows = tuple(row for row in variant.problem.rows if row.name in names)
            min_leaf = variant.problem.min_leaf if leaf in names else 1
            monotone = variant.problem.monotone if order in names else None
            problem = replace(variant.problem, rows=rows, min_leaf=min_leaf, monotone=monotone)
            try:
                solution = solve_path(problem, runner, any_team=True, budget=budget)
            except OverBudget:
                return False
            if solution.trees or not solution.proved:
                return False
        return True

    names = list(dict.fromkeys(share.name for share in setup.shares))
    if order:
        names.insert(0, order)
    if setup.problem.min_leaf > 1:
        names.insert(0, leaf)
    for name in list(names):
        others = [other for other in names if other != name]
        if others and not runner.clock.stop[0] and impossible(others):
            names = others
    return tuple(names)


def _by_gradient(instance: Instance, options: SolveOptions, clock: Clock) -> Result:
    from lcp_mip.solvers.gradient.logistic import fit_logistic

    if options.limits() or options.constraints or options.min_leaf > 1 or options.leaf_penalty:
        raise InputError("logistic keeps no constraint or leaf limit; use a tree or linear class")
    humans_of(instance, options)
    gate, kept = gate_of(instance, options)
    rest = instance.take(kept == OPEN) if gate and instance.weight[kept == OPEN].any() else instance
    team = Team.on(instance, *fit_logistic(rest, options, clock), gate, options.conditions)
    status = "interrupted" if clock.reason == "interrupted" else "heuristic"
    return result_of(instance, options, team, (), clock=clock, status=status, solver="gradient")
