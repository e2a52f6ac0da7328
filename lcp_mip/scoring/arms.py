"""The columns that name what was chosen for each case: its action, and who decided."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.arrays import Mask, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, without_gap_markers
from lcp_mip.core.names import counted, listing, name_key

MIN_HUMAN_CASES = 30


@dataclass(frozen=True, eq=False)
class Named:
    """Distinct `names`, their `values` in the log's own type, and each column's `codes` in them."""

    names: tuple[str, ...]
    values: tuple[Any, ...]
    codes: list[Positions]


def read_names(columns: Sequence[pd.Series], what: str, notes: list[str]) -> Named:
    """The names in these columns. The commonest spelling of a name stands for all."""
    # A person's initials may be NA.
    stored = [as_kind(c, "text") if what == "human" else without_gap_markers(c) for c in columns]
    for column in stored:
        if (empty := blanks(column)).any():
            raise InputError(
                f"column {column.name!r}, row {empty.argmax() + 1}: the {what} is empty "
                f"({counted(empty.sum(), 'such case')}); fill it in, or remove those rows"
            )
    counts = pd.concat([column.value_counts(sort=False).rename(str) for column in stored])
    spellings = counts.groupby(counts.index.astype("str")).sum().to_frame("count")
    spellings["name"] = spellings.index.str.strip()
    spellings["key"] = spellings["name"].map(name_key)
    commonest = spellings.sort_values("count", ascending=False, kind="stable")
    chosen = spellings["key"].map(commonest.groupby("key")["name"].first())
    if len(other := spellings.index[spellings["name"] != chosen]):
        notes.append(f"Read as other spellings of the same {what}: {listing(list(other))}.")
    names = pd.Index(np.unique(chosen.to_numpy(dtype=str)))
    codes = [names.get_indexer(chosen[c.cat.categories])[c.cat.codes] for c in stored]
    values = names.tolist()
    for column, own in reversed(list(zip(columns, codes, strict=True))):
        for code, row in zip(*np.unique(own, return_index=True), strict=True):
            if not isinstance(value := column.iloc[row], str):
                values[code] = value
    return Named(tuple(names), tuple(values), codes)


def blanks(stored: pd.Series) -> Mask:
    """The cells of a text column that hold nothing, or only spaces."""
    return np.append(stored.cat.categories.str.strip() == "", True)[stored.cat.codes]


def require_actions(names: Sequence[str], column: str) -> None:
    if len(names) < 2:
        raise InputError(f"column {column!r} holds one action, {names[0]!r}; two are needed")
    what = f"actions in column {column!r}"
    limits.require_at_most(len(names), limits.MAX_ACTIONS, what, "group them into a few")


def read_humans(
    column: pd.Series, recorded: Mask, notes: list[str]
) -> tuple[tuple[str, ...], Positions]:
    """People with enough cases, then one pool of the others that has enough too."""
    found = read_names([column], "human", notes)
    names, codes = found.names, found.codes[0]
    counts = np.bincount(codes[recorded], minlength=len(names))
    order = np.argsort(counts, kind="stable")
    # The least busy are pooled first. Each reason says how many that takes.
    few = int((counts < MIN_HUMAN_CASES).sum())
    over = len(names) - limits.MAX_HUMANS + 1 if len(names) > limits.MAX_HUMANS else 0
    filled = int(np.searchsorted(counts[order].cumsum(), MIN_HUMAN_CASES)) + 1 if few else 0
    cases = f"{MIN_HUMAN_CASES} cases" + ("" if recorded.all() else " with a recorded outcome")
    reasons = {
        f"each has fewer than {cases}": few,
        f"the pool needs {cases} too, and these are the least busy": min(filled, len(names)),
        f"at most {limits.MAX_HUMANS} humans are told apart, and these are the least busy": over,
    }
    small = max(reasons.values())
    own = np.sort(order[small:])
    staff = [names[k] for k in own]
    if small:
        pool = "others" if staff else "all"
        while pool in staff:
            pool += "+"
        staff.append(pool)
        done = 0
        for reason, count in reasons.items():
            if people := [names[k] for k in np.sort(order[done:count])]:
                notes.append(f"Pooled as {pool!r}, since {reason}: {listing(people)}.")
                done = count
    place = np.full(len(names), len(own))
    place[own] = np.arange(len(own))
    return tuple(staff), place[codes]
