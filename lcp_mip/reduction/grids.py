"""The grids that a budget of work affords: the bins, and if need be the features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.reduction.coding import LADDER, Coding
from lcp_mip.solvers.codes.families import Grid

_LONGEST = 120.0  # the work from which a class is refused
_COARSER = 1 / 16
_FINER, _FINE_BINS = 8, 128  # times as many bins, and at least so many
_MOST_PRUNING = 300  # how many times less than its count a search is trusted to take
_FEWEST_BINS, _NARROWED_BINS = 3, 4
_MISFITS = 10  # features that are passed over as too costly, before the choice ends


@dataclass(frozen=True)
class Effort:
    """The work that `--max-bins auto` may spend on a search, in seconds of one core.

    It takes `every` threshold if that much will do, or else the finest `bins` that this much
    affords. It leaves `features` out only if three bins would take more than that.

    The best team's thresholds are then moved, if `moves` is set. The limit on a `certified` gain
    answers for a grid that no score has shaped, and so only a move with clear evidence is made.
    """

    every: float = 45.0
    bins: float = 8.0
    features: float = 8.0
    moves: bool = True
    certified: bool = False


ONE_SOLVE = Effort()
MANY_SOLVES = Effort(every=8.0, moves=False)  # which are compared, and so share their thresholds
CERTIFIED = Effort(every=2.0, bins=2.0, certified=True)  # each draw of noise takes as much again


def affordable_grid(coding: Coding, whole: Grid, gain: Floats, effort: Effort) -> Grid:
    """As much of the `whole` grid as the effort affords.

    `gain` is (cases, labels), and serves only to choose among the features.
    """
    every, pruning = Grid(None, whole.features), _pruning(coding, gain)
    if coding.work(every) <= effort.every * pruning:
        return every
    least = coding.work(whole._replace(bins=_FEWEST_BINS))
    if least <= effort.features * pruning:
        grid = coding.finest(whole, max(effort.bins, min(least, effort.features)))
        # Work that is allowed only for bins must not buy every threshold.
        return grid._replace(bins=grid.bins or LADDER[0]) if effort.every < effort.bins else grid
    ranked, (router, policy) = _ranked_features(coding, gain), coding.classes
    # With fewer features than one rule can read, a smaller class is the better remedy.
    fewest = max(2, router.size, policy.size if policy.linear else 0)
    for bins in (_NARROWED_BINS, LADDER[-1]):
        narrowed = _narrowed(coding, whole._replace(bins=bins), ranked, effort.features)
        if len(narrowed.features) >= fewest:
            return coding.finest(narrowed, effort.features)
    # Those few features may take the default work, even where this effort has less.
    kept = [name for name in whole.features if name in ranked[: math.ceil(fewest)]]
    if coding.work(narrowed := narrowed._replace(features=kept)) <= Effort.features:
        return narrowed
    return coding.finest(whole, effort.bins)


def require_affordable(coding: Coding, grid: Grid, gain: Floats) -> None:
    """Refuses classes for which `affordable_grid` found nothing near its budget."""
    work = coding.work(grid)
    if work > _LONGEST and work > _LONGEST * _pruning(coding, gain):
        raise coding.too_large(
            f"even on the coarsest bins the search could take {work / 60:,.0f} "
            "minutes of one core, and --max-bins auto is for runs of seconds"
        )


def coarser_grid(coding: Coding, grid: Grid, gain: Floats) -> Grid | None:
    """A grid that takes a fraction of the work, or None if there is none."""
    work = coding.work(grid := Grid(grid.bins, grid.features))
    less = _COARSER * work
    coarser = affordable_grid(coding, Grid(None, coding.features), gain, Effort(less, less, less))
    # Probing shrinks with the cube of the cuts, even where a search hardly does any more.
    bins = int((grid.bins or 0) * _COARSER ** (1 / 3))
    if len(coarser.features) < len(grid.features) and bins >= _FEWEST_BINS:
        coarser = Grid(bins, grid.features)
    return coarser if coding.work(coarser) < work else None


def finer_grids(
    coding: Coding, grid: Grid, gain: Floats, most: float
) -> Iterator[tuple[Coding, Grid]]:
    """Thresholds that the grid lacks, afforded by fewer features and by ever smaller classes."""
    ranked = _ranked_features(coding, gain)
    fine = Grid(grid.bins and max(_FINER * grid.bins, _FINE_BINS), coding.features)
    trial: Coding | None = coding
    while trial:
        kept = _narrowed(trial, fine, ranked, most).features or ranked[:1]
        found = trial.finest(Grid(None, kept), most)
        finer = grid.bins and (found.bins is None or found.bins > grid.bins)
        if (finer or set(kept) - set(grid.features)) and trial.work(found) <= most:
            yield trial, found
        trial = trial.smaller()


def _pruning(coding: Coding, gain: Floats) -> float:
    """About how many times less than its count the search takes.

    A deep tree alone that is scored right or wrong passes over features that repeat or mirror
    others, as `x <= t` and `x > t` do. Between two actions it also prunes well.
    """
    router, policy = coding.classes
    if router.depth or policy.depth < 4 or len(np.unique(gain)) > 2:
        return 1.0
    if coding.work(halves := Grid(2, coding.features)) > _MOST_PRUNING * _LONGEST:
        return 1.0
    try:
        splits = coding.splits(halves, threads=1, bounded=True)[1]
    except Stopped:
        return 1.0
    repeats = len(splits.levels) / max(splits.distinct, 1)
    return min((2 if gain.shape[1] == 2 else 1) * max(repeats, 1) ** policy.depth, _MOST_PRUNING)


def _narrowed(coding: Coding, grid: Grid, ranked: list[str], most: float) -> Grid:
    """The grid on as many of the ranked features as this much work affords."""
    kept: list[str] = []
    for place, name in enumerate(ranked):
        if coding.work(grid._replace(features=[*kept, name])) <= most:
            kept.append(name)
        elif place - len(kept) >= _MISFITS:
            break
    return grid._replace(features=tuple(name for name in grid.features if name in kept))


def _ranked_features(coding: Coding, gain: Floats) -> list[str]:
    """The features, by how much each alone explains of the differences between the labels."""
    from lcp_mip.scoring.association import strongest_columns

    differences = gain - gain.mean(axis=1, keepdims=True)
    differences /= np.abs(differences).max(initial=0) or 1
    # With two labels, each one's difference from the mean mirrors the other's.
    targets = differences.T[: 1 if gain.shape[1] == 2 else None]
    explained = dict.fromkeys(coding.features, 0.0)
    for target in targets:
        shares = strongest_columns(coding.table, np.arange(len(gain)), target, len(explained))
        for name, share in shares.items():
            explained[name] += share * target.var()
    return sorted(explained, key=lambda name: -explained[name])
