"""No bound that the search relies on is above the loss that the unpruned search finds."""

import math
from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.core.clock import Clock
from lcp_mip.core.compiling import kernel
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, finish
from lcp_mip.solvers.search.engines import STACK, Engines, line_of
from lcp_mip.solvers.search.kernels import lines
from lcp_mip.solvers.search.kernels.lines import (
    HIGH,
    LEFT_BOUND,
    LEFT_DROP,
    LOW,
    RIGHT_BOUND,
    RIGHT_DROP,
)
from lcp_mip.solvers.search.kernels.screened import Screened
from lcp_mip.solvers.search.plans import tree_of
from lcp_mip.solvers.search.root_pairs import RootPairs
from lcp_mip.solvers.search.roots import Roots
from lcp_mip.solvers.search.search import search
from tests.solvers.catalogue import SEEDS, check_team, solve
from tests.solvers.search import unpruned
from tests.solvers.search.draws import (
    GO,
    forced,
    hurried,
    leaf_limits,
    mid_size,
    stop_after,
    task_on,
    true_loss,
)

pytestmark = pytest.mark.parametrize("seed", SEEDS)


@kernel
def seek(sides, line, cut):
    lines.seek_cut(sides, line, cut)


@kernel
def side_loss(sides, line, side, cutoff, slack):
    return lines.side_loss(sides, line, side, cutoff, slack)


@pytest.mark.parametrize("limits", [{}, {"leaf_penalty": 0.01}, {"min_leaf": 12}])
@pytest.mark.parametrize(
    ("engine", "depth", "levels"),
    [
        ("stumps", 1, 10**6),
        ("sweeps", 2, 60),
        ("tables", 2, 12),
        ("scans", 2, 60),
        ("crossings", 3, 5),
    ],
)
def test_an_engine_keeps_its_promise_on_any_walk(steer, seed, engine, depth, levels, limits):
    rng = np.random.default_rng([seed, levels])
    task = task_on(mid_size(rng, 300, 3, levels, (2, 4)), "tree:1", f"tree:{depth}", **limits)
    steer(**forced(**{"deep_engine" if depth == 3 else "engine": engine}))
    engines = Engines(task, task.router, depth)
    assert engines.kind == engine or task.min_leaf > 1
    sides, span = engines.mine(GO), np.empty(STACK[1])
    for column in (1, 0):
        order, ranked = (by_column[column] for by_column in engines.sorted_roots[:2])
        line = line_of(column, task.router.codes[column], order, task.router.levels[column])
        lines.prepare(line, ranked, engines.task.reach, task.min_leaf, span)
        low, high = int(span[LOW]), int(span[HIGH])
        seek(sides, line, 0)
        cut = low
        for _ in range((60 if depth == 1 else 6) * (low <= high)):
            near = int(np.clip(cut + rng.integers(-3, 4), low, high))
            cut = near if rng.random() < 0.7 else int(rng.integers(low, high + 1))
            seek(sides, line, cut)
            for side, rows in enumerate(np.split(order, [line.ends[cut]])):
                loss = true_loss(task, rows, depth)
                slack = np.ceil(loss * rng.choice([0.001, 0.03, 0.3]))
                if rng.random() < 0.5:
                    screens = isinstance(sides, Screened) and slack  # and ignores the leaf size
                    least = true_loss(replace(task, min_leaf=1), rows, depth) if screens else loss
                    assert least - slack <= side_loss(sides, line, side, np.inf, slack) <= loss
                cutoff = rng.choice([np.floor(0.97 * loss), loss, loss + 1, np.inf])
                assert min(cutoff, loss) <= side_loss(sides, line, side, cutoff, 0.0) <= loss


@pytest.mark.parametrize("router", [None, "tree:1"])
@pytest.mark.parametrize(("engine", "depth"), [(None, 1), ("sweeps", 2), ("tables", 2)])
def test_what_is_left_of_a_subproblem_has_true_bounds(steer, seed, router, engine, depth):
    rng = np.random.default_rng([seed, depth, bool(router)])
    data = mid_size(rng, 200, 2, 80 if depth == 1 else 30)
    task = task_on(data, router, f"tree:{depth + (not router)}", **leaf_limits(rng, 100))
    steer(**forced(engine=engine), step=1)
    job, queue, known = Roots(task), NodeQueue([Incumbent(math.inf)]), {}
    reach = task.loss.max(axis=1)

    def truth(column, cut):
        if (column, cut) not in known:
            left = task.policy.codes[column] < cut
            sides = [true_loss(task, rows, depth) for rows in (left, ~left)]
            rivals = (
                [task.deferred[rows, :, 0].sum(axis=0).min() for rows in (~left, left)]
                if router
                else ()
            )
            team = min(np.add(sides, rivals)) if router else sum(sides)
            known[column, cut] = *sides, team + task.penalty, reach[left].sum()
        return known[column, cut]

    queue.add((), job.subproblems())
    while subproblem := queue.take():
        teams, rest = job.run(subproblem, queue.best, 0.0, GO)
        queue.finished(subproblem, (teams, rest))
        queue.divide(job)
        for bound, (column, *span), _ in rest:
            for cut in range(int(span[LOW]), int(span[HIGH]) + 1):
                left, right, team, passed = truth(column, cut)
                assert left >= max(span[LEFT_BOUND], span[LEFT_DROP] + passed)
                assert right >= max(span[RIGHT_BOUND], span[RIGHT_DROP] - passed)
                assert team >= min(bound, queue.best[0].loss)
    assert known or seed  # with some seeds every subproblem is settled at once


