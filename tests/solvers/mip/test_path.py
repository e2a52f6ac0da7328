"""The path MIP against unpruned enumeration, where prices and fixing have work to do."""

from dataclasses import replace

import numpy as np
import pytest

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.core.declaration import flag
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import OPEN, labels_of
from lcp_mip.reduction.auto import coded
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.path import solve as path
from lcp_mip.solvers.problem import OverBudget
from lcp_mip.solvers.steering import steered
from tests import oracle
from tests.solvers.catalogue import SEEDS, check_result, check_team, draw, instance_of, near, solve
from tests.solvers.search import unpruned
from tests.solvers.search.draws import forced, hurried, leaf_limits, mid_size, stop_after

pytestmark = pytest.mark.parametrize("seed", SEEDS)
CLASSES = {  # columns, levels, most actions, most humans
    (None, "tree:2"): (3, 12, 4, 1),
    (None, "tree:3"): (2, 4, 2, 1),
    ("tree:0", "tree:2"): (2, 10, 3, 2),
    ("tree:1", "tree:1"): (2, 14, 4, 2),
    ("tree:1", "tree:2"): (2, 6, 3, 2),
    ("tree:1", "tree:3"): (1, 7, 2, 1),
    ("tree:2", "tree:1"): (2, 3, 3, 2),
    ("tree:2", "tree:2"): (2, 3, 2, 1),
    ("tree:3", "tree:1"): (1, 5, 3, 1),
}


def case(seed, router, policy, cases=150):
    """An instance, and options of which at least one limits the policy."""
    rng = np.random.default_rng([seed, list(CLASSES).index((router, policy))])
    columns, levels, actions, humans = CLASSES[router, policy]
    data = mid_size(rng, cases, columns, levels, (2, actions), (1, humans))
    low = rng.uniform(-0.2, 0.2)
    ai, human = rng.normal(size=data.gamma.shape), rng.normal(size=data.human.shape)
    own = lcp_mip.Share("own", ai, human, at_least=low / 2, at_most=low / 2 + 0.1)
    offered = {
        "max_deferral": rng.uniform(0.1, 0.7),
        "min_deferral": rng.uniform(0, 0.3) * bool(router),
        "capacity": {"h0": rng.uniform(0.1, 0.5)},
        "max_share": {"1": rng.uniform(0.1, 0.6)} if data.human.shape[1] == 1 else {},
        "parity": {"case:group": rng.uniform(0.02, 0.2)},
        "constraints": [own],
        "action_parity": {"group": 0.15},
        "no_harm": "group",
    }
    options = {name: value for name, value in offered.items() if rng.random() < 0.3}
    caps = {str(k): rng.uniform(0.05, 0.6) for k in range(rng.integers(1, 3))}
    return data, options | leaf_limits(rng, cases) | {"max_ai_share": caps}


@pytest.mark.parametrize(("router", "policy"), CLASSES)
def test_optimum(steer, seed, router, policy):
    data, options = case(seed, router, policy)
    best = unpruned.optimum(data, router, policy, **options)
    result = solve("path", data, router, policy, **options)
    check_result(result, best, data, router, policy, **options)
    if result.team:
        leaves = {name: options[name] for name in options.keys() & {"min_leaf", "leaf_penalty"}}
        free = solve("search", data, router, policy, **leaves)
        assert result.free_value == near(data, free.value)

    ways = [("sweeps", "quadrants", "recursion"), ("tables", "routers", "crossings")]
    way = dict(zip(("engine", "method", "deep_engine"), ways[seed % 2], strict=True))
    steer(reprice=True, by_policy=True, **forced(**way), **hurried(4))
    result = solve("path", data, router, policy, threads=2, **options)
    check_result(result, best, data, router, policy, **options)


