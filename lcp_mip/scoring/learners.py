"""The reward model and the propensity model, each fitted on one training sample.

An arm is whatever was chosen for a case: an action, or a person. A fitted model is a function from
a design matrix to a (cases, arms) array.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils.validation import has_fit_parameter

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.scoring.folds import fold_numbers

Model = Callable[[Floats], Floats]

_MIN_BOOSTED = 100  # fewer cases cannot spare a validation set
_MIN_OWN_SLOPES = 20
_PENALTIES = np.logspace(-1, 6, 8)
_BLENDS = np.linspace(0, 1, 5)
_BLEND_CASES = 5_000  # enough to choose among them
_CASES_PER_SLOPE, _HELPED_CASES = 100, 20_000
_SCALED_CASES = 100_000  # enough for a mean and a deviation
_MAX_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Sample:
    """Training cases, among which every arm occurs. `weight` is None where all weigh the same."""

    X: Floats
    arm: Positions
    arms: int
    reward: Floats
    weight: Floats | None
    clusters: Positions | None
    seed: int

    def take(self, rows: Any) -> "Sample":
        weight = None if self.weight is None else self.weight[rows] / self.weight[rows].mean()
        clusters = None if self.clusters is None else self.clusters[rows]
        X, arm, reward = self.X[rows], self.arm[rows], self.reward[rows]
        return Sample(X, arm, self.arms, reward, weight, clusters, self.seed)

    @cached_property
    def parts(self) -> "tuple[Sample, Sample] | None":
        """Four fifths to boost on and one to validate on, if both can hold every arm."""
        held = fold_numbers(self.arm, self.clusters, 5, self.seed) == 0
        counts = np.bincount(2 * self.arm + held, minlength=2 * self.arms)
        if len(held) < _MIN_BOOSTED or not counts.all():
            return None
        return self.take(~held), self.take(held)


def fit_reward(spec: Any, sample: Sample) -> Model:
    """f(x, a). A user's model is fitted once per arm, on the rewards as they are."""
    if not isinstance(spec, str):
        fitted = [_own_reward(spec, sample.take(sample.arm == a)) for a in range(sample.arms)]
        return lambda X: np.column_stack([predict(X) for predict in fitted])
    # Standard units make penalties and stopping rules the same at every scale of reward.
    low, high = sample.reward.min(), sample.reward.max()
    if low == high:
        return lambda X: np.full((len(X), sample.arms), low)
    centre, spread = sample.reward.mean(), sample.reward.std()
    reward = (sample.reward - centre) / spread
    unit = replace(sample, reward=reward)
    if spec == "auto":
        model = _blend(unit, _ridge, _boosted_reward, lambda f, part: (f - part.reward) ** 2)
    else:
        named = {"linear": _ridge, "boosting": _boosted_reward, "forest": _forest_reward}
        model = named[spec](unit)
    return lambda X: np.clip(centre + spread * model(X), low, high)


def fit_propensity(spec: Any, sample: Sample) -> Model:
    """π0(a | x)."""
    if not isinstance(spec, str):
        return _fitted(_seeded(spec, sample), sample.X, sample.arm, sample).predict_proba
    if spec == "auto":
        return _blend(sample, _logistic, _boosted_propensity, _log_loss, simplest=_arm_shares)
    named = {"linear": _logistic, "boosting": _boosted_propensity, "forest": _forest_propensity}
    return named[spec](sample)


def calibration(propensity: Floats, sample: Sample) -> Model:
    """Stretches or shrinks propensities about the arms' shares, by one power fitted to `sample`.

    Penalties and early stopping leave a model too near the shares, and overfitting too far from
    them. Either biases Γ wherever the reward model is wrong. `propensity` must be out of fold.
    """
    shares = _arm_shares(sample)(sample.X[:1])

    def stretched(propensity: Floats, power: float) -> Floats:
        odds = shares * (np.maximum(propensity, 1e-12) / shares) ** power
        return odds / odds.sum(axis=1, keepdims=True)

    def loss(power: float) -> float:
        taken = stretched(propensity, power)[np.arange(len(sample.arm)), sample.arm]
        return float(np.average(_log_loss(taken, sample), weights=sample.weight))

    best = minimize_scalar(loss, bounds=(0, 1.5), options={"xatol": 0.01}).x
    return lambda propensity: stretched(propensity, best)


