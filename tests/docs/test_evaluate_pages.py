"""The examples of docs/evaluate.md, pilot.md and report.md run, in order."""

from pathlib import Path


def test_evaluate_page(run):
    text, answers, names = run("evaluate.md")
    found = answers["evaluate"]
    keys = [*found, *found["overall"], *found["current"]]
    assert [key for key in keys if f"`{key}`" not in text] == []
    assert not found["in_sample"] and found["value"] == names["evaluation"].value
    assert Path("check.html").exists()


def test_pilot_page(run):
    _, answers, _ = run("pilot.md")
    assert answers["fit"]["pilot"].keys() == {"cases", "audit", "gain"}
    assert (
        answers["evaluate"]["design"] == "pilot"
        and answers["evaluate"]["gain_over_human"]["low"] > 0
    )


def test_report_page(run):
    run("report.md")
    written = ("report.html", "team.png", "values.png", "overlap.png")
    assert all(Path(name).stat().st_size for name in written)
