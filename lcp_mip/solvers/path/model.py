"""The path formulation in Pyomo: one block, and one column on each side of its root."""

from collections.abc import Sequence
from typing import Any

from pyomo import core as pyo

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InternalError
from lcp_mip.solvers.highs.adapter import maximize
from lcp_mip.solvers.parallel.work import Plan
from lcp_mip.solvers.path.blocks import Block

_SIDES = ("yes", "no")


def path_model(blocks: Sequence[Block], limits: Floats, unit: float) -> pyo.ConcreteModel:
    """The objective is the gain, in `unit`s, over the first block's first columns."""
    sums = {
        (b, side, c): column
        for b, block in enumerate(blocks)
        for side in _SIDES
        for c, column in enumerate(getattr(block, side).sums.tolist())
    }
    model = pyo.ConcreteModel("path")
    model.chosen = pyo.Var(range(len(blocks)), domain=pyo.Binary)
    model.column = pyo.Var(list(sums), domain=pyo.Binary)
    model.one_block = pyo.Constraint(expr=sum(model.chosen.values()) == 1)

    @model.Constraint(range(len(blocks)), _SIDES)
    def one_column(model: pyo.ConcreteModel, b: int, side: str) -> Any:
        count = len(getattr(blocks[b], side).sums)
        return sum(model.column[b, side, c] for c in range(count)) == model.chosen[b]

    def total(k: int, origin: float) -> Any:
        """The sum `k` of the chosen team less `origin`, written with small coefficients."""
        firsts = [
            float(block.fixed[k]) + sum(sums[b, s, 0][k] for s in _SIDES)
            for b, block in enumerate(blocks)
        ]
        of_blocks = sum((first - origin) * model.chosen[b] for b, first in enumerate(firsts))
        return of_blocks + sum(
            (own[k] - sums[b, side, 0][k]) * model.column[b, side, c]
            for (b, side, c), own in sums.items()
        )

    model.share = pyo.Constraint(
        range(len(limits)), rule=lambda _, k: total(k + 1, float(limits[k])) <= 0
    )
    origin = float(blocks[0].fixed[0]) + sums[0, "yes", 0][0] + sums[0, "no", 0][0]
    model.gain = pyo.Objective(expr=total(0, origin) * (-1 / unit), sense=pyo.maximize)
    return model


def best_team(
    blocks: Sequence[Block], limits: Floats, unit: float, clock: Clock
) -> tuple[Plan, Plan] | None:
    """The router and the policy that HiGHS proves best; None if the run stops first."""
    model = path_model(blocks, limits, unit)
    outcome = maximize(model, clock, options={"mip_heuristic_run_feasibility_jump": False})
    if outcome.status == "infeasible":
        raise InternalError("HiGHS finds no team in a path model that holds a feasible one")
    if outcome.status != "optimal":
        return None
    (b, _, no), (_, _, yes) = sorted(
        key for key, column in model.column.items() if column.value > 0.5
    )
    return blocks[b].router, blocks[b].policy(yes, no)
