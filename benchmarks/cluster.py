"""How a search scales on Dask: timed on local workers, or simulated for more than there are cores.

python benchmarks/cluster.py time [CASE] [--workers 1 2]
python benchmarks/cluster.py simulate [CASE] [--workers 1 16 64 256]
"""

import argparse
import heapq
import pickle
import time
from itertools import count
from unittest.mock import patch

from cases import instance

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.reduction.auto import coded
from lcp_mip.reduction.decoding import decoded
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.cluster import BATCH_SECONDS
from lcp_mip.solvers.parallel.schedule import Runner

SENDING = 0.005  # assumed seconds per batch, during which the client can send no other


class Simulation:
    """Workers on a virtual clock, driven by the real scheduler.

    A batch runs here as it is handed out, on its worker's own copy of the job, and is reported
    once the clock has passed its CPU time. So stale bars, each worker's set-up, idle workers and
    the client's own work all count; moving the data does not.
    """

    seconds = BATCH_SECONDS

    def __init__(self, workers):
        self._workers, self._order = workers, count()
        self._offset, self.work, self.batches = -time.thread_time(), 0.0, 0

    @property
    def now(self):
        return time.thread_time() + self._offset

    def __call__(self, job):
        self._pickled, self._jobs, self._stop = pickle.dumps(job), {}, Clock().stop
        self._idle, self._ending = list(range(self._workers)), []
        return self

    def slots(self):
        return self._workers

    def start(self, batch):
        worker, began = self._idle.pop(), time.thread_time()
        if worker not in self._jobs:
            self._jobs[worker] = pickle.loads(self._pickled)
        worked = batch.run(self._jobs[worker], self._stop)
        spent = time.thread_time() - began
        self._offset += SENDING - spent
        self.work, self.batches = self.work + spent, self.batches + 1
        heapq.heappush(self._ending, (self.now + spent, next(self._order), worker, worked))

    def collect(self, timeout):
        if not self._ending:
            return None
        end, _, worker, worked = heapq.heappop(self._ending)
        self._offset += max(end - self.now, 0)
        self._idle.append(worker)
        return worked

    def close(self):
        pass


def simulated(case, options, workers):
    lcp_mip.solve(case, **options, time_limit=3)  # loads the kernels
    with patch("time.perf_counter", time.thread_time):  # batches are as long on a busy machine
        simulation = Simulation(workers)
        setup = coded(case, SolveOptions(**options, threads=1, scheduler="simulated"))
        result = decoded(optimum(setup, Runner(clock := Clock(), cluster=simulation)), clock)
    details = f", {simulation.work:.0f} s of work in {simulation.batches:,} batches"
    return result, simulation.now, details


def timed(case, options, workers):
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    no_fixed_port = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=workers, scheduler_kwargs=no_fixed_port, **local) as client:
        lcp_mip.solve(case, **options, scheduler=client, time_limit=5)  # loads the kernels
        result = lcp_mip.solve(case, **options, scheduler=client)
    return result, result.seconds, ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=["time", "simulate"])
    parser.add_argument("case", nargs="?", default="noise/levels32-5000x12x3")
    parser.add_argument("--router", default="tree:1")
    parser.add_argument("--policy", default="tree:3")
    parser.add_argument("--max-bins", default="all")
    parser.add_argument("--workers", type=int, nargs="+")
    given = parser.parse_args()
    measure, counts = (timed, [1, 2]) if given.mode == "time" else (simulated, [1, 16, 64, 256])
    options = {"router": given.router, "policy": given.policy, "max_bins": given.max_bins}
    case, first = instance(given.case), None
    for workers in given.workers or counts:
        result, seconds, details = measure(case, options, workers)
        value, baseline = first = first or (result.value, seconds)
        if (result.status, result.value) != ("optimal", value):
            raise SystemExit(
                f"{workers} workers gave {result.value} ({result.status}), not {value}"
            )
        print(f"{workers} workers: {seconds:.1f} s, {baseline / seconds:.2f}x{details}", flush=True)


if __name__ == "__main__":
    main()
