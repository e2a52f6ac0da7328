"""One run of HiGHS, in this process or in another.

HiGHS cannot be interrupted during presolve or an LP, and on a large model these take minutes.
A process of its own can be ended at any moment, and has by then sent all that it found.
"""

import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import highspy
import numpy as np
from highspy import HighsModelStatus as Status

from lcp_mip.core.errors import InternalError

_TICK = 0.05  # seconds between looks at another process


@dataclass
class Findings:
    """What a maximising run knows so far. `values` are those of its incumbent's variables."""

    status: Status = Status.kInterrupt
    bound: float = math.inf
    objective: float | None = None
    values: Any = None


Watch = Callable[[Findings], bool]  # called often; True ends the run


def configured(options: Mapping[str, Any]) -> highspy.Highs:
    highs = highspy.Highs()
    for name, value in options.items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise InternalError(f"HiGHS refused the option {name}={value!r}")
    return highs


def run_here(highs: highspy.Highs, start: Any = None, watch: Watch = lambda _: False) -> Findings:
    """`start` is a pair of arrays: some variables' positions, and their values."""
    found = Findings()

    def improved(event: Any) -> None:
        found.objective = event.data_out.objective_function_value
        found.values = np.array(event.data_out.mip_solution)
        watch(found)

    def paused(event: Any) -> None:
        found.bound = event.data_out.mip_dual_bound
        if watch(found):
            event.interrupt()

    highs.cbMipImprovingSolution.subscribe(improved)
    highs.cbMipInterrupt.subscribe(paused)
    if start is not None:
        highs.setSolution(len(start[0]), *start)
    # The scheduler keeps the thread count of its first run, and refuses any other.
    highspy.Highs.resetGlobalScheduler(True)
    highs.run()
    info, ended = highs.getInfo(), Findings(highs.getModelStatus())
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        ended.objective = info.objective_function_value
        ended.values = np.array(highs.getSolution().col_value)
    if ended.status == Status.kOptimal:
        ended.bound = info.objective_function_value
    elif info.valid and info.mip_node_count >= 0 and math.isfinite(info.mip_dual_bound):
        ended.bound = info.mip_dual_bound
    return ended


def run_apart(
    highs: highspy.Highs, options: Mapping[str, Any], start: Any, watch: Watch
) -> Findings:
    """As `run_here`, in a process that is ended when `watch` says so."""
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    # It must be joblib's copy: a second one would take its name, and break scikit-learn's workers.
    from joblib.externals.loky.backend import get_context
    from pyomo.common.tee import redirect_fd

    context, found = get_context("loky"), Findings()
    here, there = context.Pipe()
    child = context.Process(target=_serve, args=(there,), daemon=True)
    sys.stdout.flush()  # or `start` would, into the void
    sys.stderr.flush()
    # Whatever the new process prints must not mix with this one's output.
    with redirect_fd(1, synchronize=False), redirect_fd(2, synchronize=False):
        child.start()
    there.close()
    try:
        with suppress(EOFError, ConnectionError):  # the child has ended
            here.send((_as_arguments(highs), dict(options), start))
            while not watch(found):
                if here.poll(_TICK):
                    found = replace(found, **here.recv())
            return found
        child.join()
        if child.exitcode and not watch(found):
            raise InternalError(f"the HiGHS process ended with exit status {child.exitcode}")
        return found
    finally:
        child.terminate()
        child.join()
        here.close()


def _as_arguments(highs: highspy.Highs) -> tuple[Any, ...]:
    """The model as `passModel` takes it."""
    lp = highs.getLp()
    matrix = lp.a_matrix_
    sizes = lp.num_col_, lp.num_row_, highs.getNumNz(), int(matrix.format_), int(lp.sense_)
    ends = lp.col_lower_, lp.col_upper_, lp.row_lower_, lp.row_upper_
    kinds = [int(kind) for kind in lp.integrality_] or [0] * lp.num_col_
    arrays = lp.col_cost_, *ends, matrix.start_, matrix.index_, matrix.value_, kinds
    return *sizes, lp.offset_, *map(np.array, arrays)


def _serve(parent: Any) -> None:
    """The other end of `run_apart`: sends each field of its findings when that changes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    model, options, start = parent.recv()
    sent: dict[str, Any] = {}

    def send(found: Findings) -> bool:
        news = {name: value for name, value in vars(found).items() if value is not sent.get(name)}
        sent.update(news)
        parent.send(news)
        return False

    def end_with_parent() -> None:
        parent.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    highs = configured(options)
    if highs.passModel(*model) == highspy.HighsStatus.kError:
        raise InternalError("HiGHS refused the model")
    send(run_here(highs, start, send))
