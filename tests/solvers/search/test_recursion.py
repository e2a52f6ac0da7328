"""The memo, the similarity bound, merged cases and narrow searches, against the unpruned search."""

from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.core.compiling import kernel
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Subproblem, finish
from lcp_mip.solvers.search.engines import root_on
from lcp_mip.solvers.search.kernels import memo
from lcp_mip.solvers.search.kernels.sums import every_row
from lcp_mip.solvers.search.plans import completed, loss_of, splits_in, tree_of
from lcp_mip.solvers.search.roots import Roots
from lcp_mip.solvers.search.widening import Widening
from tests.solvers.catalogue import SEEDS
from tests.solvers.search.draws import GO, forced, mid_size, task_on, true_loss, with_counts

pytestmark = pytest.mark.parametrize("seed", SEEDS)
recall, remember = kernel(memo.recall), kernel(memo.remember)


def deep_task(steer, rng, bottom, router=None, depth=4, **limits):
    data = mid_size(rng, 120, 3, 5, (2, 2), (1, 1))
    steer(**forced(engine=bottom, deep_engine="recursion"))
    return task_on(
        with_counts(data) if rng.random() < 0.5 else data, router, f"tree:{depth}", **limits
    )


@pytest.mark.parametrize("limits", [{}, {"leaf_penalty": 0.005}, {"min_leaf": 6}])
@pytest.mark.parametrize("bottom", ["bitsets", "scans"])
def test_a_node_is_exact_below_any_cutoff_whatever_the_memo_holds(steer, seed, bottom, limits):
    rng = np.random.default_rng([seed, len(bottom), len(str(limits))])
    task = deep_task(steer, rng, bottom, **limits)
    engines = Roots(task).engines
    engine = engines.mine(GO)._replace(depth=4)
    for code in rng.integers(0, 5, 4):
        rows = np.flatnonzero(task.policy.codes[0] != code).astype(np.uint32)
        loss = true_loss(task, rows, 4)
        for cutoff in rng.permutation([np.floor(0.8 * loss), loss, loss + 1, np.inf]):
            assert min(cutoff, loss) <= root_on(engine, rows, float(cutoff)) <= loss


@pytest.mark.parametrize(("router", "depth"), [(None, 3), (None, 4), ("tree:1", 3)])
def test_bounds_passed_between_columns_are_true(steer, seed, router, depth):
    task = deep_task(steer, np.random.default_rng([seed, depth]), "scans", router, depth)
    job, queue = Roots(task), NodeQueue([Incumbent(np.inf)])
    queue.add((), job.subproblems())
    finish(job, queue, GO)
    for column, codes in enumerate(task.policy.codes):
        for code, bounds in enumerate(job._known.along(column).T):
            sides = codes <= code, codes > code
            assert all(bounds <= [true_loss(task, rows, depth - (not router)) for rows in sides])
    assert job._known.along(0).any()


def test_merging_equal_cases_keeps_every_loss_and_raises_the_least(steer, seed):
    task = deep_task(steer, np.random.default_rng(seed), "bitsets", "tree:1")
    merged = task.merged()
    for codes in task.router.codes:
        assert true_loss(merged, codes == 0, 3) == true_loss(task, codes == 0, 3)
    assert task.units.base.sum() < merged.units.base.sum() <= true_loss(task, every_row(120), 4)


@pytest.mark.parametrize("width", [1, 2, 16, 0])
def test_a_narrow_search_returns_a_tree_with_its_true_loss(steer, seed, width):
    rng = np.random.default_rng(seed)
    task = deep_task(steer, rng, "bitsets", depth=5, leaf_penalty=seed / 200)
    job, rows = Widening(Roots(task), whole=not width), every_row(task.cases)
    (team,), _ = job.run(Subproblem(0.0, (width, np.inf), 1.0), [], 0.0, GO)
    plan = completed(team.policy, task, rows, 5)
    actions = task.policy.labels(tree_of(plan))
    assert team.loss == task.loss[rows, actions].sum() + task.penalty * splits_in(plan)


@pytest.mark.parametrize("effort", [1, 300, 2000, 10**9])
def test_a_search_that_is_cut_short_returns_a_tree_with_its_true_loss(steer, seed, effort):
    task = deep_task(steer, np.random.default_rng(seed), "scans")
    engines, rows = Roots(task).engines, every_row(task.cases)
    engine = engines.fresh(GO)._replace(depth=4, most_effort=effort)
    loss, plan = engines.solved(engine, rows, np.inf)
    assert loss == loss_of(completed(plan, task, rows, 4), task, rows)
    assert engine.effort[0] >= effort or loss == true_loss(task, rows, 4)


@pytest.mark.parametrize("noise", [0.0, 0.05])
def test_more_classes_than_leaves_are_bounded_truly(steer, seed, noise):
    """Seven classes in runs, so that a side lacks some and has more than its leaves can take."""
    rng = np.random.default_rng(seed)
    data = mid_size(rng, 120, 2, 14, (7, 7), (1, 1))
    classes = np.where(rng.random(120) < 0.1, rng.integers(0, 7, 120), data.X["x0"] // 2)
    gamma = np.eye(7)[classes.astype(int)] * (1 + noise * rng.random((120, 7)))
    steer(**forced(engine="scans", deep_engine="recursion"))
    task = task_on(replace(data, gamma=gamma, weight=np.ones(120)), None, "tree:4")
    engine = Roots(task).engines.mine(GO)
    for code in (5, 9, 13):
        rows = np.flatnonzero(task.policy.codes[0] <= code).astype(np.uint32)
        loss = true_loss(task, rows, 3)
        for cutoff in (np.floor(0.5 * loss), loss, loss + 1):
            assert min(cutoff, loss) <= root_on(engine, rows, float(cutoff)) <= loss


def test_the_memo_grows_and_then_forgets_but_never_confuses(seed):
    table = memo.Memo.empty(2**10)
    keys = np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, (6000, 2)).tolist()

    def found(count):
        answers = [recall(table, *key, 3) for key in keys[:count]]
        assert all(own in ((k, k), (0, memo.UNSOLVED)) for k, own in enumerate(answers))
        return np.mean([root != memo.UNSOLVED for _, root in answers])

    for k, key in enumerate(keys):
        remember(table, *key, 3, float(k), k)
        assert k != 900 or found(k) > 0.93
    assert 0.4 < found(len(keys)) < 0.7
    assert recall(table, *keys[-1], 4) == recall(table, keys[-1][0], 0, 3) == (0, memo.UNSOLVED)
