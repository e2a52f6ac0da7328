"""Dates, periods and durations in the written forms that have only one meaning."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

YEAR = r"(?:1[89]|2[01])\d\d"  # of a period; 1001-01 is more likely a code
_TIME = r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?"
_DAY = r"\d{4}-\d\d-\d\d"
_QUARTER = r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- /]?(\d{4})"
_WEEK = r"\d{4}-?W\d\d"
_COMPACT = r"\d{8}(?:T\d{4,6}Z?)?"
_DATE = rf"{_DAY}(?:{_TIME}|/{_DAY})?|{YEAR}[-Mm]\d\d|{_QUARTER}|{_WEEK}|{_COMPACT}"

_CLOCK = (
    r"(?:(?P<days>[-+]?\d+) days?,? )?(?P<sign>[-+])?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?(?:z|[-+][\d:]{2,5})?"
)
_UNITS = {
    "weeks": ("w|weeks?", 604_800),
    "days": ("d|days?", 86_400),
    "hours": ("h|hrs?|hours?", 3_600),
    "minutes": ("m|mins?|minutes?", 60),
    "seconds": ("s|secs?|seconds?", 1),
}
_COUNTS = r"(?P<sign>-)?" + "".join(
    rf"(?:(?P<{unit}>\d+(?:\.\d+)?) ?(?:{words}),? ?)?" for unit, (words, _) in _UNITS.items()
)
_OTHER_FORMS = {
    r"^(-?)p([\d.]+[wd])?(?:t(.+))?$": r"\1\2\3",  # ISO 8601's P3DT4H
    r"^\+?(\d+)d?[ .](\d+:)": r"\1 days \2",  # 3 04:00:00
    r"^(\d\d?) ?([ap]\.?m\.?)$": r"\1:00\2",  # 9 AM
    r"(:\d\d),": r"\1.",  # a decimal comma
}
_FOUR_CENTURIES = np.timedelta64(146_097, "D")
_MAX_SECONDS = 9e12  # what 64 bits of microseconds hold


def parse_dates(texts: pd.Series) -> pd.Series:
    """ISO 8601 dates, and periods as their first day; missing where a text is neither.

    A time with a zone becomes UTC.
    """
    texts = texts.where(texts.str.fullmatch(f"{_DATE}|{YEAR}", na=False), "")
    # Nanoseconds would confine the whole column to the years 1677 to 2262.
    plain = texts.str.replace(r"(\.\d{6})\d+| ?UTC$|/.*", r"\1", regex=True)
    plain = plain.str.replace("[Mm]", "-", regex=True)
    if (quarterly := plain.str.contains("Q")).any():
        parts = plain[quarterly].str.extract(_QUARTER)
        month = parts[1].fillna(parts[2]).map({"1": "-01", "2": "-04", "3": "-07", "4": "-10"})
        plain[quarterly] = parts[0].fillna(parts[3]) + month
    if (weekly := plain.str.contains("W")).any():
        mondays = plain[weekly].str.replace("-", "") + "1"
        plain[weekly] = pd.to_datetime(mondays, format="%GW%V%u", errors="coerce").astype("str")
    return dates_in(plain, "ISO8601")


def dates_in(texts: pd.Series, form: str) -> pd.Series:
    """The texts as dates of this `to_datetime` format, in UTC; missing where a text is none."""

    def parsed(texts: pd.Series) -> pd.Series:
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        return dates.dt.tz_localize(None).dt.as_unit("us")

    dates = parsed(texts)
    # pandas 2 parses only the years 1677 to 2262, but the calendar repeats every 400 years.
    parts = named_groups(texts[dates.isna()], r"(?P<before>.*?)(?P<year>\d{4})(?P<after>.*)")
    years = parts["year"].astype("float64")
    parts = parts[years.between(1, 1677) | (years >= 2262)]
    if parts.empty:
        return dates
    cycles, year = divmod(parts["year"].astype("int64") - 1800, 400)
    near = parts["before"].fillna("") + (1800 + year).astype("str") + parts["after"].fillna("")
    return dates.fillna(parsed(near) + cycles.to_numpy() * _FOUR_CENTURIES)


def parse_durations(texts: pd.Series) -> pd.Series:
    """Durations, and times of day since their own zone's midnight; missing for any other text."""
    texts = texts.str.lower()
    for form, plain in _OTHER_FORMS.items():
        texts = texts.str.replace(form, plain, regex=True)
    if texts.str.fullmatch(r"\d+:\d\d\.\d+").any():  # with a fraction, 45:30.5 ends in seconds
        texts = texts.str.replace(r"^(\d:[\d.]+)$", r"0\1", regex=True)
        texts = texts.str.replace(r"^(\d+:[\d.]+)$", r"0:\1", regex=True)
    on_clock = texts.str.contains(":")
    seconds = pd.concat([_clock_seconds(texts[on_clock]), _counted_seconds(texts[~on_clock])])
    return from_seconds(seconds.reindex(texts.index))


def from_seconds(seconds: pd.Series) -> pd.Series:
    """Durations to the microsecond; missing where one is too long for that."""
    microseconds = (seconds.where(seconds.abs() < _MAX_SECONDS) * 1e6).round()
    return pd.Series(microseconds.to_numpy().astype("timedelta64[us]"), seconds.index)


def are_durations(texts: pd.Series) -> bool:
    """Whether some text can only be a duration. Alone, "5m", "3d" and "20s" could be anything."""
    unclear = texts.str.fullmatch(r"(?i)-?[\d.]+ ?[wdhms]|p[\d.]+[wd]")
    return bool(parse_durations(texts[~unclear][:100]).notna().any())


def named_groups(texts: pd.Series, pattern: str) -> pd.DataFrame:
    """What `texts.str.extract` gives for a whole match, several times faster."""
    found = pc.extract_regex(pa.array(texts).cast(pa.string()), f"^(?:{pattern})$")
    groups = pa.table(found.flatten(), [group.name for group in found.type]).to_pandas()
    return groups.mask(groups == "").set_axis(texts.index)


def _clock_seconds(texts: pd.Series) -> pd.Series:
    parts = named_groups(texts, _CLOCK)
    days, hours, minutes, seconds = (
        parts[unit].astype("float64") for unit in ("days", "hours", "minutes", "seconds")
    )
    if seconds.notna().any():  # beside 1:05:30, 45:30 could well be minutes and seconds
        hours = hours.mask(seconds.isna() & (hours > 24))
    twelve_hourly = (hours % 12 + 12 * (parts["half"] == "p")).where(hours <= 12)
    hours = hours.mask(parts["half"].notna(), twelve_hourly)
    time = 3_600 * hours + 60 * minutes + seconds.fillna(0)
    return 86_400 * days.fillna(0) + time.mask(parts["sign"] == "-", -time)


def _counted_seconds(texts: pd.Series) -> pd.Series:
    parts = named_groups(texts, _COUNTS)
    sizes = [seconds for _, seconds in _UNITS.values()]
    total = (parts[list(_UNITS)].astype("float64") * sizes).sum(axis=1, min_count=1)
    return total.mask(parts["sign"] == "-", -total)
