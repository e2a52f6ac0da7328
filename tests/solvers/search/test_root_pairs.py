"""The search over pairs of roots, against a search with no bounds."""

from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI
from lcp_mip.reduction.auto import coded
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, finish
from lcp_mip.solvers.search.kernels.bitsets import holds_of
from lcp_mip.solvers.search.plans import policy_of, splits_in, tree_of
from lcp_mip.solvers.search.root_pairs import RootPairs
from lcp_mip.solvers.search.task import task_of
from tests.solvers.catalogue import SEEDS, instance_of
from tests.solvers.search import unpruned
from tests.solvers.search.draws import leaf_limits, mid_size

pytestmark = pytest.mark.parametrize("seed", SEEDS)
GO = np.zeros(1, np.int64)


def task_on(data, router, policy, **options):
    classes = {"router": f"tree:{router}", "policy": f"tree:{policy}", "max_bins": "all"}
    problem = coded(instance_of(data), SolveOptions(**classes, **options)).problem
    return task_of(problem, -problem.gain, problem.rows)[0]


def searched(task, bar=np.inf):
    queue, job = NodeQueue([Incumbent(bar)], listing=task.ceiling is not None), RootPairs(task)
    queue.add((), job.subproblems())
    finish(job, queue, GO)
    return queue


def check_optimum(task, best):
    """A bar just above the optimum prunes most, so it would expose a bound that is too high."""
    for bar in (np.inf, best + 1):
        found = searched(task, bar).best[0]
        assert found.loss == best
        if best < np.inf:
            policy = policy_of(found, task)
            route = task.router.labels(tree_of(found.router))
            action = task.policy.labels(tree_of(policy))
            label = np.where(route == AI, action, task.loss.shape[1] + route)
            losses = np.c_[task.loss, task.deferred[:, :, 0]][np.arange(task.cases), label]
            splits = splits_in(found.router) + splits_in(policy)
            assert losses.sum() + task.penalty * splits == best


def losses_by_router(task, cuts):
    """The lowest loss of each way to route the cases that keeps the limits. Route 0 is the AI."""
    losses, policies = {}, {}
    for route, splits in unpruned.routers(cuts, task.router.depth, task.humans, task.min_leaf):
        ai, deferred = route == 0, np.flatnonzero(route)
        sums = task.deferred[deferred, route[deferred] - 1].sum(axis=0)
        if (sums[1:] <= task.room[0]).all():
            if ai.tobytes() not in policies:
                conditions = task.policy.depth, task.penalty, task.min_leaf
                policies[ai.tobytes()] = unpruned.tree_loss(cuts[:, ai], task.loss[ai], *conditions)
            loss = sums[0] + splits * task.penalty + policies[ai.tobytes()]
            losses[tuple(route)] = min(loss, losses.get(tuple(route), np.inf))
    return losses


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("actions", [2, 3])
def test_a_policy_of_depth_three(steer, seed, stored, actions):
    steer(store_tensors=stored, step=None if stored else 1)
    rng = np.random.default_rng([seed, stored, actions])
    data = mid_size(rng, 150, 3, 3, (actions, actions), (1, 1))
    task = task_on(data, 2, 3, **leaf_limits(rng, 40))
    check_optimum(task, min(losses_by_router(task, unpruned.cuts_of(data.X)).values()))


@pytest.mark.parametrize(("actions", "humans"), [(2, 1), (2, 3), (3, 1)])
def test_a_router_of_depth_three(seed, actions, humans):
    rng = np.random.default_rng([seed, actions, humans])
    data = mid_size(rng, 150, 5 - actions, 3, (actions, actions), (humans, humans))
    task, cuts = task_on(data, 3, 2, leaf_penalty=seed % 2 / 300), unpruned.cuts_of(data.X)
    losses = []
    for action, splits in unpruned.routers(cuts, 2, actions - 1):
        routes = np.c_[task.loss[np.arange(task.cases), action], task.deferred[:, :, 0]]
        losses.append(unpruned.tree_loss(cuts, routes, 3, task.penalty) + splits * task.penalty)
    check_optimum(task, min(losses))


@pytest.mark.parametrize("depth", [2, 3])
def test_tensors_hold_the_sums_of_their_parts(seed, depth):
    data = mid_size(np.random.default_rng([seed, depth]), 100, 3, 40, (3, 3), (1, 1))
    job = RootPairs(task := task_on(data, 2, depth))
    state = job._below(5 + seed, GO)[0]
    rows, chains = state.sides[: state.split], state.tensors.inner
    holds = holds_of(task.policy)[rows].T
    parts = 1.0 * (holds[chains.cut] != chains.flipped[:, None])
    down = parts if depth == 3 else parts[:1]
    for channel, values in enumerate(state.tensors.pairs.values[rows].T):
        expected = (parts[:, None] * down * values) @ parts.T
        assert np.array_equal(state.whole[0, :, :, channel, : len(parts)], expected)


LIMITS = [
    {},
    {"max_deferral": 0.6},
    {"min_deferral": 0.7, "capacity": {"h0": 0.3, "h1": 0.35, "h2": 0.3}},
    {"capacity": {"h0": 0.2}, "parity": {"group": 0.1}},
]


@pytest.mark.parametrize("limits", LIMITS)
def test_the_humans_of_each_leaf_keep_their_limits(seed, limits):
    rng = np.random.default_rng([seed, len(str(limits))])
    data = mid_size(rng, 120, 2, 3, (2, 2), (3, 3))
    data = replace(data, human=data.human + 0.2 * data.human.std())
    task = task_on(data, 2, 1, **limits, **leaf_limits(rng, 40))
    losses = losses_by_router(task, unpruned.cuts_of(data.X))
    check_optimum(task, min(losses.values(), default=np.inf))
    ceiling = np.quantile([0, *losses.values()], 0.3, method="lower") + 1
    for alike in (False, True):
        listed = searched(replace(task, ceiling=ceiling, alike_humans=alike), ceiling).listed
        routes = [(task.router.labels(tree_of(t.router)) + 1, t.loss) for t in listed.values()]
        wanted = [(np.array(route), loss) for route, loss in losses.items() if loss < ceiling]
        assert lowest_losses(routes, alike) == lowest_losses(wanted, alike)


def lowest_losses(routes, alike):
    """By route, or where humans are alike, by the AI's cases."""
    falling = sorted(routes, key=lambda pair: -pair[1])
    return {tuple(route > 0 if alike else route): loss for route, loss in falling}
