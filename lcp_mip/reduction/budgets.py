"""The optimum at each of several deferral budgets, with the work shared among them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.reduction import grids
from lcp_mip.reduction.auto import coarser, first_attempt
from lcp_mip.reduction.decoding import decoded
from lcp_mip.reduction.polishing import best_of_classes
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.setup import Setup
from lcp_mip.reduction.solve import require_instance
from lcp_mip.reduction.solver import Optimum, best_of, optimum, runner_for, wants_mip
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Solution
from lcp_mip.solvers.search.search import progress, search, solution_of
from lcp_mip.solvers.search.task import task_of
from lcp_mip.solvers.work import search_relaxes

_CAPPED_SHARE = 1 / 20  # of the work of one search: caps take several each


def solve_budgets(
    instance: Instance,
    budgets: Sequence[float],
    options: SolveOptions,
    clock: Clock,
    action: str | None = None,
) -> list[Result]:
    """What `solve` gives with each budget as `max_deferral`, or as the `action`'s `max_share`.

    All share one set of bins, and each takes the better of the scorecards that the smallest and
    the largest budget learn. It enters `clock`, once for all.
    """
    if not (rising := sorted(set(budgets))):
        return []
    require_instance(instance)
    if not options.policy_class.exact:
        raise InputError("logistic keeps no budget; use a tree or linear class")

    with clock:
        # The points suit the cases that the AI gets, so each end of the budgets learns its own.
        ends = dict.fromkeys((rising[-1], rising[-1 if action else 0]))
        learned = [with_scorecards(instance, limited(options, b, action), clock) for b in ends]
        if learned[0].scorecards == learned[-1].scorecards:
            del learned[1:]
        classes = (replace(options, router=own.router, policy=own.policy) for own in learned)
        runs = [_on_shared_bins(instance, rising, own, clock, action) for own in classes]
    return [best_of_classes([run[rising.index(budget)] for run in runs]) for budget in budgets]


def limited(options: SolveOptions, budget: float, action: str | None) -> SolveOptions:
    if action is None:
        return replace(options, max_deferral=budget)
    return replace(options, max_share={**(options.max_share or {}), action: budget})


def _on_shared_bins(
    instance: Instance,
    rising: Sequence[float],
    options: SolveOptions,
    clock: Clock,
    action: str | None,
) -> list[Result]:
    def within(free: Setup, budget: float) -> Setup:
        limit = limited(SolveOptions(), budget, action).conditions
        return free.within(limit, limited(options, budget, action))

    effort = grids.MANY_SOLVES
    earlier: list[list[Optimum]] = [[] for _ in rising]  # in case a coarser attempt is stopped
    if action is not None:
        work = _CAPPED_SHARE * effort.bins
        effort = replace(effort, every=work, bins=work)
    attempt = first_attempt(Setup.of(instance, options, clock.check), effort, clock)
    while True:
        setups = [within(attempt.setup, budget) for budget in rising]
        with runner_for(attempt.setup, clock) as runner:
            results = _in_one_search(setups, runner)
            found = [] if results else list(_one_by_one(setups, runner, attempt.budget))
        if not found or not found[-1].abandoned:
            break
        for own, last in zip(reversed(earlier), found, strict=False):
            own.append(last)
        attempt = coarser(attempt, found[-1])
    return results or [
        decoded(last, clock, last if last.proved else best_of(last, *own))
        for last, own in zip(reversed(found), earlier, strict=True)
    ]


def _in_one_search(setups: Sequence[Setup], runner: Runner) -> list[Result] | None:
    """With a tier for each budget. None unless the router is a stump, and only it is limited."""
    options, variants = setups[0].options, [list(islice(s.variants(), 2)) for s in setups]
    if wants_mip(options) or len(variants[0]) > 1 or setups[0].many_levels[1]:
        return None
    setups = [variant for (variant,) in variants]
    problem = setups[0].problem
    if problem.router.depth != 1 or problem.needs_prices:
        return None
    if search_relaxes(problem):
        return None
    limits = [[row.limit for row in setup.problem.rows] for setup in setups]
    task, quantum = task_of(problem, -problem.gain, problem.rows, limits)
    queue = search(task, runner, progress(problem, quantum, runner, "searching"), problem.seed)
    solutions: dict[Any, Solution] = {}
    results = []
    for tier, (setup, best) in enumerate(zip(setups, queue.best, strict=True)):
        if queue.open or best not in solutions:
            solutions[best] = solution_of(problem, queue, task, quantum, tier)
            if (trees := solutions[best].trees) and problem.clipped(*trees):
                return None
            results.append(decoded(Optimum(setup, solutions[best]), runner.clock))
        else:
            results.append(_at_budget(results[-1], setup))
    return results


def _one_by_one(setups: Sequence[Setup], runner: Runner, most: float) -> Iterator[Optimum]:
    """From the largest budget down, until a proof is abandoned.

    An optimum that keeps a smaller budget is optimal there too.
    """
    found = None
    for setup in reversed(setups):
        found = (found and _still_optimal(found, setup)) or optimum(setup, runner, most)
        yield found
        if found.abandoned:
            return


def _still_optimal(found: Optimum, tighter: Setup) -> Optimum | None:
    problem, trees = found.variant.problem, found.solution.trees
    limits = (row.limit for row in tighter.problem.rows)
    rows = tuple(row._replace(limit=limit) for row, limit in zip(problem.rows, limits, strict=True))
    problem = replace(problem, rows=rows)
    if not found.proved or (trees and not problem.is_feasible(*trees)):
        return None
    setup = replace(found.variant, problem=problem, options=tighter.options, shares=tighter.shares)
    return found._replace(variant=setup)


def _at_budget(result: Result, setup: Setup) -> Result:
    """The same team's result under another budget, which is the first of its uses."""
    if result.team is None:
        return result
    share = setup.shares[0]
    uses = replace(result.uses[0], name=share.name, at_most=share.at_most), *result.uses[1:]
    return replace(
        result, team=replace(result.team, conditions=setup.options.conditions), uses=uses
    )
