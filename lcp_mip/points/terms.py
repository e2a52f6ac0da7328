"""What a scorecard's lines may ask: slopes, steps and levels, in round numbers."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats
from lcp_mip.core.features import is_text, kind_of, level_counts, numbers
from lcp_mip.core.rules import AtMost, Equals, IsMissing
from lcp_mip.core.scorecard import Clause, Slope

_BINS, _MOST_LEVELS = 8, 64  # of a feature
_MOST_STEPPED = 200  # features; a wider table gets slopes, and steps only where it has no slope
_SLOPE_STEPS = 150  # at most; coarser steps blur a slanted boundary
_TAIL, _REACH = 0.01, 0.2  # a slope is flat once past these tails by this share of its length


class Question(NamedTuple):
    """A line without its points. It was picked among so many `rivals` on its feature."""

    term: Slope | tuple[Clause, ...]
    feature: int
    rivals: int = 1


def questions_on(table: pd.DataFrame, check: Callable[[], None]) -> list[Question]:
    questions = []
    for feature, (name, column) in enumerate(table.items()):
        check()
        if 0 < column.count() < len(column):
            questions.append(Question((Clause(IsMissing(str(name))),), feature))
        if is_text(column):
            questions += [Question((Clause(test),), feature) for test in _levels(column)]
            continue
        values = numbers(column)
        values = np.sort(values[~np.isnan(values)])
        if not len(values) or values[0] == values[-1]:
            continue
        if slope := kind_of(column) == "number" and _slope(str(name), values):
            questions.append(Question(slope, feature))
        if not slope or table.shape[1] <= _MOST_STEPPED:
            steps = list(_steps(str(name), values))
            questions += [Question((Clause(test, False),), feature, len(steps)) for test in steps]
    return questions


def _levels(column: pd.Series) -> list[Equals]:
    counts = level_counts(column)
    common = [k for k in np.argsort(-counts, kind="stable")[:_MOST_LEVELS] if counts[k]]
    if len(common) == 2 and not column.hasnans:
        del common[0]  # one indicator says it all
    return [Equals(str(column.name), column.cat.categories[k]) for k in sorted(common)]


def _slope(name: str, ordered: Floats) -> Slope | None:
    low, high = _quantiles(ordered, [_TAIL, 1 - _TAIL])
    if not ((low < ordered) & (ordered < high)).any():  # a step says it all
        return None
    reach = _REACH * (high - low)
    low, high = max(low - reach, float(ordered[0])), min(high + reach, float(ordered[-1]))
    least = (high - low) / _SLOPE_STEPS
    if not sys.float_info.min <= least <= sys.float_info.max / _SLOPE_STEPS / 10:
        return None  # its steps could not be counted
    if is_whole := (ordered == np.rint(ordered)).all():
        least = max(least, 1)
    power = math.floor(math.log10(least))
    step = next(s for digit in (1, 2, 5, 10) if (s := float(f"{digit}e{power}")) >= least)
    slack = (high - low) / 10
    start = _roundest(low - slack, low) if slack >= step else low
    most, middle = (int((x - start) / step + 0.5) for x in (high, ordered[len(ordered) // 2]))
    return Slope(name, float(math.ceil(start)) if is_whole else start, step, most, middle)


def _steps(name: str, ordered: Floats) -> Iterator[AtMost]:
    """Near quantiles. Where most cases share a value, the others get the quantiles."""
    values, counts = np.unique(ordered, return_counts=True)
    cuts = set(values.tolist())
    if len(values) > _BINS:
        cuts, spread = set(), ordered
        if 2 * counts.max() > len(ordered):
            usual = int(counts.argmax())
            cuts = set(values[max(usual - 1, 0) : usual + 1].tolist())
            spread = ordered[ordered != values[usual]]
        for share in np.arange(1, _BINS) / _BINS:
            cuts.add(_roundest(*_quantiles(spread, share + np.array([-1, 1]) / (4 * _BINS))))
    is_whole = (values == np.rint(values)).all()
    for cut in sorted({float(math.floor(cut)) for cut in cuts} if is_whole else cuts):
        if (below := np.searchsorted(ordered, cut, side="right")) < len(ordered):
            yield AtMost(name, cut, missing=bool(2 * below > len(ordered)))


def _quantiles(ordered: Floats, shares: list[float] | Floats) -> list[float]:
    return ordered[(np.array(shares) * (len(ordered) - 1)).round().astype(int)].tolist()


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    middle = low / 2 + high / 2
    shorter = (float(f"{middle:.{digits}g}") if digits else 0.0 for digits in range(18))
    return next((number for number in shorter if low <= number <= high), low)
