"""A problem as the search sees it: whole-number losses, to be minimised."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.order import Order
from lcp_mip.solvers.problem import Problem, Row
from lcp_mip.solvers.search.kernels.units import Units, common_divisor

_DIVISIBLE = 720_720  # by 1 to 16, so rewards on a coarse scale stay exactly in proportion


@dataclass(frozen=True, eq=False)
class Task:
    """Minimise the summed losses, plus `penalty` per split.

    `loss` is (cases, actions). `deferred` is (cases, humans, 1 + limits): the loss where that human
    decides, then what this adds to each limit on the router. Losses are whole numbers, at least 0,
    whose sums stay below 2**52. So float64 adds and subtracts them exactly, and a tie is a tie.

    `room` is (tiers, limits), loosest last; each tier has its own best team. With a `ceiling` the
    search lists every router that has a team of lower loss instead.

    A task `by_policy` has a router deeper than 1 with no limits. It lists policies, and counts all
    the cases of a policy's leaf towards `min_leaf`, not only the AI's.

    The policy should keep `order`. A search heeds only `kept_order`, and so may give a relaxation.
    """

    router: Splits
    policy: Splits
    loss: Floats
    deferred: Floats
    room: Floats = field(default_factory=lambda: np.zeros((1, 0)))
    penalty: float = 0.0
    min_leaf: int = 1
    ceiling: float | None = None
    alike_humans: bool = False  # a listing needs only the best humans for what the AI leaves
    by_policy: bool = False
    order: Order | None = None

    @property
    def cases(self) -> int:
        return len(self.loss)

    @property
    def humans(self) -> int:
        return self.deferred.shape[1]

    @property
    def kept_order(self) -> Order | None:
        """At depth 3 it is kept within the root's two subtrees, but not between them."""
        router, policy = self.router.depth, self.policy.depth
        return self.order if policy and router <= 1 and router + policy <= 3 else None

    @cached_property
    def grain(self) -> float:
        """The greatest common divisor of a policy's losses: large for rewards such as 0 and 1."""
        return common_divisor(self.loss, self.penalty)

    @cached_property
    def reach(self) -> Floats:
        """By case, its worst action's loss."""
        return np.ascontiguousarray(self.loss.T).max(axis=0)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.loss)

    @property
    def rounding(self) -> int:
        """The most that whole numbers misjudge a team's loss by."""
        return self.cases + 2**self.router.depth + 2**self.policy.depth + 64

    def errors(self, loss: float) -> float:
        """About how many cases a policy of this loss gets wrong that another could get right."""
        units = self.units
        mean = units.size * units.reach.sum() / units.contested
        return float(max(loss - units.base.sum(), 0.0) / max(mean, 1.0))

    def identity(self) -> tuple[Any, ...]:
        depths = self.router.depth, self.policy.depth
        return (
            *depths,
            self.loss,
            self.deferred,
            self.room,
            self.penalty,
            self.min_leaf,
            self.ceiling,
            *(["by policy"] if self.by_policy else []),
            *([self.order.bars] if self.order else []),
        )

    def tier(self, use: Floats) -> NDArray[np.intp]:
        """The first tier that admits each use, shaped (..., limits); past the last if none does."""
        return np.sum([(use > room).any(axis=-1) for room in self.room], axis=0)

    def alone(self, splits: Splits, loss: Floats) -> "Task":
        """The task of one tree, with no router."""
        none = Splits.of(0, [], len(loss))
        deferred = np.zeros((len(loss), 0, 1))
        return Task(none, splits, loss, deferred, penalty=self.penalty, min_leaf=self.min_leaf)

    def policy_on(self, rows: Any, depth: int) -> "Task":
        """The task of a policy of this depth on these cases."""
        alone = self.alone(self.policy.take(rows, depth), self.loss.take(rows, axis=0))
        return replace(alone, order=self.order) if self.order else alone

    def routing(self, action: NDArray[np.intp]) -> "Task":
        """The task of the router alone, where the AI takes these actions. Its label 0 is the AI."""
        ai = np.take_along_axis(self.loss, action[:, None], 1)
        return self.alone(self.router, np.hstack([ai, self.deferred[:, :, 0]]))

    def merged(self) -> "Task":
        """The same task, with the policy's losses of equal cases all on the first of them.

        No rule can tell such cases apart, so what their best action loses is a lower bound.
        """
        if self.min_leaf > 1 or not self.cases:
            return self
        codes = np.ascontiguousarray(np.vstack([self.router.codes, self.policy.codes]).T)
        rows = codes.view(np.dtype((np.void, codes[0].nbytes))).ravel()
        _, first, group = np.unique(rows, return_index=True, return_inverse=True)
        sums = [np.bincount(first[group], own, self.cases) for own in self.loss.T]
        return replace(self, loss=np.column_stack(sums))

    def at_depths(self, router: int, policy: int) -> "Task":
        return replace(
            self,
            router=self.router.take(None, router),
            policy=self.policy.take(None, policy),
            by_policy=self.by_policy and router > 2,
        )


def task_of(
    problem: Problem, loss: Floats, rows: Sequence[Row] = (), limits: Any = None
) -> tuple[Task, float]:
    """The task for (cases, labels) losses of at least 0, and the loss that its 1 stands for.

    `rows` are those that depend on the router alone; `limits` replaces theirs, tier by tier.
    """
    largest = float(loss.max(initial=0)) or problem.penalty or 1.0
    # A penalty above every possible loss forbids a split no more firmly by being higher still.
    penalty = min(problem.penalty, 2 * largest * problem.cases)
    total = (float(loss.sum()) + 2 * penalty) / largest + 1
    multiplier = _DIVISIBLE * 2.0 ** np.floor(np.log2(min(2**46, 2**51 / total) / _DIVISIBLE))
    quantum = largest / multiplier
    whole = loss / quantum
    np.rint(whole, out=whole)
    deferred = np.empty((problem.cases, problem.humans, 1 + len(rows)))
    deferred[:, :, 0] = whole[:, problem.actions :]
    for k, row in enumerate(rows, 1):
        deferred[:, :, k] = row.use[:, problem.actions :] - row.use[:, :1]
    limits = [[row.limit for row in rows]] if limits is None else limits
    room = np.array(limits) - np.array([row.use[:, 0].sum() for row in rows])
    ai = np.ascontiguousarray(whole[:, : problem.actions])
    penalty = float(np.rint(penalty / quantum))
    task = Task(problem.router, problem.policy, ai, deferred, room, penalty, problem.min_leaf)
    return replace(task, order=problem.order), quantum
