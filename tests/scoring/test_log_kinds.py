"""Logs with repeated ids, clocks, counts, barred actions, skipped answers and spent costs."""

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip import InputError
from lcp_mip.scoring.cross_fitting import read_log, score
from tests.scoring.logs import COLUMNS, QUICK, step_log

CASES = 2000
DAY = np.sort(np.random.default_rng(0).integers(400, size=CASES))
DATE = pd.Timestamp("2023-03-01") + pd.to_timedelta(DAY, "D")


def coin_log(chance=0.5, seed=0, cases=CASES):
    rng = np.random.default_rng(seed)
    x, reward = rng.normal(size=(2, cases))
    return pd.DataFrame({"x": x, "action": (rng.random(cases) < chance) * 1, "reward": reward})


def patients(name):
    """Each of 100 patients is randomised once."""
    patient = np.random.default_rng(1).integers(100, size=CASES)
    return coin_log().assign(**{name: patient, "action": patient < 62})


@pytest.mark.parametrize(("name", "options"), [("who", {"id": "who"}), ("patient_id", {})])
def test_rows_that_share_an_id_are_one_cluster(name, options):
    log = read_log(patients(name), propensity=0.5, **options, **COLUMNS)
    assert log.cases["case:cluster"].nunique() == 100
    assert f"Rows with the same {name!r}" in log.notes[0]


def test_an_id_that_says_nothing_of_the_action_makes_no_clusters():
    log = patients("patient_id").assign(action=coin_log()["action"])
    assert "case:cluster" not in read_log(log, **COLUMNS).cases


def test_a_cluster_whose_cases_share_their_luck_serves_in_one_period():
    log = patients("who").assign(day=DAY)
    options = {"id": "who", "propensity": 0.5, "test_from": {"day": 200}, **QUICK}
    assert lcp_mip.fit(log, **options).heldout.cases == (DAY >= 200).sum()
    log["reward"] += np.sin(7 * log["who"])
    found = lcp_mip.fit(log, **options)
    chose = log["who"].isin(found.instance.cases["case:id"])
    assert 300 < found.heldout.cases <= (~chose & (DAY >= 200)).sum()


def test_groups_that_were_randomised_whole_must_be_named():
    with pytest.raises(InputError, match="give --cluster"):
        read_log(patients("ward"), propensity=0.5, **COLUMNS)


