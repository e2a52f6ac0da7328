"""Scoring within a time limit: the whole log if there is time, and else a random sample of it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lcp_mip.core.arrays import Mask
from lcp_mip.core.clock import Clock, Stopped, never_stop
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.scoring.log import LARGE, Log
from lcp_mip.scoring.scorer import Scorer

_PLANNED, _BORNE = 0.5, 0.8  # of the time left: what scoring should take, and when it is given up
# Seconds of scoring on two cores: for any log, and for each case by model input and by arm.
_START, _PER_INPUT, _PER_ARM = 1.0, 0.25e-6, 1.5e-6
_FEWEST, _FEWEST_PER_ARM, _FEWEST_CLUSTERS = 5_000, 50, 50


def scorer_in_time(log: Log, clock: Clock, passes: int, needs_all: bool) -> Scorer:
    """The models of as many cases as can be scored, `passes` times over, with time left to fit.

    If that takes far longer than planned, the smallest sample is scored, however long it takes.
    """

    def scorer(cases: Log, check: Callable[[], None]) -> Scorer:
        with clock.unwinding():
            return Scorer(cases, check)

    if needs_all or clock.remaining is None or len(log) <= LARGE:
        return scorer(log, clock.check)
    arms = len(log.actions) + len(log.humans)
    each = _PER_INPUT * log.design.matrix.shape[1] + _PER_ARM * arms
    affordable = (_PLANNED * clock.remaining / passes - _START) / each
    fewest = max(_FEWEST, _FEWEST_PER_ARM * arms)
    if affordable > fewest:
        try:
            with clock.part(_BORNE / passes) as part:
                return scorer(_sample(log, affordable), part.check)
        except Stopped:
            if clock.reason == "interrupted":
                raise
    return scorer(_sample(log, fewest), never_stop)


def _sample(log: Log, cases: float) -> Log:
    """About so many cases, marked as a `later` log since a rare action or person may be missing."""
    if cases >= len(log) or (drawn := _drawn(log, cases)).all():
        return log
    return replace(log.take(drawn), later=True)


def _drawn(log: Log, cases: float) -> Mask:
    """Whole clusters, drawn at random until they hold this many cases."""
    clusters = cluster_codes(log.cases)
    clusters = np.arange(len(log)) if clusters is None else clusters
    sizes = np.bincount(clusters)
    order = np.random.default_rng(log.options.seed).permutation(len(sizes))
    count = max(int(np.searchsorted(sizes[order].cumsum(), cases)) + 1, _FEWEST_CLUSTERS)
    return np.isin(clusters, order[:count])
