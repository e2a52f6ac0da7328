"""A printed scorecard, followed by a clerk who sees nothing but the words."""

import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, Team, solve
from lcp_mip.core.rules import AtMost, Equals, Leaf, Split
from lcp_mip.core.scorecard import CardLine, Clause, LeadAtMost, Scorecard
from lcp_mip.report.charts import team_plot
from lcp_mip.report.scorecards import card_excerpt, card_text
from tests.report.cards import applicants, instance_of, random_team

EIGHT = [f"grade_{letter * 5}" for letter in "abcdefgh"]
SLOPE = r"(\w+): for each full (\S+) above (\S+), at most (\d+) times(?:; (\d+) times if missing)?"


class Clerk:
    def __init__(self, printed):
        sections = re.findall(r"^(\S.*)\n((?:(?: .*)?\n)*)", printed + "\n", re.MULTILINE)
        self.sections = {title.partition(" (")[0].lower(): body for title, body in sections}
        self.stand_ins = dict(re.findall(r"A new level of (\w+) counts as (\w+)\.", printed))
        self.printed = printed

    def decide(self, case):
        case = {name: None if pd.isna(value) else value for name, value in case.items()}
        if case["married"] not in ("no", "yes"):
            case["married"] = self.stand_ins["married"]
        self.case = case
        self.totals = {
            title.removesuffix("scorecard"): self.add_up(body)
            for title, body in self.sections.items()
            if title.endswith("scorecard")
        }
        who = self.follow(self.sections["router"]).removesuffix(" decides").removeprefix("a ")
        if who != "the AI":
            return who, ""
        return "ai", self.action(self.follow(self.sections["policy"]))

    def add_up(self, body):
        totals = Counter()
        for table in body.split("\n\n"):
            (_, *names), *rows = (re.split(" {2,}", row.strip()) for row in table.splitlines())
            lines = []
            for words, *points in rows:
                if points:
                    lines.append([words, points])
                else:
                    lines[-1][0] += " " + words
            for words, points in lines:
                for name, own in zip(names, points, strict=True):
                    totals[name] += int(own) * self.count(words)
        return totals

    def count(self, words):
        if found := re.fullmatch(SLOPE, words):
            name, step, start, most, missing = found.groups()
            if self.case[name] is None:
                return int(missing)
            steps = (Fraction(str(self.case[name])) - Fraction(start)) // Fraction(step)
            return min(max(steps, 0), int(most))
        parts = re.split("(?<!,) and ", words)
        return words == "Start with" or all(self.holds(part.strip("()")) for part in parts)

    def holds(self, words):
        if words.startswith("the "):
            return self.figure_holds(words)
        name, test = words.split(" ", 1)
        if (value := self.case[name]) is None:
            return test.endswith("missing") and not test.endswith("not missing")
        if test == "is missing":
            return False
        relation, operand = re.match(r"(<=|>=|>|=|is not) ([\w.]+)", test).groups()
        if relation in ("=", "is not"):
            return (value == operand) == (relation == "=")
        return eval(f"{value} {relation} {operand}")

    def figure_holds(self, words):
        if found := re.fullmatch(r"the (\w+ |)total is (.*)", words):
            figure = self.totals[found[1]]["Points"]
        elif found := re.fullmatch(r"the highest (\w+ |)total leads the next by (.*)", words):
            second, first = sorted(self.totals[found[1]].values())[-2:]
            figure = first - second
        else:
            found = re.fullmatch(r"the (\w+ |)lead of (.*) is (.*)", words)
            others = dict(self.totals[found[1]])
            figure = others.pop(found[2]) - max(others.values())
        bound = found.groups()[-1]
        low, high = [int(number) for number in re.findall(r"-?\d+", bound) * 2][:2]
        return {
            "at most N": figure <= high,
            "at least N": figure >= low,
            "from N to N": low <= figure <= high,
            "below N or above N": figure < low or figure > high,
            "N": figure == low,
            "not N": figure != low,
        }[re.sub(r"-?\d+", "N", bound)]

    def follow(self, body):
        skipped = np.inf
        for line in body.splitlines():
            if (depth := len(line) - len(line.lstrip())) > skipped:
                continue
            condition, _, then = line.strip().rpartition(":")
            skipped = np.inf if not condition or self.holds(condition[3:]) else depth
            if skipped > depth and then:
                return then.strip()
        raise AssertionError(f"no line applies to {self.case}")

    def action(self, words):
        if words.startswith("action "):
            return words.removeprefix("action ")
        assert "in a tie, the action named first" in self.sections["policy"]
        pattern = r"the action with the highest (\w+ |)total(?:, leaving out (.*)| of (.*))?"
        card, absent, named = re.fullmatch(pattern, words).groups()
        listed = re.findall(r"^    action (\w+)", self.sections["policy"], re.MULTILINE)
        names = named.split(", ") if named else [name for name in listed if name != absent]
        totals = self.totals[card]
        if "Points" in totals:
            favoured = re.search(r"a high total favours action (\w+)", self.printed)[1]
            totals = Counter({favoured: totals["Points"]})
        return max(names, key=lambda name: totals[name])


