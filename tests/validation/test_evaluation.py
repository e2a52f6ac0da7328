import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from lcp_mip import (
    InputError,
    Instance,
    Share,
    Team,
    cross_fit,
    evaluate,
    read_instance,
    solve,
    write_instance,
)
from lcp_mip.cli import main
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, OPEN, AtMost, Leaf, Split
from tests.scoring.logs import QUICK, letters_log

# Cases 0 and 1 go to the human; the AI takes "no" in cases 2 and 3, and "yes" in 4 and 5.
TABLE = pd.DataFrame(
    {
        "x": [0, 1, 2, 3, 4, 5],
        "gamma:no": [1, 2, 3, 5, 0, 0],
        "gamma:yes": [0, 0, 0, 0, 6, 8],
        "human:all": [4, 6, 1, 1, 2, -1],
        "case:weight": [1, 3, 1, 1, 1, 1],
        "case:action": ["no", "no", "no", "yes", "no", "yes"],
        "case:group": list("abaabb"),
    }
)
INSTANCE = Instance.from_table(TABLE)
ROUTER = Split(AtMost("x", 1.5), Leaf(0), Leaf(AI))
POLICY = Split(AtMost("x", 3.5), Leaf(0), Leaf(1))


def team(gate=None, **conditions):
    return Team.on(INSTANCE, ROUTER, POLICY, gate, Conditions(**conditions))


def test_figures_worked_by_hand():
    found = evaluate(team(cost=0.5), INSTANCE)
    assert found.value == pytest.approx((3.5 + 3 * 5.5 + 3 + 5 + 6 + 8) / 8)
    assert found.human.value == pytest.approx(25 / 8 - 0.5)
    assert found.gain_over_human.value == pytest.approx(found.value - found.human.value)
    assert (found.saved_cost, found.deferral_rate) == (0.25, 0.5)
    assert found.gain_in_outcomes.value == pytest.approx((44 - 25) / 8)
    assert [tuple(vars(row).values()) for row in found.routes] == [
        ("ai", 4, 0.5, 0.75, 5.5, 0.5),
        ("human", 2, 0.5, 5.5, 1.75, 0.5),
    ]
    assert [(row.cases, row.value.value) for row in found.leaves["router"]] == [(2, 5), (4, 5.5)]
    assert [(row.cases, row.value.value) for row in found.leaves["policy"]] == [(2, 4), (2, 7)]
    assert found.low is None and "An interval needs" in str(found)


def test_cost_can_be_replaced():
    assert evaluate(team(cost=0.5), INSTANCE, cost=0).value == pytest.approx(44 / 8)
    with pytest.raises(InputError, match="--cost"):
        evaluate(team(), INSTANCE, cost=np.nan)


def test_the_gain_is_paired():
    rng = np.random.default_rng(0)
    shared = rng.normal(scale=100, size=(400, 1))
    noisy = Instance({"x": rng.uniform(0, 5, 400)}, np.hstack([shared, shared]) + 1, shared[:, 0])
    found = evaluate(Team.on(noisy, ROUTER, POLICY), noisy)
    assert found.high - found.low > 10
    assert 0.6 < found.gain_over_human.low < found.gain_over_human.high < 0.8


def test_gate_exceptions_and_untried_actions_are_counted():
    gate = Split(AtMost("x", 3.5), Split(AtMost("x", 1.5), Leaf(OPEN), Leaf(0)), Leaf(OPEN))
    flagged = Instance.from_table(TABLE.assign(**{"case:unsupported:yes": TABLE["x"] != 4}))
    found = evaluate(team(gate), flagged)
    assert (found.gated_cases, found.gate_exceptions, found.pessimistic_cases) == (2, 1, 1)
    assert found.value == pytest.approx((4 + 18 + 3 + 5 + 6 - 1) / 8)
    assert [row.route for row in found.routes] == ["ai", "human", "fixed"]
    assert [row.cases for row in found.leaves["policy"]] == [0, 2]
    assert found.leaves["policy"][0].value is None
    assert "In 1 of them" in str(found) and "no evidence" in str(found)
    assert evaluate(team(gate), flagged, overlap="off").pessimistic_cases == 0


def test_constraints_are_measured_on_new_cases():
    limited = team(max_deferral=0.4, max_ai_share={"yes": 0.3}, parity={"case:group": 0.5})
    found = evaluate(limited, INSTANCE, constraints=[Share("mine", ai=1.0, at_most=1)])
    assert [use.used for use in found.uses] == pytest.approx([0.5, 0.25, 3 / 5 - 1 / 3, 0.5])
    assert [use.met for use in found.uses] == [False, True, True, True]
    assert "(missed)" in str(found)

    found = evaluate(limited, Instance.from_table(TABLE.drop(columns="case:group")))
    assert len(found.uses) == 2
    assert "--parity case:group=0.5 cannot be checked: no column 'case:group'" in str(found)


