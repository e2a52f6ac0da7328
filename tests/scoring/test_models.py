"""What the models are given, and what the default ones can learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lcp_mip import cross_fit
from lcp_mip.scoring.cross_fitting import score
from lcp_mip.scoring.models.blending import blend_weights
from lcp_mip.scoring.models.sample import Sample
from tests.scoring.logs import COLUMNS, QUICK, step_log

# No action matters, and z drives both the action and the reward.
CONFOUNDED = step_log(1500, effect=0).eval("reward = reward + 3 * z")
Z = CONFOUNDED["z"]


def effect(log, **options):
    return abs(np.diff(cross_fit(log, **QUICK | options).gamma.mean(axis=0)).item())


@pytest.mark.parametrize(
    "z",
    [
        pd.to_timedelta(Z + 9, unit="h"),
        pd.qcut(Z, 30, labels=[f"band {7 * k % 30}" for k in range(30)]),
        Z.mask(Z.abs() < 0.1, -9999),
        Z.mask(Z.abs() < 0.1, -99).mask(Z.abs() < 0.05, 999),
        Z.mask(Z.index == 0, 1e9),
    ],
)
def test_durations_ranks_and_columns_with_codes_remove_the_confounding(z):
    assert effect(CONFOUNDED.drop(columns="z")) > 1.5
    assert effect(CONFOUNDED.assign(z=z)) < 0.2


def test_a_users_model_sees_columns_by_name_and_text_as_it_expects():
    log = CONFOUNDED.assign(
        z=Z.round().clip(-2, 2).map("level {:.0f}".format).str.replace("-0", "0")
    )
    by_text = make_pipeline(make_column_transformer((OneHotEncoder(), ["z"])), LinearRegression())
    indicators = make_column_transformer(("drop", ["x"]), remainder="passthrough")
    first, second = (
        cross_fit(log, **QUICK | {"reward_model": model}).gamma
        for model in (by_text, make_pipeline(indicators, LinearRegression()))
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("routing", [False, True])
def test_pipelines_and_searches_get_the_weights(routing):
    log = step_log(200).assign(w=np.linspace(0.1, 3, 200))

    def scored(model):
        with config_context(enable_metadata_routing=routing):
            return score(log, weight="w", **QUICK | {"reward_model": model, "folds": 2})

    plain = scored(LinearRegression())[0].gamma
    piped = make_pipeline(StandardScaler(), make_pipeline(LinearRegression()))
    for model in (piped, GridSearchCV(LinearRegression(), {"tol": [1e-6]}, cv=2)):
        np.testing.assert_allclose(scored(model)[0].gamma, plain, atol=1e-6)
    assert "KNeighborsRegressor takes no weights" in scored(KNeighborsRegressor())[1].notes[0]


@pytest.mark.parametrize(("rule", "error"), [("slanted", 0.09), ("smooth", 0.12)])
def test_the_default_propensity_model_learns_slanted_and_smooth_rules(rule, error):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 2000))
    chance = {
        "slanted": np.where(x[0] < 0.5, np.where(x[1] - x[2] + x[3] > 0, 0.85, 0.15), 0.5),
        "smooth": 1 / (1 + np.exp(-2 * np.sin(x[0] + x[1] + x[2]))),
    }[rule]
    treated = rng.random(2000) < chance
    log = pd.DataFrame(x.T).assign(action=treated, reward=0.0)
    found = cross_fit(log, clip=1e-6, **COLUMNS).cases["case:propensity"]
    assert np.sqrt(np.mean((found - np.where(treated, chance, 1 - chance)) ** 2)) < error


def test_the_blend_finds_the_mix_that_made_the_rewards():
    rng = np.random.default_rng(0)
    predicted = 1e6 * rng.normal(size=(3000, 3))
    reward = predicted @ [0.7, 0.3, 0] + 1e5 * rng.normal(size=3000)
    sample = Sample(predicted, np.zeros(3000, int), 1, reward, None, None, 0)
    np.testing.assert_allclose(blend_weights(predicted, sample), [0.7, 0.3, 0], atol=0.02)
