"""What each database calls the few things that a team's query needs."""

from dataclasses import dataclass
from typing import Literal, get_args

from lcp_mip.core.declaration import Choice

# By SQLGlot's names.
Dialect = Literal["sqlite", "duckdb", "postgres", "mysql", "bigquery", "snowflake", "spark"]
DIALECT = Choice(*get_args(Dialect))
FURTHER_STEPS = "SELECT\n  *,\n  {steps}\nFROM {source}"


@dataclass(frozen=True, kw_only=True)
class Phrases:
    """One dialect's templates, in which `{x}` is a column and `{stop}` ends the query.

    `number`, `boolean`, `date` and `duration` give the float that `numbers` makes of a cell, or
    NULL for a gap. Each must fail on a type that the database would otherwise convert silently.
    Only SQLite, which has no types for them, reads dates or durations from text.
    """

    number: str
    boolean: str
    date: str
    duration: str
    stop: str  # a number whose computation fails with these {words} in the error
    text: str  # the cell as text, compared by its characters whatever the column's collation
    is_text: str  # whether the column's type is a text's
    spaced: str | None  # the text without spaces of no width, and with one space for any run
    parsed: str  # a text in lower case as a float, or NULL if it is no number
    concat: str = "{0} || {1} || {2}"
    double: str = "DOUBLE"
    greatest: str = "GREATEST"
    least: str = "LEAST"
    floor: str = "FLOOR({x})"  # of a number that is not negative
    # Steps that are computed once, where a database would copy them to each place that reads them.
    once: str = FURTHER_STEPS


def _truth(word: str, nan: str) -> str:
    """For databases that cannot cast both a boolean and a number to the same type."""
    return (
        f"CASE COALESCE({word}, '{nan}') WHEN 'true' THEN 1 WHEN '1' THEN 1 WHEN 'false' THEN 0"
        f" WHEN '0' THEN 0 WHEN '{nan}' THEN NULL ELSE {{stop}} END"
    )


_NUMBER = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'"
_NUMBER_WITHOUT_GROUPS = _NUMBER.replace("(", "(?:")
_WITHOUT_NAN = "NULLIF(CAST({x} AS DOUBLE), 'NaN')"
_NO_WIDTH, _SPACES = r"'[\x{{200b}}\x{{feff}}]'", r"'[\s\pZ_]+'"
_SPARK_NUMERIC = "TYPEOF({x}) RLIKE 'int$|^(bool|float|double|dec)'"
# MySQL has no TYPEOF. Text has a coercibility under 5, and beside a 0 any date becomes text.
_MYSQL_NUMERIC = "COERCIBILITY(IFNULL({x}, 0)) > 4"

