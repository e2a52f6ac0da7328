"""The bound from coarse bins holds for every threshold, wherever a search stops."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import lcp_mip
from lcp_mip.core.clock import Clock, never_stop
from lcp_mip.core.options import SolveOptions
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.solve import solve as solve_instance
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Subproblem
from lcp_mip.solvers.search.bounding import Bounding
from lcp_mip.solvers.search.coarse import Coarse
from lcp_mip.solvers.search.search import estimate, search
from lcp_mip.solvers.search.task import Task
from tests import oracle
from tests.reduction.long_runs import counted_turns, ctrl_c
from tests.solvers.catalogue import SEEDS, check_result, check_team, draw, instance_of

STUMPS, NUMBERS = ("tree:1", "tree:1"), "real real"
CLASSES = {  # columns, router, policy, options
    "tree": ("real", None, "tree:2", {}),
    "team": (NUMBERS, *STUMPS, {}),
    "deep router": ("real", "tree:2", "tree:1", {}),
    "linear": (NUMBERS, "linear:2", "linear:2", {}),
    "gaps and text": ("real? text?", *STUMPS, {}),
    "leaf size": (NUMBERS, *STUMPS, {"min_leaf": 9}),
    "leaf penalty": (NUMBERS, *STUMPS, {"leaf_penalty": 0.03}),
    "limits on the router": (NUMBERS, *STUMPS, {"max_deferral": 0.3, "parity": {"group": 0.2}}),
    "limit on an action": (NUMBERS, *STUMPS, {"max_ai_share": {"1": 0.25}}),
    "gate": ("binary real real", *STUMPS, {}),
}


def stops(run, bins):
    """The result of a whole run with a bound from these bins, and of runs that Ctrl-C stops."""
    with counted_turns(coarse_bins=bins) as turns:
        whole = run()
    results = []
    for point in range(len(turns)):
        with counted_turns(point, ctrl_c, bins):
            results.append(run())
    return whole, results


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CLASSES)
def test_a_stop_keeps_a_true_bound_and_soon_has_one_below_the_trivial(name, seed):
    columns, router, policy, options = CLASSES[name]
    data = draw(
        seed,
        columns,
        {"gate": 150, "tree": 64}.get(name, 40),
        humans=1 + seed % 2,
        weighted=bool(seed % 2),
    )
    if name == "gate":
        gated = (data.X["x0"] == 0).to_numpy()
        data = replace(data, action=gated.astype(int), gated=gated)
    best = oracle.optimum(data, router, policy, **options)
    classes = {"router": router, "policy": policy, "max_bins": "all"}
    run = partial(lcp_mip.solve, instance_of(data), **classes, **options)
    plain = run()  # this learns the gate, which no stop then cuts short
    whole, results = stops(run, bins=16)
    check_result(whole, best, data, router, policy, **options)
    assert whole.team == plain.team
    for result in results:
        check_team(result, data, router, policy, **options)
        assert result.bound >= best - 1e-12
        assert 0 <= result.searched <= 1
        assert (result.searched == 1) == (result.status == "optimal")
    assert any(r.searched == 0 and r.bound < results[0].bound - 0.05 for r in results)


def test_the_bound_holds_on_a_scorecards_totals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    gamma = np.outer(X @ [1, 0.5, 0.3], [0, 1]) + rng.normal(size=(300, 2))
    instance = lcp_mip.Instance(X, gamma, 0.3 + X[:, 2] + rng.normal(size=300))
    options = {"router": "tree:1", "policy": "scorecard", "max_bins": "all"}
    learned = with_scorecards(instance, SolveOptions(**options), Clock())
    whole, results = stops(lambda: solve_instance(instance, learned, Clock()), bins=8)
    assert whole.team == lcp_mip.solve(instance, **options).team
    assert all(result.bound >= whole.value - 1e-12 for result in results)
    assert any(r.searched == 0 and r.bound < results[0].bound - 0.05 for r in results)


def sharp_task(seed, router, policy, humans):
    """A team on a few random cuts loses nothing, so the bound has nothing to spare."""
    rng, cases = np.random.default_rng(seed), 240
    codes = np.array([rng.permutation(cases) for _ in range(2)], np.int32)
    levels = np.full(2, cases)

    def labels(depth, count):
        if not depth:
            return np.full(cases, rng.integers(count))
        holds = codes[rng.integers(2)] <= rng.integers(cases)
        return np.where(holds, labels(depth - 1, count), labels(depth - 1, count))

    route = labels(router, 1 + humans)
    taken = np.where(route > 0, 1 + route, labels(policy, 2))
    loss = rng.integers(1, 10, (cases, 2 + humans)) * (taken[:, None] != np.arange(2 + humans))
    deferred = np.stack([loss[:, 2:], np.ones((cases, humans))], axis=2).astype(float)
    trees = Splits(router, codes, levels), Splits(policy, codes, levels)
    room = np.array([[np.count_nonzero(route)]], float)
    return Task(*trees, loss[:, :2].astype(float), deferred, room)


@pytest.mark.parametrize(
    "shape", [(0, 1, 0), (0, 2, 0), (1, 0, 1), (1, 0, 2), (1, 2, 1), (2, 1, 2)]
)
def test_the_slack_covers_what_the_bins_lose_and_not_much_more(shape):
    used = []
    for seed in range(60):
        coarse = Coarse.of(sharp_task(seed, *shape), 4 + seed % 3, never_stop)
        used.append(search(coarse.task, Runner(Clock()), bool).best[0].loss / coarse.slack)
    assert 0.7 / max(shape[:2]) ** 2 < max(used) <= 1


@pytest.mark.parametrize(
    ("limit", "age", "done", "due"),
    [
        (None, 1e-3, 0.0, False),
        (None, 1.0, 0.3, True),
        (None, 0.01, 0.9, False),
        (10.0, 1e-3, 0.0, False),
        (1e-2, 6e-3, 0.1, True),
        (1e-2, 6e-3, 0.9, False),
    ],
)
def test_the_bins_are_solved_once_that_is_cheap_or_time_runs_short(limit, age, done, due):
    """Times are in units of the whole search's estimate."""
    rng, cases = np.random.default_rng(0), 3000
    codes = np.array([rng.permutation(cases) for _ in range(6)], np.int32)
    trees = (Splits(depth, codes, np.full(6, cases)) for depth in (1, 2))
    task = Task(*trees, rng.integers(9, size=(cases, 2)) * 1.0, np.full((cases, 1, 1), 4.0))
    seconds, queue = estimate(task)[1], NodeQueue([Incumbent(np.inf)])
    queue.add((), [Subproblem(0.0, (), 1 - done)])
    clock = SimpleNamespace(seconds=0.0, remaining=limit and limit * seconds, stop=[0], check=int)

    def solved(coarse, *_):
        return search(coarse, Runner(Clock()), bool)

    bounding = Bounding(task, seconds, Runner(clock), bool, solved)
    clock.seconds = age * seconds
    bounding(queue)
    assert (queue.lower_bound() > queue.best[0].loss / 3) == due


