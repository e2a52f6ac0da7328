"""What the scores that a team relies on cannot show: a doubt about them, or the losses they missed.

Each function takes the cases' `weight` and the decisions of one team, or of two that are compared.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, entries
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.sharing import shared
from lcp_mip.core.staff import AUDIT, STANDS_FOR
from lcp_mip.core.team import Decisions, decided_alike
from lcp_mip.scoring.recipe import known_actions

_MISSED = 3.84  # the events that chance may keep from an arm, as in Wilson's interval


def doubt_on(instance: Instance, weight: Floats, teams: Sequence[Decisions]) -> str | None:
    """Why these teams' scores may be confounded, if they may."""
    if not (doubts := record_of(instance).doubts):
        return None
    for route, _ in teams:
        routes = route[_compared(weight, teams)]
        if "action" in doubts and (routes < 0).any():
            return doubts["action"]
        if "human" in doubts and len(instance.humans) > 1 and (routes >= 0).any():
            return doubts["human"]
    return None


@shared
def unseen_error(instance: Instance, weight: Floats, teams: Sequence[Decisions]) -> float:
    """The standard error that the teams' mean scores have beyond what their spread shows.

    The few cases of an arm may have met no rare outcome, and then seem to have no noise. If the arm
    makes no difference, the other arms' cases show what they missed.
    """
    if not teams or instance.logged_action is None or "case:reward" not in instance.cases:
        return 0.0
    share = weight / weight.sum()
    if {AUDIT, STANDS_FOR} <= set(instance.cases):
        return math.sqrt(sum(_missed_in_pilot(instance, share)))
    return math.sqrt(sum(_missed_in_log(instance, share, teams)))


def witnesses(instance: Instance, where: Mask, teams: Sequence[Decisions]) -> float:
    """How many of these cases show the reward of the action that the AI would give them.

    Infinite if none is needed, or the instance does not tell.
    """
    logged = instance.logged_action
    if logged is None or "case:reward" not in instance.cases or STANDS_FOR in instance.cases:
        return math.inf
    recorded = ~np.isnan(numbers(instance.cases["case:reward"]))
    counts = [math.inf]
    for route, action in teams:
        relied = where & (route < 0) & _estimated(instance)[action]
        if relied.any():
            counts.append(int((relied & recorded & (action == logged)).sum()))
    return min(counts)


def _estimated(instance: Instance) -> Mask:
    """Per action, whether its reward is known only where it was taken."""
    known = known_actions(instance.scoring, instance.actions)
    return np.array([name not in known for name in instance.actions])


def _missed_in_log(
    instance: Instance, share: Floats, teams: Sequence[Decisions]
) -> Iterator[float]:
    """By each action, on the cases that a team gives it."""
    if "case:propensity" not in instance.cases:
        return
    odds, squares, witness = _logged_errors(instance)
    for route, action in teams:
        relied = _compared(share, teams) & (route < 0)
        for a in np.flatnonzero(_estimated(instance)):
            if not (given := relied & (action == a) & ~instance.unsupported[:, a]).any():
                continue
            took = np.flatnonzero(given & witness & (instance.logged_action == a))
            pooled, levers = squares.compress(given & witness), share[took] * odds[took]
            yield _missed(pooled, squares[took], levers, share.compress(given).sum())


@shared
def _logged_errors(instance: Instance) -> tuple[Floats, Floats, Mask]:
    """The `_errors` on the logged actions, and the cases in which they tell something."""
    logged, chance = instance.logged_action, numbers(instance.cases["case:propensity"])
    assert logged is not None
    odds, squares = _errors(instance, entries(instance.gamma, logged), chance)
    return odds, squares, _estimated(instance)[logged] & ~np.isnan(squares)


def _missed_in_pilot(instance: Instance, share: Floats) -> Iterator[float]:
    """By the AI and by the people, on the cases that were drawn between them."""
    audit, by_person = numbers(instance.cases[AUDIT]), numbers(instance.cases[STANDS_FOR]) > 0
    chance = np.where(by_person, audit, 1 - audit)
    own = np.where(by_person, instance.human[:, 0], instance.gamma[:, 0])
    squares = _errors(instance, own, chance)[1]
    drawn = (share > 0) & ~np.isnan(squares)
    for took in drawn & by_person, drawn & ~by_person:
        yield _missed(squares[drawn], squares[took], share[took] / chance[took], share[drawn].sum())


def _errors(instance: Instance, own_scores: Floats, chance: Floats) -> tuple[Floats, Floats]:
    """The odds against each case's arm, and the model's squared error; NaN where it is unknown.

    By eq. 2, the score of a case's own arm differs from its reward by that error times the odds.
    """
    drawn = (chance > 0) & (chance < 1)
    odds = np.divide(1 - chance, chance, out=np.full(len(chance), np.nan), where=drawn)
    return odds, ((own_scores - numbers(instance.cases["case:reward"])) / odds) ** 2


def _missed(pooled: Floats, own: Floats, levers: Floats, share: float) -> float:
    """The variance that an arm's cases lack, if their errors are like the pooled ones.

    Squared errors are `pooled` over a `share` of the cases. The arm's `own` move the mean by their
    `levers`. It is at most that of the largest errors: those so rare that few cases may hold none.
    """
    if not len(pooled):
        return 0.0
    common = max(len(pooled) - math.ceil(_MISSED * len(pooled) / max(len(own), 1)), 0)
    rare = np.partition(pooled, common)[common:].sum() / len(pooled)
    reach = levers @ levers if len(own) else share**2
    return float(np.clip(reach * pooled.mean() - levers**2 @ own, 0, reach * rare))


def _compared(weight: Floats, teams: Sequence[Decisions]) -> Mask:
    return (weight > 0) & (len(teams) < 2 or ~decided_alike(*teams))
