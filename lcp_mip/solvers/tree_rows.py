"""Many trees of one depth as the rows of an array.

A row is a label, or the number of a cut followed by its yes and its no subtree. Cut 0 holds for
every case, so it pads a shallower tree.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Mask
from lcp_mip.solvers.codes.columns import Splits

TreeRows = NDArray[np.int32]


def joined(root: int, yes: TreeRows, no: TreeRows) -> TreeRows:
    return np.hstack([np.full((len(yes), 1), root, np.int32), yes, no])


def padded(trees: TreeRows, depth: int) -> TreeRows:
    while trees.shape[1] < 2 ** (depth + 1) - 1:
        trees = joined(0, trees, trees)
    return trees


def halves(tree: Any) -> tuple[Any, Any]:
    return tree[1 : len(tree) // 2 + 1], tree[len(tree) // 2 + 1 :]


def labels_where(holds: Mask, trees: TreeRows) -> TreeRows:
    """Each tree's label for a case, given by cut whether it holds."""
    if trees.shape[1] == 1:
        return trees[:, 0]
    yes, no = (labels_where(holds, below.T) for below in halves(trees.T))
    return np.where(holds[trees[:, 0]], yes, no)


def plan_in(splits: Splits, tree: TreeRows) -> Any:
    """One row as a plan of `search/plans.py`."""
    if len(tree) == 1:
        return int(tree[0])
    if not tree[0]:
        return plan_in(splits, halves(tree)[0])
    return *splits.cut(int(tree[0])), *(plan_in(splits, below) for below in halves(tree))
