"""The search for any other depths: list one of the trees, and solve for the other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Findings, Incumbent, Plan, Stop, Subproblem, steps_within
from lcp_mip.solvers.search.kernels.sums import Rows, every_row
from lcp_mip.solvers.search.plans import router_loss, router_of, splits_in, tree_of
from lcp_mip.solvers.search.roots import best_tree
from lcp_mip.solvers.search.task import Task


class Enumeration:
    """Lists the routers, or the policies. A tree is its choices in preorder: labels, then cuts.

    A subproblem is some first choices and a range for the next one.
    """

    def __init__(self, task: Task, routers: bool) -> None:
        self._task, self._routers = replace(task, order=None), routers
        self._splits = task.router if routers else task.policy
        self._labels = 1 + task.humans if routers else task.loss.shape[1]
        self._most = self._labels + self._splits.cuts

    @cached_property
    def _spread(self) -> NDArray[np.float64]:
        return np.ptp(np.hstack([self._task.loss, self._task.deferred[:, :, 0]]), axis=1)

    def identity(self) -> tuple[Any, ...]:
        return "enumeration", self._routers, *self._task.identity()

    def subproblems(self) -> Iterator[Subproblem]:
        if self._task.cases >= self._task.min_leaf:
            yield Subproblem(0.0, ((), 0, self._most if self._splits.depth else self._labels), 1.0)

    def halves(self, subproblem: Subproblem) -> list[Subproblem]:
        choices, low, high = subproblem.spec
        ranges = (low, (low + high) // 2), ((low + high) // 2, high)
        return [
            Subproblem(0.0, (choices, *r), subproblem.share * (r[1] - r[0]) / (high - low))
            for r in ranges
            if r[0] < r[1]
        ]

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        task, stack, incumbent = self._task, [subproblem], best[0]
        teams: list[Incumbent] = []
        solved: dict[tuple[int, ...], tuple[NDArray[np.intp], float]] = {}
        for _ in steps_within(seconds):
            if not stack or stop[0]:
                break
            _, (earlier, low, high), share = top = stack.pop()
            choices, part = (*earlier, low), share / (high - low)
            rest = []
            if low + 1 < high:
                rest.append(Subproblem(0.0, (earlier, low + 1, high), share - part))
            try:
                plan = self._decode(iter(choices), every_row(task.cases), self._splits.depth)
            except _Unfinished as next_choice:
                stack += [*rest, Subproblem(0.0, (choices, 0, next_choice.count), part)]
                continue
            except _Needless:
                stack += rest
                continue
            # A tree that differs from a solved one in few cases cannot be much better.
            labels, own = self._splits.labels(tree_of(plan)), task.penalty * splits_in(plan)
            bar = incumbent.loss + 1 if (0, *choices) < incumbent.position else incumbent.loss
            pattern = tuple(min(choice, self._labels) for choice in choices)
            other, lower_bound = solved.get(pattern, (labels, -math.inf))
            unrelated = self._routers and task.min_leaf > 1  # the AI's cases decide what may split
            if unrelated or lower_bound + own - self._spread @ (labels != other) < bar:
                if self._routers:
                    team = self._with_best_policy(plan, labels, stop)
                else:
                    team = self._with_best_router(plan, labels, stop)
                if stop[0]:
                    return teams, [*stack, top]
                if team:
                    solved[pattern] = labels, team.loss - own
                if team and team.loss < bar:
                    teams.append(team._replace(position=(0, *choices)))
                    if task.ceiling is None:
                        incumbent = teams[-1]
                    elif self._routers:
                        teams[-1] = teams[-1]._replace(policy=None)
            stack += rest
        return teams, stack

    def _decode(self, choices: Iterator[int], rows: Rows, depth: int) -> Plan:
        choice = next(choices, None)
        if choice is None:
            raise _Unfinished(self._most if depth else self._labels)
        if choice < self._labels:
            return choice + AI if self._routers else choice
        column, code = self._splits.cut(1 + choice - self._labels)
        codes = self._splits.codes[column].take(rows)
        yes, no = rows.compress(codes <= code), rows.compress(codes > code)
        if min(len(yes), len(no)) < self._task.min_leaf or code not in codes:
            raise _Needless
        below = self._decode(choices, yes, depth - 1), self._decode(choices, no, depth - 1)
        if below[0] == below[1]:
            raise _Needless
        return column, code, *below

    def _with_best_policy(
        self, router: Plan, route: NDArray[np.intp], stop: Stop
    ) -> Incumbent | None:
        """None if the router breaks a limit."""
        task = self._task
        loss, tier = router_loss(router, route, task)
        if tier:
            return None
        best = best_tree(task.policy_on(np.flatnonzero(route == AI), task.policy.depth), stop)
        return Incumbent(loss + best.loss, router=router, policy=best.policy)

    def _with_best_router(self, policy: Plan, action: NDArray[np.intp], stop: Stop) -> Incumbent:
        best = best_tree(routing := self._task.routing(action), stop)
        loss = best.loss + self._task.penalty * splits_in(policy)
        return Incumbent(loss, router=router_of(best.policy, routing), policy=policy)


class _Unfinished(Exception):
    def __init__(self, count: int) -> None:
        self.count = count


class _Needless(Exception):
    """A smaller tree, or an earlier cut, does the same."""
