"""The one adapter to HiGHS: exact, quiet, and obedient to the clock and Ctrl-C."""

import math
import multiprocessing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import highspy
import numpy as np
from highspy import HighsModelStatus as Status
from numpy.typing import NDArray

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InternalError
from lcp_mip.solvers.highs.run import Findings, Watch, configured, run_apart, run_here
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
_LARGE = 20_000  # coefficients; beyond this, HiGHS can be deaf to a stop for seconds
_PARTS_PER_CHECK = 500
_REPORT_EVERY = 0.1  # seconds


@dataclass(frozen=True)
class MipAnswer:
    """`objective` is None without an incumbent. `bound` is inf if unknown, -inf if infeasible."""

    status: Literal["optimal", "infeasible", "stopped"]
    objective: float | None
    bound: float
    size: ModelSize | None = field(default=None, compare=False)


class Answer(NamedTuple):
    """`values` is None if there is no solution. `prices`, at least 0, are an LP's row duals."""

    values: NDArray[np.float64] | None
    prices: NDArray[np.float64]
    size: ModelSize


def maximize(
    model: Any,
    clock: Clock,
    *,
    threads: int = 1,
    warm_start: bool = False,
    options: Mapping[str, Any] | None = None,
    reported: tuple[float, float] | None = None,
) -> MipAnswer:
    """Solve a bounded Pyomo model with a maximised objective, and load its incumbent, if any.

    `warm_start` starts from the values of the integer variables, 0 where unset. Progress shows the
    incumbent and the bound as `constant + scale * figure` if `reported` gives that pair.
    """
    settings = {**_EXACT, "threads": threads, **(options or {})}
    highs = configured(settings)
    try:
        variables = _load(model, highs, clock)
    except Stopped:
        return MipAnswer("stopped", None, math.inf)
    start = _start(variables) if warm_start else None
    watch, size = _watch(clock, reported), _size(highs, sum(v.is_integer() for v in variables))
    # A daemon, such as a worker of a pool, may start no process.
    if highs.getNumNz() > _LARGE and not multiprocessing.current_process().daemon:
        found = run_apart(highs, settings, start, watch)
    else:
        if clock.remaining is not None:
            highs.setOptionValue("time_limit", clock.remaining)
        found = run_here(highs, start, watch)

    if found.status in (Status.kInfeasible, Status.kUnboundedOrInfeasible):
        return MipAnswer("infeasible", None, -math.inf, size)
    if found.status == Status.kTimeLimit:
        clock.halt("time_limit")
    elif found.status not in (Status.kOptimal, Status.kInterrupt):
        raise InternalError(f"HiGHS ended with status {found.status.name}")
    if found.values is not None:
        for variable, value in zip(variables, found.values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
    proved = found.status == Status.kOptimal
    return MipAnswer("optimal" if proved else "stopped", found.objective, found.bound, size)


def minimize(
    cost: Any, matrix: Any, upper: Any, bounds: tuple[Any, Any], whole: Any = False
) -> Answer:
    """Minimise `cost @ x` under `matrix @ x <= upper`: a small, bounded model given as arrays.

    `matrix` is dense or SciPy's CSR, `bounds` are (low, high), and `whole` marks the integers.
    """
    count, rows = len(cost), len(upper)
    low, high = (np.broadcast_to(end, count).astype(np.float64) for end in bounds)
    highs = configured({**_EXACT, "threads": 1, "presolve": "off"})
    columns = np.arange(count, dtype=np.int32)
    highs.addVars(count, low, high)
    highs.changeColsCost(count, columns, np.asarray(cost, dtype=np.float64))
    if len(integers := columns[np.broadcast_to(whole, count)]):
        highs.changeColsIntegrality(len(integers), integers, np.ones(len(integers), np.uint8))
    if isinstance(matrix, np.ndarray):
        starts, places = np.arange(rows, dtype=np.int32) * count, np.tile(columns, rows)
        entries = matrix.ravel()
    else:
        starts, places, entries = matrix.indptr[:-1], matrix.indices, matrix.data
    lower, upper = np.full(rows, -np.inf), np.asarray(upper, dtype=np.float64)
    highs.addRows(rows, lower, upper, len(entries), starts, places, entries)
    _require_rows(highs, rows)
    found = run_here(highs)
    if found.status not in (Status.kOptimal, Status.kInfeasible):
        raise InternalError(f"HiGHS ended a small model with status {found.status.name}")
    values = found.values if found.status == Status.kOptimal else None
    prices = np.maximum(-np.array(highs.getSolution().row_dual), 0)
    return Answer(values, prices, _size(highs, len(integers)))


def _size(highs: highspy.Highs, integers: int) -> ModelSize:
    return {"variables": highs.getNumCol(), "integers": integers, "constraints": highs.getNumRow()}


def _load(model: Any, highs: highspy.Highs, clock: Clock) -> list[Any]:
    """Put the model in `highs`, and return its variables in the order of the columns.

    The `solve` of Pyomo's interface cannot be stopped while it loads, and takes stdout and stderr
    from the progress display, so the steps are taken here.
    """
    from pyomo.contrib.solver.common.util import get_objective
    from pyomo.contrib.solver.solvers.highs import Highs
    from pyomo.core import Constraint, Var

    clock.check()
    interface = Highs()
    interface._model, interface._solver_model = model, highs
    variables = list(model.component_data_objects(Var))
    rows = list(model.component_data_objects(Constraint, active=True))
    for add, parts in ((interface.add_variables, variables), (interface.add_constraints, rows)):
        for start in range(0, len(parts), _PARTS_PER_CHECK):
            clock.check()
            add(parts[start : start + _PARTS_PER_CHECK])
    _require_rows(highs, len(rows))
    interface.set_objective(get_objective(model))
    clock.check()
    return variables


def _require_rows(highs: highspy.Highs, rows: int) -> None:
    if highs.getNumRow() != rows:
        raise InternalError(f"HiGHS took {highs.getNumRow():,} of the model's {rows:,} rows")


def _start(variables: list[Any]) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Every integer gets a value: HiGHS would solve for the rest, and report that MIP's bounds."""
    given = {k: v.value or 0 for k, v in enumerate(variables) if v.is_integer()}
    return np.fromiter(given, np.int32), np.fromiter(given.values(), np.float64)


def _watch(clock: Clock, reported: tuple[float, float] | None) -> Watch:
    """Pass a stop to HiGHS and its progress back. Signal handlers also run in this callback."""
    due = clock.seconds + _REPORT_EVERY

    def shown(figure: float | None) -> float | None:
        if reported is None or figure is None or math.isinf(figure):
            return None
        return reported[0] + reported[1] * figure

    def look(found: Findings) -> bool:
        nonlocal due
        if clock.seconds >= due:
            due = clock.seconds + _REPORT_EVERY
            clock.report("HiGHS", best=shown(found.objective), bound=shown(found.bound))
        return bool(clock.stop[0])

    return look
