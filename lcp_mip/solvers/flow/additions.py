"""Reading what a user has added to the Pyomo model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pyomo import core as pyo
from pyomo.core.expr import SumExpression
from scipy import sparse

from lcp_mip.core.arrays import Floats, Mask
from lcp_mip.core.errors import InputError
from lcp_mip.solvers.flow.optimize import ModelCharge
from lcp_mip.solvers.flow.own_rows import Choices, OwnRows
from lcp_mip.solvers.flow.reduced import block_of
from lcp_mip.solvers.flow.scaling import Bounds, Charge, System, cheap_ends, completion, scaled
from lcp_mip.solvers.flow.team import FlowTeam, in_model
from lcp_mip.solvers.highs.adapter import ranges, read_rows
from lcp_mip.solvers.problem import TreePair

CHARGE = "the charge"
_OTHERS_TOLERANCE = 1e-4  # how far another solver may leave a variable from 0 or 1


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


class Assigned(NamedTuple):
    """A constraint that a team breaks, if any, and what is taken off its total."""

    broken: str | None
    charge: float


class Additions:
    """The user's constraints, variables and charge.

    `rows` are for the presolve. They hold what is written with `ai`, `deferred`, `split`, `splits`
    and the user's own variables. Other constraints are `left_out`, which only relaxes the model.
    Leaving out a charge would not, so `rows` bound nothing unless `presolves_charge`.
    """

    def __init__(self, original: Original, charge: Any) -> None:
        original.require_intact()
        self.flow, self.narrowed = original.flow, original.is_narrowed()
        flow, self._last = original.flow, dict[TreePair, Assigned]()
        active = flow.model.component_data_objects(pyo.Constraint, active=True)
        self._added = [row for row in active if id(row) not in original.rows]
        added = [*self._added, _as_row(charge)]
        matrix, (low, high), variables = read_rows(added, original.variables)
        # The last row is the charge, which the solvers count in units of the total.
        scale = flow.problem.scale
        price, constant = matrix[[-1]].toarray()[0] / scale, -high[-1] / scale
        count = len(original.variables)
        self._team, self._own = variables[:count], variables[count:]
        for variable in self._own:
            _require_usable(variable, flow.model)
        # Each end of a constraint becomes a row with an upper limit.
        ends = np.column_stack([high, -low])[:-1]
        rows, is_low = np.nonzero(ends < np.inf)
        matrix = sparse.diags_array(1.0 - 2 * is_low) @ matrix[rows]
        self._names = [self._added[row].name for row in rows]
        self._written = System(
            matrix[:, :count],
            matrix[:, count:],
            ends[rows, is_low],
            Bounds(*ranges([v.bounds for v in self._own])),
            np.array([v.is_integer() for v in self._own], bool),
            Charge(price[:count], price[count:], constant),
        )
        relaxation = scaled(self._written)
        if relaxation.unsafe.any():
            raise badly_scaled(self._names[relaxation.unsafe.argmax()])
        self._scaled = system = relaxation.system
        if (endless := np.isinf(cheap_ends(system.charge.own, system.bounds))).any():
            name = self._own[endless.argmax()].name
            raise InputError(
                f"the charge on {name!r} has no lower limit; give that variable bounds"
            )
        self.rows, kept, self.presolves_charge = _for_presolve(system, self._team, flow)
        self.left_out = [self._names[k] for k in relaxation.rows[~kept]]

    @contextmanager
    def scaled_in_model(self) -> Iterator[ModelCharge]:
        """Within this block, scaled copies stand in for the user's constraints and variables."""
        model = self.flow.model
        model._scaled, charge = block_of(self._scaled, [[v] for v in self._team])
        self._last.clear()
        try:
            for row in self._added:
                row.deactivate()
            yield charge
        finally:
            model.del_component(model._scaled)
            for row in self._added:
                row.activate()

    def assign(self, trees: TreePair) -> Assigned:
        """Gives all variables their values under this team, the user's at the least charge."""
        if trees not in self._last:
            self.flow.assign(trees)
            values, broken = completion(self._written, team := _values(self._team))
            _set_values(self._own, values.tolist())
            name = self._names[broken.argmax()] if broken.any() else None
            self._last = {trees: Assigned(name, self._written.charge.of(team, values))}
        return self._last[trees]

    def admits(self, trees: TreePair, charge: float = math.inf) -> bool:
        """Whether the model allows this team at no higher a charge. It may assign the team."""
        if not in_model(self.flow.problem, trees):
            return False
        assigned = self.assign(trees)
        return not assigned.broken and assigned.charge <= charge

    def held(self) -> tuple[TreePair, float]:
        """The team that the variables hold, and its charge, if it keeps every constraint."""
        variables, problem = self._team + self._own, self.flow.problem
        before, values = [v.value for v in variables], _values(self._team)
        if np.isnan(values).any():
            raise InputError("the model's variables have no values; have a solver load its answer")
        no_team = InputError(
            "the model's variables hold no team; did the solver end with a feasible, whole answer?"
        )
        try:
            trees = self.flow.decode()
        except ValueError:  # some node makes no choice
            raise no_team from None
        try:
            broken, charge = self.assign(trees)
            exact, (low, high) = _values(self._team), ranges([v.bounds for v in self._team])
        finally:
            _set_values(variables, before)
            self._last.clear()
        if ((abs(values - exact) > _OTHERS_TOLERANCE) | (exact < low) | (exact > high)).any():
            raise no_team
        if not in_model(problem, trees):
            uses = zip(problem.rows, problem.uses(*trees), strict=True)
            broken = next((row.name for row, use in uses if use > row.limit), "--min-leaf")
        if broken:
            raise InputError(
                f"the team in the model's variables breaks {broken!r}; solve again, and if that "
                "does not help, lower the solver's tolerances or your big-M"
            )
        return trees, charge


