"""A scorecard team whose router is chosen on cross-fitted totals.

A long scorecard is too often right on the cases that it learned from. The optimum on its own totals
then trusts it too much, and leaves the humans too little.
"""

from dataclasses import replace

from lcp_mip.core.classes import Candidates
from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import leaves
from lcp_mip.fitting.settings import Menu
from lcp_mip.reduction.auto import budget_of, coded, with_moves
from lcp_mip.reduction.decoding import team_of
from lcp_mip.reduction.scorecards import crossed
from lcp_mip.reduction.setup import threads_of
from lcp_mip.reduction.simplify import simplified
from lcp_mip.reduction.solve import solve
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.schedule import Runner

_FEW = 0.03  # of the cases; a smaller rise in deferral is not worth the loss of the proof


def with_crossed_cuts(
    proved: Result, instance: Instance, options: SolveOptions, menu: Menu, clock: Clock
) -> Result:
    """The team with that router, if it keeps every limit and defers clearly more; else `proved`."""
    effort, quick = menu.effort(smoothed=False), crossed(options.on_default_solver())
    setup, runner = coded(instance, quick, effort, clock.check), Runner(clock, threads_of(options))
    found = optimum(setup, runner, budget_of(options, effort))
    if not (found.proved and found.solution.trees):
        return proved
    variant, solution, _ = with_moves(found, replace(effort, certified=False))
    assert solution.trees
    router = team_of(variant, simplified(variant.problem, *solution.trees), options).router
    assert router
    given = replace(options.on_default_solver(), router=Candidates([router]), min_leaf=1)
    result = solve(instance, given, clock.part(), effort)
    if not (result.team and result.finished):
        return proved
    rules, least = result.team.rules.values(), menu.options.min_leaf or 1
    too_small = any(0 < (leaf.cases or 0) < least for rule in rules for leaf in leaves(rule))
    if too_small or (result.deferral_rate or 0) < (proved.deferral_rate or 0) + _FEW:
        return proved
    return replace(
        result, status="heuristic", router=proved.router, bound=None, gap=None, free_value=None
    )
