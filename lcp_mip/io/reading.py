"""What a user can say about a table that does not speak for itself."""

import re
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from lcp_mip.core.declaration import (
    ANY,
    Choice,
    Group,
    Names,
    Options,
    option,
)
from lcp_mip.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    text: Sequence[str] = option(
        (), Names(), "A,B", Group.READING, "Columns to read as text, though they hold numbers."
    )
    decimal: str | None = option(
        None,
        Choice("point", "comma"),
        "point|comma",
        Group.READING,
        "The decimal mark, where 1,234 is unclear.",
    )
    dates: str | None = option(
        None,
        Choice("dmy", "mdy"),
        "dmy|mdy",
        Group.READING,
        "The order of dates, where 01/02/2024 is unclear.",
    )
    encoding: str | None = option(
        None,
        ANY,
        "NAME",
        Group.READING,
        "A CSV file's encoding, if not UTF-8, UTF-16 or Windows-1252.",
    )
    separator: str | None = option(
        None, ANY, "MARK", Group.READING, "A CSV file's separator, if it is misjudged."
    )
    sheet: str | None = option(
        None, ANY, "NAME", Group.READING, "The sheet of an xlsx file to read."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.separator):
            raise InputError(f"--separator is one character, or tab; got {self.separator!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(f"unknown --encoding {self.encoding!r}; one is cp1251") from None


# A command's table options hold for every table that it reads, however deep the call.
COMMAND_READING: ContextVar[Reading | None] = ContextVar("reading", default=None)