def chained(first: Model, second: Model) -> Model:
    return lambda X: second(first(X))


def _blend(
    sample: Sample,
    linear: Callable[[Sample], Model],
    boosted: Callable[[Sample, Floats], Model],
    loss: Callable[[Floats, Sample], Floats],
    simplest: Callable[[Sample], Model] | None = None,
) -> Model:
    """The mix of a linear and a boosted model that does best on the validation cases.

    The trees may also read the linear model's predictions, so that they can cut
    along a slanted edge.
    """
    if sample.parts is None:
        return linear(sample)
    training, held = sample.parts
    held = held.take(slice(None, None, 1 + len(held.arm) // _BLEND_CASES))

    def taken(model: Model) -> Floats:
        return model(held.X)[np.arange(len(held.arm)), held.arm]

    def error(predicted: Floats) -> float:
        return float(np.average(loss(predicted, held), weights=held.weight))

    def widened(X: Floats) -> Floats:
        predicted = first_line(X)
        return np.column_stack([X, predicted[:, 0], predicted[:, 1:] - predicted[:, :1]])

    first_line = linear(training)
    levels = first_line(held.X).mean(axis=0)
    # With few cases the line fits noise that the trees would trust; with many they need no help.
    if _CASES_PER_SLOPE * sample.X.shape[1] <= len(training.arm) <= _HELPED_CASES:
        trees = chained(widened, boosted(replace(sample, X=widened(sample.X)), levels))
    else:
        trees = boosted(sample, levels)
    by_line, by_trees = taken(first_line), taken(trees)
    errors = [error((1 - share) * by_line + share * by_trees) for share in _BLENDS]
    if simplest and error(taken(simplest(training))) <= min(errors):
        return simplest(sample)
    share = _BLENDS[np.argmin(errors)]
    if share == 1:
        return trees
    line = linear(sample)
    return line if share == 0 else lambda X: (1 - share) * line(X) + share * trees(X)


def _log_loss(probability: Floats, _: Sample) -> Floats:
    return -np.log(np.maximum(probability, 1e-6))


def _arm_shares(sample: Sample) -> Model:
    totals = np.bincount(sample.arm, sample.weight)
    return lambda X: np.tile(totals / totals.sum(), (len(X), 1))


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


def _logistic(sample: Sample) -> Model:
    standard = _standardiser(sample.X)
    # The penalty is a prior under which all columns together move the log odds by about 2.
    model = LogisticRegression(C=4 / sample.X.shape[1], max_iter=500)
    model.fit(standard(sample.X), sample.arm, sample_weight=sample.weight)
    return lambda X: model.predict_proba(standard(X))


def _ridge(sample: Sample) -> Model:
    """Slopes shared by the arms, then each arm's own departure from them, shrunk separately."""
    standard = _standardiser(sample.X)
    Z, arms = standard(sample.X), range(sample.arms)
    own = [sample.arm == a for a in arms]
    weight = np.ones(len(Z)) if sample.weight is None else sample.weight
    means = np.array([np.average(Z[rows], axis=0, weights=weight[rows]) for rows in own])
    levels = np.array([np.average(sample.reward[rows], weights=weight[rows]) for rows in own])
    Z -= means[sample.arm]
    rest = sample.reward - levels[sample.arm]

    def slopes(rows: Any, target: Floats) -> Floats:
        if len(target[rows]) < _MIN_OWN_SLOPES:
            return np.zeros(Z.shape[1])
        weights = None if sample.weight is None else weight[rows]
        return RidgeCV(_PENALTIES, fit_intercept=False).fit(Z[rows], target[rows], weights).coef_

    shared = slopes(slice(None), rest)
    rest = rest - Z @ shared
    slope = np.array([shared + slopes(rows, rest) for rows in own])
    return lambda X: standard(X) @ slope.T + (levels - (means * slope).sum(axis=1))


def _boosted(kind: Any, sample: Sample, inputs: Callable[[Sample], tuple[Floats, Any]]) -> Any:
    model = kind(
        max_leaf_nodes=int(np.clip(np.sqrt(len(sample.arm)) / 6, 6, 31)),
        min_samples_leaf=int(np.clip(len(sample.arm) // 20, 2, 20)),
        learning_rate=0.15,
        l2_regularization=1.0,
        max_iter=200 if sample.parts else 20,
        early_stopping=bool(sample.parts),
        n_iter_no_change=5,
        tol=1e-4,
        random_state=sample.seed,
    )
    if sample.parts is None:
        return model.fit(*inputs(sample), sample.weight)
    training, held = sample.parts
    X_val, y_val = inputs(held)
    validation = {"X_val": X_val, "y_val": y_val, "sample_weight_val": held.weight}
    return model.fit(*inputs(training), training.weight, **validation)


def _boosted_propensity(sample: Sample, _levels: Floats | None = None) -> Model:
    model = _boosted(HistGradientBoostingClassifier, sample, lambda part: (part.X, part.arm))
    return model.predict_proba


def _boosted_reward(sample: Sample, levels: Floats | None = None) -> Model:
    """Trees seldom spend a split on a small effect, so they start from each arm's level."""
    start = np.zeros(sample.arms) if levels is None else levels

    def inputs(part: Sample) -> tuple[Floats, Floats]:
        return _with_arm(part.X, part.arm, part.arms), part.reward - start[part.arm]

    model = _by_arm(_boosted(HistGradientBoostingRegressor, sample, inputs), sample.arms)
    return lambda X: start + model(X)


def _forest(kind: Any, sample: Sample, X: Floats, target: Any) -> Any:
    leaf = int(np.clip(np.sqrt(len(X)) / 3, 5, None))
    model = kind(min_samples_leaf=leaf, max_features=0.5, random_state=sample.seed)
    return _fitted(model, X, target, sample)


def _forest_propensity(sample: Sample) -> Model:
    return _forest(RandomForestClassifier, sample, sample.X, sample.arm).predict_proba


def _forest_reward(sample: Sample) -> Model:
    X = _with_arm(sample.X, sample.arm, sample.arms)
    return _by_arm(_forest(RandomForestRegressor, sample, X, sample.reward), sample.arms)


def _with_arm(X: Floats, arm: Any, arms: int) -> Floats:
    return np.column_stack([X, np.broadcast_to(np.eye(arms)[arm], (len(X), arms))])


def _by_arm(model: Any, arms: int) -> Model:
    return lambda X: np.column_stack([model.predict(_with_arm(X, a, arms)) for a in range(arms)])


def _own_reward(spec: Any, sample: Sample) -> Model:
    if not is_classifier(spec):
        return _fitted(_seeded(spec, sample), sample.X, sample.reward, sample).predict
    values, classes = np.unique(sample.reward, return_inverse=True)
    what = "distinct rewards for a classifier"
    limits.require_at_most(len(values), _MAX_CLASSES, what, "give a regressor as reward_model")
    if len(values) == 1:
        return lambda X: np.full(len(X), values[0])
    model = _fitted(_seeded(spec, sample), sample.X, classes, sample)
    return lambda X: model.predict_proba(X) @ values


def _seeded(spec: Any, sample: Sample) -> Any:
    """A fresh copy of the user's model, with the seed wherever it has none."""
    model = clone(spec)
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    return model.set_params(**dict.fromkeys(unset, sample.seed))


def _fitted(model: Any, X: Floats, target: Any, sample: Sample) -> Any:
    if sample.weight is not None and has_fit_parameter(model, "sample_weight"):
        return model.fit(X, target, sample_weight=sample.weight)
    return model.fit(X, target)
