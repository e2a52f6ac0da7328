"""Reading what a user has added to the Pyomo model."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from pyomo import core as pyo
from pyomo.repn import generate_standard_repn
from scipy import sparse

from lcp_mip.core.errors import InputError
from lcp_mip.solvers.flow.own_rows import Choices, OwnRows
from lcp_mip.solvers.flow.reduced import block_of
from lcp_mip.solvers.flow.scaling import Bounds, System, completion, scaled
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.problem import TreePair


class _Inequality(NamedTuple):
    """`coefficients @ variables <= upper`."""

    name: str
    variables: tuple[Any, ...]
    coefficients: list[float]
    upper: float


class Original:
    """A flow model as it was built."""

    def __init__(self, flow: FlowTeam) -> None:
        self.flow = flow
        self.variables = {id(v): v for v in flow.model.component_data_objects(pyo.Var)}
        self.rows = {id(r): (r, r.expr) for r in flow.model.component_data_objects(pyo.Constraint)}
        self._domains = [variable.domain for variable in self.variables.values()]

    def require_intact(self) -> None:
        """Without all of the model's own rows and domains, a solution need not be a team."""
        active = self.flow.model.component_data_objects(pyo.Constraint, active=True)
        same = sum(id(row) in self.rows and row.expr is self.rows[id(row)][1] for row in active)
        domains = zip(self.variables.values(), self._domains, strict=True)
        if same < len(self.rows) or any(v.domain is not domain for v, domain in domains):
            raise InputError(
                "the flow model's own constraints or its variables' domains were changed; "
                "to drop or change a limit, call `flow_model` again"
            )

    def is_narrowed(self) -> bool:
        """Whether the user has fixed or bounded one of the model's own variables."""
        return any(v.fixed or v.bounds != (0, 1) for v in self.variables.values())


class Additions:
    """The user's constraints and variables. As `rows`, those that are linear in a team's choices.

    Those on `ai`, `deferred` and `splits` are. One on a single node's variables is not: `rows`
    then `leaves_out` something, which only relaxes the model.
    """

    def __init__(self, original: Original) -> None:
        self._flow = flow = original.flow
        active = flow.model.component_data_objects(pyo.Constraint, active=True)
        self._added = [row for row in active if id(row) not in original.rows]
        sides = [side for row in self._added for side in _sides(row)]
        used = {id(v): v for side in sides for v in side.variables}
        self._team = [v for key, v in used.items() if key in original.variables]
        self._own = [v for key, v in used.items() if key not in original.variables]
        for variable in self._own:
            _require_usable(variable, flow.model)
        self._names, self._written = [side.name for side in sides], self._system(sides)
        relaxation = scaled(self._written)
        if relaxation.unsafe.any():
            raise badly_scaled(self._names[relaxation.unsafe.argmax()])
        self._scaled = system = relaxation.system

        choices = Choices(flow.problem)
        entry, team = dict(_entries(flow, choices)), system.team.tolil()
        entries = [entry.get(id(variable)) for variable in self._team]
        read = [_terms(*row, entries) for row in zip(team.rows, team.data, strict=True)]
        kept = np.flatnonzero([terms is not None for terms in read])
        matrix = _matrix([terms for terms in read if terms is not None], choices.count)
        self.leaves_out = len(kept) < len(read)
        self.rows = OwnRows.of(
            choices, matrix, system.own[kept], system.upper[kept], system.bounds, system.whole
        )

    @contextmanager
    def scaled_in_model(self) -> Iterator[None]:
        """For so long, scaled copies stand in for the user's constraints and variables."""
        model, system = self._flow.model, self._scaled
        matrix, sums = sparse.hstack([system.team, system.own]), [[v] for v in self._team]
        model._scaled = block_of(matrix, system.upper, sums, system.bounds, system.whole)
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

    def _system(self, sides: list[_Inequality]) -> System:
        place, count = {id(v): k for k, v in enumerate(self._team + self._own)}, len(self._team)
        rows = [
            {place[id(v)]: a for v, a in zip(side.variables, side.coefficients, strict=True) if a}
            for side in sides
        ]
        matrix = _matrix(rows, len(place))
        ends = np.array([v.bounds for v in self._own], float).reshape(-1, 2)  # None is NaN
        return System(
            matrix[:, :count],
            matrix[:, count:],
            np.array([side.upper for side in sides], float),
            Bounds(np.fmax(ends[:, 0], -np.inf), np.fmin(ends[:, 1], np.inf)),
            np.array([v.is_integer() for v in self._own], bool),
        )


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


def _sides(row: Any) -> Iterator[_Inequality]:
    linear = generate_standard_repn(row.body, quadratic=False)
    if not linear.is_linear():
        raise InputError(f"{row.name!r} is not linear; HiGHS takes only linear constraints")
    coefficients = np.array(linear.linear_coefs, float)
    if not np.isfinite([*coefficients, linear.constant]).all():
        raise InputError(f"{row.name!r} has a coefficient that is not a finite number")
    for sign, end in ((1, row.ub), (-1, row.lb)):
        if end is not None:
            upper = sign * (end - linear.constant)
            yield _Inequality(row.name, linear.linear_vars, (sign * coefficients).tolist(), upper)


def _matrix(rows: list[dict[int, float]], width: int) -> Any:
    places = np.cumsum([0, *map(len, rows)])
    columns = np.array([column for terms in rows for column in terms], np.int64)
    values = np.array([value for terms in rows for value in terms.values()], float)
    return sparse.csr_array((values, columns, places), (len(rows), width))


def _entries(flow: FlowTeam, choices: Choices) -> Iterator[tuple[int, tuple[int, int]]]:
    """For each variable that is a term of a choice: that choice, and how many terms it has."""
    sums = {
        case * choices.width + label: flow.takes(group, label)
        for group, case in enumerate(flow.members.tolist())
        for label in range(choices.width)
    }
    for tree, splits in zip((flow.router, flow.policy), choices.splits, strict=True):
        sums |= {int(splits.start) + column: tree.splits_on(column) for column in tree.cuts}
    for choice, terms in sums.items():
        yield from ((id(term), (choice, len(terms))) for term in terms)


def _terms(
    columns: list[int], coefficients: list[float], entries: list[tuple[int, int] | None]
) -> dict[int, float] | None:
    """A row's coefficients by choice; None unless each choice has all its terms, weighted alike."""
    found: dict[tuple[int, int], list[float]] = defaultdict(list)
    for column, coefficient in zip(columns, coefficients, strict=True):
        if (entry := entries[column]) is None:
            return None
        found[entry].append(coefficient)
    for (_, count), weights in found.items():
        if len(weights) < count or len(set(weights)) > 1:
            return None
    return {place: weights[0] for (place, _), weights in found.items()}
