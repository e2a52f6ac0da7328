"""The choice of solver for a problem, and the optimum of a setup."""

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.team import Decisions
from lcp_mip.reduction.setup import Setup
from lcp_mip.reduction.simplify import simplified
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import OverBudget, Problem, Solution, solved_accurately
from lcp_mip.solvers.search.level_sets import solve_with_sets
from lcp_mip.solvers.search.search import solve_search


class Optimum(NamedTuple):
    """A solution, and the variant of a setup whose problem it solves."""

    variant: Setup
    solution: Solution

    @property
    def objective(self) -> float:
        """That of its team, or minus infinity if it has none."""
        problem, trees = self.variant.problem, self.solution.trees
        return problem.objective(problem.total(*trees)) if trees else -np.inf

    @property
    def bound(self) -> float:
        """No feasible team of the class has a higher objective, even if the run was stopped."""
        problem = self.variant.problem
        if not self.variant.complete:
            return self.variant.ideal
        return min(problem.objective(self.solution.bound), self.variant.ideal)

    @property
    def proved(self) -> bool:
        return self.solution.proved and self.variant.complete

    def decisions(self) -> Decisions | None:
        """What the team does with every case of the instance; None if no team was found."""
        if not self.solution.trees:
            return None
        return self.variant.decisions(*simplified(self.variant.problem, *self.solution.trees))


class Abandoned(OverBudget):
    """A proof outgrew its budget. `found` holds the best team that it had come to."""

    def __init__(self, variant: Setup, solution: Solution) -> None:
        total = variant.problem.total(*solution.trees) if solution.trees else -np.inf
        # Other given rules may be left unsearched, and then the bound does not cover the class.
        bound = np.inf if any(variant.given) else solution.bound
        self.found = Optimum(variant, replace(solution, total=total, bound=bound, proved=False))


def solver_for(problem: Problem, options: SolveOptions) -> Literal["search", "path", "flow"]:
    """The search, unless there are constraints or the options ask for a MIP."""
    if options.formulation == "flow":
        return "flow"
    if options.solver == "search" and problem.rows:
        raise InputError(f"--solver search cannot keep {problem.rows[0].name}; use --solver mip")
    return "path" if options.solver == "mip" or problem.rows else "search"


def optimum(setup: Setup, runner: Runner, phase: str = "searching") -> Optimum:
    """The best team over all the setup's variants, as far as the runner's clock allows."""
    best: Optimum | None = None
    bound, proved = -np.inf, True
    for variant in setup.variants():
        try:
            found = Optimum(variant, _solution(variant, runner, phase))
        except OverBudget as error:
            raise Abandoned(variant, error.so_far) from None
        bound = max(bound, variant.problem.objective(found.solution.bound))
        proved &= found.solution.proved
        if best is None or found.objective > best.objective:
            best = found
    assert best is not None
    variant, solution = best
    total = (bound - variant.problem.constant) / variant.problem.scale
    return Optimum(variant, replace(solution, bound=total, proved=proved))


def _solution(variant: Setup, runner: Runner, phase: str) -> Solution:
    """The variant's solution. Its problem gains a column for each set of levels that is found."""
    options, grouped = variant.options, variant.many_levels[1]
    if grouped and (found := solve_with_sets(variant.problem, grouped, runner)):
        problem, relaxed = found
        variant.problem, trees = problem, relaxed.trees
        if trees and problem.is_feasible(*trees) and not problem.clipped(*trees):
            variant.every_last_set = True
            mip_wanted = options.solver == "mip" or options.formulation == "flow"
            if not mip_wanted or not relaxed.proved:
                return relaxed
    solver = partial(_solved, setup=variant, runner=runner, phase=phase)
    return solved_accurately(variant.problem, solver)


def _solved(problem: Problem, setup: Setup, runner: Runner, phase: str) -> Solution:
    # The MIPs are imported here because HiGHS and Pyomo are slow to load.
    match solver_for(problem, setup.options):
        case "search":
            return solve_search(problem, runner, phase)
        case "path":
            from lcp_mip.solvers.path.solve import solve_path

            return solve_path(problem, runner, budget=setup.budget)
        case "flow":
            from lcp_mip.solvers.flow.solve import solve_flow

            return solve_flow(problem, setup.options, runner, setup.budget)
