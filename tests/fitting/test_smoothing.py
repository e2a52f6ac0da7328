"""Smoothed scores keep the signal, and lose most of the noise."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance
from lcp_mip.fitting.smoothing import Smoother


def noisy(scale=1.0):
    """The instance, and the true difference between its two actions."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 4))).add_prefix("x")
    X["ward"] = rng.choice(list("abcde"), 2000)
    X["gaps"] = X["x3"].mask(rng.random(2000) < 0.3)
    true = scale * (np.sign(X["x0"] - 0.3) + X["x1"] + (X["ward"] == "b") - X["gaps"].isna())
    gamma = np.column_stack([np.zeros(2000), true + 2 * rng.normal(size=2000)])
    return Instance(X, gamma, gamma.mean(axis=1)), true.to_numpy()


def difference(instance):
    return instance.gamma[:, 1] - instance.gamma[:, 0]


@pytest.mark.parametrize(("scale", "error"), [(1, 0.25), (0, 0.08)])
def test_steps_slopes_levels_and_gaps_are_found_and_noise_is_not(scale, error):
    instance, true = noisy(scale)
    assert (
        np.std(difference(Smoother(instance).instance(True, np.arange(len(instance)))) - true)
        < error
    )


@pytest.mark.parametrize("shape", [np.logical_and, np.logical_xor])
def test_a_subgroup_and_an_interaction_are_found(shape):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 5))).add_prefix("x")
    true = 1.5 * shape(X["x1"] > 0.3, X["x4"] > 0).to_numpy() - 0.5
    gamma = np.column_stack([np.zeros(2000), true + 2 * rng.normal(size=2000)])
    smoothed = Smoother(Instance(X, gamma)).instance(True, np.arange(2000))
    assert np.mean(np.sign(difference(smoothed)) == np.sign(true)) > 0.96


def test_a_table_too_wide_for_pairs_keeps_its_single_effects():
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.uniform(-1, 1, (400, 300))).add_prefix("x")
    true = np.sign(X["x7"]).to_numpy()
    gamma = np.column_stack([np.zeros(400), true + rng.normal(size=400)])
    smoothed = Smoother(Instance(X, gamma)).instance(True, np.arange(400))
    assert np.mean(np.sign(difference(smoothed)) == true) > 0.95


@pytest.mark.parametrize("smoothed", [False, True])
def test_held_out_scores_reach_no_difference(smoothed):
    instance, rows = noisy()[0], np.arange(1500)
    changed = instance.take(slice(None))
    changed.gamma = instance.gamma + np.outer(np.arange(2000) >= 1500, [0, 50])
    first, second = (Smoother(each).instance(smoothed, rows) for each in (instance, changed))
    np.testing.assert_allclose(difference(first), difference(second), atol=1e-9)


def test_a_difference_with_no_noise_is_kept():
    instance = Instance(np.arange(50), np.tile([1.0, 3.0], (50, 1)), np.full(50, 2.0))
    np.testing.assert_allclose(
        Smoother(instance).instance(True, np.arange(len(instance))).gamma, instance.gamma
    )
