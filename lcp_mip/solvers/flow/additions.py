"""Reading what a user has added to the Pyomo model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pyomo import core as pyo
from scipy import sparse

from lcp_mip.core.errors import InputError
from lcp_mip.solvers.flow.own_rows import Choices, OwnRows
from lcp_mip.solvers.flow.reduced import block_of
from lcp_mip.solvers.flow.scaling import Bounds, System, completion, scaled
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.highs.adapter import ranges, read_rows
from lcp_mip.solvers.problem import TreePair


class Original:
    """A flow model as it was built."""

    def __init__(self, flow: FlowTeam) -> None:
        self.flow = flow
        self.variables = list(flow.model.component_data_objects(pyo.Var))
        self.rows = {id(r): (r, r.expr) for r in flow.model.component_data_objects(pyo.Constraint)}
        self._domains = [variable.domain for variable in self.variables]

    def require_intact(self) -> None:
        """Without all of the model's own rows and domains, a solution need not be a team."""
        active = self.flow.model.component_data_objects(pyo.Constraint, active=True)
        same = sum(id(row) in self.rows and row.expr is self.rows[id(row)][1] for row in active)
        domains = zip(self.variables, self._domains, strict=True)
        if same < len(self.rows) or any(v.domain is not domain for v, domain in domains):
            raise InputError(
                "the flow model's own constraints or its variables' domains were changed; "
                "to drop or change a limit, call `flow_model` again"
            )

    def is_narrowed(self) -> bool:
        """Whether the user has fixed or bounded one of the model's own variables."""
        return any(v.fixed or v.bounds != (0, 1) for v in self.variables)


class Additions:
    """The user's constraints and variables. As `rows`, those that are linear in a team's choices.

    Those on `ai`, `deferred` and `splits` are. One on a single node's variables is not: `rows`
    then `leaves_out` something, which only relaxes the model.
    """

    def __init__(self, original: Original) -> None:
        self._flow = flow = original.flow
        active = flow.model.component_data_objects(pyo.Constraint, active=True)
        self._added = [row for row in active if id(row) not in original.rows]
        matrix, (low, high), variables = read_rows(self._added, original.variables)
        count = len(original.variables)
        self._team, self._own = variables[:count], variables[count:]
        for variable in self._own:
            _require_usable(variable, flow.model)
        # Each end of a constraint becomes a row with an upper limit.
        ends = np.column_stack([high, -low])
        rows, is_low = np.nonzero(ends < np.inf)
        matrix = sparse.diags_array(1.0 - 2 * is_low) @ matrix[rows]
        self._names = [self._added[row].name for row in rows]
        self._written = System(
            matrix[:, :count],
            matrix[:, count:],
            ends[rows, is_low],
            Bounds(*ranges([v.bounds for v in self._own])),
            np.array([v.is_integer() for v in self._own], bool),
        )
        relaxation = scaled(self._written)
        if relaxation.unsafe.any():
            raise badly_scaled(self._names[relaxation.unsafe.argmax()])
        self._scaled = system = relaxation.system

        choices = Choices(flow.problem)
        by_choice, kept = _by_choice(system.team, self._team, flow, choices)
        team, constant = choices.shifted(by_choice[kept])
        own, upper = system.own[kept], system.upper[kept] - constant
        self.rows = OwnRows(team, own, upper, system.bounds, system.whole, choices)
        self.leaves_out = len(kept) < len(system.upper)

    @contextmanager
    def scaled_in_model(self) -> Iterator[None]:
        """For so long, scaled copies stand in for the user's constraints and variables."""
        model = self._flow.model
        model._scaled = block_of(self._scaled, [[v] for v in self._team])
        try:
            for row in self._added:
                row.deactivate()
            yield
        finally:
            model.del_component(model._scaled)
            for row in self._added:
                row.activate()

    def assign(self, trees: TreePair) -> str | None:
        """Gives all variables their values under this team. Names a constraint that they break."""
        self._flow.assign(trees)
        values, broken = completion(self._written, np.array([v.value for v in self._team], float))
        for variable, value in zip(self._own, values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
        return self._names[broken.argmax()] if broken.any() else None


def _require_usable(variable: Any, model: Any) -> None:
    if variable.model() is not model:
        raise InputError(
            f"a constraint uses {variable.name!r}, which is not in this model; an expression "
            "from `ai`, `deferred` or `splits` serves only the flow model that made it"
        )
    if not (variable.is_continuous() or variable.is_integer()):
        raise InputError(f"the domain of {variable.name!r} must be a range of reals or integers")
    low, high = variable.bounds
    if None not in (low, high) and (math.ceil(low) if variable.is_integer() else low) > high:
        raise InputError(f"no value of {variable.name!r} lies within its bounds")


def badly_scaled(name: str) -> InputError:
    return InputError(
        f"{name!r} cannot be kept exactly: it turns on differences that are tiny beside its "
        "largest terms; round its numbers, and use the smallest big-M and bounds that serve"
    )


def _by_choice(
    team: Any, variables: list[Any], flow: FlowTeam, choices: Choices
) -> tuple[Any, Any]:
    """Rows over the model's variables as rows over choices, and which of them mean the same.

    A choice is a sum of variables, so such a row weighs those alike, and holds no others.
    """
    sums = {
        case * choices.width + label: flow.takes(group, label)
        for group, case in enumerate(flow.members.tolist())
        for label in range(choices.width)
    }
    for tree, splits in zip((flow.router, flow.policy), choices.splits, strict=True):
        sums |= {int(splits.start) + column: tree.splits_on(column) for column in tree.cuts}
    place = {id(variable): k for k, variable in enumerate(variables)}

    def summing(count: int | None) -> Any:
        """(choices, variables): a 1 at so many of each choice's terms."""
        pairs = [(choice, place[id(v)]) for choice, terms in sums.items() for v in terms[:count]]
        places = np.array(pairs, int).reshape(-1, 2).T
        return sparse.csr_array((np.ones(len(pairs)), places), (choices.count, len(variables)))

    by_choice = team @ summing(1).T
    return by_choice, np.flatnonzero(abs(by_choice @ summing(None) - team).sum(axis=1) == 0)
