"""Subproblems, the teams that they find, and the queue that keeps both."""

import heapq
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lcp_mip.solvers.steering import chosen

Plan = Any  # see plans.py
Stop = NDArray[np.int64]
SLICE = 0.02  # seconds of work on a subproblem before the most promising one is chosen anew


class Incumbent(NamedTuple):
    """A team. Among equal losses the lowest `position` wins, whichever was found first."""

    loss: float
    position: tuple[Any, ...] = ()
    tier: int = 0
    router: Plan = None
    policy: Plan = None


class Subproblem(NamedTuple):
    """A part of the class: its `share` of the whole, in which no loss is below `lower_bound`."""

    lower_bound: float
    spec: tuple[Any, ...]
    share: float


Findings = tuple[list[Incumbent], list[Subproblem]]


class Job(Protocol):
    """A search cut into subproblems. Threads, checkpoints and clusters all schedule these."""

    def identity(self) -> tuple[Any, ...]:
        """Arrays and plain values that tell this search from any other over the same codes."""
        ...

    def subproblems(self) -> Iterable[Subproblem]: ...

    def run(
        self, subproblem: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Findings:
        """Work for about `seconds`; return teams that beat `best`, and the parts still open."""
        ...

    def halves(self, subproblem: Subproblem) -> list[Subproblem]:
        """The subproblem in two parts for idle workers, or whole if that would not pay."""
        return [subproblem]


@dataclass
class NodeQueue:
    """The best team of each tier, and the subproblems that could still hold a better one.

    A `listing` queue keeps every team in `listed` and leaves `best`, its ceiling, where it is.
    No team loses less than `floor`, whatever the subproblems' own bounds.
    """

    best: list[Incumbent]
    listing: bool = False
    listed: dict[tuple[Plan, Plan], Incumbent] = field(default_factory=dict)
    waiting: list[Subproblem] = field(default_factory=list)
    running: set[Subproblem] = field(default_factory=set)
    floor: float = -math.inf

    def add(self, teams: Iterable[Incumbent], subproblems: Iterable[Subproblem] = ()) -> None:
        for team in teams:
            if not self.listing:
                for tier in range(team.tier, len(self.best)):
                    self.best[tier] = min(self.best[tier], team, key=lambda other: other[:2])
            elif not team.tier:
                plans = team.router, team.policy
                if team.loss < self.listed.get(plans, self.best[0]).loss:
                    self.listed[plans] = team
        for subproblem in subproblems:
            heapq.heappush(self.waiting, subproblem)

    def take(self) -> Subproblem | None:
        """The most promising subproblem, which counts as running until it is `finished`."""
        if self.waiting and self.waiting[0].lower_bound > self.best[0].loss:
            self.waiting.clear()
        if not self.waiting:
            return None
        self.running.add(subproblem := heapq.heappop(self.waiting))
        return subproblem

    def divide(self, job: Job) -> bool:
        """Halve the waiting subproblems, and say whether that made more."""
        subproblems, self.waiting = self.waiting, []
        self.add((), (half for subproblem in subproblems for half in job.halves(subproblem)))
        return len(self.waiting) > len(subproblems)

    def finished(self, subproblem: Subproblem, outcome: Findings) -> None:
        self.running.remove(subproblem)
        self.add(*outcome)

    @property
    def open(self) -> list[Subproblem]:
        return [
            subproblem
            for subproblem in (*self.waiting, *self.running)
            if subproblem.lower_bound <= self.best[0].loss
        ]

    @property
    def done(self) -> float:
        """The share of the class that is settled."""
        return max(0.0, 1 - sum(subproblem.share for subproblem in self.open))

    def lower_bound(self, tier: int = 0) -> float:
        """No team of the tier has a lower loss."""
        least = min((subproblem.lower_bound for subproblem in self.open), default=math.inf)
        return min(self.best[tier].loss, max(least, self.floor))


def steps_within(seconds: float) -> Iterator[None]:
    """Yields for a job's first step on a subproblem, and for more while the seconds last."""
    if steps := chosen("steps", 0):
        yield from [None] * steps
        return
    deadline = time.perf_counter() + seconds
    yield
    while time.perf_counter() < deadline:
        yield


def finish(job: Job, queue: NodeQueue, stop: Stop) -> None:
    """Run the queue's subproblems on this thread, until none is left or the run stops."""
    while not stop[0] and (subproblem := queue.take()):
        queue.finished(subproblem, job.run(subproblem, queue.best, SLICE, stop))
