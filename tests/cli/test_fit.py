import json
from pathlib import Path

import pandas as pd
import pytest

from tests.scoring.logs import step_log

FIT = ("fit", "log.csv", "--action", "action", "--reward", "reward", "--policy", "tree:1")


@pytest.fixture(autouse=True)
def log(cli):
    step_log(200).to_csv("log.csv", index=False)


def test_from_a_log_to_a_team_a_page_and_decisions(cli):
    printed = json.loads(cli(*FIT, "-o", "team.json", "--report", "fit.html", "--json").stdout)
    assert {"value", "objective", "bound", "gap", "deferral_rate", "max_bins"} < set(printed)
    assert printed["status"] == "optimal"
    for name in ("team", "human", "ai", "gain_over_human"):
        held = printed["heldout"][name]
        assert held["low"] < held["value"] < held["high"]
    assert "The team beats the humans alone" in Path("fit.html").read_text(encoding="utf-8")
    cli("predict", "team.json", "log.csv", "-o", "decisions.csv")
    treated = pd.read_csv("decisions.csv")["action"] == "treat"
    assert (treated == (step_log(200)["x"] > 0)).mean() > 0.85


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (("--min-deferral", 0.6, "--max-deferral", 0.4), 3),
        (("--time-limit", 0), 4),
        (("--report", "log.csv"), 2),
    ],
)
def test_without_a_team_nothing_is_written(cli, options, status):
    cli(*FIT, "-o", "team.json", *options, status=status)
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_a_table_is_refused_as_the_team_before_the_log_is_read(cli):
    run = cli("fit", "absent.csv", "--action", "a", "--reward", "r", "-o", "team.csv", status=2)
    assert "a table's name" in run.stderr


def test_the_payoff_table_is_never_overwritten(cli):
    Path("payoff.html").write_text("kept")
    labelled = ("fit", "log.csv", "--action", "action", "--label", "action")
    run = cli(*labelled, "--payoff", "payoff.html", "--report", "payoff.html", status=2)
    assert "also an input" in run.stderr and Path("payoff.html").read_text() == "kept"


def test_an_instance_is_fitted_in_full_and_with_at_least_the_certified_gain(cli):
    cli("score", *FIT[1:6], "-o", "instance.csv")
    classes = ("instance.csv", "--router", "none", "--policy", "tree:1", "--min-leaf", 1)
    assert "from noise alone" in " ".join(cli("fit", *classes, "--verbose").stdout.split())
    fitted = json.loads(cli("fit", *classes, "--json").stdout)
    solved = json.loads(cli("solve", *classes, "--certify", "--json").stdout)
    assert fitted["heldout"]["gain_over_human"]["low"] >= solved["certified_gain"] > 0
