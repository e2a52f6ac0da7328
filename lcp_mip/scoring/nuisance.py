"""Every model that a log's scores need, each fitted when it is first asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.scoring.adjustment import Adjustment, Observed
from lcp_mip.scoring.confounding import Confounding, of_actions, of_people, of_trial
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.models.crossed import CrossFitted
from lcp_mip.scoring.models.own import encodes_text

Role = Literal["action", "human"]  # whose arms a model predicts for
_Key = tuple[Any, ...]


def arms_of(log: Log, role: Role) -> tuple[Positions, tuple[str, ...]]:
    """Each case's arm, and the arms' names."""
    return (log.action, log.actions) if role == "action" else (log.human, log.humans)


def outcome_of(log: Log, outcome: str | None) -> Floats:
    """The reward, or the second outcome of this name."""
    return log.reward if outcome is None else log.also[outcome].to_numpy()


def propensity_inputs(log: Log, spec: Any, role: Role) -> Any:
    """What the model of a role's arm reads. The built-in model of who gets a case reads no date.

    Under a rota the date tells who got a case, so that nobody would seem to have decided cases like
    anyone else's. The reward model still allows for a trend over time.
    """
    if role == "human" and isinstance(spec, str) and log.design.dated.any():
        return log.design.matrix[:, ~log.design.dated]
    return _reward_inputs(log, spec, role)


def _reward_inputs(log: Log, spec: Any, role: Role) -> Any:
    """Who decided is a confounder of the actions."""
    return model_inputs(log, spec, ("human",) if role == "action" else ())


def model_inputs(log: Log, spec: Any, given: tuple[Role, ...] = ()) -> Any:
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
    """Models of `log`. Each method gives their predictions for its own cases or another log's.

    After `examine`, those for its own cases are adjusted for what the models had missed.
    """

    def __init__(self, log: Log, folds: Positions, check: Callable[[], None]) -> None:
        self._log, self._folds, self._check = log, folds, check
        self._models: dict[_Key, CrossFitted] = {}
        self._made: WeakKeyDictionary[Log, dict[_Key, Floats]] = WeakKeyDictionary()
        self._adjustments: list[Adjustment] = []
        self._adjusted: dict[str | None, Floats] = {}

    def examine(self, role: Role) -> Confounding:
        """What confounds the role's arms with the reward, unseen by their two models."""
        log = self._log
        method = of_people if role == "human" else of_actions if log.known is None else of_trial
        mean = self._plain_mean(log, role, None)
        found = method(log, self._observed(role, None), self.propensity(log, role), mean)
        self._adjustments += found.adjustments
        return found

    def propensity(self, log: Log, role: Role) -> Floats:
        """(cases, arms): π0. Given propensities stand, and the model shares out what they leave."""
        known = log.known if role == "action" else None
        if known is not None and not np.isnan(known).any():
            return known
        if self._is_adjusted(log, role):
            return self._adjustments[-1].propensity
        own, spec = self._log, self._log.options.propensity_model
        arm, names = arms_of(own, role)
        inputs = partial(propensity_inputs, role=role)
        estimated = self._predicted(("propensity", role), log, spec, inputs, arm, len(names))
        if known is None:
            return estimated
        shares = (estimated + 1e-12) * np.isnan(known)
        shares *= ((1 - np.nansum(known, axis=1)) / shares.sum(axis=1))[:, None]
        return np.where(np.isnan(known), shares, known)

    def mean(self, log: Log, role: Role, outcome: str | None = None) -> Floats:
        """(cases, arms): f."""
        if self._is_adjusted(log, role):
            if outcome not in self._adjusted:
                seen, mean = self._observed(role, outcome), self._plain_mean(log, role, outcome)
                for adjustment in self._adjustments:
                    mean = adjustment.applied(seen, mean)
                self._adjusted[outcome] = mean
            mean = self._adjusted[outcome]
        else:
            mean = self._plain_mean(log, role, outcome)
        if role == "human" or outcome is not None:
            return mean
        return np.where(log.estimated, mean - log.cost, log.certain)

    def spread(self, log: Log) -> Floats:
        """(cases, actions): the mean size of the reward model's error."""
        own = self._log
        errors = np.abs(own.reward - self.mean(own, "action")[np.arange(len(own)), own.action])
        errors = np.where(own.estimated[own.action] & own.informative, errors, np.nan)
        size = self._regressed(("spread",), log, "boosting", "action", errors)
        return np.maximum(size, errors[~np.isnan(errors)].mean() / 20 or 1.0)

    def recorded(self, log: Log, outcome: str | None = None) -> Floats:
        """Each case's probability of having this outcome recorded."""
        own = self._log
        present = ~np.isnan(outcome_of(own, outcome))
        chance = np.full(len(log), present.mean())
        if (~present).sum() >= own.options.folds:
            inputs = partial(model_inputs, given=("human", "action"))
            spec, arm = own.options.propensity_model, present.astype(np.intp)
            modelled = self._predicted(("recorded", outcome), log, spec, inputs, arm, 2)
            chance = np.maximum(modelled[:, 1], chance / 10)
        return chance if outcome is not None else np.where(log.estimated[log.action], chance, 1.0)

    def _is_adjusted(self, log: Log, role: Role) -> bool:
        return log is self._log and role == "action" and bool(self._adjustments)

    def _observed(self, role: Role, outcome: str | None) -> Observed:
        """What a model of the mean learns. Costs and certain rewards need none."""
        own, (arm, names) = self._log, arms_of(self._log, role)
        if role == "human" or outcome is not None:
            return Observed(arm, np.ones(len(names), bool), outcome_of(own, outcome), own.weight)
        before_costs = own.reward + own.cost[np.arange(len(own)), arm]
        reward = np.where(own.estimated[arm], before_costs, np.nan)
        return Observed(arm, own.estimated, reward, own.weight)

    def _plain_mean(self, log: Log, role: Role, outcome: str | None) -> Floats:
        spec, target = self._log.options.reward_model, self._observed(role, outcome).reward
        return self._regressed(("mean", role, outcome), log, spec, role, target)

    def _regressed(self, key: _Key, log: Log, spec: Any, role: Role, target: Floats) -> Floats:
        (arm, names), inputs = arms_of(self._log, role), partial(_reward_inputs, role=role)
        return self._predicted(key, log, spec, inputs, arm, len(names), target)

    def _predicted(
        self, key: _Key, log: Log, spec: Any, inputs: Callable[[Log, Any], Any], *task: Any
    ) -> Floats:
        """Predictions for `log` by the model under `key`, with a `task` as in `Log.sample`."""
        if key not in self._models:
            sample = self._log.sample(inputs(self._log, spec), *task)
            self._models[key] = CrossFitted(spec, sample, self._folds, self._check)
        if log is self._log:
            return self._models[key].own
        made = self._made.setdefault(log, {})
        if key not in made:
            made[key] = self._models[key](inputs(log, spec))
        return made[key]
