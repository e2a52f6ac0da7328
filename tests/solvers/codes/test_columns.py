"""A class's code columns hold exactly its splits, and each cut reads back as the same test."""

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.core.features import stored_features
from lcp_mip.core.rules import Leaf, Split, labels_of
from lcp_mip.solvers.codes.axes import axis_columns, axis_levels
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.codes.directions import direction_columns, direction_count
from lcp_mip.solvers.codes.terms import terms_of
from tests import oracle
from tests.solvers.catalogue import COLUMNS, SEEDS, draw, solve

CASES = 40
EVERY = (1 << CASES) - 1


def partitions(masks):
    return {min(mask, mask ^ EVERY) for mask in masks} - {0}


def read_back(columns, features):
    """The partitions of the columns' cuts, each checked against its readable test."""
    splits, masks = Splits.of(1, columns, CASES), []
    for number in range(1, splits.cuts + 1):
        stump = Split(splits.cut(number), Leaf(1), Leaf(0))
        assert (labels_of(splits.readable(stump), features, CASES) == splits.labels(stump)).all()
        masks.append(oracle.bits(splits.labels(stump)))
    assert not {0, EVERY} & set(masks)
    return partitions(masks)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", COLUMNS)
def test_tree_splits(seed, kind):
    X = draw(seed, kind, CASES).X
    features = stored_features(X)
    columns = axis_columns(features["x0"], None)
    assert read_back(columns, features) == partitions(oracle.tree_splits(X))
    assert axis_levels(features["x0"]) == [column.levels for column in columns]
    assert read_back(axis_columns(features["x0"], 3), features) <= read_back(columns, features)


@pytest.mark.parametrize("levels", [["a"], ["a", None], ["a", "b"], ["a", "b", None]])
def test_text_of_few_levels(levels):
    X = pd.DataFrame({"x": (levels * CASES)[:CASES]})
    features = stored_features(X)
    found = read_back(axis_columns(features["x"], None), features)
    assert found == partitions(oracle.tree_splits(X))


@pytest.mark.parametrize("unit", ["D", "s"])
def test_dates_split_like_numbers(unit):
    steps = pd.Series(np.random.default_rng(0).integers(0, 9, CASES)).replace(4, np.nan)
    features = stored_features({"day": pd.Timestamp("2024-02-25") + pd.to_timedelta(steps, unit)})
    found = read_back(axis_columns(features["day"], None), features)
    assert found == partitions(oracle.tree_splits(steps.to_frame()))


@pytest.mark.parametrize(
    ("kinds", "most", "weight"),
    [
        ("real levels? constant", 1, 2),
        ("real levels binary", 2, 4),
        ("text levels? empty", 2, 2),
        ("levels boolean? levels", 3, 2),
        ("text real", 9, 1),
    ],
)
def test_linear_splits(kinds, most, weight):
    X, rules = draw(0, kinds, CASES).X, lcp_mip.Linear(most, weight)
    features = stored_features(X)
    columns = list(direction_columns(rules, features, list(features), None, Clock().check))
    assert read_back(columns, features) == partitions(oracle.linear_splits(X, most, weight))
    assert len(columns) == direction_count(rules, len(terms_of(features)))


def test_no_direction_is_a_multiple_of_another():
    # Over two terms: each alone, and (1, 1), (1, 2), (2, 1) with either sign.
    assert direction_count(lcp_mip.Linear(2), 2) == 2 + 2 * 3


@pytest.mark.parametrize(
    ("direction", "cause"),
    [({"x0": np.nan}, "finite"), ({"x1": 1}, "is text"), ({"x9": 1}, "x9")],
)
def test_a_bad_direction_is_named(direction, cause):
    data = draw(0, "real text", CASES)
    with pytest.raises(lcp_mip.InputError, match=cause):
        solve("search", data, None, lcp_mip.Linear(0, directions=[direction]))
