"""What users of policy trees expect of `solve`, on instances that can be checked by eye."""

import itertools

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.rules import AI, AtMost, Leaf, Split, labels_of, leaves
from lcp_mip.solvers.parallel import schedule
from tests import oracle
from tests.solvers.catalogue import SEEDS, check_result, instance_of, solve
from tests.solvers.search.draws import hurried, mid_size


def treat_where(X, helps):
    gamma = pd.DataFrame({"wait": 0.0, "treat": np.where(helps, 1.0, -1.0)})
    return lcp_mip.Instance(pd.DataFrame(X), gamma, np.full(len(gamma), -2.0))


@pytest.mark.parametrize("solver", ["search", "mip"])
@pytest.mark.parametrize("router", ["tree:1", "tree:2"])
def test_splits_that_change_nothing_are_merged(solver, router):
    age = np.arange(40) + 0.25
    instance = treat_where({"age": age, "height": age // 1 % 5}, age >= 30)
    team = lcp_mip.solve(instance, router=router, max_bins=4, solver=solver).team
    assert team.router == Leaf(AI)
    assert team.policy == Split(AtMost("age", 29.8, missing=True), Leaf(0), Leaf(1))
    assert [(leaf.cases, leaf.value) for leaf in leaves(team.policy)] == [(30, 0.0), (10, 1.0)]
    assert all(word in str(team) for word in ("age", "29.8", "wait", "treat"))


def test_a_constant_rule_is_saved_as_one_leaf(tmp_path):
    lcp_mip.solve(treat_where({"age": range(9)}, [True] * 9)).team.save(tmp_path / "team.json")
    team = lcp_mip.load_team(tmp_path / "team.json")
    assert (team.router, team.policy, team.features) == (Leaf(AI), Leaf(1), ())


@pytest.mark.parametrize(
    ("values", "helps"),
    [
        ([0.1, np.nextafter(0.1, 1)], [False, True]),
        ([-1.0, np.nan, 0.0], [False, True, True]),
        ([-1.0, np.nan, 0.0], [False, False, True]),
        ([-1.0, np.nan, 0.0], [False, True, False]),
        (["a", None, "b", "c"], [True, True, False, False]),
        (pd.to_datetime(["2024-02-28", None, "2024-02-29"]), [False, True, True]),
    ],
)
def test_a_saved_split_parts_the_cases_as_it_was_chosen_to(values, helps, tmp_path):
    X = pd.DataFrame({"x": values})
    team = lcp_mip.solve(treat_where(X, helps), policy="tree:1").team
    assert "missing" in str(team) or X["x"].notna().all()
    team.save(tmp_path / "team.json")
    taken = lcp_mip.load_team(tmp_path / "team.json").predict(X)["action"]
    assert (taken == "treat").tolist() == helps


def test_coarse_bins_keep_the_split_of_a_rare_flag():
    case = np.arange(1000)
    result = lcp_mip.solve(treat_where({"age": case, "flag": case == 77}, case == 77), max_bins=2)
    assert result.value == pytest.approx(1 / 1000)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_further_feature_never_lowers_the_optimum_at_the_same_bins(seed):
    data = mid_size(np.random.default_rng(seed), 300, 4, 100)
    values = [
        lcp_mip.solve(
            lcp_mip.Instance(data.X.iloc[:, :k], data.gamma, data.human), max_bins=6
        ).value
        for k in range(5)
    ]
    assert (np.diff(values) >= -1e-12).all()


def test_the_seed_does_not_change_the_team():
    instance = instance_of(mid_size(np.random.default_rng(0), 100, 3, 6))
    first, second = (lcp_mip.solve(instance, max_ai_share={"0": 0.1}, seed=k) for k in (0, 1))
    assert first.team == second.team


@pytest.mark.parametrize("options", [{}, {"max_ai_share": {"0": 0.1}}])
def test_progress_brackets_the_optimum(monkeypatch, steer, options):
    monkeypatch.setattr(schedule, "LOOK", 0.0)
    steer(**hurried())
    reports, instance = [], instance_of(mid_size(np.random.default_rng(0), 100, 2, 10))
    best = lcp_mip.solve(instance, progress=reports.append, **options).value
    reports = [r for r in reports if None not in (r.best, r.bound) and "without" not in r.phase]
    assert reports
    assert all(r.best - 1e-9 <= best <= r.bound + 1e-9 and 0 <= r.done <= 1 for r in reports)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("listed", ["router", "policy", "router policy"])
def test_candidates_with_limits_and_a_penalty(seed, listed):
    rng = np.random.default_rng(seed)
    data = mid_size(rng, 60, 1, 6, (3, 3), (2, 2))
    classes, known = ({"router": "tree:1", "policy": "tree:2"} for _ in range(2))
    for role in listed.split():
        first = AI if role == "router" else 0
        tests = (AtMost("x0", threshold) for threshold in (0.5, 2.5, 3.5))
        pairs = itertools.product(
            tests, itertools.permutations(map(Leaf, range(first, first + 3)), 2)
        )
        classes[role] = [Leaf(first), *(Split(test, *pair) for test, pair in pairs)][::2]
        labels = (labels_of(rule, data.X, 60) - first for rule in classes[role])
        known[role] = [tuple((oracle.bits(own == k), k) for k in set(own)) for own in labels]
    options = {"max_deferral": 0.55, "max_ai_share": {"0": 0.4}, "leaf_penalty": 0.03}
    result = solve("path", data, **classes, **options)
    check_result(result, oracle.optimum(data, **known, **options), data, **classes, **options)
    free = solve("search", data, **classes, leaf_penalty=0.03)
    assert not result.team or result.free_value == pytest.approx(free.value)


def test_the_bound_of_a_stopped_solve_covers_every_candidate():
    x = np.arange(100)
    instance = lcp_mip.Instance(x, np.c_[np.full(100, 0.1), np.where(x < 50, 5, -6)], np.zeros(100))
    assert lcp_mip.solve(instance, policy=[Leaf(0), Leaf(1)]).value == pytest.approx(2.5)
    assert lcp_mip.solve(instance, policy=[Leaf(0), Leaf(1)], time_limit=0).bound >= 2.5


@pytest.mark.parametrize("options", [{}, {"max_ai_share": {"treat": 0.1}}])
def test_a_leaf_larger_than_any_instance_is_infeasible(options):
    result = lcp_mip.solve(treat_where({"age": range(9)}, [True] * 9), min_leaf=10**30, **options)
    assert result.status == "infeasible"


@pytest.mark.parametrize(
    ("cells", "column", "cause"),
    [
        (["a", "c"], "model", "column 'model', row 2: no action 'c'"),
        (["a", ""], "model", "column 'model', row 2: .* empty"),
        (["a", "b"], "mode1", "no feature 'mode1'; did you mean 'model'"),
    ],
)
def test_a_policy_column_must_hold_an_action_for_every_case(cells, column, cause):
    gamma = pd.DataFrame({"a": [1, 0], "b": [0, 1]})
    instance = lcp_mip.Instance(pd.DataFrame({"model": cells}), gamma, [0, 0])
    with pytest.raises(lcp_mip.InputError, match=cause):
        lcp_mip.solve(instance, policy=f"column:{column}")


def test_a_leaf_counts_who_took_its_action_and_keeps_to_the_range_of_rewards():
    gamma = np.array([[3.0, 0.0], [0.2, 0.0], [0.0, 0.4], [0.0, 0.6]])
    instance = lcp_mip.Instance(
        np.array([0.0, 0.0, 1.0, 1.0]),
        gamma,
        cases=pd.DataFrame({"action": [0, 1, 1, 1]}),
        scoring={"reward_range": [0.0, 1.0]},
    )
    policy = lcp_mip.solve(instance, router=None).team.policy
    assert [(leaf.took, leaf.value) for leaf in leaves(policy)] == [(1, 1.0), (2, 0.5)]
