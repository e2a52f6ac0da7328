"""How much hidden confounding would erase a gain: the marginal sensitivity model (Tan 2006).

Under Λ, something unrecorded multiplies or divides the odds of a choice by up to Λ. The cases that
did not get an arm may then fall short of similar cases that did, by the bound that
scoring/worst_case.py states (Dorn and Guo 2023). Here it is applied to one team's decisions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.team import Decisions, Team, decided_alike
from lcp_mip.fitting.fitted import Sensitivity
from lcp_mip.scoring.recipe import known_actions
from lcp_mip.scoring.worst_case import least_shortfall
from lcp_mip.validation.intervals import Estimate, estimate

if TYPE_CHECKING:
    from lcp_mip.scoring.scorer import Scorer

MAX_LAMBDA = 100.0


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The `rows` whose logged arm stands in for cases that a rule would give that arm.

    Per row: its reward, the reward model's prediction, and the `odds` against its arm, which is
    how many other cases it speaks for. Negated rewards and predictions bound a rival from above.
    """

    rows: Positions
    reward: Floats
    predicted: Floats
    odds: Floats


class _Arms(NamedTuple):
    """Per case: the logged action or person, its predicted reward, and the odds against it."""

    arm: Positions
    predicted: Floats
    odds: Floats


@dataclass(frozen=True, eq=False)
class Logged:
    """What happened to the cases of `instance`, whose scores allow for nothing hidden.

    `human` is None unless the team chooses among the people to whom cases were dealt.
    """

    instance: Instance
    action: _Arms
    human: _Arms | None = None

    @classmethod
    def of_scorer(cls, scorer: "Scorer", rows: Positions, team: Team) -> "Logged":
        log = scorer.log

        def arms(role: Literal["action", "human"], arm: Positions) -> _Arms:
            found, taken = scorer.predict(role=role), (rows, arm[rows])
            odds = (1 - found.propensity[taken]) / (found.clipped[taken] * found.recorded[rows])
            return _Arms(arm[rows], found.reward[taken], odds)

        human = arms("human", log.human) if len(team.humans) > 1 else None
        instance = scorer.instance(estimator="dr", hidden=1).take(rows)
        return cls(instance, arms("action", log.action), human)

    @classmethod
    def of_instance(cls, instance: Instance) -> "Logged | None":
        """None unless the instance carries the logged actions, rewards and propensities."""
        carried = {"case:reward", "case:propensity"} <= set(instance.cases)
        lowered = record_of(instance).hidden_test.strength > 1
        if instance.logged_action is None or not carried or lowered:
            return None
        propensity = numbers(instance.cases["case:propensity"])
        if not ((propensity > 0) & (propensity <= 1)).all():
            return None
        odds = (1 - propensity) / propensity
        return cls(instance, _Arms(instance.logged_action, np.zeros(len(odds)), odds))

    def witnesses(self, decided: Decisions, rival: Decisions | None = None) -> list[Witnesses]:
        """Those of the gain of these decisions over a rival's, or else over the humans."""
        if rival is None:
            return list(self._witnesses(decided, True, 1))
        differs = ~decided_alike(decided, rival)
        return [*self._witnesses(decided, differs, 1), *self._witnesses(rival, differs, -1)]

    def _witnesses(self, decided: Decisions, where: Mask | bool, sign: int) -> Iterator[Witnesses]:
        """Per action and per human, the cases that got in the log what these decisions give."""
        reward = numbers(self.instance.cases["case:reward"])
        informative = ~np.isnan(reward) & (self.instance.weight > 0)
        action = np.where(decided.route < 0, decided.action, -1)
        for name in known_actions(self.instance.scoring, self.instance.actions):
            action[action == self.instance.actions.index(name)] = -1
        for arms, wanted in ((self.action, action), (self.human, decided.route)):
            if arms is None:
                continue
            matched = where & (wanted == arms.arm) & (arms.odds > 0) & informative
            for arm in np.unique(arms.arm[matched]):
                rows = np.flatnonzero(matched & (arms.arm == arm))
                predicted = sign * arms.predicted[rows]
                yield Witnesses(rows, sign * reward[rows], predicted, arms.odds[rows])


def sensitivity(
    gains: Floats,
    witnesses: Sequence[Witnesses],
    instance: Instance,
    optimism: float = 0.0,
    margin: float = 0.0,
) -> Sensitivity:
    """The least Λ at which the lower bound on the mean of `gains`, or its interval, reaches 0.

    For gains that chose the team, the mean is lowered by `optimism` and the interval by `margin`.
    """

    def bound(strength: float) -> Estimate:
        return lower_bound(gains, witnesses, instance, strength)

    return Sensitivity(
        _first_zero(lambda strength: bound(strength).value - optimism),
        _first_zero(lambda strength: (bound(strength).low or 0.0) - margin),
    )


def upper_bound(
    gains: Floats, witnesses: Sequence[Witnesses], instance: Instance, strength: float
) -> float | None:
    """The upper end of the interval of the greatest mean gain that this strength allows."""
    negated = [replace(w, reward=-w.reward, predicted=-w.predicted) for w in witnesses]
    low = lower_bound(-gains, negated, instance, strength).low
    return None if low is None else -low


def lower_bound(
    gains: Floats, witnesses: Sequence[Witnesses], instance: Instance, strength: float
) -> Estimate:
    """The least mean gain that confounding of this strength allows."""
    lowered = gains.copy()
    for group in witnesses:
        weight = group.odds * instance.weight[group.rows]
        shortfall = least_shortfall(group.reward, group.predicted, weight, strength)
        lowered[group.rows] -= group.odds * shortfall
    return estimate(lowered, instance)


def _first_zero(falling: Callable[[float], float]) -> float | None:
    low, high = 1.0, MAX_LAMBDA
    if falling(high) > 0:
        return None
    while high > 1.002 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return low
