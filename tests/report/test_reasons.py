"""The column `reason`, for every class of rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, Team
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    FromColumn,
    Highest,
    Leaf,
    Split,
    SumAtMost,
    Term,
)
from lcp_mip.core.scorecard import CardLine, Clause, LeadAtMost, Scorecard, Slope, Winner
from lcp_mip.report.reasons import AUDITED
from tests.report.cards import applicants, instance_of, random_team

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen in training|have drifted)")
LOANS = instance_of(["deny", "approve"])
USUAL = {"age": 50, "debt": 0.5, "married": "yes", "town": "York"}


def reason(team, **case):
    return team.predict(pd.DataFrame([USUAL | case]), explain=True)["reason"][0]


def lender(*lines, start=0, router=None):
    """Each line is a term, its points for approval, and its mean count."""
    card = Scorecard("policy", (0, start), tuple(CardLine(t, (0, p), mean) for t, p, mean in lines))
    routing = router and Split(LeadAtMost(card, None, router), Leaf(0), Leaf(AI))
    return Team.on(LOANS, routing, Split(LeadAtMost(card, 1, 0), Leaf(0), Leaf(1)))


def test_a_trees_reason_is_the_tests_that_held():
    gate = Split(AtMost("age", 20.5), Leaf(0), Leaf(OPEN))
    router = Split(Equals("married", "no"), Leaf(0), Leaf(AI))
    policy = Split(AtMost("debt", 0.3), Leaf(1), Split(AtMost("debt", 0.6), Leaf(1), Leaf(0)))
    team = Team.on(LOANS, router, policy, gate)
    assert reason(team, age=19) == "gate: age <= 20"
    assert reason(team, married="no") == "gate: age >= 21 | router: married = no"
    assert reason(team).endswith("| router: married = yes | policy: debt > 0.3 and debt <= 0.6")
    assert reason(team, age=None, married="widowed", debt=None) == (
        "gate: age is missing | router: married has a new level | policy: debt is missing"
    )


def test_where_the_ai_has_one_action_the_routers_total_explains_it():
    team = lender(((Clause(Equals("married", "yes")),), 3, 0.5))
    team = replace(team, router=Split(team.policy.test, Leaf(0), Leaf(AI)), policy=Leaf(1))
    assert reason(team) == (
        "router: the total is 3 (at least 1), mainly because married = yes"
        " | policy: the same for every case"
    )


def test_constant_rules_and_columns_of_actions():
    assert reason(Team.on(LOANS, Leaf(AI), Leaf(1))) == "policy: the same for every case"
    assert reason(Team.on(LOANS, Leaf(0), Leaf(1))) == "router: the same for every case"
    team = Team.on(instance_of(["no", "yes"]), None, FromColumn.of("married", ("no", "yes")))
    assert reason(team) == "policy: married = yes"


def test_a_barred_action_is_named():
    team = Team.on(LOANS, None, Split(Equals("married", "no"), Leaf(1), Leaf(0)))
    assert reason(replace(team, allowed={"approve": "married"}), married="no") == (
        "policy: married = no | allowed: action approve needs a yes in married"
    )


def test_an_audited_case_does_not_give_the_ais_action_away():
    team, cases = random_team(0, ["deny", "approve"]), applicants(400)
    plain, pilot = (team.predict(cases, audit=share, explain=True) for share in (None, 0.5))
    drawn = pilot["route"] != plain["route"]
    assert drawn.any() and pilot["reason"].equals(plain["reason"].mask(drawn, AUDITED))


def test_points_that_a_case_did_not_get_can_be_its_reason():
    married = (Clause(Equals("married", "yes")),)
    team = lender((Slope("age", 20, 5, 12), 2, 6), (married, 6, 0.5), start=-15, router=2)
    assert reason(team, age=27, married="no") == (
        "router: the total is -13 (below -2 or above 2) | policy: the total is -13 (at most 0), "
        "mainly because age < 30; married = no"
    )
    assert reason(team, age=57).endswith("(at least 1), mainly because married = yes; age >= 55")
    assert reason(team, age=27).endswith("(at most 0), mainly because age < 30")
    assert reason(team, age=45) == "router: the total is 1 (from -2 to 2)"


def test_lines_on_one_column_count_together():
    old, york = (Clause(AtMost("age", 70.5), False),), (Clause(Equals("town", "York")),)
    team = lender((Slope("age", 20, 5, 12), 1, 6), (old, -8, 0.25), (york, 4, 0.25))
    assert reason(team, age=80).endswith("(at least 1), mainly because town = York")


def test_of_a_pair_that_failed_only_the_part_at_fault_is_named():
    pair = Clause(Equals("married", "yes")), Clause(AtMost("debt", 0.3))
    team = lender((pair, 5, 0.3), (Slope("debt", 0.1, 0.1, 6), 0, 3))
    assert reason(team).endswith("mainly because debt > 0.3")
    assert reason(team, debt=0.1).endswith("mainly because married = yes; debt <= 0.3")


def test_a_sole_human_is_not_called_by_the_name_of_a_column():
    router = Highest((Leaf(AI), Leaf(0)), ((), (Term("age", 1, fill=50),)), (0, -55))
    assert reason(Team.on(LOANS, router, Leaf(0)), age=60) == (
        "router: the score of a human is highest, mainly because age is high"
    )


def test_a_winner_is_set_against_the_runner_up():
    york, married = ((Clause(Equals(*test)),) for test in (("town", "York"), ("married", "yes")))
    card = Scorecard("policy", (0, 0, 0), (CardLine(york, (9, 9, 0)), CardLine(married, (0, 1, 0))))
    policy = Winner(card, tuple(map(Leaf, range(3))), (0, 1, 2))
    assert reason(Team.on(instance_of(["low", "mid", "high"]), None, policy)) == (
        "policy: action mid has the highest total, mainly because married = yes"
    )


def test_sums_name_the_terms_that_counted_most():
    age, debt = Term("age", 1, fill=50), Term("debt", -100, fill=0.5)
    team = Team.on(LOANS, None, Split(SumAtMost((age, debt), 0), Leaf(0), Leaf(1)))
    assert reason(team, age=60, debt=0.1).endswith("> 0, mainly because debt is low; age is high")
    scores = Highest(tuple(map(Leaf, range(3))), ((), (age,), (age, debt)), (0, -40, 10))
    assert reason(Team.on(instance_of(["low", "mid", "high"]), None, scores), age=90, debt=0.6) == (
        "policy: the score of mid is highest, mainly because debt is high"
    )


@pytest.mark.parametrize("actions", [["deny", "approve"], ["low", "mid", "high"]])
@pytest.mark.parametrize("seed", range(12))
def test_each_reason_is_true_of_its_case_whatever_the_batch(actions, seed):
    team, cases = random_team(seed, actions), applicants(120, seed + 1).set_axis(range(120, 0, -1))
    whole = team.predict(cases, explain=True)
    assert whole[["route", "action"]].equals(team.predict(cases))
    pieces = [team.predict(part, explain=True) for part in (cases[:1], cases[1:50], cases[50:])]
    assert pd.concat(pieces).equals(whole)
    named = whole["reason"].str.partition("mainly because ")[2].str.split("; ").explode()
    for words, rows in named[named != ""].groupby(named[named != ""]).groups.items():
        name, test = words.split(" ", 1)
        column = cases.loc[rows, name]
        if test.startswith(("<", ">")):
            assert column.to_frame().eval(words).all()
        elif test.endswith("missing"):
            assert (column.isna() == (test == "is missing")).all()
        else:
            assert column.notna().all()
            assert ((column == test.split()[-1]) == test.startswith("=")).all()
    assert (named != "").any()


def test_no_cases_have_no_reasons():
    found = random_team(0, ["deny", "approve"]).predict(applicants(0), explain=True)
    assert found.shape == (0, 3)


def test_a_long_sum_is_not_written_out():
    instance = Instance(np.eye(6), np.zeros((6, 2)))
    test = SumAtMost(tuple(Term(f"x{k}", k + 1) for k in range(6)), 3)
    team = Team.on(instance, None, Split(test, Leaf(0), Leaf(1)))
    assert team.predict(np.ones((1, 6)), explain=True)["reason"][0] == (
        "policy: the weighted sum > 3, mainly because "
        "x5 = 1 (yes); x4 = 1 (yes); x3 = 1 (yes); x2 = 1 (yes)"
    )
