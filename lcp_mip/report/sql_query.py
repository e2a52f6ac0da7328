"""The text of a query: its names, literals, CASE expressions and steps."""

import itertools
import math
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from lcp_mip.core.errors import InputError
from lcp_mip.core.metadata import ActionValue
from lcp_mip.report.sql_dialects import FURTHER_STEPS, PHRASES, Dialect

_SHORT = 15  # characters; a decimal this short becomes the same float in every database
_LONGEST_NAME = 55  # bytes of a step's name before its number; PostgreSQL cuts a name at 63
_MOST_ARGUMENTS = 100  # of a function in SQLite
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})


@dataclass(frozen=True)
class Case:
    """`CASE subject WHEN .. THEN .. ELSE otherwise END`."""

    whens: Sequence[tuple["Sql", "Sql"]]
    otherwise: "Sql" = "NULL"
    subject: str | None = None


Sql = str | Case


def either(condition: Sql, yes: Sql, no: Sql) -> Sql:
    """A choice, with a CASE in `no` merged into it. A condition that comes to NULL gives `no`."""
    if isinstance(no, Case) and no.subject is None:
        return Case([(condition, yes), *no.whens], no.otherwise)
    return Case([(condition, yes)], no)


def written(value: Sql, margin: str | None = None) -> str:
    """The expression on one line, or with a line for each of many branches after a `margin`."""
    if isinstance(value, str):
        return value
    pieces = [*itertools.chain(*value.whens), value.otherwise]
    if len(value.whens) == 1 and all(isinstance(piece, str) for piece in pieces):
        margin = None
    inner = None if margin is None else margin + "  "
    parts = [f"WHEN {written(a, inner)} THEN {written(b, inner)}" for a, b in value.whens]
    if value.otherwise != "NULL":
        parts.append(f"ELSE {written(value.otherwise, inner)}")
    start = f"CASE {value.subject}" if value.subject else "CASE"
    if margin is None:
        return " ".join([start, *parts, "END"])
    return f"\n{inner}".join([start, *parts]) + f"\n{margin}END"


@dataclass(frozen=True)
class Step:
    """A named value for each row. One of `depth` 0 reads the table, and others read steps."""

    name: str
    depth: int = 0

    def __str__(self) -> str:
        return self.name


