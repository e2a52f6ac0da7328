"""Instances for `auto`, and a way to give it so little work that small ones are hard."""

from dataclasses import replace

import numpy as np

import lcp_mip
from lcp_mip.reduction import grids


def limit_work(monkeypatch, work, **kinds):
    """Every command's `auto` gets this much work, or for some kinds of work another amount."""
    amounts = {"every": work, "bins": work, "features": work} | kinds
    for name in ("ONE_SOLVE", "MANY_SOLVES", "CERTIFIED"):
        monkeypatch.setattr(grids, name, replace(getattr(grids, name), **amounts))


def noise(cases, features, seed=0):
    rng = np.random.default_rng(seed)
    return lcp_mip.Instance(*(rng.normal(size=(cases, width)) for width in (features, 2, 1)))


def stepped(cases, features, seed=0, deviation=1.0):
    """The best team asks about x0 to x3, at thresholds that are no round quantiles."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(cases, features))
    treat = np.where(X[:, 1] > 0.17, X[:, 2] > -0.43, X[:, 3] < 0.58)
    means = np.c_[~treat, treat, np.where(X[:, 0] > 0.81, 2.0, 0.2)]
    rewards = means + deviation * rng.normal(size=means.shape)
    return lcp_mip.Instance(X, rewards[:, :2], rewards[:, 2])
