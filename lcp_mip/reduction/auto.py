"""`--max-bins auto`: rehearse on coarse bins, prove on the finest affordable, move the thresholds.

Every step is an exact solve or a count of work. So the team depends on no clock, on no number of
threads and on no engine.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.classes import Candidates, Scorecards
from lcp_mip.core.clock import Clock, Stopped, never_stop
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import Tree
from lcp_mip.reduction import grids
from lcp_mip.reduction.checkpoint import Checkpoint, sharing_checkpoint
from lcp_mip.reduction.grids import (
    Effort,
    affordable_grid,
    coarser_grid,
    finer_grids,
    require_affordable,
)
from lcp_mip.reduction.setup import Setup, threads_of
from lcp_mip.reduction.solver import Optimum, best_of, optimum, runner_for
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solvers.moves import moved
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem, Solution, TreePair, cuts_in, with_cuts
from lcp_mip.solvers.search.search import solve_search
from lcp_mip.solvers.work import FLAT_OVERRUN

_REHEARSAL = 1 / 16  # of the work for bins
_LOOK = 2.0  # the work of each try at a team on finer bins
_STRONG = 10  # leads, in those of chance, from which bins and moves come within 1% of the optimum
_FLAT = 0.5  # a lead, in those of chance, below which a split finds next to nothing
_CLEAR = 3.5  # standard errors; the best of a column's cuts seldom gains as much by chance


class Attempt(NamedTuple):
    """A setup to solve, the work past which its proof is abandoned, and teams `known` before."""

    setup: Setup
    budget: float
    known: Sequence[Optimum] = ()


class Settled(NamedTuple):
    """The `last` attempt, its `proof` and its `runner`, and the `best` team of all attempts."""

    last: Attempt
    proof: Optimum
    runner: Runner
    best: Optimum


@contextmanager
def settled(
    setup: Setup, effort: Effort, clock: Clock, grid: Grid | None = None
) -> Iterator[Settled]:
    """The setup's optimum on this grid, or on the one that its options ask for.

    How hard constraints make a problem shows only once they are priced. So under `auto`, a proof
    that outgrows its budget starts again on coarser bins, and one that finds no team looks at finer
    ones. The last runner stays open for further searches.
    """
    attempt: Attempt | None = first_attempt(setup, effort, clock, grid)
    while last := attempt:
        with runner_for(last.setup, clock) as runner:
            proof = optimum(last.setup, runner, last.budget)
            best, attempt = best_of(proof, *last.known), None
            if proof.abandoned:
                attempt = coarser(last, best)
            elif proof.proved and not best.solution.trees and not effort.certified:
                attempt = _on_finer_bins(last, clock)
            if attempt is None:
                if proof.proved and proof.solution.trees and not effort.moves:
                    best = proof  # an earlier team may have thresholds that other solves lack
                elif not clock.reason:
                    best = with_moves(best, effort)
                yield Settled(last, proof, runner, best)


def first_attempt(setup: Setup, effort: Effort, clock: Clock, grid: Grid | None = None) -> Attempt:
    """Its setup has no grid if the run stops first."""
    setup, budget = sharing_checkpoint(setup), budget_of(setup.options, effort)
    known: list[Optimum] = []
    started = _started(setup)
    with suppress(Stopped):
        if grid is None and setup.options.max_bins == "auto" and not effort.certified:
            grid = Checkpoint(setup).earlier_grid(setup) if setup.options.checkpoint else None
            if grid is None:
                grid, known, effort = _prepared(setup, effort, clock)
                clock.check()
        setup = _holding_warm_start(setup.on(grid or first_grid(setup, effort, known)))
    return Attempt(setup, budget, known + started)


def first_grid(setup: Setup, effort: Effort, known: Sequence[Optimum] = ()) -> Grid:
    """The options' grid. That of `auto` has the best known team's cuts, if it can afford them."""
    options, coding, gain = setup.options, setup.coding, setup.problem.gain
    if options.max_bins != "auto":
        return Grid(None if options.max_bins == "all" else int(options.max_bins), coding.features)
    whole = _with_warm_start(setup, Grid(None, coding.features))
    if known:
        wider = _with_cuts_of(best_of(*known), setup, whole)
        grid = affordable_grid(coding, wider, gain, effort)
        if coding.work(grid) <= max(effort.every, effort.features):
            return grid
    grid = affordable_grid(coding, whole, gain, effort)
    if all(given is None for given in (options.time_limit, options.checkpoint, options.scheduler)):
        require_affordable(coding, grid, gain)
    return grid


def coded(
    instance: Instance,
    options: SolveOptions,
    effort: Effort | None = None,
    check: Callable[[], None] = never_stop,
) -> Setup:
    """The setup on a grid that is chosen without any solve."""
    setup = Setup.of(instance, options, check)
    return _holding_warm_start(setup.on(first_grid(setup, effort or grids.MANY_SOLVES)))


def budget_of(options: SolveOptions, effort: Effort) -> float:
    """The work past which a proof under constraints is abandoned."""
    return 0.75 * effort.features if options.max_bins == "auto" else math.inf


def coarser(last: Attempt, best: Optimum) -> Attempt:
    """On coarser bins, with the best team's cuts; or if there are none, with no budget."""
    setup, budget, coding = last.setup, last.budget, last.setup.coding
    assert setup.grid
    if not (grid := coarser_grid(coding, setup.grid, setup.problem.gain)):
        return Attempt(setup, math.inf, [best])
    wider = _with_cuts_of(best, setup, grid := _with_warm_start(setup, grid))
    affordable = coding.work(wider) <= max(budget, coding.work(setup.grid))
    return Attempt(_on(setup, wider if affordable else grid), budget, [best])


