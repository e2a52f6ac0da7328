import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, compare, evaluate, solve
from lcp_mip.core.clock import Clock
from lcp_mip.paper.stylized import stylized_log, stylized_population
from lcp_mip.validation import methods
from lcp_mip.validation.folds import forward_folds

FROM_INSTANCE = {"human", "dr-ai", "ptc-dr", "hai-dr", "hai-dr-gradient", "hai-dr-polished"}
FROM_INSTANCE.add("hai-dr-scorecard")
SMALL = {"policy": "tree:1", "folds": 2}


@pytest.fixture(scope="module")
def instance():
    return stylized_population(200, 0).truth()


@pytest.fixture(scope="module")
def from_log():
    models = {"reward_model": "boosting", "propensity_model": "boosting"}
    return compare(stylized_log(1600), action="action", reward="reward", **models, **SMALL)


def test_a_log_gives_every_method_near_its_true_value(from_log):
    true = {"human": -1 / 3, "dm": 5, "dr-ai": 5, "ptc-dr": 6, "dm-complex": 25 / 3}
    true |= dict.fromkeys(["hai-dr", "hai-dr-gradient", "hai-dr-polished", "ai-ai"], 22 / 3)
    assert set(from_log.methods) == {*true, "hai-ips", "ptc-ips", "hai-dr-scorecard"}
    assert true["ptc-dr"] < from_log.methods["hai-dr-scorecard"].heldout.low < true["dm-complex"]
    assert not from_log.approximate
    for name, value in true.items():
        method = from_log.methods[name]
        assert method.value == pytest.approx(value, abs=0.6), name
        assert method.heldout.low - 0.2 < value < method.heldout.high + 0.2, name


def test_no_method_reads_the_labels_of_the_cases_that_it_decides():
    log = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (100, 3)), columns=["x", "a", "y"])
    found = compare(log, action="a", label="y", heldout=False, policy="tree:1")
    assert set(found.methods) == FROM_INSTANCE
    assert max(method.value for method in found.methods.values()) < 0.8


def test_differences_are_paired(from_log):
    exact, sequential = from_log.methods["hai-dr"], from_log.methods["ptc-dr"]
    assert sequential.difference.value == pytest.approx(
        sequential.heldout.value - exact.heldout.value
    )
    assert sequential.difference.high < 0
    assert exact.difference.low == exact.difference.high == 0
    assert from_log.methods["ai-ai"].deferral_rate == 0 < exact.deferral_rate


def test_no_team_of_the_class_beats_the_exact_one_in_sample(from_log):
    for name in ("human", "dm", "dr-ai", "ptc-dr", "ptc-ips", "hai-ips"):
        assert from_log.methods[name].value <= from_log.exact.value + 1e-9
    assert from_log.methods["hai-dr-polished"].value >= from_log.methods["hai-dr-gradient"].value


def test_two_steps_on_weighted_rewards_keep_the_policy_of_the_ai_alone(from_log):
    two_steps, joint = from_log.methods["ptc-ips"], from_log.methods["hai-ips"]
    assert two_steps.status == "optimal"
    assert two_steps.value == pytest.approx(6, abs=0.6)
    assert two_steps.value < joint.value - 0.5


def test_text_and_plot_name_every_method(from_log):
    labels = [label.get_text() for label in from_log.plot().axes[0].get_yticklabels()]
    assert labels == [f"{methods.METHODS[key]} ({key})" for key in from_log.methods]
    assert "worse than the exact team: Humans alone; AI, on predicted rewards;" in str(from_log)


def test_held_out_values_come_from_teams_that_never_saw_those_cases():
    rng = np.random.default_rng(0)
    noise = Instance(rng.normal(size=(300, 6)), rng.normal(size=(300, 2)), rng.normal(size=300))
    comparison = compare(noise, folds=2)
    assert set(comparison.methods) == FROM_INSTANCE
    assert comparison.approximate
    (fold,) = forward_folds(noise, 2, 0, Clock())
    for name, policy in (("hai-dr", "tree:2"), ("hai-dr-gradient", "logistic")):
        method, team = comparison.methods[name], solve(fold.train, policy=policy).team
        assert method.heldout.value == pytest.approx(evaluate(team, fold.test).value)
        assert method.heldout.value < method.value


@pytest.fixture(scope="module")
def dense():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6))
    effect = X.sum(axis=1) + rng.normal(size=600)
    return Instance(X, np.c_[-effect, effect], np.where(X[:, 0] > 1, 6.0, -1.0))


@pytest.mark.parametrize("options", [{}, {"router": None}, {"max_deferral": 0.05}])
def test_the_scorecard_team_beats_a_stump_on_many_small_effects_within_the_limits(dense, options):
    found = compare(dense, **SMALL, **options).methods["hai-dr-scorecard"]
    assert "policy" in found.team.scorecards and found.difference.low > 0 and not found.broken
    assert (found.team.router is None) == ("router" in options)
    assert found.deferral_rate <= options.get("max_deferral", 1)


def test_scorecards_can_be_the_exact_class(dense):
    found = compare(dense, policy="scorecard:3", heldout=False).methods
    assert found["dr-ai"].value <= found["hai-dr"].value < found["hai-dr-scorecard"].value


