"""What may confound a log unseen by the two models, and the evidence that it does.

The models read a code as an amount, pass over rare levels, and never see a cluster, an id or the
order of the rows. So the cases are grouped by each of these, and the models' errors are tested.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.features import kind_of
from lcp_mip.scoring.adjustment import Observed
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.scoring.groupings import Grouping, standardised
from lcp_mip.scoring.log import LARGE, Log
from lcp_mip.scoring.threads import mapping

ROW_ORDER = "the order of the rows"
_FALSE_ALARMS = 0.01  # over a log's columns, and again over all that follows time
_HINT = 1.7  # the strength that is worth adjusting for, since that costs little
_SHORTEST, _ADJUSTED = 8, 32  # stretches; the second follows a trend, and costs 3% in variance
_STRETCHES = _SHORTEST * 4 ** np.arange(11)
_CROSSED = 20  # columns; each costs a sort


class Suspect(NamedTuple):
    """The thing that is `named` groups the cases one way to be `tested`, and one to be `adjusted`.

    The cases of one of the `clusters` count as one in the test. Stretches of time have `shorter`
    ones within them. Chance seldom gives evidence above the `bar`, to this suspect or to any other
    of its kind.
    """

    named: str
    tested: Grouping
    adjusted: Grouping
    clusters: Positions | None
    shorter: Grouping | None = None
    bar: float = math.inf


class Suspicion(NamedTuple):
    """The evidence, in standard errors, on the less certain of a suspect's two links."""

    strength: float
    suspect: Suspect

    @property
    def is_clear(self) -> bool:
        return self.strength > self.suspect.bar


def suspects_of(log: Log, seen: Observed, without: str | None = None) -> list[Suspect]:
    """The levels of each column but the one named, then time, then levels together with time."""
    columns = {str(n): c for table in (log.unread, log.confounders) for n, c in table.items()}
    clusters = cluster_codes(log.cases)
    by_level = list(_levels(log, {n: c for n, c in columns.items() if n != without}, clusters))
    orders = {n: ranks for n, ranks in _orders(log, columns) if not _is_by_outcome(ranks, seen)}
    by_time = [each for named in orders for each in _stretches(named, orders[named], clusters)]
    clocks = [*map(_named, log.roles.clocks), ROW_ORDER]
    if when := next((named for named in clocks if named in orders), None):
        large = (each for each in by_level if len(log) >= _ADJUSTED * len(each.tested.sizes))
        places, ranks = [each for each in large if each.named not in clocks], orders[when]
        in_time = np.argsort(ranks, kind="stable")
        with mapping(len(log) > LARGE) as mapped:
            crossed = mapped(lambda p: list(_crossed(p, when, ranks, in_time)), places[:_CROSSED])
            by_time += chain.from_iterable(crossed)
    return [*_with_bar(by_level, seen), *_with_bar(by_time, seen)]


def suspicions(
    suspects: list[Suspect], seen: Observed, propensity: Floats, mean: Floats
) -> list[Suspicion]:
    """Of the suspects that surely bear on the arm or the reward, and perhaps on both."""
    choice = standardised((seen.took - propensity)[:, seen.tested], seen.weight)
    error = standardised(seen.errors(mean), seen.weight * seen.usable)

    def strength_of(suspect: Suspect) -> float:
        levels, (a, b) = suspect.tested.merged(suspect.clusters, choice, error)
        alone = [max(levels.sharing(each).max(), 0) for each in (a, b)]
        joint = float(levels.covarying(a, b).max())
        return math.hypot(min(alone), joint) if math.hypot(*alone, joint) > suspect.bar else 0.0

    with mapping(len(error) > LARGE) as mapped:
        strengths = list(mapped(strength_of, suspects))
    found = [each for each in map(Suspicion, strengths, suspects) if each.strength > _HINT]
    return sorted(found, key=lambda suspicion: -suspicion.strength)


