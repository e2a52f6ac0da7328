"""Wherever a run stops, it answers with a feasible team and a true bound."""

import signal
import threading

import pytest

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.parallel.work import Incumbent, NodeQueue, Subproblem
from tests.reduction.long_runs import (
    LIMITS,
    RUNS,
    counted_turns,
    ctrl_c,
    optimum_of,
    run_of,
    stopped_at_check,
)
from tests.solvers.catalogue import draw, instance_of

SOLVERS = {
    "search": {},
    "linear": {"router": "linear:2", "policy": "linear:2"},
    "path": LIMITS,
    "flow": {"formulation": "flow", "presolve": "off", "policy": "tree:1"},
}


def check_stopped(result, best, reason):
    assert result.status in (reason, "optimal")
    assert result.bound >= best.value - 1e-12
    if result.team:
        assert result.value <= best.value + 1e-12
        assert all(use.met for use in result.uses)
    if result.status == "optimal":
        assert result.value == pytest.approx(best.value, abs=1e-12)


def spread(count, points=6):
    return sorted({count * k // points for k in range(points)} | {count - 1})


@pytest.mark.parametrize("name", RUNS)
def test_ctrl_c_at_any_turn_of_a_search(name):
    instance, options = run_of(name)
    with counted_turns() as whole:
        lcp_mip.solve(instance, **options)
    results = []
    for point in spread(len(whole)):
        with counted_turns(point, ctrl_c) as turns:
            results.append(lcp_mip.solve(instance, **options))
        assert len(turns) == point + 1
        check_stopped(results[-1], optimum_of(name), "interrupted")
    assert results[0].status == "interrupted"
    assert results[-1].value > results[0].value if results[0].team else results[-1].team


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_time_limit_at_any_step_of_preparing_and_model_building(solver):
    instance, options = instance_of(draw(0, "levels binary text?", 16, 3)), SOLVERS[solver]
    with stopped_at_check(None, None) as looks:
        best = lcp_mip.solve(instance, **options)
    for point in spread(len(looks)):
        with stopped_at_check(point, "time_limit"):
            result = lcp_mip.solve(instance, **options)
        check_stopped(result, best, "time_limit")
        assert result.status == "time_limit" or point  # the last steps only confirm a proof
        assert result.max_bins != "auto"
        assert result.team or solver == "path"


def test_logistic_keeps_a_team_wherever_it_stops():
    instance = run_of("team")[0]
    values = []
    for point in (0, 7, 300):
        with stopped_at_check(point, "interrupted") as looks:
            result = lcp_mip.solve(instance, policy="logistic")
        assert (result.status, result.bound) == ("interrupted", None) and len(looks) <= point + 2
        values.append(result.value)
    constant = lcp_mip.solve(instance, router="tree:0", policy="tree:0").value
    assert values[0] == pytest.approx(constant) and values[0] <= values[1] < values[2]


def test_no_time_at_all_gives_the_best_constant_team():
    instance = run_of("team")[0]
    result = lcp_mip.solve(instance, time_limit=0)
    assert result.status == "time_limit"
    assert result.value == lcp_mip.solve(instance, router="tree:0", policy="tree:0").value


def test_a_stopped_run_does_not_wait_for_a_deaf_job_and_keeps_its_bound():
    clock, queue, answered = Clock(), NodeQueue([Incumbent(9.0)]), threading.Event()

    class Deaf:
        ended = False

        def subproblems(self):
            return [Subproblem(2.0, (), 1.0)]

        def run(self, subproblem, best, seconds, stop):
            clock.halt("time_limit")
            answered.wait(60)
            Deaf.ended = True
            return [], []

    Runner(clock).run(Deaf(), queue, 1.0, lambda _: None)
    assert (Deaf.ended, queue.lower_bound()) == (False, 2.0)
    answered.set()


def test_the_clock_raises_the_flag_and_ctrl_c_is_handed_back():
    before = signal.getsignal(signal.SIGINT)
    with Clock(0.01) as clock:
        while not clock.stop[0]:
            pass
        assert (clock.reason, clock.remaining) == ("time_limit", 0)
        ctrl_c()
        assert clock.reason == "interrupted"
    assert signal.getsignal(signal.SIGINT) is before
