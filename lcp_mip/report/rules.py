"""A team's rules in words, in the user's names and units.

No threshold or weight is rounded here: whoever follows the words decides as `predict` does.
"""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from lcp_mip.core.drift import Drift
from lcp_mip.core.features import Feature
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
    Role,
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
    leaves,
)
from lcp_mip.core.team import EDITED, Team
from lcp_mip.core.thresholds import threshold_text
from lcp_mip.report.layout import paragraph, shown
from lcp_mip.report.numbers import estimate_text, share_text
from lcp_mip.report.outcome import Outcome
from lcp_mip.validation.intervals import Estimate

TITLES: dict[Role, str] = {
    "gate": "Gate (where humans always did one thing, it is kept)",
    "router": "Router (who decides)",
    "policy": "Policy (what the AI does)",
}
UNUSED = "not used: the AI gets no case"
_ALIGNED = 72  # a longer line does not push the other lines' figures to the right
_DRIFTS_NAMED, _LONGEST_PATH = 4, 200  # in a warning; the second is in characters
_UNITS = {"date": "days since 1970", "duration": "seconds"}


def team_text(team: Team) -> str:
    """The rules as indented lines, with each leaf's figures beside it."""
    lines: list[tuple[str, str]] = []
    for role, rule in rules_of(team):
        lines.append((TITLES[role], ""))
        lines.extend(("  " + text, note) for text, note in _lines(rule, role, team))
    width = max((len(text) for text, note in lines if note and len(text) <= _ALIGNED), default=0)
    text = "\n".join(f"{text:<{width}}   {note}".rstrip() for text, note in lines)
    return f"{text}\n{paragraph(legend(team))}".rstrip()


def legend(team: Team) -> str:
    """Where an action is barred, and what the leaves' figures mean."""
    fallback = label_text(Leaf(team.fallback), "router", team)
    barred = [
        f"Action {shown(action)} needs a yes in {shown(column)}; where the rules ask for it "
        f"without one, {fallback}."
        for action, column in team.allowed.items()
    ]
    return " ".join([*barred, _figures_legend(team)]).strip()


def _figures_legend(team: Team) -> str:
    if team.edited:
        return f"Note: {EDITED}."
    own = [leaf for _, rule in rules_of(team) for leaf in leaves(rule)]
    if all(leaf.value is None for leaf in own):
        return ""
    outcome = Outcome.of(team)
    direction = f" ({outcome.direction})" if outcome.minimize else ""
    interval = ", with a 95% interval" if any(leaf.low is not None for leaf in own) else ""
    return f"A leaf's value is the {outcome.mean} there{direction}, in-sample{interval}."


def rules_of(team: Team) -> list[tuple[Role, Rule]]:
    """The team's rules in the order in which a case meets them."""
    rules: list[tuple[Role, Rule]] = [("router", team.router or Leaf(AI)), ("policy", team.policy)]
    return [("gate", team.gate), *rules] if team.gate else rules


def is_unused(role: Role, team: Team) -> bool:
    """Whether this is the policy of a team that defers everything. Its action is then no advice."""
    return role == "policy" and all(leaf.label != AI for leaf in leaves(team.router or Leaf(AI)))


def label_text(leaf: Leaf, role: Role, team: Team) -> str:
    """What happens to the cases of a leaf."""
    if role == "router":
        if leaf.label == AI:
            return "the AI decides" + ", if its action is allowed" * bool(team.allowed)
        name = shown(team.humans[leaf.label]) if len(team.humans) > 1 else "a human"
        return f"person {name} decides" if name.isdigit() else f"{name} decides"
    if role == "gate" and leaf.label == OPEN:
        return "go to the router"
    return f"{'keep action' if role == 'gate' else 'action'} {shown(team.actions[leaf.label])}"


def leaf_note(leaf: Leaf, team: Team) -> str:
    """The leaf's recorded figures, with its value in the outcome's own direction."""
    parts = [] if leaf.cases is None else [counted(leaf.cases, "case")]
    if leaf.took is not None:
        parts.append(f"{leaf.took:,} took it")
    if leaf.value is not None and math.isfinite(leaf.value):
        value = Outcome.of(team).level(Estimate(leaf.value, leaf.low, leaf.high))
        parts.append(f"value {estimate_text(value)}")
    return ", ".join(parts)


def condition_text(test: Test, team: Team, holds: bool = True) -> str:
    """The test, or with `holds=False` its opposite, and where training's missing values go."""
    match test:
        case IsMissing(name):
            return f"{shown(name)} is {'' if holds else 'not '}missing"
        case SumAtMost(terms, threshold):
            return f"{sum_text(terms, team)} {'<=' if holds else '>'} {_exact(threshold)}"
        case Equals(name, level, missing):
            relation = f"{'=' if holds else '!='} {shown(level)}"
        case InSet(name, levels, missing):
            members = (repr(level) if "," in level else shown(level) for level in levels)
            relation = f"{'in' if holds else 'not in'} {{{', '.join(members)}}}"
        case AtMost(name, threshold, missing):
            relation = _comparison(team.feature(name), float(threshold), holds)
        case _:
            return f"{'' if holds else 'not '}{test}"
    takes_gaps = missing == holds and not team.feature(name).complete
    return f"{shown(name)} {relation}{' or missing' if takes_gaps else ''}"


