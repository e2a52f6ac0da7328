"""From columns of text to numbers, booleans, dates and levels, with no silent guess."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import MAYBE_MISSING, MISSING, MISSING_TEXT, Feature
from lcp_mip.core.names import name_key
from lcp_mip.io.dates import date_readings
from lcp_mip.io.grid import Grid, tidy
from lcp_mip.io.numerals import number_readings, plain_numbers
from lcp_mip.io.reading import Reading

MISSING_NUMBER = (*MISSING_TEXT, "none", "nat", ".")
_CODE = r"^\s*0\d+\s*$"  # a leading zero marks a code, such as a postcode
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"
_FEW = 10  # a column with no more values than this is a list of levels, such as 1, 2, 3+


class _Values(NamedTuple):
    """A column's distinct texts in order of appearance, and each row's position among them.

    A column is `marked` as text, in the manner of spreadsheets, by an apostrophe before each value.
    """

    texts: pd.Series
    codes: NDArray[np.integer]
    marked: bool

    @classmethod
    def of(cls, cells: pa.ChunkedArray, levels: Collection[str] = ()) -> "_Values":
        codes, distinct = pd.factorize(pd.Series(cells, dtype="str"))
        texts = pd.Series(distinct, dtype="str")
        untidy = texts.str.contains("^ | $|[^ -~]")
        texts[untidy] = texts[untidy].map(tidy)
        marked = bool(texts.str.fullmatch(r"(?s)'.*[^']|").all() and not texts.isin(levels).any())
        return cls(texts.str.removeprefix("'") if marked else texts, codes, marked)

    def among(self, markers: Collection[str]) -> pd.Series:
        return self.texts.str.lower().isin(markers)

    def spread(self, values: pd.Series) -> pd.Series:
        """A value for each distinct text, as a value for each row."""
        return pd.Series(values.reindex(self.texts.index).array.take(self.codes))

    def place(self, which: pd.Series) -> str:
        first = which.index[int(which.argmax())]
        return f"row {np.argmax(self.codes == first) + 1}: {self.texts[first][:60]!r}"


class _Kind(NamedTuple):
    noun: str
    option: str
    readings: Callable[[pd.Series], dict[str, pd.Series]]


_NUMBER = _Kind("number", "decimal", number_readings)
_DATE = _Kind("date", "dates", date_readings)


def respelt(texts: pd.Series, names: Collection[str]) -> pd.Series:
    """The texts, with a number spelt as in `names` if one of those equals it: 1.0 for "1"."""
    strange = pd.Series(texts[~texts.isin(names)].dropna().unique(), dtype="str")
    if strange.empty:
        return texts
    known = pd.Series(list(names), dtype="str")
    numbers = number_readings(known)["point"].dropna().drop_duplicates(keep=False)
    spelling = pd.Series(known[numbers.index].array, numbers.array)
    found = number_readings(strange)["point"].map(spelling).set_axis(strange).dropna()
    return texts.map(found).astype("str").fillna(texts)


def kept_as_text(texts: pd.Series) -> pd.Series:
    """The column, marked if a file of it would not be read as text: levels 1, 2 and 3, say."""
    cells = pa.chunked_array([pa.array(texts.astype("str").fillna(""), pa.string())])
    with suppress(InputError):
        read = ColumnReader(Grid([""], [cells]), Reading()).inferred(0)
        if read.dtype == "str" and read.count() == texts.count():
            return texts
    return "'" + texts.astype("str")


class ColumnReader:
    """Reads a grid's columns. Where one is ambiguous, the file's other columns are asked."""

    def __init__(self, grid: Grid, reading: Reading) -> None:
        self._grid, self._reading = grid, reading
        self._habits: dict[_Kind, set[str]] = {}

    def as_written(self, k: int) -> pd.Series:
        """Text, in which only an empty cell is missing. Whole numbers lose their ".0"."""
        values = _Values.of(self._grid.columns[k])
        texts = values.texts[values.texts != ""]
        if texts.str.fullmatch(r"-?\d+([.,]0)?").all():
            texts = texts.str.replace("[.,]0$", "", regex=True)
        return values.spread(texts)

    def as_feature(self, k: int, feature: Feature) -> pd.Series:
        """The column as a team knows it, whatever these few cases look like."""
        if feature.kind == "number" and (numbers := self._plain(k)) is not None:
            return numbers
        values = _Values.of(self._grid.columns[k], feature.levels)
        if feature.kind == "text":
            known = values.texts.map(name_key).isin([name_key(level) for level in feature.levels])
            absent = values.among(MISSING_TEXT) & ~known | (values.texts == "")
            return values.spread(respelt(values.texts[~absent], feature.levels))
        texts = values.texts[~values.among(MISSING_NUMBER)]
        if feature.kind == "boolean":
            return values.spread(respelt(texts, ("0", "1")))
        kind, sample = (_NUMBER, "1234.5") if feature.kind == "number" else (_DATE, "2024-12-31")
        remedy = f"write it like {sample}, or empty the cell"
        return self._settled(k, values, kind, kind.readings(texts), remedy)

    def inferred(self, k: int, lenient: bool = False) -> pd.Series:
        """The column as what it looks like. If `lenient`, as text where that is in doubt."""
        cells = self._grid.columns[k]
        numbers = self._plain(k)
        if numbers is not None and ((numbers > np.floor(numbers)).any() or not _any(cells, _CODE)):
            return numbers
        values = _Values.of(cells)
        if values.marked:
            return values.spread(values.texts[values.texts != ""])
        texts = values.texts[~values.among(MISSING_NUMBER)]
        if len(texts) and texts.str.lower().isin(["true", "false"]).all():
            return values.spread((texts.str.lower() == "true").astype("boolean"))
        counts = pd.Series(np.bincount(values.codes))[texts.index]
        numeric = counts[texts.str.contains(r"\p{Nd}")].sum() > counts.sum() / 2
        for kind in (_NUMBER, _DATE) if numeric and not texts.str.contains(_CODE).any() else ():
            readings = kind.readings(texts)
            read = pd.DataFrame(readings).notna().any(axis=1)
            good, bad = counts[read].sum(), counts[~read].sum()
            # A level such as "3+" recurs among a few others; a slip is rare, or one among many.
            stray = bad <= max(1, good / 100) or read.sum() > _FEW
            if good > bad and stray:
                remedy = "correct or empty the cell, or name the column in --text"
                try:
                    return self._settled(k, values, kind, readings, remedy)
                except InputError:
                    if not lenient:
                        raise
        absent = values.among(MISSING)
        if values.among(MAYBE_MISSING).any() and self._writes_na:
            absent |= values.among(MAYBE_MISSING)
        return values.spread(values.texts[~absent])

    def _plain(self, k: int) -> pd.Series | None:
        cells = self._grid.columns[k]
        numbers = plain_numbers(cells, MISSING_NUMBER)
        if numbers is None:
            return None
        if self._reading.decimal == "comma":
            doubtful = _any(cells, r"\.")
        else:
            doubtful = not self._pointed(k) and _any(cells, _THOUSANDS) and not _has_point(cells)
        return None if doubtful else pd.Series(numbers.to_numpy())

    def _pointed(self, k: int) -> bool:
        return k in self._grid.pointed or self._reading.decimal == "point"

    def _settled(
        self, k: int, values: _Values, kind: _Kind, readings: dict[str, pd.Series], remedy: str
    ) -> pd.Series:
        """The one reading under which every value is a number, or a date."""
        (first, one), (second, other) = readings.items()
        chosen = getattr(self._reading, kind.option)
        fitting = _fitting(readings)
        if kind is _NUMBER and k in self._grid.pointed and "point" in fitting:
            chosen = chosen or (None if values.texts.str.contains(",").any() else "point")
        if chosen is None and len(fitting) == 2 and not one.equals(other):
            if len(habits := self._habit(kind)) != 1:
                differing = one != other
                at = int(differing.argmax())
                said = [str(each.iloc[at]).removesuffix(" 00:00:00") for each in (one, other)]
                raise InputError(
                    f"{values.place(differing)} could be {said[0]} or {said[1]}; give "
                    f"--{kind.option} {first} or --{kind.option} {second}"
                )
            (chosen,) = habits
        best = readings[chosen or max(readings, key=lambda name: readings[name].count())]
        if best.isna().any():
            fault = f"is not a {kind.noun}"
            if not (one.isna() & other.isna())[best.isna()].iloc[0]:
                rest = f"--{kind.option} {chosen} says" if chosen else "the column's others are"
                fault = f"is not written as {rest}"
            elif best.isna().idxmax() == 0:
                remedy += "; if this row holds units, delete it"
            raise InputError(f"{values.place(best.isna())} {fault}; {remedy}")
        return values.spread(best)

    def _habit(self, kind: _Kind) -> set[str]:
        """The conventions that the file's unambiguous columns follow."""
        if kind not in self._habits:
            self._habits[kind] = set()
            for cells in self._grid.columns:
                values = _Values.of(cells[:10_000])
                fitting = _fitting(kind.readings(values.texts[~values.among(MISSING_NUMBER)]))
                self._habits[kind].update(fitting if len(fitting) == 1 else ())
        return self._habits[kind]

    @cached_property
    def _writes_na(self) -> bool:
        return any(
            _any(cells, r"(?i)^\s*n/?a\s*$") and plain_numbers(cells, MISSING_NUMBER) is not None
            for cells in self._grid.columns
        )


def _fitting(readings: dict[str, pd.Series]) -> list[str]:
    return [name for name, values in readings.items() if values.notna().all()]


def _any(cells: pa.ChunkedArray, pattern: str) -> bool:
    parts = cells[:1000], cells  # a match, if there is one, mostly comes early
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in parts)


def _has_point(cells: pa.ChunkedArray) -> bool:
    """Whether some value's point cannot be a thousands mark."""
    return _any(cells, r"\.(\d{0,2}|\d{4,})\s*$|(^|[-+\s])0?\.|\d{4}\.|\d[eE]")
