import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lcp_mip import Instance, Team, load_team, read_table
from lcp_mip.core.rules import Equals, Leaf, Split

DATA = Path(__file__).parents[1] / "io" / "data"
TEAM = DATA / "team-v1.json"


def test_a_messy_table_is_decided_in_order(cli):
    content = "New cases\n\nCustomer;TOWN ;note; Age\n007;01;x;30\n008;KÖLN;;35,5\n009;Paris;y;61\n"
    Path("cases.csv").write_text(content, encoding="cp1252")
    run = cli("predict", TEAM, "cases.csv", "--id", "customer", "-o", "out.csv", "--json")
    assert Path("out.csv").read_text() == "Customer,route,action\n007,Ann,\n008,ai,call\n009,Bo,\n"
    assert json.loads(run.stdout)["routes"] == {"Ann": 1, "ai": 1, "Bo": 1}
    assert "1 case has a level unseen in training ('Paris')" in run.stderr


def test_an_id_that_is_named_twice_is_copied_once(cli):
    Path("cases.csv").write_text("customer,town,age\n7,01,30\n")
    cli("predict", TEAM, "cases.csv", "--id", "customer", "--id", "Customer", "-o", "out.csv")
    assert Path("out.csv").read_text() == "customer,route,action\n7,Ann,\n"


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_an_instance_serves_as_the_table(cli, ending):
    run = cli("predict", TEAM, DATA / "instance-v1.csv", "-o", f"out.{ending}")
    decisions = read_table(f"out.{ending}")
    assert decisions["case:id"].tolist() == [f"00{k}" for k in range(1, 7)]
    assert decisions["action"].fillna("").tolist() == ["wait", "", "", "call", "wait", ""]
    assert "Wrote 6 decisions" in run.stdout


@pytest.mark.parametrize("name", ["cases.csv", "cases.parquet"])
def test_a_constant_team_needs_no_column(cli, name):
    Team(None, Leaf(1), ("0", "1"), (), ()).save("team.json")
    pd.DataFrame({"x": [1, 2]}).to_csv("cases.csv", index=False)
    pd.DataFrame({"x": [1, 2]}).to_parquet("cases.parquet")
    cli("predict", "team.json", name, "-o", "out.csv")
    assert Path("out.csv").read_text() == "route,action\nai,1\nai,1\n"


def test_a_pilot_is_the_same_as_in_python(cli):
    team, table = DATA / "teams-v1" / "tree.json", DATA / "teams-v1" / "instance.csv"
    cli("predict", team, table, "--audit", 0.5, "--seed", 3, "-o", "out.csv")
    expected = load_team(team).predict(read_table(table), audit=0.5, seed=3)
    assert pd.read_csv("out.csv", dtype={"action": "str"}).equals(expected)
    assert "--audit" in cli("predict", team, table, "--audit", 5, "-o", "o.csv", status=2).stderr


def test_drift_and_edits_are_said(cli):
    text = (DATA / "teams-v1" / "humans.json").read_text(encoding="utf-8")
    Path("team.json").write_text(text.replace('"route": "Bo"', '"route": "Ann"'), encoding="utf-8")
    Path("cases.csv").write_text("town,seen,dose,age,smoker\n" + "York,,1,1,0\n" * 30)
    run = cli("predict", DATA / "teams-v1" / "humans.json", "cases.csv", "-o", "o.csv", "--json")
    assert "gaps in column 'seen': 0.0% in training, 100.0% now" in run.stderr
    assert json.loads(run.stdout)["drift"][0]["column"] == "seen"
    run = cli("predict", "team.json", "cases.csv", "-o", "out.csv", "--json")
    assert "edited by hand" in run.stderr and json.loads(run.stdout)["edited"]


def test_no_cases_give_no_decisions(cli):
    Path("cases.csv").write_text("age,town\n")
    cli("predict", TEAM, "cases.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "route,action\n"


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [
        ("ages,town\n1,a\n", "out.csv", "no column 'age'; did you mean 'ages'?"),
        ("age,town\n1,a\nold,b\n", "out.csv", "column 'age', row 2: 'old' is not a number"),
        ("age,town\n1,a\n", "cases.csv", "it is also an input"),
        ("age,town\n1,a\n", "out.doc", "name ends in one of .csv"),
        ("age,town\n1,a\n", "absent/out.csv", "there is no folder"),
    ],
)
def test_bad_input_changes_nothing(cli, content, output, cause):
    Path("cases.csv").write_text(content)
    Path("out.csv").write_text("old")
    assert cause in cli("predict", TEAM, "cases.csv", "-o", output, status=2).stderr
    assert (Path("cases.csv").read_text(), Path("out.csv").read_text()) == (content, "old")


def test_swapped_arguments(cli):
    shutil.copy(DATA / "instance-v1.csv", "cases.csv")
    assert "not a team file" in cli("predict", "cases.csv", TEAM, "-o", "o.csv", status=2).stderr


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_reasons_stay_text_in_every_format(cli, ending):
    cases = pd.DataFrame({"=1+1": ['a,"b"', "c", "d"]})
    policy = Split(Equals("=1+1", 'a,"b"'), Leaf(0), Leaf(1))
    Team.on(Instance(cases, [[0, 0]] * 3), None, policy).save("team.json")
    cases.to_parquet("cases.parquet")
    run = cli("predict", "team.json", "cases.parquet", "--explain", "-o", f"out.{ending}")
    reasons = ['policy: =1+1 = a,"b"', *['policy: =1+1 is not a,"b"'] * 2]
    assert read_table(f"out.{ending}")["reason"].tolist() == reasons and not run.stderr
