"""`monotone=` through the front doors: other classes, other ways to run, and its refusals."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.errors import InternalError
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.rules import OPEN, AtMost, Equals, IsMissing, Leaf, Split, labels_of
from lcp_mip.points.signs import Signs
from lcp_mip.reduction import grids
from lcp_mip.reduction.gate import in_order
from lcp_mip.solvers.problem import Problem
from tests import oracle
from tests.solvers.catalogue import SEEDS, check_result, draw, instance_of, solve
from tests.solvers.test_monotone import (
    ONE,
    RIVALS,
    TWO,
    assert_monotone,
    combinations,
    is_monotone,
    opposed,
)


def wavy(seed=0, cases=600, actions=2):
    """Action 1 gains with x0 only in part, and where x1 is high."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x0": rng.integers(0, 25, cases), "x1": rng.integers(0, 12, cases)}) * 1.0
    X["x2"] = rng.choice(["a", "b", "c"], cases)
    gamma = rng.normal(size=(cases, actions))
    gamma[:, 1] += 2 * np.sin(X.x0 / 5 - 1) + 0.4 * (X.x1 - 6) + 1.5 * (X.x2 == "a") - 1
    gamma[:, -1] += 0.1 * (X.x0 - 12) * (actions > 2)
    X.loc[::9, "x1"] = np.nan
    return lcp_mip.Instance(X, gamma, rng.normal(size=cases) + (X.x2 == "b"))


def assert_kept(result, instance, monotone=TWO):
    assert_monotone(result.team, instance.features.astype({"x2": object}), monotone)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [{}, {"max_ai_share": {"1": 0.2}}, {"min_leaf": 3}])
def test_a_linear_policy_is_the_best_whose_weights_have_the_signs(seed, options):
    data = opposed(draw(seed, "real real real", 14, 2 + seed % 2), seed)
    X, everyone, labels = data.X.to_numpy(), 2**14 - 1, range(data.gamma.shape[1])
    rules = [((everyone, label),) for label in labels]
    for weights in np.ndindex(5, 5, 5):
        if np.count_nonzero(weights := np.array(weights) - 2) not in (1, 2):
            continue
        rising, falling = weights[0] > 0 or weights[1] < 0, weights[0] < 0 or weights[1] > 0
        for low in oracle.threshold_splits(X / X.std(axis=0) @ weights):
            rules += [
                ((low, below), (everyone ^ low, above))
                for below in labels
                for above in labels
                if not (rising and below == 1) and not (falling and above == 1)
            ]
    result = solve("path", data, "tree:1", "linear:2", monotone=TWO, **options)
    best = oracle.optimum(data, "tree:1", list(set(rules)), **options)
    check_result(result, best, data, "tree:1", "linear:2", **options)
    assert_monotone(result.team, data.X, TWO)


@pytest.mark.parametrize("actions", [2, 3])
@pytest.mark.parametrize("options", [{}, {"max_ai_share": {"1": 0.1}}, {"router": "tree:1"}])
def test_a_scorecard_is_monotone(actions, options):
    instance = wavy(actions=actions)
    options = {"policy": "scorecard", "threads": 1, **options}
    result = lcp_mip.solve(instance, monotone=TWO, **options)
    assert result.status == "optimal" and result.free_value is None
    assert_kept(result, instance)


@pytest.mark.parametrize("actions", [2, 3])
def test_a_scorecard_keeps_the_lines_that_may_stay(actions):
    instance, options = wavy(actions=actions), {"policy": "scorecard", "router": None, "threads": 1}
    free, kept = (lcp_mip.solve(instance, monotone=own, **options) for own in (None, TWO))
    assert not Monotone.of(TWO, instance).allows(free.team.policy)
    assert_kept(kept, instance)
    assert {"x0", "x2"} <= {reader.feature for reader in kept.team.scorecards["policy"].readers()}


def test_slopes_move_to_the_nearest_that_keep_their_signs():
    from scipy.optimize import minimize

    rng = np.random.default_rng(0)
    for highest, lowest in [({0}, set()), ({1}, {3}), ({0, 2}, {1}), ({2}, {2}), (set(), {0})]:
        pairs = [(a, b) for a in highest for b in range(4)]
        pairs += [(a, b) for b in lowest for a in range(4)]
        rows = np.array([np.eye(4)[a] - np.eye(4)[b] for a, b in pairs if a != b])
        for slopes in rng.normal(size=(5, 1, 4)):
            kept = Signs.of([(highest, lowest)], 4).nearest(slopes)[0]
            least = minimize(
                lambda x, target: np.square(x - target).sum(),
                np.zeros(4),
                args=(slopes,),
                constraints={"type": "ineq", "fun": rows.dot},
            )
            assert (rows @ kept >= 0).all()
            assert np.square(kept - slopes).sum() == pytest.approx(least.fun, abs=1e-5)


