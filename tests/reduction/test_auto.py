"""`--max-bins auto`."""

import numpy as np
import pytest

import lcp_mip
from lcp_mip.core.classes import Candidates, Trees
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import Split
from lcp_mip.reduction import auto, grids
from lcp_mip.reduction.setup import Setup
from lcp_mip.solvers.search.costs import Costs
from tests.reduction.efforts import limit_work, noise, stepped

CAPS = {"policy": "tree:1", "max_ai_share": {"0": 0.2, "1": 0.25}}


def grid_of(instance, **options):
    grid = auto.first_grid(Setup.of(instance, SolveOptions(**options)), grids.ONE_SOLVE)
    return grid.bins, len(grid.features)


def in_two_steps(instance, router="tree:1", **options):
    policy = lcp_mip.solve(instance, router=None, **options).team.policy
    return lcp_mip.solve(instance, router=router, **options | {"policy": [policy]})


def test_a_small_instance_gets_every_threshold():
    instance = noise(100, 3)
    found, every = lcp_mip.solve(instance), lcp_mip.solve(instance, max_bins="all")
    assert (found.max_bins, found.team, found.finer_thresholds) == ("all", every.team, 0)


@pytest.mark.parametrize(
    ("shape", "options", "grid"),
    [
        ((3000, 30), {}, (None, 30)),
        ((5000, 40), {}, (32, 40)),
        ((500, 1000), {}, (4, 358)),
        ((5000, 40), {"router": None}, (None, 40)),
        ((5000, 20), {"policy": "tree:3"}, (8, 20)),
        ((5000, 20), {"min_leaf": 50}, (80, 20)),  # unless a rehearsal shows no flat scores
        ((5000, 20), {"min_leaf": 500}, (80, 20)),
        ((3000, 10), {"router": "tree:2"}, (16, 10)),
        ((3000, 15), {"router": "tree:3"}, (4, 15)),
        ((5000, 30), {"router": None, "policy": "tree:6"}, (4, 11)),
        ((5000, 10), {"max_ai_share": {"0": 0.1}}, (96, 10)),
        ((3000, 25), {"router": "linear:3", "policy": "linear:3"}, (64, 6)),
    ],
)
def test_the_grids_of_users_stay_as_they_are(shape, options, grid):
    """Whoever changes one of these changes users' teams, and must say so in the changelog."""
    assert grid_of(noise(*shape), **options) == grid


def test_a_signal_affords_thresholds_that_noise_does_not(monkeypatch):
    limit_work(monkeypatch, 0.1)
    assert lcp_mip.solve(stepped(1500, 8, deviation=0.3)).max_bins == "all"
    assert lcp_mip.solve(noise(1500, 8)).max_bins != "all"


def test_under_a_leaf_size_flat_scores_get_bins_that_noise_does_not():
    """Where one action is plainly best, no cut rules out another."""
    rng = np.random.default_rng(0)
    X, gamma = rng.random((2000, 2)), rng.normal(size=(2000, 2))
    options = {"router": None, "policy": "tree:3", "min_leaf": 30}
    assert lcp_mip.solve(lcp_mip.Instance(X, gamma, gamma[:, 0]), **options).max_bins == "all"
    flat = lcp_mip.solve(lcp_mip.Instance(X, gamma + np.array([0, 3]), gamma[:, 0]), **options)
    assert (flat.status, flat.max_bins, flat.team.policy.label) == ("optimal", 256, 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"min_leaf": 40}, {"max_deferral": 0.15}])
def test_coarse_bins_and_moves_keep_the_gain_of_every_threshold(monkeypatch, seed, options):
    instance = stepped(1000, 5, seed, deviation=0.5)
    every = lcp_mip.solve(instance, max_bins="all", **options).value
    limit_work(monkeypatch, 0.002)
    result = lcp_mip.solve(instance, **options)
    binned = lcp_mip.solve(instance, max_bins=result.max_bins, **options).value
    staff = result.human_value
    assert result.status == "optimal" and result.finer_thresholds
    assert binned - staff < 0.99 * (every - staff) < result.value - staff <= every - staff + 1e-12


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "classes",
    [
        {},
        {"router": "tree:2"},
        {"router": "tree:3", "policy": "tree:3"},
        {"router": "linear:2", "policy": "linear:2"},
    ],
)
def test_the_team_is_never_below_the_two_step_team(monkeypatch, seed, classes):
    limit_work(monkeypatch, 0.02)
    instance = noise(400, 12, seed)
    result = lcp_mip.solve(instance, **classes)
    assert result.max_bins != "all" or result.features
    assert result.value >= in_two_steps(instance, **classes).value - 1e-12


