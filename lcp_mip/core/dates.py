"""Dates as people write them."""

import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.times import YEAR, dates_in, named_groups, parse_dates, parse_durations

_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?\.?[ -]?{_MONTH}\.?[ -]?(?:\d{{4}}|\d\d)|{_MONTH}\.? \d\d?,? \d{{4}}"
    rf"|{_MONTH}\.?[ -]\d{{4}}|{_MONTH}-\d\d|\d\d/{YEAR}|{YEAR}/\d\d"  # months
)
_WRITTEN = rf"(?P<day>{_DAY})(?:,?[T :](?P<time>\d\d?:[\d:.]+(?: ?[AaPp][Mm])?))?"
_ORNAMENTS = r"(\d)(?:st|nd|rd|th)\b|^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
_CLEAR = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %Y", "%b %y", "%m %Y", "%Y %m"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
# Two digits are read as a year from 1969 to 2068. From here on they could well be a year of birth.
_DOUBTFUL_YEAR = 2035


def date_readings(texts: pd.Series) -> dict[str, pd.Series]:
    """The texts as dates in each order of day and month; missing where a text is no such date."""
    dates = parse_dates(texts.mask(texts.str.isdecimal()))
    written = texts[dates.isna()].str.replace(_ORNAMENTS, r"\1", regex=True)
    written = written[written.str.fullmatch(_WRITTEN)]
    if written.empty:
        return dict.fromkeys(_ORDERS, dates)
    parts = named_groups(written, _WRITTEN)
    time = parse_durations(parts["time"].fillna("0:00"))
    days = parts["day"].str.replace("([A-Za-z]{3})[A-Za-z]*", r" \1 ", regex=True)
    days = days.str.replace("[-/., ]+", " ", regex=True).str.strip()
    day_first, month_first = (_parsed(days, _CLEAR + forms) + time for forms in _ORDERS.values())
    dotted = parts["day"].str.contains(".", regex=False)  # nobody writes the month first so
    month_first = month_first.mask(dotted & day_first.notna(), day_first)
    return {"dmy": dates.fillna(day_first), "mdy": dates.fillna(month_first)}


def are_dates(texts: pd.Series) -> bool:
    """Whether every text is a date, in one order of day and month."""
    return any(dates.notna().all() for dates in date_readings(texts).values())


def clear_dates(texts: pd.Series) -> pd.Series:
    """The texts as dates, where no option and no other column can say which of two orders holds."""
    day_first, month_first = date_readings(texts).values()
    if day_first.count() == month_first.count() and not day_first.equals(month_first):
        example = texts[(day_first != month_first) & day_first.notna()].iloc[0]
        raise InputError(f"{example!r} could have its day or its month first; convert the dates")
    dates = max(day_first, month_first, key=pd.Series.count)
    require_clear_years(texts, dates)
    return dates.fillna(parse_dates(texts[dates.isna()]))  # a period may be a bare year


def _parsed(days: pd.Series, formats: list[str]) -> pd.Series:
    dates = pd.Series(pd.NaT, days.index, "datetime64[us]")
    for form in formats:
        dates = dates.fillna(dates_in(days[dates.isna()], form))
    return dates


def require_clear_years(texts: pd.Series, dates: pd.Series) -> None:
    """Refuses two-digit years that could be misread, and so lose their order."""
    years = dates[~texts.str.contains(r"^[^:]*\d{4}")].dt.year
    if years.max() >= _DOUBTFUL_YEAR or years.max() - years.min() > 50:
        raise InputError(
            f"{texts[years.idxmax()]!r} could be in {years.max() - 100} or in {years.max()}; "
            "write the years with four digits"
        )
    if years.nunique() > 20 and years.between(2001, 2031).all() and years.max() > 2027:
        raise InputError(  # such years look like the days of a month
            f"{texts[years.idxmax()]!r} could begin with its year; write the years with four digits"
        )