def test_the_check_agrees_with_trying_every_case():
    rng, instance = np.random.default_rng(0), wavy()
    numbers = [0.5, 1.5, 2.5, 3.5, np.nan]
    values = {"x0": numbers, "x1": numbers, "x2": ["a", "b", "new", None]}
    grid, monotone = combinations(values)[0], Monotone.of(TWO, instance)
    tests = [IsMissing(name) for name in values]
    for missing in (False, True):
        tests += [AtMost(name, t, missing) for name in ("x0", "x1") for t in (1.0, 2.0, 3.0)]
        tests += [Equals("x2", level, missing) for level in "ab"]

    def tree(depth):
        if not depth:
            return Leaf(int(rng.integers(2)))
        return Split(tests[rng.integers(len(tests))], tree(depth - 1), tree(rng.integers(depth)))

    trees = [tree(3) for _ in range(300)]
    truth = is_monotone(np.array([labels_of(own, grid, len(grid)) for own in trees]), values, TWO)
    assert [monotone.allows(own) for own in trees] == truth.tolist() and 50 < truth.sum() < 250


def test_a_policy_that_is_not_monotone_is_never_returned(monkeypatch):
    monkeypatch.setattr(Problem, "order", None)
    with pytest.raises(InternalError, match="breaks --monotone 1=\\+x0,-x1"):
        lcp_mip.solve(wavy(), monotone=TWO, max_bins=8)


@pytest.mark.parametrize("seed", SEEDS)
def test_moved_thresholds_and_sets_of_levels_stay_monotone(seed, monkeypatch):
    monkeypatch.setattr(grids, "ONE_SOLVE", grids.Effort(every=1e-4, bins=1e-4))
    instance = wavy(seed)
    result = lcp_mip.solve(instance, monotone=TWO, levels="groups", threads=1)
    assert result.max_bins != "all" and result.free_value > result.value
    assert_kept(result, instance)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("actions", "monotone", "options"),
    [
        (2, TWO, {}),
        (3, RIVALS, {"leaf_penalty": 0.002}),
        (2, ONE, {"min_leaf": 12}),
        (3, TWO, {"min_leaf": 12}),
        (2, TWO, {"max_ai_share": {"1": 0.2}}),
    ],
)
def test_both_engines_agree_where_roots_are_skipped(seed, actions, monotone, options, steer):
    data, found = opposed(draw(seed, "real real? real text", 150, actions), seed), []
    for engine in ("tables", "scans"):
        steer(engine=engine, share_bounds=True)
        found.append(solve("path", data, "tree:1", "tree:2", monotone=monotone, **options))
    assert found[0].objective == pytest.approx(found[1].objective, abs=1e-12)


