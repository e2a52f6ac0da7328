"""Feature columns: their kinds, and the one stored form of each.

| kind     | stored as                             | as a number      |
|----------|---------------------------------------|------------------|
| number   | float64                               | itself           |
| boolean  | nullable boolean                      | 0 or 1           |
| date     | datetime; a period is its first day   | days since 1970  |
| duration | timedelta; a time of day, since 00:00 | seconds          |
| ordered  | ordered categories                    | its level's rank |
| text     | sorted categories                     |                  |
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from lcp_mip.core.dates import are_dates, clear_dates
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.frames import as_frame
from lcp_mip.core.times import are_durations, parse_durations

Kind = Literal["number", "boolean", "date", "duration", "ordered", "text"]
FEW_LEVELS = 20  # up to this many distinct values can be a list of levels, whatever they look like
MISSING = ("", "?", "nan", "null", "#n/a", "<na>", "\\n")  # how files write a gap, in lower case
MAYBE_MISSING = ("na", "n/a")  # these can also be levels, such as a region's code
MISSING_TEXT = (*MISSING, *MAYBE_MISSING)  # unless the team knows it as a level
MISSING_NUMBER = (*MISSING_TEXT, "none", "nat", ".")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_EPOCH = np.datetime64(0, "s")
_INFERRED: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal", "empty"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date", "period"), "date"),
    **dict.fromkeys(("timedelta64", "timedelta", "time"), "duration"),
    "boolean": "boolean",
}
_WANTED = {
    "number": "a finite number",
    "boolean": "true or false",
    "date": "a date",
    "duration": "a duration or a time of day, such as 13:45:00",
}


@dataclass(frozen=True)
class Feature:
    """What a team remembers of a column.

    `levels` are a text column's values in training, or an ordered column's from lowest to highest.
    A `complete` column had no missing value there. A `numbered` one was named for its place, x0 for
    the first, so an array can stand in for a table. `gaps` is the share of missing values. A number
    column is `whole` if it held only whole numbers, and `binary` if only 0 and 1. A date column's
    `period` is the longest of "Y", "Q", "M" and "D" at whose start each of its values lay.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    complete: bool = False
    numbered: bool = False
    gaps: float | None = None
    whole: bool = False
    binary: bool = False
    period: str | None = None

    @classmethod
    def of(cls, column: pd.Series, place: int | None = None) -> "Feature":
        """The feature of a stored column, which stands at `place` in its table."""
        kind = kind_of(column)
        levels: tuple[str, ...] = ()
        if kind == "text":
            levels = tuple(column.cat.categories[level_counts(column) > 0].tolist())
        elif kind == "ordered":
            levels = tuple(column.cat.categories)
        values = numbers(column) if kind == "number" else np.empty(0)
        missing = np.count_nonzero(np.isnan(values) if kind == "number" else column.isna())
        values = values[~np.isnan(values)] if missing else values
        whole = len(values) > 0 and bool((values == np.rint(values)).all())
        return cls(
            str(column.name),
            kind,
            levels,
            complete=not missing,
            numbered=column.name == f"x{place}",
            gaps=float(missing / len(column)),
            whole=whole,
            binary=whole and bool(values.min() >= 0 and values.max() <= 1),
            period=_period(column) if kind == "date" else None,
        )

    def read(self, column: pd.Series) -> pd.Series:
        """A new column, stored as this one was. A level that has no rank becomes missing."""
        if self.kind == "ordered":
            return as_ordered(column, self.levels)
        return as_kind(column, self.kind)

    def describes(self, column: pd.Series) -> bool:
        """Whether a stored column has this kind, no other levels and no other order."""
        if self.kind != kind_of(column):
            return False
        if self.kind == "ordered":
            return tuple(column.cat.categories) == self.levels
        return self.kind != "text" or set(column.cat.categories.tolist()) <= set(self.levels)


