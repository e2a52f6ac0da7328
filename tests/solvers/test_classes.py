"""Every solver against brute force, on every kind of class, feature and reward."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import lcp_mip
from lcp_mip.core.rules import AI, AtMost, Equals, Leaf, Split, leaves
from tests import oracle
from tests.solvers.catalogue import (
    SEEDS,
    SOLVERS,
    check,
    check_result,
    draw,
    instance_of,
    rescaled,
    solve,
)

pytestmark = [pytest.mark.parametrize("seed", SEEDS), pytest.mark.parametrize("solver", SOLVERS)]
TREES = ["tree:0", "tree:1", "tree:2"]
USUAL = [(None, "tree:2"), ("tree:1", "tree:1"), ("tree:1", "tree:2"), ("tree:2", "tree:2")]


def size(solver, usual, flow=8):
    return flow if solver == "flow" else usual


@pytest.mark.parametrize(("router", "policy"), list(itertools.product([None, *TREES], TREES)))
def test_depths(solver, seed, router, policy):
    data = draw(seed, cases=size(solver, 24), actions=2 + seed % 2, weighted=seed % 4 in (1, 2))
    check(solver, data, router, policy, cost=0.1)


@pytest.mark.parametrize(
    ("router", "policy"),
    [(None, "tree:3"), ("tree:1", "tree:3"), ("tree:3", "tree:1"), ("tree:2", "tree:3")],
)
def test_deep_trees(solver, seed, router, policy):
    check(solver, draw(seed, cases=size(solver, 12, flow=6)), router, policy)


@pytest.mark.parametrize(
    ("router", "policy", "cases"),
    [(None, "tree:2", 28), ("tree:1", "tree:1", 60), ("tree:1", "tree:2", 22), (*USUAL[3], 11)],
)
def test_distinct_values(solver, seed, router, policy, cases):
    check(solver, draw(seed, "real real", size(solver, cases, flow=6)), router, policy)


@pytest.mark.parametrize(
    "columns",
    [
        "adjacent extreme",
        "constant empty",
        "constant levels empty boolean",
        "text boolean",
        "levels? constant?",
        "text? boolean?",
    ],
)
def test_features(solver, seed, columns):
    data = draw(seed, columns, size(solver, 20))
    for router, policy in USUAL[: size(solver, 4, flow=2)]:
        check(solver, data, router, policy)


@pytest.mark.parametrize(("router", "policy"), USUAL)
def test_tied_rewards(solver, seed, router, policy):
    data = draw(seed, cases=size(solver, 20), tied=True)
    check(solver, data, router, policy)
    level = replace(data, gamma=data.gamma * 0 + 1, human=data.human * 0 + 1)
    team = check(solver, level, router, policy).team
    assert isinstance(team.policy, Leaf) and not isinstance(team.router, Split)


@pytest.mark.parametrize("cases", [1, 2])
def test_a_case_or_two(solver, seed, cases):
    check(solver, draw(seed, cases=cases), "tree:2", "tree:2")


def test_no_human_column(solver, seed):
    check(solver, draw(seed, cases=size(solver, 20), actions=4, humans=0), None, "tree:2")


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e8)])
def test_reward_scale(solver, seed, scale, offset):
    data = draw(seed, cases=size(solver, 20), weighted=True)
    for router, policy in USUAL[size(solver, 0, flow=1) : size(solver, 4, flow=2)]:
        check(solver, rescaled(data, scale, offset), router, policy)


@pytest.mark.parametrize(
    ("router", "policy"), [*itertools.product(TREES, TREES[1:]), (None, "tree:1")]
)
def test_several_humans(solver, seed, router, policy):
    data = draw(seed, "levels levels", size(solver, 16), humans=2 + seed % 2, weighted=True)
    check(solver, data, router, policy, cost={"h0": 0.3, "h1": -0.1})


@pytest.mark.parametrize(
    ("router", "policy", "columns"),
    [
        ("linear:1", "linear:1", "real levels constant"),
        ("linear:2", "linear:2", "real real"),
        (None, "linear:3:1", "levels levels binary"),
        ("linear:2:3", "tree:2", "levels binary"),
        ("tree:2", "linear:2", "levels levels"),
        ("linear:2:1", "tree:1", "levels? text?"),
        ("tree:1", "linear:2:1", "boolean text empty"),
    ],
)
def test_linear_classes(solver, seed, router, policy, columns):
    data = draw(seed, columns, size(solver, 18, flow=6), 2 + seed % 2, humans=1 + seed // 2 % 2)
    check(solver, data, router, policy)


def test_own_directions(solver, seed):
    data = draw(seed, "real real levels", size(solver, 20))
    risk = {"x0": 0.37, "x1": -1.9, "x2": 0.11}
    splits = oracle.threshold_splits(data.X.to_numpy() @ list(risk.values()))
    only, joined = splits, [*splits, *oracle.linear_splits(data.X, 1)]
    best = oracle.optimum(data, *(oracle.trees(s, 1, 2, len(data.X)) for s in (only, joined)))
    classes = lcp_mip.Linear(0, directions=[risk]), lcp_mip.Linear(1, directions=[risk])
    check_result(solve(solver, data, *classes), best, data, *classes)


@pytest.mark.parametrize("listed", ["router", "policy", "router policy"])
def test_candidate_lists(solver, seed, listed):
    data = draw(seed, "real text", size(solver, 20))
    low, is_a = (data.X["x0"] <= 0.2).to_numpy(), (data.X["x1"] == "a").to_numpy()

    def candidates(first, second):
        """Three rules with these labels, for the solver and for the oracle."""
        on_text = Split(Equals("x1", "a"), Leaf(first), Leaf(second))
        on_number = Split(AtMost("x0", 0.2), Leaf(second), Leaf(first))
        on_both = Split(AtMost("x0", 0.2), on_text, Leaf(second))
        return lcp_mip.Candidates([on_text, on_number, on_both]), [
            ((oracle.bits(is_a), 0), (oracle.bits(~is_a), 1)),
            ((oracle.bits(low), 1), (oracle.bits(~low), 0)),
            ((oracle.bits(low & is_a), 0), (oracle.bits(low & ~is_a), 1), (oracle.bits(~low), 1)),
        ]

    router, routers = candidates(AI, 0) if "router" in listed else ("tree:1", "tree:1")
    policy, policies = candidates(0, 1) if "policy" in listed else ("tree:1", "tree:1")
    best = oracle.optimum(data, routers, policies)
    check_result(solve(solver, data, router, policy), best, data, router, policy)


def test_a_further_feature_never_lowers_the_optimum(solver, seed):
    data = draw(seed, "real real levels?", size(solver, 200))
    fewer = replace(data, X=data.X.iloc[:, :2])
    values = [solve(solver, d, "tree:1", "tree:1", max_bins=4).value for d in (fewer, data)]
    assert values[1] >= values[0] - 1e-12


def test_one_large_reward_does_not_hide_the_small_ones(solver, seed):
    data = draw(seed, cases=size(solver, 20))
    gamma = data.gamma.copy()
    gamma[0, 0] = -1e7
    data = replace(data, gamma=gamma)
    result = lcp_mip.solve(instance_of(data), policy="tree:1", max_bins="all", **SOLVERS[solver])
    assert np.isclose(result.value, oracle.optimum(data, "tree:1", "tree:1"), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("router", "limits"),
    [
        ("tree:2", {"min_leaf": 3}),
        ("linear:2", {}),
        ("tree:1", {"max_deferral": 0.6, "max_ai_share": {"1": 0.2}}),
    ],
)
def test_a_policy_that_is_a_column(solver, seed, router, limits):
    if solver == "search" and "max_deferral" in limits:
        limits = {}
    data = draw(seed, "levels binary", size(solver, 24), humans=1 + seed % 2)
    model = data.X["x1"].to_numpy() > 0
    own = [((oracle.bits(~model), 0), (oracle.bits(model), 1))]
    sized = {name: limit for name, limit in limits.items() if name != "min_leaf"}
    routers = oracle.rules(data.X, router, 1 + data.human.shape[1], limits.get("min_leaf", 1))
    best = oracle.optimum(data, routers, own, **sized)
    result = solve(solver, data, router, "Column: X1", **limits)
    check_result(result, best, data, router, own, **sized)
    assert result.policy == "column:X1"
    if "min_leaf" in limits:
        assert min(leaf.cases for leaf in leaves(result.team.router)) >= limits["min_leaf"]
