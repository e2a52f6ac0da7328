"""The path MIP's steps: price the rows, list what the prices leave, and probe it."""

import hashlib
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from lcp_mip.core.rules import AI
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Plan
from lcp_mip.solvers.path.blocks import Blocks
from lcp_mip.solvers.path.leaves import has_spare_labels, label_shares
from lcp_mip.solvers.path.prices import Known, Planes, Priced, Relaxation
from lcp_mip.solvers.problem import ModelSize, OverBudget, Problem, Solution, larger
from lcp_mip.solvers.search.costs import Shape
from lcp_mip.solvers.search.plans import ai_rows, plan_of, policy_of, router_of, tree_of
from lcp_mip.solvers.search.roots import best_tree
from lcp_mip.solvers.search.routing import constant_teams
from lcp_mip.solvers.search.search import search, smaller_depths, solve_search
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.steering import chosen
from lcp_mip.solvers.work import Work, search_relaxes

_MOST_ROUNDS = 300
_NEGLIGIBLE = 0.25  # typical losses of one case: prices that could gain no more are good enough
_WIDENING = 3.0  # of the gap, from one level to the next
_COSTLY = 0.2  # estimated seconds of a search, from which rounds on known trees pay
_RECENT = 4  # known trees
_TRIAL_LEVELS = 4  # probed under those alone


def solve_path(
    problem: Problem,
    runner: Runner,
    *,
    any_team: bool = False,
    above: float = -math.inf,
    budget: float = math.inf,
) -> Solution:
    """The best feasible team, unless its total is not `above` this; with `any_team`, any one.

    Raises OverBudget rather than probe a level for more than `budget` estimated seconds.
    """
    relaxation = Relaxation(problem)
    if not (relaxation.priced or search_relaxes(problem) or problem.node_use):
        return solve_search(problem, runner)  # one search is the whole proof
    return _Path(relaxation, runner, any_team, -above, budget).solve()


