"""Why each case was decided as it was: the tests that held, and what counted most in a sum.

Cases that reach the same leaves are worded together. Each distinct phrase is written once, and
Arrow joins the phrases, so no Python runs for a single case.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.features import level_codes
from lcp_mip.core.rules import (
    AI,
    AtMost,
    Equals,
    Highest,
    InSet,
    Leaf,
    Role,
    Rule,
    SumAtMost,
    Term,
    leaves,
    paths,
    weighted_sum,
)
from lcp_mip.core.scorecard import LeadAtMost, Scorecard, Slope, Winner, lead
from lcp_mip.core.team import Reached, Team
from lcp_mip.report.conditions import exact, has_one_total, lead_words, relation_text
from lcp_mip.report.layout import shown
from lcp_mip.report.rules import leaf_conditions
from lcp_mip.report.scorecards import choices, contest_text

Words: TypeAlias = str | pa.Array  # for all cases, or for each; a null is nothing to say
Codes = NDArray[Any]
AUDITED = "audit: drawn at random for a person to decide"
_NAMED = 4  # reasons for one decision, and terms of a sum that is written out
_BLOCK = 50_000  # cases at a time, which bounds the memory that a long scorecard needs
_MISSING, _NEW = 2, 3  # how a case can meet a test, after no and yes


class _Factor(NamedTuple):
    """A line or a term: how far it pushes each case towards its decision, beyond a usual case."""

    column: str
    push: Floats
    state: Codes
    words: Callable[[int], str]


def reasons(
    team: Team, cases: pd.DataFrame, reached: Reached, route: Positions, audited: Mask
) -> pd.api.extensions.ExtensionArray:
    """The reason of each case that the team's `read` gave. It depends on no other case."""
    ends = pd.DataFrame(dict(enumerate([*reached.values(), route >= 0, audited])))
    order, texts = [np.empty(0, np.intp)], [pa.array([], pa.large_string())]
    for group in ends.groupby(list(ends.columns)).indices.values():
        for rows in np.array_split(group, math.ceil(len(group) / _BLOCK)):
            first = rows[0]
            at = {role: int(places[first]) for role, places in reached.items()}
            text = AUDITED if audited[first] else _reason(team, cases.take(rows), at, route[first])
            texts.append(pa.repeat(_arrow(text), len(rows)) if isinstance(text, str) else text)
            order.append(rows)
    back = np.argsort(np.concatenate(order), kind="stable")
    return pa.concat_arrays(texts).take(back).to_pandas().array


def _reason(team: Team, cases: pd.DataFrame, at: dict[Role, int], route: int) -> Words:
    """Of cases that reach the leaves `at`. It starts with a word, so no spreadsheet runs it."""
    parts = []
    for role, rule in team.rules.items():
        label = leaves(rule)[at[role]].label
        decides = role == "policy" or label != AI  # a gate's OPEN equals a router's AI
        if tests := list(_tests(rule, at[role], team, cases)):
            held = _joined(": ", [role, _joined(" and ", tests)])
            settles = decides or (role == "router" and isinstance(team.policy, Leaf))
            main = _strongest(_factors(rule, at[role], team, cases)) if settles else []
            parts.append(
                _joined("; ", [_joined(", mainly because ", [held, *main[:1]]), *main[1:]])
            )
        elif decides:
            parts.append(f"{role}: the same for every case")
        if decides:
            break
    if route >= 0 and role != "router":
        action = team.actions[label]
        parts.append(
            f"allowed: action {shown(action)} needs a yes in {shown(team.allowed[action])}"
        )
    return _joined(" | ", parts)


def _tests(rule: Rule, leaf: int, team: Team, cases: pd.DataFrame) -> Iterator[Words]:
    """What held on the way to the leaf."""
    if isinstance(rule, Winner):
        yield _won(rule, leaf, team, cases)
    elif not (path := paths(rule)[leaf]):
        yield from leaf_conditions(rule, team)[leaf]
    else:
        seen = set()
        for test, holds in path:
            if isinstance(test, LeadAtMost):
                yield _lead_met(test, holds, team, cases)
            elif isinstance(test, SumAtMost) and len(test.terms) > _NAMED:
                yield f"the weighted sum {'<=' if holds else '>'} {exact(test.threshold)}"
            elif isinstance(test, AtMost | Equals | InSet):
                answers = _answers(test, team, cases)
                if test.feature in seen:  # a gap or a new level was named already
                    answers = np.where(answers >= _MISSING, -1, answers)
                seen.add(test.feature)
                yield _worded(answers, partial(_answer_text, test, team))
            else:
                yield relation_text(test, team, holds)


