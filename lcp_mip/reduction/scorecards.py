"""Learning the scorecards of some options, in turn with exact searches on cross-fitted totals."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.classes import Scorecards, Trees
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import position
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI, Role
from lcp_mip.core.scorecard import LeadAtMost, Learned, Scorecard
from lcp_mip.core.value import assess, human_rewards
from lcp_mip.points.learner import Learner
from lcp_mip.reduction.auto import coded, with_moves
from lcp_mip.reduction.decoding import decisions_of
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.setup import Setup, threads_of
from lcp_mip.reduction.solver import Optimum, optimum
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import cuts_in

_ROUNDS = 4
_CLEAR = 2  # standard errors
_FEW = 0.05  # of the cases; deferring fewer changes too little to learn the policy again
_NEVER = 1e6  # times the usual size of the scores
_WORST = 2  # such a loss is learned as so many times the worst of the others
_EFFORT = Effort(every=0.5, bins=0.5, features=2.0)


def with_scorecards(
    instance: Instance, options: SolveOptions, clock: Clock, start: Learned | None = None
) -> SolveOptions:
    """The options with their scorecards learned, or as far as the clock allowed.

    `start` is the policy's scorecard for all cases, if that is known already.
    """
    classes = options.router_class, options.policy_class
    if not any(isinstance(rules, Scorecards) and not rules.learned for rules in classes):
        return options
    learning = _Learning(instance, options, clock)
    with suppress(Stopped):
        learning.run(start)
    return _holding(options, learning.best, instance)


def crossed(options: SolveOptions) -> SolveOptions:
    """The same classes on cross-fitted totals, which no case's own score has shaped."""
    router, policy = (
        replace(rules, crossed=True) if isinstance(rules, Scorecards) else rules
        for rules in (options.router_class, options.policy_class)
    )
    return replace(options, router=router, policy=policy)


class _Cards(NamedTuple):
    router: Learned
    policy: Learned


class _Outcome(NamedTuple):
    """By case: what the best team on some `cards` `earned`, and what its `ai` would have.

    It `trusts` the policy's scorecard if the router cuts that one's leads.
    """

    cards: _Cards
    earned: Floats
    ai: Floats
    to_ai: Mask
    trusts: bool


