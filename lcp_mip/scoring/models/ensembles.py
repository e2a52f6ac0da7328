"""Learners for steps and interactions: boosted trees and a random forest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from lcp_mip.core.arrays import Floats
from lcp_mip.scoring.models.sample import Model, Sample, by_arm, with_arm
from lcp_mip.scoring.models.schedule import Schedule


def boosting(sample: Sample, levels: Floats | None = None) -> Model:
    """Trees seldom spend a split on a small effect, so a reward starts from each arm's level."""
    start = np.zeros(sample.arms) if levels is None else levels
    if sample.of_large_log:
        from lcp_mip.scoring.models.large_boosting import large_boosting  # loads Numba

        return large_boosting(sample, start)
    if sample.reward is None:
        model = _boosted(HistGradientBoostingClassifier, sample, lambda part: (part.X, part.arm))
        return model.predict_proba

    def inputs(part: Sample) -> tuple[Floats, Floats]:
        assert part.reward is not None
        return with_arm(part.X, part.arm, part.arms), part.reward - start[part.arm]

    rest = by_arm(_boosted(HistGradientBoostingRegressor, sample, inputs), sample.arms)
    return lambda X: start + rest(X)


def forest(sample: Sample) -> Model:
    leaf = int(np.clip(np.sqrt(len(sample)) / 3, 5, None))
    shape = {"min_samples_leaf": leaf, "max_features": 0.5, "random_state": sample.seed}
    if sample.reward is None:
        model = RandomForestClassifier(**shape).fit(sample.X, sample.arm, sample.weight)
        return model.predict_proba
    X = with_arm(sample.X, sample.arm, sample.arms)
    return by_arm(RandomForestRegressor(**shape).fit(X, sample.reward, sample.weight), sample.arms)


def _boosted(kind: Any, sample: Sample, inputs: Callable[[Sample], tuple[Floats, Any]]) -> Any:
    schedule = Schedule.of(sample)
    model = kind(
        max_leaf_nodes=schedule.leaves,
        min_samples_leaf=schedule.fewest,
        learning_rate=schedule.rate,
        l2_regularization=schedule.penalty,
        max_iter=schedule.rounds,
        early_stopping=sample.held is not None,
        n_iter_no_change=schedule.patience,
        tol=schedule.gain,
        random_state=sample.seed,
    )
    if sample.held is None:
        return model.fit(*inputs(sample), sample.weight)
    training, held = sample.take(~sample.held), sample.take(sample.held)
    X_val, y_val = inputs(held)
    validation = {"X_val": X_val, "y_val": y_val, "sample_weight_val": held.weight}
    return model.fit(*inputs(training), training.weight, **validation)
