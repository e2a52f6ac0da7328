"""The held-out values of a fit: its folds' teams against the humans and the AI alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.constraints import shares_of
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.team import Decisions
from lcp_mip.core.value import assess, deferral_costs
from lcp_mip.scoring.scorer import Scorer, logged_rewards
from lcp_mip.validation.evaluation import best_human, deferral_table
from lcp_mip.validation.fitting.fitted import HeldoutValues, is_gain
from lcp_mip.validation.fitting.sensitivity import Witnesses, sensitivity
from lcp_mip.validation.forward import Heldout
from lcp_mip.validation.intervals import estimate


class _Choices(NamedTuple):
    """Per case: the logged arm, the reward predicted for it, and the odds against it."""

    arm: NDArray[np.intp]
    predicted: Floats
    odds: Floats


@dataclass(frozen=True, eq=False)
class Logged:
    """What happened to the test cases. `earned` is `reward` with the missing ones made up."""

    reward: Floats
    earned: Floats
    action: _Choices
    human: _Choices

    @classmethod
    def of(cls, scorer: Scorer, rows: NDArray[np.intp]) -> "Logged":
        log = scorer.log

        def choices(role: str) -> _Choices:
            arm = getattr(log, role)[rows]
            if role == "human" and len(log.humans) == 1:
                return _Choices(arm, np.zeros(len(rows)), np.zeros(len(rows)))
            found, taken = scorer.predict(role=role), (rows, arm)
            odds = (1 - found.propensity[taken]) / (found.clipped[taken] * found.recorded[rows])
            return _Choices(arm, found.reward[taken], odds)

        earned = logged_rewards(log, scorer.predict())
        return cls(log.reward[rows], earned[rows], choices("action"), choices("human"))


def heldout_values(heldout: Heldout[str], logged: Logged, options: SolveOptions) -> HeldoutValues:
    """`heldout` has the key "team", and "ai" if every fold found an AI alone."""
    instance, decided = heldout.instance, heldout.decisions["team"]
    team = assess(decided, instance, options, shares_of(instance, options, options.constraints))
    paid = deferral_costs(instance, options)[np.arange(len(instance)), logged.human.arm]
    gains = {"gain_over_human": team.rewards - (logged.earned - paid)}
    witnesses = {"gain_over_human": list(_witnesses(decided, logged, True, 1))}
    if alone := heldout.decisions.get("ai"):
        gains["gain_over_ai"] = team.rewards - heldout.assessments["ai"].rewards
        differs = ~decided_alike(decided, alone)
        witnesses["gain_over_ai"] = [
            *_witnesses(decided, logged, differs, 1),
            *_witnesses(alone, logged, differs, -1),
        ]
    gained = {key: estimate(values, instance) for key, values in gains.items()}
    return HeldoutValues(
        cases=len(instance),
        team=heldout.value("team"),
        human=estimate(logged.earned - paid, instance),
        ai=heldout.value("ai") if alone else None,
        gain_over_human=gained["gain_over_human"],
        gain_over_ai=gained.get("gain_over_ai"),
        saved_cost=float(np.average(paid - team.costs, weights=instance.weight)),
        gain_in_outcomes=estimate(team.rewards + team.costs - logged.earned, instance),
        sensitivity={
            key: sensitivity(gains[key], witnesses[key], instance)
            for key in gains
            if is_gain(gained[key])
        },
        deferral_rate=team.deferral_rate,
        routes=deferral_table(decided, instance, options, best_human(instance, options)),
        uses=team.uses,
    )


def decided_alike(first: Decisions, second: Decisions) -> NDArray[np.bool_]:
    """Whether the same human decides the case, or else the same action is taken."""
    automatic = (first.route < 0) & (second.route < 0)
    return np.where(automatic, first.action == second.action, first.route == second.route)


def _witnesses(
    decided: Decisions, logged: Logged, where: NDArray[np.bool_] | bool, sign: int
) -> Iterator[Witnesses]:
    """Per action, and per human, the cases that got in the log what these decisions give them."""
    for choices, wanted in (
        (logged.action, np.where(decided.route < 0, decided.action, -1)),
        (logged.human, decided.route),
    ):
        matched = where & (wanted == choices.arm) & (choices.odds > 0) & ~np.isnan(logged.reward)
        for arm in np.unique(choices.arm[matched]):
            rows = np.flatnonzero(matched & (choices.arm == arm))
            reward, predicted = sign * logged.reward[rows], sign * choices.predicted[rows]
            yield Witnesses(rows, reward, predicted, choices.odds[rows])
