"""What the log says about each leaf of a team: its interval, and whether it rests on enough."""

from dataclasses import replace
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.rules import FromColumn, Leaf, leaves, with_leaves
from lcp_mip.core.scorecard import Winner
from lcp_mip.core.team import Team, leaves_met
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.scoring.recipe import known_actions
from lcp_mip.validation.intervals import estimate

FEWEST_TOOK = 10  # cases of a leaf that took its action, for the AI to be handed it


def reward_range(instance: Instance) -> tuple[float, float]:
    """No true mean reward is outside this. Unbounded if the logged rewards are not known."""
    if "case:reward" not in instance.cases:
        return -np.inf, np.inf
    if np.isfinite(recorded := record_of(instance).reward_range).all():
        return recorded
    rewards = numbers(instance.cases["case:reward"])
    return float(np.nanmin(rewards)), float(np.nanmax(rewards))


def largest_thin_leaf(team: Team, instance: Instance) -> int:
    """The cases of the largest leaf whose action too few of them took; 0 if there is none.

    Cases count by their weight, as in Kish's effective number. An action whose reward is known
    needs none, and a model of the user's is taken as it is. So are the winners of a scorecard,
    since an action's points rest on all the cases that took it.
    """
    logged = instance.logged_action
    if logged is None or isinstance(team.policy, FromColumn | Winner):
        return 0
    known, weight = known_actions(instance.scoring, instance.actions), instance.weight
    if "case:reward" in instance.cases:
        weight = weight * instance.cases["case:reward"].notna().to_numpy()
    largest, places = 0, leaves_met(team, team.read(instance, warn=False))["policy"]
    for k, leaf in enumerate(leaves(team.policy)):
        rows = places == k
        took = weight[rows & (logged == leaf.label)]
        count = took.sum() ** 2 / (took @ took) if took.any() else 0
        if round(count) < FEWEST_TOOK and instance.actions[leaf.label] not in known:
            largest = max(largest, int(rows.sum()))
    return largest


def with_intervals(team: Team, instance: Instance) -> Team:
    """The team with each leaf's mean reward and its 95% interval, within the rewards' range."""
    decisions = decisions_on(team, instance)
    assessed, (least, most) = assess(decisions, instance, team.conditions), reward_range(instance)

    def described(leaf: Leaf, rows: Mask) -> Leaf:
        weight: Floats = instance.weight * rows
        if not weight.any():
            return leaf
        cost = float(np.average(assessed.costs, weights=weight))
        found = estimate(assessed.rewards, instance, rows, [decisions])
        found = found.within(least - cost, most - cost)
        return replace(leaf, value=found.value, low=found.low, high=found.high)

    rules: dict[str, Any] = {}
    for role, places in leaves_met(team, team.read(instance, warn=False)).items():
        rule = team.rules[role]
        new = (described(leaf, places == k) for k, leaf in enumerate(leaves(rule)))
        rules[role] = with_leaves(rule, new)
    return replace(team, **rules)
