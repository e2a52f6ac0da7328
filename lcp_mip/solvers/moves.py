"""Moving each of a team's thresholds from the edge of a bin to its best place among all values."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Mask, entries
from lcp_mip.core.rules import AI, Tree, leaf_of
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.problem import Problem, TreePair, cuts_in, with_cuts

_ROUNDING = 1e-12  # of the team's loss; a move must gain more


def moved(
    problem: Problem, trees: TreePair, accepts: Callable[[Floats], bool]
) -> tuple[Problem, TreePair]:
    """A feasible team, once no move of a single threshold improves it; and its problem.

    That problem has a column for each split. `accepts` is told what each case gains by a move.
    A round of moves costs O(cases × splits × (leaves + rows)).
    """
    router, router_tree = _unbinned(problem.router, trees[0])
    policy, policy_tree = _unbinned(problem.policy, trees[1])
    problem, trees = replace(problem, router=router, policy=policy), (router_tree, policy_tree)
    nodes = [(side, node) for side in (0, 1) for node in range(len(cuts_in(trees[side])))]
    settled = turn = 0
    while settled < len(nodes):
        better = _best_move(problem, trees, *nodes[turn % len(nodes)], accepts)
        trees, settled, turn = better or trees, 1 if better else settled + 1, turn + 1
    return problem, trees


def _unbinned(splits: Splits, tree: Tree) -> tuple[Splits, Tree]:
    columns, cuts = [], []
    for place, cut in enumerate(cuts_in(tree)):
        column = splits.columns[cut.column]
        columns.append(column.unbinned() if column.unbinned else column)
        cuts.append(Cut(place, int((columns[-1].codes * cut.holds(splits.codes)).max())))
    return Splits.of(splits.depth, columns, splits.codes.shape[1]), with_cuts(tree, cuts)


def _best_move(
    problem: Problem, trees: TreePair, side: int, node: int, accepts: Callable[[Floats], bool]
) -> TreePair | None:
    """The team with this split of the router (side 0) or the policy at its best place, if new."""
    splits, cuts = (problem.router, problem.policy)[side], cuts_in(trees[side])
    codes, levels, now = splits.codes[node], int(splits.levels[node]), cuts[node].code

    def at(code: int) -> TreePair:
        tree = with_cuts(trees[side], [*cuts[:node], Cut(node, code), *cuts[node + 1 :]])
        return (trees[0], tree) if side else (tree, trees[1])

    def by_cut(yes: NDArray[np.generic], no: NDArray[np.generic]) -> Floats:
        """The sum at each cut, of what the cases count on their side of it."""
        return no.sum() + np.bincount(codes, np.subtract(yes, no, dtype=float))[:-1].cumsum()

    extremes = at(levels), at(-1)
    labels = [problem.labels(*team) for team in extremes]
    yes, no = (entries(problem.gain, own) for own in labels)
    totals = by_cut(yes, no)
    gains = totals - totals[now]
    open_ = gains > -_ROUNDING * totals[now]
    for row in problem.rows:
        open_ &= by_cut(*(entries(row.use, own) for own in labels)) <= row.limit

    def best_of(allowed: Mask) -> int:
        return int(np.where(allowed, gains, 0).argmax())

    # Counting the leaves at every cut is slow, and the best cut seldom needs it.
    if problem.min_leaf > 1 and open_.any() and not problem.keeps_min_leaf(*at(best_of(open_))):
        for in_yes, in_no in zip(*(_leaves(problem, *team) for team in extremes), strict=True):
            sizes = by_cut(in_yes, in_no)
            open_ &= (sizes == 0) | (sizes >= problem.min_leaf)
    while open_[best := best_of(open_)] and not problem.is_monotone(at(best)[1]):
        way = np.arange(now, best, np.sign(best - now))  # on it, the cut passes one that it may not
        last = way[bisect_left(way, True, 1, key=lambda c: not problem.is_monotone(at(c)[1])) - 1]
        open_ &= (np.arange(len(open_)) - last) * (best - now) <= 0
    if not open_[best] or not problem.is_feasible(*at(best)):  # its sums may round otherwise
        return None
    crossing = np.subtract(codes <= best, codes <= now, dtype=float)
    return at(best) if accepts(crossing * (yes - no)) else None


def _leaves(problem: Problem, router: Tree, policy: Tree) -> Iterator[NDArray[np.bool_]]:
    """The cases that each leaf of the two trees decides."""
    to_ai = problem.router.labels(router) == AI
    for tree, splits, reached in ((router, problem.router, True), (policy, problem.policy, to_ai)):
        leaf = leaf_of(tree, splits.codes, problem.cases)
        yield from (reached & (leaf == place) for place in range(len(cuts_in(tree)) + 1))
