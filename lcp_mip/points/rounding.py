"""From a regression's slopes to whole points."""

from collections.abc import Sequence

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.rules import Role
from lcp_mip.core.scorecard import Line, Scorecard
from lcp_mip.points.terms import Question

_LOST = 0.001  # the share of the totals' variance that rounding may add
_LARGEST = np.unique(np.round(1.2 ** np.arange(51)))  # the points to try for the largest slope


def in_points(
    role: Role, questions: Sequence[Question], counts: Floats, slopes: Floats, level: Floats
) -> tuple[Scorecard, float]:
    """The scorecard with the smallest points that keep the totals, and its points per reward.

    `counts` is (lines, cases), `slopes` (lines, options), and `level` each option's mean total.
    """
    # Only differences count, so each line gives nothing to a middle option, or the first of two.
    middle = (slopes.shape[1] - 1) // 2
    slopes = slopes - (slopes[:, :1] if not middle else np.sort(slopes)[:, [middle]])
    if not slopes.any():
        return Scorecard(role, tuple(int(k == level.argmax()) for k in range(len(level))), ()), 0.0
    covariance = np.atleast_2d(np.cov(counts))

    def variance(slopes: Floats) -> float:
        differences = slopes - slopes.mean(axis=1, keepdims=True)
        return float((differences * (covariance @ differences)).sum())

    for scale in _LARGEST / np.abs(slopes).max():
        points = np.round(slopes * scale)
        if variance(points / scale - slopes) <= _LOST * variance(slopes):
            break
    start = level * scale - counts.mean(axis=1) @ points
    by_feature = sorted(range(len(points)), key=lambda k: _place(questions[k]))
    lines = (Line(questions[k].term, _whole(points[k])) for k in by_feature if points[k].any())
    return Scorecard(role, _whole(start - start[0]), tuple(lines)), float(scale)


def _place(question: Question) -> tuple[bool, int, bool, float]:
    """By feature, with its slope first and its steps rising; pairs come last."""
    if not isinstance(term := question.term, tuple):
        return False, question.feature, False, 0.0
    return len(term) > 1, question.feature, True, getattr(term[0].test, "threshold", 0.0)


def _whole(points: Floats) -> tuple[int, ...]:
    return tuple(round(entry) for entry in points.tolist())