def _with_bar(suspects: list[Suspect], seen: Observed) -> list[Suspect]:
    """The squared strength is about a chi-square with two degrees of freedom."""
    tests = max(len(suspects), 1) * len(seen.tested)
    return [each._replace(bar=math.sqrt(2 * math.log(tests / _FALSE_ALARMS))) for each in suspects]


def _named(column: str) -> str:
    return f"column {column!r}"


def _levels(
    log: Log, columns: Mapping[str, pd.Series], clusters: Positions | None
) -> Iterator[Suspect]:
    """The likeliest places come first, to be named in a tie: the cluster, and then text."""
    cluster = log.clustered_by
    for name in sorted(columns, key=lambda n: (n != cluster, kind_of(columns[n]) != "text")):
        levels = Grouping.of(columns[name])
        read_well = name in log.confounders and _is_plain(columns[name], len(levels.sizes))
        if 1 < len(levels.sizes) < len(log) and not read_well:
            yield Suspect(_named(name), levels, levels, None if name == cluster else clusters)


def _orders(log: Log, columns: Mapping[str, pd.Series]) -> Iterator[tuple[str, Positions]]:
    """The cases' ranks in each distinct order that may be that of time."""
    orders = {_named(name): _ranks(columns[name]) for name in log.roles.timed}
    if log.options.count is None:  # counted rows hold cases from all times
        orders[ROW_ORDER] = np.arange(len(log))
    earlier: list[Positions] = []
    for named, ranks in orders.items():
        if not any(np.array_equal(ranks, other) for other in earlier):
            earlier.append(ranks)
            yield named, ranks


def _is_plain(column: pd.Series, levels: int) -> bool:
    """Whether a stored column can be no code: it has two values, or fractions that seldom recur."""
    fractions = column.dtype == np.float64 and bool((np.floor(column) < column).any())
    return levels <= 2 or (fractions and levels > len(column) / 2)


def _stretches(
    named: str, ranks: Positions, clusters: Positions | None, longest: float = math.inf
) -> Iterator[Suspect]:
    of_length = cache(lambda length: Grouping(ranks // length))
    for length in _STRETCHES[min(longest, len(ranks) / 4) >= _STRETCHES].tolist():
        yield Suspect(
            named, of_length(length), of_length(_ADJUSTED), clusters, of_length(_SHORTEST)
        )


def _crossed(place: Suspect, when: str, ranks: Positions, in_time: Positions) -> Iterator[Suspect]:
    """What is particular to one level at one time, such as a store's promotion."""
    codes = place.tested.codes.astype(np.min_scalar_type(len(place.tested.sizes)))  # sorts quickly
    order = in_time[np.argsort(codes[in_time], kind="stable")]
    starts = np.r_[True, (np.diff(codes[order]) != 0) | (np.diff(ranks[order]) != 0)]
    named, cells = f"{place.named} together with {when}", np.empty_like(order)
    cells[order] = starts.cumsum() - 1
    if starts.sum() <= len(ranks) / 2:
        yield Suspect(named, levels := Grouping(cells), levels, place.clusters)
    yield from _stretches(named, np.flatnonzero(starts)[cells], place.clusters, longest=_ADJUSTED)


def _ranks(column: pd.Series) -> Positions:
    """Equal values share their lowest rank, and so a stretch. As text, A-9 comes before A-10."""
    codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
    if kind_of(column) == "text":
        by_length = np.argsort([len(str(value)) for value in values], kind="stable")
        codes = np.argsort(by_length)[codes]
    sizes = np.bincount(codes)
    return (sizes.cumsum() - sizes)[codes]


def _is_by_outcome(ranks: Positions, seen: Observed) -> bool:
    """Whether the cases were put in this order by their outcome, so that it tells no time."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(seen.usable))
    steps = np.diff(seen.reward[shuffled[np.argsort(ranks[shuffled], kind="stable")]])
    by_chance = np.count_nonzero(np.diff(seen.reward[shuffled])) / 2
    return bool(min((steps > 0).sum(), (steps < 0).sum()) < by_chance / 4)
