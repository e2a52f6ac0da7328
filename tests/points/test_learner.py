import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from lcp_mip.core.clock import never_stop
from lcp_mip.core.features import stored_features
from lcp_mip.core.scorecard import Slope, lead
from lcp_mip.points import learner
from lcp_mip.points.dense import Link, dense_fit
from lcp_mip.points.learner import SHORT, Learner
from lcp_mip.points.selection import Moments, forward_path


def learned(table, effect, noise=1.0, clusters=None, weight=None, most=None, seed=0):
    rng, table = np.random.default_rng(seed), stored_features(table)
    errors = rng.normal(size=len(table))
    errors = errors if clusters is None else errors[clusters]
    rewards = np.column_stack([0 * effect, effect + noise * errors])
    weight = np.ones(len(table)) if weight is None else weight
    found = Learner(table, clusters, 0, never_stop).learn("policy", rewards, weight, most)
    return found, lead(found.card.totals(table), 1), rewards[:, 1]


def normal(count, columns):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(count, columns))).add_prefix("x")


def test_each_point_of_the_path_is_the_ridge_solution_on_its_terms():
    rng = np.random.default_rng(0)
    X, Y, penalty = rng.normal(size=(50, 8)), rng.normal(size=(50, 3)), rng.uniform(1, 5, 8)
    path = forward_path(Moments(X.T @ X, X.T @ Y), penalty, np.zeros(8), 6)

    def ridge(terms):
        own = X[:, terms]
        slopes = np.linalg.solve(own.T @ own + np.diag(penalty[terms]), own.T @ Y)
        return slopes, ((Y - own @ slopes) ** 2).sum() + penalty[terms] @ (slopes**2).sum(axis=1)

    for size in range(1, 7):
        before = list(path.order[: size - 1])
        best = min(set(range(8)) - set(before), key=lambda term: ridge([*before, term])[1])
        assert path.order[size - 1] == best
        assert path.slopes(size) == pytest.approx(ridge([*before, best])[0])


def dense(X, rewards, penalty):
    X, target = X - X.mean(axis=0), (rewards - rewards.mean(axis=1, keepdims=True)).T
    moments, penalties = Moments(X.T @ X, X.T @ target.T), np.full(X.shape[1], penalty)
    found = dense_fit(moments, penalties, lambda: X.T.astype(np.float32), target, np.ones(len(X)))
    return found.link, found.link(found.level[:, None] + found.slopes.T @ X.T).T


def test_the_dense_fit_of_noisy_scores_is_a_ridge():
    X = normal(500, 6).to_numpy()
    lead = X.sum(axis=1) / 10 + np.random.default_rng(0).normal(size=500)
    link, predicted = dense(X, np.column_stack([-lead, lead]), 30.0)
    assert link == Link()
    assert predicted[:, 1] == pytest.approx(Ridge(30).fit(X, lead).predict(X))


def test_the_dense_fit_of_labels_is_logistic():
    X = normal(500, 6).to_numpy()
    label = (X[:, :3] + np.random.default_rng(0).gumbel(size=(500, 3)) / 2).argmax(axis=1)
    _, predicted = dense(X, np.eye(3)[label], 30.0)
    chances = LogisticRegression(C=3 / 30, tol=1e-8).fit(X, label).predict_proba(X)
    assert predicted + 1 / 3 == pytest.approx(chances, abs=2e-3)


def test_many_small_slopes_give_a_short_card_of_small_points():
    table = normal(4000, 20)
    effect = table.to_numpy() @ np.linspace(-1, 1, 20) / 3
    found, total, _ = learned(table, effect)
    assert 12 <= len(found.card.lines) <= SHORT
    assert max(abs(line.points[1]) for line in found.card.lines) < 30
    assert np.corrcoef(total, effect)[0, 1] > 0.98 and ((total > 0) == (effect > 0)).mean() > 0.93


def test_levels_gaps_dates_and_pairs_get_lines():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "town": rng.choice(["Bath", "Hull", "York"], 3000),
            "income": np.where(rng.random(3000) < 0.3, np.nan, rng.lognormal(10, 1, 3000)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 800, 3000), "D"),
            "member": rng.random(3000) < 0.5,
        }
    )
    late = table["joined"] > "2021-02-04"
    effect = (
        table["income"].isna() - 1.0 * late + (table["town"] == "York") * table["member"]
    ).array
    found, total, _ = learned(table, np.asarray(effect, float), noise=0.3)
    assert np.corrcoef(total, effect)[0, 1] > 0.95
    assert any(
        not isinstance(line.term, Slope) and len(line.term) == 2 for line in found.card.lines
    )


def test_a_card_is_long_only_where_many_columns_matter():
    table = normal(3000, 80)
    assert len(learned(table, table["x0"].to_numpy())[0].card.lines) <= 4
    assert len(learned(table, table.sum(axis=1).to_numpy() / 3)[0].card.lines) >= 70


def test_crossed_totals_know_nothing_of_a_cases_own_noise():
    table = normal(400, 60)
    found, total, reward = learned(table, table.sum(axis=1).to_numpy() / 6, most=60)
    noise = reward - table.sum(axis=1).to_numpy() / 6
    own, crossed = (np.corrcoef(each, noise)[0, 1] for each in (total, lead(found.crossed, 1)))
    assert crossed < 0.1 and own > crossed + 0.1


def test_a_clusters_shared_noise_earns_no_lines():
    clusters = np.arange(2000) // 20
    table = normal(100, 10).iloc[clusters].reset_index(drop=True)
    lines = [
        len(learned(table, np.zeros(2000), clusters=clusters, seed=seed)[0].card.lines)
        for seed in range(5)
    ]
    assert np.median(lines) <= 3


def test_cases_without_weight_have_no_say():
    table = normal(1000, 3)
    counts = np.arange(1000) < 400
    effect = table["x0"].to_numpy() * np.where(counts, 1, -5)
    total = learned(table, effect, noise=0.2, weight=1.0 * counts)[1]
    assert np.corrcoef(total, table["x0"])[0, 1] > 0.98


def test_a_large_table_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr(learner, "_MOST_CASES", 500)
    table = normal(3000, 3)
    found, total, _ = learned(table, table["x0"].to_numpy(), noise=0.5)
    assert np.corrcoef(lead(found.crossed, 1), table["x0"])[0, 1] > 0.98
    assert 0.7 < (lead(found.crossed, 1) == total).mean() < 1


def test_no_line_rests_on_a_handful_of_cases():
    table = normal(2000, 4).assign(code=["rare"] * 2 + ["a", "b"] * 999)
    corner = (table["x1"] > 1.2) & (table["x2"] > 1.2)
    effect = table["x0"] + 30 * (table["code"] == "rare") + 3 * corner
    cases = stored_features(table)
    for line in learned(table, effect.to_numpy())[0].card.lines:
        if not isinstance(line.term, Slope):
            assert line.counts(cases).sum() >= (50 if len(line.term) == 2 else 4)


def test_a_columns_levels_are_listed_by_name_and_its_gaps_last():
    effects = {"30-39": 1.0, "50-59": -3.0, "40-49": 2.0, "60-69": 0.0, "20-29": -0.5, None: 5.0}
    age = pd.Series(list(effects) * 200)
    found, _, _ = learned(age.to_frame("age"), np.tile(list(effects.values()), 200), noise=0.1)
    *levels, last = (getattr(line.term[0].test, "level", None) for line in found.card.lines)
    assert len(levels) >= 4 and levels == sorted(levels) and last is None
