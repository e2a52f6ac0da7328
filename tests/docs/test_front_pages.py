"""The README and the tutorial run and print what they show, and links lead somewhere."""

import re
from pathlib import Path

import pytest

import lcp_mip

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "instances" / "README.md"]
SHOW_OUTPUT = {"README.md": 1, "docs/tutorial.md": 3}


@pytest.mark.parametrize("page", SHOW_OUTPUT)
def test_a_page_prints_what_it_shows(run, page):
    run(ROOT / page)


def test_no_other_page_shows_output():
    blocks = {page: page.read_text("utf-8").count("```text") for page in PAGES}
    assert {page: n for page, n in blocks.items() if n} == {
        ROOT / page: n for page, n in SHOW_OUTPUT.items()
    }


def test_frontier_page(run):
    _, answers, names = run("frontier.md")
    assert answers["frontier"]["vary"] == "hidden" and names["curve"].status == "optimal"


def test_a_frontier_of_caps_is_a_qini_curve(instances):
    instance = lcp_mip.read_instance(instances / "credit.csv")
    options = {"vary": "max-share:approve", "router": None, "policy": "tree:1"}
    nobody, some = lcp_mip.frontier(instance, budgets=[0, 0.6], **options).points
    assert set(nobody.result.team.predict(instance)["action"]) == {"decline"}
    assert some.gain.value == pytest.approx(some.heldout.value - nobody.heldout.value)
    shift = nobody.gain_over_human.value
    assert some.gain.value > 0 and some.gain_over_human.value == pytest.approx(
        some.gain.value + shift
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
