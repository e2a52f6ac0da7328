"""Batches of work on a Dask cluster.

A worker gets the codes once per run, a job's losses once per job, and the best teams with each
batch. It keeps them as results of tasks pinned to it: Dask would drop mere replicas between two
batches, and it frees results when their client goes, even by a kill.
"""

import logging
import pickle
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError
from lcp_mip.solvers.parallel.schedule import LOOK, Batch, Worked, Workers, WorkersLost
from lcp_mip.solvers.parallel.work import Job, Stop, Subproblem
from lcp_mip.solvers.steering import chosen

BATCH_SECONDS = 0.4  # against some milliseconds to send a batch and fetch what it found
_CONNECT_SECONDS = 10
_FAREWELL_SECONDS = 0.3
_COUNT_EVERY = 1.0  # seconds between counts of the workers
_MOST_LOSSES = 5  # of one subproblem, which is then taken to be what kills its workers

_stops: WeakValueDictionary[str, Stop] = WeakValueDictionary()  # on a worker, by job


@contextmanager
def cluster_at(scheduler: Any, clock: Clock) -> Iterator[Callable[[Job], Workers] | None]:
    """Takes an address, a cluster or a client. Yields None if the run stops before it answers."""
    clock.report("connecting to the scheduler")
    client = None
    with suppress(Stopped):
        client = _patiently(lambda: _connected(scheduler), clock)
    if client is None:
        yield None
        return
    cluster, log = _Cluster(client, clock), logging.getLogger("distributed.client")

    def is_news(_: logging.LogRecord) -> bool:
        return not cluster.lost  # after our warning, Dask's own is a page of traceback

    log.addFilter(is_news)
    try:
        yield lambda job: _JobWorkers(cluster, job)
    finally:
        cluster.release()
        if client is not scheduler:
            _briefly(client.close)
        log.removeFilter(is_news)


def _connected(scheduler: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'distributed>=2025.1'") from None
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError("the Dask client must be open, and not asynchronous")
        return scheduler
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"--scheduler needs an address such as tcp://HOST:8786, got {address!r}")
    target = address.strip() if address is scheduler else scheduler  # a cluster knows its TLS keys
    try:
        return Client(target, timeout=chosen("connect", _CONNECT_SECONDS), set_as_default=False)
    except Exception as error:  # whatever listens there may answer anything
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None


class _Cluster:
    """What a run knows of the cluster from one job to the next."""

    def __init__(self, client: Any, clock: Clock) -> None:
        self.client, self.clock, self.lost = client, clock, False
        self.codes: dict[object, _Copies] = {}  # by their place in memory
        self._threads: dict[str, int] = {}
        self._counted = -np.inf
        self._demand: Any = None

    def threads(self) -> dict[str, int]:
        """By worker."""
        if self.lost:
            raise WorkersLost
        if self.client.status != "running":
            self.give_up("Lost the Dask scheduler")
        if time.monotonic() > self._counted + (_COUNT_EVERY if self._threads else LOOK):
            self._threads, self._counted = self.ask(self.client.nthreads), time.monotonic()
        if self._threads:
            self._demand = None
        elif self._demand is None or self._demand.done():
            # An adaptive cluster starts a worker only once some task is waiting for one.
            self._demand = self.client.submit(int, pure=False)
        return self._threads

    def release(self) -> None:
        self.codes.clear()
        self._demand = None

    def recount(self) -> None:
        self._counted = -np.inf

    def ask(self, call: Callable[[], Any]) -> Any:
        try:
            return _patiently(call, self.clock)
        except Stopped:
            raise
        except Exception as error:  # Dask has no one class for a closed connection
            self.give_up(f"Lost the Dask scheduler ({error})")

    def give_up(self, cause: str) -> NoReturn:
        self.lost = True
        warnings.warn(f"{cause}; the search goes on with this machine alone.", stacklevel=1)
        raise WorkersLost


class _Copies:
    """Data that is uploaded once. Each worker fetches it from a peer and keeps it, unpacked."""

    def __init__(self, cluster: _Cluster, data: Any, unpack: Callable[..., Any]) -> None:
        self._cluster, self._data, self._unpack = cluster, data, unpack
        self._uploaded: Any = None
        self._kept: dict[str, Any] = {}

    def on(self, worker: str, *arguments: Any) -> Any:
        client = self._cluster.client
        if _is_gone(self._kept.get(worker)):
            if _is_gone(self._uploaded):
                self._uploaded = self._cluster.ask(self._upload)
            self._kept[worker] = client.submit(
                self._unpack, self._uploaded, *arguments, workers=[worker], pure=False
            )
        return self._kept[worker]

    def _upload(self) -> Any:
        while True:
            try:
                return self._cluster.client.scatter(self._data, hash=False, direct=False)
            except OSError:  # a worker died on receiving it, or none is left to
                self._cluster.clock.check()
                self._cluster.client.nthreads()  # fails if it was the scheduler
                time.sleep(LOOK)


class _Sent(NamedTuple):
    batch: Batch
    worker: str
    task: Any


