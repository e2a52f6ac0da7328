"""The best team of each setting, and what cross-validation expects of it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import Leaf, leaves
from lcp_mip.core.shares import shares_of
from lcp_mip.core.staff import deciders
from lcp_mip.core.team import Decisions, Team, decided_alike
from lcp_mip.core.value import ai_scores, assess, best_human, human_rewards
from lcp_mip.fitting.certificate import Noise
from lcp_mip.fitting.fitted import FoldTeam
from lcp_mip.fitting.leaves import largest_thin_leaf
from lcp_mip.fitting.settings import Classes, Humans, Menu, Setting
from lcp_mip.fitting.smoothing import Smoother
from lcp_mip.reduction.answer import result_of
from lcp_mip.reduction.setup import Setup, threads_of
from lcp_mip.reduction.solve import solve
from lcp_mip.reduction.solver import optimum
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.validation.folds import Fold, cross_folds, hold_out
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import Estimate

_FOLDS = 3
_SMOOTHED_LEAF = 0.02  # standard errors that a leaf must earn, where every split earns a little
_BLUR = 0.04  # of the cases
# In half-widths of its interval, the gain that is all put down to luck, and the one that is half.
_NEGLIGIBLE, _DOUBT = 0.25, 0.9


class Validation(NamedTuple):
    """A setting's cross-validated gain over the humans, per case and on average."""

    gains: Floats
    gain: Estimate
    folds: tuple[FoldTeam, ...]


@dataclass(eq=False)
class Candidate:
    """A setting's team on all cases. `gain` is its in-sample gain over the humans."""

    setting: Setting
    options: SolveOptions
    result: Result
    team: Team
    paired: Paired
    gain: Estimate
    thin: bool
    validation: Validation | None = None
    noise: Noise | None = None

    @property
    def expected(self) -> float:
        """The gain to expect on new cases.

        The best of many cross-validated gains is flattered too. So one that chance could explain
        is shrunk towards zero, and a clear one is left as it is.
        """
        if self.gain.low == self.gain.high == 0:
            return 0.0
        found = self.validation.gain if self.validation else self.gain
        half_width = 0.0 if found.high is None else found.high - found.value
        value = min(found.value, self.gain.value)
        if self.validation is None:  # time ran out; on noise, a leaf earns about this much
            value -= self.leaves * 0.6 * half_width
        if value <= _NEGLIGIBLE * half_width:
            return min(value, 0.0)
        return value / (1 + (_DOUBT * half_width / value) ** 4)

    @property
    def error(self) -> float:
        """The standard error of its gain, roughly."""
        return 0.0 if self.gain.high is None else (self.gain.high - self.gain.value) / 2

    @property
    def defers_all(self) -> bool:
        return bool((self.paired.decisions.route >= 0).all())

    @property
    def leaves(self) -> int:
        return sum(len(leaves(rule)) for rule in (self.team.router, self.team.policy) if rule)

    @property
    def optimism(self) -> float:
        return self.gain.value - self.expected


