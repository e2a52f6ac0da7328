"""SQL that reads a column as `predict` does, whether it has a type of its own or is all text.

Dates and durations are taken apart as text. Each database has its own ideas of time zones and
intervals, but all of them write these values in nearly the same way.
"""

import unicodedata
from collections.abc import Collection

from sqlglot import exp

from lcp_mip.core.features import MISSING_NUMBER, Feature
from lcp_mip.core.levels import INVISIBLE, Spellings, level_key
from lcp_mip.report.sql_steps import Sql, Steps, case, sql, text

_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-2]?[0-9]?[0-9])?$"
_CONTROLS, _SPACES = "\t\n\r", "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
_MOST_NESTED = 10  # calls in one step; older SQLite cannot parse many more
_EXACT_COLLATIONS = {"sqlite": "BINARY", "mysql": "utf8mb4_bin"}
_LOSSY_TEXT = ("sqlite", "snowflake")  # these drop digits when they turn a float into text
_DAYS = {"year": 360, "mon": 30, "day": 1}  # as DuckDB and PostgreSQL compare intervals
_Reading = tuple[Sql, Sql]  # a condition on a cell, and its value where that holds


class ColumnSql:
    """The steps that read one feature's column."""

    def __init__(self, steps: Steps, feature: Feature) -> None:
        self._steps, self._feature, self._dialect = steps, feature, steps.dialect
        self._cell = steps.read(feature.name, f"{feature.name} cell")

    def level(self, tested: Collection[str]) -> Sql:
        """The cell as text, with the `tested` levels spelt as in training, and NULL for a gap."""
        spellings = Spellings(self._feature.levels)
        key = self._let("key", self._key(tested))
        by_key = [
            (text(form), text(level))
            for level in spellings.by_key.values()
            if level in tested
            for form in _key_forms(level)
        ]
        gaps = [(text(marker), exp.null()) for marker in spellings.gaps]
        by_number = [
            (self._steps.number(number), text(level))
            for number, level in spellings.by_number.items()
            if level in tested
        ]
        number = case(None, [(self._is_number(key), sql(f"CAST({key} AS DOUBLE)"))], None)
        found = case(sql(key), by_key + gaps, case(number, by_number, self._written()))
        return self._exactly_compared(found)

    def number(self) -> Sql:
        """The cell as the float that `numbers` makes of it, and NULL for a gap."""
        kind, levels = self._feature.kind, self._feature.levels
        if kind == "ordered":
            ranks = [(text(level), exp.convert(rank)) for rank, level in enumerate(levels)]
            return exp.cast(case(self.level(levels), ranks, None), "double")
        spaced = exp.Replace(this=self._written(), expression=text("\xa0"), replacement=text(" "))
        word = self._let("text", sql("LOWER(TRIM(:spaced))", spaced=spaced))
        gap = (sql(f"COALESCE({word}, '')").isin(*MISSING_NUMBER), exp.null())
        if kind == "date":
            readings = [*self._usual_dates(), gap, self._date(word)]
        elif kind == "duration":
            readings = [gap, self._duration(word)]
        else:
            readings = [*self._numbers(word), gap]
        wanted = f"a plain {kind}"
        value = case(None, readings, self.fault(wanted))
        if kind != "boolean":
            return value
        truth = self._let("number", value)
        return case(None, [(sql(f"NOT {truth} IN (0, 1)"), self.fault(wanted))], sql(truth))

    def fault(self, wanted: str) -> Sql:
        """A number that cannot be computed, so that the query stops and names the cell.

        A query cannot raise an error, but it can give its message to a function that will fail.
        """
        words = text(f"column {self._feature.name} needs {wanted}, got ")
        message = sql(":words || COALESCE(:cell, 'NULL')", words=words, cell=self._written())
        if self._dialect in ("sqlite", "mysql"):
            message = exp.Anonymous(this="JSON_EXTRACT", expressions=[text("{}"), message])
        elif self._dialect == "spark":
            message = exp.Anonymous(this="RAISE_ERROR", expressions=[message])
        return exp.cast(message, "double")

    def _numbers(self, word: str) -> list[_Reading]:
        readings = [(self._is_number(word), sql(f"CAST({word} AS DOUBLE)"))]
        if self._dialect in _LOSSY_TEXT:
            as_stored = self._cell if self._dialect == "sqlite" else f"CAST({self._cell} AS TEXT)"
            readings.insert(0, (self._is_number(as_stored), sql(f"CAST({self._cell} AS DOUBLE)")))
        truths = {"true": "1", "false": "0"}
        return readings + [(sql(f"{word} = '{truth}'"), sql(n)) for truth, n in truths.items()]

    def _usual_dates(self) -> list[_Reading]:
        """SQLite's own reading, which is far quicker, for a day or a time in whole seconds."""
        if self._dialect != "sqlite":
            return []
        days = f"JULIANDAY({self._cell})"
        usual = f"LENGTH({self._cell}) IN (10, 19) AND {self._cell} LIKE '____-__-__%'"
        rounded = f"ROUND(({days} - 2440587.5) * 86400) / 86400"
        return [(sql(f"{usual} AND NOT {days} IS NULL"), sql(rounded))]

    def _date(self, word: str) -> _Reading:
        """Days since 1970, from `2024-03-01 13:45:00+05`, or from a period such as `2024Q1`."""
        year = f"WHEN {word} LIKE '____' THEN {word} || '-01-01'"  # elsewhere it could be a code
        day = self._let(
            "day",
            f"""CASE
            WHEN {word} LIKE '____-__-__%' AND SUBSTR({word}, 11, 1) IN ('', ' ', 't', '/')
                THEN SUBSTR({word}, 1, 10)
            WHEN {word} LIKE '____q_' OR {word} LIKE '_____q_'
                THEN SUBSTR({word}, 1, 4) || CASE SUBSTR({word}, LENGTH({word}))
                    WHEN '1' THEN '-01' WHEN '2' THEN '-04' WHEN '3' THEN '-07' WHEN '4' THEN '-10'
                    END || '-01'
            WHEN {word} LIKE '____-__' THEN {word} || '-01'
            {year if self._feature.period == "Y" else ""}
            END""",
        )
        time = self._let(
            "time",
            f"""CASE WHEN SUBSTR({word}, 11, 1) = '/' THEN '' ELSE
            REPLACE(REPLACE(REPLACE(SUBSTR({word}, 12), ' ', ''), 'utc', ''), 'z', '') END""",
        )
        at = self._let("zone at", f"STR_POSITION(REPLACE({time}, '-', '+') || '+', '+')")
        clock = self._let("clock", f"SUBSTR({time}, 1, {at} - 1)")
        zone = self._let("zone", f"REPLACE(SUBSTR({time}, {at} + 1), ':', '')")
        days = f"DATEDIFF(CAST({day} AS DATE), CAST('1970-01-01' AS DATE), DAY)"
        offset = _seconds(f"SUBSTR({zone}, 1, 2)", f"SUBSTR({zone}, 3, 2)", f"SUBSTR({zone}, 5)")
        sign = f"CASE SUBSTR({time}, {at}, 1) WHEN '-' THEN -1 ELSE 1 END"
        # In whole microseconds the sum is exact, so only the division rounds, as in `numbers`.
        within_day = f"ROUND(({_clock_seconds(clock)} - {sign} * {offset}) * 1000000)"
        value = f"(CAST({days} AS DOUBLE) * 86400000000 + {within_day}) / 86400000000"
        plain = self._only(f"{day} || {time}", "-+:.0-9")
        return sql(f":plain AND NOT {days} IS NULL", plain=plain), sql(value)

    def _duration(self, word: str) -> _Reading:
        """Seconds, from `13:45`, `3 days 04:00:00`, `-1 days +23:00:00` or `1 mon 2 days`."""
        rest = f"REPLACE(REPLACE(REPLACE(REPLACE({word}, 'th', ''), 's', ''), ',', ''), ' ', '')"
        rest, counts = self._let("units", rest), {}
        for unit, days in _DAYS.items():
            at = f"STR_POSITION({rest}, '{unit}')"
            count = f"CASE {at} WHEN 0 THEN '0' ELSE SUBSTR({rest}, 1, {at} - 1) END"
            counts[self._let(f"{unit}s", count)] = days
            after = f"SUBSTR({rest}, CASE {at} WHEN 0 THEN 1 ELSE {at} + {len(unit)} END)"
            rest = self._let(f"after {unit}s", after)
        clock = self._let("clock", f"REPLACE(REPLACE({rest}, '+', ''), '-', '')")
        whole = " + ".join(f"CAST({n} AS DOUBLE) * {days * 86_400}" for n, days in counts.items())
        sign = f"CASE WHEN {rest} LIKE '-%' THEN -1 ELSE 1 END"
        value = f"ROUND(({whole} + {sign} * {_clock_seconds(clock)}) * 1000000) / 1000000"
        plain = self._only(" || ".join([*counts, rest]), "-+:.0-9")
        timed = f":plain AND ({clock} = '' OR {clock} LIKE '%:%')"  # a bare number has no unit
        return sql(timed, plain=plain), sql(value)

    def _key(self, levels: Collection[str]) -> Sql:
        """The cell as one of `_key_forms`, if it spells one of these levels.

        Databases agree on letter case only within ASCII, so other letters are replaced one by one.
        """
        key = self._spaced()
        for k, letter in enumerate(_letters_to_fold(levels)):
            if k % _MOST_NESTED == 0:
                key = sql(self._let("letters", key))
            key = exp.Replace(
                this=key, expression=text(letter), replacement=text(letter.casefold())
            )
        return self._exactly_compared(sql("LOWER(:key)", key=key))

    def _spaced(self) -> Sql:
        """The cell with one space between its words, and none around them."""
        if self._dialect != "sqlite":
            key = self._written()
            for pattern, replacement in ((f"[{INVISIBLE}]", ""), (rf"[_\s{_SPACES}]+", " ")):
                key = exp.RegexpReplace(
                    this=key, expression=text(pattern), replacement=text(replacement)
                )
            return sql("TRIM(:key)", key=key)
        # SQLite has no regular expressions. The last three changes make one space of several.
        changes = [(f"CHAR({ord(c)})", "''") for c in INVISIBLE]
        changes += [(f"CHAR({ord(c)})", "' '") for c in _CONTROLS + _SPACES]
        changes += [("'_'", "' '"), ("' '", "' _'"), ("'_ '", "''"), ("'_'", "''")]
        chain = self._cell
        for old, new in changes:
            chain = f"REPLACE({chain}, {old}, {new})"
        return exp.var(f"TRIM({chain})")  # stays on one line

    def _is_number(self, word: str) -> Sql:
        if self._dialect != "sqlite":
            return exp.RegexpLike(this=sql(word), expression=text(_NUMBER))
        # Comparing with a CAST converts the other side, but only if all of it is a number.
        numeric = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC")
        return exp.Cast(this=sql(word), to=numeric).eq(sql(word))

    def _only(self, word: str, characters: str) -> Sql:
        """Whether the text holds no other characters."""
        if self._dialect == "sqlite":
            return exp.not_(exp.Glob(this=sql(word), expression=text(f"*[^{characters}]*")))
        return exp.RegexpLike(this=exp.paren(sql(word)), expression=text(f"^[{characters}]*$"))

    def _exactly_compared(self, value: Sql) -> Sql:
        """Some databases would otherwise ignore letter case or accents in a comparison."""
        collation = _EXACT_COLLATIONS.get(self._dialect)
        return exp.Collate(this=value, expression=exp.var(collation)) if collation else value

    def _written(self) -> Sql:
        return sql(f"CAST({self._cell} AS TEXT)")

    def _let(self, what: str, value: Sql | str) -> str:
        return self._steps.let(f"{self._feature.name} {what}", value)