class Query:
    """A query on one table, which gathers steps and carries the `kept` columns along."""

    def __init__(
        self, dialect: Dialect, table: str, schema: str | None, kept: Sequence[str]
    ) -> None:
        self.dialect, self.phrases = dialect, PHRASES[dialect]
        self.path = [*(schema.split(".") if schema else []), table]
        if len(self.path) > 3 or "" in self.path:
            raise InputError("give the table a name, and its schema as NAME or DATABASE.NAME")
        self._kept, self._taken = kept, {name.lower() for name in (*kept, "route", "action")}
        self._steps: dict[str, Step] = {}
        self._depths_computed_once: set[int] = set()

    def name(self, name: str) -> str:
        self._require_writable(name)
        if self.dialect == "bigquery":
            return "`" + name.translate(_ESCAPES).replace("`", r"\`") + "`"
        quote = "`" if self.dialect in ("mysql", "spark") else '"'
        return quote + name.replace(quote, 2 * quote) + quote

    def column(self, name: str) -> str:
        """Qualified, since SQLite reads an unknown bare "name" as a string instead of failing."""
        return f"t.{self.name(name)}"

    def literal(self, value: ActionValue) -> str:
        if not isinstance(value, str):
            return str(value).upper()
        self._require_writable(value)
        if self.dialect in ("spark", "bigquery", "snowflake"):
            return f"'{value.translate(_ESCAPES)}'"
        quoted = "'" + value.replace("'", "''") + "'"
        # In these two, a setting of the session says what a backslash means in a plain string.
        if "\\" in value and self.dialect == "postgres":
            return "E" + quoted.replace("\\", r"\\")
        if "\\" in value and self.dialect == "mysql":
            return f"_utf8mb4 X'{value.encode().hex()}'"
        return quoted

    def number(self, value: float) -> str:
        """A literal that the database reads as exactly this float."""
        literal = repr(float(value)).removesuffix(".0")
        if len(literal) > _SHORT and "e" not in literal:
            literal += "e0"  # a float, where it would otherwise be a decimal
        if self.dialect != "sqlite" or _read_by_sqlite(literal) == value:
            return literal
        # SQLite misrounds some decimals, whereas powers of two scale without rounding.
        mantissa, exponent = math.frexp(value)
        whole, rest = divmod(abs(exponent - 53), 62)
        factors = [self.double(str(int(mantissa * 2**53))), 2**rest, *[2**62] * whole]
        return "(" + (" * " if exponent > 53 else " / ").join(map(str, factors)) + ")"

    def double(self, value: Sql | Step) -> str:
        inner = written(value) if isinstance(value, Case) else value
        return f"CAST({inner} AS {self.phrases.double})"

    def greatest(self, values: Sequence[str]) -> str:
        return _extreme(self.phrases.greatest, values)

    def least(self, values: Sequence[str]) -> str:
        return _extreme(self.phrases.least, values)

    def steps(self) -> list[Step]:
        """Those so far."""
        return list(self._steps.values())

    def let(self, hint: str, value: Sql, after: Sequence[Step] = ()) -> Step:
        """The step that holds this value, which reads the table or else the steps in `after`."""
        value = written(value)
        if value not in self._steps:
            stem = hint.encode()[:_LONGEST_NAME].decode(errors="ignore").rstrip()
            names = itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(2)))
            name = next(name for name in names if name and name.lower() not in self._taken)
            self._taken.add(name.lower())
            depth = max((step.depth + 1 for step in after), default=0)
            self._steps[value] = Step(self.name(name), depth)
        return self._steps[value]

    def compute_once(self, steps: Sequence[Step]) -> None:
        self._depths_computed_once.update(step.depth for step in steps)

    def text(self, outputs: Mapping[str, Sql]) -> str:
        """The whole query, which gives the kept columns and then these."""
        source, tables = ".".join(map(self.name, self.path)) + " t", []
        carried = [self.column(name) for name in self._kept]
        # A step with the table's name would hide the table.
        stem = "part" if self.path[-1].lower().startswith("step") else "step"
        for depth in sorted({step.depth for step in self._steps.values()}):
            own = [f"{v} AS {step}" for v, step in self._steps.items() if step.depth == depth]
            if depth:
                form = self.phrases.once if depth in self._depths_computed_once else FURTHER_STEPS
                select = form.format(steps=",\n  ".join(own), source=source)
            else:
                select = _select([*carried, *own], source)
            tables.append(f"{stem}{depth + 1} AS ({select})")
            source, carried = f"{stem}{depth + 1}", [self.name(name) for name in self._kept]
        shown = [f"{written(value, '  ')} AS {self.name(name)}" for name, value in outputs.items()]
        select = _select([*carried, *shown], source)
        return f"WITH {', '.join(tables)}\n{select}" if tables else select

    def _require_writable(self, text: str) -> None:
        substituted = self.dialect == "spark" and "${" in text  # even inside quotes
        if "\0" in text or substituted:
            raise InputError(f"{self.dialect}'s SQL cannot hold {text!r} as text; rename it")


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _extreme(function: str, values: Sequence[str]) -> str:
    first, later = values[: _MOST_ARGUMENTS - 1], values[_MOST_ARGUMENTS - 1 :]
    arguments = [*first, _extreme(function, later)] if later else first
    return f"{function}({', '.join(arguments)})" if len(values) > 1 else values[0]


def _read_by_sqlite(literal: str) -> float:
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(f"SELECT {literal}").fetchone()[0]
