"""One relaxation of the presolve: the user's rows and charge as the path MIP takes them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import sparse

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.flow.own_rows import Affine, Choices, OwnRows
from lcp_mip.solvers.flow.scaling import TOLERANCE, Bounds
from lcp_mip.solvers.highs.run import minimize
from lcp_mip.solvers.problem import (
    Problem,
    Row,
    Solution,
    cuts_in,
    is_nodewise,
    solved_accurately,
    with_cuts,
)
from lcp_mip.solvers.work import by_policy

_MOST_ON_NODES = 128  # rows that are taken unasked; each holds a table by case in probing
_NO_TEAM = Solution(None, -math.inf, -math.inf, proved=True)


def relaxed_optimum(
    problem: Problem,
    rows: OwnRows,
    bounds: Bounds,
    kept: Iterable[Affine],
    charge: Affine,
    above: float,
    solver: Callable[..., Solution],
) -> Solution:
    """The best team after this `charge`, among those whose total exceeds `above`.

    It holds each of `kept` at or below 0, makes no choice that these bounds rule out, and keeps
    the user's rows that name only nodes.
    """
    choices, ruled_out = rows.choices, rows.ruled_out(bounds)
    kept = [*kept, *islice(_on_nodes(rows, bounds, ruled_out), _MOST_ON_NODES)]
    if any(row.constant > 0 for row in kept):
        return _NO_TEAM
    kept = [row for row in kept if _can_break(row, choices, ruled_out)]
    columns = [np.flatnonzero(~ruled_out[places[:, :-1]].all(axis=0)) for places in choices.trees]
    relaxation, offset = _relaxation(problem, choices, ruled_out, columns, kept, charge)
    if not _has_shape(relaxation):
        return _NO_TEAM
    # Only sums that are accurate can show that nothing is above.
    relaxation = relaxation.clipped_below(above + offset) or relaxation
    solution = solved_accurately(relaxation, lambda each: solver(each, above=above + offset))
    solution = replace(solution, bound=solution.bound - offset)
    if not solution.trees:
        return solution
    first, second = (
        with_cuts(tree, [Cut(int(own[column]), code) for column, code in cuts_in(tree)])
        for tree, own in zip(solution.trees, columns, strict=True)
    )
    total = relaxation.total(*solution.trees) - offset
    return replace(solution, trees=(first, second), total=total)


def _on_nodes(rows: OwnRows, bounds: Bounds, ruled_out: Mask) -> Iterator[Affine]:
    """The rows without a case that a team could break. They need no price, so all go in at once."""
    by_case = rows.team[:, : rows.choices.cases.size].sum(axis=1)
    excess = rows.least_own(bounds) - rows.room()
    for k in np.flatnonzero((by_case == 0) & (rows.team.sum(axis=1) + excess > 0)):
        row = Affine(rows.team[[k]].toarray()[0], float(excess[k]))
        if _can_break(row, rows.choices, ruled_out):
            yield row


def _can_break(row: Affine, choices: Choices, ruled_out: Mask) -> bool:
    use = np.where(ruled_out, 0, row.by_choice)
    most = sum(use[places].max(axis=1).sum() for places in (choices.cases, *choices.trees))
    return bool(most + row.constant > 0)


def _relaxation(
    problem: Problem,
    choices: Choices,
    ruled_out: Mask,
    columns: list[Positions],
    kept: list[Affine],
    charge: Affine,
) -> tuple[Problem, float]:
    """The problem on these columns of each tree, and by how much its totals are too high."""
    gain = problem.gain - charge.by_choice[choices.cases]
    best = gain.max(axis=1, keepdims=True)
    offset = charge.constant - float(best.sum())
    rows = [*problem.rows, *_forbidding(ruled_out[choices.cases], problem)]
    loss, others = np.where(ruled_out, np.inf, charge.by_choice), len(rows)
    for use, constant in kept:
        rows.append(Row("own", np.where(ruled_out, 0, use)[choices.cases], -constant))
    tables = []
    for places, own in zip(choices.trees, columns, strict=True):
        places = places[:, np.append(own, -1)]
        uses = (row.by_choice[places] for row in kept)
        tables.append(np.dstack([loss[places], np.zeros((*places.shape, others)), *uses]))
    # What all splits cost alike moves into the penalty, where the search's bounds count it.
    alike = min(table[:, :-1, 0].min(initial=np.inf) for table in tables)
    alike = float(alike) if alike < np.inf else 0.0
    for table in tables:
        table[:, :-1, 0] -= alike
    router, policy = map(_on_columns, (problem.router, problem.policy), columns)
    relaxation = replace(
        problem,
        router=router,
        policy=policy,
        gain=gain - best,
        rows=tuple(rows),
        penalty=problem.penalty + alike,
        constant=problem.objective(-offset),
        node_use=(tables[0], tables[1]),
        start=None,  # its columns have other numbers
    )
    # The path MIP lists one of the trees. If that is deep, it cannot tell its nodes apart.
    listed = int(by_policy(relaxation))
    if (router, policy)[listed].depth > 1:
        tables[listed] = _by_column(tables[listed])
    node_use = (tables[0], tables[1]) if any(table.any() for table in tables) else None
    return replace(relaxation, node_use=node_use), offset


def _by_column(table: Floats) -> Floats:
    """The greatest table under this one that counts only splits by column."""
    least = table.min(axis=0)
    least[-1] = 0
    return np.tile(least, (len(table), 1, 1))


def _has_shape(problem: Problem) -> bool:
    """Whether the nodes have choices that keep the rows. Probing would try every team to see it."""
    if not (problem.node_use and any(map(is_nodewise, problem.node_use))):
        return True
    parts = []
    for table in problem.node_use:
        nodes, width = table.shape[:2]
        below = (np.eye(nodes) - np.eye(nodes)[np.arange(1, nodes + 1) // 2 - 1])[1:]
        one, splits = np.kron(np.eye(nodes), np.ones(width)), np.arange(width) < width - 1
        upper = np.repeat([1, -1, 0], [nodes, nodes, nodes - 1])
        parts.append((np.vstack([one, -one, np.kron(below, splits)]), upper))
    entries = np.concatenate([table.reshape(-1, table.shape[2]) for table in problem.node_use])
    loss, uses = entries[:, 0], entries[:, 1:].T
    room = [row.limit - row.use.min(axis=1).sum() for row in problem.rows]
    size = uses.max(axis=1)
    uses, room = uses[size > 0] / size[size > 0, None], np.compress(size > 0, room) / size[size > 0]
    # One choice a node, no split below a leaf, and the rows with every case at its least.
    trees = sparse.block_diag([matrix for matrix, _ in parts])
    matrix = sparse.vstack([trees, sparse.csr_array(uses)], format="csr")
    upper = np.concatenate([*(upper for _, upper in parts), room])
    most = np.isfinite(loss).astype(float)
    return not minimize(0 * most, matrix, upper, (0, most), whole=True).infeasible


def _forbidding(ruled_out: Mask, problem: Problem) -> Iterator[Row]:
    """Rows that no case takes such a label. Where the router alone decides, no price is needed."""
    by_router = ruled_out.copy()
    by_router[:, : problem.actions] = ruled_out[:, : problem.actions].all(axis=1, keepdims=True)
    for table in (by_router, ruled_out & ~by_router):
        if table.any():
            yield Row("own", table.astype(float), TOLERANCE)


def _on_columns(splits: Splits, columns: Positions) -> Splits:
    if len(columns) == len(splits.levels):
        return splits
    depth = splits.depth if len(columns) else 0
    return Splits(depth, splits.codes[columns], splits.levels[columns])
