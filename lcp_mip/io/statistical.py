"""Stata, SPSS and SAS files, which store levels as labelled codes and dates as formatted counts."""

import codecs
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, text_of
from lcp_mip.core.names import listing
from lcp_mip.core.times import from_seconds
from lcp_mip.core.value_labels import Labels, attach, labelled, numerals

# The display formats that make a count of each unit a date or a duration, less their widths.
# pyreadstat knows only some of them, and wraps a duration at 24 hours.
_STATA = {
    "milliseconds of the day": r"%-?t[cC](?:[Hh]{2}|MM|mm|SS|[aA]\.?[mM]|[s:._+]|!.)+",
    "milliseconds": r"%-?t[cC].*",
    "days": r"%-?t?d.*",
    "weeks": r"%-?tw.*",
    "months": r"%-?tm.*",
    "quarters": r"%-?tq.*",
    "half-years": r"%-?th.*",
}
_SPSS = {
    "duration": r"[DM]?TIME",
    "seconds": r"DATETIME|YMDHMS",
    "seconds to the day": r"[AEJS]?DATE|QYR|MOYR|WKYR",
}
_SAS = {
    "duration": r"TIME(?:AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM(?:E|AP)|(?:B|E|IS)8601(?:T[MXZ]|LZ)",
    "seconds": r"DATETIME|(?:DATE|MDY)AMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT"
    r"|(?:B|E|IS)8601(?:D[NTXZ]|LX)",
    "days": r"DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:WEEK|WORD)DAT[EX]|MONYY"
    r"|YYMON|(?:WEEK|JUL)?DAY|JULIAN|(?:DOW|MON)NAME|MONTH|QTRR?|YEAR|(?:YY)?WEEK[UVW]|MINGUO|NENGO"
    r"|NLDATE[A-Z]*|EURDF(?:D[DEN]|DWN|M[NY]|W[DK]X)|(?:B|E|IS)8601DA",
}
_PROGRAMS: dict[str, tuple[Any, dict[str, str], str]] = {  # a reader, formats, and day 0
    ".dta": (pyreadstat.read_dta, _STATA, "1960-01-01"),
    ".sav": (pyreadstat.read_sav, _SPSS, "1582-10-14"),
    ".zsav": (pyreadstat.read_sav, _SPSS, "1582-10-14"),
    ".sas7bdat": (pyreadstat.read_sas7bdat, _SAS, "1960-01-01"),
    ".xpt": (pyreadstat.read_xport, _SAS, "1960-01-01"),
}
_DAY = 86_400
_MONTHS = {"months": 1, "quarters": 3, "half-years": 6}
_NEARLY_ALL = 0.9  # of the cases


class StatisticalTable:
    """One file of any of the three programs."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding
        self._reader, self._formats, self._origin = _PROGRAMS[path.suffix.lower()]
        _, about = self._read(metadataonly=True)
        self.header: list[str] = about.column_names
        # A transport file does not record its length.
        self.rows: int = about.number_rows or len(self._read(usecols=self.header[:1])[0])

    def read(
        self, columns: list[str], text: Collection[str], known: Mapping[str, Feature]
    ) -> pd.DataFrame:
        """These columns. Those that are `text` take their labels; those `known`, as a team did."""
        table, about = self._read()
        meanings: dict[str, Labels] = {}
        for name in columns:
            column, feature = table[name], known.get(name)
            if unit := self._unit(about.original_variable_types[name]):
                if not (feature and feature.kind == "number"):
                    table[name] = _times(column.astype("float64"), unit, self._origin)
                    if unit in (*_MONTHS, "weeks"):  # a period's date is its count's label
                        dates = table[name].set_axis(column).dropna().drop_duplicates()
                        meanings[name] = dates.map(text_of).to_dict()
            elif labels := about.variable_value_labels.get(name):
                meanings[name], measure = labels, about.variable_measure.get(name)
                if name in text or self._takes_labels(column, labels, measure, feature):
                    table[name] = labelled(column, labels, feature, measure == "ordinal")
        table = table[columns]
        attach(table, meanings)
        return table

    def _takes_labels(
        self, codes: pd.Series, labels: Labels, measure: str | None, feature: Feature | None
    ) -> bool:
        """Whether the codes stand for levels, and are no quantity with a label such as "none"."""
        if feature and feature.kind in ("text", "ordered"):
            return True
        if feature and not numerals(labels.values()):
            return False
        counts = codes[codes != ""].value_counts()
        has_label = counts.index.isin(list(labels))
        if has_label.all() or not has_label.any():
            return bool(has_label.any())
        if isinstance(counts.index[0], str):  # text is no quantity
            return True
        if measure == "scale":
            return False
        of_cases, of_values = counts[has_label].sum() / counts.sum(), has_label.mean()
        are_levels = bool(of_cases >= _NEARLY_ALL and of_values > 0.5)
        if feature is None and max(of_cases, of_values) >= 0.5:
            bare = listing([text_of(code) for code in sorted(counts.index[~has_label])])
            outcome = (
                "it is read as levels; if it is a quantity, remove its labels"
                if are_levels
                else "it is read as numbers; if they are levels, name it in --text"
            )
            message = f"{self._path}: column {codes.name!r} has no labels for {bare}, and {outcome}"
            warnings.warn(message, stacklevel=2)
        return are_levels

    def _unit(self, display: str | None) -> str | None:
        """What a column with this display format counts, if it is a date or a duration."""
        for unit, formats in self._formats.items():
            if re.fullmatch(rf"(?:{formats})[\d.]*", display or ""):
                return unit
        return None

    def _read(self, **options: Any) -> tuple[pd.DataFrame, Any]:
        # The reader knows encodings by iconv's names, such as iso8859-1 for latin-1.
        encoding = self._encoding and codecs.lookup(self._encoding).name.replace("_", "-")
        path = self._path.resolve(strict=True)
        try:
            return self._reader(
                path, encoding=encoding, disable_datetime_conversion=True, **options
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            if re.search("encoding|character set", str(error)):
                raise UnicodeError(error) from None
            raise InputError(f"it is damaged, or not a {path.suffix} file ({error})") from None


def _times(counts: pd.Series, unit: str, origin: str) -> pd.Series:
    """The counts as durations, or as dates since the `origin`. A period is its first day."""
    if unit == "duration":
        return from_seconds(counts)
    if unit == "milliseconds of the day":
        return from_seconds(counts / 1000 % _DAY)
    if unit == "weeks":  # Stata's year has 52, and the first begins on 1 January
        years, weeks = divmod(counts // 1, 52)
        return _times(12 * years, "months", origin) + from_seconds(7 * _DAY * weeks)
    if unit in _MONTHS:
        months = (counts // 1 * _MONTHS[unit]).to_numpy().astype("timedelta64[M]")
        return pd.Series((np.datetime64(origin, "M") + months).astype("datetime64[us]"))
    seconds = {
        "milliseconds": counts / 1000,
        "seconds": counts,
        "seconds to the day": counts // _DAY * _DAY,
        "days": counts // 1 * _DAY,
    }[unit]
    return from_seconds(seconds) + np.datetime64(origin, "us")
