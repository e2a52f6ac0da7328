"""A logistic team's boundaries as part of an exact class."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from math import inf

from lcp_mip.core.classes import Candidates, RuleClass
from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import Highest, Rule, Split, SumAtMost, Term
from lcp_mip.core.team import Team
from lcp_mip.reduction.solve import require_instance, solve


def polish(instance: Instance, team: Team, options: SolveOptions, clock: Clock) -> Result:
    """The optimum over the options' linear classes, once the team's boundaries have joined them."""
    require_instance(instance)
    if team.actions != instance.actions or (team.router and team.humans != instance.humans):
        raise InputError("polishing needs an instance with the team's actions and humans, in order")
    routers = _classes(options.router_class, team.router, team, options)
    monotone = Monotone.of(options.monotone, instance)
    policy_rule = team.policy if not monotone or monotone.allows(team.policy) else None
    pairs = list(product(routers, _classes(options.policy_class, policy_rule, team, options)))
    results: list[Result] = []
    for router, policy in pairs:
        classes = replace(options, router=router, policy=policy)
        results.append(solve(instance, classes, clock.part(1 / (len(pairs) - len(results)))))
        if results[-1].status == "interrupted":
            break
    return best_of_classes(results, searched_all=len(results) == len(pairs))


def _classes(
    base: RuleClass | None, rule: Rule | None, team: Team, options: SolveOptions
) -> list[RuleClass | None]:
    """A threshold has two labels, so a rule with more stands beside the class as it is."""
    if base is None:
        return [None]
    joined = base.with_directions(directions(team))
    if isinstance(rule, Highest) and options.min_leaf <= 1:
        return [joined, Candidates([rule])]
    return [joined]


def best_of_classes(results: Sequence[Result], searched_all: bool = True) -> Result:
    """The result for the union of these results' classes."""
    best = max(results, key=lambda r: -inf if r.objective is None else r.objective)
    if len(results) == 1 and searched_all:
        return best
    bounds = [r.bound for r in results if r.bound is not None]
    bound = max(bounds) if bounds and searched_all else None
    unfinished = [r.status for r in results if r.status in ("time_limit", "interrupted")]
    searched = sum(r.searched or 0.0 for r in results) / len(results)
    return replace(
        best,
        searched=searched if searched_all else None,
        status=unfinished[-1] if unfinished else best.status,
        bound=bound,
        gap=None if bound is None or best.objective is None else bound - best.objective,
        seconds=sum(r.seconds for r in results),
        free_value=None,
    )


def directions(team: Team) -> tuple[SumAtMost, ...]:
    """The boundaries between the labels of a logistic team, for `Linear(directions=...)`."""
    found = []
    for rule in (team.router, team.policy):
        if isinstance(rule, Split) and isinstance(rule.test, SumAtMost):
            found.append(rule.test)
        elif isinstance(rule, Highest):
            for first, second in combinations(range(len(rule.leaves)), 2):
                lead = _difference(rule.terms[second], rule.terms[first])
                found.append(SumAtMost(lead, rule.intercepts[first] - rule.intercepts[second]))
    return tuple(test for test in found if test.terms)


def _difference(plus: Sequence[Term], minus: Sequence[Term]) -> tuple[Term, ...]:
    weights: dict[Term, float] = {}
    for sign, terms in ((1, plus), (-1, minus)):
        for term in terms:
            unit = replace(term, weight=1.0)
            weights[unit] = weights.get(unit, 0.0) + sign * term.weight
    return tuple(replace(unit, weight=weight) for unit, weight in weights.items() if weight)
