"""The learners that each named model stands for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.scoring.models.ensembles import boosting, forest
from lcp_mip.scoring.models.own import own_model
from lcp_mip.scoring.models.sample import Model, Sample, shares
from lcp_mip.scoring.models.smooth import line, network, two_lines

_NAMED = {"linear": line, "boosting": boosting, "forest": forest}
_SMOOTH_COLUMNS, _TREE_COLUMNS = 24, 150
_SMOOTH_ARMS = 4  # two lines and the network have slopes for each arm
_CASES_PER_SLOPE = 25
_SMOOTH_CASES = 10_000  # also enough to rank the columns


def fit_candidates(spec: Any, sample: Sample) -> list[Model]:
    """The models to blend: several for "auto", and otherwise one."""
    if not isinstance(spec, str):
        return [own_model(spec, sample)]
    if sample.reward is None:
        return _built_in(spec, sample)
    # Standard units make penalties and stopping rules the same at every scale of reward.
    low, high = sample.reward.min(), sample.reward.max()
    centre, spread = sample.reward.mean(), sample.reward.std() or 1.0

    def in_own_units(model: Model) -> Model:
        return lambda X: np.clip(centre + spread * model(X), low, high)

    standard = replace(sample, reward=(sample.reward - centre) / spread)
    return [in_own_units(model) for model in _built_in(spec, standard)]


def _built_in(spec: str, sample: Sample) -> list[Model]:
    """For "auto", the models that the sample is large enough for, from the simplest."""
    if spec != "auto":
        return [_NAMED[spec](sample)]
    models = [line(sample)]
    if sample.held is None:
        return models
    levels = models[0](sample.X[sample.held]).mean(axis=0)
    if sample.reward is None:
        models.append(shares(sample))
    some = sample.thinned(_SMOOTH_CASES)
    ranked = _ranked_columns(some)
    few, many = np.sort(ranked[:_SMOOTH_COLUMNS]), np.sort(ranked[:_TREE_COLUMNS])
    models.append(_on_columns(many, partial(boosting, levels=levels), sample))
    if sample.arms <= _SMOOTH_ARMS and len(sample) >= _CASES_PER_SLOPE * len(few):
        models += [_on_columns(few, learn, some) for learn in (two_lines, network)]
    return models


def _on_columns(columns: Positions, learn: Callable[[Sample], Model], sample: Sample) -> Model:
    if len(columns) == sample.X.shape[1]:
        return learn(sample)
    model = learn(replace(sample, X=sample.X[:, columns]))
    return lambda X: model(X[:, columns])


def _ranked_columns(sample: Sample) -> Positions:
    """The columns, from the one whose value or size says most about the target."""
    errors = sample.residuals(lambda X: np.zeros(sample.arms))
    errors -= errors.mean(axis=0)

    def strength(X: Floats) -> Floats:
        covariances = errors.T @ X
        return (covariances**2).sum(axis=0) / np.maximum(X.var(axis=0), 1e-300)

    centred = sample.X - sample.X.mean(axis=0)
    return np.argsort(-np.maximum(strength(centred), strength(np.abs(centred))), kind="stable")
