"""`solve --certify`: a solve, and a lower limit on its team's true gain."""

from contextlib import suppress
from dataclasses import fields, replace

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.fitting.alternatives import with_alternatives_to
from lcp_mip.fitting.candidates import Candidate, Training, solve_setting
from lcp_mip.fitting.certificate import Noise
from lcp_mip.fitting.cross_validation import cross_validated
from lcp_mip.fitting.leaves import with_intervals
from lcp_mip.fitting.luck import Luck
from lcp_mip.fitting.options import CertifyOptions, FitOptions
from lcp_mip.fitting.settings import Classes, Menu
from lcp_mip.reduction import grids
from lcp_mip.reduction.alternatives import solving, with_alternatives
from lcp_mip.reduction.checkpoint import SharedPath
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.solve import require_instance, solve
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import LEVEL, Estimate


def solve_and_certify(instance: Instance, options: CertifyOptions, clock: Clock) -> Result:
    """`solve`, with `certified_gain` and the leaves' intervals. The solve gets half of the time."""
    require_instance(instance)
    if not instance.humans:
        raise InputError("--certify needs a 'human:<name>' column, to measure the gain from")
    if not options.policy_class.exact:
        raise InputError("--certify needs an exact class; `fit` tests logistic on cases set aside")
    instance = instance.allowing(options.allowed)
    with clock:
        if Classes(options.router_class, options.policy_class, options.levels).learned:
            return _with_scorecards(instance, options, clock)
        effort = grids.CERTIFIED
        result = solve(instance, options, clock.part(1 / 2), effort)
        if result.status == "infeasible" and result.max_bins != "all":  # finer bins may have a team
            result = solve(instance, options, clock.part(1 / 2), effort := grids.ONE_SOLVE)
        if result.team is None or clock.reason == "interrupted":
            return result
        result = replace(result, team=with_intervals(result.team, instance))
        try:
            low = _certified(instance, options, effort, result, clock)
        except Stopped:
            return replace(result, status="interrupted")
        if options.alternatives:
            result = with_alternatives(result, instance, options, solving(effort), clock)
    return _noted(result, low, clock)


def _certified(
    instance: Instance, options: SolveOptions, effort: Effort, result: Result, clock: Clock
) -> float | None:
    assert result.team
    paired = Paired.of(result.team, instance)
    assert paired.human is not None
    gains = paired.team - paired.human
    noise = Noise(instance, options, effort, paired.human, paired.decisions, LEVEL, clock)
    return noise.low(paired.estimate(gains)) if gains.any() else 0.0


def _with_scorecards(instance: Instance, options: CertifyOptions, clock: Clock) -> Result:
    """No class covers what a scorecard learns, so its team and its limit are those of `fit`."""
    named = {entry.name: getattr(options, entry.name) for entry in fields(SolveOptions)}
    named |= {"router": options.router_class, "policy": options.policy_class}
    named["checkpoint"] = SharedPath.of(instance, options, "certify")  # leaf sizes may be raised
    training = Training(instance, instance, menu := Menu(instance, FitOptions(**named)))
    (setting,) = menu.settings(training.learned(menu.eligible[0], clock))
    found = solve_setting(training, setting, menu.final(setting), clock.part(1 / 2))
    if not isinstance(found, Candidate):
        return found
    result, low = replace(found.result, team=with_intervals(found.team, instance)), None
    with suppress(Stopped):
        clock.check()
        (found,) = cross_validated([found], clock)
        low = (
            0.0 if found.gain == Estimate(0, 0, 0) else Luck(found, clock).over(training.staff).low
        )
    if clock.reason:
        return replace(result, status=clock.reason)
    if options.alternatives:
        result = with_alternatives_to(found, result, clock)
    return _noted(result, low, clock)


def _noted(result: Result, low: float | None, clock: Clock) -> Result:
    note = (
        "The certified gain assumes that the scores are unbiased, that no case's scores come from "
        "a model fitted on that case, and that cases or clusters are independent."
    )
    if low is None:
        note = "No gain is certified: that needs ten independent cases, and no DM scores."
    return replace(result, certified_gain=low, notes=(*result.notes, note), seconds=clock.seconds)
