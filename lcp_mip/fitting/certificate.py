"""A lower limit on the true gain that holds for every team of a class at once.

Flipping the sign of each case's gains at random removes their signal and keeps their noise. The
class's optimum on such gains is what it can earn from noise alone. No team's in-sample gain exceeds
its true gain by more than a high quantile of that optimum, so the limit holds for whichever team is
saved, however it was chosen.
"""

from statistics import NormalDist

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.team import Decisions
from lcp_mip.core.value import chosen, human_rewards
from lcp_mip.reduction.auto import first_grid
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.setup import Setup, threads_of
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.validation.intervals import NORMAL_QUANTILE, Estimate, units_of
from lcp_mip.validation.reliance import unseen_error

_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_SECONDS = 16, 64, 1.5  # as counted in solvers/work.py
# After so many draws, a gain below their mean plus so many deviations is given up as hopeless.
_EARLY_LOOKS = (1, 0.0), (3, 0.5), (8, 1.5)
_SKEW, _SKEW_DRAWS = 0.6, 50  # of a class's optimum as a rule, and how many draws that is worth
_OFFSET_LEVELS = (0.8, 0.1, 0.05, 0.05)  # shares of the level, as the team's variance quarters
_LIGHT_TAILS = 8  # the largest gain, in root mean squares, up to which an offset is safe


