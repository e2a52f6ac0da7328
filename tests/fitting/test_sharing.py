"""The solves of one fit share their bins, and nothing else does."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, fit, solve
from lcp_mip.solvers.codes import axes


@pytest.fixture
def cases():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2))).add_prefix("x")
    return Instance(X, np.outer(X.x0, [-1, 1]) + rng.normal(size=(300, 2)), rng.normal(size=300))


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


def test_nothing_is_kept_between_calls(cases, binnings):
    for run in (fit, solve, solve):
        binnings.clear()
        run(cases, router="none", policy="tree:1", max_bins=8)
        assert binnings["x0", 8] == 1
