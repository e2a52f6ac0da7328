"""A team's rules as boxes and arrows, for the page and the plot to draw."""

from dataclasses import dataclass
from typing import Literal

from lcp_mip.core.rules import AI, OPEN, FromColumn, Highest, Leaf, Role, Rule, Split, leaves
from lcp_mip.core.scorecard import Winner
from lcp_mip.core.team import Team
from lcp_mip.report.conditions import condition_text, sum_text
from lcp_mip.report.layout import capital, shown
from lcp_mip.report.rules import TITLES, UNUSED, is_unused, label_text, leaf_note, rules_of
from lcp_mip.report.scorecards import contenders, winner_lines

BoxKind = Literal["question", "ai", "human", "fixed", "open"]


@dataclass(frozen=True)
class Box:
    """A question, or a leaf of the kind that says who decides. `answer` leads to the box."""

    text: str
    kind: BoxKind
    answer: str = ""
    note: str = ""
    children: tuple["Box", ...] = ()

    @property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children), default=0)


def diagrams(team: Team) -> dict[str, Box]:
    """Each rule's first box, by the rule's title."""
    return {TITLES[role]: _box(rule, role, team) for role, rule in rules_of(team)}


def _box(rule: Rule, role: Role, team: Team, answer: str = "") -> Box:
    if is_unused(role, team):
        return Box(capital(UNUSED), "open")
    if isinstance(rule, Leaf):
        text = label_text(rule, role, team)
        kind = _kind(rule, role)
        if not answer and len(leaves(team.rules.get(role, rule))) == 1:
            text = f"Always: {text}"
        elif kind != "human" or len(team.humans) == 1:  # a person's name stays as it is written
            text = capital(text)
        return Box(text, kind, answer, leaf_note(rule, team))
    if isinstance(rule, Highest):
        scored = zip(rule.leaves, rule.terms, rule.intercepts, strict=True)
        children = tuple(
            Box(
                f"score = {sum_text(terms, team, base)}",
                "question",
                children=(_box(leaf, role, team, "then"),),
            )
            for leaf, terms, base in scored
        )
        return Box("Which score is highest?", "question", children=children)
    if isinstance(rule, FromColumn):
        answers = zip(rule.leaves, rule.actions, strict=True)
        children = tuple(_box(leaf, role, team, shown(action)) for leaf, action in answers)
        return Box(f"What does {shown(rule.feature)} say?", "question", children=children)
    if isinstance(rule, Winner):
        text = " ".join(f"{capital(line)}." for line in winner_lines(rule, team))
        children = tuple(_box(leaf, role, team) for leaf in contenders(rule))
        return Box(text, "question", children=children)
    assert isinstance(rule, Split)
    children = _box(rule.yes, role, team, "yes"), _box(rule.no, role, team, "no")
    return Box(f"{condition_text(rule.test, team)}?", "question", answer, children=children)


def _kind(leaf: Leaf, role: Role) -> BoxKind:
    if role == "gate":
        return "open" if leaf.label == OPEN else "fixed"
    return "human" if role == "router" and leaf.label != AI else "ai"
