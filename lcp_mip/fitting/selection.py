"""Which of the candidates to save. docs/fit.md states the rule, under "The choice".

The certified limits hold for all teams of all eligible classes at once, so the choice may read
anything, those limits included.
"""

from collections.abc import Callable
from contextlib import suppress

from lcp_mip.core.clock import Stopped
from lcp_mip.core.record import record_of
from lcp_mip.core.value import assess
from lcp_mip.fitting.candidates import Candidate
from lcp_mip.fitting.certificate import Noise
from lcp_mip.fitting.expectation import expected_gain

_HELDOUT_SHARE = 1 / 3  # of a team's merit; the rest is its value on smoothed scores


def best_team(
    candidates: list[Candidate], noise: Callable[[Candidate], Noise] | None = None
) -> Candidate | None:
    """The team of most merit. Given the classes' `noise`, a near rival with a certified gain wins.

    A team that takes cases from the humans for no expected gain counts only if there is no other.
    """
    merits = _merits(candidates)
    ranked = [c for c in merits if c.defers_all or expected_gain(c) > 0] or list(merits)
    with suppress(Stopped):
        for candidate in ranked:
            near = merits[candidate] >= merits[ranked[0]] - candidate.training.error
            if near and noise and noise(candidate).certifies(candidate.gain):
                return candidate
    return next(iter(ranked), None)


def best_alone(candidates: list[Candidate]) -> Candidate | None:
    """Of these candidates with no router, the one that the team is compared with."""
    return next(iter(_merits(candidates)), None)


def _merits(candidates: list[Candidate]) -> dict[Candidate, float]:
    """Best first. Teams with a thin leaf count only if there is no other."""
    sound = [candidate for candidate in candidates if not candidate.thin] or candidates
    merits = {candidate: _merit(candidate) if sound[1:] else 0.0 for candidate in sound}
    return dict(sorted(merits.items(), key=lambda item: -item[1]))


def _merit(candidate: Candidate) -> float:
    """What the team earns, less its standard error and a charge for each leaf.

    Cross-validation is too noisy to choose alone, and smoothed scores can miss a pattern, such as
    a slanted rule. So both have a say. Only differences in merit mean anything.
    """
    training, earned = candidate.training, candidate.heldout_gain
    # A worst case lowers scores in some regions only, which a sum of single effects blurs.
    if training.menu.smooths and record_of(training.judged).hidden_test.strength == 1:
        smoothed = assess(candidate.paired.decisions, training.smoothed, candidate.team.conditions)
        earned = _HELDOUT_SHARE * earned + (1 - _HELDOUT_SHARE) * smoothed.value
    return earned - candidate.error - candidate.leaves * training.leaf_charge
