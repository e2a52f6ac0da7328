"""What an analyst should know about the scores before trusting them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.hidden import Hidden
from lcp_mip.core.hook import late_bound
from lcp_mip.core.names import counted
from lcp_mip.scoring.association import real_predictors
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.recipe import reward_meaning
from lcp_mip.scoring.scorer import Predictions, Scorer, action_scores

_PREDICTORS = 5
_CONTRASTS = 3  # enough for four labels; more would slow the search of the columns


@dataclass(frozen=True)
class ActionSummary:
    """One action. `mean_score` is its mean Γ, of which `clipping_effect` is due to clipping.

    That is before any allowance for hidden information.
    """

    action: str
    cases: int
    mean_reward: float
    mean_score: float
    propensity_min: float
    propensity_median: float
    propensity_max: float
    effective_cases: float
    clip_floor: float | None
    clipped: int
    clipping_effect: float
    unsupported: int


@dataclass(frozen=True)
class Diagnostics:
    """`reward_r2` and `propensity_r2` (McFadden's) are out of fold; 0 is no better than a constant.

    `predictors` are the confounders that alone explain most of the reward, beyond chance, with
    that share. A `negated` reward is minus the outcome. Nothing was `modelled` if every reward is
    known.
    """

    cases: int
    reward: str
    reward_meaning: str
    negated: bool
    estimator: str
    modelled: bool
    confounders: tuple[str, ...]
    features: tuple[str, ...]
    actions: tuple[ActionSummary, ...]
    humans: dict[str, int]
    known_propensity: bool
    reward_r2: float
    propensity_r2: float
    predictors: dict[str, float]
    hidden: Hidden
    notes: tuple[str, ...]

    @property
    def clipping(self) -> str | None:
        """A sentence on the clipped propensities, if there are any."""
        count = sum(action.clipped for action in self.actions)
        if not count:
            return None
        most = max(self.actions, key=lambda action: abs(action.clipping_effect))
        return (
            f"{count:,} of {self.cases:,} propensities were clipped. The largest effect is on the "
            f"mean score of {most.action!r}: {most.clipping_effect:+.2g}, by a floor of "
            f"{most.clip_floor:.2g}."
        )

    @property
    def cautions(self) -> list[str]:
        """The notes, and the sentence on clipping."""
        return list(filter(None, [*self.notes, self.clipping]))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"clipped": sum(action.clipped for action in self.actions)}

    def __str__(self) -> str:
        return late_bound("report.diagnostics:diagnostics_text")(self)


def diagnose(scorer: Scorer) -> Diagnostics:
    log, predicted = scorer.log, scorer.predict()
    taken, seen, weight = (np.arange(len(log)), log.action), log.informative, log.weight
    reward, shares = log.reward[seen], np.bincount(log.action, weight) / weight.sum()
    errors = reward - predicted.reward[taken][seen]
    spread = reward - np.average(reward, weights=weight[seen])
    recipe, human = log.recipe, log.roles.single.get("human")
    cases = (
        np.bincount(log.human) if log.answered is None else (~np.isnan(log.answered)).sum(axis=0)
    )
    confounding = dict.fromkeys(n for found in scorer.confounding.values() for n in found.notes)
    usual = np.maximum(shares[log.action], 1e-300)
    return Diagnostics(
        cases=len(log),
        reward=str(recipe.label or recipe.reward),
        reward_meaning=reward_meaning(recipe),
        negated=recipe.minimize and not recipe.action_cost,
        estimator=log.options.estimator,
        modelled=bool(log.estimated.any()),
        confounders=log.roles.confounders + ((human,) if human else ()),
        features=log.roles.features,
        actions=tuple(_action_summaries(log, predicted)),
        humans=dict(zip(log.humans, cases.tolist(), strict=False)),
        known_propensity=log.known is not None,
        reward_r2=_explained(errors**2, spread**2, weight[seen]) if log.estimated.any() else 1.0,
        propensity_r2=_explained(-np.log(predicted.clipped[taken]), -np.log(usual), weight),
        predictors=_strongest_predictors(log),
        hidden=scorer.hidden,
        notes=(*confounding, *log.notes, *log.left_out, *_unfamiliar_cases(scorer)),
    )


def _action_summaries(log: Log, predicted: Predictions) -> Iterator[ActionSummary]:
    plain = replace(predicted, clipped=np.maximum(predicted.propensity, 1e-9))
    means, unclipped = (
        np.average(action_scores(log.options.estimator, log, p), axis=0, weights=log.weight)
        for p in (predicted, plain)
    )
    for a, name in enumerate(log.actions):
        rows, propensity = log.informative & (log.action == a), predicted.propensity[:, a]
        weight = log.weight[rows]
        inverse = weight / (predicted.clipped[rows, a] * predicted.recorded[rows])
        raised = (predicted.clipped[:, a] > propensity) & log.estimated[a]
        low, median, high = np.quantile(propensity, [0, 0.5, 1]).tolist()
        earned = predicted.reward[rows, a] if log.answered is not None else log.reward[rows]
        yield ActionSummary(
            action=name,
            cases=int((log.action == a).sum()),
            mean_reward=float(np.average(earned, weights=weight) if rows.any() else means[a]),
            mean_score=float(means[a]),
            propensity_min=low,
            propensity_median=median,
            propensity_max=high,
            effective_cases=float(inverse.sum() ** 2 / (inverse**2).sum()) if rows.any() else 0.0,
            clip_floor=float(predicted.clipped[:, a].min()) if raised.any() else None,
            clipped=int(raised[rows].sum()),
            clipping_effect=float(means[a] - unclipped[a]) if raised[rows].any() else 0.0,
            unsupported=int(predicted.unsupported[:, a].sum()),
        )


def _explained(loss: Floats, plain_loss: Floats, weight: Floats) -> float:
    plain = weight @ plain_loss
    return float(1 - weight @ loss / plain) if plain > 0 else 0.0


def _unfamiliar_cases(scorer: Scorer) -> Iterator[str]:
    log, clipped = scorer.log, 0
    if scorer.answers:
        unfamiliar = scorer.answers.unfamiliar
        if (scorer.answers.chance < 1).any():
            yield (
                "What a person would have earned on the cases that they skipped is estimated from "
                "like cases that they answered. That assumes that the log records why they skipped."
            )
    elif len(log.humans) > 1:
        predicted = scorer.predict(role="human")
        unfamiliar = predicted.unsupported
        clipped = (predicted.clipped > predicted.propensity)[np.arange(len(log)), log.human].sum()
    else:
        return
    for name, count in zip(log.humans, unfamiliar.sum(axis=0), strict=True):
        if count:
            yield (
                f"{name!r} (almost) never decided cases like {count:,} of these, and is given the "
                "worst reward on them."
            )
    if clipped:
        yield f"In {counted(clipped, 'case')} the chance of going to that person was clipped."


def _strongest_predictors(log: Log) -> dict[str, float]:
    rows = np.flatnonzero(log.informative)
    reward, action = log.reward[rows], log.action[rows]
    if log.options.label is not None:  # the question is then what gives the label away
        target = _main_contrasts(log.certain[rows])
    else:
        target = reward - np.bincount(action, reward)[action] / np.bincount(action)[action]
    shares = real_predictors(log.confounders, rows, target, _PREDICTORS)
    return {name: share for name, share in shares.items() if share >= 0.001}


def _main_contrasts(rewards: Floats) -> Floats:
    """The first principal components of the differences among each case's rewards."""
    differences = rewards - rewards.mean(axis=1, keepdims=True)
    differences /= np.abs(differences).max() or 1
    variances, axes = np.linalg.eigh(np.cov(differences.T, ddof=0))
    count = np.clip(np.count_nonzero(variances > 1e-9 * variances[-1]), 1, _CONTRASTS)
    return differences @ axes[:, -count:]
