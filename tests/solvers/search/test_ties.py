"""Among equally good teams, the choices that bear on speed do not decide which one is returned."""

from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.solvers.steering import steered
from tests.solvers.catalogue import SEEDS, solve
from tests.solvers.search.draws import hurried, leaf_limits, mid_size, with_counts

pytestmark = pytest.mark.parametrize("seed", SEEDS)
PACES = [{"seed": False, "share_bounds": False}, {"share_bounds": True, **hurried()}]
ENGINES = [{"engine": engine} for engine in ("tables", "bitsets", "scans", "sweeps")]


def tied(rng, levels):
    """Few cases with rewards of 0 and 1, which one small rule or none explains."""
    data = with_counts(mid_size(rng, int(rng.integers(12, 50)), 3, levels, (2, 3), (1, 2)))
    if rng.random() < 0.3:
        high = (data.X["x0"] >= levels // 2).to_numpy()
        return replace(data, gamma=np.eye(data.gamma.shape[1])[1 * high])
    return data


def check_one_team(seed, router, policy, levels, ways, solver="search", **fixed):
    for draw in range(1 if router == "tree:2" else 6):
        rng = np.random.default_rng([seed, draw, levels])
        data, options, teams = tied(rng, levels), leaf_limits(rng, 12) | fixed, []
        if "leaf_penalty" in options:
            options["leaf_penalty"] = 1 / len(data.X)  # so that a split can tie with a case
        for way in ways:
            for pace in PACES:
                with steered(**way, **pace):
                    teams.append(solve(solver, data, router, policy, **options).team)
        assert teams == teams[:1] * len(teams)


@pytest.mark.parametrize("levels", [4, 40])
@pytest.mark.parametrize(
    ("router", "policy", "ways"),
    [
        (None, "tree:1", [{"one_split": True}, {"one_split": False}]),
        ("tree:1", "tree:0", [{"one_split": True}, {"one_split": False}]),
        (None, "tree:2", [{"one_table": True}, {"one_table": False}]),
        (None, "tree:3", ENGINES),
        ("tree:1", "tree:2", ENGINES),
        ("linear:1", "tree:2", ENGINES),
    ],
)
def test_every_engine_gives_the_same_team(seed, router, policy, ways, levels):
    check_one_team(seed, router, policy, levels, ways)


@pytest.mark.parametrize(("router", "policy"), [(None, "tree:3"), ("tree:1", "tree:2")])
def test_screening_for_a_leaf_size_gives_the_same_team(seed, router, policy):
    ways = [{"screen": False}, {"engine": "scans"}, {"engine": "bitsets"}]
    check_one_team(seed, router, policy, 12, ways, min_leaf=3)


@pytest.mark.parametrize("limit", [{"max_deferral": 0.3}, {"max_ai_share": {"1": 0.25}}])
def test_every_engine_gives_the_same_team_under_a_limit(seed, limit):
    check_one_team(seed, "tree:1", "tree:2", 10, ENGINES, "path", **limit)


@pytest.mark.parametrize("method", ["quadrants", "routers"])
def test_a_seed_does_not_change_a_deep_router(seed, method):
    check_one_team(seed, "tree:2", "tree:1", 3, [{"method": method}])
