"""A task on few bins, whose optimum bounds the task on all its cuts. solvers.md has the proof."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.work import Plan
from lcp_mip.solvers.search.task import Task


class Harm(NamedTuple):
    """The most that a case's loss can rise by, if a cut of a tree of this depth moves past it.

    `by_leaf` is (labels, cases), for a move into a leaf of that label.
    """

    depth: int
    by_leaf: Floats

    @property
    def lasts(self) -> int:
        """How many splits can lie at the tree's last level. One fewer can lie above."""
        return 2**self.depth // 2

    def on_one_bin(self) -> float:
        """The tree's slack on even bins is about this, divided by their number."""
        last, upper = self.by_leaf.sum(axis=1).max(), self.by_leaf.max(axis=0).sum()
        return float(self.lasts * last + max(self.lasts - 1, 0) * upper) / 2


def harms_of(task: Task) -> tuple[Harm, Harm]:
    """The router's and the policy's."""
    actions, humans = np.ascontiguousarray(task.loss.T), task.deferred[:, :, 0].T
    best_action, best_human = actions.min(axis=0), humans.min(axis=0, initial=np.inf)
    routes = np.vstack([task.reach - best_human, humans - np.minimum(best_action, best_human)])
    return Harm(task.router.depth, routes.clip(0)), Harm(task.policy.depth, actions - best_action)


class Coarse(NamedTuple):
    """For each team of the finer task, this `task` has one that loses at most `slack` more.

    `kept` holds, for the router and the policy, by column, the finer code of each cut.
    """

    task: Task
    slack: float
    kept: tuple[list[Positions], list[Positions]]

    @classmethod
    def of(cls, task: Task, bins: int, check: Callable[[], None]) -> "Coarse":
        """At most 256 bins. It takes time in proportion to the codes times the labels."""
        routing, deciding = harms_of(task)
        weight = routing.by_leaf.max(axis=0) + deciding.by_leaf.max(axis=0)
        router, kept = _binned(task.router, weight, bins, check)
        both_split = routing.depth and deciding.depth
        if both_split and np.array_equal(task.router.codes, task.policy.codes):
            policy, also_kept = replace(router, depth=deciding.depth), kept
        else:
            policy, also_kept = _binned(task.policy, weight, bins, check)
        slack = _slack(task.router, kept, routing, check)
        slack += _slack(task.policy, also_kept, deciding, check)
        room = task.room[-1:] + _further_room(task, kept)
        coarse = replace(task, router=router, policy=policy, room=room, min_leaf=1, order=None)
        return cls(coarse, slack, (kept, also_kept))

    def refined(self, plan: Plan, side: int) -> Plan:
        """A plan of the router (0) or the policy (1) on the finer codes."""
        if not isinstance(plan, tuple):
            return plan
        column, code, *below = plan
        return column, int(self.kept[side][column][code]), *(self.refined(p, side) for p in below)


def _binned(
    splits: Splits, weight: Floats, bins: int, check: Callable[[], None]
) -> tuple[Splits, list[Positions]]:
    """The splits on bins of about equal weight, and by column the cuts that they keep."""
    splits = splits.take(None, splits.depth)
    codes, kept = np.empty(splits.codes.shape, np.uint8), []
    for binned, own, levels in zip(codes, splits.codes, splits.levels.tolist(), strict=True):
        check()
        cuts = np.arange(levels - 1)
        if levels > bins:
            sums = _sums_below(own, levels, weight[None])[0]
            middles, wanted = sums[:-1] + sums[1:], 2 * sums[-1] * np.arange(1, bins) / bins
            cuts = np.unique((middles.searchsorted(wanted) - 1).clip(0, levels - 2))
        binned[:] = cuts.searchsorted(np.arange(levels)).take(own)
        kept.append(cuts)
    return Splits(splits.depth, codes, np.array([len(c) + 1 for c in kept], np.int64)), kept


def _slack(splits: Splits, kept: list[Positions], harm: Harm, check: Callable[[], None]) -> float:
    """The most that a tree's loss rises by, if each cut moves to the better edge of its bin."""
    last = upper = 0.0
    harms = np.vstack([harm.by_leaf, harm.by_leaf.max(axis=0)]) if harm.depth > 1 else harm.by_leaf
    for column, cuts in enumerate(kept):
        check()
        down, up = _passed(splits, column, cuts, harms)
        leaves = slice(len(harm.by_leaf))
        last = max(last, np.minimum(down[leaves].max(axis=0), up[leaves].max(axis=0)).max())
        upper = max(upper, np.minimum(down[-1], up[-1]).max())
    return float(harm.lasts * last + (harm.lasts - 1) * upper)


def _further_room(task: Task, kept: list[Positions]) -> Floats:
    """By limit, the most that a router's use rises by, whichever edges its cuts move to."""
    uses, most = task.deferred[:, :, 1:], np.zeros(task.room.shape[1])
    spreads = (uses.max(axis=1, initial=0) - uses.min(axis=1, initial=0)).T
    for column, cuts in enumerate(kept if len(most) else ()):
        passed = np.hstack(_passed(task.router, column, cuts, spreads))
        most = np.maximum(most, passed.max(axis=1))
    return (2**task.router.depth - 1) * most


def _passed(splits: Splits, column: int, kept: Positions, values: Floats) -> tuple[Floats, Floats]:
    """(rows of `values`, cuts): the sum over the cases that a cut passes, to each edge of its bin.

    The column's ends count as edges.
    """
    levels = int(splits.levels[column])
    sums, edges = _sums_below(splits.codes[column], levels, values), np.r_[0, kept + 1, levels]
    sizes = np.diff(edges)
    down = sums[:, :-1] - sums[:, edges[:-1]].repeat(sizes, axis=1)
    up = sums[:, edges[1:]].repeat(sizes, axis=1) - sums[:, :-1]
    up[:, edges[:-1]] = 0  # a cut that is kept stays
    return down, up


def _sums_below(codes: NDArray[np.integer], levels: int, values: Floats) -> Floats:
    """(rows of `values`, levels + 1): the sum over the cases whose code is lower."""
    after = codes.astype(np.intp) + 1
    return np.cumsum([np.bincount(after, row, levels + 1) for row in values], axis=1)
