"""A team's alternatives, as a table and sentences for the terminal and the page."""

from collections import defaultdict
from collections.abc import Iterator

from lcp_mip.core.names import counted, listing
from lcp_mip.core.result import Alternative, Result
from lcp_mip.core.team import Team
from lcp_mip.report.layout import Table, paragraphs, shown, titled_table
from lcp_mip.report.numbers import ABSENT, decimals_for, estimate_text, share_text
from lcp_mip.report.outcome import Outcome
from lcp_mip.validation.intervals import Estimate

_SUBSTITUTES = 3  # that are named in a row
_WITHOUT_TEAM = {
    "required": "(cannot be left out)",
    "infeasible": "(no team meets the limits)",
    "time_limit": "(no team in time)",
    "interrupted": "(interrupted)",
}


def alternatives_text(result: Result, most: int | None = None) -> str:
    """With rows for at `most` so many of the alternatives that have a team."""
    if not result.alternatives:
        return "" if result.alternatives is None else no_alternatives_sentence()
    outcome = Outcome.of(result.team)
    title = f"The best team without each column, in-sample ({outcome.direction})"
    table = titled_table(title, alternatives_table(result, outcome, most=most))
    return f"{table}\n{paragraphs(alternatives_sentences(result))}"


def no_alternatives_sentence() -> str:
    return "The team reads no column, so there is no alternative to find."


def alternatives_table(
    result: Result, outcome: Outcome, cases: int = 1, most: int | None = None
) -> Table:
    """The values and losses are totals over so many `cases`."""
    team, alternatives = result.team, result.alternatives or {}
    assert team and result.value is not None
    values = [result.value, *(each.value for each in alternatives.values() if each.value)]
    decimals = decimals_for(Estimate(cases * value) for value in values)

    def amount(figure: float) -> str:
        return estimate_text(Estimate(cases * figure), decimals=decimals)

    rows, others = [["(the team itself)", "", amount(outcome.signed(result.value)), "", ""]], []
    for column, found in alternatives.items():
        if found.team is None or found.value is None or found.loss is None:
            others.append([shown(column), _WITHOUT_TEAM[found.status], *[ABSENT] * 3])
            continue
        loss = amount(found.loss) + (" (so far)" if found.stopped else "")
        figures = amount(outcome.signed(found.value)), loss, share_text(found.agreement)
        rows.append([shown(column), _substitutes(found.team, team), *figures])
    if most is not None and len(left := rows[1 + most :]) > 1:
        rows[1 + most :] = [[f"({len(left):,} more)", "", "", f"at most {left[0][3]}", ""]]
    header = ["Without", "Reads instead", "Value", "Loss", "Decided alike"]
    return Table(header, rows + others, labels=2)


def alternatives_sentences(result: Result) -> Iterator[str]:
    """What is proved, what was cut short, and each alternative's notes."""
    alternatives = result.alternatives or {}
    ended = [each for each in alternatives.values() if each.team and not each.stopped]
    if ended:
        yield f"{_proof(result, ended)} A small loss may be chance."
    if any(each.loss and each.loss < -1e-9 * abs(each.value or 0) for each in ended):
        yield "Where a loss is negative, the alternative earns more on these cases than the team."
    if stopped := sum(each.stopped for each in alternatives.values()):
        yield (
            f"The run stopped before {counted(stopped, 'alternative was', 'alternatives were')} "
            "settled; a longer one may find better."
        )
    columns = defaultdict(list)
    for column, found in alternatives.items():
        for note in found.notes:
            columns[note].append(column)
    yield from (f"On {listing(names)}: {note}" for note, names in columns.items())


def _proof(result: Result, ended: list[Alternative]) -> str:
    each = "Each" if not any(a.stopped for a in (result.alternatives or {}).values()) else ""
    each = each or "Each that was settled"
    if result.by_points:
        return f"{each} has points that were learned again, and are not proved best."
    if any(found.status == "heuristic" for found in ended):
        return f"{each} was found in the same way as the team, and is not proved best."
    return f"{each} is proved best in the class, among the teams that do not read the column."


def _substitutes(alternative: Team, team: Team) -> str:
    read = {feature.name for feature in team.features}
    new = [shown(feature.name) for feature in alternative.features if feature.name not in read]
    more = f" and {len(new) - _SUBSTITUTES:,} more" if new[_SUBSTITUTES:] else ""
    return ", ".join(new[:_SUBSTITUTES]) + more or "nothing new"
