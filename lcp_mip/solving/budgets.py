"""The optimum at each of several deferral budgets, with the work shared among them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lcp_mip.core.clock import Clock
from lcp_mip.core.constraints import TOLERANCE, deferral_share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Solution
from lcp_mip.solvers.search.search import progress, search, solution_of
from lcp_mip.solvers.search.task import task_of
from lcp_mip.solving.setup import Setup
from lcp_mip.solving.solve import require_instance, runner_for, solved


def solve_budgets(
    instance: Instance, budgets: Sequence[float], options: SolveOptions, clock: Clock
) -> list[Result]:
    """What `solve` gives with each budget as `max_deferral`. It enters `clock`, once for all."""
    if not (rising := sorted(set(budgets))):
        return []
    require_instance(instance)
    if not options.policy_class.exact:
        raise InputError("logistic keeps no deferral budget; use a tree or linear class")
    with clock:
        free = Setup(instance, options, clock)
        setups = [free.within(deferral_share(at_most=budget)) for budget in rising]
        with runner_for(free, clock, rising) as runner:
            results = _in_one_search(setups, runner) or list(_one_by_one(setups, runner))[::-1]
    return [results[rising.index(budget)] for budget in budgets]


def _in_one_search(setups: Sequence[Setup], runner: Runner) -> list[Result] | None:
    """Each budget is a tier, where a stump router is searched and only it is limited."""
    problem, options = setups[0].problem, setups[0].options
    searched = all(c.searched for c in (options.router_class, options.policy_class) if c)
    by_search = options.solver != "mip" and options.formulation == "path" and searched
    if not by_search or problem.router.depth != 1 or not all(map(problem.is_routers, problem.rows)):
        return None
    limits = [[row.limit for row in setup.problem.rows] for setup in setups]
    task, quantum = task_of(problem, -problem.gain, problem.rows, limits)
    board = search(task, runner, progress(problem, quantum, runner, "searching"))
    solutions: dict[Any, Solution] = {}
    results = []
    for tier, (setup, find) in enumerate(zip(setups, board.best, strict=True)):
        if board.open or find not in solutions:
            solutions[find] = solution_of(problem, board, task, quantum, tier)
            if (trees := solutions[find].trees) and problem.clipped(*trees):
                return None
            results.append(setup.result(solutions[find], runner.clock, solver="search"))
        else:
            results.append(_moved(results[-1], setup))
    return results


def _one_by_one(setups: Sequence[Setup], runner: Runner) -> Iterator[Result]:
    """From the largest budget down: an optimum that keeps a smaller budget is optimal there too."""
    result = None
    for setup in reversed(setups):
        budget = setup.options.max_deferral or 0.0
        settled = result and result.status in ("optimal", "infeasible")
        if result and settled and (result.deferral_rate or 0.0) <= budget + TOLERANCE:
            result = _moved(result, setup)
        else:
            result = solved(setup, runner, explain=False)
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
