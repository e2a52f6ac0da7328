"""From columns of text to numbers, booleans, dates, durations and levels, with no silent guess."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lcp_mip.core.dates import date_readings, require_clear_years
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import (
    MAYBE_MISSING,
    MISSING,
    MISSING_NUMBER,
    MISSING_TEXT,
    Feature,
    without_gap_markers,
)
from lcp_mip.core.frames import as_strings, holds_strings
from lcp_mip.core.levels import respelled
from lcp_mip.core.times import are_durations, parse_durations
from lcp_mip.io.grid import Sheet, tidy
from lcp_mip.io.numerals import number_readings, plain_numbers
from lcp_mip.io.reading import Reading

# For each kind, a column's texts as values under each convention, such as a decimal comma.
_Readings = dict[str, pd.Series]
_READERS: dict[str, Callable[[pd.Series], _Readings]] = {
    "number": number_readings,
    "date": date_readings,
    "duration": lambda texts: {"clock": parse_durations(texts)},
}
_OPTIONS = {"number": "--decimal", "date": "--dates"}
_SAMPLES = {"number": "1234.5", "date": "2024-12-31", "duration": "13:45:00 or 3 days 04:00:00"}
_CODE = r"^\s*0\d+\s*$"
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"
_NO_THOUSANDS = r"\.(\d{0,2}|\d{4,})\s*$|(^|[-+\s])0?\.|\d{4}\.|\d[eE]"
_FEW = 10  # a column with no more values than this is a list of levels, such as 1, 2, 3+


class _Column:
    """A column's distinct `texts`, so that each is parsed once.

    A column is `marked` as text, in the manner of spreadsheets, by an apostrophe before each value.
    """

    def __init__(self, cells: pa.ChunkedArray, levels: Collection[str] = ()) -> None:
        self.codes, distinct = pd.factorize(cells.to_pandas())
        texts = pd.Series(distinct, dtype="str")
        untidy = texts.str.contains("^ | $|[^ -~]")
        texts[untidy] = texts[untidy].map(tidy)
        self.marked = texts.str.fullmatch(r"(?s)'.*[^']|").all() and not texts.isin(levels).any()
        self.texts = texts.str.removeprefix("'") if self.marked else texts

    def without(self, gaps: Collection[str]) -> pd.Series:
        return self.texts[~self.texts.str.lower().isin(gaps)]

    def by_row(self, values: pd.Series) -> pd.Series:
        """Values for some of the texts, as a value for each row; the other rows get a gap."""
        return pd.Series(values.reindex(self.texts.index).array.take(self.codes))

    def place(self, which: pd.Series) -> str:
        first = which.index[int(which.argmax())]
        return f"row {np.argmax(self.codes == first) + 1}: {self.texts[first][:60]!r}"


class ColumnReader:
    """Reads a grid's columns. Where one is ambiguous, the file's other columns decide."""

    def __init__(self, grid: Sheet, reading: Reading) -> None:
        self._grid = grid
        self._given = {"number": reading.decimal, "date": reading.dates}
        self._conventions: dict[str, set[str]] = {}

    def as_written(self, k: int) -> pd.Series:
        """Text, in which only an empty cell is missing. Whole numbers lose their ".0"."""
        column = _Column(self._grid.columns[k])
        texts = column.without([""])
        if texts.str.fullmatch(r"-?\d+([.,]0)?").all():
            texts = texts.str.replace("[.,]0$", "", regex=True)
        return column.by_row(texts)

    def as_names(self, k: int) -> pd.Series:
        """Names, such as actions: numbers or booleans if each is plainly one, and else text."""
        names = without_gap_markers(self.as_written(k))
        levels = names.cat.categories.str.lower()
        if levels.isin(["true", "false"]).all():
            return (names.astype("str").str.lower() == "true").astype("boolean").mask(names.isna())
        if levels.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.(\d*[1-9]|0))?").all():
            return pd.to_numeric(as_strings(names))
        return as_strings(names)

    def as_feature(self, k: int, feature: Feature) -> pd.Series:
        """The column as a team knows it, whatever these few cases look like."""
        if feature.kind == "number" and (numbers := self._plain(k)) is not None:
            return numbers
        column = _Column(self._grid.columns[k], feature.levels)
        if feature.kind in ("text", "ordered"):
            return respelled(column.by_row(column.texts), feature.levels)
        texts = column.without(MISSING_NUMBER)
        if feature.kind == "boolean":
            return respelled(column.by_row(texts), ("0", "1"))
        if feature.period == "Y":
            texts = texts.str.replace(r"^(\d{4})$", r"\1-01", regex=True)
        remedy = f"write it like {_SAMPLES[feature.kind]}, or empty the cell"
        return self._settled(k, column, feature.kind, _READERS[feature.kind](texts), remedy)

    def inferred(self, k: int, lenient: bool = False) -> pd.Series:
        """The column as what it looks like. If `lenient`, as text where that is in doubt."""
        cells = self._grid.columns[k]
        numbers = self._plain(k)
        if numbers is not None and not _are_codes(cells, numbers):
            return numbers
        column = _Column(cells)
        if column.marked:
            return column.by_row(column.without([""]))
        texts = column.without(MISSING_NUMBER)
        if len(texts) and texts.str.lower().isin(["true", "false"]).all():
            return column.by_row((texts.str.lower() == "true").astype("boolean"))
        if found := _likely_kind(texts, np.bincount(column.codes)[texts.index]):
            remedy = "correct or empty the cell, or name the column in --text"
            try:
                return self._settled(k, column, *found, remedy)
            except InputError:
                if not lenient:
                    raise
        has_na = column.texts.str.lower().isin(MAYBE_MISSING).any()
        return column.by_row(
            column.without(MISSING_TEXT if has_na and self._na_is_gap else MISSING)
        )

    def _plain(self, k: int) -> pd.Series | None:
        """The column's numbers, if they are written as programs write them and beyond doubt."""
        cells, decimal = self._grid.columns[k], self._given["number"]
        numbers = plain_numbers(cells)
        if numbers is None or decimal == "comma" and _any(cells, r"\."):
            return None
        unsaid = decimal is None and k not in self._grid.pointed
        if unsaid and _any(cells, _THOUSANDS) and not _any(cells, _NO_THOUSANDS):
            return None
        return pd.Series(numbers.to_numpy())

    def _settled(
        self, k: int, column: _Column, kind: str, readings: _Readings, remedy: str
    ) -> pd.Series:
        """The column under the one convention by which each of its values is of this kind."""
        given = self._given.get(kind)
        values = readings[given or self._convention(k, column, kind, readings)]
        if (unread := values.isna()).any():
            fault = f"is not a {kind}"
            if any(other.notna()[unread].iloc[0] for other in readings.values()):
                rest = f"{_OPTIONS[kind]} {given} says" if given else "the column's others are"
                fault = f"is not written as {rest}"
            elif unread.idxmax() == 0:
                remedy += "; if this row holds units, delete it"
            raise InputError(f"{column.place(unread)} {fault}; {remedy}")
        if kind == "date":
            require_clear_years(column.texts[values.index], values)
        return column.by_row(values)

    def _convention(self, k: int, column: _Column, kind: str, readings: _Readings) -> str:
        """The convention that reads most of the column. The rest of the file breaks a tie."""
        fitting = _fitting(readings)
        if len(fitting) < 2 or readings[fitting[0]].equals(readings[fitting[1]]):
            return max(readings, key=lambda name: readings[name].count())
        if (
            kind == "number"
            and k in self._grid.pointed
            and not column.texts.str.contains(",").any()
        ):
            return "point"
        if kind not in self._conventions:
            self._conventions[kind] = set()
            for cells in self._grid.columns:
                others = _fitting(_READERS[kind](_Column(cells[:10_000]).without(MISSING_NUMBER)))
                if len(others) == 1:
                    self._conventions[kind].update(others)
        if len(self._conventions[kind]) == 1:
            return min(self._conventions[kind])
        one, other = readings.values()
        differing = one != other
        said = [str(each[differing].iloc[0]).removesuffix(" 00:00:00") for each in (one, other)]
        options = " or ".join(f"{_OPTIONS[kind]} {name}" for name in readings)
        raise InputError(f"{column.place(differing)} could be {' or '.join(said)}; give {options}")

    @cached_property
    def _na_is_gap(self) -> bool:
        """Whether the file writes NA among numbers, where it cannot be a level."""
        return any(
            _any(cells, r"(?i)^\s*n/?a\s*$") and plain_numbers(cells) is not None
            for cells in self._grid.columns
        )


