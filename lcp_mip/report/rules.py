"""A team's rules in words, with the figures of their leaves."""

import math
from collections.abc import Iterator, Sequence

from lcp_mip.core.drift import Drift
from lcp_mip.core.features import text_of
from lcp_mip.core.names import counted, name_key
from lcp_mip.core.rules import (
    AI,
    OPEN,
    FromColumn,
    Highest,
    Leaf,
    Role,
    Rule,
    Split,
    SumAtMost,
    feature_names,
    leaves,
    paths,
)
from lcp_mip.core.scorecard import Scorecard, Slope, Winner, cards_in
from lcp_mip.core.team import EDITED, Team
from lcp_mip.report.conditions import (
    all_of,
    condition_text,
    line_text,
    other_levels,
    sum_text,
    total_name,
)
from lcp_mip.report.layout import paragraph, shown
from lcp_mip.report.numbers import estimate_text, share_text
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.scorecards import card_text, choices, contenders, contest_text, winner_lines
from lcp_mip.validation.intervals import Estimate

TITLES: dict[Role, str] = {
    "gate": "Gate (where humans always did one thing, it is kept)",
    "router": "Router (who decides)",
    "policy": "Policy (what the AI does)",
}
UNUSED = "not used: the AI gets no case"
_ALIGNED = 72  # a longer line does not push the other lines' figures to the right
_DRIFTS_NAMED, _LONGEST_PATH = 4, 200  # in a warning; the second is in characters


def team_text(team: Team) -> str:
    return "\n".join([*(card_text(card, team) for card in cards_used(team)), rules_text(team)])


def rules_text(team: Team) -> str:
    """The rules as indented lines, with each leaf's figures beside it."""
    lines: list[tuple[str, str]] = []
    for role, rule in rules_of(team):
        lines.append((TITLES[role], ""))
        lines.extend(("  " + text, note) for text, note in _lines(rule, role, team))
    width = max((len(text) for text, note in lines if note and len(text) <= _ALIGNED), default=0)
    text = "\n".join(f"{text:<{width}}   {note}".rstrip() for text, note in lines)
    return f"{text}\n{paragraph(legend(team))}".rstrip()


def legend(team: Team) -> str:
    """What the rules promise, what new levels and gaps count as, and what the figures mean."""
    fallback = label_text(Leaf(team.fallback), "router", team)
    barred = [
        f"Action {shown(action)} needs a yes in {shown(column)}; where the rules ask for it "
        f"without one, {fallback}."
        for action, column in team.allowed.items()
    ]
    asked = [step for rule in team.rules.values() for path in paths(rule) for step in path]
    terms = [line.term for card in cards_used(team) for line in card.lines]
    asked += [clause for term in terms if not isinstance(term, Slope) for clause in term]
    denied = [test for test, holds in asked if not holds]
    said = [*_monotone_legend(team), *barred, *other_levels(denied, team)]
    return " ".join(filter(None, [*said, _gaps_legend(team), _figures_legend(team)]))


def _monotone_legend(team: Team) -> Iterator[str]:
    """Nothing is promised of rules that were edited."""
    if team.edited or is_unused("policy", team) or not (asked := team.conditions.monotone):
        return
    for action, signs in asked.items():
        moves = (f"a {'higher' if s > 0 else 'lower'} {shown(name)}" for name, s in signs.items())
        yield (
            f"The policy is monotone: all else equal, {' or '.join(moves)} never takes it away "
            f"from action {shown(text_of(action))}."
        )
    ordered = {name_key(name) for signs in asked.values() for name in signs}
    routed = dict.fromkeys(feature_names(team.router))
    if read := [shown(name) for name in routed if name_key(name) in ordered]:
        yield (
            f"But the router reads {' and '.join(read)}, so such a change may move a case between "
            "the AI and a human, who need not agree."
        )


