"""The rows that a user adds to the flow model, as matrices.

A team is a vector of *choices*: for each case, a 1 at its label; then for the router and for the
policy, the number of splits on each column, and the number of nodes that do not split.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.solvers.flow.scaling import Bounds, System, kept_within, least_terms
from lcp_mip.solvers.problem import Problem, TreePair, cuts_in

_SLACK = 5e-10  # of a row's largest coefficient; HiGHS allows twice as much
_CANCELLED = 1e-11
_MOST_PASSES = 20


class Choices:
    """Where each of a problem's choices stands in the vector."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.width = problem, problem.gain.shape[1]
        trees = problem.router, problem.policy
        self.nodes = [2**splits.depth - 1 for splits in trees]
        ends = np.cumsum([problem.gain.size, *(len(splits.levels) + 1 for splits in trees)])
        self.labels, self.count = slice(0, ends[0]), int(ends[-1])
        self.splits = [slice(ends[k], ends[k + 1] - 1) for k in range(2)]
        self.unsplit = [int(end) - 1 for end in ends[1:]]

    def of(self, trees: TreePair) -> Floats:
        vector, labels = np.zeros(self.count), self._problem.labels(*trees)
        vector[np.arange(len(labels)) * self.width + labels] = 1
        for k, tree in enumerate(trees):
            columns = [cut.column for cut in cuts_in(tree)]
            np.add.at(vector[self.splits[k]], np.array(columns, int), 1)
            vector[self.unsplit[k]] = self.nodes[k] - len(columns)
        return vector

    def shifted(self, team: Any) -> tuple[Any, Floats]:
        """The same rows with no negative coefficient, and the constant that each then adds.

        A case takes one label, and a tree has a fixed number of nodes, so a row may take the least
        of their coefficients off all of them.
        """
        cases = self._problem.cases
        sizes = [self.width] * cases + [part.stop - part.start + 1 for part in self.splits]
        family = np.arange(cases + 2).repeat(sizes)  # by choice: its case or its tree
        members = sparse.csr_array((np.ones(self.count), (family, np.arange(self.count))))
        entries = sparse.coo_array(team)
        negative = entries.data < 0
        pairs = entries.row[negative].astype(np.int64) * (cases + 2) + family[entries.col[negative]]
        distinct, place = np.unique(pairs, return_inverse=True)
        values = np.zeros(len(distinct))
        np.minimum.at(values, place, entries.data[negative])
        least = sparse.csr_array((values, divmod(distinct, cases + 2)), (team.shape[0], cases + 2))
        return team - least @ members, least @ np.append(np.ones(cases), self.nodes)


@dataclass(frozen=True, eq=False)
class OwnRows(System):
    """A system whose x is a team's `choices`, and in which `team` is nowhere negative.

    So dropping any of a team's choices from a row can only relax it.
    """

    choices: Choices

    @classmethod
    def none(cls, problem: Problem) -> "OwnRows":
        choices, empty = Choices(problem), np.zeros(0)
        team, own = sparse.csr_array((0, choices.count)), sparse.csr_array((0, 0))
        return cls(team, own, empty, Bounds(empty, empty), empty.astype(bool), choices)

    def room(self, trees: TreePair | None = None) -> Floats:
        """By row: what this team leaves to the variables, or the most that any team leaves."""
        used = self.team @ self.choices.of(trees) if trees else 0.0
        return self.upper + _SLACK - used

    def least_own(self, bounds: Bounds) -> Floats:
        """By row: the least that variables within these bounds add."""
        entries = self.own.tocoo()
        return np.bincount(entries.row, least_terms(entries, bounds), len(self.upper)).astype(float)

    def ruled_out(self, bounds: Bounds) -> Mask:
        """By choice: whether it alone would break a row."""
        entries, slack = self.team.tocoo(), self.room() - self.least_own(bounds)
        breaking = entries.col[entries.data > slack[entries.row]]
        return np.bincount(breaking, minlength=self.choices.count) > 0

    def combined(self, weights: Floats, bounds: Bounds) -> tuple[Floats, float]:
        """A weighted sum of the rows, with the variables at their least: a row on choices alone."""
        own = weights @ self.own
        own[abs(own) < _CANCELLED * (weights @ abs(self.own))] = 0
        least = least_terms(sparse.coo_array(own[None]), bounds).sum()
        return weights @ self.team, float(weights @ self.room() - least)

    def implied(self, bounds: Bounds, room: Floats) -> Bounds:
        """The bounds that each row implies, given its room and the other variables' bounds."""
        entries = self.own.tocoo()
        low, high = kept_within(entries, room, least_terms(entries, bounds))
        low, high = np.maximum(low, bounds.low), np.minimum(high, bounds.high)
        low, high = np.where(self.whole, (np.ceil(low - 1e-9), np.floor(high + 1e-9)), (low, high))
        return Bounds(low, high)

    def tightened(self, bounds: Bounds) -> Bounds | None:
        """The bounds that hold for every team, or None if no team keeps the rows within them."""
        for _ in range(_MOST_PASSES):
            before, bounds = bounds, self.implied(bounds, self.room())
            if (bounds.low > bounds.high).any() or (self.least_own(bounds) > self.room()).any():
                return None
            if np.array_equal(before, bounds):
                break
        return bounds
