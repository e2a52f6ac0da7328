"""`fit`: what it chooses, what it claims of the saved team, and how it stops."""

import json
import re
import shlex
import signal

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, Share, cross_fit, evaluate, fit, solve, write_instance
from lcp_mip.core.rules import leaves
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.fitting import candidates, certificate, cross_validation
from lcp_mip.paper.stylized import stylized_log, stylized_population
from lcp_mip.validation.intervals import Estimate
from tests.scoring.logs import COLUMNS, QUICK, habit_log, staff_log, step_log

STUMPS = {"router": "tree:1", "policy": "tree:1", "min_leaf": 1}
NOTHING = Estimate(0, 0, 0)


def words(found):
    return " ".join(str(found).split())


@pytest.fixture(scope="module")
def step():
    return fit(step_log(), **QUICK)


def test_a_step_is_fitted_by_one_split(step):
    assert (step.result.router, step.result.policy) == ("none", "tree:1")
    assert step.team.policy.test.feature == "x"
    assert abs(step.team.policy.test.threshold) < 0.1
    assert sum(trial.chosen for trial in step.trials) == 1
    assert step.agreement > 0.85


def test_a_gain_is_claimed_with_its_condition_and_its_lambda(step):
    gain, strength = step.heldout.gain_over_human, step.heldout.sensitivity["gain_over_human"]
    assert 0 < gain.low < 1 < gain.high
    assert 1 < strength.interval < strength.estimate
    assert words(step).startswith("The team beats the humans alone, if the log records all")
    assert json.loads(json.dumps(step.to_dict()))["hidden"]["tested"] is False


def test_the_figures_are_those_of_the_saved_team(step):
    heldout, in_sample = step.heldout, evaluate(step.team, step.instance)
    assert heldout.gain_over_human.high == pytest.approx(in_sample.gain_over_human.high)
    assert heldout.gain_over_human.low < in_sample.gain_over_human.low
    assert heldout.gain_over_human.value <= in_sample.gain_over_human.value
    assert heldout.team.value - heldout.human.value == pytest.approx(heldout.gain_over_human.value)
    assert [row.cases for row in heldout.routes] == [row.cases for row in in_sample.routes]
    assert heldout.gain_over_ai == NOTHING
    assert all(leaf.low < leaf.value < leaf.high for leaf in leaves(step.team.policy))


def test_noise_shows_no_gain_although_the_in_sample_optimum_does():
    found = fit(step_log(effect=0), router="tree:1", policy="tree:2", min_leaf=1, **QUICK)
    assert found.result.value > found.result.human_value + 0.1
    assert found.heldout.gain_over_human.value < 0.1
    assert not found.heldout.shows_gain and not found.heldout.sensitivity
    assert words(found).startswith("This log does not show a gain over the humans alone")


def test_humans_who_beat_every_rule_keep_every_case_and_the_gain_is_exactly_zero():
    rng = np.random.default_rng(0)
    found = fit(Instance(rng.random((300, 2)), rng.normal(size=(300, 2)), np.full(300, 0.3)))
    assert (found.heldout.deferral_rate, found.heldout.gain_over_human) == (1, NOTHING)
    assert found.heldout.team == found.heldout.human
    assert found.heldout.gain_over_ai.low > 0
    assert "leaves every case to them" in words(found)


def test_no_leaf_rests_on_a_handful_of_cases_and_none_is_outside_the_rewards_range():
    # Where x > 0.8, five cases took the action "rare", and their small propensity inflates it.
    x = np.linspace(0, 1, 400)
    rare = np.where(x > 0.8, np.arange(400) % 16 == 0, np.arange(400) % 2 == 0)
    reward = np.where(rare, x > 0.8, np.arange(400) % 3 > 0)
    action, p = np.where(rare, "rare", "usual"), np.where(x > 0.8, 0.06, 0.5)
    log = pd.DataFrame({"x": x, "action": action, "reward": reward, "p": np.where(rare, p, 1 - p)})
    options = {"router": None, "policy": "tree:1", "min_leaf": 1}
    found = fit(log, propensity="p", reward_model="linear", **options, **COLUMNS)
    assert min(leaf.took for leaf in leaves(solve(found.instance, **options).team.policy)) < 10
    assert all(leaf.took >= 10 and 0 <= leaf.high <= 1 for leaf in leaves(found.team.policy))
    named = options | {"min_leaf": found.team.conditions.min_leaf}
    assert (found.result.status, found.result.value) == (
        "optimal",
        solve(found.instance, **named).value,
    )


