"""What a fixed team is worth on some cases: overall, by route, by leaf and by constraint."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.constraints import Share, Use
from lcp_mip.core.declaration import EVERYONE
from lcp_mip.core.errors import InputError
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import name_key
from lcp_mip.core.options import Conditions
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.record import record_of
from lcp_mip.core.rules import AI, FIXED, leaves
from lcp_mip.core.shares import checkable_shares, shares_of
from lcp_mip.core.staff import WHOLE_STAFF, staffed_like
from lcp_mip.core.team import Decisions, Team, human_routes, leaves_met
from lcp_mip.core.value import (
    ai_scores,
    assess,
    best_human,
    decisions_on,
    deferral_costs,
    gate_exceptions,
    staff_costs,
    untried_choices,
)
from lcp_mip.validation.current import CurrentRule, against_current
from lcp_mip.validation.evidence import Design, Evidence, read_evidence
from lcp_mip.validation.groups import GroupRow, Paired, column_names
from lcp_mip.validation.intervals import Estimate, has_model_scores, is_gain
from lcp_mip.validation.reliance import doubt_on
from lcp_mip.validation.sensitivity import Logged, Sensitivity, is_fragile


@dataclass(frozen=True)
class RouteRow:
    """A row of the paper's Table 4: what a human and the AI each earn on one route's cases.

    Rewards are before `cost`, the mean cost of deferring these cases. On the gate's row, `ai` is
    the reward of the kept action. Each is None where the cases do not tell.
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
    """A team's `value` on some cases, with its 95% interval from `low` to `high`.

    `design` is "log" for people's decisions, "pilot" for an audited deployment, and "deployed" for
    one with no audit, which says nothing of the humans alone. `in_sample` is True on the very cases
    that chose the team. `human` is the value of the staff as the log assigned them, net of cost;
    the gain over it is `saved_cost`, from deferring less, plus `gain_in_outcomes`. `best_human`
    stands in where the cases do not say who decided, and in `routes` where no human does. `leaves`
    holds a row per leaf of the "gate", the "router" and the "policy", yes-branches first.
    `sensitivity` has the key "gain_over_human" if that gain is claimed on estimated rewards.
    """

    value: float
    low: float | None
    high: float | None
    design: Design
    in_sample: bool
    edited: bool
    model_scores: bool
    hidden: float  # above 1, the AI's scores are for the worst case at this strength
    cases: int
    deferral_rate: float
    best_human: str | None = None
    human: Estimate | None = None
    gain_over_human: Estimate | None = None
    saved_cost: float | None = None
    gain_in_outcomes: Estimate | None = None
    sensitivity: Mapping[str, Sensitivity] = field(default_factory=dict)
    overall: GroupRow
    groups: Mapping[str, tuple[GroupRow, ...]]
    current: CurrentRule | None = None
    routes: tuple[RouteRow, ...]
    leaves: Mapping[str, tuple[LeafRow, ...]]
    gated_cases: int
    gate_exceptions: int | None  # gated cases whose logged action is not the kept one
    pessimistic_cases: int  # AI decisions for an action that the log has no evidence on
    uses: tuple[Use, ...]
    unchecked: tuple[str, ...]  # constraints that these cases cannot measure, and why
    doubt: str | None = None  # what confounds the log, where that rules out any claim
    notes: tuple[str, ...]
    team: Team = field(repr=False)
    instance: Instance = field(repr=False, compare=False)

    @property
    def fragile(self) -> bool:
        """Whether a slight unrecorded influence would erase the claimed gain."""
        return is_fragile(self.sensitivity)

    def to_dict(self) -> dict[str, Any]:
        """The evaluation as plain JSON values."""
        return plain_fields(self, "fragile") | {"team": self.team.to_dict()}

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the evaluation as one self-contained HTML page."""
        late_bound("report.html:write_report")(self, path)

    def __str__(self) -> str:
        return late_bound("report.evaluations:evaluation_text")(self)


def evaluate(
    team: Team,
    cases: Any,
    *,
    cost: float | Mapping[str, float] | None = None,
    overlap: str | bool | None = None,
    constraints: Sequence[Share | Callable[[Instance], Share]] = (),
    current: str | None = None,
    by: str | Iterable[str] | None = None,
    propensity: Any = None,
) -> Evaluation:
    """Value a team beside the humans, with 95% intervals, on cases that are new to it.

    Parameters
    ----------
    team : Team
        It keeps the costs and constraints that it was chosen under.
    cases : table, path or Instance
        A log, which is scored as the team's own was, or an instance. A log with the `route` and
        `audit` that `predict` wrote is read as a randomised pilot.
    cost : float or mapping, optional
        Replaces the team's cost of deferring a case; by name, to that human.
    overlap : {"on", "off"}, optional
        Replaces the team's choice of whether untried actions are scored pessimistically.
    constraints : sequence of Share
        Your own constraints to measure, which a team file cannot hold.
    current : str, optional
        Column with the actions of the rule now in use, for a paired comparison.
    by : str or sequence of str, optional
        Columns to give a table by group for.
    propensity : str, float or array, optional
        The known probability of each logged action, as in `fit`, where the log is that of a trial.
        It replaces whatever the team's own log had.

    Returns
    -------
    Evaluation
        The team's `value`, its `gain_over_human`, and tables by route, leaf and group. It prints
        as a summary, and `save_report` writes a page.

    Examples
    --------
    >>> import lcp_mip
    >>> instance = lcp_mip.read_instance("instances/stylized.csv")
    >>> team = lcp_mip.solve(instance.take(slice(0, 1000)), policy="tree:1").team
    >>> evaluation = lcp_mip.evaluate(team, instance.take(slice(1000, None)))
    >>> evaluation.in_sample, evaluation.gain_over_human.low > 0
    (False, True)
    """
    if not isinstance(team, Team):
        raise InputError("evaluate needs a team: the `team` of a fit or a solve, or `load_team`'s")
    changed = {"cost": cost, "overlap": overlap}
    given: dict[str, Any] = {name: value for name, value in changed.items() if value is not None}
    team = replace(team, conditions=replace(team.conditions, **given))
    by = column_names(by)
    asked = by if current is None else [*by, str(current)]
    evidence = read_evidence(team, cases, asked, propensity)
    if current is not None and evidence.design != "log":
        raise InputError(
            "--current needs a log of people's decisions, and this one was written after "
            "deployment: it shows nothing of another rule"
        )
    valued = team if cost is not None else _without_leavers_costs(team, evidence.instance)
    if valued.conditions != team.conditions and evidence.instance.humans == WHOLE_STAFF:
        note = "These cases tell no people apart, so costs by name are left out; give --cost."
        evidence = evidence._replace(notes=[*evidence.notes, note])
    found = replace(_evaluation(valued, evidence, constraints, by), team=team)
    if found.design == "log" and not found.in_sample and is_gain(found.gain_over_human):
        logged = Logged.of(valued, evidence.instance, evidence.scorer, np.arange(found.cases))
        if logged and (sensitivity := logged.sensitivity(valued)):
            found = replace(found, sensitivity={"gain_over_human": sensitivity})
    if current is None:
        return found
    return replace(found, current=against_current(valued, evidence.instance, current))


def _evaluation(
    team: Team, evidence: Evidence, constraints: Sequence[Any], by: Sequence[str]
) -> Evaluation:
    (instance, design, notes, _), conditions = evidence, team.conditions
    instance = staffed_like(instance, team.humans)
    decisions = decisions_on(team, instance, warn=True)
    shares, unchecked = checkable_shares(instance, conditions, shows_humans=design != "deployed")
    shares += shares_of(instance, Conditions(), constraints)
    assessed = assess(decisions, instance, conditions, shares)
    paired = Paired.of(team, instance)

    best, gains = None, None
    parts: dict[str, Any] = {}
    if design == "deployed":
        paired = replace(paired, human=None)
    elif paired.human is not None:
        best, gains = best_human(instance, conditions), paired.team - paired.human
        saved = staff_costs(instance, conditions) - assessed.costs
        parts = {
            "best_human": instance.humans[best] if design == "log" else None,
            "saved_cost": float(np.average(saved, weights=instance.weight)),
            "gain_in_outcomes": paired.estimate(gains - saved),
        }

    def leaf_row(where: Mask) -> LeafRow:
        share = _share(instance, where)
        value = paired.estimate(paired.team, where) if share else None
        gain = paired.estimate(gains, where) if share and gains is not None else None
        return LeafRow(int(where.sum()), share, value, gain)

    route, routes = decisions.route, deferral_table(decisions, instance, conditions, best)
    if design != "log":  # the AI never decided the people's cases
        routes = tuple(r if r.route in ("ai", "fixed") else replace(r, ai=None) for r in routes)
    overall, doubt = paired.overall(), doubt_on(instance, instance.weight, [decisions])
    return Evaluation(
        **asdict(overall.team),
        **parts,
        human=overall.human,
        gain_over_human=overall.gain,
        design=design,
        in_sample=design == "log" and team.trained_on == instance.fingerprint,
        edited=team.edited,
        model_scores=has_model_scores(instance),
        hidden=record_of(instance).hidden,
        cases=len(instance),
        deferral_rate=assessed.deferral_rate,
        overall=overall,
        groups=paired.tables(team, by),
        routes=routes,
        leaves={
            role: tuple(leaf_row(places == k) for k in range(len(leaves(team.rules[role]))))
            for role, places in leaves_met(team, team.read(instance, warn=False)).items()
        },
        gated_cases=int((route == FIXED).sum()),
        gate_exceptions=gate_exceptions(decisions, instance),
        pessimistic_cases=untried_choices(decisions, instance) if conditions.overlap == "on" else 0,
        uses=assessed.uses,
        unchecked=tuple(unchecked),
        doubt=doubt,
        notes=tuple(note for note in notes if note != doubt),
        team=team,
        instance=instance,
    )


def _without_leavers_costs(team: Team, instance: Instance) -> Team:
    """The team, less the cost of deferring to any person whom these cases no longer have."""
    if not isinstance(team.conditions.cost, Mapping):
        return team
    staff = {name_key(name) for name in (EVERYONE, *instance.humans)}
    cost = {name: x for name, x in team.conditions.cost.items() if name_key(str(name)) in staff}
    return replace(team, conditions=replace(team.conditions, cost=cost))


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

        def mean(table: Floats, column: Any) -> float | None:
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
