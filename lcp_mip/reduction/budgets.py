"""The optimum at each of several deferral budgets, with the work shared among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import Conditions, SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.reduction.grids import AUTO_SECONDS, affordable_grid
from lcp_mip.reduction.setup import Setup
from lcp_mip.reduction.solve import require_instance, run_within_budget, solved
from lcp_mip.reduction.solver import Abandoned, Optimum
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Solution
from lcp_mip.solvers.search.search import progress, search, solution_of
from lcp_mip.solvers.search.task import task_of

_CAPPED_SHARE = 1 / 20  # of the budget for one search: caps take several each


def solve_budgets(
    instance: Instance,
    budgets: Sequence[float],
    options: SolveOptions,
    clock: Clock,
    action: str | None = None,
) -> list[Result]:
    """What `solve` gives with each budget as `max_deferral`, or as the `action`'s `max_share`.

    All share one set of bins. It enters `clock`, once for all.
    """
    if not (rising := sorted(set(budgets))):
        return []
    require_instance(instance)
    if not options.policy_class.exact:
        raise InputError("logistic keeps no budget; use a tree or linear class")

    def within(free: Setup, budget: float) -> Setup:
        if action is None:
            limit = Conditions(max_deferral=budget)
            return free.within(limit, replace(options, max_deferral=budget))
        caps = {**(options.max_share or {}), action: budget}
        return free.within(Conditions(max_share={action: budget}), replace(options, max_share=caps))

    attempts = [_Attempts() for _ in rising]

    def solve_all(free: Setup, runner: Runner) -> list[Result]:
        setups = [within(free, budget) for budget in rising]
        return _in_one_search(setups, runner) or list(_one_by_one(setups, attempts, runner))[::-1]

    with clock:
        free = Setup(instance, options, clock)
        if action is not None and options.max_bins == "auto" and free.complete:
            grid = affordable_grid(free.coding, free.problem.gain, _CAPPED_SHARE * AUTO_SECONDS)
            free = Setup(instance, options, clock, grid)
        results = run_within_budget(free, clock, solve_all, rising, *filter(None, [action]))
    return [results[rising.index(budget)] for budget in budgets]


def _in_one_search(setups: Sequence[Setup], runner: Runner) -> list[Result] | None:
    """Each budget is a tier, where a stump router is searched and only it is limited."""
    options, variants = setups[0].options, [list(islice(s.variants(), 2)) for s in setups]
    if options.solver == "mip" or options.formulation == "flow":
        return None
    if len(variants[0]) > 1 or setups[0].many_levels[1]:
        return None
    setups = [variant for (variant,) in variants]
    problem = setups[0].problem
    if problem.router.depth != 1 or not all(map(problem.is_routers, problem.rows)):
        return None
    limits = [[row.limit for row in setup.problem.rows] for setup in setups]
    task, quantum = task_of(problem, -problem.gain, problem.rows, limits)
    queue = search(task, runner, progress(problem, quantum, runner, "searching"))
    solutions: dict[Any, Solution] = {}
    results = []
    for tier, (setup, best) in enumerate(zip(setups, queue.best, strict=True)):
        if queue.open or best not in solutions:
            solutions[best] = solution_of(problem, queue, task, quantum, tier)
            if (trees := solutions[best].trees) and problem.clipped(*trees):
                return None
            results.append(setup.result(solutions[best], runner.clock, solver="search"))
        else:
            results.append(_moved(results[-1], setup))
    return results


@dataclass
class _Attempts:
    """What one budget came to on finer bins, in case the retry on coarser ones is stopped."""

    abandoned: list[Optimum] = field(default_factory=list)
    optimal: Result | None = None

    def solve(self, setup: Setup, runner: Runner) -> Result:
        try:
            result = solved(setup, runner, self.abandoned)
        except Abandoned as error:
            self.abandoned.append(error.found)
            raise
        if result.status == "optimal":
            self.optimal = result
        return self.optimal if self.optimal and runner.clock.reason else result


def _one_by_one(
    setups: Sequence[Setup], attempts: Sequence[_Attempts], runner: Runner
) -> Iterator[Result]:
    """From the largest budget down: an optimum that keeps a smaller budget is optimal there too."""
    result = None
    for setup, attempt in zip(reversed(setups), reversed(attempts), strict=True):
        settled = result and result.status in ("optimal", "infeasible")
        if result and settled and all(use.met for use in _moved(result, setup).uses):
            result = _moved(result, setup)
        else:
            result = attempt.solve(setup, runner)
        yield result


def _moved(result: Result, setup: Setup) -> Result:
    """The same team's result under another budget, which is the first of its uses."""
    if result.team is None:
        return result
    share = setup.shares[0]
    uses = replace(result.uses[0], name=share.name, at_most=share.at_most), *result.uses[1:]
    return replace(
        result, team=replace(result.team, conditions=setup.options.conditions), uses=uses
    )
