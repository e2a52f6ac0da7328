"""Steps that read a table's columns as `predict` does."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from lcp_mip.core.features import Feature
from lcp_mip.core.levels import INVISIBLE, Spellings, level_key
from lcp_mip.report.sql_query import Case, Query, Sql, Step

_WANTED = {
    "number": "a number",
    "boolean": "a boolean",
    "date": "a date",
    "duration": "a duration",
}
_MOST_NESTED = 10  # calls in one step; older SQLite cannot parse many more
_USUAL_SPACES = "\t\n\r _\xa0\u2009\u202f\u3000" + INVISIBLE


def stop(query: Query, column: str, wanted: str, cell: str | Step) -> str:
    """A number that cannot be computed, so that the query ends and says what the column needs."""
    return query.phrases.stop.format(words=query.literal(f"not {wanted}: {column}"), x=cell)


def as_number(query: Query, feature: Feature) -> Step:
    """A column that has no levels as the float that `numbers` makes of it, and NULL for a gap."""
    name, cell = feature.name, query.column(feature.name)
    *schema, table = map(query.literal, query.path)
    value = getattr(query.phrases, feature.kind).format(
        x=cell,
        stop=stop(query, name, _WANTED[feature.kind], cell),
        schema=schema[-1] if schema else "DATABASE()",
        table=table,
        column=query.literal(name),
    )
    return query.let(name, value)


class LevelMatcher:
    """Finds the `tested` ones of a column's `levels`, in any spelling that `respelled` accepts.

    A level is found by its number if it has one of its own, else by its key if it has one of its
    own, and else by its exact text. The query gets only the steps that are asked for.
    """

    def __init__(
        self, query: Query, column: str, levels: Sequence[str], tested: Collection[str]
    ) -> None:
        self._query, self._column, self._tested = query, column, tested
        self._spellings = Spellings(levels)
        self._numbers = {level: number for number, level in self._spellings.by_number.items()}

    def among(self, levels: Sequence[str], *, or_missing: bool = False) -> list[str]:
        """Conditions of which one holds if the cell is one of these levels."""
        found: dict[Step, list[str]] = defaultdict(list)
        for level in levels:
            step, literals = self._sought(level)
            found[step] += literals
        if or_missing:
            found[self._key] += map(self._query.literal, self._spellings.gaps)
        conditions = [
            f"{step} = {literals[0]}"
            if len(literals) == 1
            else f"{step} IN ({', '.join(literals)})"
            for step, literals in found.items()
        ]
        return [*conditions, f"{self._key} IS NULL"] if or_missing else conditions

    def mapped(self, values: Mapping[str, str], otherwise: Sql) -> tuple[Sql, list[Step]]:
        """The value of the cell's level, and the steps that this reads."""
        whens: dict[Step, list[tuple[Sql, Sql]]] = defaultdict(list)
        for level, value in values.items():
            step, literals = self._sought(level)
            whens[step] += [(literal, value) for literal in literals]
        for step, own in whens.items():
            otherwise = Case(own, otherwise, step.name)
        return otherwise, list(whens)

    def _sought(self, level: str) -> tuple[Step, list[str]]:
        """The step that shows this level, and the values that it then has."""
        query, key = self._query, level_key(level)
        if level in self._numbers:
            number = self._numbers[level]
            return self._code if number.is_integer() else self._fraction, [query.number(number)]
        if self._spellings.by_key.get(key) == level:
            return self._key, [query.literal(form) for form in _key_forms(level)]
        # Between brackets, since MySQL ignores spaces at the end when it compares.
        exact = query.phrases.concat.format("'['", f"({self._text})", "']'")
        return query.let(f"{self._column}_exactly", exact), [query.literal(f"[{level}]")]

    @cached_property
    def _code(self) -> Step:
        query, parsed = self._query, self._query.phrases.parsed
        if parsed.count("{x}") > 1:  # the key's text is too long to repeat
            return query.let(f"{self._column}_code", parsed.format(x=self._key), [self._key])
        return query.let(self._column, parsed.format(x=f"LOWER({self._spaced()})"))

    @cached_property
    def _fraction(self) -> Step:
        """As `_code`, but from the cell itself if possible: a FLOAT loses digits as text."""
        query, parsed = self._query, self._query.phrases.parsed
        plain, spaced = (parsed.format(x=f"LOWER({text})") for text in (self._text, self._spaced()))
        # Bare, an ENUM of MySQL would give its position.
        number = query.double(f"COALESCE({query.column(self._column)}, NULL)")
        return query.let(f"{self._column}_number", Case([(f"{plain} IS NULL", spaced)], number))

    @cached_property
    def _text(self) -> str:
        query, cell = self._query, self._query.column(self._column)
        text = query.phrases.text.format(x=cell)
        if not any(re.search(r"\d[-:]\d\d[-:]\d", level) for level in self._tested):
            return text
        # How a date or a time turns into text depends on the database and on the session.
        fault = query.phrases.text.format(x=f"({stop(query, self._column, 'text', cell)})")
        is_text = query.phrases.is_text.format(x=cell)
        return f"CASE WHEN {is_text} THEN {text} WHEN {cell} IS NOT NULL THEN {fault} END"

    @cached_property
    def _key(self) -> Step:
        """The cell as one of `_key_forms`, if it spells a tested level.

        Databases agree on letter case only within ASCII, so other letters are replaced one by one.
        """
        query, key = self._query, self._spaced()
        if "" not in self._spellings.gaps:  # spaces alone are a level, but no text is still a gap
            key = f"CASE WHEN LENGTH({self._text}) > 0 THEN {key} END"
        after: list[Step] = []
        for k, letter in enumerate(_letters_to_fold(self._tested), start=1):
            if k % _MOST_NESTED == 0:
                after = [query.let(f"{self._column}_letters", key, after)]
                key = after[0].name
            key = f"REPLACE({key}, {query.literal(letter)}, {query.literal(letter.casefold())})"
        return query.let(self._column, f"LOWER({key})", after)

    def _spaced(self) -> str:
        """The cell with one space between its words, and none around them."""
        if template := self._query.phrases.spaced:
            return f"TRIM({template.format(x=self._text)})"
        # SQLite has no regular expressions, so each kind of space within a level costs a call.
        text, own = self._text, sorted({c for c in "".join(self._tested) if not c.isprintable()})
        for invisible in (c for c in own if c in INVISIBLE):
            text = f"REPLACE({text}, CHAR({ord(invisible)}), '')"
        around = {*_USUAL_SPACES, *filter(str.isspace, own)}
        if any(" " in level_key(level) for level in self._tested):
            within = {"\t", "\xa0", *filter(str.isspace, own)}
            around -= {*within, "_"}
            for space in sorted(within):
                text = f"REPLACE({text}, CHAR({ord(space)}), ' ')"
            for old, new in (("_", " "), (" ", " _"), ("_ ", ""), ("_", "")):  # a run becomes one
                text = f"REPLACE({text}, '{old}', '{new}')"
        return f"TRIM({text}, CHAR({','.join(str(ord(space)) for space in sorted(around))}))"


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
