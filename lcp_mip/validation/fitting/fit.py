"""From a log to a team and its held-out value."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.constraints import Share, shares_of
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.core.value import decisions_on, deferral_costs
from lcp_mip.scoring.cross_fitting import read_log
from lcp_mip.scoring.diagnostics import diagnose
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.options import split_keywords
from lcp_mip.scoring.scorer import Scorer
from lcp_mip.solving.checkpoint import SharedPath
from lcp_mip.solving.solve import solve
from lcp_mip.validation.fitting.fitted import Fit, FoldTeam, Trial
from lcp_mip.validation.fitting.gains import Logged, decided_alike, heldout_values
from lcp_mip.validation.fitting.selection import Selection
from lcp_mip.validation.fitting.settings import FitPlan, Setting
from lcp_mip.validation.forward import Fold, forward_folds, hold_out, require_folds

_LAST_MOMENT = 0.5  # seconds for a team to hand over after Ctrl-C


def fit(log: Any, *, heldout: bool = True, **options: Any) -> Fit:
    """Score a log, choose a team, and value that way of choosing on forward folds.

    `log` is a data frame or a file; the keywords are those of `cross_fit` and `solve`. Classes
    and leaf size are chosen by cross-validation unless given. `time_limit` covers the whole fit,
    and both it and Ctrl-C keep what has been found. `heldout=False` skips the forward folds.
    """
    scoring, solving = split_keywords(options)
    chosen = SolveOptions.of(solving)
    clock = Clock(chosen.time_limit, chosen.progress)
    checked = read_log(log, **scoring)
    if heldout:
        require_folds(checked)
    _check_options(checked, chosen)
    return _Run(checked, FitPlan(chosen, set(solving), len(checked)), clock, heldout).fit()


class _Run:
    """Ctrl-C arrives as KeyboardInterrupt, so that it also stops a model in the middle of a fit."""

    def __init__(self, log: Log, plan: FitPlan, clock: Clock, heldout: bool) -> None:
        self._log, self._plan, self._clock = log, plan, clock
        self._step_count = (log.options.folds - 1) * heldout
        self._stopped: Literal["time_limit", "interrupted"] | None = None
        self._sizes: list[tuple[int, int]] = []
        self._phase = "scoring the log"

    def fit(self) -> Fit:
        found = Fit(result=self._nothing())
        with self._stoppable():
            scorer = Scorer(self._log, self._check)
            instance = scorer.instance()
            found = replace(found, instance=instance, diagnostics=diagnose(scorer))
            result, trials = self._final_team(instance)
            found = replace(found, result=result, trials=trials)
            if result.team and self._step_count and self._stopped != "interrupted":
                found = self._with_heldout(found, result.team, instance, scorer)
        if self._stopped == "interrupted":
            found = replace(found, result=replace(found.result, status="interrupted"))
        notes = tuple(self._notes(found))
        return replace(found, stopped=self._stopped, seconds=self._clock.seconds, notes=notes)

    def _final_team(self, instance: Instance) -> tuple[Result, tuple[Trial, ...]]:
        self._phase = "choosing depths and leaf size"
        self._clock.report(self._phase)
        clock = _part_of(self._clock, 1 / 2 if self._step_count else 1)
        settings = self._plan.settings(len(instance))
        selection = Selection(instance, self._plan, _part_of(clock, 1 / 2))
        with self._stoppable():
            selection.try_all(settings)
        if self._stopped == "interrupted":
            clock = Clock(_LAST_MOMENT)
        checkpoint = SharedPath.of(instance, self._plan.options, "fit")

        def solved(setting: Setting) -> Result:
            options = self._plan.final(setting, clock.remaining)
            return self._solve(instance, replace(options, checkpoint=checkpoint))

        result = solved(setting := selection.choice(settings))
        loosest = self._plan.loosest(len(instance))
        if result.status == "infeasible" and setting != loosest:
            result = solved(setting := loosest)
        return result, selection.trials(settings, setting)

    def _with_heldout(self, found: Fit, team: Team, instance: Instance, scorer: Scorer) -> Fit:
        heldout = hold_out(self._steps(scorer), self._fold_teams, self._plan.options)
        if heldout is None:
            return found
        final, folds = decisions_on(team, instance), []
        for teams, sizes in zip(heldout.chosen, self._sizes, strict=True):
            own, alone = teams["team"], teams.get("ai")
            assert isinstance(own, Team) and isinstance(alone, Team | None)
            alike = decided_alike(decisions_on(own, instance), final)
            agreement = float(np.average(alike, weights=instance.weight))
            folds.append(FoldTeam(own, alone, *sizes, agreement))
        values = heldout_values(heldout, Logged.of(scorer, heldout.rows), self._plan.options)
        return replace(found, heldout=values, folds=tuple(folds))

    def _steps(self, scorer: Scorer) -> Iterator[Fold]:
        self._phase = "valuing on held-out folds"
        with self._stoppable():
            yield from forward_folds(self._log, check=self._check, whole=scorer)

    def _fold_teams(self, fold: Fold) -> Mapping[str, Team] | None:
        """The team and the AI alone that the same procedure finds on the earlier folds."""
        clock = _part_of(self._clock, 1 / (self._step_count - fold.number + 1.5))
        plan, train, teams = self._plan, fold.train, {}
        with self._stoppable():
            wanted = {"team": False, "ai": True}
            settings = {key: plan.settings(len(train), alone) for key, alone in wanted.items()}
            selection = Selection(train, plan, _part_of(clock, 1 / 2))
            try:
                for each in settings.values():
                    selection.try_all(each)
            except Stopped:
                self._stop("time_limit")
            solved: list[tuple[Setting, Result]] = []
            for key, alone in wanted.items():
                for setting in selection.choice(settings[key]), plan.loosest(len(train), alone):
                    result = next((old for known, old in solved if known == setting), None)
                    seconds = _part_of(clock, 1 if alone else 2 / 3).remaining
                    result = result or self._solve(train, plan.refit(train, setting, seconds))
                    solved.append((setting, result))
                    if self._stopped == "interrupted":
                        raise KeyboardInterrupt
                    if result.team:
                        teams[key] = result.team
                        break
            if "team" in teams:
                self._sizes.append((len(train), len(fold.test)))
                return teams
        return None

    def _solve(self, instance: Instance, options: SolveOptions) -> Result:
        try:
            result = solve(instance, options, Clock(options.time_limit, options.progress))
        except KeyboardInterrupt:  # it came before the solve had taken over Ctrl-C
            self._stop("interrupted")
            result = solve(instance, options, Clock(_LAST_MOMENT))
        if result.status in ("time_limit", "interrupted"):
            self._stop(result.status)
        return result

    def _check(self) -> None:
        if self._stopped == "interrupted" or self._clock.remaining == 0:
            raise Stopped
        self._clock.report(self._phase)

    def _stop(self, reason: Any) -> None:
        if self._stopped != "interrupted":
            self._stopped = reason

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            self._stop("time_limit")
        except KeyboardInterrupt:
            self._stop("interrupted")

    def _nothing(self) -> Result:
        options = self._plan.options
        return Result(
            status="time_limit",
            solver="none",
            router=str(options.router_class or "none"),
            policy=str(options.policy_class),
            seconds=0.0,
            cases=len(self._log),
        )

    def _notes(self, found: Fit) -> Iterator[str]:
        if self._stopped == "time_limit":
            yield "The time limit cut the fit short; a longer one may find a better team."
        if self._stopped == "interrupted":
            yield "The fit was interrupted; this is what had been found."
        steps = self._step_count
        if found.team and len(found.folds) < steps:
            cause = "ran out of time, " * bool(self._stopped)
            yield (
                f"{len(found.folds)} of {steps} held-out folds were valued; the others {cause}"
                "had too few clusters to train on, or gave no team that met the constraints."
            )
        if found.heldout and found.heldout.ai is None:
            yield "No AI alone was found that meets the constraints in every fold."


def _part_of(clock: Clock, share: float) -> Clock:
    return Clock(None if clock.remaining is None else share * clock.remaining)


def _check_options(log: Log, options: SolveOptions) -> None:
    """A name that the log lacks is refused before any model is fitted."""
    for own in options.constraints:
        parts = (own.ai, own.human, own.fixed) if isinstance(own, Share) else ()
        if any(np.ndim(part) == 2 and len(part) > 1 for part in parts):
            raise InputError(
                f"constraint {own.name!r} counts case by case, and fit solves on parts of the "
                "log; give a function from an instance to that Share instead"
            )
    for name in map(str, options.parity or ()):
        bare = name.removeprefix(CASE)
        if bare in log.confounders and name not in log.features and CASE + bare not in log.cases:
            raise InputError(f"--parity {name}: carry that column with --keep {bare}")
    blank = log.instance(
        np.zeros((len(log), len(log.actions))), np.zeros((len(log), len(log.humans))), {}
    )
    shares_of(blank, options)
    deferral_costs(blank, options)
