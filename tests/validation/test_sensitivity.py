"""The marginal sensitivity model's bound against its definition as a linear program."""

import numpy as np
import pytest
from scipy.optimize import linprog

from lcp_mip import Instance, cross_fit, fit
from lcp_mip.validation.sensitivity import Witnesses, lower_bound, sensitivity
from tests.scoring.logs import QUICK, letters_log, step_log


def treat_everyone(reward, treated):
    """Per-case gains over the humans, where half were treated at random, and their witnesses."""
    rows, mean = np.flatnonzero(treated), reward[treated].mean()
    gains = mean + 2 * treated * (reward - mean) - reward
    witnesses = [Witnesses(rows, reward[rows], np.full(len(rows), mean), np.ones(len(rows)))]
    return gains, witnesses, Instance(np.zeros(len(reward)), np.zeros((len(reward), 2)))


@pytest.mark.parametrize("strength", [1, 1.3, 2, 7])
@pytest.mark.parametrize("binary", [False, True])
def test_the_bound_is_the_worst_reweighting_of_the_treated(strength, binary):
    treated = np.arange(160) < 80
    reward = np.random.default_rng(0).exponential(1 + treated)
    reward = 1.0 * (reward > 1) if binary else reward
    bounds = (1 / strength, strength)
    worst = linprog(reward[treated] / 80, A_eq=np.ones((1, 80)), b_eq=[80], bounds=bounds).fun
    expected = (worst - reward[~treated].mean()) / 2
    assert lower_bound(*treat_everyone(reward, treated), strength).value == pytest.approx(expected)


def test_lambda_of_a_binary_reward_by_hand():
    # 80% of the treated succeed and 60% of the others: erased if their 20% of failures doubles.
    reward = np.r_[np.arange(1000) % 5 > 0, np.arange(1000) % 5 > 1].astype(float)
    found = sensitivity(*treat_everyone(reward, np.arange(2000) < 1000))
    assert found.estimate == pytest.approx(2, rel=0.01)
    assert 1 < found.interval < found.estimate


@pytest.mark.parametrize("log", [step_log(1000), letters_log(0.1, 1, 3000)])
def test_a_scored_log_bears_what_the_log_does(log):
    classes = {"router": "none", "policy": "tree:1"}
    fits = fit(log, **QUICK, **classes), fit(cross_fit(log, **QUICK), **classes)
    of_log, of_instance = (each.heldout.sensitivity["gain_over_human"] for each in fits)
    assert of_instance.estimate == pytest.approx(of_log.estimate, rel=0.02)


def test_a_gain_that_no_reweighting_erases_has_no_lambda():
    treated = np.arange(200) < 100
    found = sensitivity(*treat_everyone(10.0 * treated + np.arange(200) % 2, treated))
    assert (found.estimate, found.interval) == (None, None)
