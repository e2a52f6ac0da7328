"""An option takes effect, or is refused."""

import shlex

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.solvers.flow import solve as flow_solve
from tests.scoring.logs import QUICK, step_log
from tests.solvers.catalogue import draw, instance_of

LOG = "log.csv --action action --reward reward"
LABELS = "log.csv --action action --label truth"
STUMPS = {"router": "tree:1", "policy": "tree:1"}
FLOW = {**STUMPS, "formulation": "flow", "threads": 1}


@pytest.fixture(scope="module")
def instance():
    return instance_of(draw(0, "real levels", 60))


@pytest.fixture(scope="module")
def team(instance):
    return lcp_mip.solve(instance, **STUMPS).team


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("solve cases.csv", "--presolve off"),
        ("solve cases.csv --solver mip", "--presolve off"),
        ("solve cases.csv --formulation flow", "--checkpoint run.json"),
        ("solve cases.csv --policy logistic", "--max-bins 8"),
        ("solve cases.csv --policy logistic", "--solver mip"),
        ("solve cases.csv --policy logistic", "--levels groups"),
        ("solve cases.csv --policy linear:1 --router none", "--levels groups"),
        ("solve cases.csv --policy tree:0 --router tree:0", "--levels groups"),
        ("solve cases.csv", "--ridge 0.1"),
        ("solve cases.csv", "--sheet first"),
        ("solve cases.csv", "--text absent"),
        ("solve cases.parquet", "--separator ,"),
        ("solve cases.parquet", "--decimal comma"),
        ("solve cases.parquet", "--encoding cp1251"),
        ("fit cases.csv", "--folds 10"),
        ("fit cases.csv", "--presolve off"),
        ("fit cases.csv --json", "--verbose"),
        ("fit alone.csv", "--current x1"),
        (f"fit {LABELS}", "--clip 0.1"),
        ("frontier cases.csv --no-heldout", "--folds 3"),
        ("frontier cases.csv", "--presolve off"),
        (f"frontier {LABELS}", "--vary hidden"),
        ("compare cases.csv --no-heldout", "--folds 3"),
        ("compare cases.csv", "--clip 0.1"),
        (f"score {LABELS} -o out.csv", "--estimator ips"),
        (f"score {LOG} --propensity p -o out.csv", "--clip 0.1"),
        ("predict team.json cases.csv -o out.csv", "--seed 1"),
        ("predict team.json cases.csv -o out.csv", "--seed 0"),
        ("predict team.json cases.csv -o out.csv --audit 0", "--seed 3"),
        ("evaluate team.json cases.parquet", "--dates dmy"),
        ("reproduce stylized", "--separator ,"),
    ],
)
def test_a_command_refuses_an_idle_option(command, option, cli, instance, team):
    for name in ("cases.csv", "cases.parquet"):
        lcp_mip.write_instance(instance, name)
    lcp_mip.write_instance(instance_of(draw(0, humans=0)), "alone.csv")
    log = step_log(100)
    log.assign(p=0.5, truth=np.where(log.x > 0, "treat", "wait")).to_csv("log.csv", index=False)
    team.save("team.json")
    error = cli(*shlex.split(f"{command} {option}"), status=2).stderr
    assert option.split()[0] in error and "has no effect" in error and "cases.csv:" not in error


@pytest.mark.parametrize("option", ["--time-limit 1", "--presolve off", "--solver mip", "--seed 1"])
def test_export_has_no_options_of_a_run(option, cli):
    error = cli("export", "cases.csv", "-o", "model.lp", *option.split(), status=2).stderr
    assert "No such option" in error


def test_a_table_option_may_be_for_one_of_several_tables(cli, instance, team):
    lcp_mip.write_instance(instance, "cases.parquet")
    team.predict(instance).to_csv("other.csv", sep=";", index=False)
    options = "--decisions other.csv --separator ; --text action --no-heldout --policy tree:1"
    assert "other.csv" in cli("compare", "cases.parquet", *options.split()).stdout


@pytest.mark.parametrize("read", [lcp_mip.read_table, lcp_mip.read_instance])
@pytest.mark.parametrize(
    ("ending", "option", "value"),
    [
        ("parquet", "sheet", "first"),
        ("parquet", "separator", ";"),
        ("parquet", "encoding", "cp1251"),
        ("parquet", "decimal", "comma"),
        ("csv", "sheet", "first"),
        ("csv", "text", ["absent"]),
    ],
)
def test_a_reader_refuses_an_idle_option(read, ending, option, value, instance, tmp_path):
    lcp_mip.write_instance(instance, path := tmp_path / f"cases.{ending}")
    with pytest.raises(lcp_mip.InputError, match=f"--{option} has no effect"):
        read(path, **{option: value})


def test_text_takes_effect_on_a_typed_table(tmp_path):
    pd.DataFrame({"ward": [7, 12]}).to_parquet(path := tmp_path / "cases.parquet")
    assert lcp_mip.read_table(path, text=["Ward"])["ward"].tolist() == ["7", "12"]


RUNS = [lcp_mip.solve, lcp_mip.fit, lcp_mip.frontier, lcp_mip.compare]


@pytest.mark.parametrize("run", RUNS)
def test_a_warm_start_needs_a_team_of_the_classes(run, instance, team):
    with pytest.raises(lcp_mip.InputError, match="warm_start is outside the classes"):
        run(instance, warm_start=team, router="tree:0", policy="tree:0")
    with pytest.raises(lcp_mip.InputError, match="warm_start is outside the classes"):
        run(instance, warm_start=team, **FLOW | {"router": "tree:0", "policy": "tree:0"})
    with pytest.raises(lcp_mip.InputError, match="warm_start needs a Team"):
        run(instance, warm_start="team.json", **FLOW)


@pytest.mark.parametrize("run", RUNS)
def test_a_warm_start_reaches_the_flow_mip(run, instance, team, monkeypatch):
    starts, solve = [], flow_solve.Presolve.solve

    def watched(self, start):
        starts.append(start)
        return solve(self, start)

    monkeypatch.setattr(flow_solve.Presolve, "solve", watched)
    run(instance, warm_start=team, **FLOW)
    assert any(starts)


def test_what_only_python_can_ask_for(instance, team):
    log = step_log(100)
    for call, cause in [
        (lambda: lcp_mip.fit(instance, formulation="flow", warm_start=team), "warm_start has no"),
        (lambda: lcp_mip.fit(log, **QUICK, heldout=False, current="action"), "--current has no"),
        (lambda: lcp_mip.flow_model(instance, formulation="path"), "--formulation path has no"),
        (lambda: lcp_mip.flow_model(instance, solver="search"), "--solver search"),
        (
            lambda: lcp_mip.TeamEstimator(presolve=False).fit(log[["x"]], log.reward, log.action),
            "--presolve has no",
        ),
    ]:
        with pytest.raises(lcp_mip.InputError, match=cause):
            call()
