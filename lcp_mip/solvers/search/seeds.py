"""Teams that a search is handed. They prune, and stand in if time runs out, but win no tie."""

from lcp_mip.solvers.parallel.work import Incumbent, Plan
from lcp_mip.solvers.problem import leaves_hold
from lcp_mip.solvers.search.plans import ai_rows, loss_of, router_loss, tree_of
from lcp_mip.solvers.search.task import Task

LAST = 2**62  # of positions


def seeds_of(task: Task, router: Plan, policy: Plan) -> list[Incumbent]:
    """The team in its tier, unless a leaf is too small."""
    trees = tree_of(router), tree_of(policy)
    if not leaves_hold(task.min_leaf, trees, task.router, task.policy):
        return []
    loss, tier = router_loss(router, task.router.labels(trees[0]), task)
    loss += loss_of(policy, task, ai_rows(router, task))
    return [Incumbent(loss, (LAST,), tier, router, policy)]
