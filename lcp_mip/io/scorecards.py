"""A scorecard in the team file, with each part's encoding beside its decoding."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lcp_mip.core.scorecard import CardLine, Clause, Scorecard, Slope
from lcp_mip.io.entries import Entry, plain_number
from lcp_mip.io.feature_tests import FeatureFormat
from lcp_mip.io.labels import Labels

MOST_POINTS = 10**9  # in a total, so that a lead fits the 32-bit integers of a database
_SLOPE_KEYS = ("feature", "from", "step", "max_steps", "steps_if_missing")


class ScorecardFormat:
    """Writes and reads the scorecard of the role whose `labels` get the points."""

    def __init__(self, labels: Labels, features: FeatureFormat) -> None:
        self._labels, self._features = labels, features

    def write(self, card: Scorecard) -> dict[str, Any]:
        lines = [
            self._write_term(line)
            | {"points": self._write_points(line.points)}
            | ({} if line.mean is None else {"mean_count": line.mean})
            for line in card.lines
        ]
        return {"start": self._write_points(card.start), "lines": lines}

    def read(self, entry: Entry) -> Scorecard:
        entry.allow(["start", "lines"])
        if len(self._labels.options) < 2:
            raise entry.error("a scorecard needs at least two options to choose from")
        start, lines = self._read_points(entry.get("start", {})), []
        reach = [abs(points) for points in start]
        for member in entry["lines"].members():
            lines.append(line := self._read_line(member))
            term = line.term
            times = max(term.most, abs(term.missing)) if isinstance(term, Slope) else 1
            reach = [far + times * abs(own) for far, own in zip(reach, line.points, strict=True)]
            if max(reach) > MOST_POINTS:
                raise member.error(f"a total could pass {MOST_POINTS:,} here; give fewer points")
        return Scorecard(self._labels.role, start, tuple(lines))

    def _write_term(self, line: CardLine) -> dict[str, Any]:
        if isinstance(term := line.term, Slope):
            sizes = plain_number(term.start), plain_number(term.step)
            values = term.feature, *sizes, int(term.most), int(term.missing)
            return dict(zip(_SLOPE_KEYS, values, strict=True))
        clauses = [self._features.write_clause(clause) for clause in term]
        return {"if": clauses[0] if len(clauses) == 1 else clauses}

    def _read_line(self, entry: Entry) -> CardLine:
        entry.allow(["if", *([] if "if" in entry else _SLOPE_KEYS), "points", "mean_count"])
        points = self._read_points(entry["points"])
        line = CardLine(
            self._read_clauses(entry) if "if" in entry else self._read_slope(entry), points
        )
        if "mean_count" not in entry:
            return line
        # An edit may have taken steps away.
        return replace(line, mean=min(max(entry["mean_count"].number(), 0), line.most))

    def _read_clauses(self, entry: Entry) -> tuple[Clause, ...]:
        tests = entry["if"].members() if isinstance(entry["if"].value, list) else [entry["if"]]
        if not tests:
            raise entry["if"].error('a line needs a test; points for every case go in "start"')
        return tuple(map(self._features.read_clause, tests))

    def _read_slope(self, entry: Entry) -> Slope:
        feature = self._features.feature(entry["feature"])
        if feature.kind != "number":
            raise entry["feature"].error(
                f"a slope needs a column of numbers, and {feature.name!r} is of kind "
                f'{feature.kind}; test it with "if"'
            )
        start, step = entry["from"].number(), entry["step"].number()
        most = entry["max_steps"].whole(1, MOST_POINTS)
        if step <= 0:
            raise entry["step"].error("a step must be above 0; to count down, give negative points")
        if not math.isfinite(start + (most + 1) * step):
            raise entry["step"].error(f"steps of {step:g} cannot be counted from {start:g}")
        missing = read_points(entry.get("steps_if_missing", 0))
        return Slope(feature.name, start, step, most, missing)

    def _write_points(self, points: Sequence[int]) -> dict[str, int]:
        pairs = zip(self._labels.options, points, strict=True)
        return {name: int(own) for name, own in pairs if own}

    def _read_points(self, entry: Entry) -> tuple[int, ...]:
        points: dict[int, int] = {}
        for name in entry.typed(dict):
            option = self._labels.option(Entry(name, entry.place))
            if option in points:
                raise entry.error(f"{self._labels.options[option]!r} is given points twice")
            points[option] = read_points(entry[name])
        return tuple(points.get(option, 0) for option in range(len(self._labels.options)))


def read_points(entry: Entry) -> int:
    return entry.whole(-MOST_POINTS, MOST_POINTS)
