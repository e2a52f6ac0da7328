"""Telling a column that names cases from one that describes them.

Values alone cannot tell a serial number from a rank or an amount, so numbers need an id's name too.
"""

import re

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.features import FEW_LEVELS, kind_of

_NEARLY_ALL, _FEWEST_NAMES = 0.9, 50
# These patterns match a whole name, written as `name_words` gives it.
_ID_NAME = re.compile(r"(.* )?(id|uuid|guid|unnamed)( .*)?|(.* )?key")
_CASE = (
    "account|applicant|application|booking|case|client|cust|customer|employee|encounter|household|"
    "invoice|member|obs|observation|order|participant|patient|person|record|respondent|row|student|"
    "subj|subject|ticket|transaction|unit|user|visit"
)
_SERIAL_NAME = re.compile(
    rf"[in]|index|idx|level 0|mrn|(p|pt|pat|s|u|hh)id|({_CASE}) ?(id|idx|index|no|nr|code)?"
    r"|(.* )?(no|nr|nbr|ref|reference|seq|seqn|serial|identifier)|.*(num|number|nummer|#)"
)


def is_id(column: pd.Series) -> bool:
    """Whether the values name cases rather than describe them."""
    kind, name = kind_of(column), name_words(str(column.name))
    named = bool(_ID_NAME.fullmatch(name))
    if kind == "text":
        nearly_all_differ = column.nunique() > max(_FEWEST_NAMES, _NEARLY_ALL * column.count())
        return nearly_all_differ or (named and _has_too_many_levels(column))
    if kind != "number" or not (named or _SERIAL_NAME.fullmatch(name)):
        return False
    values = column.dropna().to_numpy(dtype=np.float64)
    distinct = len(pd.unique(values))
    if distinct <= FEW_LEVELS or (values != np.round(values)).any():
        return False
    return named or (distinct == len(values) and _are_serial(values))


def is_id_like(column: pd.Series) -> bool:
    """Whether a log's column is an id, or text with too many levels to learn from."""
    return is_id(column) or (kind_of(column) == "text" and _has_too_many_levels(column))


def name_words(name: str) -> str:
    """The name as words in lower case: "customer id" for CustomerID and customer_id."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _has_too_many_levels(column: pd.Series) -> bool:
    return column.nunique() > min(max(FEW_LEVELS, column.count() / 2), limits.MAX_TEXT_LEVELS)


def _are_serial(values: np.ndarray) -> bool:
    """Whether distinct whole numbers are sorted, or too dense to be distinct by chance."""
    expected_repeats = len(values) ** 2 / (2 * (np.ptp(values) + 1))
    return bool(expected_repeats > 10 or (np.diff(values) > 0).all())