def _key_forms(level: str) -> list[str]:
    """The level's key, with accents stored within their letters or apart from them."""
    return sorted({form.casefold() for form in _encodings(level_key(level))})


def _letters_to_fold(levels: Collection[str]) -> list[str]:
    """The letters outside ASCII that a spelling of these levels can hold, and their keys cannot."""
    keys = [form for level in levels for form in _key_forms(level)]
    words = " ".join([*levels, *keys])
    letters = {*"".join(_encodings(words + words.upper())), "ß", "ẞ", "ς"}  # no upper() gives these
    return sorted(
        letter
        for letter in letters
        if not letter.isascii()
        and letter.casefold() != letter
        and any(letter.casefold() in key for key in keys)
    )


def _encodings(words: str) -> list[str]:
    return [unicodedata.normalize("NFC", words), unicodedata.normalize("NFD", words)]


def _clock_seconds(clock: str) -> str:
    """A template for the seconds in `H:MM:SS.ffffff`, whose later parts may be absent."""
    colon = f"STR_POSITION({clock} || ':', ':')"
    minutes, seconds = f"SUBSTR({clock}, {colon} + 1, 2)", f"SUBSTR({clock}, {colon} + 4)"
    return _seconds(f"SUBSTR({clock}, 1, {colon} - 1)", minutes, seconds)


def _seconds(hours: str, minutes: str, seconds: str) -> str:
    """A template for the total of three texts, any of which may be empty."""
    hours, minutes, seconds = (f"CAST('0' || {t} AS DOUBLE)" for t in (hours, minutes, seconds))
    return f"({hours} * 3600 + {minutes} * 60 + {seconds})"
