"""The quicker models of a large log, beside those of a small one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from lcp_mip import cross_fit, fit
from lcp_mip.scoring.cross_fitting import read_log, score
from lcp_mip.scoring.models.crossed import CrossFitted
from lcp_mip.scoring.models.ensembles import boosting
from lcp_mip.scoring.models.sample import Sample
from lcp_mip.scoring.models.smooth import line
from tests.scoring.logs import COLUMNS, QUICK, step_log


def confounded(cases, arms):
    """A weighted sample, and its true rewards and propensities."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(cases, 2)), rng.integers(2, size=cases), np.ones(cases)])
    chance = softmax(np.outer(np.sin(2 * X[:, 0]) + X[:, 2], np.arange(arms)), axis=1)
    mean = np.outer(np.sin(X[:, 1]), np.arange(arms)) + (X[:, :1] * X[:, 2:3]) / 2
    arm = (np.log(chance) + rng.gumbel(size=chance.shape)).argmax(axis=1)
    reward = mean[np.arange(cases), arm] + rng.normal(size=cases)
    return Sample(X, arm, arms, reward, rng.uniform(0.5, 1.5, cases), None, 0), mean, chance


@pytest.mark.parametrize(("cases", "arms"), [(60, 2), (8000, 3), (130_000, 2)])
def test_the_trees_are_as_near_the_truth_as_scikit_learns(cases, arms):
    sample, mean, chance = confounded(cases, arms)
    for task, truth in (sample, mean), (replace(sample, reward=None), chance):
        usual, quick = (
            np.sqrt(np.mean((boosting(replace(task, of_large_log=large))(task.X) - truth) ** 2))
            for large in (False, True)
        )
        assert quick < 1.1 * usual


def test_the_ridge_from_moments_is_the_usual_one():
    sample = confounded(30_000, 3)[0]
    usual, quick = (line(replace(sample, of_large_log=large)) for large in (False, True))
    # The two may choose neighbouring penalties. A prediction's standard error is about 0.02.
    np.testing.assert_allclose(quick(sample.X), usual(sample.X), atol=0.005)


def test_the_scores_are_the_same_on_any_number_of_threads():
    log, found = step_log(13_000), []
    for threads in 1, 3:
        with threadpool_limits(threads):
            found.append(cross_fit(log, **COLUMNS).gamma)
    np.testing.assert_array_equal(*found)


def test_no_case_is_predicted_by_trees_that_saw_it():
    log = read_log(step_log(13_000), **COLUMNS)
    folds = log.folds(0)
    first, second = (
        CrossFitted(
            "boosting", log.sample(log.design.matrix, log.action, 2, reward), folds, int
        ).own
        for reward in (log.reward, log.reward + 5 * (folds == 0))
    )
    np.testing.assert_array_equal(first[folds == 0], second[folds == 0])
    assert not np.allclose(first[folds == 1], second[folds == 1])


def test_a_code_that_confounds_is_found_on_threads():
    rng = np.random.default_rng(1)
    log, shop = step_log(13_000), rng.integers(300, size=13_000)
    pull = rng.normal(size=300)[shop]
    log = log.assign(shop=shop, action=pull + rng.logistic(size=13_000) > 0)
    with threadpool_limits(2):
        instance, found = score(log.assign(reward=pull + rng.normal(size=13_000)), **QUICK)
    assert "adjust for column 'shop'" in found.notes[0]
    assert abs(np.diff(instance.gamma.mean(axis=0)).item()) < 0.07


def test_fit_keeps_to_its_threads_in_both_periods(monkeypatch):
    def no_pool(threads):
        raise AssertionError(f"{threads} threads were started")

    monkeypatch.setattr("lcp_mip.scoring.threads.ThreadPoolExecutor", no_pool)
    log = step_log(14_000).assign(week=np.arange(14_000) // 1000)
    with threadpool_limits(2):
        found = fit(log, test_from={"week": 13}, threads=1, heldout=False, policy="tree:1", **QUICK)
    assert len(found.instance) == 13_000
