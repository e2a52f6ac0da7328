"""The steps of one fit share their bins and the cores. Nothing is kept for a later call."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, fit, solve
from lcp_mip.fitting import shortlist
from lcp_mip.solvers.codes import axes


@pytest.fixture
def cases():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2))).add_prefix("x")
    return Instance(
        X, np.outer(X.x0 + X.x1, [-1, 1]) + rng.normal(size=(300, 2)), rng.normal(size=300)
    )


@pytest.fixture
def binnings(monkeypatch):
    counts, columns = Counter(), axes._number_columns

    def counting(column, bins):
        counts[column.name, bins] += 1
        return columns(column, bins)

    monkeypatch.setattr(axes, "_number_columns", counting)
    return counts


def test_a_fit_bins_each_feature_once_on_each_grid(cases, binnings):
    fit(cases)
    assert set(binnings.values()) == {1}


def test_learning_points_on_another_thread_changes_nothing(cases, monkeypatch):
    monkeypatch.setattr(shortlist, "_WORTH_A_THREAD", 0)
    one, two = (fit(cases, threads=threads) for threads in (1, 2))
    assert "scorecard" in {trial.policy for trial in one.trials}
    assert (one.team, one.trials, one.heldout) == (two.team, two.trials, two.heldout)


def test_nothing_is_kept_between_calls(cases, binnings):
    for run in (fit, solve, solve):
        binnings.clear()
        run(cases, router="none", policy="tree:1", max_bins=8)
        assert binnings["x0", 8] == 1
