"""A frontier as text."""

from collections.abc import Iterator

from lcp_mip.report.layout import Table, facts_text, notes_text, spaced, table_text
from lcp_mip.report.numbers import (
    ABSENT,
    estimate_text,
    gain_text,
    number_text,
    rounded,
    share_text,
)
from lcp_mip.report.results import class_text, humans_label, status_text
from lcp_mip.validation.frontier import Frontier, Point


def frontier_text(frontier: Frontier) -> str:
    if not frontier.points:
        return "The run was stopped while the log was being scored, so there is no frontier."
    blocks = [
        table_text(frontier_table(frontier)),
        facts_text(_facts(frontier)),
        notes_text(_notes(frontier)),
    ]
    return spaced(blocks)


def frontier_table(frontier: Frontier) -> Table:
    held = frontier.reference is not None
    unproved = any(point.result.status != "optimal" for point in frontier.points)
    header = ["Budget", "In-sample", "Deferred"]
    if held:
        reference = _budget_text(frontier.reference or 0.0)
        header += ["Held-out", "Deferred", f"Gain over budget {reference}"]

    def row(point: Point) -> list[str]:
        result = point.result
        cells = [_budget_text(point.budget), ABSENT, share_text(result.deferral_rate)]
        if result.value is not None:
            cells[1] = rounded(result.value, 5)
        if held:
            rate = share_text(point.heldout_deferral_rate)
            cells += [estimate_text(point.heldout), rate, gain_text(point.gain)]
        gap = f", gap {rounded(result.gap, 3)}" if result.gap else ""
        return cells + [result.status.replace("_", " ") + gap] * unproved

    return Table(header + ["Status"] * unproved, list(map(row, frontier.points)), labels=0)


def rival_name(frontier: Frontier) -> str:
    return humans_label(next((p.result.team for p in frontier.points if p.result.team), None))


def _budget_text(budget: float) -> str:
    return f"{100 * budget:g}%"


def _facts(frontier: Frontier) -> Iterator[tuple[str, str]]:
    last = frontier.points[-1].result
    if all(point.result.status == "optimal" for point in frontier.points):
        yield "Status", f"each budget {status_text(last)}"
        most = next(p for p in frontier.points if p.result.objective == last.objective)
        if most is not frontier.points[-1]:
            yield "Enough", f"in-sample, no budget above {_budget_text(most.budget)} adds anything"
    yield "Class", class_text(last)
    held = f", {frontier.heldout_cases:,} of them held out in turn," * bool(frontier.heldout_cases)
    yield "Cases", f"{last.cases:,}{held} in {frontier.seconds:.2f} s"
    if last.human_value is not None:
        held = f", {estimate_text(frontier.human)} held-out" if frontier.human else ""
        yield rival_name(frontier), f"{number_text(last.human_value)} in-sample{held}"


def _notes(frontier: Frontier) -> Iterator[str]:
    if frontier.reference is None:
        yield "In-sample values flatter the teams: expect less on new cases."
    else:
        yield (
            "In-sample values flatter the teams; choose a budget by the held-out gain. Each fold "
            "is valued with teams chosen on earlier folds only, which can overrun a budget on it. "
            "Each 95% interval holds alone: the best of the held-out values is itself too high."
        )
        if any(point.result.team and not point.heldout for point in frontier.points):
            yield "A budget has no held-out value where some fold found no feasible team for it."
    if frontier.approximate:
        yield (
            "The held-out values are approximate, since an instance's scores cannot be refitted "
            "per fold. Give the log to avoid that."
        )
    results = [point.result for point in frontier.points]
    if conflicts := [result.conflict for result in results if result.conflict]:
        yield f"At the largest infeasible budget, this cannot hold: {', '.join(conflicts[-1])}."
    yield from frontier.notes
    largest = _budget_text(frontier.points[-1].budget)
    yield from (f"{note} (At budget {largest}.)" for note in results[-1].notes)
