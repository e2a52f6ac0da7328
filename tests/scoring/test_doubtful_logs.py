"""Logs that cannot be what they claim, beside honest ones that look like them."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError
from lcp_mip.scoring.cross_fitting import read_log
from tests.scoring.logs import COLUMNS, habit_log, step_log

LOG = step_log(1000)
TREATED = LOG["action"] == "treat"


def trial(chances, seed=0):
    """A log in which each case's action was drawn by its row of `chances`."""
    draws = np.random.default_rng(seed).random((1000, 1))
    action = (draws > np.cumsum(chances, axis=-1)).sum(axis=1)
    return LOG.assign(action=action), np.broadcast_to(chances, (1000, np.shape(chances)[-1]))


VARYING = np.column_stack([np.linspace(0.1, 0.9, 1000), np.linspace(0.9, 0.1, 1000)])
MIXED = np.random.default_rng(0).dirichlet([3, 3, 3], 1000)


@pytest.mark.parametrize("chances", [[0.1, 0.9], [0.2, 0.3, 0.5], VARYING, MIXED])
def test_true_propensities_pass_and_one_actions_for_all_cases_do_not(chances):
    for seed in range(5):
        log, matrix = trial(chances, seed)
        read_log(log, propensity=matrix, **COLUMNS)
        read_log(log, propensity=matrix[np.arange(1000), log["action"]].round(3), **COLUMNS)
    with pytest.raises(InputError, match="propensities contradict the log"):
        read_log(log, propensity=matrix[:, 1], **COLUMNS)


def test_actions_drawn_by_cluster_may_stray_further_from_their_chance():
    log = LOG.assign(shop=np.arange(1000) // 100, action=np.arange(1000) < 700)
    with pytest.raises(InputError, match="300 cases got 'False', and they imply 500"):
        read_log(log, propensity=0.5, exclude="shop", **COLUMNS)
    assert read_log(log, propensity=0.5, cluster="shop", **COLUMNS).known is not None


def test_propensities_in_another_order_are_refused():
    chance = pd.Series(0.5, LOG.index)
    with pytest.raises(InputError, match="index of propensity"):
        read_log(LOG.sort_values("x"), propensity=chance, **COLUMNS)


@pytest.mark.parametrize(
    "copy",
    [
        ~TREATED,
        TREATED.map({True: "drug", False: "placebo"}),
        TREATED * LOG["x"].abs(),
        LOG["x"].where(TREATED),
        TREATED ^ (LOG.index < 2),
    ],
)
def test_a_column_that_restates_the_action_is_refused(copy):
    with pytest.raises(InputError, match="column 'given' restates the action"):
        read_log(LOG.assign(given=copy), **COLUMNS)
    assert "given" not in read_log(LOG.assign(given=copy), exclude="given", **COLUMNS).confounders


def test_advice_that_is_mostly_followed_and_habits_are_confounders():
    advised = LOG.assign(advice=TREATED ^ (LOG.index % 20 == 0))
    assert "advice" in read_log(advised, **COLUMNS).confounders
    assert "old" in read_log(habit_log().eval("old = x > 0.7"), **COLUMNS).confounders


@pytest.mark.parametrize("reward", [LOG["reward"], LOG["reward"] > 0])
def test_copies_share_a_cluster_and_a_fold(reward):
    resampled = LOG.assign(reward=reward).sample(1500, replace=True, random_state=0)
    log = read_log(resampled.assign(row_id=range(1500)), **COLUMNS)
    assert log.cases["case:cluster"].tolist() == list(pd.factorize(resampled.index)[0])
    assert pd.Series(log.folds(0)).groupby(resampled.index).nunique().max() == 1
    assert "rows are copies of others" in log.notes[0]


@pytest.mark.parametrize("kind", ["few columns", "redundant columns", "repeated people"])
def test_rows_that_are_equal_by_chance_are_not_copies(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(5, size=(2000, 3)))
    if kind == "redundant columns":
        X = pd.concat([X, X * 2, X + 1], axis=1, ignore_index=True)
    if kind == "repeated people":
        X = pd.DataFrame(rng.normal(size=(500, 3))[rng.integers(500, size=2000)])
    log = X.assign(action=rng.integers(2, size=2000), reward=rng.random(2000) < 0.1)
    assert "case:cluster" not in read_log(log, **COLUMNS).cases


def test_the_ais_decisions_are_never_taken_for_the_humans():
    deployed = LOG.assign(route=np.where(LOG["x"] > 0, "ai", "human"))
    for options in ({}, {"exclude": "route"}):
        with pytest.raises(InputError, match="column 'route' shows that an AI decided"):
            read_log(deployed, **COLUMNS, **options)
    assert "route" in read_log(LOG.assign(route=["oral", "iv"] * 500), **COLUMNS).features
