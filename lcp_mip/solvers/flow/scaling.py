"""The user's rows and variables in units that suit HiGHS, whose tolerances are absolute.

What HiGHS gets is a relaxation with numbers of order 1, so it loses no feasible team. `completion`
then holds its team to the rows as they were written.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.solvers.highs.run import minimize

TOLERANCE = 1e-9  # HiGHS's, on scaled rows and variables
_ROUNDING = 1e-15  # of a row's terms: what float64 leaves uncertain
_MARGIN = 1e-13  # of a row's terms: widens the bounds that are derived from it
_NEGLIGIBLE = 1e-8  # of a row's largest term: HiGHS is given no smaller one
_MOST_DOUBT = 1e-4  # of the terms that decide a row: more rounding than this hides them
_LEAST_SHARE = 1e-9  # of a row's largest term: `completion` cannot vouch for a smaller variable
_MOST_STEPS = 1e5  # of an integer; HiGHS cannot tell whether a larger value is whole
_NARROWEST = 1e-9  # of the terms beside a variable: its least unit, well above the margins
_NEARLY = 1e-11  # of a value: so close to a whole number, it is one
_ZERO = 1e-150  # a narrower range is a point
_MOST_PASSES, _REFINEMENTS, _ZOOM = 1000, 3, 1e-3


class Bounds(NamedTuple):
    """Of some variables."""

    low: Floats
    high: Floats


class Charge(NamedTuple):
    """`team @ x + own @ z + constant` is taken off a team's total."""

    team: Floats
    own: Floats
    constant: float = 0.0

    def of(self, x: Floats, z: Floats) -> float:
        return math.fsum([*(self.team * x)[self.team != 0], *(self.own * z), self.constant])


@dataclass(frozen=True, eq=False)
class System:
    """`team @ x + own @ z <= upper`, in SciPy's CSR.

    Every team sets the model's variables x to 0 or 1. The user's variables z have `bounds`, and
    `whole` marks the integers among them.
    """

    team: Any
    own: Any
    upper: Floats
    bounds: Bounds
    whole: Mask
    charge: Charge


class Scaled(NamedTuple):
    """A `system` that stands for another, whose variables are `offset + unit * z`.

    It keeps the other's `rows`, and `unsafe` marks those that float64 or HiGHS cannot resolve.
    """

    system: System
    offset: Floats
    unit: Floats
    rows: Positions
    unsafe: Mask


def scaled(system: System) -> Scaled:
    """Every team that some z completes in `system` is completed in the answer, as cheaply."""
    low, high = _ranges(system)
    offset, width = np.clip(0, low, high), np.where(high - low < _ZERO, 0, high - low)
    whole = system.whole & ((width <= _MOST_STEPS) | np.isinf(width))
    magnitude = abs(system.upper) + abs(system.own) @ abs(offset)
    finest = _NARROWEST * _least_to_match(system.own, magnitude + _largest(system.team))
    unit = np.where(whole, 1, np.maximum(width, finest))
    unit = _with_endless_units(system, np.where(width > 0, unit, 0))
    ends = [(end - offset) / np.where(unit > 0, unit, np.inf) for end in (low, high)]

    # One matrix over x and z, in these units, with room for what rounding may have taken.
    count = system.team.shape[1]
    matrix = sparse.hstack([system.team, system.own @ sparse.diags_array(unit)], format="csr")
    matrix.eliminate_zeros()
    box = Bounds(np.append(np.zeros(count), ends[0]), np.append(np.ones(count), ends[1]))
    stepped = np.append(np.ones(count, bool), whole)
    doubt = _ROUNDING * magnitude
    upper = system.upper - _product(system.own, offset) + doubt
    room = upper - _totals(matrix, least_terms(matrix.tocoo(), box))
    excess = -_totals(matrix, least_terms(-matrix.tocoo(), box)) - upper
    matrix, upper = _cut_down(matrix, upper, box, stepped, room, excess)

    size, on_team, entries = _largest(matrix), _largest(matrix[:, :count]), matrix.tocoo()
    share, endless = abs(entries.data) / size[entries.row], np.isinf(box.high - box.low)
    # A row is unsafe if it could bind, and rounding would hide its team or one of its variables.
    deciding = np.where(on_team > 0, on_team, size)
    hidden = (doubt > _MOST_DOUBT * deciding) | (deciding < _LEAST_SHARE * size)
    least = np.select([np.isinf(width), width > finest], [1 / _MOST_STEPS, _LEAST_SHARE])
    hidden[entries.row[share < np.append(np.zeros(count), least)[entries.col]]] = True
    hopeless = room < -size
    unsafe = hidden & (size > 0) & (excess > -2 * doubt) & ~hopeless

    # Negligible terms count at their least, and a row that nothing keeps becomes 0 <= -1.
    small = (share < _NEGLIGIBLE) & ~endless[entries.col]
    upper = upper - _totals(matrix, np.where(small, least_terms(entries, box), 0))
    divisor = np.where(size > 0, size, 1)
    matrix.data = np.where(small | hopeless[entries.row], 0, entries.data / divisor[entries.row])
    matrix.eliminate_zeros()
    rows, upper = np.flatnonzero(excess > 0), np.where(hopeless, -1, upper / divisor)
    kept = matrix[rows]
    price, constant = system.charge.own, system.charge.constant
    charge = system.charge._replace(own=price * unit, constant=constant + float(price @ offset))
    relaxation = System(kept[:, :count], kept[:, count:], upper[rows], Bounds(*ends), whole, charge)
    return Scaled(relaxation, offset, unit, rows, unsafe)


