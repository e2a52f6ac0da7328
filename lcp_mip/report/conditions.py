"""Tests, sums and a scorecard's lines in words, in the user's names and units.

No threshold or weight is rounded here: whoever follows the words decides as `predict` does.
"""

import math
import re
from collections.abc import Iterator, Sequence

import pandas as pd

from lcp_mip.core.features import Feature
from lcp_mip.core.rules import AtMost, Equals, InSet, IsMissing, SumAtMost, Term, Test, readers
from lcp_mip.core.scorecard import CardLine, LeadAtMost, Scorecard, Slope
from lcp_mip.core.team import Team
from lcp_mip.core.thresholds import threshold_text
from lcp_mip.report.layout import shown

_UNITS = {"date": "days since 1970", "duration": "seconds"}
_AWKWARD = re.compile(r"(no|not|non|none|never|missing)(\b|_)", re.IGNORECASE)  # after "is not"


def condition_text(test: Test, team: Team, holds: bool = True) -> str:
    """The test, or with `holds=False` its opposite, and where training's missing values go."""
    text = relation_text(test, team, holds)
    if not isinstance(test, AtMost | Equals | InSet) or team.feature(test.feature).complete:
        return text
    if holds or isinstance(test, AtMost) or _other_level(test, team):
        return text + " or missing" * (test.missing == holds)
    return text + (", and is not missing" if test.missing else ", or is missing")


def relation_text(test: Test, team: Team, holds: bool) -> str:
    """As `condition_text`, for a value that is not missing."""
    match test:
        case IsMissing(name):
            return f"{shown(name)} is {'' if holds else 'not '}missing"
        case LeadAtMost():
            return " ".join(lead_words(test, team, holds))
        case SumAtMost(terms, threshold):
            return f"{sum_text(terms, team)} {'<=' if holds else '>'} {exact(threshold)}"
        case Equals(name, level):
            if equal := level if holds else _other_level(test, team):
                return f"{shown(name)} = {shown(equal)}"
            negation = "other than" if _AWKWARD.match(level) else "not"
            return f"{shown(name)} is {negation} {shown(level)}"
        case InSet(name, levels):
            members = (repr(level) if "," in level else shown(level) for level in levels)
            return f"{shown(name)} {'in' if holds else 'not in'} {{{', '.join(members)}}}"
        case AtMost(name, threshold):
            return f"{shown(name)} {_comparison(team.feature(name), float(threshold), holds)}"
    return f"{'' if holds else 'not '}{test}"


def other_levels(denied: Sequence[Test], team: Team) -> Iterator[str]:
    """What a new level counts as, where the opposite of one of these tests names a level."""
    named = {t.feature: _other_level(t, team) for t in denied if isinstance(t, Equals)}
    for name, level in named.items():
        if level:
            yield f"A new level of {shown(name)} counts as {shown(level)}."


def bracketed(conditions: Sequence[str]) -> list[str]:
    """The conditions, ready to be joined by "and"."""
    return [f"({c})" if len(conditions) > 1 and " or " in c else c for c in conditions]


def all_of(conditions: Sequence[str]) -> str:
    return " and ".join(bracketed(conditions))


def line_text(line: CardLine, team: Team) -> str:
    """When, or how often, a case gets the line's points."""
    if not isinstance(line.term, Slope):
        return all_of([condition_text(test, team, answer) for test, answer in line.term])
    slope = line.term
    steps = f"for each full {exact(slope.step)} above {exact(slope.start)}"
    gaps = "" if team.feature(slope.feature).complete else f"; {_times(slope.missing)} if missing"
    return f"{shown(slope.feature)}: {steps}, at most {_times(slope.most)}{gaps}"


def lead_words(test: LeadAtMost, team: Team, holds: bool) -> tuple[str, str]:
    """The words before a figure of the scorecard, and the range in which that figure lies."""
    card, option, most = test.card, test.option, test.threshold
    total = total_name(card, team)
    bound = f"at most {most}" if holds else f"at least {most + 1}"
    if not has_one_total(card):
        if option is None:
            return f"the highest {total} leads the next by", bound
        name = option_names(card, team)[option]
        return f"the {total_name(card, team, 'lead')} of {name} is", bound
    if option == 0:
        bound = f"at least {-most}" if holds else f"at most {-most - 1}"
    elif option is None and most:
        bound = f"from {-most} to {most}" if holds else f"below {-most} or above {most}"
    elif option is None:
        bound = "0" if holds else "not 0"
    return f"the {total} is", bound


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
    parts = [(intercept, exact(abs(intercept)))] if intercept or not terms else []
    for term in terms:
        name, size = _term_text(term, team.feature(term.feature)), abs(term.weight)
        parts.append((term.weight, name if size == 1 else f"{exact(size)} * {name}"))
    text = " ".join(f"{'-' if weight < 0 else '+'} {part}" for weight, part in parts)
    return text[2:] if text.startswith("+") else "-" + text[2:]


def exact(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _other_level(test: Equals | InSet, team: Team) -> str | None:
    """In a column of two levels, the one that no rule tests, and which any new level is like."""
    levels = team.feature(test.feature).levels
    if not isinstance(test, Equals) or len(levels) != 2 or test.level not in levels:
        return None
    other = levels[1 - levels.index(test.level)]
    parts = (part for rule in team.rules.values() for part in readers(rule))
    own = [part for part in parts if part.feature == test.feature]
    alone = all(isinstance(p, IsMissing) or getattr(p, "level", None) == test.level for p in own)
    return other if alone else None


def _term_text(term: Term, feature: Feature) -> str:
    name = shown(term.feature)
    if term.level is not None:
        return f"[{name} = {shown(term.level)}]"
    remarks = [_UNITS[feature.kind]] if feature.kind in _UNITS else []
    if feature.kind == "ordered":
        remarks.append(", ".join(f"{k} for {shown(lv)}" for k, lv in enumerate(feature.levels)))
    if not feature.complete:
        remarks.append(f"{exact(term.fill)} if missing")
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
    return f"{'<=' if holds else '>'} {shown(text or exact(threshold))}"