def test_hidden_confounding_of_known_strength_is_within_the_reported_lambda():
    # No action matters. An unrecorded u is the reward, and triples the odds of treatment.
    rng = np.random.default_rng(0)
    u = rng.random(4000) < 0.5
    treated = rng.random(4000) < np.where(u, 0.75, 0.25)
    log = pd.DataFrame({"x": rng.random(4000), "action": treated, "reward": u})
    heldout = fit(log, router=None, policy="tree:0", **QUICK).heldout
    assert heldout.shows_gain
    assert heldout.sensitivity["gain_over_human"].estimate == pytest.approx(3, rel=0.12)
    assert not fit(log, policy="tree:0", hidden=3.5, **QUICK).heldout.shows_gain


def test_under_a_stated_strength_the_interval_runs_from_the_worst_case_to_the_best(step):
    found = fit(step_log(), router=None, policy="tree:1", hidden=1.5, **QUICK)
    gain, plain = found.heldout.gain_over_human, step.heldout.gain_over_human
    assert 0 < gain.low < plain.low and gain.value < plain.value and gain.high > plain.high
    assert "more than 1.5-fold" in words(found)


def test_the_stylized_team_beats_both_of_its_members():
    found = fit(stylized_log(1000), policy="tree:1", folds=3, **COLUMNS)
    truth = stylized_population(20_000, 1).truth()
    assert assess(decisions_on(found.team, truth), truth, found.team.conditions).value > 7
    assert set(found.heldout.sensitivity) == {"gain_over_human", "gain_over_ai"}
    assert {trial.policy for trial in found.trials if trial.router != "humans"} == {"tree:1"}


