"""Given the points, every solver finds the best router and cut-off; and the points fit the team."""

import signal
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import lcp_mip
from lcp_mip.core.classes import Candidates
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, AtMost, Leaf, Split
from lcp_mip.core.scorecard import LeadAtMost, Slope
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.solve import solve_on


def cases(seed, actions=2, count=90, humans=1):
    """Few distinct values, so that every cut-off and router can be listed."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (count, 3))
    town = rng.choice(["York", "Bath", "Hull"], count)
    X = pd.DataFrame(x, columns=list("abc"), dtype=float).assign(town=town)
    X.loc[rng.random(count) < 0.1, "b"] = np.nan
    signal = (x - 1) @ rng.normal(size=(3, actions)) + np.outer(town == "York", range(actions))
    gamma = signal + 0.4 * rng.normal(size=signal.shape)
    human = signal.max(axis=1)[:, None] - 0.6 + (x[:, [2]] == 0) + rng.normal(size=(count, humans))
    logged = pd.DataFrame({"action": rng.integers(actions, size=count), "group": x[:, 0] > 0})
    staff = pd.DataFrame(human).add_prefix("h")
    return lcp_mip.Instance(X, gamma, staff, weight=rng.uniform(0.5, 1.5, count), cases=logged)


def by_hand(card, table):
    """(cases, options), one case at a time."""

    def times(term, row):
        if isinstance(term, Slope):
            value = table[term.feature].iloc[row]
            steps = range(1, term.most + 1)
            passed = sum(value >= round(term.start + k * term.step, 9) for k in steps)
            return term.missing if np.isnan(value) else passed
        return all(test.holds(table)[row] == answer for test, answer in term)

    start = np.array(card.start)
    return np.array(
        [
            start + sum(times(line.term, row) * np.array(line.points) for line in card.lines)
            for row in range(len(table))
        ]
    )


def leads(totals):
    return [totals[:, k] - np.delete(totals, k, axis=1).max(axis=1) for k in range(totals.shape[1])]


def stumps(columns, labels):
    """Each label is an array by case."""
    yield from labels
    for column, (low, high) in product(columns, product(labels, repeat=2)):
        yield from (np.where(column <= cut, low, high) for cut in np.unique(column)[:-1])


def brute_force(instance, max_deferral=1.0, max_ai_share=None, cost=0.0):
    asked = SolveOptions(
        policy="scorecard", max_deferral=max_deferral, max_ai_share=max_ai_share, cost=cost
    )
    learned = with_scorecards(instance, asked, Clock())
    router, policy = (
        by_hand(rules.learned.card, instance.features)
        for rules in (learned.router_class, learned.policy_class)
    )
    count, actions = policy.shape
    always = [np.full(count, k) for k in range(max(actions, 1 + len(instance.humans)))]
    if actions == 2:
        policies = stumps(leads(policy), always[:2])
    elif max_ai_share:
        capped = int(*max_ai_share)
        without = np.where(np.arange(actions) == capped, -np.inf, policy).argmax(axis=1)
        policies = stumps([leads(policy)[capped]], [policy.argmax(axis=1), always[capped], without])
    else:
        policies = [policy.argmax(axis=1)]
    columns = [*leads(router), *leads(policy), np.max(leads(policy), axis=0)]
    routes = np.unique(list(stumps(columns, always[: 1 + len(instance.humans)])), axis=0)
    share, rows, best = instance.weight / instance.weight.sum(), np.arange(count), -np.inf
    by_humans = np.where(routes > 0, instance.human[rows, routes - 1] - cost, 0) @ share
    for taken in policies:
        feasible = (routes > 0) @ share <= max_deferral + 1e-9
        for action, cap in (max_ai_share or {}).items():
            feasible &= (routes == 0) @ (share * (taken == int(action))) <= cap + 1e-9
        values = by_humans + (routes == 0) @ (share * instance.gamma[rows, taken])
        best = max(best, values[feasible].max(initial=-np.inf))
    return best


ENGINES = [{}, {"solver": "mip"}, {"formulation": "flow"}]
LIMITS = [{}, {"max_deferral": 0.2, "cost": 0.1}, {"max_ai_share": {"1": 0.15}}]


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize(
    ("seed", "actions", "humans"), [(0, 2, 1), (1, 3, 1), (2, 2, 2), (3, 4, 2)]
)
def test_every_solver_finds_the_best_router_and_cut_off(seed, actions, humans, limits):
    instance = cases(seed, actions, humans=humans)
    best = brute_force(instance, **limits)
    for engine in ENGINES:
        result = lcp_mip.solve(instance, policy="scorecard", **limits, **engine)
        assert result.status == "optimal" and result.team.scorecards
        assert result.value == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("actions", [2, 3])
def test_the_flow_model_takes_a_rule_of_ones_own(actions):
    instance = cases(4, actions)
    free = lcp_mip.solve(instance, policy="scorecard")
    case = int(np.argmax(free.team.decide(instance).route < 0))
    flow = lcp_mip.flow_model(instance, policy="scorecard")
    flow.model.review = pyo.Constraint(expr=flow.deferred(case) == 1)
    result = flow.solve()
    assert result.team.decide(instance).route[case] == 0 and result.value < free.value


@pytest.mark.parametrize(
    "options",
    [
        {"router": "tree:2"},
        {"router": "linear:1"},
        {"router": None, "max_share": {"0": 0.3, "2": 0.4}},
        {"router": "scorecard:2", "policy": "tree:2"},
        {"action_parity": {"group": 0.2}},
        {"parity": {"group": 0.05}, "min_deferral": 0.1},
        {"min_leaf": 20, "leaf_penalty": 0.01},
        {"allowed": {"1": "group"}},
        {"max_bins": 4},
    ],
)
def test_it_goes_with_other_classes_and_limits(options, tmp_path):
    instance = cases(5, 3, count=200)
    result = lcp_mip.solve(instance, **{"policy": "scorecard"} | options)
    assert result.status == "optimal" and all(use.met for use in result.uses)
    result.team.save(tmp_path / "team.json")
    assert lcp_mip.load_team(tmp_path / "team.json") == result.team


def test_the_number_of_lines_is_a_limit():
    team = lcp_mip.solve(cases(6, count=400), policy="scorecard:2").team
    assert 1 <= len(team.scorecards["policy"].lines) <= 2
    with pytest.raises(lcp_mip.InputError, match="scorecard:300 or less"):
        lcp_mip.solve(cases(6), policy="scorecard:301")
    with pytest.raises(lcp_mip.InputError, match="unknown policy class"):
        lcp_mip.solve(cases(6), policy="scorecard:0")


def reversing(count):
    """Where humans are good the best action reverses, so that on all cases no direction shows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 6))
    good = X[:, :3].sum(axis=1) > 0
    effect = X[:, 3:].sum(axis=1) * np.where(good, -1, 1)
    gamma = np.outer(effect, [-0.5, 0.5]) + rng.normal(size=(count, 2)) / 2
    return lcp_mip.Instance(X, gamma, np.where(good, 0.6 * np.abs(effect), 0)), good, effect


