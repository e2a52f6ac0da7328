"""Steps that hold a scorecard's totals and leads."""

import re
from collections.abc import Mapping, Sequence

from lcp_mip.core.scorecard import ROUNDING, CardLine, Scorecard, Slope
from lcp_mip.report.sql_query import Query, Step

_RUN = 100  # terms in one pair of brackets, so that no card is too deep for a database


def full_steps(query: Query, slope: Slope, column: Step, value: str) -> Step:
    """The very operations of `Slope.counts`, on the column's `value` as a double."""
    phrases, start = query.phrases, query.number(slope.start)
    end = query.number(slope.start + (slope.most + 1) * slope.step)
    above = f"{phrases.least}({phrases.greatest}({value}, {start}), {end})"
    if slope.start:
        above = f"({above} {'-' if slope.start > 0 else '+'} {query.number(abs(slope.start))})"
    steps = phrases.floor.format(x=f"{above} / {query.number(slope.step)} + {ROUNDING}")
    counted = f"{phrases.least}({steps}, {slope.most})"
    return query.let(
        f"{slope.feature}_steps",
        f"CASE WHEN {column} IS NULL THEN {slope.missing} ELSE {counted} END",
        [column],
    )


class CardTotals:
    """A step for each option's total. One that gets no points from the lines is a bare number.

    `terms` has each line's count of steps, or else its condition.
    """

    def __init__(
        self,
        query: Query,
        card: Scorecard,
        options: Sequence[str],
        terms: Mapping[CardLine, Step | str],
    ) -> None:
        self._query, self._role = query, card.role
        # Few databases take every character in a name.
        self._names = [
            "_".join(re.findall("[A-Za-z0-9]+", name)) or str(k) for k, name in enumerate(options)
        ]
        self._steps: list[Step] = []
        self.totals = list(map(str, card.start))
        read = query.steps()
        for k, name in enumerate(self._names):
            parts = [_points(terms[line], line.points[k]) for line in card.lines if line.points[k]]
            if parts:
                total = query.let(f"total_{name}", _added([self.totals[k], *parts]), read)
                self._steps.append(total)
                self.totals[k] = total.name
        # A lone total is read few times, and SQLite then keeps its indexes.
        if len(self._steps) > 1:
            query.compute_once(self._steps)

    def lead(self, option: int | None) -> str:
        """As `scorecard.lead`."""
        query, everyone = self._query, range(len(self.totals))
        if option is not None:
            name = f"lead_of_{self._names[option]}"
            lead = self._margin([option], [k for k in everyone if k != option])
        else:
            # Each bit of an option's position splits the options in two. The highest total leads
            # in every split, and faces the second highest in at least one, so the least margin is
            # its lead. Other ways would repeat each total far more often.
            bits = [1 << place for place in range(everyone[-1].bit_length())]
            parts = [
                ([k for k in everyone if k & bit], [k for k in everyone if not k & bit])
                for bit in bits
            ]
            name = f"{self._role}_lead"
            lead = query.least([f"ABS({self._margin(*part)})" for part in parts])
        return lead if len(everyone) == 2 else query.let(name, lead, self._steps).name

    def _margin(self, ones: Sequence[int], others: Sequence[int]) -> str:
        """The highest total of the `ones`, less that of the `others`."""
        own, rival = (self._query.greatest([self.totals[k] for k in ks]) for ks in (ones, others))
        return own if rival == "0" else f"{own} - {rival}"


def _points(term: Step | str, points: int) -> str:
    sign, size = "+" if points > 0 else "-", abs(points)
    if isinstance(term, Step):
        return f"{sign} {size} * {term}"
    return f"{sign} CASE WHEN {term} THEN {size} ELSE 0 END"


def _added(parts: Sequence[str]) -> str:
    """A number and then signed terms. They are whole, so brackets cannot change their sum."""
    first, *later = ("\n    ".join(parts[k : k + _RUN]) for k in range(0, len(parts), _RUN))
    return first + "".join(f"\n    + (0\n    {run})" for run in later)
