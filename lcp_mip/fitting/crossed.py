"""A scorecard team whose router and cut-offs are chosen on cross-fitted totals.

A long scorecard is too often right on the cases that it learned from. The optimum on its own totals
then trusts it too much, and leaves the humans too little.
"""

from dataclasses import replace
from typing import Any

from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import leaves
from lcp_mip.core.shares import shares_of
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.fitting.settings import Menu
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.auto import budget_of, coded, with_moves
from lcp_mip.reduction.decoding import team_of
from lcp_mip.reduction.scorecards import crossed
from lcp_mip.reduction.setup import threads_of
from lcp_mip.reduction.simplify import simplified
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.schedule import Runner

_FEW = 0.03  # of the cases; to defer fewer more is not worth the loss of the proof


def with_crossed_cuts(
    proved: Result, instance: Instance, options: SolveOptions, menu: Menu, clock: Clock
) -> Result:
    """That team, unless it breaks a limit or defers hardly more than the `proved` one."""
    effort, quick = menu.effort(smoothed=False), crossed(options.on_default_solver())
    setup, runner = coded(instance, quick, effort, clock.check), Runner(clock, threads_of(options))
    found = optimum(setup, runner, budget_of(options, effort))
    if not (found.proved and found.solution.trees):
        return proved
    variant, solution, _ = with_moves(found, replace(effort, certified=False))
    assert solution.trees
    options = replace(options, min_leaf=menu.options.min_leaf or 1)
    team = team_of(variant, simplified(variant.problem, *solution.trees), options)
    shares = shares_of(instance, options, options.constraints)
    scored = assess(decisions_on(team, instance), instance, options, shares)
    defers_more = scored.deferral_rate >= (proved.deferral_rate or 0) + _FEW
    if not (defers_more and all(use.met for use in scored.uses)):
        return proved
    facts: dict[str, Any] = {
        "solver": proved.solver,
        "max_bins": proved.max_bins,
        "levels": proved.levels,
    }
    result = result_of(instance, options, team, shares, clock=clock, status="heuristic", **facts)
    assert result.team
    rules = (rule for rule in (result.team.router, result.team.policy) if rule)
    too_small = any(
        0 < (leaf.cases or 0) < options.min_leaf for rule in rules for leaf in leaves(rule)
    )
    return proved if too_small else replace(result, seconds=proved.seconds)
