"""A table of decisions, as `predict` or any other tool writes it."""

from os import PathLike

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Mask, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind
from lcp_mip.core.frames import Table, as_frame, as_strings
from lcp_mip.core.instance import Instance
from lcp_mip.core.levels import positions_in
from lcp_mip.core.names import counted, name_key, position
from lcp_mip.core.rules import AI, FIXED
from lcp_mip.core.team import Decisions
from lcp_mip.io.tables import Location, naming, read_columns

_IDS = ("case:id", "id")
_EMPTY = -1


def read_decisions(table: Table | Location, instance: Instance) -> Decisions:
    """The decisions in a file or a data frame, for the instance's cases.

    `action` is needed. Without `route`, the AI decides wherever there is an action. Rows are
    matched by `case:id` where both have ids, and else by position.
    """
    if not isinstance(table, str | PathLike):
        return _decisions(as_frame(table), instance)
    frame = read_columns(table, text=("route", "action", *_IDS))
    with naming(table):
        return _decisions(frame, instance)


def _decisions(table: pd.DataFrame, instance: Instance) -> Decisions:
    columns = {name_key(name): name for name in table.columns}
    names = list(table.columns)
    taken = table[names[position("action", names, "column")]]
    action = positions_in(taken, instance.actions, "action", gap=_EMPTY)
    if "route" in columns:
        staff = instance.humans if len(instance.humans) != 1 else ("human", *instance.humans)
        route = positions_in(table[columns["route"]], ("fixed", "ai", *staff), "route")
        route = np.minimum(route + FIXED, len(instance.humans) - 1)  # a sole human has two names
        _require((route >= 0) | (action != _EMPTY), "the action is empty, but no human decides")
    else:
        route = np.where(action == _EMPTY, 0, AI)
        if len(instance.humans) != 1:
            _require(route == AI, "the action is empty, and no 'route' column names who decides")
    ids = next((table[columns[name]] for name in _IDS if name in columns), None)
    rows = _rows(ids, len(table), instance)
    return Decisions(route[rows], np.maximum(action, 0)[rows])


def _require(holds: Mask, fault: str) -> None:
    if not holds.all():
        raise InputError(f"row {holds.argmin() + 1}: {fault}")


def _rows(ids: pd.Series | None, count: int, instance: Instance) -> Positions:
    """The table's row for each case."""
    if ids is not None and "case:id" in instance.cases:
        given, wanted = (
            pd.Index(as_strings(as_kind(column, "text")))
            for column in (ids, instance.column("case:id"))
        )
        if not given.equals(wanted):
            _require(~given.duplicated(), "its id is that of an earlier row")
            rows = given.get_indexer(wanted)
            if (rows < 0).any():
                raise InputError(f"no decision for the case with id {wanted[int(rows.argmin())]!r}")
            return rows
    if count != len(instance):
        raise InputError(
            f"{counted(count, 'decision')} for {counted(len(instance), 'case')}; give one row per "
            "case in order, with a 'route' column if actions are empty, or give both tables a "
            "'case:id' column"
        )
    return np.arange(count)
