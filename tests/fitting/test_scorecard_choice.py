"""`fit` saves a scorecard where many columns matter, and says no more of it than is true."""

import numpy as np
import pytest

from lcp_mip import Instance, fit, solve


def scored(effect, count=2000, columns=14, seed=0):
    """An instance, and the true gain of a team. The humans act at random."""
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(count, columns)), rng.normal(size=(10_000, columns))
    lead = effect(X) + rng.normal(size=count)

    def gain(team):
        route, action = team.decide(new)
        return np.mean((route < 0) * (2 * action - 1) * effect(new))

    return Instance(X, np.column_stack([-lead, lead]), np.zeros(count)), gain


def dense(X):
    return X.sum(axis=1) / 10


def test_many_small_effects_get_a_scorecard_and_a_tight_limit():
    instance, gain = scored(dense)
    found = fit(instance, threads=1)
    true, said = gain(found.team), found.heldout.gain_over_human
    assert found.result.policy == "scorecard" and found.result.status == "optimal"
    assert true > 1.7 * gain(solve(instance, router=None).team)
    assert 0.6 * true < said.low < true < said.high
    assert "Scorecard" in str(found)


@pytest.mark.parametrize(
    "effect", [lambda X: 0.3 * np.sign(X[:, 0]), lambda X: 0.3 * np.sign(X[:, 0] * X[:, 1])]
)
def test_where_a_small_tree_is_the_truth_it_is_the_answer(effect):
    instance, gain = scored(effect, columns=6)
    found = fit(instance, threads=1)
    assert not found.team.scorecards
    assert 0.7 * gain(found.team) < found.heldout.gain_over_human.low < gain(found.team)


def test_noise_is_not_claimed_as_a_gain():
    for seed in range(10):
        instance, _ = scored(lambda X: 0 * X[:, 0], count=400, columns=30, seed=seed)
        assert not fit(instance, policy="scorecard", threads=1).heldout.shows_gain


def words(count, seed):
    """A label that 200 columns decide, and a person who is right 85 times in 100."""
    rng, weights = np.random.default_rng(seed), np.random.default_rng(0).normal(size=200)
    X = rng.random((count, 200)) < 0.1
    label = (X - 0.1) @ weights > 0
    return Instance(X, np.column_stack([~label, label]), 1.0 * (rng.random(count) < 0.85))


def test_a_long_scorecard_is_not_trusted_for_the_cases_that_it_learned_from():
    instance, new = words(500, 1), words(5000, 2)
    found, in_sample = fit(instance, policy="scorecard"), solve(instance, policy="scorecard")

    def earned(team):
        route, action = team.decide(new)
        return np.where(route >= 0, new.human[:, 0], new.gamma[np.arange(5000), action]).mean()

    assert found.result.deferral_rate > in_sample.deferral_rate + 0.1
    assert earned(found.team) > earned(in_sample.team) + 0.01
    assert found.result.status == "heuristic" and found.result.bound is None
    assert "cross-fitted totals" in " ".join(str(found).split())


def test_certify_covers_what_a_scorecard_learns():
    instance, gain = scored(dense)
    result = solve(instance, policy="scorecard", certify=True)
    assert 0.6 * gain(result.team) < result.certified_gain < gain(result.team)


def test_the_team_keeps_its_constraints():
    instance, _ = scored(dense)
    found = fit(instance, max_ai_share={"1": 0.2}, max_deferral=0.1, threads=1)
    route, action = found.team.decide(instance)
    assert found.team.scorecards
    assert np.mean((route < 0) & (action == 1)) <= 0.2 and np.mean(route >= 0) <= 0.1


def test_with_no_time_to_try_a_scorecard_the_last_solve_still_gives_a_team():
    found = fit(scored(dense, count=200)[0], policy="scorecard", time_limit=0)
    assert found.team and found.stopped == "time_limit"


def test_where_the_usual_leaf_size_is_infeasible_a_scorecard_takes_smaller_leaves():
    instance = scored(lambda X: X.sum(axis=1), count=400, columns=3)[0]
    found = fit(instance, policy="scorecard", min_deferral=0.002, max_deferral=0.02, threads=1)
    assert 0.002 <= found.result.deferral_rate <= 0.02


def test_a_certified_solve_that_raises_its_leaf_size_keeps_its_checkpoint(tmp_path):
    x = np.arange(200.0)
    gamma = np.outer(np.where(x < 10, 30, -1), [0, 1])
    instance = Instance({"x": x}, gamma, np.full(200, -5), cases={"action": (x % 5 == 0) * 1})
    path = tmp_path / "run.json"
    result = solve(instance, policy="scorecard", certify=True, checkpoint=path)
    assert result.team.conditions.min_leaf > 1
