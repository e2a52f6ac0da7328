"""How much hidden confounding would erase a gain: the marginal sensitivity model (Tan 2006).

Under Λ, something unrecorded multiplies or divides the odds of a choice by up to Λ. The cases that
did not get an arm may then fall short of similar cases that did, by the bound that
scoring/worst_case.py states (Dorn and Guo 2023). Here it is applied to one team's decisions.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.team import Decisions, Team, decided_alike
from lcp_mip.scoring.association import most_swaying
from lcp_mip.scoring.recipe import known_actions
from lcp_mip.scoring.worst_case import least_shortfall
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import Estimate, estimate

if TYPE_CHECKING:
    from lcp_mip.scoring.scorer import Scorer

MAX_LAMBDA = 100.0
SLIGHT = 1.5  # an influence that moves an even chance to 60%


@dataclass(frozen=True)
class Sensitivity:
    """The marginal sensitivity model's Λ at which a gain's estimate, or its interval, reaches 0.

    Either is None where even `MAX_LAMBDA` leaves the gain standing. The rest is set only where
    something unrecorded can have swayed the actions. The gain is then `fragile` if its `estimate`
    is below `SLIGHT`. For scale, the recorded `column` that sways the actions most, if any does,
    changes their odds by `column_odds`.
    """

    estimate: float | None
    interval: float | None
    column: str | None = None
    column_odds: float | None = None
    fragile: bool = False


def is_fragile(sensitivities: Mapping[str, Sensitivity]) -> bool:
    """Whether a gain over the humans is claimed, and is fragile."""
    return "gain_over_human" in sensitivities and sensitivities["gain_over_human"].fragile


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

    `columns` are all that the log records of them. `human` is None unless the team chooses among
    the people to whom cases were dealt.
    """

    instance: Instance
    columns: pd.DataFrame
    action: _Arms
    human: _Arms | None = None

    @classmethod
    def of(
        cls, team: Team, instance: Instance, scorer: "Scorer | None", rows: Positions
    ) -> "Logged | None":
        """The instance holds these `rows` of the scorer's log. None if nothing can be said."""
        if len(known_actions(instance.scoring, instance.actions)) == len(instance.actions):
            return None
        return cls._of_scorer(scorer, rows, team) if scorer else cls._of_instance(instance)

    @classmethod
    def _of_scorer(cls, scorer: "Scorer", rows: Positions, team: Team) -> "Logged":
        log = scorer.log

        def arms(role: Literal["action", "human"], arm: Positions) -> _Arms:
            found, taken = scorer.predict(role=role), (rows, arm[rows])
            odds = (1 - found.propensity[taken]) / (found.clipped[taken] * found.recorded[rows])
            return _Arms(arm[rows], found.reward[taken], odds)

        human = arms("human", log.human) if len(team.humans) > 1 else None
        instance = scorer.instance(estimator="dr", hidden=1).take(rows)
        return cls(instance, log.confounders.iloc[rows], arms("action", log.action), human)

    @classmethod
    def _of_instance(cls, instance: Instance) -> "Logged | None":
        """None unless the instance carries the logged actions, rewards and propensities."""
        carried = {"case:reward", "case:propensity"} <= set(instance.cases)
        lowered = record_of(instance).hidden_test.strength > 1
        if instance.logged_action is None or not carried or lowered:
            return None
        propensity = numbers(instance.cases["case:propensity"])
        if not ((propensity > 0) & (propensity <= 1)).all():
            return None
        odds = (1 - propensity) / propensity
        arms = _Arms(instance.logged_action, _predicted(instance, odds), odds)
        return cls(instance, instance.features, arms)

    def sensitivity(
        self, team: Team, rival: Team | None = None, optimism: float = 0.0, margin: float = 0.0
    ) -> Sensitivity | None:
        """Of the team's gain over a rival, or else over the humans; None if all of it is known."""
        gains, witnesses = self._compared(team, rival)
        if not witnesses:
            return None
        found = sensitivity(gains, witnesses, self.instance, optimism, margin)
        if not record_of(self.instance).hidden_test.possible:
            return found
        column, odds = self._most_swaying or (None, None)
        fragile = found.estimate is not None and found.estimate < SLIGHT
        return replace(found, column=column, column_odds=odds, fragile=fragile)

    def best_case(self, team: Team, rival: Team | None, strength: float) -> float | None:
        """The upper end of the interval of the greatest gain that this strength allows."""
        gains, witnesses = replace(self, human=None)._compared(team, rival)
        negated = [replace(w, reward=-w.reward, predicted=-w.predicted) for w in witnesses]
        low = lower_bound(-gains, negated, self.instance, strength).low
        return None if low is None or not gains.any() else -low

    @cached_property
    def _most_swaying(self) -> tuple[str, float] | None:
        return most_swaying(self.columns, self.action.arm)

    def _compared(self, team: Team, rival: Team | None) -> tuple[Floats, list[Witnesses]]:
        """The team's gain in each case, and its witnesses."""
        own = Paired.of(team, self.instance)
        if rival is None:
            assert own.human is not None
            return own.team - own.human, list(self._witnesses(own.decisions, True, 1))
        other = Paired.of(rival, self.instance)
        differs = ~decided_alike(own.decisions, other.decisions)
        return own.team - other.team, [
            *self._witnesses(own.decisions, differs, 1),
            *self._witnesses(other.decisions, differs, -1),
        ]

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


def _predicted(instance: Instance, odds: Floats) -> Floats:
    """The reward model's predictions for the logged actions, by eq. 2; 0 for other scores."""
    if not record_of(instance).is_whole or "case:estimator" in instance.cases:
        return np.zeros(len(odds))
    reward = numbers(instance.cases["case:reward"])
    own = instance.gamma[np.arange(len(odds)), instance.logged_action]
    error = np.divide(own - reward, odds, out=np.zeros(len(odds)), where=odds > 0)
    # Rounded, or the last digits of equal predictions would give the rewards away.
    step = 1e-6 * float(np.nanstd(reward) or 1.0)
    return np.round((reward - error) / step) * step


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

    @cache
    def bound(strength: float) -> Estimate:
        return lower_bound(gains, witnesses, instance, strength)

    return Sensitivity(
        _first_zero(lambda strength: bound(strength).value - optimism),
        _first_zero(lambda strength: (bound(strength).low or 0.0) - margin),
    )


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
    from scipy.optimize import brentq  # slow to load

    if falling(MAX_LAMBDA) > 0:
        return None
    if falling(1.0) <= 0:
        return 1.0
    return math.exp(brentq(lambda log: falling(math.exp(log)), 0, math.log(MAX_LAMBDA), xtol=1e-3))
