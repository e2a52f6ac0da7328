"""What a user can say about a table that does not speak for itself."""

import re
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from lcp_mip.core.errors import InputError
from lcp_mip.core.options import option, require_choice


@dataclass(frozen=True, kw_only=True)
class Reading:
    text: Sequence[str] = option((), "A,B", "Columns to read as text, though they hold numbers.")
    decimal: str | None = option(None, "point|comma", "The decimal mark, where 1,234 is unclear.")
    dates: str | None = option(None, "dmy|mdy", "The order of dates, where 01/02/2024 is unclear.")
    encoding: str | None = option(
        None, "NAME", "A CSV file's encoding, if not UTF-8, UTF-16 or Windows-1252."
    )
    separator: str | None = option(None, "MARK", "A CSV file's separator, if it is misjudged.")
    sheet: str | None = option(None, "NAME", "The sheet of an xlsx file to read.")

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, "point", "comma")
        if self.dates is not None:
            require_choice("dates", self.dates, "dmy", "mdy")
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
