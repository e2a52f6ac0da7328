"""The tables by route, leaf, group and constraint, for the terminal and the page."""

from collections.abc import Mapping, Sequence

from lcp_mip.core.constraints import Use
from lcp_mip.core.rules import Role, Rule, leaves
from lcp_mip.report.conditions import bracketed
from lcp_mip.report.layout import Table, shown
from lcp_mip.report.numbers import (
    ABSENT,
    estimate_text,
    gain_text,
    number_text,
    point_text,
    share_text,
)
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.rules import label_text, leaf_conditions
from lcp_mip.validation.evaluation import Evaluation, RouteRow
from lcp_mip.validation.groups import GroupRow
from lcp_mip.validation.intervals import Estimate


def route_name(route: str) -> str:
    return {"ai": "the AI", "human": "a human", "fixed": "the gate"}.get(route, shown(route))


def action_name(action: str) -> str:
    """A bare number would not be recognised as an action."""
    return shown(action) if any(map(str.isalpha, action)) else f"action {shown(action)}"


def group_name(row: GroupRow) -> str:
    return "(missing)" if row.group is None else shown(row.group)


def route_table(routes: Sequence[RouteRow], outcome: Outcome) -> Table:
    humans, costs = any(row.human is not None for row in routes), any(row.cost for row in routes)
    gated = any(row.route == "fixed" for row in routes)
    # A long list of staff with no cases would bury the other rows.
    rows = [row for row in routes if row.cases or row.route in ("ai", "human")]

    def mean(value: float | None) -> str:
        return number_text(None if value is None else outcome.possible(Estimate(value)).value)

    columns = {
        "Decided by": [route_name(row.route) for row in rows],
        "Cases": [f"{row.cases:,}" for row in rows],
        "Share": [share_text(row.share) for row in rows],
    }
    if humans:
        columns["Under a human"] = [mean(row.human) for row in rows]
    columns["Under the AI or gate" if gated else "Under the AI"] = [mean(row.ai) for row in rows]
    if costs:
        columns["Cost of deferring"] = [number_text(row.cost) for row in rows]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def leaf_table(evaluation: Evaluation, role: Role, rule: Rule, outcome: Outcome) -> Table:
    team, rows = evaluation.team, []
    header = ["Where", "Then", "Cases", "Value"]
    if evaluation.human:
        header.append("Gain over humans")
    figures = zip(leaf_conditions(rule, team), leaves(rule), evaluation.leaves[role], strict=True)
    for conditions, leaf, row in figures:
        value = estimate_text(row.value and outcome.possible(row.value))
        cells = [_conjunction(conditions), label_text(leaf, role, team), f"{row.cases:,}", value]
        rows.append([*cells, gain_text(row.gain_over_human)] if evaluation.human else cells)
    return Table(header, rows, labels=2)


def group_table(column: str, groups: Sequence[GroupRow], outcome: Outcome) -> Table:
    """Two rows for each group: the team's, and below it the humans'."""
    actions = list(groups[0].team_actions or ())

    def rates(of: Mapping[str, float] | None) -> list[str]:
        return [share_text(of[action] if of else None) for action in actions]

    rows = []
    for row in groups:
        start = [group_name(row), "team", f"{row.cases:,}", share_text(row.deferral_rate)]
        value = point_text(outcome.possible(row.team))
        rows.append([*start, *rates(row.team_actions), value, gain_text(row.gain)])
        if row.human:
            value = point_text(outcome.possible(row.human))
            rows.append(["", "humans", "", "", *rates(row.human_actions), value, ""])
    header = [
        shown(column),
        "",
        "Cases",
        "Deferred",
        *map(action_name, actions),
        "Value",
        "Team's gain",
    ]
    return Table(header, rows, labels=2)


def uses_table(columns: Mapping[str, Sequence[Use]]) -> Table:
    """Each constraint in words, with its use on each of the named sets of cases."""
    first, *_ = columns.values()
    by_name = [{use.name: use for use in uses} for uses in columns.values()]
    rows = [_use_row(use, [uses.get(use.name) for uses in by_name]) for use in first]
    return Table(["What is limited", "Limit", *columns], rows)


def _use_row(limit: Use, uses: Sequence[Use | None]) -> list[str]:
    text = share_text if limit.of_cases else number_text
    ends = (("at least", limit.at_least), ("at most", limit.at_most))
    cells = [shown(limit.measure or limit.name)]
    cells.append(", ".join(f"{side} {text(end)}" for side, end in ends if end is not None))
    for use in uses:
        cells.append(text(use.used) + ("" if use.met else " (missed)") if use else ABSENT)
    return cells


def _conjunction(conditions: Sequence[str]) -> str:
    return "\n  and ".join(bracketed(conditions)) or "always"
