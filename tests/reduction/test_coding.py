"""What is refused as too large, and how columns of each kind are cut."""

import re

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core import limits
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import feature_names
from lcp_mip.reduction import grids
from lcp_mip.reduction.auto import first_grid
from lcp_mip.reduction.setup import Setup
from tests.reduction.efforts import noise


@pytest.mark.parametrize(
    ("features", "options"),
    [
        (20, {"router": "tree:4", "policy": "tree:6"}),
        (10, {"router": "tree:4", "policy": "tree:3"}),
        (60, {"router": "tree:1", "policy": "tree:6", "max_bins": "all"}),
        (20, {"router": "tree:2", "policy": "tree:3", "max_bins": "all"}),
        (12, {"router": "linear:9", "policy": "tree:2"}),
        (12, {"router": None, "policy": "linear:2:1000"}),
        (12, {"router": None, "policy": "linear:999999999"}),
    ],
)
def test_a_vast_class_is_refused_with_one_that_is_accepted(features, options):
    instance = noise(200, features)
    with pytest.raises(lcp_mip.InputError, match="would fit") as refusal:
        lcp_mip.solve(instance, **options)
    pattern = r"--router (\S+) --policy (\S+) --max-bins (\S+) would fit"
    router, policy, bins = re.search(pattern, str(refusal.value)).groups()
    suggested = SolveOptions(router=router, policy=policy, max_bins=bins)
    setup = Setup.of(instance, suggested)
    assert setup.coding.work(first_grid(setup, grids.ONE_SOLVE)) <= 60


def test_a_time_limit_admits_a_vast_class():
    vast = {"router": "tree:4", "policy": "tree:6", "max_bins": 2}
    result = lcp_mip.solve(noise(200, 20), **vast, time_limit=0.2)
    assert result.status == "time_limit"
    assert result.value < result.bound


def with_names(names, **options):
    gamma = np.c_[np.zeros(len(names)), np.where(names == names[0], 1.0, -1.0)]
    return lcp_mip.Instance(pd.DataFrame({"name": names}), gamma, **options)


@pytest.mark.parametrize("policy", ["tree:1", "linear:1"])
def test_an_id_is_never_split_on(policy):
    names = np.arange(2000).astype(str)
    result = lcp_mip.solve(with_names(names), router=None, policy=policy)
    assert not feature_names(result.team.policy)
    assert "'name' looks like an id" in str(result)
    repeated = lcp_mip.solve(with_names(names[:60].repeat(2)), router=None, policy=policy)
    assert feature_names(repeated.team.policy) == ["name"]


def test_text_of_too_many_levels_is_refused():
    names = np.arange(limits.MAX_TEXT_LEVELS + 1).astype(str).repeat(2)
    with pytest.raises(lcp_mip.InputError, match="levels of 'name'"):
        lcp_mip.solve(with_names(names, not_ids=["name"]), router=None)


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical.from_codes(
            [0, 1, 2, 3] * 5, ["low", "fair", "high", "extreme"], ordered=True
        ),
        pd.to_timedelta([30, 90, 600, 7200] * 5, unit="min"),
    ],
    ids=["ordered", "duration"],
)
@pytest.mark.parametrize("policy", ["tree:1", "linear:1"])
def test_ordered_levels_and_durations_are_cut_in_their_order(column, policy, tmp_path):
    instance = lcp_mip.Instance(pd.DataFrame({"x": column}), np.eye(2)[[0, 0, 1, 1] * 5])
    result = lcp_mip.solve(instance, router=None, policy=policy, checkpoint=tmp_path / "run.json")
    assert result.value == 1
