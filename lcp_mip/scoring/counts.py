"""Rows that each stand for many cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.arrays import Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind
from lcp_mip.core.frames import to_pandas
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.rewards import read_rewards
from lcp_mip.scoring.roles import Roles, roles_of

_SEVERAL = 1.5  # cases a row


def case_by_case(
    table: pd.DataFrame, options: ScoreOptions, earlier: Sequence[str]
) -> tuple[pd.DataFrame, Any]:
    """The table and the given propensities, with a row for each case that `count` counts."""
    given = to_pandas(options.propensity)
    if options.count is None:
        return table, given
    roles = roles_of(table, options)
    rows = counted_rows(table[roles.single["count"]])
    read_rewards(table, roles, options, [], earlier)  # so that its errors name the given rows
    if options.label is None:
        _refuse_averages(table, roles, len(rows))
    if np.shape(given)[:1] == (len(table),):
        given = given.iloc[rows] if hasattr(given, "iloc") else np.asarray(given)[rows]
    return table.iloc[rows].reset_index(drop=True), given


def counted_rows(column: pd.Series) -> Positions:
    """Each row's position, repeated as often as the column says."""
    counts = as_kind(column, "number").to_numpy()
    if (bad := ~((counts >= 0) & (counts % 1 == 0))).any():
        raise InputError(
            f"column {column.name!r}, row {bad.argmax() + 1}: --count needs a whole number of "
            f"cases, got {counts[bad.argmax()]:g}; for sampling weights, use --weight"
        )
    if not counts.any():
        raise InputError(f"column {column.name!r} counts no case")
    limits.require_at_most(int(counts.sum()), limits.MAX_CASES, "counted cases", "count a sample")
    return np.repeat(np.arange(len(counts)), counts.astype(np.intp))


def _refuse_averages(table: pd.DataFrame, roles: Roles, cases: int) -> None:
    """Refuses a row for each group and action, since its cases would seem to have no noise.

    Real cases that are alike in all that was known and done still differ in what followed.
    """
    if cases < _SEVERAL * len(table) or table[roles.single["reward"]].nunique() <= 2:
        return
    figures = [roles.single["reward"], roles.single["count"], *roles.answers]
    # A column that differs in most rows is an id or a further figure, and no part of a group.
    keys = [n for n in table if n not in figures and table[n].nunique() <= len(table) * 0.6]
    groups = table[keys].assign(**{roles.single["count"]: 0})  # with no keys, all are one group
    if (
        groups.duplicated(keep=False).mean() > 0.5
        and not groups.join(table[list(roles.answers)]).duplicated().any()
    ):
        raise InputError(
            "with --count, a row's outcome must be that of each of its cases, but no two rows "
            "differ in the outcome alone, so these look like means or totals. Give a row for "
            "each outcome, such as one for those who bought and one for those who did not"
        )
