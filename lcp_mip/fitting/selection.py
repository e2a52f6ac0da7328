"""Which of the candidates to save.

The certified limits hold for all teams of all eligible classes at once, so the choice may read
anything, those limits included.
"""

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock
from lcp_mip.core.record import record_of
from lcp_mip.fitting.candidates import Candidate, Search
from lcp_mip.fitting.fitted import Trial
from lcp_mip.fitting.settings import Humans, Setting

_VALIDATED_SHARE = 0.15  # of a team's merit; the rest is its gain on smoothed scores
_CAUTION = 0.25  # the extra merit of a gain made on few cases, which leans less on the models
_CLEARLY = 1.5  # half-widths of an interval, since the best of many is partly lucky
# These three are in standard errors: `Search.error`, or for the first a team's own if larger.
_ANY_CHANGE = 0.6  # what a team must promise to take any case from the humans
_LEAF = 0.03  # and for each of its leaves
_FOR_A_CERTIFICATE = 1.0  # the most merit to give up for a gain that can be shown


class Selection:
    def __init__(self, search: Search, candidates: list[Candidate]) -> None:
        self._search, self._candidates = search, candidates
        self._eligible = [c for c in candidates if c.setting.classes in search.menu.eligible]
        self._merit = {c: self._merit_of(c) if candidates[1:] else 0.0 for c in candidates}

    def best(self, clock: Clock | None) -> Candidate | None:
        """The team to save. Given a clock for that, one with a certified gain is preferred.

        A team that takes cases from the humans for no expected gain, or that is expected to do
        worse than the AI alone, is saved only if the options leave no other.
        """
        everyone, alone = self._ranked(self._eligible), self.best_alone()
        if alone and not alone.thin and alone in self._eligible:
            no_worse = [c for c in everyone if not c.team.router or c.expected >= alone.expected]
            everyone = no_worse or everyone
        ranked = [c for c in everyone if c.expected > 0 or c.defers_all] or everyone
        if not ranked or clock is None:
            return ranked[0] if ranked else None
        enough = self._merit[ranked[0]] - _FOR_A_CERTIFICATE * self._search.error
        near = [c for c in ranked if self._merit[c] >= enough]
        # Any gain that can be shown is better than none, whatever the folds' luck.
        for candidate in everyone if ranked[0].expected <= 0 else near:
            if self._search.noise(candidate, clock).certifies(candidate.gain):
                return candidate
        return ranked[0]

    def best_alone(self) -> Candidate | None:
        """The best AI that decides every case."""
        ranked = self._ranked([c for c in self._candidates if c.team.router is None])
        return ranked[0] if ranked else None

    def trials(self, chosen: Setting) -> tuple[Trial, ...]:
        staff = float(np.average(self._search.staff, weights=self._search.judged.weight))
        trials = tuple(
            Trial(
                router=candidate.result.router,
                policy=candidate.result.policy,
                levels=candidate.setting.classes.levels,
                min_leaf=candidate.setting.min_leaf,
                smoothed=candidate.setting.smoothed,
                value=staff + candidate.validation.gain.value,
                chosen=candidate.setting == chosen,
            )
            for candidate in self._eligible
            if candidate.validation
        )
        return trials if len(trials) > 1 else ()

    def _ranked(self, candidates: list[Candidate]) -> list[Candidate]:
        """Best first. Teams with a thin leaf count only if there is no other."""
        candidates = self._contenders([c for c in candidates if not c.thin] or candidates)
        return sorted(candidates, key=lambda candidate: -self._merit[candidate])

    def _contenders(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that no other clearly beats in cross-validation, case by case."""
        judged = self._search.judged
        gains = {c: c.validation.gains for c in candidates if c.validation}

        def is_beaten(own: Floats) -> bool:
            leader = max(gains, key=lambda candidate: judged.weight @ gains[candidate])
            loss = leader.paired.estimate(gains[leader] - own)
            return loss.low is not None and loss.value > _CLEARLY * (loss.value - loss.low)

        return [c for c in candidates if c not in gains or not is_beaten(gains[c])]

    def _merit_of(self, candidate: Candidate) -> float:
        """Cross-validation is too noisy to choose alone, so the smoothed scores have most say.

        They can miss a pattern, such as a slanted rule, and then cross-validation overrules them.
        """
        search, team, merit = self._search, candidate.team, candidate.expected
        # A worst case lowers scores in some regions only, which a sum of single effects blurs.
        if search.menu.smooths and record_of(search.judged).hidden_test.strength == 1:
            smoothed = search.smoothed_gain(candidate)
            merit = _VALIDATED_SHARE * merit + (1 - _VALIDATED_SHARE) * smoothed
        if candidate.validation and candidate.validation.gain.low is not None:
            merit = max(merit, candidate.validation.gain.low)
        if candidate.setting.classes.router == Humans():
            return merit
        if not candidate.defers_all:  # moving cases between people leans on the models too
            merit *= 1 + _CAUTION * (candidate.result.deferral_rate or 0.0)
        per_leaf = _LEAF * search.error + team.conditions.leaf_penalty
        error = max(search.error, candidate.error)
        return merit - _ANY_CHANGE * error - candidate.leaves * per_leaf
