"""A team against the rule that is in use now, on the same cases."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import as_kind
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.levels import positions_in
from lcp_mip.core.names import listing
from lcp_mip.core.rules import AI
from lcp_mip.core.team import Decisions, Team, decided_alike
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


def against_current(
    team: Team,
    instance: Instance,
    column: str,
    over: Callable[[Floats, Decisions], Estimate] | None = None,
) -> CurrentRule:
    """`over` gives the team's gain over a rule's rewards and decisions, if not as a plain mean.

    An untried action of the rule gets no pessimistic score, since that would flatter the team.
    Where both take the same action, both earn the same.
    """
    paired, action = Paired.of(team, instance), current_actions(instance, column)
    rule, taken = Decisions(np.full(len(action), AI), action), (np.arange(len(action)), action)
    agrees = decided_alike(paired.decisions, rule)
    rewards = np.where(agrees, paired.team, instance.gamma[taken])
    gain = estimate(paired.team - rewards, instance, of=[paired.decisions, rule])
    return CurrentRule(
        column=str(column).removeprefix(CASE),
        value=estimate(rewards, instance, of=[rule]),
        gain=over(rewards, rule) if over else gain,
        agreement=float(np.average(agrees, weights=instance.weight)),
        unsupported=int(instance.unsupported[taken].sum()),
    )


def current_actions(instance: Instance, column: str) -> Positions:
    """The rule's action for each case, as a position in the instance's actions."""
    with located("--current"):
        given = as_kind(instance.column(str(column)), "text").cat.remove_unused_categories()
    if given.isna().any():
        raise InputError(
            f"--current {column} needs an action for each case, and row "
            f"{given.isna().argmax() + 1} is empty"
        )
    try:
        return positions_in(given, instance.actions, "action")
    except InputError:
        raise InputError(
            f"--current {column} holds {listing(list(given.cat.categories))}, but the actions are "
            f"{listing(instance.actions)}; recode it, so that each row names the action that the "
            "rule takes"
        ) from None
