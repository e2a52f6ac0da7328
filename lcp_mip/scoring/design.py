"""Confounders as the matrix of numbers that the models read."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.features import kind_of, numbers

MAX_CELLS = 500_000_000
_MIN_LEVEL_CASES = 5
_MAX_LEVELS = 255


def design_matrix(confounders: pd.DataFrame, spare: int = 0) -> NDArray[np.float64]:
    """Numbers in their own units, and an indicator for each text level that is not rare.

    A missing number becomes the median and gains an indicator. `spare` columns of zeros follow.
    No action or reward is read, so one matrix serves every fold.
    """
    columns = [confounders[name] for name in confounders.columns]
    levels = {c.name: _common_levels(c) for c in columns if kind_of(c) == "text"}
    width = sum(len(levels[c.name]) if c.name in levels else 1 + c.hasnans for c in columns)
    width = max(width, 1) + spare
    what, remedy = "model inputs (cases times columns)", "use fewer --confounders or a sample"
    limits.require_at_most(len(confounders) * width, MAX_CELLS, what, remedy)
    matrix = np.zeros((width, len(confounders)))
    rows = iter(matrix)
    for column in columns:
        if column.name in levels:
            codes = column.cat.codes.to_numpy()
            for level in levels[column.name]:
                next(rows)[:] = codes == level
            continue
        filled = next(rows)
        filled[:] = numbers(column)
        if column.hasnans:
            missing = np.isnan(filled)
            filled[missing] = 0.0 if missing.all() else np.median(filled[~missing])
            next(rows)[:] = missing
    return np.ascontiguousarray(matrix.T)


def _common_levels(column: pd.Series) -> NDArray[np.intp]:
    """Codes of the commonest levels; -1 stands for missing."""
    counts = np.bincount(column.cat.codes.to_numpy(dtype=np.intp) + 1)
    common = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    return np.sort(common[counts[common] >= _MIN_LEVEL_CASES]) - 1
