"""Clocks for the benchmarks: a call in this process, or a command in another; and tables."""

import os
import subprocess
import sys
import time

from numba.core import event

import lcp_mip


def fastest(call, seconds=0.5):
    """The least wall time of as many calls as fit in the seconds, and the last call's answer."""
    times = []
    while sum(times) < seconds:
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
    return min(times), answer


def warm(call, seconds=0.5):
    """`fastest`, measured again if a kernel had to be compiled or loaded meanwhile."""
    while True:
        with event.install_recorder("numba:compiler_lock") as compiling:
            timed = fastest(call, seconds)
        if not compiling.buffer:
            return timed


def solve(instance, router, policy, **options):
    """A warm `lcp_mip.solve`, preparation included. Depths stand for tree classes."""
    router, policy = (f"tree:{r}" if isinstance(r, int) else r for r in (router, policy))
    options = {"router": router, "policy": policy, "max_bins": "all", **options}
    seconds, result = warm(lambda: lcp_mip.solve(instance, **options))
    if result.status != "optimal":
        raise SystemExit(f"{options} ended as {result.status}")
    return seconds, result


def command(*arguments, environment=None):
    """The wall seconds and peak gigabytes of `lcp-mip ARGUMENTS`."""
    line = [sys.executable, "-m", "lcp_mip", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    began = time.perf_counter()
    with subprocess.Popen(line, env={**os.environ, **(environment or {})}, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(line)} exited with {process.returncode}")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def print_table(title, head, rows):
    """A Markdown table, row by row as `rows` yields them."""
    print(f"\n### {title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for row in rows:
        cells = (f"{x:.3g}" if isinstance(x, float) else "" if x is None else str(x) for x in row)
        print("|", " | ".join(cells), "|", flush=True)