def _lead_met(test: LeadAtMost, holds: bool, team: Team, cases: pd.DataFrame) -> Words:
    totals = test.card.totals(cases)
    subject, bound = lead_words(test, team, holds)
    values, codes = np.unique(
        totals[1] if has_one_total(test.card) else lead(totals, test.option), return_inverse=True
    )
    return _worded(codes, lambda code: f"{subject} {values[code]} ({bound})")


def _won(rule: Winner, action: int, team: Team, cases: pd.DataFrame) -> Words:
    ways = choices(rule, team)

    def words(way: int) -> str:
        conditions, among = ways[way]
        won = f"action {shown(team.actions[action])} has {contest_text(rule, among, team)}"
        return " and ".join(conditions + [won] * (len(among) > 1)) or "the same for every case"

    if rule.cutoff is None:
        return words(0)
    above = lead(rule.card.totals(cases), rule.cutoff.action) > rule.cutoff.threshold
    return _worded(above.astype(np.intp), words)


def _factors(rule: Rule, leaf: int, team: Team, cases: pd.DataFrame) -> Iterator[_Factor]:
    """Those of the rule's scores, or of the last test on the way to the leaf that adds up."""
    if isinstance(rule, Winner):
        return _lines(rule.card, leaf, 1, team, cases)
    if isinstance(rule, Highest):
        scores = np.array([weighted_sum(terms, cases) for terms in rule.terms])
        rival = _rival(scores + np.array(rule.intercepts)[:, None], leaf)
        weights: dict[Term, Floats] = {}
        for option, terms in enumerate(rule.terms):
            for term in terms:
                unit = Term(term.feature, 1, term.level, term.fill)
                weights.setdefault(unit, np.zeros(len(scores)))[option] += term.weight
        return (_term(unit, by[leaf] - by[rival], team, cases) for unit, by in weights.items())
    for test, holds in reversed(paths(rule)[leaf]):
        sign = -1 if holds else 1
        if isinstance(test, LeadAtMost) and test.option is not None:
            return _lines(test.card, test.option, sign, team, cases)
        if isinstance(test, SumAtMost):
            return (_term(term, sign * term.weight, team, cases) for term in test.terms)
    return iter(())


def _rival(scores: NDArray[Any], option: int) -> Positions:
    """For each case, the highest of the other options."""
    others = np.delete(np.arange(len(scores)), option)
    return others[scores[others].argmax(axis=0)]


def _lines(
    card: Scorecard, option: int, sign: int, team: Team, cases: pd.DataFrame
) -> Iterator[_Factor]:
    """What each line adds to the option's lead, times `sign`, beyond what it adds on average."""
    rival = _rival(card.totals(cases), option) if len(card.start) > 2 else 1 - option
    for line in card.lines:
        counts, mean = line.counts(cases), line.most / 2 if line.mean is None else line.mean
        push = sign * (line.points[option] - np.array(line.points))[rival] * (counts - mean)
        if isinstance(term := line.term, Slope):
            state = np.where(cases[term.feature].isna(), 0, counts + 1)
            yield _Factor(term.feature, push, state, partial(_steps, term, mean))
        else:
            yield from _clauses(term, push, team, cases)


def _clauses(
    clauses: Sequence[Any], push: Floats, team: Team, cases: pd.DataFrame
) -> Iterator[_Factor]:
    """A line's push is shared by its clauses if they all hold, and else by those that fail."""
    failed = np.array([test.holds(cases) != answer for test, answer in clauses])
    told = failed | ~failed.any(axis=0)
    for (test, _), share in zip(clauses, told / told.sum(axis=0), strict=True):
        column = cases[test.feature]
        if isinstance(test, Equals | InSet):  # the case's own level says more than those it lacks
            state, words = level_codes(column), partial(_level_text, column)
        else:
            state, words = _answers(test, team, cases), partial(_answer_text, test, team)
        yield _Factor(test.feature, share * push, state, words)


