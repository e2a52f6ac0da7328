"""What the scores that a team relies on cannot show: a doubt about them, or the losses they missed.

Each function takes the cases' `weight` and the decisions of one team, or of two that are compared.
"""

import math
from collections.abc import Sequence

import numpy as np

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.team import Decisions, decided_alike
from lcp_mip.scoring.recipe import doubts_of, known_actions

_MISSED = 3.84  # the events that chance may keep from an arm, as in Wilson's interval


def doubt_on(instance: Instance, weight: Floats, teams: Sequence[Decisions]) -> str | None:
    """Why these teams' scores may be confounded, if they may."""
    doubts = doubts_of(instance.scoring)
    for route, _ in teams if doubts else ():
        routes = route[_compared(weight, teams)]
        if "action" in doubts and (routes < 0).any():
            return doubts["action"]
        if "human" in doubts and len(instance.humans) > 1 and (routes >= 0).any():
            return doubts["human"]
    return None


def unseen_error(instance: Instance, weight: Floats, teams: Sequence[Decisions]) -> float:
    """The standard error that the teams' mean scores have beyond what their spread shows.

    The few cases that took an action may have met no rare outcome, and then seem to have no noise.
    If the action makes no difference, the other actions' cases show what they missed.
    """
    logged, cases = instance.logged_action, instance.cases
    if not teams or logged is None or not {"case:reward", "case:propensity"} <= set(cases):
        return 0.0
    rows, chance = np.arange(len(instance)), numbers(cases["case:propensity"])
    known = known_actions(instance.scoring, instance.actions)
    estimated = np.array([name not in known for name in instance.actions])
    gap = instance.gamma[rows, logged] - numbers(cases["case:reward"])
    witness = estimated[logged] & (chance > 0) & (chance < 1) & ~np.isnan(gap)
    # By eq. 2, a score differs from the reward by the reward model's error times these odds.
    odds = np.divide(1 - chance, chance, out=np.ones(len(rows)), where=witness)
    squares, share, variance = (gap / odds) ** 2, weight / weight.sum(), 0.0
    for route, action in teams:
        relied = _compared(weight, teams) & (route < 0) & ~instance.unsupported[rows, action]
        for a in np.flatnonzero(estimated * np.bincount(action[relied], minlength=len(estimated))):
            given = relied & (action == a)
            took = given & witness & (logged == a)
            levers = (share * odds)[took] if took.any() else np.array([share[given].sum()])
            shown = levers**2 @ squares[took] if took.any() else 0.0
            variance += _missed(squares[given & witness], levers, shown)
    return math.sqrt(variance)


def _missed(squares: Floats, levers: Floats, shown: float) -> float:
    """The variance that cases with these `levers` lack, if their errors are like all the `squares`.

    It is at most that of the largest errors: those so rare that so few cases may hold none.
    """
    if not len(squares):
        return 0.0
    common = max(len(squares) - math.ceil(_MISSED * len(squares) / len(levers)), 0)
    rare = np.partition(squares, common)[common:].sum() / len(squares)
    reach = levers @ levers
    return float(np.clip(reach * squares.mean() - shown, 0, reach * rare))


def _compared(weight: Floats, teams: Sequence[Decisions]) -> Mask:
    return (weight > 0) & (len(teams) < 2 or ~decided_alike(*teams))
