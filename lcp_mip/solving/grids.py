"""`--max-bins auto`: the thresholds, and if need be the features, that a budget of work affords."""

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Stopped
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solving.coding import LADDER, Coding

AUTO_SECONDS = 12.0  # estimated, of one core
_COARSER = 1 / 16
_MOST_PRUNING = 300  # how many times less than its estimate a search is trusted to take
_COMPARED_CASES = 2000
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


def coarser_grid(coding: Coding, grid: Grid, gain: Floats) -> Grid | None:
    """A grid that is estimated to take a fraction of the work, or None if there is none."""
    seconds = coding.seconds(grid)
    coarser = affordable_grid(coding, gain, _COARSER * seconds)
    return coarser if coding.seconds(coarser) < seconds else None


def _pruning(coding: Coding, gain: Floats) -> float:
    """About how many times less than its estimate the search takes.

    A deep tree alone that is scored right or wrong prunes well where features nearly repeat each
    other, as the thresholds of one number do. The formula is fitted to such searches.
    """
    router, policy = coding.classes
    if router.depth or policy.depth < 4 or len(np.unique(gain)) > 2:
        return 1.0
    try:
        codes = coding.splits(Grid(2, coding.features), threads=1, bounded=True)[1].codes
    except Stopped:
        return 1.0
    sample = codes[:, :: codes.shape[1] // _COMPARED_CASES + 1]
    signs = np.vstack([np.ones(sample.shape[1]), np.where(sample == 0, 1.0, -1.0)])
    # By column: 1 if it repeats or mirrors an earlier one or a constant, and 0 if it is unlike all.
    likeness = np.tril(np.abs(signs @ signs.T), -1).max(axis=1)[1:] / sample.shape[1]
    return 2 / max(1 - float(likeness.mean()), 1e-3) ** (policy.depth - 3)


def _affordable_features(coding: Coding, ranked: list[str], bins: int, seconds: float) -> set[str]:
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
