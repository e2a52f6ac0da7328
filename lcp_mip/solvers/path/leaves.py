"""A quick proof of infeasibility: a tree has too few leaves for the labels that the rows need.

Prices cannot show this, since a mixture of teams may use every label.
"""

import numpy as np

from lcp_mip.solvers.highs.run import HighsRun, minimize
from lcp_mip.solvers.problem import Problem

_MARGIN = 1e-6  # of a row's largest coefficient: covers HiGHS's tolerances


def has_spare_labels(problem: Problem) -> bool:
    """Whether some tree cannot use all of its labels at once."""
    actions, routes = problem.actions, 1 + problem.humans
    return actions > 2**problem.policy.depth or routes > 2**problem.router.depth


def label_shares(problem: Problem) -> HighsRun:
    """Any shares of the cases by label that keep the rows, with no more labels than leaves.

    This small MIP forgets the features. If it has no solution, no team is feasible.
    """
    actions, labels = problem.actions, problem.actions + problem.humans
    # Any sizes give a true relaxation. These are the cases' weights if the first row is a share.
    size = np.ptp(problem.rows[0].use, axis=1)
    sized = size > 0
    uses, limits = np.zeros((len(problem.rows), labels)), np.zeros(len(problem.rows))
    for k, row in enumerate(problem.rows):
        limits[k] = row.limit - row.use[~sized].min(axis=1).sum()
        if sized.any():
            uses[k] = (row.use[sized] / size[sized, None]).min(axis=0) * size.sum()
    scale = np.maximum(np.abs(uses).max(axis=1), np.abs(limits)).clip(min=1e-300)

    # The variables: each label's share, whether each label has a leaf, and whether the AI has one.
    is_action, each = np.arange(labels) < actions, np.eye(labels)
    none, column = np.zeros(labels), np.zeros((labels, 1))
    rows = [
        (np.pad(uses / scale[:, None], ((0, 0), (0, labels + 1))), limits / scale + _MARGIN),
        ([[*-np.ones(labels), *none, 0], [*np.ones(labels), *none, 0]], [-1, 1]),
        (np.hstack([each, -each, column]), none),
        ([[*is_action, *none, -1]], [0]),
        ([[*none, *is_action, 0]], [2**problem.policy.depth]),
        ([[*none, *~is_action, 1]], [2**problem.router.depth]),
    ]
    matrix, upper = (np.concatenate(part, dtype=float) for part in zip(*rows, strict=True))
    whole = np.arange(2 * labels + 1) >= labels
    return minimize(np.zeros(len(whole)), matrix, upper, (0, 1), whole)
