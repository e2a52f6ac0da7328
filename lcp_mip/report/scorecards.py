"""A scorecard as a table to add up by hand, and the policy that takes its highest total."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lcp_mip.core.rules import Leaf, Rule, paths
from lcp_mip.core.scorecard import CardLine, LeadAtMost, Scorecard, Winner
from lcp_mip.core.team import Team
from lcp_mip.report.conditions import (
    condition_text,
    has_one_total,
    line_text,
    option_names,
    total_name,
)
from lcp_mip.report.layout import WIDTH, Table, paragraph, shown, table_text

_LEAST_LABEL = 40  # characters that the columns of points leave to a line's words
LONG_CARD, _EXCERPT = 40, 15  # lines: the most that a summary shows whole, and else its excerpt


def card_title(card: Scorecard, team: Team) -> str:
    name = f"{card.role.capitalize()} scorecard" if len(team.scorecards) > 1 else "Scorecard"
    first, second, *_ = option_names(card, team)
    if not has_one_total(card):
        by_lead = any(_reads_a_lead(rule, card) for rule in team.rules.values())
        lead = "; a column's lead is its total less the highest other"
        return f"{name} (add up each column{lead * by_lead})"
    if card.role == "policy":
        first, second = f"action {first}", f"action {second}"
    return f"{name} (add up the points; a high total favours {second}, a low one {first})"


def card_tables(card: Scorecard, team: Team) -> list[Table]:
    """The starting points and the lines. Columns that do not fit a page go on in another table."""
    first, names = (1, ["Points"]) if has_one_total(card) else (0, option_names(card, team))
    rows = [["Start with", *map(str, card.start[first:])]]
    rows += [[line_text(line, team), *map(_signed, line.points[first:])] for line in card.lines]
    return list(_parts(Table(["Line", *names], rows)))


def card_text(card: Scorecard, team: Team) -> str:
    tables = "\n\n".join(map(_fitted, card_tables(card, team)))
    return f"{paragraph(card_title(card, team))}\n{tables}"


def card_excerpt(card: Scorecard, team: Team) -> str:
    """As `card_text`, but of a long scorecard only the lines that move the totals most."""
    if len(card.lines) <= LONG_CARD:
        return card_text(card, team)
    strongest = set(sorted(card.lines, key=_sway, reverse=True)[:_EXCERPT])
    short = replace(card, lines=tuple(line for line in card.lines if line in strongest))
    tables = "\n\n".join(map(_fitted, card_tables(short, team)))
    rest = f"  and {len(card.lines) - len(short.lines):,} lines that count less; --verbose has all"
    return f"{paragraph(card_title(card, team))}\n{tables}\n{rest}"


def _sway(line: CardLine) -> float:
    """Roughly how far the line moves a lead from its mean."""
    mean = line.most / 2 if line.mean is None else line.mean
    return (max(line.points) - min(line.points)) * mean * (1 - mean / line.most)


def choices(rule: Winner, team: Team) -> list[tuple[list[str], tuple[int, ...]]]:
    """The actions that compete, with the condition under which they do, if there is one."""
    if rule.cutoff is None:
        return [([], rule.among)]
    action, threshold, instead = rule.cutoff
    test = LeadAtMost(rule.card, action, threshold)
    sides = (True, instead), (False, rule.among)
    return [([condition_text(test, team, holds)], among) for holds, among in sides]


def winner_lines(rule: Winner, team: Team) -> Iterator[str]:
    """How the policy picks among the `contenders`."""
    for conditions, among in choices(rule, team):
        head = f"if {conditions[0]}: " if conditions else ""
        if len(among) == 1:
            yield f"{head}action {shown(team.actions[among[0]])}"
        else:
            yield f"{head}the action with {contest_text(rule, among, team)}"
    yield "in a tie, the action named first"


def contenders(rule: Winner) -> list[Leaf]:
    possible = {*rule.among, *(rule.cutoff.instead if rule.cutoff else ())}
    return [rule.leaves[action] for action in sorted(possible)]


def contest_text(rule: Winner, among: Sequence[int], team: Team) -> str:
    """What the winner has. Actions that are out of their order are named, since ties go by it."""
    names, highest = option_names(rule.card, team), f"the highest {total_name(rule.card, team)}"
    absent = [name for action, name in enumerate(names) if action not in among]
    if list(among) != sorted(among) or len(absent) > 1:
        return f"{highest} of {', '.join(names[action] for action in among)}"
    return f"{highest}, leaving out {absent[0]}" if absent else highest


def _reads_a_lead(rule: Rule, card: Scorecard) -> bool:
    if isinstance(rule, Winner):
        return rule.card == card and rule.cutoff is not None
    tests = [test for path in paths(rule) for test, _ in path]
    return any(isinstance(t, LeadAtMost) and t.card == card and t.option is not None for t in tests)


def _signed(points: int) -> str:
    return f"{points:+}" if points else "0"


def _widths(table: Table) -> list[int]:
    """Of the columns of points, each with the gap before it."""
    return [2 + max(map(len, cells)) for cells in zip(table.header, *table.rows, strict=True)][1:]


def _parts(table: Table) -> Iterator[Table]:
    groups: list[list[int]] = []
    room = 0
    for column, width in enumerate(_widths(table), 1):
        if width > room:
            groups.append([0])
            room = WIDTH - 2 - _LEAST_LABEL
        groups[-1].append(column)
        room -= width
    for group in groups:
        header, start, *lines = ([row[k] for k in group] for row in (table.header, *table.rows))
        yield Table(header, [start, *(row for row in lines if set(row[1:]) != {"0"})])


def _fitted(table: Table) -> str:
    width = max(_LEAST_LABEL, WIDTH - 2 - sum(_widths(table)))
    wrapper = textwrap.TextWrapper(width, subsequent_indent="  ", break_on_hyphens=False)
    rows = [[wrapper.fill(words), *points] for words, *points in table.rows]
    return table_text(Table(table.header, rows), "  ", width)
