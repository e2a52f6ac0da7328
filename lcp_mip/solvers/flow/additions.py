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

_TOLERANCE, _ROUNDING = 1e-7, 1e-13  # in the final check: of a row's size, and of its limit
# HiGHS takes 1e-9 for a whole 0, so a big-M lets a row be broken. In multiples of the row's other
# coefficients: the largest M that may widen the final check, and the largest that is taken at all.
_HARMLESS_M, _LARGEST_M = 1e4, 1e10


class _Inequality(NamedTuple):
    """`coefficients @ variables <= upper`."""

    name: str
    variables: tuple[Any, ...]
    coefficients: Floats
    upper: float

    def sizes(self) -> tuple[float, float]:
        """Of the coefficients: the largest, and the largest that cannot be an integer's big-M."""
        sizes = np.abs(self.coefficients)
        real = sizes[[variable.is_continuous() for variable in self.variables]]
        largest = sizes.max(initial=0)
        return largest, real.max(initial=sizes.min(initial=largest))

    def holds(self) -> bool:
        values = [round(v.value) if v.is_integer() else v.value for v in self.variables]
        largest, ordinary = self.sizes()
        slack = _TOLERANCE * min(largest, _HARMLESS_M * ordinary) + _ROUNDING * abs(self.upper)
        return bool(self.coefficients @ values <= self.upper + slack)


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
    """The user's `variables`, and as `rows` those constraints that are linear in a team's choices.

    Those on `ai`, `deferred` and `splits` are. One on a single node's variables is not: it is left
    out, which only relaxes the model, and `left_out_hold` checks it afterwards.
    """

    def __init__(self, original: Original) -> None:
        flow, choices = original.flow, Choices(original.flow.problem)
        added = flow.model.component_data_objects(pyo.Constraint, active=True)
        sides = [side for row in added if id(row) not in original.rows for side in _sides(row)]
        own = {id(v): v for row in sides for v in row.variables}
        self.variables = [v for key, v in own.items() if key not in original.variables]
        for variable in self.variables:
            _require_usable(variable, flow.model)
        # The variables are numbered after the choices, and each is the only term of its entry.
        entry = {id(v): (choices.count + k, 1) for k, v in enumerate(self.variables)}
        entry |= dict(_entries(flow, choices))
        read = [(row, _terms(row, entry)) for row in sides]
        self._kept = [row for row, terms in read if terms is not None]
        self._left_out = [row for row, terms in read if terms is None]
        kept = [terms for _, terms in read if terms is not None]
        places = np.cumsum([0, *map(len, kept)])
        columns = np.array([column for terms in kept for column in terms], np.int64)
        values = np.array([value for terms in kept for value in terms.values()], float)
        shape = len(kept), choices.count + len(self.variables)
        matrix = sparse.csr_array((values, columns, places), shape)
        ends = np.array([v.bounds for v in self.variables], float).reshape(-1, 2)  # None is NaN
        self.rows = OwnRows.of(
            choices,
            matrix[:, : choices.count],
            matrix[:, choices.count :],
            np.array([row.upper for row in self._kept]),
            Bounds(np.fmax(ends[:, 0], -np.inf), np.fmin(ends[:, 1], np.inf)),
            np.array([v.is_integer() for v in self.variables], bool),
        )

    def left_out_hold(self) -> bool:
        """Whether the values that the model's variables now have keep the rows left out."""
        return all(row.holds() for row in self._left_out)

    def require_met(self, *, unaided: bool) -> None:
        """Refuses values that pass the rows that HiGHS was given only by its tolerances."""
        for row in self._kept + self._left_out if unaided else self._kept:
            if not row.holds():
                raise _badly_scaled(row.name)


def _require_usable(variable: Any, model: Any) -> None:
    if variable.model() is not model:
        raise InputError(
            f"a constraint uses {variable.name!r}, which is not in this model; an expression "
            "from `ai`, `deferred` or `splits` serves only the flow model that made it"
        )
    if not (variable.is_continuous() or variable.is_integer()):
        raise InputError(f"the domain of {variable.name!r} must be a range of reals or integers")


def _badly_scaled(name: str) -> InputError:
    return InputError(
        f"HiGHS cannot keep {name!r} exactly; bring its coefficients nearer to 1, and use the "
        "smallest big-M that serves, such as the number of cases"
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
            side = _Inequality(row.name, linear.linear_vars, sign * coefficients, upper)
            largest, ordinary = side.sizes()
            if largest > _LARGEST_M * ordinary:
                raise _badly_scaled(row.name)
            yield side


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
    for (_, count), weights in found.items():
        if len(weights) < count or len(set(weights)) > 1:
            return None
    return {place: weights[0] for (place, _), weights in found.items() if weights[0]}
