"""Every model that a log's scores need, each fitted when it is first asked for."""

from collections.abc import Callable
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.models.crossed import CrossFitted
from lcp_mip.scoring.models.own import encodes_text

Role = Literal["action", "human"]  # whose arms a model predicts for


def arms_of(log: Log, role: Role) -> tuple[Positions, tuple[str, ...]]:
    """Each case's arm, and the arms' names."""
    return (log.action, log.actions) if role == "action" else (log.human, log.humans)


def outcome_of(log: Log, outcome: str | None) -> Floats:
    """The reward, or the second outcome of this name."""
    return log.reward if outcome is None else log.also[outcome].to_numpy()


def model_inputs(log: Log, spec: Any, *given: Role) -> Any:
    """The confounders as this model reads them, with indicators for the arms that are `given`."""
    arms = {role: arms_of(log, role) for role in given}
    indicators = {
        f"{role}_number_{k}": arm == k
        for role, (arm, names) in arms.items()
        if len(names) > 1
        for k in range(len(names))
    }
    if isinstance(spec, str):
        X = log.design.matrix
        return np.column_stack([X, *indicators.values()]) if indicators else X
    named = log.design.by_name(keep_text=encodes_text(spec))
    return pd.concat([named, pd.DataFrame(indicators, named.index, dtype=float)], axis=1)


class Nuisance:
    """Models of `log`. Each method gives their predictions for its own cases or another log's."""

    def __init__(self, log: Log, folds: Positions, check: Callable[[], None]) -> None:
        self._log, self._folds, self._check = log, folds, check
        self._models: dict[tuple[Any, ...], CrossFitted] = {}
        self._made: WeakKeyDictionary[Log, dict[tuple[Any, ...], Floats]] = WeakKeyDictionary()

    def propensity(self, log: Log, role: Role) -> Floats:
        """(cases, arms): π0. Given propensities stand, and the model shares out what they leave."""
        known = log.known if role == "action" else None
        if known is not None and not np.isnan(known).any():
            return known
        own, (arm, names) = self._log, arms_of(self._log, role)
        spec, key = own.options.propensity_model, ("propensity", role)
        estimated = self._predicted(key, log, spec, _beside(role), arm, len(names), own.weight > 0)
        if known is None:
            return estimated
        shares = (estimated + 1e-12) * np.isnan(known)
        shares *= ((1 - np.nansum(known, axis=1)) / shares.sum(axis=1))[:, None]
        return np.where(np.isnan(known), shares, known)

    def mean(self, log: Log, role: Role, outcome: str | None = None) -> Floats:
        """(cases, arms): f. Costs are known, so an action's model is of the outcome before them."""
        own, (arm, names) = self._log, arms_of(self._log, role)
        values = outcome_of(own, outcome)
        usable = ~np.isnan(values) & (own.weight > 0)
        of_actions = role == "action" and outcome is None
        if of_actions:
            values, usable = (
                values + own.cost[np.arange(len(own)), arm],
                usable & own.estimated[arm],
            )
        spec, key = own.options.reward_model, ("mean", role, outcome)
        mean = self._predicted(key, log, spec, _beside(role), arm, len(names), usable, values)
        return np.where(log.estimated, mean - log.cost, log.certain) if of_actions else mean

    def spread(self, log: Log) -> Floats:
        """(cases, actions): the mean size of the reward model's error."""
        own, count = self._log, len(self._log.actions)
        errors = np.abs(own.reward - self.mean(own, "action")[np.arange(len(own)), own.action])
        usable = own.informative & own.estimated[own.action]
        beside = _beside("action")
        size = self._predicted(
            ("spread",), log, "boosting", beside, own.action, count, usable, errors
        )
        return np.maximum(size, errors[usable].mean() / 20 or 1.0)

    def recorded(self, log: Log, outcome: str | None = None) -> Floats:
        """Each case's probability of having this outcome recorded."""
        own = self._log
        present = ~np.isnan(outcome_of(own, outcome))
        chance = np.full(len(log), present.mean())
        if (~present).sum() >= own.options.folds:
            spec, key = own.options.propensity_model, ("recorded", outcome)
            arm = present.astype(np.intp)
            predicted = self._predicted(key, log, spec, ("human", "action"), arm, 2, own.weight > 0)
            chance = np.maximum(predicted[:, 1], chance / 10)
        return chance if outcome is not None else np.where(log.estimated[log.action], chance, 1.0)

    def _predicted(
        self,
        key: tuple[Any, ...],
        log: Log,
        spec: Any,
        given: tuple[Role, ...],
        arm: Positions,
        arms: int,
        usable: NDArray[np.bool_],
        target: Floats | None = None,
    ) -> Floats:
        """The predictions for `log` of the model under `key`, which the other arguments define."""
        if key not in self._models:
            sample = self._log.sample(model_inputs(self._log, spec, *given), arm, arms, target)
            self._models[key] = CrossFitted(spec, sample, usable, self._folds, self._check)
        if log is self._log:
            return self._models[key].own
        made = self._made.setdefault(log, {})
        if key not in made:
            made[key] = self._models[key](model_inputs(log, spec, *given))
        return made[key]


def _beside(role: Role) -> tuple[Role, ...]:
    """Who decided is a confounder for the actions' models."""
    return ("human",) if role == "action" else ()