@pytest.mark.parametrize(("router", "policy"), [("tree:1", "tree:2"), ("tree:2", "tree:1")])
@pytest.mark.parametrize("method", ["quadrants", "routers"])
def test_a_listing_holds_every_router_under_the_ceiling(steer, seed, router, policy, method):
    rng = np.random.default_rng([seed, len(method)])
    data = mid_size(rng, 150, 2, 20 if router == "tree:1" else 4, (2, 3), (1, 2))
    task = task_on(data, router, policy, **leaf_limits(rng, 100))
    losses = {}
    for route, splits in unpruned.routers(
        unpruned.cuts_of(data.X), task.router.depth, task.humans, task.min_leaf
    ):
        deferred = np.flatnonzero(route)
        loss = task.deferred[deferred, route[deferred] - 1, 0].sum() + splits * task.penalty
        loss += true_loss(task, route == 0, task.policy.depth)
        losses[route.tobytes()] = min(loss, losses.get(route.tobytes(), np.inf))
    ceiling = np.quantile(list(losses.values()), 0.3, method="lower") + 1
    steer(**forced(method=method), **hurried())
    queue = search(replace(task, ceiling=ceiling), Runner(Clock()), lambda _: None)
    listed = {}
    for team in sorted(queue.listed.values(), key=lambda team: -team.loss):
        listed[(task.router.labels(tree_of(team.router)) + 1).tobytes()] = team.loss
    assert listed == {route: loss for route, loss in losses.items() if loss < ceiling}


@pytest.mark.parametrize(
    ("router", "policy", "levels"),
    [
        (None, "tree:3", 30),
        (None, "tree:5", 5),
        ("tree:1", "tree:1", 10**6),
        ("tree:2", "tree:2", 4),
    ],
)
def test_the_bound_is_true_at_every_stop(monkeypatch, steer, seed, router, policy, levels):
    rng = np.random.default_rng([seed, levels])
    data, options = mid_size(rng, 200, 2, levels), leaf_limits(rng, 100)
    steer(**hurried())
    with monkeypatch.context() as patch:
        subproblems = stop_after(patch, np.inf)
        best = solve("search", data, router, policy, **options).objective
    for count in np.unique(np.linspace(1, len(subproblems), 8).astype(int)):
        with monkeypatch.context() as patch:
            stop_after(patch, count)
            result = solve("search", data, router, policy, **options)
        check_team(result, data, router, policy, **options)
        assert result.objective - 1e-9 <= best <= result.bound + 1e-9


def test_no_policy_root_is_skipped_that_could_win(seed):
    """Quadrants skip roots near one that lost clearly. A checkerboard makes the best root sharp."""
    rng = np.random.default_rng(seed)
    data = mid_size(rng, 200, 1, 20, (2, 2), (1, 1))
    X = data.X.assign(flag=rng.random(200) < 0.5, other=rng.random(200) < 0.5)
    helps = np.where(X["x0"] > 12, X["flag"], X["other"])
    gamma = np.c_[~helps, helps] + rng.normal(0, 0.05, (200, 2))
    task = task_on(replace(data, X=X, gamma=gamma, human=0 * data.human), "tree:2", "tree:2")
    flags = Splits(2, task.router.codes[1:2].copy(), task.router.levels[1:2].copy())
    best = min(
        true_loss(task, ai, 2) + task.deferred[~ai, 0, 0].sum()
        for ai in (flags.codes[0] == 0, flags.codes[0] == 1, flags.codes[0] < 2)
    )
    queue, job = NodeQueue([Incumbent(best + 1)]), RootPairs(replace(task, router=flags))
    queue.add((), job.subproblems())
    finish(job, queue, GO)
    assert queue.best[0].loss == best
