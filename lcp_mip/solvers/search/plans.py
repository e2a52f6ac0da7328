"""Plans: trees as plain nested tuples, which are cheap to make, compare, save and send.

A plan is a label, or `(column, code, yes, no)`, or None for "the best stump here", which is
worked out only for the team that wins.
"""

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.rules import AI, Leaf, Split, Tree
from lcp_mip.solvers.codes.columns import Cut
from lcp_mip.solvers.order import Order
from lcp_mip.solvers.parallel.work import Incumbent, Plan
from lcp_mip.solvers.search.kernels.sums import Rows, best_cut, cut_sums, every_row
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.tree_rows import TreeRows, joined, plan_in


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
    if (order := task.kept_order) and depth and (plan is None or _has_open_children(plan, depth)):
        return _monotone(plan, task, rows, order)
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


def _has_open_children(plan: Plan, depth: int) -> bool:
    return depth > 1 and isinstance(plan, tuple) and plan[2:] == (None, None)


def _monotone(plan: Plan, task: Task, rows: Rows, order: Order) -> Plan:
    """The best monotone stump, or the best monotone tree with the plan's root."""
    if plan is None:
        return plan_in(task.policy, _stumps(task, rows, order)[0][0])
    trees, losses = zip(
        *(_stumps(task, own, order) for own in sides_of(plan, task, rows)), strict=True
    )
    root, least = int(task.policy.first_cut[plan[0]] + plan[1]), np.inf
    for yes, no in order.pairs(root, trees, losses, lambda _: least):  # noqa: B023
        if (loss := losses[0][yes] + losses[1][no]) < least:
            least, best = loss, joined(root, trees[0][[yes]], trees[1][[no]])[0]
    return plan_in(task.policy, best)


def _stumps(task: Task, rows: Rows, order: Order) -> tuple[TreeRows, Floats]:
    """Every leaf and stump that the order allows on these rows, and its loss; the best first."""
    held = cut_sums(task.policy, rows, np.c_[task.loss, np.ones(task.cases)])
    sides = np.stack([held, held[0] - held], axis=1)
    full = (sides[:, :, -1].min(axis=1) >= task.min_leaf) | (task.min_leaf <= 1)
    yes, no = (sides[:, :, :-1] + order.cut_bars).transpose(1, 0, 2)
    same = np.eye(yes.shape[1], dtype=bool)
    losses = np.where(full[:, None, None] & ~same, yes[:, :, None] + no[:, None], np.inf)
    losses += task.penalty
    losses[0] = np.where(same, yes[0], np.inf)
    ranked = losses.argsort(axis=None, kind="stable")[: np.isfinite(losses).sum()]
    return np.column_stack(np.unravel_index(ranked, losses.shape)), losses.ravel()[ranked]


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
