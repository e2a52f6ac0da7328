"""Feature columns: their four kinds, and the one stored form of each."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from lcp_mip.core.errors import InputError

Kind = Literal["number", "boolean", "date", "text"]
# How files write a gap. The last two can also be levels, such as a region's code.
MISSING, MAYBE_MISSING = ("", "?", "nan", "null", "#n/a", "<na>", "\\n"), ("na", "n/a")
MISSING_TEXT = (*MISSING, *MAYBE_MISSING)  # unless the team knows it as a level
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_EPOCH = pd.Timestamp("1970-01-01")


@dataclass(frozen=True)
class Feature:
    """What a team remembers of a column. `levels` are a text column's values in training.

    A `complete` column had no missing value there. A `numbered` one was named for its place, x0 for
    the first, so an array can stand in for a table.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    complete: bool = False
    numbered: bool = False

    @classmethod
    def of(cls, column: pd.Series, place: int | None = None) -> "Feature":
        kind = kind_of(column)
        levels = tuple(column.dropna().unique().sort_values()) if kind == "text" else ()
        complete = not pd.isna(column.array).any()
        return cls(str(column.name), kind, levels, complete, column.name == f"x{place}")

    def describes(self, column: pd.Series) -> bool:
        """Whether a stored column has this kind and no other levels."""
        if self.kind != kind_of(column):
            return False
        return self.kind != "text" or set(column.cat.categories) <= set(self.levels)


def has_names(table: Any) -> bool:
    return isinstance(table, pd.Series | dict) or hasattr(table, "columns")


def as_frame(table: Any, prefix: str = "x") -> pd.DataFrame:
    """A frame with text headers and rows numbered from 0; an array's columns are x0, x1, ..."""
    if has_names(table):
        frame = pd.DataFrame(table).rename(columns=str).reset_index(drop=True)
        if frame.columns.has_duplicates:
            name = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"two columns are named {name!r}; rename one")
        return frame
    array = np.asarray(table)
    if array.dtype.kind == "U":  # one word in a list of rows would turn its numbers into text
        array = np.asarray(table, dtype=object)
    if array.ndim not in (1, 2):
        raise InputError(f"expected a table with one row per case, got {array.ndim} dimensions")
    return pd.DataFrame(array).add_prefix(prefix)


def kind_of(column: pd.Series) -> Kind:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    if column.dtype == np.float64:
        return "number"
    inferred = types.infer_dtype(column, skipna=True)
    if inferred == "boolean":
        return "boolean"
    if inferred in ("datetime64", "datetime", "date"):
        return "date"
    numeric = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
    return "number" if inferred in numeric else "text"


def text_of(value: Any) -> str:
    """A value as a name; 1.0 and 1 are both "1"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_kind(column: pd.Series, kind: Kind) -> pd.Series:
    """The column stored as float64, nullable boolean, naive datetime or sorted categories."""
    if kind == "text":
        codes, values = pd.factorize(column)
        levels, merged = np.unique([text_of(value) for value in values], return_inverse=True)
        categories = pd.Index(levels, dtype="str")
        stored = pd.Categorical.from_codes(np.append(merged, -1)[codes], categories)
        if "" in categories:  # a file cannot tell it from a gap
            stored = stored.remove_categories("")
        return pd.Series(stored, index=column.index, name=column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    converted: pd.Series
    if kind == "number":
        if column.dtype == np.float64 and not np.isinf(column.to_numpy()).any():
            return column
        converted = pd.to_numeric(column, errors="coerce").astype("float64")
        converted = converted.mask(np.isinf(converted))
    elif kind == "date":
        dates = pd.to_datetime(column, errors="coerce", format="ISO8601", utc=True)
        converted = dates.dt.tz_localize(None)
    elif types.is_bool_dtype(column):
        return column.astype("boolean")
    else:
        words = as_kind(column, "text").astype("str").str.strip().str.lower()
        converted = words.map(_TRUTH).astype("boolean")
    lost = np.flatnonzero(converted.isna() & column.notna())
    if len(lost):
        wanted = {"number": "a finite number", "date": "a date", "boolean": "true or false"}[kind]
        raise InputError(
            f"column {column.name!r}, row {lost[0] + 1}: "
            f"{text_of(column.iloc[lost[0]])!r} is not {wanted}"
        )
    return converted


def stored_features(table: Any) -> pd.DataFrame:
    frame = as_frame(table)
    stored = {name: as_kind(frame[name], kind_of(frame[name])) for name in frame.columns}
    return pd.DataFrame(stored, index=frame.index, copy=False)


def numbers(column: pd.Series) -> NDArray[np.float64]:
    """A stored number, boolean or date column as floats; dates are days since 1970."""
    if column.dtype == np.float64:
        return np.asarray(column.values)
    if column.dtype.kind == "M":
        column = (column - _EPOCH) / pd.Timedelta(days=1)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def date_of(days: float) -> pd.Timestamp:
    """The inverse of `numbers` for dates, to the second."""
    return _EPOCH + pd.Timedelta(seconds=round(days * 86_400))
