"""Removing the splits that a team's value does not need."""

from collections.abc import Callable, Iterator

import numpy as np

from lcp_mip.core.arrays import Positions
from lcp_mip.core.rules import AI, Split, Tree
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.problem import Problem, TreePair

_ROUNDING = 1e-13
# A tree with one branch dropped, the rows that took that branch, and their new labels.
_Shortened = tuple[Tree, Positions, Positions]


def simplified(
    problem: Problem, router: Tree, policy: Tree, admits: Callable[[TreePair], bool] | None = None
) -> TreePair:
    """Replaces a split by one of its branches for as long as that loses nothing.

    `admits` stands for any further rules that the team must keep.
    """
    while smaller := next(filter(admits, _as_good(problem, router, policy)), None):
        router, policy = smaller
    return router, policy


def _as_good(problem: Problem, router: Tree, policy: Tree) -> Iterator[TreePair]:
    route, action = problem.router.labels(router), problem.policy.labels(policy)
    taken = problem.taken(route, action)
    gain, width = problem.gain.ravel(), problem.gain.shape[1]

    def no_worse(rows: Positions, labels: Positions) -> bool:
        before, after = gain[rows * width + taken[rows]].sum(), gain[rows * width + labels].sum()
        return bool(after + problem.penalty >= before * (1 + _ROUNDING))

    for tree, rows, labels in _shortened(problem.policy, policy, np.flatnonzero(route == AI))[0]:
        if no_worse(rows, labels) and problem.is_feasible(router, tree):
            yield router, tree
    for tree, rows, labels in _shortened(problem.router, router, np.arange(problem.cases))[0]:
        rerouted = problem.taken(labels, action[rows])
        if no_worse(rows, rerouted) and problem.is_feasible(tree, policy):
            yield tree, policy


def _shortened(splits: Splits, tree: Tree, rows: Positions) -> tuple[list[_Shortened], Positions]:
    """The trees with one branch dropped, and this tree's label for every case."""
    if not isinstance(tree, Split):
        return [], np.full(splits.codes.shape[1], tree.label)
    holds = tree.test.holds(splits.codes)
    yes, no = rows.compress(holds[rows]), rows.compress(~holds[rows])
    below_yes, yes_labels = _shortened(splits, tree.yes, yes)
    below_no, no_labels = _shortened(splits, tree.no, no)
    shorter = [
        *((Split(tree.test, branch, tree.no), moved, new) for branch, moved, new in below_yes),
        *((Split(tree.test, tree.yes, branch), moved, new) for branch, moved, new in below_no),
        (tree.yes, no, yes_labels[no]),
        (tree.no, yes, no_labels[yes]),
    ]
    return shorter, no_labels + (yes_labels - no_labels) * holds
