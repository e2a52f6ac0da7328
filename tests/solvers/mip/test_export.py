import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import highspy
import numpy as np
import pandas as pd
import pytest
from pyomo import core as pyo

import lcp_mip
from lcp_mip.core.rules import feature_names, leaves
from lcp_mip.solvers.codes.families import Grid
from tests import oracle
from tests.solvers.catalogue import check_result, draw, instance_of, near, rescaled

STUMPS = {"router": "tree:1", "policy": "tree:1"}
each_format = pytest.mark.parametrize("ending", ["lp", "mps"])


def optimum_of(path):
    """As a user would: HiGHS with its defaults, but for the gaps. None if infeasible."""
    highs = highspy.Highs()
    for name, value in {"output_flag": False, "mip_rel_gap": 0.0, "mip_abs_gap": 0.0}.items():
        highs.setOptionValue(name, value)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    highspy.Highs.resetGlobalScheduler(True)
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return as_maximum(highs.getInfo().objective_function_value, path)


def as_maximum(optimum, path):
    return -optimum if path.suffix == ".mps" else optimum


def run_solver(*command):
    if not shutil.which(command[0]) and not os.environ.get("CI"):
        pytest.skip(f"{command[0]} is not installed")
    subprocess.run(command, check=True, capture_output=True, timeout=60)


def optimum_in_cbc(path):
    answer = path.with_suffix(".txt")
    run_solver("cbc", path, "solve", "solution", answer)
    status, value = answer.read_text().splitlines()[0].split(" - objective value ")
    assert status in ("Optimal", "Infeasible", "Integer infeasible")
    return as_maximum(float(value), path) if status == "Optimal" else None


def optimum_in_glpk(path):
    answer = path.with_suffix(".txt")
    run_solver("glpsol", "--lp" if path.suffix == ".lp" else "--freemps", path, "-w", answer)
    status, value = re.search(r"^s mip \d+ \d+ (\w) (\S+)", answer.read_text(), re.M).groups()
    assert status in "on"  # optimal, or no feasible solution
    return as_maximum(float(value), path) if status == "o" else None


each_solver = pytest.mark.parametrize("solver", [optimum_of, optimum_in_cbc, optimum_in_glpk])


@each_solver
@each_format
@pytest.mark.parametrize(
    ("router", "policy", "options"),
    [
        ("tree:1", "tree:2", {}),
        (None, "tree:0", {}),
        ("tree:2", "tree:1", {"capacity": {"h1": 0.2}, "min_leaf": 2, "leaf_penalty": 0.03}),
        ("linear:2:1", "tree:1", {"max_deferral": 0.3, "parity": {"case:group": 0.2}}),
        ("tree:1", "tree:1", {"max_deferral": 0.1, "min_deferral": 0.9}),
        ("tree:1", "tree:1", {"min_leaf": 11}),
        (None, "tree:1", {"max_deferral": 0.5}),
        (None, "tree:1", {"min_deferral": 0.5}),
    ],
)
def test_a_file_has_the_teams_optimum(router, policy, options, ending, solver, tmp_path):
    data, path = draw(0, "levels? text", 10, humans=2, weighted=True), tmp_path / f"model.{ending}"
    lcp_mip.flow_model(instance_of(data), router=router, policy=policy, **options).write(path)
    assert solver(path) == pytest.approx(oracle.optimum(data, router, policy, **options))


@each_format
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-6, 0), (1e12, 0), (1, 1e8), (0, 0)])
def test_a_file_at_any_reward_scale(scale, offset, ending, tmp_path, caplog):
    data, path = rescaled(draw(0), scale, offset), tmp_path / f"model.{ending}"
    flow = lcp_mip.flow_model(instance_of(data), **STUMPS)
    flow.write(path)
    assert optimum_of(path) / flow.factor == near(data, oracle.optimum(data, **STUMPS))
    assert (f"{flow.factor:g} times" in path.read_text()) == (scale not in (0, 1))
    assert not caplog.records  # Pyomo would print them on stdout


