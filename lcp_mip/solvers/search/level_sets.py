"""The search in which a policy's last splits take any set of a text feature's levels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lcp_mip.solvers.codes.columns import Column, Splits
from lcp_mip.solvers.codes.sets import Levels
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Plan
from lcp_mip.solvers.problem import Problem, Solution
from lcp_mip.solvers.search.costs import Costs, Shape
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.plans import ai_rows, completed, loss_of, sides_of
from lcp_mip.solvers.search.root_pairs import RootPairs
from lcp_mip.solvers.search.routing import constant_teams
from lcp_mip.solvers.search.search import progress, solution_of
from lcp_mip.solvers.search.task import Task, task_of

DEEPEST = 2


def solve_with_sets(
    problem: Problem, features: Sequence[Levels], runner: Runner
) -> tuple[Problem, Solution] | None:
    """The problem with a column for each set that the best team uses, and that team.

    The team keeps the limits on the router, but perhaps not the others, nor `min_leaf` or
    `monotone`: under those, a level may have to take its worse label. None if the trees are too
    deep or too wide.
    """
    costs, router, policy = Costs(problem.cases, problem.actions), problem.router, problem.policy
    seconds = seconds_with_sets(costs, Shape.of(router), Shape.of(policy), problem.humans)
    if seconds == math.inf:
        return None
    task, quantum = task_of(
        replace(problem, min_leaf=1, monotone=None), -problem.gain, problem.router_rows
    )
    queue = NodeQueue([Incumbent(math.inf)])
    queue.add(constant_teams(task))
    job = RootPairs(task, _level_cuts(task.policy, features))
    runner.run(job, queue, seconds, progress(problem, quantum, runner, "searching sets of levels"))
    if (best := queue.best[0]).router is not None:
        cases = ai_rows(best.router, task)
        added: list[Column] = []
        queue.best[0] = best._replace(policy=_with_sets(best.policy, task, cases, features, added))
        problem = replace(problem, policy=problem.policy.extended(added))
        task = replace(task, policy=problem.policy)
    return problem, solution_of(problem, queue, task, quantum)


def seconds_with_sets(costs: Costs, router: Shape, policy: Shape, humans: int) -> float:
    """An estimate for `solve_with_sets`; infinite if the trees are too deep or too wide."""
    if max(router.depth, policy.depth) > DEEPEST:
        return math.inf
    return costs.root_pairs(router, policy, humans)


def _level_cuts(splits: Splits, features: Sequence[Levels]) -> tuple[tuple[int, ...], ...]:
    """By feature, the cuts that single out each level but the commonest."""
    cuts = {c.test(0): int(cut) for c, cut in zip(splits.columns, splits.first_cut, strict=False)}
    found = []
    for levels in features:
        singles = np.eye(len(levels.names), dtype=bool)
        singles = np.delete(singles, np.bincount(levels.of_case).argmax(), axis=0)
        found.append(tuple(cuts[levels.test(single)] for single in singles))
    return tuple(found)


def _with_sets(
    plan: Plan, task: Task, rows: Rows, features: Sequence[Levels], added: list[Column]
) -> Plan:
    """The plan with its open parts worked out. The columns of its sets are appended to `added`."""
    if isinstance(plan, tuple):
        sides = zip(plan[2:], sides_of(plan, task, rows), strict=True)
        return *plan[:2], *(_with_sets(below, task, own, features, added) for below, own in sides)
    if plan is not None:
        return plan
    stump, chosen = completed(None, task, rows, 1), None
    least = loss_of(stump, task, rows)
    for levels in features:
        sums = levels.sums(task.loss, rows)
        for first, second in combinations(range(sums.shape[1]), 2):
            if (loss := sums[:, [first, second]].min(axis=1).sum() + task.penalty) < least:
                ranks = (sums[:, first] >= sums[:, second]).astype(np.intp)
                least, chosen = loss, (levels.ranked(ranks), first, second)
    if chosen is None:
        return stump
    added.append(chosen[0])
    return len(task.policy.levels) + len(added) - 1, 0, *chosen[1:]
