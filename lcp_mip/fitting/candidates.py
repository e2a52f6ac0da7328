"""The best team of one setting on all cases."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.classes import Scorecards
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import Leaf, charged_leaves
from lcp_mip.core.scorecard import Learned
from lcp_mip.core.shares import shares_of
from lcp_mip.core.team import Team
from lcp_mip.fitting.crossed import with_crossed_cuts
from lcp_mip.fitting.fitted import FoldTeam
from lcp_mip.fitting.leaves import largest_thin_leaf
from lcp_mip.fitting.settings import Classes, Humans, Menu, Setting
from lcp_mip.fitting.smoothing import Smoother
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.solve import solve
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import NORMAL_QUANTILE, Estimate

_LEAF_CHARGE = 0.02  # in standard errors; on smoothed scores every split earns a little


class Training:
    """Teams of the `menu` are solved on `instance`, and measured on `judged`: its unbiased scores.

    `staff` is what the humans earn per case; where there are none, what a random action does.
    `error` is the least standard error of the gain of always taking one action.
    """

    def __init__(self, instance: Instance, judged: Instance, menu: Menu) -> None:
        self.instance, self.judged, self.menu = instance, judged, menu
        self.smoother = Smoother(instance)
        self._points: Learned | None = None
        any_team = Team.on(judged, None, Leaf(0), None, menu.options.solve_options().conditions)
        staff = Paired.of(any_team, judged).human
        self.staff = judged.gamma.mean(axis=1) if staff is None else staff
        share = judged.weight / judged.weight.sum()
        gains = judged.gamma - self.staff[:, None]
        self.error = float(np.sqrt(share**2 @ (gains - share @ gains) ** 2).min())
        self.leaf_charge = menu.options.leaf_penalty + _LEAF_CHARGE * self.error

    def learned(self, classes: Classes, clock: Clock) -> Classes:
        """The classes with their scorecards. All start from one policy's points for all cases."""
        if not classes.learned:
            return classes
        options = self.menu.quick(self.menu.settings(classes)[0])
        options = with_scorecards(self.instance, options, clock, self._points)
        if not (classes.router or clock.reason) and isinstance(options.policy, Scorecards):
            self._points = options.policy.learned
        return classes._replace(router=options.router_class, policy=options.policy_class)

    @cached_property
    def smoothed(self) -> Instance:
        return self.smoother.instance(True, np.arange(len(self.instance)))

    def mean(self, values: Floats | Mask) -> float:
        return float(np.average(values, weights=self.judged.weight))


class Validation(NamedTuple):
    """The gains over the humans of the teams that a setting gave without each fold.

    `gains` is each case's under the team that did not see it, and `heldout` their mean.
    `in_sample` is the mean on the cases that those teams did see.
    """

    gains: Floats
    heldout: float
    in_sample: float
    folds: tuple[FoldTeam, ...]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting's team on all cases. `gain` is its in-sample gain over the humans."""

    training: Training
    setting: Setting
    options: SolveOptions
    result: Result
    team: Team
    paired: Paired
    gain: Estimate
    thin: bool
    validation: Validation | None = None

    @property
    def error(self) -> float:
        """The standard error of `gain`; a stand-in where no honest interval exists."""
        if self.gain.high is None:
            return self.training.error if self.gain.value else 0.0
        return (self.gain.high - self.gain.value) / NORMAL_QUANTILE

    @property
    def defers_all(self) -> bool:
        return bool((self.paired.decisions.route >= 0).all())

    @property
    def leaves(self) -> int:
        if self.setting.classes.router == Humans():
            return 0
        return charged_leaves(self.team.router) + charged_leaves(self.team.policy)

    @property
    def heldout_gain(self) -> float:
        """If time ran out first, a guess: on noise, a leaf earns about a standard error."""
        if self.validation:
            return self.validation.heldout
        return self.gain.value - self.leaves * self.error


def solve_setting(
    training: Training, setting: Setting, options: SolveOptions, clock: Clock
) -> Candidate | Result:
    """The setting's best team with no thin leaf; or the result, if that has no team.

    Thin leaves are removed by raising the leaf size, so that the team is still the optimum of a
    class that can be named. `thin` is set where no leaf size helps.
    """
    result = result_on(training, setting, options, clock)
    if (team := result.team) is None:
        return result
    while thin := largest_thin_leaf(team, training.instance):
        size = min(max(2 * setting.min_leaf, thin + 1), len(training.instance))
        if size <= thin or not training.menu.takes_leaf_size:
            break
        larger = result_on(training, setting, replace(options, min_leaf=size), clock)
        if larger.team is None or not larger.finished:
            break
        setting, options = setting._replace(min_leaf=size), replace(options, min_leaf=size)
        result, team = larger, larger.team
    paired = Paired.of(team, training.judged)
    gain = paired.estimate(paired.team - training.staff)
    return Candidate(training, setting, options, result, team, paired, gain, bool(thin))


def result_on(
    training: Training,
    setting: Setting,
    options: SolveOptions,
    clock: Clock,
    grid: Grid | None = None,
) -> Result:
    """One solve of the setting, on this grid or else on the one that its effort affords."""
    if setting.smoothed:
        return _smoothed_result(training, options, clock, grid)
    effort = training.menu.effort(smoothed=False)
    result = solve(training.instance, options, clock.part(), effort, grid)
    if result.team and setting.classes.router == Humans():  # solved with no gate, and no choice
        conditions = replace(options, overlap=training.menu.options.overlap).conditions
        result = replace(result, team=replace(result.team, conditions=conditions), free_value=None)
    if result.status == "optimal" and setting.classes.learned and setting.classes.router:
        with suppress(Stopped):
            return with_crossed_cuts(result, training.instance, options, training.menu, clock)
    return result


def _smoothed_result(
    training: Training, options: SolveOptions, clock: Clock, grid: Grid | None
) -> Result:
    """The optimum on smoothed scores, with the figures of the plain ones and no proof."""
    instance, charged = training.instance, replace(options, leaf_penalty=training.leaf_charge)
    effort = training.menu.effort(smoothed=True)
    result = solve(training.smoothed, charged, clock.part(), effort, grid)
    if result.team is None:
        return result
    team = replace(result.team, conditions=options.conditions, trained_on=instance.fingerprint)
    shares = shares_of(instance, options)
    plain = result_of(
        instance, options, team, shares, clock=clock, status=result.status, solver=result.solver
    )
    return replace(
        result,
        status="heuristic" if result.status == "optimal" else result.status,
        team=plain.team,
        value=plain.value,
        objective=plain.objective,
        bound=None,
        gap=None,
        human_value=plain.human_value,
        free_value=None,
    )
