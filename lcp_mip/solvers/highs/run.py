"""One exact and quiet run of HiGHS, in this process or in another.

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
from typing import Any, NamedTuple

import highspy
import numpy as np
from highspy import HighsModelStatus as Status

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.errors import InternalError
from lcp_mip.solvers.problem import ModelSize

_EXACT = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 0.0,
    "mip_feasibility_tolerance": 1e-9,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
}
_TICK = 0.05  # seconds between looks at another process


class LinearModel(NamedTuple):
    """Maximise `gain @ x`. `matrix @ x` and `x` lie within `limits` and `bounds`: (low, high).

    `matrix` is in CSR form, as (starts, columns, entries), and `whole` marks the integers.
    """

    gain: Floats
    matrix: tuple[Any, Any, Any]
    limits: Any
    bounds: Any
    whole: Mask

    @property
    def size(self) -> ModelSize:
        integers, rows = int(self.whole.sum()), len(self.limits[0])
        return {"variables": len(self.gain), "integers": integers, "constraints": rows}


@dataclass
class HighsRun:
    """What a run knows so far. `bound` is inf while unknown.

    `objective` and `values` are its incumbent's, or None. `prices` are a solved LP's row duals.
    """

    status: Status = Status.kInterrupt
    bound: float = math.inf
    objective: float | None = None
    values: Any = None
    prices: Any = None
    size: ModelSize | None = None

    @property
    def optimal(self) -> bool:
        return self.status == Status.kOptimal

    @property
    def infeasible(self) -> bool:
        """Every model here is bounded."""
        return self.status in (Status.kInfeasible, Status.kUnboundedOrInfeasible)


Watch = Callable[[HighsRun], bool]  # called often; True ends the run


def minimize(cost: Any, matrix: Any, upper: Any, bounds: Any, whole: Any = False) -> HighsRun:
    """The x of least `cost @ x` with `matrix @ x <= upper`: a small matrix, dense or CSR."""
    count, rows = len(cost), len(upper)
    if isinstance(matrix, np.ndarray):  # SciPy's would take longer to load than a small solve
        entries = np.arange(rows + 1) * count, np.tile(np.arange(count), rows), matrix.ravel()
    else:
        entries = matrix.indptr, matrix.indices, matrix.data
    *ends, whole = (np.broadcast_to(each, count) for each in (*bounds, whole))
    model = LinearModel(-np.array(cost), entries, (np.full(rows, -np.inf), upper), ends, whole)
    found = run_here(model, {"threads": 1, "presolve": "off"})
    if not (found.optimal or found.infeasible):
        raise InternalError(f"HiGHS ended a small model with status {found.status.name}")
    return found


def run_here(
    model: LinearModel,
    options: Mapping[str, Any],
    start: Any = None,
    watch: Watch = lambda _: False,
) -> HighsRun:
    """`start` is a pair of arrays: some variables' positions, and their values."""
    highs = _loaded(model, options)
    found = HighsRun(size=model.size)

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
    info, ended = highs.getInfo(), HighsRun(highs.getModelStatus(), size=model.size)
    if info.primal_solution_status == highspy.kSolutionStatusFeasible:
        ended.objective = info.objective_function_value
        ended.values = np.array(highs.getSolution().col_value)
    if ended.optimal:
        ended.bound = info.objective_function_value
        ended.prices = np.maximum(highs.getSolution().row_dual, 0)
    elif info.valid and info.mip_node_count >= 0 and math.isfinite(info.mip_dual_bound):
        ended.bound = info.mip_dual_bound
    return ended


def run_apart(model: LinearModel, options: Mapping[str, Any], start: Any, watch: Watch) -> HighsRun:
    """As `run_here`, in a process that is ended when `watch` says so."""
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    # It must be joblib's copy: a second one would take its name, and break scikit-learn's workers.
    from joblib.externals.loky.backend import get_context
    from pyomo.common.tee import redirect_fd

    context, found = get_context("loky"), HighsRun(size=model.size)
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
            here.send((model, dict(options), start))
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


def _loaded(model: LinearModel, options: Mapping[str, Any]) -> highspy.Highs:
    highs = highspy.Highs()
    for name, value in {**_EXACT, **options}.items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise InternalError(f"HiGHS refused the option {name}={value!r}")
    sizes = len(model.gain), len(model.limits[0]), len(model.matrix[2])
    form = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMaximize), 0.0
    arrays: Any = model.gain, *model.bounds, *model.limits, *model.matrix, model.whole
    if highs.passModel(*sizes, *form, *arrays) == highspy.HighsStatus.kError:
        raise InternalError("HiGHS refused the model")
    return highs


def _serve(parent: Any) -> None:
    """The other end of `run_apart`: sends each field of its run when that changes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    model, options, start = parent.recv()
    sent: dict[str, Any] = {}

    def send(found: HighsRun) -> bool:
        news = {name: value for name, value in vars(found).items() if value is not sent.get(name)}
        sent.update(news)
        parent.send(news)
        return False

    def end_with_parent() -> None:
        parent.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    send(run_here(model, options, start, send))
