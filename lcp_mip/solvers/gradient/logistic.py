"""The paper's method: an instance in, and the trained softmaxes out as hard rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, Highest, Leaf, Rule, Split, SumAtMost, Term
from lcp_mip.core.staff import handed_back
from lcp_mip.core.value import ai_scores, human_rewards
from lcp_mip.solvers.codes.terms import standardised_terms
from lcp_mip.solvers.gradient.ascent import best_weights
from lcp_mip.solvers.gradient.objective import Objective, likeliest


def fit_logistic(
    instance: Instance, options: SolveOptions, clock: Clock
) -> tuple[Rule | None, Rule]:
    """The router (None without one) and the policy, trained together on eq. 6.

    The options' `ridge` penalty on the weights gives up in-sample value for a smoother team.
    """
    human = human_rewards(instance, options)
    ai = handed_back(instance, ai_scores(instance, options), human)
    features = instance.features.drop(columns=list(instance.ids))
    try:
        terms, matrix, mean, deviation = standardised_terms(features, clock.check)
    except Stopped:  # without terms, the best constant team is found at once
        terms, matrix, mean, deviation = standardised_terms(features.iloc[:, :0])
    humans = len(instance.humans) if options.router_class else 0
    objective = _objective(matrix, ai, human[:, :humans], instance.weight)
    with threadpool_limits(1):  # the order of sums, and so the team, must not depend on the cores
        weights = best_weights(objective, options.seed, clock, options.ridge)

    def rule(part: Floats, labels: Sequence[int]) -> Rule:
        taken = np.unique(likeliest(part, objective.inputs))
        logits = np.vstack([np.zeros(len(terms) + 1), part])[taken]
        logits = logits - logits[0]
        logits /= np.abs(logits[:, :-1]).max(initial=0) or 1
        slopes = logits[:, :-1] / deviation
        return _hard_rule([labels[k] for k in taken], terms, slopes, logits[:, -1] - slopes @ mean)

    router = rule(weights[:humans], [AI, *range(humans)]) if humans else None
    return router, rule(weights[humans:], range(len(instance.actions)))


def _objective(matrix: Floats, ai: Floats, human: Floats, weight: Floats) -> Objective:
    """Rewards are centred by case and scaled to unit spread, so one schedule suits any units."""
    rewards = np.vstack([ai.T, human.T])
    rewards = np.ascontiguousarray((rewards - rewards.mean(axis=0)) * (weight / weight.max()))
    rewards /= np.ptp(rewards, axis=0).sum() or 1
    inputs = np.ones((matrix.shape[1] + 1, len(matrix)))
    inputs[:-1] = matrix.T
    return Objective(inputs, rewards[: ai.shape[1]], rewards[ai.shape[1] :])


def _hard_rule(
    labels: Sequence[int], terms: Sequence[Term], slopes: Floats, intercepts: Floats
) -> Rule:
    """The rule that takes the label of highest logit; the first label's logit is 0."""
    leaves = tuple(Leaf(label) for label in labels)
    sums = tuple(
        tuple(replace(term, weight=float(w)) for term, w in zip(terms, row, strict=True) if w)
        for row in slopes
    )
    if len(leaves) == 1:
        return leaves[0]
    if len(leaves) == 2:
        return Split(SumAtMost(sums[1], -float(intercepts[1])), *leaves)
    return Highest(leaves, sums, tuple(map(float, intercepts)))
