"""`--max-bins auto`: the thresholds, and if need be the features, that a budget of work affords."""

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solving.coding import LADDER, Coding

AUTO_SECONDS = 12.0  # estimated, of one core
_COARSER = 1 / 16
_CLASSIFIERS = 300  # times the budget: on real data they take far less than estimated
_FEWEST_BINS, _NARROWED_BINS = 3, 4
_MISFITS = 10  # features that are passed over as too costly, before the choice ends


def affordable_grid(coding: Coding, gain: Floats, seconds: float) -> Grid:
    """The finest bins within these seconds; on fewer features, if even three bins cost more.

    `gain` is (cases, labels), and serves only to choose those features.
    """
    features = coding.features
    allowed = _CLASSIFIERS * seconds if _is_deep_classifier(coding, gain) else seconds
    if coding.seconds(Grid(_FEWEST_BINS, features)) > allowed:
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


def _is_deep_classifier(coding: Coding, gain: Floats) -> bool:
    """Whether a deep tree alone is scored right or wrong. Bounds then prune most of the search."""
    router, policy = coding.classes
    return not router.depth and policy.depth >= 4 and len(np.unique(gain)) <= 2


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