def require_chargeable(expression: Any, model: Any) -> None:
    for variable in read_rows([_as_row(expression)], [])[2]:
        _require_usable(variable, model)


def _as_row(charge: Any) -> Any:
    # As a plain sum, a constant would make the row True or False.
    row = pyo.Constraint(expr=SumExpression([charge]) <= 0, name=CHARGE)
    row.construct()
    return row


def _values(variables: list[Any]) -> Floats:
    return np.array([variable.value for variable in variables], float)


def _set_values(variables: list[Any], values: list[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.set_value(value, skip_validation=True)


def _require_usable(variable: Any, model: Any) -> None:
    if variable.model() is not model:
        raise InputError(
            f"a constraint or charge uses {variable.name!r}, which is not in this model; an "
            "expression from `ai`, `deferred` or `split` serves only the flow model that made it"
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


def _for_presolve(
    system: System, variables: list[Any], flow: FlowTeam
) -> tuple[OwnRows, Mask, bool]:
    """The system over a team's choices, which of its rows that holds, and whether its charge."""
    choices = Choices(flow.problem)
    with_charge = sparse.vstack([system.team, sparse.csr_array(system.charge.team[None])], "csr")
    by_choice, same = _by_choice(with_charge, variables, flow, choices)
    kept = np.flatnonzero(same[:-1])
    team, least = choices.shifted(by_choice[kept])
    own, upper = system.own[kept], system.upper[kept] - least
    prices, constant = choices.linear(by_choice[[-1]].toarray()[0], system.charge.constant)
    charge = Charge(prices, system.charge.own, constant)
    rows = OwnRows(team, own, upper, system.bounds, system.whole, charge, choices)
    return rows, same[:-1], bool(same[-1])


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
    for tree, places in zip((flow.router, flow.policy), choices.trees, strict=True):
        for node, column in product(tree.nodes, tree.cuts):
            sums[int(places[node - 1, column])] = tree.splits_on(node, column)
    place = {id(variable): k for k, variable in enumerate(variables)}

    def summing(count: int | None) -> Any:
        """(choices, variables): a 1 at so many of each choice's terms."""
        pairs = [(choice, place[id(v)]) for choice, terms in sums.items() for v in terms[:count]]
        places = np.array(pairs, int).reshape(-1, 2).T
        return sparse.csr_array((np.ones(len(pairs)), places), (choices.count, len(variables)))

    by_choice = team @ summing(1).T
    return by_choice, abs(by_choice @ summing(None) - team).sum(axis=1) == 0
