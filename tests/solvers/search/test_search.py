"""Every engine and method against the unpruned search, however the work is cut up."""

from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.solvers.steering import steered
from tests import oracle
from tests.solvers.catalogue import SEEDS, check, check_result, draw, solve
from tests.solvers.search import unpruned
from tests.solvers.search.draws import SEEDED, forced, hurried, leaf_limits, mid_size, with_counts

pytestmark = pytest.mark.parametrize("seed", SEEDS)


def check_every_way(rng, data, router, policy, ways, **fixed):
    options = leaf_limits(rng, len(data.X)) | fixed
    best = unpruned.optimum(data, router, policy, **options)
    for way in ways:
        way = {"by_policy": way.get("method") == "policies", **way}
        with steered(**forced(**way), **hurried(int(rng.integers(1, 6)))):
            pieces = solve("search", data, router, policy, threads=3, **options)
        seeded = rng.random() < 0.5
        with steered(**forced(**way), **SEEDED if seeded else {}):
            whole = solve("search", data, router, policy, **options)
        for result in (whole, pieces):
            check_result(result, best, data, router, policy, **options)
        assert whole.team == pieces.team or (not seeded and policy in ("tree:4", "tree:5"))


@pytest.mark.parametrize(("router", "policy"), [(None, "tree:1"), ("tree:1", "tree:0")])
@pytest.mark.parametrize(("cases", "columns", "levels"), [(60, 11, 3), (300, 3, 200)])
def test_one_split_from_histograms(seed, router, policy, cases, columns, levels):
    rng = np.random.default_rng([seed, cases, bool(router)])
    data = mid_size(rng, cases, columns, levels, (2, 6), (1, 3))
    check_every_way(rng, data, router, policy, [{"one_split": True}])


@pytest.mark.parametrize(("router", "policy"), [(None, "tree:2"), ("tree:1", "tree:1")])
@pytest.mark.parametrize(("cases", "columns", "levels"), [(300, 2, 10**6), (500, 5, 40)])
def test_stumps(seed, router, policy, cases, columns, levels):
    rng = np.random.default_rng([seed, cases, bool(router)])
    data = mid_size(rng, cases // 2 if router else cases, columns, levels)
    ways = [{}] if router else [{}, {"one_table": True}]
    check_every_way(rng, data, router, policy, ways)


@pytest.mark.parametrize(("router", "policy"), [(None, "tree:3"), ("tree:1", "tree:2")])
@pytest.mark.parametrize(("cases", "columns", "levels"), [(150, 2, 35), (400, 7, 5)])
def test_subtrees_of_depth_two(steer, seed, router, policy, cases, columns, levels):
    rng = np.random.default_rng([seed, cases, bool(router)])
    data = mid_size(rng, cases, columns, levels)
    steer(table_chunk=int(rng.choice([100, 10**6])), group_states=int(rng.choice([4, 16, 64])))
    ways = [{"engine": engine} for engine in ("sweeps", "tables", "scans")]
    check_every_way(rng, data, router, policy, ways)


@pytest.mark.parametrize(("router", "policy"), [(None, "tree:4"), ("tree:1", "tree:3")])
def test_deeper_subtrees(seed, router, policy):
    rng = np.random.default_rng([seed, bool(router)])
    data = mid_size(rng, 200, 3, 5, humans=(1, 2))
    ways = [
        {"deep_engine": "crossings"},
        {"deep_engine": "recursion", "engine": ("tables", "sweeps")[seed % 2]},
    ]
    check_every_way(rng, data, router, policy, ways)


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(("router", "policy"), [(None, "tree:3"), ("tree:1", "tree:2")])
@pytest.mark.parametrize(
    ("engine", "actions", "levels"),
    [("bitsets", 2, 18), ("scans", 2, 50), ("scans", 4, 30), ("scans", 6, 30)],
)
def test_engines_of_many_lanes(seed, router, policy, engine, actions, levels, counts):
    rng = np.random.default_rng([seed, levels, bool(router), counts])
    data = mid_size(rng, 120, 3, levels, (actions, actions), (1, 2))
    data = with_counts(data) if counts else data
    check_every_way(rng, data, router, policy, [{"engine": engine}], min_leaf=1)


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(("router", "policy"), [(None, "tree:3"), ("tree:1", "tree:2")])
@pytest.mark.parametrize(("engine", "actions"), [("bitsets", 2), ("scans", 2), ("scans", 5)])
def test_a_quick_engine_screens_for_a_leaf_size(seed, router, policy, engine, actions, counts):
    rng = np.random.default_rng([seed, actions, bool(router), counts])
    data = mid_size(rng, 120, 3, 25, (actions, actions), (1, 2))
    data = with_counts(data) if counts else data
    ways = [{"engine": engine, "screen": True}]
    check_every_way(rng, data, router, policy, ways, min_leaf=int(rng.integers(2, 30)))

    small = draw(seed, "levels real", cases=13, actions=actions, tied=counts)
    with steered(**forced(**ways[0])):
        check("search", small, router, "tree:2", min_leaf=3)


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("engine", ["bitsets", "scans"])
@pytest.mark.parametrize(
    ("router", "policy", "columns", "levels"),
    [(None, "tree:4", 2, 12), (None, "tree:5", 4, 3), ("tree:1", "tree:3", 3, 5)],
)
def test_the_recursion(seed, router, policy, columns, levels, engine, counts):
    """With repeated rows, and columns that are equal, complementary and constant."""
    rng = np.random.default_rng([seed, levels, counts])
    data = mid_size(rng, 150, columns, levels, (2, 2 if engine == "bitsets" else 3), (1, 2))
    high = data.X["x0"] > 1
    data = replace(data, X=data.X.assign(high=high, low=~high, same=1.0))
    ways = [{"deep_engine": "recursion", "engine": engine}]
    data = with_counts(data) if counts else data
    check_every_way(rng, data, router, policy, ways, min_leaf=1)


@pytest.mark.parametrize(
    ("router", "policy", "columns", "levels", "labels", "methods"),
    [
        ("tree:2", "tree:0", 2, 4, 3, "quadrants policies"),
        ("tree:2", "tree:1", 2, 4, 3, "quadrants routers policies"),
        ("tree:2", "tree:2", 2, 3, 2, "quadrants routers policies"),
        ("tree:2", "tree:2", 2, 7, 6, "quadrants"),
        ("tree:3", "tree:1", 1, 5, 2, "routers policies"),
    ],
)
def test_deeper_routers(seed, router, policy, columns, levels, labels, methods):
    rng = np.random.default_rng([seed, levels, labels])
    data = mid_size(rng, 120, columns, levels, actions=(2, labels), humans=(1, 1 + (labels == 3)))
    ways = [{"method": method} for method in methods.split()]
    check_every_way(rng, data, router, policy, ways)


@pytest.mark.parametrize("router", [None, "tree:1", "tree:2"])
@pytest.mark.parametrize("limits", [{}, {"max_deferral": 0.4}, {"max_ai_share": {"0": 0.3}}])
def test_the_unpruned_search_equals_brute_force(seed, router, limits):
    data = draw(seed, "levels? binary", cases=14, humans=1 + seed % 2, weighted=True)
    options = leaf_limits(np.random.default_rng(seed), 14) | limits
    best = oracle.optimum(data, router, "tree:2", **options)
    assert unpruned.optimum(data, router, "tree:2", **options) == pytest.approx(best, abs=1e-12)
