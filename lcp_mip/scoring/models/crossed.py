"""A model fitted once per fold, on the other folds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.scoring.models.blending import blend_weights, calibration
from lcp_mip.scoring.models.learners import fit_candidates
from lcp_mip.scoring.models.sample import Model, Sample, blocks
from lcp_mip.scoring.threads import Mapper, mapping, native_pools

_THREADED_CELLS = 2_000_000  # on smaller matrices the models' threads cost more than they save
_MIN_CONSTANT = 30  # cases of an arm with one reward, to take it that the arm has no other


class CrossFitted:
    """A model of the sample's reward, or of its arm if it has no reward.

    `own` holds each of the sample's cases as predicted by the models of the other folds. Calling
    it on new cases gives the mean over all folds. Only usable cases are fitted on. An arm with
    no such case gets a propensity of 0, or the worst reward. `check` is called between fits.
    """

    def __init__(self, spec: Any, sample: Sample, folds: Positions, check: Callable[[], None]):
        numbers, usable = np.unique(folds), sample.usable
        # Your own models need not be safe in threads, and a forest takes too long to wait for.
        self._threaded = sample.of_large_log and spec in ("auto", "linear", "boosting")

        def fitted(fold: int) -> list[Model]:
            return _fit_varying_arms(spec, sample.take(usable & (folds != fold)))

        def predict(task: tuple[list[Model], Positions]) -> None:
            models, rows = task
            predicted[rows] = _stacked(models, sample.X.take(rows, axis=0))

        with self._quickly(sample.X) as mapped:
            fits, self._candidates = mapped(fitted, numbers), []
            for _ in numbers:
                check()
                self._candidates.append(next(fits))
            count = min(map(len, self._candidates))  # a small fold fits only the simplest
            self._candidates = [models[:count] for models in self._candidates]
            predicted = np.empty((len(sample), sample.arms, count))
            tasks = [
                (models, rows)
                for fold, models in zip(numbers, self._candidates, strict=True)
                for rows in blocks(np.flatnonzero(folds == fold))
            ]
            list(mapped(predict, tasks))
        judges = replace(sample, X=np.empty((len(sample), 0))).take(usable)
        self._weights = blend_weights(predicted[usable, judges.arm], judges)
        self._calibrated: Model = lambda blend: blend
        blend = predicted @ self._weights
        if sample.reward is None and isinstance(spec, str):
            self._calibrated = calibration(blend[usable], judges)
        self.own: Floats = self._calibrated(blend)

    def __call__(self, X: Any) -> Floats:
        def blend(rows: Positions) -> Floats:
            part = X.take(rows, axis=0)
            return np.mean([_stacked(each, part) @ self._weights for each in self._candidates], 0)

        with self._quickly(X) as mapped:
            return self._calibrated(np.vstack(list(mapped(blend, blocks(np.arange(len(X)))))))

    @contextmanager
    def _quickly(self, X: Any) -> Iterator[Mapper]:
        """Spares the models the threads that they would waste, and a check made already."""
        threads = 1 if self._threaded or X.size < _THREADED_CELLS else None
        with (
            mapping(self._threaded) as mapped,
            native_pools().limit(limits=threads),
            config_context(assume_finite=True),
        ):
            yield mapped


def _stacked(models: list[Model], X: Any) -> Floats:
    return np.stack([model(X) for model in models], axis=-1)


def _fit_varying_arms(spec: Any, sample: Sample) -> list[Model]:
    """Models for the arms that need one. Arms that are absent, or always earn the same, do not."""
    counts = np.bincount(sample.arm, minlength=sample.arms)
    varying = counts > 0
    if sample.reward is None:
        constants = varying.astype(float)
        varying &= varying.sum() > 1
    else:
        constants = np.full(sample.arms, sample.reward.min())
        for a in np.flatnonzero(counts >= _MIN_CONSTANT):
            rewards = sample.reward[sample.arm == a]
            constants[a], varying[a] = rewards[0], np.ptp(rewards) > 0
    if varying.all():
        return fit_candidates(spec, sample)
    if not varying.any():
        return [lambda X: np.tile(constants, (len(X), 1))]

    def with_constants(model: Model) -> Model:
        def predict(X: Any) -> Floats:
            predicted = np.tile(constants, (len(X), 1))
            predicted[:, varying] = model(X)
            return predicted

        return predict

    part = sample.take(varying[sample.arm])
    part = replace(part, arm=(varying.cumsum() - 1)[part.arm], arms=int(varying.sum()))
    return [with_constants(model) for model in fit_candidates(spec, part)]
