"""The two models, cross-fitted on some cases, and the scores that they give to any."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.clock import never_stop
from lcp_mip.core.declaration import Number, checked
from lcp_mip.core.errors import InputError
from lcp_mip.core.hidden import Hidden
from lcp_mip.core.instance import GAMMA, HUMAN, UNSUPPORTED, Instance
from lcp_mip.scoring.confounding import Confounding
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.nuisance import Nuisance, Role, arms_of, outcome_of, propensity_inputs
from lcp_mip.scoring.options import MAX_HIDDEN
from lcp_mip.scoring.overlap import RARE, clip_floors, support_cutoffs, untried_regions
from lcp_mip.scoring.skipped import scored_answers
from lcp_mip.scoring.staff_test import find_hidden
from lcp_mip.scoring.worst_case import fit_shortfall, lowering, shortfall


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
    unsupported: Mask
    recorded: Floats


def scores(estimator: str, arm: Positions, reward: Floats, predicted: Predictions) -> Floats:
    """Γ: eq. 2 for "dr", eq. 1 for "ips", and f alone for "dm"."""
    gamma = np.zeros_like(predicted.reward) if estimator == "ips" else predicted.reward.copy()
    if estimator != "dm":
        taken = np.arange(len(arm)), arm
        residual = np.nan_to_num(reward - gamma[taken])
        gamma[taken] += residual / (predicted.clipped[taken] * predicted.recorded)
    return gamma


def action_scores(estimator: str, log: Log, predicted: Predictions) -> Floats:
    """Γ of the actions. A reward that is certain is its own score."""
    estimates = scores(estimator, log.action, log.reward, predicted)
    return np.where(log.estimated, estimates, log.certain)


def logged_rewards(log: Log, predicted: Predictions, outcome: str | None = None) -> Floats:
    """What the humans earned. Where outcomes go missing, eq. 2 with "recorded" as the arm."""
    values = outcome_of(log, outcome)
    if not np.isnan(values).any() and (predicted.recorded == 1).all():
        return values
    certain = replace(predicted, clipped=np.ones_like(predicted.clipped))
    return scores("dr", log.action, values, certain)[np.arange(len(log)), log.action]


class Scorer:
    """Models fitted on `log` alone.

    Each of its own cases is predicted by the models of the other folds, and a case of any other
    log by the mean of all folds' models. `check` is called between fits and may raise. `folds`
    replaces the number in the log's options. Given `hidden`, the log is not tested for it again.

    `confounding` holds what each role's models missed. Only the own cases are adjusted for that.
    """

    def __init__(
        self,
        log: Log,
        check: Callable[[], None] = never_stop,
        folds: int | None = None,
        hidden: Hidden | None = None,
    ) -> None:
        self.log = log
        self._folds = log.folds(log.options.seed, folds)
        self._models = Nuisance(log, self._folds, check)
        self._untried: dict[Role, Callable[[Log], Mask]] = {}
        self.confounding: dict[Role, Confounding] = {}
        if log.estimated.any() or not log.also.empty:
            self._fit("action")
        if len(log.humans) > 1 and log.answered is None:
            self._fit("human")
        self.answers = None if log.answered is None else scored_answers(log, self._folds, check)
        if self.answers and self.answers.doubt:  # the team and its rival both rest on those scores
            doubted = Confounding(doubt=self.answers.doubt)
            self.confounding = {"action": doubted, "human": doubted}
        self.hidden = hidden or find_hidden(log, self._models, self._mean_lowering, check)
        if self.hidden.strength > 1:
            self._models.spread(log)

    def predict(
        self, log: Log | None = None, role: Role = "action", outcome: str | None = None
    ) -> Predictions:
        """Predictions by action, or with role "human" by person; by default for the own cases.

        They are of the reward, unless a second `outcome` is named.
        """
        log = self.log if log is None else log
        exact = role == "action" and outcome is None and not self.log.estimated.any()
        if exact or role not in self._untried:
            reward = log.certain if log.answered is None or role == "action" else log.answered
            ones = np.ones_like(reward)
            return Predictions(reward, ones, ones, ones == 0, np.ones(len(log)))
        propensity = clipped = self._models.propensity(log, role)
        if role == "human" or log.known is None:
            floors = clip_floors(arms_of(self.log, role)[0], propensity.shape[1])
            clipped = np.maximum(propensity, log.options.clip or floors)
        mean, recorded = self._models.mean(log, role, outcome), self._models.recorded(log, outcome)
        return Predictions(mean, propensity, clipped, self._untried[role](log), recorded)

    def instance(
        self, log: Log | None = None, estimator: str | None = None, hidden: float | None = None
    ) -> Instance:
        """The scored cases; by default the own ones, by the estimator and strength of the options.

        Another strength of `hidden` information refits neither of the two models.
        """
        log = self.log if log is None else log
        estimator, record = estimator or log.options.estimator, self.hidden
        if hidden is not None:
            strength = checked("hidden", hidden, Number(1, MAX_HIDDEN))
            record = replace(record, strength=strength, given=True)
        predicted, taken = self.predict(log), (np.arange(len(log)), log.action)
        gamma = action_scores(estimator, log, predicted)
        if record.strength > 1:
            gamma -= self._lowering(log, estimator, record.strength)
        cases: dict[str, Any] = {"case:reward": log.reward}
        if log.estimated.any():
            cases["case:propensity"] = predicted.clipped[taken] * predicted.recorded
            if estimator != "dr":
                cases["case:estimator"] = estimator
        for name, flags in zip(log.actions, predicted.unsupported.T, strict=True):
            if flags.any():
                cases[UNSUPPORTED + name] = flags
        if "human" in self._untried:
            cases["case:human"] = pd.Categorical.from_codes(log.human, pd.Index(log.humans))
        for outcome in log.also:
            cases |= self._second_outcome(log, estimator, str(outcome))
        if self.answers and self.answers.unfamiliar.any(axis=0).all():
            # Nobody could take every case, so the team's rival is the staff as they answered.
            person = (self.answers.chance + self.answers.given).argmax(axis=1)
            cases["case:human"] = pd.Categorical.from_codes(person, pd.Index(log.humans))
        doubts = {str(role): found.doubt for role, found in self.confounding.items() if found.doubt}
        return log.instance(gamma, self._human_scores(log), cases, record, doubts)

    def _second_outcome(self, log: Log, estimator: str, outcome: str) -> dict[str, Floats]:
        predicted, prefix = self.predict(log, "action", outcome), f"case:also:{outcome}:"
        gamma = scores(estimator, log.action, outcome_of(log, outcome), predicted)
        names = [GAMMA + name for name in log.actions] + [HUMAN + name for name in log.humans]
        values = [*gamma.T, *self._human_scores(log, outcome).T]
        columns = {prefix + name: column for name, column in zip(names, values, strict=True)}
        return columns | {prefix + "logged": logged_rewards(log, predicted, outcome)}

    def _human_scores(self, log: Log, outcome: str | None = None) -> Floats:
        """(cases, humans). For several who each had their own cases, eq. 2 with people as arms."""
        if self.answers:
            assert log is self.log, "with labels there is no model to take to other cases"
            return self.answers.scores
        if len(log.humans) == 1:
            return logged_rewards(log, self.predict(log, "action", outcome), outcome)[:, None]
        predicted = self.predict(log, "human", outcome)
        values = scores("dr", log.human, outcome_of(log, outcome), predicted)
        if outcome is not None:
            return values
        # On cases unlike any of their own, people get the worst reward on record.
        return np.where(predicted.unsupported, self.log.reward[self.log.informative].min(), values)

    def _fit(self, role: Role) -> None:
        """Fits a role's models, and finds where the log has no evidence on each of its arms."""
        log, (arm, names) = self.log, arms_of(self.log, role)
        needed = log.estimated if role == "action" else np.ones(len(names), dtype=bool)
        pairs = np.unique((self._folds * len(names) + arm)[log.informative])
        too_few = needed & (np.bincount(pairs % len(names), minlength=len(names)) < 2)
        if too_few.any() and not (log.later and (needed & ~too_few).any()):
            raise TooFewCases(
                f"{role} {names[too_few.argmax()]!r} occurs in too few cases or clusters to be in "
                "two folds; merge it with another, or remove its cases"
            )
        if role == "action" and log.later:
            too_few |= log.rewarded_cases < log.options.folds
        if needed.any():
            self.confounding[role] = self._models.examine(role)

        def propensity(cases: Log) -> Floats:
            """Rounded, or 1 - 0.9 and 0.1 would rank a stratum's cases by the action they got."""
            return self._models.propensity(cases, role).round(6)

        cutoffs = support_cutoffs(propensity(log), arm)
        if role == "action" and log.known is not None and not np.isnan(log.known).any():
            cutoffs = np.minimum(cutoffs, RARE)
        boxes = None
        if role == "human" or log.known is None or len(names) > 2:
            tried = np.where(log.informative, arm, -1)
            boxes = untried_regions(propensity_inputs(log, "auto", role), tried, len(names))

        def untried(cases: Log) -> Mask:
            flags = too_few | (propensity(cases) <= cutoffs)
            if boxes:
                flags |= boxes(propensity_inputs(cases, "auto", role))
            return flags & needed & (role == "human" or ~cases.barred)

        self._untried[role] = untried
        for outcome in (None, *map(str, log.also)):
            self.predict(log, role, outcome)

    def _lowering(self, log: Log, estimator: str, strength: float) -> Floats:
        """(cases, actions): by how much the worst case at this strength lowers each score."""
        own, lowered = self.log, np.zeros((len(log), len(log.actions)))
        if not own.estimated.any():
            return lowered
        predicted, known, new = self.predict(log), self._forecasts(own), self._forecasts(log)
        everyone = np.ones(len(log), dtype=bool)
        held = [self._folds == k for k in np.unique(self._folds)] if log is own else [everyone]
        for a in np.flatnonzero(own.estimated):
            witnesses = own.informative & (own.action == a)
            quantile, expected = np.zeros((2, len(log)))
            for rows in held:
                others = witnesses & ~rows if log is own else witnesses
                if others.any():
                    outcome = own.reward[others] + own.cost[others, a]
                    centre, spread = known[:, others, a]
                    model = fit_shortfall(centre, spread, outcome, own.weight[others], strength)
                    quantile[rows], expected[rows] = model(*new[:, rows, a])
            observed = shortfall(log.reward + log.cost[:, a], quantile, strength)
            lowered[:, a] = lowering(
                estimator,
                took=log.action == a,
                propensity=predicted.clipped[:, a],
                recorded=predicted.recorded,
                observed=observed,
                expected=expected,
            )
        return lowered

    def _forecasts(self, log: Log) -> Floats:
        """(2, cases, actions): the predicted outcome before costs, and the size of its error."""
        return np.stack([self._models.mean(log, "action") + log.cost, self._models.spread(log)])

    def _mean_lowering(self, strength: float) -> Floats:
        return np.average(self._lowering(self.log, "dr", strength), axis=0, weights=self.log.weight)