def test_neither_threads_nor_the_engines_costs_change_the_team(monkeypatch):
    limit_work(monkeypatch, 0.02)
    instance = noise(600, 10)
    one, two = (lcp_mip.solve(instance, threads=count) for count in (1, 2))
    method = Costs.method
    monkeypatch.setattr(Costs, "method", lambda *given: (method(*given)[0], 1e3))
    retuned = lcp_mip.solve(instance)
    assert one.max_bins == two.max_bins == retuned.max_bins != "all"
    assert one.team == two.team == retuned.team


@pytest.mark.parametrize("seed", range(3))
def test_compare_gives_its_exact_methods_one_set_of_thresholds(monkeypatch, seed):
    limit_work(monkeypatch, 0.02)
    attempts = attempts_of(monkeypatch)
    methods = lcp_mip.compare(noise(500, 8, seed), router="tree:2", heldout=False).methods
    setups = [each.variant for each in attempts]
    trees = [setup for setup in setups if isinstance(setup.coding.classes[1], Trees | Candidates)]
    joint, two_step, alone = (methods[name] for name in ("hai-dr", "ptc-dr", "dr-ai"))
    codes = trees[-3].problem.policy.codes
    assert trees[-3].grid.bins
    np.testing.assert_array_equal(trees[-2].problem.policy.codes, codes)
    np.testing.assert_array_equal(trees[-1].problem.router.codes, codes)
    assert joint.value >= two_step.value - 1e-12 >= alone.value - 2e-12


@pytest.mark.parametrize("classes", [{}, {"router": "linear:2", "policy": "linear:2"}])
def test_a_wide_table_is_narrowed_to_telling_features_that_are_named(monkeypatch, classes):
    limit_work(monkeypatch, 0.05)
    drawn = noise(400, 300)
    X = drawn.features
    instance = lcp_mip.Instance(X, drawn.gamma * 0.2 + np.c_[X.x17, X.x250], drawn.human)
    result = lcp_mip.solve(instance, **classes)
    assert {"x17", "x250"} <= set(result.features) < set(X)
    assert f"only {len(result.features)} of the 300 features" in result.notes[0]
    named = lcp_mip.Instance(X[list(result.features)], instance.gamma, instance.human)
    again = lcp_mip.solve(named, **classes, max_bins=result.max_bins)
    assert (result.status, again.features) == ("optimal", None)
    assert result.value > again.value if result.finer_thresholds else result.value == again.value


def test_two_deep_trees_are_narrowed_rather_than_refused():
    assert 3 <= grid_of(noise(500, 10), router="tree:3", policy="tree:3")[1] < 10


@pytest.mark.parametrize(("share", "mirrored"), [(0.5, False), (0.05, False), (0.5, True)])
def test_a_deep_classifier_keeps_many_features_only_if_they_repeat(share, mirrored):
    rng = np.random.default_rng(0)
    X = rng.random((1000, 100)) < share
    X = np.c_[X[:, :50], ~X[:, :50]] if mirrored else X
    instance = lcp_mip.Instance(X, np.eye(2)[rng.integers(0, 2, 1000)])
    assert (grid_of(instance, router=None, policy="tree:6")[1] == 100) == mirrored


def attempts_of(monkeypatch):
    """A list that gets every optimum that `auto` comes to."""
    attempts, optimum = [], auto.optimum

    def noted(*given, **named):
        attempts.append(optimum(*given, **named))
        return attempts[-1]

    monkeypatch.setattr(auto, "optimum", noted)
    return attempts


@pytest.mark.parametrize("formulation", ["path", "flow"])
def test_a_proof_that_outgrows_its_budget_gets_coarser_bins(monkeypatch, formulation):
    limit_work(monkeypatch, 8.0, features=1e-6)
    result, again = (
        lcp_mip.solve(noise(200, 3), **CAPS, formulation=formulation, threads=count)
        for count in (1, 2)
    )
    assert result.status == "optimal" and result.max_bins != "all"
    assert (result.max_bins, result.team) == (again.max_bins, again.team)


@pytest.mark.parametrize("policy", ["tree:1", "tree:2", "linear:1"])
@pytest.mark.parametrize("seed", range(3))
def test_coarser_bins_keep_the_best_team_of_the_finer_ones(monkeypatch, policy, seed):
    limit_work(monkeypatch, 8.0, features=1e-6)
    instance, limits = noise(200, 3, seed), CAPS | {"policy": policy}
    attempts = attempts_of(monkeypatch)
    result = lcp_mip.solve(instance, **limits)
    abandoned = [attempt.objective for attempt in attempts if attempt.abandoned]
    plain = lcp_mip.solve(instance, **limits, max_bins=result.max_bins)
    assert result.status == "optimal" and result.value >= max(*abandoned, plain.value) - 1e-12
    assert result.finer_thresholds or result.value == pytest.approx(plain.value)
    assert result.free_value >= result.value - 1e-12


