"""What people would have earned on the labelled cases that they did not answer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.scoring.adjustment import Observed
from lcp_mip.scoring.confounding import of_people
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.models.crossed import CrossFitted
from lcp_mip.scoring.nuisance import model_inputs
from lcp_mip.scoring.overlap import clip_floors, support_cutoffs, untried_regions


class Answers(NamedTuple):
    """By case and person: whether an answer was `given`, its `chance`, and the person's score.

    A person (almost) never answered cases like those that are `unfamiliar`.
    """

    scores: Floats
    given: Mask
    chance: Floats
    unfamiliar: Mask
    doubt: str | None


def scored_answers(log: Log, folds: Positions, check: Callable[[], None]) -> Answers:
    """Eq. 2 for each person, with "answered" as the arm. It is exact for one who answered all."""
    assert log.answered is not None
    scores, chance = log.answered.copy(), np.ones_like(log.answered)
    unfamiliar, doubt = np.zeros(scores.shape, dtype=bool), None

    def predicted(spec: object, arm: Positions, reward: Floats | None = None) -> Floats:
        sample = log.sample(model_inputs(log, spec), arm, arm.max() + 1, reward)
        return CrossFitted(spec, sample, folds, check).own

    for person in np.flatnonzero(np.isnan(log.answered).any(axis=0)):
        earned = log.answered[:, person]
        seen = Observed(
            (~np.isnan(earned)).astype(np.intp), np.array([False, True]), earned, log.weight
        )
        arm, matrix = seen.arm, log.design.matrix
        propensity = predicted(log.options.propensity_model, arm)
        mean = predicted(log.options.reward_model, np.zeros_like(arm), earned)
        chance[:, person] = np.maximum(propensity, log.options.clip or clip_floors(arm, 2))[:, 1]
        scores[:, person] = mean[:, 0] + np.nan_to_num(earned - mean[:, 0]) / chance[:, person]
        untried = propensity <= support_cutoffs(propensity, arm)
        unfamiliar[:, person] = (untried | untried_regions(matrix, arm, 2)(matrix))[:, 1]
        doubt = doubt or of_people(log, seen, propensity, np.tile(mean, 2)).doubt
    scores[unfamiliar] = log.certain.min()
    return Answers(scores, ~np.isnan(log.answered), chance, unfamiliar, doubt)
