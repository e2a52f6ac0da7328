"""Many starts of L-BFGS, sharpened in stages, on an objective that is not concave."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.optimize import minimize

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.solvers.gradient.objective import Objective, log_likelihood

# A ridge penalty acts as a temperature: it keeps the softmax smooth at first, and as it falls the
# soft value approaches the hard one. Warm starts find the broad optima and cold ones the narrow.
# A stage is (penalty for rewards of unit spread, best starts continued, iterations).
_WARM = ((1e-3, 16, 25), (1e-4, 6, 40), (1e-5, 3, 50), (3e-7, 2, 60), (1e-8, 1, 60))
_COLD = ((3e-5, 24, 30), (1e-5, 8, 30), (3e-6, 4, 50), (3e-7, 2, 60), (1e-8, 1, 60))
_NEARBY = ((3e-6, 10, 40), (3e-7, 4, 40), (1e-8, 2, 60))
_CLASSIFIER_STAGE = 1e-3, 50
_SMOOTH_STARTS, _SMOOTH_ITERATIONS = 6, 50
_SAMPLE, _FEW_STARTS = 20_000, 4  # a stage with more starts sees only so many cases
Stages = tuple[tuple[float, int, int], ...]


def best_weights(objective: Objective, seed: int, clock: Clock, ridge: float = 0.0) -> Floats:
    """The best weights that were met before the end or a stop.

    Best means of highest hard value or, with a `ridge`, of highest soft value less that penalty.
    """
    rng = np.random.default_rng(seed)
    cases = objective.inputs.shape[1]
    sample = objective.take(rng.permutation(cases)[:_SAMPLE]) if cases > _SAMPLE else objective
    best, value = _constant_team(objective), -np.inf
    if len(objective.inputs) == 1:
        return best
    if not ridge:
        value = objective.hard(best)

    def merit(weights: Floats) -> float:
        if ridge:
            return objective.soft(weights)[0] - ridge / 2 * float(np.square(weights).sum())
        return objective.hard(weights)

    def anneal(stages: Stages, starts: list[Floats], more: Callable[[], Floats]) -> None:
        nonlocal best, value
        starts = starts + [more() for _ in range(stages[0][1] - len(starts))]
        for penalty, kept, iterations in stages:
            seen = sample if kept > _FEW_STARTS and not ridge else objective
            reached: dict[float, Floats] = {}  # by merit, so that starts which met count once
            for start in starts[:kept]:
                clock.report("gradient ascent")
                weights = _ascend(seen.soft, start, penalty, iterations, clock)
                found = merit(weights)
                reached[found] = weights
                if found > value:
                    best, value = weights, found
            starts = [reached[found] for found in sorted(reached, reverse=True)]

    with suppress(Stopped):
        informed = list(_classifier_starts(sample, clock))
        anywhere = partial(_random_start, sample, rng)
        if ridge:
            anneal(((ridge, _SMOOTH_STARTS, _SMOOTH_ITERATIONS),), informed, anywhere)
        else:
            anneal(_WARM, informed, anywhere)
            anneal(_COLD, informed, anywhere)
            for _ in range(2):
                anneal(_NEARBY, [], lambda: _nearby_start(best, sample, rng))
    return best


def _ascend(
    function: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    penalty: float,
    iterations: int,
    clock: Clock,
) -> Floats:
    def loss(flat: Floats) -> tuple[float, Floats]:
        clock.check()
        value, gradient = function(flat.reshape(start.shape))
        return penalty / 2 * float(flat @ flat) - value, penalty * flat - gradient.ravel()

    if not start.size:
        return start
    limits = {"maxiter": iterations, "ftol": 1e-7, "gtol": penalty / 100}
    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=limits)
    return found.x.reshape(start.shape)


def _constant_team(objective: Objective) -> Floats:
    """The best team that reads no feature."""
    ai = objective.ai.sum(axis=1)
    routes = np.append(ai.max(), objective.human.sum(axis=1))
    weights = np.zeros(objective.shape)
    weights[:, -1] = np.concatenate([np.arange(1, len(v)) == v.argmax() for v in (routes, ai)])
    return weights


def _classifier_starts(objective: Objective, clock: Clock) -> Iterator[Floats]:
    """A policy and then a router, each a classifier of the best label weighted by its lead.

    The first policy serves every case; the second only those where it can beat the humans.
    """

    def classifier(rewards: Floats) -> Floats:
        fit = partial(log_likelihood, inputs=objective.inputs, counts=rewards - rewards.min(axis=0))
        zero = np.zeros((len(rewards) - 1, len(objective.inputs)))
        return _ascend(fit, zero, *_CLASSIFIER_STAGE, clock)

    targets = [objective.ai]
    if len(objective.human):
        targets.append(np.maximum(objective.ai, objective.human.max(axis=0)))
    for rewards in targets:
        policy = classifier(rewards)
        yield np.vstack([classifier(objective.route_rewards(policy)), policy])


def _random_start(objective: Objective, rng: np.random.Generator) -> Floats:
    """Boundaries through random cases, each across one random term or across all of them."""
    rows, terms = objective.shape[0], objective.shape[1] - 1
    slopes = rng.normal(size=(rows, terms))
    if rng.random() < 0.5:
        slopes *= np.arange(terms) == rng.integers(terms, size=(rows, 1))
    slopes *= rng.uniform(1, 4) / np.linalg.norm(slopes, axis=1, keepdims=True)
    through = objective.inputs[:-1, rng.integers(objective.inputs.shape[1], size=rows)]
    return np.column_stack([slopes, -(slopes * through.T).sum(axis=1)])


def _nearby_start(weights: Floats, objective: Objective, rng: np.random.Generator) -> Floats:
    """The same team, softer, with every boundary shaken or with one drawn afresh."""
    start = weights * (10 / (np.linalg.norm(weights, axis=1).max() or 1))
    if rng.random() < 0.6:
        return start + rng.normal(size=start.shape) * 3 / np.sqrt(start.shape[1])
    row = rng.integers(len(start))
    start[row] = _random_start(objective, rng)[row]
    return start
