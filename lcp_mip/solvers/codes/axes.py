"""The code columns of a tree class: splits on one feature at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lcp_mip.core.features import is_text, numbers
from lcp_mip.core.rules import AtMost, Equals, IsMissing, Test
from lcp_mip.solvers.codes.bins import Binned, binned, gaps
from lcp_mip.solvers.codes.columns import Column, Not


def axis_columns(column: pd.Series, max_bins: int | None) -> list[Column]:
    """Every way to split on this feature."""
    if is_text(column):
        return list(_text_columns(column))
    return list(_number_columns(column, max_bins))


def axis_levels(column: pd.Series) -> list[int]:
    """The levels of `axis_columns(column, None)`, without building them."""
    if not column.count():
        return []
    if is_text(column):
        indicators = len(_indicated(column))
        return [3] * indicators + [2] if column.hasnans else [2] * indicators
    values = numbers(column)
    distinct = len(gaps(np.sort(values[~np.isnan(values)]))) + 1
    if column.hasnans:  # one column puts the gaps lowest, and another highest
        return [distinct + 1] * 2 if distinct > 1 else [2]
    return [distinct] if distinct > 1 else []


def two_valued_columns(features: pd.DataFrame) -> dict[str, Column]:
    """What `axis_columns` gives for each number that has just two values and no gap."""
    is_number = (features.dtypes == np.float64).to_numpy()
    if not len(features) or not is_number.any():
        return {}
    values = (features if is_number.all() else features.loc[:, is_number]).to_numpy().T
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    is_high = values == high
    two = (is_high | (values == low)).all(axis=1) & (low < high)[:, 0]
    names, codes = features.columns[is_number].tolist(), is_high.view(np.uint8)
    return {
        names[k]: _complete_column(names[k], Binned(codes[k], low[k], high[k]))
        for k in np.flatnonzero(two).tolist()
    }


def _complete_column(name: str, bins: Binned) -> Column:
    def test(code: int) -> Test:
        # No missing value was seen, so one that comes later goes with most of the cases.
        larger = 2 * np.count_nonzero(bins.codes <= code) > len(bins.codes)
        return AtMost(name, bins.threshold(code), missing=bool(larger))

    return Column(bins.codes, bins.levels, test)


def _number_columns(column: pd.Series, max_bins: int | None) -> Iterator[Column]:
    name, values = str(column.name), numbers(column)
    missing = np.isnan(values)
    if not missing.any():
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
    name, codes = str(column.name), column.cat.codes.to_numpy()
    missing = codes < 0
    rest = 1 + int(missing.any())
    others = np.where(missing, 1, rest).astype(np.uint8)

    def indicator(level: int) -> Column:
        text = column.cat.categories[level]
        return Column(others * (codes != level), rest + 1, lambda c: Equals(name, text, c > 0))

    yield from map(indicator, _indicated(column))
    if missing.any() and not missing.all():
        yield Column((~missing).astype(np.uint8), 2, lambda _: IsMissing(name))


def _indicated(column: pd.Series) -> list[int]:
    """The levels that need an indicator. Of just two, the first serves for both."""
    present = np.flatnonzero(np.bincount(column.cat.codes.to_numpy().astype(np.intp) + 1)[1:])
    return (present if len(present) > 2 else present[:-1]).tolist()
