"""Confounders as the inputs that the models read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.features import is_text, kind_of, numbers

MAX_CELLS = 500_000_000
MAX_LEVELS = 255  # of a text column, that get an indicator
_MIN_LEVEL_CASES = 5
_MAX_CODES = 3  # stand-ins such as -9999, at each end of a column's values
_SCANNED_CASES = 100_000  # enough to find those


@dataclass(frozen=True, eq=False)
class Design:
    """The models' inputs. No action or reward is read, so one design serves every fold.

    `matrix` is for the built-in models, and `dated` marks its columns that come from dates. If the
    user gives a model, `named` holds the inputs by name, with each text column both as it came and
    as its `indicators`.
    """

    matrix: Floats
    dated: Mask
    named: pd.DataFrame | None
    indicators: dict[str, list[str]]

    @classmethod
    def of(cls, confounders: pd.DataFrame, table: pd.DataFrame | None = None) -> "Design":
        """`confounders` are in stored form. `table` holds them as given, for a user's model."""
        columns = [confounders[name] for name in confounders.columns]
        width = sum(len(_common_levels(c)) if is_text(c) else 1 + c.hasnans for c in columns)
        what, remedy = "model inputs (cases times columns)", "use fewer --confounders or a sample"
        limits.require_at_most(len(confounders) * width, MAX_CELLS, what, remedy)
        inputs = [
            (values, kind_of(column) == "date")
            for column in columns
            for _, values in _inputs(column, find_codes=True)
        ]
        if all(is_date for _, is_date in inputs):  # every model needs some input
            inputs.append((np.zeros(len(confounders)), False))
        matrix = np.stack([values for values, _ in inputs], axis=1, dtype=np.float64)
        dated = np.array([is_date for _, is_date in inputs])
        if table is None:
            return cls(matrix, dated, None, {})
        named: dict[str, Any] = {}
        indicators = {}
        for column in columns:
            own = {}
            for suffix, values in _inputs(column, find_codes=False):
                # Some libraries refuse punctuation in a column's name.
                name = str(column.name) + re.sub(r"\W", "_", suffix)
                while suffix and (name in own or name in named or name in confounders):
                    name += "_"
                own[name] = values.astype(np.float64)
            named |= own
            if is_text(column):
                named[str(column.name)] = table[column.name].array
                indicators[str(column.name)] = list(own)
        return cls(matrix, dated, pd.DataFrame(named or {"constant": matrix[:, 0]}), indicators)

    def take(self, rows: Any) -> "Design":
        named = None if self.named is None else self.named.iloc[rows].reset_index(drop=True)
        return replace(self, matrix=self.matrix[rows], named=named)

    def by_name(self, keep_text: bool) -> pd.DataFrame:
        """The inputs of a user's model, with text either as it came or as indicators."""
        assert self.named is not None
        if keep_text:
            return self.named.drop(columns=sum(self.indicators.values(), []))
        return self.named.drop(columns=list(self.indicators))


def _inputs(column: pd.Series, find_codes: bool) -> Iterator[tuple[str, Any]]:
    """A column's inputs, each with the suffix of its name.

    Text gives an indicator for each level that is not rare. A missing number becomes the median
    and gains an indicator. So does a code such as -9999, which becomes the nearest real value.
    """
    if is_text(column):
        levels = [*column.cat.categories, "missing"]
        for code in _common_levels(column):
            yield f"_{levels[code]}", column.cat.codes.to_numpy() == code
        return
    values = filled = numbers(column)
    missing = np.isnan(values)
    codes: Any = ()
    if find_codes and (real := _real_range(values[~missing])):
        filled = np.clip(values, *real)
        outside, counts = np.unique(values[~missing & (filled != values)], return_counts=True)
        codes = outside[counts >= _MIN_LEVEL_CASES]
    if missing.any():
        filled = np.where(missing, 0.0 if missing.all() else np.median(filled[~missing]), filled)
    yield "", filled
    if missing.any():
        yield "_missing", missing
    for code in codes:
        yield f"_{code}", values == code


def _real_range(values: Floats) -> tuple[float, float] | None:
    """The range of the values, if a few lie further outside it than it is wide.

    Left as they are, those few would set the column's scale and slope, and a linear model would
    see no difference among the rest.
    """
    distinct = np.unique(values[:: 1 + len(values) // _SCANNED_CASES])
    for below, above in sorted(product(range(_MAX_CODES + 1), repeat=2), key=sum, reverse=True):
        first, last = below, len(distinct) - 1 - above
        if not below + above or last - first < max(below, above):
            continue
        gaps = [distinct[first] - distinct[first - 1]] if below else []
        if above:
            gaps.append(distinct[last + 1] - distinct[last])
        if min(gaps) > distinct[last] - distinct[first]:
            return distinct[first], distinct[last]
    return None


def _common_levels(column: pd.Series) -> Positions:
    """Codes of the commonest levels; -1 stands for missing."""
    counts = np.bincount(column.cat.codes.to_numpy(dtype=np.intp) + 1)
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return np.sort(common[counts[common] >= _MIN_LEVEL_CASES]) - 1
