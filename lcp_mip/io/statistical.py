"""Stata, SPSS and SAS files, which store levels as labelled codes and dates as formatted counts."""

import codecs
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import FEW_LEVELS, Feature, as_kind, as_ordered, text_of
from lcp_mip.core.times import from_seconds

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
        for name in columns:
            column, feature = table[name], known.get(name)
            labels = about.variable_value_labels.get(name, {})
            if unit := self._unit(about.original_variable_types[name]):
                if not (feature and feature.kind == "number"):
                    table[name] = _times(column.astype("float64"), unit, self._origin)
            elif labels and (name in text or _takes_labels(column, labels, feature)):
                ordered = about.variable_measure.get(name) == "ordinal"
                table[name] = _labelled(column, labels, feature, ordered)
        return table[columns]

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


def _takes_labels(codes: pd.Series, labels: Mapping[Any, str], feature: Feature | None) -> bool:
    """Whether the codes stand for levels, and are no quantity with a label such as "99 or over"."""
    if feature and feature.kind in ("text", "ordered"):
        return True
    # Labels such as "10" and "20" are the numbers that a team knows; any others are not.
    is_numeral = pd.to_numeric(pd.Series(list(labels.values())), errors="coerce").notna()
    if feature and feature.kind == "number" and not is_numeral.all():
        return False
    codes = codes[codes.notna() & (codes != "")]
    has_label = codes.isin(labels)
    strays = codes[~has_label].nunique()
    rare = len(labels) > 1 and strays <= FEW_LEVELS and has_label.mean() >= _NEARLY_ALL
    return bool(has_label.any() and (strays < len(labels) or rare))


def _labelled(
    codes: pd.Series, labels: Mapping[Any, str], feature: Feature | None, ordered: bool
) -> pd.Series:
    """Each code as its label. One that has none, or that the team knew without, stays as it is."""
    bare = set(feature.levels if feature else ()) - set(labels.values())
    levels = {code: text_of(code) for code in codes.dropna().unique()}
    levels |= {code: label for code, label in labels.items() if text_of(code) not in bare}
    column = as_kind(codes.map(levels), "text")
    if not ordered:
        return column
    ranked = (levels[code] for code in sorted(levels))
    return as_ordered(column, list(dict.fromkeys(filter(None, ranked))))
