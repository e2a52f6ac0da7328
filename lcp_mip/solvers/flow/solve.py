"""The flow MIP's solves: with the search as presolve, or unaided."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lcp_mip.core.clock import Stopped
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, Leaf
from lcp_mip.solvers.flow.additions import CHARGE, Additions, badly_scaled
from lcp_mip.solvers.flow.optimize import best_known, optimize
from lcp_mip.solvers.flow.own_rows import OwnRows
from lcp_mip.solvers.flow.presolve import Presolve
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem, Solution, TreePair

_DOUBT = 1e-7  # of a charge and its team's losses: what HiGHS's tolerances may hide
_FIXED = "one of the model's own variables is fixed or bounded"
_RAW = "{!r} is not written with `ai`, `deferred`, `split`, `splits` and your own variables alone"
_UNSETTLED = (
    "the presolve cannot settle these rules, as with rules on nodes where both trees are deeper "
    "than 1"
)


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
    totals = {t: problem.total(*t) for t in teams if t and problem.is_feasible(*t)}
    return best_known(totals, found.bound, found.model_size)


def solve_extended(
    additions: Additions, options: SolveOptions, runner: Runner, warn: Callable[[str], None]
) -> Solution:
    """The best team under the user's additions, with its total after their charge.

    Whatever the presolve cannot settle, HiGHS solves unaided, and `warn` is told why at once.
    """
    flow, start = additions.flow, additions.flow.problem.start

    def checked(found: Solution, whole: bool) -> Solution:
        """The solution once its team is held to the constraints and the charge as written.

        If it comes from the `whole` model, with no row left out, only scaling can make them differ.
        """
        if not found.trees:
            return found
        (broken, charge), plain = additions.assign(found.trees), flow.problem.total(*found.trees)
        dearer = plain - charge < found.total - _DOUBT * (abs(plain) + abs(charge))
        if whole and (broken or dearer):
            raise badly_scaled(broken or CHARGE)
        if broken:
            return replace(found, trees=None, total=-math.inf, proved=False)
        return replace(found, total=plain - charge, proved=found.proved and not dearer)

    def solved_unaided(start: TreePair | None) -> Solution:
        with additions.scaled_in_model() as charge:
            found = optimize(flow, options, start, charge)
        return checked(found, whole=True)

    def or_start(found: Solution) -> Solution:
        """A stop may come before a solver has taken up the warm start."""
        if found.proved or not start or not additions.admits(start):
            return found
        total = flow.problem.total(*start) - additions.assign(start).charge
        return replace(found, trees=start, total=total) if total > found.total else found

    if additions.narrowed:
        options.refuse("warm_start", where="once the model's own variables are fixed or bounded")
    if options.presolve == "off":
        return or_start(solved_unaided(start))
    if additions.narrowed or not additions.presolves_charge:
        warn(_FIXED if additions.narrowed else _RAW.format(CHARGE))
        return or_start(solved_unaided(start))
    left_out, gives_up = additions.left_out, partial(warn, _UNSETTLED)
    presolve = Presolve(flow.problem, additions.rows, options, runner, gives_up=gives_up)
    aided = checked(presolve.solve(start), whole=not left_out)
    if aided.proved or runner.clock.stop[0]:
        return or_start(aided)
    if left_out:
        warn(_RAW.format(left_out[0]))
    if (unaided := solved_unaided(aided.trees or start)).proved:
        return unaided
    better = max(aided, unaided, key=lambda solution: solution.total)
    return or_start(replace(better, bound=min(aided.bound, unaided.bound)))
