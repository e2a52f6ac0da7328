"""The candidates that the saved team is chosen from: each setting's team, cross-validated."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import NamedTuple

from lcp_mip.core.classes import Candidates
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.staff import is_dealt, pooled
from lcp_mip.core.team import decided_alike
from lcp_mip.fitting.candidates import Candidate, Training, solve_setting
from lcp_mip.fitting.cross_validation import cross_validated
from lcp_mip.fitting.selection import best_team
from lcp_mip.fitting.settings import Classes, Humans, Menu
from lcp_mip.reduction.setup import threads_of
from lcp_mip.validation.intervals import LEVEL, is_gain

_NAMED_LEVEL = LEVEL / 4  # the teams that name people get this much of the level
_BLUR = 0.04  # of the cases
_TRIFLE = 0.005  # of a gain
_WORTH_A_THREAD = 10_000  # cases


class Shortlist(NamedTuple):
    """The `eligible` teams may be saved. Those of the AI `alone` are what it is compared with."""

    training: Training
    eligible: list[Candidate]
    alone: list[Candidate]
    cut_short: bool


def shortlist(
    train: Instance, judged: Instance, menu: Menu, clock: Clock, *, validate: bool, rivals: bool
) -> Shortlist:
    """The menu's teams, and if `rivals` is set, those of the AI alone too.

    Unless `validate` is set, they are cross-validated only where there is a choice. They name
    people only if that is clearly better than dealing cases as today: among people who are alike,
    the best router mostly follows the noise in their scores.
    """
    if not (is_dealt(train) and _may_pool(menu)):
        return _listed(Training(train, judged, menu), clock, validate, rivals)
    whole = pooled(train)
    as_today = Training(whole, pooled(judged), Menu(whole, menu.options, LEVEL - _NAMED_LEVEL))
    with clock.part(1 / 2) as half:
        dealt = _listed(as_today, half, validate, rivals)
    by_name = Training(train, judged, Menu(train, menu.options, _NAMED_LEVEL, routed=True))
    named = _listed(by_name, clock, validate, rivals=False)
    better = named if _beats(best_team(named.eligible), best_team(dealt.eligible)) else dealt
    return better._replace(alone=dealt.alone, cut_short=dealt.cut_short or named.cut_short)


def _listed(training: Training, clock: Clock, validate: bool, rivals: bool) -> Shortlist:
    """Solves and cross-validates class after class, for as long as the clock allows."""
    menu, cut_short = training.menu, False
    wanted = [*menu.eligible, *menu.rivals] if rivals else menu.eligible
    validate = validate or len(wanted) > 1 or len(menu.settings(wanted[0])) > 1
    found: list[Candidate] = []
    with suppress(Stopped), _learning(training, wanted, clock) as learned:
        for classes in wanted:
            clock.check()
            clock.report(f"trying router {classes.router or 'none'}, policy {classes.policy}")
            # Among several classes, only the one that is chosen goes to the user's engine.
            options_of = menu.final if menu.eligible == [classes] else menu.quick
            known, classes = len(found), learned(classes)
            for setting in menu.settings(classes):
                solved = solve_setting(training, setting, options_of(setting), clock.part(2 / 3))
                result = solved.result if isinstance(solved, Candidate) else solved
                cut_short |= result.status == "time_limit"
                if isinstance(solved, Candidate) and not any(_repeats(solved, c) for c in found):
                    found.append(solved)
                clock.check()
            if found[known:] and validate and classes.policy.exact:
                found[known:] = cross_validated(found[known:], clock)
    eligible = [candidate for candidate in found if candidate.setting.classes in menu.eligible]
    alone = [candidate for candidate in found if candidate.team.router is None]
    return Shortlist(training, eligible, alone, cut_short or clock.reason is not None)


@contextmanager
def _learning(
    training: Training, wanted: list[Classes], clock: Clock
) -> Iterator[Callable[[Classes], Classes]]:
    """Gives classes their scorecards. A long table's are learned while the trees are solved."""
    threads = threads_of(training.menu.options.solve_options())
    if threads == 1 or len(training.instance) < _WORTH_A_THREAD or wanted[0].learned:
        yield partial(training.learned, clock=clock)
        return
    aside, context = clock.part(stage=None), copy_context()
    with ThreadPoolExecutor(1) as pool:  # in their order, since each starts from those before
        cards = {
            c: pool.submit(context.run, training.learned, c, aside) for c in wanted if c.learned
        }
        try:
            yield lambda classes: cards[classes].result() if classes.learned else classes
        finally:
            aside.halt("time_limit")
            pool.shutdown(cancel_futures=True)


def _repeats(candidate: Candidate, simpler: Candidate) -> bool:
    """Whether it decides as the `simpler` one does, and so need not be cross-validated.

    Nearly so is enough for a smoothed team, since smoothing blurs a sharp threshold, and for one
    with more leaves and next to the same gain. An AI alone never repeats a team with a router,
    which is to be compared with it.
    """
    if candidate.team.router is None and simpler.team.router is not None:
        return False
    alike = decided_alike(candidate.paired.decisions, simpler.paired.decisions).mean()
    more = abs(candidate.gain.value - simpler.gain.value)
    is_idle = more < _TRIFLE * simpler.gain.value and candidate.leaves > simpler.leaves
    blurred = candidate.setting.smoothed or (is_idle and not simpler.thin)
    return bool(alike >= (1 - _BLUR if blurred else 1))


def _may_pool(menu: Menu) -> bool:
    """Not where the user named both classes, or gave anything that may count people by position."""
    options = menu.options
    if options.constraints or isinstance(options.router_class, Candidates):
        return False
    return any(classes.router == Humans() for classes in menu.eligible)


def _beats(named: Candidate | None, plain: Candidate | None) -> bool:
    """Whether the whole interval of its lead in cross-validation is above zero."""
    if named is None or plain is None:
        return named is not None
    if named.thin != plain.thin:
        return plain.thin
    if named.validation is None or plain.validation is None:
        return False
    return is_gain(named.paired.estimate(named.validation.gains - plain.validation.gains))
