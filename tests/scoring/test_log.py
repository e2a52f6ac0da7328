"""Logs as people keep them: roles, ids, spellings, gaps and faults."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, cross_fit
from lcp_mip.scoring.cross_fitting import read_log, score
from tests.scoring.logs import COLUMNS, QUICK, staff_log, step_log

LOG = step_log(200)


def test_good_and_minimize_turn_an_outcome_into_a_reward():
    won = LOG["reward"] > 0
    worded = read_log(LOG.assign(reward=np.where(won, "Yes", "No")), good="yes", **COLUMNS)
    coded = read_log(LOG.assign(reward=won * 2.0), good="2", **COLUMNS)
    np.testing.assert_array_equal(worded.reward, won)
    np.testing.assert_array_equal(coded.reward, won)
    np.testing.assert_array_equal(read_log(LOG.assign(reward=won), **COLUMNS).reward, won)
    np.testing.assert_array_equal(read_log(LOG, minimize=True, **COLUMNS).reward, -LOG["reward"])


def test_features_narrow_the_rules_and_confounders_the_models():
    table = LOG.assign(sex=["f", "m"] * 100, later=LOG["reward"])
    instance, found = score(table, features="x", keep="sex", exclude="later", **QUICK)
    assert (found.features, found.confounders) == (("x",), ("x", "z", "sex"))
    assert list(instance.features) == ["x"]
    assert list(instance.cases["case:sex"]) == list(table["sex"])
    assert score(table, confounders=["z"], **QUICK)[1].confounders == ("z",)


def test_weights_clusters_ids_and_costs_are_carried_and_never_features():
    table = LOG.assign(w=2.0, shop=np.arange(200) // 4, n=np.arange(200), **{"case:cost": 0.5})
    instance = cross_fit(table, weight="w", cluster="shop", id="n", **QUICK)
    assert list(instance.features) == ["x", "z"]
    assert set(instance.weight) == {2} and set(instance.cost) == {0.5}
    assert list(instance.cases["case:id"]) == list(table["n"])
    assert list(instance.cases["case:cluster"]) == list(table["shop"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(200) + 1000),
        ("n", np.random.default_rng(0).permutation(200)),
        ("ticket", [f"T-{k}" for k in range(200)]),
        ("customer_id", np.arange(200) % 50 * 7919),
    ],
)
@pytest.mark.filterwarnings("ignore:The two models do not get")
def test_an_id_is_never_a_feature_unless_named(name, values):
    table = LOG.assign(**{name: values})
    with pytest.warns(UserWarning, match=f"looks like an id: '{name}'"):
        assert name not in cross_fit(table, **QUICK).features
    assert name in cross_fit(table, features=["x", name], **QUICK).features


def test_measurements_are_not_taken_for_ids():
    rng = np.random.default_rng(0)
    table = LOG.assign(
        income=rng.choice(10**6, 200, replace=False),
        paid=rng.integers(100, size=200),
        region_id=rng.integers(5, size=200),
    ).sort_values("x")
    assert read_log(table, **COLUMNS).roles.id_like == ()


def test_the_strongest_predictors_expose_a_column_recorded_afterwards():
    _, found = score(LOG.assign(refund=LOG["reward"] > 0), **QUICK)
    assert next(iter(found.predictors)) == "refund"
    assert "Was each known before the decision?" in " ".join(str(found).split())


@pytest.mark.filterwarnings("ignore:.*clipped")
def test_text_dates_gaps_and_constants_are_features():
    table = LOG.assign(
        town=["Ayr", "Ely", None, "Rye"] * 50,
        day=pd.date_range("2020-01-01", periods=200).where(LOG["z"] < 1),
        member=pd.array([True, False, None, True] * 50, dtype="boolean"),
        x=LOG["x"].mask(LOG["x"] > 1),
        blank=np.nan,
        same=1,
    )
    features = table.drop(columns=list(COLUMNS))
    instance = cross_fit(table, features=list(features), **COLUMNS)
    assert instance.features.isna().sum().equals(features.isna().sum())


def test_a_log_without_features_is_scored_by_each_actions_mean():
    gamma = cross_fit(LOG[["action", "reward"]], **COLUMNS).gamma
    np.testing.assert_allclose(
        gamma.mean(axis=0), LOG.groupby("action")["reward"].mean(), atol=0.05
    )


def test_spellings_of_an_action_are_one_action():
    table = LOG.copy()
    table.loc[:9, "action"] = " " + table.loc[:9, "action"].str.upper()
    instance, found = score(table, **QUICK)
    np.testing.assert_array_equal(instance.gamma, cross_fit(LOG, **QUICK).gamma)
    assert "other spellings" in found.notes[0]


def test_people_with_few_cases_are_pooled():
    table = staff_log(400)
    table.loc[:39, "who"] = ["Cy", "Di"] * 20
    instance, found = score(table, human="who", **QUICK)
    assert instance.humans == ("Ann", "Bob", "others")
    assert found.humans["others"] == 40
    assert "'Cy', 'Di'" in found.notes[0]
    table["who"] = [f"P{k % 40}" for k in range(400)]
    assert read_log(table, human="who", **QUICK).humans == ("all",)


def test_a_pool_that_is_too_small_takes_in_the_next_person():
    table = staff_log(400).assign(who=["Ann"] * 300 + ["Bob"] * 95 + ["Cy"] * 5)
    assert read_log(table, human="who", **QUICK).humans == ("Ann", "others")


def test_a_rare_action_is_in_every_fold():
    table = LOG.assign(action=["rare"] * 5 + list(LOG["action"][5:]))
    for seed in range(5):
        assert sorted(read_log(table, **COLUMNS).folds(seed)[:5]) == [0, 1, 2, 3, 4]
    assert cross_fit(table, **COLUMNS).actions == ("rare", "treat", "wait")


def test_a_cluster_stays_in_one_fold():
    shop = np.arange(200) // 7
    folds = read_log(LOG.assign(shop=shop), cluster="shop", **COLUMNS).folds(0)
    assert pd.Series(folds).groupby(shop).nunique().max() == 1
    assert set(folds) == {0, 1, 2, 3, 4}


def first_is(column, value):
    return LOG.assign(**{column: [value, *LOG[column][1:]]})


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (LOG, {"action": "acton"}, "no column 'acton'; did you mean 'action'"),
        (LOG, {"reward": "action"}, "both --action and --reward"),
        (LOG, {"features": "reward"}, "both --features and --reward"),
        (LOG, {"exclude": "x", "confounders": "z"}, "not both"),
        (LOG, {"folds": 1}, "--folds"),
        (LOG, {"reward_model": "net"}, "one of 'auto'"),
        (LOG, {"propensity": "x"}, r"column 'x', row 2: .* above 0"),
        (LOG, {"weight": "x"}, "column 'x', row 2: a weight cannot be negative"),
        (LOG[:0], {}, "no cases"),
        (LOG.assign(action="wait"), {}, "one action, 'wait'"),
        (step_log(300).assign(action=range(300)), {}, "300 actions in column 'action'"),
        (first_is("action", "rare"), {}, "action 'rare' in column 'action' has 1 case"),
        (first_is("action", None), {}, "row 1: the action is empty"),
        (first_is("reward", "lots"), {}, "row 1: 'lots' is not a finite number"),
        (first_is("reward", np.inf), {}, "row 1: 'inf' is not a finite number"),
        (first_is("reward", 1e200), {}, "column 'reward', row 1: the value is too large"),
        (first_is("reward", np.nan), {}, r"1 of \d+ under '\w+'.*--missing-reward"),
        (LOG.assign(reward=["Yes", "No"] * 100), {}, "--good: 'No', 'Yes'"),
        (LOG.assign(reward=["Yes", "No"] * 100), {"good": "Ja"}, "its values are 'No', 'Yes'"),
        (LOG.assign(shop=LOG["action"]), {"cluster": "shop"}, "too few cases or clusters"),
        (LOG.assign(**{"gamma:a": 1}), {}, "an instance, not a log"),
    ],
)
def test_bad_input_names_its_cause(table, options, cause):
    with pytest.raises(InputError, match=cause):
        cross_fit(table, **(QUICK | options))


@pytest.mark.parametrize("values", [(0, 1), (False, True), (0.5, 2.0), ("01", "02")])
def test_actions_keep_the_logs_type_in_a_frame_and_a_file(values, tmp_path):
    table = LOG.assign(action=[values[k % 2] for k in range(200)])
    table.to_csv(tmp_path / "log.csv", index=False)
    for source in (table, tmp_path / "log.csv"):
        found = cross_fit(source, **QUICK).action_values
        assert found == values and type(found[0]) is type(values[0])


@pytest.mark.parametrize("marker", ["NA", ".", "\\N"])
def test_a_gap_marker_is_no_action(marker):
    with pytest.raises(InputError, match="row 1: the action is empty"):
        read_log(LOG.assign(action=[marker] * 20 + ["0", "1"] * 90), **COLUMNS)


def test_carrying_a_column_changes_none_of_its_roles():
    log = read_log(LOG.assign(later=1), exclude="later", carry=["case:x", "later"], **COLUMNS)
    assert list(log.cases) == ["case:x", "case:later"]
    assert list(log.features) == list(log.confounders) == ["x", "z"]
