"""`solve`: pick the solver, run it, and answer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from lcp_mip.core.classes import Logistic
from lcp_mip.core.clock import Clock
from lcp_mip.core.constraints import shares_of
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import OPEN, leaves
from lcp_mip.core.team import Team
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem, Solution
from lcp_mip.solvers.search.search import solve_search
from lcp_mip.solving.answer import result_of
from lcp_mip.solving.setup import Setup, gate_of, humans_of, threads_of


def solve(instance: Instance, options: SolveOptions, clock: Clock) -> Result:
    """The best team in the options' classes, by the time that `clock` allows. It enters `clock`."""
    require_instance(instance)
    with clock:
        if isinstance(options.policy_class, Logistic):
            return _by_gradient(instance, options, clock)
        setup = Setup(instance, options, clock)
        with runner_for(setup, clock) as runner:
            return solved(setup, runner)


def require_instance(instance: Any) -> None:
    if not isinstance(instance, Instance):
        raise InputError(
            f"expected an Instance, got {type(instance).__name__}; `read_instance` reads one, "
            "`cross_fit` makes one from a log, and `Instance(X, gamma, human)` from arrays"
        )


@contextmanager
def runner_for(setup: Setup, clock: Clock, *extra: object) -> Iterator[Runner]:
    """`extra` is whatever else decides the run's searches, and so belongs to its checkpoint."""
    options, cluster, journal = setup.options, None, None
    if options.formulation == "flow" and (options.checkpoint or options.scheduler):
        raise InputError("--checkpoint and --scheduler serve the search and the path MIP only")
    with ExitStack() as stack:
        if options.checkpoint is not None and setup.complete:
            from lcp_mip.solving.checkpoint import Checkpoint

            journal = stack.enter_context(Checkpoint(options.checkpoint, setup, extra))
        if options.scheduler is not None:
            from lcp_mip.solvers.parallel.cluster import cluster_at

            cluster = stack.enter_context(cluster_at(options.scheduler, clock))
        yield Runner(clock, threads_of(options), cluster, journal)


def solved(setup: Setup, runner: Runner, *, explain: bool = True) -> Result:
    """`explain` adds what the constraints cost, or which of them conflict."""
    options, clock = setup.options, runner.clock
    if options.solver == "search" and setup.shares:
        raise InputError(f"--solver search cannot keep {setup.shares[0].name}; use --solver mip")
    by_mip = options.solver == "mip" or options.formulation == "flow" or bool(setup.shares)
    engine: dict[str, Any] = {"solver": "search"}
    if by_mip:
        engine = {"solver": "mip", "formulation": options.formulation}

    def exactly(problem: Problem) -> Solution:
        if not by_mip:
            return solve_search(problem, runner)
        if options.formulation == "flow":
            from lcp_mip.solvers.flow.solve import solve_flow

            return solve_flow(problem, options, clock)
        from lcp_mip.solvers.path.solve import solve_path

        return solve_path(problem, runner)

    variant, solution = _best_variant(setup, exactly)
    result = variant.result(solution, clock, **engine)
    if explain and result.status == "infeasible":
        result = replace(result, conflict=_conflict(setup, runner))
    elif explain and result.status == "optimal" and setup.shares:
        result = replace(result, free_value=_free_value(setup, runner))
    return replace(result, seconds=clock.seconds)


def _best_variant(setup: Setup, solver: Callable[[Problem], Solution]) -> tuple[Setup, Solution]:
    best: tuple[float, Setup, Solution] | None = None
    bound, proved = -np.inf, True
    for variant in setup.variants():
        solution = _resolved(variant.problem, solver)
        objective = variant.problem.objective(solution.total) if solution.trees else -np.inf
        bound = max(bound, variant.problem.objective(solution.bound))
        proved &= solution.proved
        if best is None or objective > best[0]:
            best = objective, variant, solution
    assert best is not None
    _, variant, solution = best
    if variant is not setup:
        problem = variant.problem
        solution = replace(
            solution, bound=(bound - problem.constant) / problem.scale, proved=proved
        )
    return variant, solution


def _resolved(problem: Problem, solver: Callable[[Problem], Solution]) -> Solution:
    """Solves again, with vast losses cut down, for as long as they drown the others."""
    solution = solver(problem)
    while solution.trees and (milder := problem.clipped(*solution.trees)):
        again, problem, total = solver(milder), milder, milder.total(*solution.trees)
        better = again.proved or (again.trees and again.total > total)
        solution = again if better else Solution(solution.trees, total, again.bound, proved=False)
    return solution


def _free_value(setup: Setup, runner: Runner) -> float | None:
    """The value of the optimum without the share constraints, unless the run stops first."""

    def freely(problem: Problem) -> Solution:
        return solve_search(replace(problem, rows=()), runner, "searching without the constraints")

    variant, solution = _best_variant(setup, freely)
    if not solution.proved or not solution.trees:
        return None
    splits = sum(len(leaves(rule)) - 1 for rule in (*solution.trees, *variant.given) if rule)
    roots = 1 + (setup.options.router_class is not None)
    objective = variant.problem.objective(variant.problem.total(*solution.trees))
    return objective + setup.options.leaf_penalty * (splits + roots)


def _conflict(setup: Setup, runner: Runner) -> tuple[str, ...]:
    """Drops each constraint in turn if the others still cannot hold, for as long as time allows."""
    from lcp_mip.solvers.path.solve import solve_path

    leaf = f"--min-leaf {setup.options.min_leaf}"

    def impossible(names: Sequence[str]) -> bool:
        for variant in setup.variants():
            rows = tuple(row for row in variant.problem.rows if row.name in names)
            min_leaf = variant.problem.min_leaf if leaf in names else 1
            problem = replace(variant.problem, rows=rows, min_leaf=min_leaf)
            solution = solve_path(problem, runner, any_team=True)
            if solution.trees or not solution.proved:
                return False
        return True

    names = [leaf] * (setup.problem.min_leaf > 1) + list(
        dict.fromkeys(s.name for s in setup.shares)
    )
    for name in list(names):
        others = [other for other in names if other != name]
        if others and not runner.clock.stop[0] and impossible(others):
            names = others
    return tuple(names)


def _by_gradient(instance: Instance, options: SolveOptions, clock: Clock) -> Result:
    from lcp_mip.solvers.gradient.logistic import fit_logistic

    if (
        shares_of(instance, options, options.constraints)
        or options.min_leaf > 1
        or options.leaf_penalty
    ):
        raise InputError("logistic keeps no constraint or leaf limit; use a tree or linear class")
    if (
        options.solver != "auto"
        or options.formulation != "path"
        or options.checkpoint
        or options.scheduler
    ):
        raise InputError(
            "logistic is trained by gradient ascent, so --solver, --formulation, --checkpoint and "
            "--scheduler do not apply"
        )
    humans_of(instance, options)
    gate, kept = gate_of(instance, options)
    rest = instance.take(kept == OPEN) if gate and instance.weight[kept == OPEN].any() else instance
    team = Team.on(instance, *fit_logistic(rest, options, clock), gate, options.conditions)
    status = "interrupted" if clock.reason == "interrupted" else "heuristic"
    return result_of(instance, options, team, (), clock=clock, status=status, solver="gradient")