def _are_codes(cells: pa.ChunkedArray, numbers: pd.Series) -> bool:
    """Whether whole numbers have leading zeros, as postcodes do, and are not times such as 0930."""
    if (numbers > np.floor(numbers)).any() or not _any(cells, _CODE):
        return False
    hours, minutes = divmod(numbers.dropna(), 100)
    return not (numbers.nunique() > 100 and hours.max() <= 24 and minutes.max() < 60)


def _likely_kind(texts: pd.Series, counts: np.ndarray) -> tuple[str, _Readings] | None:
    """The kind of most cells, unless the others are too regular to be slips."""
    with_digits = counts[texts.str.contains("[0-9０-９]")].sum()
    if with_digits <= counts.sum() / 2 or texts.str.contains(_CODE).any():
        return None
    for kind, reader in _READERS.items():
        if kind == "duration" and not are_durations(texts):
            continue
        readings = reader(texts)
        read = pd.DataFrame(readings).notna().any(axis=1)
        good, bad = counts[read].sum(), counts[~read].sum()
        # A level such as "3+" recurs among a few others; a slip is rare, or one among many.
        if good > bad and (bad <= max(1, good / 100) or read.sum() > _FEW):
            return kind, readings
    return None


def _fitting(readings: _Readings) -> list[str]:
    return [name for name, values in readings.items() if values.notna().all()]


def _any(cells: pa.ChunkedArray, pattern: str) -> bool:
    parts = cells[:1000], cells  # a match, if there is one, mostly comes early
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in parts)


def kept_as_text(texts: pd.Series) -> pd.Series:
    """The column, marked if a file of it would not be read as text: levels 1, 2 and 3, say."""
    cells = pa.chunked_array([pa.array(as_strings(texts).fillna(""), pa.string())])
    with suppress(InputError):
        read = ColumnReader(Sheet([""], [cells]), Reading()).inferred(0)
        if holds_strings(read) and read.count() == texts.count():
            return texts
    return "'" + as_strings(texts)
