"""A good team quickly: the best policy for a router and the best router for it, in turn."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Incumbent, Plan, Stop
from lcp_mip.solvers.search.plans import policy_of, splits_in, tree_of
from lcp_mip.solvers.search.roots import best_tree
from lcp_mip.solvers.search.task import Task

_ROUNDS = 3


def alternated(
    task: Task, start: Incumbent, solve: Callable[[Task], Incumbent], stop: Stop
) -> Incumbent:
    """A team no worse than `start`. `solve` gives the optimum of a task of routing alone."""
    best, router = start, start.router
    for _ in range(_ROUNDS):
        team = with_best_policy(task, router, stop)
        if stop[0] or team is None:
            break
        team = team._replace(position=(-3,), policy=policy_of(team, task))
        if team.loss < best.loss:
            best = team
        found = solve(routing_task(task, task.policy.labels(tree_of(team.policy)))).router
        if found is None or found == router:
            break
        router = found
    return best


def routing_task(task: Task, actions: NDArray[np.intp]) -> Task:
    """The task that is left once the AI's action is fixed for each case."""
    loss = np.take_along_axis(task.loss, actions[:, None], axis=1)
    return replace(task, policy=task.policy.take(None, 0), loss=loss)


def with_best_policy(task: Task, router: Plan, stop: Stop) -> Incumbent | None:
    """The best team with this router; None if the router breaks a limit."""
    route = task.router.labels(tree_of(router))
    deferred = np.flatnonzero(route != AI)
    sums = task.deferred[deferred, route[deferred]].sum(axis=0)
    if task.tier(sums[1:]):
        return None
    best = best_tree(task.policy_on(np.flatnonzero(route == AI), task.policy.depth), math.inf, stop)
    loss = best.loss + float(sums[0]) + task.penalty * splits_in(router)
    return Incumbent(loss, router=router, policy=best.policy)
