"""A mean over cases, with its 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.instance import Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.sharing import shared
from lcp_mip.core.team import Decisions
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.validation.reliance import doubt_on, unseen_error, witnesses

LEVEL = 0.025  # the chance that the truth lies beyond one end of an interval
NORMAL_QUANTILE = NormalDist().inv_cdf(1 - LEVEL)
MIN_UNITS = 10  # with fewer effective cases or clusters, the mean is too far from normal
_MOST_FREEDOM = 60_000


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are None where no honest interval exists."""

    value: float
    low: float | None = None
    high: float | None = None

    def moved_to(self, value: float) -> "Estimate":
        """Another value, with the interval widened if it must be to hold that."""
        if self.low is None or self.high is None:
            return Estimate(value)
        return Estimate(value, min(self.low, value), max(self.high, value))

    def within(self, least: float, most: float) -> "Estimate":
        """This estimate of something that is known to lie from `least` to `most`."""
        value = min(max(self.value, least), most)
        if self.low is None or self.high is None:
            return Estimate(value)
        return Estimate(value, min(max(self.low, least), most), min(max(self.high, least), most))


def is_gain(difference: Estimate | None) -> bool:
    """Whether a gain may be claimed: its whole interval is above zero."""
    return difference is not None and difference.low is not None and difference.low > 0


def has_model_scores(instance: Instance) -> bool:
    """Whether Γ is a reward model's bare prediction, whose spread says nothing of its error."""
    return "case:estimator" in instance.cases and bool(
        (instance.cases["case:estimator"] == "dm").any()
    )


@dataclass(frozen=True, eq=False)
class IndependentUnits:
    """The independent units of some cases: their clusters, or else the cases themselves.

    `of_case` is each case's unit. A unit's residual times its `multiplier` is its part of a 95%
    interval's half-width, and the parts add up in squares.
    """

    of_case: NDArray[np.intp]
    multiplier: Floats


@shared
def units_of(instance: Instance, weight: Floats) -> IndependentUnits | None:
    """None where no honest interval exists.

    The variance is the bias-reduced sandwich (CR2). A few large units can carry nearly all of it,
    and only they tell how much. So each unit gets its own quantile of Student's t, with a degree
    of freedom for every unit that is as large, and a part of one for every smaller unit.
    """
    cluster = cluster_codes(instance.cases)
    of_case = np.arange(len(instance)) if cluster is None else cluster
    share = np.bincount(of_case, weight) / weight.sum()
    if round(1 / np.square(share).sum()) < MIN_UNITS or has_model_scores(instance):
        return None

    from scipy.special import stdtrit  # slow to load, and most commands print no interval

    sizes, size_of, counts = np.unique(share, return_inverse=True, return_counts=True)
    squares = np.maximum(sizes**2, np.finfo(float).tiny)
    peers = len(share) - counts.cumsum() + (counts * squares).cumsum() / squares
    # Half precision leaves few distinct values, which keeps a million weights quick.
    freedom = np.clip(peers * (1 - sizes), 1, _MOST_FREEDOM).astype(np.float16)
    distinct, position = np.unique(freedom, return_inverse=True)
    quantile = stdtrit(distinct.astype(np.float64), 1 - LEVEL)[position]
    return IndependentUnits(of_case, (quantile / np.sqrt(1 - sizes))[size_of])


def estimate(
    values: ArrayLike,
    instance: Instance,
    where: NDArray[np.bool_] | None = None,
    of: Sequence[Decisions] = (),
) -> Estimate:
    """The weighted mean of one value per case, over all cases or those in `where`.

    For a difference between two teams, pass the per-case differences. With equal weights and no
    clusters, this is Student's interval. Values that rest on the scores `of` a team's decisions, or
    of two teams', also allow for what those scores cannot show. A leaf or group in which few took
    the AI's action gets no interval, since its scores are little more than a model's guess.
    """
    weight = instance.weight if where is None else instance.weight * where
    per_case = np.asarray(values, dtype=np.float64)
    mean = float(np.average(per_case, weights=weight))
    if (units := units_of(instance, weight)) is None:
        return Estimate(mean)
    if where is not None and not where.all() and witnesses(instance, where, of) < MIN_UNITS:
        return Estimate(mean)
    residual = weight / weight.sum() * (per_case - mean)
    if "case:cluster" in instance.cases:
        residual = np.bincount(units.of_case, residual)
    half = float(np.linalg.norm(units.multiplier * residual))
    half = float(np.hypot(half, NORMAL_QUANTILE * unseen_error(instance, weight, tuple(of))))
    if where is not None and _all_right(per_case[where], instance):
        effective = weight.sum() ** 2 / (weight @ weight)
        half = float(NORMAL_QUANTILE**2 / (effective + NORMAL_QUANTILE**2))  # Wilson's
    if instance.scoring and doubt_on(instance, weight, of):
        half = max(half, float(np.ptp(instance.scoring.reward_range)) + abs(mean))
    return Estimate(mean, mean - half, mean + half)


def _all_right(values: Floats, instance: Instance) -> bool:
    """Whether every answer was right. Those show no spread, but the next may still be wrong."""
    record = record_of(instance)
    return record.label is not None and not record.payoff and bool((values == 1).all())