def completion(system: System, team: Floats) -> tuple[Floats, Mask]:
    """The cheapest z for the team with this x, and the rows that it breaks by more than rounding.

    With x known, the variables' ranges are narrower and their units finer. Each refinement looks
    closer still.
    """
    size = abs(system.upper) + abs(system.team) @ team
    room = system.upper - _product(system.team, team)
    rest = replace(system, team=system.team[:, :0], upper=room + _ROUNDING * size)
    part = scaled(rest)
    size = size + abs(system.own) @ (part.unit * ~part.system.whole)

    def broken(values: Floats) -> Mask:
        terms = size + abs(system.own) @ abs(values)
        return _product(system.own, values) - room > 8 * _ROUNDING * terms

    for _ in range(_REFINEMENTS):
        small = part.system
        steps = cheapest(small, small.upper, small.bounds, small.whole).values
        values = part.offset + part.unit * steps
        values = np.clip(np.where(system.whole, values.round(), values), *system.bounds)
        if not broken(values).any():
            break
        near = (np.clip(values + sign * _ZOOM * part.unit, *system.bounds) for sign in (-1, 1))
        part = scaled(replace(rest, bounds=Bounds(*near)))
    # A price draws a variable into the room for rounding, which would turn 74 into 73.9999999.
    nearly_whole = abs(values - values.round()) <= _NEARLY * abs(values)
    plain = np.clip(np.where(nearly_whole, values.round(), values), *system.bounds)
    return (values, broken(values)) if broken(plain).any() else (plain, broken(plain))


class Cheapest(NamedTuple):
    """Variables that exceed their rows' room by no more than `excess`, and an LP's duals."""

    values: Floats
    excess: float
    duals: Floats


def cheapest(system: System, room: Floats, bounds: Bounds, whole: Any = False) -> Cheapest:
    """The z that exceeds this room least, and then is charged least.

    The duals are those of the excess if there is one, and else those of the charge.
    """
    own, price = system.own, system.charge.own
    matrix = sparse.hstack([own, -np.ones((len(room), 1))], format="csr")
    ends = np.append(bounds.low, 0), np.append(bounds.high, np.inf)
    cost, whole = np.append(np.zeros(len(price)), 1), np.broadcast_to(whole, len(price))
    found = minimize(cost, matrix, room, ends, np.append(whole, False))
    values, excess = found.values[:-1], float(found.values[-1])
    if excess > TOLERANCE:
        return Cheapest(values, excess, found.prices)
    if unit := abs(price).max(initial=0):
        found = minimize(price / unit, sparse.csr_array(own), room + excess, bounds, whole)
        if found.optimal:
            return Cheapest(found.values, 0.0, unit * found.prices)
    return Cheapest(values, 0.0, np.zeros(len(room)))


def cheap_ends(price: Floats, bounds: Bounds) -> Floats:
    """By variable: the end of its range that is charged least, or 0 if it has no price."""
    return np.select([price > 0, price < 0], list(bounds))


def least_terms(entries: Any, bounds: Bounds) -> Floats:
    """By entry of a COO matrix over the variables: the least of coefficient times variable."""
    ends = np.where(entries.data > 0, bounds.low[entries.col], bounds.high[entries.col])
    return entries.data * ends


def kept_within(entries: Any, room: Floats, terms: Floats, margin: float = 0.0) -> Bounds:
    """By variable: the range in which it keeps every row, if the other entries add their `terms`.

    Each row gets a `margin` of its terms' size more room. A variable's range may be empty.
    """
    endless, finite = np.isinf(terms), np.where(np.isinf(terms), 0.0, terms)
    room = room + margin * (abs(room) + np.bincount(entries.row, abs(finite), len(room)))
    others = np.bincount(entries.row, finite, len(room))[entries.row] - finite
    unbounded = np.bincount(entries.row, endless, len(room))[entries.row] > endless
    others[unbounded] = terms[endless][:1]  # all that are infinite have one sign
    ends, rising = (room[entries.row] - others) / entries.data, entries.data > 0
    low, high = np.full(entries.shape[1], -np.inf), np.full(entries.shape[1], np.inf)
    np.minimum.at(high, entries.col[rising], ends[rising])
    np.maximum.at(low, entries.col[~rising], ends[~rising])
    return Bounds(low, high)