def test_the_points_fit_the_cases_that_the_ai_gets():
    instance, good, effect = reversing(3000)
    route, action = lcp_mip.solve(instance, policy="scorecard").team.decide(instance)
    assert ((route >= 0) == good).mean() > 0.93
    assert (action == (effect > 0))[~good].mean() > 0.93


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_the_rewards_changes_nothing(unit):
    plain = cases(7, count=300)
    scaled = lcp_mip.Instance(
        plain.features, plain.gamma * unit, plain.human * unit, weight=plain.weight * unit
    )
    first, second = (lcp_mip.solve(each, policy="scorecard").team for each in (plain, scaled))
    assert (first.router, first.policy) == (second.router, second.policy)


@pytest.mark.parametrize("count", [1, 2, 6])
def test_too_few_cases_for_any_line_give_a_plain_team(count):
    instance = lcp_mip.Instance({"x": np.ones(count)}, [[0, 1, 2]] * count, np.zeros(count))
    result = lcp_mip.solve(instance, policy="scorecard")
    assert result.value == 2 and not result.team.scorecards


def test_a_stop_before_the_points_are_learned_proves_nothing():
    result = lcp_mip.solve(cases(8), policy="scorecard", time_limit=0)
    assert result.status == "time_limit"


def test_a_frontier_over_an_actions_share_keeps_each_budget():
    instance, budgets = cases(9, 3, count=200), [0.1, 0.3]
    found = lcp_mip.frontier(
        instance,
        policy="scorecard",
        router=None,
        vary="max-share:1",
        budgets=budgets,
        heldout=False,
    )
    for budget, row in zip(budgets, found.points, strict=True):
        taken = row.result.team.decide(instance).action == 1
        assert np.average(taken, weights=instance.weight) <= budget + 1e-9


