"""`--max-bins auto`, and what is refused as too large."""

import re

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core import limits
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import feature_names
from lcp_mip.fitting.certificate import Noise
from lcp_mip.reduction import setup, solve
from lcp_mip.reduction.setup import Setup, affordable_bins
from tests.solvers.search.draws import stop_after


def noise(cases, features, seed=0):
    rng = np.random.default_rng(seed)
    return lcp_mip.Instance(*(rng.normal(size=(cases, width)) for width in (features, 2, 1)))


def bins_of(instance, seconds=16.0, **options):
    bins = affordable_bins(instance, SolveOptions(**options), seconds)
    return np.inf if bins == "all" else bins


def test_a_small_instance_gets_every_threshold():
    instance = noise(100, 3)
    auto, every = lcp_mip.solve(instance), lcp_mip.solve(instance, max_bins="all")
    assert (auto.max_bins, auto.team) == ("all", every.team)


def test_the_result_names_the_bins_that_auto_came_to(monkeypatch):
    instance = noise(5000, 20)
    stop_after(monkeypatch, 1)
    result = lcp_mip.solve(instance)
    assert result.max_bins == bins_of(instance) < np.inf


def test_bins_depend_on_the_shape_and_not_on_the_scores():
    assert bins_of(noise(5000, 20, seed=1)) == bins_of(noise(5000, 20, seed=2))


def test_more_work_or_less_time_means_fewer_bins():
    instance = noise(5000, 20)
    by_depth = [bins_of(instance, policy=f"tree:{depth}") for depth in (1, 2, 3)]
    by_time = [bins_of(instance, seconds) for seconds in (1000.0, 10.0, 0.1)]
    for bins in (by_depth, by_time):
        assert bins[0] > bins[1] > bins[2] >= 2


@pytest.mark.parametrize("classes", [{}, {"router": "linear:2", "policy": "linear:2"}])
def test_a_wide_table_is_narrowed_to_telling_features_that_are_named(monkeypatch, classes):
    monkeypatch.setattr(setup, "AUTO_SECONDS", 0.05)
    drawn = noise(400, 300)
    X = drawn.features
    instance = lcp_mip.Instance(X, drawn.gamma * 0.2 + np.c_[X.x17, X.x250], drawn.human)
    result = lcp_mip.solve(instance, **classes)
    assert {"x17", "x250"} <= set(result.features) < set(X)
    assert f"only {len(result.features)} of the 300 features" in result.notes[0]
    named = lcp_mip.Instance(X[list(result.features)], instance.gamma, instance.human)
    again = lcp_mip.solve(named, **classes, max_bins=result.max_bins)
    assert (result.status, result.value, again.features) == ("optimal", again.value, None)


def test_two_deep_trees_are_narrowed_rather_than_refused():
    narrowed = Setup(noise(500, 10), SolveOptions(router="tree:3", policy="tree:3"))
    assert 3 <= len(narrowed.features) < 10


@pytest.mark.parametrize(("share", "mirrored"), [(0.5, False), (0.05, False), (0.5, True)])
def test_a_deep_classifier_keeps_many_features_only_if_they_repeat(share, mirrored):
    rng = np.random.default_rng(0)
    X = rng.random((1000, 100)) < share
    X = np.c_[X[:, :50], ~X[:, :50]] if mirrored else X
    instance = lcp_mip.Instance(X, np.eye(2)[rng.integers(0, 2, 1000)])
    features = Setup(instance, SolveOptions(router=None, policy="tree:6")).features
    assert (features is None) == mirrored


@pytest.mark.parametrize("formulation", ["path", "flow"])
def test_a_proof_that_outgrows_its_budget_gets_coarser_bins(monkeypatch, formulation):
    monkeypatch.setattr(solve, "AUTO_SECONDS", 1e-4)
    instance, limits = noise(200, 3), {"policy": "tree:1", "max_ai_share": {"0": 0.2, "1": 0.25}}
    result, again = (
        lcp_mip.solve(instance, **limits, formulation=formulation, threads=count)
        for count in (1, 2)
    )
    assert result.status == "optimal" and result.max_bins < bins_of(instance, **limits)
    assert (result.max_bins, result.team) == (again.max_bins, again.team)


