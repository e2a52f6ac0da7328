"""Removing the splits that a team's value does not need."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.rules import AI, Split, Tree
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.problem import Problem, TreePair

_ROUNDING = 1e-13


def simplified(problem: Problem, router: Tree, policy: Tree) -> TreePair:
    """Replaces a split by one of its branches for as long as that loses nothing."""
    while smaller := next(_as_good(problem, router, policy), None):
        router, policy = smaller
    return router, policy


def _as_good(problem: Problem, router: Tree, policy: Tree) -> Iterator[TreePair]:
    route, action = problem.router.labels(router), problem.policy.labels(policy)
    taken = problem.taken(route, action)
    gain, width = problem.gain.ravel(), problem.gain.shape[1]

    def no_worse(rows: NDArray[np.intp], labels: NDArray[np.intp]) -> bool:
        before, after = gain[rows * width + taken[rows]].sum(), gain[rows * width + labels].sum()
        return bool(after + problem.penalty >= before * (1 + _ROUNDING))

    for tree, rows, labels in _shortened(problem.policy, policy, np.flatnonzero(route == AI)):
        if no_worse(rows, labels) and problem.is_feasible(router, tree):
            yield router, tree
    for tree, rows, labels in _shortened(problem.router, router, np.arange(problem.cases)):
        if no_worse(rows, problem.taken(labels, action[rows])) and problem.is_feasible(
            tree, policy
        ):
            yield tree, policy


def _shortened(
    splits: Splits, tree: Tree, rows: NDArray[np.intp]
) -> Iterator[tuple[Tree, NDArray[np.intp], NDArray[np.intp]]]:
    """Each tree with one branch dropped, the rows that took that branch, and their new labels."""
    if not isinstance(tree, Split):
        return
    assert isinstance(tree.test, Cut)
    holds = splits.codes[tree.test.column][rows] <= tree.test.code
    yes, no = rows.compress(holds), rows.compress(~holds)
    for branch, moved, labels in _shortened(splits, tree.yes, yes):
        yield Split(tree.test, branch, tree.no), moved, labels
    for branch, moved, labels in _shortened(splits, tree.no, no):
        yield Split(tree.test, tree.yes, branch), moved, labels
    for kept, moved in ((tree.yes, no), (tree.no, yes)):
        yield kept, moved, splits.labels(kept)[moved]
