"""A team's alternatives, as tables and sentences for the terminal and the page."""

from collections import defaultdict
from collections.abc import Iterator

from lcp_mip.core.names import counted, listing
from lcp_mip.core.result import Alternative, Result
from lcp_mip.report.layout import Table, paragraphs, shown, titled_table
from lcp_mip.report.numbers import ABSENT, decimals_for, estimate_text, share_text
from lcp_mip.report.outcome import PER, Outcome
from lcp_mip.validation.intervals import Estimate

_SUBSTITUTES = 3  # the most new columns that a row names
_WITHOUT_TEAM = {
    "required": "cannot be left out",
    "infeasible": "no team meets the limits",
    "time_limit": "no team in time",
    "interrupted": "interrupted",
}


def alternatives_text(result: Result, most: int | None = None) -> str:
    """The table and its sentences. Past the `most` largest losses, one row sums up the others."""
    if result.alternatives is None:
        return ""
    if not result.alternatives:
        return "The team reads no column, so there is no alternative to find."
    outcome, rows, others = Outcome.of(result.team), list[list[str]](), list[list[str]]()
    for column, found in result.alternatives.items():
        instead = _substitutes(found, result) if found.team else f"({_WITHOUT_TEAM[found.status]})"
        value, loss = _amount(outcome.signed(found.value), result), _loss(found, result)
        row = [shown(column), instead or "nothing new", value, loss, share_text(found.agreement)]
        (rows if found.team else others).append(row)
    if most is not None and len(left := rows[most:]) > 1:
        rows[most:] = [[f"({len(left):,} more)", "", "", f"at most {left[0][3]}", ""]]
    own = ["(the team itself)", "", _amount(outcome.signed(result.value), result), "", ""]
    header = ["Without", "Reads instead", "Value", "Loss", "Decided alike"]
    title = f"The best team without each column, in-sample ({outcome.direction})"
    table = titled_table(title, Table(header, [own, *rows, *others], labels=2))
    return f"{table}\n{paragraphs(alternatives_sentences(result))}"


def losses_table(result: Result) -> Table:
    """For the page, in few enough columns to stay a table on a phone."""
    rows = []
    for column, found in (result.alternatives or {}).items():
        if found.team is None:
            remark = f"\n({_WITHOUT_TEAM[found.status]})"
        else:
            remark = f"\n(reads {new} instead)" if (new := _substitutes(found, result)) else ""
        rows.append(
            [shown(column) + remark, _loss(found, result, PER), share_text(found.agreement)]
        )
    return Table(["Without", "Loss", "Decided alike"], rows)


def alternatives_sentences(result: Result) -> Iterator[str]:
    """What is proved, what was cut short, and each alternative's notes."""
    alternatives = result.alternatives or {}
    stopped = sum(found.stopped for found in alternatives.values())
    if ended := [found for found in alternatives.values() if found.team and not found.stopped]:
        each = "Each settled alternative" if stopped else "Each alternative"
        yield f"{each} {_proof(result, ended)}"
    if any(_loss(found, result).startswith("-") for found in ended):
        yield "Where a loss is negative, the alternative does better on these cases than the team."
    if stopped:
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
    if result.by_points:
        return "has newly learned points, which are not proved best, so the losses are rough."
    if any(found.status == "heuristic" for found in ended):
        return "was found as the team was, and is not proved best, so the losses are rough."
    return "is proved the best of the team's class without that column. A small loss may be chance."


def _loss(found: Alternative, result: Result, cases: int = 1) -> str:
    loss = _amount(found.loss, result, cases)
    return f"{loss} (so far)" if found.team and found.stopped else loss


def _amount(figure: float | None, result: Result, cases: int = 1) -> str:
    """A total over so many cases, with the decimals that the result's values need."""
    if figure is None:
        return ABSENT
    values = result.value, *(found.value for found in (result.alternatives or {}).values())
    decimals = decimals_for(Estimate(cases * value) for value in values if value is not None)
    return estimate_text(Estimate(cases * figure), decimals=decimals)


def _substitutes(found: Alternative, result: Result) -> str:
    """The columns that it reads, and the first team does not."""
    assert found.team and result.alternatives
    new = [shown(each.name) for each in found.team.features if each.name not in result.alternatives]
    more = f" and {len(new) - _SUBSTITUTES:,} more" if new[_SUBSTITUTES:] else ""
    return ", ".join(new[:_SUBSTITUTES]) + more