def _level_text(column: pd.Series, code: int) -> str:
    level = "is missing" if code < 0 else f"= {shown(column.cat.categories[code])}"
    return f"{shown(str(column.name))} {level}"


def _term(term: Term, weight: float | Floats, team: Team, cases: pd.DataFrame) -> _Factor:
    """A number is measured from its `fill`, which is its median. A level counts where it holds."""
    name, feature = term.feature, team.feature(term.feature)
    excess = term.values(cases) - (term.fill if term.level is None else 0)

    def words(above: int) -> str:
        if term.level is not None:
            return relation_text(Equals(name, term.level), team, True)
        if feature.binary or feature.kind == "boolean":
            return relation_text(AtMost(name, 0.5), team, not above)
        sides = ("early", "late") if feature.kind == "date" else ("low", "high")
        return f"{shown(name)} is {sides[above]}"

    return _Factor(name, weight * excess, (excess > 0).astype(np.intp), words)


def _steps(slope: Slope, mean: float, state: int) -> str:
    """The bound that a slope's count sets on the value, on the side that tells it from the mean."""
    if not state:
        return f"{shown(slope.feature)} is missing"
    count = state - 1
    start, step = Decimal(exact(slope.start)), Decimal(exact(slope.step))
    relation, steps = (">=", count) if count > mean else ("<", count + 1)
    return f"{shown(slope.feature)} {relation} {exact(float(start + steps * step))}"


def _answers(test: Any, team: Team, cases: pd.DataFrame) -> Codes:
    """How each case meets a test of one feature."""
    column, feature = cases[test.feature], team.feature(test.feature)
    answers = test.holds(cases).astype(np.intp)
    if feature.kind == "text":
        answers[~column.isin(feature.levels).to_numpy()] = _NEW
    answers[column.isna().to_numpy()] = _MISSING
    return answers


def _answer_text(test: Any, team: Team, answer: int) -> str:
    if answer < _MISSING:
        return relation_text(test, team, bool(answer))
    return f"{shown(test.feature)} {'is missing' if answer == _MISSING else 'has a new level'}"


def _strongest(factors: Iterable[_Factor]) -> list[Words]:
    """The columns that pushed each case most, in order, each in the words of its strongest line.

    Lines on the same column are added up first, since one may only undo another.
    """
    phrases: list[str] = []
    totals: dict[str, Floats] = {}
    strongest: dict[str, tuple[Floats, Codes]] = {}
    for column, push, state, words in factors:
        codes, states = pd.factorize(state)
        most, named = strongest.get(column, (-np.inf, -1))
        strongest[column] = (
            np.maximum(most, push),
            np.where(push > most, codes + len(phrases), named),
        )
        phrases += map(words, states.tolist())
        totals[column] = totals.get(column, 0) + push
    if not totals:
        return []
    pushes = np.column_stack(list(totals.values()))
    names = np.column_stack([named for _, named in strongest.values()])
    ranked = []
    for _ in range(min(_NAMED, len(totals))):
        best = np.arange(len(pushes)), pushes.argmax(axis=1)
        ranked.append(_worded(np.where(pushes[best] > 0, names[best], -1), phrases.__getitem__))
        pushes[best] = 0
    return ranked


def _worded(codes: Codes, words: Callable[[int], str]) -> pa.Array:
    """Each case's words, by its code. A negative one has none."""
    places, distinct = pd.factorize(codes)
    texts = [None if code < 0 else words(code) for code in distinct.tolist()]
    return pa.array(texts, pa.large_string()).take(places)


def _joined(separator: str, parts: Sequence[Words]) -> Words:
    """The first part must have words for every case."""
    if all(isinstance(part, str) for part in parts):
        return separator.join(parts)
    return pc.binary_join_element_wise(*map(_arrow, (*parts, separator)), null_handling="skip")


def _arrow(words: Words) -> pa.Array | pa.Scalar:
    return pa.scalar(words, pa.large_string()) if isinstance(words, str) else words
