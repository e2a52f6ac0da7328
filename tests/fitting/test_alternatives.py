"""The alternatives to the team that `fit` saves."""

import signal

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.rules import leaves
from lcp_mip.fitting import alternatives
from tests.scoring.logs import QUICK, step_log

STUMP = {"router": None, "policy": "tree:1"}


@pytest.fixture(scope="module")
def log():
    log = step_log(800)
    return log.assign(proxy=log.x + np.random.default_rng(1).normal(0, 0.5, len(log)))


def test_they_change_nothing_else_and_keep_the_scores_and_the_leaf_size(log):
    plain = lcp_mip.fit(log, **QUICK, **STUMP, max_bins=16)
    found = lcp_mip.fit(log, **QUICK, **STUMP, max_bins=16, alternatives=True)
    assert (found.team, found.heldout, plain.alternatives) == (plain.team, plain.heldout, None)
    other, size = found.alternatives["x"], found.team.conditions.min_leaf
    hidden = lcp_mip.Instance.from_table(found.instance.to_table().drop(columns="x"))
    assert other.value == lcp_mip.solve(hidden, **STUMP, max_bins=16, min_leaf=size).value
    assert size > 1 and other.team.conditions == found.team.conditions
    assert all(leaf.low < leaf.value < leaf.high for leaf in leaves(other.team.policy))
    assert found.to_dict()["alternatives"]["x"]["agreement"] == other.agreement
    assert "is proved the best" in str(found)
    assert lcp_mip.evaluate(other.team, step_log(seed=1).assign(proxy=0.0)).cases == 600


def test_those_of_a_smoothed_team_are_smoothed_and_claim_no_proof():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(1000, 4))).add_prefix("x")
        lift = np.sign(X.x0) + np.sign(X.x1) - 0.7 + rng.normal(0, 4, 1000)
        instance = lcp_mip.Instance(X, np.c_[np.zeros(1000), lift])
        if (found := lcp_mip.fit(instance, alternatives=True)).smoothed:
            break
    assert found.smoothed and "not proved best" in str(found)
    for other in found.alternatives.values():
        taken = other.team.decide(instance).action
        assert (other.status, other.bound) == ("heuristic", None)
        assert other.value == pytest.approx(instance.gamma[np.arange(1000), taken].mean())


@pytest.mark.parametrize("policy", ["scorecard:3", "logistic"])
def test_learned_rules_are_learned_again(log, policy):
    found = lcp_mip.fit(log, **QUICK, policy=policy, alternatives=True)
    other = found.alternatives["x"]
    assert other.loss > 0.1 and "proxy" in [feature.name for feature in other.team.features]
    assert "not proved best" in str(found)


def test_the_screen_sums_up_the_smallest_of_many_losses():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (1500, 13))
    instance = lcp_mip.Instance(X, np.c_[np.zeros(1500), X.sum(axis=1) - 6.5])
    found = lcp_mip.fit(instance, policy="scorecard:13", alternatives=True)
    assert len(found.alternatives) == 13 and "(3 more)" in str(found)
    assert "more)" not in str(found.result)


def test_a_certified_scorecard_has_them(log):
    instance = lcp_mip.cross_fit(log, **QUICK)
    result = lcp_mip.solve(instance, policy="scorecard:3", certify=True, alternatives=True)
    assert result.certified_gain > 0 and result.alternatives["x"].loss > 0.1


def test_a_leaf_without_evidence_is_pointed_out():
    x = np.arange(200)
    X = pd.DataFrame({"x": x // 100, "rare": x >= 195})
    cases = pd.DataFrame({"action": x % 2})
    gamma = np.c_[np.zeros(200), np.where(x < 100, -2.0, 1.0)]
    instance = lcp_mip.Instance(X, gamma, cases=cases)
    found = lcp_mip.fit(instance, **STUMP, min_leaf=1, alternatives=True)
    assert "Do not rely on that leaf" in found.alternatives["x"].notes[0]


def test_ctrl_c_among_them_keeps_the_team_and_its_verdict(log, monkeypatch):
    def interrupted(*arguments, original=alternatives.result_on):
        signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(alternatives, "result_on", interrupted)
    found = lcp_mip.fit(log, **QUICK, **STUMP, alternatives=True)
    assert found.stopped == found.result.status == found.alternatives["x"].status == "interrupted"
    assert found.heldout.shows_gain


def test_the_checkpoint_of_a_fit_without_them_serves(log, tmp_path):
    options = QUICK | STUMP | {"checkpoint": tmp_path / "run.json", "policy": "tree:2"}
    lcp_mip.fit(log, **options)
    before = options["checkpoint"].stat().st_size
    found = lcp_mip.fit(log, **options, alternatives=True)
    assert found.alternatives["x"].status == "optimal"
    assert options["checkpoint"].stat().st_size > before
