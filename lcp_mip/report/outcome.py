"""Rewards in the outcome's own words and direction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.record import ScoringRecord, record_of
from lcp_mip.core.team import Team
from lcp_mip.report.layout import shown
from lcp_mip.report.numbers import amount_text
from lcp_mip.validation.intervals import Estimate

PER = 1000  # cases
Reward = TypeVar("Reward", float, float | None)


@dataclass(frozen=True)
class Outcome:
    """What a team's rewards measure. The reward of an outcome to `minimize` is its negative.

    `event` names the cases that a yes/no outcome counts. Rewards that are `net` have costs
    taken off, and so no longer count cases. No true mean reward is outside `least` to `most`.
    """

    name: str = "reward"
    minimize: bool = False
    event: str | None = None
    net: bool = False
    least: float = -np.inf
    most: float = np.inf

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
        return cls(name, scoring.minimize, event, net, least - costs.max(), most - costs.min())

    @property
    def mean(self) -> str:
        """What a mean reward is called, once `level` has turned it."""
        if self.net:
            return f"mean {self.name} {'plus' if self.minimize else 'net of'} costs"
        if self.event is None:
            return f"mean {self.name}"
        return self.name if self.name == "accuracy" else f"share of {self.event}"

    @property
    def direction(self) -> str:
        return "lower is better" if self.minimize else "higher is better"

    @property
    def title(self) -> str:
        return f"{self.mean[0].upper()}{self.mean[1:]} ({self.direction})"

    @property
    def per_thousand(self) -> str:
        """What `level(rewards, PER)` measures."""
        if self.event and not self.net:
            cases, preposition, condition = self.event.partition(" with ")
            return f"{cases} per {PER:,}{preposition}{condition}"
        return f"total {self.mean.removeprefix('mean ')}, per {PER:,} cases"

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
        size = self.size(gain)
        if self.event and not self.net:
            return f"{size} {self.per_thousand}"
        costs = ", counting costs" if self.net else ""
        return f"{size} in total {self.name} per {PER:,} cases{costs}"

    def size(self, gain: float) -> str:
        """The start of `change`, such as "35 fewer"."""
        less = "fewer" if self.event and not self.net else "less"
        rises = gain < 0 if self.minimize else gain >= 0
        return f"{amount_text(abs(gain) * PER)} {'more' if rises else less}"

    def interval(self, gain: Estimate) -> str:
        """A gain's interval in words, worse end first: "12 to 58 fewer", "5 more to 40 fewer"."""
        low, high = self.size(gain.low or 0.0), self.size(gain.high or 0.0)
        amount, direction = low.split()
        return f"{amount if high.endswith(direction) else low} to {high}"


def _names(scoring: ScoringRecord, instance: Instance | None) -> tuple[str, str | None]:
    """The outcome's name and, if it is a yes or no, the cases that it counts."""
    if scoring.label is not None:
        return ("payoff", None) if scoring.payoff else ("accuracy", "right answers")
    name = shown((scoring.reward or "reward").removeprefix(CASE))
    if scoring.good is not None:
        name = f"{name} = {shown(scoring.good)}"
        return name, f"cases with {name}"
    rewards = instance.cases.get("case:reward") if instance else None
    if rewards is not None and rewards.dropna().isin([0, -1 if scoring.minimize else 1]).all():
        return name, f"cases with {name} = 1"
    return name, None
