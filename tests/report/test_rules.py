"""Printed teams and the labels around them, as a user reads them."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, Team, evaluate, fit, solve
from lcp_mip.core.record import ScoringRecord
from lcp_mip.core.rules import FromColumn, Highest, InSet, Leaf, Split, Term, labels_of
from lcp_mip.report.diagrams import diagrams
from lcp_mip.report.fits import fit_text

CASES = pd.DataFrame({"age": [-1, 30, 50, 70, None, None], "town": ["York", "Hull"] * 3})


def team_that_calls(called):
    scores = pd.DataFrame({"call": np.where(called, 3.0, 0.0), "wait": 1.0})
    return solve(Instance(CASES, scores), router=None, policy="tree:1").team


def words(printed):
    return " ".join(str(printed).split())


@pytest.mark.parametrize(
    ("called", "lines"),
    [
        (
            [1, 1, 0, 0, 1, 1],
            ["age <= 40 or missing: action call 4", "age >= 41: action wait"],
        ),
        (
            [1, 1, 0, 0, 0, 0],
            ["age <= 40: action call 2", "age >= 41 or missing: action wait"],
        ),
        ([0, 0, 0, 0, 1, 1], ["if age is missing: action call 2 cases, value 3"]),
        ([1, 0, 0, 0, 0, 0], [": action call 1 case", "or missing: action wait 5 cases, value 1"]),
        ([0, 1, 0, 1, 0, 1], ["if town = Hull: action call 3", "if town = York: action wait 3"]),
        ([1, 1, 1, 1, 1, 1], ["always: action call 6 cases, value 3"]),
    ],
)
def test_rules_show_the_users_names_the_gaps_and_each_leafs_worth(called, lines):
    team = team_that_calls(called)
    assert team.predict(CASES)["action"].eq("call").tolist() == list(map(bool, called))
    for line in lines:
        assert line in words(team)


@pytest.mark.parametrize(
    ("column", "low", "high"),
    [
        ([0, 0, 1, 1], "= 0 (no)", "= 1 (yes)"),
        ([False, False, True, True], "is false", "is true"),
        ([1, 2, 3, 4], "<= 2", ">= 3"),
        ([1.5, 2, 3, 4], "<= 2.5", "> 2.5"),
        (pd.to_timedelta([1, 2, 4, 5], unit="D"), "<= 3 days 11:20:00", "> 3 days 11:20:00"),
        ([datetime.time(hour) for hour in (6, 8, 9, 17)], "<= 08:20:00", "> 08:20:00"),
        (pd.date_range("2024-02-28", periods=4), "on or before 2024-02-29", "after 2024-02-29"),
        (
            pd.date_range("2024-02-28 06:00", periods=4, freq="12h"),
            "on or before 2024-02-29 00:00:00",
            "after 2024-02-29 00:00:00",
        ),
        (pd.period_range("2024-02", periods=4, freq="M"), "in or before 2024-03", "after 2024-03"),
        (pd.period_range("2024Q2", periods=4, freq="Q"), "in or before 2024Q3", "after 2024Q3"),
        (pd.Categorical(list("CBAA"), list("CBA"), ordered=True), "from C to B", "= A"),
    ],
)
def test_a_threshold_reads_in_its_columns_own_terms(column, low, high):
    cases = pd.DataFrame({"c": column})
    team = solve(Instance(cases, np.eye(2)[[0, 0, 1, 1]]), router=None, policy="tree:1").team
    assert f"if c {low}: action 0" in words(team) and f"if c {high}: action 1" in words(team)
    assert diagrams(team)["Policy (what the AI does)"].text == f"c {low}?"


@pytest.mark.parametrize("policy", ["linear:2", "logistic"])
def test_a_printed_sum_is_short_and_decides_as_predict_does(policy):
    def places(count):
        return pd.DataFrame(random.normal([51.5, -70.1], 0.01, (count, 2)), columns=["lat", "lon"])

    random = np.random.default_rng(0)
    cases, later = places(500), places(20_000)
    gamma = pd.DataFrame({"no": 0, "yes": 100 * (cases["lat"] + cases["lon"] + 18.6)})
    team = solve(Instance(cases, gamma), router=None, policy=policy).team
    test, action = words(team).split(" if ")[1].split(": action ")[:2]
    assert len(test) < 48
    assert (
        later.eval(test).tolist() == (team.predict(later)["action"] == action.split()[0]).tolist()
    )


def test_shortened_scores_decide_the_training_cases_alike():
    random = np.random.default_rng(0)
    instance = Instance(random.normal(1000, 1, (2000, 2)), np.zeros((2000, 3)))
    weights = random.normal(size=(3, 2))
    sums = tuple((Term("x0", a), Term("x1", b)) for a, b in weights)
    rule = Highest(tuple(map(Leaf, range(3))), sums, tuple(-1000 * weights.sum(axis=1)))
    team = Team.on(instance, None, rule)
    assert (team.decide(instance).action == labels_of(rule, instance.features, 2000)).all()
    assert max(len(repr(term.weight)) for terms in team.policy.terms for term in terms) < 11


def test_a_leaf_shows_its_support_and_a_loss_is_not_negated():
    leaf = Leaf(0, cases=1200, value=-0.3, took=45, low=-0.42, high=-0.18)
    team = replace(team_that_calls([1] * 6), policy=leaf)
    assert "1,200 cases, 45 took it, value -0.30 (-0.42 to -0.18)" in words(team)
    assert "action call no case in training" in words(replace(team, policy=Leaf(0, 0, took=0)))
    assert "9 cases, none took it" in words(replace(team, policy=Leaf(0, 9, took=0)))
    team = replace(team, scoring=ScoringRecord(reward="relapse", minimize=True))
    assert "value 0.30 (0.18 to 0.42)" in words(team)
    assert "mean of 'relapse' there (lower is better)" in words(team)


def test_a_policy_that_gets_no_case_gives_no_advice():
    team = solve(Instance(CASES, np.zeros((6, 2)), np.ones(6))).team
    assert "Policy (what the AI does) not used: the AI gets no case" in words(team)
    assert diagrams(team)["Policy (what the AI does)"].text.startswith("Not used")


def test_sets_of_levels_and_columns_of_actions():
    cases = pd.DataFrame({"ward": pd.Categorical([2, 5, 7, 9]), "model": ["1", "0", "1", "0"]})
    router = Split(InSet("ward", ("2", "5", "9")), Leaf(0), Leaf(-1))
    instance = Instance(cases, np.zeros((4, 2)), np.zeros(4))
    team = Team.on(instance, router, FromColumn.of("model", instance.actions))
    assert "if ward in {2, 5, 9}: a human decides if ward not in {2, 5, 9}: the AI" in words(team)
    assert "the action in column model:" in words(team)
    assert team.predict(cases)["action"].fillna("").tolist() == ["", "", "1", ""]


def test_a_frame_is_matched_by_name_and_an_unseen_level_is_not_equal():
    team = team_that_calls([0, 1] * 3)
    later = pd.DataFrame({"TOWN": ["Bath", "hull", "Bath"], "other": 0})
    with pytest.warns(UserWarning, match="2 cases have a level unseen"):
        assert team.predict(later)["action"].tolist() == ["wait", "call", "wait"]
    with pytest.raises(InputError, match="no column 'town'"):
        team.predict(later[["other"]])


def test_several_humans_are_labelled_as_the_best_one_or_as_logged():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"who": ["Ann", "Bo"] * 100, "act": random.integers(2, size=200)})
    log["won"] = (log["who"] == "Bo") + random.normal(size=200)
    quick = {"reward_model": "linear", "propensity_model": "linear", "folds": 2}
    found = fit(log, action="act", reward="won", human="who", policy="tree:0", **quick)
    printed = fit_text(found, verbose=True)
    assert "Humans as logged" in printed and "Best human alone" in printed
    assert "Humans alone" not in printed
    evaluation = str(evaluate(found.team, found.instance))
    assert "Humans as logged" in evaluation and "the human is Bo" in evaluation
    infeasible = solve(found.instance, min_deferral=0.9, capacity={"Ann": 0.1, "Bo": 0.1})
    assert "Humans alone" not in str(infeasible)


def test_a_person_with_a_number_for_a_name_is_called_a_person():
    staff = pd.DataFrame({"7": [2.0], "8": [0.0]})
    team = solve(Instance({"x": [0]}, {"a": [1], "b": [0]}, staff)).team
    assert "person 7 decides" in str(team)
