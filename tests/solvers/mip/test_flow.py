"""What is particular to the flow MIP. tests/solvers checks it against brute force at large."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, AtMost, Leaf, Split
from lcp_mip.solvers.codes.columns import Column, Cut, Splits
from lcp_mip.solvers.flow import team as flow_team
from lcp_mip.solvers.flow.solve import solve_flow
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.highs import adapter as highs
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem, Row
from tests import oracle
from tests.solvers.catalogue import draw


def splits_of(X, depth):
    columns = []
    for name, column in X.items():
        values, codes = np.unique(column, return_inverse=True)
        columns.append(Column(codes, len(values), lambda k, n=name, v=values: AtMost(n, v[k])))
    return Splits.of(depth, columns, len(X))


def problem_of(data, router=1, policy=1, **fields):
    """Its objective is the oracle's."""
    rewards = oracle.rewards(data)
    best = rewards.max(axis=1, keepdims=True)
    trees = splits_of(data.X, router), splits_of(data.X, policy)
    actions, scale = data.gamma.shape[1], 1 / len(rewards)
    return Problem(*trees, rewards - best, actions, constant=best.mean(), scale=scale, **fields)


def solved(problem, clock=None, **options):
    return solve_flow(
        problem,
        SolveOptions(formulation="flow", presolve="off", **options),
        Runner(clock or Clock()),
    )


class StopAfter(Clock):
    """Ctrl-C at the nth look."""

    def __init__(self, looks=math.inf):
        super().__init__()
        self.looks, self.seen = looks, 0

    def check(self):
        self.seen += 1
        if self.seen > self.looks:
            self.halt("interrupted")
        super().check()


@pytest.mark.parametrize("outlier", [1e7, 1e15, 1e90])
@pytest.mark.parametrize("cases", [1, 10])
def test_ruinous_actions_do_not_drown_the_other_rewards(outlier, cases):
    data = draw(0, cases=12, actions=4)
    data.gamma[:cases, 1:] = -outlier
    problem = problem_of(data)
    best = oracle.optimum(data, "tree:1", "tree:1")
    assert problem.objective(solved(problem).total) == pytest.approx(best, abs=1e-12)


def test_the_least_of_several_ruinous_losses_is_taken():
    data = draw(0, cases=12, actions=3, humans=0)
    data.gamma[[0, 1, 2], [0, 1, 2]] = -3e12, -1e12, -2e12
    assert solved(problem_of(data, 0, 0)).trees == (Leaf(AI), Leaf(1))


def test_a_penalty_far_above_the_rewards_leaves_the_best_constant_team():
    data = draw(1, cases=12)
    problem = problem_of(data, penalty=1e18)
    best = oracle.optimum(data, "tree:0", "tree:0")
    assert problem.objective(solved(problem).total) == pytest.approx(best, abs=1e-12)


def test_a_limit_missed_by_less_than_the_solvers_tolerance_is_not_met():
    data = draw(0, cases=12)
    free = problem_of(data)
    use = np.ones_like(free.gain) * [0, 0, 1]
    deferred = (free.labels(*solved(free).trees) == 2).sum()
    problem = replace(free, rows=(Row("budget", use, deferred - 1e-11),))
    best = oracle.optimum(data, "tree:1", "tree:1", max_deferral=(deferred - 1) / 12)
    assert problem.objective(solved(problem).total) == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize(("router", "humans"), [(0, 0), (0, 2), (2, 0), (2, 1)])
def test_a_single_action(router, humans):
    data = draw(0, cases=10, actions=1, humans=humans)
    problem = problem_of(data, router, 2, min_leaf=2)
    best = oracle.optimum(data, f"tree:{router}", "tree:2", min_leaf=2)
    assert problem.objective(solved(problem).total) == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize(("limit", "feasible"), [(0.0, True), (-1.0, False)])
def test_no_cases_and_a_row_that_no_choice_moves(limit, feasible):
    none, gain = Splits.of(0, [], 0), np.zeros((0, 3))
    solution = solved(Problem(none, none, gain, 2, rows=(Row("fixed", gain, limit),)))
    assert solution.proved and (solution.trees is not None) == feasible


