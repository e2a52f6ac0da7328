"""From a team to a result: scored again from its own predictions, whichever solver found it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.clock import Clock
from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError, InternalError
from lcp_mip.core.instance import Instance
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.record import record_of
from lcp_mip.core.result import Result
from lcp_mip.core.rules import (
    AI,
    FIXED,
    OPEN,
    Leaf,
    Role,
    Rule,
    charged_leaves,
    leaves,
    with_leaves,
)
from lcp_mip.core.scorecard import cards_in, with_cards
from lcp_mip.core.team import Decisions, Reached, Team, decisions_at, leaves_reached
from lcp_mip.core.value import Assessment, assess, human_rewards
from lcp_mip.reduction.notes import on_doubts, on_overlap


def result_of(
    instance: Instance,
    options: SolveOptions,
    team: Team | None,
    shares: Sequence[Share],
    *,
    clock: Clock,
    expected: float | None = None,
    notes: Sequence[str] = (),
    **facts: Any,
) -> Result:
    """`expected` is the solver's own figure for the objective. `facts` are fields of the result."""
    human = human_rewards(instance, options)
    if instance.humans:
        facts["human_value"] = float((instance.weight @ human).max() / instance.weight.sum())
    if team is not None:
        cases = team.read(instance, warn=False)
        reached = leaves_reached(team, cases)
        decisions = decisions_at(team, cases, reached)
        scored = assess(decisions, instance, options, shares)
        count = charged_leaves(team.router) + charged_leaves(team.policy)
        objective = scored.value - options.leaf_penalty * count
        size = max(np.abs(instance.gamma).max(), np.abs(human).max(initial=0), abs(objective))
        if expected is not None and not abs(objective - expected) <= 1e-12 * size:
            raise InternalError(f"the solver's objective is {expected!r}, its team's {objective!r}")
        if missed := [use for use in scored.uses if not use.met]:
            raise InternalError(f"the solver's team breaks a constraint: {missed[0]}")
        monotone = Monotone.of(options.monotone, instance)
        if monotone and not monotone.allows(team.policy):
            raise InternalError(f"the solver's policy breaks {options.monotone_text}")
        if facts.get("bound") is not None:
            bound = objective if facts["status"] == "optimal" else max(facts["bound"], objective)
            facts |= {"bound": bound, "gap": bound - objective}
        facts |= {"value": scored.value, "objective": objective, "uses": scored.uses}
        facts |= {"deferral_rate": scored.deferral_rate}
        notes = [*on_doubts(instance), *notes, *on_overlap(instance, options, decisions)]
        team = _annotated(_with_means(team, cases), instance, reached, decisions, scored)
    return Result(
        team=team,
        router=str(options.router_class).lower(),
        policy=str(options.policy_class),
        cases=len(instance),
        notes=tuple(notes),
        seconds=clock.seconds,
        **facts,
    )


def _with_means(team: Team, cases: pd.DataFrame) -> Team:
    """The team with the mean count of each line of its scorecards, for drift and for reasons."""
    if any(card != team.scorecards[card.role] for card in cards_in(team.policy)):
        raise InputError(
            "the router and the policy read two different scorecards of the actions, and a team "
            "holds one; give the policy that the router was chosen with"
        )
    cards = {}
    for role, card in team.scorecards.items():
        means = (float(f"{line.counts(cases).mean():.6g}") for line in card.lines)
        lines = (replace(line, mean=mean) for line, mean in zip(card.lines, means, strict=True))
        cards[role] = replace(card, lines=tuple(lines))
    router, policy = with_cards(team.router, cards), with_cards(team.policy, cards)
    return replace(team, router=router, policy=policy)


def _annotated(
    team: Team, instance: Instance, reached: Reached, decisions: Decisions, scored: Assessment
) -> Team:
    """The team with each leaf's cases, how many of them took its action, and its mean reward.

    A mean of scores can stray outside the range of the logged rewards, which no true mean does.
    """
    lowest, highest = record_of(instance).reward_range

    def described(role: Role, rule: Rule | None, decided: NDArray[np.bool_]) -> Any:
        if rule is None:
            return None
        labels = np.array([leaf.label for leaf in leaves(rule)])
        rows = np.flatnonzero(decided)
        places = reached[role][rows]
        counts = np.bincount(places, minlength=len(labels)).tolist()
        weights, rewards, costs = (
            np.bincount(places, (instance.weight * by_case)[rows], len(labels)).tolist()
            for by_case in (1.0, scored.rewards, scored.costs)
        )
        takers = None
        if role != "router" and instance.logged_action is not None:
            took = labels[places] == instance.logged_action[rows]
            takers = np.bincount(places.compress(took), minlength=len(labels)).tolist()
        new = []
        for k, label in enumerate(labels.tolist()):
            leaf = Leaf(
                label, cases=counts[k], took=takers[k] if takers and label != OPEN else None
            )
            if weights[k]:
                mean, cost = rewards[k] / weights[k], costs[k] / weights[k]
                leaf = replace(leaf, value=min(max(mean, lowest - cost), highest - cost))
            new.append(leaf)
        return with_leaves(rule, iter(new))

    return replace(
        team,
        gate=described("gate", team.gate, np.ones(len(instance), dtype=bool)),
        router=described("router", team.router, decisions.route != FIXED),
        policy=described("policy", team.policy, decisions.route == AI),
    )
