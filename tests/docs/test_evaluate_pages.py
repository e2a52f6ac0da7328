"""The examples of docs/evaluate.md and report.md run, and the tutorial's pilot fits pilot.md."""

import json
import re
from pathlib import Path

import lcp_mip
from lcp_mip.report import charts


def test_evaluate_page(run):
    text, answers, names = run("evaluate.md")
    found = answers["evaluate"]
    keys = [*found, *found["overall"], *found["current"]]
    assert [key for key in keys if f"`{key}`" not in text] == []
    assert not found["in_sample"] and found["value"] == names["evaluation"].value
    assert Path("check.html").exists()


def test_the_tutorials_pilot_is_as_the_pilot_page_says(run, cli):
    text = (Path(__file__).parents[2] / "docs" / "pilot.md").read_text(encoding="utf-8")
    run("tutorial.md")
    found = json.loads(cli("evaluate", "team.json", "pilot.csv", "--json").stdout)
    assert found["design"] == "pilot" and found["gain_over_human"]["low"] > 0

    log = "instances/logs/stylized.csv", "--action", "action", "--reward", "reward"
    advice = json.loads(cli("fit", *log, "--json").stdout)["pilot"]
    assert advice.keys() == {"cases", "audit", "gain"}
    assert all(f"`{key}`" in text for key in advice)


def test_report_page(run):
    text = run("report.md")[0]
    assert Path("report.html").stat().st_size
    assert all(hasattr(charts, name) for name in re.findall(r"`(\w+_plot)\(", text))
    log = "instances/logs/stylized.csv"
    fit = lcp_mip.fit(log, action="action", reward="reward", policy="tree:1")
    for figure in charts.team_plot(fit.team), charts.values_plot(fit), charts.overlap_plot(fit):
        figure.savefig("plot.png")
        assert figure.axes and Path("plot.png").stat().st_size
