"""The flow model on a few cuts only, with the user's rows and variables, for HiGHS to solve."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pyomo import core as pyo
from pyomo.core.expr import LinearExpression
from scipy import sparse

from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.flow.optimize import optimize
from lcp_mip.solvers.flow.own_rows import OwnRows
from lcp_mip.solvers.flow.scaling import System
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.problem import Problem, Solution, cuts_in, with_cuts


def best_on(
    cuts: Sequence[Sequence[Cut]],
    problem: Problem,
    rows: OwnRows,
    options: SolveOptions,
    clock: Clock,
) -> Solution:
    """The best team that splits only at these cuts, by tree.

    Cases that the cuts do not separate merge, so the model is small however many there are.
    """
    router, policy = map(_only, (problem.router, problem.policy), cuts)
    flow = FlowTeam(replace(problem, router=router, policy=policy), clock)
    _add_rows(flow, rows, cuts)
    solution = optimize(flow, options, None)
    if solution.trees:
        first, second = (
            with_cuts(tree, [own[cut.column] for cut in cuts_in(tree)])
            for tree, own in zip(solution.trees, cuts, strict=True)
        )
        solution = replace(solution, trees=(first, second))
    return solution


def _only(splits: Splits, cuts: Sequence[Cut]) -> Splits:
    """The trees over these cuts, each of which becomes a column of two codes."""
    codes = np.empty((len(cuts), splits.codes.shape[1]), np.uint8)
    for column, cut in enumerate(cuts):
        codes[column] = ~cut.holds(splits.codes)
    return Splits(splits.depth if cuts else 0, codes, np.full(len(cuts), 2))


def _add_rows(flow: FlowTeam, rows: OwnRows, cuts: Sequence[Sequence[Cut]]) -> None:
    choices = rows.choices
    # Each column of the user's rows is a sum of the model's variables.
    labels = np.arange(choices.width)
    merged = (flow.group[:, None] * choices.width + labels).ravel()
    merging = sparse.eye_array(len(flow.members) * choices.width, format="csr")[merged]
    parts, upper = [rows.team[:, choices.labels] @ merging], rows.upper
    sums = [flow.takes(g, label) for g in range(len(flow.members)) for label in labels.tolist()]
    for k, tree in enumerate((flow.router, flow.policy)):
        unsplit = rows.team[:, [choices.unsplit[k]]]
        upper = upper - choices.nodes[k] * unsplit.toarray()[:, 0]
        for column in tree.cuts:
            parts.append(rows.team[:, [choices.splits[k].start + cuts[k][column].column]] - unsplit)
            sums.append(tree.splits_on(column))
    system = System(sparse.hstack(parts), rows.own, upper, rows.bounds, rows.whole)
    flow.model.own = block_of(system, sums)


def block_of(system: System, sums: list[list[Any]]) -> Any:
    """A system as a Pyomo block, whose x stand for these `sums` of the flow model's variables."""
    block = pyo.Block(concrete=True)
    block.variables, block.rows = pyo.VarList(), pyo.ConstraintList()
    for low, high, integer in zip(*system.bounds, system.whole, strict=True):
        variable = block.variables.add()
        variable.domain, variable.bounds = pyo.Integers if integer else pyo.Reals, (low, high)
    sums = sums + [[variable] for variable in block.variables.values()]
    matrix, upper = sparse.hstack([system.team, system.own]).tolil(), system.upper.tolist()
    for columns, weights, limit in zip(matrix.rows, matrix.data, upper, strict=True):
        terms = [w * term for k, w in zip(columns, weights, strict=True) for term in sums[k]]
        block.rows.add(LinearExpression(terms) <= limit)
    return block
