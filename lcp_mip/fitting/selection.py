"""Which of the candidates to save.

The certified limits hold for all teams of all eligible classes at once, so the choice may read
anything, those limits included.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.core.record import record_of
from lcp_mip.core.staff import deciders
from lcp_mip.core.value import assess, best_human, human_rewards
from lcp_mip.fitting.candidates import Candidate
from lcp_mip.fitting.certificate import Noise
from lcp_mip.fitting.expectation import expected_gain
from lcp_mip.fitting.settings import Humans

_VALIDATED_SHARE = 0.15  # of a team's merit; the rest is its gain on smoothed scores
_CAUTION = 0.25  # the extra merit of a gain made on few cases, which leans less on the models
_CLEARLY = 1.5  # half-widths of an interval, since the best of many is partly lucky
# These three are in standard errors: `Training.error`, or for the first a team's own if larger.
_ANY_CHANGE = 0.6  # what a team must promise to take any case from the humans
_LEAF = 0.03  # and for each of its leaves
_FOR_A_CERTIFICATE = 1.0  # the most merit to give up for a gain that can be shown


def best_team(
    candidates: list[Candidate], noise: Callable[[Candidate], Noise] | None = None
) -> Candidate | None:
    """The team to save. Given the classes' `noise`, one with a certified gain is preferred."""
    everyone, alone = _ranked(candidates), best_alone(candidates)
    if alone and not alone.thin:
        least = expected_gain(alone)
        everyone = [
            c for c in everyone if not c.team.router or expected_gain(c) >= least
        ] or everyone
    ranked = [c for c in everyone if expected_gain(c) > 0 or c.defers_all] or everyone
    if len(ranked) < 1 or noise is None:
        return ranked[0] if ranked else None
    enough = _merit(ranked[0]) - _FOR_A_CERTIFICATE * ranked[0].training.error
    near = [c for c in ranked if _merit(c) >= enough]
    with suppress(Stopped):
        for candidate in everyone if expected_gain(ranked[0]) <= 0 else near:
            if noise(candidate).certifies(candidate.gain):
                return candidate
    return ranked[0]


def best_alone(candidates: list[Candidate]) -> Candidate | None:
    """The best AI that decides every case."""
    return next(iter(_ranked([c for c in candidates if c.team.router is None])), None)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Best first. Teams with a thin leaf count only if there is no other."""
    candidates = _contenders([c for c in candidates if not c.thin] or candidates)
    return sorted(candidates, key=lambda c: -_merit(c)) if candidates[1:] else candidates


def _contenders(candidates: list[Candidate]) -> list[Candidate]:
    """Those that no other clearly beats in cross-validation, case by case."""
    gains = {c: c.validation.gains for c in candidates if c.validation}

    def is_beaten(own: Floats) -> bool:
        leader = max(gains, key=lambda candidate: candidate.heldout_gain)
        loss = leader.paired.estimate(gains[leader] - own)
        return loss.low is not None and loss.value > _CLEARLY * (loss.value - loss.low)

    return [c for c in candidates if c not in gains or not is_beaten(gains[c])]


def _merit(candidate: Candidate) -> float:
    training, merit = candidate.training, expected_gain(candidate)
    # A worst case lowers scores in some regions only, which a sum of single effects blurs.
    if training.menu.smooths and record_of(training.judged).hidden_test.strength == 1:
        merit = _VALIDATED_SHARE * merit + (1 - _VALIDATED_SHARE) * _smoothed_gain(candidate)
    if candidate.validation:
        low = candidate.paired.estimate(candidate.validation.gains).low
        merit = merit if low is None else max(merit, low)
    if candidate.setting.classes.router == Humans():
        return merit
    if not candidate.defers_all:  # moving cases between people leans on the models too
        merit *= 1 + _CAUTION * (candidate.result.deferral_rate or 0.0)
    per_leaf = _LEAF * training.error + candidate.team.conditions.leaf_penalty
    return merit - _ANY_CHANGE * max(training.error, candidate.error) - candidate.leaves * per_leaf


def _smoothed_gain(candidate: Candidate) -> float:
    scores, conditions = candidate.training.smoothed, candidate.team.conditions
    staff = scores.gamma.mean(axis=1)
    if scores.humans:  # as the log assigned them, if it tells
        person = deciders(scores)
        if person is None:
            person = np.array(best_human(candidate.training.judged, conditions))
        staff = human_rewards(scores, conditions)[np.arange(len(scores)), person]
    rewards = assess(candidate.paired.decisions, scores, conditions).rewards
    return float(np.average(rewards - staff, weights=scores.weight))
