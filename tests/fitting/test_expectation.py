"""The gain to expect is, on average, what the saved team earns."""

from types import SimpleNamespace

import numpy as np
import pytest

from lcp_mip import Instance, fit
from lcp_mip.fitting.candidates import Validation
from lcp_mip.fitting.expectation import expected_gain

CASES = 400
ERROR = 1 / np.sqrt(CASES)  # the standard error of any team's gain


def gains(effect, seed):
    """The saved team's expected, true and in-sample gain. The best stump gains `effect`."""
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(CASES, 4)), rng.normal(size=(4000, 4))
    lead = effect * np.sign(X[:, 0]) + rng.normal(size=CASES)
    instance = Instance(X, np.column_stack([-lead, lead]), np.zeros(CASES))
    found = fit(instance, router=None, policy="tree:2", min_leaf=1, max_bins=8, threads=1)
    true = effect * np.mean((2 * found.team.decide(new).action - 1) * np.sign(new[:, 0]))
    return found.heldout.gain_over_human.value, true, found.result.value


@pytest.mark.parametrize(("errors", "share"), [(0, 0), (4, 0.3), (8, 0.2)])
def test_the_mean_error_is_small_and_below_that_of_the_in_sample_gain(errors, share):
    expected, true, in_sample = np.mean([gains(errors * ERROR, seed) for seed in range(20)], axis=0)
    allowed = share * true if errors else ERROR / 2
    assert abs(expected - true) < min(allowed, in_sample - true)


def expected(in_sample, error, on_seen=0.0, on_unseen=0.0, learned=False):
    folds = Validation(np.empty(0), on_unseen, on_seen, ())
    gain = SimpleNamespace(value=in_sample)
    team = SimpleNamespace(gain=gain, error=error, validation=folds, heldout_gain=on_unseen)
    team.setting = SimpleNamespace(classes=SimpleNamespace(learned=learned))
    return expected_gain(team)


@pytest.mark.parametrize("gain", [0.5, 1.5, 3.0, 10.0])
def test_the_shrinkage_is_the_posterior_mean_under_the_likeliest_prior(gain):
    variance = np.linspace(0, 200, 200_001)  # of the prior, where the error's is 1
    likeliest = variance[np.argmin(np.log(variance + 1) + gain**2 / (variance + 1))]
    assert expected(gain, 1.0) == pytest.approx(gain * likeliest / (likeliest + 1), abs=1e-3)


def test_a_team_keeps_what_the_folds_teams_lacked_on_their_own_cases_too():
    assert expected(14.0, 0.0, on_seen=4.0, on_unseen=4.0) == 14
    assert expected(14.0, 0.0, on_seen=7.0, on_unseen=4.0) == pytest.approx(14 - np.sqrt(6))


def test_a_scorecard_is_expected_to_gain_what_a_regression_does():
    """With n cases and k folds, the three gains are g + c/n, g - c/n and g - ck/(n(k - 1))."""
    assert expected(10 + 4, 0.0, on_unseen=10 - 5, learned=True) == pytest.approx(10 - 4)


def test_luck_in_the_folds_adds_nothing_and_a_loss_is_not_shrunk():
    assert expected(5.0, 0.0, on_seen=4.0, on_unseen=9.0) == 5
    assert expected(-0.5, 1.0) == -0.5