@pytest.mark.parametrize(("sign", "gated"), [(1, True), (-1, False)])
def test_the_gate_keeps_only_the_habits_that_keep_the_order(sign, gated):
    """Humans always took action 0 where x0 is low, and the scores ask for 1."""
    X = pd.DataFrame({"x0": np.arange(200) // 10})
    low = X.x0 < 8
    cases = pd.DataFrame({"action": np.where(low, 0, np.arange(200) % 2), "unsupported:1": low})
    instance = lcp_mip.Instance(X, np.tile([0.0, 1.0], (200, 1)), cases=cases)
    team = lcp_mip.solve(instance, router=None, monotone={"1": {"x0": sign}}).team
    assert (team.gate is not None) == gated
    assert (sign * np.diff(team.decide(instance).action) >= 0).all()


def test_opening_one_leaf_of_the_gate_can_open_another():
    monotone = Monotone.of(ONE, wavy())
    high = Split(AtMost("x0", 9.0), Leaf(0), Leaf(1))
    assert in_order(Split(AtMost("x0", 3.0), Leaf(1), high), monotone) == Split(
        AtMost("x0", 3.0), Leaf(OPEN), Split(high.test, Leaf(OPEN), Leaf(1))
    )


def test_a_warm_start_counts_only_if_it_is_monotone():
    instance = wavy()
    free = lcp_mip.solve(instance).team
    best = lcp_mip.solve(instance, monotone=TWO)
    assert lcp_mip.solve(instance, monotone=TWO, warm_start=free).value == best.value
    started = lcp_mip.solve(instance, monotone=TWO, warm_start=best.team, time_limit=0)
    assert started.value == best.value


def test_a_warm_starts_threshold_is_not_taken_for_one_that_parts_the_cases_alike():
    X = combinations({"x0": [0.0, 1.0], "x1": [0.0, 1.0, 2.0]})[0]
    gain = np.array([1.0, -1, -1, 1, 1, -1])
    instance = lcp_mip.Instance(X, np.column_stack([0 * gain, gain]))
    team = lcp_mip.solve(instance, router=None).team
    start = replace(team, policy=Split(AtMost("x1", 0.9, True), Leaf(1), Leaf(0)))
    result = lcp_mip.solve(instance, router=None, monotone=ONE, warm_start=start)
    assert result.value == 0.5
    assert_monotone(result.team, X, ONE)


def test_a_checkpoint_resumes_and_belongs_to_its_trends(tmp_path):
    instance, options = wavy(), {"checkpoint": tmp_path / "run.json", "threads": 1}
    first = lcp_mip.solve(instance, monotone=TWO, **options)
    assert lcp_mip.solve(instance, monotone=TWO, **options).team == first.team
    with pytest.raises(lcp_mip.InputError, match="other options"):
        lcp_mip.solve(instance, monotone=ONE, **options)


def test_a_conflict_names_it():
    X = pd.DataFrame({"x0": [0.0, 0, 1, 1]})
    instance = lcp_mip.Instance(X, np.zeros((4, 2)))
    low = lcp_mip.Share("low", ai=np.outer(1 - 2 * X.x0, [0, 1]), at_least=0.25)
    result = lcp_mip.solve(instance, router=None, monotone=ONE, constraints=[low])
    assert result.conflict == ("--monotone 1=+x0", "low")


def test_fit_frontier_and_polish_keep_it():
    instance, options = wavy(), {"monotone": TWO, "threads": 1}
    assert_kept(lcp_mip.fit(instance, **options).result, instance)
    for point in lcp_mip.frontier(instance, budgets=[0.1, 0.5], heldout=False, **options).points:
        assert_kept(point.result, instance)
    gradient = lcp_mip.solve(instance, policy="logistic").team
    assert_kept(lcp_mip.polish(instance, gradient, **options), instance)


def test_of_given_policies_only_the_monotone_ones_compete():
    instance = wavy()
    free = lcp_mip.solve(instance, router=None).team.policy
    assert lcp_mip.solve(instance, policy=[free, Leaf(0)], monotone=TWO).team.policy == Leaf(0)
    with pytest.raises(lcp_mip.InputError, match="1 candidate rule"):
        lcp_mip.solve(instance, policy=[free], monotone=TWO)


def test_the_command_saves_it_and_says_what_it_costs(cli):
    lcp_mip.write_instance(wavy(), "cases.csv")
    output = cli("solve", "cases.csv", "--monotone", "1=+x0, -x1", "-o", "team.json").stdout
    assert "--monotone 1=+x0,-x1" in output and "The constraints cost 0." in output
    saved = json.loads(Path("team.json").read_text())
    assert (saved["version"], saved["terms"]["monotone"]) == (3, TWO)
    assert lcp_mip.load_team("team.json").conditions.monotone == TWO


def test_the_team_says_what_it_promises_and_what_its_router_does_not():
    team = lcp_mip.solve(instance_of(draw(0, "real", 40)), monotone=ONE).team
    text = " ".join(str(team).split())
    assert "a higher x0 never takes it away from action 1. But the router reads x0" in text
    assert "router reads" not in str(replace(team, router=None))
    assert "monotone" not in str(replace(team, edited=True))


def test_alternatives_and_comparisons_keep_it():
    instance, options = wavy(), {"monotone": TWO, "max_bins": 8, "threads": 1}
    alternatives = lcp_mip.solve(instance, alternatives=True, **options).alternatives
    comparison = lcp_mip.compare(instance, heldout=False, **options)
    bound = [comparison.methods[name] for name in ("hai-dr-scorecard", "hai-dr-polished", "ptc-dr")]
    for found in (*alternatives.values(), *bound):
        assert_kept(found, instance)
    assert alternatives and any("does not bind hai-dr-gradient" in n for n in comparison.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"7": {"x0": 1}}}, "no action '7'"),
        ({"monotone": {"1": {"x9": 1}}}, "no feature 'x9'"),
        ({"monotone": {"1": {"x2": 1}}}, "'x2' is text"),
        ({"monotone": {"1": {"x0": 2}}}, "must be 1 or -1"),
        ({"monotone": {"1": "x0"}}, "needs a sign"),
        ({"monotone": {"1": "+x0,-x0"}}, "twice"),
        ({"monotone": {"1": {}}}, "needs its columns"),
        ({"monotone": {"x0": 1}}, "needs its columns"),
        ({"policy": "logistic"}, "--policy logistic"),
        ({"policy": "column:x2"}, "--policy column:x2"),
        ({"policy": "tree:4"}, "too deep"),
        ({"router": "tree:3"}, "--router tree:2"),
        ({"formulation": "flow"}, "flow model"),
    ],
)
def test_what_cannot_be_kept_is_refused(options, message):
    with pytest.raises(lcp_mip.InputError, match=message):
        lcp_mip.solve(wavy(), **{"monotone": ONE, **options})


def test_the_flow_model_refuses_it():
    with pytest.raises(lcp_mip.InputError, match="flow model"):
        lcp_mip.flow_model(wavy(), monotone=ONE)
