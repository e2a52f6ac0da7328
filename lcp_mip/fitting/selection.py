"""Which of the candidates to save. docs/fit.md states the rule, under "The choice".

A gain is shown at a share of the level that each class got beforehand. So the choice may read
anything, even which teams show a gain.
"""

from collections.abc import Callable
from contextlib import suppress

from lcp_mip.core.clock import Stopped
from lcp_mip.core.record import record_of
from lcp_mip.core.team import decided_alike
from lcp_mip.core.value import assess
from lcp_mip.fitting.candidates import Candidate
from lcp_mip.fitting.expectation import expected_gain
from lcp_mip.fitting.luck import Luck
from lcp_mip.validation.intervals import NORMAL_QUANTILE

_HELDOUT_SHARE = 1 / 3  # of a team's merit; the rest is its value on smoothed scores
_WORTH_HAVING = 0.7  # standard errors
_WORTH_READING = 0.02  # of a gain; for less, the shorter rules stay
_FEW_LINES = 7  # as many as a tree of depth 3 has splits
_ALIKE = 0.9  # of the cases
_CLEARLY, _PROBABLY = 1.0, 0.25  # standard errors


def best_team(
    candidates: list[Candidate], luck: Callable[[Candidate], Luck] | None = None
) -> Candidate | None:
    """The tree of most merit, unless a scorecard earns more.

    If `luck` shows no gain for that team, a tree of nearly the most merit wins if it shows one. A
    team that takes cases from the humans for next to nothing counts only if there is no other.
    """
    sound = _sound(candidates)
    worth = [
        c for c in sound if c.defers_all or expected_gain(c) > _WORTH_HAVING * c.error
    ] or sound
    merits = _merits(worth)
    best = next(iter(merits), None)
    card = _with_scorecards(best, worth)
    with suppress(Stopped):
        if card and card is not best and (not luck or luck(card).shows_gain):
            return card
        for candidate in merits:
            near = merits[candidate] >= max(merits.values()) - candidate.training.error
            if near and luck and luck(candidate).shows_gain:
                return candidate
    return card


def best_alone(candidates: list[Candidate]) -> Candidate | None:
    """Of these candidates with no router, the one that the team is compared with."""
    sound = _sound(candidates)
    return _with_scorecards(next(iter(_merits(sound)), None), sound)


def _sound(candidates: list[Candidate]) -> list[Candidate]:
    """Teams with a thin leaf count only if there is no other."""
    return [candidate for candidate in candidates if not candidate.thin] or candidates


def _with_scorecards(best: Candidate | None, candidates: list[Candidate]) -> Candidate | None:
    """Each scorecard team in turn replaces the best so far, if it earns enough more."""
    for card in (candidate for candidate in candidates if candidate.setting.classes.learned):
        if best is None or _earns_more(card, best):
            best = card
    return best


def _earns_more(card: Candidate, best: Candidate) -> bool:
    """A long scorecard is itself evidence against a small tree: cross-validation chose its lines.

    A short one may be the tree in other words, so it must differ from it, and be clearly better.
    """
    if card.validation is None or best.validation is None:
        return False
    lead = card.paired.estimate(card.validation.gains - best.validation.gains)
    error = card.training.error if lead.high is None else (lead.high - lead.value) / NORMAL_QUANTILE
    more = expected_gain(card) - expected_gain(best)
    if more < _WORTH_READING * expected_gain(best):
        return False
    if any(len(own.lines) > _FEW_LINES for own in card.team.scorecards.values()):
        return more > _PROBABLY * error
    alike = decided_alike(card.paired.decisions, best.paired.decisions).mean()
    return more > _CLEARLY * error and bool(alike < _ALIKE)


def _merits(candidates: list[Candidate]) -> dict[Candidate, float]:
    """Of those that have no scorecard, best first."""
    trees = [candidate for candidate in candidates if not candidate.setting.classes.learned]
    merits = {candidate: _merit(candidate) if trees[1:] else 0.0 for candidate in trees}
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
