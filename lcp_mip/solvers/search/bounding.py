"""When a long search pauses for a bound from coarse bins, and on which bins.

This reads the clock. It changes no proved team, since it gives only a bound and a seed.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from lcp_mip.solvers.parallel.schedule import Report, Runner
from lcp_mip.solvers.parallel.work import NodeQueue
from lcp_mip.solvers.search.coarse import Coarse, harms_of
from lcp_mip.solvers.search.costs import Shape
from lcp_mip.solvers.search.engines import costs_of
from lcp_mip.solvers.search.plans import policy_of
from lcp_mip.solvers.search.seeds import seeds_of
from lcp_mip.solvers.search.task import Task
from lcp_mip.solvers.steering import chosen

Search = Callable[[Task, Runner, Report], NodeQueue]
_BINS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_FINE_ENOUGH, _TOO_COARSE = 1 / 6, 3 / 4  # the bins' slack, as a share of the best team's loss
_MOST_SHARE = 1 / 3  # of the search's estimated seconds
_UNNOTICED = 1 / 16  # of the time that the search looks like taking
_FORESIGHT = 5  # that time is at most so many times its age: an early share done says little
_ROUGH = 10  # how many times too high an estimate may well be


class Bounding:
    """Raises the floor of a search's queue, where that is cheap or the time limit draws near."""

    def __init__(
        self, task: Task, seconds: float, runner: Runner, report: Report, search: Search
    ) -> None:
        self._task, self._runner, self._report, self._search = task, runner, report, search
        self._began, self._allowed = runner.clock.seconds, runner.clock.remaining or math.inf
        self._slack = sum(harm.on_one_bin() for harm in harms_of(task))
        self._loss, self._tried = float(task.loss.sum(axis=0).min()), 0
        trees = task.router, task.policy
        self._finest = max(own.levels.max(initial=0) for own in trees)
        self._seconds = {}  # by bins, as estimated for all threads
        costs = costs_of(task)._replace(min_leaf=False)
        for bins in _BINS:
            router, policy = (Shape(own.depth, own.levels.clip(0, bins)) for own in trees)
            work = costs.method(router, policy, task.humans, task.room.size > 0, task.by_policy)[1]
            if work <= min(_MOST_SHARE * seconds, _ROUGH * self._allowed * runner.threads):
                self._seconds[bins] = work / runner.threads

    def __call__(self, queue: NodeQueue) -> None:
        bins = chosen("coarse_bins", self._due(queue))
        if not self._tried < bins < self._finest or self._runner.clock.stop[0]:
            return
        coarse = Coarse.of(self._task, bins, self._runner.clock.check)

        def follow(found: NodeQueue) -> None:
            queue.floor = max(queue.floor, found.lower_bound() - coarse.slack)
            if (team := found.best[0]).router is not None and not self._task.kept_order:
                plans = team.router, policy_of(team, coarse.task)
                queue.add(seeds_of(self._task, *map(coarse.refined, plans, (0, 1))))
            self._report(queue)

        codes = coarse.task.router.codes, coarse.task.policy.codes
        follow(found := self._search(coarse.task, replace(self._runner, codes=codes), follow))
        # Only a much better team calls for finer bins.
        self._loss, self._tried = min(self._loss, found.best[0].loss), 2 * bins - 1

    def _due(self, queue: NodeQueue) -> int:
        """The bins to solve now, or 0."""
        loss = min(self._loss, queue.best[0].loss)
        enough = [bins for bins in self._seconds if self._slack <= _FINE_ENOUGH * loss * bins]
        bins = min(enough, default=max(self._seconds, default=0))
        if self._slack >= _TOO_COARSE * loss * bins:
            return 0
        age, seconds = self._runner.clock.seconds - self._began, self._seconds[bins]
        whole = age / done if (done := queue.done) else math.inf
        cheap = seconds <= _UNNOTICED * min(whole, _FORESIGHT * age)
        urgent = age + seconds >= self._allowed / 2 and whole > self._allowed
        return bins if cheap or urgent else 0
