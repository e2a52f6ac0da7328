"""The search as the flow model's presolve: branch and cut on the user's rows and variables.

A node bounds the user's variables. Its *relaxation* is the problem with some rows that every team
of the node keeps and a lower bound on its charge, and the path MIP solves that exactly. HiGHS then
solves the flow model on the cuts of that optimum, with all the user's rows and variables. If it
does as well, the node is closed. If not, a row is added that the optimum breaks, or the node is
split: on an integer, or on which of two bounds on the charge is higher.

So every bound comes from a relaxation and every team from the model, whatever the rows are.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Progress, Stopped
from lcp_mip.core.options import SolveOptions
from lcp_mip.solvers.codes.columns import Cut
from lcp_mip.solvers.flow.own_rows import Affine, OwnRows
from lcp_mip.solvers.flow.reduced import best_on
from lcp_mip.solvers.flow.relaxation import relaxed_optimum
from lcp_mip.solvers.flow.scaling import TOLERANCE, Bounds, cheapest
from lcp_mip.solvers.flow.team import in_model
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.path.solve import solve_path
from lcp_mip.solvers.problem import Problem, Solution, TreePair, cuts_in, larger

_ROWS_AT_ONCE = 4  # of those that a team breaks; each costs the path MIP a price
_ROUNDING = 1e-12
_CANCELLED = 1e-14  # of the least charge: what taking it off a total leaves uncertain


@dataclass(frozen=True)
class _Node:
    """No team of the node has a total above `bound`.

    `weights` make the relaxation's rows from the user's, and `duals` its bound on the charge. The
    node holds only the teams that keep each function of its `region` at most 0. `trees` is the
    relaxation's optimum, unless that has yet to be found, and `cut_off` are earlier optima, which
    rows were added to exclude.
    """

    bound: float
    depth: int
    bounds: Bounds
    duals: Floats
    weights: tuple[Floats, ...] = ()
    region: tuple[Affine, ...] = ()
    trees: TreePair | None = None
    cut_off: tuple[TreePair, ...] = ()

    def __lt__(self, other: "_Node") -> bool:
        return (self.bound, self.depth) > (other.bound, other.depth)


class Presolve:
    """`solve` proves the optimum, unless the run stops or no row can exclude a relaxed optimum.

    The latter happens with rules on the nodes of a deep tree that the path MIP lists, or where a
    row is broken only by a rounding error. `gives_up` is called as soon as it does.
    """

    def __init__(
        self,
        problem: Problem,
        rows: OwnRows,
        options: SolveOptions,
        runner: Runner,
        budget: float = math.inf,
        gives_up: Callable[[], None] = lambda: None,
    ) -> None:
        # Totals here leave out the least charge, so that none is above 0.
        self._least = least = rows.least_charge(0 * rows.upper, rows.bounds).constant
        charge = rows.charge._replace(constant=rows.charge.constant - least)
        self._problem, self._rows = problem, replace(rows, charge=charge)
        self._rounding = TOLERANCE if charge.own[~rows.whole].any() else _ROUNDING
        self._options, self._gives_up = options, gives_up
        self._clock, self._budget = runner.clock, budget
        # The steps' own figures are about relaxations, so they report through this object.
        steps = Clock(runner.clock.remaining, self._report)
        steps.stop = runner.clock.stop
        self._runner = replace(runner, clock=steps)
        self._best = Solution(None, -math.inf, math.inf, False)
        self._tried: set[tuple[tuple[Cut, ...], ...]] = set()
        self._open: list[_Node] = []
        self._unsettled = -math.inf  # the highest bound of a node that was given up

    def solve(self, start: TreePair | None = None) -> Solution:
        if bounds := self._rows.tightened(self._rows.bounds):
            self._open.append(_Node(0.0, 0, bounds, 0 * self._rows.upper))
        with suppress(Stopped):
            if start:
                self._offer(start)
            while self._open and self._beats_best(self._open[0].bound):
                children = list(self._children(self._open[0]))
                heapq.heappop(self._open)
                for child in children:
                    heapq.heappush(self._open, child)
                self._clock.check()
        proved = not self._beats_best(self._bound)
        bound = self._best.total if proved else self._bound
        total = self._best.total - self._least
        return replace(self._best, total=total, bound=bound - self._least, proved=proved)

    @property
    def _bound(self) -> float:
        return max(self._unsettled, self._best.total, *(node.bound for node in self._open[:1]))

    def _beats_best(self, total: float) -> bool:
        noise = _CANCELLED * abs(self._least)
        return min(total, 0.0) > self._best.total * (1 - self._rounding) + noise

    def _report(self, step: Progress) -> None:
        best = self._problem.objective(self._best.total - self._least) if self._best.trees else None
        bound = self._problem.objective(self._bound - self._least)
        self._clock.report(step.phase, done=step.done, best=best, bound=bound)

    def _children(self, node: _Node) -> Iterator[_Node]:
        """What is left of a node after one step."""
        if node.trees is None:
            relaxed = self._relaxed(node)
            if relaxed.trees and self._beats_best(relaxed.total):
                with suppress(Stopped):
                    self._offer(relaxed.trees)
            if not relaxed.proved:
                yield replace(node, bound=min(node.bound, max(relaxed.bound, self._best.total)))
            elif relaxed.trees:
                yield replace(node, bound=relaxed.total, trees=relaxed.trees)
        elif node.trees in node.cut_off:
            self._give_up(node)
        else:
            yield from self._separated(node, node.trees)

    def _give_up(self, node: _Node) -> None:
        self._unsettled = max(self._unsettled, node.bound)
        self._gives_up()

    def _separated(self, node: _Node, trees: TreePair) -> Iterator[_Node]:
        """Nodes that hold all the node's feasible teams, and bring its optimum nearer exclusion."""
        rows, room = self._rows, self._rows.room(trees)
        again = replace(node, trees=None, cut_off=(*node.cut_off, trees))
        excess = rows.least_own(node.bounds) - room
        if rows.choices.of(trees)[rows.ruled_out(node.bounds)].any():
            yield again
        elif (excess > 0).any():
            worst = np.argsort(-excess, kind="stable")[:_ROWS_AT_ONCE]
            single = [np.eye(1, len(room), k)[0] for k in worst if excess[k] > 0]
            yield replace(again, weights=(*node.weights, *single))
        elif (real := cheapest(rows, room, node.bounds)).excess:  # its duals are a Benders cut
            yield replace(again, weights=(*node.weights, real.duals))
        elif halves := self._halves(node.bounds, rows.implied(node.bounds, room), real.values):
            before = rows.least_charge(node.duals, node.bounds).constant
            for bounds in filter(None, map(rows.tightened, halves)):
                bound = node.bound - (rows.least_charge(node.duals, bounds).constant - before)
                yield replace(node, bound=bound, depth=node.depth + 1, bounds=bounds)
        else:
            yield from self._regions(node, again, trees, real.duals)

    def _halves(self, bounds: Bounds, needed: Bounds, values: Floats) -> list[Bounds]:
        """Splits an integer's range: where the optimum needs it narrower, else at a fraction."""
        (low, high), whole = bounds, self._rows.whole
        raised, lowered = whole & (needed.low > low), whole & (needed.high < high)
        fractional = whole & (abs(values - values.round()) > TOLERANCE)
        below = np.select([raised, lowered], [needed.low - 1, needed.high], np.floor(values))
        merit = (2 * (raised | lowered) + fractional) * ((low <= below) & (below < high))
        if not merit.any():
            return []
        chosen = np.arange(len(values)) == merit.argmax()
        lower, upper = np.where(chosen, below, high), np.where(chosen, below + 1, low)
        return [Bounds(low, lower), Bounds(upper, high)]

    def _regions(
        self, node: _Node, again: _Node, trees: TreePair, duals: Floats
    ) -> Iterator[_Node]:
        """The teams that the node's duals charge more, and those that the optimum's own do."""
        choices = self._rows.choices
        old, new = (self._rows.least_charge(each, node.bounds) for each in (node.duals, duals))
        by_choice, constant = new.by_choice - old.by_choice, new.constant - old.constant
        overlap = _ROUNDING * (abs(by_choice).sum() + abs(constant))
        constant -= 2 * overlap  # teams that both charge alike stay
        if not by_choice @ choices.of(trees) + constant > 2 * overlap:
            self._give_up(node)
            return
        stays, moves = (choices.linear(k * by_choice, k * constant - overlap) for k in (1, -1))
        yield replace(again, region=(*node.region, stays))
        yield replace(node, trees=None, duals=duals, region=(*node.region, moves))

    def _relaxed(self, node: _Node) -> Solution:
        """The optimum of the node's relaxation, if it beats the best team."""
        rows, bounds = self._rows, node.bounds
        kept = *node.region, *(rows.combined(weights, bounds) for weights in node.weights)
        charge = rows.least_charge(node.duals, bounds)
        solver = partial(solve_path, runner=self._runner, budget=self._budget)
        return relaxed_optimum(self._problem, rows, bounds, kept, charge, self._best.total, solver)

    def _offer(self, trees: TreePair) -> None:
        """HiGHS finds the best team on these trees' cuts that keeps all the user's rows."""
        problem, rows = self._problem, self._rows
        no_variables = len(rows.whole) == 0
        if no_variables and (rows.room(trees) >= 0).all() and in_model(problem, trees):
            # It stands if the run stops before HiGHS answers.
            charge = rows.charge.of(rows.choices.of(trees), rows.charge.own)
            self._keep(trees, problem.total(*trees) - charge)
        cuts = tuple(tuple(sorted(set(cuts_in(tree)))) for tree in trees)
        if cuts not in self._tried:
            self._tried.add(cuts)
            found = best_on(cuts, problem, rows, self._options, self._runner.clock)
            size = larger(self._best.model_size, found.model_size)
            self._best = replace(self._best, model_size=size)
            if found.trees and found.proved:
                self._keep(found.trees, found.total)

    def _keep(self, trees: TreePair, total: float) -> None:
        if total > self._best.total:
            self._best = replace(self._best, trees=trees, total=min(total, 0.0))