def _gaps_legend(team: Team) -> str:
    """A scorecard's lines mention gaps only in columns that had some."""
    cards = cards_used(team)
    if not any(team.feature(part.feature).complete for card in cards for part in card.readers()):
        return ""
    learned = not team.edited and all(line.mean is not None for c in cards for line in c.lines)
    if learned:
        return (
            "In a column that had no gaps, a gap counts as about the median of a number, and "
            "matches no level of a text."
        )
    return "The team file says what a gap counts in a column that had no gaps."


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


def cards_used(team: Team) -> list[Scorecard]:
    """The scorecards that some case needs, in the order in which it meets them."""
    used = [rule for role, rule in rules_of(team) if not is_unused(role, team)]
    return list({card.role: card for rule in used for card in cards_in(rule)}.values())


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
    if leaf.cases == 0:
        return "no case in training"
    parts = [] if leaf.cases is None else [counted(leaf.cases, "case")]
    if leaf.took is not None:
        parts.append(f"{leaf.took:,} took it" if leaf.took else "none took it")
    if leaf.value is not None and math.isfinite(leaf.value):
        value = Outcome.of(team).level(Estimate(leaf.value, leaf.low, leaf.high))
        parts.append(f"value {estimate_text(value)}")
    return ", ".join(parts)


def leaf_conditions(rule: Rule, team: Team) -> list[list[str]]:
    """For each leaf, in the order of `leaves`, the conditions that lead to it."""
    if isinstance(rule, Highest):
        staff = team.humans if len(team.humans) > 1 else ("a human",)
        names = (*staff, "the AI") if rule is team.router else team.actions
        return [[f"the score of {shown(names[leaf.label])} is highest"] for leaf in rule.leaves]
    if isinstance(rule, FromColumn):
        return [[f"{shown(rule.feature)} = {shown(action)}"] for action in rule.actions]
    if isinstance(rule, Winner):
        return [_ways_to_win(rule, action, team) for action in range(len(rule.leaves))]
    return [[condition_text(test, team, holds) for test, holds in path] for path in paths(rule)]


def drift_text(drifted: Sequence[Drift], team: Team) -> str:
    """The warning of `predict`, with a line for each of the largest changes."""
    lines = ["these cases have drifted from those that chose the team; check how they were made"]
    lines += [_change_text(drift, team) for drift in drifted[:_DRIFTS_NAMED]]
    if len(drifted) > _DRIFTS_NAMED:
        lines.append(f"and {counted(len(drifted) - _DRIFTS_NAMED, 'smaller change')}")
    return "\n  ".join(lines)


def _change_text(drift: Drift, team: Team) -> str:
    before, now = share_text(drift.training), share_text(drift.now)
    if drift.rule is not None and drift.line is not None:
        card = team.scorecards[drift.rule]
        line = card.lines[drift.line]
        what = f"{total_name(card, team, 'scorecard')} line ({line_text(line, team)})"
        if isinstance(line.term, Slope):
            before = f"{drift.training * line.most:.2f} times on average"
            now = f"{drift.now * line.most:.2f}"
    elif drift.rule is not None and drift.leaf is not None:
        rule = team.rules[drift.rule]
        label = label_text(leaves(rule)[drift.leaf], drift.rule, team)
        path = all_of(leaf_conditions(rule, team)[drift.leaf])
        what = f"{label} ({path if len(path) <= _LONGEST_PATH else drift.rule})"
    else:
        what = f"gaps in column {drift.column!r}"
    return f"{what}: {before} in training, {now} now"


def _ways_to_win(rule: Winner, action: int, team: Team) -> list[str]:
    ways = [(conditions, among) for conditions, among in choices(rule, team) if action in among]
    if len(ways) != 1:
        return ["it has the highest total of those that compete" if ways else "never"]
    ((conditions, among),) = ways
    return conditions + [f"it has {contest_text(rule, among, team)}"] * (len(among) > 1)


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
    elif isinstance(rule, Winner):
        yield from ((line, "") for line in winner_lines(rule, team))
        for leaf in contenders(rule):
            yield f"  {label_text(leaf, role, team)}", leaf_note(leaf, team)
    elif isinstance(rule, Split):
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
