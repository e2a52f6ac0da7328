"""A manager's questions about a team, answered in the outcome's own words."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lcp_mip.core.staff import deciders
from lcp_mip.report.layout import Table, shown
from lcp_mip.report.numbers import percent_text, share_text
from lcp_mip.report.outcome import PER, Outcome
from lcp_mip.report.standing import Standing
from lcp_mip.report.tables import action_name, group_name, group_values, label_table
from lcp_mip.report.verdict import advice, pilot_sentence
from lcp_mip.validation.evaluation import Evaluation
from lcp_mip.validation.groups import GroupRow
from lcp_mip.validation.pilot import PilotSize

Groups = Mapping[str, Sequence[GroupRow]]


class Shift(NamedTuple):
    """A share of all cases under the humans alone (None if unknown), and under the team."""

    name: str
    before: float | None
    after: float


def shift_sentence(row: GroupRow, gated: float) -> str:
    """Who decides what share of the cases, and the action whose rate rises most."""
    ai, kept = share_text(max(0.0, 1 - row.deferral_rate - gated)), share_text(row.deferral_rate)
    gate = f"; the gate keeps their usual action in {share_text(gated)}" if gated else ""
    text = f"The AI decides {ai} of the cases and humans keep {kept}{gate}."
    if row.changed and (before := row.human_actions) and (after := row.team_actions):
        action = max(after, key=lambda name: after[name] - before[name])
        old, new = share_text(before[action]), share_text(after[action])
        moves = "" if old == new else f"; action {shown(action)} goes from {old} to {new}"
        text += f" Of all cases, {share_text(row.changed)} get another action{moves}."
    return text


def action_shifts(row: GroupRow) -> list[Shift]:
    before = row.human_actions or {}
    return [
        Shift(action_name(action), before.get(action), after)
        for action, after in (row.team_actions or {}).items()
    ]


def load_shifts(found: Evaluation) -> list[Shift]:
    """The staff's share of the cases and, where the log says who decided, each person's."""
    instance = found.instance
    if not instance.humans:
        return []
    shifts = [Shift("All humans", 1.0, found.deferral_rate)]
    if len(instance.humans) > 1:
        after = {row.route: row.share for row in found.routes}
        before: Sequence[float | None] = [None] * len(instance.humans)
        if (person := deciders(instance)) is not None:
            loads = np.bincount(person, instance.weight, len(instance.humans))
            before = (loads / loads.sum()).tolist()
        for name, load in zip(instance.humans, before, strict=True):
            if load or after[name]:
                shifts.append(Shift(shown(name), load, after[name]))
    return shifts


def worth_by_group(column: str, groups: Sequence[GroupRow], outcome: Outcome) -> Table:
    """A row per group, with each figure under the humans and then under the team."""
    if column == outcome.label:
        return label_table(groups, outcome, PER)

    def moved(before: str | None, after: str) -> str:
        return after if before is None else f"{before} → {after}"

    rows = []
    for row in groups:
        rates = [
            moved(None if before is None else percent_text(before), percent_text(after))
            for _, before, after in action_shifts(row)
        ]
        team, human, change = group_values(row, outcome, PER)
        start = [f"{shown(column)}: {group_name(row)}", f"{row.cases:,}"]
        start.append(percent_text(row.deferral_rate))
        rows.append([*start, *rates, moved(human, team), change])
    actions = [shift.name for shift in action_shifts(groups[0])]
    return Table(["Group", "Cases", "Kept by humans", *actions, "Outcome", "Change"], rows)


def next_steps(
    standing: Standing, found: Evaluation, pilot: PilotSize | None, groups: Groups
) -> Iterator[str]:
    """`found` is the team on the cases that the page describes."""
    if harmed := [name for name, rows in groups.items() if any(row.worse_off for row in rows)]:
        yield (
            "Decide whether the loss for those who are worse off is acceptable. If not, "
            f"`lcp-mip fit --no-harm {shlex.quote(harmed[0])}` finds rules that leave no such "
            "group worse off in the log."
        )
    yield advice(standing)
    if sentence := pilot_sentence(standing, pilot):
        yield sentence
    yield from _checks(found)


def _checks(found: Evaluation) -> Iterator[str]:
    """The limits that are missed, and the staff who get far more to do."""
    if missed := [shown(use.measure or use.name) for use in found.uses if not use.met]:
        yield f"Look into the limits that are missed ({'; '.join(missed)})."
    busier = [s for s in load_shifts(found)[1:] if s.before and s.after > 1.5 * s.before]
    if busier:
        name, before, after = max(busier, key=lambda shift: shift.after)
        yield (
            f"Check the workload: {name} would get {share_text(after)} of all cases, up from "
            f"{share_text(before)}. `--capacity` sets a limit."
        )