def test_a_stop_anywhere_keeps_a_feasible_team_and_a_true_bound():
    data = draw(0, cases=12)
    problem = problem_of(data, rows=(Row("budget", np.ones((12, 3)) * [0, 0, 1], 3.0),))
    best = solved(problem, counting := StopAfter()).total
    for looks in np.linspace(0, counting.seen - 1, 15):
        solution = solved(problem, clock := StopAfter(int(looks)))
        assert clock.seen == int(looks) + 1 and not solution.proved
        assert solution.total == problem.total(*solution.trees) <= best <= solution.bound
        assert problem.uses(*solution.trees) <= 3


@pytest.mark.parametrize("apart", [True, False])
def test_a_stop_while_branching_keeps_a_true_bound(apart, steer):
    data = draw(0, "real real levels", 40)
    problem = problem_of(data)
    steer(highs_apart=apart, highs_report=0)
    shown = []

    def stop_with_a_team(progress):
        shown.append(progress)
        if progress.best is not None and progress.bound is not None:
            clock.halt("interrupted")

    solution = solved(problem, clock := Clock(listener=stop_with_a_team))
    best = oracle.optimum(data, "tree:1", "tree:1")
    assert shown[-1].best - 1e-9 <= problem.objective(solution.total) <= best + 1e-9
    assert best - 1e-9 <= problem.objective(solution.bound) < problem.objective(0)
    assert all(step.bound is None or step.bound >= best - 1e-9 for step in shown)


@pytest.mark.parametrize(("router", "policy"), [(1, 1), (2, 1), (1, 3)])
def test_a_warm_start_is_highs_first_team(router, policy, steer):
    data = draw(1, cases=16)
    start = solved(problem_of(data, 1, min(policy, 2)))
    problem = problem_of(data, router, policy)
    steer(highs_report=0)
    shown = []
    solved(replace(problem, start=start.trees), Clock(listener=shown.append))
    first = next(step.best for step in shown if step.best is not None)
    assert first == pytest.approx(problem.objective(start.total))


def test_a_warm_start_outlives_a_stop_during_the_build():
    problem = problem_of(draw(1, cases=16))
    best = solved(problem).trees
    assert solved(replace(problem, start=best), StopAfter(30)).trees == best


def test_a_warm_start_outside_the_limits_changes_nothing():
    problem = problem_of(draw(1, cases=16), min_leaf=8)
    best = solved(problem).total
    narrow = Split(Cut(0, 0), Leaf(AI), Leaf(0)), Split(Cut(1, 0), Leaf(0), Leaf(1))
    problem = replace(problem, start=narrow)
    assert solved(problem).total == pytest.approx(best)
    assert solved(problem, StopAfter(30)).trees != narrow


@pytest.mark.parametrize(
    ("columns", "message"),
    [("real real", "the thresholds alone"), ("levels " * 12, r"at most [\d,]+ distinct cases fit")],
)
def test_a_model_too_large_is_refused_before_it_is_built(columns, message):
    problem = problem_of(draw(0, columns, 100_000), 1, 2)
    tracemalloc.start()
    with pytest.raises(lcp_mip.InputError, match=message):
        solved(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * problem.cases


@pytest.mark.parametrize("limit", ["MAX_VARIABLES", "MAX_COEFFICIENTS"])
def test_the_cases_said_to_fit_do_fit(limit, monkeypatch):
    monkeypatch.setattr(flow_team, limit, most := {"MAX_VARIABLES": 600}.get(limit, 9000))
    data = draw(0, "levels " * 4, 400, actions=3)
    problem = problem_of(data, 1, 2, min_leaf=2, rows=(Row("any", np.ones((400, 4)), 400.0),))
    with pytest.raises(lcp_mip.InputError, match="distinct cases fit") as refusal:
        solved(problem)
    count = int(str(refusal.value).split("at most ")[1].split()[0])
    kept = data.X.drop_duplicates().index[:count]
    router, policy = (replace(s, codes=s.codes[:, kept]) for s in (problem.router, problem.policy))
    rows = (Row("any", np.ones((count, 4)), 400.0),)
    fewer = replace(problem, router=router, policy=policy, gain=problem.gain[kept], rows=rows)
    model, _ = highs.as_arrays(FlowTeam(fewer, Clock()).model, Clock().check)
    size = len(model.gain if limit == "MAX_VARIABLES" else model.matrix[2])
    assert most / 2 < size <= most
