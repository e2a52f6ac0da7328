"""From a regression's slopes to small whole points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import IsMissing, Role
from lcp_mip.core.scorecard import CardLine, Clause, Scorecard, Slope
from lcp_mip.points.terms import Question

_SPREADS = 1.15 ** np.arange(50)  # the standard deviations of the totals to try, in points
_NOTHING = 1e-5  # in rewards of at most 1; single precision leaves errors nearly that large
_ROUND_STEPS = (1, 2, 3, 4, 5, 10, 15, 20, 25)  # times a power of ten


class _Wording(NamedTuple):
    """A line's term, whose counts have this `mean`, and go up by one every so many old `steps`.

    Apart from that they stray from the old counts by the variance `blur`.
    """

    term: Slope | tuple[Clause, ...]
    steps: int
    mean: float
    blur: float


def in_points(
    role: Role,
    questions: Sequence[Question],
    counts: Floats,
    slopes: Floats,
    level: Floats,
    lost: float,
) -> tuple[Scorecard, float]:
    """The scorecard with the smallest points, and how many of them a unit of reward is.

    `counts` is (lines, cases), `slopes` (lines, options), and `level` each option's mean total.
    Rounding adds at most the share `lost` to the totals' variance.
    """
    # Only differences count, so each line gives nothing to a middle option, or the first of two.
    middle = (slopes.shape[1] - 1) // 2
    slopes = slopes - (np.sort(slopes)[:, [middle]] if middle else slopes[:, :1])
    spread = np.sqrt((slopes.T @ counts).var(axis=1).sum())
    if spread < _NOTHING:
        return Scorecard(role, tuple(int(k == level.argmax()) for k in range(len(level))), ()), 0.0
    wordings = [list(_wordings(q.term, own)) for q, own in zip(questions, counts, strict=True)]
    lines = list(zip(wordings, slopes, counts.var(axis=1), strict=True))
    for scale in _SPREADS / spread:
        rounded = [_nearest(own, scale * slope, variance) for own, slope, variance in lines]
        if sum(error for error, _, _ in rounded) <= lost * (scale * spread) ** 2:
            break
    start = scale * level - sum(wording.mean * points for _, wording, points in rounded)
    order = sorted(range(len(rounded)), key=lambda k: _place(questions[k]))
    kept = [
        CardLine(rounded[k][1].term, _whole(rounded[k][2])) for k in order if rounded[k][2].any()
    ]
    return Scorecard(role, _whole(start - start[0]), tuple(kept)), float(scale)


def _wordings(term: Slope | tuple[Clause, ...], counts: Floats) -> Iterator[_Wording]:
    """A slope may also count in longer steps that are round numbers."""
    yield _Wording(term, 1, counts.mean(), 0.0)
    if not isinstance(term, Slope):
        return
    for steps in range(2, term.most // 2 + 1):
        step = float(f"{steps * term.step:.3g}")
        if int(f"{step:e}".split("e")[0].replace(".", "").rstrip("0")) in _ROUND_STEPS:
            most, missing = term.most // steps, term.missing // steps
            longer, fewer = replace(term, step=step, most=most, missing=missing), counts // steps
            yield _Wording(longer, steps, fewer.mean(), (counts - steps * fewer).var())


def _nearest(
    wordings: list[_Wording], slope: Floats, variance: float
) -> tuple[float, _Wording, Floats]:
    """The variance that rounding adds, the wording that adds least, and its points."""
    steps, blurs = np.array([(each.steps, each.blur) for each in wordings]).T[:, :, None]
    points = np.round(steps * slope)
    errors = ((points / steps - slope) ** 2 * variance + (points / steps) ** 2 * blurs).sum(axis=1)
    best = int(errors.argmin())
    return float(errors[best]), wordings[best], points[best]


def _place(question: Question) -> tuple[bool, int, float, str]:
    """By feature: its slope, its steps rising or its levels by name, its gaps. Pairs come last."""
    if isinstance(term := question.term, Slope):
        return False, question.feature, -np.inf, ""
    test = term[0].test
    rank = np.inf if isinstance(test, IsMissing) else getattr(test, "threshold", 0.0)
    return len(term) > 1, question.feature, rank, getattr(test, "level", "")


def _whole(points: Floats) -> tuple[int, ...]:
    return tuple(round(entry) for entry in points.tolist())
