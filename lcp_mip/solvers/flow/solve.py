"""The flow MIP's solves: with the search as presolve, or unaided."""

import math
from dataclasses import replace

from lcp_mip.core.clock import Stopped
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, Leaf
from lcp_mip.solvers.flow.additions import Additions, Original, badly_scaled
from lcp_mip.solvers.flow.optimize import best_known, optimize
from lcp_mip.solvers.flow.own_rows import OwnRows
from lcp_mip.solvers.flow.presolve import Presolve
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem, Solution, TreePair


def solve_flow(
    problem: Problem, options: SolveOptions, runner: Runner, budget: float = math.inf
) -> Solution:
    """The best team by the flow MIP. A stop falls back on the warm start and the constant teams.

    The presolve keeps to the `budget`, as `solve_path` does.
    """
    start, clock = problem.start, runner.clock
    try:
        if options.presolve == "on":
            found = Presolve(problem, OwnRows.none(problem), options, runner, budget).solve(start)
        else:
            found = optimize(FlowTeam(problem, clock), options, start)
    except Stopped:
        found = Solution(None, -math.inf, float(problem.gain.max(axis=1).sum()), proved=False)
    if found.proved:
        return found
    teams: list[TreePair | None] = [found.trees, start]
    teams += [(Leaf(AI), Leaf(action)) for action in range(problem.actions)]
    teams += [(Leaf(human), Leaf(0)) for human in range(problem.humans)]
    feasible = [trees for trees in teams if trees and problem.is_feasible(*trees)]
    return best_known(problem, feasible, found.bound, found.model_size)


def solve_extended(original: Original, options: SolveOptions, runner: Runner) -> Solution:
    """The best team under the user's additions. The model's variables take its values.

    Whatever the presolve cannot settle, HiGHS solves unaided.
    """
    original.require_intact()
    flow, additions = original.flow, Additions(original)

    def solved_unaided(start: TreePair | None) -> Solution:
        with additions.scaled_in_model():
            solution = optimize(flow, options, start)
        if solution.trees and (broken := additions.assign(solution.trees)):
            raise badly_scaled(broken)
        return solution

    if original.is_narrowed():
        options.refuse("warm_start", where="once the model's own variables are fixed or bounded")
        return solved_unaided(None)
    start = flow.problem.start

    def or_start(found: Solution) -> Solution:
        """A stop may come before a solver has taken up the warm start."""
        if found.proved or not start or (total := flow.problem.total(*start)) <= found.total:
            return found
        if flow.problem.is_feasible(*start) and not additions.assign(start):
            return replace(found, trees=start, total=total)
        if found.trees:
            additions.assign(found.trees)
        return found

    if options.presolve == "off":
        return or_start(solved_unaided(start))
    aided = Presolve(flow.problem, additions.rows, options, runner).solve(start)
    if aided.trees and (broken := additions.assign(aided.trees)):
        if not additions.leaves_out:
            raise badly_scaled(broken)
        aided = replace(aided, trees=None, total=-math.inf, proved=False)
    if aided.proved or runner.clock.stop[0]:
        return or_start(aided)
    unaided = solved_unaided(aided.trees or start)
    if unaided.proved:
        return unaided
    better = max(aided, unaided, key=lambda solution: solution.total)
    if better.trees:
        additions.assign(better.trees)
    return or_start(replace(better, bound=min(aided.bound, unaided.bound)))
