"""Solving several budgets together gives what solving each alone does."""

import numpy as np
import pytest

from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.reduction import budgets
from lcp_mip.solvers.steering import steered
from tests.solvers.catalogue import SEEDS, check_result, check_team, instance_of, solve
from tests.solvers.search.draws import hurried, leaf_limits, mid_size, stop_after

BUDGETS = [0.5, 0.0, 1.0, 0.15, 0.3, 0.5, 0.75]


def solve_budgets(instance, shares, **options):
    return budgets.solve_budgets(instance, shares, SolveOptions(**options), Clock())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("router", "policy", "levels", "options"),
    [
        ("tree:1", "tree:1", 10**6, {}),
        ("tree:1", "tree:2", 40, {"min_deferral": 0.2, "capacity": {"h0": 0.35}}),
        ("linear:2", "tree:1", 10, {"parity": {"case:group": 0.1}}),
        ("tree:1", "tree:1", 10, {"max_ai_share": {"0": 0.2}}),
        ("tree:2", "tree:1", 5, {"min_deferral": 0.1}),
    ],
)
def test_budgets_equal_separate_solves(seed, router, policy, levels, options):
    rng = np.random.default_rng([seed, levels])
    data, options = mid_size(rng, 200, 3, levels), options | leaf_limits(rng, 100)
    classes = {"router": router, "policy": policy}
    with steered(**hurried(5)):
        results = solve_budgets(instance_of(data), BUDGETS, max_bins="all", **classes, **options)
    for budget, result in zip(BUDGETS, results, strict=True):
        alone = solve("path", data, **classes, max_deferral=budget, **options)
        check_result(result, alone.objective, data, **classes, max_deferral=budget, **options)
        assert [use.name for use in result.uses] == [use.name for use in alone.uses]
        assert not result.team or result.team.conditions.max_deferral == budget


@pytest.mark.parametrize("seed", SEEDS)
def test_each_budget_keeps_a_team_and_a_true_bound_after_a_stop(monkeypatch, steer, seed):
    data = mid_size(np.random.default_rng(seed), 200, 2, 40)
    steer(**hurried())
    with monkeypatch.context() as patch:
        subproblems = stop_after(patch, np.inf)
        full = solve_budgets(instance_of(data), BUDGETS)
    for count in np.linspace(1, len(subproblems), 5).astype(int):
        with monkeypatch.context() as patch:
            stop_after(patch, count)
            results = solve_budgets(instance_of(data), BUDGETS)
        for budget, result, best in zip(BUDGETS, results, full, strict=True):
            check_team(result, data, "tree:1", "tree:2", max_deferral=budget)
            assert result.value - 1e-9 <= best.value <= result.bound + 1e-9


def test_a_split_that_the_limits_force_is_paid_for_at_any_penalty():
    data = mid_size(np.random.default_rng(0), 100, 2, 10)
    options = {"min_deferral": 0.2, "leaf_penalty": 1e3}
    (result,) = solve_budgets(instance_of(data), [0.5], **options)
    alone = solve("path", data, "tree:1", "tree:2", max_deferral=0.5, **options)
    assert (result.status, result.value) == ("optimal", pytest.approx(alone.value))
    assert result.objective == pytest.approx(result.value - 3e3)
