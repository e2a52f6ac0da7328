"""`fit` on ordinary combinations of options: it finishes, and all that it says fits together."""

import json

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, fit
from lcp_mip.core.rules import leaves
from lcp_mip.fitting.certificate import Noise
from lcp_mip.report.diagrams import diagrams
from lcp_mip.report.fits import fit_text
from lcp_mip.scoring import scorer

ACTIONS = np.array(["hold", "buy", "sell"])


def market_log(cases=300, seed=0):
    """The right action follows x. A model knows it where z > 0; Ann is right more than o2."""
    rng = np.random.default_rng(seed)
    x, z, noise, late = rng.normal(size=(4, cases))
    truth, ann = np.digitize(x, [-0.5, 0.5]), rng.random(cases) < 0.5

    def answer(accuracy):
        return ACTIONS[np.where(rng.random(cases) < accuracy, truth, rng.integers(3, size=cases))]

    log = pd.DataFrame({"x": x, "z": z, "late": late, "truth": ACTIONS[truth]})
    log = log.assign(action=answer(np.where(ann, 0.6, 0.05)), who=np.where(ann, "Ann", "o2"))
    log = log.assign(second=answer(0.7), model=answer(z > 0), rule=answer(0.3))
    log["reward"] = (log.action != "hold") * (2.0 * (log.action == log.truth) - 1 + 0.3 * noise)
    log["blank"] = log.reward.where(log.action != "hold")
    number = np.arange(cases)
    return log.assign(day=number, shop=number % 40, w=1.0 + number % 3, sex=number % 2)


def fitted(log=None, **options):
    log = market_log() if log is None else log
    quick = {"reward_model": "linear", "propensity_model": "linear"}
    if "label" in options and "human" not in options:
        quick = {}  # no model is fitted
    quick |= {"folds": 2, "max_bins": "auto" if options.get("policy") == "logistic" else 4}
    columns = {"action": "action", "confounders": ["x", "z", "model"]}
    return fit(log, **columns | quick | {"policy": "tree:1", "threads": 1} | options)


REWARD, LABEL = {"reward": "reward"}, {"label": "truth"}
SELECTIVE = {"reward": "blank", "known_reward": {"hold": 0}}
SIDE_BY_SIDE = LABEL | {"action": ["action", "second"]}
STAFF, MODEL = {"human": "who"}, {"policy": "column:model"}
SURVEY, LATER = {"weight": "w", "cluster": "shop"}, {"test_from": {"day": 200}}
CHECKS = {"current": "rule", "by": "sex"}
LOSSES = {truth: {action: 3 * (action != truth) for action in ACTIONS} for truth in ACTIONS}
COMBINATIONS = {
    "labels": LABEL | SURVEY | CHECKS | {"policy": "auto", "action_cost": {"buy": 0.1}},
    "labels of staff": LABEL | STAFF | MODEL | {"cost": {"Ann": 0.1}, "no_harm": "sex"},
    "side by side": SIDE_BY_SIDE | MODEL | LATER | CHECKS | {"payoff": LOSSES, "minimize": True},
    "side by side, logistic": SIDE_BY_SIDE | {"policy": "logistic", "weight": "w"},
    "selective": SELECTIVE | STAFF | SURVEY | {"hidden": 2, "action_cost": {"sell": "w"}},
    "selective, later": SELECTIVE | MODEL | LATER | CHECKS | {"hidden": 1.5, "estimator": "ips"},
    "second outcome": REWARD | STAFF | LATER | {"also": "late", "at_most": {"late": "today"}},
    "fair": SELECTIVE | {"action_parity": {"sex": 0.2}, "max_share": {"buy": "today"}},
    "linear": REWARD | SURVEY | CHECKS | {"policy": "linear:2", "router": "linear:1", "hidden": 2},
    "logistic": SELECTIVE | STAFF | CHECKS | {"policy": "logistic", "hidden": 2},
    "capacity": REWARD | STAFF | {"capacity": {"Ann": 0.3}, "min_deferral": 0.5, "minimize": True},
}


