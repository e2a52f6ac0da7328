"""The other exact solvers.

Each is a function of (features, rewards, depth, time limit). It prepares its input outside the
clock, and returns the fit to time, which in turn returns a function that gives its predictions.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import lcp_mip


class Settings(NamedTuple):
    """A peer's fastest setting on most sets, another that wins on some, and one for early trees."""

    usual: Callable
    other: Callable | None = None
    anytime: Callable | None = None


def load():
    for package in ("pystreed", "pycontree", "pydl85", "pytrees"):
        importlib.import_module(package)


def entrants(features, scores):
    """The peers that can solve such a set, the usual winner first."""
    if scores == "noisy":
        return {"STreeD": Settings(streed_costs)} if features == "binary" else {}
    with_contree = Settings(contree, partial(contree, sort_gini=False))
    if features == "continuous":
        anytime = partial(pytrees_contree, use_lds=True, sort_by_heuristic=True)
        return {"ConTree": with_contree, "pytrees-rs": Settings(pytrees_contree, None, anytime)}
    by_gini = partial(streed, feature_ordering="gini")
    return {
        "STreeD": Settings(partial(streed, feature_ordering="in-order"), by_gini, by_gini),
        "ConTree": with_contree,
        "pydl8.5": Settings(pydl85),
        "pytrees-rs": Settings(pytrees_dl85, None, partial(pytrees_dl85, discrepancy=True)),
    }


def streed(X, rewards, depth, limit, **settings):
    from pystreed import STreeDClassifier

    make = partial(STreeDClassifier, max_depth=depth, time_limit=limit, **settings)
    return _fit(make, X.astype(np.intc), rewards.argmax(axis=1))


def streed_costs(X, rewards, depth, limit):
    """It gets a binary feature for every cut."""
    from pystreed import STreeDInstanceCostSensitiveClassifier as Classifier

    binary = np.column_stack([x <= cut for x in X.T for cut in np.unique(x)[:-1]])
    make = partial(Classifier, max_depth=depth, time_limit=limit)
    return _fit(make, binary.astype(np.intc), rewards.max(axis=1, keepdims=True) - rewards)


def contree(X, rewards, depth, limit, **settings):
    from pycontree import ConTree

    make = partial(ConTree, max_depth=depth, time_limit=limit, **settings)
    return _fit(make, X, rewards.argmax(axis=1))


def pydl85(X, rewards, depth, limit):
    from pydl85 import DL85Classifier

    make = partial(DL85Classifier, max_depth=depth, time_limit=limit)
    return _fit(make, X.astype(np.int32), rewards.argmax(axis=1))


def pytrees_dl85(X, rewards, depth, limit, discrepancy=False):
    from pytrees import DL85Classifier, rules

    make = partial(
        DL85Classifier,
        max_depth=depth,
        max_time=limit,
        heuristic="information_gain",
        discrepancy=rules.DiscrepancyRule() if discrepancy else None,
    )
    return _fit(make, X, rewards.argmax(axis=1))


def pytrees_contree(X, rewards, depth, limit, **settings):
    from pytrees import ConTreeClassifier

    make = partial(ConTreeClassifier, max_depth=depth, max_time=limit, **settings)
    return _fit(make, X, rewards.argmax(axis=1))


def _fit(make, X, target):
    def fit():
        model = make()
        model.fit(X, target)
        return lambda: model.predict(X)

    return fit


def total_reward(rewards, actions):
    return float(rewards[np.arange(len(rewards)), np.asarray(actions, int)].sum())


def as_numbers(instance, bins=None):
    """The instance with indicators for text, the lowest value for missing, and perhaps bins."""
    X = pd.get_dummies(instance.features).astype(float)
    X = X.fillna(X.min() - 1).to_numpy(copy=True)
    for column in X.T if bins else ():
        if len(np.unique(column)) > bins:
            column[:] = np.searchsorted(np.quantile(column, np.arange(1, bins) / bins), column)
    return lcp_mip.Instance(X, instance.gamma, instance.human)


def as_labels(instance):
    """The instance that earns 1 for each case's best action, which is all ConTree can take."""
    best = instance.gamma.argmax(axis=1)
    return lcp_mip.Instance(instance.features, np.eye(len(instance.actions))[best])
