"""From a log or an instance to a team, and the verdict on that team."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, Unpack

from threadpoolctl import threadpool_limits

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError
from lcp_mip.core.keywords import FitKeywords, with_options
from lcp_mip.core.result import Result
from lcp_mip.core.sharing import sharing
from lcp_mip.fitting.candidates import Candidate, solve_setting
from lcp_mip.fitting.cases import ScoredCases, case_by_case, scored_cases
from lcp_mip.fitting.fitted import Fit, Trial
from lcp_mip.fitting.gains import Measured, current_rule, heldout_values
from lcp_mip.fitting.leaves import FEWEST_TOOK, with_intervals
from lcp_mip.fitting.luck import Luck
from lcp_mip.fitting.options import FitOptions
from lcp_mip.fitting.selection import best_alone, best_team
from lcp_mip.fitting.settings import Menu
from lcp_mip.fitting.shortlist import Shortlist, shortlist
from lcp_mip.fitting.unrestricted import with_unrestricted
from lcp_mip.reduction.checkpoint import SharedPath
from lcp_mip.scoring.options import ScoreOptions, split_keywords
from lcp_mip.validation.groups import Paired, column_names, group_tables
from lcp_mip.validation.pilot import pilot_size
from lcp_mip.validation.sensitivity import Logged
from lcp_mip.validation.sources import read_source

_LAST_MOMENT = 0.5  # seconds for a team to hand over after Ctrl-C


@with_options(FitKeywords, ScoreOptions, FitOptions)
def fit(log: Any, *, heldout: bool = True, **keywords: Unpack[FitKeywords]) -> Fit:
    """Choose a team for a log of decisions, and say what it is worth on new cases.

    The log is scored, and the classes and the leaf size are chosen unless given. The team is their
    proved optimum, or else a "heuristic" one that promises more on new cases. `time_limit` and
    Ctrl-C keep what has been found.

    Parameters
    ----------
    log : table, path or Instance
        A row per past case: what was known, the action taken and the outcome.
    heldout : bool
        Whether to value the team on new cases, which takes part of the time.
    {options}

    Returns
    -------
    Fit
        The `team`, its `heldout` values, and the `result` of the final solve. It prints as a
        summary, and `save_report` writes a page.

    Examples
    --------
    >>> import lcp_mip
    >>> found = lcp_mip.fit("instances/logs/stylized.csv", action="action", reward="reward")
    >>> found.heldout.gain_over_human.low > 0
    True
    """
    options = FitOptions.of(split_keywords(keywords)[1])
    _refuse_case_by_case(options)
    carried = [*options.group_columns(), *column_names(options.by), *(options.test_from or ())]
    if options.current is not None:
        carried.append(options.current)
    clock = Clock(options.time_limit, options.progress)
    checked = read_source(log, keywords | {"carry": carried} if carried else keywords)[0]
    if not (heldout and checked.humans):
        options.refuse("current", where="without held-out values, which need a human's rewards")
    found = _nothing(options, len(checked))
    # Each step adds to `found`, so a stop keeps what was known.
    with clock, sharing(), suppress(Stopped), ExitStack() as after_scoring:
        cases = scored_cases(checked, options, heldout, clock)
        # Idle BLAS threads spin, and take the cores from the search.
        after_scoring.enter_context(threadpool_limits(1, "blas"))
        train = cases.train
        found = replace(found, instance=train, diagnostics=cases.diagnostics, notes=cases.notes)

        judges = heldout and bool(train.humans)
        certifies = judges and cases.method == "class"
        judged = cases.test if cases.method == "class" else train
        checkpoint: Any = SharedPath.of(train, options.solve_options(), "fit")
        menu = Menu(train, replace(options, checkpoint=checkpoint))
        with clock.part(0.6 if certifies else 0.9) as part:
            listed = shortlist(train, judged, menu, part, validate=certifies, rivals=judges)

        in_time = not clock.reason
        luck = cache(partial(Luck, clock=clock)) if certifies else None
        best = best_team(listed.eligible, luck if in_time else None)
        final, cut_short = _settled(best, listed, clock)
        found = replace(found, stopped="time_limit" if cut_short or cases.sampled else None)
        found = _with_team(found, final, _trials(listed.eligible, best))
        # If solving on noise used up the time, the remaining draws count with their bounds.
        if isinstance(final, Candidate) and in_time and clock.reason != "interrupted":
            found = replace(found, groups=group_tables(final.team, cases.test, options.by))
            if judges:
                found = _with_verdict(found, cases, final, listed.alone, luck, options)
                found = _beside_black_box(found, final, cases, clock)
            elif not train.humans:
                found = _noted(found, "With no 'human:<name>' column, there is no gain to measure.")
    return _finished(found, clock)


def _nothing(options: FitOptions, cases: int) -> Fit:
    router, policy = str(options.router_class).lower(), str(options.policy_class)
    result = Result(
        status="time_limit", solver="none", router=router, policy=policy, seconds=0, cases=cases
    )
    return Fit(result=result)


def _settled(
    best: Candidate | None, listed: Shortlist, clock: Clock
) -> tuple[Candidate | Result, bool]:
    """`best`, solved again if the user set another engine, and whether any solve ran out of time.

    If there is no `best`, the loosest setting is solved: for a team, or to say why there is none.
    """
    menu = listed.training.menu
    setting = best.setting if best else menu.loosest()
    if best and best.options == menu.final(setting):
        return best, listed.cut_short
    part = Clock(_LAST_MOMENT) if clock.reason and not best else clock.part(1 / 2)
    if not best:
        with part:
            setting = setting._replace(classes=listed.training.learned(setting.classes, part))
    last = solve_setting(listed.training, setting, menu.final(setting), part)
    result = last.result if isinstance(last, Candidate) else last
    if best and isinstance(last, Candidate) and result.finished:
        best = replace(last, validation=best.validation)
    return best or last, listed.cut_short or result.status == "time_limit"


def _with_team(found: Fit, final: Candidate | Result, trials: tuple[Trial, ...]) -> Fit:
    if isinstance(final, Result):
        return replace(found, result=final)
    if final.thin:
        found = _noted(
            found,
            f"In some leaf, fewer than {FEWEST_TOOK} cases took the action that the AI is "
            "given, and no team without such a leaf was found. Do not rely on that leaf.",
        )
    return replace(
        found,
        result=replace(final.result, team=with_intervals(final.team, final.training.instance)),
        smoothed=final.setting.smoothed,
        trials=trials,
        folds=final.validation.folds if final.validation else (),
    )


def _trials(candidates: list[Candidate], best: Candidate | None) -> tuple[Trial, ...]:
    trials = tuple(
        Trial(
            router=each.result.router,
            policy=each.result.policy,
            levels=each.setting.classes.levels,
            min_leaf=each.setting.min_leaf,
            smoothed=each.setting.smoothed,
            value=each.training.mean(each.training.staff) + each.validation.heldout,
            chosen=each is best,
        )
        for each in candidates
        if each.validation
    )
    return trials if len(trials) > 1 else ()


def _with_verdict(
    found: Fit,
    cases: ScoredCases,
    saved: Candidate,
    rivals: list[Candidate],
    luck: Callable[..., Luck] | None,
    options: FitOptions,
) -> Fit:
    """`luck` is None where other cases value the team than chose it."""

    def measured(candidate: Candidate) -> Measured:
        if luck is None:
            return Measured(candidate.team, Paired.of(candidate.team, cases.test))
        own = luck(saved) if candidate is saved else luck(candidate, only_compared=True)
        return Measured(candidate.team, candidate.paired, own)

    test = cases.test
    logged = Logged.of(saved.team, test, cases.scorer, cases.rows)
    alone = best_alone(rivals) if saved.team.router and saved.result.deferral_rate else saved
    team, ai = measured(saved), measured(alone) if alone else None
    values = heldout_values(team, ai, cases.method, options.solve_options(), logged)
    if alone is None:
        why = "in time" if found.stopped else "that meets the constraints"
        found = _noted(found, f"No AI alone was found {why}.")
    return replace(
        found,
        result=replace(found.result, certified_gain=values.gain_over_human.low if luck else None),
        heldout=values,
        current=None if options.current is None else current_rule(team, options.current),
        pilot=pilot_size(saved.team, test, values.gain_over_human.value),
    )


def _beside_black_box(found: Fit, saved: Candidate, cases: ScoredCases, clock: Clock) -> Fit:
    assert found.heldout
    clock.report("fitting a black box to compare with")
    return replace(found, heldout=with_unrestricted(found.heldout, saved, cases.test, clock.check))


def _noted(found: Fit, note: str) -> Fit:
    return replace(found, notes=(*found.notes, note))


def _finished(found: Fit, clock: Clock) -> Fit:
    stopped, notes = clock.reason or found.stopped, found.notes
    if stopped == "interrupted":
        found = replace(found, result=replace(found.result, status="interrupted"))
        notes = ("The fit was interrupted; this is what had been found.", *notes)
    elif stopped:
        notes = ("The time limit cut the fit short; a longer one may find a better team.", *notes)
    return replace(found, stopped=stopped, seconds=clock.seconds, notes=notes)


def _refuse_case_by_case(options: FitOptions) -> None:
    """Only a fit that values the team on other cases solves on a part of them."""
    if options.test_from and (shares := case_by_case(options)):
        raise InputError(
            f"constraint {shares[0].name!r} counts case by case, and --test-from solves on a part "
            "of the log; give a function from an instance to that Share instead"
        )
