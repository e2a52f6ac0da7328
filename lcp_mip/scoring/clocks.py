"""Telling a column that only says when a case came from one that describes the case.

Every future case lies beyond the log's end, so a rule that split on such a column would send them
all one way.
"""

import re

import numpy as np
import pandas as pd

from lcp_mip.core.features import as_kind, kind_of
from lcp_mip.core.ids import name_words

_UNIT = "year|yr|quarter|qtr|month|week|wk|day|period|wave|cohort|batch|round"
# These patterns match a whole name, written as `name_words` gives it.
_CLOCK = re.compile(
    rf"((calendar|fiscal|iso|year) ?)?({_UNIT})( ?(id|idx|index|no|nr|num|number|of year))?"
    r"|yyyy ?mm( ?dd)?|(.* )?(date|datetime|timestamp|ts|epoch|unix ?time)( (key|id))?"
)
_OF_TIME = re.compile(rf"(.* )?(({_UNIT}|hour|minute|second)s?|t|time|elapsed|since|at|seq)( .*)?")
_WEEKDAYS, _YEARS = 7, range(1990, 2100)
_CASES, _FEWEST = 5_000, 30  # enough to see an order, and to rule out chance


def clocks_in(table: pd.DataFrame) -> list[str]:
    """Dates, columns that are named as one, and numbers that can only rise as time passes.

    A log may be sorted by anything, so a number that follows the rows needs a name of time too.
    """
    kinds = {str(name): kind_of(column) for name, column in table.items()}
    table = table.iloc[:: 1 + len(table) // _CASES]
    dates = [as_kind(table[name], "date") for name in kinds if kinds[name] == "date"]

    def is_clock(name: str) -> bool:
        words = name_words(name)
        if kinds[name] != "date" and words == "day":
            return table[name].nunique() > _WEEKDAYS
        if kinds[name] == "date" or _CLOCK.fullmatch(words):
            return True
        if kinds[name] != "number" or not (dates or _OF_TIME.fullmatch(words)):
            return False
        values = as_kind(table[name], "number").dropna()
        if len(values) < _FEWEST or values.nunique() < 2:
            return False
        follows_rows = values.is_monotonic_increasing or values.is_monotonic_decreasing
        if _OF_TIME.fullmatch(words) and (follows_rows or values.isin(_YEARS).all()):
            return True
        return any(_rises(values, date) for date in dates)

    return list(filter(is_clock, kinds))


def _rises(values: pd.Series, date: pd.Series) -> bool:
    """Whether no later case has a lower value than an earlier one."""
    ranges = values.groupby(date).agg(["min", "max"]).to_numpy()
    return bool(len(ranges) > 1 and np.ptp(ranges) and (np.diff(ranges.ravel()) >= 0).all())
