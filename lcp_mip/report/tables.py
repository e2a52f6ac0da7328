"""The tables by route, leaf, group and constraint, for the terminal and the page."""

from collections.abc import Mapping, Sequence

from lcp_mip.core.constraints import Use
from lcp_mip.core.rules import Role, Rule, leaves
from lcp_mip.report.conditions import bracketed
from lcp_mip.report.layout import Table, shown
from lcp_mip.report.numbers import (
    ABSENT,
    decimals_for,
    estimate_text,
    gain_text,
    number_text,
    point_text,
    share_text,
)
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.rules import label_text, leaf_conditions
from lcp_mip.validation.evaluation import Evaluation, RouteRow
from lcp_mip.validation.groups import MAX_GROUPS, GroupRow
from lcp_mip.validation.intervals import Estimate


def route_name(route: str) -> str:
    return {"ai": "the AI", "human": "a human", "fixed": "the gate"}.get(route, shown(route))


def action_name(action: str) -> str:
    """A bare number would not be recognised as an action."""
    return shown(action) if any(map(str.isalpha, action)) else f"action {shown(action)}"


def group_name(row: GroupRow) -> str:
    return "(missing)" if row.group is None else shown(row.group)


def side_by_side(
    outcome: Outcome,
    team: Estimate,
    rivals: Sequence[tuple[Estimate, Estimate]],
    cases: int | None = None,
) -> tuple[str, list[tuple[str, str]]]:
    """The team's value, and each rival's with the team's gain, so that their digits add up.

    The first rival and the gains are rounded, and the other values follow from them, as far as the
    rewards' range allows. Over so many `cases`, a gain is a change in the outcome's own direction.
    """
    scale = cases or 1
    first = [outcome.level(each, scale) for each in (team, *(rivals[0] if rivals else ()))]
    decimals = decimals_for(first)

    def to_digits(reward: float) -> float:
        return round(reward * scale, decimals) / scale

    def possible(reward: float) -> float:
        return min(max(reward, to_digits(outcome.least)), to_digits(outcome.most))

    def level(found: Estimate, value: float) -> str:
        return estimate_text(outcome.possible(found.moved_to(value), scale), decimals=decimals)

    own = sum(to_digits(each.value) for each in rivals[0]) if rivals else team.value
    cells = []
    for value, gain in rivals:
        other = possible(own - to_digits(gain.value))
        gain = gain.moved_to(possible(own) - other)
        change = gain_text(outcome.level(gain, cases) if cases else gain, decimals)
        cells.append((level(value, other), change))
    return level(team, possible(own)), cells


def group_values(
    row: GroupRow, outcome: Outcome, cases: int | None = None
) -> tuple[str, str | None, str]:
    """The team's value, the humans' if it is known, and the gain with its interval."""
    rivals = [(row.human, row.gain)] if row.human and row.gain else []
    team, cells = side_by_side(outcome, row.team, rivals, cases)
    if not cells:
        return point_text(team), None, ABSENT
    return point_text(team), point_text(cells[0][0]), cells[0][1]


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
    """Two rows for each group: the team's, and below it the humans'. A label gets just one."""
    if column == outcome.label:
        return label_table(groups, outcome)
    actions = list(groups[0].team_actions or ())

    def rates(of: Mapping[str, float] | None) -> list[str]:
        return [share_text(of[action] if of else None) for action in actions]

    rows = []
    for row in groups:
        start = [group_name(row), "team", f"{row.cases:,}", share_text(row.deferral_rate)]
        team, human, gain = group_values(row, outcome)
        rows.append([*start, *rates(row.team_actions), team, gain])
        if human:
            rows.append(["", "humans", "", "", *rates(row.human_actions), human, ""])
    figures = ["Cases", "Deferred", *map(action_name, actions), "Value", "Team's gain"]
    return Table([shown(column), "", *figures], rows, labels=2)


def label_table(groups: Sequence[GroupRow], outcome: Outcome, cases: int | None = None) -> Table:
    """The values by right answer. Of very many, it has those that are worse off or gain least."""
    kept, rows = list(groups), []
    if len(groups) > MAX_GROUPS:
        kept.sort(key=lambda row: (not row.worse_off, row.gain.value if row.gain else 0))
    for row in kept[:MAX_GROUPS]:
        team, human, gain = group_values(row, outcome, cases)
        start = [group_name(row), f"{row.cases:,}", share_text(row.deferral_rate)]
        rows.append([*start, human or ABSENT, team, gain])
    name = shown(outcome.label or "")
    if len(groups) > MAX_GROUPS:
        name += f" (the {MAX_GROUPS} of {len(groups)} that fare worst)"
    last = "Change" if cases else "Team's gain"
    return Table([name, "Cases", "Kept by humans", "Humans alone", "Team", last], rows)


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