def leaf_conditions(rule: Rule, team: Team) -> list[list[str]]:
    """For each leaf, in the order of `leaves`, the conditions that lead to it."""
    if isinstance(rule, Highest):
        names = (*team.humans, "the AI") if rule is team.router else team.actions
        return [[f"the score of {shown(names[leaf.label])} is highest"] for leaf in rule.leaves]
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
    """A weighted sum. A condition in square brackets counts 1 where it holds."""
    parts = [(intercept, _exact(abs(intercept)))] if intercept or not terms else []
    for term in terms:
        name, size = _term_text(term, team.feature(term.feature)), abs(term.weight)
        parts.append((term.weight, name if size == 1 else f"{_exact(size)} * {name}"))
    text = " ".join(f"{'-' if weight < 0 else '+'} {part}" for weight, part in parts)
    return text[2:] if text.startswith("+") else "-" + text[2:]


def drift_text(drifted: Sequence[Drift], team: Team) -> str:
    """The warning of `predict`, with a line for each of the largest changes."""
    lines = ["these cases have drifted from those that chose the team; check how they were made"]
    for drift in drifted[:_DRIFTS_NAMED]:
        if drift.rule is None or drift.leaf is None:
            what = f"gaps in column {drift.column!r}"
        else:
            rule = dict(rules_of(team))[drift.rule]
            label = label_text(leaves(rule)[drift.leaf], drift.rule, team)
            path = " and ".join(leaf_conditions(rule, team)[drift.leaf])
            what = f"{label} ({path})" if len(path) <= _LONGEST_PATH else f"{label} ({drift.rule})"
        lines.append(
            f"{what}: {share_text(drift.training)} in training, {share_text(drift.now)} now"
        )
    if len(drifted) > _DRIFTS_NAMED:
        lines.append(f"and {counted(len(drifted) - _DRIFTS_NAMED, 'smaller change')}")
    return "\n  ".join(lines)


def _exact(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def _term_text(term: Term, feature: Feature) -> str:
    name = shown(term.feature)
    if term.level is not None:
        return f"[{name} = {shown(term.level)}]"
    remarks = [_UNITS[feature.kind]] if feature.kind in _UNITS else []
    if feature.kind == "ordered":
        remarks.append(", ".join(f"{k} for {shown(lv)}" for k, lv in enumerate(feature.levels)))
    if not feature.complete:
        remarks.append(f"{_exact(term.fill)} if missing")
    return f"{name} ({'; '.join(remarks)})" if remarks else name


def _comparison(feature: Feature, threshold: float, holds: bool) -> str:
    """`<= threshold` or its opposite, in terms of the values that the column takes."""
    if feature.kind == "boolean" and 0 <= threshold < 1:
        return "is false" if holds else "is true"
    if feature.binary and 0 <= threshold < 1:
        return "= 0 (no)" if holds else "= 1 (yes)"
    if feature.whole and abs(threshold) < 2**53:
        return f"<= {math.floor(threshold)}" if holds else f">= {math.floor(threshold) + 1}"
    if feature.kind == "ordered" and 0 <= threshold < len(feature.levels) - 1:
        cut = math.floor(threshold) + 1
        first, *others = map(shown, feature.levels[:cut] if holds else feature.levels[cut:])
        return f"from {first} to {others[-1]}" if others else f"= {first}"
    text = threshold_text(feature, threshold)
    if text and feature.kind == "date":
        last = pd.Period(text, feature.period) if feature.period else pd.Timestamp(text)
        within = "in" if feature.period in ("Y", "Q", "M") else "on"
        return f"{within} or before {last}" if holds else f"after {last}"
    return f"{'<=' if holds else '>'} {shown(text or _exact(threshold))}"


def _lines(rule: Rule, role: Role, team: Team) -> Iterator[tuple[str, str]]:
    """Each line of a rule, with the figures that stand beside it."""
    if is_unused(role, team):
        yield UNUSED, ""
    elif isinstance(rule, Leaf):
        yield f"always: {label_text(rule, role, team)}", leaf_note(rule, team)
    elif isinstance(rule, Highest):
        yield "the highest score wins:", ""
        for leaf, terms, intercept in zip(rule.leaves, rule.terms, rule.intercepts, strict=True):
            yield f"  {label_text(leaf, role, team)}", leaf_note(leaf, team)
            yield f"    score = {sum_text(terms, team, intercept)}", ""
    elif isinstance(rule, FromColumn):
        yield f"the action in column {shown(rule.feature)}:", ""
        for leaf in rule.leaves:
            yield f"  {label_text(leaf, role, team)}", leaf_note(leaf, team)
    else:
        yield from _branches(rule, role, team)


def _branches(rule: Split, role: Role, team: Team) -> Iterator[tuple[str, str]]:
    for holds, branch in ((True, rule.yes), (False, rule.no)):
        repeated = not holds and isinstance(rule.test, SumAtMost)
        head = "otherwise:" if repeated else f"if {condition_text(rule.test, team, holds)}:"
        if isinstance(branch, Leaf):
            yield f"{head} {label_text(branch, role, team)}", leaf_note(branch, team)
        else:
            yield head, ""
            yield from (("    " + text, note) for text, note in _branches(branch, role, team))
