"""Tests, sums and a scorecard's lines in words, in the user's names and units.

No threshold or weight is rounded here: whoever follows the words decides as `predict` does.
"""

import math
from collections.abc import Sequence

import pandas as pd

from lcp_mip.core.features import Feature
from lcp_mip.core.rules import AtMost, Equals, InSet, IsMissing, SumAtMost, Term, Test
from lcp_mip.core.scorecard import LeadAtMost, Line, Scorecard, Slope
from lcp_mip.core.team import Team
from lcp_mip.core.thresholds import threshold_text
from lcp_mip.report.layout import shown

_UNITS = {"date": "days since 1970", "duration": "seconds"}


def condition_text(test: Test, team: Team, holds: bool = True) -> str:
    """The test, or with `holds=False` its opposite, and where training's missing values go."""
    match test:
        case IsMissing(name):
            return f"{shown(name)} is {'' if holds else 'not '}missing"
        case LeadAtMost():
            return _lead_comparison(test, team, holds)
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


def all_of(conditions: Sequence[str]) -> str:
    """The conditions joined by "and", with brackets round any that holds an "or"."""
    several = len(conditions) > 1
    return " and ".join(f"({c})" if several and " or " in c else c for c in conditions)


def line_text(line: Line, team: Team) -> str:
    """When, or how often, a case gets the line's points."""
    if not isinstance(slope := line.term, Slope):
        return all_of([condition_text(test, team, answer) for test, answer in slope])
    steps = f"for each full {_exact(slope.step)} above {_exact(slope.start)}"
    gaps = "" if team.feature(slope.feature).complete else f"; {_times(slope.missing)} if missing"
    return f"{shown(slope.feature)}: {steps}, at most {_times(slope.most)}{gaps}"


def option_names(card: Scorecard, team: Team) -> list[str]:
    if card.role == "policy":
        return [shown(action) for action in team.actions]
    return ["the AI", *(map(shown, team.humans) if len(team.humans) > 1 else ["a human"])]


def has_one_total(card: Scorecard) -> bool:
    """Whether only the second of two options gets points, so that one column says it all."""
    first = [card.start[0], *(line.points[0] for line in card.lines)]
    return len(card.start) == 2 and not any(first)


def total_name(card: Scorecard, team: Team, noun: str = "total") -> str:
    """A figure of this scorecard, told from the other's where a team has two."""
    return f"{card.role} {noun}" if len(team.scorecards) > 1 else noun


def sum_text(terms: Sequence[Term], team: Team, intercept: float = 0.0) -> str:
    """A weighted sum. A condition in square brackets counts 1 where it holds."""
    parts = [(intercept, _exact(abs(intercept)))] if intercept or not terms else []
    for term in terms:
        name, size = _term_text(term, team.feature(term.feature)), abs(term.weight)
        parts.append((term.weight, name if size == 1 else f"{_exact(size)} * {name}"))
    text = " ".join(f"{'-' if weight < 0 else '+'} {part}" for weight, part in parts)
    return text[2:] if text.startswith("+") else "-" + text[2:]


def _exact(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _lead_comparison(test: LeadAtMost, team: Team, holds: bool) -> str:
    card, option, most = test.card, test.option, test.threshold
    total = total_name(card, team)
    bound = f"at most {most}" if holds else f"at least {most + 1}"
    if not has_one_total(card) or (option is None and most < 0):
        if option is None:
            return f"the highest {total} leads the next by {bound}"
        return (
            f"the {total_name(card, team, 'lead')} of {option_names(card, team)[option]} is {bound}"
        )
    if option == 0:
        bound = f"at least {-most}" if holds else f"at most {-most - 1}"
    elif option is None and most:
        bound = f"from {-most} to {most}" if holds else f"below {-most} or above {most}"
    elif option is None:
        bound = "0" if holds else "not 0"
    return f"the {total} is {bound}"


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
