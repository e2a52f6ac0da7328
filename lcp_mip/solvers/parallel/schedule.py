"""Running a job's subproblems on threads or a cluster, with progress and checkpoints."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.solvers.parallel.work import SLICE, Incumbent, Job, NodeQueue, Stop, Subproblem, finish
from lcp_mip.solvers.steering import chosen

LOOK = 0.1  # seconds between reports, and at most between looks at the stop flag
_GRACE = 0.1  # seconds for stopped threads to hand in what they found
_WORTH_THREADS = 0.003  # estimated seconds of a job
_ALONE = 20  # times that, before one thread is worth starting to keep this one free for reports
_WORTH_A_CLUSTER = 1.0
Report = Callable[[NodeQueue], Any]


class Worked(NamedTuple):
    """What became of a batch's `subproblems`, in so many `turns` of the job."""

    subproblems: list[Subproblem]
    teams: list[Incumbent]
    left: list[Subproblem]
    turns: int


class Batch(NamedTuple):
    """What a worker is handed: some subproblems, the teams to beat, and about how long to work."""

    subproblems: list[Subproblem]
    best: list[Incumbent]
    listing: bool
    seconds: float

    def run(self, job: Job, stop: Stop) -> Worked:
        queue, turns = NodeQueue(list(self.best), self.listing), 0
        queue.add((), self.subproblems)
        last_start = time.perf_counter() + self.seconds / 2
        while not stop[0] and (subproblem := queue.take()):
            queue.finished(subproblem, job.run(subproblem, queue.best, self.seconds, stop))
            turns += 1
            if time.perf_counter() > last_start:
                break
        better = [new for new, old in zip(queue.best, self.best, strict=True) if new is not old]
        return Worked(self.subproblems, [*better, *queue.listed.values()], queue.waiting, turns)


class Workers(Protocol):
    """Runs the batches of one job, each for about `seconds`."""

    seconds: float

    def slots(self) -> int:
        """How many batches to keep under way."""
        ...

    def start(self, batch: Batch) -> None: ...

    def collect(self, timeout: float) -> Worked | None:
        """The next batch to end within the timeout."""

    def close(self) -> None:
        """Ends the batches under way. Some may still be collected."""


class WorkersLost(Exception):
    """The cluster is gone, so the run goes on here."""


class Journal(Protocol):
    """Keeps the queues of a run's searches."""

    def resume(self, job: Job, queue: NodeQueue, codes: tuple[Any, ...]) -> None:
        """Follow this queue, and take it as far along as an earlier run did."""

    def save(self) -> None:
        """Write the queues down, if that is due."""


class Threads:
    """Daemons, so that a stopped run need not wait for one that is still sorting vast codes."""

    seconds = SLICE

    def __init__(self, job: Job, count: int, stop: Stop) -> None:
        self._job, self._stop = job, stop
        self._batches: SimpleQueue[Batch | None] = SimpleQueue()
        self._ended: SimpleQueue[Worked | BaseException] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def slots(self) -> int:
        return len(self._threads)

    def start(self, batch: Batch) -> None:
        self._batches.put(batch)

    def collect(self, timeout: float) -> Worked | None:
        try:
            ended = self._ended.get(timeout=timeout)
        except Empty:
            return None
        if isinstance(ended, BaseException):
            raise ended
        return ended

    def close(self) -> None:
        deadline = time.perf_counter() + _GRACE
        for _ in self._threads:
            self._batches.put(None)
        for thread in self._threads:
            thread.join(max(deadline - time.perf_counter(), 0))

    def _work(self) -> None:
        while batch := self._batches.get():
            try:
                self._ended.put(batch.run(self._job, self._stop))
            except BaseException as error:
                self._ended.put(error)


def _nothing(_: NodeQueue) -> None:
    pass


@dataclass(frozen=True)
class Runner:
    clock: Clock
    threads: int = 1
    cluster: Callable[[Job], Workers] | None = None
    journal: Journal | None = None
    codes: tuple[Any, ...] = ()  # for the journal: its jobs' codes, if they are not the setup's
    aside: Report = _nothing  # other work, at the start and after each report; the workers wait

    def run(
        self, job: Job, queue: NodeQueue, seconds: float, report: Report, *, in_python: bool = False
    ) -> None:
        """Work on a job of some estimated seconds, until no subproblem is open or the run stops.

        A job that works mostly `in_python` gains nothing from a second thread.
        """
        stop = self.clock.stop
        queue.add((), job.subproblems())
        if self.journal:
            self.journal.resume(job, queue, self.codes)
        if stop[0] or not queue.open:
            return
        if self.cluster and (not in_python or chosen("share_work", seconds > _WORTH_A_CLUSTER)):
            with suppress(WorkersLost):
                self._share(job, queue, self.cluster(job), report)
                return
        threads = 1 if in_python else self.threads
        if chosen("share_work", seconds > _WORTH_THREADS * (1 if threads > 1 else _ALONE)):
            self._share(job, queue, chosen("workers", Threads)(job, threads, stop), report)
        else:
            finish(job, queue, stop)
        if self.journal:
            self.journal.save()

    def _share(self, job: Job, queue: NodeQueue, workers: Workers, report: Report) -> None:
        clock, due = self.clock, self.clock.seconds + LOOK
        busy, size = 0, 1
        try:
            self.aside(queue)
            while not clock.stop[0]:
                slots = workers.slots()
                for batch in _batches(job, queue, slots - busy, slots, size, workers.seconds):
                    workers.start(batch)
                    busy += 1
                if not busy and not queue.waiting:
                    break
                if worked := workers.collect(LOOK):
                    _enter(worked, queue)
                    busy, size = busy - 1, max(2 * worked.turns, 1)
                if slots and (now := clock.seconds) > due:
                    report(queue)
                    due = now + max(LOOK, 20 * (clock.seconds - now))  # it reads every subproblem
                    self.aside(queue)
                if self.journal:
                    self.journal.save()
        except Stopped:
            pass
        except WorkersLost:
            queue.add((), queue.running)
            queue.running.clear()
            raise
        except BaseException:
            clock.halt("interrupted")  # or the other workers would carry on
            raise
        finally:
            workers.close()
        while worked := workers.collect(0):
            _enter(worked, queue)


def _batches(
    job: Job, queue: NodeQueue, idle: int, slots: int, size: int, seconds: float
) -> list[Batch]:
    """The most promising subproblems, dealt in turn to the idle slots, at most `size` to each."""
    while len(queue.waiting) < idle and queue.divide(job):
        pass
    if len(queue.waiting) < idle:
        seconds = SLICE  # what a subproblem leaves can be divided, so have it back soon
    size = min(size, 1 + len(queue.waiting) // (2 * max(slots, 1)))
    subproblems = [subproblem for _ in range(idle * size) if (subproblem := queue.take())]
    return [
        Batch(subproblems[slot::idle], list(queue.best), queue.listing, seconds)
        for slot in range(min(idle, len(subproblems)))
    ]


def _enter(worked: Worked, queue: NodeQueue) -> None:
    queue.running.difference_update(worked.subproblems)
    queue.add(worked.teams, worked.left)
