"""How an option is declared: once, as a field of a dataclass, for the API and the commands.

An option's type is a Click type. It reads the command line's text and checks Python's values.
"""

import csv
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

import click

from lcp_mip.core.errors import InputError
from lcp_mip.core.limits import MAX_MAGNITUDE
from lcp_mip.core.names import position

EVERYONE = "*"  # in pairs of names and numbers, the key for the names that are not given


class Group(StrEnum):
    """The headings of `--help`, in their order."""

    LOG = "The log"
    OUTPUT = "Output"
    RULES = "Rules"
    LIMITS = "Costs and limits"
    COLUMNS = "More columns"
    VALIDATION = "Validation"
    MODELS = "Models"
    RUN = "Solver and run"
    READING = "Reading tables"


def option(default: Any, type: click.ParamType, metavar: str, group: Group, help: str) -> Any:
    """A field that is also a command-line option."""
    declared = {"type": type, "metavar": metavar, "group": group, "help": help}
    return field(default=default, metadata=declared)


def python_option(default: Any, help: str) -> Any:
    """A field whose value cannot be typed on a command line."""
    return field(default=default, metadata={"help": help})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def no_effect(name: str, where: str) -> InputError:
    """The refusal of an option that would otherwise be passed over in silence."""
    return InputError(f"{name} has no effect {where}")


def checked(name: str, value: Any, type: click.ParamType) -> Any:
    """The value of the option `name`, converted to its type."""
    try:
        return type.convert(value, None, None)
    except click.BadParameter as error:
        raise InputError(f"{flag(name)}: {error.message.rstrip('.')}") from None


@dataclass(frozen=True, kw_only=True)
class Options:
    """A set of options, each converted and checked on construction."""

    def __post_init__(self) -> None:
        for entry in self.declared():
            value = getattr(self, entry.name)
            if value is not entry.default:
                value = checked(entry.name, value, entry.metadata["type"])
                object.__setattr__(self, entry.name, value)

    @classmethod
    def declared(cls) -> "list[Field[Any]]":
        """The fields that are also command-line options."""
        return [entry for entry in fields(cls) if "type" in entry.metadata]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """The options that a user gave. An unknown name is bad input, and so is an idle option."""
        names = [entry.name for entry in fields(cls)]
        options = cls(**{names[position(key, names, "option")]: keywords[key] for key in keywords})
        options.require_effect()
        return options

    def require_effect(self) -> None:
        """Refuses the options that the others leave with nothing to do."""

    def refuse(self, *names: str, where: str) -> None:
        """Raises if one of these options is off its default, since it has no effect `where`."""
        for entry in fields(self):
            if entry.name in names and getattr(self, entry.name) != entry.default:
                raise no_effect(flag(entry.name) if "type" in entry.metadata else entry.name, where)


class Number(click.ParamType):
    """A finite number in a range. Click's own ranges let NaN pass, and round 2.5 down to 2."""

    name = "number"
    _parse: click.ParamType = click.FLOAT

    def __init__(self, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE) -> None:
        self._low, self._high = low, high

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        number = self._parse.convert(str(value), param, ctx)
        if not abs(number) <= MAX_MAGNITUDE:
            self.fail(f"{value} is not a finite number, or is too large (beyond {MAX_MAGNITUDE:g})")
        if self._high == MAX_MAGNITUDE and number < self._low:
            self.fail(f"{value} is not a {self.name} of at least {self._low:g}")
        if not self._low <= number <= self._high:
            self.fail(f"{value} is not a {self.name} from {self._low:g} to {self._high:g}")
        return number


class Count(Number):
    name = "whole number"
    _parse = click.INT


class Choice(click.Choice):
    def __init__(self, *choices: str) -> None:
        super().__init__(choices, case_sensitive=False)


class Either(click.ParamType):
    """The first of two types that takes the value. `wanted` describes both."""

    def __init__(self, first: click.ParamType, second: click.ParamType, wanted: str) -> None:
        self.name, self._types = wanted, (first, second)

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        for type in self._types:
            try:
                return type.convert(value, param, ctx)
            except click.BadParameter:
                continue
        raise click.BadParameter(f"{value!r} is not {self.name}")


class Repeatable(click.ParamType):
    """A type whose option may be given several times. It gets them all, as one `Repeats`."""


class Repeats(tuple[str, ...]):
    """The texts of a repeated command-line option."""


class Names(Repeatable):
    """Names of columns. On the command line commas part them, and double quotes protect a comma."""

    name = "names"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if not isinstance(value, Repeats):
            return value
        rows = csv.reader([text.replace("\n", " ") for text in value], skipinitialspace=True)
        return [name.strip() for row in rows for name in row if name.strip()]


class Pairs(Repeatable):
    """A value for each of some names: `NAME=X` on the command line, a mapping in Python.

    With `bare`, a value without a name is for everyone who is not named.
    """

    name = "pairs"

    def __init__(self, values: click.ParamType, *, bare: bool = False) -> None:
        self._values, self._bare = values, bare

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if isinstance(value, Repeats):
            pairs = self._parsed(value)
            value = pairs[EVERYONE] if self._bare and list(pairs) == [EVERYONE] else pairs
        if isinstance(value, Mapping):
            return {name: self._values.convert(value[name], param, ctx) for name in value}
        if not self._bare:
            self.fail(f"{value!r} is not a mapping from names to values")
        return self._values.convert(value, param, ctx)

    def _parsed(self, texts: Repeats) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for text in texts:
            name, _, value = text.rpartition("=")
            if not name and not self._bare:
                self.fail(f"{text!r} is not of the form NAME=VALUE")
            if (name or EVERYONE) in pairs:
                self.fail(f"{name or 'the number for everyone'} is given twice")
            pairs[name or EVERYONE] = value
        return pairs


SHARE = Number(0, 1)
FLAG = click.BOOL
ANY = click.UNPROCESSED  # text on the command line; Python may pass an object
