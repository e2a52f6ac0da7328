"""The lower limit that holds for a whole class."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, fit, solve
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.team import Decisions
from lcp_mip.fitting.certificate import Noise, _upper_tail
from lcp_mip.reduction import grids
from lcp_mip.validation.intervals import estimate
from tests.reduction.efforts import limit_work

STUMPS = {"router": None, "policy": "tree:1", "threads": 1}


def scored(seed, count=200, effect=0.0, **more):
    """Action 1 gains `effect` where x0 > 0 and action 0 elsewhere; the humans earn 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 3))
    difference = effect * np.sign(X[:, 0]) + rng.normal(size=count)
    return Instance(X, np.column_stack([-difference, difference]), np.zeros(count), **more)


def test_each_draw_is_the_best_stump_on_flipped_gains():
    rng = np.random.default_rng(0)
    instance = scored(0, 60, weight=rng.uniform(0.5, 2, 60), cases={"cluster": np.arange(60) // 2})
    everyone = Decisions(np.full(60, -1), np.ones(60, dtype=int))
    options = SolveOptions(**STUMPS, max_bins="all", min_leaf=25, max_ai_share={"1": 0.1})
    noise = Noise(instance, options, grids.CERTIFIED, np.zeros(60), everyone, 0.025, Clock())
    for number, draw in enumerate(noise._draws(3)):
        signs = noise._signs(number)
        assert (signs[::2] == signs[1::2]).all()
        assert instance.weight @ signs == pytest.approx(0, abs=1e-9)
        flipped = (signs * instance.weight / instance.weight.sum())[:, None] * instance.gamma
        best = max(
            flipped[x <= cut].sum(axis=0).max() + flipped[x > cut].sum(axis=0).max()
            for x in instance.features.to_numpy().T
            for cut in x
        )
        assert draw == pytest.approx(best)


@pytest.mark.parametrize("count", [16, 64])
def test_the_modelled_tail_is_exceeded_about_as_often_as_asked(count):
    # The largest of 30 normal sums is as skewed as a small class's optimum.
    draws = np.random.default_rng(1).normal(size=(3000, count + 1, 30)).max(axis=2)
    exceeded = [row[0] > _upper_tail(row[1:], 0.025) for row in draws]
    assert 0.01 < np.mean(exceeded) < 0.035


def test_noise_is_seldom_certified_although_its_optimum_always_gains():
    results = [solve(scored(seed, 100), certify=True, seed=seed, **STUMPS) for seed in range(30)]
    assert min(result.value for result in results) > 0
    assert sum(result.certified_gain > 0 for result in results) <= 2


def test_a_true_gain_is_certified_and_the_team_is_that_of_a_plain_solve():
    instance = scored(0, 400, effect=0.5)
    result, plain = solve(instance, certify=True, **STUMPS), solve(instance, **STUMPS)
    assert 0.25 < result.certified_gain < 0.5
    assert (result.team, plain.certified_gain) == (plain.team, None)
    assert result.team.policy.yes.low < 0.5 < result.team.policy.yes.high
    assert "assumes that the scores are unbiased" in result.notes[-1]


@pytest.mark.parametrize(("effect", "claimed"), [(0, False), (1.5, True)])
def test_a_limit_allows_for_the_features_that_the_scores_left_out(monkeypatch, effect, claimed):
    limit_work(monkeypatch, 0.02)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 300))
    difference = effect * np.sign(X[:, 17]) + rng.normal(size=400)
    instance = Instance(X, np.column_stack([-difference, difference]), np.zeros(400))
    result = solve(instance, certify=True, threads=1)
    assert len(result.features) < 300
    true = np.where(result.team.decide(X).action == 1, 1, -1) @ np.sign(X[:, 17]) * effect / 400
    assert result.certified_gain < true
    assert (result.certified_gain > 0) == claimed


