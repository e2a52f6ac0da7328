"""A mean over cases, with its 95% interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lcp_mip.core.instance import Instance
from lcp_mip.scoring.folds import cluster_codes

MIN_UNITS = 10  # with fewer effective cases or clusters, the mean is too far from normal


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are None where no honest interval exists."""

    value: float
    low: float | None = None
    high: float | None = None


def has_model_scores(instance: Instance) -> bool:
    """Whether Γ is a reward model's bare prediction, whose spread says nothing of its error."""
    return "case:estimator" in instance.cases and bool(
        (instance.cases["case:estimator"] == "dm").any()
    )


def estimate(
    values: ArrayLike, instance: Instance, where: NDArray[np.bool_] | None = None
) -> Estimate:
    """The weighted mean of one value per case, over all cases or those in `where`.

    For a difference between two teams, pass the per-case differences. The variance is the
    bias-reduced sandwich (CR2) over clusters, or over cases where there are none, and the degrees
    of freedom come from Kish's effective count. With equal weights this is Student's interval.
    """
    weight = instance.weight if where is None else instance.weight * where
    per_case = np.asarray(values, dtype=np.float64)
    mean = float(np.average(per_case, weights=weight))
    share = weight / weight.sum()
    residual = share * (per_case - mean)
    if (cluster := cluster_codes(instance.cases)) is not None:
        share, residual = np.bincount(cluster, share), np.bincount(cluster, residual)
    units = 1 / np.square(share).sum()
    if round(units) < MIN_UNITS or has_model_scores(instance):
        return Estimate(mean)

    from scipy.special import stdtrit  # slow to load, and most commands print no interval

    half = float(stdtrit(units - 1, 0.975) * np.sqrt(np.sum(residual**2 / (1 - share))))
    return Estimate(mean, mean - half, mean + half)