def _ranges(system: System) -> Bounds:
    """Bounds within which some z completes each team that any z does.

    A variable must keep the rows where all else is at its least. And unless its price draws it
    on, it need go no further than to keep them where all else is at its most.
    """
    entries, team = system.own.tocoo(), system.team
    most_room = system.upper - _totals(team, np.minimum(team.data, 0))
    least_room = system.upper - _totals(team, np.maximum(team.data, 0))
    doubt = _MARGIN * abs(system.upper)

    def inward(bounds: Bounds) -> Bounds:
        return Bounds(*np.where(system.whole, (np.ceil(bounds.low), np.floor(bounds.high)), bounds))

    bounds = inward(system.bounds)
    for _ in range(_MOST_PASSES):
        before = bounds.high - bounds.low
        must = inward(
            kept_within(entries, most_room + doubt, least_terms(entries, bounds), _MARGIN)
        )
        # Ends that cross show that nothing is feasible, and the rows will tell HiGHS so too.
        bounds = Bounds(*np.sort(np.clip(must, *bounds), axis=0))
        most = -least_terms(-entries, bounds)
        safe = inward(kept_within(entries, least_room - doubt, most, -_MARGIN))
        safe.low[system.charge.own < 0], safe.high[system.charge.own > 0] = np.inf, -np.inf
        # Any safe value serves every team. If there is none, the range lies between the two ends.
        nearest = np.clip(0, *safe)
        needed = np.where(safe.low <= safe.high, nearest, (safe.high, safe.low))
        needed = np.clip(needed, *bounds)
        bounds = Bounds(*np.where(np.isfinite(needed), needed, bounds))
        width = bounds.high - bounds.low
        if not ((width < before / 2) & (before >= _ZERO)).any():
            break
    return bounds


def _least_to_match(own: Any, sizes: Floats) -> Floats:
    """By variable: the least value at which its term is of its row's size; 0 if no row has one."""
    entries, inverse = abs(own).tocoo(), np.zeros(own.shape[1])
    by_entry = entries.data / np.where(sizes > 0, sizes, np.inf)[entries.row]
    np.maximum.at(inverse, entries.col, by_entry)
    return 1 / np.where(inverse > 0, inverse, np.inf)


def _with_endless_units(system: System, unit: Floats) -> Floats:
    """A variable with no finite range gets the unit in which it matches its rows' other terms."""
    entries, given = abs(system.own).tocoo(), np.maximum(_largest(system.team), abs(system.upper))
    while (unknown := np.isinf(unit)).any():
        known = system.own @ sparse.diags_array(np.where(unknown, 0, unit))
        size, matched = np.maximum(given, _largest(known)), np.zeros(len(unit))
        np.maximum.at(matched, entries.col, size[entries.row] / entries.data)
        if not matched[unknown].any():
            matched[unknown.argmax()] = 1
        unit = np.where(unknown & (matched > 0), matched, unit)
    return unit


def _cut_down(
    matrix: Any, upper: Floats, box: Bounds, stepped: Mask, room: Floats, excess: Floats
) -> tuple[Any, Floats]:
    """The same rows on whole numbers, without a big-M or an outlier that would hide the rest.

    A row has `room` where its terms are least, and an `excess` where they are most. One step from
    the first breaks it, or one from the second keeps it, under any coefficient above that figure.
    """
    entries, smallest = matrix.tocoo(), np.full(len(upper), np.inf)
    np.minimum.at(smallest, entries.row, abs(entries.data))
    level = np.maximum(2 * np.minimum(room, excess), smallest)[entries.row]
    data = np.where(stepped[entries.col], np.clip(entries.data, -level, level), entries.data)
    at_low = (entries.data > 0) == (room < excess)[entries.row]
    start = np.where(at_low, box.low[entries.col], box.high[entries.col])
    moved = (data - entries.data) * np.where(data == entries.data, 0, start)
    cut = sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    return cut, upper + _totals(matrix, moved)


def _totals(matrix: Any, terms: Floats) -> Floats:
    """By row of a CSR matrix: the sum of its entries' terms, with only one rounding."""
    listed = terms.tolist()
    return np.array([math.fsum(listed[a:b]) for a, b in pairwise(matrix.indptr.tolist())])


def _product(matrix: Any, vector: Floats) -> Floats:
    return _totals(matrix, matrix.data * vector[matrix.indices])


def _largest(matrix: Any) -> Floats:
    entries, largest = matrix.tocoo(), np.zeros(matrix.shape[0])
    np.maximum.at(largest, entries.row, abs(entries.data))
    return largest
