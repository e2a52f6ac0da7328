"""How much one column, taken alone, says about a target."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.features import kind_of, numbers

_CASES = 20_000  # enough to rank columns


def strongest_columns(
    table: pd.DataFrame, rows: NDArray[np.intp], target: NDArray[np.float64], count: int
) -> dict[str, float]:
    """The `count` columns whose levels or deciles best explain the target, with adjusted R².

    `target` holds one number for each of the table's `rows`.
    """
    if len(rows) > _CASES:
        sample = np.random.default_rng(0).choice(len(rows), _CASES, replace=False)
        rows, target = rows[sample], target[sample]
    shares = {}
    for name, column in table.iloc[rows].items():
        group = _groups(column)
        sizes = np.bincount(group)
        freedom = len(target) - np.count_nonzero(sizes)
        if freedom and np.ptp(target):
            within = target - np.bincount(group, target)[group] / sizes[group]
            shares[str(name)] = float(1 - (within @ within / freedom) / target.var(ddof=1))
    return {name: shares[name] for name in sorted(shares, key=lambda n: -shares[n])[:count]}


def _groups(column: pd.Series) -> NDArray[np.intp]:
    if kind_of(column) == "text":
        return np.add(column.cat.codes.to_numpy(), 1, dtype=np.intp)
    values = numbers(column)
    present = np.sort(values[~np.isnan(values)])
    cuts = np.unique(present[len(present) * np.arange(1, 10) // 10]) if len(present) else present
    # Both sides, so that a value common enough to be a cut is a group of its own.
    group = np.searchsorted(cuts, values) + np.searchsorted(cuts, values, side="right")
    return np.where(np.isnan(values), 0, group + 1)
