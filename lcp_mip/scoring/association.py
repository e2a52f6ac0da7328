"""How much one column, taken alone, says about a target."""

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.features import FEW_LEVELS, is_text, numbers

_CASES = 20_000  # enough to rank columns
_TYPOS = 0.01  # the share of an action's cases in which a copy of it may differ
_EVIDENCE = 20  # cases of an action, and of all others, beyond one for each level


def strongest_columns(
    table: pd.DataFrame, rows: Positions, target: Floats, count: int
) -> dict[str, float]:
    """The `count` columns whose levels or deciles best explain the target, with adjusted R².

    `target` holds one number for each of the table's `rows`.
    """
    if len(rows) > _CASES:
        sample = np.random.default_rng(0).choice(len(rows), _CASES, replace=False)
        rows, target = rows[sample], target[sample]
    shares = {}
    for name, column in table.iloc[rows].items():
        group = level_groups(column)
        sizes = np.bincount(group)
        freedom = len(target) - np.count_nonzero(sizes)
        if freedom and np.ptp(target):
            within = target - np.bincount(group, target)[group] / sizes[group]
            shares[str(name)] = float(1 - (within @ within / freedom) / target.var(ddof=1))
    return {name: shares[name] for name in sorted(shares, key=lambda n: -shares[n])[:count]}


def restating_column(table: pd.DataFrame, action: Positions) -> tuple[str, int] | None:
    """A column that tells whether a case got some action, and that action.

    It may be a recoding, or a dose or date that is 0 or blank for everyone else.
    """
    rows = slice(None, None, 1 + len(action) // _CASES)
    action, totals = action[rows], np.bincount(action[rows])
    fewer = np.minimum(totals, len(action) - totals)
    for name, column in table.iloc[rows].items():
        group = pd.factorize(column, use_na_sentinel=False)[0]
        if group.max() >= max(FEW_LEVELS, 3 * len(totals)):
            group = np.where(column.isna(), 2, group == np.bincount(group).argmax())
        levels = group.max() + 1
        took = np.bincount(group * len(totals) + action, minlength=levels * len(totals))
        took = took.reshape(levels, -1)
        errors = np.minimum(took, took.sum(axis=1, keepdims=True) - took).sum(axis=0)
        if (told := (errors <= _TYPOS * fewer) & (fewer >= _EVIDENCE + levels)).any():
            return str(name), int(told.argmax())
    return None


def level_groups(column: pd.Series) -> Positions:
    """A number for each level of a stored column, or for each decile. Gaps get 0."""
    if is_text(column):
        return np.add(column.cat.codes.to_numpy(), 1, dtype=np.intp)
    values = numbers(column)
    present = np.sort(values[~np.isnan(values)])
    cuts = np.unique(present[len(present) * np.arange(1, 10) // 10]) if len(present) else present
    # Both sides, so that a value common enough to be a cut is a group of its own.
    group = np.searchsorted(cuts, values) + np.searchsorted(cuts, values, side="right")
    return np.where(np.isnan(values), 0, group + 1)
