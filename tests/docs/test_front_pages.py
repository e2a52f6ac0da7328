"""The README and the tutorial run and print what they show, and links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "instances" / "README.md"]
NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?"


def check_printed(shown, printed):
    """`...` stands for lines left out. Figures may move a little with the libraries' versions."""
    printed = " ".join(printed.split())
    for part in shown.split("\n...\n"):
        part = " ".join(part.removesuffix("...\n").split())
        pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, part)))
        found = re.search(pattern, printed)
        assert found, f"{part}\nis not in\n{printed}"
        got, wanted = (
            [float(number.replace(",", "")) for number in numbers]
            for numbers in (found.groups(), re.findall(NUMBER, part))
        )
        assert got == pytest.approx(wanted, rel=0.1, abs=0.1)


@pytest.mark.parametrize(("page", "outputs"), [("README.md", 1), ("docs/tutorial.md", 3)])
def test_a_page_prints_what_it_shows(cli, instances, page, outputs):
    shutil.copytree(instances, "instances")
    names, printed = {}, ""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        elif language == "text":
            check_printed(block, printed)
        for command in re.findall(r"(?:\$|&&) lcp-mip (.*)", block):
            printed = cli(*command.split()).stdout
    assert [language for language, _ in blocks].count("text") == outputs


def test_frontier_page(run):
    _, answers, names = run("frontier.md")
    assert answers["frontier"]["vary"] == "hidden" and names["curve"].status == "optimal"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
