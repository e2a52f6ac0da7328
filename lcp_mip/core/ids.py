"""Telling a column that names cases from one that describes them."""

import re

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.features import FEW_LEVELS, kind_of

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|index|row|unnamed)($|[\W_]))|[a-z](Id|ID)$")
_VARIABLE_NAME = re.compile(r"(?![in]$)[a-z]\d*")  # as in a formula; i and n count rows
_LONGEST_GRID = 150  # of ages, years or doses, which never repeat either


def is_id_like(column: pd.Series) -> bool:
    """Whether the values name cases rather than describe them."""
    kind, name = kind_of(column), str(column.name)
    if kind == "text":
        return column.nunique() > min(max(FEW_LEVELS, column.count() / 2), limits.MAX_TEXT_LEVELS)
    if kind != "number" or _VARIABLE_NAME.fullmatch(name):
        return False
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    values = values[~np.isnan(values)]
    if len(values) <= FEW_LEVELS or (values != np.round(values)).any():
        return False
    if _ID_NAME.search(name):
        return column.nunique() > FEW_LEVELS
    span = np.ptp(values) + 1
    if not _LONGEST_GRID < len(values) <= span or len(pd.unique(values)) < len(values):
        return False
    # Whole numbers that never repeat, though they are sorted or so dense that chance would.
    expected_repeats = len(values) ** 2 / (2 * span)
    return bool(expected_repeats > 10 or (np.diff(values) > 0).all())
