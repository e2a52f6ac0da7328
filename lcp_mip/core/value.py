"""What decisions are worth on an instance. Every solver's answer is re-scored here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions, entries
from lcp_mip.core.constraints import Share, Use, tightest
from lcp_mip.core.declaration import EVERYONE
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted, position
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, FIXED
from lcp_mip.core.staff import goes_to, staff_of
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
    lowered = np.minimum(instance.gamma, worst_reward(instance))
    return np.where(instance.unsupported, lowered, instance.gamma)


def worst_reward(instance: Instance) -> float:
    """The worst reward on record, which is in `case:reward`, or else in a single human's column.

    Several humans' columns hold estimates, which reach far beyond the rewards. Lacking anything
    better, the mildest of their lowest values stands in, and without humans the lowest score.
    """
    weighed = instance.weight > 0
    if "case:reward" in instance.cases:
        logged = pd.to_numeric(instance.cases["case:reward"], errors="coerce")[weighed]
        if logged.notna().any():
            return float(logged.min())
    if instance.humans:
        return float(instance.human[weighed].min(axis=0).max())
    return float(instance.gamma[weighed].min())


def deferral_costs(instance: Instance, conditions: Conditions) -> Floats:
    """(cases, humans): the cost of deferring each case to each human."""
    given = conditions.cost
    named = dict(given) if isinstance(given, Mapping) else {EVERYONE: given}
    costs = np.full(len(instance.humans), float(named.pop(EVERYONE, 0.0)))
    for name, cost in named.items():
        costs = np.where(goes_to(instance, str(name)), cost, costs)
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
    return int((entries(instance.unsupported, action) & (route == AI)).sum())


def gate_exceptions(decisions: Decisions, instance: Instance) -> int | None:
    """In how many gated cases the log shows another action; None without logged actions."""
    if instance.logged_action is None:
        return None
    return int(((decisions.route == FIXED) & (decisions.action != instance.logged_action)).sum())


def decisions_on(
    team: Team, instance: Instance, *, warn: bool = False, cases: Any = None
) -> Decisions:
    """The team's decisions, with actions and humans numbered as in this instance.

    The instance needs only the actions and humans that the team gives to some case. `cases`
    are its rows in another form, for the rules to read.
    """
    route, action = team.decide(instance if cases is None else cases, warn=warn)
    action = _renumbered(action, route < 0, team.actions, instance.actions, "action")
    deferred = route >= 0
    if deferred.any() and not len(team.humans) == len(instance.humans) == 1:
        if not instance.humans:
            raise InputError("the team defers, but the instance has no 'human:<name>' column")
        person = _renumbered(route, deferred, team.humans, instance.humans, "human")
        route = np.where(deferred, person, route)
    return Decisions(route, action)


def _renumbered(
    codes: Positions, needed: NDArray[np.bool_], old: Sequence[str], new: Sequence[str], what: str
) -> Positions:
    """Positions in `old` as positions in `new`. A name that is not `needed` may be absent."""
    places = np.zeros(len(old), dtype=np.intp)
    for k, name in enumerate(old):
        try:
            places[k] = position(name, new, what)
        except InputError as error:
            if count := np.count_nonzero(needed & (codes == k)):
                raise InputError(
                    f"the team gives {counted(count, 'case')} to {name!r}, but these have {error}"
                ) from None
    return places[np.maximum(codes, 0)]


def chosen(decisions: Decisions, ai: Floats, human: Floats, fixed: Floats) -> Floats:
    """Per case, the entry of `ai`, `human` or `fixed` that its decision selects."""
    route, action = decisions
    values = entries(ai, action).astype(np.float64, copy=False)
    for table, taken, column in ((human, route >= 0, route), (fixed, route == FIXED, action)):
        rows = np.flatnonzero(taken)
        values[rows] = table[rows, column[rows]]
    return values


def staff_costs(instance: Instance, conditions: Conditions) -> Floats:
    """Per case, the cost of deferring it to whoever has it without the team."""
    costs = deferral_costs(instance, conditions)
    return costs[np.arange(len(instance)), staff_of(instance, costs)]


def assess(
    decisions: Decisions, instance: Instance, conditions: Conditions, shares: Sequence[Share] = ()
) -> Assessment:
    """The team objective of eq. 6 as a mean (eq. 23 with a gate), and each constraint's use."""

    def mean(values: NDArray[np.generic]) -> float:
        return float(np.average(values.astype(np.float64, copy=False), weights=instance.weight))

    rewards = chosen(decisions, ai_scores(instance, conditions), instance.human, instance.gamma)
    costs, deferred = np.zeros(len(instance)), np.flatnonzero(decisions.route >= 0)
    if len(deferred):
        costs[deferred] = deferral_costs(instance, conditions)[deferred, decisions.route[deferred]]
        rewards -= costs
    uses = tightest(
        share.use(mean(chosen(decisions, *share.counts(instance))), len(instance))
        for share in shares
    )
    return Assessment(mean(rewards), mean(decisions.route >= 0), uses, rewards, costs)
