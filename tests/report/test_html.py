"""The report, as a real Chromium shows it, and the same plots in Python."""

import shutil
from dataclasses import replace
from itertools import combinations, count

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip import InputError, Team
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    Highest,
    Leaf,
    Split,
    SumAtMost,
    Term,
    leaves,
)
from lcp_mip.report import charts
from lcp_mip.report.html import write_report

TOWN, AGE = '<img src=x onerror="document.title=1"> {{ 7*7 }}', "age_" * 20
REWARD, LEVEL = "</title><b>profit</b> &amp;", "</style>東京"
ACTIONS = np.array(["<i>$5 to $10", "<script>wait</script>"])
WIDTHS = [1200, 740, 360]


@pytest.fixture(scope="module")
def fit():
    """Humans see which action pays for the old; for the young it depends on the town."""
    rng = np.random.default_rng(0)
    old, town, hidden, coin = rng.integers(0, 2, (4, 900))
    action, best = np.where(old, hidden, coin), np.where(old, hidden, town)
    reward = (action == best) - 0.5 * old * action + rng.normal(0, 0.2, 900)
    columns = {AGE: 20 + 40 * old, TOWN: np.where(town, LEVEL, "Oslo"), REWARD: reward}
    return lcp_mip.fit(
        pd.DataFrame({**columns, "did": ACTIONS[action]}),
        **{"action": "did", "reward": REWARD, "policy": "tree:1", "router": "tree:1"},
        **{"reward_model": "linear", "propensity_model": "linear", "folds": 3, "min_leaf": 5},
        **{"min_deferral": 0.3, "cost": 0.01, "alternatives": True},
    )


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a fit's report, which must ask for nothing else and log no error."""
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    page.on("request", lambda r: r.url == path.as_uri() or events.append(r.url))
    page.on("console", lambda message: events.append(message.text))

    def opened(fit):
        write_report(fit, path)
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert events == []


def with_rules(fit, router, policy, gate=None):
    team = Team.on(fit.instance, router, policy, gate)
    return replace(fit, result=replace(fit.result, team=team))


def before_appendix(page):
    return page.inner_text("main").partition("Appendix")[0]


def tree(depth, labels):
    if depth == 0:
        return Leaf(next(labels) % 2, 1234, 0.5)
    test = Equals(TOWN, LEVEL) if depth % 2 else AtMost(AGE, 30.0, missing=True)
    return Split(test, tree(depth - 1, labels), tree(depth - 1, labels))


def test_the_page_holds_the_fits_figures(show, fit):
    page = show(fit)
    held = fit.heldout
    assert "beats the humans" in page.inner_text("#verdict")
    cells = page.locator("#values td span:first-child").all_inner_texts()
    shown = [float(cell.replace(",", "")) for cell in cells if cell]
    figures = held.team, held.human, held.gain_over_human, held.ai, held.gain_over_ai
    assert shown == pytest.approx([1000 * found.value for found in figures], abs=5)
    assert "Λ" in page.inner_text("#appendix") and "Λ" not in before_appendix(page)
    assert f"{fit.pilot.cases:,} cases" in page.inner_text("#next")
    counts = [leaf.cases for rule in (fit.team.router, fit.team.policy) for leaf in leaves(rule)]
    notes = page.locator("#rules .box small").all_inner_texts()
    assert [int(note.split()[0]) for note in notes] == counts
    assert f"{fit.result.deferral_rate:.1%} to a human" in page.inner_text("#rules .legend")
    assert f"{held.routes[1].human:.4g}" in page.inner_text("#routes table")
    assert page.locator("#constraints td").first.inner_text() == "at least 30.0%"


def test_the_page_draws_and_lists_the_alternatives(show, fit):
    section = show(fit).locator("#alternatives")
    assert section.locator("img").count() == 1 and "chose the rules" in section.inner_text()
    names = [text.partition("\n")[0] for text in section.locator("tbody th").all_inner_texts()]
    assert names == list(fit.alternatives)
    losses = [1000 * found.loss for found in fit.alternatives.values()]
    cells = section.locator("td[data-label=Loss]").all_inner_texts()
    assert [float(cell) for cell in cells] == pytest.approx(losses, abs=0.1)
    bars = charts.alternatives_plot(fit, cases=1000).axes[0].patches
    assert [bar.get_width() for bar in bars] == pytest.approx(losses)


def test_users_text_stays_text(show, fit):
    page = show(fit)
    assert page.title().endswith(repr(REWARD)) and REWARD in page.inner_text("header")
    for name in (TOWN, *ACTIONS):
        assert name in page.inner_text("#rules")
    assert (
        page.locator("script, [onerror], header p b, .tiles b + b, .box :not(small)").count() == 0
    )


