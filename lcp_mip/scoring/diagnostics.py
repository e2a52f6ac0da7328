"""What an analyst should know about the scores before trusting them."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from lcp_mip.core.arrays import Floats
from lcp_mip.core.features import text_of
from lcp_mip.core.hook import late_bound
from lcp_mip.core.names import counted
from lcp_mip.scoring.association import strongest_columns
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.scorer import Scorer, scores

_PREDICTORS = 5


@dataclass(frozen=True)
class ActionSummary:
    """One action. `mean_score` is its mean Γ, of which `clipping_effect` is due to clipping."""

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

    `odds_shift` is the median factor by which the confounders move the logged action's odds.
    `predictors` are the confounders that alone explain most of the reward, with that share.
    """

    cases: int
    reward: str
    reward_meaning: str
    estimator: str
    confounders: tuple[str, ...]
    features: tuple[str, ...]
    actions: tuple[ActionSummary, ...]
    humans: dict[str, int]
    known_propensity: bool
    reward_r2: float
    propensity_r2: float
    odds_shift: float
    predictors: dict[str, float]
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
    plain = replace(predicted, clipped=np.maximum(predicted.propensity, 1e-9))
    means, unclipped = (
        weight @ scores(log.options.estimator, log.action, log.reward, p) / weight.sum()
        for p in (predicted, plain)
    )
    summaries = []
    for a, name in enumerate(log.actions):
        rows, propensity = seen & (log.action == a), predicted.propensity[:, a]
        inverse = weight[rows] / (predicted.clipped[rows, a] * predicted.recorded[rows])
        raised = predicted.clipped[:, a] > propensity
        low, median, high = np.quantile(propensity, [0, 0.5, 1]).tolist()
        summaries.append(
            ActionSummary(
                action=name,
                cases=int((log.action == a).sum()),
                mean_reward=float(np.average(log.reward[rows], weights=weight[rows])),
                mean_score=float(means[a]),
                propensity_min=low,
                propensity_median=median,
                propensity_max=high,
                effective_cases=float(inverse.sum() ** 2 / (inverse**2).sum()),
                clip_floor=float(predicted.clipped[:, a].min()) if raised.any() else None,
                clipped=int(raised[rows].sum()),
                clipping_effect=float(means[a] - unclipped[a]) if raised[rows].any() else 0.0,
                unsupported=int(predicted.unsupported[:, a].sum()),
            )
        )
    reward, shares = log.reward[seen], np.bincount(log.action, weight) / weight.sum()
    errors = reward - predicted.reward[taken][seen]
    spread = reward - np.average(reward, weights=weight[seen])
    human = log.roles.single.get("human")
    return Diagnostics(
        cases=len(log),
        reward=log.roles.single["reward"],
        reward_meaning=_reward_meaning(log),
        estimator=log.options.estimator,
        confounders=log.roles.confounders + ((human,) if human else ()),
        features=log.roles.features,
        actions=tuple(summaries),
        humans=dict(zip(log.humans, np.bincount(log.human).tolist(), strict=True)),
        known_propensity=log.known is not None,
        reward_r2=_explained(errors**2, spread**2, weight[seen]),
        propensity_r2=_explained(
            -np.log(predicted.clipped[taken]), -np.log(shares[log.action]), weight
        ),
        odds_shift=_odds_shift(predicted.propensity[taken], shares[log.action]),
        predictors=_strongest_predictors(log),
        notes=log.notes + _unfamiliar_cases(scorer),
    )


def _reward_meaning(log: Log) -> str:
    name, options = log.roles.single["reward"], log.options
    if options.good is not None:
        return f"1 where {name} is {text_of(options.good)}, else 0"
    return (
        f"minus {name}, so a gain is a fall in {name}" if options.minimize else f"the column {name}"
    )


def _explained(loss: Floats, plain_loss: Floats, weight: Floats) -> float:
    plain = weight @ plain_loss
    return float(1 - weight @ loss / plain) if plain > 0 else 0.0


def _odds_shift(propensity: Floats, share: Floats) -> float:
    own, plain = logit(np.clip([propensity, share], 1e-6, 1 - 1e-6))
    return float(np.exp(np.median(np.abs(own - plain))))


def _unfamiliar_cases(scorer: Scorer) -> tuple[str, ...]:
    if len(scorer.log.humans) == 1:
        return ()
    predicted = scorer.predict(role="human")
    taken = np.arange(len(scorer.log)), scorer.log.human
    clipped = (predicted.clipped > predicted.propensity)[taken].sum()
    notes = [
        f"{name!r} (almost) never decided cases like {count:,} of these, and is given the worst "
        "reward on them."
        for name, count in zip(scorer.log.humans, predicted.unsupported.sum(axis=0), strict=True)
        if count
    ]
    if clipped:
        cases = counted(clipped, "case")
        notes.append(f"In {cases} the chance of going to that person was clipped.")
    return tuple(notes)


def _strongest_predictors(log: Log) -> dict[str, float]:
    rows = np.flatnonzero(log.informative)
    reward, action = log.reward[rows], log.action[rows]
    within_action = reward - (np.bincount(action, reward) / np.bincount(action))[action]
    shares = strongest_columns(log.confounders, rows, within_action, _PREDICTORS)
    return {name: share for name, share in shares.items() if share >= 0.001}
