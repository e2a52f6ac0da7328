"""A team as one SQLite query that decides as `Team.predict` does."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from string import ascii_lowercase, ascii_uppercase

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import MISSING_TEXT, Feature
from lcp_mip.core.names import name_key
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    Highest,
    IsMissing,
    Leaf,
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
)
from lcp_mip.core.team import Team, human_routes
from lcp_mip.io.columns import MISSING_NUMBER

MAX_TERMS = 900  # SQLite refuses an expression more than 1,000 operators deep
_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)  # how SQLite compares names


def to_sql(team: Team, table: str = "cases", keep: Sequence[str] = ()) -> str:
    """A query over `table` that gives the `keep` columns, `route` and `action` for each row."""
    keep = [keep] if isinstance(keep, str) else list(keep)
    carried = [f"case:{name}" for name in keep]
    _require_distinct([*(feature.name for feature in team.features), *carried])
    _require_distinct([*keep, "route", "action"])

    writer = _RuleWriter()
    actions = dict(enumerate(map(_text, team.actions)))
    routes = dict(enumerate(map(_text, human_routes(team.humans))))
    decided = [
        *map(_name, carried),
        f"{writer.rule(team.router or Leaf(AI), {**routes, AI: _text('ai')})} AS router",
        f"{writer.rule(team.policy, actions)} AS policy",
    ]
    route, action = "router", "CASE WHEN router = 'ai' THEN policy END"
    if team.gate is not None:
        decided.append(f"{writer.rule(team.gate, {**actions, OPEN: 'NULL'})} AS gate")
        route = "CASE WHEN gate IS NULL THEN router ELSE 'fixed' END"
        action = f"COALESCE(gate, {action})"

    read = [f"{_column(name)} AS {_name(alias)}" for name, alias in zip(keep, carried, strict=True)]
    read += [f"{_stored(f, writer.levels[f.name])} AS {_name(f.name)}" for f in team.features]
    shown = [f"{_name(alias)} AS {_name(name)}" for name, alias in zip(keep, carried, strict=True)]
    shown += [f"{route} AS route", f"{action} AS action"]
    query = (
        f"WITH lcp_mip_features AS (\n{_select(read or ['1'])}\n  FROM {_name(table)} AS t\n"
        f"), lcp_mip_rules AS (\n{_select(decided)}\n  FROM lcp_mip_features\n)\n"
        f"{_select(shown, indent='')}\nFROM lcp_mip_rules"
    )
    if "\0" in query:
        raise InputError("a name or level holds a NUL character, which SQL cannot; rename it")
    return query


class _RuleWriter:
    """Writes rules over the stored columns, and notes which text `levels` they test."""

    def __init__(self) -> None:
        self.levels: dict[str, set[str]] = defaultdict(set)

    def rule(self, rule: Rule, labels: Mapping[int, str], indent: str = "    ") -> str:
        if isinstance(rule, Leaf):
            return labels[rule.label]
        inner = indent + "  "
        if isinstance(rule, Highest):
            sums = [
                f"{self._sum(terms)} + {_number(intercept)}"
                for terms, intercept in zip(rule.terms, rule.intercepts, strict=True)
            ]
            head = "CASE MAX(" + f",\n{inner}  ".join(sums if len(sums) > 1 else sums * 2) + ")"
            pairs = zip(sums, rule.leaves, strict=True)
            branches = [f"WHEN {total} THEN {labels[leaf.label]}" for total, leaf in pairs]
        else:
            assert isinstance(rule, Split)
            head = "CASE"
            branches = [
                f"WHEN {self._test(rule.test)} THEN {self.rule(rule.yes, labels, inner)}",
                f"ELSE {self.rule(rule.no, labels, inner)}",
            ]
        return f"\n{inner}".join([head, *branches]) + f"\n{indent}END"

    def _test(self, test: Test) -> str:
        """A condition; one that comes to NULL takes the ELSE branch."""
        if isinstance(test, SumAtMost):
            return f"{self._sum(test.terms)} <= {_number(test.threshold)}"
        assert isinstance(test, AtMost | Equals | IsMissing)
        column = _name(test.feature)
        if isinstance(test, IsMissing):
            return f"{column} IS NULL"
        if isinstance(test, Equals):
            self.levels[test.feature].add(test.level)
            condition = f"{column} = {_text(test.level)}"
        else:
            condition = f"{column} <= {_number(test.threshold)}"
        return f"{condition} OR {column} IS NULL" if test.missing else condition

    def _sum(self, terms: Sequence[Term]) -> str:
        """Added in the order of `weighted_sum`, so that both round alike."""
        limits.require_at_most(len(terms), MAX_TERMS, "terms in one SQL sum", "use fewer features")
        return " + ".join(f"{_number(t.weight)} * {self._term(t)}" for t in terms) or "0.0"

    def _term(self, term: Term) -> str:
        if term.level is None:
            return f"COALESCE({_name(term.feature)}, {_number(term.fill)})"
        return f"COALESCE({self._test(Equals(term.feature, term.level))}, 0)"


def _stored(feature: Feature, tested: set[str]) -> str:
    """The column as `predict` reads it from a file, since a CSV import leaves every cell text."""
    column = _column(feature.name)
    if feature.kind == "text":
        return _level(feature, tested)
    word = f"LOWER(TRIM({column}))"
    readings = {
        # Comparing with a CAST converts the other side, but only if all of it is a number.
        "number": {f"CAST({column} AS NUMERIC) = {column}": f"CAST({column} AS REAL)"},
        "boolean": {
            f"{word} IN ('1', '1.0', 'true')": "1",
            f"{word} IN ('0', '0.0', 'false')": "0",
        },
        "date": {  # days since 1970; rounding recovers the exact millisecond
            f"{column} GLOB '????-??-??*' AND JULIANDAY({column}) NOTNULL": (
                f"ROUND((JULIANDAY({column}) - 2440587.5) * 86400000) / 86400000"
            )
        },
    }[feature.kind]
    gap = f"COALESCE({word}, '') IN ({', '.join(map(_text, MISSING_NUMBER))})"
    # A query cannot RAISE, but a bad JSON path stops it with this text in the message.
    fault = _text(f"column {feature.name} needs a plain {feature.kind}, got ")
    return _case({**readings, gap: "NULL"}, f"JSON_EXTRACT('{{}}', {fault} || {column})")


def _level(feature: Feature, tested: set[str]) -> str:
    """A text column, with the `tested` levels spelt as in training."""
    column, spellings = _column(feature.name), Counter(map(name_key, feature.levels))
    branches = {}
    for level in sorted(tested):
        if spellings[name_key(level)] == 1:
            branches[_spelt_like(column, level)] = _text(level)
        if level.removeprefix("-").isdecimal() and f"{level}.0" not in spellings:
            branches[f"CAST({column} AS TEXT) = '{level}.0'"] = _text(level)
    if gaps := [_text(marker) for marker in MISSING_TEXT if marker not in spellings]:
        branches[f"LOWER(TRIM({column})) IN ({', '.join(gaps)})"] = "NULL"
    return _case(branches, f"CAST({column} AS TEXT)") + " COLLATE BINARY"


def _spelt_like(column: str, level: str) -> str:
    """Equal but for letter case, underscores and outer spaces. LOWER knows only ASCII."""
    folded = f"LOWER(TRIM(REPLACE({column}, '_', ' ')))"
    plain = level.replace("_", " ").strip(" ").translate(_ASCII_LOWER)
    if level.isascii():
        return f"{folded} = {_text(plain)}"

    def pattern(letter: str) -> str:
        cases = {letter, *(c for c in (letter.lower(), letter.upper()) if len(c) == 1)}
        either = letter in "*?[" or (len(cases) > 1 and not letter.isascii())
        return f"[{''.join(sorted(cases))}]" if either else letter

    return f"{folded} GLOB {_text(''.join(map(pattern, plain)))}"


def _case(branches: Mapping[str, str], otherwise: str) -> str:
    lines = [f"WHEN {condition} THEN {value}" for condition, value in branches.items()]
    return (
        "\n      ".join(["CASE", *lines, f"ELSE {otherwise}"]) + "\n    END" if lines else otherwise
    )


def _number(value: float) -> str:
    """A literal that SQLite reads as exactly this float; it misrounds some decimals."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    literal = repr(float(value))
    with closing(sqlite3.connect(":memory:")) as database:
        if database.execute(f"SELECT {literal}").fetchone()[0] == value:
            return literal
    mantissa, exponent = math.frexp(value)
    whole, rest = divmod(abs(exponent - 53), 62)  # powers of two scale without rounding
    scale = " * " if exponent > 53 else " / "
    factors = [f"CAST({int(mantissa * 2**53)} AS REAL)", str(2**rest), *[str(2**62)] * whole]
    return f"({scale.join(factors)})"


def _select(columns: Sequence[str], indent: str = "  ") -> str:
    return f"{indent}SELECT\n{indent}  " + f",\n{indent}  ".join(columns)


def _column(name: str) -> str:
    """Qualified, since SQLite reads an unknown bare "name" as a string instead of failing."""
    return f"t.{_name(name)}"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _require_distinct(names: Sequence[str]) -> None:
    folded = [name.translate(_ASCII_LOWER) for name in names]
    for k, name in enumerate(folded):
        if folded.index(name) < k:
            raise InputError(
                f"SQL cannot tell column {names[folded.index(name)]!r} from {names[k]!r}; "
                "rename one of them"
            )