def check(found):
    heldout, gain = found.heldout, found.heldout.gain_over_human
    assert gain.low is None or gain.low <= gain.value <= gain.high
    assert ("The team beats" in " ".join(str(found).split())) == heldout.shows_gain
    assert all(use.met for use in found.result.uses)
    assert sum(row.cases for row in heldout.routes) == heldout.cases
    assert " nan" not in fit_text(found, verbose=True)
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize("name", COMBINATIONS)
def test_options_go_together(name, tmp_path):
    found = fitted(**COMBINATIONS[name])
    check(found)
    found.team.save(tmp_path / "team.json")
    if "side by side" in name:  # the page is slow to draw, and these logs lack the most
        found.save_report(tmp_path / "fit.html")


def test_a_gate_goes_with_staff_a_model_and_hidden_information():
    log = market_log(500)
    log.loc[log.z < -0.3, ["action", "reward"]] = "hold", 0.0
    found = fitted(log, **REWARD | STAFF | MODEL | CHECKS, hidden=1.2, min_deferral=0.1)
    check(found)
    assert found.team.gate


def test_someone_who_joined_in_the_later_period_gets_no_case():
    log = market_log()
    log.loc[log.day >= 250, "who"] = "Zed"
    found = fitted(log, **REWARD | STAFF | LATER, min_deferral=0.3)
    check(found)
    assert {row.route: row.cases for row in found.heldout.routes}["Zed"] == 0


def test_time_that_runs_out_on_noise_lowers_the_limit_and_keeps_the_verdict(monkeypatch):
    log = market_log(140)  # too few cases for cross-validation to show the gain alone
    unhurried, start = fitted(log, **REWARD).heldout.gain_over_human, Noise.__init__

    def out_of_time(self, *arguments):
        arguments[-1].halt("time_limit")
        start(self, *arguments)

    monkeypatch.setattr(Noise, "__init__", out_of_time)
    found = fitted(log, **REWARD)
    check(found)
    assert found.stopped == "time_limit" and found.heldout.gain_over_human.low < unhurried.low
    assert "not ruled out within the time limit" in " ".join(str(found).split())


def test_bare_scores_go_with_the_checks():
    log, rng = market_log(), np.random.default_rng(0)
    gamma = pd.DataFrame({action: (log.truth == action) * 1.0 for action in ACTIONS})
    instance = Instance(log[["x", "day", "sex", "rule"]], gamma, rng.random((300, 2)))
    found = fit(instance, policy="tree:1", max_bins=4, **LATER | CHECKS)
    check(found)
    assert str(found).startswith("The team beats the best human alone on the later cases, if the")


@pytest.mark.parametrize("options", [REWARD, SIDE_BY_SIDE, LABEL | STAFF])
def test_a_tiny_log_hands_the_ai_nothing_on_a_handful_of_cases(options):
    found = fitted(market_log(18), **options, policy="auto")
    check(found)
    if "reward" in options:
        assert found.heldout.deferral_rate == 1


def test_an_ai_alone_that_rests_on_a_handful_of_cases_does_not_displace_the_humans():
    took = np.arange(16) % 2
    instance = Instance(
        np.arange(16.0)[:, None] % 5, np.tile([0.0, 1], (16, 1)), took, cases={"action": took}
    )
    assert fit(instance).heldout.deferral_rate == 1


def test_a_team_that_only_moves_cases_between_people_says_so():
    found = fitted(market_log(600), **LABEL | STAFF, policy="tree:0", features="z")
    assert {leaf.label for leaf in leaves(found.team.router)} == {0}
    text = " ".join(str(found).split())
    assert text.startswith("The team beats the humans alone, if the log records all that decided")
    assert "The team gives the AI no case: it gives them all to Ann." in text


def test_a_diagram_keeps_a_persons_name_as_it_is_written():
    x = np.arange(40) % 2
    instance = Instance(x[:, None], np.zeros((40, 2)), pd.DataFrame({"o1": 1 - x, "o2": x}))
    team = fit(instance, router="tree:1", policy="tree:0", heldout=False).team
    boxes = diagrams(team)["Router (who decides)"].children
    assert [box.text for box in boxes] == ["o1 decides", "o2 decides"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"by": "shop"}, "--by shop: the column has 40"), ({"policy": "column:x"}, "'x'")],
)
def test_a_bad_column_is_refused_before_any_model_is_fitted(options, cause, monkeypatch):
    monkeypatch.delattr(scorer, "Nuisance")
    with pytest.raises(InputError, match=cause):
        fitted(**REWARD | options)
