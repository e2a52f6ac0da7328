"""The flow model on a few cuts only, with the user's rows and variables, for HiGHS to solve."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from pyomo import core as pyo
from pyomo.core.expr import LinearExpression
from scipy import sparse

from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.solvers.codes.columns import Cut, Splits
from lcp_mip.solvers.flow.optimize import ModelCharge, optimize
from lcp_mip.solvers.flow.own_rows import OwnRows
from lcp_mip.solvers.flow.scaling import Bounds, Charge, System, cheap_ends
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
    flow.model.own, charge = block_of(*_in_variables(flow, rows, cuts))
    solution = optimize(flow, options, None, charge)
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


def _in_variables(
    flow: FlowTeam, rows: OwnRows, cuts: Sequence[Sequence[Cut]]
) -> tuple[System, list[list[Any]]]:
    """The user's rows over sums of this model's variables, and those sums."""
    choices, labels = rows.choices, range(rows.choices.width)
    sums = [flow.takes(group, label) for group in range(len(flow.members)) for label in labels]
    merged = (flow.group[:, None] * choices.width + labels).ravel()
    # A team's choices are `unsplit + meaning @ sums`.
    entries = [np.column_stack([choices.cases.ravel(), merged, np.ones_like(merged)])]
    unsplit = np.zeros(choices.count)
    for tree, places, own in zip((flow.router, flow.policy), choices.trees, cuts, strict=True):
        unsplit[places[:, -1]] = 1
        for node, column in product(tree.nodes, tree.cuts):
            on, off = places[node - 1, [own[column].column, -1]]
            entries.append(np.array([[on, len(sums), 1], [off, len(sums), -1]]))
            sums.append(tree.splits_on(node, column))
    *at, signs = np.concatenate(entries).T
    meaning = sparse.csr_array((signs, at), (choices.count, len(sums)))
    price, own_price, constant = rows.charge
    charge = Charge(price @ meaning, own_price, constant + float(price @ unsplit))
    upper = rows.upper - rows.team @ unsplit
    return System(rows.team @ meaning, rows.own, upper, rows.bounds, rows.whole, charge), sums


def block_of(system: System, sums: list[list[Any]]) -> tuple[Any, ModelCharge]:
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
    prices = np.append(system.charge.team, system.charge.own)
    low, high = (np.append(np.full(len(system.charge.team), k), system.bounds[k]) for k in (0, 1))
    ends, priced = cheap_ends(prices, Bounds(low, high)), np.flatnonzero(prices)
    least = system.charge.constant + float(prices @ ends)
    return block, ModelCharge(prices[priced], [sums[k] for k in priced], ends[priced], least)