class Search:
    """Teams are chosen on `instance`, and measured on `judged`: its cases with unbiased scores.

    `staff` is what the humans earn per case; where there are none, what a random action does.
    `error` is the least standard error of the gain of always taking one action.
    """

    def __init__(self, instance: Instance, judged: Instance, menu: Menu) -> None:
        self.instance, self.judged, self.menu = instance, judged, menu
        self._smoother = Smoother(instance)
        self.cut_short = False
        any_team = Team.on(judged, None, Leaf(0), None, menu.options.solve_options().conditions)
        staff = Paired.of(any_team, judged).human
        self.staff = judged.gamma.mean(axis=1) if staff is None else staff
        share = judged.weight / judged.weight.sum()
        gains = judged.gamma - self.staff[:, None]
        self.error = float(np.sqrt(share**2 @ (gains - share @ gains) ** 2).min())

    def find(self, clock: Clock, *, validate: bool, rivals: bool) -> list[Candidate]:
        """Solves and cross-validates class after class, for as long as the clock allows.

        Unless `validate` is set, only a choice among several settings is cross-validated.
        """
        menu = self.menu
        wanted = [*menu.eligible, *menu.rivals] if rivals else menu.eligible
        validate = validate or len(wanted) > 1 or len(menu.settings(wanted[0])) > 1
        found: list[Candidate] = []
        with suppress(Stopped):
            for classes in wanted:
                clock.check()
                clock.report(f"trying router {classes.router or 'none'}, policy {classes.policy}")
                known = len(found)
                for candidate in self._solved_all(classes, clock):
                    if not any(_repeats(candidate, simpler) for simpler in found):
                        found.append(candidate)
                if found[known:] and validate and classes.policy.exact:
                    self._validate(found[known:], clock)
        self.cut_short |= clock.reason is not None
        return found

    def solved(self, setting: Setting, options: SolveOptions, clock: Clock) -> Candidate | Result:
        """The setting's best team with no thin leaf; or the result, if that has no team.

        Thin leaves are removed by raising the leaf size, so that the team is still the optimum of
        a class that can be named. `thin` is set where no leaf size helps.
        """
        result = self._result(setting, options, clock)
        self.cut_short |= result.status == "time_limit"
        if (team := result.team) is None:
            return result
        while thin := largest_thin_leaf(team, self.instance):
            size = min(max(2 * setting.min_leaf, thin + 1), len(self.instance))
            if size <= thin or not self.menu.takes_leaf_size:
                break
            larger = self._result(setting, replace(options, min_leaf=size), clock)
            if larger.team is None or not larger.finished:
                break
            setting, options = setting._replace(min_leaf=size), replace(options, min_leaf=size)
            result, team = larger, larger.team
        paired = Paired.of(team, self.judged)
        gain = paired.estimate(paired.team - self.staff)
        return Candidate(setting, options, result, team, paired, gain, bool(thin))

    def noise(self, candidate: Candidate, clock: Clock) -> Noise:
        """That of the candidate's class, at the class's share of the level."""
        if candidate.noise is None:
            setting, decisions = candidate.setting, candidate.paired.decisions
            options, level = self.menu.quick(setting), self.menu.level(setting.classes)
            candidate.noise = Noise(self.judged, options, self.staff, decisions, level, clock)
        return candidate.noise

    def smoothed_gain(self, candidate: Candidate) -> float:
        """The candidate's gain over the humans on smoothed scores."""
        scores, conditions = self._smoothed, candidate.team.conditions
        staff = scores.gamma.mean(axis=1)
        if scores.humans:  # as the log assigned them, if it tells
            person = deciders(scores)
            person = np.array(best_human(self.judged, conditions)) if person is None else person
            staff = human_rewards(scores, conditions)[np.arange(len(scores)), person]
        rewards = assess(candidate.paired.decisions, scores, conditions).rewards
        return float(np.average(rewards - staff, weights=scores.weight))

    def _solved_all(self, classes: Classes, clock: Clock) -> Iterator[Candidate]:
        # Among several classes, only the one that is chosen goes to the engine that the user set.
        options_of = self.menu.final if self.menu.eligible == [classes] else self.menu.quick
        for setting in self.menu.settings(classes):
            found = self.solved(setting, options_of(setting), clock.part(2 / 3))
            if isinstance(found, Candidate):
                yield found
            clock.check()

    def _result(self, setting: Setting, options: SolveOptions, clock: Clock) -> Result:
        if setting.smoothed:
            return self._smoothed_result(setting, options, clock)
        result = solve(self.instance, options, clock.part())
        if result.team and setting.classes.router == Humans():  # solved with no gate, and no choice
            conditions = replace(options, overlap=self.menu.options.overlap).conditions
            team = replace(result.team, conditions=conditions)
            result = replace(result, team=team, free_value=None)
        return result

    def _smoothed_result(self, setting: Setting, options: SolveOptions, clock: Clock) -> Result:
        """The optimum on smoothed scores, with the figures of the plain ones and no proof."""
        instance, penalised = self.instance, replace(options, leaf_penalty=self._penalty(setting))
        result = solve(self._smoothed, penalised, clock.part())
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

    def _validate(self, candidates: list[Candidate], clock: Clock) -> None:
        """Cross-validates settings of the same classes.

        A fold is held out by hiding its scores. So one set of codes serves every fold, and leaf
        sizes and constraints mean what they mean on all cases.
        """
        options = self.menu.trial(candidates[0].setting)
        setup, runner = Setup(self.instance, options, clock), Runner(clock, threads_of(options))
        folds: dict[Candidate, list[FoldTeam]] = {candidate: [] for candidate in candidates}

        def choose(fold: Fold, _: Clock) -> dict[Candidate, Decisions]:
            found = {}
            for candidate in candidates:
                decided = optimum(self._without(fold, setup, candidate.setting), runner).decisions()
                clock.check()
                if decided is not None:
                    found[candidate] = Decisions(*(part[fold.rows] for part in decided))
                    alike = decided_alike(decided, candidate.paired.decisions)
                    share = float(np.average(alike, weights=self.judged.weight))
                    folds[candidate].append(FoldTeam(len(fold.train_rows), len(fold.rows), share))
            return found

        heldout = hold_out(self._folds, choose, options, clock)
        if heldout and len(heldout.folds) == len(self._folds):
            for candidate, assessed in heldout.assessments.items():
                gains = np.zeros(len(self.staff))  # a fold of no weight is never valued
                gains[heldout.rows] = assessed.rewards - self.staff[heldout.rows]
                gain = candidate.paired.estimate(gains)
                candidate.validation = Validation(gains, gain, tuple(folds[candidate]))

    def _without(self, fold: Fold, setup: Setup, setting: Setting) -> Setup:
        scores = self._smoother.instance(setting.smoothed, fold.train_rows)
        return setup.rescored(
            ai_scores(scores, setup.options),
            human_rewards(scores, setup.options),
            scores.gamma,
            min_leaf=min(max(setting.min_leaf, 1), len(scores) + 1),
            penalty=self._penalty(setting) * len(scores),
        )

    def _penalty(self, setting: Setting) -> float:
        smoothed = _SMOOTHED_LEAF * self.error if setting.smoothed else 0.0
        return self.menu.options.leaf_penalty + smoothed

    @cached_property
    def _smoothed(self) -> Instance:
        return self._smoother.instance(True, np.arange(len(self.instance)))

    @cached_property
    def _folds(self) -> list[Fold]:
        return cross_folds(self.judged, _FOLDS, self.menu.options.seed)


def _repeats(candidate: Candidate, simpler: Candidate) -> bool:
    """Whether it adds nothing. An AI alone is needed for comparison, even if a team repeats it.

    Smoothing blurs a sharp threshold, so its team must differ from a plain one by more than that.
    """
    if candidate.team.router is None and simpler.team.router is not None:
        return False
    alike = decided_alike(candidate.paired.decisions, simpler.paired.decisions).mean()
    return bool(alike >= (1 - _BLUR if candidate.setting.smoothed else 1))
