"""The search over root cuts: a tree alone, or a stump router with a policy of any depth."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import (
    Findings,
    Incumbent,
    NodeQueue,
    Plan,
    Stop,
    Subproblem,
    finish,
    steps_within,
)
from lcp_mip.solvers.search.costs import Shape
from lcp_mip.solvers.search.engines import NO_ROUTER, STACK, Engines, costs_of, line_of, whole_line
from lcp_mip.solvers.search.kernels import lines
from lcp_mip.solvers.search.kernels.lines import BOUND, HIGH, LEFT, LOW, RIGHT, Bar, Line
from lcp_mip.solvers.search.kernels.sums import every_row
from lcp_mip.solvers.search.known import KnownBounds
from lcp_mip.solvers.search.routing import Stumped, admits_ai_alone, ai_tier, constant_teams
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.steering import chosen

_KEPT_CUTS = 2_000_000  # lines of a larger class are built anew for each subproblem
_SHORTEST_JUMP = 4  # cuts
_MOST_CUTS = 1000
_BATCH = 0.003  # seconds of a kernel between looks at the clock


class Roots:
    """A subproblem is a column, or a span of its cuts with the bounds that are known there."""

    def __init__(self, task: Task, engines: Engines | None = None) -> None:
        # A tree that one table or one engine settles is solved as a team whose router has no cut.
        self._task, self._one_table = task, _takes_one_table(task)
        self._team = task.router.depth > 0 or self._one_table
        self._splits = task.router.take(None, task.router.depth) if self._team else task.policy
        depth = max(task.policy.depth - (not self._team), 0)
        self.engines = engines or Engines(task, self._splits, depth)
        self._lines: dict[int, tuple[Line, Floats, Stumped | None]] = {}
        # A tree that can do without its root comes first among equals, as in a pair table.
        self._rootless = self._team or (depth in (1, 2) and task.ceiling is None)
        self._cuts, self._ai_tier = self._splits.cuts + self._rootless, ai_tier(task)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._task,)

    def identity(self) -> tuple[Any, ...]:
        return "table" if self._one_table else "roots", *self._task.identity()

    def subproblems(self) -> Iterator[Subproblem]:
        admitted = admits_ai_alone(self._task)
        if self._rootless and admitted:
            yield Subproblem(0.0, (NO_ROUTER,), 1 / self._cuts)
        if self._team or (admitted and self._splits.depth):
            for column, levels in enumerate(self._splits.levels.tolist()):
                yield Subproblem(0.0, (column,), (levels - 1) / self._cuts)

    def halves(self, subproblem: Subproblem) -> list[Subproblem]:
        column, *span = subproblem.spec
        if not span or span[LOW] == span[HIGH] or self.engines.move_seconds:
            return [subproblem]
        middle = (span[LOW] + span[HIGH]) // 2
        parts = (span[LOW], middle), (middle + 1, span[HIGH])
        return [
            Subproblem(subproblem.lower_bound, (column, *ends, *span[2:]), subproblem.share / 2)
            for ends in parts
        ]

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        task, engines, (column, *span) = self._task, self.engines, subproblem.spec
        engines.mine(stop)  # made before the clock starts
        line, whole, stumped = self._line(column)
        stack = np.empty(STACK)
        stack[0, :BOUND] = span or whole[:BOUND]
        best = best if self._team else [best[self._ai_tier]]
        losses = np.array([team.loss for team in best])
        positions = np.array([team.position[0] if team.position else -1 for team in best])
        per_cut = engines.solve_seconds + task.cases * engines.move_seconds / len(line.ends)
        budget = chosen("step", min(math.ceil(_BATCH / per_cut), _MOST_CUTS))
        listing = task.ceiling is not None

        teams, height = list(stumped.without_ai(best)) if stumped and not span else [], -1
        # An engine that follows the cut must repay its first move before it gives way.
        for _ in steps_within(max(seconds, 2 * task.cases * engines.move_seconds)):
            if not height or stop[0]:
                break
            found = np.full((2 * budget + 1 if listing else len(best), 5), np.inf)
            bar = Bar(losses, positions, found, 0.0, listing)
            try:
                height, better = self._advance(line, stumped, bar, stack, height, budget, stop)
            except Stopped:  # before a team's subtrees were worked out
                return teams, [subproblem]
            teams += better
        if height < 0:
            return teams, [subproblem]
        if not height:
            return teams, []
        if self._cuts <= _KEPT_CUTS:
            self._lines[column] = line, whole, stumped
        lines.narrow(self._with_known(line), bar, stack[:height], task.penalty)
        return teams, [
            Subproblem(
                left[BOUND], (column, *left[:BOUND]), (left[HIGH] - left[LOW] + 1) / self._cuts
            )
            for left in stack[:height].tolist()
            if left[LOW] <= left[HIGH]
        ]

    def _advance(
        self,
        line: Line,
        stumped: Stumped | None,
        bar: Bar,
        stack: Floats,
        height: int,
        budget: int,
        stop: Stop,
    ) -> tuple[int, list[Incumbent]]:
        """Solve some cuts; return how many spans remain, and the teams that beat the bar."""
        height = self._solve_cuts(self.engines.mine(stop), line, bar, stack, height, budget)
        rows = bar.found[bar.found[:, 0] < math.inf].tolist()
        return height, [team for row in rows for team in self._teams(line, stumped, *row)]

    def _solve_cuts(
        self, sides: Any, line: Line, bar: Bar, stack: Floats, height: int, budget: int
    ) -> int:
        line = self._with_known(line)
        height = lines.search_line(sides, line, bar, stack, height, budget)
        if len(line.known) and self._known and not sides.stop[0]:
            self._known.learn(line)
        return height

    def _with_known(self, line: Line) -> Line:
        known = None if line.column == NO_ROUTER else self._known
        return line._replace(known=known.along(line.column)) if known else line

    @cached_property
    def _known(self) -> KnownBounds | None:
        if not self.engines.shares_bounds:
            return None
        known = KnownBounds(self.engines.task, self._splits)
        known.count(every_row(self._task.cases))
        return known

    def _line(self, column: int) -> tuple[Line, Floats, Stumped | None]:
        """A column's line, the span of all its cuts, and its routers."""
        if column in self._lines:
            return self._lines[column]
        task, engines, span = self._task, self.engines, np.empty(STACK[1])
        if column == NO_ROUTER:
            tier = self._ai_tier if self._team else 0  # a tree alone has only its own tier's bar
            return *whole_line(every_row(task.cases), task.penalty, tier), None
        order, ranked = (by_column[column] for by_column in engines.sorted_roots[:2])
        levels = stride = int(self._splits.levels[column])
        if engines.move_seconds:
            jump = 3 * engines.solve_seconds / (task.cases * engines.move_seconds)
            # Each jump is travelled twice, which only a long one can repay.
            stride = int(levels * min(jump, 1)) * (levels * jump >= _SHORTEST_JUMP)
        line = line_of(column, self._splits.codes[column], order, levels, stride)
        line = line._replace(grain=task.grain)
        last = lines.prepare(line, ranked, engines.task.reach, task.min_leaf, span)
        if not self._team:
            return line, span, None
        stumped = Stumped(task, line, last, int(span[LOW]), int(span[HIGH]))
        return stumped.line, span, stumped

    def _teams(
        self, line: Line, stumped: Stumped | None, loss: float, *found: float
    ) -> list[Incumbent]:
        cut, side, *roots = map(int, found)
        listing, code = self._task.ceiling is not None, int(line.cut_codes[cut])
        position = (lines.position_of(line.column, code, side),)

        def plan(side: int) -> Plan:
            rows = lines.parts_at(line, cut)[side]
            return None if listing else self.engines.plan(roots[side], rows)

        if not self._team and line.column != NO_ROUTER:
            below = plan(LEFT), plan(RIGHT)
            return [Incumbent(loss, position, self._ai_tier, AI, (line.column, code, *below))]
        policy = plan(side)
        if stumped is None:
            return [Incumbent(loss, position, self._ai_tier, AI, policy)]
        return [team._replace(policy=policy) for team in stumped.with_ai(cut, side, loss)]


def _takes_one_table(task: Task) -> bool:
    if task.kept_order and not task.router.depth:  # only an engine keeps it at the root
        return task.policy.depth <= 2
    if task.router.depth or task.policy.depth != 2 or task.ceiling is not None:
        return False
    return costs_of(task).one_table(Shape.of(task.policy)) is not None


def best_tree(task: Task, stop: Stop) -> Incumbent:
    """The best policy of a task without a router, on this thread."""
    queue, job = NodeQueue([Incumbent(math.inf)]), Roots(task)
    queue.add(constant_teams(task), job.subproblems())
    finish(job, queue, stop)
    return queue.best[0]
