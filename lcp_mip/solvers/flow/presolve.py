"""The search as the flow model's presolve: branch and cut on the user's rows and variables.

A node bounds the user's variables. Its *relaxation* is the problem with some rows that every team
of the node keeps, and the path MIP solves that exactly. HiGHS then solves the flow model on the
cuts of that optimum, with all the user's rows and variables. If it does as well, the node is
closed. If not, a row is added that the optimum breaks, or the node is split on an integer.

So every bound comes from a relaxation and every team from the model, whatever the rows are.
"""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.clock import Clock, Progress, Stopped
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.flow.own_rows import OwnRows
from lcp_mip.solvers.flow.reduced import best_on
from lcp_mip.solvers.flow.scaling import Bounds, least_excess
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.path.solve import solve_path
from lcp_mip.solvers.problem import (
    Problem,
    Row,
    Solution,
    TreePair,
    cuts_in,
    larger,
    solved_accurately,
    with_cuts,
)

_ROWS_AT_ONCE = 4  # of those that a team breaks; each costs the path MIP a price
_ROUNDING = 1e-12
_NOTHING = 1e-9


@dataclass(frozen=True)
class _Node:
    """No team of the node has a total above `bound`.

    `weights` make the relaxation's rows from the user's. `trees` is its optimum, unless that has
    yet to be found, and `cut_off` are earlier optima, which the rows were added to exclude.
    """

    bound: float
    depth: int
    bounds: Bounds
    weights: tuple[Floats, ...] = ()
    trees: TreePair | None = None
    cut_off: tuple[TreePair, ...] = ()

    def __lt__(self, other: "_Node") -> bool:
        return (self.bound, self.depth) > (other.bound, other.depth)