@pytest.mark.parametrize("kind", ["constant", "depth 3", "depth 5", "sums"])
def test_nothing_overlaps_or_leaves_the_screen(show, fit, kind):
    terms = (Term(AGE, 0.25, fill=40), Term(TOWN, -2.0, LEVEL))
    router = Split(SumAtMost(terms, 3.0), Leaf(AI), Leaf(0))
    rules = {
        "constant": (None, Leaf(0)),
        "depth 3": (router, tree(3, count()), Split(AtMost(AGE, 30.0), Leaf(0), Leaf(OPEN))),
        "depth 5": (Leaf(0), tree(5, count())),
        "sums": (router, Highest((Leaf(0), Leaf(1)), (terms, ()), (1.0, 0.0))),
    }
    page = show(with_rules(fit, *rules[kind]))
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        boxes = page.eval_on_selector_all(".box", "all => all.map(b => b.getBoundingClientRect())")
        assert min(box["width"] for box in boxes) > 80
        for a, b in combinations(boxes, 2):
            across = a["left"] < b["right"] and b["left"] < a["right"]
            assert not (across and a["top"] < b["bottom"] and b["top"] < a["bottom"])


def test_without_heldout_values_no_gain_is_claimed(show, fit):
    page = show(replace(fit, heldout=None, folds=()))
    assert "nothing shows" in page.inner_text("#verdict") and not page.locator("#values").count()
    assert "in-sample" in page.inner_text("#routes")


def test_an_evaluation_shows_a_minimised_outcome_as_it_is(show):
    rng = np.random.default_rng(0)
    felony, held = rng.integers(0, 2, (2, 800))
    log = pd.DataFrame({"felony": felony, "held": held, TOWN: np.where(felony, LEVEL, "Oslo")})
    log["fled"] = (rng.random(800) < 0.2 + 0.5 * (held != felony)).astype(int)
    roles = {"action": "held", "reward": "fled", "minimize": True, "exclude": [TOWN]}
    instance = lcp_mip.cross_fit(log[:400], **roles, propensity=0.5, reward_model="linear")
    team = Team.on(instance, None, Split(AtMost("felony", 0.5), Leaf(0), Leaf(1)))
    found = lcp_mip.evaluate(team, log[400:], by=[TOWN])
    page = show(found)
    assert f"{1000 * found.gain_over_human.value:.0f} fewer" in page.inner_text(".tiles")
    assert f"{1000 * log['fled'][400:].mean():.0f} (" in page.inner_text("#values table")
    assert f"{TOWN}: {LEVEL}" in page.inner_text("#groups") and "0.5" not in page.inner_text(
        "#rules"
    )
    rates = page.locator("#shifts .meter span").all_inner_texts()
    assert rates[2:4] == [f"{1000 * column[400:].mean():.0f}" for column in (held, felony)]
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_team_in_a_notebook_styles_only_itself(browser, fit):
    page = browser.new_page()
    page.set_content(f'<p class="box ai">Other output</p>{fit.team._repr_html_()}')
    borders = page.eval_on_selector_all(".ai", "all => all.map(b => b.clientLeft)")
    assert borders == [0, 5, 5, 5] and TOWN in page.inner_text(".lcp-team")
    page.close()


def test_the_same_fit_gives_the_same_page_and_no_team_none(fit, tmp_path):
    write_report(fit, tmp_path / "first.html")
    fit.save_report(tmp_path / "second.html")
    with pytest.raises(InputError, match="no team"):
        write_report(replace(fit, result=replace(fit.result, team=None)), tmp_path / "first.html")
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


def test_the_plots_show_the_fits_figures(fit):
    values, gains = charts.values_plot(fit).axes
    team, gain = fit.heldout.team, fit.heldout.gain_over_human
    assert [list(line.get_xdata()) for line in values.lines[:2]] == [
        [team.low, team.high],
        [team.value],
    ]
    assert list(gains.lines[0].get_xdata()) == [gain.low, gain.high]
    labels = charts.overlap_plot(fit).axes[0].get_yticklabels()
    assert labels[0].get_text() == ACTIONS[0] and not labels[0].get_parse_math()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_drawn_team_keeps_its_boxes_apart(fit):
    figure = charts.team_plot(with_rules(fit, fit.team.router, tree(3, count())).team)
    figure.draw_without_rendering()
    frames = [text.get_bbox_patch() for text in figure.axes[0].texts]
    boxes = [frame.get_window_extent() for frame in frames if frame]
    assert len(boxes) == 3 + 15
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_page_on_labels_does_not_speak_of_propensities(tmp_path):
    x = np.arange(300)
    log = pd.DataFrame({"x": x, "said": x % 2, "truth": (x > 100) * 1})
    found = lcp_mip.fit(log, action="said", label="truth", policy="tree:1", router="none")
    found.save_report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "If always taken" in page and "its propensity" not in page