def scored(effect, cases=1500, noise=1.0, seed=0, **columns):
    """An instance in which action 1 gains `effect(X)` over action 0, and humans toss a coin."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (cases, 3))).add_prefix("x").assign(**columns)
    difference = effect(X) + noise * rng.normal(size=cases)
    return Instance(X, np.column_stack([-difference, difference]) / 2, np.zeros(cases))


def test_interactions_are_fitted_by_as_many_levels_as_they_need():
    assert fit(scored(lambda X: np.sign(X.x0 * X.x1), 600)).result.policy == "tree:2"
    assert fit(scored(lambda X: np.sign(X.x0 * X.x1 * X.x2), 600)).result.policy == "tree:3"


def test_a_set_of_levels_is_fitted_by_one_split():
    ward = np.array(list("abcdefgh"))[np.arange(600) % 8]
    found = fit(scored(lambda X: X.ward.isin(list("acdg")) - 0.5, 600, 0.5, ward=ward))
    assert set(found.team.policy.test.levels) in (set("acdg"), set("befh"))


def test_a_team_from_smoothed_scores_says_so_and_is_valued_on_the_plain_ones():
    found = fit(scored(lambda X: X.x0 + X.x1 + X.x2, noise=2))
    assert found.smoothed and "smoothed scores" in words(found) and "--policy" not in words(found)
    assert (found.result.status, found.result.bound, found.result.gap) == ("heuristic", None, None)
    assert found.result.value == pytest.approx(evaluate(found.team, found.instance).value)
    assert found.heldout.shows_gain and "if the scores are unbiased" in words(found)


WARDS = {"ward": np.array(list("abcdefgh"))[np.arange(900) % 8]}


@pytest.mark.parametrize(
    ("lead", "columns", "given"),
    [
        (lambda X: np.sign(X.x0 * X.x1 * X.x2), {}, ""),
        (lambda X: X.ward.isin(list("acdg")) - 0.5, WARDS, ""),
        (lambda X: np.sign(X.x0), WARDS, "--policy linear:2 --cost -0.2"),
        (lambda X: np.sign(X.x0) * (X.x1 > 0), {}, "--min-deferral 0.2 --max-ai-share 1=0.3"),
        (lambda X: X.x0, {"old rule": np.arange(900) % 2}, "--policy 'column:old rule'"),
    ],
)
def test_the_printed_flags_give_the_saved_team(lead, columns, given, cli, tmp_path):
    write_instance(scored(lead, 900, 0.5, **columns), tmp_path / "cases.csv")
    command = ["fit", "cases.csv", *shlex.split(given)]
    printed = " ".join(cli(*command, "-o", "chosen.json").stdout.split())
    flags = shlex.split(re.search("add (--.*) to get just this one", printed)[1])
    cli(*command, *flags, "-o", "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "chosen.json").read_text()


def test_given_settings_give_the_team_and_at_least_the_limit_of_score_then_solve():
    found = fit(step_log(), **STUMPS, **QUICK)
    result = solve(cross_fit(step_log(), **QUICK), **STUMPS, certify=True)
    assert found.trials == ()
    assert found.result.value == result.value
    assert found.heldout.gain_over_human.low >= result.certified_gain > 0


def test_a_log_and_its_instance_in_any_unit_give_the_same_verdict(step):
    assert fit(step.instance).heldout.gain_over_human == step.heldout.gain_over_human
    again = fit(step_log().eval("reward = reward * 1e-6"), **QUICK)
    assert again.team.policy == step.team.policy
    assert again.heldout.team.low == pytest.approx(1e-6 * step.heldout.team.low)


def test_an_instance_without_humans_gets_a_team_but_no_gain(step):
    found = fit(Instance(step.instance.features, step.instance.gamma))
    assert (found.team.policy, found.heldout) == (step.team.policy, None)


def test_constraints_and_a_given_leaf_size_bind_the_team():
    limits = {"min_deferral": 0.2, "max_ai_share": {"treat": 0.15}}
    found = fit(step_log(300), policy="tree:1", min_leaf=40, **limits, **QUICK)
    assert [use.met for use in found.heldout.uses] == [True, True]
    assert min(leaf.cases for leaf in leaves(found.team.policy)) >= 40
    assert found.heldout.ai.value < 0.5  # which it would double without the cap


def test_infeasible_constraints_give_no_team():
    found = fit(step_log(200), min_deferral=0.6, max_deferral=0.4, **QUICK)
    assert (found.result.status, found.team, found.heldout) == ("infeasible", None, None)
    assert words(found).startswith("No team in the class meets the constraints")


def test_saved_cost_is_reported_apart_from_outcomes():
    heldout = fit(step_log(300, effect=0), cost=3, **STUMPS, **QUICK).heldout
    assert heldout.saved_cost == pytest.approx(3 * (1 - heldout.deferral_rate))
    total = heldout.saved_cost + heldout.gain_in_outcomes.value
    assert heldout.gain_over_human.value == pytest.approx(total)
    assert heldout.shows_gain and heldout.gain_in_outcomes.low < 0


def test_several_humans_are_compared_as_the_log_assigned_them():
    log = staff_log(1000)
    found = fit(log, human="who", router="tree:0", policy="tree:0", hidden=1, folds=3, **COLUMNS)
    assert set(found.team.predict(log)["route"]) == {"Ann"}
    assert found.heldout.human.value == pytest.approx(log["reward"].mean())
    assert found.heldout.sensitivity["gain_over_human"].estimate > 1


def test_a_gated_team_gets_its_interval():
    found = fit(habit_log(1000), router=None, policy="tree:1", **COLUMNS)
    assert found.team.gate
    assert 0.2 < found.heldout.gain_over_human.low < 0.35 < found.heldout.gain_over_human.high


def test_known_answers_need_no_condition_and_a_given_model_gets_a_router():
    rng = np.random.default_rng(0)
    sure, label, chance = rng.random(800), rng.integers(2, size=800), rng.random((2, 800))
    log = pd.DataFrame({"sure": sure, "label": label})
    log["model"] = np.where(chance[0] < np.where(sure > 0.5, 0.99, 0.5), label, 1 - label)
    log["person"] = np.where(chance[1] < 0.75, label, 1 - label)
    found = fit(log, action="person", label="label", policy="column:model")
    assert found.team.router.test.feature == "sure"
    assert 0 < found.heldout.gain_over_human.low < 0.12 < found.heldout.gain_over_human.high
    assert not found.conditional and not found.heldout.sensitivity
    assert words(found).startswith("The team beats the humans alone: expect")


def test_direct_scores_are_valued_doubly_robustly():
    assert fit(step_log(200), estimator="dm", **STUMPS, **QUICK).heldout.team.low is not None


def test_a_logistic_team_is_tested_on_cases_set_aside():
    found = fit(step_log(200), policy="logistic", folds=2, **QUICK)
    assert (found.result.status, found.heldout.method) == ("heuristic", "set_aside")
    assert (found.result.cases, found.heldout.cases, found.heldout.shows_gain) == (150, 50, True)


def test_later_cases_value_the_team_and_play_no_part_in_choosing_it():
    log = step_log().assign(day=pd.date_range("2020-01-01", periods=600))
    log["rule"] = np.where(log["z"] > 0, "treat", "wait")
    flipped = log.assign(reward=log["reward"].where(log.index < 366, -log["reward"]))
    options = {"test_from": {"day": "2021-01-01"}, "current": "rule", "exclude": ["rule"]}
    found, other = (fit(each, policy="tree:1", **options, **QUICK) for each in (log, flipped))
    assert found.team == other.team
    assert (found.heldout.method, found.heldout.cases, found.result.cases) == ("later", 234, 366)
    assert other.heldout.gain_over_human.high < 0 < found.heldout.gain_over_human.low
    assert found.current.gain.low > 0 and found.pilot.cases > 0
    assert "day" not in found.instance.features


def test_groups_come_for_by_and_for_the_columns_of_constraints():
    log = step_log(300).assign(sex=np.arange(300) % 2, site=np.arange(300) % 3)
    found = fit(log, by="site", parity={"sex": 0.2}, exclude="sex", **STUMPS, **QUICK)
    assert {name: len(rows) for name, rows in found.groups.items()} == {"site": 3, "sex": 2}


def test_too_few_clusters_give_no_interval_and_no_claim():
    found = fit(step_log().assign(shop=np.arange(600) % 8), cluster="shop", **STUMPS, **QUICK)
    assert found.heldout.gain_over_human.low is None
    assert "too few independent cases" in words(found)


def test_without_an_interval_noise_still_leaves_most_logs_to_the_humans():
    left = 0
    for seed in range(14):
        instance = scored(lambda X: 0 * X.x0, 400, seed=seed)
        instance.cases["case:cluster"] = np.arange(400) % 8
        left += fit(instance).heldout.deferral_rate == 1
    assert left > 7


def test_a_team_that_there_was_no_time_to_cross_validate_still_gets_its_verdict(monkeypatch, step):
    monkeypatch.setattr(cross_validation, "hold_out", lambda *_: None)
    found = fit(step.instance, policy="tree:1")
    gain = found.heldout.gain_over_human
    assert found.team == step.team
    assert 0 < gain.low < gain.value < found.result.value - found.result.human_value


def test_the_engine_that_the_user_sets_solves_the_saved_team(step):
    found = fit(step.instance, policy="tree:1", solver="mip")
    assert (found.result.solver, found.team) == ("mip", step.team)


def test_no_time_gives_no_team():
    found = fit(step_log(), time_limit=0, **QUICK)
    assert (found.result.status, found.team) == ("time_limit", None)
    assert "time limit" in words(found)


@pytest.mark.parametrize(
    ("module", "name", "call"),
    [
        (candidates, "solve", 0),
        (candidates, "solve", 3),
        (cross_validation, "optimum", 4),
        (certificate, "optimum", 5),
    ],
)
def test_ctrl_c_keeps_the_team_so_far(monkeypatch, step, module, name, call):
    calls, original = iter(range(1000)), getattr(module, name)

    def interrupted(*arguments):
        if next(calls) == call:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(module, name, interrupted)
    monkeypatch.setattr(certificate.Noise, "dwarfed_by", lambda *_: False)  # so that it draws
    found = fit(step.instance, router=None, min_leaf=1)
    assert (found.result.status, found.heldout) == ("interrupted", None)
    assert found.team is not None
    assert "interrupted" in words(found)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_ai_share": {"tret": 0.1}}, "did you mean 'treat'"),
        ({"parity": {"sex": 0.1}}, "no column 'sex'"),
        ({"current": "x"}, "--current x holds"),
        ({"test_from": {"x": 99}}, "no case comes at or after it"),
        ({"test_from": {"x": "May"}}, "'May' is not a finite number"),
        ({"test_from": {"x": 0, "z": 0}}, "exactly one"),
        (
            {"test_from": {"z": 0}, "constraints": [Share("own", np.ones((200, 1)), at_most=1)]},
            "give a function",
        ),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        fit(step_log(200), **options, **QUICK)
