"""Where propensities are too small: to divide by, or to count as evidence."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Positions

RARE = 0.02  # no higher rate of an arm counts as "almost never"
_EVIDENCE = 12  # expected cases of an arm; chance gives none once in 160,000
_TREE_CASES = 10_000  # with more, the propensity model finds the edges itself


def clip_floors(arm: Positions, arms: int) -> Floats:
    """Per arm, the least propensity to divide by. It falls with more cases, as does its bias."""
    count = len(arm)
    shares = np.bincount(arm, minlength=arms) / count
    return np.clip(shares / 5, 1e-9, 5 / (np.sqrt(count) * np.log(count)))


def rare_rate(share: float, count: int) -> float:
    """The rate below which an arm that has this share of `count` cases is "almost never" taken.

    That is 2%, less for an arm that is rare everywhere, and never more than 200 cases.
    """
    return min(RARE, share / 10, 200 / count)


def is_evidence(cases: int, share: float) -> bool:
    """Whether chance would hardly keep an arm with this share out of so many cases."""
    return cases * share >= _EVIDENCE


def support_cutoffs(propensity: Floats, arm: Positions) -> Floats:
    """Per arm, the propensity up to which the log shows that it was (almost) never taken.

    Models seldom predict zero, so they only rank the cases. The cutoff ends the stretch of that
    ranking in which the isotonic fit of the arm's observed rate stays rare.
    """
    count, arms = propensity.shape
    cutoffs = np.zeros(arms)
    for a in range(arms):
        share = float(np.mean(arm == a))
        low = np.flatnonzero(propensity[:, a] < share / 2)
        values, rank = np.unique(propensity[low, a], return_inverse=True)
        excess = np.bincount(rank, (arm[low] == a) - rare_rate(share, count)).cumsum()
        if (excess < 0).any() and is_evidence(int((rank <= excess.argmin()).sum()), share):
            cutoffs[a] = values[excess.argmin()]
    return cutoffs


def untried_regions(X: Floats, arm: Positions, arms: int) -> Callable[[Floats], NDArray[np.bool_]]:
    """A function that flags, by case and arm, the boxes of `X` where the arm was hardly taken.

    A propensity model smooths over a sharp edge that few cases lie beyond; a small tree finds it.
    A box counts only if chance would hardly have emptied it at the rate of the box around it.
    """
    from sklearn.tree import DecisionTreeClassifier  # `solve` imports this module for the gate

    count, rows = len(arm), slice(None, None, 1 + len(arm) // _TREE_CASES)
    found = {}
    for a in range(arms):
        took = arm[rows] == a
        model = DecisionTreeClassifier(
            criterion="entropy", max_depth=3, min_samples_leaf=_EVIDENCE, random_state=0
        )
        tree = model.fit(_narrow(X[rows]), took).tree_
        rate = tree.value[:, 0, -1] if took.any() else np.zeros(1)
        empty = np.zeros(tree.node_count, dtype=bool)
        for parent in np.flatnonzero(tree.children_left >= 0):  # parents precede their children
            for node in tree.children_left[parent], tree.children_right[parent]:
                rare = rate[node] <= rare_rate(rate[0], count)
                evident = is_evidence(tree.n_node_samples[node], rate[parent])
                empty[node] = rare and (evident or empty[parent])
        if empty.any():
            found[a] = model, empty

    def flags(X: Floats) -> NDArray[np.bool_]:
        flagged = np.zeros((len(X), arms), dtype=bool)
        for a, (model, empty) in found.items():
            flagged[:, a] = empty[model.apply(_narrow(X))]
        return flagged

    return flags


def _narrow(X: Floats) -> NDArray[np.float32]:
    """Scikit-learn's trees read single precision, and refuse what overflows it."""
    return np.clip(X, -1e30, 1e30).astype(np.float32)
