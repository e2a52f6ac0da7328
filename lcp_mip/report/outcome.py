"""Rewards in the outcome's own words and direction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.record import ScoringRecord, record_of
from lcp_mip.core.team import Team
from lcp_mip.report.layout import capital, shown
from lcp_mip.report.numbers import amount_text
from lcp_mip.validation.intervals import Estimate

PER = 1000  # cases
Reward = TypeVar("Reward", float, float | None)


@dataclass(frozen=True)
class Outcome:
    """What a team's rewards measure. The reward of an outcome to `minimize` is its negative.

    `name` is quoted if it is a column's, since that may be any part of speech. `event` names the
    cases that a yes/no outcome counts. Rewards that are `net` have costs taken off, and so no
    longer count cases. No true mean reward is outside `least` to `most`.
    """

    name: str = "reward"
    minimize: bool = False
    event: str | None = None
    net: bool = False
    least: float = -np.inf
    most: float = np.inf
    label: str | None = None  # the column of right answers

    @classmethod
    def of(cls, team: Team | None, instance: Instance | None = None) -> "Outcome":
        """The instance tells whether the outcome is a yes or no, and whether cases have costs."""
        scoring = record_of(instance) or record_of(team)
        cost = team.conditions.cost if team else 0.0
        costs = np.array([0.0, *(cost.values() if isinstance(cost, Mapping) else [cost])])
        least, most = -np.inf, np.inf
        if instance is not None:
            costs = np.append(costs[:, None] + [instance.cost.min(), instance.cost.max()], 0.0)
            least, most = record_of(instance).reward_range
        name, event = _names(scoring, instance)
        net = bool(costs.any() or scoring.action_cost)
        least, most, label = least - costs.max(), most - costs.min(), scoring.label
        return cls(
            name, scoring.minimize, event, net, least, most, label and label.removeprefix(CASE)
        )

    @property
    def mean(self) -> str:
        """What a mean reward is called, once `level` has turned it."""
        if self.name == "accuracy":
            return self.name + self._costs
        return (f"share of {self.event}" if self.event else self._of("mean")) + self._costs

    @property
    def direction(self) -> str:
        return "lower is better" if self.minimize else "higher is better"

    @property
    def title(self) -> str:
        return f"{capital(self.mean)} ({self.direction})"

    @property
    def per_thousand(self) -> str:
        """What `level(rewards, PER)` measures."""
        if self.event:
            return self._unit + self._costs
        return f"{self._of('total')} per {PER:,} cases{self._costs}"

    def signed(self, reward: Reward) -> Reward:
        """A mean reward in the outcome's own direction."""
        return 0.0 - reward if self.minimize and reward is not None else reward

    def level(self, rewards: Estimate, cases: int = 1) -> Estimate:
        """A mean reward, or a difference of two, as the outcome's total over so many cases."""
        factor = -cases if self.minimize else cases
        ends = (rewards.high, rewards.low) if self.minimize else (rewards.low, rewards.high)
        low, high = (None if end is None else factor * end + 0.0 for end in ends)
        return Estimate(factor * rewards.value + 0.0, low, high)

    def possible(self, rewards: Estimate, cases: int = 1) -> Estimate:
        """`level` for a mean of scores, which chance can put outside the rewards' range."""
        return self.level(rewards.within(self.least, self.most), cases)

    def change(self, gain: float) -> str:
        """A gain per case in words, such as "35 fewer cases per 1,000 with guilt = 1"."""
        equivalent = "the equivalent of " if self.event and self.net else ""
        return f"{equivalent}{self.size(gain)} {self.unit}"

    def headline(self, gain: float) -> str:
        """`change`, and also per case, since a total of weights or blood counts means little."""
        return self.change(gain) + ("" if self.event else f" ({amount_text(abs(gain))} a case)")

    def size(self, gain: float, limit: str = "") -> str:
        """The start of `change`: "35 fewer" or "a fall of 35". A `limit` precedes the number."""
        amount = f"{limit} {amount_text(abs(gain) * PER)}".strip()
        if self.event:
            return f"{amount} {'more' if self._rises(gain) else 'fewer'}"
        return f"a {'rise' if self._rises(gain) else 'fall'} of {amount}"

    @property
    def unit(self) -> str:
        """The rest of `change`."""
        return self._unit + (", counting costs" if self.net else "")

    def interval(self, gain: Estimate) -> str:
        """A gain's interval in words, worse end first: "12 to 58 fewer", "5 more to 40 fewer"."""
        low, high = gain.low or 0.0, gain.high or 0.0
        if self._rises(low) != self._rises(high):
            return f"{self.size(low)} to {self.size(high)}"
        return self.size(high, f"{amount_text(abs(low) * PER)} to")

    @property
    def _unit(self) -> str:
        if not self.event:
            return f"in the {self._of('total')} per {PER:,} cases"
        cases, preposition, condition = self.event.partition(" with ")
        return f"{cases} per {PER:,}{preposition}{condition}"

    @property
    def _costs(self) -> str:
        return (" plus costs" if self.minimize else " net of costs") if self.net else ""

    def _of(self, figure: str) -> str:
        """Such as "mean reward", or "mean of 'voted'"."""
        return f"{figure} {'' if self.name in ('reward', 'payoff') else 'of '}{self.name}"

    def _rises(self, gain: float) -> bool:
        return gain < 0 if self.minimize else gain >= 0


def _names(scoring: ScoringRecord, instance: Instance | None) -> tuple[str, str | None]:
    """The outcome's name and, if it is a yes or no, the cases that it counts."""
    if scoring.label is not None:
        return ("payoff", None) if scoring.payoff else ("accuracy", "right answers")
    column = (scoring.reward or "reward").removeprefix(CASE)
    name, quoted = shown(column), column if column == "reward" else repr(column)
    if scoring.good is not None:
        name = f"{name} = {shown(scoring.good)}"
        return name, f"cases with {name}"
    rewards = instance.cases.get("case:reward") if instance else None
    if rewards is not None and rewards.dropna().isin([0, -1 if scoring.minimize else 1]).all():
        return quoted, f"cases with {name} = 1"
    return quoted, None
