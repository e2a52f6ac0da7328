import re
import subprocess
import sys

import pytest

from lcp_mip.cli import main

HEAVY = {"numpy", "pandas", "numba", "pyarrow", "pyomo", "scipy", "sklearn", "matplotlib"}


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "lcp_mip", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


@pytest.mark.parametrize("command", ["", *main.list_commands(None)])
def test_help_loads_no_heavy_library(command):
    modules = imported(*command.split(), "--help")
    assert "click" in modules and not HEAVY & modules


def test_the_search_loads_only_what_it_uses(instances):
    modules = imported("solve", instances / "tiny.csv")
    assert "numba" in modules and not {"sklearn", "scipy.stats", "matplotlib", "pyomo"} & modules


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_command_takes_json(cli, command):
    assert "--json" in cli(command, "--help").stdout


def listed(text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_fits_a_screen_and_leads_to_every_option(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    command, text = main.get_command(None, name), cli(name, "--help").stdout
    assert sum(len(line) // 81 + 1 for line in text.splitlines()) <= 60
    if command.common:
        assert listed(text) == set(command.common) and f"{name} --help-all" in text
        text = cli(name, "--help-all").stdout
    flags = {each.opts[-1] for each in command.params if each.param_type_name == "option"}
    assert listed(text) == flags | {"--help"}


def test_help_groups_the_options_with_the_common_ones_first(cli):
    text = cli("fit", "--help-all").stdout
    places = [text.index(part) for part in ("The log:", "  --action COL", "Rules:", "--threads")]
    assert places == sorted(places)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("closed", [">&-", "2>&-"])
def test_a_closed_stream_does_not_cost_the_team(instances, tmp_path, closed):
    team = tmp_path / "team.json"
    command = [sys.executable, "-m", "lcp_mip", "solve", instances / "tiny.csv", "-o", team]
    run = subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", *command], capture_output=True)
    assert run.returncode == 0 and team.exists() and b"Traceback" not in run.stderr
