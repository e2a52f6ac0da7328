"""The exact search: choose the job for a task, seed it, and run it."""

import math
from dataclasses import replace

from lcp_mip.solvers.parallel.schedule import Report, Runner
from lcp_mip.solvers.parallel.work import Incumbent, Job, NodeQueue, Subproblem
from lcp_mip.solvers.problem import Problem, Solution, TreePair
from lcp_mip.solvers.search.bounding import Bounding
from lcp_mip.solvers.search.costs import Shape
from lcp_mip.solvers.search.engines import costs_of
from lcp_mip.solvers.search.enumeration import Enumeration
from lcp_mip.solvers.search.hard_cases import HardCases, hard_share
from lcp_mip.solvers.search.one_split import OneSplit, takes_one_split
from lcp_mip.solvers.search.plans import plan_of, policy_of, splits_in, tree_of
from lcp_mip.solvers.search.root_pairs import RootPairs
from lcp_mip.solvers.search.roots import Roots
from lcp_mip.solvers.search.routing import constant_teams
from lcp_mip.solvers.search.seeds import LAST, seeds_of
from lcp_mip.solvers.search.task import Task, task_of
from lcp_mip.solvers.search.widening import Widening
from lcp_mip.solvers.steering import chosen

_WORTH_A_SEED = 0.3  # estimated seconds of a search; also for a bound from coarse bins
_SEED_SHARE = 0.06  # of those, the most to spend on a smaller class
_AT_ONCE = 0.3  # estimated seconds of a deep tree's search, below which one kernel call is quickest


def search(
    task: Task,
    runner: Runner,
    report: Report,
    start: TreePair | None = None,
    *,
    bounded: bool = True,
) -> NodeQueue:
    """The queue once the search has ended, or the run has stopped.

    One that is not `bounded` spends no time on a bound for the case of a stop.
    """
    listing = task.ceiling is not None
    queue = NodeQueue(
        [Incumbent(math.inf if task.ceiling is None else task.ceiling)] * len(task.room), listing
    )
    method, seconds = estimate(task)
    queue.add(constant_teams(task))
    job: Job
    if takes_one_split(task):
        job = OneSplit(task)
    elif method == "roots":
        job = Roots(task)
    else:
        job = RootPairs(task) if method == "quadrants" else Enumeration(task, method == "routers")
    deep = job if isinstance(job, Roots) and job.engines.kind == "recursion" else None
    widened = deep and not task.router.depth  # narrow searches then find better seeds
    if not listing and max(task.router.depth, task.policy.depth) > 1 and not widened:
        queue.add(_shallower(task, runner, report, seconds))
    if not listing and deep:  # if `whole`, the last of the narrow searches is the whole one
        seeds = NodeQueue(list(queue.best))
        whole = chosen("at_once", seconds < _AT_ONCE) and not task.router.depth
        if whole or chosen("widen", True):
            runner.run(Widening(deep, whole), seeds, seconds, _unbounded(report))
        queue.add(seed for seed in seeds.best if seed.router is not None)
        if queue.best[0].loss == 0 or (whole and not seeds.open):
            return queue
        if not runner.clock.stop[0] and hard_share(deep.engines, queue.best[0].loss) < 1:
            job = HardCases(task, deep.engines)
    if start:
        queue.add(seeds_of(task, *map(plan_of, start)))
    is_long = not isinstance(job, OneSplit) and chosen("coarse_bins", seconds > _WORTH_A_SEED)
    if bounded and is_long and not listing and not runner.clock.stop[0]:
        runner = replace(runner, aside=Bounding(task, seconds, runner, report, search))
    runner.run(job, queue, seconds, report)
    if isinstance(job, HardCases) and not queue.open:
        queue.best[:] = [job.settled(team, runner.clock.stop) for team in queue.best]
    return queue


def estimate(task: Task) -> tuple[str, float]:
    """The method of a task's search, and its estimated seconds."""
    by_router = task.ceiling is not None or task.room.size > 0 or task.min_leaf > 1
    shapes = Shape.of(task.router), Shape.of(task.policy)
    return costs_of(task).method(*shapes, task.humans, by_router, task.by_policy)


def smaller_depths(router: int, policy: int) -> tuple[int, int]:
    return (router - 1, policy) if router >= policy else (router, policy - 1)


def _shallower(task: Task, runner: Runner, report: Report, seconds: float) -> list[Incumbent]:
    """The optima of a smaller class: they prune, and stand in if time runs out, but win no tie."""
    smaller = task.at_depths(*smaller_depths(task.router.depth, task.policy.depth))
    pays = seconds > _WORTH_A_SEED and estimate(smaller)[1] <= _SEED_SHARE * seconds
    if not chosen("seed", pays):
        return []
    teams = search(smaller, runner, _unbounded(report), bounded=False).best
    return [
        team._replace(position=(LAST, *team.position), policy=policy_of(team, smaller))
        for team in teams
        if team.router is not None
    ]


def _unbounded(report: Report) -> Report:
    """Reports the teams of a search for seeds, whose bound says nothing about the whole class."""
    return lambda seeds: report(NodeQueue(seeds.best, waiting=[Subproblem(0.0, (), 1.0)]))


def solution_of(
    problem: Problem, queue: NodeQueue, task: Task, quantum: float, tier: int = 0
) -> Solution:
    team, bound = queue.best[tier], -(queue.lower_bound(tier) - task.rounding) * quantum
    if team.router is None:
        return Solution(None, -math.inf, bound, proved=not queue.open, searched=queue.done)
    plans = team.router, policy_of(team, task)
    unpaid = (problem.penalty - task.penalty * quantum) * sum(map(splits_in, plans))
    trees = tree_of(plans[0]), tree_of(plans[1])
    total = -team.loss * quantum - unpaid
    return Solution(trees, total, bound, proved=not queue.open, searched=queue.done)


def progress(problem: Problem, quantum: float, runner: Runner, phase: str) -> Report:
    """Reports a queue whose losses are those of the problem."""
    teams = Shape.of(problem.router).trees(1 + problem.humans)
    teams *= Shape.of(problem.policy).trees(problem.actions)
    phase += f" ({teams:.1e} teams)" if math.isfinite(teams) else ""

    def objective(loss: float) -> float | None:
        return problem.objective(-loss * quantum) if math.isfinite(loss) else None

    return lambda queue: runner.clock.report(
        phase,
        done=queue.done,
        best=objective(queue.best[0].loss),
        bound=objective(queue.lower_bound()),
    )


def solve_search(problem: Problem, runner: Runner, phase: str = "searching") -> Solution:
    """The optimum of a problem whose rows, if any, depend on the router alone."""
    task, quantum = task_of(problem, -problem.gain, problem.rows)
    queue = search(task, runner, progress(problem, quantum, runner, phase), problem.seed)
    return solution_of(problem, queue, task, quantum)
