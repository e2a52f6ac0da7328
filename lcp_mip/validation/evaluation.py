"""What a fixed team is worth on an instance: overall, by route, by leaf and by constraint."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Mask
from lcp_mip.core.constraints import Use
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, FIXED, Rule, leaf_of, leaves
from lcp_mip.core.shares import checkable_shares, shares_of
from lcp_mip.core.team import Decisions, Team, human_routes
from lcp_mip.core.value import (
    ai_scores,
    assess,
    best_human,
    decisions_on,
    deferral_costs,
    gate_exceptions,
    untried_choices,
)
from lcp_mip.validation.intervals import Estimate, estimate, has_model_scores


@dataclass(frozen=True)
class RouteRow:
    """A row of the paper's Table 4: what a human and the AI each earn on one route's cases.

    Rewards are before `cost`, the mean cost of deferring these cases. On the gate's row, `ai` is
    the reward of the kept action. All three are None where the route has no cases.
    """

    route: str
    cases: int
    share: float
    human: float | None
    ai: float | None
    cost: float | None


@dataclass(frozen=True)
class LeafRow:
    """The cases that a leaf settles, and the team's value and paired gain on them."""

    cases: int
    share: float
    value: Estimate | None
    gain_over_human: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A team's `value` on an instance, with its 95% interval from `low` to `high`.

    `in_sample` is True on the very cases that chose the team; False only means other scores.
    `human` is the value of deferring every case to `best_human`, net of cost. The gain over it is
    `saved_cost`, from deferring less, plus `gain_in_outcomes`. `leaves` holds a row per leaf of the
    "gate", the "router" and the "policy", yes-branches first.
    """

    value: float
    low: float | None
    high: float | None
    in_sample: bool
    model_scores: bool
    cases: int
    deferral_rate: float
    best_human: str | None
    human: Estimate | None
    gain_over_human: Estimate | None
    saved_cost: float | None
    gain_in_outcomes: Estimate | None
    routes: tuple[RouteRow, ...]
    leaves: Mapping[str, tuple[LeafRow, ...]]
    gated_cases: int
    gate_exceptions: int | None  # gated cases whose logged action is not the kept one
    pessimistic_cases: int  # AI decisions for an action that the log has no evidence on
    uses: tuple[Use, ...]
    unchecked: tuple[str, ...]  # constraints that this instance cannot measure, and why
    team: Team = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The evaluation as plain JSON values."""
        uses = [use.to_dict() for use in self.uses]
        return {
            **asdict(self),
            "uses": uses,
            "team": late_bound("io.teams:team_to_dict")(self.team),
        }

    def __str__(self) -> str:
        return late_bound("report.evaluations:evaluation_text")(self)


def evaluate(
    team: Team,
    instance: Instance,
    *,
    cost: float | Mapping[str, float] | None = None,
    overlap: str | None = None,
    constraints: Sequence[Any] = (),
) -> Evaluation:
    """Value a team under its own conditions, unless `cost` or `overlap` replace them.

    A team file cannot hold the user's own `Share` constraints; pass them as `constraints`.
    """
    changed = {"cost": cost, "overlap": overlap}
    given: dict[str, Any] = {name: value for name, value in changed.items() if value is not None}
    conditions = replace(team.conditions, **given)
    decisions = decisions_on(team, instance, warn=True)
    shares, unchecked = checkable_shares(instance, conditions)
    assessed = assess(
        decisions, instance, conditions, shares + shares_of(instance, Conditions(), constraints)
    )
    rewards, weight = assessed.rewards, instance.weight

    best = human = gains = saved_cost = in_outcomes = None
    if instance.humans:
        costs = deferral_costs(instance, conditions)
        best = best_human(instance, conditions)
        human = instance.human[:, best] - costs[:, best]
        gains = rewards - human
        saved = costs[:, best] - assessed.costs
        saved_cost = float(np.average(saved, weights=weight))
        in_outcomes = estimate(rewards + assessed.costs - instance.human[:, best], instance)

    def leaf_row(where: Mask) -> LeafRow:
        share = _share(instance, where)
        value = estimate(rewards, instance, where) if share else None
        gain = estimate(gains, instance, where) if share and gains is not None else None
        return LeafRow(int(where.sum()), share, value, gain)

    route = decisions.route
    return Evaluation(
        **asdict(estimate(rewards, instance)),
        in_sample=team.trained_on == instance.fingerprint,
        model_scores=has_model_scores(instance),
        cases=len(instance),
        deferral_rate=assessed.deferral_rate,
        best_human=None if best is None else instance.humans[best],
        human=None if human is None else estimate(human, instance),
        gain_over_human=None if gains is None else estimate(gains, instance),
        saved_cost=saved_cost,
        gain_in_outcomes=in_outcomes,
        routes=deferral_table(decisions, instance, conditions, best),
        leaves={
            role: tuple(map(leaf_row, masks)) for role, masks in _leaf_cases(team, instance, route)
        },
        gated_cases=int((route == FIXED).sum()),
        gate_exceptions=gate_exceptions(decisions, instance),
        pessimistic_cases=untried_choices(decisions, instance) if conditions.overlap == "on" else 0,
        uses=assessed.uses,
        unchecked=tuple(unchecked),
        team=replace(team, conditions=conditions),
    )


def deferral_table(
    decisions: Decisions, instance: Instance, conditions: Conditions, reference: int | None
) -> tuple[RouteRow, ...]:
    """The paper's Table 4. Where no human decides, the `reference` human stands in."""
    route, action = decisions
    cases = np.arange(len(instance))
    ai, costs = ai_scores(instance, conditions), deferral_costs(instance, conditions)

    def row(name: str, label: int) -> RouteRow:
        where = route == label
        share, person = _share(instance, where), label if label >= 0 else reference

        def mean(table: NDArray[np.float64], column: Any) -> float | None:
            if not share or column is None:
                return None
            return float(np.average(table[cases, column], weights=instance.weight * where))

        human, cost = mean(instance.human, person), mean(costs, person)
        scores = instance.gamma if label == FIXED else ai
        return RouteRow(name, int(where.sum()), share, human, mean(scores, action), cost)

    names = human_routes(instance.humans)
    rows = [row("ai", AI), *(row(name, label) for label, name in enumerate(names))]
    return (*rows, row("fixed", FIXED)) if (route == FIXED).any() else tuple(rows)


def _share(instance: Instance, where: Mask) -> float:
    return float(instance.weight[where].sum() / instance.weight.sum())


def _leaf_cases(
    team: Team, instance: Instance, route: NDArray[np.intp]
) -> Iterator[tuple[str, Iterator[Mask]]]:
    """The gate meets every case, the router those left open, and the policy the AI's."""
    cases = team.read(instance, warn=False)

    def masks(rule: Rule, reached: Mask | bool) -> Iterator[Mask]:
        leaf = leaf_of(rule, cases, len(cases))
        return ((leaf == k) & reached for k in range(len(leaves(rule))))

    if team.gate is not None:
        yield "gate", masks(team.gate, True)
    if team.router is not None:
        yield "router", masks(team.router, route != FIXED)
    yield "policy", masks(team.policy, route == AI)