def test_a_stop_on_coarser_bins_keeps_the_team_of_the_first_attempt(monkeypatch):
    instance, optimum = noise(200, 3), auto.optimum
    best, constant = (lcp_mip.solve(instance, **CAPS, time_limit=limit) for limit in (None, 0))

    def out_of_time(setup, runner, *given, **named):
        if (found := optimum(setup, runner, *given, **named)).abandoned:
            runner.clock.halt("time_limit")
        return found

    limit_work(monkeypatch, 8.0, features=1e-6)
    monkeypatch.setattr(auto, "optimum", out_of_time)
    monkeypatch.setattr("lcp_mip.reduction.budgets.optimum", out_of_time)
    result = lcp_mip.solve(instance, **CAPS)
    assert result.status == "time_limit"
    assert constant.value < result.value <= best.value <= result.bound
    found = lcp_mip.frontier(instance, budgets=[1], heldout=False, **CAPS)
    assert constant.value < found.points[0].result.value <= best.value


def test_a_stop_after_the_rehearsal_keeps_its_team_and_claims_no_proof(monkeypatch):
    instance, optimum = stepped(600, 8), auto.optimum
    every = lcp_mip.solve(instance, max_bins="all")

    def out_of_time(setup, runner, *given, **named):
        found = optimum(setup, runner, *given, **named)
        runner.clock.halt("time_limit")
        return found

    limit_work(monkeypatch, 0.005)
    monkeypatch.setattr(auto, "optimum", out_of_time)
    result = lcp_mip.solve(instance)
    assert (result.status, result.max_bins) == ("time_limit", None)
    assert isinstance(result.team.policy, Split) and result.value <= every.value <= result.bound


@pytest.mark.parametrize("router", ["tree:1", "tree:2", "linear:2"])
def test_a_limit_that_only_finer_bins_can_keep_gets_a_team(monkeypatch, router):
    limit_work(monkeypatch, 1e-3)
    instance, limits = noise(300, 4), {"router": router, "min_deferral": 0.01, "max_deferral": 0.02}
    result = lcp_mip.solve(instance, **limits)
    assert result.status == "optimal" and 0.01 <= result.deferral_rate <= 0.02
    assert "off those bins" in " ".join(str(result).split())
    assert lcp_mip.solve(instance, **limits, max_bins=result.max_bins).status == "infeasible"


def test_a_team_from_finer_bins_is_certified_among_every_threshold(monkeypatch):
    instance, limits = stepped(300, 4), {"min_deferral": 0.01, "max_deferral": 0.02}
    drawn = lcp_mip.solve(instance, **limits, certify=True)
    limit_work(monkeypatch, 1e-3)
    counted = lcp_mip.solve(instance, **limits, certify=True)
    assert counted.finer_thresholds and not drawn.finer_thresholds
    assert counted.value - counted.certified_gain > drawn.value - drawn.certified_gain


def test_limits_that_no_bins_can_keep_are_infeasible(monkeypatch):
    limit_work(monkeypatch, 1e-3)
    result = lcp_mip.solve(noise(300, 4), max_deferral=0.1, max_ai_share={"0": 0.4, "1": 0.4})
    assert result.status == "infeasible" and len(result.conflict) == 3


@pytest.mark.parametrize("policy", ["tree:1", "linear:2"])
def test_a_team_with_moved_thresholds_serves_as_a_warm_start(monkeypatch, policy):
    limit_work(monkeypatch, 1e-5, features=1.0)
    instance = stepped(300, 4)
    first = lcp_mip.solve(instance, policy=policy)
    again = lcp_mip.solve(instance, policy=policy, formulation="flow", warm_start=first.team)
    assert first.finer_thresholds and again.value >= first.value - 1e-12


@pytest.mark.parametrize(("instance", "moves"), [(stepped(3000, 4), True), (noise(3000, 4), False)])
def test_a_certified_team_moves_a_threshold_only_on_clear_evidence(monkeypatch, instance, moves):
    limit_work(monkeypatch, 1e-4, features=1.0)
    assert lcp_mip.solve(instance).finer_thresholds
    assert bool(lcp_mip.solve(instance, certify=True).finer_thresholds) == moves


def test_copies_in_a_cluster_are_no_evidence_for_a_move(monkeypatch):
    limit_work(monkeypatch, 1e-4, features=1.0)
    once, rows = noise(100, 4), np.arange(100).repeat(40)
    parts = once.features.iloc[rows].reset_index(drop=True), once.gamma[rows], once.human[rows]
    apart, clustered = lcp_mip.Instance(*parts), lcp_mip.Instance(*parts, cases={"cluster": rows})
    assert lcp_mip.solve(apart, certify=True).finer_thresholds
    assert not lcp_mip.solve(clustered, certify=True).finer_thresholds
