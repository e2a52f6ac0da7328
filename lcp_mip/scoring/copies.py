"""Rows that are copies of one another, as resampling makes them."""

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Positions

_UNLIKELY = 0.01  # the expected number of rows like a given one, were the columns independent
_MARGIN = 5  # times as many repeats as chance would give
_FEWEST = 5  # repeats; fewer may be chance, and do no harm


def copy_groups(before: pd.DataFrame, after: pd.DataFrame) -> Positions | None:
    """A number per row that only its copies share, or None if the log has no copies.

    `before` holds what was known of each case, and `after` what was done and what followed. Equal
    rows are chance in a log of few discrete columns, so they count as copies only if their values
    are rare. Columns that depend on each other make values look rarer than they are, so there is
    a second check: cases that are alike by chance often differ in what followed.
    """
    alike = _row_numbers(before)
    rows = _row_numbers(after.assign(alike=alike))
    if len(rows) - rows.max() - 1 < _FEWEST:
        return None
    log_chance = np.zeros(len(rows))
    for _, column in (*before.items(), *after.items()):
        log_chance += np.log(_sizes(pd.factorize(column, use_na_sentinel=False)[0]) / len(rows))
    rare = log_chance < np.log(_UNLIKELY / len(rows))
    if rare.sum() - len(np.unique(rows[rare])) < _FEWEST:
        return None
    equal, differing = (_sizes(rows) - 1)[rare].sum(), (_sizes(alike) - _sizes(rows))[rare].sum()
    chance = _sizes(_row_numbers(after))[rare].mean() / len(rows)  # that the same follows in two
    if equal * (1 - chance) <= _MARGIN * differing * chance:
        return None
    return pd.factorize(np.where(rare, rows, -1 - np.arange(len(rows))))[0]


def _sizes(groups: Positions) -> Positions:
    """Per row, the size of its group."""
    return np.bincount(groups)[groups]


def _row_numbers(table: pd.DataFrame) -> Positions:
    """A number per row, the same for equal rows."""
    if table.columns.empty:
        return np.zeros(len(table), dtype=np.intp)
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
