"""The alternatives to a candidate, each found in the candidate's own way."""

import copy
from dataclasses import replace

from threadpoolctl import threadpool_limits

from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Alternative, Result
from lcp_mip.fitting.candidates import Candidate, result_on
from lcp_mip.fitting.fitted import Fit
from lcp_mip.fitting.leaves import FEWEST_TOOK, largest_thin_leaf, with_intervals
from lcp_mip.reduction.alternatives import with_alternatives
from lcp_mip.solvers.codes.families import Grid

_ON_THIN_LEAF = (
    f"In some leaf, fewer than {FEWEST_TOOK} cases took the AI's action. Do not rely on that leaf."
)


def fit_with_alternatives(found: Fit, saved: Candidate, clock: Clock) -> Fit:
    """They come last, so that they take no time from the team or its verdict. It enters `clock`."""
    with clock, threadpool_limits(1, "blas"):
        result = with_alternatives_to(saved, found.result, clock)
    stopped = "interrupted" if result.status == "interrupted" else found.stopped
    result = replace(result, seconds=found.result.seconds)
    return replace(found, result=result, stopped=stopped, seconds=clock.seconds)


def with_alternatives_to(saved: Candidate, result: Result, clock: Clock) -> Result:
    """The candidate's `result` with its alternatives.

    If the candidate comes from smoothed scores, so do they. An optimum on the plain scores would
    beat it in-sample by fitting their noise, and so hide what the column is worth.
    """
    whole = saved.training.instance

    def find(instance: Instance, options: SolveOptions, clock: Clock, grid: Grid | None) -> Result:
        training = copy.copy(saved.training)
        training.instance = instance
        if saved.setting.smoothed:
            training.smoothed = copy.copy(saved.training.smoothed)
            training.smoothed.ids = instance.ids
        return result_on(training, saved.setting, options, clock, grid)

    def described(found: Alternative) -> Alternative:
        if found.team is None:
            return found
        thin = largest_thin_leaf(found.team, whole)
        found = replace(found, team=with_intervals(found.team, whole))
        return found.noted(_ON_THIN_LEAF) if thin else found

    result = with_alternatives(result, whole, saved.options, find, clock)
    alternatives = {name: described(found) for name, found in (result.alternatives or {}).items()}
    return replace(result, alternatives=alternatives)
