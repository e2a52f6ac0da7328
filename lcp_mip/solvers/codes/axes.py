"""The code columns of a tree class: splits on one feature at a time."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd

from lcp_mip.core.features import is_text, level_codes, level_counts, numbers
from lcp_mip.core.rules import AtMost, Equals, IsMissing, Test
from lcp_mip.solvers.codes.bins import Binned, binned, gaps, two_valued
from lcp_mip.solvers.codes.columns import Column, Not

_WORTH_A_TABLE = 20  # numbers; fewer are coded sooner one by one
Kept = dict[int | None, list[Column]]  # a number's columns, by their bins


class AxisCodes:
    """The `axis_levels` and `axis_columns` of a table's features.

    If it `keeps` them, a number is binned only once on each grid.
    """

    def __init__(self, table: pd.DataFrame, keeps: bool = False) -> None:
        self.table, self._keeps = table, keeps
        self._kept: dict[str, Kept] = {}
        self._levels: dict[str, list[int]] = {}

    def levels(self, name: str) -> list[int]:
        if name not in self._levels:
            self._levels[name] = axis_levels(self.table[name])
        return self._levels[name]

    def columns(self, name: str, max_bins: int | None) -> list[Column]:
        kept = self._kept.setdefault(name, {}) if self._keeps else None
        return axis_columns(self.table[name], max_bins, kept)


def axis_columns(column: pd.Series, max_bins: int | None, kept: Kept | None = None) -> list[Column]:
    """Every way to split on this feature."""
    if is_text(column):
        return list(_text_columns(column))

    def unbinned(place: int) -> Column:
        return axis_columns(column, None, kept)[place]

    known = {} if kept is None else kept
    if max_bins not in known:
        known[max_bins] = list(_number_columns(column, max_bins))
    columns = enumerate(known[max_bins])
    return [own._replace(unbinned=partial(unbinned, place)) for place, own in columns]


def axis_levels(column: pd.Series) -> list[int]:
    """The levels of `axis_columns(column, None)`, without building them."""
    if is_text(column):
        indicators, codes = len(_indicated(column)), level_codes(column)
        some_missing = codes.min(initial=0) < 0 <= codes.max(initial=-1)
        return [3] * indicators + [2] if some_missing else [2] * indicators
    values = numbers(column)
    present = np.sort(values[~np.isnan(values)])
    distinct = len(gaps(present)) + 1
    if 0 < len(present) < len(values):  # one column puts the gaps lowest, and another highest
        return [distinct + 1] * 2 if distinct > 1 else [2]
    return [distinct] if distinct > 1 else []


def two_valued_columns(features: pd.DataFrame) -> dict[str, Column]:
    """What `axis_columns` gives for each number that has just two values and no gap."""
    kinds = zip(features.columns.tolist(), features.dtypes.tolist(), strict=True)
    names = [name for name, dtype in kinds if dtype == np.float64]
    if not len(features) or len(names) < _WORTH_A_TABLE:
        return {}
    values = (features if len(names) == features.shape[1] else features[names]).to_numpy().T
    return {names[k]: _complete_column(names[k], bins) for k, bins in two_valued(values).items()}


def gap_columns(features: pd.DataFrame, names: Collection[str]) -> list[Column]:
    """For each of these features, the column that asks only whether it is missing."""
    return [_gap_column(features[name]) for name in features if name in names]


def _gap_column(column: pd.Series) -> Column:
    present, test = column.notna().to_numpy(), IsMissing(str(column.name))
    levels = 2 if present.any() and not present.all() else 1
    return Column(present.astype(np.uint8), levels, lambda _: test)


def _complete_column(name: str, bins: Binned) -> Column:
    def test(code: int) -> Test:
        # No missing value was seen, so one that comes later goes with most of the cases.
        larger = 2 * np.count_nonzero(bins.codes <= code) > len(bins.codes)
        return AtMost(name, bins.threshold(code), missing=bool(larger))

    return Column(bins.codes, bins.levels, test)


def _number_columns(column: pd.Series, max_bins: int | None) -> Iterator[Column]:
    name, values = str(column.name), numbers(column)
    if 0 < len(set(values[:8].tolist())) <= 2 and (found := two_valued(values[None])):
        yield _complete_column(name, found[0])
    elif not (missing := np.isnan(values)).any():
        if (bins := binned(values, max_bins)).levels > 1:
            yield _complete_column(name, bins)
    elif not missing.all():
        bins = binned(values[~missing], max_bins)
        codes = np.full(len(values), -1, dtype=np.int32)
        codes[~missing] = bins.codes

        def lowest(code: int) -> Test:
            return AtMost(name, bins.threshold(code - 1), missing=True) if code else IsMissing(name)

        def highest(code: int) -> Test | Not:
            last = code == bins.levels - 1
            return Not(IsMissing(name)) if last else AtMost(name, bins.threshold(code))

        yield Column(codes + 1, bins.levels + 1, lowest)
        if bins.levels > 1:
            yield Column(np.where(missing, bins.levels, codes), bins.levels + 1, highest)


def _text_columns(column: pd.Series) -> Iterator[Column]:
    """Per level, the codes are: that level, missing (if any are), and the rest."""
    name, codes = str(column.name), level_codes(column)
    missing = codes < 0
    rest = 1 + int(missing.any())
    others = np.where(missing, 1, rest).astype(np.uint8)

    def indicator(level: int) -> Column:
        def test(code: int) -> Test:
            return Equals(name, column.cat.categories[level], code > 0)

        return Column(others * (codes != level), rest + 1, test)

    yield from map(indicator, _indicated(column))
    if missing.any() and not missing.all():
        yield _gap_column(column)


def _indicated(column: pd.Series) -> list[int]:
    """The levels that need an indicator. Of just two, the first serves for both."""
    present = np.flatnonzero(level_counts(column))
    return (present if len(present) > 2 else present[:-1]).tolist()
