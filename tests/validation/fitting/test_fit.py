"""`fit`: what it chooses, what it claims, and how it stops."""

import signal

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Share, cross_fit, fit, solve
from lcp_mip.core.rules import leaves
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.paper.stylized import stylized_log, stylized_population
from lcp_mip.scoring.cross_fitting import read_log
from lcp_mip.validation.fitting import fit as fitting
from lcp_mip.validation.fitting import selection
from lcp_mip.validation.forward import forward_folds
from tests.scoring.logs import COLUMNS, QUICK, habit_log, staff_log, step_log

STUMPS = {"router": "tree:1", "policy": "tree:1", "min_leaf": 1}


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


def test_a_gain_is_claimed_with_its_lambda_and_the_folds_agreement(step):
    gain, strength = step.heldout.gain_over_human, step.heldout.sensitivity["gain_over_human"]
    assert 0 < gain.low < 1 < gain.high
    assert 1 < strength.interval < strength.estimate
    assert step.agreement > 0.85
    assert words(step).startswith("The team beats the humans alone")
    assert f"(Λ = {strength.estimate:.3g})" in words(step)
    assert f"decide {step.agreement:.0%} of cases as it does" in words(step)


def test_held_out_values_are_those_of_the_folds_teams_on_their_next_folds(step):
    log, rewards, humans = step_log(), [], []
    for fold, found in zip(forward_folds(read_log(log, **QUICK)), step.folds, strict=True):
        decided = found.team.predict(log.iloc[fold.rows])
        for k, (route, action) in enumerate(decided.values):
            humans.append(log["reward"][fold.rows[k]])
            by_ai = fold.test.gamma[k, int(action == "wait")]
            rewards.append(humans[-1] if route == "human" else by_ai)
    assert step.heldout.team.value == pytest.approx(np.mean(rewards))
    assert step.heldout.human.value == pytest.approx(np.mean(humans))
    assert step.heldout.gain_over_human.value == pytest.approx(np.mean(rewards) - np.mean(humans))


def test_noise_shows_no_gain_although_the_in_sample_optimum_does():
    found = fit(step_log(effect=0), router="tree:1", policy="tree:2", min_leaf=1, **QUICK)
    assert found.result.value > found.result.human_value + 0.1
    assert not found.heldout.shows_gain and not found.heldout.sensitivity
    assert words(found).startswith("This log does not show a gain over the humans alone")


def test_hidden_confounding_of_known_strength_is_within_the_reported_lambda():
    # No action matters. An unrecorded u is the reward, and triples the odds of treatment.
    rng = np.random.default_rng(0)
    u = rng.random(4000) < 0.5
    treated = rng.random(4000) < np.where(u, 0.75, 0.25)
    log = pd.DataFrame({"x": rng.random(4000), "action": treated, "reward": u})
    heldout = fit(log, router=None, policy="tree:0", **QUICK).heldout
    assert heldout.shows_gain
    assert heldout.sensitivity["gain_over_human"].estimate == pytest.approx(3, rel=0.12)


def test_the_stylized_team_beats_both_of_its_members():
    found = fit(stylized_log(1000), policy="tree:1", folds=3, **COLUMNS)
    truth = stylized_population(20_000, 1).truth()
    assert assess(decisions_on(found.team, truth), truth, found.team.conditions).value > 7
    assert set(found.heldout.sensitivity) == {"gain_over_human", "gain_over_ai"}
    assert {trial.policy for trial in found.trials} == {"tree:1"}


def test_an_interaction_is_fitted_by_two_levels():
    log = step_log(800, effect=0).eval("reward = reward + 2 * (action == 'treat') * (x * z > 0)")
    found = fit(log.eval("reward = reward - (action == 'treat')"), **QUICK)
    assert found.result.policy == "tree:2"


def test_given_settings_give_the_team_of_score_then_solve():
    found = fit(step_log(), **STUMPS, **QUICK)
    assert found.trials == ()
    assert found.result.value == solve(cross_fit(step_log(), **QUICK), **STUMPS).value


def test_the_same_seed_and_any_unit_give_the_same_team(step):
    for scale in (1, 1e-6):
        again = fit(step_log().eval(f"reward = reward * {scale}"), **QUICK)
        assert again.team.policy == step.team.policy
        assert again.heldout.team.value == pytest.approx(scale * step.heldout.team.value)


