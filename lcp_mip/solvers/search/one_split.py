"""The search for a team of at most one split, from histograms. It spares sorting the cases."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Findings, Incumbent, Job, Stop, Subproblem
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, position_of
from lcp_mip.solvers.search.kernels.sums import add_by_code, with_ones
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.steering import chosen

_COLUMNS = 8  # that share a pass over the cases
_LONG = 10_000  # cases; fewer are sorted in no time


def takes_one_split(task: Task) -> bool:
    """Whether the task has one split on bins, and no limit but the leaf size."""
    plain = task.ceiling is None and task.room.shape == (1, 0) and not task.kept_order
    binned = (task.router if task.router.depth else task.policy).codes.dtype == np.uint8
    suits = plain and binned and task.router.depth + task.policy.depth <= 1
    return suits and chosen("one_split", task.cases >= _LONG)


class OneSplit(Job):
    """A subproblem is a few columns. Ties go as in `Roots`. Constant teams are the caller's."""

    def __init__(self, task: Task) -> None:
        self._task, self._splits = task, task.router if task.router.depth else task.policy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._task,)

    def identity(self) -> tuple[Any, ...]:
        return "one split", *self._task.identity()

    def subproblems(self) -> Iterator[Subproblem]:
        firsts = range(0, len(self._splits.levels) * self._splits.depth, _COLUMNS)
        return (Subproblem(0.0, (first,), 1 / len(firsts)) for first in firsts)

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        task, (first,) = self._task, subproblem.spec
        ai, human, counts = self._sides(slice(first, first + _COLUMNS))
        by_ai, by_human = ai.min(axis=-1), human.min(axis=-1, initial=np.inf)
        # In the order of a position's side: the AI on the left, on the right, and on neither.
        pairs = [(by_ai, by_human), (by_human, by_ai), (by_human, by_human)]
        pairs = pairs if task.router.depth else [(by_ai, by_ai)]
        losses = np.stack([yes[LEFT] + no[RIGHT] for yes, no in pairs], axis=-1) + task.penalty
        losses[counts[..., 0].min(axis=0) < max(task.min_leaf, 1)] = np.inf
        column, code, side = map(int, np.unravel_index(losses.argmin(), losses.shape))
        loss, cut = float(losses[column, code, side]), (first + column, code)
        if loss == np.inf:
            return [], []
        position, actions = position_of(*cut, side), ai[:, column, code].argmin(axis=-1).tolist()
        if not task.router.depth:
            return [Incumbent(loss, (position,), 0, AI, (*cut, *actions))], []
        people = human[:, column, code].argmin(axis=-1).tolist()
        routes = [AI if own == side else person for own, person in enumerate(people)]
        named = [route for route in routes if route != AI]
        policy = actions[side] if AI in routes else 0
        return [Incumbent(loss, (position, *named), 0, (*cut, *routes), policy)], []

    def _sides(self, columns: slice) -> list[Floats]:
        """By side, column and code of a cut: each action's loss, each human's, and the cases."""
        codes, levels = self._splits.codes[columns], self._splits.levels[columns]
        sums = np.zeros((len(codes), levels.max(), self._table.shape[1]))
        add_by_code(codes, self._table, sums)
        left, actions = sums.cumsum(axis=1), self._task.loss.shape[1]
        sides = np.stack([left, left[:, -1:] - left])
        return np.split(sides, [actions, actions + self._task.humans], axis=-1)

    @cached_property
    def _table(self) -> Floats:
        return with_ones(self._task.loss, self._task.deferred[:, :, 0])
