"""A frontier as text."""

from collections.abc import Iterator
from textwrap import indent

from lcp_mip.core.team import Team
from lcp_mip.report.layout import Table, facts_text, notes_text, shown, spaced, table_text
from lcp_mip.report.numbers import (
    ABSENT,
    estimate_text,
    gain_text,
    number_text,
    rounded,
    share_text,
)
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.results import class_text, humans_label, status_text
from lcp_mip.report.rules import team_text
from lcp_mip.validation.frontier import Frontier, Point
from lcp_mip.validation.intervals import Estimate


def frontier_text(frontier: Frontier) -> str:
    if not frontier.points:
        return "The run was stopped while the log was being scored, so there is no frontier."
    blocks = [
        table_text(frontier_table(frontier)),
        *(_changing_teams(frontier) if frontier.vary.option == "hidden" else ()),
        facts_text(_facts(frontier)),
        notes_text(_notes(frontier)),
    ]
    return spaced(blocks)


def frontier_table(frontier: Frontier) -> Table:
    points, axis = frontier.points, frontier.vary
    results, outcome = [point.result for point in points], outcome_of(frontier)
    values = [outcome.signed(result.value) for result in results]
    first = {"max-deferral": "Budget", "max-share": "Cap", "hidden": "Strength"}[axis.option]
    columns = [
        (first, [budget_text(frontier, point.budget) for point in points]),
        ("In-sample", [ABSENT if value is None else rounded(value, 5) for value in values]),
        ("Deferred", [share_text(result.deferral_rate) for result in results]),
    ]
    if axis.action:  # the cap is the first of a result's uses
        used = [share_text(result.uses[0].used if result.uses else None) for result in results]
        columns.insert(1, (f"Given {shown(axis.action)}", used))
    if frontier.reference is not None:
        title, gains = leading_gains(frontier)
        columns += [
            ("Held-out", [estimate_text(p.heldout and outcome.level(p.heldout)) for p in points]),
            ("Deferred", [share_text(point.heldout_deferral_rate) for point in points]),
            (title, [gain_text(gain) for gain in gains]),
        ]
    if any(result.status != "optimal" for result in results):
        columns.append(("Status", [_status_text(point) for point in points]))
    header, cells = zip(*columns, strict=True)
    return Table(header, list(zip(*cells, strict=True)), labels=0)


def leading_gains(frontier: Frontier) -> tuple[str, list[Estimate | None]]:
    """The held-out gain to choose by, with its title.

    A deferral budget asks what more reviewers add; the others ask what the team adds to today.
    """
    if frontier.vary.option != "max-deferral" and frontier.human:
        rival = rival_name(frontier).removesuffix(" alone").removesuffix(" as logged").lower()
        return f"Gain over {rival}", [point.gain_over_human for point in frontier.points]
    reference = budget_text(frontier, frontier.reference or 0.0)
    return f"Gain over budget {reference}", [point.gain for point in frontier.points]


def rival_name(frontier: Frontier) -> str:
    return "Humans as logged" if frontier.dealt else humans_label(_any_team(frontier))


def outcome_of(frontier: Frontier) -> Outcome:
    return Outcome.of(_any_team(frontier))


def budget_text(frontier: Frontier, budget: float) -> str:
    return f"{budget:g}" if frontier.vary.option == "hidden" else f"{100 * budget:g}%"


def _any_team(frontier: Frontier) -> Team | None:
    return next((point.result.team for point in frontier.points if point.result.team), None)


def _status_text(point: Point) -> str:
    status, gap = point.result.status.replace("_", " "), point.result.gap
    return f"{status}, gap {rounded(gap, 3)}" if gap else status


def _changing_teams(frontier: Frontier) -> Iterator[str]:
    """The team at each strength at which the rules change."""
    previous = None
    for point in frontier.points:
        if team := point.result.team:
            if (team.router, team.policy) != previous:
                yield f"At strength {point.budget:g}\n{indent(team_text(team), '  ')}"
            previous = team.router, team.policy


def _facts(frontier: Frontier) -> Iterator[tuple[str, str]]:
    last, outcome = frontier.points[-1].result, outcome_of(frontier)
    yield "Values", f"{outcome.mean} ({outcome.direction}); a positive gain is always good"
    if all(point.result.status == "optimal" for point in frontier.points):
        yield "Status", f"each budget {status_text(last)}"
        most = next(p for p in frontier.points if p.result.objective == last.objective)
        if most is not frontier.points[-1] and frontier.vary.option != "hidden":
            enough = budget_text(frontier, most.budget)
            yield "Enough", f"in-sample, no budget above {enough} adds anything"
    yield "Class", class_text(last)
    count = frontier.heldout_cases
    held = f", {count:,} of them held out in turn," if count else ""
    yield "Cases", f"{last.cases:,}{held} in {frontier.seconds:.2f} s"
    if last.human_value is not None:
        in_sample = f"{number_text(outcome.signed(last.human_value))} in-sample"
        yield humans_label(_any_team(frontier)), in_sample
    if frontier.human:
        yield rival_name(frontier), f"{estimate_text(outcome.level(frontier.human))} held-out"


def _notes(frontier: Frontier) -> Iterator[str]:
    if frontier.vary.option == "hidden":
        yield (
            "At strength L, something unrecorded may change the odds of an action up to L-fold. "
            "Each row's team is chosen and valued for the worst such case. Choose L by what people "
            "might see, never by the gain."
        )
    if frontier.reference is None:
        yield "In-sample values flatter the teams: expect worse on new cases."
    else:
        yield (
            "In-sample values flatter the teams; judge them by the held-out gain. Each fold is "
            "valued with teams chosen on earlier folds only, which can overrun a limit on it. "
            "Each 95% interval holds alone: the best of the held-out values is itself too good."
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
    largest = budget_text(frontier, frontier.points[-1].budget)
    yield from (f"{note} (At budget {largest}.)" for note in results[-1].notes)