def test_the_counted_limit_is_below_the_one_from_solving():
    instance = scored(0, 400, effect=0.5)
    options = SolveOptions(**STUMPS, max_bins="all")
    decisions = solve(instance, **STUMPS).team.decide(instance)
    gain = estimate(instance.gamma[np.arange(400), decisions.action], instance)
    counted, drawn = (
        Noise(instance, options, effort, np.zeros(400), decisions, 0.025, Clock()).low(gain)
        for effort in (grids.ONE_SOLVE, grids.CERTIFIED)
    )
    assert 0 < counted < drawn


def test_the_counted_limit_allows_for_every_set_of_many_levels():
    noise = np.random.default_rng(0).choice([-1.0, 1.0], 1000)
    wards = pd.DataFrame({"ward": (np.arange(1000) % 100).astype(str)})
    instance = Instance(wards, np.c_[-noise, noise], np.zeros(1000))
    options = STUMPS | {"levels": "groups"}
    decisions = solve(instance, **options).team.decide(instance)
    gain = estimate(instance.gamma[np.arange(1000), decisions.action], instance)
    given = SolveOptions(**options), grids.CERTIFIED, np.zeros(1000), decisions, 0.025, Clock()
    assert gain.low > 0 and not Noise(instance, *given).certifies(gain)


def test_copies_of_a_case_add_no_evidence_once_they_are_clustered():
    once = scored(0, 100, effect=0.3, cases={"cluster": np.arange(100)})
    limits = [
        solve(instance, certify=True, **STUMPS).certified_gain
        for instance in (once, once.take(np.arange(100).repeat(4)))
    ]
    assert limits[1] == pytest.approx(limits[0], abs=0.02)


def test_a_team_that_seldom_departs_from_the_humans_pays_for_little_noise():
    # The humans are right but for one case in 25. A wrong action would cost 1 in all the others.
    x = np.arange(1000)
    label = (x < 500).astype(int)
    instance = Instance(x, np.eye(2)[label], (x % 25 > 0).astype(float))
    assert 0.005 < solve(instance, certify=True, **STUMPS).certified_gain < 0.04


def test_leaving_every_case_to_the_humans_gains_exactly_nothing():
    result = solve(scored(0), router="tree:1", policy="tree:0", min_deferral=1, certify=True)
    assert result.certified_gain == 0


def test_too_few_cases_certify_nothing():
    result = solve(scored(0, 8), certify=True, **STUMPS)
    assert result.certified_gain is None and "ten independent cases" in result.notes[-1]


def test_what_cannot_be_certified_is_refused():
    with pytest.raises(InputError, match="needs a 'human:<name>' column"):
        solve(Instance(np.arange(20), np.ones((20, 2))), certify=True, **STUMPS)
    with pytest.raises(InputError, match="needs an exact class"):
        solve(scored(0), policy="logistic", certify=True)


def test_sets_of_many_levels_show_no_gain_from_the_noise_within_each_level():
    rng = np.random.default_rng(0)
    wealth, shop = rng.normal(size=800), rng.integers(800, size=8000)
    log = pd.DataFrame({"shop": [f"S{k:03}" for k in shop], "x": rng.normal(size=8000)})
    log["action"] = rng.binomial(1, 1 / (1 + np.exp(-wealth[shop])))
    log["reward"] = wealth[shop] + rng.normal(size=8000)
    found = fit(log, action="action", reward="reward", threads=1)
    assert not found.heldout.shows_gain


def test_sets_of_many_levels_show_a_real_gain():
    rng = np.random.default_rng(0)
    shop = rng.integers(30, size=3000)
    lead = np.where(shop % 2, 0.3, -0.3) + rng.normal(size=3000)
    table = pd.DataFrame({"shop": [f"S{k}" for k in shop]})
    found = fit(Instance(table, np.column_stack([-lead, lead]), np.zeros(3000)), threads=1)
    assert 0.2 < found.heldout.gain_over_human.low < 0.3


def test_a_clear_gain_is_shown_although_a_rival_action_is_far_noisier():
    rng = np.random.default_rng(0)
    gamma = np.array([0.2, -3]) + np.array([1, 12]) * rng.normal(size=(1500, 2))
    found = fit(Instance(rng.normal(size=(1500, 3)), gamma, np.zeros(1500)), threads=1)
    assert 0 < found.heldout.gain_over_human.low < 0.2
