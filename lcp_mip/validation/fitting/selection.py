"""Depths and leaf sizes by cross-validation on one instance.

A part is held out by setting its gains to zero. So one set of codes serves every part, and leaf
sizes and constraints, which read no reward, mean what they will mean in the final solve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.rules import FIXED
from lcp_mip.core.team import Decisions
from lcp_mip.core.value import assess
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem, TreePair
from lcp_mip.solvers.search.search import solve_search
from lcp_mip.solving.setup import Setup, gate_of, threads_of
from lcp_mip.solving.simplify import simplified
from lcp_mip.validation.fitting.fitted import Trial
from lcp_mip.validation.fitting.settings import FitPlan, Setting
from lcp_mip.validation.forward import instance_folds
from lcp_mip.validation.intervals import estimate

_PARTS = 3
_DOUBT = 0.25  # of a 95% interval's half-width: about half a standard error


class Selection:
    """Values settings until `clock` runs out, and picks among those valued."""

    def __init__(self, instance: Instance, plan: FitPlan, clock: Clock) -> None:
        self._instance, self._plan, self._clock = instance, plan, clock
        self._part = instance_folds(instance, _PARTS, plan.options.seed)
        self._tried: list[tuple[Setting, Floats | None]] = []  # None where infeasible

    def try_all(self, settings: Sequence[Setting]) -> None:
        """Raises `Stopped` or KeyboardInterrupt if cut short; what was valued is kept."""
        known = [setting for setting, _ in self._tried]
        wanted = [setting for setting in settings if len(settings) > 1 and setting not in known]
        for _, alike in groupby(wanted, key=lambda setting: setting[:2]):
            if self._clock.remaining == 0:
                raise Stopped
            with Clock(self._clock.remaining) as clock:
                try:
                    self._try_classes(sorted(alike, key=lambda setting: setting.min_leaf), clock)
                finally:
                    if clock.reason == "interrupted":
                        raise KeyboardInterrupt

    def choice(self, settings: Sequence[Setting]) -> Setting:
        """The simplest setting that the best does not clearly beat."""
        valued = list(self._valued(settings))
        if not valued:
            return settings[0]
        best = max((rewards for _, rewards in valued), key=self._instance.weight.dot)
        losses = (
            (setting, estimate(best - rewards, self._instance)) for setting, rewards in valued
        )
        return next(
            setting
            for setting, loss in losses
            if loss.value <= (0 if loss.high is None else _DOUBT * (loss.high - loss.value))
        )

    def trials(self, settings: Sequence[Setting], chosen: Setting) -> tuple[Trial, ...]:
        return tuple(
            Trial(
                str(setting.router or "none"),
                str(setting.policy),
                setting.min_leaf,
                float(np.average(rewards, weights=self._instance.weight)),
                setting == chosen,
            )
            for setting, rewards in self._valued(settings)
        )

    def _valued(self, settings: Sequence[Setting]) -> Iterator[tuple[Setting, Floats]]:
        for setting in settings:
            for known, rewards in self._tried:
                if known == setting and rewards is not None:
                    yield setting, rewards

    def _try_classes(self, settings: Sequence[Setting], clock: Clock) -> None:
        """One pair of classes at rising leaf sizes. An optimum whose leaves suffice is kept."""
        instance = self._instance
        options = self._plan.trial(instance, settings[0], clock.remaining)
        setup, runner = Setup(instance, options, clock), Runner(clock, threads_of(options))
        whole, part = setup.problem, self._part[setup.open]
        decided = Decisions(np.full(len(instance), FIXED), gate_of(instance, options)[1])
        optima: dict[int, TreePair | None] = {}
        for setting in settings:
            sized = replace(whole, min_leaf=max(setting.min_leaf, 1))
            for k in range(_PARTS):
                trees = optima.get(k)
                if trees is None or not sized.keeps_min_leaf(*trees):
                    gain = whole.gain * ((part != k) * _PARTS / (_PARTS - 1))[:, None]
                    trees = optima[k] = _optimum(replace(sized, gain=gain), runner)
                if trees is None:
                    self._tried.append((setting, None))
                    break
                held = setup.open[part == k]
                decided.route[held] = whole.router.labels(trees[0])[part == k]
                decided.action[held] = whole.policy.labels(trees[1])[part == k]
            else:
                self._tried.append((setting, assess(decided, instance, options).rewards))


def _optimum(problem: Problem, runner: Runner) -> TreePair | None:
    if problem.rows:
        from lcp_mip.solvers.path.solve import solve_path  # Pyomo is slow to load

        solution = solve_path(problem, runner)
    else:
        solution = solve_search(problem, runner)
    runner.clock.check()
    return simplified(problem, *solution.trees) if solution.trees else None
