"""A team's rules in words, in the user's names and units."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from lcp_mip.core.features import date_of
from lcp_mip.core.names import counted
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    FromColumn,
    Highest,
    InSet,
    IsMissing,
    Leaf,
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
    leaves,
)
from lcp_mip.core.team import Team
from lcp_mip.report.layout import shown
from lcp_mip.report.numbers import rounded

Role = Literal["gate", "router", "policy"]
TITLES: dict[Role, str] = {
    "gate": "Gate (where humans always did one thing, it is kept)",
    "router": "Router (who decides)",
    "policy": "Policy (what the AI does)",
}
_ALIGNED = 72  # a longer line does not push the other lines' figures to the right
_DATED_DAYS = 100_000  # thresholds further from 1970 are beyond what a timestamp holds


def team_text(team: Team) -> str:
    lines: list[tuple[str, str]] = []
    for role, rule in rules_of(team):
        lines.append((TITLES[role], ""))
        lines.extend(("  " + text, note) for text, note in _lines(rule, role, team))
    width = max((len(text) for text, note in lines if note and len(text) <= _ALIGNED), default=0)
    text = "\n".join(f"{text:<{width}}   {note}".rstrip() for text, note in lines)
    valued = any(leaf.value is not None for _, rule in rules_of(team) for leaf in leaves(rule))
    return text + "\nA leaf's value is the mean reward of its cases, in-sample." * valued


def rules_of(team: Team) -> list[tuple[Role, Rule]]:
    """The team's rules in the order in which a case meets them."""
    rules: list[tuple[Role, Rule]] = [("router", team.router or Leaf(AI)), ("policy", team.policy)]
    return [("gate", team.gate), *rules] if team.gate else rules


def label_text(leaf: Leaf, role: Role, team: Team) -> str:
    """What happens to the cases of a leaf."""
    if role == "router":
        if leaf.label == AI:
            return "the AI decides"
        several = len(team.humans) > 1
        return f"{shown(team.humans[leaf.label]) if several else 'a human'} decides"
    if role == "gate" and leaf.label == OPEN:
        return "go to the router"
    return f"{'keep action' if role == 'gate' else 'action'} {shown(team.actions[leaf.label])}"


def leaf_note(leaf: Leaf) -> str:
    """The leaf's cases and in-sample value, as far as they are recorded."""
    parts = [] if leaf.cases is None else [counted(leaf.cases, "case")]
    if leaf.value is not None and math.isfinite(leaf.value):
        parts.append(f"value {rounded(leaf.value, 4)}")
    return ", ".join(parts)


def condition_text(test: Test, team: Team, holds: bool = True) -> str:
    """The test, or with `holds=False` its opposite, and where training's missing values go."""
    match test:
        case IsMissing(feature):
            return f"{shown(feature)} is {'' if holds else 'not '}missing"
        case SumAtMost(terms, threshold):
            return f"{sum_text(terms, team)} {'<=' if holds else '>'} {rounded(threshold)}"
        case Equals(feature, level, missing):
            relation = f"{'=' if holds else '!='} {shown(level)}"
        case InSet(feature, levels, missing):
            relation = f"{'in' if holds else 'not in'} {{{', '.join(map(shown, levels))}}}"
        case AtMost(feature, threshold, missing):
            relation = _comparison(_kind(feature, team), float(threshold), holds)
        case _:
            return f"{'' if holds else 'not '}{test}"
    return f"{shown(feature)} {relation}" + " or missing" * (
        missing == holds and _gaps(feature, team)
    )


def leaf_conditions(rule: Rule, team: Team) -> list[list[str]]:
    """For each leaf, in the order of `leaves`, the conditions that lead to it."""
    if isinstance(rule, Highest):
        return [[f"the score of {shown(name)} is highest"] for name in _choices(rule, team)]
    if isinstance(rule, FromColumn):
        return [[f"{shown(rule.feature)} = {shown(action)}"] for action in rule.actions]
    if isinstance(rule, Leaf):
        return [[]]
    return [
        [condition_text(rule.test, team, holds), *rest]
        for holds, branch in ((True, rule.yes), (False, rule.no))
        for rest in leaf_conditions(branch, team)
    ]


def sum_text(terms: Sequence[Term], team: Team, intercept: float = 0.0) -> str:
    """A weighted sum, rounded for reading. A condition in brackets counts 1 where it holds."""
    parts = [(intercept, rounded(abs(intercept)))] if intercept or not terms else []
    for term in terms:
        name, kind = shown(term.feature), _kind(term.feature, team)
        if term.level is not None:
            name = f"[{name} = {shown(term.level)}]"
        else:
            remarks = ["days since 1970"] * (kind == "date")
            remarks += [f"{rounded(term.fill)} if missing"] * _gaps(term.feature, team)
            name += f" ({'; '.join(remarks)})" * bool(remarks)
        size = rounded(abs(term.weight))
        parts.append((term.weight, name if size == "1" else f"{size} * {name}"))
    text = " ".join(f"{'-' if weight < 0 else '+'} {part}" for weight, part in parts)
    return text[2:] if text.startswith("+") else "-" + text[2:]


def _kind(name: str, team: Team) -> str:
    return next((feature.kind for feature in team.features if feature.name == name), "number")


def _gaps(name: str, team: Team) -> bool:
    return not any(feature.complete for feature in team.features if feature.name == name)


def _comparison(kind: str, threshold: float, holds: bool) -> str:
    if kind == "boolean" and 0 <= threshold < 1:
        return "is false" if holds else "is true"
    if kind == "date" and abs(threshold) < _DATED_DAYS:
        moment = str(date_of(threshold)).removesuffix(" 00:00:00")
        return f"{'on or before' if holds else 'after'} {moment}"
    # Never rounded: a rounded threshold could put a real case on the other side.
    return f"{'<=' if holds else '>'} {str(threshold + 0.0).removesuffix('.0')}"


def _choices(rule: Highest, team: Team) -> list[str]:
    names = (*team.humans, "the AI") if rule is team.router else team.actions
    return [names[leaf.label] for leaf in rule.leaves]


def _lines(rule: Rule, role: Role, team: Team) -> Iterator[tuple[str, str]]:
    """Each line of a rule, with the figures that stand beside it."""
    if isinstance(rule, Leaf):
        yield f"always: {label_text(rule, role, team)}", leaf_note(rule)
    elif isinstance(rule, Highest):
        yield "the highest score wins:", ""
        for leaf, terms, intercept in zip(rule.leaves, rule.terms, rule.intercepts, strict=True):
            yield f"  {label_text(leaf, role, team)}", leaf_note(leaf)
            yield f"    score = {sum_text(terms, team, intercept)}", ""
    elif isinstance(rule, FromColumn):
        yield f"the action in column {shown(rule.feature)}:", ""
        for leaf in rule.leaves:
            yield f"  {label_text(leaf, role, team)}", leaf_note(leaf)
    else:
        yield from _branches(rule, role, team)


def _branches(rule: Split, role: Role, team: Team) -> Iterator[tuple[str, str]]:
    for holds, branch in ((True, rule.yes), (False, rule.no)):
        repeated = not holds and isinstance(rule.test, SumAtMost)
        head = "otherwise:" if repeated else f"if {condition_text(rule.test, team, holds)}:"
        if isinstance(branch, Leaf):
            yield f"{head} {label_text(branch, role, team)}", leaf_note(branch)
        else:
            yield head, ""
            yield from (("    " + text, note) for text, note in _branches(branch, role, team))
