"""An evaluation as text. The page shows the same sentences."""

from collections.abc import Iterator

from lcp_mip.core.names import counted
from lcp_mip.core.record import record_of
from lcp_mip.report.layout import (
    Table,
    notes_text,
    paragraph,
    paragraphs,
    shown,
    spaced,
    titled_table,
)
from lcp_mip.report.numbers import gain_text, number_text
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.results import uses_text
from lcp_mip.report.rules import TITLES, is_unused, rules_of
from lcp_mip.report.standing import Standing
from lcp_mip.report.tables import group_table, leaf_table, route_table
from lcp_mip.validation.current import CurrentRule
from lcp_mip.validation.evaluation import Evaluation
from lcp_mip.validation.intervals import MIN_UNITS


def evaluation_text(evaluation: Evaluation) -> str:
    standing = Standing.of_evaluation(evaluation)
    outcome, cases = standing.outcome, counted(evaluation.cases, "case")
    if evaluation.in_sample:
        cases += ", in-sample"
    routes = "Who gets which cases, and the value of those cases"
    if evaluation.best_human and len(evaluation.instance.humans) > 1:
        routes += f" (on the AI's cases, the human is {shown(evaluation.best_human)})"
    blocks = [
        paragraphs([hidden_sentence(evaluation), evaluation_verdict(evaluation)]),
        titled_table(f"{outcome.title} on {cases}, with 95% intervals", standing.table()),
        paragraph(cost_sentence(evaluation)),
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
    return spaced([*blocks, notes_text(notes)])


def hidden_sentence(evaluation: Evaluation) -> str:
    """That the humans see more than the log records, if this log or the team's own showed it."""
    if evaluation.design == "log":
        for hidden in (record_of(x).hidden_test for x in (evaluation.instance, evaluation.team)):
            if hidden.detected and hidden.strength == evaluation.hidden:
                return hidden.sentence
    return ""


def leaf_tables(evaluation: Evaluation, outcome: Outcome) -> dict[str, Table]:
    """The leaves of each rule that is in use, by the rule's title."""
    team = evaluation.team
    return {
        TITLES[role]: leaf_table(evaluation, role, rule, outcome)
        for role, rule in rules_of(team)
        if role in evaluation.leaves and not is_unused(role, team)
    }


def evaluation_verdict(evaluation: Evaluation) -> str:
    """The answer in plain words, with the condition that it rests on."""
    if evaluation.design == "deployed":
        return (
            "This log was written after deployment, and has no audit. It shows how the team did, "
            "but not how the humans alone would have done: for that, use `predict --audit`."
        )
    gain = evaluation.overall.gain
    if gain is None:
        return "These cases have no humans to compare the team with."
    if evaluation.deferral_rate == 1 and gain.value == 0:
        return "The team leaves every one of these cases to the humans, so nothing changes."
    if evaluation.in_sample:
        return "These very cases chose the team, so they cannot show that it beats the humans."
    if evaluation.doubt:
        return evaluation.doubt
    source = "This pilot" if evaluation.design == "pilot" else "This log"
    outcome = Outcome.of(evaluation.team, evaluation.instance)
    if gain.low is None or gain.high is None:
        return f"{source} gives no interval, so it does not show a gain over the humans."
    figures = f"{outcome.change(gain.value)} (95% interval: {outcome.interval(gain)})"
    if gain.low <= 0 <= gain.high:
        return f"{source} does not show a gain over the humans: {figures} could be chance."
    finding = "beats the humans" if gain.low > 0 else "does worse than the humans"
    if evaluation.design == "pilot":
        return (
            f"In this pilot the team {finding}: {figures}. Cases went to the AI or to a human at "
            "random, so this assumes nothing about confounding."
        )
    if evaluation.hidden > 1:
        return f"In the worst case that was allowed for, the team {finding}: {figures}."
    if is_conditional(evaluation):
        figures += ", provided that the log records all that swayed the humans"
    return f"On these cases the team {finding}: {figures}."


def is_conditional(evaluation: Evaluation) -> bool:
    """Whether the figures need the log to record every confounder."""
    return evaluation.design == "log" and record_of(evaluation.instance).hidden_test.possible


def cost_sentence(evaluation: Evaluation) -> str:
    if not evaluation.saved_cost:
        return ""
    return (
        f"Of the gain over the humans, "
        f"{number_text(evaluation.saved_cost)} per case is saved cost and "
        f"{gain_text(evaluation.gain_in_outcomes)} is in outcomes."
    )


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """What the figures can be trusted for."""
    if evaluation.edited:
        yield "This team was edited by hand, so it is not the one that was proved optimal."
    if evaluation.model_scores:
        yield "These are DM scores, a model's bare predictions, so they get no interval."
    elif evaluation.low is None:
        yield f"An interval needs at least {MIN_UNITS} effective cases, or clusters if any."
    if evaluation.in_sample:
        yield (
            "In-sample values and intervals flatter the team. For its value on new cases, give a "
            "later log, or see what `lcp-mip fit` said."
        )
    elif evaluation.design == "log":
        yield "The intervals hold only if these cases played no part in choosing the team."
    elif evaluation.design == "pilot" and len(evaluation.team.humans) > 1:
        yield "A pilot tests the AI's cases, not which human should get the others."
    chosen_for = record_of(evaluation.team).hidden_test.strength
    if evaluation.hidden > 1 and not hidden_sentence(evaluation):
        yield (
            "The AI's figures are for the worst case in which the humans see something unrecorded "
            f"that changes the odds of their action up to {evaluation.hidden:.3g}-fold."
        )
    if chosen_for > evaluation.hidden == 1 and evaluation.design == "log":
        yield (
            "The team was chosen for humans who see more than the log records, but these scores "
            "assume that they do not. Give the log itself to allow for it."
        )
    yield from current_cautions(evaluation.current, evaluation.hidden)


def current_cautions(current: CurrentRule | None, hidden: float) -> Iterator[str]:
    if current and current.unsupported:
        yield (
            f"In {counted(current.unsupported, 'case')} the log has no evidence on the action of "
            "the rule in use, so that rule's value is partly a model's guess."
        )
    if current and hidden > 1:
        yield (
            "The rule in use is valued at its own worst case, so the team's gain over it is not a "
            "lower limit."
        )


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