def _period(column: pd.Series) -> str | None:
    dates = pd.unique(column.dropna().to_numpy())
    units = {"Y": "M8[Y]", "Q": "M8[3M]", "M": "M8[M]", "D": "M8[D]"}
    return next((p for p, unit in units.items() if (dates.astype(unit) == dates).all()), None)


def is_text(column: pd.Series) -> bool:
    """Whether a stored column is split by level. Every other has `numbers`, and is cut in order."""
    return isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered


def level_codes(column: pd.Series) -> NDArray[np.integer]:
    """As `column.cat.codes`, which takes twenty times as long. A gap is -1."""
    return cast(pd.Categorical, column.array).codes


def level_counts(column: pd.Series) -> NDArray[np.intp]:
    """How many cases have each of a stored column's categories."""
    count = len(cast(pd.Categorical, column.array).categories)
    return np.bincount(level_codes(column).astype(np.intp) + 1, minlength=count + 1)[1:]


def kind_of(column: pd.Series) -> Kind:
    """The kind of a column, stored or not."""
    if column.dtype == np.float64:
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordered" if column.dtype.ordered else "text"
    if column.dtype != object and not types.is_string_dtype(column):
        return _INFERRED.get(types.infer_dtype(column), "text")
    values = column.dropna()
    first = next(iter(values[:1]), None)
    if isinstance(first, pd.offsets.BaseOffset):  # an interval from SQL
        return "duration"
    if not types.is_hashable(first):
        raise _not_single(column)
    inferred = types.infer_dtype(values)
    return _INFERRED[inferred] if inferred in _INFERRED else _kind_of_text(values)


def _kind_of_text(values: pd.Series) -> Kind:
    """Text, unless it is many dates, durations or fractions, as `read_csv` can leave them."""
    if not re.search("[0-9]", "".join(map(str, values[:FEW_LEVELS].tolist()))):
        return "text"
    texts = values.astype("str").drop_duplicates(ignore_index=True)
    texts = texts[~texts.str.lower().isin(MISSING_NUMBER)]
    if len(texts) <= FEW_LEVELS:
        return "text"
    if texts.str.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?").all():  # codes are whole, or they recur
        measured = texts.str.contains(r"\.0*[1-9]").any() and len(texts) > len(values) / 2
        return "number" if measured else "text"
    if are_dates(texts[:100]) and are_dates(texts):  # other text shows itself early
        return "date"
    return "duration" if are_durations(texts) and parse_durations(texts).notna().all() else "text"


