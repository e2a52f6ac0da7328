import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lcp_mip import Instance, Team, cross_fit, evaluate
from lcp_mip.core.rules import AtMost, Leaf, Split
from lcp_mip.fitting.leaves import with_intervals
from lcp_mip.validation.intervals import Estimate, estimate
from tests.scoring.logs import QUICK


def cases(count, **columns):
    return Instance(np.zeros(count), np.zeros((count, 2)), cases=columns or None)


def test_equal_weights_give_students_interval():
    values = np.random.default_rng(0).normal(size=25)
    found = estimate(values, cases(25))
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_repeating_cases_within_their_cluster_adds_no_evidence():
    values = np.random.default_rng(1).normal(size=30)
    repeated = estimate(values.repeat(5), cases(150, cluster=np.arange(30).repeat(5)))
    assert vars(repeated) == pytest.approx(vars(estimate(values, cases(30))))


def test_a_case_with_no_cluster_stands_alone():
    values = np.random.default_rng(2).normal(size=20)
    found = estimate(values, cases(20, cluster=["a", "b", *[None] * 18]))
    assert vars(found) == pytest.approx(vars(estimate(values, cases(20))))


def test_a_subset_is_estimated_as_if_alone():
    rng = np.random.default_rng(3)
    instance = cases(200, weight=rng.random(200), cluster=rng.integers(60, size=200))
    values, where = rng.normal(size=200), rng.random(200) < 0.5
    alone = estimate(values[where], instance.take(where))
    assert vars(estimate(values, instance, where)) == pytest.approx(vars(alone))


def test_coverage_with_uneven_weights_and_clusters():
    rng = np.random.default_rng(4)
    cluster = rng.integers(40, size=400)
    instance = cases(400, weight=rng.exponential(size=400), cluster=cluster)
    draws = (rng.normal(size=40)[cluster] + rng.normal(size=400) for _ in range(2000))
    found = [estimate(values, instance) for values in draws]
    assert 0.935 < np.mean([e.low <= 0 <= e.high for e in found]) < 0.97


@pytest.mark.parametrize(
    ("large", "size", "single", "correlation"),
    [(3, 70, 190, 0.5), (1, 100, 300, 0.3), (5, 40, 400, 0.9), (2, 30, 500, 0.1)],
)
def test_coverage_with_a_few_large_clusters_among_single_cases(large, size, single, correlation):
    rng = np.random.default_rng(5)
    cluster = np.r_[np.arange(large).repeat(size), large + np.arange(single)]
    instance = cases(len(cluster), cluster=cluster)
    shared, own = rng.normal(size=(2, 600, len(cluster)))
    draws = correlation**0.5 * shared[:, cluster] + (1 - correlation) ** 0.5 * own
    found = [estimate(values, instance) for values in draws]
    assert np.mean([e.low <= 0 <= e.high for e in found]) > 0.935


@pytest.mark.parametrize(
    "instance",
    [
        cases(9),
        cases(50, estimator=["dm"] * 50),
        cases(50, cluster=np.arange(50) % 3),
        cases(50, weight=[1000] + [1] * 49),
    ],
)
def test_no_interval_where_none_is_honest(instance):
    assert estimate(np.ones(len(instance)), instance) == Estimate(pytest.approx(1.0))


@pytest.mark.parametrize("known", [None, {"skip": 0}])
def test_only_a_known_reward_makes_a_run_of_zeros_certain(known):
    rng = np.random.default_rng(0)
    action = rng.choice(["offer", "skip"], 400)
    reward = np.where(action == "offer", rng.choice([-10, 15], 400), 0)
    log = pd.DataFrame({"x": rng.normal(size=400), "action": action, "reward": reward})
    instance = cross_fit(log, **QUICK, known_reward=known)
    skipping = Team.on(instance, None, Leaf(instance.actions.index("skip")))
    leaf = with_intervals(skipping, instance).policy
    assert leaf.value == 0
    assert leaf.low == leaf.high == 0 if known else leaf.low < 0 < leaf.high


@pytest.mark.parametrize("took", [0, 9, 10])
def test_a_leaf_in_which_few_took_the_action_has_no_interval(took):
    """Its scores are a model's guess, here about 1 where the truth is 11."""
    rng = np.random.default_rng(0)
    x, action = np.arange(600), rng.integers(2, size=600)
    action[:20] = np.arange(20) < took
    reward = action * np.where(x < 20, 11, 1) + rng.normal(size=600)
    log = pd.DataFrame({"x": x, "odd": x < 20, "action": action, "reward": reward})
    instance = cross_fit(log, **QUICK, confounders=["x"], features=["x"], keep="odd")
    team = Team.on(instance, None, Split(AtMost("x", 19.5), Leaf(1), Leaf(0)))
    found = evaluate(team, instance, overlap="off")
    small, large = found.leaves["policy"]
    thin = [small.value, small.gain_over_human, found.groups["odd"][-1].gain]
    assert [each.low is None for each in thin] == [took < 10] * 3
    assert large.value.low is not None and found.low is not None
    assert (with_intervals(team, instance).policy.yes.low is None) == (took < 10)
    assert ("little more than a guess" in " ".join(str(found).split())) == (took < 10)


def test_a_run_of_right_answers_is_not_certain():
    x = np.arange(200)
    log = pd.DataFrame({"x": x, "action": x % 2, "truth": (x >= 30) * (x // 2 % 2)})
    instance = cross_fit(log, action="action", label="truth")
    team = Team.on(instance, None, Split(AtMost("x", 29.5), Leaf(0), Leaf(1)))
    leaf = with_intervals(team, instance).policy.yes
    wilson = stats.binomtest(30, 30).proportion_ci(method="wilson")
    assert (leaf.value, leaf.low, leaf.high) == pytest.approx((1, *wilson))
