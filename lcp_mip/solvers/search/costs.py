"""Estimates of a search's seconds on one core, from shapes alone, for scores of pure noise.

They choose among engines, and never look at a clock, so that a run can be repeated.
"""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.search.kernels.stumps import BINS_PER_ROOT
from lcp_mip.solvers.steering import Choice, chosen

Way = TypeVar("Way", bound=tuple[Any, ...])
MOST_TABLE_CELLS = 2**24
_CACHED_CELLS = 2**21
_PART = 0.3  # of the cases: the typical smaller side of a cut
_WORTH_PASSING = 4  # how many times as long as passing its bounds on a cut must take to solve
_LONGEST_UNSHARED = 3.0  # seconds
_NANOSECOND = 1e-9
_FRESH_CELL = 8e-9  # for the system to hand over the memory of a table that is filled only once
_PYTHON_STEP = 50e-6
_PYTHON_SEARCH = 500e-6


class Shape(NamedTuple):
    """A class of trees: the depth, and the number of codes in each column."""

    depth: int
    levels: NDArray[np.int64]

    @classmethod
    def of(cls, splits: Splits) -> "Shape":
        return cls(splits.depth, splits.levels)

    @property
    def cuts(self) -> int:
        return int((self.levels - 1).sum())

    def trees(self, labels: int) -> float:
        """About how many there are. No cut recurs on a path, and no split has equal subtrees."""
        count = float(labels)
        for above in reversed(range(self.depth)):
            count = labels + max(self.cuts - above, 0) * count * (count - 1)
        return count


