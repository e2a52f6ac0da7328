import itertools
import multiprocessing
import os

import numpy as np
import pytest
from pyomo import core as pyo

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InternalError
from lcp_mip.solvers.highs import run as highs_run
from lcp_mip.solvers.highs.adapter import as_arrays, maximize
from lcp_mip.solvers.highs.run import minimize

WORTH, SIZE = np.random.default_rng(0).uniform(1, 2, (2, 10))


@pytest.fixture(params=["here", "apart"])
def place(request, steer):
    steer(highs_apart=request.param == "apart")


def knapsack(room, size=SIZE):
    model = pyo.ConcreteModel()
    model.take = pyo.Var(range(10), domain=pyo.Binary)
    model.room = pyo.Constraint(expr=sum(size[k] * model.take[k] for k in range(10)) <= room)
    worth = sum(WORTH[k] * model.take[k] for k in range(10))
    model.worth = pyo.Objective(expr=worth, sense=pyo.maximize)
    return model


@pytest.mark.parametrize("threads", [1, 2, 1])
def test_optimum_is_loaded_in_silence(threads, place, capfd):
    subsets = np.array(list(itertools.product((0, 1), repeat=10)))
    best = (subsets @ WORTH)[subsets @ SIZE <= 6].max()
    model = knapsack(6)
    outcome = maximize(model, Clock(), {"threads": threads})
    assert outcome.optimal
    assert [outcome.objective, outcome.bound, model.worth()] == pytest.approx([best] * 3)
    assert capfd.readouterr() == ("", "")


def test_a_row_missed_by_a_hair_is_not_met(place):
    model = knapsack(SIZE.sum() - 1e-7)
    maximize(model, Clock(), {})
    assert round(sum(take.value for take in model.take.values())) == 9


def test_infeasible(place):
    outcome = maximize(knapsack(-1), Clock(), {})
    assert outcome.infeasible and outcome.objective is None


def test_a_stop_before_loading_claims_nothing():
    clock = Clock()
    clock.halt("interrupted")
    with pytest.raises(Stopped):
        maximize(knapsack(6), clock, {})


def test_a_process_is_ended_at_a_stop_and_its_death_is_an_error():
    def kill(_):
        for child in multiprocessing.active_children():
            child.terminate()

    model, _ = as_arrays(knapsack(6), Clock().check)
    found = highs_run.run_apart(model, {}, None, lambda _: True)
    assert found == highs_run.HighsRun(size=model.size) and not multiprocessing.active_children()
    with pytest.raises(InternalError, match="exit status"):
        highs_run.run_apart(model, {}, None, kill)


def test_stray_output_of_the_process_does_no_harm(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    model, _ = as_arrays(knapsack(6), Clock().check)
    found = highs_run.run_apart(model, {"output_flag": True}, None, lambda _: False)
    assert found.status.name == "kOptimal"
    assert capfd.readouterr() == ("", "")


def test_scikit_learns_workers_are_left_as_they_were():
    import joblib  # noqa: F401 - registers its workers' context

    workers = multiprocessing.get_context("loky")
    model, _ = as_arrays(knapsack(6), Clock().check)
    highs_run.run_apart(model, {}, None, lambda _: True)
    assert multiprocessing.get_context("loky") is workers
    assert type(workers).__module__.startswith("joblib.")


def test_refused_rows_and_options_are_errors():
    with pytest.raises(InternalError, match="refused the model"):
        maximize(knapsack(6, SIZE * 1e16), Clock(), {})
    with pytest.raises(InternalError, match="mip_rel_gab"):
        maximize(knapsack(6), Clock(), options={"mip_rel_gab": 0.0})


def test_a_small_model_given_as_arrays():
    # The lowest point above the lines 2 - x and x / 2 - 1.
    lines, bounds = np.array([[-1, -1], [0.5, -1]]), ([0, -np.inf], np.inf)
    found = minimize([0, 1], lines, [-2, 1], bounds)
    assert [*found.values, *found.prices] == pytest.approx([2, 0, 1 / 3, 2 / 3])
    assert found.size == {"variables": 2, "integers": 0, "constraints": 2}
    half = np.array([[2.0], [-2.0]]), [1, -1], (0, 1)
    assert minimize([0], *half).values == pytest.approx([0.5])
    assert minimize([0], *half, whole=True).values is None