@pytest.mark.parametrize("router", ["tree:1", "tree:2"])
def test_limits_on_the_router_alone(seed, router):
    rng = np.random.default_rng([seed, int(router[5:])])
    data = mid_size(rng, 150, 2, 30 if router == "tree:1" else 4, humans=(2, 2))
    options = {"min_deferral": 0.2, "max_deferral": 0.6, "capacity": {"h1": rng.uniform(0, 0.5)}}
    options |= {"parity": {"case:group": rng.uniform(0.05, 0.2)}, **leaf_limits(rng, 150)}
    best = unpruned.optimum(data, router, "tree:2", **options)
    result = solve("path", data, router, "tree:2", **options)
    check_result(result, best, data, router, "tree:2", **options)


@pytest.mark.parametrize(
    ("router", "policy", "columns", "humans"),
    [
        ("tree:3", "tree:0", "levels binary", 1),
        ("tree:3", "tree:1", "binary binary binary", 1),
        ("tree:3", "tree:2", "levels binary", 1),
        ("tree:3", "tree:2", "text binary", 2),
        ("tree:4", "tree:1", "binary binary", 1),
    ],
)
@pytest.mark.parametrize(
    "limits",
    [
        {"min_leaf": 2},
        {"min_leaf": 5, "leaf_penalty": 0.01},
        {"max_deferral": 0.2},
        {"capacity": {"h0": 0.1}, "max_ai_share": {"1": 0.5}, "leaf_penalty": 0.01},
        {"min_deferral": 0.5, "capacity": {"h0": 0.6}, "min_leaf": 3},
        {"max_ai_share": {"0": 0.2}, "parity": {"case:group": 0.2}, "leaf_penalty": 0.01},
    ],
)
def test_a_deep_router_is_solved_policy_by_policy(seed, router, policy, columns, humans, limits):
    data = draw(seed, columns, 20, humans=humans, weighted=bool(seed % 2), tied=seed % 3 == 0)
    best = oracle.optimum(data, router, policy, **limits)
    ways = {"method": "quadrants"}, {"method": "policies", "reprice": True, **hurried()}
    for way in ways:
        with steered(by_policy=True, **way):
            result = solve("path", data, router, policy, threads=2, **limits)
        check_result(result, best, data, router, policy, **limits)


