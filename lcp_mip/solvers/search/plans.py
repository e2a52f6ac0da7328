"""Plans: trees as plain nested tuples, which are cheap to make, compare, save and send.

A plan is a label, or `(column, code, yes, no)`, or None for "the best stump here", which is
worked out only for the team that wins.
"""

import numpy as np

from lcp_mip.core.arrays import Positions
from lcp_mip.core.rules import AI, Leaf, Split, Tree
from lcp_mip.solvers.codes.columns import Cut
from lcp_mip.solvers.parallel.work import Incumbent, Plan
from lcp_mip.solvers.search.kernels.sums import Rows, best_cut, every_row
from lcp_mip.solvers.search.task import Task


def tree_of(plan: Plan) -> Tree:
    """The tree of a plan that leaves nothing open."""
    if isinstance(plan, tuple):
        return Split(Cut(*plan[:2]), tree_of(plan[2]), tree_of(plan[3]))
    return Leaf(plan)


def plan_of(tree: Tree) -> Plan:
    if isinstance(tree, Leaf):
        return tree.label
    assert isinstance(tree.test, Cut)
    return *tree.test, plan_of(tree.yes), plan_of(tree.no)


def completed(plan: Plan, task: Task, rows: Rows, depth: int) -> Plan:
    """A policy's plan of this depth for these rows, with its open parts worked out."""
    if plan is None:
        splits = task.policy
        cut = depth and best_cut(splits, rows, task.loss, task.penalty, task.min_leaf)
        if not cut:
            return int((np.ones(len(rows)) @ task.loss.take(rows, axis=0)).argmin())
        plan, depth = (*splits.cut(cut), None, None), 1
    if not isinstance(plan, tuple):
        return plan
    yes, no = sides_of(plan, task, rows)
    below = completed(plan[2], task, yes, depth - 1), completed(plan[3], task, no, depth - 1)
    return *plan[:2], *below


def sides_of(plan: Plan, task: Task, rows: Rows) -> tuple[Rows, Rows]:
    """The rows on which the cut at the root of a policy's plan holds, and the others."""
    holds = task.policy.codes[plan[0]].take(rows) <= plan[1]
    return rows.compress(holds), rows.compress(~holds)


def leaves_of(plan: Plan, task: Task, rows: Rows) -> list[tuple[int, Rows]]:
    """The action and the rows of each leaf of a policy's plan that leaves nothing open."""
    if not isinstance(plan, tuple):
        return [(plan, rows)]
    yes, no = sides_of(plan, task, rows)
    return leaves_of(plan[2], task, yes) + leaves_of(plan[3], task, no)


def loss_of(plan: Plan, task: Task, rows: Rows) -> float:
    losses = (task.loss[own, action].sum() for action, own in leaves_of(plan, task, rows))
    return float(sum(losses)) + task.penalty * splits_in(plan)


def splits_in(plan: Plan) -> int:
    return 1 + splits_in(plan[2]) + splits_in(plan[3]) if isinstance(plan, tuple) else 0


def relabelled(plan: Plan, shift: int) -> Plan:
    if isinstance(plan, tuple):
        return *plan[:2], relabelled(plan[2], shift), relabelled(plan[3], shift)
    return plan + shift


def ai_rows(router: Plan, task: Task) -> Rows:
    return np.flatnonzero(task.router.labels(tree_of(router)) == AI).astype(np.uint32)


def router_loss(router: Plan, route: Positions, task: Task) -> tuple[float, int]:
    """What the humans and the splits of a router with these labels lose, and its tier."""
    deferred = np.flatnonzero(route != AI)
    sums = task.deferred[deferred, route[deferred]].sum(axis=0)
    return float(sums[0]) + task.penalty * splits_in(router), int(task.tier(sums[1:]))


def router_of(plan: Plan, routing: Task) -> Plan:
    """The router that a plan for a task of `routing` stands for, with nothing left open."""
    return relabelled(completed(plan, routing, every_row(routing.cases), routing.policy.depth), AI)


def policy_of(team: Incumbent, task: Task) -> Plan:
    """A team's policy, with nothing left open."""
    return completed(team.policy, task, ai_rows(team.router, task), task.policy.depth)
