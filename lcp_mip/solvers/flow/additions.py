"""Reading what a user has added to the Pyomo model."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pyomo import core as pyo
from pyomo.repn import generate_standard_repn
from scipy import sparse

from lcp_mip.core.arrays import Floats
from lcp_mip.core.errors import InputError
from lcp_mip.solvers.flow.own_rows import Bounds, Choices, OwnRows
from lcp_mip.solvers.flow.team import FlowTeam

_TOLERANCE = 1e-7  # of a row's largest coefficient, in the final check


class _Inequality(NamedTuple):
    """`coefficients @ variables <= upper`."""

    variables: tuple[Any, ...]
    coefficients: Floats
    upper: float

    def holds(self) -> bool:
        used = self.coefficients @ [variable.value or 0.0 for variable in self.variables]
        return bool(used <= self.upper + _TOLERANCE * np.abs(self.coefficients).max(initial=0))


class Original:
    """A flow model as it was built."""

    def __init__(self, flow: FlowTeam) -> None:
        self.flow = flow
        self.variables = {id(v): v for v in flow.model.component_data_objects(pyo.Var)}
        self.rows = {id(r): (r, r.expr) for r in flow.model.component_data_objects(pyo.Constraint)}
        self._domains = self._current_domains()

    def is_intact(self) -> bool:
        """Whether its own rows and variables are as they were, so that every solution is a team."""
        active = self.flow.model.component_data_objects(pyo.Constraint, active=True)
        same = sum(id(row) in self.rows and row.expr is self.rows[id(row)][1] for row in active)
        return same == len(self.rows) and self._current_domains() == self._domains

    def _current_domains(self) -> list[Any]:
        return [(v.fixed, v.lower, v.upper, id(v.domain)) for v in self.variables.values()]


class Additions:
    """The user's `variables`, and as `rows` those constraints that are linear in a team's choices.

    Those on `ai`, `deferred` and `splits` are. One on a single node's variables is not: it is left
    out, which only relaxes the model, and `hold` checks it afterwards.
    """

    def __init__(self, original: Original) -> None:
        flow, choices = original.flow, Choices(original.flow.problem)
        added = flow.model.component_data_objects(pyo.Constraint, active=True)
        self._all = [part for row in added if id(row) not in original.rows for part in _sides(row)]
        own = {id(v): v for row in self._all for v in row.variables}
        self.variables = [v for key, v in own.items() if key not in original.variables]
        # The variables are numbered after the choices, and each is the only term of its entry.
        entry = {id(v): (choices.count + k, 1) for k, v in enumerate(self.variables)}
        entry |= dict(_entries(flow, choices))
        kept = [
            (terms, row.upper) for row in self._all if (terms := _terms(row, entry)) is not None
        ]
        places = np.cumsum([0, *(len(terms) for terms, _ in kept)])
        columns = np.array([column for terms, _ in kept for column in terms], np.int64)
        values = np.array([value for terms, _ in kept for value in terms.values()], float)
        shape = len(kept), choices.count + len(self.variables)
        matrix = sparse.csr_array((values, columns, places), shape)
        ends = np.array([v.bounds for v in self.variables], float).reshape(-1, 2)  # None is NaN
        self.rows = OwnRows.of(
            choices,
            matrix[:, : choices.count],
            matrix[:, choices.count :],
            np.array([upper for _, upper in kept]),
            Bounds(np.fmax(ends[:, 0], -np.inf), np.fmin(ends[:, 1], np.inf)),
            np.array([v.is_integer() for v in self.variables], bool),
        )

    def hold(self) -> bool:
        """Whether the values that the model's variables now have keep every added constraint."""
        return all(row.holds() for row in self._all)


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
            yield _Inequality(linear.linear_vars, sign * coefficients, upper)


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


def _terms(row: _Inequality, entry: dict[int, tuple[int, int]]) -> dict[int, float] | None:
    """A row's coefficients by entry; None unless each entry has all its terms, weighted alike."""
    found: dict[tuple[int, int], list[float]] = defaultdict(list)
    for variable, coefficient in zip(row.variables, row.coefficients.tolist(), strict=True):
        if id(variable) not in entry:
            return None
        found[entry[id(variable)]].append(coefficient)
    if any(weights != weights[:1] * count for (_, count), weights in found.items()):
        return None
    return {place: weights[0] for (place, _), weights in found.items() if weights[0]}
