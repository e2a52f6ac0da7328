"""The rows that a user adds to the flow model, as matrices.

A team is a vector of *choices*: for each case, a 1 at its label; then for each node of the router
and of the policy, a 1 at the column that it splits on, or after them all if it does not split.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.solvers.flow.scaling import (
    Bounds,
    Charge,
    System,
    cheap_ends,
    kept_within,
    least_terms,
)
from lcp_mip.solvers.problem import Problem, TreePair, node_columns, nodes_of

_SLACK = 5e-10  # of a row's largest coefficient; HiGHS allows twice as much
_CANCELLED = 1e-11
_MOST_PASSES = 20


class Affine(NamedTuple):
    """`by_choice @ choices + constant`, with no negative coefficient."""

    by_choice: Floats
    constant: float


class Choices:
    """Where each of a problem's choices stands in the vector.

    `cases` holds the places by case and label, and `trees` those of each tree by node and column.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self.width = problem, problem.gain.shape[1]
        trees = problem.router, problem.policy
        shapes = [problem.gain.shape, *((nodes_of(s), len(s.levels) + 1) for s in trees)]
        ends = np.cumsum([families * size for families, size in shapes])
        self.count = int(ends[-1])
        places = np.split(np.arange(self.count), ends[:-1])
        self.cases, *self.trees = (p.reshape(s) for p, s in zip(places, shapes, strict=True))
        self._sizes = np.concatenate([np.full(*shape) for shape in shapes])  # by case or node

    def of(self, trees: TreePair) -> Floats:
        vector = np.zeros(self.count)
        columns = map(node_columns, trees, map(len, self.trees))
        taken = self._problem.labels(*trees), *columns
        for places, own in zip((self.cases, *self.trees), taken, strict=True):
            vector[places[np.arange(len(places)), own]] = 1
        return vector

    def linear(self, by_choice: Floats, constant: float) -> Affine:
        """The same function of a team, with 0 at the least choice of each case and node."""
        least = np.minimum.reduceat(by_choice, self._sizes.cumsum() - self._sizes)
        return Affine(by_choice - least.repeat(self._sizes), constant + float(least.sum()))

    def shifted(self, team: Any) -> tuple[Any, Floats]:
        """The same rows with no negative coefficient, and the constant that each then adds.

        A case or a node makes one choice, so a row may take the least of their coefficients off
        all of them.
        """
        families = len(self._sizes)
        family = np.arange(families).repeat(self._sizes)  # by choice: its case or its node
        members = sparse.csr_array((np.ones(self.count), (family, np.arange(self.count))))
        entries = sparse.coo_array(team)
        negative = entries.data < 0
        pairs = entries.row[negative].astype(np.int64) * families + family[entries.col[negative]]
        distinct, place = np.unique(pairs, return_inverse=True)
        values = np.zeros(len(distinct))
        np.minimum.at(values, place, entries.data[negative])
        least = sparse.csr_array((values, divmod(distinct, families)), (team.shape[0], families))
        return team - least @ members, least @ np.ones(families)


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
        charge = Charge(np.zeros(choices.count), empty)
        return cls(team, own, empty, Bounds(empty, empty), empty.astype(bool), charge, choices)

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

    def combined(self, weights: Floats, bounds: Bounds) -> Affine:
        """A weighted sum of the rows' excess, with the variables at their least."""
        constant = self._least(weights, 0 * self.charge.own, bounds) - weights @ self.room()
        return Affine(weights @ self.team, float(constant))

    def least_charge(self, duals: Floats, bounds: Bounds) -> Affine:
        """A lower bound on each team's charge: the charge plus the rows' excess at these prices."""
        constant = self._least(duals, self.charge.own, bounds) - duals @ self.upper
        by_choice = self.charge.team + duals @ self.team
        return self.choices.linear(by_choice, self.charge.constant + float(constant))

    def _least(self, weights: Floats, price: Floats, bounds: Bounds) -> float:
        """The least that the variables add to a weighted sum of the rows, plus their price."""
        own = price + weights @ self.own
        own[abs(own) < _CANCELLED * (weights @ abs(self.own))] = 0
        return float(own @ cheap_ends(own, bounds))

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