class _Path:
    """Losses here are the problem's. No team better than `_best` loses under `_lower_bound`.

    The *outer* tree is the one that is listed: the router, or `by_policy` the policy.
    """

    def __init__(
        self, relaxation: Relaxation, runner: Runner, any_team: bool, cutoff: float, budget: float
    ) -> None:
        self._relaxation, self._problem = relaxation, relaxation.problem
        self._runner, self._any_team = runner, any_team
        self._clock, self._stop, self._budget = runner.clock, runner.clock.stop, budget
        self._planes, self._negligible = Planes(relaxation), _NEGLIGIBLE * relaxation.typical_loss
        self._best, self._lower_bound = Incumbent(cutoff), 0.0
        self._winners: list[Plan] = []  # the outer trees that won a round, latest last
        self._size: ModelSize | None = None
        self._searched = 0.0

    def solve(self) -> Solution:
        try:
            self._price_and_probe()
        except OverBudget as error:
            error.so_far = self._solution()
            raise
        return self._solution()

    def _solution(self) -> Solution:
        best, size = self._best, larger(self._size, self._planes.size)
        if best.router is None:
            bound = -math.inf if self._settled else -self._lower_bound
            return Solution(None, -math.inf, bound, self._settled, size)
        trees, proved = (tree_of(best.router), tree_of(best.policy)), self._settled
        bound = -min(self._lower_bound, best.loss)
        return Solution(
            trees, -best.loss, bound, proved and not self._inaccurate, size, self._searched
        )

    def _price_and_probe(self) -> None:
        unpriced = self._relaxation.at(np.zeros(len(self._relaxation.priced)))
        for team in constant_teams(unpriced.task):
            if not team.tier:
                self._learn(team.router, team.policy)
        if (start := self._problem.start) and self._problem.is_feasible(*start):
            self._learn(*map(plan_of, start))
        if self._best.router is None and self._problem.rows and has_spare_labels(self._problem):
            shares = label_shares(self._problem)
            self._size = shares.size
            if shares.infeasible:
                self._lower_bound = math.inf
                return
        task = unpriced.task
        self._close_gap(self._price(unpriced, task.router.depth, task.policy.depth))

    @property
    def _settled(self) -> bool:
        return bool(self._lower_bound >= min(self._best.loss, self._relaxation.worst_loss))

    @property
    def _over(self) -> bool:
        enough = self._best.router is not None and (self._any_team or self._inaccurate)
        return bool(self._settled or enough or self._stop[0])

    @property
    def _inaccurate(self) -> bool:
        """Whether huge losses hide the others, so that the caller will clip them and call again."""
        trees = tree_of(self._best.router), tree_of(self._best.policy)
        return self._problem.clipped(*trees) is not None

    def _learn(self, router: Plan, policy: Plan) -> Known:
        team = self._planes.teams[router, policy] = self._relaxation.known(router, policy)
        if team.feasible and (loss := team.loss + team.at_nodes) < self._best.loss:
            self._best = Incumbent(loss, (0,), 0, router, policy)
        return team

    def _report(self, phase: str) -> Callable[[NodeQueue], None]:
        def report(queue: NodeQueue) -> None:
            best = None if self._best.router is None else self._problem.objective(-self._best.loss)
            bound = self._problem.objective(-self._lower_bound)
            self._clock.report(phase, done=queue.done, best=best, bound=bound)

        return report

    def _price(self, priced: Priced, router: int, policy: int) -> Priced:
        """The task at the best prices for trees of these depths. Smaller trees go first."""
        task = priced.task
        full = (router, policy) == (task.router.depth, task.policy.depth)
        # Not the engines' estimate: the prices decide whether `auto` abandons a proof.
        shapes = (Shape(router, task.router.levels), Shape(policy, task.policy.levels))
        count = Work(task.cases, self._problem.actions, task.humans, task.min_leaf)
        costly = chosen("reprice", count.team(*shapes, limits=task.room.size) > _COSTLY)
        if costly and max(router, policy) > 1:
            self._price(priced, *smaller_depths(router, policy))
        best, highest = priced, -math.inf
        for turn in range(_MOST_ROUNDS):
            cap = math.inf
            if turn or (costly and self._winners and priced.prices.size):
                priced, cap = self._next_prices((router, policy) if costly else None)
            if self._over or cap <= highest + self._negligible:
                break
            task = priced.task.at_depths(router, policy)
            queue = search(task, self._runner, self._report(f"pricing, round {turn + 1}"))
            if (lower_bound := priced.lower_bound(queue.lower_bound())) > highest:
                best, highest = priced, lower_bound
            if full:
                self._lower_bound = max(self._lower_bound, lower_bound)
            if (winner := queue.best[0]).router is None or highest >= self._relaxation.worst_loss:
                break
            winner = winner._replace(policy=policy_of(winner, task))
            team, outer = self._learn(winner.router, winner.policy), self._relaxation.outer(winner)
            if full and team.feasible and not (priced.prices.any() or team.at_nodes or queue.open):
                self._lower_bound = math.inf  # the best of all teams keeps the rows
            self._winners = [*(other for other in self._winners if other != outer), outer]
            if not priced.prices.size:  # only the leaf size is relaxed, so no round can differ
                break
        if not full and not self._over:  # a good feasible team, in case time runs out later
            smaller = best._replace(task=best.task.at_depths(router, policy))
            self._probe_known(smaller, highest)
        return best

    def _best_with(self, outer: Plan, task: Task) -> tuple[Plan, Plan]:
        """The task's best team with this outer tree."""
        if self._relaxation.by_policy:
            routing = task.routing(task.policy.labels(tree_of(outer)))
            return router_of(best_tree(routing, self._stop).policy, routing), outer
        alone = task.policy_on(ai_rows(outer, task), task.policy.depth)
        return outer, policy_of(best_tree(alone, self._stop), alone)

    def _next_prices(self, depths: tuple[int, int] | None) -> tuple[Priced, float]:
        """The next task, and a cap on every lower bound. With depths, known trees go first."""
        for _ in range(_MOST_ROUNDS):
            prices, held = self._planes.next_prices()
            priced, cap = self._relaxation.at(prices), self._planes.cap(prices)
            if depths is None or self._over or cap > self._relaxation.worst_loss:
                break
            for outer in self._winners[-_RECENT:]:
                self._learn(*self._best_with(outer, priced.task.at_depths(*depths)))
            if not held and self._planes.cap(prices) >= cap - self._negligible:
                break
        return priced, math.inf if held else self._planes.cap(prices)

    def _levels(self, lower_bound: float) -> Iterator[float]:
        """Rising losses up to which teams are listed, ending with the best team's."""
        gap = self._relaxation.typical_loss * max(1.0, math.sqrt(self._problem.cases) / 32)
        while (last := min(self._best.loss, self._relaxation.worst_loss)) > lower_bound + 2 * gap:
            yield lower_bound + gap
            gap *= _WIDENING
        yield last

    def _probe(self, priced: Priced, listed: Sequence[Incumbent], level: float) -> NodeQueue:
        queue, report = NodeQueue([self._best]), self._report("probing blocks")

        def follow(queue: NodeQueue) -> None:
            self._best = queue.best[0]
            report(queue)

        if self._relaxation.by_policy:
            listed = [team for team in listed if self._problem.is_monotone(tree_of(team.policy))]
        job = Blocks(self._relaxation, priced, listed, level)
        job.require_within(self._budget, self._best.loss, self._stop)
        self._runner.run(job, queue, job.seconds, follow, in_python=True)
        self._best = queue.best[0]
        return queue

    def _probe_known(self, priced: Priced, lower_bound: float) -> None:
        """Looks for a good feasible team under the outer trees that won rounds. Proves nothing."""
        side = "policy" if self._relaxation.by_policy else "router"
        listed = [Incumbent(0.0, **{side: outer}) for outer in self._winners[-_RECENT:]]
        with suppress(OverBudget):
            for level in islice(self._levels(lower_bound), _TRIAL_LEVELS):
                if listed and not self._over and self._best.loss > lower_bound:
                    self._probe(priced, listed, level)
                if self._best.loss <= level * (1 + 1e-12):
                    break

    def _close_gap(self, priced: Priced) -> None:
        """Lists and probes ever more outer trees, until none is left that could be better."""
        for level in self._levels(self._lower_bound):
            if self._over:
                break
            listed = self._listed(priced, level)
            if self._stop[0]:
                break
            queue = self._probe(priced, listed, level)
            self._lower_bound = max(self._lower_bound, min(level, queue.lower_bound()))
            if queue.open and self._best.loss <= level:  # no tree outside the list can win
                self._searched = queue.done

    def _listed(self, priced: Priced, level: float) -> list[Incumbent]:
        """The outer trees that have a team priced under the level, best first."""
        relaxation, outer = self._relaxation, self._relaxation.outer
        # The best humans may take more splits than others, and a row may count those.
        alike = relaxation.alike_humans and not relaxation.node_use[0].any()
        task = replace(priced.task, ceiling=priced.ceiling(level), alike_humans=alike)
        if task.router.depth == 0:
            return [team._replace(loss=0.0) for team in constant_teams(task) if not team.tier]
        phase = "listing policies" if task.by_policy else "listing routers"
        teams = search(task, self._runner, self._report(phase)).listed.values()
        listed: dict[Hashable, Incumbent] = {}
        for team in sorted(teams, key=lambda team: (team.loss, repr(outer(team)))):
            listed.setdefault(self._likeness(outer(team)), team)
        return list(listed.values())

    def _likeness(self, outer: Plan) -> Hashable:
        """Equal for outer trees of which only the best priced need be probed."""
        problem = self._problem
        if not self._relaxation.by_policy:
            return _anonymous(outer) if self._relaxation.alike_humans else outer
        if problem.min_leaf > 1 or problem.node_use or problem.monotone:
            return outer  # its shape counts, as well as its actions
        return hashlib.sha256(problem.policy.labels(tree_of(outer)).tobytes()).digest()


def _anonymous(router: Plan) -> Plan:
    """The router with every human as the first."""
    if isinstance(router, tuple):
        return *router[:2], _anonymous(router[2]), _anonymous(router[3])
    return AI if router == AI else 0
