"""Lower scores against the worst-case linear programme, and the test from the staff."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from lcp_mip import InputError, cross_fit, solve
from lcp_mip.core.record import record_of
from lcp_mip.scoring.cross_fitting import read_log, score
from lcp_mip.scoring.scorer import Scorer
from lcp_mip.scoring.worst_case import fit_shortfall, lowering, shortfall
from tests.scoring.logs import COLUMNS, QUICK, lending_log, staff_log, step_log


def worst_mean(rewards, propensity, strength):
    """The least mean of an action in a stratum, over all true propensities that Λ allows.

    Each case's inverse propensity is 1 plus its odds against, and together they count the stratum.
    """
    odds, count = (1 - propensity) / propensity, len(rewards) / propensity
    bounds = (1 + odds / strength, 1 + odds * strength)
    return linprog(rewards, A_eq=[np.ones(len(rewards))], b_eq=[count], bounds=bounds).fun / count


def lower_mean(rewards, took, quantile, expected, strength):
    propensity = np.full(len(took), took.mean())
    observed = shortfall(rewards, quantile, strength)
    lowered = lowering("dr", took, propensity, np.ones(len(took)), observed, expected)
    return rewards[took].mean() - lowered.mean()


@pytest.mark.parametrize("strength", [1, 1.5, 3, 10])
@pytest.mark.parametrize("seed", range(4))
def test_the_mean_lower_score_is_the_worst_case_and_below_it_for_a_wrong_quantile(seed, strength):
    rng = np.random.default_rng(seed)
    rewards = rng.lognormal(size=40) if seed % 2 else rng.integers(2, size=40) * 1.0
    took = rng.random(40) < 0.4
    flat = np.array([np.zeros(40), np.ones(40)])
    model = fit_shortfall(*flat[:, took], rewards[took], np.ones(took.sum()), strength)
    worst = worst_mean(rewards[took], took.mean(), strength)
    assert lower_mean(rewards, took, *model(*flat), strength) == pytest.approx(worst)
    for quantile, expected in rng.normal(0, 2, (20, 2)):
        assert lower_mean(rewards, took, quantile, np.full(40, expected), strength) <= worst + 1e-9


@pytest.mark.parametrize("estimator", ["dr", "ips", "dm"])
def test_a_logs_lower_scores_reach_the_worst_case_for_each_of_three_actions(estimator):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=3000)
    action = (rng.gumbel(size=(3000, 3)) + np.outer(x, [0.5, 0, -0.5])).argmax(axis=1)
    reward = np.where(action == 2, rng.random(3000) < 0.7, x + (0.3 + x) * rng.normal(size=3000))
    log = pd.DataFrame({"x": x, "action": action, "reward": reward})
    instance = cross_fit(log, hidden=3, estimator=estimator, folds=3, **QUICK)
    for a in range(3):
        strata = [(part[part.action == a], len(part)) for _, part in log.groupby("x")]
        worst = sum(n * worst_mean(own.reward, len(own) / n, 3) for own, n in strata) / 3000
        assert instance.gamma[:, a].mean() == pytest.approx(worst, abs=0.03)
    np.testing.assert_array_equal(instance.human[:, 0], reward)


def test_another_strength_gives_the_scores_of_that_option():
    scorer = Scorer(read_log(step_log(400), **QUICK))
    rescored, direct = scorer.instance(hidden=2), cross_fit(step_log(400), hidden=2, **QUICK)
    np.testing.assert_array_equal(rescored.gamma, direct.gamma)
    assert rescored.scoring == direct.scoring
    means = [scorer.instance(hidden=strength).gamma.mean() for strength in (1, 2, 4)]
    assert scorer.instance().gamma.mean() == means[0] > means[1] > means[2]


def test_private_information_is_found_and_its_cases_stay_with_people():
    log = lending_log()
    instance, found = score(log, human="who", **QUICK)
    assert found.hidden.tested and found.hidden.detected and found.hidden.strength >= 2
    assert record_of(instance).hidden_test == found.hidden
    assert str(found).startswith("People see something that the log does not record")
    routes = solve(instance, policy="tree:1", max_bins=16).team.predict(log)["route"]
    assert ((routes == "ai") == (log["x"] <= 0)).mean() > 0.9


@pytest.mark.parametrize("skill", [0, 2])
def test_people_who_see_only_the_record_are_not_reported(skill):
    found = score(lending_log(2000, insight=0, skill=skill), human="who", **QUICK)[1].hidden
    assert (found.tested, found.detected, found.strength) == (True, False, 1)


@pytest.mark.parametrize(
    ("log", "options", "reason"),
    [
        (step_log(200), {}, "does not name who decided"),
        (step_log(200).drop(columns="z"), {"propensity": 0.5}, "given propensities"),
        (step_log(200).assign(who=range(200)), {"human": "who"}, "too few of them"),
        (staff_log(400).assign(who=["Ann", "Bob"] * 200), {"human": "who"}, "too alike"),
    ],
)
def test_a_log_that_cannot_tell_says_why(log, options, reason):
    found = score(log, **COLUMNS, reward_model="linear", **options)[1].hidden
    assert (found.tested, found.detected, found.strength) == (False, False, 1)
    assert reason in found.sentence


@pytest.mark.parametrize("strength", [0.5, "much", np.nan])
def test_a_strength_below_one_is_refused(strength):
    with pytest.raises(InputError, match="--hidden: .* a number from 1"):
        cross_fit(step_log(50), hidden=strength, **COLUMNS)
