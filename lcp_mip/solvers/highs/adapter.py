"""Pyomo models as arrays, and their solves by HiGHS, obedient to the clock and Ctrl-C.

Pyomo's own interface cannot be stopped while it loads a model, and takes stdout and stderr from the
progress display.
"""

import math
import multiprocessing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from highspy import HighsModelStatus as Status
from pyomo import core as pyo
from pyomo.repn import generate_standard_repn
from scipy import sparse

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, never_stop
from lcp_mip.core.errors import InputError, InternalError
from lcp_mip.solvers.highs.run import HighsRun, LinearModel, Watch, run_apart, run_here
from lcp_mip.solvers.steering import chosen

_LARGE = 20_000  # coefficients; beyond this, HiGHS can be deaf to a stop for seconds
_REPORT_EVERY = 0.1  # seconds


def maximize(
    model: Any,
    clock: Clock,
    options: Mapping[str, Any],
    warm_start: bool = False,
    shown: Callable[[float], float] = float,
) -> HighsRun:
    """Solve a bounded Pyomo model with a maximised objective, and load its incumbent, if any.

    `warm_start` starts from the values of the integer variables, 0 where unset. Progress gives the
    incumbent and the bound as `shown`. A stop before HiGHS has begun raises `Stopped`.
    """
    arrays, variables = as_arrays(model, clock.check)
    start = None
    if warm_start:  # given only some integers, HiGHS would report the bounds of a MIP for the rest
        integers = np.flatnonzero(arrays.whole)
        start = integers, np.array([variables[k].value or 0 for k in integers], float)
    watch = _watch(clock, shown)
    # A daemon, such as a worker of a pool, may start no process.
    if (
        chosen("highs_apart", len(arrays.matrix[2]) > _LARGE)
        and not multiprocessing.current_process().daemon
    ):
        found = run_apart(arrays, options, start, watch)
    else:
        limit = {} if clock.remaining is None else {"time_limit": clock.remaining}
        found = run_here(arrays, {**options, **limit}, start, watch)

    if found.status == Status.kTimeLimit:
        clock.halt("time_limit")
    elif not (found.optimal or found.infeasible or found.status == Status.kInterrupt):
        raise InternalError(f"HiGHS ended with status {found.status.name}")
    if found.values is not None:
        for variable, value in zip(variables, found.values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
    return found


def as_arrays(model: Any, check: Callable[[], None]) -> tuple[LinearModel, list[Any]]:
    """The model less its objective's constant, and its variables in the order of the columns."""
    rows = list(model.component_data_objects(pyo.Constraint, active=True))
    matrix, limits, variables = read_rows(rows, model.component_data_objects(pyo.Var), check)
    (objective,) = model.component_data_objects(pyo.Objective, active=True)
    linear = generate_standard_repn(objective.expr, quadratic=False)
    gains = dict(zip(map(id, linear.linear_vars), linear.linear_coefs, strict=True))
    check()
    return LinearModel(
        np.array([gains.get(id(v), 0) for v in variables], float),
        (matrix.indptr, matrix.indices, matrix.data),
        limits,
        ranges([(v.value, v.value) if v.fixed else v.bounds for v in variables]),
        np.array([v.is_integer() for v in variables], bool),
    ), variables


def read_rows(
    rows: list[Any], first: Iterable[Any], check: Callable[[], None] = never_stop
) -> tuple[Any, Floats, list[Any]]:
    """The constraints in SciPy's CSR, their `ranges`, and the columns: `first`, then any others."""
    variables = list(first)
    place = {id(variable): k for k, variable in enumerate(variables)}
    starts, columns, entries, ends, constants = [0], [], [], [], []
    for row in rows:
        check()
        low, body, high = row.to_bounded_expression(evaluate_bounds=True)
        linear = generate_standard_repn(body, quadratic=False)
        if not linear.is_linear():
            raise InputError(f"{row.name!r} is not linear; HiGHS takes only linear constraints")
        if not all(map(math.isfinite, (*linear.linear_coefs, linear.constant))):
            raise InputError(f"{row.name!r} has a coefficient that is not a finite number")
        for variable in linear.linear_vars:
            columns.append(place.setdefault(id(variable), len(variables)))
            if len(place) > len(variables):
                variables.append(variable)
        entries += linear.linear_coefs
        starts.append(len(entries))
        ends.append((low, high))
        constants.append(linear.constant)
    matrix = sparse.csr_array((entries, columns, starts), (len(rows), len(variables)), float)
    matrix.eliminate_zeros()
    return matrix, ranges(ends) - constants, variables


def ranges(ends: list[tuple[float | None, float | None]]) -> Floats:
    """Pyomo's pairs of bounds as two rows, low and high, which are infinite where it has None."""
    low, high = np.array(ends, float).reshape(-1, 2).T
    return np.array([np.fmax(low, -np.inf), np.fmin(high, np.inf)])


def _watch(clock: Clock, shown: Callable[[float], float]) -> Watch:
    """Pass a stop to HiGHS and its progress back. Signal handlers also run in this callback."""
    due = clock.seconds + chosen("highs_report", _REPORT_EVERY)

    def look(found: HighsRun) -> bool:
        nonlocal due
        if clock.seconds >= due:
            due = clock.seconds + chosen("highs_report", _REPORT_EVERY)
            best = None if found.objective is None else shown(found.objective)
            bound = None if math.isinf(found.bound) else shown(found.bound)
            clock.report("HiGHS", best=best, bound=bound)
        return bool(clock.stop[0])

    return look
