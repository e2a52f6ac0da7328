"""Teams that a search is handed. They prune, and stand in if time runs out, but win no tie."""

import numpy as np

from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Incumbent, Plan
from lcp_mip.solvers.problem import leaves_hold
from lcp_mip.solvers.search.plans import ai_rows, loss_of, splits_in, tree_of
from lcp_mip.solvers.search.task import Task

LAST = 2**62  # of positions


def seeds_of(task: Task, router: Plan, policy: Plan) -> list[Incumbent]:
    """The team in its tier, unless a leaf is too small."""
    trees = tree_of(router), tree_of(policy)
    if not leaves_hold(task.min_leaf, trees, task.router, task.policy):
        return []
    route = task.router.labels(trees[0])
    deferred = task.deferred[np.flatnonzero(route != AI), route[route != AI]].sum(axis=0)
    loss = deferred[0] + task.penalty * splits_in(router)
    loss += loss_of(policy, task, ai_rows(router, task))
    return [Incumbent(float(loss), (LAST,), int(task.tier(deferred[1:])), router, policy)]
