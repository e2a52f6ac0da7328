"""The scored cases that choose a team, and those that value it."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lcp_mip.core.arrays import Mask, Positions
from lcp_mip.core.classes import ActionColumn
from lcp_mip.core.clock import Clock
from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import GAMMA, HUMAN, Instance
from lcp_mip.core.names import counted
from lcp_mip.core.rules import Leaf
from lcp_mip.core.shares import shares_of
from lcp_mip.core.team import Team
from lcp_mip.core.value import deferral_costs
from lcp_mip.fitting.fitted import Method
from lcp_mip.fitting.options import FitOptions
from lcp_mip.fitting.periods import apart, later_cases, without_features
from lcp_mip.validation.current import current_actions
from lcp_mip.validation.folds import cross_folds
from lcp_mip.validation.groups import group_tables

if TYPE_CHECKING:
    from lcp_mip.scoring.diagnostics import Diagnostics
    from lcp_mip.scoring.log import Log
    from lcp_mip.scoring.scorer import Scorer

_SET_ASIDE = 4  # one case in so many tests a team whose class has no exact search


class ScoredCases(NamedTuple):
    """`train` chooses the team, and `test` values it: the `rows` of the source, scored unbiasedly.

    With the method "class", both hold all the cases. If they are `sampled`, for want of time, the
    source is that sample of the log.
    """

    method: Method
    train: Instance
    test: Instance
    rows: Positions
    scorer: "Scorer | None"
    diagnostics: "Diagnostics | None"
    notes: tuple[str, ...]
    sampled: bool


def scored_cases(
    source: "Log | Instance", options: FitOptions, heldout: bool, clock: Clock
) -> ScoredCases:
    train = test = source if isinstance(source, Instance) else _blank(source)
    _check_names(train, options)  # before any model is fitted
    later = later_cases(train, options.test_from) if options.test_from else None
    scorer = diagnostics = None
    sampled, notes = False, []
    if not isinstance(source, Instance):
        from lcp_mip.fitting.sampling import scorer_in_time  # loads scikit-learn
        from lcp_mip.scoring.diagnostics import diagnose
        from lcp_mip.scoring.threads import native_pools

        clock.report("scoring the log")
        # A checkpoint is resumed on the same cases, whatever the next run's limit.
        needs_all = options.checkpoint is not None or bool(case_by_case(options))
        with native_pools().limit(limits=options.threads):
            scorer = scorer_in_time(source, clock, 2 if options.test_from else 1, needs_all)
        with clock.unwinding():
            diagnostics = diagnose(scorer)
        train = scorer.instance()
        test = train if source.options.estimator == "dr" else scorer.instance(estimator="dr")
        if sampled := len(train) < len(source):
            notes.append(
                f"There was time for a random sample of {len(train):,} of the log's "
                f"{len(source):,} cases. Every figure and constraint refers to that sample."
            )
            later = later_cases(train, options.test_from) if options.test_from else None
    method: Method = "class"
    rows = np.arange(len(train))
    if later is not None:
        choosing, valuing = apart(test, later, options.seed)
        if unused := np.count_nonzero(~choosing & ~valuing):
            notes.append(
                "A cluster's cases share their luck, so none served in both periods. That "
                f"left out {counted(unused, 'case')}."
            )
        earlier = _earlier(scorer, choosing, options, clock) if scorer else train.take(choosing)
        method, rows = "later", np.flatnonzero(valuing)
        train, test = without_features(earlier, options.test_from or ()), test.take(rows)
    elif heldout and not options.policy_class.exact:
        folds = cross_folds(train, _SET_ASIDE, options.seed)
        if not folds:
            raise InputError("there are too few cases or clusters to set some aside")
        method, rows = "set_aside", folds[0].rows
        train, test = folds[0].train, test.take(rows)
    return ScoredCases(method, train, test, rows, scorer, diagnostics, tuple(notes), sampled)


def case_by_case(options: FitOptions) -> list[Share]:
    """The constraints that hold a number for each case, and so fit no part of the log."""
    return [
        own
        for own in options.constraints
        if isinstance(own, Share)
        and any(np.ndim(part) == 2 and len(part) > 1 for part in (own.ai, own.human, own.fixed))
    ]


def _earlier(whole: "Scorer", rows: Mask, options: FitOptions, clock: Clock) -> Instance:
    """These cases, scored by models that see no later one."""
    from lcp_mip.scoring.scorer import Scorer
    from lcp_mip.scoring.threads import native_pools

    log = whole.log.take(rows)
    try:
        log.require_cases(log.options.folds, f"{log.options.folds} folds need")
        log = replace(log, later=True)  # so that someone may have joined the staff since
        with native_pools().limit(limits=options.threads), clock.unwinding():
            return Scorer(log, clock.check, hidden=whole.hidden).instance()
    except InputError as error:
        raise InputError(f"among the cases before --test-from, {error}") from None


def _check_names(instance: Instance, options: FitOptions) -> None:
    shares_of(instance, options)
    deferral_costs(instance, options)
    if options.by:
        group_tables(Team.on(instance, None, Leaf(0)), instance, options.by)
    if isinstance(options.policy_class, ActionColumn):
        Team.on(instance, None, options.policy_class.given(instance, 1)[0]).decide(instance)
    if options.current is not None:
        current_actions(instance, options.current)


def _blank(log: "Log") -> Instance:
    """The log's cases with scores of zero."""
    scores = [*(GAMMA + name for name in log.actions), *(HUMAN + name for name in log.humans)]
    also = {f"case:also:{outcome}:{score}": 0.0 for outcome in log.also for score in scores}
    gamma, human = (np.zeros((len(log), len(names))) for names in (log.actions, log.humans))
    return log.instance(gamma, human, also)
