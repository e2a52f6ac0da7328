"""`--max-bins auto`: the thresholds, and if need be the features, that a budget of work affords."""

from collections.abc import Iterator

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.reduction.coding import LADDER, Coding
from lcp_mip.solvers.codes.families import Grid

AUTO_SECONDS = 12.0  # estimated, of one core
_LONGEST_AUTO = 120.0
_COARSER = 1 / 16
_FINER, _FINE_BINS = 8, 128  # times as many bins, and at least so many
_MOST_PRUNING = 300  # how many times less than its estimate a search is trusted to take
_FEWEST_BINS, _NARROWED_BINS = 3, 4
_MISFITS = 10  # features that are passed over as too costly, before the choice ends


def affordable_grid(coding: Coding, gain: Floats, seconds: float) -> Grid:
    """The finest bins within these seconds; on fewer features, if even three bins cost more.

    `gain` is (cases, labels), and serves only to choose those features.
    """
    features = coding.features
    least = coding.seconds(Grid(_FEWEST_BINS, features))
    if least > seconds and (
        least > _MOST_PRUNING * seconds or least > _pruning(coding, gain) * seconds
    ):
        ranked, (router, policy) = _ranked_features(coding, gain), coding.classes
        # With fewer features than one rule can read, a smaller class is the better remedy.
        fewest = max(2, router.size, policy.size if policy.linear else 0)
        for bins in (_NARROWED_BINS, LADDER[-1]):
            if len(kept := _affordable_features(coding, ranked, bins, seconds)) >= fewest:
                features = tuple(name for name in features if name in kept)
                break
    return Grid(coding.affordable_bins(seconds, features), features)


def require_affordable(coding: Coding, grid: Grid, gain: Floats) -> None:
    """Refuses classes for which `affordable_grid` found nothing near its budget."""
    seconds = coding.seconds(grid)
    if seconds > _LONGEST_AUTO and seconds > _LONGEST_AUTO * _pruning(coding, gain):
        raise coding.too_large(
            f"even on the coarsest bins the search could take {seconds / 60:,.0f} "
            "minutes of one core, and --max-bins auto is for runs of seconds"
        )


def coarser_grid(coding: Coding, grid: Grid, gain: Floats) -> Grid | None:
    """A grid that is estimated to take a fraction of the work, or None if there is none."""
    seconds = coding.seconds(grid)
    coarser = affordable_grid(coding, gain, _COARSER * seconds)
    # Probing shrinks with the cube of the cuts, even where a search hardly does any more.
    bins = int((grid.bins or 0) * _COARSER ** (1 / 3))
    if len(coarser.features) < len(grid.features) and bins >= _FEWEST_BINS:
        coarser = Grid(bins, grid.features)
    return coarser if coding.seconds(coarser) < seconds else None


def finer_grids(
    coding: Coding, grid: Grid, gain: Floats, seconds: float
) -> Iterator[tuple[Coding, Grid]]:
    """Thresholds that the grid lacks, afforded by fewer features and by ever smaller classes."""
    ranked = _ranked_features(coding, gain)
    fine = grid.bins and max(_FINER * grid.bins, _FINE_BINS)
    trial: Coding | None = coding
    while trial:
        kept = _affordable_features(trial, ranked, fine, seconds) or set(ranked[:1])
        features = [name for name in coding.features if name in kept]
        bins = trial.affordable_bins(seconds, features)
        finer = grid.bins and (bins is None or bins > grid.bins)
        if (finer or kept - set(grid.features)) and trial.seconds(Grid(bins, features)) <= seconds:
            yield trial, Grid(bins, features)
        trial = trial.smaller()


def _pruning(coding: Coding, gain: Floats) -> float:
    """About how many times less than its estimate the search takes.

    A deep tree alone that is scored right or wrong passes over features that repeat or mirror
    others, as `x <= t` and `x > t` do. Between two actions it also prunes well.
    """
    router, policy = coding.classes
    if router.depth or policy.depth < 4 or len(np.unique(gain)) > 2:
        return 1.0
    try:
        splits = coding.splits(Grid(2, coding.features), threads=1, bounded=True)[1]
    except Stopped:
        return 1.0
    return (2 if gain.shape[1] == 2 else 1) * (len(splits.levels) / splits.distinct) ** policy.depth


def _affordable_features(
    coding: Coding, ranked: list[str], bins: int | None, seconds: float
) -> set[str]:
    kept: list[str] = []
    for place, name in enumerate(ranked):
        if coding.seconds(Grid(bins, [*kept, name])) <= seconds:
            kept.append(name)
        elif place - len(kept) >= _MISFITS:
            break
    return set(kept)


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
