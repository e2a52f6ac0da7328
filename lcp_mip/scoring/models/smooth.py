"""Learners for slanted and smooth rules: a line, two lines, and a small neural network."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier, MLPRegressor

from lcp_mip.core.arrays import Floats
from lcp_mip.scoring.models.moments import ridge_by_moments
from lcp_mip.scoring.models.sample import Model, Sample, by_arm, with_arm

_PENALTIES = np.logspace(-1, 6, 8)
_MIN_OWN_SLOPES = 20  # cases of an arm
_SCALED_CASES = 100_000  # enough for a mean and a deviation
_SEARCHED_CASES = 4_000  # enough to place a split
_MIN_SIDE = 0.1  # of the cases, on each side of a split
_IDLE_SLOPE = 0.15  # the size below which a slope is shrunk towards 0


def line(sample: Sample) -> Model:
    """Ridge regression for a reward, and penalised logistic regression for a propensity."""
    standard = _standardiser(sample.X)
    if sample.reward is None:
        return _logistic(sample, standard)
    if sample.of_large_log and len(sample) >= sample.arms * sample.X.shape[1]:
        slopes, intercepts = ridge_by_moments(sample, standard, _PENALTIES, _MIN_OWN_SLOPES)
    else:
        slopes, intercepts = _ridge(sample, sample.reward, standard)
    return lambda X: standard(X) @ slopes.T + intercepts


def two_lines(sample: Sample) -> Model:
    """A line on each side of the split across which one line's slopes differ most.

    This is one step of model-based partitioning. It finds a slanted rule that holds in one region.
    """
    few = sample.thinned(_SEARCHED_CASES)
    whole = line(few)
    column, threshold = _least_stable_split(few, few.residuals(whole))
    left = sample.X[:, column] <= threshold
    learn = rule_with_lapses if sample.reward is None and sample.arms == 2 else line
    if not np.bincount(2 * sample.arm + left, minlength=2 * sample.arms).all():
        return whole
    low, high = learn(sample.take(left)), learn(sample.take(~left))
    return lambda X: np.where(X[:, [column]] <= threshold, low(X), high(X))


def rule_with_lapses(sample: Sample) -> Model:
    """A logistic curve between two rates, for people who follow a rule but not always.

    Plain logistic regression must flatten its slope to allow for the lapses, and so blurs the
    rule's edge. For two arms only.
    """
    standard = _standardiser(sample.X)
    Z = np.column_stack([np.ones(len(sample)), standard(sample.X)])
    weight = np.ones(len(sample)) if sample.weight is None else sample.weight
    columns = Z.shape[1] - 1

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        low, high, slopes = parameters[0], parameters[1], parameters[2:]
        curve = expit(Z @ slopes)
        chance = low + (high - low) * curve
        taken = np.where(sample.arm, chance, 1 - chance)
        pull = weight * (1 - 2 * sample.arm) / taken
        gradient = np.r_[pull @ (1 - curve), pull @ curve, (pull * curve * (1 - curve)) @ Z]
        gradient[2:] *= high - low
        # Heavy tails shrink idle slopes towards 0 and leave a sharp rule's slopes free.
        size = _IDLE_SLOPE**2 + slopes[1:] ** 2
        gradient[3:] += slopes[1:] / size
        return np.log(size).sum() / 2 - weight @ np.log(taken), gradient

    start = np.r_[0.02, 0.98, 0.0, 4 * (sample.arm - sample.arm.mean()) @ Z[:, 1:] / len(Z)]
    bounds = [(1e-3, 0.4), (0.6, 1 - 1e-3), *[(None, None)] * (1 + columns)]
    fitted = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 80}).x

    def predict(X: Floats) -> Floats:
        chance = fitted[0] + (fitted[1] - fitted[0]) * expit(fitted[2] + standard(X) @ fitted[3:])
        return np.column_stack([1 - chance, chance])

    return predict


def network(sample: Sample) -> Model:
    """One hidden layer, penalised heavily and stopped after few steps."""
    standard = _standardiser(sample.X)

    def inputs(X: Floats) -> Any:
        return standard(X).astype(np.float32)

    shape = {"hidden_layer_sizes": (12,), "solver": "lbfgs", "max_iter": 50}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if sample.reward is None:
            classifier = MLPClassifier(alpha=8, random_state=sample.seed, **shape)
            classifier.fit(inputs(sample.X), sample.arm, sample.weight)
            return lambda X: classifier.predict_proba(inputs(X))
        regressor = MLPRegressor(alpha=15, random_state=sample.seed, **shape)
        Z = with_arm(inputs(sample.X), sample.arm, sample.arms)
        regressor.fit(Z, sample.reward.astype(np.float32), sample.weight)
    return lambda X: by_arm(regressor, sample.arms)(inputs(X))


def _standardiser(X: Floats) -> Model:
    """Standard units, capped so that one wild value cannot carry a linear model away."""
    if len(X) > _SCALED_CASES:
        X = X[np.random.default_rng(0).integers(len(X), size=_SCALED_CASES)]
    centre, spread = X.mean(axis=0), X.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(X, axis=0) > 0)

    def standard(X: Floats) -> Floats:
        Z = X - centre
        Z *= scale
        return np.clip(Z, -5, 5, out=Z)

    return standard


def _logistic(sample: Sample, standard: Model) -> Model:
    # The penalty is a prior under which all columns together move the log odds by about 2. It is
    # set through the columns' scale, because scikit-learn's versions name it differently.
    scale = 2 / np.sqrt(sample.X.shape[1])
    model = LogisticRegression(max_iter=500)
    Z = standard(sample.X)
    model.fit(np.multiply(Z, scale, out=Z), sample.arm, sample_weight=sample.weight)
    return lambda X: model.predict_proba(scale * standard(X))


def _ridge(sample: Sample, reward: Floats, standard: Model) -> tuple[Floats, Floats]:
    """Slopes shared by the arms, then each arm's own departure from them, shrunk separately."""
    Z = standard(sample.X)
    own = [sample.arm == a for a in range(sample.arms)]
    weight = np.ones(len(Z)) if sample.weight is None else sample.weight
    means = np.array([np.average(Z[rows], axis=0, weights=weight[rows]) for rows in own])
    levels = np.array([np.average(reward[rows], weights=weight[rows]) for rows in own])
    Z -= means[sample.arm]
    rest = reward - levels[sample.arm]

    def slopes(rows: Any, target: Floats) -> Floats:
        if len(target[rows]) < _MIN_OWN_SLOPES:
            return np.zeros(Z.shape[1])
        weights = None if sample.weight is None else weight[rows]
        return RidgeCV(_PENALTIES, fit_intercept=False).fit(Z[rows], target[rows], weights).coef_

    shared = slopes(slice(None), rest)
    rest = rest - Z @ shared
    slope = np.array([shared + slopes(rows, rest) for rows in own])
    return slope, levels - (means * slope).sum(axis=1)


def _least_stable_split(sample: Sample, residuals: Floats) -> tuple[int, float]:
    """The column and threshold below which the loss's gradient sums furthest from zero."""
    count = len(sample)
    Z = np.column_stack([np.ones(count), _standardiser(sample.X)(sample.X)])
    gradients = (residuals[:, :, None] * Z[:, None, :]).reshape(count, -1).astype(np.float32)
    gradients -= gradients.mean(axis=0)
    below = np.arange(1, count) / count
    scale = (np.minimum(below, 1 - below) >= _MIN_SIDE) / (below * (1 - below))
    best = (0.0, 0, np.inf)
    for column, values in enumerate(sample.X.T):
        order = np.argsort(values)
        sums = gradients[order[:-1]].cumsum(axis=0)
        drift = np.einsum("ij,ij->i", sums, sums) * scale * (np.diff(values[order]) > 0)
        if drift.max() > best[0]:
            best = drift.max(), column, values[order[drift.argmax()]]
    return best[1:]
