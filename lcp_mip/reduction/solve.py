"""`solve`: pick the solver, run it, and answer."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import OPEN, leaves
from lcp_mip.core.team import Team
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.grids import AUTO_SECONDS, coarser_grid, finer_grids, require_affordable
from lcp_mip.reduction.setup import Setup, gate_of, humans_of, threads_of
from lcp_mip.reduction.solver import Abandoned, Optimum, optimum, solver_for
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import OverBudget

Answer = TypeVar("Answer")
_LOOK = AUTO_SECONDS / 12  # estimated, for each try at a team on finer bins


def solve(instance: Instance, options: SolveOptions, clock: Clock) -> Result:
    """The best team in the options' classes, by the time that `clock` allows. It enters `clock`."""
    require_instance(instance)
    abandoned: list[Optimum] = []

    def attempt(setup: Setup, runner: Runner) -> Result:
        try:
            result = solved(setup, runner, earlier=abandoned)
            if result.status == "infeasible" and not any(f.solution.trees for f in abandoned):
                _look_on_finer_bins(setup, clock)
        except Abandoned as error:
            abandoned.append(error.found)
            raise
        return _explained(result, setup, runner)

    with clock:
        if not options.policy_class.exact:
            return _by_gradient(instance.allowing(options.allowed), options, clock)
        return run_within_budget(Setup(instance, options, clock), clock, attempt)


def run_within_budget(
    setup: Setup, clock: Clock, work: Callable[[Setup, Runner], Answer], *extra: object
) -> Answer:
    """The work's answer. Under `--max-bins auto`, a proof that is too long gets coarser bins.

    How hard constraints make a problem shows only once they are priced. The path MIP then counts
    the work that is left, with no clock, so the same input always ends on the same bins. The best
    team of the earlier attempts stays in the class, so no answer is worse than that team.
    """
    if grid := _resumed_grid(setup, extra):
        setup = Setup(setup.instance, setup.options, clock, grid)
    elif setup.options.max_bins == "auto":
        setup.budget, options = AUTO_SECONDS / 2, setup.options
        long_run = options.time_limit, options.checkpoint, options.scheduler
        if setup.grid and all(option is None for option in long_run):
            require_affordable(setup.coding, setup.grid, setup.problem.gain)
    searched, found = setup, []
    while True:
        try:
            with runner_for(searched, clock, *extra) as runner:
                return work(searched, runner)
        except _TooCoarse as error:
            found.append(error.found)
        except Abandoned as error:
            found.append(error.found)
            setup = _coarser(setup, clock)
        variant, best = max(found, key=lambda attempt: attempt.objective)
        searched = setup.including(variant.problem, best.trees) if best.trees else setup


def _coarser(setup: Setup, clock: Clock) -> Setup:
    """The setup on coarser bins, or with no budget if there are none."""
    assert setup.grid
    if not (grid := coarser_grid(setup.coding, setup.grid, setup.problem.gain)):
        setup.budget = math.inf
        return setup
    options = replace(setup.options, warm_start=None)  # these bins may lack its thresholds
    coarser = Setup(setup.instance, options, clock, grid)
    coarser.budget = setup.budget
    return coarser


class _TooCoarse(Abandoned):
    """The bins admit no team, and finer ones admit the team that was `found`."""


def _look_on_finer_bins(setup: Setup, clock: Clock) -> None:
    """Raises `_TooCoarse` if `auto` left out thresholds, and a short search of them has a team."""
    if setup.options.max_bins != "auto" or (setup.max_bins == "all" and not setup.features):
        return
    assert setup.grid
    with suppress(Stopped):
        for coding, grid in finer_grids(setup.coding, setup.grid, setup.problem.gain, _LOOK):
            router, policy = coding.classes
            options = replace(
                setup.options,
                router=router if setup.options.router_class else None,
                policy=policy,
                formulation="path",
            )
            trial = Setup(setup.instance, options, clock, grid)
            trial.budget = _LOOK
            try:
                variant, solution = optimum(trial, Runner(clock, threads_of(options)))
            except Abandoned as error:
                variant, solution = error.found
            if solution.trees:
                raise _TooCoarse(variant, replace(solution, bound=math.inf))
            clock.check()


def _resumed_grid(setup: Setup, extra: object) -> Grid | None:
    path = setup.options.checkpoint
    if path is None or setup.options.max_bins != "auto" or not setup.complete:
        return None
    if setup.many_levels[1] or not all(rules.searched for rules in setup.coding.classes):
        return None  # its searches are of variants, which `earlier_grid` would not recognise
    from lcp_mip.reduction.checkpoint import Checkpoint

    with suppress(Stopped):
        return Checkpoint(path, setup, extra).earlier_grid(setup)
    return None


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
    with ExitStack() as stack:
        if options.checkpoint is not None and setup.complete:
            from lcp_mip.reduction.checkpoint import Checkpoint

            journal = stack.enter_context(Checkpoint(options.checkpoint, setup, extra))
        if options.scheduler is not None:
            from lcp_mip.solvers.parallel.cluster import cluster_at

            cluster = stack.enter_context(cluster_at(options.scheduler, clock))
        yield Runner(clock, threads_of(options), cluster, journal)


def solved(setup: Setup, runner: Runner, earlier: Sequence[Optimum] = ()) -> Result:
    """If the run stops, the `earlier` attempts on finer bins may hold a better team to take."""
    clock, solver = runner.clock, solver_for(setup.problem, setup.options)
    best = optimum(setup, runner)
    if not best.proved:
        best = max([best, *earlier], key=lambda found: found.objective)
    variant, solution = best
    if solver == "search":
        return variant.result(solution, clock, solver="search")
    return variant.result(solution, clock, solver="mip", formulation=solver)


def _explained(result: Result, setup: Setup, runner: Runner) -> Result:
    """The result with what the constraints cost, or which of them conflict."""
    if result.status == "infeasible":
        result = replace(result, conflict=_conflict(setup, runner))
    elif result.status == "optimal" and setup.shares:
        result = replace(result, free_value=_free_value(setup, runner))
    return replace(result, seconds=runner.clock.seconds)


def _free_value(setup: Setup, runner: Runner) -> float | None:
    """The value of the optimum without the share constraints, unless the run stops first."""
    free = optimum(setup.unconstrained(), runner, "searching without the constraints")
    if not free.proved or not (trees := free.solution.trees):
        return None
    splits = sum(len(leaves(rule)) - 1 for rule in (*trees, *free.variant.given) if rule)
    roots = 1 + (setup.options.router_class is not None)
    return free.objective + setup.options.leaf_penalty * (splits + roots)


def _conflict(setup: Setup, runner: Runner) -> tuple[str, ...]:
    """Drops each constraint in turn if the others still cannot hold, for as long as time allows."""
    from lcp_mip.solvers.path.solve import solve_path

    leaf = f"--min-leaf {setup.options.min_leaf}"
    if setup.many_levels[1]:  # the saved teams may split on sets that these searches lack
        runner = replace(runner, journal=None)

    def impossible(names: Sequence[str]) -> bool:
        for variant in setup.variants():
            rows = tuple(row for row in variant.problem.rows if row.name in names)
            min_leaf = variant.problem.min_leaf if leaf in names else 1
            problem = replace(variant.problem, rows=rows, min_leaf=min_leaf)
            try:
                solution = solve_path(problem, runner, any_team=True, budget=setup.budget / 4)
            except OverBudget:
                return False
            if solution.trees or not solution.proved:
                return False
        return True

    names = list(dict.fromkeys(share.name for share in setup.shares))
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
