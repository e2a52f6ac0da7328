"""A test for hidden information, from people who choose an action at different rates.

If nothing is hidden, then among the cases that got an action, the reward at x cannot depend on who
chose it. If people do see more, someone who rarely chooses the action keeps it for the cases that
suit it best, and the reward varies with the person's rate.

The test correlates the reward with that rate, after taking from each what a model of x and the
action predicts (a generalised covariance measure). So people may get different mixes of cases and
differ in skill on recorded features: only the product of both models' errors can mislead it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, ndtr

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.hidden import Hidden
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.models.crossed import CrossFitted
from lcp_mip.scoring.nuisance import Nuisance

LEVEL = 0.01
_FOLDS = 3  # more would mostly cost time
_MIN_CASES = 100  # of an action
_STRENGTHS = (1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0)  # that "auto" chooses among
_UNEVEN = 0.01  # McFadden's R² of who gets a case


@dataclass(frozen=True)
class Bias:
    """One action's mean reward, were it always taken, differs from its mean score by `bias`.

    That is the trend across people, followed up to a person who always takes it.
    """

    action: int
    bias: float
    error: float

    @property
    def p_value(self) -> float:
        return float(2 * ndtr(-abs(self.bias) / self.error))


def find_hidden(
    log: Log, models: Nuisance, lowering: Callable[[float], Floats], check: Callable[[], None]
) -> Hidden:
    """What the log shows of hidden information, and the strength to allow for.

    `lowering` gives, for a strength, how far its worst case lowers each action's mean score.
    """
    wanted = log.options.hidden
    found = Hidden() if isinstance(wanted, str) else Hidden(strength=wanted, given=True)
    if not log.estimated.any():
        return Hidden(possible=False, reason="every action's reward is known")
    if log.known is not None:
        reason = "the given propensities say how the actions were drawn"
        return replace(found, possible=False, reason=reason)
    if "human" not in log.roles.single:
        return replace(found, reason="the log does not name who decided (--human)")
    if len(log.humans) == 1:
        return replace(found, reason="too few of them have enough cases to compare")
    evidence = staff_evidence(log, check)
    if not evidence:
        return replace(found, reason="their choices are too alike, or too few, to compare")
    first, p_value = strongest(evidence)
    found = replace(
        found,
        tested=True,
        detected=p_value < LEVEL,
        action=log.actions[first.action],
        p_value=p_value,
        uneven=_dealt_unevenly(log, models.propensity(log, "human")),
    )
    if found.given or not found.detected:
        return found
    enough = (each for each in _STRENGTHS if lowering(each)[first.action] >= abs(first.bias))
    return replace(found, strength=next(enough, _STRENGTHS[-1]))


def staff_evidence(log: Log, check: Callable[[], None]) -> list[Bias]:
    """The evidence on each action whose reward varies and that people take at different rates."""
    rows, usable, weight = np.arange(len(log)), log.informative, log.weight
    clusters, folds = cluster_codes(log.cases), log.folds(log.options.seed, _FOLDS)
    sample = log.sample(log.design.matrix, log.action, len(log.actions))

    usual = CrossFitted("linear", sample, folds, check).own
    surplus = np.eye(len(log.actions))[log.action] - usual
    leniency, differs = _leniency(surplus, log)
    outcome = log.reward + log.cost[rows, log.action]
    testable = [
        a
        for a in np.flatnonzero(differs)
        if len(seen := outcome[usable & (log.action == a)]) >= _MIN_CASES and np.ptp(seen) > 1e-12
    ]
    if not testable:
        return []
    usable = usable & np.isin(log.action, testable)

    def unexplained(target: Floats) -> Floats:
        known = replace(sample, reward=np.where(usable, target, np.nan))
        return target - CrossFitted("auto", known, folds, check).own[rows, log.action]

    rate, reward = unexplained(leniency[log.human, log.action]), unexplained(outcome)
    found = []
    for a in testable:
        took = usable & (log.action == a)
        products = np.where(took, weight * rate * reward, 0.0)
        sums = products if clusters is None else np.bincount(clusters, products)
        variation = (weight * rate**2)[took].sum()
        if variation > 0 and sums.any():
            reach = np.average(log.action != a, weights=weight) / variation
            found.append(Bias(int(a), reach * sums.sum(), reach * np.sqrt(sums @ sums)))
    return found


def strongest(evidence: list[Bias]) -> tuple[Bias, float]:
    """The action with the strongest evidence, and a p-value that allows for having chosen it."""
    first = min(evidence, key=lambda each: each.p_value)
    return first, min(1.0, len(evidence) * first.p_value)


def _dealt_unevenly(log: Log, chances: Floats) -> bool:
    """Whether these (cases, humans) chances tell who got a case better than people's shares do."""
    own = np.maximum(chances[np.arange(len(log)), log.human], 1e-3)
    shares = np.bincount(log.human)[log.human] / len(log)
    return bool(1 - np.log(own).sum() / np.log(shares).sum() > _UNEVEN)


def _leniency(surplus: Floats, log: Log) -> tuple[Floats, Mask]:
    """(humans, actions): how much more often than is usual for their cases people take an action.

    Also, per action, whether these rates differ by more than chance.
    """
    staff = len(log.humans)
    totals = np.maximum(np.bincount(log.human, log.weight, staff), 1e-300)
    squares = np.maximum(np.bincount(log.human, log.weight**2, staff), 1e-300)
    sums = np.column_stack([np.bincount(log.human, log.weight * c, staff) for c in surplus.T])
    statistic = (sums**2 / squares[:, None]).sum(axis=0) / np.maximum(surplus.var(axis=0), 1e-12)
    return sums / totals[:, None], chdtrc(staff - 1, statistic) < LEVEL