def test_a_checkpoint_keeps_the_coarse_search_apart(tmp_path):
    instance = instance_of(draw(0, "real " * 4, 200))
    whole = lcp_mip.solve(instance, max_bins="all")
    results = []
    while not (results and results[-1].finished):
        with counted_turns(2, ctrl_c, coarse_bins=16):
            results.append(lcp_mip.solve(instance, max_bins="all", checkpoint=tmp_path / "run"))
        assert results[-1].bound >= whole.value - 1e-12 and len(results) < 100
    assert len(results) > 2 and results[-1].team == whole.team


def test_a_stopped_solve_says_how_much_it_searched():
    instance = instance_of(draw(0, "real " * 4, 200))
    with counted_turns() as turns:
        whole = lcp_mip.solve(instance, max_bins="all")
    with counted_turns(len(turns) // 2, ctrl_c):
        result = lcp_mip.solve(instance, max_bins="all")
    assert 0 < result.to_dict()["searched"] < 1 == whole.to_dict()["searched"]
    assert f"; {int(100 * result.searched)}% of the class searched" in str(result)
    assert "searched" not in str(whole)
    assert lcp_mip.solve(instance, time_limit=0).searched == 0
    assert lcp_mip.solve(instance, policy="logistic", time_limit=0).searched is None
