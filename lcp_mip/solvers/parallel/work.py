"""Units of work, what they find, and the board on which a search keeps both."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Plan = Any  # see plans.py
Stop = NDArray[np.int64]
SLICE = 0.02  # seconds of work on a unit before the most promising one is chosen anew


class Incumbent(NamedTuple):
    """A team. Among equal losses the lowest `position` wins, whichever was found first."""

    loss: float
    position: tuple[Any, ...] = ()
    tier: int = 0
    router: Plan = None
    policy: Plan = None


class Subproblem(NamedTuple):
    """A part of the class: its `share` of the whole, in which no loss is below `floor`."""

    floor: float
    spec: tuple[Any, ...]
    share: float


Outcome = tuple[list[Incumbent], list[Subproblem]]


class Job(Protocol):
    """A search cut into units. Threads, checkpoints and clusters all schedule these."""

    def identity(self) -> tuple[Any, ...]:
        """Arrays and plain values that tell this search from any other over the same codes."""
        ...

    def units(self) -> Iterable[Subproblem]: ...

    def run(
        self, unit: Subproblem, best: Sequence[Incumbent], seconds: float, stop: Stop
    ) -> Outcome:
        """Work for about `seconds`; return teams that beat `best`, and what is left of the unit."""
        ...

    def halves(self, unit: Subproblem) -> list[Subproblem]:
        """The unit in two parts for idle workers, or whole if that would not pay."""
        ...


@dataclass
class NodeQueue:
    """The best team of each tier, and the units that could still hold a better one.

    A `listing` board keeps every find in `listed` and leaves `best`, its ceiling, where it is.
    """

    best: list[Incumbent]
    listing: bool = False
    listed: dict[tuple[Plan, Plan], Incumbent] = field(default_factory=dict)
    waiting: list[Subproblem] = field(default_factory=list)
    running: set[Subproblem] = field(default_factory=set)

    def add(self, finds: Iterable[Incumbent], units: Iterable[Subproblem] = ()) -> None:
        for find in finds:
            if not self.listing:
                for tier in range(find.tier, len(self.best)):
                    self.best[tier] = min(self.best[tier], find, key=lambda other: other[:2])
            elif not find.tier and find.loss < self.listed.get(find[3:], self.best[0]).loss:
                self.listed[find[3:]] = find
        for unit in units:
            heapq.heappush(self.waiting, unit)

    def take(self) -> Subproblem | None:
        """The most promising unit, which counts as running until it is `finished`."""
        if self.waiting and self.waiting[0].floor > self.best[0].loss:
            self.waiting.clear()
        if not self.waiting:
            return None
        self.running.add(unit := heapq.heappop(self.waiting))
        return unit

    def divide(self, job: Job) -> bool:
        """Halve the waiting units, and say whether that made more."""
        units, self.waiting = self.waiting, []
        self.add((), (half for unit in units for half in job.halves(unit)))
        return len(self.waiting) > len(units)

    def finished(self, unit: Subproblem, outcome: Outcome) -> None:
        self.running.remove(unit)
        self.add(*outcome)

    @property
    def open(self) -> list[Subproblem]:
        return [unit for unit in (*self.waiting, *self.running) if unit.floor <= self.best[0].loss]

    @property
    def done(self) -> float:
        """The share of the class that is settled."""
        return max(0.0, 1 - sum(unit.share for unit in self.open))

    def floor(self, tier: int = 0) -> float:
        """No team of the tier has a lower loss."""
        return min(self.best[tier].loss, min((unit.floor for unit in self.open), default=math.inf))


def finish(job: Job, board: NodeQueue, stop: Stop) -> None:
    """Run the board's units on this thread, until none is left or the run stops."""
    while not stop[0] and (unit := board.take()):
        board.finished(unit, job.run(unit, board.best, SLICE, stop))
