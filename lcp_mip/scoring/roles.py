"""Which column of a log plays which role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.declaration import (
    flag,
)
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import kind_of
from lcp_mip.core.instance import CASE, GAMMA, HUMAN
from lcp_mip.core.names import listing, position
from lcp_mip.scoring.options import ScoreOptions

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|index|row|unnamed)($|[\W_]))|[a-z](Id|ID)$")
_FEW = 20  # up to this many distinct values are a category, whatever the column's name
_WRITTEN = ("action", "reward", "propensity", "human", "estimator")  # case: columns of scoring


@dataclass(frozen=True)
class Roles:
    """`single` maps action, reward and the like to columns, `carried` maps `case:` names to them.

    The column of who decided is not among the `confounders`, though the two models use it.
    """

    single: dict[str, str]
    carried: dict[str, str]
    confounders: tuple[str, ...]
    features: tuple[str, ...]
    id_like: tuple[str, ...]

    @property
    def caution(self) -> str | None:
        if not self.id_like:
            return None
        return (
            f"Rules never split on what looks like an id: {listing(self.id_like)}. If one marks "
            "related cases, give it as --cluster; if it is a real feature, name it in --features."
        )


def roles_of(table: pd.DataFrame, options: ScoreOptions) -> Roles:
    columns = list(table.columns)
    if scored := [name for name in columns if name.startswith((GAMMA, HUMAN))]:
        raise InputError(
            f"column {scored[0]!r} makes this an instance, not a log; solve it as it is"
        )
    single = _single_roles(columns, options)
    listed = {
        role: _columns(getattr(options, role), columns, role)
        for role in ("features", "exclude", "confounders", "keep")
    }
    _refuse_conflicts(single, listed)

    carried = {n: n for n in columns if n.startswith(CASE) and n not in listed["exclude"]}
    carried |= {CASE + name.removeprefix(CASE): name for name in listed["keep"]}
    for role in _WRITTEN:
        if (name := carried.pop(CASE + role, None)) and name not in single.values():
            raise InputError(f"scoring writes '{CASE}{role}' itself; rename the column {name!r}")
    for role in ("id", "weight", "cluster"):
        if name := single.get(role):
            carried[CASE + role] = name
        elif carried.get(CASE + role) == role:
            raise InputError(f"--keep {role} would act as --{role}; use that, or rename the column")

    named = {*listed["features"], *listed["confounders"]}
    usable = [
        name
        for name in columns
        if name not in (*single.values(), *listed["exclude"])
        and (not listed["confounders"] or name in named or name in carried.values())
    ]
    id_like = [name for name in usable if name not in named and is_id_like(table[name])]
    # An id that repeats, such as a branch's, can still confound.
    unique = [name for name in id_like if table[name].nunique() > table[name].count() / 2]
    confounders = [name for name in usable if name not in unique]
    id_like = [name for name in id_like if name not in carried.values()]
    features = listed["features"] or [n for n in usable if n not in (*carried.values(), *id_like)]
    limits.require_at_most(len(confounders), limits.MAX_FEATURES, "columns", "use --confounders")
    return Roles(single, carried, tuple(confounders), tuple(features), tuple(id_like))


def is_id_like(column: pd.Series) -> bool:
    """Whether the values name cases rather than describe them."""
    kind, values = kind_of(column), column.dropna()
    if kind == "text":
        return values.nunique() > min(max(_FEW, len(values) / 2), limits.MAX_TEXT_LEVELS)
    if kind != "number" or len(values) <= _FEW:
        return False
    numbers = values.to_numpy(dtype=np.float64)
    if (numbers != np.round(numbers)).any():
        return False
    distinct = values.nunique()
    if _ID_NAME.search(str(column.name)):
        return distinct > _FEW
    # Whole numbers that never repeat, though they are sorted or so dense that chance would.
    expected_repeats = len(numbers) ** 2 / (2 * (np.ptp(numbers) + 1))
    return distinct == len(numbers) and (expected_repeats > 10 or values.is_monotonic_increasing)


def _single_roles(columns: Sequence[str], options: ScoreOptions) -> dict[str, str]:
    single = {}
    for role in ("action", "reward", "propensity", "weight", "human", "id", "cluster"):
        given = getattr(options, role)
        if given is None and role in ("weight", "id", "cluster") and CASE + role in columns:
            given = CASE + role
        if given is None or (role == "propensity" and not isinstance(given, str)):
            continue
        if np.ndim(given):
            raise InputError(f"{flag(role)} needs the name of one column of the log")
        single[role] = _columns([given], columns, role)[0]
    return single


def _columns(given: Any, columns: Sequence[str], role: str) -> list[str]:
    entries = [] if given is None else [given] if isinstance(given, str) else map(str, given)
    names = [
        name
        for entry in entries
        for name in (
            [entry] if entry in columns else filter(None, map(str.strip, entry.split(",")))
        )
    ]
    try:
        found = [columns[position(name, columns, "column")] for name in names]
    except InputError as error:
        raise InputError(f"{flag(role)}: {error}") from None
    if not found and role not in ("features", "exclude", "confounders", "keep"):
        raise InputError(f"{flag(role)} needs the name of a column")
    return list(dict.fromkeys(found))


def _refuse_conflicts(single: dict[str, str], listed: dict[str, list[str]]) -> None:
    roles = {role: [name] for role, name in single.items()} | listed
    outcomes = ("action", "reward")
    for first, others in (
        ("action", ("reward", "propensity", "weight", "human", "id", "cluster")),
        ("reward", ("propensity", "weight", "human", "id", "cluster")),
        ("human", ("cluster",)),
        ("features", (*single, "exclude", "keep")),
        ("confounders", outcomes),
    ):
        for second in others:
            if both := set(roles.get(first, ())) & set(roles.get(second, ())):
                raise InputError(
                    f"column {min(both)!r} is given as both {flag(first)} and {flag(second)}"
                )
    if reserved := [name for name in listed["features"] if name.startswith(CASE)]:
        raise InputError(f"--features: {reserved[0]!r} is carried, never a feature; rename it")