@pytest.mark.parametrize("policy", ["tree:1", "tree:2"])
def test_a_limited_deep_router_resumes(monkeypatch, tmp_path, seed, policy):
    request = "path", draw(seed, "binary " * 5, cases=80), "tree:3", policy
    limits = {"max_deferral": 0.1, "min_leaf": 6}
    with monkeypatch.context() as patch:
        units = stop_after(patch, np.inf)
        full = solve(*request, **limits)
    statuses = []
    for count in (1, len(units) // 2):
        with monkeypatch.context() as patch:
            stop_after(patch, count)
            statuses.append(solve(*request, **limits, checkpoint=tmp_path / "run").status)
    assert statuses[0] == "interrupted"
    resumed = solve(*request, **limits, checkpoint=tmp_path / "run")
    assert (resumed.status, resumed.team) == ("optimal", full.team)


@pytest.mark.parametrize("min_leaf", [2, 12, 25, 101])
def test_a_leaf_size_does_not_make_the_search_list_deep_routers(monkeypatch, seed, min_leaf):
    data = draw(seed, "binary " * 6, cases=100)
    stop_after(monkeypatch, 2000)  # there are a million routers
    result = solve("search", data, "tree:3", "tree:1", min_leaf=min_leaf)
    assert result.status == ("optimal" if min_leaf <= 100 else "infeasible")


@pytest.mark.parametrize(
    "classes", [(None, "tree:3"), ("tree:1", "tree:2"), ("tree:2", "tree:1"), ("tree:3", "tree:1")]
)
def test_the_bound_is_true_at_every_stop(monkeypatch, steer, seed, classes):
    data, options = case(seed, *classes)
    steer(reprice=bool(seed % 2), by_policy=True)
    with monkeypatch.context() as patch:
        units = stop_after(patch, np.inf)
        full = solve("path", data, *classes, **options)
    for count in np.unique(np.linspace(1, len(units), 10).astype(int)):
        with monkeypatch.context() as patch:
            stop_after(patch, count)
            result = solve("path", data, *classes, **options)
        assert result.status in ("interrupted", full.status)
        if full.team:
            assert result.bound >= full.objective - 1e-9
        if result.team:
            check_team(result, data, *classes, **options)
        if result.status == "optimal":
            assert result.objective == near(data, full.objective)


def test_a_budget_either_refuses_or_changes_nothing(seed):
    data = mid_size(np.random.default_rng(seed), 150, 2, 8, (3, 3), (1, 1))
    options = {"action_parity": {"group": 0.03}, "max_ai_share": {"0": 0.1}, "max_bins": "all"}
    problem = coded(instance_of(data), SolveOptions.of(options)).problem
    full = path.solve_path(problem, Runner(Clock()))
    assert path.solve_path(problem, Runner(Clock()), budget=1e3) == full
    with pytest.raises(OverBudget):
        path.solve_path(problem, Runner(Clock()), budget=1e-4)
    none = path.solve_path(problem, Runner(Clock()), above=full.total + 1e-6)
    assert none.proved and none.trees is None


def test_a_conflict_is_infeasible_and_minimal(seed):
    rng = np.random.default_rng(seed)
    data = mid_size(rng, 150, 2, 8, (2, 2), (1, 1))
    options = {
        "max_deferral": rng.uniform(0.1, 0.25),
        "max_ai_share": {"0": rng.uniform(0.2, 0.35)},
        "max_share": {"1": rng.uniform(0.2, 0.35)},
        "parity": {"case:group": rng.uniform(0, 0.2)},
        "min_leaf": int(rng.integers(2, 50)),
    }
    result = solve("path", data, "tree:1", "tree:1", **options)
    assert result.status == "infeasible"
    named = [name for name in options if any(flag(name) in text for text in result.conflict)]
    assert len(named) == len(result.conflict)
    for dropped in (None, *named):
        rest = {name: options[name] for name in named if name != dropped}
        assert (unpruned.optimum(data, "tree:1", "tree:1", **rest) is None) == (dropped is None)


@pytest.mark.parametrize("never", [-1e12, -1e30])
@pytest.mark.parametrize("density", [0.05, 0.9])
@pytest.mark.parametrize("capped", [False, True])
def test_marks_for_never_hide_nothing(seed, never, density, capped):
    rng = np.random.default_rng([seed, int(100 * density)])
    plain = mid_size(rng, 150, 2, 8, (3, 3), (1, 1))
    marked = (rng.random(150) < density) & (plain.X["x0"] > 1).to_numpy()
    data = replace(plain, gamma=np.where(np.outer(marked, [0, 1, 0]), never, plain.gamma))
    options = {"max_deferral": 0.5, "max_ai_share": {"0": 0.3}} if capped else {}
    result = solve("path" if capped else "search", data, "tree:1", "tree:2", **options)
    assert result.status == "optimal"
    assert result.value == near(plain, unpruned.optimum(data, "tree:1", "tree:2", **options))


@pytest.mark.parametrize("limits", ["max_deferral max_ai_share", "max_share parity min_leaf"])
def test_gated_cases_count_towards_max_share_only(seed, limits):
    rng = np.random.default_rng(seed)
    data = mid_size(rng, 400, 2, 6, (2, 2), (1, 1))
    habit = (data.X["x0"] == 0).to_numpy()
    data = replace(data, action=np.where(habit, 1, data.action))
    table = instance_of(data).to_table().assign(**{"case:unsupported:0": habit})
    instance = lcp_mip.Instance.from_table(table)
    offered = {"max_deferral": 0.3, "max_ai_share": {"1": 0.2}, "max_share": {"1": 0.45}}
    offered |= {"parity": {"case:group": 0.1}, "min_leaf": 20}
    options = {name: offered[name] for name in limits.split()}
    result = lcp_mip.solve(instance, max_bins="all", **options)
    assert ((labels_of(result.team.gate, instance.features, 400) != OPEN) == habit).all()

    share, reward = (np.average(habit * x, weights=data.weight) for x in (1, data.gamma[:, 1]))
    options |= {"max_share": {"1": 0.45 - share}} if "max_share" in options else {}
    best = unpruned.optimum(data, "tree:1", "tree:2", among=~habit, **options)
    assert (result.status, result.value) == ("optimal", near(data, best + reward))
