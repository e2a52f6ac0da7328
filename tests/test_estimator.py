import pickle

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import lcp_mip
from lcp_mip import InputError, TeamEstimator

pytestmark = pytest.mark.filterwarnings("ignore:.*propensities were clipped")

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"age": RNG.integers(20, 28, 400), "town": RNG.choice(["Oslo", "Rome"], 400)},
    index=RNG.permutation(400) + 1000,
)
ACTION = pd.Series(RNG.choice(["call", "wait"], 400), name="did")
BEST = np.where(X["town"] == "Oslo", "call", "wait")
REWARD = pd.Series((ACTION == BEST) + RNG.normal(0, 0.2, 400), name="earned")
QUICK = {"reward_model": "linear", "propensity_model": "linear", "folds": 2, "min_leaf": 5}


def estimator(**parameters):
    defaults = {"policy": "tree:1", "router": "none", "heldout": False}
    return TeamEstimator(**{**QUICK, **defaults, **parameters})


def test_it_learns_the_rule_and_values_it():
    fitted = estimator(policy=None, router=None, heldout=True).fit(X, REWARD, ACTION)
    decisions = fitted.predict(X[["town", "age"]])
    assert list(decisions["action"]) == list(BEST) and decisions.index.equals(X.index)
    assert fitted.predict(X, explain=True)["reason"].str.contains("policy: ").all()
    assert fitted.heldout_.shows_gain
    assert fitted.score(X, REWARD, ACTION) == pytest.approx(1, abs=0.05)
    assert (fitted.n_features_in_, list(fitted.feature_names_in_)) == (2, ["age", "town"])
    assert pickle.loads(pickle.dumps(fitted)).predict(X.to_numpy())["action"].tolist() == list(BEST)


def test_weights_groups_and_seed_are_those_of_fit():
    weight, groups = np.arange(400) % 3 + 1.0, np.arange(400) // 4
    fitted = estimator(heldout=True, random_state=7)
    fitted.fit(X, REWARD, ACTION, sample_weight=weight, groups=groups)
    log = X.reset_index(drop=True).assign(a=ACTION, y=REWARD, w=weight, g=groups)
    roles = {"action": "a", "reward": "y", "weight": "w", "cluster": "g"}
    direct = lcp_mip.fit(log, **roles, **QUICK, policy="tree:1", router=None, seed=7)
    assert fitted.heldout_.team == direct.heldout.team
    assert fitted.fit_.result.value == direct.result.value


def test_weights_decide_between_actions():
    for town, action in (("Oslo", "call"), ("Rome", "wait")):
        weight = np.where(X["town"] == town, 9, 1)
        fitted = estimator(policy="tree:0").fit(X, REWARD, ACTION, sample_weight=weight)
        assert set(fitted.predict(X)["action"]) == {action}


def test_random_state():
    def value(state):
        return estimator(random_state=state).fit(X, REWARD, ACTION).fit_.result.value

    assert value(1) == value(1) != value(2)
    assert value(np.random.RandomState(3)) == value(np.random.RandomState(3))


def test_clone_and_nested_parameters():
    first = estimator(reward_model=Ridge(), max_ai_share={"call": 0.2})
    second = clone(first).set_params(reward_model__alpha=5.0)
    assert (first.reward_model.alpha, second.get_params()["reward_model__alpha"]) == (1, 5)
    assert (second.fit(X, REWARD, ACTION).predict(X)["action"] == "call").mean() <= 0.2
    with pytest.raises(NotFittedError):
        clone(second).predict(X)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_own_checks(check):
    getattr(estimator_checks, check)("TeamEstimator", TeamEstimator())


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_in_a_pipeline(sparse_threshold):
    columns = make_column_transformer(
        (StandardScaler(), ["age"]), (OneHotEncoder(), ["town"]), sparse_threshold=sparse_threshold
    )
    pipeline = make_pipeline(columns, estimator()).fit(X, REWARD, teamestimator__action=ACTION)
    assert list(pipeline.predict(X)["action"]) == list(BEST)


