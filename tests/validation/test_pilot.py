"""Logs written after deployment, and the size of a pilot."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip import InputError, Team, evaluate
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, AtMost, Leaf, Split
from lcp_mip.validation.deployed import _Trial
from lcp_mip.validation.pilot import pilot_size

ROUTER = Split(AtMost("x", 0.25), Leaf(0), Leaf(AI))
POLICY = Split(AtMost("x", 0.5), Leaf(0), Leaf(1))
TRUE_GAIN = 0.75 * 0.5 * 0.4  # on the AI's cases, humans take the wrong action half the time


def cases(count, seed):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.random(count), "did": rng.choice(["a", "b"], count)}
    return pd.DataFrame({**columns, "clerk": rng.choice(["Ann", "Bo"], count)}), rng


def with_losses(log, rng):
    wrong = (log["did"] == "b") != (log["x"] > 0.5)
    return log.assign(loss=5 + 0.4 * wrong + rng.normal(size=len(log)))


def team_for(instance, **conditions):
    return Team.on(instance, ROUTER, POLICY, conditions=Conditions(**conditions))


def deployed(team, count=400, seed=1, audit=0.5):
    log, rng = cases(count, seed)
    routed = team.predict(log, audit=audit, seed=None if audit is None else seed)
    log = log.assign(did=routed["action"].fillna(log["did"]), **routed.drop(columns="action"))
    return with_losses(log.assign(clerk=log["clerk"].mask(log["route"] == "ai")), rng)


@pytest.fixture(scope="module")
def instance():
    models = {"reward_model": "linear", "propensity": 0.5, "human": "clerk"}
    log = with_losses(*cases(2000, 0))
    return lcp_mip.cross_fit(log, action="did", reward="loss", minimize=True, **models)


@pytest.fixture(scope="module")
def team(instance):
    return team_for(instance)


def test_the_gain_is_unbiased_over_every_draw_of_the_audit():
    """Draws with under two cases on a side are refused, so the scores are checked directly."""
    by_ai, by_person = np.array([1.0, 4, 2, 8, 3]), np.array([7.0, 0, 1, 5, 9])
    audit, weight = np.array([0.2, 0.2, 0.5, 0.7, 0.7]), np.array([1.0, 2, 1, 3, 1])
    means = np.zeros((2, 5))
    for draw in map(np.array, product([False, True], repeat=5)):
        trial = _Trial(audit, draw, np.array([0, 0, 0, 1, 2]), weight)
        scores = trial.scores(np.where(draw, by_person, by_ai))
        means += np.where(draw, audit, 1 - audit).prod() * np.array(scores)
    assert means == pytest.approx(np.array([by_ai, by_person]))


def test_pilots_of_the_advised_size_cover_and_mostly_find_the_gain(team, instance):
    size = pilot_size(team, instance, TRUE_GAIN * 0.8)
    assert size.cases == pytest.approx(7.85 * 0.75 * 4.08 / size.gain**2, rel=0.12)
    gains = [evaluate(team, deployed(team, 1100, seed)).gain_over_human for seed in range(20)]
    assert sum(gain.low <= TRUE_GAIN <= gain.high for gain in gains) >= 17
    assert 12 <= sum(gain.low > 0 for gain in gains) <= 19


def test_no_pilot_is_advised_without_a_gain_to_find(team, instance):
    assert pilot_size(team, instance, -0.1) is None
    assert pilot_size(team, instance, TRUE_GAIN / 100) is None  # it would take millions
    assert pilot_size(Team.on(instance, Leaf(0), POLICY), instance, 0.1) is None


def test_a_pilot_reports_the_humans_from_their_own_cases(instance):
    team = team_for(instance, cost=0.1)
    log = deployed(team, 4000, audit=0.2)
    found = evaluate(team, log.assign(loss=np.where(log["route"] == "ai", 1.0, 3.0)))
    assert (found.design, found.human.value) == ("pilot", pytest.approx(-3.1))
    assert found.gain_over_human.value == pytest.approx(2.1 * (log["x"] > 0.25).mean())
    assert found.overall.human_actions["a"] == pytest.approx(0.5, abs=0.04)
    assert [row.ai for row in found.routes] == [pytest.approx(-1), None, None]
    assert "assumes nothing about confounding" in " ".join(str(found).split())


def test_a_pilot_file_may_leave_the_ais_actions_blank(team, cli):
    log = deployed(team)
    log.assign(did=log["did"].mask(log["route"] == "ai")).to_csv("pilot.csv", index=False)
    assert evaluate(team, "pilot.csv").value == pytest.approx(evaluate(team, log).value)


@pytest.mark.parametrize("others_answer", [True, False])
def test_with_a_column_per_person_the_routed_one_counts(others_answer):
    log = cases(200, 0)[0][["x"]].assign(Ann="b", Bo="a")
    log["right"] = np.where(log["x"] > 0.5, "b", "a")
    instance = lcp_mip.cross_fit(log, action=["Ann", "Bo"], label="right")
    team = Team.on(instance, Split(AtMost("x", 0.25), Leaf(1), Leaf(AI)), POLICY)
    log["route"] = team.predict(log)["route"]
    log["Bo"] = log["Bo"].where(log["route"] == "Bo")
    log["Ann"] = log["Ann"].where((log["route"] == "Bo") & others_answer)
    assert evaluate(team, log).value == 1


def test_without_an_audit_nothing_is_said_of_the_humans_alone(team):
    log = deployed(team, audit=None)
    found = evaluate(team, log)
    assert (found.design, found.value) == ("deployed", pytest.approx(-log["loss"].mean()))
    assert found.human is found.gain_over_human is found.overall.human_actions is None
    assert found.routes[0].human is None and "Humans alone" not in str(found)


def test_a_limit_set_by_the_humans_is_checked_only_with_an_audit(instance):
    team = team_for(instance, no_harm=["case:side"])
    pilot, plain = (
        evaluate(team, deployed(team, audit=audit).assign(side=["l", "r"] * 200))
        for audit in (0.5, None)
    )
    assert pilot.uses and not pilot.unchecked
    assert plain.unchecked and not plain.uses


def test_a_pilot_by_group_leaves_the_figures_alone(instance):
    team = team_for(instance, parity={"case:side": 1})
    log = deployed(team).assign(side=["l", "r"] * 200, cost=[0, 0, 1, 1] * 100)
    found = evaluate(team, log, by="cost")
    assert list(found.groups) == ["cost", "side"] and len(found.uses) == 1
    assert found.human == evaluate(team, log).human


def test_a_few_overrides_are_noted(team):
    log = deployed(team)
    log.loc[log.index[(log["route"] == "ai") & (log["did"] == "a")][:3], "did"] = "b"
    assert evaluate(team, log).notes[0].startswith("3 cases of 400 did not get")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda log: log.assign(did="a"), "give the team that was deployed"),
        (lambda log: log.drop(columns="audit"), "a pilot's column 'audit'"),
        (lambda log: log.assign(audit=log["audit"].replace(0.5, 0.1)), "expects about"),
        (lambda log: log.assign(audit=100 * log["audit"]), "from 0 to 1"),
        (lambda log: log.assign(route=log["route"].mask(log.index == 4)), "'route', row 5"),
        (lambda log: log.assign(loss=log["loss"].mask(log.index == 4)), "missing"),
        (lambda log: log.drop(columns="loss"), "no column 'loss'"),
    ],
)
def test_a_log_that_is_no_trial_of_this_team_is_refused(team, damage, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(team, damage(deployed(team)))
