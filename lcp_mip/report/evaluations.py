"""An evaluation as text. The HTML report shows the same tables."""

from collections.abc import Iterator, Sequence

from lcp_mip.core.constraints import Use
from lcp_mip.core.names import counted
from lcp_mip.core.rules import Rule, leaves
from lcp_mip.report.layout import Table, facts_text, notes_text, shown, table_text
from lcp_mip.report.numbers import ABSENT, estimate_text, gain_text, number_text, share_text
from lcp_mip.report.results import uses_text
from lcp_mip.report.rules import TITLES, Role, label_text, leaf_conditions, rules_of
from lcp_mip.validation.evaluation import Evaluation, RouteRow
from lcp_mip.validation.intervals import MIN_UNITS, Estimate


def evaluation_text(evaluation: Evaluation) -> str:
    blocks = [
        facts_text(_facts(evaluation)),
        "Who gets which cases, and what each would earn on them\n"
        + table_text(route_table(evaluation.routes), "  "),
    ]
    for role, rule in rules_of(evaluation.team):
        if role in evaluation.leaves:
            blocks.append(f"{TITLES[role]}\n{table_text(leaf_table(evaluation, role, rule), '  ')}")
    if evaluation.uses or evaluation.unchecked:
        uses = uses_text(evaluation.uses)
        lines = ["Constraints", uses, *(f"  {reason}" for reason in evaluation.unchecked)]
        blocks.append("\n".join(filter(None, lines)))
    return "\n\n".join([*blocks, notes_text([*_cautions(evaluation), *overlap_notes(evaluation)])])


def route_name(route: str) -> str:
    return {"ai": "the AI", "human": "a human", "fixed": "the gate"}.get(route, shown(route))


def route_table(routes: Sequence[RouteRow]) -> Table:
    gated = any(row.route == "fixed" for row in routes)
    columns = {"ai": "AI or kept action" if gated else "AI's reward"}
    if any(row.human is not None for row in routes):
        columns = {"human": "Human's reward", **columns}
    if any(row.cost for row in routes):
        columns["cost"] = "Cost of deferring"
    rows = [
        [route_name(row.route), f"{row.cases:,}", share_text(row.share)]
        + [number_text(getattr(row, column)) for column in columns]
        for row in routes
        if row.cases or row.route in ("ai", "human")  # a long staff list would bury the others
    ]
    return Table(["Decided by", "Cases", "Share", *columns.values()], rows)


def leaf_table(evaluation: Evaluation, role: Role, rule: Rule) -> Table:
    team = evaluation.team
    rows = [
        [_conjunction(conditions), label_text(leaf, role, team)]
        + [f"{row.cases:,}", share_text(row.share), estimate_text(row.value)]
        + [gain_text(row.gain_over_human)] * bool(evaluation.human)
        for conditions, leaf, row in zip(
            leaf_conditions(rule, team), leaves(rule), evaluation.leaves[role], strict=True
        )
    ]
    gain = [f"Gain over {_rival(evaluation) or 'humans'}"] * bool(evaluation.human)
    return Table(["Where", "Then", "Cases", "Share", "Value", *gain], rows, labels=2)


def uses_table(own: Sequence[Use], heldout: Sequence[Use]) -> Table:
    """Each constraint in words, with its use in-sample and on any held-out cases."""
    later = {use.name: use for use in heldout}
    rows = [_use_row(use, *([later.get(use.name)] if later else [])) for use in own]
    return Table(["Constraint", "Limit", "In the log", *["Held-out"] * bool(later)], rows)


def _use_row(own: Use, *later: Use | None) -> list[str]:
    text = share_text if own.of_cases else number_text
    ends = (("at least", own.at_least), ("at most", own.at_most))
    return [
        shown(own.measure or own.name),
        ", ".join(f"{side} {text(end)}" for side, end in ends if end is not None),
        *(text(use.used) + " (missed)" * (not use.met) if use else ABSENT for use in (own, *later)),
    ]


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
            "the log has no evidence; it is scored as the worst reward on record."
        )


def _conjunction(conditions: Sequence[str]) -> str:
    if len(conditions) > 1:
        conditions = [f"({text})" if text.endswith(" or missing") else text for text in conditions]
    return " and ".join(conditions) or "always"


def _rival(evaluation: Evaluation) -> str | None:
    """The person whom the team is compared with; None for a pooled staff."""
    pooled = len(evaluation.team.humans) <= 1 and evaluation.best_human == "all"
    return None if pooled else shown(str(evaluation.best_human))


def _facts(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    label = " in-sample" * evaluation.in_sample
    value = Estimate(evaluation.value, evaluation.low, evaluation.high)
    yield "Team's value", estimate_text(value) + label
    if evaluation.human is not None:
        rival = _rival(evaluation)
        who = f"Best human alone ({rival})" if rival else "Humans alone"
        yield who, estimate_text(evaluation.human)
        yield "Team's gain", estimate_text(evaluation.gain_over_human, signed=True) + label
    if evaluation.saved_cost:
        yield "  from outcomes", gain_text(evaluation.gain_in_outcomes)
        yield "  from saved cost", number_text(evaluation.saved_cost)
    yield "Deferral rate", f"{evaluation.deferral_rate:.1%} of {counted(evaluation.cases, 'case')}"


def _cautions(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.model_scores:
        yield "These are DM scores, a model's bare predictions, so they get no interval."
    elif evaluation.low is None:
        yield f"An interval needs at least {MIN_UNITS} effective cases, or clusters if any."
    if evaluation.in_sample:
        yield (
            "These very cases chose the team, so its values are in-sample: they and their 95% "
            "intervals are too high. For a held-out value, use new cases or `lcp-mip fit`."
        )
    else:
        yield (
            "The values and their 95% intervals hold only if these cases played no part in "
            "choosing the team."
        )
