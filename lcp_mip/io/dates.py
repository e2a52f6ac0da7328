"""Dates as people write them."""

import pandas as pd

_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO = rf"\d{{4}}-\d\d-\d\d(?:[T ]{_TIME} ?(?:Z|[-+]\d\d:?(?:\d\d)?)?)?"
_MONTH = "[A-Za-z]{3,9}"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?\.?[ -]{_MONTH}\.?[ -](?:\d{{4}}|\d\d)|{_MONTH}\.? \d\d?,? \d{{4}}"
)
_WRITTEN = rf"(?P<day>{_DAY})(?:,?[T ](?P<time>{_TIME}(?: ?[AaPp][Mm])?))?"
_CLEAR = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d %B %y"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}


def date_readings(texts: pd.Series) -> dict[str, pd.Series]:
    """The texts as dates in each order of day and month; missing where a text is no such date.

    A time with a zone becomes UTC.
    """
    iso = texts.str.fullmatch(_ISO)
    dates = pd.to_datetime(texts.where(iso), format="ISO8601", errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None).dt.as_unit("us")
    written = texts[~iso & texts.str.fullmatch(_WRITTEN)]
    if written.empty:
        return dict.fromkeys(_ORDERS, dates)
    parts = written.str.extract(f"^{_WRITTEN}$")
    clock = pd.to_datetime(parts["time"].fillna("0:00"), format="mixed", errors="coerce")
    days = parts["day"].str.replace("[-/., ]+", " ", regex=True)
    dotted = parts["day"].str.contains(".", regex=False)  # nobody writes the month first so

    def parsed(formats: list[str]) -> pd.Series:
        found = [pd.to_datetime(days, format=form, errors="coerce") for form in formats]
        first = (
            pd.concat([each.dt.as_unit("us") for each in found], axis=1).bfill(axis=1).iloc[:, 0]
        )
        return first + (clock - clock.dt.normalize())

    day_first, month_first = (parsed(_CLEAR + formats) for formats in _ORDERS.values())
    month_first = month_first.mask(dotted & day_first.notna(), day_first)
    return {"dmy": dates.fillna(day_first), "mdy": dates.fillna(month_first)}
