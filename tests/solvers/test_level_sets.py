"""`--levels groups` against brute force over an indicator for every set of levels."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import InSet
from lcp_mip.reduction.auto import coded
from lcp_mip.solvers.codes.sets import symmetric_chains
from tests import oracle
from tests.solvers.catalogue import SEEDS, SOLVERS, check_result, draw, instance_of, solve
from tests.solvers.search import unpruned


def with_wards(data, levels, seed):
    """One of the wards is a gap."""
    wards = np.array([None, *"abcdefghijklmnop"])[np.arange(len(data.X)) % levels]
    return replace(data, X=data.X.assign(ward=np.random.default_rng(seed).permutation(wards)))


def with_every_set(data):
    ward = pd.factorize(data.X["ward"], use_na_sentinel=False)[0]
    sets = (s for size in range(ward.max()) for s in combinations(range(ward.max()), size + 1))
    flags = pd.DataFrame({str(own): np.isin(ward, own) for own in sets})
    return replace(data, X=pd.concat([data.X, flags], axis=1))


@pytest.mark.parametrize("size", range(1, 8))
def test_the_chains_hold_each_set_once(size):
    chains = symmetric_chains(size)
    sets = [frozenset(own) for chain in chains for own in chain]
    assert len(sets) == len(set(sets)) == 2**size - 1
    assert all(a < b for chain in chains for a, b in combinations(chain, 2))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("router", "policy", "limits"),
    [
        (None, "tree:2", {"min_leaf": 2}),
        ("tree:1", "tree:1", {}),
        ("tree:1", "tree:1", {"max_deferral": 0.4, "max_ai_share": {"0": 0.3}}),
    ],
)
def test_every_set_of_few_levels(seed, solver, router, policy, limits):
    if solver == "search" and "max_deferral" in limits:
        limits = {"leaf_penalty": 0.02}
    cases, levels = (10, 4) if solver == "flow" else (24, 5 + seed % 2)
    data = with_wards(draw(seed, "binary", cases, humans=1 + seed % 2), levels, seed)
    best = oracle.optimum(with_every_set(data), router, policy, **limits)
    result = solve(solver, data, router, policy, levels="groups", **limits)
    check_result(result, best, data, router, policy, **limits)
    assert not result.notes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_one_split_on_many_levels_takes_the_best_set(seed, solver):
    data = with_wards(draw(seed, "binary", 20, actions=2 + seed % 2, weighted=True), 10, seed)
    best = oracle.optimum(with_every_set(data), None, "tree:1")
    result = solve(solver, data, None, "tree:1", levels="groups")
    check_result(result, best, data, None, "tree:1")
    assert not result.notes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("solver", ["search", "path"])
@pytest.mark.parametrize(("router", "depth"), [(None, 2), ("tree:1", 2), ("tree:2", 1)])
def test_the_last_splits_on_many_levels_take_the_best_sets(seed, solver, router, depth):
    drawn = draw(seed, "binary", 90, actions=2 + seed % 2)
    data, penalty = with_wards(drawn, 9, seed), seed % 2 / 200
    options = {"router": router, "policy": f"tree:{depth}", "levels": "groups", "max_bins": 2}
    (variant,) = coded(instance_of(data), SolveOptions(**options)).variants()
    splits = variant.problem.policy
    upper = np.array([splits.cut(k + 1).holds(splits.codes) for k in range(splits.cuts)])
    last, loss = unpruned.cuts_of(with_every_set(data).X), -data.gamma / 90

    def policy_loss(ai):
        def last_split(rows):
            sides = (last & rows) @ loss, (~last & rows) @ loss
            stump = (sides[0].min(axis=1) + sides[1].min(axis=1)).min()
            return min((rows @ loss).min(), stump + penalty)

        rooted = [last_split(ai & cut) + last_split(ai & ~cut) for cut in upper if depth == 2]
        return min(last_split(ai), min(rooted, default=np.inf) + penalty)

    routers = unpruned.routers(upper, int(router[5:]), 1) if router else [(np.zeros(90), 0)]
    best = max(
        route @ data.human[:, 0] / 90 - policy_loss(route == 0) - penalty * count
        for route, count in routers
    )
    result = solve(solver, data, **options, leaf_penalty=penalty)
    best -= penalty * (2 if router else 1)
    check_result(result, best, data, router, f"tree:{depth}", leaf_penalty=penalty)
    assert "last splits tried every set of levels of 'ward'" in result.notes[0]


def test_under_a_cap_the_result_names_the_sets_that_were_tried():
    wards = np.arange(240) % 12
    gain = np.where(np.isin(wards, [2, 5, 9]), 1.0 + wards, -1.0)
    instance = lcp_mip.Instance(pd.DataFrame({"ward": wards.astype(str)}), np.c_[0 * gain, gain])
    options = {"router": None, "policy": "tree:1", "levels": "groups"}
    assert lcp_mip.solve(instance, **options).team.policy.test == InSet("ward", ("2", "5", "9"))
    capped = lcp_mip.solve(instance, **options, max_ai_share={"1": 0.2})
    assert capped.team.policy.test == InSet("ward", ("5", "9"))
    assert "'ward' are too many to try every set" in capped.notes[0]
