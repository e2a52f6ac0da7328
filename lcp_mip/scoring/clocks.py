"""Telling a column that only says when a case came from one that describes the case.

Every future case lies beyond the log's end, so a rule that split on such a column would send them
all one way.
"""

import re

import numpy as np
import pandas as pd

from lcp_mip.core.dates import are_dates
from lcp_mip.core.features import as_kind, kind_of, text_of
from lcp_mip.core.frames import as_strings
from lcp_mip.core.ids import name_words

_UNIT = "year|yr|quarter|qtr|month|week|wk|day|period|wave|cohort|batch|round"
_OF_CASE = (
    "calendar|fiscal|iso|year|admission|application|booking|campaign|decision|event|invoice|issue|"
    "order|purchase|sale|sales|study|transaction|visit"
)
# These patterns match a whole name, written as `name_words` gives it.
_CLOCK = re.compile(
    rf"(({_OF_CASE}) ?)?({_UNIT})( ?(id|idx|index|no|nr|num|number|of year))?"
    r"|\w+ since (launch|start|epoch)|timestamp"
)
_IF_SORTED = re.compile(rf"t|time|elapsed|({_UNIT}|hour|minute|second)s")
_IF_LARGE = re.compile(r"(?!.* to date)(.* )?(date|datetime|timestamp|ts)( key)?")
_DAY_COUNTS = 5_000  # the least that a recent date is, in days since 1900, 1960 or 1970
_UNIX_TIME = 9.5e8, 2.5e9  # seconds, from 2000 to 2049
_DIGITS = r"(199|20[0-4])\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?"  # 202501 or 20250131
_WEEKDAYS = 7
_CASES, _FEWEST = 5_000, 30  # enough to see an order, and to rule out chance


def clocks_in(table: pd.DataFrame) -> list[str]:
    """Dates in any form, columns that are named as a time, and numbers that rise with a date."""
    kinds = {str(name): kind_of(column) for name, column in table.items()}
    table = table.iloc[:: 1 + len(table) // _CASES]
    dates = [as_kind(table[name], "date") for name in kinds if kinds[name] == "date"]

    def is_clock(name: str) -> bool:
        words, column = name_words(name), table[name].dropna()
        if kinds[name] == "date":
            return True
        if _CLOCK.fullmatch(words):  # a day of the week comes again
            return not words.endswith("day") or column.nunique() > _WEEKDAYS
        if len(column) < _FEWEST or kinds[name] not in ("number", "text", "ordered"):
            return False
        if kinds[name] != "number":
            texts = as_strings(column.drop_duplicates()[:_FEWEST])
            return bool(texts.str.contains(r"\d\D|\D\d").all()) and are_dates(texts)
        values = as_kind(column, "number")
        return (
            _are_stamps(values)
            or bool(_IF_LARGE.fullmatch(words) and values.min() > _DAY_COUNTS)
            or bool(_IF_SORTED.fullmatch(words) and values.is_monotonic_increasing)
            or any(_rises(values, date) for date in dates)
        )

    return list(filter(is_clock, kinds))


def _are_stamps(values: pd.Series) -> bool:
    """Whether they are all Unix times, in seconds or thousandths, or all a date's digits."""
    if values.min() < 199_001:
        return False
    unix = any((values / unit).between(*_UNIX_TIME).all() for unit in (1, 1e3))
    return unix or bool(values.drop_duplicates().map(text_of).str.fullmatch(_DIGITS).all())


def _rises(values: pd.Series, date: pd.Series) -> bool:
    """Whether no later case has a lower value than an earlier one."""
    ranges = values.groupby(date).agg(["min", "max"]).to_numpy()
    return bool(len(ranges) > 1 and np.ptp(ranges) and (np.diff(ranges.ravel()) >= 0).all())