def skilled_humans(count=600):
    """The humans beat the AI on the whole, but not where the second feature is low."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 3))
    gamma = np.outer(X[:, 0], [-1, 1]) + 0.3 * rng.normal(size=(count, 2))
    return lcp_mip.Instance(X, gamma, np.abs(X[:, 0]) + 0.2 + 0.6 * X[:, 1])


def test_a_router_beside_a_tree_learns_against_the_ai_alone():
    card, stump = (
        lcp_mip.solve(skilled_humans(), router=router, policy="tree:1")
        for router in ("scorecard", "tree:1")
    )
    assert card.value > stump.value - 0.01


@pytest.mark.parametrize("policy", ["tree:1", "scorecard"])
def test_a_router_is_learned_where_no_team_without_one_keeps_the_limits(policy):
    known = skilled_humans()
    gamma = known.gamma if policy == "tree:1" else np.tile([0, 1], (len(known), 1))
    instance = lcp_mip.Instance(known.features, gamma, known.human)
    result = lcp_mip.solve(
        instance, router="scorecard", policy=policy, min_deferral=0.2, max_deferral=0.4
    )
    assert result.status == "optimal" and 0.2 <= result.deferral_rate <= 0.4


@pytest.mark.parametrize("actions", [2, 3])
def test_a_score_for_never_does_not_drown_the_others(actions):
    X = np.random.default_rng(0).normal(size=(600, 3))
    gamma = X[:, :actions].copy()
    gamma[X[:, 2] > 1, 1] = -1e20
    card, tree = (
        lcp_mip.solve(lcp_mip.Instance(X, gamma), policy=policy, router=None, max_bins=64)
        for policy in ("scorecard", "tree:2")
    )
    assert card.value > tree.value


@pytest.mark.parametrize("unit", [5e-324, 1e307])
def test_a_column_at_the_ends_of_the_floats_gets_steps(unit):
    x = np.random.default_rng(0).integers(-15, 16, 300)
    instance = lcp_mip.Instance({"x": x * unit}, np.outer(x, [0, 1]))
    assert lcp_mip.solve(instance, policy="scorecard", router=None).value > 0.9 * x.clip(0).mean()


def test_a_slope_on_whole_numbers_starts_at_one():
    x = np.append(0, np.random.default_rng(0).integers(3, 7, 299))
    instance = lcp_mip.Instance({"x": x}, np.outer(x - 4.5, [0, 1]))
    card = lcp_mip.solve(instance, policy="scorecard", router=None).team.scorecards["policy"]
    assert card.lines[0].term.start == 3


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("actions", [2, 3])
def test_its_own_team_is_a_warm_start(actions, limits):
    options = {"policy": "scorecard", **limits}
    first = lcp_mip.solve(cases(1, actions), **options)
    again = lcp_mip.solve(cases(1, actions), formulation="flow", warm_start=first.team, **options)
    assert again.value == pytest.approx(first.value)


def test_a_models_legend_says_what_its_labels_stand_for(tmp_path):
    flow = lcp_mip.flow_model(cases(4, 3), policy="scorecard", max_ai_share={"1": 0.2})
    flow.write(tmp_path / "model.lp")
    assert "action2: the highest total among '0', '2'" in (tmp_path / "model.lp").read_text()


def test_no_model_is_built_on_points_that_ctrl_c_cut_short(monkeypatch):
    monkeypatch.setattr(Clock, "report", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        lcp_mip.flow_model(cases(4), policy="scorecard")


def test_a_checkpoint_resumes_only_with_the_seed_of_its_points(tmp_path):
    options = {"policy": "scorecard", "checkpoint": tmp_path / "run.json"}
    assert lcp_mip.solve(cases(1), **options).team == lcp_mip.solve(cases(1), **options).team
    with pytest.raises(lcp_mip.InputError, match="other options"):
        lcp_mip.solve(cases(1), seed=1, **options)


def test_a_given_policy_keeps_its_cut_off():
    instance = lcp_mip.Instance(skilled_humans().features, skilled_humans().gamma, np.full(600, 9))
    learned = lcp_mip.solve(instance, policy="scorecard", router=None).team.policy
    given = replace(learned, test=replace(learned.test, threshold=3))
    assert lcp_mip.solve(instance, policy=Candidates([given])).team.policy == given


def test_the_ends_of_a_frontier_get_points_for_their_own_cases():
    instance, budgets = reversing(1500)[0], [0, 1]
    found = lcp_mip.frontier(instance, policy="scorecard", budgets=budgets, heldout=False)
    for budget, point in zip(budgets, found.points, strict=True):
        alone = lcp_mip.solve(instance, policy="scorecard", max_deferral=budget)
        assert point.result.value >= alone.value - 1e-9


def test_a_grid_passes_no_cut_of_its_points_to_another_solve():
    options = SolveOptions(policy="scorecard", router="tree:2")
    effort = Effort(every=1e-9, bins=1e-2, moves=False)
    instance = skilled_humans()
    other = lcp_mip.Instance(instance.features, instance.gamma[:, ::-1], instance.human)
    _, grid = solve_on(None, instance, options, Clock(), effort)
    assert {type(cut.test(0)) for side in grid.finer for cut in side} == {AtMost}
    assert solve_on(grid, other, options, Clock(), effort)[0].status == "optimal"


def test_a_given_router_cannot_read_other_points_than_the_policy():
    instance = skilled_humans()
    card = lcp_mip.solve(instance, policy="scorecard:1", router=None).team.scorecards["policy"]
    edited = replace(card, start=(0, 99))
    router = Candidates([Split(LeadAtMost(edited, None, 3), Leaf(0), Leaf(AI))])
    with pytest.raises(lcp_mip.InputError, match="two different scorecards"):
        lcp_mip.solve(instance, policy="scorecard", router=router)


def test_a_scorecard_router_is_compared_with_a_scorecard_alone():
    found = lcp_mip.compare(cases(1), router="scorecard", heldout=False)
    alone = lcp_mip.solve(cases(1), policy="scorecard", router=None)
    assert found.methods["dr-ai"].value == pytest.approx(alone.value)


def test_a_router_finds_the_few_cases_on_which_the_ai_beats_strong_humans():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 8))
        effect, edge = X[:, :4].sum(axis=1) / 2, 0.9 + 0.4 * X[:, 4:].sum(axis=1)
        gamma = np.outer(effect, [-1, 1]) + rng.normal(0, 0.5, (2000, 2))
        instance = lcp_mip.Instance(X, gamma, np.abs(effect) + edge + rng.normal(0, 0.5, 2000))
        route, action = lcp_mip.solve(instance, policy="scorecard").team.decide(instance)
        assert (action == (effect > 0))[route < 0].mean() > 0.9
        assert ((route < 0) == (edge < 0)).mean() > 0.95
