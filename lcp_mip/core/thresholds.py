"""A threshold in its column's own terms: a date, a duration or an ordered level."""

import math

import numpy as np
import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, duration_text, numbers
from lcp_mip.core.names import position

_DAY = 86_400_000_000  # microseconds
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 to 9999, in days since 1970
_LONGEST = 9e12  # seconds that a duration can hold


def threshold_text(feature: Feature, threshold: float) -> str | None:
    """The highest value that passes `feature <= threshold`; None if a number says it best."""
    if feature.kind == "date" and _FIRST_DAY <= threshold <= _LAST_DAY:
        moment = pd.Timestamp(np.datetime64(round(threshold * _DAY), "us"))
        return str(moment).removesuffix(" 00:00:00")
    if feature.kind == "duration" and abs(threshold) < _LONGEST:
        return duration_text(threshold)
    if feature.kind == "ordered" and 0 <= threshold < len(feature.levels):
        return feature.levels[math.floor(threshold)]
    return None


def threshold_of(feature: Feature, text: str) -> float:
    """The inverse of `threshold_text`."""
    if feature.kind == "ordered":
        return float(position(text, feature.levels, "level"))
    try:
        (threshold,) = numbers(feature.read(pd.Series([text], name=feature.name)))
    except InputError:
        threshold = math.nan
    if math.isnan(threshold):
        raise InputError(f"{text!r} is not a {feature.kind}")
    return float(threshold)
