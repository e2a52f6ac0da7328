"""What a black box that may defer gains over the humans: the yardstick for readable rules.

A model is fitted without each pair of folds. Fold k is decided by the mean of those that left out k
and some other fold j. Their predictions for the folds j choose how to blend and when to defer. So
no score of fold k has a say in its decisions.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.classes import Scorecards
from lcp_mip.core.features import is_text, stored_features
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, FIXED
from lcp_mip.core.team import Decisions
from lcp_mip.core.value import ai_scores, assess, deferral_costs
from lcp_mip.fitting.black_box import BlackBox
from lcp_mip.fitting.candidates import Candidate
from lcp_mip.fitting.fitted import HeldoutValues
from lcp_mip.points.learner import SHORT
from lcp_mip.reduction.setup import threads_of
from lcp_mip.scoring.design import MAX_LEVELS
from lcp_mip.scoring.folds import cluster_codes, fold_numbers
from lcp_mip.scoring.models.sample import Sample
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import estimate, is_gain

_FOLDS = 5
_MOST_CASES, _MOST_CELLS = 50_000, 10_000_000  # of the sample
_CELLS_PER_SCORE = 20  # for the models' predictions of it
_KEPT_LIMITS = {"max_deferral", "min_deferral"}
_NEARLY_ALL = 0.9  # of a gain, or of the lines that a scorecard may have
_LONG_CARD = 100  # lines


def with_unrestricted(
    values: HeldoutValues, saved: Candidate, test: Instance, check: Callable[[], None]
) -> HeldoutValues:
    """The black box learns from the cases that chose the team, and is valued as the team was.

    It is left out where the cases are too few, and under a constraint that one cut-off cannot
    keep: its lead would then be the price of the constraint, and not that of readable rules.
    """
    options, by_folds = saved.training.menu.options.solve_options(), values.method == "class"
    others = any(limit.option not in _KEPT_LIMITS for limit in options.limits())
    if others or options.constraints or options.monotone:
        return values
    rng, paired = np.random.default_rng(options.seed), Paired.of(saved.team, test)
    train = _Drawn.of(saved.paired, options, rng)
    valued = train if by_folds else _Drawn.of(paired, options, rng)
    clusters = cluster_codes(train.instance.cases)
    fold = fold_numbers(np.zeros(len(train.rows), np.intp), clusters, _FOLDS, options.seed)
    if fold.max() < _FOLDS - 1 or paired.human is None:
        return values
    decided = _held_out(train, valued, fold, check)
    gains = assess(decided, valued.instance, options).rewards - paired.human[valued.rows]
    gain = estimate(gains, valued.instance, of=[decided])
    # Without cross-validation, the team's in-sample gains stand in, which only flatter it.
    own = saved.validation.gains if by_folds and saved.validation else paired.team - paired.human
    lead = estimate(gains - own[valued.rows], valued.instance, of=[decided])
    ahead = is_gain(gain) and is_gain(lead)
    ahead &= values.gain_over_human.value < _NEARLY_ALL * gain.value
    return replace(values, unrestricted=gain, policy_to_try=_next_policy(saved) if ahead else None)


def _next_policy(saved: Candidate) -> str:
    """The most readable class that may earn more, and that the fit has not tried."""
    if not any(isinstance(c.policy, Scorecards) for c in saved.training.menu.eligible):
        return str(Scorecards())
    card, rules = saved.team.scorecards.get("policy"), saved.setting.classes.policy
    if card and isinstance(rules, Scorecards):
        most = max(rules.lines or SHORT, len(card.lines))
        if _NEARLY_ALL * most <= len(card.lines) and most < _LONG_CARD:
            return str(Scorecards(_LONG_CARD))
    return "column:NAME"


@dataclass(frozen=True, eq=False)
class _Drawn:
    """Some `rows` of a source, shuffled so that the order of a file breaks no tie.

    `scores` are the actions' and then the humans', less the mean of the actions'. `team` are the
    saved team's decisions, whose gate holds here too.
    """

    rows: Positions
    instance: Instance
    scores: Floats
    team: Decisions
    options: SolveOptions

    @classmethod
    def of(cls, paired: Paired, options: SolveOptions, rng: np.random.Generator) -> "_Drawn":
        whole = paired.instance
        scores = np.hstack([ai_scores(whole, options), whole.human])
        levels = [len(c.cat.categories) if is_text(c) else 1 for _, c in whole.features.items()]
        width = np.minimum(levels, MAX_LEVELS).sum() + _CELLS_PER_SCORE * scores.shape[1]
        rows = rng.permutation(np.flatnonzero(whole.weight))
        rows = rows[: min(_MOST_CASES, _MOST_CELLS // width)]
        scores = scores[rows] - scores[rows, : len(whole.actions)].mean(axis=1, keepdims=True)
        team = Decisions(*(part[rows] for part in paired.decisions))
        return cls(rows, whole.take(rows), scores, team, options)

    def choices(self, rows: Positions, predicted: Floats) -> "_Choices":
        cases, count = self.instance, len(self.instance.actions)
        by_ai, by_human = np.hsplit(predicted, [count])
        by_human = by_human - deferral_costs(cases, self.options)[rows]
        untried = cases.unsupported[rows] & (self.options.overlap == "on")
        last = predicted.min() - np.ptp(predicted) - 1
        by_ai = np.where(cases.barred[rows], 2 * last, np.where(untried, last, by_ai))
        action, person = by_ai.argmax(axis=1), by_human.argmax(axis=1)
        second, first = np.sort(by_ai, axis=1)[:, -2:].T
        route = np.where(cases.barred[rows, action], person, AI)
        gated = self.team.route[rows] == FIXED
        route[gated], person[gated], action[gated] = FIXED, FIXED, self.team.action[rows][gated]
        doubts = np.where(gated, -np.inf, [second - first, by_human.max(axis=1) - first])
        doubts[:, route >= 0] = np.inf
        return _Choices(Decisions(route, action), person, np.argsort(-doubts, kind="stable"))


class _Choices(NamedTuple):
    """The decisions if no case is deferred that need not be, and each case's route if it is.

    There are two `orders` in which to defer: from the least lead of the best action, and from
    the most that a human is predicted to add.
    """

    alone: Decisions
    deferred: Positions
    orders: Positions


def _held_out(
    train: _Drawn, valued: _Drawn, fold: Positions, check: Callable[[], None]
) -> Decisions:
    """Decisions on `valued`. If those are other cases, they are a fold that never trains."""
    features = train.instance.features.drop(columns=list(train.instance.ids))
    if valued is not train:
        both = pd.concat([features, valued.instance.features[features.columns]], ignore_index=True)
        features, fold = stored_features(both), np.append(fold, np.full(len(valued.rows), _FOLDS))
    box, weight = BlackBox(features, train.options.seed), train.instance.weight
    first = len(fold) - len(valued.rows)

    def without(folds: frozenset[int]) -> dict[int, Floats]:
        check()
        left_out = np.isin(fold, list(folds))
        seen, rows = np.flatnonzero(~left_out & (fold < _FOLDS)), np.flatnonzero(left_out)
        predicted = box.predictions(seen, train.scores[seen], weight[seen], rows)
        return {k: predicted[fold[rows] == k] for k in folds}

    deciding = set(fold[first:].tolist())
    pairs = list({frozenset({j, k}) for k in deciding for j in range(_FOLDS) if j != k})
    with ThreadPoolExecutor(threads_of(train.options)) as pool:
        fitted = dict(zip(pairs, pool.map(without, pairs), strict=True))
    route, action = np.zeros((2, len(valued.rows)), np.intp)
    for k in deciding:
        models = {j: fitted[frozenset({j, k})] for j in range(_FOLDS) if j != k}
        known = np.concatenate([np.flatnonzero(fold == j) for j in models])
        trial = np.concatenate([model[j] for j, model in models.items()])
        blend = _blend(trial, train.scores[known], weight[known])
        way, share = _way_to_defer(train, known, train.choices(known, trial @ blend))
        rows = np.flatnonzero(fold[first:] == k)
        new = valued.choices(rows, np.mean([m[k] for m in models.values()], axis=0) @ blend)
        order = new.orders[way]
        passed = valued.instance.weight[rows][order].cumsum()
        deferred = order[passed <= share * passed[-1]]
        route[rows], action[rows] = new.alone
        route[rows[deferred]] = new.deferred[deferred]
    return Decisions(route, action)


def _blend(predicted: Floats, scores: Floats, weight: Floats) -> Floats:
    """The models' weights, given their (cases, outputs, models) predictions."""
    from lcp_mip.scoring.models.blending import blend_weights  # loads SciPy's optimisers

    nothing, weights = np.zeros(scores.size, np.intp), np.repeat(weight, scores.shape[1])
    entries = Sample(nothing, nothing, 1, scores.ravel(), weights, None, 0)
    return blend_weights(predicted.reshape(scores.size, -1), entries)


def _way_to_defer(train: _Drawn, rows: Positions, choices: _Choices) -> tuple[int, float]:
    """The order and the share of cases to defer that add most, less a standard error."""
    options, cases = train.options, train.instance.take(rows)
    deferring = Decisions(choices.deferred, choices.alone.action)
    added = np.subtract(*(assess(d, cases, options).rewards for d in (deferring, choices.alone)))

    def running(values: Floats) -> Floats:
        """(orders, cases + 1): the sums over the first cases."""
        return np.pad(values[choices.orders].cumsum(axis=1), [(0, 0), (1, 0)])

    weight = cases.weight / cases.weight.sum()
    merit = running(weight * added) - np.sqrt(running((weight * added) ** 2))
    shares = running(weight)
    shares /= shares[:, -1:]
    least = options.min_deferral or 0.0
    most = 1.0 if options.max_deferral is None else options.max_deferral
    if options.router_class is None:
        most = 0.0
    merit[(shares < least) | (shares > most)] = -np.inf
    way, count = np.unravel_index(merit.argmax(), merit.shape)
    return int(way), max(float(shares[way, count]), least)
