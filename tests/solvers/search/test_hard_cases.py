"""The search that counts only hard cases, against the unpruned search."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue
from lcp_mip.solvers.search.hard_cases import HardCases
from lcp_mip.solvers.search.kernels.sums import every_row
from lcp_mip.solvers.search.plans import loss_of
from lcp_mip.solvers.steering import steered
from tests.solvers.catalogue import SEEDS, check_result, solve
from tests.solvers.search import unpruned
from tests.solvers.search.draws import (
    GO,
    forced,
    hurried,
    mid_size,
    task_on,
    true_loss,
    with_counts,
)

pytestmark = [
    pytest.mark.parametrize("seed", SEEDS),
    pytest.mark.parametrize(
        ("bottom", "penalty"), [("scans", 0), ("scans", 0.004), ("bitsets", 0)]
    ),
]


def drawn(steer, seed, bottom):
    rng = np.random.default_rng([seed, len(bottom)])
    data = mid_size(rng, 120, 3, 6, (2, 2 if bottom == "bitsets" else 3), (1, 1))
    steer(**forced(engine=bottom, deep_engine="recursion", new_hard_cases=2))
    return with_counts(data) if rng.random() < 0.6 else data


def test_bounds_stay_true_among_workers_that_count_different_cases(steer, seed, bottom, penalty):
    task = task_on(drawn(steer, seed, bottom), None, "tree:4", leaf_penalty=penalty)
    job, queue = HardCases(task), NodeQueue([Incumbent(np.inf)])
    workers = [job, pickle.loads(pickle.dumps(job))]
    queue.add((), job.subproblems())
    rng, best = np.random.default_rng(seed), true_loss(task, every_row(task.cases), 4)
    while subproblem := queue.take():
        worker = workers[int(rng.random() < 0.3)]
        teams, rest = worker.run(subproblem, queue.best, 0.0, GO)
        assert all(team.loss == loss_of(team.policy, task, every_row(task.cases)) for team in teams)
        queue.finished(subproblem, (teams, rest))
    assert queue.best[0].loss == best
    for worker in workers:
        counted = worker._known.counted[:, None]
        merged = worker.engines.task
        relaxed = replace(task, loss=np.where(counted, merged.loss, merged.units.base[:, None]))
        for column, codes in enumerate(task.policy.codes):
            for code, bounds in enumerate(worker._known.along(column).T):
                sides = codes <= code, codes > code
                assert all(bounds <= [true_loss(relaxed, rows, 3) for rows in sides])


def test_the_team_is_optimal_and_the_same_however_the_work_is_cut_up(steer, seed, bottom, penalty):
    data, options = drawn(steer, seed, bottom), {"leaf_penalty": penalty}
    steer(hard_cases=True, widen=False)  # so that no seed wins
    best, teams = unpruned.optimum(data, None, "tree:4", **options), []
    for threads in (1, 3):
        with steered(**hurried(threads)):
            result = solve("search", data, None, "tree:4", threads=threads, **options)
        check_result(result, best, data, None, "tree:4", **options)
        teams.append(result.team)
    assert teams[0] == teams[1]
