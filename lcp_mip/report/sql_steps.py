"""A SQL query as SQLGlot expressions, built up from named steps."""

import math
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing

import sqlglot
from sqlglot import exp

from lcp_mip.core.errors import InputError

Sql = exp.Expr
_SHORT = 15  # characters; a decimal this short becomes the same float in every database
# These databases paste a step's expression wherever it is used, unless its subquery has a limit.
# That lets a filter on the result use an index, but past so many nodes it repeats too much work.
_MOST_PASTED = {"sqlite": 8_000, "postgres": 3_000, "mysql": 3_000}
_NO_LIMIT = 2**63 - 1


def sql(template: str, **parts: Sql) -> Sql:
    """The template's expression, with each `:name` replaced by its part.

    A template holds only this package's own words and names of steps. Users' text comes in parts.
    """
    return exp.replace_placeholders(sqlglot.parse_one(template), **parts)


def text(value: str) -> Sql:
    return exp.Literal.string(value)


def case(subject: Sql | None, branches: Sequence[tuple[Sql, Sql]], otherwise: Sql | None) -> Sql:
    """`CASE subject WHEN .. THEN .. ELSE otherwise END`."""
    if not branches:
        return otherwise or exp.null()
    whens = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=subject, ifs=whens, default=otherwise)


class Steps:
    """Named values for each row of a table. Each is computed one subquery after those it reads."""

    def __init__(self, table: exp.Table, dialect: str) -> None:
        self.dialect, self._table = dialect, table
        self._layers: list[dict[str, Sql]] = [{}]
        self._layer_of: dict[str, int] = {}
        self._pasted_size: dict[str, int] = {}

    def read(self, column: str, hint: str) -> str:
        """The name of a new step that is a column of the table."""
        # Qualified, since SQLite reads an unknown bare "name" as a string instead of failing.
        return self._add(hint, exp.column(exp.to_identifier(column, quoted=True), "t"), 0)

    def let(self, hint: str, value: Sql | str) -> str:
        """The name of a new step: an expression, or a template, over earlier steps."""
        found = sql(value) if isinstance(value, str) else value
        earlier = (self._layer_of[name] for name in _steps_in(found))
        return self._add(hint, found, 1 + max(earlier, default=0))

    def number(self, value: float) -> Sql:
        """A literal that the database reads as exactly this float."""
        literal = repr(float(value)).removesuffix(".0")
        if len(literal) > _SHORT and "e" not in literal:
            literal += "e0"  # a float, where it would otherwise be a decimal
        if self.dialect != "sqlite" or _read_by_sqlite(literal) == value:
            return exp.Literal.number(literal)
        # SQLite misrounds some decimals, whereas powers of two scale without rounding.
        mantissa, exponent = math.frexp(value)
        whole, rest = divmod(abs(exponent - 53), 62)
        scale = exp.Mul if exponent > 53 else exp.Div
        scaled: Sql = exp.cast(exp.Literal.number(int(mantissa * 2**53)), "double")
        for power in (rest, *[62] * whole):
            scaled = scale(this=scaled, expression=exp.Literal.number(2**power))
        return exp.paren(scaled)

    def query(self, outputs: Mapping[str, Sql]) -> str:
        """The text of the query that gives these columns."""
        limited = sum(map(self._size, outputs.values())) > _MOST_PASTED.get(self.dialect, math.inf)
        shown = [exp.alias_(value, name, quoted=True) for name, value in outputs.items()]
        query = reader = exp.Select(expressions=shown)
        subqueries = {}
        for k in reversed(range(len(self._layers))):
            # Only what is still needed is passed on, since a query can have only so many columns.
            own, needed = self._layers[k], dict.fromkeys(_steps_in(reader))
            columns = [exp.alias_(own[n], n) if n in own else exp.column(n) for n in needed]
            name = f"lcp_mip_{k + 1}"
            reader.from_(name, copy=False)
            subqueries[name] = reader = exp.Select(expressions=columns or [sql("1 AS one")])
            if limited:
                reader.limit(_NO_LIMIT, copy=False).offset(0, copy=False)
        reader.from_(exp.alias_(self._table, "t", table=True), copy=False)
        for name, subquery in reversed(subqueries.items()):
            query.with_(name, subquery, copy=False)
        written = query.sql(self.dialect, pretty=True, max_text_width=90)
        self._require_intact(query, written)
        return written

    def _add(self, hint: str, value: Sql, layer: int) -> str:
        """A step's name is made of safe letters, and its number keeps it from being a keyword."""
        stem = "_".join(re.findall("[a-z][a-z0-9]*", hint.lower()))[:40] or "column"
        name = f"{stem}_{len(self._layer_of) + 1}"
        self._layer_of[name], self._pasted_size[name] = layer, self._size(value)
        if layer == len(self._layers):
            self._layers.append({})
        self._layers[layer][name] = value
        return name

    def _size(self, value: Sql) -> int:
        """The nodes of an expression, with its steps pasted in."""
        pasted = sum(self._pasted_size[name] for name in _steps_in(value))
        return pasted + sum(1 for _ in value.walk())

    def _require_intact(self, query: Sql, written: str) -> None:
        """Every name and text must come back whole when the query is read in its dialect."""
        names = [node.name for node in query.find_all(exp.Identifier) if node.quoted]
        texts = [node.name for node in query.find_all(exp.Literal) if node.is_string]
        tokens = {token.text for token in sqlglot.tokenize(written, self.dialect)}
        for value in (*names, *texts):
            substituted = self.dialect == "spark" and "${" in value  # even inside quotes
            if "\0" in value or substituted or value not in tokens:
                raise InputError(f"{self.dialect}'s SQL cannot hold {value!r} as text; rename it")


def _steps_in(value: Sql) -> list[str]:
    """The names of the steps that an expression reads, with repeats."""
    return [node.name for node in value.find_all(exp.Column, bfs=False) if not node.table]


def _read_by_sqlite(literal: str) -> float:
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(f"SELECT {literal}").fetchone()[0]