def test_grid_search_with_two_columns_as_y():
    y = pd.concat([ACTION, REWARD], axis=1)
    search = GridSearchCV(estimator(), {"policy": ["tree:0", "tree:1"]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"policy": "tree:1"}
    assert search.cv_results_["mean_test_score"] == pytest.approx([0.5, 1], abs=0.1)


def test_metadata_routing():
    params = {"action": ACTION, "groups": np.arange(400) // 4, "sample_weight": np.ones(400)}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(estimator(), X, REWARD, params=params, cv=GroupKFold(2))
    assert scores == pytest.approx([1, 1], abs=0.1)


def test_bad_input():
    with pytest.raises(InputError, match="action="):
        estimator().fit(X, REWARD)
    with pytest.raises(InputError, match="sample_weight needs one value for each of the 400"):
        estimator().fit(X, REWARD, ACTION, sample_weight=[1, 2])
    with pytest.raises(InputError, match="X holds the reward 'earned'"):
        estimator().fit(X.assign(earned=REWARD.to_numpy()), REWARD, ACTION)
    with pytest.raises(InputError, match="meets the constraints.*--max-ai-share"):
        estimator(max_ai_share={"call": 0.1, "wait": 0.1}).fit(X, REWARD, ACTION)
    with pytest.raises(InputError, match="X has 1 features"):
        estimator().fit(X, REWARD, ACTION).predict(np.zeros((3, 1)))


def test_parts_whose_index_is_in_another_order_are_refused():
    cases = X.reset_index(drop=True)
    with pytest.raises(InputError, match="index of y has the labels of X in another order"):
        estimator().fit(cases.sort_values("age"), REWARD, ACTION)


def test_polars_and_arrow_tables_keep_their_names():
    fitted = estimator().fit(polars.from_pandas(X), polars.from_pandas(REWARD), ACTION)
    turned = pyarrow.Table.from_pandas(X[["town", "age"]], preserve_index=False)
    assert list(fitted.feature_names_in_) == ["age", "town"]
    assert list(fitted.predict(turned)["action"]) == list(BEST)


def test_an_evaluation_says_when_costs_by_name_are_left_out():
    fitted = estimator(cost={"Ann": 0.1}).fit(X, REWARD, ACTION, human=["Ann", "Bo"] * 200)
    assert any("costs by name" in note for note in fitted.evaluate(X, REWARD, ACTION).notes)


def test_excluded_columns_are_not_read():
    fitted = estimator(exclude=["answer"]).fit(X.assign(answer=BEST), REWARD, ACTION)
    assert [feature.name for feature in fitted.team_.features] == ["town"]


def test_y_may_be_the_right_answer_with_several_people():
    answers = pd.DataFrame({"first": ACTION, "second": "wait"})
    fitted = TeamEstimator(label=True, heldout=False).fit(X, BEST, answers)
    assert fitted.team_.humans == ("first", "second")
    assert fitted.score(X, BEST, answers) == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"exclude": ["side"]},
        {"confounders": ["town"]},
        {"keep": ["side"]},
        {"features": ["town"], "confounders": ["town"], "parity": {"side": 1}, "router": "tree:1"},
    ],
)
def test_new_cases_are_scored_as_the_teams_own_were(columns):
    table = X.assign(side=["l", "r"] * 200)
    fitted = estimator(**columns, hidden=2, estimator="ips", reward_model=Ridge())
    fitted.fit(table, REWARD, ACTION, sample_weight=np.ones(400))
    found = fitted.evaluate(table, REWARD, ACTION)
    assert found.instance.scoring["confounders"] == fitted.team_.scoring["confounders"]
    assert (found.hidden, found.unchecked) == (2, ()) and "Mean reward" in str(found)
    assert found.value == pytest.approx(0.95, abs=0.07)