@each_solver
@each_format
def test_the_command_with_awkward_names(ending, solver, cli, tmp_path):
    data = draw(1, "levels text", 10)
    names = ["a b\nend\r\nENDATA", "größe <= 5 *\\ 日本"]
    table = data.X.replace({"a": "x\nBounds", "b": "\\* é"}).set_axis(names, axis=1)
    table[["gamma:1e5 + x", "gamma:st\n:"]], table["human:Dr. Ö\nmax"] = data.gamma, data.human
    table.to_parquet(tmp_path / "instance.parquet")
    path = tmp_path / f"my model.{ending.upper()}"
    limit = ["--policy", "tree:1", "--max-ai-share", "1e5 + x=0.2"]
    answer = json.loads(cli("export", "instance.parquet", *limit, "-o", path, "--json").stdout)
    assert (answer["factor"], answer["max_bins"]) == (1, "all")
    best = oracle.optimum(data, **STUMPS, max_ai_share={"0": 0.2})
    assert solver(path.rename(tmp_path / f"model.{ending}")) == pytest.approx(best)


def test_the_comments_name_the_splits(tmp_path):
    X = pd.DataFrame({"age": [20, 40, np.nan]})
    instance = lcp_mip.Instance(X, pd.DataFrame({"keep": [1, 0, 0], "drop": [0, 1, 1]}))
    lcp_mip.flow_model(instance, router=None, policy="tree:1").write(tmp_path / "model.lp")
    text = (tmp_path / "model.lp").read_text()
    assert "\\ action1: 'drop'\n" in text
    assert "\\ policy column 0 code 0: age is missing\n" in text
    assert "\\ policy column 1 code 1: age is not missing\n" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "model.txt"], "ends in .lp or .mps"),
        (["-o", "nowhere/model.lp"], "no folder"),
        (["-o", "model.lp", "--policy", "logistic"], "cannot hold --policy logistic"),
        (["-o", "model.lp", "--max-ai-share", "other=0.1"], "no action 'other'"),
    ],
)
def test_a_refusal_leaves_the_old_file(arguments, cause, cli, instances, tmp_path):
    (tmp_path / "model.lp").write_text("old")
    assert cause in cli("export", instances / "tiny.csv", *arguments, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_constraints_on_cases_equal_brute_force(tmp_path):
    data = draw(2, cases=12, humans=2, weighted=True)
    flow = lcp_mip.flow_model(instance_of(data), **STUMPS)
    free = flow.solve()
    check_result(free, oracle.optimum(data, **STUMPS), data, **STUMPS)

    flow.model.review = pyo.Constraint(expr=flow.deferred(0, "h1") + flow.ai(1, 0) == 2)
    ai, human = np.zeros((2, 12, 2))
    human[0, 1], ai[1, 0] = data.weight.sum() / data.weight[:2]
    same = {"constraints": [lcp_mip.Share("review", ai=ai, human=human, at_least=2)]}
    best = oracle.optimum(data, **STUMPS, **same)
    assert best < free.value - 1e-6
    check_result(flow.solve(), best, data, **STUMPS, **same)
    flow.write(tmp_path / "model.mps")
    assert optimum_of(tmp_path / "model.mps") == pytest.approx(best)
    assert flow.solve().value == near(data, best)  # writing left the objective as it was

    flow.model.impossible = pyo.Constraint(expr=flow.ai(3) + flow.deferred(3) == 0)
    assert flow.solve().status == "infeasible"


def test_constraints_on_splits_and_own_variables():
    data = draw(0, cases=14)
    flow = lcp_mip.flow_model(instance_of(data))
    used = feature_names(flow.solve().team.policy)[0]
    flow.model.spare = pyo.Var(domain=pyo.NonNegativeIntegers)
    flow.model.unread = pyo.Constraint(expr=flow.splits(used) == 0)
    flow.model.short = pyo.Constraint(expr=flow.splits(rule="policy") + flow.model.spare == 1)
    result = flow.solve()
    assert used not in [feature.name for feature in result.team.features]
    assert len(leaves(result.team.policy)) == 2 - round(flow.model.spare.value)
    without = replace(data, X=data.X.drop(columns=used))
    assert result.value == near(data, oracle.optimum(without, **STUMPS))


def test_parameters_and_fixed_variables_may_change_between_solves():
    data = draw(0, cases=14)
    flow = lcp_mip.flow_model(instance_of(data), **STUMPS)
    model = flow.model
    model.staff, model.extra = pyo.Param(mutable=True, initialize=0), pyo.Var()
    model.budget = pyo.Constraint(
        expr=sum(map(flow.deferred, range(14))) <= model.staff + model.extra
    )
    for staff, extra in [(0, 0), (4, 0), (4, 10), (4, -4)]:
        model.staff = staff
        model.extra.fix(extra)
        best = oracle.optimum(data, **STUMPS, max_deferral=(staff + extra) / 14)
        assert flow.solve().value == near(data, best)


def test_gated_cases_are_neither_the_ais_nor_deferred():
    x = np.repeat([0, 1, 2], 40)
    logged = np.where(x == 0, 0, np.arange(120) % 2)
    cases = pd.DataFrame({"action": logged, "unsupported:1": x == 0})
    gamma = np.column_stack([x == 1, x == 2]) * 1.0
    instance = lcp_mip.Instance(x[:, None], gamma, np.full(120, 0.5), cases=cases)
    flow = lcp_mip.flow_model(instance, **STUMPS)
    flow.model.gated = pyo.Constraint(expr=flow.ai(0) + flow.deferred(0) == 0)
    flow.model.review = pyo.Constraint(expr=flow.deferred(40) == 1)
    routes = flow.solve().team.predict(x[:, None])["route"]
    assert routes[[0, 40, 80]].tolist() == ["fixed", "human", "ai"]


def test_a_policy_that_is_a_column():
    data = draw(0, cases=14)
    data.X["model"] = data.action
    flow = lcp_mip.flow_model(instance_of(data), policy="column:model")
    flow.model.none = pyo.Constraint(expr=sum(flow.ai(case, 1) for case in range(14)) == 0)
    same = lcp_mip.solve(instance_of(data), policy="column:model", max_ai_share={1: 0})
    assert flow.solve().value == near(data, same.value)


def test_a_stop_offers_no_team_that_the_model_has_not_passed():
    flow = lcp_mip.flow_model(instance_of(draw(0)), time_limit=0)
    flow.model.some = pyo.Constraint(expr=flow.splits() >= 1)
    result = flow.solve()
    assert (result.status, result.team) == ("time_limit", None)


def test_a_warm_start_from_a_solved_team_with_missing_values(recwarn):
    data = draw(3, "levels? text?", 12)
    team = lcp_mip.flow_model(instance_of(data), **STUMPS).solve().team
    result = lcp_mip.flow_model(instance_of(data), warm_start=team).solve()
    assert result.value == near(data, oracle.optimum(data, "tree:1", "tree:2"))
    assert not recwarn


def test_misuse_is_named():
    flow = lcp_mip.flow_model(instance_of(draw(0)), **STUMPS)
    for call, cause in [
        (lambda: flow.ai(14), "from 0 to 13"),
        (lambda: flow.ai(0, "2"), "no action '2'"),
        (lambda: flow.deferred(0, "ann"), "no human 'ann'"),
        (lambda: flow.splits("age"), "no feature 'age'"),
    ]:
        with pytest.raises(lcp_mip.InputError, match=cause):
            call()
    flow.model.square = pyo.Constraint(expr=flow.ai(0) * flow.ai(1) <= 0)
    with pytest.raises(lcp_mip.InputError, match="linear"):
        flow.solve()
    flow.model.square.deactivate()
    flow.model.one = pyo.SOSConstraint(var=flow.model.policy.split, sos=1)
    with pytest.raises(lcp_mip.InputError, match="'one' is a SOSConstraint"):
        flow.solve()
    flow.model.objective.set_value(flow.ai(0))
    with pytest.raises(lcp_mip.InputError, match="objective"):
        flow.solve()


def test_changes_that_would_give_a_wrong_team_are_refused():
    def refused(cause):
        with pytest.raises(lcp_mip.InputError, match=cause):
            flow.solve()

    flow, other = (lcp_mip.flow_model(instance_of(draw(0)), **STUMPS) for _ in range(2))
    model = flow.model
    model.rule = pyo.Constraint(expr=other.deferred(0) == 1)
    refused("not in this model")
    model.weeks = pyo.Var(domain=pyo.RangeSet(0, 14, 7))
    model.rule.set_value(sum(map(flow.deferred, range(14))) == model.weeks)
    refused("domain of 'weeks'")
    model.rule.deactivate()
    model.policy.capacity.deactivate()
    refused("own constraints")
    model.policy.capacity.activate()
    model.router.split.domain = pyo.UnitInterval
    refused("domains were changed")


def test_a_model_on_fewer_features_says_so(monkeypatch):
    monkeypatch.setattr("lcp_mip.reduction.auto.affordable_grid", lambda *_: Grid(2, ("x0", "x2")))
    flow = lcp_mip.flow_model(instance_of(draw(0)))
    assert str(flow).endswith("--max-bins 2, on only the features 'x0', 'x2'.")
