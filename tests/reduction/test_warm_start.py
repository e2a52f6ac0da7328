"""No exact solver answers with less than a warm start that is in its class and feasible."""

import numpy as np
import pyomo.environ as pyo
import pytest

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.reduction.auto import coded
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.schedule import Runner
from tests import oracle
from tests.reduction.long_runs import LIMITS, RUNS, counted_turns, ctrl_c, optimum_of, run_of
from tests.solvers.catalogue import SEEDS, SOLVERS, check_result, draw, instance_of, solve

KINDS = {
    "trees": {},
    "bins": {"max_bins": 4},
    "linear": {"router": "linear:2", "policy": "linear:2"},
    "leaves": {"min_leaf": 8, "leaf_penalty": 0.01},
    "sets": {"levels": "groups"},
    "many sets": {"levels": "groups", "policy": "tree:1"},
    "given": {"policy": "column:model"},
    "path": LIMITS,
    "flow": {"formulation": "flow", "policy": "tree:1"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_outlives_a_stop_at_once(kind):
    data, rng = draw(0, "real levels? text? boolean", 80, actions=3), np.random.default_rng(0)
    data.X["model"] = rng.choice(["0", "1", "2"], 80)
    if "sets" in kind:
        data.X["ward"] = rng.choice(list("abcdefghijkl"[: 12 if "many" in kind else 6]), 80)
    instance, options = instance_of(data), KINDS[kind]
    best = lcp_mip.solve(instance, **options)
    cold = lcp_mip.solve(instance, **options, time_limit=0)
    assert not cold.team or cold.objective < best.objective
    for limit in (0, None):
        result = lcp_mip.solve(instance, **options, warm_start=best.team, time_limit=limit)
        assert result.objective == pytest.approx(best.objective, abs=1e-12)
        assert result.status == ("optimal" if limit is None else "time_limit")


@pytest.mark.parametrize("name", RUNS)
def test_a_search_begins_with_the_warm_start(name):
    (instance, options), best = run_of(name), optimum_of(name)
    with counted_turns(0, ctrl_c):
        setup = coded(instance, SolveOptions(**options, warm_start=best.team))
        with Clock() as clock:
            found = optimum(setup, Runner(clock))
    assert not found.proved and found.objective == pytest.approx(best.objective)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_warm_start_that_breaks_a_limit_is_passed_over(solver, seed):
    data, classes = draw(seed, cases=16), ("tree:1", "tree:1")
    free = solve("search", data, *classes).team
    options = {"min_leaf": 7} if solver == "search" else {"max_ai_share": {"0": 0.1, "1": 0.1}}
    best = oracle.optimum(data, *classes, **options)
    result = solve(solver, data, *classes, warm_start=free, **options)
    check_result(result, best, data, *classes, **options)
    stopped = solve(solver, data, *classes, warm_start=free, time_limit=0, **options)
    assert stopped.objective <= best + 1e-12


def test_a_team_of_other_cases_starts_a_search_of_every_threshold():
    earlier, later = (instance_of(draw(seed, "real real text", 60)) for seed in (0, 1))
    start = lcp_mip.solve(earlier).team
    cold, warm = (lcp_mip.solve(later, max_bins="all", warm_start=s) for s in (None, start))
    assert warm.team == cold.team


def test_a_stop_does_not_let_in_a_team_of_a_larger_class():
    instance = run_of("linear")[0]
    for start in (optimum_of("linear").team, lcp_mip.solve(instance, max_bins=4).team):
        result = lcp_mip.solve(instance, policy="tree:1", warm_start=start, time_limit=0)
        assert result.team == lcp_mip.solve(instance, policy="tree:1", time_limit=0).team


@pytest.mark.parametrize("presolve", ["on", "off"])
def test_a_stopped_flow_model_keeps_a_warm_start_that_keeps_the_added_rules(presolve):
    instance = instance_of(draw(1, cases=16))
    best = lcp_mip.solve(instance, policy="tree:1")
    options = {"policy": "tree:1", "presolve": presolve, "time_limit": 0}
    flow = lcp_mip.flow_model(instance, warm_start=best.team, **options)
    assert flow.solve().value == pytest.approx(best.value)
    deferred = best.team.predict(instance.features)["route"][0] != "ai"
    flow.model.other = pyo.Constraint(expr=flow.deferred(0) == int(not deferred))
    assert flow.solve().team != best.team


def test_a_warm_start_with_other_actions_is_refused():
    start = lcp_mip.solve(instance_of(draw(0, actions=2))).team
    with pytest.raises(lcp_mip.InputError, match="the instance's actions and humans"):
        lcp_mip.solve(instance_of(draw(0, actions=3)), warm_start=start)
