"""The search for a deep tree that gets few cases wrong: it counts only the hard cases.

Leaving cases out can only lower a tree's loss, so bounds found without them hold with them. A tree
that wins is tried on all cases, and some of those that it gets wrong are counted from then on.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.work import Findings, Incumbent, Plan, Stop, Subproblem
from lcp_mip.solvers.search.engines import Engines
from lcp_mip.solvers.search.kernels import lines
from lcp_mip.solvers.search.kernels.lines import HIGH, Bar, Line
from lcp_mip.solvers.search.kernels.recursion import Recursion
from lcp_mip.solvers.search.kernels.sums import Rows, every_row
from lcp_mip.solvers.search.known import KnownBounds
from lcp_mip.solvers.search.plans import completed, leaves_of, loss_of, sides_of
from lcp_mip.solvers.search.roots import Roots
from lcp_mip.solvers.search.routing import Stumped
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.steering import chosen

_FEWEST_NEW, _NEW_SHARE = 16, 0.1  # cases that a wrong tree adds, and of those counted so far
_HARD_AT_LEAST, _HARD_PER_ERROR = 250, 3  # how many cases end up counted, about
_WORTH_LEAVING_OUT = 1 / 3  # the most of the cases that may be hard
_NO_BOUNDS = 0.0, -math.inf, 0.0, -math.inf  # of a span


def hard_share(engines: Engines, loss: float) -> float:
    """About what share of the cases a search counts to prove a tree of this loss: 1 if all."""
    task = engines.task
    if task.router.depth or not engines.shares_bounds:
        return 1.0
    hard = _HARD_AT_LEAST + _HARD_PER_ERROR * task.errors(loss)
    share = hard / task.units.contested
    worth_it = chosen("hard_cases", share <= _WORTH_LEAVING_OUT)
    return min(share, _WORTH_LEAVING_OUT) if worth_it else 1.0


class HardCases(Roots):
    """Has the subproblems of `Roots`. Its trees depend on its course until they are `settled`."""

    def __init__(self, task: Task, engines: Engines | None = None) -> None:
        super().__init__(task, engines)
        self._known: KnownBounds = KnownBounds(self.engines.task, self._splits)

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        column, *span = subproblem.spec
        if span:  # its bounds may rest on cases that another process counted
            subproblem = subproblem._replace(spec=(column, *span[: HIGH + 1], *_NO_BOUNDS))
        return super().run(subproblem, best, seconds, stop)

    def settled(self, team: Incumbent, stop: Stop) -> Incumbent:
        """An optimal team, with subtrees that depend on its root alone."""
        if team.position < (0,):  # a constant team or a narrow search's, which is reproducible
            return team
        plan = team.policy
        yes, no = sides_of(plan, self._task, every_row(self._task.cases))
        with suppress(Stopped):
            plan = *plan[:2], self._afresh(plan[2], yes, stop), self._afresh(plan[3], no, stop)
        return team._replace(policy=plan)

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
        engine = self.engines.mine(stop)._replace(counted=self._known.counted.copy())
        before = stack.copy()
        trial = bar._replace(loss=bar.loss.copy(), position=bar.position.copy())
        left = self._solve_cuts(engine, line, trial, stack, height, 1)
        loss, cut, _, *losses = bar.found[0].tolist()
        if loss == math.inf:
            return left, []
        sides = zip(lines.parts_at(line, int(cut)), losses, strict=True)
        plans, wrong = zip(*(self._tried(engine, *side) for side in sides), strict=True)
        if any(map(len, wrong)):
            self._known.count(np.concatenate(wrong))
            stack[:] = before
            return abs(height), []
        bar.loss[:], bar.position[:] = trial.loss, trial.position
        policy = line.column, int(line.cut_codes[int(cut)]), *plans
        return left, [Incumbent(loss, (int(bar.position[0]),), self._ai_tier, AI, policy)]

    def _afresh(self, best: Plan, rows: Rows, stop: Stop) -> Plan:
        """A subtree as good as the best one on these rows, found with no case counted at first."""
        task = self.engines.task
        loss = loss_of(completed(best, task, rows, task.policy.depth - 1), task, rows)
        engine = self.engines.fresh(stop)._replace(counted=np.zeros(task.cases, np.bool_))
        while True:
            plan, wrong = self._tried(engine, rows, loss)
            if not len(wrong):
                return plan
            engine.counted[wrong] = True

    def _tried(self, engine: Recursion, rows: Rows, loss: float) -> tuple[Plan, Rows]:
        """A subtree of this loss on the counted rows, and some other rows that it gets wrong."""
        task, counted = self.engines.task, engine.counted.take(rows)
        plan = self.engines.recalled(engine, rows, loss)
        plan = completed(plan, task, rows.compress(counted), engine.depth)
        leaves = leaves_of(plan, task, rows.compress(~counted))
        wrong = np.concatenate([own[task.units.loss[own, action] > 0] for action, own in leaves])
        most = max(chosen("new_hard_cases", _FEWEST_NEW), int(_NEW_SHARE * engine.counted.sum()))
        return plan, wrong[:: len(wrong) // most + 1]