class Costs(NamedTuple):
    """For this many cases and actions."""

    cases: float
    actions: int
    counts: bool = False  # whether the losses are small whole numbers, such as 0 and 1
    min_leaf: bool = False  # whether leaves have a least size

    @property
    def most_states(self) -> int:
        """How many states a group of columns may have: more save time per case, not per table."""
        return chosen("group_states", int(min(max(math.sqrt(self.cases / 8), 4), 64)))

    def solved_cuts(self, levels: NDArray[np.int64]) -> float:
        return float(np.minimum(levels - 1, 4 + 1.3 * math.sqrt(self.cases)).sum())

    def engine(self, roots: Shape, sides: Shape) -> tuple[str, float, float]:
        """The best engine for these sides, and its seconds to move a case and to solve a cut."""
        levels, width = sides.levels[: None if sides.depth else 0], -(-self.actions // 4)
        if sides.depth < 2:
            most = BINS_PER_ROOT * math.sqrt(self.cases)
            bins = float(np.where(levels > most, 1.5 * most, levels).sum())  # some are walked
            move, solve = 6.0 + 2 * len(levels) * width, 300 + 4.5 * bins * width
            return "stumps", move * _NANOSECOND, solve * _NANOSECOND
        if sides.depth == 2 and not len(roots.levels):
            return self._tables(sides)
        if sides.depth == 2:
            ways = self._depth_two(sides, flat=self.min_leaf)  # as they are where a screen fails
            return min(ways, key=lambda engine: self._lines(roots, *engine[1:]))
        engines = [("recursion", 0.0, 2 * self._replace(cases=self.cases / 2)._node(sides))]
        cells = max(2 * (sides.cuts + 1) ** 2 * self.actions, self.cases / 8) * (sides.cuts + 1)
        same_cuts = np.may_share_memory(roots.levels, levels)
        if sides.depth == 3 and same_cuts and cells <= MOST_TABLE_CELLS:
            move, table = self._move(sides, sides), self._table(sides, sides)
            pair = self.cases * (move / 12 + 0.4 * _NANOSECOND) + 2 * table
            engines.append(("crossings", 0.0, sides.cuts / 2 * pair + 3 * _PYTHON_STEP))
        return min(_offered("deep_engine", engines), key=lambda engine: engine[2])

    def screen(self, roots: Shape, sides: Shape) -> tuple[str, float, float] | None:
        """Under a leaf size, the `engine` to ask first without it, if a quicker one exists."""
        if not (self.min_leaf and sides.depth == 2 and len(roots.levels)):
            return None
        free = self._replace(min_leaf=False).engine(roots, sides)
        return free if chosen("screen", free != self.engine(roots, sides)) else None

    def monotone(self, roots: Shape, sides: Shape) -> tuple[str, float, float]:
        """As `engine`, for monotone sides of depth 2."""
        cells, pairs = self.cases * len(sides.levels), math.comb(self.actions, 2)
        slots = float(np.minimum(2 * sides.levels, self.cases).sum())
        scans = 1 + self._replace(cases=self.cases / 2).solved_cuts(sides.levels) / 25
        scan = 2.0 * cells * (self.actions - 1 + self.min_leaf) + 5.0 * slots * pairs
        engines = [("scans", 0.0, (8 * cells + scans * scan) * _NANOSECOND)]
        if self._table_fits(sides):
            engines.append(self._tables(sides))

        def seconds(engine: tuple[str, float, float]) -> float:
            _, move, solve = engine
            return self._lines(roots, move, solve) + self.cases * move + solve

        return min(_offered("engine", engines), key=seconds)

    def monotone_screen(self, roots: Shape, sides: Shape) -> tuple[str, float, float] | None:
        """As `screen`. These scans keep a leaf size, but bound other columns only without it."""
        if self.min_leaf and len(roots.levels) and self.monotone(roots, sides)[0] == "scans":
            return self._replace(min_leaf=False).monotone(roots, sides)
        return None

    def bottom(self, sides: Shape) -> tuple[str, float]:
        """The best engine for the subtrees of depth 2 of a node, and its seconds per cut."""
        engines = self._depth_two(sides._replace(depth=2))
        per_cut = [(kind, solve + self.cases / 4 * move) for kind, move, solve in engines]
        return min(per_cut, key=lambda engine: engine[1])

    def bounds_pay(self, roots: Shape, engine: str, solve: float) -> bool:
        """Whether to pass the bounds of each solved root cut on to the other columns."""
        passing = (self.cases * len(roots.levels) / 4 + 3 * roots.cuts) * _NANOSECOND
        suited = engine in ("recursion", "scans") and not self.min_leaf
        pays = solve > _WORTH_PASSING * (passing + _PYTHON_STEP / 5)
        return suited and chosen("share_bounds", pays)

    def _node(self, shape: Shape) -> float:
        """A node of `recursion`. Its children come up in as many orders as it lies deep."""
        bounds = (self.cases * (1 + 0.1 * len(shape.levels)) + 2 * shape.cuts) * _NANOSECOND
        if shape.depth == 3:
            cut = self.bottom(shape)[1]
        else:
            below = shape._replace(depth=shape.depth - 1)
            cut = 2 * self._replace(cases=self.cases / 2)._node(below)
        solved = self.solved_cuts(shape.levels) / (2 if self.counts else 1)  # tighter bounds
        return 8 * bounds + solved * (bounds + cut / (shape.depth - 1))

    def _depth_two(self, sides: Shape, flat: bool = False) -> list[tuple[str, float, float]]:
        """Each engine that can solve sides of depth 2, with its seconds as in `engine`.

        On `flat` scores, sweeps would walk the cases of every fine column for every cut.
        """
        cells, half = self.cases * len(sides.levels), self._replace(cases=self.cases / 2)
        sweep, engines = 1.4 * half.tree(sides) + 4 * cells * _NANOSECOND, []
        if self._table_fits(sides):
            engines.append(self._tables(sides))
            fine = np.count_nonzero(sides.levels > BINS_PER_ROOT * math.sqrt(half.cases))
            sweep += flat * sides.cuts * fine * self.cases * 5 * _NANOSECOND
        engines.insert(0, ("sweeps", 0.0, sweep))
        pairs = math.comb(self.actions, 2)
        if not self.min_leaf and 0 < pairs * cells <= MOST_TABLE_CELLS:
            passes, lane = (self.actions - 1, 0.5) if self.counts else (pairs, 2.0)
            scans = 2 + half.solved_cuts(sides.levels) / 25
            setup, scan = cells * (2 + pairs / 2 + passes), 4000 + cells * (0.3 + passes * lane)
            engines.append(("scans", 0.0, (setup + scans * scan) * _NANOSECOND))
        small = max(self.cases / 8, sides.cuts) * sides.cuts <= MOST_TABLE_CELLS
        if not self.min_leaf and self.actions == 2 and small:
            vectors = (sides.cuts + 1) * (sides.cuts // 32 + 1)
            per_vector = 2 + self.cases / 250 if self.counts else 10 + self.cases / 3
            solve = 200 + self.cases + vectors * per_vector
            engines.append(("bitsets", 0.0, solve * _NANOSECOND))
        return _offered("engine", engines)

    def _table_fits(self, shape: Shape) -> bool:
        return (shape.cuts + 1) ** 2 * self.actions <= MOST_TABLE_CELLS

    def _tables(self, sides: Shape) -> tuple[str, float, float]:
        return "tables", self._move(sides, sides) / 2, self._table(sides, sides)

    def one_table(self, shape: Shape) -> float | None:
        """The seconds to solve a tree alone from one pair table, if that is the best way.

        It must be clearly quicker than a search over root cuts, which threads can share.
        """
        if shape.depth != 2 or not self._table_fits(shape):
            return None
        _, move, solve = self._tables(shape)
        fresh = max((shape.cuts + 1) ** 2 * self.actions - _CACHED_CELLS, 0)
        seconds = self.cases * move + solve + fresh * _FRESH_CELL
        quicker = seconds < min(self.tree(shape) / 2, _LONGEST_UNSHARED)
        return seconds if chosen("one_table", quicker) else None

    def tree(self, shape: Shape) -> float:
        sides = shape._replace(depth=shape.depth - 1)
        return self._lines(shape, *self.engine(shape, sides)[1:]) if shape.depth else 0.0

    def method(
        self, router: Shape, policy: Shape, humans: int, by_router: bool, by_policy: bool
    ) -> tuple[str, float]:
        """The best way to search for a team, and its seconds.

        `by_router` rules out fixing the policy, after which the router is a tree like any other.
        `by_policy` overrules that, and rules out fixing the router.
        """
        if router.depth == 0:
            sorting = 5 * self.cases * len(policy.levels) * _NANOSECOND  # most of a stump's time
            return "roots", self.one_table(policy) or sorting + self.tree(policy)
        if router.depth == 1:
            return "roots", self._lines(router, *self.engine(router, policy)[1:])
        inner = Costs(self.cases / 2, self.actions).tree(policy) + _PYTHON_SEARCH
        methods = [] if by_policy else [("routers", router.trees(1 + humans) * inner)]
        if fixes_policy := by_policy or not by_router:
            inner = Costs(self.cases, 1 + humans).tree(router) + _PYTHON_SEARCH
            methods.append(("policies", policy.trees(self.actions) * inner))
        if router.depth == 2 and policy.depth <= 3 and not by_policy:
            methods.append(("quadrants", self.root_pairs(router, policy, humans)))
        elif router.depth == 3 and policy.depth == 2 and fixes_policy:
            branches = self.actions * (self.actions - 1)
            seconds = self._quadrants(policy, router, self.actions, 1 + humans, branches)
            methods.append(("quadrants", seconds))
        return min(_offered("method", methods), key=lambda method: method[1])

    def root_pairs(self, router: Shape, policy: Shape, humans: int) -> float:
        """The seconds of a search over pairs of roots, for a router of depth at most 2."""
        return self._quadrants(router, policy, 1, self.actions, 2 if humans == 1 else 3)

    def _quadrants(
        self, outer: Shape, inner: Shape, slots: int, labels: int, branches: int
    ) -> float:
        """The seconds of a search over pairs of roots, with so many `branches` for each cut."""
        inner = inner._replace(levels=inner.levels[: None if inner.depth else 0])
        deep = inner.depth == 3
        cells = (outer.cuts + 1) * (inner.cuts + 1) ** deep * max(labels - 1, 1) * (inner.cuts + 8)
        if cells * slots > MOST_TABLE_CELLS / 2:
            return math.inf
        move = Costs(self.cases, slots * labels)._move(inner if deep else outer, inner)
        move *= _PART * len(outer.levels) ** deep
        bounds = cells * (slots + branches) * _NANOSECOND
        leaves = len(outer.levels) * (1 + labels) * _NANOSECOND
        seconds = self.cases * (move + leaves) + bounds + _PYTHON_SEARCH
        seconds += self._lines(inner, move, bounds) if inner.depth >= 2 else 0.0
        return seconds * (outer.cuts + 1 if outer.depth == 2 else 1)

    def _lines(self, roots: Shape, move: float, solve: float) -> float:
        # A column of one cut moves only the cases of its smaller side.
        passes = float(np.minimum((roots.levels - 1) / 3, 1).sum())
        return passes * self.cases * move + self.solved_cuts(roots.levels) * solve

    def _move(self, down: Shape, across: Shape) -> float:
        groups = [
            1 + np.minimum(np.log(shape.levels) / math.log(self.most_states), 1).sum()
            for shape in (down, across)
        ]
        return float(groups[0] * groups[1]) * max(self.actions // 2, 1) * 1.6 * _NANOSECOND

    def _table(self, down: Shape, across: Shape) -> float:
        cells = (down.cuts + 8) * (across.cuts + 8) * self.actions
        return (2000 + cells * (1.5 + min(cells / _CACHED_CELLS, 1))) * _NANOSECOND


def _offered(choice: Choice, ways: list[Way]) -> list[Way]:
    """Those of some named ways that are left to choose from."""
    return [way for way in ways if way[0] == chosen(choice, way[0])] or ways
