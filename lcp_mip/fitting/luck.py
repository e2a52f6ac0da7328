"""How far the cases that chose a team can flatter it. docs/fit.md has the rule, under "The limit".

A gain is shown by the class's limit, which is a theorem, or by a wide margin in cross-validation,
which rests on simulation. The class's limit answers for its noisiest team too, so how much a team
gains is read off cross-validation, as is all about a learned team, which no class covers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock
from lcp_mip.core.team import Decisions
from lcp_mip.fitting.candidates import Candidate
from lcp_mip.fitting.certificate import Noise
from lcp_mip.fitting.expectation import expected_gain
from lcp_mip.solvers.codes.sets import ALL_SETS_UP_TO
from lcp_mip.validation.intervals import NORMAL_QUANTILE, Estimate, estimate

# Each fold trains the other folds' teams. Where chance decides what they learn, a pair of cases
# counts twice, which doubles the variance of the held-out mean.
_UNSETTLED = math.sqrt(2)
_ERRORS = _UNSETTLED * NORMAL_QUANTILE


class Luck:
    """A candidate's gains, allowing for the luck of the cases that chose it.

    `optimism` is how far those cases are expected to flatter it, and `heldout` each one's reward
    under the team that did not see it. A candidate that is `only_compared` gets no solves on noise.
    """

    def __init__(self, candidate: Candidate, clock: Clock, only_compared: bool = False) -> None:
        self.candidate, self._clock = candidate, clock
        self._level = candidate.training.menu.level(candidate.setting.classes)
        self._by_folds = only_compared or _is_learned(candidate)
        self.optimism = candidate.gain.value - expected_gain(candidate)
        folds = candidate.validation
        self.heldout = None if folds is None else folds.gains + candidate.training.staff

    @cached_property
    def shows_gain(self) -> bool:
        """Whether a gain over the humans may be claimed."""
        gain = self._by_cross_validation(self.candidate.training.staff, (), self._strict)
        if gain.low is not None and gain.low > 0:
            return True
        return not self._by_folds and self._noise.certifies(self.candidate.gain)

    def over(self, rival: Floats, *decided: Decisions) -> Estimate:
        """The gain over a fixed rival's rewards per case. A rule also passes what it `decided`."""
        found = self._by_cross_validation(rival, decided, _ERRORS)
        if found.low is not None:
            found = replace(found, low=found.low - self._unshown)
        if self._by_folds:
            return found
        # The search only flatters a team, so the usual upper end holds.
        in_sample = self._estimate(self.candidate.paired.team - rival, decided)
        low = found.low
        if low is None or not self._dwarfs_noise:
            low = self._noise.low(in_sample, self.candidate.training.staff - rival)
        if low is None or in_sample.high is None:
            return Estimate(found.value)
        if found.low is not None:
            low = max(low, found.low)
        return Estimate(min(max(found.value, low), in_sample.high), low, in_sample.high)

    def over_team(self, other: "Luck") -> Estimate:
        """The gain over a team that the same cases chose."""
        paired = other.candidate.paired
        return self._by_cross_validation(paired.team, [paired.decisions], _ERRORS, other)

    @cached_property
    def _dwarfs_noise(self) -> bool:
        return self._noise.dwarfed_by(self.candidate.gain)

    @cached_property
    def _unshown(self) -> float:
        """The folds' lower limit over the humans, if it claims a gain that is not shown; else 0."""
        low = self._by_cross_validation(self.candidate.training.staff, (), _ERRORS).low
        return 0.0 if low is None or low <= 0 or self.shows_gain else low

    def _by_cross_validation(
        self,
        rival: Floats,
        decided: Sequence[Decisions],
        errors: float,
        other: "Luck | None" = None,
    ) -> Estimate:
        """The gain to expect. Its limits lie so many standard `errors` past it and the folds'."""
        own = self._estimate(self.candidate.paired.team - rival, decided)
        value = own.value - self.optimism + (other.optimism if other else 0)
        held_rival = other.heldout if other else rival
        if self.heldout is None or held_rival is None:
            return Estimate(value)
        held = self._estimate(self.heldout - held_rival, decided)
        if held.high is None or own.high is None:
            return Estimate(value)
        half = max(held.high - held.value, own.high - own.value) * errors / NORMAL_QUANTILE
        return Estimate(value, min(value, held.value) - half, max(value, held.value) + half)

    def _estimate(self, gains: Floats, decided: Sequence[Decisions]) -> Estimate:
        paired = self.candidate.paired
        return estimate(gains, paired.instance, of=[paired.decisions, *decided])

    @property
    def _strict(self) -> float:
        """The standard errors that the folds' gain must clear, at the class's level."""
        return _UNSETTLED * NormalDist().inv_cdf(1 - self._level)

    @cached_property
    def _noise(self) -> Noise:
        candidate, training = self.candidate, self.candidate.training
        options, effort = training.menu.quick(candidate.setting), training.menu.effort(False)
        own = training.staff, candidate.paired.decisions, self._level
        return Noise(training.judged, options, effort, *own, self._clock)


def _is_learned(candidate: Candidate) -> bool:
    """Whether the scores shaped its class: a scorecard's points, or the sets of many levels."""
    classes, features = candidate.setting.classes, candidate.team.features
    many = any(each.kind == "text" and len(each.levels) > ALL_SETS_UP_TO for each in features)
    return classes.learned or (classes.levels == "groups" and many)