def test_several_humans_in_another_column_order():
    table = TABLE.drop(columns="human:all").assign(**{"human:Ann": 2.0, "human:Bo": 3.0})
    staffed = Team.on(
        Instance.from_table(table), ROUTER, POLICY, conditions=Conditions(cost={"Bo": 0.5})
    )
    found = evaluate(staffed, Instance.from_table(table[table.columns[::-1]]))
    assert (found.best_human, found.human.value) == ("Bo", 2.5)
    assert {row.route: (row.cases, row.human) for row in found.routes} == {
        "ai": (4, 3),
        "Ann": (2, 2),
        "Bo": (0, None),
    }


def test_an_instance_without_humans():
    alone = Instance.from_table(TABLE.drop(columns="human:all"))
    found = evaluate(Team.on(alone, None, POLICY), alone)
    assert found.value == pytest.approx(29 / 8) and found.human is None
    assert "Human" not in str(found)
    with pytest.raises(InputError, match="no 'human:<name>' column"):
        evaluate(team(), alone)


def test_the_command_labels_the_cases_that_chose_the_team(tmp_path):
    replace(team(), trained_on=INSTANCE.fingerprint).save(tmp_path / "team.json")
    write_instance(INSTANCE, tmp_path / "same.csv")
    write_instance(INSTANCE.take(slice(1, None)), tmp_path / "other.csv")

    def run(name, *options):
        paths = str(tmp_path / "team.json"), str(tmp_path / name)
        return CliRunner().invoke(main, ["evaluate", *paths, *options]).stdout

    assert "on 6 cases, in-sample" in run("same.csv")
    assert "in-sample" not in run("other.csv") and "played no part" in run("other.csv")
    answer = json.loads(run("same.csv", "--json", "--cost", "2"))
    assert (answer["value"], answer["in_sample"]) == (4.5, True)


@pytest.mark.parametrize("path", ["~/cases", "~/cases/part.parquet"])
def test_a_folder_or_a_home_path_is_read_as_any_instance_file(path, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    table = pd.DataFrame({"x": [1, 2], "gamma:a": [1, 0], "gamma:b": [0, 1], "human:all": [0, 0]})
    (tmp_path / "cases").mkdir()
    table.reset_index().to_parquet(tmp_path / "cases/part.parquet")
    assert evaluate(solve(read_instance(path)).team, path).in_sample


def test_dm_scores_get_no_interval():
    table = pd.concat([TABLE] * 10, ignore_index=True)
    assert evaluate(team(), Instance.from_table(table)).low is not None
    found = evaluate(team(), Instance.from_table(table.assign(**{"case:estimator": "dm"})))
    leaves = [row.value for rows in found.leaves.values() for row in rows]
    assert {found.low, found.gain_over_human.low, *(leaf.low for leaf in leaves)} == {None}
    assert "DM scores" in str(found)


def test_the_command_names_bad_input(cli):
    team().save("team.json")
    TABLE.drop(columns="x").to_csv("no_feature.csv", index=False)
    TABLE.rename(columns={"gamma:yes": "gamma:maybe"}).drop(columns="case:action").to_csv("a.csv")
    TABLE[["x"]].to_csv("log.csv", index=False)
    for name, cause in {
        "no_feature.csv": "no column 'x'",
        "a.csv": "no action 'yes'",
        "log.csv": "`lcp-mip score` makes an instance",
        "absent.csv": "cannot read absent.csv",
    }.items():
        assert cause in cli("evaluate", "team.json", name, status=2).stderr


def bail_log(seed, judges=("Ann", "Bo"), actions=("free", "hold", "tag")):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.uniform(0, 5, 600), "did": rng.choice(actions, 600)}
    log = pd.DataFrame({**columns, "judge": rng.choice(judges, 600)})
    return log.assign(fled=(rng.random(600) < 0.2 + 0.5 * (log["did"] != "hold")).astype(int))


def scored(log, **options):
    models = {"reward_model": "linear", "propensity_model": "linear", "minimize": True}
    return cross_fit(log, action="did", reward="fled", human="judge", **models | options)


@pytest.fixture(scope="module")
def bail_team():
    """Ann keeps the low cases, and the AI holds the others."""
    conditions = Conditions(cost={"Bo": 0.01})
    return Team.on(scored(bail_log(0)), ROUTER, Leaf(1), conditions=conditions)