class Presolve:
    """`solve` proves the optimum, unless the run stops or no row can exclude a relaxed optimum.

    The latter happens where a row asks for needless splits, or is broken only by a rounding error.
    """

    def __init__(
        self,
        problem: Problem,
        rows: OwnRows,
        options: SolveOptions,
        runner: Runner,
        budget: float = math.inf,
    ) -> None:
        self._problem, self._rows, self._options = problem, rows, options
        self._clock, self._budget = runner.clock, budget
        # The steps' own figures are about relaxations, so they report through this object.
        steps = Clock(runner.clock.remaining, self._report)
        steps.stop = runner.clock.stop
        self._runner = replace(runner, clock=steps)
        self._best = Solution(None, -math.inf, math.inf, False)
        self._tried: set[tuple[tuple[Cut, ...], ...]] = set()
        self._open: list[_Node] = []
        self._unsettled = -math.inf  # the highest bound of a node that was given up

    def solve(self, start: TreePair | None = None) -> Solution:
        if bounds := self._rows.tightened(self._rows.bounds):
            self._open.append(_Node(0.0, 0, bounds))
        with suppress(Stopped):
            if start:
                self._offer(start)
            while self._open and self._beats_best(self._open[0].bound):
                children = list(self._children(self._open[0]))
                heapq.heappop(self._open)
                for child in children:
                    heapq.heappush(self._open, child)
                self._clock.check()
        proved = not self._beats_best(self._bound)
        bound = self._best.total if proved else self._bound
        return replace(self._best, bound=bound, proved=proved)

    @property
    def _bound(self) -> float:
        return max(self._unsettled, self._best.total, *(node.bound for node in self._open[:1]))

    def _beats_best(self, total: float) -> bool:
        return total > self._best.total * (1 - _ROUNDING)  # no total is above 0

    def _report(self, step: Progress) -> None:
        best = self._problem.objective(self._best.total) if self._best.trees else None
        bound = self._problem.objective(self._bound)
        self._clock.report(step.phase, done=step.done, best=best, bound=bound)

    def _children(self, node: _Node) -> Iterator[_Node]:
        """What is left of a node after one step."""
        if node.trees is None:
            relaxed = self._relaxed(node)
            if relaxed.trees and self._beats_best(relaxed.total):
                with suppress(Stopped):
                    self._offer(relaxed.trees)
            if not relaxed.proved:
                yield replace(node, bound=min(node.bound, max(relaxed.bound, self._best.total)))
            elif relaxed.trees:
                yield replace(node, bound=relaxed.total, trees=relaxed.trees)
        elif node.trees in node.cut_off:
            self._unsettled = max(self._unsettled, node.bound)
        else:
            yield from self._separated(node, node.trees)

    def _separated(self, node: _Node, trees: TreePair) -> Iterator[_Node]:
        """Nodes that hold all the node's feasible teams, and bring its optimum nearer exclusion."""
        rows, room = self._rows, self._rows.room(trees)
        again = replace(node, trees=None, cut_off=(*node.cut_off, trees))
        excess = rows.least_own(node.bounds) - room
        if rows.choices.of(trees)[rows.ruled_out(node.bounds)].any():
            yield again
        elif (excess > 0).any():
            worst = np.argsort(-excess, kind="stable")[:_ROWS_AT_ONCE]
            single = [np.eye(1, len(room), k)[0] for k in worst if excess[k] > 0]
            yield replace(again, weights=(*node.weights, *single))
        else:
            # The least excess that real values can leave. Its duals are a Benders cut.
            values, prices = least_excess(rows.own, room, node.bounds)
            if values[-1] > _NOTHING:
                yield replace(again, weights=(*node.weights, prices))
            else:
                yield from self._branches(node, rows.implied(node.bounds, room), values[:-1])

    def _branches(self, node: _Node, needed: Bounds, values: Floats) -> Iterator[_Node]:
        """Splits an integer's range: where the optimum needs it narrower, else at a fraction."""
        (low, high), whole = node.bounds, self._rows.whole
        raised, lowered = whole & (needed.low > low), whole & (needed.high < high)
        fractional = whole & (abs(values - values.round()) > _NOTHING)
        below = np.select([raised, lowered], [needed.low - 1, needed.high], np.floor(values))
        merit = (2 * (raised | lowered) + fractional) * ((low <= below) & (below < high))
        if not merit.any():
            self._unsettled = max(self._unsettled, node.bound)
            return
        chosen = np.arange(len(values)) == merit.argmax()
        lower, upper = np.where(chosen, below, high), np.where(chosen, below + 1, low)
        for half in (Bounds(low, lower), Bounds(upper, high)):
            if bounds := self._rows.tightened(half):
                yield replace(node, depth=node.depth + 1, bounds=bounds)

    def _relaxed(self, node: _Node) -> Solution:
        """The optimum of the node's relaxation, if it beats the best team."""
        problem, choices = self._problem, self._rows.choices
        if self._best.trees:  # only sums that are accurate can show that nothing beats it
            problem = problem.clipped(*self._best.trees) or problem
        ruled_out = self._rows.ruled_out(node.bounds)
        rows = [*problem.rows, *_forbidding(ruled_out[choices.labels], problem)]
        if problem.router.depth == 1 and ruled_out[choices.unsplit[0]]:
            rows += _two_routes(problem)
        uses = [np.zeros(choices.count)] * len(rows)
        for weights in node.weights:
            use, limit = self._rows.combined(weights, node.bounds)
            if np.isfinite(limit) and use[~ruled_out].any():
                table = np.where(ruled_out, 0, use)[choices.labels].reshape(problem.gain.shape)
                rows.append(Row("own", table, limit))
                uses.append(use)
            elif limit < 0:
                return Solution(None, -math.inf, -math.inf, proved=True)
        columns = [np.flatnonzero(~ruled_out[part]) for part in choices.splits]
        router_use, policy_use = (
            np.array([use[part][kept] for use in uses]).reshape(len(uses), len(kept)).T
            for part, kept in zip(choices.splits, columns, strict=True)
        )
        router, policy = map(_on_columns, (problem.router, problem.policy), columns)
        relaxation = replace(
            problem,
            router=router,
            policy=policy,
            rows=tuple(rows),
            split_use=(router_use, policy_use),
            start=None,  # its columns have other numbers
        )
        solver = partial(
            solve_path, runner=self._runner, above=self._best.total, budget=self._budget
        )
        solution = solved_accurately(relaxation, solver)
        if not solution.trees:
            return solution
        first, second = (
            with_cuts(tree, [Cut(int(kept[column]), code) for column, code in cuts_in(tree)])
            for tree, kept in zip(solution.trees, columns, strict=True)
        )
        return replace(solution, trees=(first, second), total=self._problem.total(first, second))

    def _offer(self, trees: TreePair) -> None:
        """HiGHS finds the best team on these trees' cuts that keeps all the user's rows."""
        problem, rows = self._problem, self._rows
        no_variables = len(rows.whole) == 0
        if no_variables and (rows.room(trees) >= 0).all() and problem.is_feasible(*trees):
            self._keep(trees)  # it stands if the run stops before HiGHS answers
        cuts = tuple(tuple(sorted(set(cuts_in(tree)))) for tree in trees)
        if cuts not in self._tried:
            self._tried.add(cuts)
            found = best_on(cuts, problem, rows, self._options, self._runner.clock)
            size = larger(self._best.model_size, found.model_size)
            self._best = replace(self._best, model_size=size)
            if found.trees and found.proved:
                self._keep(found.trees)

    def _keep(self, trees: TreePair) -> None:
        if (total := self._problem.total(*trees)) > self._best.total:
            self._best = replace(self._best, trees=trees, total=total)


def _forbidding(ruled_out: Mask, problem: Problem) -> Iterator[Row]:
    """Rows that no case takes such a label. Where the router alone decides, no price is needed."""
    by_case = ruled_out.reshape(problem.gain.shape)
    by_router = by_case.copy()
    by_router[:, : problem.actions] = by_case[:, : problem.actions].all(axis=1, keepdims=True)
    for table in (by_router, by_case & ~by_router):
        if table.any():
            yield Row("own", table.astype(float), _NOTHING)


def _two_routes(problem: Problem) -> Iterator[Row]:
    """Rows that no route gets every case, which is what it takes for a stump router to split."""
    routes = np.append(np.full(problem.actions, AI), np.arange(problem.humans))
    for route in range(AI, problem.humans):
        yield Row("own", np.ones_like(problem.gain) * (routes == route), problem.cases - 0.5)


def _on_columns(splits: Splits, columns: Positions) -> Splits:
    if len(columns) == len(splits.levels):
        return splits
    depth = splits.depth if len(columns) else 0
    return Splits(depth, splits.codes[columns], splits.levels[columns])
