"""A team against the rule that is in use now, on the same cases."""

from dataclasses import dataclass

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.names import listing, position
from lcp_mip.core.rules import AI
from lcp_mip.core.team import Decisions, Team
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import Estimate, estimate


@dataclass(frozen=True)
class CurrentRule:
    """The `value` of taking the action in `column` in every case, and the team's paired `gain`.

    `agreement` is the share of cases in which the AI takes that same action. In `unsupported`
    cases the log has no evidence on the rule's action, so its score is a model's guess.
    """

    column: str
    value: Estimate
    gain: Estimate
    agreement: float
    unsupported: int


def against_current(team: Team, instance: Instance, column: str) -> CurrentRule:
    paired, action = Paired.of(team, instance), current_actions(instance, column)
    rewards = current_rewards(paired, action)
    rule = Decisions(np.full(len(action), AI), action)
    return CurrentRule(
        column=str(column).removeprefix(CASE),
        value=estimate(rewards, instance, of=[rule]),
        gain=estimate(paired.team - rewards, instance, of=[paired.decisions, rule]),
        agreement=float(np.average(_agrees(paired, action), weights=instance.weight)),
        unsupported=int(instance.unsupported[np.arange(len(action)), action].sum()),
    )


def current_actions(instance: Instance, column: str) -> Positions:
    """The rule's action for each case, as a position in the instance's actions."""
    try:
        given = as_kind(instance.column(str(column)), "text").cat.remove_unused_categories()
    except InputError as error:
        raise InputError(f"--current: {error}") from None
    if given.isna().any():
        raise InputError(
            f"--current {column} needs an action for each case, and row "
            f"{given.isna().argmax() + 1} is empty"
        )
    try:
        known = [position(name, instance.actions, "action") for name in given.cat.categories]
    except InputError:
        raise InputError(
            f"--current {column} holds {listing(list(given.cat.categories))}, but the actions are "
            f"{listing(instance.actions)}; recode it, so that each row names the action that the "
            "rule takes"
        ) from None
    return np.array(known, dtype=np.intp)[given.cat.codes]


def current_rewards(paired: Paired, action: Positions) -> Floats:
    """The rule's score for each case.

    An untried action gets no pessimistic score here, since that would flatter the team. Where both
    take the same action, both earn the same.
    """
    own = paired.instance.gamma[np.arange(len(action)), action]
    return np.where(_agrees(paired, action), paired.team, own)


def _agrees(paired: Paired, action: Positions) -> Mask:
    return (paired.decisions.route < 0) & (paired.decisions.action == action)
