"""Codes keep the order of values, and a cut's threshold parts them as the codes do."""

import numpy as np
import pytest

from lcp_mip.solvers.codes.bins import binned, two_valued

VALUES = {
    "real": lambda rng: rng.normal(size=1000),
    "tied": lambda rng: rng.integers(-1, 300, 1000).astype(float),
    "mostly zero": lambda rng: rng.exponential(size=1000) * (rng.random(1000) < 0.1),
    "adjacent": lambda rng: 1 + rng.integers(0, 400, 1000) * np.finfo(float).eps,
    "extreme": lambda rng: rng.choice([-1.7e308, -5e-324, -0.0, 0.0, 5e-324, 1.7e308], 1000),
}


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("max_bins", [None, 2, 7, 255, 256, 257])
@pytest.mark.parametrize("by_kernel", [True, False])
def test_each_threshold_gives_back_its_cut(steer, kind, max_bins, by_kernel):
    steer(bins_kernel=by_kernel)
    values = VALUES[kind](np.random.default_rng(0))
    bins, distinct = binned(values, max_bins), len(np.unique(values))
    assert np.unique(bins.codes).tolist() == list(range(bins.levels))
    assert (
        bins.levels == distinct if distinct <= (max_bins or 1000) else 2 <= bins.levels <= max_bins
    )
    for code in range(bins.levels - 1):
        assert ((values <= bins.threshold(code)) == (bins.codes <= code)).all()


def test_rows_of_two_values_are_binned_without_sorting():
    rows = np.array([[3, -1, 3], [0, 1, 2], [5, 5, 5], [0, np.nan, 1], [-0.0, 0.0, 0.5]])
    found = two_valued(rows)
    assert list(found) == [0, 4]
    for k, bins in found.items():
        assert [part.tolist() for part in bins] == [part.tolist() for part in binned(rows[k], None)]


def test_bins_are_quantiles():
    codes = binned(np.random.default_rng(0).exponential(size=1000), 8).codes
    assert np.bincount(codes).tolist() == [125] * 8


def test_the_coarsest_bins_keep_a_rare_binary_split():
    assert binned(np.arange(10_000) // 9_999 * 1.0, 2).levels == 2


@pytest.mark.parametrize(
    ("low", "high", "threshold"), [(1, 2, 1.5), (-3, 4, 0), (0.123, 0.279, 0.2), (990, 1011, 1000)]
)
def test_a_threshold_is_a_short_number_near_the_middle(low, high, threshold):
    assert binned(np.array([low, high], dtype=float), None).threshold(0) == threshold


def test_a_kept_threshold_is_a_cut_whatever_the_bins():
    bins = binned(np.arange(100.0), 2, keep=6.5)
    assert np.bincount(bins.codes).tolist() == [7, 43, 50]
