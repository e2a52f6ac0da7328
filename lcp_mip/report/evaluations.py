"""An evaluation as text. The page shows the same sentences."""

from collections.abc import Iterator

from lcp_mip.core.names import counted
from lcp_mip.core.record import record_of
from lcp_mip.report import verdict
from lcp_mip.report.layout import (
    Table,
    notes_text,
    paragraph,
    paragraphs,
    shown,
    spaced,
    titled_table,
)
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.results import uses_text
from lcp_mip.report.rules import TITLES, is_unused, rules_of
from lcp_mip.report.standing import Standing
from lcp_mip.report.tables import group_table, leaf_table, route_table
from lcp_mip.validation.evaluation import Evaluation
from lcp_mip.validation.intervals import MIN_UNITS, Estimate


def evaluation_text(evaluation: Evaluation) -> str:
    standing = Standing.of(evaluation)
    outcome, hidden, cases = standing.outcome, standing.hidden, counted(evaluation.cases, "case")
    if evaluation.in_sample:
        cases += ", in-sample"
    routes = "Who gets which cases, and the value of those cases"
    if evaluation.best_human and len(evaluation.instance.humans) > 1:
        routes += f" (on the AI's cases, the human is {shown(evaluation.best_human)})"
    answer = [verdict.verdict(evaluation), *verdict.qualifications(evaluation)]
    blocks = [
        paragraphs([hidden.sentence if hidden.detected else "", *answer]),
        titled_table(f"{outcome.title} on {cases}, with 95% intervals", standing.table()),
        paragraph(verdict.cost_sentence(standing)),
        titled_table(routes, route_table(evaluation.routes, outcome)),
    ]
    blocks += [titled_table(*entry) for entry in leaf_tables(evaluation, outcome).items()]
    for column, groups in evaluation.groups.items():
        blocks.append(titled_table(f"By {shown(column)}", group_table(column, groups, outcome)))
    if evaluation.uses or evaluation.unchecked:
        uses = uses_text(evaluation.uses)
        lines = ["Constraints", uses, *(f"  {reason}" for reason in evaluation.unchecked)]
        blocks.append("\n".join(filter(None, lines)))
    notes = [*cautions(evaluation), *overlap_notes(evaluation), *evaluation.notes]
    if hidden.strength > 1 and not hidden.detected:
        notes.insert(0, verdict.assumption(standing))
    return spaced([*blocks, notes_text(notes)])


def leaf_tables(evaluation: Evaluation, outcome: Outcome) -> dict[str, Table]:
    """The leaves of each rule that is in use, by the rule's title."""
    team = evaluation.team
    return {
        TITLES[role]: leaf_table(evaluation, role, rule, outcome)
        for role, rule in rules_of(team)
        if role in evaluation.leaves and not is_unused(role, team)
    }


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """What the figures can be trusted for."""
    if evaluation.edited:
        yield "This team was edited by hand, so it is not the one that was proved optimal."
    if evaluation.model_scores:
        yield "These are DM scores, a model's bare predictions, so they get no interval."
    elif evaluation.low is None:
        yield f"An interval needs at least {MIN_UNITS} effective cases, or clusters if any."
    elif any(value.low is None for value in _values_of_parts(evaluation)):
        yield (
            f"A leaf or group needs {MIN_UNITS} cases that took the AI's action, or clusters if "
            "any, for an interval. A value without one is little more than a guess."
        )
    if evaluation.in_sample:
        yield (
            "In-sample values and intervals flatter the team. For its value on new cases, give a "
            "later log, or see what `lcp-mip fit` said."
        )
    elif evaluation.design == "log":
        yield "The intervals hold only if these cases played no part in choosing the team."
    elif evaluation.design == "pilot" and len(evaluation.team.humans) > 1:
        yield "A pilot tests the AI's cases, not which human should get the others."
    own, scored = record_of(evaluation.team), record_of(evaluation.instance)
    allowed_for = own.hidden_test.strength > evaluation.hidden == 1
    if allowed_for and evaluation.design == "log" and scored.hidden_test.possible:
        yield (
            "The team was chosen for humans who see more than the log records, but these scores "
            "assume that they do not. Give the log itself to allow for it."
        )
    yield from verdict.current_cautions(Standing.of(evaluation))


def _values_of_parts(evaluation: Evaluation) -> Iterator[Estimate]:
    yield from (row.value for rows in evaluation.leaves.values() for row in rows if row.value)
    yield from (row.team for rows in evaluation.groups.values() for row in rows)


def overlap_notes(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.gated_cases:
        exceptions = (
            "The instance has no 'case:action' column to count exceptions by."
            if evaluation.gate_exceptions is None
            else f"In {evaluation.gate_exceptions:,} of them the log shows another action."
        )
        gated = counted(evaluation.gated_cases, "case")
        yield f"The gate keeps the usual action in {gated}. {exceptions}"
    if evaluation.pessimistic_cases:
        yield (
            f"In {counted(evaluation.pessimistic_cases, 'case')} the AI takes an action on which "
            "the log has no evidence; it is scored as the worst outcome on record."
        )