@pytest.mark.parametrize("policy", ["tree:1", "tree:2", "linear:1"])
@pytest.mark.parametrize("seed", range(3))
def test_coarser_bins_keep_the_best_team_of_the_finer_ones(monkeypatch, policy, seed):
    instance, limits = (
        noise(200, 3, seed),
        {"policy": policy, "max_ai_share": {"0": 0.2, "1": 0.25}},
    )
    attempts, abandon = [], solve.Abandoned.__init__

    def noted(error, *arguments):
        abandon(error, *arguments)
        attempts.append(error.found.objective)

    monkeypatch.setattr(solve.Abandoned, "__init__", noted)
    monkeypatch.setattr(solve, "AUTO_SECONDS", 1e-4)
    result = lcp_mip.solve(instance, **limits)
    plain = lcp_mip.solve(instance, **limits, max_bins=result.max_bins)
    assert result.status == "optimal" and result.value >= max(*attempts, plain.value) - 1e-12
    assert result.finer_thresholds or result.value == pytest.approx(plain.value)


@pytest.mark.parametrize("router", ["tree:1", "tree:2", "linear:2"])
def test_a_limit_that_only_finer_bins_can_keep_gets_a_team(monkeypatch, router):
    monkeypatch.setattr(setup, "AUTO_SECONDS", 1e-3)
    instance, limits = noise(300, 4), {"router": router, "min_deferral": 0.01, "max_deferral": 0.02}
    result = lcp_mip.solve(instance, **limits)
    assert result.status == "optimal" and 0.01 <= result.deferral_rate <= 0.02
    assert "found on finer bins" in " ".join(str(result).split())
    assert lcp_mip.solve(instance, **limits, max_bins=result.max_bins).status == "infeasible"


def test_a_team_from_finer_bins_is_certified_among_every_threshold(monkeypatch):
    def counted_low(noise, _gain):
        return {"all": -7.0}[noise._options.max_bins]

    monkeypatch.setattr(setup, "AUTO_SECONDS", 1e-3)
    monkeypatch.setattr(Noise, "counted_low", counted_low)
    result = lcp_mip.solve(noise(300, 4), min_deferral=0.01, max_deferral=0.02, certify=True)
    assert result.finer_thresholds and result.certified_gain == -7.0


def test_limits_that_no_bins_can_keep_are_infeasible(monkeypatch):
    monkeypatch.setattr(setup, "AUTO_SECONDS", 1e-3)
    result = lcp_mip.solve(noise(300, 4), max_deferral=0.1, max_ai_share={"0": 0.4, "1": 0.4})
    assert result.status == "infeasible" and len(result.conflict) == 3


def test_a_stop_on_coarser_bins_keeps_the_team_of_the_first_attempt(monkeypatch):
    def out_of_time(instance, options, clock, grid=None):
        if grid:
            clock.halt("time_limit")
        return Setup(instance, options, clock, grid)

    instance, limits = noise(200, 3), {"policy": "tree:1", "max_ai_share": {"0": 0.2, "1": 0.25}}
    best, constant = (lcp_mip.solve(instance, **limits, time_limit=limit) for limit in (None, 0))
    monkeypatch.setattr(solve, "AUTO_SECONDS", 1e-4)
    monkeypatch.setattr(solve, "Setup", out_of_time)
    result = lcp_mip.solve(instance, **limits)
    assert (result.status, result.max_bins) == ("time_limit", best.max_bins)
    assert constant.value < result.value <= best.value <= result.bound
    found = lcp_mip.frontier(instance, budgets=[1], heldout=False, **limits)
    assert constant.value < found.points[0].result.value <= best.value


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
    clock = Clock()
    if "linear" in router + policy:  # judged by the number of directions, so none need be built
        clock.halt("interrupted")
    assert str(Setup(instance, suggested, clock).max_bins) == bins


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