@pytest.mark.parametrize(
    "columns",
    [
        {"seen": DATE},
        {"seen": DATE.strftime("%Y-%m-%d")},
        {"year": DATE.year},
        {"Week No": DAY // 7},
        {"day": DAY},
        {"days_since_launch": DAY},
        {"created": (DATE - pd.Timestamp(0)).total_seconds()},
        {"Datum": DATE.strftime("%Y%m%d").astype(int)},
        {"sold": DATE.strftime("%Y-%m")},
        {"admit_date": 23_000 + DAY},
        {"seen": DATE, "price_index": 100 + DAY / 7},
    ],
    ids=lambda columns: list(columns)[-1],
)
def test_the_models_read_a_clock_and_the_rules_do_not(columns):
    table = coin_log().assign(**columns)
    log = read_log(table, **COLUMNS)
    assert list(log.features) == ["x"] and set(columns) < set(log.confounders)
    assert "when a case came" in log.left_out[0]
    assert list(read_log(table, features=list(columns), **COLUMNS).features) == list(columns)


def test_what_describes_a_case_or_recurs_is_no_clock():
    rng = np.random.default_rng(1)
    columns = {"age": 20 + DAY // 8, "day": DAY % 7, "hour": rng.integers(24, size=CASES)}
    columns |= {"days_overdue": DAY, "spend_to_date": 9000 + DAY, "model_year": 2000 + DAY % 20}
    assert list(read_log(coin_log().assign(**columns), **COLUMNS).features) == ["x", *columns]


def test_a_cost_that_was_only_recorded_where_it_was_paid_is_refused():
    log = coin_log().assign(price=np.arange(CASES) % 3)
    read_log(log, action_cost={1: "price"}, **COLUMNS)
    with pytest.raises(InputError, match="column 'price' is 0 where the action was '0'"):
        read_log(log.eval("price = price * action"), action_cost={1: "price"}, **COLUMNS)
    log = log.eval("price = 1 + price + action")
    for options in {"action_cost": {0: "price", 1: "price"}}, {"propensity": 0.5}:
        with pytest.raises(InputError, match="holds what was spent"):
            read_log(log, **{"action_cost": {1: "price"}} | options, exclude="price", **COLUMNS)


def test_a_stratum_with_a_given_chance_of_a_tenth_has_evidence():
    chance = np.tile([0.1, 0.5], CASES // 2)
    log = coin_log(chance)
    given = np.where(log["action"], chance, 1 - chance).round(2)
    assert not score(log, propensity=given, **QUICK)[0].unsupported.any()


@pytest.mark.parametrize("actions", [2, 3])
@pytest.mark.parametrize("sequel", ["(action == 1) & (x > 0)", "x + 0.4 * (action == 1)"])
def test_given_propensities_rule_out_a_column_that_follows_the_action(sequel, actions):
    log = coin_log().assign(action=np.random.default_rng(1).integers(actions, size=CASES))
    log = log.assign(later=log.eval(sequel))
    with pytest.raises(InputError, match="column 'later' predicts the action"):
        read_log(log, propensity=1 / actions, **COLUMNS)
    read_log(log, propensity=1 / actions, exclude="later", **COLUMNS)


def test_a_column_that_the_action_shifted_a_little_leaves_a_doubt():
    log = coin_log()
    later = log["reward"] + np.random.default_rng(1).normal(size=CASES)
    log["later"] = later - later.groupby(log["action"]).transform("mean")
    assert not score(log, propensity=0.5, **QUICK)[0].scoring["doubts"]
    log["later"] += 0.2 * log["action"]
    assert "'later' predicts the reward" in score(log, propensity=0.5, **QUICK)[1].notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_chance_of_treatment_is_told_from_the_propensity_near_one_half(seed):
    chance = np.tile([0.45, 0.55], CASES // 2)
    log = coin_log(chance, seed)
    read_log(log, propensity=np.where(log["action"], chance, 1 - chance), **COLUMNS)
    with pytest.raises(InputError, match="fit it better as each case's chance of '1'"):
        read_log(log, propensity=chance, **COLUMNS)


def test_an_action_of_no_chance_needs_allowed():
    may = np.random.default_rng(1).random(CASES) < 0.9
    log = coin_log(may / 2).eval("reward = reward + action")
    options = {"propensity": np.column_stack([1 - may / 2, may / 2]), **QUICK}
    with pytest.raises(InputError, match="pass --allowed 1=COL"):
        lcp_mip.fit(log, **options)
    log["may"] = np.where(may, "yes", "no")
    for excluded in (None, "may"):
        found = lcp_mip.fit(log, allowed={1: "may"}, exclude=excluded, **options)
        decided = found.team.predict(log)
        assert found.heldout.shows_gain and (decided["action"][may] == 1).mean() > 0.9
        assert not (decided["action"][~may] == 1).any()
        later = lcp_mip.evaluate(found.team, log.sample(frac=0.5, random_state=0))
        assert later.gain_over_human.low > 0


def counted_log():
    log = step_log(3000).round().eval("reward = reward > 0")
    return log.value_counts().rename("n").reset_index()


def test_a_counted_row_is_so_many_independent_cases():
    counted = counted_log().assign(row_id=lambda log: log.index)
    instance = score(counted, count="n", id="row_id", **QUICK)[0]
    whole = counted.loc[counted.index.repeat(counted["n"])].drop(columns=["n", "row_id"])
    plain = score(whole.sample(frac=1, random_state=0), **QUICK)[0]
    assert len(instance) == 3000 and "case:cluster" not in instance.cases
    np.testing.assert_allclose(instance.gamma.mean(axis=0), plain.gamma.mean(axis=0), atol=0.005)
    np.testing.assert_allclose(instance.gamma.std(axis=0), plain.gamma.std(axis=0), rtol=0.03)
    assert lcp_mip.evaluate(lcp_mip.solve(instance).team, counted).cases == 3000
    assert lcp_mip.evaluate(lcp_mip.solve(instance).team, whole).cases == 3000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.assign(n=log["n"] / 2), "whole number of cases"),
        (lambda log: log.assign(n=10**9), "counted cases exceed the limit"),
        (lambda log: log.groupby(["x", "action"], as_index=False).mean().round({"n": 0}), "means"),
    ],
)
def test_counts_that_are_none_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_log(change(counted_log()), count="n", **COLUMNS)


def rated(ann, bob):
    """Both are right in 95% of the easy cases and 60% of the rest, and answer by these chances."""
    rng = np.random.default_rng(0)
    easy, truth = rng.integers(2, size=(2, 4000))
    log = pd.DataFrame({"easy": easy, "truth": truth})
    for name, chances in ("ann", ann), ("bob", bob):
        answer = np.where(rng.random(4000) < 0.6 + 0.35 * easy, truth, 1 - truth)
        log[name] = np.where(rng.random(4000) < np.array(chances)[easy], answer, np.nan)
    return log


def test_people_who_skip_cases_are_scored_on_all_of_them():
    log = rated([0.2, 0.9], [0.9, 0.2])
    instance = score(log, action="ann,bob", label="truth")[0]
    right = 1 - log[["ann", "bob"]].sub(log["truth"], axis=0).abs()
    like_for_like = right.groupby(log["easy"]).transform("mean").mean()
    assert (right.mean() - like_for_like).abs().min() > 0.05
    np.testing.assert_allclose(instance.human.mean(axis=0), like_for_like, atol=0.005)
    assert instance.action_values == (0, 1) and isinstance(instance.action_values[0], int)
    alone = score(log, action="ann", label="truth", exclude="bob")[0]
    assert alone.human.mean() == pytest.approx(like_for_like["ann"], abs=0.005)


def test_people_who_share_no_cases_are_no_straw_rival():
    found = lcp_mip.fit(rated([0, 1], [1, 0]), action="ann,bob", label="truth")
    assert found.heldout.human.value == pytest.approx(0.775, abs=0.02)
    assert not found.heldout.shows_gain


def test_a_second_outcome_goes_with_labels():
    log = rated([1, 1], [1, 1]).drop(columns="bob").eval("minutes = 5 * ann + 10 * truth")
    instance = score(log, action="ann", label="truth", also="minutes")[0]
    minutes = [instance.column(f"also:minutes:gamma:{action}").mean() for action in (0, 1)]
    assert minutes[1] - minutes[0] == pytest.approx(5, abs=0.1)
    np.testing.assert_array_equal(instance.gamma[:, 1], log["truth"])
    with pytest.raises(InputError, match="whose answer"):
        score(log.assign(bob=0), action="ann,bob", label="truth", also="minutes")


def test_an_arm_that_met_no_harm_is_not_taken_as_harmless():
    log = coin_log(0.05).assign(reward=np.arange(CASES) % 40 == 0)
    log["reward"] &= log["action"] == 0  # two or three harms were to be expected among the treated
    found = lcp_mip.fit(log, minimize=True, router=None, policy="tree:0", **QUICK)
    assert found.team.policy.label == 1 and not found.heldout.shows_gain
    evaluation = lcp_mip.evaluate(found.team, log.iloc[::-1])
    assert evaluation.low < -0.02 and evaluation.gain_over_human.low < 0

    larger = pd.concat([log.assign(x=log["x"] + k / 1000) for k in range(5)], ignore_index=True)
    assert lcp_mip.evaluate(found.team, larger).gain_over_human.low > 0


@pytest.mark.parametrize(("audit", "event"), [(0.95, -1), (0.05, 1)])
def test_a_pilots_small_arm_is_not_taken_as_certain(audit, event):
    """The AI's few cases met no harm, or the people's few met no success."""
    log = coin_log().eval("reward = action")
    team = lcp_mip.fit(log, router=None, policy="tree:0", heldout=False, **QUICK).team
    pilot = log[["x"]].join(team.predict(log, audit=audit)).assign(action=1)
    in_large_arm = pilot["route"] == pilot["route"].mode()[0]
    pilot["reward"] = event * (in_large_arm & (pilot.index % 40 == 0))
    gain = lcp_mip.evaluate(team, pilot).gain_over_human
    assert gain.low < 0 < 0.02 < gain.value
