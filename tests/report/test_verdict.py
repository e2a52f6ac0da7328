"""Equal figures get the same words from `fit`, `evaluate` and the page."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lcp_mip import cross_fit, evaluate, fit
from lcp_mip.report import verdict
from lcp_mip.report.standing import Standing
from lcp_mip.validation.intervals import Estimate
from tests.scoring.logs import QUICK, letters_log, step_log

NO_GAIN = "This log does not show a gain over the humans alone: "


@pytest.fixture(scope="module")
def found():
    fitted = fit(cross_fit(step_log(300), **QUICK), router="tree:0", policy="tree:1")
    return fitted, replace(evaluate(fitted.team, fitted.instance), in_sample=False)


@pytest.mark.parametrize(
    ("gain", "others", "answer", "certainty", "advice"),
    [
        ((0.2, 0.1, 0.3), {}, "The team beats the humans alone, if", "chance alone", "Have"),
        ((-0.2, -0.3, -0.1), {}, "The team does worse than", "is worse", "Expect a loss"),
        ((0.1, -0.1, 0.3), {}, NO_GAIN + "the best guess is a rise of 100", "no change", "pilot"),
        ((-0.1, -0.3, 0.1), {}, NO_GAIN + "the team is expected to do worse", "no change", "loss"),
        ((0.1,), {}, NO_GAIN + "it has too few", "no interval", "pilot it"),
        ((0, 0, 0), {"deferral_rate": 1}, NO_GAIN + "the team leaves", "nothing", "Change nothing"),
        ((0.1, -9, 9), {"doubt": "Shops confound."}, "Shops confound.", "cannot tell", "mended"),
    ],
)
def test_each_finding(found, gain, others, answer, certainty, advice):
    fitted, checked = found
    figures = {"gain_over_human": Estimate(*gain), "sensitivity": {}, **others}
    fitted = replace(fitted, heldout=replace(fitted.heldout, **figures))
    checked = replace(checked, **figures)
    assert verdict.verdict(fitted).startswith(answer)
    assert verdict.verdict(checked).replace(" on these cases", "") == verdict.verdict(fitted)
    for each in fitted, checked:
        assert " ".join(str(each).split()).startswith(verdict.verdict(each))
        assert certainty in verdict.certainty(Standing.of(each))
        assert advice in verdict.advice(Standing.of(each))


def test_the_cases_that_chose_a_team_claim_no_gain(found):
    own = replace(found[1], in_sample=True, gain_over_human=Estimate(0.2, 0.1, 0.3))
    assert "cannot show" in verdict.verdict(own) and Standing.of(own).gain is None


def test_a_strength_that_was_given_is_the_condition_even_in_a_trial():
    trial = cross_fit(step_log(600).drop(columns="z"), propensity=0.5, hidden=1.1, **QUICK)
    fitted = fit(trial, router="tree:0", policy="tree:1")
    for each in fitted, evaluate(fitted.team, trial.take(slice(1, None))):
        assert "changes the odds of an action more than 1.1-fold: expect" in verdict.verdict(each)


def everything_said(found, folder):
    """The terminal's text and the page's, each on one line."""
    found.save_report(folder / "page.html")
    page = html.unescape((folder / "page.html").read_text(encoding="utf-8"))
    return [" ".join(text.split()) for text in (str(found), page.partition("<body>")[2])]


ALWAYS = {"router": "none", "policy": "tree:0", **QUICK}


def test_a_gain_that_a_habit_explains_is_fragile_wherever_it_is_told(tmp_path):
    fitted = fit(letters_log(0, 1.5), **ALWAYS)
    checked = evaluate(fitted.team, letters_log(0, 1.5, seed=1))
    assert fitted.to_dict()["heldout"]["fragile"] and checked.to_dict()["fragile"]
    for each, figures in (fitted, fitted.heldout), (checked, checked):
        told = figures.sensitivity["gain_over_human"]
        terminal, page = everything_said(each, tmp_path)
        for start in terminal[:500], page.partition('class="tiles"')[0]:
            assert "the gain is fragile" in start and f"just {told.estimate:.2f}-fold" in start
            assert f"recorded column, 'age', changes them {told.column_odds:.2f}-fold" in start
        assert "Do not rely on this gain" in page
        assert "an improvement" not in page and "The team beats" not in page + terminal


def test_a_large_gain_says_what_it_bears_and_is_not_fragile(tmp_path):
    fitted = fit(letters_log(0.45, 1, 2000), **ALWAYS)
    assert fitted.heldout.shows_gain and not fitted.heldout.fragile
    for text in everything_said(fitted, tmp_path):
        assert "must change the odds of an action 3." in text and "gain is fragile" not in text


def test_a_trial_is_not_fragile_once_its_propensities_are_given():
    log = letters_log(0.08, 0).drop(columns="age")
    unknown, known = fit(log, exclude="chance", **ALWAYS), fit(log, propensity="chance", **ALWAYS)
    assert unknown.heldout.fragile and "give --propensity" in " ".join(str(unknown).split())
    assert known.heldout.shows_gain and not known.heldout.fragile
    assert "fragile" not in str(known) and "erase" not in str(known)


def test_a_promising_team_is_one_to_pilot_at_a_sensible_size(found, tmp_path):
    figures = {"gain_over_human": Estimate(0.1, -0.1, 0.3), "sensitivity": {}}
    promising = replace(found[0], heldout=replace(found[0].heldout, **figures))
    for text in everything_said(promising, tmp_path):
        assert "pilot it before" in text and f"A pilot needs {promising.pilot.cases:,}" in text
    for text in everything_said(replace(promising, pilot=None), tmp_path):
        assert "No pilot of a sensible size" in text


def claims(seed, labels=("refund", "repair")):
    """People are right in four cases of five, but only they can tell a fraud."""
    rng = np.random.default_rng(seed)
    x, rare = rng.normal(size=3000), rng.random(3000) < 0.05
    right = np.where(rare, "fraud", np.where(x > 0, *labels))
    said = np.where(rng.random(3000) < 0.8, right, rng.choice(labels, 3000))
    return pd.DataFrame({"x": x, "said": said, "action": right})


def test_a_label_that_loses_is_named_first_and_gets_its_table(tmp_path):
    log = claims(0)
    fitted = fit(log, action="said", label="action", router="none", policy="tree:1")
    recall = (log["said"] == "fraud").sum() / (log["action"] == "fraud").sum()
    assert (
        f"action = fraud (right answers fall from {recall:.0%} to 0%)"
        in verdict.qualifications(fitted)[0]
    )
    assert not fitted.heldout.fragile and "By action" in str(fitted)
    for each in fitted, evaluate(fitted.team, claims(1)):
        assert [row.group for row in each.groups["action"] if row.worse_off] == ["fraud"]
        terminal, page = everything_said(each, tmp_path)
        assert "fraud" in terminal[:300] and "fraud" in page.partition('class="tiles"')[0]


def test_the_advised_limit_protects_that_label(tmp_path):
    options = {"action": "said", "label": "truth", "router": "tree:1", "policy": "tree:1"}
    log = claims(0).rename(columns={"action": "truth"})
    assert "fit --no-harm truth" in everything_said(fit(log, **options), tmp_path)[1]
    assert not any(row.worse_off for row in fit(log, **options, no_harm="truth").groups["truth"])


def test_a_pilot_has_its_table_by_label_too():
    team = fit(claims(0), action="said", label="action", router="none", policy="tree:1").team
    log = claims(1).rename(columns={"action": "truth"})
    routed = team.predict(log, audit=0.5)
    log["said"] = log["said"].mask(routed["route"] == "ai", routed["action"])
    pilot = log.assign(route=routed["route"], audit=routed["audit"], action=log.pop("truth"))
    rows = evaluate(team, pilot).groups["action"]
    assert [row.group for row in rows if row.worse_off] == ["fraud"]
