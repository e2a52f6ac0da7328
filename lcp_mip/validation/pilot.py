"""How many cases a pilot needs, in which a random share of the AI's cases goes to people."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.rules import AI
from lcp_mip.core.team import Team, leaves_met
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import NORMAL_QUANTILE

POWER = 0.8
_FEWEST_PER_ARM = 20  # with fewer, a mean is too far from normal for the formula
_LONGEST, _ALWAYS_SENSIBLE = 10, 10_000  # times the log's cases; cases


@dataclass(frozen=True)
class PilotSize:
    """So many `cases` in all, with this `audit` share, show a true `gain` four times in five."""

    cases: int
    audit: float
    gain: float


def pilot_size(team: Team, instance: Instance, gain: float, audit: float = 0.5) -> PilotSize | None:
    """The size at which a pilot's 95% interval lies above zero 80% of the time, if `gain` is true.

    A pilot tests the cases that the AI takes over, not the choice among several people, so `gain`
    is cut to what the AI's cases bring. None if that leaves too little for a pilot of a
    sensible size to find.
    """
    paired = Paired.of(team, instance)
    automated = paired.decisions.route == AI
    if paired.human is None or not instance.weight[automated].any():
        return None
    weight = instance.weight / instance.weight.mean()
    gains = np.where(automated, paired.team - paired.human, 0.0)
    if len(paired.instance.humans) > 1:
        gain = min(gain, float(np.average(gains, weights=weight)))
    if not gain > 0:
        return None

    strata = strata_of(team, instance)
    variance = np.full(len(instance), gain**2)  # the other cases gain nothing
    for stratum in np.unique(strata[automated & (weight > 0)]):
        rows = np.flatnonzero(strata == stratum)
        people = _variance(paired.human[rows], weight[rows])
        ai = _variance_under_ai(paired, rows, people)
        effect = np.average(gains[rows], weights=weight[rows])
        variance[rows] = ai / (1 - audit) + people / audit + (effect - gain) ** 2
    z = NORMAL_QUANTILE + NormalDist().inv_cdf(POWER)
    cases = max(
        z**2 * np.mean(weight**2 * variance) / gain**2,
        _FEWEST_PER_ARM / (automated.mean() * min(audit, 1 - audit)),
    )
    if cases > max(_LONGEST * len(instance), _ALWAYS_SENSIBLE):
        return None
    step = 10 ** (math.floor(math.log10(cases)) - 1)  # two digits are all that it can claim
    return PilotSize(step * math.ceil(cases / step), audit, gain)


def strata_of(team: Team, instance: Instance) -> Positions:
    """Each case's leaf of the policy, or -1 where the AI does not decide."""
    return leaves_met(team, team.read(instance, warn=False))["policy"]


def _variance_under_ai(paired: Paired, rows: Positions, otherwise: float) -> float:
    """Of the reward under the AI's action, from the cases that took that action in the log."""
    instance = paired.instance
    if not {"case:action", "case:reward", "case:propensity"} <= set(instance.cases):
        return otherwise
    reward = numbers(instance.cases["case:reward"])[rows]
    weight = (instance.weight / numbers(instance.cases["case:propensity"]))[rows]
    took = (paired.decisions.action == instance.logged_action)[rows] & np.isfinite(reward * weight)
    if np.count_nonzero(weight[took]) < _FEWEST_PER_ARM:
        return otherwise
    return _variance(reward[took], weight[took])


def _variance(values: Floats, weight: Floats) -> float:
    return float(np.cov(values, aweights=weight, ddof=0))