def test_a_log_is_scored_as_the_teams_own_was(bail_team, cli):
    later = bail_log(1)
    expected = evaluate(bail_team, scored(later))
    bail_team.save("team.json")
    later.assign(after=later["fled"], ward=later["x"] > 2, old="free").to_csv("later.csv")
    options = "--by", "ward", "--current", "old"
    found = json.loads(cli("evaluate", "team.json", "later.csv", *options, "--json").stdout)
    assert found["value"] == pytest.approx(expected.value) and found["overall"]["gain"]["low"] > 0
    assert len(found["groups"]["ward"]) == 2 and found["current"]["gain"]["low"] > 0.2
    text = cli("evaluate", "team.json", "later.csv", *options).stdout
    assert "fewer cases per 1,000 with fled = 1, counting costs" in " ".join(text.split())
    shown = float(text.partition("\n  Team ")[2].split()[0])
    assert shown == pytest.approx(-expected.value, abs=0.001)  # the rounded rival plus the gain
    assert f"{expected.value:.3f}" not in text


@pytest.fixture(scope="module")
def writes_to_all():
    """A team from the staff's own log, which allowed for hidden information."""
    return Team.on(cross_fit(letters_log(0, 1, 500), **QUICK, hidden=2), None, Leaf(1))


def test_a_trials_propensities_serve_a_team_that_had_none(writes_to_all, cli):
    trial = letters_log(0.1, 0, 2000, seed=1).drop(columns="size")
    expected = evaluate(writes_to_all, cross_fit(trial, **QUICK, propensity="chance"))
    for given in "chance", trial["chance"].to_numpy():
        found = evaluate(writes_to_all, trial, propensity=given)
        assert found.gain_over_human == expected.gain_over_human
    text = " ".join(str(found).split())
    assert text.startswith("The team beats the trial's random actions on these cases: expect")
    assert "Random actions" in text and "Give the log itself" not in text
    assert found.sensitivity["gain_over_human"].estimate < 1.5 and not found.fragile

    writes_to_all.save("team.json")
    trial.to_csv("trial.csv", index=False)
    printed = cli("evaluate", "team.json", "trial.csv", "--propensity", "chance", "--json").stdout
    assert json.loads(printed)["value"] == pytest.approx(expected.value)
    refused = cli("evaluate", "team.json", "trial.csv", "--propensity", "0.5", status=2)
    assert "contradict the log" in refused.stderr


def test_propensities_that_would_do_nothing_are_refused(writes_to_all):
    with pytest.raises(InputError, match="--propensity needs a log"):
        evaluate(team(), INSTANCE, propensity=0.5)
    with pytest.raises(InputError, match="--propensity does not apply.*'audit'"):
        evaluate(writes_to_all, letters_log(0, 0, 50).assign(route="ai"), propensity=0.5)


def test_an_instance_scored_another_way_is_refused(bail_team):
    with pytest.raises(InputError, match="different ways.*minimize"):
        evaluate(bail_team, scored(bail_log(1), minimize=False))


def test_leavers_and_absent_actions_matter_only_if_the_team_uses_them(bail_team):
    assert evaluate(bail_team, bail_log(1, ("Ann", "Cy"), ("free", "hold"))).overall.gain.value > 0
    with pytest.raises(InputError, match="'Ann'"):
        evaluate(bail_team, bail_log(1, judges=("Bo", "Cy")))
    with pytest.raises(InputError, match="'hold'"):
        evaluate(bail_team, bail_log(1, actions=("free", "tag")))


def test_the_ais_decisions_in_an_instance_are_not_taken_for_the_humans():
    with pytest.raises(InputError, match="evaluate the log itself"):
        evaluate(team(), TABLE.assign(route=["human"] * 2 + ["ai"] * 4))


def test_hidden_information_is_said_first(bail_team):
    record = replace(bail_team.scoring.hidden_test, detected=True, strength=2.0, action="tag")
    wary = replace(bail_team, scoring=replace(bail_team.scoring, hidden=2.0, hidden_test=record))
    found, trusting = evaluate(wary, bail_log(1)), evaluate(wary, scored(bail_log(1)))
    assert str(found).startswith("People see something") and found.value < trusting.value
    assert "but these scores assume that they do not" in " ".join(str(trusting).split())


def test_an_edited_team_says_so():
    assert "edited by hand" in str(evaluate(replace(team(), edited=True), INSTANCE))
    assert "edited" not in str(evaluate(team(), INSTANCE))


def test_a_released_team_file_evaluates_on_an_instance_and_asks_for_one(cli):
    data = Path(__file__).parents[1] / "io" / "data"
    found = cli("evaluate", data / "team-v1.json", data / "instance-v1.csv", "--report", "a.html")
    assert "Who gets which cases" in found.stdout and Path("a.html").exists()
    read_instance(data / "instance-v1.csv").features.to_csv("log.csv")
    assert "does not record" in cli("evaluate", data / "team-v1.json", "log.csv", status=2).stderr
