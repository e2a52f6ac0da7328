"""Each alternative is the optimum of the cases without its column, or says why it is not."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.rules import AtMost, Leaf, Split
from tests import oracle
from tests.reduction.efforts import limit_work, stepped
from tests.reduction.long_runs import counted_turns, ctrl_c, run_of, stopped_at_check
from tests.reduction.test_monotone import wavy
from tests.scoring.logs import COLUMNS, habit_log
from tests.solvers.catalogue import SEEDS, draw, instance_of, near, solve

CASES = {
    "team": ("search", "tree:1", "tree:2", {}),
    "alone": ("search", None, "tree:2", {"min_leaf": 3}),
    "deep router": ("search", "tree:2", "tree:1", {"cost": 0.1, "leaf_penalty": 0.02}),
    "linear": ("search", "linear:1", "linear:2", {}),
    "limits": ("path", "tree:1", "tree:1", {"max_deferral": 0.4, "max_ai_share": {"1": 0.3}}),
    "tight": ("path", "tree:1", "tree:1", {"min_deferral": 0.2, "max_deferral": 0.3}),
    "fair": ("path", "tree:1", "tree:2", {"action_parity": {"group": 0.2}, "min_leaf": 2}),
    "flow": ("flow", "tree:1", "tree:1", {"max_deferral": 0.4}),
}


def columns_of(team):
    return {feature.name for feature in team.features}


def twins(cases=60):
    """Action 1 pays where x > 0, and `rough` says so for most cases."""
    x = np.linspace(-1, 1, cases)
    X = pd.DataFrame({"x": x, "rough": (x > 0.3).astype(int)})
    return X, np.c_[x < 0, x > 0].astype(float), np.full(cases, 0.1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_each_equals_brute_force_without_the_column(name, seed):
    solver, router, policy, options = CASES[name]
    data = draw(seed, "levels? text binary", humans=1 + seed % 2, weighted=seed % 3 == 1)
    result = solve(solver, data, router, policy, alternatives=True, **options)
    assert result.team == solve(solver, data, router, policy, **options).team
    if result.team is None:
        assert result.alternatives is None
        return
    assert set(result.alternatives) == columns_of(result.team)
    for column, found in result.alternatives.items():
        rest = replace(data, X=data.X.drop(columns=column))
        best = oracle.optimum(rest, router, policy, **options)
        if best is None:
            assert (found.status, found.team, found.loss) == ("infeasible", None, None)
            continue
        assert found.status == "optimal" and found.objective == near(data, best)
        assert found.loss == near(data, result.value - found.value)
        value, kept = oracle.score(data, (own := found.team.predict(rest.X)), **options)
        assert kept and found.value == near(data, value)
        alike = (own.fillna("") == result.team.predict(data.X).fillna("")).all(axis=1)
        assert found.agreement == pytest.approx(np.average(alike, weights=data.weight))
    losses = [found.loss for found in result.alternatives.values() if found.team]
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fairness_limit_still_reads_the_column(seed):
    data = draw(seed, "levels binary", 20)
    data.gamma[:, 1] += np.where(data.group == "a", 10, -10)
    data.gamma[:, 0] -= np.where(data.group == "a", 10, -10)
    data = replace(data, X=data.X.assign(sex=data.group))
    options = {"router": "tree:1", "policy": "tree:1", "alternatives": True}
    result = lcp_mip.solve(instance_of(data), parity={"sex": 0.1}, **options)
    rest, found = replace(data, X=data.X.drop(columns="sex")), result.alternatives["sex"]
    best = oracle.optimum(rest, "tree:1", "tree:1", parity={"group": 0.1})
    assert found.value == near(data, best) and found.team.conditions.parity == {"sex": 0.1}


@pytest.mark.parametrize("policy", ["tree:2", "linear:2", "scorecard"])
def test_each_stays_monotone_in_the_columns_that_are_left(policy):
    instance, trends = wavy(cases=200), {"x0": -1, "x1": -1}
    instance.gamma[:, 1] -= 0.2 * (instance.features.x0 - 12)
    options = {"policy": policy, "max_bins": 6, "threads": 1}
    result = lcp_mip.solve(instance, monotone={"1": trends}, alternatives=True, **options)
    assert "x0" in result.alternatives
    binds = False
    for column, found in result.alternatives.items():
        X = instance.features.drop(columns=column)
        rest = lcp_mip.Instance(X, instance.gamma, instance.human[:, 0])
        left = {"1": {name: sign for name, sign in trends.items() if name != column}}
        assert found.value == pytest.approx(lcp_mip.solve(rest, monotone=left, **options).value)
        binds |= found.value < lcp_mip.solve(rest, **options).value
    assert binds


@pytest.mark.parametrize("policy", ["tree:1", "linear:1", "scorecard", "logistic"])
def test_without_the_only_column_the_team_is_constant(policy):
    X, gamma, human = twins(200)
    instance = lcp_mip.Instance(X[["x"]], gamma, human)
    (found,) = lcp_mip.solve(instance, policy=policy, alternatives=True).alternatives.values()
    assert (found.team.features, found.value) == ((), 0.5)


def test_a_constant_team_has_none():
    result = lcp_mip.solve(
        lcp_mip.Instance(*twins()), policy="tree:0", router=None, alternatives=True
    )
    assert result.alternatives == {} and "reads no column" in str(result)


def test_an_infeasible_alternative_names_the_limits():
    X, gamma, human = twins()
    limits = {"min_deferral": 0.1, "max_deferral": 0.2}
    result = lcp_mip.solve(lcp_mip.Instance(X, gamma, human), alternatives=True, **limits)
    found = result.alternatives["x"]
    assert (result.status, found.status, found.team) == ("optimal", "infeasible", None)
    assert "no team meets the limits" in str(result) and "--min-deferral" in found.notes[0]


@pytest.mark.parametrize("certify", [False, True])
def test_auto_keeps_the_teams_bins_and_moves_the_thresholds(monkeypatch, certify):
    limit_work(monkeypatch, 0.002, features=8.0)
    plain = stepped(3000, 5, deviation=0.3)
    X = plain.features.assign(copy=plain.features["x1"])
    instance = lcp_mip.Instance(X, plain.gamma, plain.human)
    result = lcp_mip.solve(instance, alternatives=True, certify=certify)
    assert result.max_bins != "all" and result.finer_thresholds
    for column, found in result.alternatives.items():
        rest = lcp_mip.Instance(X.drop(columns=column), plain.gamma, plain.human)
        assert (found.status, found.max_bins) == ("optimal", result.max_bins)
        assert found.value >= lcp_mip.solve(rest, max_bins=result.max_bins).value - 1e-12
    *others, last = result.alternatives.items()
    assert last[0] in ("x1", "copy") and abs(last[1].loss) < 1e-3 and last[1].agreement > 0.99
    assert all(found.loss > 0.05 for _, found in others)


def test_auto_keeps_the_features_that_it_narrowed_the_search_to(monkeypatch):
    limit_work(monkeypatch, 0.002)
    result = lcp_mip.solve(stepped(1000, 60), alternatives=True)
    assert result.alternatives and len(result.features) < 60
    for column, found in result.alternatives.items():
        assert columns_of(found.team) <= {*result.features, *columns_of(result.team)} - {column}


def test_a_scorecard_is_learned_again():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["strong", "weak", "noise"])
    lift = (2 * X.strong + X.weak + rng.normal(size=1500)).to_numpy()
    scores = np.c_[np.zeros(1500), lift], np.full(1500, 0.3)
    result = lcp_mip.solve(lcp_mip.Instance(X, *scores), policy="scorecard:4", alternatives=True)
    assert list(result.alternatives)[:2] == ["strong", "weak"] and "not proved best" in str(result)
    for column, found in result.alternatives.items():
        rest = lcp_mip.Instance(X.drop(columns=column), *scores)
        assert found.value == lcp_mip.solve(rest, policy="scorecard:4").value


def test_what_the_options_read_cannot_be_left_out():
    X, gamma, human = twins()
    X = X.assign(model=np.arange(len(X)) % 2 | X.rough, adult=X.x < 0.9)
    options = {"policy": "column:Model", "allowed": {1: "adult"}, "alternatives": True}
    result = lcp_mip.solve(lcp_mip.Instance(X, gamma, human + 0.6), **options)
    statuses = {column: found.status for column, found in result.alternatives.items()}
    assert statuses == {"x": "optimal", "model": "required", "adult": "required"}
    assert result.alternatives["x"].team.allowed == {"1": "adult"}


def test_given_rules_and_directions_that_read_the_column_are_dropped():
    instance = lcp_mip.Instance(*twins())

    def without_x(policy):
        result = lcp_mip.solve(instance, router=None, policy=policy, alternatives=True)
        return result.alternatives["x"]

    exact, rough = (Split(AtMost(*cut), Leaf(0), Leaf(1)) for cut in [("x", 0), ("rough", 0.5)])
    assert without_x([exact]).status == "required"
    assert without_x([exact, rough]).loss == pytest.approx(9 / 60)
    assert without_x(lcp_mip.Linear(0, directions=[{"X": 1}, {"rough": 1}])).value == 51 / 60
    assert without_x(lcp_mip.Linear(0, directions=[{"x": 1}])).value == 0.5


def test_a_warm_start_serves_only_the_first_team():
    instance, options = lcp_mip.Instance(*twins()), {"router": None, "policy": "tree:1"}
    start = lcp_mip.solve(instance, **options).team
    result = lcp_mip.solve(instance, warm_start=start, alternatives=True, **options)
    assert columns_of(result.alternatives["x"].team) == {"rough"}


def test_the_gate_does_without_the_column_too():
    instance = lcp_mip.cross_fit(habit_log(), **COLUMNS)
    result = lcp_mip.solve(instance, policy="tree:1", alternatives=True)
    found = result.alternatives["x"]
    assert result.team.gate and "x" not in columns_of(found.team) and "gate" in found.notes[0]


def test_a_gate_that_bars_an_impossible_action_needs_its_column():
    log = habit_log()
    log["x"] = (log.x > 0.7).astype(int)
    chances = pd.DataFrame({"treat": 0.5 - log.x / 2, "wait": 0.5 + log.x / 2})
    instance = lcp_mip.cross_fit(log, **COLUMNS, propensity=chances)
    found = lcp_mip.solve(instance, policy="tree:1", alternatives=True).alternatives["x"]
    assert found.status == "required" and "gate" in found.notes[0]


def check_stopped(result, whole):
    for column, found in result.alternatives.items():
        if result.team != whole.team:
            assert found.stopped and found.team is None
            continue
        best = whole.alternatives[column].value
        assert found.bound is None or found.bound >= best - 1e-12
        assert found.team is None or found.value <= best + 1e-12
        assert found.stopped or found.value == best


def test_ctrl_c_keeps_what_was_found_and_a_checkpoint_resumes_it(tmp_path):
    instance, options = run_of("team")
    with counted_turns() as first:
        lcp_mip.solve(instance, **options)
    with counted_turns() as turns:
        whole = lcp_mip.solve(instance, alternatives=True, **options)
    options = options | {"checkpoint": tmp_path / "run.json"}
    lcp_mip.solve(instance, **options)
    with counted_turns((len(turns) - len(first)) // 2, ctrl_c) as before:
        result = lcp_mip.solve(instance, alternatives=True, **options)
    check_stopped(result, whole)
    assert result.status == "interrupted" and "The run stopped before" in str(result)
    assert {found.status for found in result.alternatives.values()} == {"optimal", "interrupted"}
    with counted_turns() as after:
        assert (
            lcp_mip.solve(instance, alternatives=True, **options).alternatives == whole.alternatives
        )
    assert len(before) + len(after) < len(turns) - len(first) / 2


def test_the_time_limit_at_any_step():
    instance = instance_of(draw(0, "levels binary text?", 30))
    with stopped_at_check(None, None) as looks:
        whole = lcp_mip.solve(instance, alternatives=True)
    stopped = 0
    for point in range(len(looks)):
        with stopped_at_check(point, "time_limit"):
            result = lcp_mip.solve(instance, alternatives=True)
        check_stopped(result, whole)
        stopped += result.status == "optimal" and "(so far)" in str(result)
    assert stopped


def test_the_command_saves_each_under_a_safe_name(cli, tmp_path):
    data = draw(0, "real real real", 60)
    data.X.columns = ["../a b", "../A/b", "東京" * 200]
    lcp_mip.write_instance(instance_of(data), "cases.csv")
    run = cli("solve", "cases.csv", "--save-alternatives", "others", "--json")
    alternatives = json.loads(run.stdout)["alternatives"]
    saved = [json.loads(path.read_text("utf-8")) for path in (tmp_path / "others").iterdir()]
    assert len(saved) == len(alternatives) == 3 and len(list(tmp_path.iterdir())) == 2
    for column, found in alternatives.items():
        assert found["team"] in saved
        path = next(line for line in run.stderr.splitlines() if repr(column) in line).split()[-1]
        data.X.drop(columns=column).to_csv("new.csv", index=False)
        cli("predict", path, "new.csv", "-o", "decisions.csv")


@pytest.mark.parametrize(
    ("folder", "cause"), [("cases.csv", "not a folder"), ("no/such", "there is no folder")]
)
def test_a_folder_that_cannot_be_written_fails_before_the_run(cli, tmp_path, folder, cause):
    (tmp_path / "cases.csv").write_text("not read")
    assert cause in cli("solve", "cases.csv", "--save-alternatives", folder, status=2).stderr
