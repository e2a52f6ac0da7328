"""The choice of solver for a problem, and the optimum of a setup."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Literal, NamedTuple

from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions
from lcp_mip.reduction.checkpoint import Checkpoint
from lcp_mip.reduction.setup import Setup, threads_of
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import OverBudget, Problem, Solution, solved_accurately
from lcp_mip.solvers.search.level_sets import solve_with_sets
from lcp_mip.solvers.search.search import solve_search
from lcp_mip.solvers.work import search_relaxes


class Optimum(NamedTuple):
    """A solution, and the variant of a setup whose problem it solves.

    A proof that outgrew its budget is `abandoned`, with the best team that it had come to.
    """

    variant: Setup
    solution: Solution
    abandoned: bool = False

    @property
    def objective(self) -> float:
        """That of its team, or minus infinity if it has none."""
        problem, trees = self.variant.problem, self.solution.trees
        return problem.objective(problem.total(*trees)) if trees else -math.inf

    @property
    def bound(self) -> float:
        """No feasible team of the class has a higher objective, even if the run was stopped."""
        own = self.variant.problem.objective(self.solution.bound) if self.variant.grid else math.inf
        return min(own, self.variant.ideal)

    @property
    def proved(self) -> bool:
        return self.solution.proved and self.variant.grid is not None


def best_of(*found: Optimum) -> Optimum:
    """The first among equals."""
    return max(found, key=lambda each: each.objective)


@contextmanager
def runner_for(setup: Setup, clock: Clock) -> Iterator[Runner]:
    options, cluster, journal = setup.options, None, None
    with ExitStack() as stack:
        if options.checkpoint is not None and setup.grid:
            journal = stack.enter_context(Checkpoint(setup))
        if options.scheduler is not None:
            from lcp_mip.solvers.parallel.cluster import cluster_at

            cluster = stack.enter_context(cluster_at(options.scheduler, clock))
        yield Runner(clock, threads_of(options), cluster, journal)


def wants_mip(options: SolveOptions) -> bool:
    return options.solver == "mip" or options.formulation == "flow"


def solver_for(problem: Problem, options: SolveOptions) -> Literal["search", "path", "flow"]:
    """The search, unless there are constraints or the options ask for a MIP."""
    if options.formulation == "flow":
        return "flow"
    if options.solver == "search" and problem.rows:
        raise InputError(f"--solver search cannot keep {problem.rows[0].name}; use --solver mip")
    return "path" if options.solver == "mip" or problem.rows else "search"


def optimum(
    setup: Setup, runner: Runner, budget: float = math.inf, phase: str = "searching"
) -> Optimum:
    """The best team over all the setup's variants, as far as the runner's clock allows.

    `budget` is the work past which the path MIP gives up.
    """
    best: Optimum | None = None
    bound, proved, searched = -math.inf, True, []
    for variant in setup.variants():
        found = _of_variant(variant, runner, budget, phase)
        best = best_of(best, found) if best else found
        bound = max(bound, variant.problem.objective(found.solution.bound))
        proved &= found.solution.proved
        searched.append(found.solution.proved or found.solution.searched)
        if found.abandoned:
            bound = math.inf if any(variant.given) else bound  # other rules may be left untried
            break
    assert best is not None
    problem = best.variant.problem
    total = (bound - problem.constant) / problem.scale
    share = sum(searched) / len(searched)
    solution = replace(best.solution, bound=total, proved=proved, searched=share)
    return Optimum(best.variant, solution, found.abandoned)


def _of_variant(variant: Setup, runner: Runner, budget: float, phase: str) -> Optimum:
    """The variant of the answer has a further column for each set of levels that was found."""
    options, grouped = variant.options, variant.many_levels[1]
    if grouped and (found := solve_with_sets(variant.problem, grouped, runner)):
        problem, relaxed = found
        trees = relaxed.trees
        kept = bool(trees and problem.is_feasible(*trees) and not problem.clipped(*trees))
        variant = replace(variant, problem=problem, every_last_set=kept)
        if kept and not (wants_mip(options) and relaxed.proved):
            return Optimum(variant, relaxed)
        if not relaxed.proved:  # a resumed run will find other sets, and so have other columns
            runner = replace(runner, journal=None)

    def solved(problem: Problem) -> Solution:
        # The MIPs are imported here because HiGHS and Pyomo are slow to load.
        match solver_for(problem, options):
            case "search" if not search_relaxes(problem):
                return solve_search(problem, runner, phase)
            case "search" | "path":  # with no rows to price, it only searches, lists and probes
                from lcp_mip.solvers.path.solve import solve_path

                return solve_path(problem, runner, budget=budget)
            case "flow":
                from lcp_mip.solvers.flow.solve import solve_flow

                return solve_flow(problem, options, runner, budget)

    try:
        return Optimum(variant, solved_accurately(variant.problem, solved))
    except OverBudget as error:
        so_far = error.so_far
        total = variant.problem.total(*so_far.trees) if so_far.trees else -math.inf
        return Optimum(variant, replace(so_far, total=total, proved=False), abandoned=True)