def test_the_ridge_reaches_the_gradient_team_and_is_refused_where_there_is_none(dense):
    found = compare(dense, policy="tree:1", heldout=False, ridge=0.1).methods["hai-dr-gradient"]
    smooth, close = (solve(dense, policy="logistic", ridge=ridge).value for ridge in (0.1, 0))
    assert found.value == pytest.approx(smooth) and smooth < close
    with pytest.raises(InputError, match="--ridge.*without --policy logistic"):
        solve(dense, ridge=0.1)
    with pytest.raises(InputError, match="ridge"):
        compare(dense, ridge=-1)


def test_given_teams_and_decisions_get_their_distance(instance):
    best, alone = solve(instance, policy="tree:1"), solve(instance, policy="tree:1", router=None)
    oracle = pd.DataFrame({"action": instance.gamma.argmax(axis=1)})
    tables = {"same": best.team.predict(instance.features), "oracle": oracle}
    comparison = compare(
        instance, teams=alone.team, decisions=tables, heldout=False, policy="tree:1"
    )
    distances = {name: given.distance for name, given in comparison.given.items()}
    above = best.value - instance.gamma.max(axis=1).mean()
    assert distances == pytest.approx(
        {"team 1": best.value - alone.value, "same": 0, "oracle": above}
    )
    assert "outside its class" in str(comparison)


def test_a_team_and_decisions_cannot_share_a_name(instance):
    team, table = solve(instance).team, pd.DataFrame({"action": [0] * len(instance)})
    with pytest.raises(InputError, match="'old' names both a team and decisions"):
        compare(instance, teams={"old": team}, decisions={"old": table}, **SMALL)


def test_a_dict_of_scores_is_an_instance(instance):
    best = solve(instance, policy="tree:1")
    found = compare(
        instance.to_table().to_dict("list"), teams=best.team, heldout=False, policy="tree:1"
    )
    assert found.exact.value == pytest.approx(best.value)
    assert found.given["team 1"].distance == pytest.approx(0)


def test_rows_that_break_a_constraint_are_marked(instance):
    comparison = compare(instance, max_deferral=0.1, heldout=False, policy="tree:1")
    broken = {name for name, method in comparison.methods.items() if method.broken}
    assert broken == {"human", "hai-dr-gradient"}
    assert "Team, by gradient !" in str(comparison)


def test_an_instance_without_humans(instance):
    comparison = compare(Instance(instance.features, instance.gamma), router=None, **SMALL)
    assert set(comparison.methods) == FROM_INSTANCE - {"human"}
    assert {method.deferral_rate for method in comparison.methods.values()} == {0}


def test_ctrl_c_keeps_the_methods_that_have_run(instance, monkeypatch):
    def interrupted(cases, options, clock, *effort):
        result = solve(cases, options, clock, *effort)
        if result.solver == "gradient":
            clock.halt("interrupted")
        return replace(result, status=clock.reason or result.status)

    solve = methods.solve
    monkeypatch.setattr(methods, "solve", interrupted)
    comparison = compare(instance, **SMALL)
    assert comparison.status == "interrupted"
    teams = ["hai-dr-gradient", "hai-dr-scorecard", "hai-dr"]
    assert list(comparison.methods) == ["human", "dr-ai", "ptc-dr", *teams]
    assert "interrupted" in str(comparison)


def test_a_time_limit_is_shared_between_the_solves(instance, monkeypatch):
    limits = []

    def recorded(grid, cases, options, clock, effort):
        limits.append(clock.remaining)
        return solve_on(grid, cases, options, clock, effort)

    solve_on = methods.solve_on
    monkeypatch.setattr(methods, "solve_on", recorded)
    compare(instance, time_limit=1300, heldout=False, policy="tree:1")
    assert limits == pytest.approx([600, 1300 / 7, 1300 / 6], rel=0.1)


def test_logistic_is_refused_as_the_exact_class(instance):
    with pytest.raises(InputError, match="always runs logistic"):
        compare(instance, policy="logistic")


def test_the_command(cli, instance, tmp_path):
    instance.to_table().to_csv("cases.csv", index=False)
    cli("solve", "cases.csv", "--policy", "tree:1", "-o", "team.json")
    cli("predict", "team.json", "cases.csv", "-o", "made.csv")
    given = "--team team.json --decisions made.csv --plot p.svg --policy tree:1 --folds 2"
    answer = json.loads(cli("compare", "cases.csv", *given.split(), "--json").stdout)
    assert set(answer["methods"]) == FROM_INSTANCE
    for method in answer["methods"].values():
        assert {"value", "deferral_rate", "status", "seconds"} <= set(method)
        assert set(method["heldout"]) == {"value", "low", "high"}
    assert [given["distance"] for given in answer["given"].values()] == [0, 0]
    assert "<svg" in (tmp_path / "p.svg").read_text()


def test_infeasible_constraints_exit_3(cli, instance):
    instance.to_table().to_csv("cases.csv", index=False)
    limits = "--max-deferral 0.1 --max-ai-share 0=0.1 --max-ai-share 1=0.1 --policy tree:1"
    assert "cannot hold" in cli("compare", "cases.csv", *limits.split(), status=3).stdout
