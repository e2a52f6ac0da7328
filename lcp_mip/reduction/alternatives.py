"""For each column that a team reads, the best team whose rules do without it."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lcp_mip.core.classes import ActionColumn, Candidates, Linear, RuleClass, Scorecards, Trees
from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError, InternalError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import position
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Alternative, Result
from lcp_mip.core.rules import FIXED, Leaf, Split, SumAtMost, Test, feature_names
from lcp_mip.core.team import decided_alike
from lcp_mip.reduction.checkpoint import sharing_checkpoint
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.setup import Setup, gate_of
from lcp_mip.reduction.solve import solve
from lcp_mip.reduction.warm_start import WarmStart
from lcp_mip.solvers.codes.columns import Not
from lcp_mip.solvers.codes.families import Grid

# Finds a team in the way that the first was found. It enters the clock.
Finder = Callable[[Instance, SolveOptions, Clock, Grid | None], Result]


class _Required(Exception):
    """The options leave no way to do without the column. The message says why."""


def solving(effort: Effort) -> Finder:
    return lambda instance, options, clock, grid: solve(instance, options, clock, effort, grid)


def with_alternatives(
    first: Result, instance: Instance, options: SolveOptions, find: Finder, clock: Clock
) -> Result:
    """The result with its `alternatives`, which share the time that the `clock` has left."""
    if first.team is None:
        return first
    columns = [feature.name for feature in first.team.features]
    options, found = _for_further_solves(instance, options), {}
    for done, column in enumerate(columns):
        with clock.part(1 / (len(columns) - done), f"without {column!r}: ") as part:
            try:
                found[column] = _alternative(first, instance, options, column, find, part)
            except _Required as reason:
                found[column] = Alternative(status="required", notes=(str(reason),))
    ranked = sorted(found.items(), key=lambda each: (each[1].loss is None, -(each[1].loss or 0)))
    status = "interrupted" if clock.reason == "interrupted" else first.status
    return replace(first, alternatives=dict(ranked), status=status, seconds=clock.seconds)


def _alternative(
    first: Result,
    whole: Instance,
    options: SolveOptions,
    column: str,
    find: Finder,
    clock: Clock,
) -> Alternative:
    assert first.team and first.value is not None
    if column in first.team.allowed.values():
        raise _Required("--allowed needs it.")
    instance, options = _withheld(whole, column), _classes_without(options, whole, column)
    if clock.reason or not first.finished:
        return Alternative(status=clock.reason or first.status)
    try:
        gate_of(instance.allowing(options.allowed), options)
    except InputError:
        raise _Required("The gate needs it, to bar what the given propensities rule out.") from None
    options = with_scorecards(instance, options, clock)
    result = find(instance, options, clock.part(), _grid(first, instance, options, column))
    if (clock.reason or clock.remaining == 0) and (first.by_points or result.status == "heuristic"):
        # Learning that is cut short still gives a team, and nothing in its result says so.
        result = replace(result, status=clock.reason or "time_limit")
    found = Alternative(
        status=result.status,
        bound=result.bound,
        max_bins=result.max_bins,
        notes=tuple(_notes(first, result)),
    )
    if result.team is None or result.value is None:
        return found
    if column in (feature.name for feature in result.team.features):
        raise InternalError(f"the team without {column!r} reads it")
    before, after = (team.decide(whole, warn=False) for team in (first.team, result.team))
    if ((before.route == FIXED) != (after.route == FIXED)).any():
        found = found.noted("The gate was learned again, and keeps other cases.")
    return replace(
        found,
        team=result.team,
        value=result.value,
        objective=result.objective,
        loss=first.value - result.value,
        agreement=float(np.average(decided_alike(before, after), weights=whole.weight)),
    )


def _withheld(instance: Instance, column: str) -> Instance:
    """Like an id, the column stays among the features, for the limits, and no rule reads it."""
    other = copy.copy(instance)
    other.ids = (*instance.ids, column)
    return other


def _for_further_solves(instance: Instance, options: SolveOptions) -> SolveOptions:
    """With the first solve's checkpoint, but not its warm start, which may read the column."""
    options = replace(options, warm_start=None)
    if options.checkpoint is None:
        return options
    return sharing_checkpoint(Setup.of(instance, options)).options


def _classes_without(options: SolveOptions, instance: Instance, column: str) -> SolveOptions:
    """The options less the given rules and directions that read the column, and learned points."""
    features = list(instance.features.columns)

    def among(names: Any) -> bool:
        return any(features[position(name, features, "feature")] == column for name in names)

    def without(rules: RuleClass | None) -> RuleClass | None:
        match rules:
            case Scorecards():
                return Scorecards(rules.lines)
            case ActionColumn() if among([rules.name]):
                raise _Required("It holds the policy's actions.")
            case Candidates():
                if kept := [rule for rule in rules.rules if not among(feature_names(rule))]:
                    return Candidates(kept)
                raise _Required("Every candidate rule reads it.")
            case Linear():
                sums = [
                    each
                    for each in rules.directions
                    if not among(_read_by(each) if isinstance(each, SumAtMost) else each)
                ]
                return replace(rules, directions=sums) if sums or rules.features else Trees(0)
        return rules

    return replace(
        options, router=without(options.router_class), policy=without(options.policy_class)
    )


def _grid(first: Result, instance: Instance, options: SolveOptions, column: str) -> Grid | None:
    """The bins and features that `auto` came to, and the team's own thresholds if it left those.

    With a column less, `auto` could afford finer bins, and their gain would hide the loss.
    """
    if options.max_bins != "auto" or first.max_bins is None:
        return None
    if first.by_points and first.status == "heuristic":  # its bins are not those of its router
        return None
    setup = Setup.of(instance, options)
    features = [name for name in first.features or setup.coding.features if name != column]
    grid = Grid(None if first.max_bins == "all" else int(first.max_bins), features)
    if not first.finer_thresholds:
        return grid
    own = WarmStart.of(first.team, setup.instance, setup.open).columns(options)
    router, policy = ([cut for cut in cuts if column not in _read_by(cut.test(0))] for cuts in own)
    return setup.coding.with_cuts(grid, router, policy)


def _read_by(test: Test | Not) -> list[str]:
    return feature_names(Split(test.test if isinstance(test, Not) else test, Leaf(0), Leaf(0)))


def _notes(first: Result, result: Result) -> Iterator[str]:
    if result.conflict:
        verb = "cannot hold together" if result.conflict[1:] else "cannot hold"
        yield f"{' and '.join(result.conflict)} {verb}."
    if result.max_bins not in (first.max_bins, None) and first.max_bins is not None:
        bins = (
            "every threshold" if result.max_bins == "all" else f"{result.max_bins} bins a feature"
        )
        yield f"The search had other bins than the team's: {bins}."
