"""The path MIP: price the rows, fix what the prices rule out, and let HiGHS solve the rest."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from lcp_mip.core.errors import InternalError
from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Plan
from lcp_mip.solvers.path.blocks import Block, Blocks, Columns
from lcp_mip.solvers.path.prices import Known, Planes, Priced, Relaxation
from lcp_mip.solvers.problem import Problem, Solution
from lcp_mip.solvers.search.plans import policy_of, tree_of
from lcp_mip.solvers.search.roots import best_tree
from lcp_mip.solvers.search.routing import constant_teams
from lcp_mip.solvers.search.search import estimate, progress, search, smaller_depths
from lcp_mip.solvers.search.task import Task

_MOST_ROUNDS = 300
_SETTLED = 0.25  # typical losses of one case: prices that could gain no more are good enough
_WIDENING = 3.0
_COSTLY = 0.2  # estimated seconds of a search, from which rounds on known routers pay
_RECENT_ROUTERS = 4
_MODEL_COLUMNS = 150  # blocks past these stay out of the model: probing has shown them no better


def solve_path(problem: Problem, runner: Runner, *, any_team: bool = False) -> Solution:
    """With `any_team`, the first feasible team will do."""
    return _Path(problem, runner, any_team).solve()


class _Path:
    """Losses here are the problem's. `_floor` is below that of every team better than `_best`."""

    def __init__(self, problem: Problem, runner: Runner, any_team: bool) -> None:
        self._problem, self._runner, self._any_team = problem, runner, any_team
        self._clock, self._stop = runner.clock, runner.clock.stop
        self._relaxation = Relaxation.of(problem)
        self._best, self._floor = Incumbent(math.inf), 0.0
        self._routers: list[Plan] = []  # those that won a round, latest last

    def solve(self) -> Solution:
        relaxation = self._relaxation
        blocks: Iterator[Block] = iter(())
        priced = relaxation.at(np.zeros(len(relaxation.priced)))
        if relaxation.priced:
            self._planes = Planes(relaxation)
            for find in constant_teams(priced.task):
                if not find.tier:
                    self._learn(find.router, find.policy)
            priced = self._price(priced, priced.task.router.depth, priced.task.policy.depth)
            blocks = self._close_gap(priced)
        else:
            report = progress(self._problem, priced.quantum, self._runner, "searching")
            board = search(priced.task, self._runner, report)
            if (find := board.best[0]).router is not None:
                self._offer(relaxation.known(find.router, policy_of(find, priced.task)))
            self._floor = priced.floor(board.floor()) if board.open else math.inf
        if self._best.router is None:
            infeasible = self._floor >= relaxation.worst_loss
            return Solution(None, -math.inf, -math.inf if infeasible else -self._floor, infeasible)
        proved = self._floor >= self._best.loss and not self._drowned
        if proved and not self._any_team and not self._stop[0]:
            self._confirm(blocks)
        trees = tree_of(self._best.router), tree_of(self._best.policy)
        return Solution(trees, -self._best.loss, -min(self._floor, self._best.loss), proved)

    @property
    def _over(self) -> bool:
        settled = self._floor >= min(self._best.loss, self._relaxation.worst_loss)
        enough = self._best.router is not None and (self._any_team or self._drowned)
        return bool(settled or enough or self._stop[0])

    @property
    def _drowned(self) -> bool:
        """Whether the caller will solve a milder problem instead, in which sums are accurate."""
        return (
            self._problem.clipped(tree_of(self._best.router), tree_of(self._best.policy))
            is not None
        )

    def _offer(self, team: Known) -> None:
        if (team.excess <= 0).all() and team.loss < self._best.loss:
            self._best = Incumbent(team.loss, (0,), 0, team.router, team.policy)

    def _learn(self, router: Plan, policy: Plan) -> None:
        self._planes.add(team := self._relaxation.known(router, policy))
        self._offer(team)

    def _report(self, phase: str) -> Callable[[NodeQueue], None]:
        def report(board: NodeQueue) -> None:
            best = None if self._best.router is None else self._problem.objective(-self._best.loss)
            bound = self._problem.objective(-self._floor)
            self._clock.report(phase, done=board.done, best=best, bound=bound)

        return report

    def _price(self, priced: Priced, router: int, policy: int) -> Priced:
        """The task at the best prices for trees of these depths. Smaller trees go first."""
        full = (router, policy) == (priced.task.router.depth, priced.task.policy.depth)
        costly = estimate(priced.task.at_depths(router, policy))[1] > _COSTLY
        if costly and max(router, policy) > 1:
            self._price(priced, *smaller_depths(router, policy))
        best, highest = priced, -math.inf
        for turn in range(_MOST_ROUNDS):
            cap = math.inf
            if turn or (costly and self._routers):
                priced, cap = self._next_prices(policy if costly else None)
            if self._over or cap <= highest + _SETTLED * self._relaxation.typical_loss:
                break
            task = priced.task.at_depths(router, policy)
            board = search(task, self._runner, self._report(f"pricing, round {turn + 1}"))
            if (floor := priced.floor(board.floor())) > highest:
                best, highest = priced, floor
            self._floor = max(self._floor, floor) if full else self._floor
            if (find := board.best[0]).router is None or highest >= self._relaxation.worst_loss:
                break
            self._learn(find.router, policy_of(find, task))
            self._routers = [*(r for r in self._routers if r != find.router), find.router]
        if not full and not self._over:  # a good feasible team, in case time runs out later
            smaller = best._replace(task=best.task.at_depths(router, policy))
            self._probe_known(smaller, highest)
        return best

    def _next_prices(self, depth: int | None) -> tuple[Priced, float]:
        """The next task, and a cap on any prices' floor. With a depth, known routers go first."""
        for _ in range(_MOST_ROUNDS):
            prices, held = self._planes.next_prices()
            priced, cap = self._relaxation.at(prices), self._planes.cap(prices)
            if depth is None or self._over or cap > self._relaxation.worst_loss:
                break
            for router in self._routers[-_RECENT_ROUTERS:]:
                self._learn(router, _best_policy(priced.task, router, depth, self._runner))
            if (
                not held
                and self._planes.cap(prices) >= cap - _SETTLED * self._relaxation.typical_loss
            ):
                break
        return priced, math.inf if held else self._planes.cap(prices)

    def _levels(self, floor: float) -> Iterator[float]:
        """Rising losses up to which teams are listed, ending with the best team's."""
        gap = self._relaxation.typical_loss * max(1.0, math.sqrt(self._problem.cases) / 32)
        while (last := min(self._best.loss, self._relaxation.worst_loss)) > floor + 2 * gap:
            yield floor + gap
            gap *= _WIDENING
        yield last

    def _probe(self, priced: Priced, routers: Sequence[Incumbent], level: float) -> NodeQueue:
        board, report = NodeQueue([self._best]), self._report("probing blocks")

        def follow(board: NodeQueue) -> None:
            self._best = board.best[0]
            report(board)

        seconds = estimate(priced.task.at_depths(0, priced.task.policy.depth))[1] + 0.003
        job = Blocks(self._relaxation, priced, routers, level)
        self._runner.run(job, board, seconds * len(routers), follow, in_python=True)
        self._best = board.best[0]
        return board

    def _probe_known(self, priced: Priced, floor: float) -> None:
        routers = [Incumbent(0.0, router=router) for router in self._routers[-_RECENT_ROUTERS:]]
        for level, _ in zip(self._levels(floor), range(4), strict=False):
            if routers and not self._over and self._best.loss > floor:
                self._probe(priced, routers, level)
            if self._best.loss <= level * (1 + 1e-12):
                break

    def _close_gap(self, priced: Priced) -> Iterator[Block]:
        """Lists and probes ever more routers, until none is left that could be better.

        Returns the best routers' blocks that survive fixing, to be built on demand.
        """
        routers: list[Incumbent] = []
        if not self._over:
            self._probe_known(priced, self._floor)
        floor, listed = self._floor, -math.inf
        for level in self._levels(floor):
            if self._over:
                break
            if level > listed:  # stump routers are few, so one search can serve several levels
                ahead = _WIDENING**2 if priced.task.router.depth < 2 else 1
                listed = max(level, min(floor + ahead * (level - floor), self._best.loss))
                routers = self._listed(priced, listed)
            if self._stop[0]:
                break
            board = self._probe(priced, routers, level)
            self._floor = max(self._floor, min(level, board.floor()))
        if self._stop[0]:
            return iter(())
        ceiling, blocks = priced.ceiling(self._best.loss), Blocks(self._relaxation, priced)
        surviving = [find.router for find in routers if find.loss < ceiling][:_RECENT_ROUTERS]
        return chain.from_iterable(
            blocks.of(r, lambda: self._best.loss, self._stop) for r in surviving
        )

    def _listed(self, priced: Priced, level: float) -> list[Incumbent]:
        task = replace(priced.task, ceiling=priced.ceiling(level))
        if task.router.depth == 0:
            return [f._replace(loss=0.0) for f in constant_teams(task) if not f.tier]
        board = search(task, self._runner, self._report("listing routers"))
        return sorted(board.listed.values(), key=lambda find: (find.loss, repr(find.router)))

    def _confirm(self, surviving: Iterator[Block]) -> None:
        """HiGHS solves the reduced model. Its team is the answer, and must match probing's."""
        from lcp_mip.solvers.path.model import best_team

        relaxation, best = self._relaxation, self._best
        team = relaxation.known(best.router, best.policy)
        sums = np.append(team.loss, team.excess + relaxation.limits)[None]
        whole, nothing = Columns(sums, lambda _: best.policy), Columns(0 * sums, lambda _: None)
        blocks, columns = [Block(best.router, None, 0 * sums[0], whole, nothing)], 0
        for block in surviving:
            if (columns := columns + len(block.yes.sums) + len(block.no.sums)) > _MODEL_COLUMNS:
                break
            blocks.append(block)
        if plans := best_team(blocks, relaxation.limits, relaxation.typical_loss, self._clock):
            answer = relaxation.known(*plans)
            if (answer.excess > 0).any():  # within HiGHS's own tolerance, which is not the user's
                return
            if abs(answer.loss - best.loss) > 1e-6 * relaxation.typical_loss + 1e-12 * best.loss:
                raise InternalError(f"HiGHS's loss is {answer.loss!r}, probing's {best.loss!r}")
            if answer.loss <= best.loss * (1 + 1e-14):
                self._best = Incumbent(answer.loss, (), 0, *plans)


def _best_policy(task: Task, router: Plan, depth: int, runner: Runner) -> Plan:
    rows = np.flatnonzero(task.router.labels(tree_of(router)) == AI)
    alone = task.policy_on(rows, depth)
    return policy_of(best_tree(alone, math.inf, runner.clock.stop), alone)
