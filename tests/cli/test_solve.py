import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lcp_mip

# The AI is right below 3 and the humans above; the optimum is (4 + 2 + 5 + 5) / 4.
SMALL = "x,gamma:a,gamma:b,human:all\n1,4,0,1\n2,0,2,1\n3,1,0,5\n4,0,1,5\n"
KEYS = "status value objective bound gap deferral_rate solver max_bins seconds"


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.csv").write_text(SMALL)
    return tmp_path / "small.csv"


@pytest.fixture
def hard(tmp_path):
    """Noise, on which deep classes cannot be proved soon."""
    rng = np.random.default_rng(0)
    noise = lcp_mip.Instance(*(rng.normal(size=(3000, k)) for k in (12, 3, 1)))
    lcp_mip.write_instance(noise, tmp_path / "hard.parquet")
    return [tmp_path / "hard.parquet", "--policy", "tree:4", "--max-bins", "all"]


def test_text_and_saved_team(cli, small):
    run = cli("solve", small, "-o", "team.json")
    assert "optimal" in run.stdout and "4 in-sample" in run.stdout
    assert str(lcp_mip.load_team("team.json")) in run.stdout


@pytest.mark.parametrize("engine", ["--solver=search", "--solver=mip", "--formulation=flow"])
def test_json_is_one_object_and_nothing_else(small, engine):
    """In a process of its own, so that what HiGHS prints from C would be seen."""
    command = [sys.executable, "-m", "lcp_mip", "solve", small, engine, "--json"]
    run = subprocess.run([*command, "-o", small.with_suffix(".json")], capture_output=True)
    answer = json.loads(run.stdout)
    assert run.returncode == 0 and set(KEYS.split()) <= set(answer)
    assert (answer["status"], answer["deferral_rate"]) == ("optimal", 0.5)
    assert answer["value"] == pytest.approx(4) == answer["bound"]


def test_infeasible_exits_3(cli, small):
    limits = ["--max-deferral", "0", "--max-ai-share", "a=0.1", "--max-ai-share", "b=0.1"]
    run = cli("solve", small, *limits, "--json", "-o", "team.json", status=3)
    assert json.loads(run.stdout)["status"] == "infeasible" and not Path("team.json").exists()


def test_no_team_in_time_exits_4(cli, small):
    limits = ["--min-deferral", "0.25", "--max-deferral", "0.25", "--time-limit", "0"]
    answer = json.loads(cli("solve", small, *limits, "--json", status=4).stdout)
    assert (answer["status"], answer["team"]) == ("time_limit", None)


def test_a_team_at_the_time_limit_exits_0(cli, hard):
    answer = json.loads(cli("solve", *hard, "--time-limit", "0.5", "--json").stdout)
    assert answer["status"] == "time_limit" and answer["value"] < answer["bound"]


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_exits_130_and_keeps_the_team(hard, tmp_path):
    command = [sys.executable, "-m", "lcp_mip", "solve", *hard, "--time-limit", "200", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "-o", tmp_path / "team.json"], **pipes) as run:
        next(line for line in run.stderr if "searching" in line)
        run.send_signal(signal.SIGINT)
        answer = json.loads(run.communicate()[0])
    assert (run.returncode, answer["status"]) == (130, "interrupted")
    team = lcp_mip.load_team(tmp_path / "team.json")
    assert team.trained_on == lcp_mip.read_instance(hard[0]).fingerprint


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (SMALL, ["--parity", "sex=0.1"], "no column 'sex'"),
        (SMALL, ["--max-ai-share", "c=0.1"], "no action 'c'"),
        (SMALL, ["--max-ai-share", "0.1"], "not of the form NAME=VALUE"),
        (SMALL, ["--max-deferral", "30"], "--max-deferral: 30 is not a number from 0 to 1"),
        (SMALL, ["--policy", "forest"], "unknown policy class 'forest'"),
        (SMALL, ["--policy", "tree:9"], "use tree:6 or less"),
        (SMALL, ["-o", "bad.csv"], "it is also an input"),
        (SMALL.replace("gamma:b", "b"), [], "two or more 'gamma:<action>' columns, found 1"),
        (SMALL.replace("human:all", "y"), [], "--router none"),
        (SMALL.replace("2,0,2", "2,,2"), [], "column 'gamma:a', row 2: the value is empty"),
        (SMALL.replace("2,0,2", "2,nan,2"), [], "column 'gamma:a', row 2"),
        (SMALL.replace("2,0,2", "2,0,-inf"), [], "column 'gamma:b', row 2: '-inf' is not a finite"),
        (SMALL.splitlines()[0], [], "no cases"),
        ("", [], "holds no table"),
        (None, [], "cannot read bad.csv: No such file"),
    ],
)
def test_bad_input_exits_2_with_the_cause(cli, content, options, cause):
    if content is not None:
        Path("bad.csv").write_text(content)
    run = cli("solve", "bad.csv", *options, "--json", status=2)
    assert cause in run.stderr and not run.stdout


@pytest.mark.parametrize("name", ["log.csv", "log.TSV.gz", "log.pq", "log.xlsx"])
def test_a_team_never_replaces_a_table(cli, small, name):
    Path(name).write_text("kept")
    run = cli("solve", small, "-o", name, status=2)
    assert "a table's name" in run.stderr and not run.stdout
    with pytest.raises(lcp_mip.InputError, match="a table's name"):
        lcp_mip.solve(lcp_mip.read_instance(small)).team.save(name)
    assert Path(name).read_text() == "kept"


def test_neither_a_query_nor_a_report_replaces_a_table(cli, instances):
    Path("log.csv").write_text("kept")
    cli("solve", instances / "tiny.csv", "-o", "team.json")
    fit = "fit", instances / "logs" / "stylized.csv", "--action", "action", "--reward", "reward"
    for command in (("sql", "team.json", "-o"), (*fit, "--report")):
        assert "a table's name" in cli(*command, "log.csv", status=2).stderr
    assert Path("log.csv").read_text() == "kept"
