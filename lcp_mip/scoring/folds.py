"""Folds that are stratified and keep clusters whole."""

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Positions


def cluster_codes(cases: pd.DataFrame) -> Positions | None:
    """A number per cluster of `case:cluster`; a case without one is a cluster of its own."""
    return own_codes(cases["case:cluster"]) if "case:cluster" in cases else None


def own_codes(ids: pd.Series) -> Positions:
    """A number per id, and a further one for each case that has none."""
    codes, names = pd.factorize(ids)
    return np.where(codes < 0, len(names) + np.cumsum(codes < 0) - 1, codes)


def fold_numbers(strata: Positions, clusters: Positions | None, count: int, seed: int) -> Positions:
    """Each case's fold. Shuffled cases are dealt out one stratum after another.

    A cluster is dealt as one card, in the stratum of its rarest case.
    """
    rng = np.random.default_rng(seed)
    if clusters is not None:
        clusters = np.unique(clusters, return_inverse=True)[1]
        rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
        rarest = np.full(clusters.max() + 1, len(rarity))
        np.minimum.at(rarest, clusters, rarity[strata])
        return fold_numbers(rarest, None, count, seed)[clusters]
    narrow = strata.astype(np.min_scalar_type(strata.max(initial=0)))  # sorts quickly
    order = rng.permutation(len(strata))
    order = order[np.argsort(narrow[order], kind="stable")]
    folds = np.empty(len(strata), dtype=np.intp)
    folds[order] = np.arange(len(strata)) % count
    return folds
