import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

from lcp_mip.solvers.gradient.objective import Objective, log_likelihood


def random_objective(actions, humans, cases=30):
    rng = np.random.default_rng([actions, humans])
    inputs = np.vstack([rng.normal(size=(3, cases)), np.ones(cases)])
    objective = Objective(
        inputs, rng.normal(size=(actions, cases)), rng.normal(size=(humans, cases))
    )
    return objective, rng.normal(size=objective.shape)


def assert_gradient(function, weights):
    numeric = approx_fprime(weights.ravel(), lambda w: function(w.reshape(weights.shape))[0], 1e-7)
    assert function(weights)[1].ravel() == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("humans", [0, 1, 3])
@pytest.mark.parametrize("actions", [2, 4])
def test_the_team_gradient_is_the_numerical_one(actions, humans):
    objective, weights = random_objective(actions, humans)
    assert_gradient(objective.soft, weights)


def test_the_classifier_gradient_is_the_numerical_one():
    objective, weights = random_objective(3, 0)
    assert_gradient(lambda w: log_likelihood(w, objective.inputs, abs(objective.ai)), weights)


def test_the_soft_value_is_equation_6():
    objective, weights = random_objective(3, 1)
    total = 0.0
    for x, gamma, (human,) in zip(
        objective.inputs.T, objective.ai.T, objective.human.T, strict=True
    ):
        defer, policy = expit(weights[0] @ x), softmax([0, *weights[1:] @ x])
        total += defer * human + (1 - defer) * policy @ gamma
    assert objective.soft(weights)[0] == pytest.approx(total)


def test_huge_weights_give_the_hard_value_without_overflow():
    objective, weights = random_objective(3, 2)
    assert objective.soft(1e9 * weights)[0] == pytest.approx(objective.hard(weights))
