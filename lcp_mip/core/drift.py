"""Whether new cases differ from those that chose a team."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lcp_mip.core.rules import Role

_FALSE_ALARMS = 0.05  # a bound for all the shares together; the rate in practice is far lower
_LEAST_EFFECT = 0.1  # Cohen's h: from 50% to 55%, from 10% to 13%, or from none to 0.25%


class DriftWarning(UserWarning):
    """The cases given to `predict` are not like those that chose the team."""


@dataclass(frozen=True, kw_only=True)
class Drift:
    """A share of the cases, in `training` and `now`.

    It counts the gaps in a `column`, the cases that reach a `leaf` of a `rule`, or those that get
    the points of a `line` of that rule's scorecard. Of a slope, it is the mean share of the steps
    that a case gets. Leaves and lines are numbered from 0, in the order in which they print.
    """

    training: float
    now: float
    column: str | None = None
    rule: Role | None = None
    leaf: int | None = None
    line: int | None = None

    @property
    def effect(self) -> float:
        """Cohen's h, which makes changes of small and of large shares comparable."""
        return 2 * abs(math.asin(math.sqrt(self.now)) - math.asin(math.sqrt(self.training)))


def beyond_chance(shares: Sequence[Drift], trained: int, count: int) -> list[Drift]:
    """The shares that differ between `trained` and `count` cases by more than chance and a trifle.

    Each gets a likelihood-ratio test of two proportions. Its limit comes from Chernoff's bound
    P(G > g) <= 2 exp(-g / 2), which unlike the normal approximation also suits a handful of cases.
    It holds too for a slope's share of steps, since no value from 0 to 1 varies more than a coin.
    """
    if not shares:
        return []
    limit = 2 * math.log(2 * len(shares) / _FALSE_ALARMS)

    def statistic(share: Drift) -> float:
        pooled = (trained * share.training + count * share.now) / (trained + count)
        return 2 * (
            trained * _divergence(share.training, pooled) + count * _divergence(share.now, pooled)
        )

    moved = [s for s in shares if s.effect >= _LEAST_EFFECT and statistic(s) > limit]
    return sorted(moved, key=lambda share: -share.effect)


def _divergence(share: float, expected: float) -> float:
    """The Kullback-Leibler divergence of two coins."""
    sides = ((share, expected), (1 - share, 1 - expected))
    return sum(p * math.log(p / q) for p, q in sides if p > 0)
