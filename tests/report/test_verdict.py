"""Equal figures get the same words from `fit`, `evaluate` and the page."""

from dataclasses import replace

import pytest

from lcp_mip import cross_fit, evaluate, fit
from lcp_mip.report import verdict
from lcp_mip.report.standing import Standing
from lcp_mip.validation.intervals import Estimate
from tests.scoring.logs import QUICK, step_log

NO_GAIN = "This log does not show a gain over the humans alone: "


@pytest.fixture(scope="module")
def found():
    fitted = fit(cross_fit(step_log(300), **QUICK), router="tree:0", policy="tree:1")
    return fitted, replace(evaluate(fitted.team, fitted.instance), in_sample=False)


@pytest.mark.parametrize(
    ("gain", "others", "answer", "certainty", "advice"),
    [
        ((0.2, 0.1, 0.3), {}, "The team beats the humans alone, if", "an improvement", "Have"),
        ((-0.2, -0.3, -0.1), {}, "The team does worse than", "is worse", "other rules"),
        ((0.1, -0.1, 0.3), {}, NO_GAIN + "the best guess is 100 more", "no change", "for now"),
        ((-0.1, -0.3, 0.1), {}, NO_GAIN + "the team is expected to do worse", "no change", "now"),
        ((0.1,), {}, NO_GAIN + "it has too few", "no interval", "for now"),
        ((0, 0, 0), {"deferral_rate": 1}, NO_GAIN + "the team leaves", "nothing", "Change nothing"),
        ((0.1, -9, 9), {"doubt": "Shops confound."}, "Shops confound.", "cannot tell", "mended"),
    ],
)
def test_each_finding(found, gain, others, answer, certainty, advice):
    fitted, checked = found
    figures = {"gain_over_human": Estimate(*gain), **others}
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