class Noise:
    """What the options' classes can gain from noise, for a team with these `decisions`.

    `staff` is what the humans earn per case. A limit fails with probability `level`. Constraints
    and leaf sizes are dropped, which can only raise the optimum. The grid is the one that a
    certified `effort` affords. If the scores had a say in the team's grid, the teams are counted.
    """

    def __init__(
        self,
        instance: Instance,
        options: SolveOptions,
        effort: Effort,
        staff: Floats,
        decisions: Decisions,
        level: float,
        clock: Clock,
    ) -> None:
        self._instance, self._options, self._clock = instance, options, clock
        self._share = instance.weight / instance.weight.sum()
        self._units = units_of(instance, instance.weight)
        fixed = instance.gamma - staff[:, None]
        # An untried action's score is a fixed low mark, which has no noise.
        ai = np.where(instance.unsupported, 0.0, fixed) if options.overlap == "on" else fixed
        self._gains = ai, human_rewards(instance, options) - staff[:, None], fixed
        own = chosen(decisions, *self._gains)
        self._rate, share_of_level = self._offset_rate(own, options.router_class is not None)
        self._offset = self._rate * float(self._share**2 @ own**2)
        self._level = level * share_of_level
        self._unseen = unseen_error(instance, instance.weight, [decisions])
        setup = Setup.of(instance, options)
        self._grid, self._setup = first_grid(setup, effort), setup.unconstrained()
        self._counted = not effort.certified or len(self._grid.features) < len(
            setup.coding.features
        )
        work = max(setup.coding.work(self._grid), 1e-9)
        self._count = int(np.clip(_DRAWS_SECONDS / work, _FEWEST_DRAWS, _MOST_DRAWS))
        self._optima: list[float] = []

    def certifies(self, gain: Estimate) -> bool:
        """Whether this in-sample gain has a limit above zero. A few draws often show it has not."""
        if gain.low is None or gain.low <= 0:
            return False
        if self.dwarfed_by(gain):
            return True
        for count, deviations in () if self._counted else _EARLY_LOOKS:
            draws = self._draws(count)
            if gain.value <= draws.mean() + deviations * draws.std():
                return False
        return (self.low(gain) or 0) > 0

    def dwarfed_by(self, gain: Estimate) -> bool:
        """Whether even the cautious count of teams shows this gain, which then needs no draws."""
        return gain.low is not None and self._lowered(gain, self._counted_margin(None)) > 0

    def low(self, gain: Estimate, rest: Floats | None = None) -> float | None:
        """The lower limit on a team's gain over the humans, given its in-sample `gain`.

        With `rest`, a figure per case, both are of the gain plus that. None where no honest
        interval exists.
        """
        if gain.low is None:
            return None
        if self._counted:
            return self._lowered(gain, self._counted_margin(rest))
        draws = self._draws(self._count)
        if rest is not None:
            draws += [self._share @ (self._signs(k) * rest) for k in range(self._count)]
        return self._lowered(gain, _upper_tail(draws, self._level))

    def _lowered(self, gain: Estimate, margin: float) -> float:
        """Flipped signs cannot show the losses that an action's few cases happened to miss."""
        assert gain.low is not None
        unseen = NormalDist().inv_cdf(1 - self._level) * self._unseen
        return min(gain.value - float(np.hypot(max(margin, 0), unseen) + min(margin, 0)), gain.low)

    def _counted_margin(self, rest: Floats | None) -> float:
        """What noise can give any team on any features and thresholds.

        Hoeffding's inequality bounds what random signs give one team, and the chances add up.
        """
        assert self._units
        gains = np.hstack(self._gains) + (0.0 if rest is None else rest[:, None])
        widest = self._share * np.abs(gains).max(axis=1)
        spread = np.linalg.norm(self._widening() * np.bincount(self._units.of_case, widest))
        log_odds = self._setup.coding.log_teams() - np.log(self._level)
        return float(spread * np.sqrt(2 * log_odds))

    def _draws(self, count: int) -> Floats:
        """Each has its share of the time, since a bound on an optimum serves as well."""
        for number in range(len(self._optima), count):
            with self._clock.part(1 / (self._count - number + 1)) as clock:
                self._setup = self._setup if self._setup.grid else self._setup.on(self._grid)
                signs, rate = self._signs(number)[:, None], self._rate * self._share[:, None]
                flipped = (signs * gains - rate * gains**2 for gains in self._gains)
                setup = self._setup.rescored(*flipped, min_leaf=1, penalty=0.0)
                bound = optimum(setup, Runner(clock, threads_of(self._options))).bound
            if clock.reason == "interrupted":
                raise Stopped
            self._optima.append(bound + self._offset)
            self._clock.report("solving on noise", done=(number + 1) / self._count)
        return np.array(self._optima[:count])

    def _signs(self, number: int) -> Floats:
        """One sign per cluster or case, widened as an interval is, and centred."""
        assert self._units
        rng = np.random.default_rng([self._options.seed, number, 7])
        size = self._widening()
        signs = (rng.choice([-1, 1], len(size)) * size)[self._units.of_case]
        return signs - self._share @ signs

    def _widening(self) -> Floats:
        assert self._units
        return self._units.multiplier / NORMAL_QUANTILE

    def _offset_rate(self, own: Floats, routes: bool) -> tuple[float, float]:
        """The charge per unit of variance, and the share of the level that this charge gets.

        A team that mostly does what the humans did has little variance, and should not answer for
        the noise of teams with much. Charging every team for its variance leaves them out of the
        optimum, and the team then pays its own charge back. With heavy tails that is unsafe: a
        sample's variance is small just when it has missed the large losses.
        """
        ai, human, _ = self._gains
        widest = self._share * np.abs(np.hstack([ai, human]) if routes else ai).max(axis=1)
        most = float(widest @ widest)
        if not most or widest.max() ** 2 > _LIGHT_TAILS**2 * most / len(widest):
            return 0.0, 1.0
        ratio = most / max(float(self._share**2 @ own**2), 1e-9 * most)
        quarters = int(np.clip(np.log(ratio) / np.log(4), 0, len(_OFFSET_LEVELS) - 1))
        # The best rate is about two over the team's standard error.
        rate = 2 / np.sqrt(most / 4 ** (quarters + 0.5)) if quarters else 0.0
        return rate, _OFFSET_LEVELS[quarters]


def _upper_tail(draws: Floats, level: float) -> float:
    """What a further draw exceeds with this probability.

    The draws are too few to read so high a quantile off, so it is Student's prediction limit with
    the Cornish-Fisher term for skew.
    """
    from scipy.special import stdtrit  # slow to load

    count, mean, deviation = len(draws), draws.mean(), draws.std(ddof=1)
    if not deviation:
        return float(mean)
    skew = (np.sum(((draws - mean) / deviation) ** 3) + _SKEW * _SKEW_DRAWS) / (count + _SKEW_DRAWS)
    normal = NormalDist().inv_cdf(1 - level)
    factor = stdtrit(count - 1, 1 - level) * np.sqrt(1 + 1 / count) + skew * (normal**2 - 1) / 6
    return float(mean + factor * deviation)
