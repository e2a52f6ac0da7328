"""From a log or an instance to a team, and the verdict on that team."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lcp_mip.core.arrays import Mask, Positions
from lcp_mip.core.classes import ActionColumn
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import GAMMA, HUMAN, Instance
from lcp_mip.core.names import counted
from lcp_mip.core.result import Result
from lcp_mip.core.rules import Leaf
from lcp_mip.core.shares import shares_of
from lcp_mip.core.team import Team
from lcp_mip.core.value import deferral_costs
from lcp_mip.fitting.candidates import Candidate, Search
from lcp_mip.fitting.fitted import Fit, Method
from lcp_mip.fitting.gains import Measured, current_rule, heldout_values
from lcp_mip.fitting.leaves import FEWEST_TOOK, with_intervals
from lcp_mip.fitting.options import FitOptions
from lcp_mip.fitting.periods import apart, later_cases, without_features
from lcp_mip.fitting.sensitivity import Logged
from lcp_mip.fitting.settings import Menu
from lcp_mip.fitting.staffing import searched
from lcp_mip.reduction.checkpoint import SharedPath
from lcp_mip.scoring.options import split_keywords
from lcp_mip.scoring.recipe import known_actions
from lcp_mip.validation.current import current_actions
from lcp_mip.validation.folds import cross_folds
from lcp_mip.validation.groups import Paired, column_names, group_tables
from lcp_mip.validation.pilot import pilot_size
from lcp_mip.validation.sources import read_source

if TYPE_CHECKING:
    from lcp_mip.scoring.log import Log
    from lcp_mip.scoring.scorer import Scorer

_LAST_MOMENT = 0.5  # seconds for a team to hand over after Ctrl-C
_SET_ASIDE = 4  # one case in so many tests a team whose class has no exact search


class _Cases(NamedTuple):
    """`train` chooses the team, and `test` values it: the `rows` of the source, scored unbiasedly.

    With the method "class", both hold all the cases.
    """

    method: Method
    train: Instance
    test: Instance
    rows: Positions
    scorer: "Scorer | None"


def fit(source: Any, *, heldout: bool = True, **keywords: Any) -> Fit:
    """The keywords are those of `FitOptions`, and for a log those of `ScoreOptions`."""
    options = FitOptions.of(split_keywords(keywords)[1])
    _refuse_case_by_case(options)
    carried = [*options.group_columns(), *column_names(options.by), *(options.test_from or ())]
    if options.current is not None:
        carried.append(options.current)
    clock = Clock(options.time_limit, options.progress)
    checked = read_source(source, keywords | {"carry": carried} if carried else keywords)[0]
    if not (heldout and checked.humans):
        options.refuse("current", where="without held-out values, which need a human's rewards")
    run = _FitRun(options, clock, heldout, len(checked))
    with clock, suppress(Stopped):
        run.fit(checked)
    return run.finished()


class _FitRun:
    """`_found` grows step by step, so that a stop keeps what was known by then."""

    def __init__(self, options: FitOptions, clock: Clock, heldout: bool, cases: int) -> None:
        self._options, self._clock, self._heldout = options, clock, heldout
        self._notes: list[str] = []
        self._cut_short = False
        router, policy = str(options.router_class).lower(), str(options.policy_class)
        nothing = Result(
            status="time_limit", solver="none", router=router, policy=policy, seconds=0, cases=cases
        )
        self._found = Fit(result=nothing)

    def fit(self, source: "Log | Instance") -> None:
        cases = self._cases(source)
        train, clock = cases.train, self._clock
        checkpoint: Any = SharedPath.of(train, self._options.solve_options(), "fit")
        menu = Menu(train, replace(self._options, checkpoint=checkpoint))
        judges = self._heldout and bool(train.humans)
        certifies = judges and cases.method == "class"
        judged = cases.test if cases.method == "class" else train
        with clock.part(0.6 if certifies else 0.9) as part:
            search, selection = searched(
                train, judged, menu, part, validate=certifies, rivals=judges
            )
        best = selection.best(None)
        in_time = not clock.reason
        if certifies and in_time:
            with suppress(Stopped):
                best = selection.best(clock)
        best = self._settled(best, search)
        self._cut_short = search.cut_short
        if best is None:
            return
        self._found = replace(self._found, trials=selection.trials(best.setting))
        # If solving on noise used up the time, the remaining draws count with their bounds.
        if not in_time or clock.reason == "interrupted":
            clock.check()
        team = best.team
        self._found = replace(self._found, groups=group_tables(team, cases.test, self._options.by))
        if not train.humans:
            self._notes.append("With no 'human:<name>' column, there is no gain to measure.")
        if not judges:
            return

        def measured(candidate: Candidate) -> Measured:
            if not certifies:
                return Measured(candidate.team, Paired.of(candidate.team, cases.test))
            noise = search.noise(candidate, clock)
            return Measured(candidate.team, candidate.paired, noise, candidate.optimism)

        alone = selection.best_alone() if team.router and best.result.deferral_rate else best
        self._judge(cases, measured(best), measured(alone) if alone else None)

    def finished(self) -> Fit:
        found, stopped, notes = self._found, self._clock.reason, self._notes
        if stopped == "interrupted":
            found = replace(found, result=replace(found.result, status="interrupted"))
            notes.insert(0, "The fit was interrupted; this is what had been found.")
        elif stopped or self._cut_short:
            stopped = "time_limit"
            notes.insert(
                0, "The time limit cut the fit short; a longer one may find a better team."
            )
        return replace(found, stopped=stopped, seconds=self._clock.seconds, notes=tuple(notes))

    def _cases(self, source: "Log | Instance") -> _Cases:
        options, scorer = self._options, None
        instance = test = source if isinstance(source, Instance) else _blank(source)
        _check_names(instance, options)  # before any model is fitted
        later = later_cases(instance, options.test_from) if options.test_from else None
        if not isinstance(source, Instance):
            scorer = self._scored(source)
            instance = test = scorer.instance()
            if source.options.estimator != "dr":
                test = scorer.instance(estimator="dr")
        method: Method = "class"
        rows = np.arange(len(instance))
        if later is not None:
            choosing, valuing = apart(test, later, options.seed)
            method, rows = "later", np.flatnonzero(valuing)
            if unused := np.count_nonzero(~choosing & ~valuing):
                self._notes.append(
                    "A cluster's cases share their luck, so none served in both periods. That "
                    f"left out {counted(unused, 'case')}."
                )
            earlier = self._earlier(scorer, choosing) if scorer else instance.take(choosing)
            instance, test = without_features(earlier, options.test_from or ()), test.take(rows)
        elif self._heldout and not options.policy_class.exact:
            folds = cross_folds(instance, _SET_ASIDE, options.seed)
            if not folds:
                raise InputError("there are too few cases or clusters to set some aside")
            method, rows = "set_aside", folds[0].rows
            instance, test = folds[0].train, test.take(rows)
        self._found = replace(self._found, instance=instance)
        return _Cases(method, instance, test, rows, scorer)

    def _scored(self, log: "Log") -> "Scorer":
        from lcp_mip.scoring.diagnostics import diagnose  # loads scikit-learn
        from lcp_mip.scoring.scorer import Scorer

        self._clock.report("scoring the log")
        with self._clock.unwinding():
            scorer = Scorer(log, self._clock.check)
            self._found = replace(self._found, diagnostics=diagnose(scorer))
        return scorer

    def _earlier(self, whole: "Scorer", rows: Mask) -> Instance:
        """These cases, scored by models that see no later one."""
        from lcp_mip.scoring.scorer import Scorer

        log = whole.log.take(rows)
        try:
            log.require_cases(log.options.folds, f"{log.options.folds} folds need")
            log = replace(log, later=True)  # so that someone may have joined the staff since
            with self._clock.unwinding():
                return Scorer(log, self._clock.check, hidden=whole.hidden).instance()
        except InputError as error:
            raise InputError(f"among the cases before --test-from, {error}") from None

    def _settled(self, best: Candidate | None, search: Search) -> Candidate | None:
        """Records the team to save. Without a candidate, the loosest setting has the last word."""
        clock, menu = self._clock, search.menu
        if best is None:
            part = Clock(_LAST_MOMENT) if clock.reason else clock.part(1 / 2)
            last = search.solved(menu.loosest(), menu.final(menu.loosest()), part)
            if isinstance(last, Result):
                self._found = replace(self._found, result=last)
                return None
            best = last
        elif (options := menu.final(best.setting)) != best.options:  # the user set an engine
            again = search.solved(best.setting, options, clock.part(1 / 2))
            if isinstance(again, Candidate) and again.result.finished:
                best = replace(again, validation=best.validation)
        team = with_intervals(best.team, search.instance)
        self._found = replace(
            self._found,
            result=replace(best.result, team=team),
            smoothed=best.setting.smoothed,
            folds=best.validation.folds if best.validation else (),
        )
        if best.thin:
            self._notes.append(
                f"In some leaf, fewer than {FEWEST_TOOK} cases took the action that the AI is "
                "given, and no team without such a leaf was found. Do not rely on that leaf."
            )
        return best

    def _judge(self, cases: _Cases, team: Measured, alone: Measured | None) -> None:
        options, logged = self._options, None
        if _is_estimated(cases.test):
            scorer = cases.scorer
            logged = (
                Logged.of_scorer(scorer, cases.rows, team.team)
                if scorer
                else Logged.of_instance(cases.test)
            )
        values = heldout_values(team, alone, cases.method, options.solve_options(), logged)
        gain, result = values.gain_over_human, self._found.result
        if cases.method == "class":
            result = replace(result, certified_gain=gain.low)
        self._found = replace(
            self._found,
            result=result,
            heldout=values,
            current=None if options.current is None else current_rule(team, options.current),
            pilot=pilot_size(team.team, cases.test, gain.value),
        )
        if alone is None:
            why = "in time" if self._cut_short else "that meets the constraints"
            self._notes.append(f"No AI alone was found {why}.")


def _is_estimated(instance: Instance) -> bool:
    """Whether the reward of some action is not known for every case."""
    return len(known_actions(instance.scoring, instance.actions)) < len(instance.actions)


def _refuse_case_by_case(options: FitOptions) -> None:
    """Only a fit that values the team on other cases solves on a part of them."""
    for own in options.constraints if options.test_from else ():
        parts = (own.ai, own.human, own.fixed) if isinstance(own, Share) else ()
        if any(np.ndim(part) == 2 and len(part) > 1 for part in parts):
            raise InputError(
                f"constraint {own.name!r} counts case by case, and --test-from solves on a part "
                "of the log; give a function from an instance to that Share instead"
            )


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
