"""Matching a new column's levels to those of training."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import MISSING_TEXT, as_kind, level_codes
from lcp_mip.core.names import name_key, position

INVISIBLE = "\u200b\ufeff"  # spaces of no width
_WITHOUT_INVISIBLE = str.maketrans("", "", INVISIBLE)


def level_key(level: str) -> str:
    """The level without differences of letter case, spacing and the encoding of accents."""
    return name_key(level.translate(_WITHOUT_INVISIBLE))


class Spellings:
    """The other ways to write each of the `levels`. One that two levels share stands for neither.

    `by_key` finds a level from its `level_key`, and `by_number` finds "1" from 1.00. `gaps` are the
    markers of a missing value that are not themselves levels.
    """

    def __init__(self, levels: Sequence[str]) -> None:
        keys = [level_key(level) for level in levels]
        numbers = _numbers(keys)
        uses = Counter([*keys, *numbers])
        self.by_key = {k: level for k, level in zip(keys, levels, strict=True) if uses[k] == 1}
        self.by_number = {
            number: level
            for number, level in zip(numbers, levels, strict=True)
            if math.isfinite(number) and uses[number] == 1
        }
        self.gaps = [marker for marker in MISSING_TEXT if marker not in uses]


def respelled(column: pd.Series, levels: Sequence[str]) -> pd.Series:
    """The column stored as text, spelt as `levels` are, and with gap markers as gaps."""
    column, known = as_kind(column, "text"), set(levels)
    strange = [level for level in column.cat.categories if level not in known]
    if not strange:
        return column
    spellings, keys = Spellings(levels), [level_key(level) for level in strange]
    changes: dict[str, str | None] = {}
    for level, key, number in zip(strange, keys, _numbers(keys), strict=True):
        if key in spellings.gaps:
            changes[level] = None
        elif match := spellings.by_key.get(key) or spellings.by_number.get(number):
            changes[level] = match
    return as_kind(column.map(lambda level: changes.get(level, level), na_action="ignore"), "text")


def positions_in(
    column: pd.Series, names: Sequence[str], what: str, gap: int | None = None
) -> Positions:
    """Each cell's position in `names`. An empty cell gets `gap`, or without one is an error."""
    stored = respelled(column, names)
    codes, levels = level_codes(stored), stored.cat.categories
    places = np.zeros(len(levels) + 1, dtype=np.intp)
    for code in pd.unique(codes).tolist():
        try:
            if (place := gap if code < 0 else position(levels[code], names, what)) is None:
                raise InputError(f"the {what} is empty")
            places[code] = place
        except InputError as error:
            row = np.argmax(codes == code) + 1
            raise InputError(f"column {column.name!r}, row {row}: {error}") from None
    return places[codes]


def _numbers(texts: Sequence[str]) -> list[float]:
    """Each text as a number, or NaN."""
    return pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").astype(float).tolist()
