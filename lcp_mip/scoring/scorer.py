"""The two models, cross-fitted on some cases, and the scores that they give to any."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.clock import never_stop
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import UNSUPPORTED, Instance
from lcp_mip.scoring.folds import cluster_codes, fold_numbers
from lcp_mip.scoring.learners import Model, Sample, calibration, chained, fit_propensity, fit_reward
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.overlap import clip_floors, support_cutoffs, untried_regions

_THREADED_CELLS = 2_000_000  # on smaller matrices the models' threads cost more than they save


class TooFewCases(InputError):
    """Some arm is missing from the cases that a model was to be fitted on."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """(cases, arms) arrays: f(x, a), π0(a | x) before and after clipping, and lack of evidence.

    `recorded` is each case's probability of having its reward recorded.
    """

    reward: Floats
    propensity: Floats
    clipped: Floats
    unsupported: NDArray[np.bool_]
    recorded: Floats


def scores(estimator: str, arm: Positions, reward: Floats, predicted: Predictions) -> Floats:
    """Γ: eq. 2 for "dr", eq. 1 for "ips", and f alone for "dm"."""
    gamma = np.zeros_like(predicted.reward) if estimator == "ips" else predicted.reward.copy()
    if estimator != "dm":
        taken = np.arange(len(arm)), arm
        residual = np.nan_to_num(reward - gamma[taken])
        gamma[taken] += residual / (predicted.clipped[taken] * predicted.recorded)
    return gamma


def logged_rewards(log: Log, predicted: Predictions) -> Floats:
    """What the humans earned. Where rewards go missing, eq. 2 with "recorded" as the arm."""
    if not np.isnan(log.reward).any() and (predicted.recorded == 1).all():
        return log.reward
    certain = replace(predicted, clipped=np.ones_like(predicted.clipped))
    return scores("dr", log.action, log.reward, certain)[np.arange(len(log)), log.action]


def log_folds(log: Log, seed: int, count: int | None = None) -> Positions:
    strata = (log.action + len(log.actions) * log.informative) * len(log.humans) + log.human
    return fold_numbers(strata, cluster_codes(log.cases), count or log.options.folds, seed)


class Scorer:
    """Models fitted on `log` alone.

    Each of its own cases is predicted by the models of the other folds, and a case of any other
    log by the mean of all folds' models. `check` is called between fits and may raise.
    `folds` replaces the number in the log's options.
    """

    def __init__(
        self, log: Log, check: Callable[[], None] = never_stop, folds: int | None = None
    ) -> None:
        self.log, self._check = log, check
        options, self._folds = log.options, log_folds(log, log.options.seed, folds)
        self._models: dict[str, list[Model]] = {}
        self._made: WeakKeyDictionary[Log, dict[str, Floats]] = WeakKeyDictionary({log: {}})
        self._untried: dict[str, Callable[[Floats], NDArray[np.bool_]]] = {}
        self._fit_arms("action", log.action, log.actions)
        if len(log.humans) > 1:
            self._fit_arms("human", log.human, log.humans)
        if (missing := np.isnan(log.reward)).sum() >= options.folds:
            spec = options.propensity_model
            self._fit("recorded", fit_propensity, spec, (~missing).astype(np.intp), ("no", "yes"))
        self._cutoffs = {
            role: support_cutoffs(self._propensity(role, log), getattr(log, role))
            for role in ("action", "human")[: 1 + (len(log.humans) > 1)]
        }

    def predict(self, log: Log | None = None, role: str = "action") -> Predictions:
        """Predictions by action, or with role "human" by person; by default for the own cases."""
        log = self.log if log is None else log
        propensity = self._propensity(role, log)
        clipped = propensity
        if role == "human" or log.known is None:
            floors = clip_floors(getattr(self.log, role), propensity.shape[1])
            clipped = np.maximum(propensity, log.options.clip or floors)
        recorded = np.full(len(log), 1 - np.isnan(self.log.reward).mean())
        if "recorded" in self._models:
            recorded = np.maximum(self._predicted("recorded", log)[:, 1], recorded / 10)
        reward = self._predicted(f"{role} reward", log)
        unsupported = propensity <= self._cutoffs[role]
        if role in self._untried:
            unsupported |= self._untried[role](_inputs(role, log))
        return Predictions(reward, propensity, clipped, unsupported, recorded)

    def instance(self, log: Log | None = None, estimator: str | None = None) -> Instance:
        """The scored cases; by default the own ones, by the estimator of the options."""
        log = self.log if log is None else log
        estimator = estimator or log.options.estimator
        predicted, taken = self.predict(log), (np.arange(len(log)), log.action)
        cases: dict[str, Any] = {
            "case:reward": log.reward,
            "case:propensity": predicted.clipped[taken] * predicted.recorded,
        }
        if estimator != "dr":
            cases["case:estimator"] = estimator
        for name, flags in zip(log.actions, predicted.unsupported.T, strict=True):
            if flags.any():
                cases[UNSUPPORTED + name] = flags
        if len(log.humans) > 1:
            cases["case:human"] = pd.Categorical.from_codes(log.human, pd.Index(log.humans))
            human = self._personal_rewards(log)
        else:
            human = logged_rewards(log, predicted)
        return log.instance(scores(estimator, log.action, log.reward, predicted), human, cases)

    def _personal_rewards(self, log: Log) -> Floats:
        """Eq. 2 with people as the arms; at most the worst reward on cases unlike any of theirs."""
        predicted = self.predict(log, "human")
        rewards = scores("dr", log.human, log.reward, predicted)
        worst = np.minimum(rewards, np.nanmin(self.log.reward))
        return np.where(predicted.unsupported, worst, rewards)

    def _fit_arms(self, role: str, arm: Positions, names: tuple[str, ...]) -> None:
        log = self.log
        if role == "human" or log.known is None or len(names) > 2:
            self._fit(
                f"{role} propensity", fit_propensity, log.options.propensity_model, arm, names
            )
            tried = np.where(log.informative, arm, -1)
            self._untried[role] = untried_regions(_inputs(role, log), tried, len(names))
        self._fit(f"{role} reward", fit_reward, log.options.reward_model, arm, names)

    def _fit(
        self,
        name: str,
        learn: Callable[[Any, Sample], Model],
        spec: Any,
        arm: Positions,
        names: tuple[str, ...],
    ) -> None:
        log, X = self.log, _inputs(name, self.log)
        weight = log.weight if np.ptp(log.weight) else None
        seed = log.options.seed % 2**32
        sample = Sample(X, arm, len(names), log.reward, weight, cluster_codes(log.cases), seed)
        usable = log.informative if learn is fit_reward else log.weight > 0
        models, own = [], np.empty((len(log), len(names)))
        with _quickly(X):
            for fold in np.unique(self._folds):
                self._check()
                held = self._folds == fold
                counts = np.bincount(arm[usable & ~held], minlength=len(names))
                if counts.all():
                    model = learn(spec, sample.take(usable & ~held))
                elif name == "recorded":
                    model = _always_recorded
                else:
                    raise TooFewCases(
                        f"{name.split()[0]} {names[counts.argmin()]!r} occurs in too few cases or "
                        "clusters to be in two folds; merge it with another, or remove its cases"
                    )
                own[held] = model(X[held])
                models.append(model)
        if name.endswith("propensity") and isinstance(spec, str):
            calibrated = calibration(own, sample)
            models, own = [chained(model, calibrated) for model in models], calibrated(own)
        self._models[name], self._made[log][name] = models, own

    def _predicted(self, name: str, log: Log) -> Floats:
        made = self._made.setdefault(log, {})
        if name not in made:
            X = _inputs(name, log)
            with _quickly(X):
                made[name] = np.mean([model(X) for model in self._models[name]], axis=0)
        return made[name]

    def _propensity(self, role: str, log: Log) -> Floats:
        if role == "human" or log.known is None:
            return self._predicted(f"{role} propensity", log)
        unknown = np.isnan(log.known)
        if not unknown.any():
            return log.known
        # Only the logged action's is known: the model shares the rest among the other actions.
        shares = (self._predicted("action propensity", log) + 1e-12) * unknown
        shares *= ((1 - np.nansum(log.known, axis=1)) / shares.sum(axis=1))[:, None]
        return np.where(unknown, shares, log.known)


def _inputs(name: str, log: Log) -> Floats:
    """What a model may see: the people's models must not see who decided."""
    if name.startswith("human"):
        return log.design[:, : -len(log.humans)]
    if name == "recorded":
        return np.column_stack([log.design, np.eye(len(log.actions))[log.action]])
    return log.design


def _always_recorded(X: Floats) -> Floats:
    return np.tile([0.0, 1.0], (len(X), 1))


@contextmanager
def _quickly(X: Floats) -> Iterator[None]:
    """Spares the models the threads that a small `X` would waste, and a check made already."""
    threads = 1 if X.size < _THREADED_CELLS else None
    with _pools().limit(limits=threads), config_context(assume_finite=True):
        yield


_pools = cache(ThreadpoolController)
