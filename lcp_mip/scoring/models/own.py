"""Users' own scikit-learn models as learners."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from lcp_mip.core import limits
from lcp_mip.scoring.models.sample import Model, Sample

_MAX_CLASSES = 20


def own_model(spec: Any, sample: Sample) -> Model:
    """A reward model is fitted once per arm, on the rewards as they are."""
    if sample.reward is None:
        return _fitted(spec, sample, sample.arm).predict_proba
    models = [_reward_of_arm(spec, sample.take(sample.arm == a)) for a in range(sample.arms)]
    return lambda X: np.column_stack([predict(X) for predict in models])


def encodes_text(spec: Any) -> bool:
    """Whether the model holds an encoder, such as `OneHotEncoder`, and so expects text as text."""
    return any(type(part).__name__.endswith("Encoder") for part in spec.get_params().values())


def weight_keyword(spec: Any) -> str | None:
    """The keyword by which `fit` takes the cases' weights, if there is one."""
    if isinstance(spec, Pipeline):
        name, last = spec.steps[-1]
        keyword = weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if has_fit_parameter(spec, "sample_weight"):
        return "sample_weight"
    # A search over parameters hands its keywords on to the model that it tunes.
    return weight_keyword(spec.estimator) if hasattr(spec, "refit") else None


def _reward_of_arm(spec: Any, sample: Sample) -> Model:
    if not is_classifier(spec):
        return _fitted(spec, sample, sample.reward).predict
    values, classes = np.unique(np.asarray(sample.reward), return_inverse=True)
    what = "distinct rewards for a classifier"
    limits.require_at_most(len(values), _MAX_CLASSES, what, "give a regressor as reward_model")
    if len(values) == 1:
        return lambda X: np.full(len(X), values[0])
    model = _fitted(spec, sample, classes)
    return lambda X: model.predict_proba(X) @ values


def _fitted(spec: Any, sample: Sample, target: Any) -> Any:
    """A fitted copy of the model, with the sample's seed wherever it has none."""
    model = clone(spec)
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    model.set_params(**dict.fromkeys(unset, sample.seed))
    keyword = weight_keyword(model)
    if sample.weight is None or keyword is None:
        return model.fit(sample.X, target)
    # Under routing, a pipeline refuses such a keyword, and every step must say if it wants weights.
    with config_context(enable_metadata_routing=False):
        return model.fit(sample.X, target, **{keyword: sample.weight})
