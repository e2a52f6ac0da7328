import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from lcp_mip import cross_fit, read_instance
from tests.scoring.logs import COLUMNS, step_log

ROLES = ("--action", "action", "--reward", "reward")


def test_the_file_holds_what_cross_fit_returns(cli):
    step_log(100).to_csv("log.csv", index=False)
    printed = json.loads(cli("score", "log.csv", *ROLES, "-o", "out.csv", "--json").stdout)
    assert (printed["cases"], printed["features"]) == (100, ["x", "z"])
    expected = cross_fit("log.csv", **COLUMNS)
    np.testing.assert_array_equal(read_instance("out.csv").gamma, expected.gamma)


def test_a_spreadsheets_log_gives_the_clean_logs_instance(cli):
    log = step_log(100).round(4)
    log.to_csv("clean.csv", index=False)
    log.rename(columns={"action": "Action "}).to_csv(
        "saved.csv", sep=";", decimal=",", encoding="utf-16"
    )
    for name in ("clean", "saved"):
        cli("score", f"{name}.csv", *ROLES, "-o", f"{name}-out.csv")
    clean, saved = (read_instance(f"{name}-out.csv") for name in ("clean", "saved"))
    assert clean.features.equals(saved.features) and clean.cases.equals(saved.cases)
    np.testing.assert_array_equal(clean.gamma, saved.gamma)


def test_bad_input_writes_nothing_and_keeps_the_log(cli):
    step_log(100).to_csv("log.csv", index=False)
    before = Path("log.csv").read_text()
    assert "also an input" in cli("score", "log.csv", *ROLES, "-o", "log.csv", status=2).stderr
    assert "--action" in cli("score", "log.csv", "-o", "out.csv", status=2).stderr
    assert Path("log.csv").read_text() == before
    assert not Path("out.csv").exists()


def test_people_side_by_side_and_a_payoff_file_that_is_never_overwritten(cli):
    Path("log.csv").write_text("x,truth,ann,bob\n1,0,0,1\n2,1,1,1\n")
    Path("payoff.csv").write_text(payoff := "truth,0,1,2\n0,1,-1,0\n1,-3,1,0\n")
    command = "score log.csv --action ann,bob --label truth --payoff payoff.csv -o"
    cli(*command.split(), "out.csv")
    instance = read_instance("out.csv")
    assert instance.action_values == (0, 1, 2)
    assert instance.human.tolist() == [[1, -1], [1, 1]]
    assert "also an input" in cli(*command.split(), "payoff.csv", status=2).stderr
    assert Path("payoff.csv").read_text() == payoff


@pytest.mark.parametrize("name", ["tiny", "stylized", "credit"])
def test_the_documented_command_remakes_each_shipped_instance(cli, instances, name):
    lines = (instances / "README.md").read_text(encoding="utf-8").splitlines()
    (command,) = [line for line in lines if line.endswith(f"-o instances/{name}.csv")]
    _, _, log, *options, _ = shlex.split(command)
    cli("score", instances.parent / log, *options, "out.csv")
    made, shipped = read_instance("out.csv"), read_instance(instances / f"{name}.csv")
    assert made.features.equals(shipped.features)
    np.testing.assert_array_equal(made.human, shipped.human)
    assert np.corrcoef(made.gamma.ravel(), shipped.gamma.ravel())[0, 1] > 0.98