class _Learning:
    def __init__(self, instance: Instance, options: SolveOptions, clock: Clock) -> None:
        self._instance, self._options, self._clock = instance, options, clock
        router = options.router_class and Trees(0)
        plain = replace(options.with_router_limits_only(), router=router, policy=Trees(0))
        self._setup = setup = Setup.of(instance, plain, clock.check)
        self._weight = (instance.weight / instance.weight.mean())[setup.open]
        self._actions, self._never = len(instance.actions), _never_from(instance)
        self.best = _Cards(
            self._blank("router", self._per_case(self._human_gains(np.zeros(len(self._weight))))),
            self._blank("policy", self._per_case(setup.problem.gain[:, : self._actions])),
        )

    def run(self, start: Learned | None) -> None:
        """The policy's points for all cases, then a router's, then both again for their own cases.

        A second scorecard, or points for only some cases, must earn clearly more.
        """
        setup, options = self._setup, self._options
        if not self._weight.any():
            return
        self._clock.report("learning the points")
        clusters = cluster_codes(self._instance.cases.iloc[setup.open])
        self._learner = Learner(setup.coding.table, clusters, options.seed, self._clock.check)
        if not isinstance(options.policy_class, Scorecards):
            self.best = self._with_router(self.best, self._ai_alone(), sharp=True)
            return
        self.best = self.best._replace(policy=start or self._policy(None))
        if not (options.router_class and options.router_class.depth):
            return
        first = best = self._searched(self.best)
        if isinstance(options.router_class, Scorecards):
            best = self._searched(self._with_router(self.best, self._ai_alone(), sharp=False))
            if not best or (first and not _is_clear(best, first)):
                return
            self.best = best.cards
        if best:
            self._refine(best, first or best)

    def _refine(self, best: _Outcome, first: _Outcome) -> None:
        """Learns the policy's points for the AI's cases, and the router's for that policy."""
        for _ in range(_ROUNDS):
            if best.trusts or not _FEW < np.average(best.to_ai, weights=self._weight) < 1 - _FEW:
                return
            found = self._searched(best.cards._replace(policy=self._policy(best.to_ai)))
            if found and isinstance(self._options.router_class, Scorecards):
                found = self._searched(self._with_router(found.cards, found.ai, sharp=True))
            if not (found and _is_clear(found, first) and found.earned.sum() > best.earned.sum()):
                return
            best, self.best = found, found.cards

    def _policy(self, cases: Mask | None) -> Learned:
        rules, gains = self._options.policy_class, self._setup.problem.gain[:, : self._actions]
        assert isinstance(rules, Scorecards)
        weight = self._weight if cases is None else self._weight * cases
        rewards, monotone = self._per_case(gains), self._setup.problem.monotone
        return self._learner.learn("policy", rewards, weight, rules.lines, monotone=monotone)

    def _with_router(self, cards: _Cards, ai: Floats, sharp: bool) -> _Cards:
        assert isinstance(rules := self._options.router_class, Scorecards)
        rewards = self._per_case(self._human_gains(ai))
        router = self._learner.learn("router", rewards, self._weight, rules.lines, sharp)
        return cards._replace(router=router)

    def _optimum(self, options: SolveOptions) -> Optimum:
        """With only the router's limits, which are quick to keep."""
        options = replace(options.with_router_limits_only().on_default_solver(), max_bins="auto")
        setup = coded(self._instance, crossed(options), _EFFORT, self._clock.check)
        runner = Runner(self._clock, threads_of(options))
        found = with_moves(optimum(setup, runner, phase="learning the points"), _EFFORT)
        self._clock.check()
        return found

    def _ai_alone(self) -> Floats:
        """The gains of the best policy for all cases. A team's is arbitrary where it defers."""
        setup, options = self._setup, _holding(self._options, self.best, self._instance)
        alone = replace(options.without_router_limits(), router=None, min_leaf=1)
        decisions = decisions_of(self._optimum(alone))
        assert decisions
        rewards = assess(decisions, setup.instance, options).rewards
        over_human = rewards - human_rewards(setup.instance, options)[:, -1]
        return setup.problem.gain[:, -1] + self._weight * over_human[setup.open]

    def _searched(self, cards: _Cards) -> _Outcome | None:
        """None if no team on these cards keeps the router's limits."""
        found = self._optimum(
            _holding(self._options.with_router_limits_only(), cards, self._instance)
        )
        if not found.solution.trees:
            return None
        problem, (router, policy) = found.variant.problem, found.solution.trees
        cases = np.arange(problem.cases)
        earned = problem.gain[cases, problem.labels(router, policy)]
        ai = problem.gain[cases, problem.policy.labels(policy)]
        # Each variant measures gains from its own best label; a human's are the same in all.
        shift = (self._setup.problem.gain[:, -1] - problem.gain[:, -1]) * bool(problem.humans)
        tests = [problem.router.columns[cut.column].test(cut.code) for cut in cuts_in(router)]
        trusts = any(isinstance(test, LeadAtMost) and test.card.role == "policy" for test in tests)
        return _Outcome(
            cards, earned + shift, ai + shift, problem.router.labels(router) == AI, trusts
        )

    def _human_gains(self, ai: Floats) -> Floats:
        return np.column_stack([ai, self._setup.problem.gain[:, self._actions :]])

    def _per_case(self, gains: Floats) -> Floats:
        """The problem's gains are weighted. A loss that stands for "never" would drown the rest."""
        gains = gains / np.where(self._weight, self._weight, 1)[:, None]
        never = gains < -self._never
        return np.where(never, _WORST * gains[~never].min(initial=0) or -self._never, gains)

    def _blank(self, role: Role, rewards: Floats) -> Learned:
        """The scorecard of no lines, on which the best option wins."""
        start = np.arange(rewards.shape[1]) == (self._weight @ rewards).argmax()
        card = Scorecard(role, tuple(map(int, start)), ())
        return Learned(card, card.totals(self._setup.coding.table))


def _is_clear(found: _Outcome, plain: _Outcome) -> bool:
    gains = found.earned - plain.earned
    return bool(gains.sum() > _CLEAR * np.linalg.norm(gains - gains.mean()))


def _holding(options: SolveOptions, cards: _Cards, instance: Instance) -> SolveOptions:
    router, policy = options.router_class, options.policy_class
    if isinstance(router, Scorecards):
        router = replace(router, learned=cards.router)
    if isinstance(policy, Scorecards):
        policy = replace(policy, learned=cards.policy, cut=_cut_actions(options, instance))
    return replace(options, router=router, policy=policy)


def _cut_actions(options: SolveOptions, instance: Instance) -> tuple[int, ...] | None:
    """Those that a constraint names, or all if it names none; and those with a "never" score."""
    if len(actions := instance.actions) == 2:
        return None
    limits = [limit for limit in options.limits() if not limit.kind.router_only]
    if options.constraints or any(not limit.kind.by_action for limit in limits):
        return tuple(range(len(actions)))
    losses = instance.gamma.max(axis=1, keepdims=True) - instance.gamma
    never = np.flatnonzero(losses.max(axis=0) > _never_from(instance)).tolist()
    return tuple(sorted({*never, *(position(limit.key, actions, "action") for limit in limits)}))


def _never_from(instance: Instance) -> float:
    """The loss from which a score, such as -1e20, says "never".

    It dwarfs every case's best score, and the usual loss of the mildest action.
    """
    best = instance.gamma.max(axis=1)
    losses = (best - scores for scores in instance.gamma.T)
    usual = min((np.median(own[own > 0]) for own in losses if own.any()), default=np.inf)
    return _NEVER * float(max(np.abs(best).max(), usual))
