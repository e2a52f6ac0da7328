"""The methods of the paper's section 5.1, and the scorecard and gradient teams."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lcp_mip.core.classes import Candidates, Linear, RuleClass, Scorecards
from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import AI
from lcp_mip.core.staff import staff_of
from lcp_mip.core.team import Decisions
from lcp_mip.core.value import ai_scores, decisions_on, deferral_costs
from lcp_mip.reduction import grids
from lcp_mip.reduction.polishing import polish
from lcp_mip.reduction.solve import solve, solve_on

if TYPE_CHECKING:
    from lcp_mip.scoring.log import Log
    from lcp_mip.scoring.scorer import Scorer

EXACT, GRADIENT, POLISHED = "hai-dr", "hai-dr-gradient", "hai-dr-polished"
SCORECARD = "hai-dr-scorecard"
METHODS = {  # the paper's keys, and what they are in plain words
    "human": "Humans alone",
    "dm": "AI, on predicted rewards",
    "dm-complex": "AI, black-box model",
    "dr-ai": "AI alone",
    "ptc-dr": "AI first, then a router",
    "ptc-ips": "AI first, on weighted rewards",
    "ai-ai": "Team, simulated humans",
    "hai-ips": "Team, on weighted rewards",
    GRADIENT: "Team, by gradient",
    POLISHED: "Team, gradient polished",
    SCORECARD: "Team, scorecard",
    EXACT: "Team, exact",
}
# Shares of a time limit, in the order of training. Time that one leaves passes to the later ones.
_TIME_SHARES = {
    EXACT: 6,
    "dr-ai": 1,
    "ptc-dr": 1,
    SCORECARD: 2,
    GRADIENT: 2,
    POLISHED: 1,
    "dm": 1,
    "hai-ips": 4,
    "ptc-ips": 2,
}
_FROM_LOG = ("dm", "hai-ips", "ptc-ips")


@dataclass(frozen=True)
class Trained:
    """`decide` takes scored cases and their log, if any. It is None where no team was found."""

    decide: "Callable[[Instance, Log | None], Decisions] | None"
    status: str = "baseline"
    seconds: float = 0.0
    result: Result | None = None

    @classmethod
    def of(cls, result: Result) -> "Trained":
        team = result.team
        decide = None if team is None else lambda cases, _: decisions_on(team, cases)
        return cls(decide, result.status, result.seconds, result)


def train_methods(
    instance: Instance, scorer: "Scorer | None", options: SolveOptions, clock: Clock
) -> dict[str, Trained]:
    """Every method that these cases allow, by the time that `clock` allows.

    `scorer` is the one that scored the instance, if it came from a log. After Ctrl-C the methods
    that had not begun are left out.
    """
    if scorer is not None and not scorer.log.estimated.any():
        scorer = None  # with labels no model is fitted, and its "predictions" would be the answers
    trained = {}
    for name, result in _solves(instance, scorer, options, clock):
        trained[name] = Trained.of(result)
        if clock.reason == "interrupted":
            break
    if instance.humans:
        trained["human"] = Trained(lambda cases, _: _staff(cases, options))
    if scorer is not None:
        trained["dm-complex"] = Trained(lambda _, log: _greedy(scorer.instance(log, "dm"), options))
        if EXACT in trained:
            trained["ai-ai"] = _with_simulated_humans(trained[EXACT], scorer, options.seed)
    return {name: trained[name] for name in METHODS if name in trained}


def _solves(
    instance: Instance, scorer: "Scorer | None", options: SolveOptions, clock: Clock
) -> Iterator[tuple[str, Result]]:
    """The methods that solve something. Each begins only when it is asked for."""
    shares = [weight for name, weight in _TIME_SHARES.items() if scorer or name not in _FROM_LOG]

    def part(name: str) -> Clock:
        later = shares[list(_TIME_SHARES).index(name) :]
        return clock.part(later[0] / sum(later), f"{name}: ")

    exact, grid = solve_on(None, instance, options, part(EXACT), grids.MANY_SOLVES)
    yield EXACT, exact

    def solved(name: str, scores: Instance, options: SolveOptions) -> Result:
        """On the exact team's thresholds, so that only the methods differ."""
        return solve_on(grid, scores, options, part(name), grids.MANY_SOLVES)[0]

    def routed(name: str, scores: Instance, alone: Result) -> Iterator[tuple[str, Result]]:
        """The second of two steps: the best router for a policy that was trained alone."""
        if alone.team:
            policy = Candidates([alone.team.policy])  # with which no leaf size can be kept
            fixed = replace(options, policy=policy, router=options.router_class, min_leaf=1)
            yield name, _after(alone, solved(name, scores, fixed))

    options = replace(options, warm_start=None)  # it is of the exact team's class
    no_router = replace(options.without_router_limits(), router=None, policy=options.policy_class)
    alone = solved("dr-ai", instance, no_router)
    yield "dr-ai", alone
    yield from routed("ptc-dr", instance, alone)

    cards = replace(options, policy=Scorecards(), router=options.router_class and Scorecards())
    yield SCORECARD, solve(instance, cards, part(SCORECARD), grids.MANY_SOLVES)

    # Gradient ascent can keep no limit, so it is given none.
    kept = {
        name: getattr(options, name) for name in ("cost", "overlap", "ridge", "seed", "threads")
    }
    logistic = SolveOptions(policy="logistic", router=options.router_class and "logistic", **kept)
    gradient = solve(instance, logistic, ascent := part(GRADIENT))
    if gradient.status == "heuristic" and ascent.remaining == 0:
        gradient = replace(gradient, status="time_limit")
    yield GRADIENT, gradient
    if gradient.team:
        linear = replace(
            options, router=_linear(options.router_class), policy=_linear(options.policy_class)
        )
        polished = polish(instance, gradient.team, linear, part(POLISHED))
        yield POLISHED, _after(gradient, polished)

    if scorer is not None:
        yield "dm", solved("dm", scorer.instance(None, "dm"), no_router)
        weighted = scorer.instance(None, "ips")
        yield "hai-ips", solved("hai-ips", weighted, options)
        yield from routed("ptc-ips", weighted, solved("ptc-ips", weighted, no_router))


