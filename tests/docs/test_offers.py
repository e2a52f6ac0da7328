"""The README's team truly beats the agents and any AI alone, by the simulator's own chances."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import lcp_mip

INSTANCES = Path(__file__).parents[2] / "instances"
offers = SimpleNamespace(**runpy.run_path(str(INSTANCES / "make_offers.py")))


@pytest.fixture(scope="module")
def customers():
    return offers.simulated()


@pytest.fixture(scope="module")
def found():
    log = INSTANCES / "offers" / "log.csv"
    return lcp_mip.fit(
        log, action="decision", reward="profit", known_reward={"skip": 0}, keep="sex"
    )


@pytest.fixture(scope="module")
def truth(customers, found):
    """Mean profits on the customers outside the log. The AI learns from their true outcomes."""
    new = customers[offers.LOG.stop :].reset_index(drop=True)
    profit = offers.offer_profit(new)
    agents = offers.offer_chance(new, offers.keen_chance(new)) * profit
    action = found.team.predict(new)["action"]
    team = np.where(action.isna(), agents, action.isin(["offer"]) * profit)
    file = pd.get_dummies(new[found.instance.features.columns])
    promise = HistGradientBoostingRegressor(random_state=0).fit(file, profit).predict(file)
    alone = (promise > 0) * profit
    return SimpleNamespace(team=team.mean(), agents=agents.mean(), ai=alone.mean())


def test_the_shipped_log_is_the_simulators(customers):
    shipped, made = pd.read_csv(INSTANCES / "offers" / "log.csv"), customers[offers.LOG]
    for column in "age", offers.IMPRESSION, "decision", "profit":
        assert shipped[column].tolist() == made[column].tolist()


def test_the_models_read_all_that_swayed_the_agents_and_the_rules_do_not(found):
    assert offers.IMPRESSION in found.diagnostics.confounders
    assert offers.IMPRESSION not in found.instance.features


def test_two_small_trees_keep_the_married_with_the_agents(found):
    assert not found.team.scorecards
    assert {feature.name for feature in found.team.features} == {"married", "capital_gain"}
    assert found.heldout.deferral_rate == pytest.approx(0.47, abs=0.01)
    assert found.heldout.policy_to_try is None


def test_the_team_beats_both_and_the_verdict_says_so_truly(found, truth):
    assert truth.team > max(truth.agents, truth.ai) + 0.5
    over_humans, over_ai = found.heldout.gain_over_human, found.heldout.gain_over_ai
    assert 0 < over_humans.low < truth.team - truth.agents < over_humans.high
    assert 0 < over_ai.low < truth.team - truth.ai < over_ai.high