class _JobWorkers:
    seconds = BATCH_SECONDS

    def __init__(self, cluster: _Cluster, job: Job) -> None:
        self._cluster, self._name = cluster, uuid.uuid4().hex
        self._threads: dict[str, int] = {}
        self._sent: dict[Future[bytes], _Sent] = {}
        self._ended: SimpleQueue[Future[bytes]] = SimpleQueue()
        self._losses: Counter[Subproblem] = Counter()
        self._codes: list[_Copies] = []

        def is_own(buffer: pickle.PickleBuffer) -> bool:
            """Sets the codes aside: the only tables of integers, and the same in a run's jobs."""
            part = np.asarray(buffer)
            if part.ndim != 2 or part.dtype.kind not in "iu":
                return True
            copies = _Copies(cluster, part, _unpack_codes)
            self._codes.append(cluster.codes.setdefault((part.ctypes.data, part.shape), copies))
            return False

        self._job = _Copies(cluster, pickle.dumps(job, 5, buffer_callback=is_own), _unpack_job)
        self._release = version("lcp-mip")

    def slots(self) -> int:
        before, self._threads = self._threads, self._cluster.threads()
        if before is not self._threads:
            for sent in self._sent.values():
                if sent.worker not in self._threads:
                    sent.task.release()  # it would wait for its worker for ever
        if not self._threads:
            self._cluster.clock.report("waiting for Dask workers")
        return sum(self._threads.values())

    def start(self, batch: Batch) -> None:
        chosen("before_batch", lambda _: None)(batch)
        busy = Counter(sent.worker for sent in self._sent.values())
        worker = max(self._threads, key=lambda worker: self._threads[worker] - busy[worker])
        codes = [copies.on(worker) for copies in self._codes]
        job = self._job.on(worker, self._name, self._release, *codes)
        # As bytes, since Dask would look for tasks inside tuples.
        task = self._cluster.client.submit(
            _run, job, pickle.dumps(batch), workers=[worker], pure=False
        )
        answer = _in_background(task.result)
        self._sent[answer] = _Sent(batch, worker, task)
        answer.add_done_callback(self._ended.put)

    def collect(self, timeout: float) -> Worked | None:
        from distributed import KilledWorker

        try:
            answer = self._ended.get(timeout=timeout)
        except Empty:
            return None
        if (sent := self._sent.pop(answer, None)) is None:
            return None
        try:
            return pickle.loads(answer.result())
        except (CancelledError, KilledWorker, OSError):
            return self._lost(sent)
        except Exception as error:
            if self._cluster.client.status != "running":
                return self._lost(sent)
            raise InputError(
                f"the Dask cluster cannot run the search ({type(error).__name__}: {error}); its "
                f"scheduler and workers need lcp-mip {self._release}, and memory for the instance"
            ) from None

    def close(self) -> None:
        if self._sent and not self._cluster.lost:
            _briefly(lambda: self._cluster.client.run(_halt, self._name, on_error="ignore"))
        while self._sent:
            self._sent.popitem()[1].task.release()
        del self._job, self._codes

    def _lost(self, sent: _Sent) -> Worked:
        subproblems = sent.batch.subproblems
        self._losses[subproblems[0]] += 1
        if self._losses[subproblems[0]] > _MOST_LOSSES:
            self._cluster.give_up("The Dask workers keep dying, perhaps for lack of memory")
        self._cluster.recount()
        return Worked(subproblems, [], subproblems, 0)


def _is_gone(task: Any) -> bool:
    return task is None or task.status in ("cancelled", "lost", "error")


def _in_background(call: Callable[[], Any]) -> Future[Any]:
    """On a daemon thread, so that a cluster that never answers cannot hold up the exit."""
    answer: Future[Any] = Future()

    def work() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return answer


def _patiently(call: Callable[[], Any], clock: Clock) -> Any:
    """Waits for a call to the cluster, but not past the time limit or Ctrl-C."""
    answer = _in_background(call)
    while not wait([answer], LOOK).done:
        clock.check()
    return answer.result()


def _briefly(call: Callable[[], Any]) -> None:
    wait([_in_background(call)], _FAREWELL_SECONDS)


# The rest runs on the workers.


class _Held:
    """No tuple, so that Dask does not look inside."""

    def __init__(self, job: Job, name: str) -> None:
        self.job, self.stop = job, _stops.setdefault(name, np.zeros(1, np.int64))


def _unpack_codes(codes: NDArray[Any]) -> NDArray[Any]:
    return np.require(codes, requirements=["C", "A", "W"])  # what the kernels were compiled for


def _unpack_job(pickled: bytes, name: str, release: str, *codes: NDArray[Any]) -> _Held:
    if version("lcp-mip") != release:
        raise ImportError(f"a worker has lcp-mip {version('lcp-mip')}")
    return _Held(pickle.loads(pickled, buffers=codes), name)


def _run(held: _Held, batch: bytes) -> bytes:
    return pickle.dumps(pickle.loads(batch).run(held.job, held.stop))


def _halt(name: str) -> None:
    if (stop := _stops.get(name)) is not None:
        stop[0] = 1