def _linear(rules: RuleClass | None) -> RuleClass | None:
    return rules if rules is None or rules.linear else Linear()


def _after(first: Result, second: Result) -> Result:
    """The second step of a method, charged with the time of both, and proved only if both ended."""
    cut_short = first.status == "time_limit" and second.status == "optimal"
    status = first.status if cut_short else second.status
    return replace(second, status=status, seconds=first.seconds + second.seconds)


def _staff(cases: Instance, options: SolveOptions) -> Decisions:
    person = staff_of(cases, deferral_costs(cases, options))
    return Decisions(person, np.zeros_like(person))


def _greedy(predicted: Instance, options: SolveOptions) -> Decisions:
    """In each case, the allowed action with the highest predicted reward."""
    scores = np.where(predicted.barred, -np.inf, ai_scores(predicted, options))
    return Decisions(np.full(len(scores), AI), scores.argmax(axis=1))


def _with_simulated_humans(exact: Trained, scorer: "Scorer", seed: int) -> Trained:
    """The exact team, with a draw from the propensity model wherever it would defer."""
    if (by_team := exact.decide) is None:
        return Trained(None, exact.status)

    def decide(cases: Instance, log: "Log | None") -> Decisions:
        route, action = by_team(cases, log)
        chances = scorer.predict(log).propensity.cumsum(axis=1)
        # A stream of its own: the log's actions may have been simulated from the same seed.
        draws = np.random.default_rng([seed, len(scorer.log)]).random((len(cases), 1))
        drawn = (chances[:, :-1] < draws * chances[:, -1:]).sum(axis=1)
        return Decisions(np.where(route >= 0, AI, route), np.where(route >= 0, drawn, action))

    return Trained(decide, seconds=exact.seconds)