def test_a_given_leaf_size_holds_and_shrinks_with_the_folds():
    found = fit(step_log(), router=None, policy="tree:2", min_leaf=200, **QUICK)
    assert min(leaf.cases for leaf in leaves(found.team.policy)) >= 200
    assert len(leaves(found.folds[0].team.policy)) == 2


def test_constraints_bind_every_team():
    limits = {"min_deferral": 0.2, "max_ai_share": {"treat": 0.15}}
    found = fit(step_log(300), policy="tree:1", min_leaf=1, **limits, **QUICK)
    assert [use.met for use in found.result.uses] == [True, True]
    assert found.heldout.deferral_rate > 0.1
    assert found.heldout.uses[1].used < 0.25
    for fold in found.folds:
        assert (fold.ai.predict(step_log(300))["action"] == "treat").mean() < 0.3


def test_infeasible_constraints_give_no_team():
    found = fit(step_log(200), min_deferral=0.6, max_deferral=0.4, **QUICK)
    assert (found.result.status, found.team, found.heldout) == ("infeasible", None, None)
    assert words(found).startswith("No team in the class meets the constraints")


def test_saved_cost_is_reported_apart_from_outcomes():
    found = fit(step_log(300, effect=0), cost=3, **STUMPS, **QUICK)
    heldout = found.heldout
    assert heldout.saved_cost == pytest.approx(3 * (1 - heldout.deferral_rate))
    total = heldout.saved_cost + heldout.gain_in_outcomes.value
    assert heldout.gain_over_human.value == pytest.approx(total)
    assert "is in outcomes, which shows no gain" in words(found)


def test_several_humans_are_compared_as_the_log_assigned_them():
    log = staff_log(1000)
    found = fit(log, human="who", router="tree:0", policy="tree:0", folds=3, **COLUMNS)
    assert set(found.team.predict(log)["route"]) == {"Ann"}
    assert found.heldout.human.value == pytest.approx(log["reward"].mean(), abs=0.05)
    assert found.heldout.sensitivity["gain_over_human"].estimate > 1


def test_the_gate_is_learned_in_every_fold():
    found = fit(habit_log(1000), router=None, policy="tree:1", **COLUMNS)
    assert all(team.gate for team in [found.team, *(fold.team for fold in found.folds)])
    assert found.heldout.team.low < 0.7 < found.heldout.team.high


def test_direct_scores_are_valued_doubly_robustly():
    assert fit(step_log(200), estimator="dm", **STUMPS, **QUICK).heldout.team.low is not None


def test_logistic_teams_are_fitted_too():
    found = fit(step_log(200), policy="logistic", folds=2, **QUICK)
    assert found.result.status == "heuristic"
    assert found.heldout.shows_gain


def test_too_few_clusters_give_no_interval_and_no_claim():
    log = step_log().assign(shop=np.arange(600) % 10)
    found = fit(log, cluster="shop", **STUMPS, **QUICK)
    assert found.heldout.gain_over_human.low is None
    assert "too few independent cases" in words(found)


def test_no_time_gives_no_team():
    found = fit(step_log(), time_limit=0, **QUICK)
    assert (found.result.status, found.team) == ("time_limit", None)
    assert "time limit" in words(found)


@pytest.mark.parametrize(
    ("module", "step", "call", "folds"),
    [
        (selection, "solve_search", 0, 0),
        (selection, "solve_search", 7, 0),
        (selection, "solve_search", 20, 1),
        (fitting, "solve", 0, 0),
        (fitting, "solve", 3, 2),
    ],
)
def test_ctrl_c_keeps_the_team_and_the_folds_so_far(monkeypatch, module, step, call, folds):
    calls, original = iter(range(1000)), getattr(module, step)

    def interrupted(*arguments, **options):
        if next(calls) == call:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments, **options)

    monkeypatch.setattr(module, step, interrupted)
    found = fit(step_log(), router=None, min_leaf=1, **QUICK)
    assert (found.result.status, len(found.folds)) == ("interrupted", folds)
    assert found.team is not None
    assert "interrupted" in words(found)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_ai_share": {"tret": 0.1}}, "did you mean 'treat'"),
        ({"parity": {"sex": 0.1}}, "no column 'sex'"),
        ({"parity": {"case:z": 0.1}}, "--keep z"),
        ({"folds": 60}, "held-out values from 60 folds need 120"),
        ({"constraints": [Share("own", ai=np.ones((200, 1)), at_most=1)]}, "give a function"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        fit(step_log(200), **options, **QUICK)
