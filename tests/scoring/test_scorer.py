"""The scores against plain versions of their formulas, and against known truths."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from lcp_mip import InputError, cross_fit
from lcp_mip.paper.stylized import stylized_population
from lcp_mip.scoring.cross_fitting import read_log, score
from lcp_mip.scoring.models.blending import calibration
from lcp_mip.scoring.models.sample import Sample
from lcp_mip.scoring.scorer import Scorer
from tests.scoring.logs import COLUMNS, QUICK, staff_log, step_log

PLAIN = {**COLUMNS, "reward_model": LinearRegression(), "propensity_model": LogisticRegression()}


def plain_scores(X, arm, y, folds, estimator="dr"):
    """Section 2.2.2, case by case, with both models fitted on the other folds."""
    gamma = np.zeros((len(y), arm.max() + 1))
    for fold in set(folds):
        others = folds != fold
        choice = LogisticRegression().fit(X[others], arm[others])
        for a in range(gamma.shape[1]):
            outcome = LinearRegression().fit(X[others & (arm == a)], y[others & (arm == a)])
            rows = np.flatnonzero(folds == fold)
            chances = choice.predict_proba(X[rows])[:, a]
            for i, f, p in zip(rows, outcome.predict(X[rows]), chances, strict=True):
                took = arm[i] == a
                formulas = {"dm": f, "ips": took * y[i] / p, "dr": f + took * (y[i] - f) / p}
                gamma[i, a] = formulas[estimator]
    return gamma


@pytest.mark.parametrize("estimator", ["dr", "ips", "dm"])
@pytest.mark.parametrize("actions", [2, 3])
def test_scores_equal_their_formula(estimator, actions):
    log = step_log(300)
    arm = np.random.default_rng(1).integers(actions, size=300)
    log["action"] = arm
    folds = read_log(log, **PLAIN).folds(0)
    instance = cross_fit(log, estimator=estimator, **PLAIN)
    expected = plain_scores(log[["x", "z"]].to_numpy(), arm, log["reward"].values, folds, estimator)
    assert instance.actions == ("0", "1", "2")[:actions]
    np.testing.assert_allclose(instance.gamma, expected, atol=1e-7)
    np.testing.assert_array_equal(instance.human[:, 0], log["reward"])


def test_each_persons_reward_equals_its_formula():
    log = staff_log(400)
    log["who"] = np.random.default_rng(2).choice(["Ann", "Bob"], 400)
    folds = read_log(log, human="who", **PLAIN).folds(0)
    person = (log["who"] == "Bob").to_numpy(dtype=int)
    expected = plain_scores(log[["x", "z"]].to_numpy(), person, log["reward"].values, folds)
    np.testing.assert_allclose(cross_fit(log, human="who", **PLAIN).human, expected, atol=1e-7)


@pytest.mark.parametrize("shape", ["column", "number", "matrix"])
def test_known_propensities_are_used_as_given_and_never_clipped(shape):
    log = step_log(200).assign(action=["treat", "wait"] * 100)
    treated = (log["action"] == "treat").to_numpy()
    chance = np.full(200, 0.5)
    if shape != "number":
        chance[treated.argmax()] = 0.001
    taken = np.where(treated, chance, 1 - chance)
    given = {"column": "p", "number": 0.5, "matrix": np.c_[chance, 1 - chance]}
    table = log.assign(p=taken) if shape == "column" else log
    instance, found = score(table, propensity=given[shape], estimator="ips", **COLUMNS)
    np.testing.assert_allclose(instance.gamma[:, 0], treated * log["reward"] / chance)
    assert found.clipping is None
    assert found.features == ("x", "z")


def test_a_frame_of_propensities_is_matched_to_the_actions_by_name():
    log = step_log(300)
    treat = 1 / (1 + np.exp(-0.5 * log["z"]))
    instance = cross_fit(log, propensity=pd.DataFrame({"wait": 1 - treat, "treat": treat}), **QUICK)
    taken = np.where(log["action"] == "treat", treat, 1 - treat)
    np.testing.assert_allclose(instance.cases["case:propensity"], taken)


def test_the_model_shares_out_what_the_logged_actions_propensity_leaves():
    rng, log = np.random.default_rng(1), step_log(1500)
    first = np.where(log["x"] > 0, 0.6, 0.2)
    chances = np.c_[first, 0.75 * (1 - first), 0.25 * (1 - first)]
    action = (rng.random((1500, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    taken = np.arange(1500), action
    log = log.assign(action=action, p=chances[taken])
    found = Scorer(read_log(log, propensity="p", **QUICK)).predict().propensity
    np.testing.assert_array_equal(found[taken], chances[taken])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.abs(found - chances).mean() < 0.05


@pytest.mark.parametrize("model", ["auto", "boosting"])
def test_a_log_too_small_to_spare_validation_cases_is_scored(model):
    log = step_log(80, effect=0).eval("reward = reward + 5 * (action == 'treat')")
    treat, wait = score(log, reward_model=model, propensity_model=model, **COLUMNS)[0].gamma.T
    assert np.mean(treat - wait) == pytest.approx(5, abs=0.7)


@pytest.mark.parametrize("wrong", ["reward", "propensity", "both"])
def test_a_fixed_teams_estimate_is_unbiased_unless_both_models_are_wrong(wrong):
    models = {
        "reward_model": DecisionTreeRegressor(max_leaf_nodes=3),
        "propensity_model": DecisionTreeClassifier(max_leaf_nodes=2),
    }
    if wrong != "propensity":
        models["reward_model"] = DummyRegressor()
    if wrong != "reward":
        models["propensity_model"] = DummyClassifier()
    errors = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        population = stylized_population(2000, rng)
        scored = cross_fit(population.log(rng), folds=2, **COLUMNS, **models)
        x = population.features["x"]
        estimated, true = (
            np.where(x > 0, each.human[:, 0], np.where(x <= -1, *each.gamma.T[::-1])).mean()
            for each in (scored, population.truth())
        )
        errors.append(estimated - true)
    bias = abs(np.mean(errors))
    assert bias > 1 if wrong == "both" else bias < 3 * np.std(errors) / 5 < 0.3


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_a_cases_reward_reaches_no_model_of_its_own_fold(model):
    log = step_log(300, seed=1)  # with no sign of a trend, whose adjustment would span the folds
    folds = read_log(log, **COLUMNS).folds(0)
    changed = log.assign(reward=log["reward"] + 100 * (folds == 0))
    options = QUICK | {"estimator": "dm", "reward_model": model}
    first, second = (cross_fit(each, **options).gamma for each in (log, changed))
    np.testing.assert_array_equal(first[folds == 0], second[folds == 0])
    assert not np.allclose(first[folds == 1], second[folds == 1])


def test_other_cases_are_scored_without_their_rewards_reaching_the_models():
    checked = read_log(step_log(300), **QUICK)
    scorer, new = Scorer(checked.take(slice(200))), checked.take(slice(200, None))
    shifted = read_log(step_log(300).eval("reward = reward + 5"), **QUICK).take(slice(200, None))
    np.testing.assert_array_equal(scorer.predict(new).reward, scorer.predict(shifted).reward)


@pytest.mark.parametrize("model", ["auto", "linear", "boosting", "forest"])
def test_every_named_model_removes_the_confounding(model):
    log = step_log(1500, effect=0).eval("reward = reward + 2 * z")
    naive = log.groupby("action")["reward"].mean()
    models = {"reward_model": model, "propensity_model": model}
    treat, wait = cross_fit(log, folds=2, **COLUMNS, **models).gamma.mean(axis=0)
    assert naive["treat"] - naive["wait"] > 1
    assert abs(treat - wait) < 0.25


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scores_follow_the_rewards_units(scale):
    log = step_log(300)
    scaled = cross_fit(log.assign(reward=(log["reward"] + 50) * scale), **COLUMNS)
    np.testing.assert_allclose(
        scaled.gamma / scale - 50, cross_fit(log, **COLUMNS).gamma, atol=1e-5
    )


def test_the_seed_decides_the_scores():
    log = step_log(300)
    first, again, other = (cross_fit(log, seed=seed, **COLUMNS).gamma for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_default_propensities_are_near_the_truth_with_many_idle_columns():
    rng = np.random.default_rng(0)
    log = step_log(1000)
    idle = pd.DataFrame(rng.choice(list("abcdefgh"), (1000, 15))).add_prefix("idle")
    instance = cross_fit(log.join(idle), **COLUMNS)
    chance = 1 / (1 + np.exp(-0.5 * log["z"]))
    true = np.where(log["action"] == "treat", chance, 1 - chance)
    assert np.abs(instance.cases["case:propensity"] - true).mean() < 0.08
    assert instance.cases["case:propensity"].min() > 0.1


def test_clipping_is_counted_with_its_effect():
    log = step_log(400)
    loose, _ = score(log, clip=1e-9, **PLAIN)
    tight, found = score(log, clip=0.4, **PLAIN)
    count = int((loose.cases["case:propensity"] < 0.4).sum())
    assert found.to_dict()["clipped"] == count > 0
    effects = [action.clipping_effect for action in found.actions]
    np.testing.assert_allclose(effects, (tight.gamma - loose.gamma).mean(axis=0))
    with pytest.warns(UserWarning, match=f"{count} of 400 propensities were clipped"):
        cross_fit(log, clip=0.4, **PLAIN)


def test_weights_reach_the_models_and_a_weightless_case_has_no_influence():
    log = step_log(300).assign(w=np.r_[0.0, np.linspace(1, 3, 299)])
    wild = log.assign(reward=np.r_[1e9, log["reward"][1:]])
    first, second = (cross_fit(each, weight="w", **QUICK) for each in (log, wild))
    np.testing.assert_array_equal(first.gamma[1:], second.gamma[1:])
    np.testing.assert_array_equal(first.weight, log["w"])
    even = cross_fit(log.assign(w=np.sign(log["w"])), weight="w", **QUICK)
    assert not np.allclose(first.gamma, even.gamma)


def test_weighting_undoes_rewards_that_go_missing_with_a_feature():
    log = step_log(3000, effect=0)
    lost = np.random.default_rng(1).random(3000) < 0.7 / (1 + np.exp(-2 * log["z"]))
    log["reward"] = log["reward"].mask(lost)
    weighted = cross_fit(log, missing_reward="weight", **QUICK)
    dropped = cross_fit(log, missing_reward="drop", **QUICK)
    assert (len(weighted), len(dropped)) == (3000, (~lost).sum())
    assert abs(weighted.human.mean()) < 0.1 < 0.2 < -dropped.human.mean()
    assert np.abs(weighted.gamma.mean(axis=0)).max() < 0.15


def test_people_are_compared_on_the_same_cases():
    log = staff_log()
    instance, found = score(log, human="who", **COLUMNS)
    raw = log.groupby("who")["reward"].mean()
    assert raw["Ann"] < raw["Bob"]
    assert instance.humans == ("Ann", "Bob")
    np.testing.assert_allclose(instance.human.mean(axis=0), [0.9, 0.6], atol=0.06)
    assert "who" in found.confounders
    assert "who" not in instance.features


def test_a_person_gets_no_credit_for_cases_unlike_any_of_theirs():
    log = staff_log(1500)
    log.loc[log["z"] > 0.5, "who"] = "Bob"
    instance, found = score(log, human="who", **COLUMNS)
    assert (instance.human[log["z"] > 0.8, 0] <= log["reward"].min()).mean() > 0.9
    assert any("'Ann' (almost) never decided" in note for note in found.notes)


def test_people_on_a_rota_are_compared_across_its_days():
    log = step_log(1200).assign(day=np.arange(1200) // 40)
    log["who"] = np.where(log["day"] % 10 < 5, "Ann", "Bob")
    log["day"] = pd.to_datetime(log["day"], unit="D")
    instance = cross_fit(log, human="who", folds=2, **COLUMNS)
    np.testing.assert_allclose(instance.human.mean(axis=0), log["reward"].mean(), atol=0.2)


def test_pipelines_and_classifiers_serve_as_models():
    log = step_log(300).eval("reward = 5 * (reward > 0)")
    model = make_pipeline(StandardScaler(), LogisticRegression())
    options = {**COLUMNS, "reward_model": model, "propensity_model": model, "estimator": "dm"}
    gamma = cross_fit(log, **options).gamma
    assert 0 < gamma.min() < 1 < 4 < gamma.max() < 5
    with pytest.raises(InputError, match="give a regressor"):
        cross_fit(step_log(300), **options)


def test_a_treatment_of_the_sickest_is_found_to_help(tmp_path):
    """A hospital's file: an id, gaps, text, an outcome in words, and a column recorded later."""
    rng, cases = np.random.default_rng(0), 4000
    pressure, ward = rng.uniform(-1, 1, cases), rng.choice(["heart", "lung", "sepsis"], cases)
    measured = rng.random(cases) < 0.8
    sick = 0.25 * (ward == "sepsis") + np.where(measured, 0.15 * (1 - pressure), 0)
    treated = rng.random(cases) < 0.2 + sick
    died = rng.random(cases) < 0.15 + 1.4 * sick - 0.1 * treated
    log = {
        "patient_id": rng.permutation(cases),
        "pressure": np.where(measured, pressure, np.nan),
        "ward": ward,
        "care": np.where(treated, "tube", "none"),
        "died": np.where(died, "Yes", "No"),
        "discharged": ~died,
    }
    pd.DataFrame(log).to_csv(path := tmp_path / "log.csv.gz", index=False)
    instance, found = score(path, action="care", reward="died", good="No", exclude="discharged")
    assert abs(died[treated].mean() - died[~treated].mean()) < 0.04  # the raw rates hide the help
    assert np.diff(instance.gamma.mean(axis=0)).item() == pytest.approx(0.1, abs=0.03)
    assert list(found.features) == ["pressure", "ward"]
    assert min(action.effective_cases for action in found.actions) > 1000


@pytest.mark.parametrize("power", [0.7, 1, 3])
def test_calibration_undoes_timid_or_bold_propensities(power):
    rng = np.random.default_rng(0)
    true = rng.uniform(0.1, 0.9, 5000)
    arm = (rng.random(5000) < true).astype(int)
    odds = np.column_stack([1 - true, true]) ** power
    given = odds / odds.sum(axis=1, keepdims=True)
    calibrated = calibration(given, Sample(given, arm, 2, None, None, None, 0))(given)
    np.testing.assert_allclose(calibrated[:, 1], true, atol=0.03)
