"""Lagrangian prices for the rows that depend on the policy, by cutting planes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.highs.adapter import minimize_lp
from lcp_mip.solvers.parallel.work import Plan
from lcp_mip.solvers.problem import Problem, Row
from lcp_mip.solvers.search.plans import tree_of
from lcp_mip.solvers.search.task import Task, task_of

_GROWTH = 4.0


class Known(NamedTuple):
    """A team that keeps the router's limits, its loss, and how far it exceeds each priced row."""

    loss: float
    excess: Floats
    router: Plan
    policy: Plan


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A problem's rows in two kinds: those on the router alone are kept, the others are priced."""

    problem: Problem
    kept: tuple[Row, ...]
    priced: tuple[Row, ...]

    @classmethod
    def of(cls, problem: Problem) -> "Relaxation":
        rows = [(row, problem.is_routers(row)) for row in problem.rows]
        return cls(problem, *(tuple(row for row, own in rows if own == kind) for kind in (1, 0)))

    @cached_property
    def limits(self) -> Floats:
        return np.array([row.limit for row in self.priced])

    @cached_property
    def typical_loss(self) -> float:
        """Of one case. A median, since a few vast losses say nothing about the rest."""
        worst = -self.problem.gain.min(axis=1)
        return float(np.median(worst[worst > 0])) if worst.any() else self.problem.penalty or 1.0

    @cached_property
    def worst_loss(self) -> float:
        """No team loses as much."""
        splits = 2**self.problem.router.depth + 2**self.problem.policy.depth
        cases = -float(self.problem.gain.min(axis=1).sum())
        return 1.001 * (cases + self.problem.penalty * splits) + self.typical_loss

    def known(self, router: Plan, policy: Plan) -> Known:
        trees = tree_of(router), tree_of(policy)
        taken = np.arange(self.problem.cases), self.problem.labels(*trees)
        uses = np.array([row.use[taken].sum() for row in self.priced])
        return Known(-self.problem.total(*trees), uses - self.limits, router, policy)

    def at(self, prices: Floats) -> "Priced":
        loss = -self.problem.gain
        for price, row in zip(prices, self.priced, strict=True):
            loss += price * row.use
        least = np.ascontiguousarray(loss.T).min(axis=0)
        task, quantum = task_of(self.problem, loss - least[:, None], self.kept)
        return Priced(task, quantum, float(least.sum() - prices @ self.limits))


class Priced(NamedTuple):
    """The search's task at some prices."""

    task: Task
    quantum: float
    offset: float

    def floor(self, loss: float) -> float:
        """A feasible team with this loss in the task has at least this loss in the problem."""
        return (loss - self.task.rounding) * self.quantum + self.offset

    def ceiling(self, loss: float) -> float:
        """A feasible team with this loss in the problem is under this loss in the task."""
        return float(np.ceil((loss - self.offset) / self.quantum + self.task.rounding))


class Planes:
    """Each known team caps the floor that prices can give; the next prices are the best left."""

    def __init__(self, relaxation: Relaxation) -> None:
        self.teams: dict[tuple[Plan, Plan], Known] = {}
        self._typical, self._cases = relaxation.typical_loss, max(relaxation.problem.cases, 1)
        self._rows = relaxation.priced
        self._most = np.full(len(self._rows), 2.0)  # in typical losses per spread of the row

    @cached_property
    def _spread(self) -> Floats:
        return np.array([np.ptp(row.use, axis=1).mean() for row in self._rows])

    def add(self, team: Known) -> None:
        self.teams.setdefault(team[2:], team)

    def cap(self, prices: Floats) -> float:
        return min(team.loss + float(prices @ team.excess) for team in self.teams.values())

    def next_prices(self) -> tuple[Floats, bool]:
        """The prices, and whether one had to be held back, so that their cap caps no others."""
        losses = np.array([team.loss for team in self.teams.values()])
        excess = np.array([team.excess for team in self.teams.values()]) / self._spread
        heights = ((losses - losses.min()) / (self._typical * self._cases)).clip(max=1e15)
        rows = np.column_stack([-excess / self._cases, np.ones(len(losses))])
        cost = np.append(1e-7 * np.ones(len(self._most)), -1.0)  # of equal prices, the lowest
        bounds = np.append(0 * self._most, -np.inf), np.append(self._most, np.inf)
        scaled = minimize_lp(cost, rows, heights, bounds)[:-1].clip(min=0)
        held = (scaled >= self._most * (1 - 1e-6)) & (self._most < 1e9)
        if held.any():
            self._most *= _GROWTH
        return scaled * self._typical / self._spread, bool(held.any())
