"""Lagrangian prices for the rows that depend on the policy, by cutting planes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.highs.run import minimize
from lcp_mip.solvers.parallel.work import Incumbent, Plan
from lcp_mip.solvers.problem import ModelSize, Problem, Row, nodes_of
from lcp_mip.solvers.search.plans import splits_in, tree_of
from lcp_mip.solvers.search.task import Task, task_of
from lcp_mip.solvers.work import by_policy

_GROWTH = 4.0  # of the highest price allowed, whenever a price reaches it
_HIGHEST = 1e9  # price, in typical losses per spread of a row


class Known(NamedTuple):
    """A team that the search admits. `excess` over each priced row is as prices see it.

    Its `loss` leaves out what its nodes lose, which the search does not see.
    """

    loss: float
    at_nodes: float
    excess: Floats
    feasible: bool


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A problem's rows in two kinds: those on the router alone are kept, the others are priced.

    `by_policy`, all are priced, and the leaf size is relaxed as in `Task`.
    """

    problem: Problem

    @cached_property
    def by_policy(self) -> bool:
        return by_policy(self.problem)

    @cached_property
    def _is_priced(self) -> NDArray[np.bool_]:
        priced = np.array([not self.problem.is_routers(row) for row in self.problem.rows], bool)
        for table in self.problem.node_use or ():
            priced |= table[:, :, 1:].any(axis=(0, 1))
        return priced | self.by_policy

    @cached_property
    def kept(self) -> list[Row]:
        return [self.problem.rows[k] for k in np.flatnonzero(~self._is_priced)]

    @cached_property
    def priced(self) -> list[Row]:
        return [self.problem.rows[k] for k in np.flatnonzero(self._is_priced)]

    @cached_property
    def limits(self) -> Floats:
        return np.array([row.limit for row in self.priced])

    @cached_property
    def alike_humans(self) -> bool:
        """Whether no priced row tells the humans apart."""
        by_human = (row.use[:, self.problem.actions :] for row in self.priced)
        return all((use == use[:, :1]).all() for use in by_human)

    @cached_property
    def node_use(self) -> list[Floats]:
        """The problem's tables, with only the priced rows."""
        if self.problem.node_use:
            return [
                table[:, :, np.append(True, self._is_priced)] for table in self.problem.node_use
            ]
        trees = self.problem.router, self.problem.policy
        return [np.zeros((nodes_of(s), len(s.levels) + 1, 1 + len(self.priced))) for s in trees]

    @cached_property
    def _without_nodes(self) -> Problem:
        return replace(self.problem, node_use=None) if self.problem.node_use else self.problem

    @cached_property
    def least_split_use(self) -> Floats:
        """The search charges every split alike, so only this much of a split's use is priced."""
        tables = np.concatenate([table[:, :-1, 1:].min(axis=0) for table in self.node_use])
        return tables.min(axis=0) if len(tables) else np.zeros_like(self.limits)

    @cached_property
    def typical_loss(self) -> float:
        """Of one case. A median, since a few huge losses say nothing about the rest."""
        worst = -self.problem.gain.min(axis=1)
        return float(np.median(worst[worst > 0])) if worst.any() else self.problem.penalty or 1.0

    @cached_property
    def worst_loss(self) -> float:
        """No team loses as much."""
        splits = 2**self.problem.router.depth + 2**self.problem.policy.depth
        cases = -float(self.problem.gain.min(axis=1).sum())
        losses = (np.nan_to_num(table[:, :, 0], posinf=0) for table in self.node_use)
        nodes = sum(float(loss.max(axis=1).sum()) for loss in losses)
        return 1.001 * (cases + nodes + self.problem.penalty * splits) + self.typical_loss

    def outer(self, team: Incumbent) -> Plan:
        """The tree that is listed."""
        return team.policy if self.by_policy else team.router

    def known(self, router: Plan, policy: Plan) -> Known:
        trees = tree_of(router), tree_of(policy)
        taken = np.arange(self.problem.cases), self.problem.labels(*trees)
        excess = np.array([row.use[taken].sum() for row in self.priced]) - self.limits
        # The excess does not tell all.
        partial = self.problem.node_use or self.by_policy or self.problem.monotone
        feasible = self.problem.is_feasible(*trees) if partial else excess <= 0
        excess += self.least_split_use * (splits_in(router) + splits_in(policy))
        loss, at_nodes = -self._without_nodes.total(*trees), self.problem.at_nodes(*trees)[0]
        return Known(loss, float(at_nodes), excess, bool(np.all(feasible)))

    def at(self, prices: Floats) -> "Priced":
        loss = -self.problem.gain
        for price, row in zip(prices, self.priced, strict=True):
            if price:
                loss += price * row.use
        least = np.ascontiguousarray(loss.T).min(axis=0)
        penalty = self.problem.penalty + float(prices @ self.least_split_use)
        problem = replace(self.problem, penalty=penalty)
        task, quantum = task_of(problem, loss - least[:, None], self.kept)
        task = replace(task, by_policy=self.by_policy)
        return Priced(task, quantum, float(least.sum() - prices @ self.limits), prices)


class Priced(NamedTuple):
    """The search's task at some prices."""

    task: Task
    quantum: float
    offset: float
    prices: Floats

    def lower_bound(self, loss: float) -> float:
        """A feasible team with this loss in the task has at least this loss in the problem."""
        return (loss - self.task.rounding) * self.quantum + self.offset

    def ceiling(self, loss: float) -> float:
        """A feasible team with this loss in the problem is under this loss in the task."""
        return float(np.ceil((loss - self.offset) / self.quantum + self.task.rounding))


class Planes:
    """Kelley's cutting planes, solved by HiGHS.

    At any prices, the lower bound is at most each known team's priced loss. The next prices are
    those at which the least of these, their *cap*, is highest.
    """

    def __init__(self, relaxation: Relaxation) -> None:
        self.size: ModelSize | None = None
        self.teams: dict[tuple[Plan, Plan], Known] = {}
        self._typical, self._cases = relaxation.typical_loss, max(relaxation.problem.cases, 1)
        by_case = np.array([np.ptp(row.use, axis=1).sum() for row in relaxation.priced])
        spread = (by_case + relaxation.least_split_use) / self._cases
        self._spread = np.where(spread > 0, spread, 1.0)
        self._most = np.full(len(spread), 2.0)

    def cap(self, prices: Floats) -> float:
        return min(team.loss + float(prices @ team.excess) for team in self.teams.values())

    def next_prices(self) -> tuple[Floats, bool]:
        """The prices, and whether one was held down, so that higher ones may have a higher cap."""
        losses = np.array([team.loss for team in self.teams.values()])
        excess = np.array([team.excess for team in self.teams.values()]) / self._spread
        heights = ((losses - losses.min()) / (self._typical * self._cases)).clip(max=10 * _HIGHEST)
        rows = np.column_stack([(-excess / self._cases).clip(-1e6, 1e6), np.ones(len(losses))])
        cost = np.append(np.full(len(self._most), 1e-7), -1.0)  # of equal prices, the lowest
        bounds = np.append(np.zeros_like(self._most), -np.inf), np.append(self._most, np.inf)
        found = minimize(cost, rows, heights, bounds)
        scaled, self.size = found.values[:-1].clip(min=0), found.size
        held = (scaled >= self._most * (1 - 1e-6)) & (self._most < _HIGHEST)
        if held.any():
            self._most *= _GROWTH
        return scaled * self._typical / self._spread, bool(held.any())
