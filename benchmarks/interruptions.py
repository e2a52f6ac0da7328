"""What a kill costs a run with a checkpoint, how soon a run answers a stop, and with what bound.

python benchmarks/interruptions.py kill|stop|bound [NAME ...]
"""

import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from cases import instance

from lcp_mip import solve
from lcp_mip.solvers.steering import steered

LIMITS = {"max_deferral": 0.4, "max_ai_share": {"1": 0.15}, "parity": {"group": 0.25}}
LINEAR = {"router": "linear:2", "policy": "linear:2"}
MILLION = "noise/real-1000000x20x3"
KILLED = {
    "tree": ("noise/real-5000x10x3", {"max_bins": 512}),
    "linear": ("noise/real-3000x12x3", {**LINEAR, "max_bins": 32}),
    "router2": ("noise/levels12-3000x10x3", {"router": "tree:2"}),
    "deep": ("noise/levels4-2000x14x2", {"router": None, "policy": "tree:5"}),
    "path": ("noise/levels32-50000x10x3", LIMITS),
}
STOPPED = {
    "million": (MILLION, {}),
    "million-all": (MILLION, {"max_bins": "all"}),
    "million-linear": (MILLION, {"router": "linear:1", "policy": "linear:1"}),
    "million-path": (MILLION, LIMITS),
    "million-logistic": (MILLION, {"policy": "logistic"}),
    "directions": ("noise/real-10000x50x3", {**LINEAR, "max_bins": 32}),
    "deep": ("noise/real-20000x20x3", {"router": "tree:3", "policy": "tree:6", "max_bins": 32}),
    "path": (
        "noise/levels8-2000x6x3",
        {**LIMITS, "router": "tree:2", "policy": "tree:3", "max_bins": 8},
    ),
    "flow": ("noise/levels8-3000x5x2", {"formulation": "flow", "presolve": "off"}),
}
ALONE = {"router": None}
BOUNDED = {
    "tree2": ("signal/real-200000x30x3", ALONE),
    "tree3": ("skewed/real-6000x10x3", {**ALONE, "policy": "tree:3"}),
    "tree4": ("signal/real-1000x7x2", {**ALONE, "policy": "tree:4"}),
    "team": ("signal/real-20000x12x3", {}),
    "team-noise": ("noise/real-6000x10x2", {}),
    "leaf-size": ("skewed/real-3000x8x2", {"min_leaf": 50}),
    "router2": ("signal/real-1000x6x2", {"router": "tree:2", "policy": "tree:1"}),
    "linear": ("signal/real-6000x12x2", LINEAR),
    "linear-weak": ("skewed/real-4000x12x3", LINEAR),
}
KILLS, MOMENTS = 4, (0.1, 0.7, 1.5, 2.5, 4.0)


def cpu_seconds(run, most=0.0):
    """Of a run in a child process, which gets SIGKILL once it has had the `most`, if any."""
    if not (child := os.fork()):
        signal.signal(signal.SIGPROF, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        signal.setitimer(signal.ITIMER_PROF, most)
        run()
        os._exit(0)
    usage = os.wait4(child, 0)[2]
    return usage.ru_utime + usage.ru_stime


def kill(case, options):
    best = solve(case, **options, threads=1)
    with tempfile.TemporaryDirectory() as folder:

        def run():
            return solve(case, **options, threads=1, checkpoint=Path(folder, "run.json"))

        whole = cpu_seconds(run)
        Path(folder, "run.json").unlink()
        parts = [cpu_seconds(run, whole / (KILLS + 1)) for _ in range(KILLS)] + [cpu_seconds(run)]
        if run().team != best.team:
            raise SystemExit("the resumed run found another team")
    return f"{whole:.1f} CPU s; each kill added {(sum(parts) / whole - 1) / KILLS:.1%}"


def interrupted(case, options, moment):
    timer = threading.Timer(moment, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    result = solve(case, **options, time_limit=1e6)
    timer.cancel()
    return result


def stop(case, options):
    solve(case, **options, time_limit=MOMENTS[-1])  # loads the kernels
    ways = {
        "Ctrl-C": lambda moment: interrupted(case, options, moment).seconds - moment,
        "time limit": lambda moment: solve(case, **options, time_limit=moment).seconds - moment,
    }
    return ", ".join(f"{way} +{max(map(late, MOMENTS)):.2f} s" for way, late in ways.items())


def bound(case, options):
    """The share of the way from the trivial bound to the optimum, at a third of the time."""
    options = {**options, "max_bins": "all", "threads": 1}

    def timed():
        began = time.process_time()
        return solve(case, **options), time.process_time() - began

    solve(case, **options)  # loads the kernels
    with steered(coarse_bins=0):
        best, plain = timed()
    bounding, trivial = timed()[1], solve(case, **options, time_limit=0).bound
    stops = {
        "time limit": solve(case, **options, time_limit=best.seconds / 3),
        "Ctrl-C": interrupted(case, options, best.seconds / 3),
    }
    closed = (
        f"{way} {(trivial - result.bound) / (trivial - best.objective):.0%}"
        for way, result in stops.items()
    )
    return f"{plain:.1f} CPU s, {bounding / plain - 1:+.0%} for the bound; {', '.join(closed)}"


if __name__ == "__main__":
    measures = {"kill": (kill, KILLED), "stop": (stop, STOPPED), "bound": (bound, BOUNDED)}
    measure, runs = measures[sys.argv[1]]
    for name in sys.argv[2:] or runs:
        case, options = runs[name]
        print(f"{name}: {measure(instance(case), options)}", flush=True)