def text_of(value: Any) -> str:
    """A value as a name; 1.0 and 1 are both "1"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_kind(column: pd.Series, kind: Kind) -> pd.Series:
    """The column in the stored form of this kind. A value of another kind is an error."""
    if kind == "text":
        return _as_text(column)
    if kind == "ordered":
        levels = dict.fromkeys(text_of(level) for level in column.cat.categories)
        return as_ordered(column, [level for level in levels if level])
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    convert = {
        "number": _as_number,
        "boolean": _as_boolean,
        "date": _as_date,
        "duration": _as_duration,
    }[kind]
    converted = convert(column)
    if converted is not column and converted.hasnans:
        lost = np.flatnonzero(converted.isna() & column.notna())
        texts = column.iloc[lost].map(text_of).astype("str")
        strange = ~texts.str.strip().str.lower().isin(MISSING_NUMBER)
        if strange.any():
            first = int(strange.argmax())
            raise InputError(
                f"column {column.name!r}, row {lost[first] + 1}: "
                f"{texts.iloc[first]!r} is not {_WANTED[kind]}"
            )
    return converted


def as_ordered(column: pd.Series, levels: Sequence[str]) -> pd.Series:
    """The column stored with these levels, from lowest to highest. Any other becomes missing."""
    return _as_text(column).cat.set_categories(pd.Index(list(levels), dtype="str"), ordered=True)


def _distinct(column: pd.Series) -> tuple[NDArray[np.intp], Any]:
    """Each cell's position among the column's distinct values, and those values."""
    try:
        return pd.factorize(column)
    except TypeError:
        raise _not_single(column) from None


def _not_single(column: pd.Series) -> InputError:
    held = next(type(cell).__name__ for cell in column if not types.is_hashable(cell))
    held = "list" if held == "ndarray" else held
    return InputError(f"column {column.name!r} holds {held}s; give one value a case, or drop it")


def _as_text(column: pd.Series) -> pd.Series:
    codes, values = _distinct(column)
    levels, merged = np.unique([text_of(value) for value in values], return_inverse=True)
    categories = pd.Index(levels, dtype="str")
    stored = pd.Categorical.from_codes(np.append(merged, -1)[codes], categories)
    if "" in categories:  # a file cannot tell it from a gap
        stored = stored.remove_categories("")
    return pd.Series(stored, index=column.index, name=column.name)


def _as_number(column: pd.Series) -> pd.Series:
    if column.dtype == np.float64 and not np.isinf(column.to_numpy()).any():
        return column
    # Of dates and durations, pandas would give its count of internal units.
    if column.dtype.kind in "mM" or types.is_string_dtype(column):
        column = column.astype("str").str.strip()
    converted = pd.to_numeric(column, errors="coerce").astype("float64")
    return converted.mask(np.isinf(converted))


def _as_boolean(column: pd.Series) -> pd.Series:
    if types.is_bool_dtype(column):
        return column.astype("boolean")
    return _parsed(column, lambda texts: texts.str.lower().map(_TRUTH).astype("boolean"))


def _as_date(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "M":
        return _parsed(column, clear_dates)
    return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")


def _as_duration(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "m":
        return column.astype("timedelta64[us]")
    start = pd.Timestamp(_EPOCH)
    spans = column.map(lambda v: start + v - start if isinstance(v, pd.offsets.BaseOffset) else v)
    return _parsed(spans, parse_durations)


def _parsed(column: pd.Series, parse: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """The column read from its text, with each distinct value parsed once."""
    codes, values = _distinct(column)
    texts = pd.Series([text_of(value).strip() for value in values], dtype="str")
    with located(f"column {column.name!r}"):
        parsed = parse(texts).array.take(codes, allow_fill=True)
    return pd.Series(parsed, index=column.index, name=column.name)


def without_gap_markers(column: pd.Series) -> pd.Series:
    """A column of names, such as actions, stored as text; `NA`, `.` and the like are missing.

    "None" and "-" can name an action, so they are gaps only among numbers that include 0.
    """
    stored = _as_text(column)
    levels = stored.cat.categories
    words = levels.str.strip().str.lower()
    gaps = words.isin((*MISSING_NUMBER, "-"))
    others = pd.to_numeric(words[~gaps].to_series(), errors="coerce")
    if others.hasnans or not (others == 0).any():
        gaps = words.isin((*MISSING_TEXT, "."))
    return stored.cat.remove_categories(levels[gaps])


def stored_features(table: Any) -> pd.DataFrame:
    """The table with every column in its stored form."""
    frame = as_frame(table)
    stored = {name: as_kind(frame[name], kind_of(frame[name])) for name in frame.columns}
    return pd.DataFrame(stored, index=frame.index, copy=False)


def numbers(column: pd.Series) -> NDArray[np.float64]:
    """A stored column of any kind but text as floats, with NaN for a gap."""
    if column.dtype == np.float64:
        return np.asarray(column.values)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.codes.where(column.notna())
    elif column.dtype.kind == "M":
        column = (column - _EPOCH) / np.timedelta64(1, "D")
    elif column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def duration_text(seconds: float) -> str:
    """The inverse of `numbers` for durations, to the microsecond: 13:45:00, or 3 days 04:00:00."""
    days, rest = divmod(round(seconds * 1e6), 86_400_000_000)
    clock = str(np.datetime64(rest, "us")).partition("T")[2].rstrip("0").rstrip(".")
    return f"{days} day{'' if abs(days) == 1 else 's'} {clock}" if days else clock
