"""The exact team's class and the gradient team's penalty, chosen on training cases alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from lcp_mip.core.classes import Linear
from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.team import Team
from lcp_mip.reduction.polishing import directions
from lcp_mip.reduction.solve import solve
from lcp_mip.solvers.gradient.logistic import fit_logistic
from lcp_mip.validation.folds import Fold, cross_folds, hold_out

EXACT_TUNED, GRADIENT_TUNED = "hai-dr-tuned", "hai-dr-gradient-tuned"
FOLDS = 4
RIDGES = (1e-1, 1e-2, 1e-3, 1e-4)
TREES = ((0, 2), (1, 1), (1, 2), (0, 3))
Candidate = tuple[str, str]  # a method, and its class or penalty


def tuned_teams(
    instance: Instance, options: SolveOptions, clock: Clock
) -> dict[str, tuple[str, Team]]:
    """For both methods, the candidate of best cross-validated value, and its team on all cases."""

    def choose(fold: Fold, part: Clock) -> dict[Candidate, Team]:
        return {key: train() for key, train in candidates(fold.train, options, part)}

    held = hold_out(cross_folds(instance, FOLDS, options.seed), choose, options, clock)
    clock.check()
    assert held
    totals = {key: assessed.value for key, assessed in held.assessments.items()}
    final = dict(candidates(instance, options, clock))
    tuned = {}
    for method in (GRADIENT_TUNED, EXACT_TUNED):
        best = max((key for key in totals if key[0] == method), key=totals.__getitem__)
        tuned[method] = best[1], final[best]()
    return tuned


def candidates(
    instance: Instance, options: SolveOptions, clock: Clock
) -> Iterator[tuple[Candidate, Callable[[], Team]]]:
    """A "dense" class holds the two directions of a gradient team, at any thresholds."""

    def exact(router: object, policy: object) -> Team:
        return optimum(instance, replace(options, router=router, policy=policy), clock)

    @cache
    def gradient(ridge: float) -> Team:
        logistic = SolveOptions(policy="logistic", overlap=options.overlap, seed=options.seed)
        rules = fit_logistic(instance, replace(logistic, ridge=ridge), clock)
        clock.check()
        return Team.on(instance, *rules)

    def dense(ridge: float) -> Team:
        found = directions(gradient(ridge))
        rules = Linear(0, directions=found) if found else "tree:0"
        return exact(rules, rules)

    for router, policy in TREES:
        classes = f"tree:{router}", f"tree:{policy}"
        yield (EXACT_TUNED, ", ".join(classes)), partial(exact, *classes)
    for ridge in RIDGES:
        yield (GRADIENT_TUNED, f"ridge {ridge:g}"), partial(gradient, ridge)
        yield (EXACT_TUNED, f"dense, ridge {ridge:g}"), partial(dense, ridge)


def optimum(instance: Instance, options: SolveOptions, clock: Clock) -> Team:
    """The optimal team. Raises `Stopped` after Ctrl-C, since a lesser team would bias the table."""
    result = solve(instance, options, clock.part())
    clock.check()
    assert result.team
    return result.team
