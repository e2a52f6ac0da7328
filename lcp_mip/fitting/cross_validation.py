"""What a setting's teams gain on cases that did not choose them."""

from dataclasses import replace

import numpy as np

from lcp_mip.core.clock import Clock
from lcp_mip.core.team import Decisions, decided_alike
from lcp_mip.core.value import ai_scores, assess, human_rewards
from lcp_mip.fitting.candidates import Candidate, Training, Validation
from lcp_mip.fitting.fitted import FoldTeam
from lcp_mip.fitting.settings import Setting
from lcp_mip.reduction.auto import budget_of, coded, first_grid, with_moves
from lcp_mip.reduction.decoding import decisions_of
from lcp_mip.reduction.scorecards import crossed
from lcp_mip.reduction.setup import Setup, threads_of
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.validation.folds import Fold, cross_folds, hold_out

FOLDS = 3


def cross_validated(candidates: list[Candidate], clock: Clock) -> list[Candidate]:
    """These candidates of the same classes, each with its `validation` if the time allows.

    A fold is held out by hiding its scores. So one set of codes serves every fold, and leaf sizes
    and constraints mean what they mean on all cases.
    """
    training = candidates[0].training
    options, weight = training.menu.quick(candidates[0].setting), training.judged.weight
    if options.max_bins == "all":  # which may be far too slow to solve again and again
        options = replace(options, max_bins="auto")
    effort = training.menu.effort(smoothed=False, solves=FOLDS)
    setup = coded(training.instance, crossed(options), effort, clock.check)
    runner = Runner(clock, threads_of(options))
    folds = cross_folds(training.judged, FOLDS, options.seed)
    teams: dict[Candidate, list[FoldTeam]] = {candidate: [] for candidate in candidates}
    in_sample = dict.fromkeys(candidates, 0.0)

    def choose(fold: Fold, _: Clock) -> dict[Candidate, Decisions]:
        found, seen = {}, fold.train_rows
        for candidate in candidates:
            decided = _decided_without(fold, setup, training, candidate.setting, runner)
            clock.check()
            if decided is not None:
                found[candidate] = Decisions(*(part[fold.rows] for part in decided))
                alike = training.mean(decided_alike(decided, candidate.paired.decisions))
                teams[candidate].append(FoldTeam(len(seen), len(fold.rows), alike))
                gains = assess(decided, training.judged, options).rewards - training.staff
                in_sample[candidate] += np.average(gains[seen], weights=weight[seen]) / len(folds)
        return found

    heldout = hold_out(folds, choose, options, clock)
    if heldout is None or len(heldout.folds) < len(folds):
        return candidates

    def validated(candidate: Candidate) -> Candidate:
        gains, rows = np.zeros(len(weight)), heldout.rows  # a fold of no weight is never valued
        gains[rows] = heldout.assessments[candidate].rewards - training.staff[rows]
        means = training.mean(gains), float(in_sample[candidate])
        return replace(candidate, validation=Validation(gains, *means, tuple(teams[candidate])))

    return [validated(each) if each in heldout.assessments else each for each in candidates]


def _decided_without(
    fold: Fold, setup: Setup, training: Training, setting: Setting, runner: Runner
) -> Decisions | None:
    scores = training.smoother.instance(setting.smoothed, fold.train_rows)
    penalty = training.leaf_charge if setting.smoothed else setup.options.leaf_penalty
    setup = setup.rescored(
        ai_scores(scores, setup.options),
        human_rewards(scores, setup.options),
        scores.gamma,
        min_leaf=min(max(setting.min_leaf, 1), len(scores) + 1),
        penalty=penalty * len(scores),
    )
    effort = training.menu.effort(setting.smoothed, solves=FOLDS)
    if setup.features:  # those that all the scores chose would flatter the fold's team
        setup = setup.on(first_grid(setup, effort))
    return decisions_of(
        with_moves(optimum(setup, runner, budget_of(setup.options, effort)), effort)
    )