def with_moves(found: Optimum, effort: Effort) -> Optimum:
    """The team with its thresholds moved, as far as the options and the effort allow."""
    setup, trees = found.variant, found.solution.trees
    if not (trees and effort.moves and setup.options.max_bins == "auto"):
        return found
    if setup.grid and setup.grid.bins is None and found.proved:
        return found
    clusters = cluster_codes(setup.instance.cases) if effort.certified else None

    def accepts(gains: Floats) -> bool:
        if not effort.certified:
            return True
        sums = gains if clusters is None else np.bincount(clusters[setup.open], gains)
        return bool(sums.sum() > _CLEAR * math.sqrt((sums**2).sum()))

    problem, trees = moved(setup.problem, trees, accepts)
    return _known(replace(setup, problem=problem), trees)


def _prepared(
    setup: Setup, given: Effort, clock: Clock
) -> tuple[Grid | None, list[Optimum], Effort]:
    """The grid of every threshold, if the scores afford it; good teams; and the effort due."""
    coding, problem, effort = setup.coding, setup.problem, given
    if problem.rows and (coding.classes[0].depth > 1 or problem.needs_prices):
        effort = replace(effort, every=min(effort.every, effort.bins))  # the count is rougher
    safe = effort.every / (FLAT_OVERRUN if problem.min_leaf > 1 else 1)
    if coding.work(every := Grid(None, coding.features)) <= safe:
        return every, [], effort
    known, leads = _rehearsed(setup, effort, clock)
    if problem.min_leaf > 1 and leads and min(leads) * math.sqrt(problem.cases) < _FLAT:
        effort, leads = replace(effort, every=safe, bins=min(effort.bins, safe)), []
    elif sum(leads) * math.sqrt(problem.cases) > _STRONG:
        effort = replace(effort, every=effort.bins)
    if coding.work(every, leads) <= effort.every:
        return every, known, effort
    return None, known + _in_two_steps(setup, given, clock), effort


def _rehearsed(setup: Setup, effort: Effort, clock: Clock) -> tuple[list[Optimum], list[float]]:
    """The optimum on coarse bins, with its thresholds moved, and the leads that it shows.

    With prices on the constraints the scores are not yet known, so there is nothing to rehearse.
    """
    work, problem = _REHEARSAL * effort.bins, setup.problem
    whole = Grid(None, setup.coding.features)
    if problem.needs_prices:
        return [], []
    grid = affordable_grid(setup.coding, whole, problem.gain, Effort(work, work, work))
    if setup.coding.work(grid) > effort.bins / 2:  # the proof's own grid would be no finer
        return [], []
    with runner_for(coarse := _plain(setup).on(grid), clock) as runner:
        found = optimum(coarse, runner, work, phase="rehearsing")
        if not (trees := found.solution.trees):
            return [], []
        return [with_moves(found, Effort())], _leads(found.variant.problem, trees, runner)


def _leads(problem: Problem, best: TreePair, runner: Runner) -> list[float]:
    """As `Work` takes them. A split's lead is what it adds to the best rule below it."""
    none = Splits.of(0, [], problem.cases)
    alone = replace(problem, router=none, gain=problem.gain[:, : problem.actions], rows=())
    totals = [
        solve_search(replace(alone, policy=problem.policy.take(None, depth)), runner).total
        for depth in range(problem.policy.depth + 1)
    ]
    leads = np.diff(totals).tolist()
    if problem.router.depth:  # a poor cut lies between the AI alone and the best human alone
        team, human = problem.total(*best), problem.gain[:, problem.actions :].sum(axis=0).max()
        leads.append(math.sqrt(max(team - totals[-1], 0) * max(team - human, 0)))
    reach = float(np.ptp(problem.gain, axis=1).sum()) or 1.0
    return [lead / reach for lead in leads]


