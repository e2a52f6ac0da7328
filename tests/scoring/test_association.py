"""Columns that are named to the user must say more than chance."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip.scoring.association import most_swaying, real_predictors


def noise(rng, cases):
    table = pd.DataFrame(rng.normal(size=(cases, 4))).add_prefix("noise")
    return table.assign(town=pd.Categorical(rng.zipf(1.5, cases).clip(max=300).astype(str)))


@pytest.mark.parametrize(("cases", "rate"), [(20_000, 0.005), (2000, 0.01), (100, 0.5)])
def test_noise_is_no_predictor_but_a_leak_is(cases, rate):
    named = 0
    for rng in map(np.random.default_rng, range(20)):
        table, rows, event = noise(rng, cases), np.arange(cases), 1.0 * (rng.random(cases) < rate)
        named += bool(real_predictors(table, rows, event, 5))
        leaks = {"paid": event * rng.exponential(size=cases), "score": 6 * event + table["noise0"]}
        assert list(real_predictors(table.assign(**leaks), rows, event, 2)) in (
            ["paid", "score"],
            ["score", "paid"],
        )
    assert named <= 1


@pytest.mark.parametrize("rate", [0.5, 0.05])
def test_the_column_that_sways_the_action_most(rate):
    rng = np.random.default_rng(0)
    table = noise(rng, 20_000).assign(old=rng.integers(2, size=20_000))
    assert most_swaying(table, 1 * (rng.random(20_000) < rate)) is None
    odds = rate / (1 - rate) * np.where(table["old"], 2, 1 / 2) * np.exp(0.2 * table["noise0"])
    action = 1 * (rng.random(20_000) < odds / (1 + odds)).to_numpy()
    assert most_swaying(table, action) == ("old", pytest.approx(2, rel=0.15))
