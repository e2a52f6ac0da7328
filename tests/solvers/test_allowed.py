"""Actions that are open to only some cases, in every solver and in the saved team."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import lcp_mip
from lcp_mip import InputError
from tests import oracle
from tests.solvers.catalogue import SEEDS, SOLVERS, check, draw, instance_of

LIMITS = [{"max_deferral": 0.4}, {"max_ai_share": {"1": 0.2}}, {"capacity": {"h0": 0.3}}]


def barring(data, seed):
    data.gamma[:, 1] += 0.7  # so that the barred action is wanted
    return replace(data, barred=np.random.default_rng(seed).random(len(data.X)) < 0.4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("router", [None, "tree:1"])
def test_the_optimum_is_that_of_brute_force(solver, seed, router):
    cases = 8 if solver == "flow" else 16
    data = barring(draw(seed, cases=cases, actions=2 + seed % 2, humans=2, weighted=True), seed)
    for policy in "tree:1", "tree:2", "linear:2:1":
        check(solver, data, router, policy, cost={"h0": 0.1})
    for limit in LIMITS if solver != "search" else ():
        check(solver, data, router, "tree:1", **limit)


@pytest.mark.parametrize("solver", ["search", "path"])
def test_the_gate_does_not_keep_a_barred_action(solver):
    data = draw(0, "levels binary", 400)
    gated = (data.X["x0"] == -1).to_numpy()
    data = barring(replace(data, action=np.where(gated, 1, data.action), gated=gated), 0)
    assert check(solver, data, "tree:1", "tree:1").team.gate is not None


def offers(may):
    """The card is best for everyone."""
    features = pd.DataFrame({"x": np.arange(len(may)) % 3, "may": may})
    gamma = pd.DataFrame({"card": 2.0, "none": 0.0}, index=features.index)
    return lcp_mip.Instance(features, gamma, np.ones(len(may)))


@pytest.mark.parametrize(
    "may", [[True, False, None], [1, 0, np.nan], ["Yes", "no", None], ["Y", "N", ""]]
)
@pytest.mark.parametrize("policy", ["tree:0", "logistic"])
def test_only_a_yes_allows_the_action(may, policy, tmp_path):
    instance = offers(may * 4)
    result = lcp_mip.solve(instance, router=None, policy=policy, allowed={"card": "may"})
    result.team.save(tmp_path / "team.json")
    team = lcp_mip.load_team(tmp_path / "team.json")
    assert team == result.team and result.value == pytest.approx(4 / 3)
    assert list(team.predict({"x": [0, 0, 0], "may": may})["route"]) == ["ai", "human", "human"]
    assert "Action card needs a yes in may" in str(team)


def test_a_policy_from_a_column_is_barred_too():
    instance = offers([True, False] * 4)
    instance.features["rule"] = pd.Categorical(["card"] * 8)
    result = lcp_mip.solve(instance, router=None, policy="column:rule", allowed={"card": "may"})
    assert (result.value, result.deferral_rate) == (1.5, 0.5)


def test_a_barred_case_counts_as_deferred_in_the_pyomo_model():
    data = barring(draw(3, cases=10), 3)
    flow = lcp_mip.flow_model(instance_of(data), router=None, policy="tree:1", max_bins="all")
    flow.model.few = pyo.Constraint(expr=sum(flow.deferred(case) for case in range(10)) <= 1)
    best = oracle.optimum(data, None, "tree:1", max_deferral=0.1)
    assert best < oracle.optimum(data, None, "tree:1")
    assert flow.solve().value == pytest.approx(best)


def test_an_instance_file_keeps_the_limit(tmp_path):
    limited = offers([True, False] * 4).allowing({"card": "may"})
    lcp_mip.write_instance(limited, tmp_path / "instance.csv")
    assert lcp_mip.solve(lcp_mip.read_instance(tmp_path / "instance.csv")).value == 1.5


def test_an_edited_team_keeps_the_limit(tmp_path):
    path = tmp_path / "team.json"
    lcp_mip.solve(offers([1, 0] * 4), router=None, allowed={"card": "may"}).team.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"policy": {"action": "card"}}))
    with pytest.warns(UserWarning, match="edited"):
        team = lcp_mip.load_team(path)
    assert list(team.predict({"may": [1, 0]})["route"]) == ["ai", "human"]


@pytest.mark.parametrize(
    ("allowed", "message"),
    [({"card": "x"}, "yes/no column, but 'x', row 3"), ({"loan": "may"}, "no action 'loan'")],
)
def test_a_wrong_limit_is_refused(allowed, message):
    with pytest.raises(InputError, match=message):
        lcp_mip.solve(offers([1, 0, 1]), allowed=allowed)
