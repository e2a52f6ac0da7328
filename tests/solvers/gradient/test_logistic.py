from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, polish, solve
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import Leaf
from lcp_mip.core.team import Team
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.paper.stylized import stylized_population
from lcp_mip.solvers.gradient.logistic import fit_logistic

LOGISTIC = SolveOptions(policy="logistic")


def value(instance, options=LOGISTIC, clock=None, ridge=0.0):
    team = Team.on(
        instance, *fit_logistic(instance, replace(options, ridge=ridge), clock or Clock())
    )
    return assess(decisions_on(team, instance), instance, options.conditions).value


def noisy(seed, actions=2, cases=150):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(cases, 3)) * [1, 1e4, 1e-3] + [0, 5e4, 0], columns=[*"abc"])
    gamma = rng.normal(size=(cases, actions)) + np.outer(X["a"] + 1e3 * X["c"], range(actions))
    X["kind"] = rng.choice(["p", "q", "r", None], cases)
    X.loc[rng.random(cases) < 0.1, "b"] = np.nan
    return Instance(X, gamma, rng.normal(0.5, 1, cases), weight=rng.uniform(0.5, 2, cases))


def test_joint_training_escapes_the_best_ai_alone():
    instance = stylized_population(300, 0).truth()
    x = instance.features["x"]
    joint = np.select([x < -1, x < 0], [10, 0], 12).mean()
    assert value(instance) == pytest.approx(joint)


def test_slanted_boundaries_among_three_actions_and_two_humans_are_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    action = (X[:, :2] @ [[1, -1, 0], [1, 1, -1]]).argmax(axis=1)
    route = (X[:, 2:] @ [[1, -1, 0], [1, 1, -1]]).argmax(axis=1)
    gamma = np.eye(3)[action] * (route == 0)[:, None]
    assert value(Instance(X, gamma, np.eye(3)[route][:, 1:])) > 0.98


def test_the_units_of_rewards_do_not_matter():
    instance = stylized_population(200, 1).truth()
    scaled = Instance(instance.features, 1e-6 * instance.gamma + 1, 1e-6 * instance.human + 1)
    assert (value(scaled) - 1) * 1e6 == pytest.approx(value(instance))


def test_costs_and_weights_count():
    X, gamma = np.zeros(2), [[1, 0], [0, 1]]
    instance = Instance(X, gamma, [0.9, 0.9], weight=[1, 3])
    assert fit_logistic(instance, LOGISTIC, Clock())[0] == Leaf(0)
    assert value(instance, SolveOptions(policy="logistic", cost=0.2)) == 0.75


def test_a_stopped_run_returns_the_best_constant_team():
    instance, clock = noisy(0), Clock()
    clock.halt("interrupted")
    constants = instance.weight @ np.hstack([instance.gamma, instance.human])
    assert value(instance, clock=clock) == pytest.approx(constants.max() / instance.weight.sum())


def test_a_stop_midway_keeps_the_best_so_far_and_does_no_more():
    reports = []

    def listen(progress):
        reports.append(progress)
        if len(reports) == 3:
            clock.halt("time_limit")

    clock, instance = Clock(listener=listen), stylized_population(200, 0).truth()
    assert value(instance, clock=clock) > instance.gamma.mean(axis=0).max() + 2
    assert len(reports) == 3


def test_a_ridge_generalises_better_among_many_useless_features():
    X = np.random.default_rng(0).normal(size=(2200, 30))
    effect = np.column_stack([0 * X[:, 0], X[:, 0]])
    noise = np.random.default_rng(1).normal(0, 2, (200, 2))
    train, test = Instance(X[:200], effect[:200] + noise), Instance(X[200:], effect[200:])
    options = SolveOptions(policy="logistic", router=None)
    sharp, smooth = (
        Team.on(train, *fit_logistic(train, replace(options, ridge=ridge), Clock()))
        for ridge in (0, 0.01)
    )

    def on(team, instance):
        return assess(decisions_on(team, instance), instance, options.conditions).value

    assert on(sharp, train) > on(smooth, train)
    assert on(sharp, test) < on(smooth, test)


def test_solve_claims_no_proof_and_repeats_itself():
    first, second = (solve(noisy(0, actions=3, cases=60), policy="logistic") for _ in range(2))
    assert (first.status, first.bound) == ("heuristic", None)
    assert first.team == second.team


@pytest.mark.parametrize("seed", range(6))
def test_the_polished_team_is_never_worse_in_sample(seed):
    instance = noisy(seed, actions=2 + seed // 3)
    router = "logistic" if seed % 3 else None
    gradient = solve(instance, policy="logistic", router=router, cost=0.1)
    polished = polish(instance, gradient.team, max_bins=(2, "all")[seed % 2])
    assert polished.status == "optimal"
    assert polished.team.conditions.cost == 0.1
    assert (polished.team.router is None) == (router is None)
    assert polished.value >= gradient.value - 1e-12
    assert polished.bound == pytest.approx(polished.value)


def test_polishing_can_add_a_budget_and_takes_only_linear_classes():
    instance = noisy(0, actions=3)
    team = solve(instance, policy="logistic").team
    assert polish(instance, team, max_deferral=0.1, max_bins=8).deferral_rate <= 0.1
    with pytest.raises(InputError, match="only a linear class"):
        polish(instance, team, policy="tree:2")