@pytest.mark.filterwarnings("ignore:column 'town'", "ignore:column 'married'")
@pytest.mark.parametrize("actions", [["deny", "approve"], ["low", "mid", "high"], EIGHT])
@pytest.mark.parametrize("seed", range(12))
def test_whoever_adds_up_the_printed_table_decides_as_predict_does(actions, seed):
    team, cases = random_team(seed, actions), applicants(150, seed + 1)
    cases.loc[:5, "town"], cases.loc[4:9, "married"] = "Leeds", "widowed"
    clerk = Clerk(str(team))
    expected = team.predict(cases).fillna("").itertuples(index=False, name=None)
    assert [clerk.decide(case) for case in cases.to_dict("records")] == list(expected)


@pytest.mark.parametrize("actions", [EIGHT, [f"a{k}" for k in range(40)]])
def test_many_actions_stay_within_a_hundred_columns(actions):
    assert max(map(len, str(random_team(0, actions)).splitlines())) <= 100


def card_team(level, router=None):
    cases = instance_of(["deny", "approve"])
    card = Scorecard("policy", (0, -1), (CardLine((Clause(Equals("town", level)),), (0, 3)),))
    return Team.on(cases, router, Split(LeadAtMost(card, 1, 0), Leaf(0), Leaf(1)))


def test_the_page_and_the_plot_hold_the_table():
    team = card_team("<b>$York$")
    page = team._repr_html_()
    assert "town = &lt;b&gt;$York$</th>" in page and ">+3</td>" in page
    assert "the total is at most 0?" in page
    drawn = [" ".join(text.get_text().split()) for text in team_plot(team).axes[0].texts]
    assert "town = <b>$York$ +3" in drawn


def test_a_summary_shows_the_lines_of_a_long_scorecard_that_count_most():
    def line(age, points, mean):
        return CardLine((Clause(AtMost("age", age)),), (0, points), mean)

    lines = [line(age, 1 + age % 2, 0.5) for age in range(20, 80)]
    card = Scorecard("policy", (0, -1), (line(18, 9, 0.001), *lines, line(90, -5, 0.8)))
    policy = Split(LeadAtMost(card, 1, 0), Leaf(0), Leaf(1))
    team = Team.on(instance_of(["deny", "approve"]), None, policy)
    short = card_excerpt(card, team)
    assert "age <= 90" in short and "+2" in short and "+1" not in short and "+9" not in short
    assert short.endswith("and 47 lines that count less; --verbose has all")
    assert "age <= 18" in str(team) and "It has 62 lines." in team._repr_html_()
    plain = replace(card, lines=card.lines[:40])
    assert card_excerpt(plain, team) == card_text(plain, team)


@pytest.mark.filterwarnings("ignore:.*(missing|gaps|drifted)")
def test_a_gap_in_a_column_that_had_none_counts_as_the_legend_says():
    cases = applicants(600)[["age", "town"]].fillna("Ely")
    gain = (cases.age - 55) / 20 + (cases.age > 70) + (cases.town == "York") - (cases.town == "Ely")
    scores = pd.DataFrame({"deny": 0.0, "approve": gain})
    team = solve(Instance(cases, scores), policy="scorecard", router="none").team
    assert "about the median of a number, and matches no level" in " ".join(str(team).split())
    median = cases.age.median()
    probes = pd.DataFrame({"age": [None, median - 5, median + 5], "town": [None, "Rye", "Rye"]})
    gap, below, above = team.scorecards["policy"].totals(team.read(probes, warn=False))[1]
    assert below <= gap <= above
    by_hand = Team.on(instance_of(["deny", "approve"]), None, random_team(2, ["a", "b"]).policy)
    assert "The team file says what a gap counts" in " ".join(str(by_hand).split())
    assert "a gap counts" not in str(card_team("York"))


def test_a_scorecard_that_no_case_needs_is_not_shown():
    assert "Scorecard" in str(card_team("York"))
    team = card_team("York", router=Leaf(0))
    assert "Scorecard" not in str(team) + team._repr_html_()


def test_the_opposite_of_a_level_is_named_only_where_new_levels_are_like_it():
    one = Split(Equals("married", "no"), Leaf(0), Leaf(1))
    team = Team.on(instance_of(["deny", "approve"]), None, one)
    assert "if married = yes: action approve\nA new level of married counts as yes." in str(team)
    both = replace(team, policy=replace(one, no=Split(Equals("married", "yes"), Leaf(1), Leaf(0))))
    assert "if married is other than no:" in str(both) and "if married is not yes:" in str(both)
    assert "new level" not in str(both)
