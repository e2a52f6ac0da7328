"""The diagnostics against plain versions of their formulas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from lcp_mip.scoring.cross_fitting import score
from tests.scoring.logs import QUICK, step_log

LOG = step_log(500)


def test_each_actions_figures():
    instance, found = score(LOG, **QUICK)
    for a, action in enumerate(found.actions):
        took = LOG["action"] == action.action
        logged = instance.cases["case:propensity"]
        inverse, propensity = 1 / logged[took], logged.where(took, 1 - logged)
        assert action.cases == took.sum()
        assert action.mean_reward == pytest.approx(LOG["reward"][took].mean())
        assert action.mean_score == pytest.approx(instance.gamma[:, a].mean())
        assert action.effective_cases == pytest.approx(inverse.sum() ** 2 / (inverse**2).sum())
        assert action.propensity_min == pytest.approx(propensity.min())
        assert action.propensity_max == pytest.approx(propensity.max())


def test_the_models_fit():
    instance, found = score(LOG, estimator="dm", **QUICK)
    predicted = instance.gamma[np.arange(500), instance.logged_action]
    shares = LOG["action"].map(LOG["action"].value_counts(normalize=True))
    likelihood = np.log(instance.cases["case:propensity"]).sum()
    assert found.reward_r2 == pytest.approx(r2_score(LOG["reward"], predicted))
    assert found.propensity_r2 == pytest.approx(1 - likelihood / np.log(shares).sum())


def test_a_constant_reward_is_scored_as_that_constant():
    instance, found = score(LOG.assign(reward=3.0), **QUICK)
    assert set(instance.gamma.flat) == {3.0}
    assert (found.reward_r2, found.predictors) == (0, {})


@pytest.mark.parametrize("leaked", list("abcdef"))
def test_a_column_that_gives_away_any_one_label_is_named(leaked):
    rng = np.random.default_rng(0)
    truth, said = rng.choice(list("abcdef"), (2, 3000))
    log = pd.DataFrame({"x": rng.random(3000), "flag": truth == leaked, "y": truth, "said": said})
    assert list(score(log, action="said", label="y")[1].predictors) == ["flag"]


def test_a_labels_explained_variance_is_that_of_all_its_indicators():
    truth, said = np.random.default_rng(0).choice(list("abc"), (2, 3000))
    log = pd.DataFrame({"flag": truth == "c", "y": truth, "said": said})
    found = score(log, action="said", label="y")[1]
    assert found.predictors == {"flag": pytest.approx(0.5, abs=0.02)}