def _in_two_steps(setup: Setup, effort: Effort, clock: Clock) -> list[Optimum]:
    """The best router for the best AI alone, if that team is feasible."""
    options, instance, families = _plain(setup).options, setup.instance, setup.coding.families
    classes = setup.coding.classes
    if not all(rules.depth and not isinstance(rules, Scorecards) for rules in classes):
        return []  # a scorecard is learned in two steps already

    def best(step: SolveOptions) -> tuple[Problem, TreePair | None]:
        with settled(Setup.of(instance, step, families=families), effort, clock) as found:
            return found.best.variant.problem, found.best.solution.trees

    try:
        alone, first = best(replace(options.without_router_limits(), router=None))
        if not first:
            return []
        given = Candidates([alone.policy.readable(first[1])])
        routed, second = best(replace(options, policy=given, min_leaf=1))
    except InputError:  # a step is too large a class
        return []
    if not second:
        return []
    router, routing = _own_splits(routed.router, second[0])
    policy, deciding = _own_splits(alone.policy, first[1])
    problem, trees = replace(setup.problem, router=router, policy=policy), (routing, deciding)
    return [_known(replace(setup, problem=problem), trees)] if problem.is_feasible(*trees) else []


def _on_finer_bins(last: Attempt, clock: Clock) -> Attempt | None:
    """With the cuts of a team from a short search of the thresholds that `auto` left out."""
    setup = last.setup
    if setup.options.max_bins != "auto" or (setup.max_bins == "all" and not setup.features):
        return None
    assert setup.grid
    with suppress(Stopped):
        for coding, grid in finer_grids(setup.coding, setup.grid, setup.problem.gain, _LOOK):
            trial = replace(_plain(setup), coding=coding).on(grid)
            found = optimum(trial, Runner(clock, threads_of(setup.options)), _LOOK)
            if found.solution.trees:
                wider = _on(setup, _with_cuts_of(found, setup, setup.grid))
                return Attempt(wider, last.budget, [found])
            clock.check()
    return None


def _on(setup: Setup, grid: Grid) -> Setup:
    """The setup on this grid, or with only constant rules if the run stops first."""
    with suppress(Stopped):
        return setup.on(grid)
    none = Splits.of(0, [], setup.problem.cases)
    return replace(setup, grid=None, problem=replace(setup.problem, router=none, policy=none))


def _plain(setup: Setup) -> Setup:
    """On the default solver, and still saving its progress."""
    options = setup.options
    return replace(
        setup, options=replace(options.on_default_solver(), checkpoint=options.checkpoint)
    )


def _known(setup: Setup, trees: TreePair) -> Optimum:
    """A feasible team, of which nothing is proved."""
    return Optimum(setup, Solution(trees, setup.problem.total(*trees), math.inf, proved=False))


def _own_splits(splits: Splits, tree: Tree) -> tuple[Splits, Tree]:
    """A column for each of the tree's cuts, and the tree on those."""
    columns = [splits.columns[column].only(code) for column, code in cuts_in(tree)]
    cuts = (Cut(place, 0) for place in range(len(columns)))
    return Splits.of(splits.depth, columns, splits.codes.shape[1]), with_cuts(tree, cuts)


def _with_cuts_of(team: Optimum, setup: Setup, grid: Grid) -> Grid:
    if not (trees := team.solution.trees):
        return grid
    sides = zip((team.variant.problem.router, team.variant.problem.policy), trees, strict=True)
    return setup.coding.with_cuts(grid, *(_own_splits(*side)[0].columns for side in sides))


def _with_warm_start(setup: Setup, grid: Grid) -> Grid:
    """A warm start may come from `auto`, and so have thresholds off the bins."""
    start = setup.warm_start
    return setup.coding.with_cuts(grid, *start.columns(setup.options)) if start else grid


def _started(setup: Setup) -> list[Optimum]:
    """The warm start if it is feasible, on splits of its own: a stop may leave no others."""
    if not (start := setup.warm_start):
        return []
    sides = zip(setup.coding.classes, start.columns(setup.options), strict=True)
    router, policy = (Splits.of(rules.depth, own, setup.problem.cases) for rules, own in sides)
    own = replace(setup, problem=replace(setup.problem, router=router, policy=policy))
    return [
        _known(variant, trees)
        for variant in own.variants()
        if (trees := variant.problem.start) and variant.problem.is_feasible(*trees)
    ]


def _holding_warm_start(setup: Setup) -> Setup:
    """Refuses a warm start that the grid lacks. Sets of many levels are not all on a grid."""
    if setup.options.warm_start is None or any(v.problem.start for v in setup.variants()):
        return setup
    if any(setup.many_levels) and _started(replace(setup, grid=None)):
        return setup
    raise InputError(
        "warm_start is outside the classes searched; give the --router, --policy, --max-bins "
        "and --levels that hold its rules"
    )
