"""Labels, payoffs, known rewards, costs and second outcomes."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, cross_fit
from lcp_mip.scoring.cross_fitting import score
from tests.scoring.logs import QUICK, lending_log, staff_log, step_log

LABELLED = pd.DataFrame(
    {
        "x": [1, 2, 3, 4],
        "truth": ["ill", "well", "ill", "rare"],
        "ann": ["ill", "well", "well", "ill"],
        "bob": ["well", "well", "ILL", "well"],
    }
)
PAYOFF = {
    "ill": {"ill": 5, "well": -9},
    "well": {"ill": -1, "well": 0},
    "rare": {"ill": 2, "well": 1},
}
LOANS = lending_log(400, insight=0).drop(columns="who")
SELECTIVE = LOANS.assign(reward=LOANS["reward"].where(LOANS["action"] == "approve"))


def test_labels_give_exact_scores_for_one_person_or_several():
    one = cross_fit(LABELLED, action="ann", label="truth", exclude="bob")
    assert one.actions == ("ill", "rare", "well")
    assert one.gamma.tolist() == [[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert one.human.T.tolist() == [[1, 1, 0, 0]]
    both, found = score(LABELLED, action="ann,bob", label="truth")
    assert (both.humans, list(both.features)) == (("ann", "bob"), ["x"])
    assert both.human.T.tolist() == [[1, 1, 0, 0], [0, 1, 1, 0]]
    assert both.cases["case:reward"].tolist() == [0.5, 1, 0.5, 0]
    assert both.logged_action is None
    assert str(found).startswith("Exact scores for 4 cases")


@pytest.mark.parametrize("form", ["mapping", "index", "column", "file"])
def test_a_payoff_table_gives_the_rewards(form, tmp_path):
    frame = pd.DataFrame(PAYOFF).T
    frame.to_csv(tmp_path / "payoff.csv")
    forms = {"mapping": PAYOFF, "index": frame, "column": frame.reset_index()}
    payoff = forms.get(form, tmp_path / "payoff.csv")
    instance = cross_fit(LABELLED, action=["ann", "bob"], label="truth", payoff=payoff)
    assert instance.gamma.tolist() == [[5, -9], [-1, 0], [5, -9], [2, 1]]
    assert instance.human.T.tolist() == [[5, 0, -9, 2], [-9, 0, 5, 1]]
    assert instance.scoring["payoff"] == PAYOFF


def test_a_payoff_frames_index_may_hold_labels_that_count_from_zero():
    log = pd.DataFrame({"truth": [0, 1], "ann": [0, 1]})
    payoff = pd.DataFrame([[1, 0, 0.5], [-2, 1, 0.5]])
    instance = cross_fit(log, action="ann", label="truth", payoff=payoff)
    np.testing.assert_array_equal(instance.gamma, payoff)


def test_labelled_people_with_their_own_cases_are_compared_on_all():
    log = staff_log(1500)
    log["truth"] = np.where(log["x"] > 0, "treat", "wait")
    options = QUICK | {"reward": None, "exclude": "reward"}
    instance = cross_fit(log, label="truth", human="who", **options)
    np.testing.assert_allclose(instance.human.mean(axis=0), [0.9, 0.6], atol=0.06)


def test_a_known_reward_fills_its_blanks_and_is_its_own_score():
    instance = cross_fit(SELECTIVE, known_reward={"Decline": 0}, hidden=2, **QUICK)
    assert set(instance.gamma[:, 1]) == {0}
    np.testing.assert_array_equal(instance.human[:, 0], LOANS["reward"])
    filled = cross_fit(LOANS, hidden=2, **QUICK)
    np.testing.assert_allclose(instance.gamma[:, 0], filled.gamma[:, 0], atol=0.2)
    loss = cross_fit(SELECTIVE, known_reward={"decline": 3}, minimize=True, **QUICK)
    assert set(loss.gamma[:, 1]) == {-3}


def test_an_action_with_a_known_reward_needs_no_evidence():
    log = SELECTIVE.query("action == 'approve' or x < 0")
    assert cross_fit(log.fillna(0), **QUICK).unsupported[:, 1].any()
    assert not cross_fit(log, known_reward={"decline": 0}, **QUICK).unsupported[:, 1].any()


@pytest.mark.parametrize("cost", [0.5, "0.5", "fee"])
@pytest.mark.parametrize("options", [{}, {"minimize": True, "hidden": 2}])
def test_an_actions_cost_is_charged_whoever_takes_it(cost, options):
    log = step_log(200).eval("fee = x * x")
    free = cross_fit(log, **QUICK, **options)
    costed = cross_fit(log, action_cost={"treat": cost}, **QUICK, **options)
    charge = log["fee"].to_numpy() if cost == "fee" else np.full(200, 0.5)
    np.testing.assert_allclose(free.gamma - costed.gamma, np.outer(charge, [1, 0]), atol=1e-6)
    np.testing.assert_allclose((free.human - costed.human)[:, 0], charge * (log.action == "treat"))


@pytest.mark.parametrize("people", [{"exclude": "who"}, {"human": "who"}])
def test_a_second_outcome_is_scored_as_a_reward_would_be_in_its_own_sign(people):
    log = staff_log(400).eval("delay = x + z * z")
    log["who"] = ["Ann", "Bob"] * 200
    options = QUICK | people
    instance = cross_fit(log, also="delay", minimize=True, action_cost={"wait": 1}, **options)
    alone = cross_fit(log.drop(columns="reward"), **options | {"reward": "delay"})
    assert list(instance.features) == ["x", "z"]
    for kind, names in (("gamma", alone.actions), ("human", alone.humans)):
        scored = instance.cases[[f"case:also:delay:{kind}:{name}" for name in names]]
        np.testing.assert_allclose(scored, getattr(alone, kind))
    np.testing.assert_array_equal(instance.cases["case:also:delay:logged"], log["delay"])


@pytest.mark.parametrize(("remedy", "cases"), [("drop", 180), ("weight", 200)])
def test_a_second_outcome_may_go_missing(remedy, cases):
    log = step_log(200).assign(delay=np.r_[np.full(20, np.nan), np.arange(180) % 7])
    instance = cross_fit(log, also="delay", missing_reward=remedy, **QUICK)
    assert len(instance) == cases
    assert instance.cases.filter(like="also").notna().all().all()


LABELS = {"action": "ann", "label": "truth", "reward": None}


@pytest.mark.parametrize(
    ("log", "options", "cause"),
    [
        (LABELLED, LABELS | {"payoff": {"ill": PAYOFF["ill"]}}, "no row for the label 'rare'"),
        (LABELLED, LABELS | {"payoff": {"ill": {"ill": 1, "x": 0}}}, "--payoff: no action 'well'"),
        (LABELLED, LABELS | {"payoff": PAYOFF | {"rare": {"ill": 1}}}, "'well', row 3: empty"),
        (LABELLED, LABELS | {"reward": "x"}, "cannot go with --reward"),
        (LABELLED, LABELS | {"hidden": 2}, "--hidden has nothing"),
        (LABELLED, LABELS | {"label": "ann"}, "both --action and --label"),
        (LABELLED, LABELS | {"features": "truth"}, "both --features and --label"),
        (LABELLED.assign(ann=["ill", None] * 2), LABELS, "'ann' has gaps and 2 answers"),
        (LABELLED.assign(truth=["ill", "NA"] * 2), LABELS, "column 'truth', row 2"),
        (LABELLED.assign(ann=[0, 1] * 2), LABELS, "holds '0', '1', but the labels are 'ill'"),
        (LABELLED, {"action": "ann,bob", "reward": "x"}, "combine them .* give --label"),
        (LOANS, {"payoff": PAYOFF}, "--payoff needs --label"),
        (SELECTIVE, {}, "--known-reward decline=X"),
        (SELECTIVE, {"missing_reward": "weight"}, "--known-reward decline=X"),
        (LOANS, {"known_reward": {"decline": 1}}, r"decline=1 is contradicted .* holds 0"),
        (LOANS, {"known_reward": {"refer": 0}}, "--known-reward: no action 'refer'"),
        (LOANS, {"action_cost": {"refer": 1}}, "--action-cost: no action 'refer'"),
        (LOANS, {"action_cost": {"approve": "fee"}}, "no number or column 'fee'"),
        (LOANS, {"action_cost": {"approve": np.inf}}, "--action-cost: inf"),
        (LOANS.assign(fee=np.nan), {"action_cost": {"approve": "fee"}}, "cost of 'approve' is"),
        (LOANS, {"also": "dealy"}, "--also: no column 'dealy'"),
        (LOANS.assign(late=SELECTIVE["reward"]), {"also": "late"}, "'late' is missing .* fill"),
        (
            SELECTIVE.eval("late = reward"),
            {"also": "late", "known_reward": {"decline": 0}, "missing_reward": "drop"},
            "every case of action 'decline'",
        ),
    ],
)
def test_bad_input_names_its_cause(log, options, cause):
    with pytest.raises(InputError, match=cause):
        cross_fit(log, **QUICK | options)
