"""What decisions are worth on an instance. Every solver's answer is re-scored here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.constraints import Share, Use
from lcp_mip.core.declaration import (
    EVERYONE,
)
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import position
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, FIXED
from lcp_mip.core.team import Decisions, Team


@dataclass(frozen=True)
class Assessment:
    """`rewards` are per case, net of `costs`; `value` is their weighted mean."""

    value: float
    deferral_rate: float
    uses: tuple[Use, ...]
    rewards: Floats
    costs: Floats


def ai_scores(instance: Instance, conditions: Conditions) -> Floats:
    """Γ, lowered to the worst reward on record where the log has no evidence on the action."""
    if conditions.overlap == "off" or not instance.unsupported.any():
        return instance.gamma
    worst = (instance.human if instance.humans else instance.gamma).min()
    return np.where(instance.unsupported, np.minimum(instance.gamma, worst), instance.gamma)


def deferral_costs(instance: Instance, conditions: Conditions) -> Floats:
    """(cases, humans): the cost of deferring each case to each human."""
    named = (
        dict(conditions.cost)
        if isinstance(conditions.cost, Mapping)
        else {EVERYONE: conditions.cost}
    )
    costs = np.full(len(instance.humans), float(named.pop(EVERYONE, 0.0)))
    for name, cost in named.items():
        costs[position(str(name), instance.humans, "human")] = cost
    return instance.cost[:, None] + costs


def human_rewards(instance: Instance, conditions: Conditions) -> Floats:
    """(cases, humans): what deferring each case to each human earns, net of cost."""
    return instance.human - deferral_costs(instance, conditions)


def best_human(instance: Instance, conditions: Conditions) -> int:
    """The position of the human who, deciding every case, earns most net of cost."""
    return int(np.argmax(instance.weight @ human_rewards(instance, conditions)))


def untried_choices(decisions: Decisions, instance: Instance) -> int:
    """In how many cases the AI takes an action that the log has no evidence on."""
    route, action = decisions
    return int((instance.unsupported[np.arange(len(route)), action] & (route == AI)).sum())


def gate_exceptions(decisions: Decisions, instance: Instance) -> int | None:
    """In how many gated cases the log shows another action; None without logged actions."""
    if instance.logged_action is None:
        return None
    return int(((decisions.route == FIXED) & (decisions.action != instance.logged_action)).sum())


def decisions_on(team: Team, instance: Instance, *, warn: bool = False) -> Decisions:
    """The team's decisions, with actions and humans numbered as in this instance."""
    route, action = team.decide(instance, warn=warn)
    action = np.array([position(name, instance.actions, "action") for name in team.actions])[action]
    deferred = route >= 0
    if deferred.any() and not len(team.humans) == len(instance.humans) == 1:
        if not instance.humans:
            raise InputError("the team defers, but the instance has no 'human:<name>' column")
        known = np.array([position(name, instance.humans, "human") for name in team.humans])
        route[deferred] = known[route[deferred]]
    return Decisions(route, action)


def chosen(decisions: Decisions, ai: Floats, human: Floats, fixed: Floats) -> Floats:
    """Per case, the entry of `ai`, `human` or `fixed` that its decision selects."""
    route, action = decisions
    values = np.empty(len(route))
    for table, taken, column in (
        (ai, route == AI, action),
        (human, route >= 0, route),
        (fixed, route == FIXED, action),
    ):
        rows = np.flatnonzero(taken)
        values[rows] = table[rows, column[rows]]
    return values


def assess(
    decisions: Decisions, instance: Instance, conditions: Conditions, shares: Sequence[Share] = ()
) -> Assessment:
    """The team objective of eq. 6 as a mean (eq. 23 with a gate), and each constraint's use."""

    def mean(values: NDArray[np.generic]) -> float:
        return float(np.average(values.astype(np.float64, copy=False), weights=instance.weight))

    free = np.broadcast_to(0.0, instance.gamma.shape)
    costs = chosen(decisions, free, deferral_costs(instance, conditions), free)
    rewards = (
        chosen(decisions, ai_scores(instance, conditions), instance.human, instance.gamma) - costs
    )
    uses: dict[str, Use] = {}
    for share in shares:
        used = mean(chosen(decisions, *share.counts(instance)))
        if share.at_most is not None and share.at_least == -share.at_most:
            use = Use(share.name, abs(used), share.at_most, None)
        else:
            use = Use(share.name, used, share.at_most, share.at_least)
        uses[share.name] = min(use, uses.get(share.name, use), key=lambda other: other.room)
    deferral_rate = mean(decisions.route >= 0)
    return Assessment(mean(rewards), deferral_rate, tuple(uses.values()), rewards, costs)