PHRASES: dict[Dialect, Phrases] = {
    "sqlite": Phrases(
        # Comparing with a CAST converts the other side, but only if all of it is a number.
        number="IIF({x} IS CAST({x} AS NUMERIC), CAST({x} AS REAL), {stop})",
        boolean="IIF({x} NOT IN (0, 1), {stop}, {x} + 0)",
        # Both sides of IS hold for a date, and are NULL for a gap. SQLite rounds times to
        # milliseconds, so the fraction of a second is added apart.
        date=(
            "IIF(({x} LIKE '____-%') IS (DATE({x}) > ''),"
            " (ROUND((JULIANDAY({x}) - 2440587.5) * 86400 - SUBSTR({x}, 20)) * 1e6"
            " + ROUND(SUBSTR({x}, 20) * 1e6)) / 864e8, {stop})"
        ),
        duration=(
            "IIF({x} NOT LIKE '%:__:__%' OR {x} GLOB '*[^0-9:.]*', {stop},"
            " ROUND({x} * 36e8 + SUBSTR({x}, INSTR({x}, ':') + 1) * 6e7"
            " + SUBSTR({x}, INSTR({x}, ':') + 4) * 1e6) / 1e6)"
        ),
        stop="JSON_EXTRACT('{{}}', {words})",
        text="{x}",  # functions take any cell as text, and their results have no collation
        is_text="TYPEOF({x}) = 'text'",
        spaced=None,
        parsed="IIF({x} = CAST({x} AS NUMERIC), CAST({x} AS REAL), NULL)",
        double="REAL",
        greatest="MAX",
        least="MIN",
        floor="CAST({x} AS INTEGER)",  # not every build has FLOOR
        once=FURTHER_STEPS + " LIMIT -1 OFFSET 0",
    ),
    "duckdb": Phrases(
        number=_WITHOUT_NAN,
        boolean=f"IF({_WITHOUT_NAN} NOT IN (0, 1), {{stop}}, {_WITHOUT_NAN})",
        date="IF(TYPEOF({x}) ~ 'DATE|TIMESTAMP.*', EPOCH_US({x}) / 864e8, {stop})",
        duration="IF(TYPEOF({x}) IN ('INTERVAL', 'TIME'), EPOCH_US({x}) / 1e6, {stop})",
        stop="ERROR({words})",
        text="CAST({x} AS TEXT) COLLATE C",
        is_text="TYPEOF({x}) ~ 'VARCHAR|ENUM.*'",
        spaced=f"REGEXP_REPLACE(REGEXP_REPLACE({{x}}, {_NO_WIDTH}, '', 'g'), {_SPACES}, ' ', 'g')",
        parsed="TRY_CAST(REPLACE({x}, '_', ' ') AS DOUBLE)",  # or 1_0 would be ten
    ),
    "postgres": Phrases(
        number="NULLIF({x}::FLOAT8, 'NaN')",
        boolean=(
            "CASE WHEN {x}::TEXT !~ '^(true|false|0|1|NaN)$' THEN {stop}"
            " ELSE NULLIF({x}::TEXT, 'NaN')::BOOL::INT END"
        ),
        date=(
            "CASE WHEN PG_TYPEOF({x})::TEXT ~ 'date|stamp'"
            " THEN (EXTRACT(EPOCH FROM {x}) * 1e6)::FLOAT8 / 864e8 ELSE {stop} END"
        ),
        # EPOCH gives a year 365.25 days, and the driver that hands it to `predict` 365.
        duration="(EXTRACT(EPOCH FROM {x}) - 21600 * EXTRACT(YEAR FROM {x}::INTERVAL))::FLOAT8",
        stop="CONCAT({words}, ' ', {x})::INT",  # a constant would fail before any row is read
        text='{x}::TEXT COLLATE "C"',
        is_text="PG_TYPEOF({x})::TEXT !~ '^(date|time|interval)'",
        spaced=(
            r"REGEXP_REPLACE(TRANSLATE({x}, E'\u200b\ufeff', ''),"
            r" E'[\t-\r _\u00a0\u2000-\u200a\u202f\u3000]+', ' ', 'g')"
        ),
        parsed=f"SUBSTRING({{x}}, {_NUMBER_WITHOUT_GROUPS})::FLOAT8",
        double="FLOAT8",
        # Within LATERAL, so that a filter on the query still reaches the table's indexes.
        once="SELECT * FROM {source}, LATERAL (SELECT\n  {steps}\nOFFSET 0) once",
    ),
    "mysql": Phrases(
        number=f"IF({_MYSQL_NUMERIC}, CAST({{x}} AS DOUBLE), {{stop}})",
        boolean=f"IF({_MYSQL_NUMERIC} AND IFNULL({{x}} + 0, 0) IN (0, 1), {{x}} + 0, {{stop}})",
        # A TIMESTAMP shows in the session's zone, and only the catalogue tells it from a DATETIME.
        date=(
            "CASE (SELECT REPLACE(DATA_TYPE, 'datetime', 'date') FROM information_schema.COLUMNS"
            " WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {table} AND COLUMN_NAME = {column})"
            " WHEN 'timestamp' THEN NULLIF(UNIX_TIMESTAMP({x}), 0) * 1000000"
            " WHEN 'date' THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {x})"
            " ELSE {stop} END / 864e8"
        ),
        duration=(
            "IF(COERCIBILITY({x}) < 5 OR {x} NOT RLIKE '^-?[0-9]+:', {stop},"
            " TIMESTAMPDIFF(MICROSECOND, '1970-01-01', TIMESTAMP('1970-01-01', {x})) / 1e6)"
        ),
        stop="~0 + LENGTH({words})",  # an overflow, since most other faults are only warnings
        text="CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin",
        is_text="COERCIBILITY({x}) < 5",
        spaced=(
            "REGEXP_REPLACE(REGEXP_REPLACE({x}, _utf8mb4 X'E2808B7CEFBBBF', ''),"
            " '[[:space:]_]+', ' ')"
        ),
        parsed=f"CAST(NULLIF(REGEXP_SUBSTR({{x}}, {_NUMBER}), '') AS DOUBLE)",
        concat="CONCAT({0}, {1}, {2})",
        once=FURTHER_STEPS + " HAVING TRUE",
    ),
    "spark": Phrases(
        number=f"IF({_SPARK_NUMERIC}, NANVL(DOUBLE({{x}}), NULL), {{stop}})",
        boolean=(
            f"IF(NOT {_SPARK_NUMERIC} OR DOUBLE({{x}}) NOT IN (0, 1, DOUBLE('NaN')), {{stop}},"
            " NANVL(DOUBLE({x}), NULL))"
        ),
        date=(
            "CASE WHEN TYPEOF({x}) = 'timestamp' THEN UNIX_MICROS(TIMESTAMP({x}))"
            " WHEN TYPEOF({x}) RLIKE 'date|ntz' THEN"
            " CAST(CAST({x} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970' AS DEC(18, 6)) * 1000000"
            " ELSE {stop} END / 864e8"
        ),
        duration=(
            "IF(TYPEOF({x}) LIKE 'interval%',"
            " DOUBLE(CAST(CAST({x} AS INTERVAL SECOND) AS DEC(19, 6))), {stop})"
        ),
        stop="RAISE_ERROR({words})",
        text="CAST({x} AS STRING)",
        is_text="TYPEOF({x}) RLIKE 'string|char'",
        spaced=f"REGEXP_REPLACE(REGEXP_REPLACE({{x}}, r{_NO_WIDTH}, ''), r{_SPACES}, ' ')",
        parsed=f"DOUBLE(REGEXP_SUBSTR({{x}}, {_NUMBER}))",
    ),
    "bigquery": Phrases(
        number="IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))",
        boolean=_truth("LOWER(CAST({x} AS STRING))", "nan"),
        date="UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 864e8",
        duration=(
            "UNIX_MICROS(TIMESTAMP '1970-01-01' + CAST(CAST({x} AS STRING) AS INTERVAL)) / 1e6"
        ),
        stop="ERROR({words})",
        text="COLLATE(CAST({x} AS STRING), '')",
        is_text="TYPEOF({x}) = 'STRING'",
        spaced=f"REGEXP_REPLACE(REGEXP_REPLACE({{x}}, r{_NO_WIDTH}, ''), r{_SPACES}, ' ')",
        parsed=f"CAST(REGEXP_EXTRACT({{x}}, {_NUMBER_WITHOUT_GROUPS}) AS FLOAT64)",
        double="FLOAT64",
    ),
    "snowflake": Phrases(
        number=_WITHOUT_NAN,
        boolean=_truth("{x}::TEXT", "NaN"),
        date="DATE_PART(EPOCH_MICROSECOND, {x})::DOUBLE / 864e8",
        duration="DATEDIFF(MICROSECOND, '00:00'::TIME, {x})::DOUBLE / 1e6",
        stop="({words} || NVL(' ' || {x}::TEXT, ''))::INT",
        text="COLLATE({x}::TEXT, '')",
        is_text="SYSTEM$TYPEOF({x}) LIKE 'VARCHAR%'",
        spaced=(
            r"REGEXP_REPLACE(TRANSLATE({x}, '\u200b\ufeff', ''),"
            r" '[\t-\r _\u00a0\u2000-\u200a\u202f\u3000]+', ' ')"
        ),
        parsed=f"REGEXP_SUBSTR({{x}}, {_NUMBER})::DOUBLE",
    ),
}
