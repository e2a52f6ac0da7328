"""What a user can say about a table that does not speak for itself."""

import re
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from lcp_mip.core.declaration import ANY, Choice, Group, Names, Options, option
from lcp_mip.core.errors import InputError

_option = partial(option, group=Group.READING)


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    text: Sequence[str] = _option(
        (), Names(), "A,B", help="Columns to read as text, though they hold numbers or times."
    )
    decimal: str | None = _option(
        None, Choice("point", "comma"), "point|comma", help="The decimal mark, as in 1,234."
    )
    dates: str | None = _option(
        None, Choice("dmy", "mdy"), "dmy|mdy", help="The order of dates, as in 01/02/2024."
    )
    encoding: str | None = _option(
        None, ANY, "NAME", help="The encoding of a file's text, if letters look wrong."
    )
    separator: str | None = _option(None, ANY, "MARK", help="A CSV file's separator, if misjudged.")
    sheet: str | None = _option(None, ANY, "NAME", help="The sheet of a workbook to read.")

    def __post_init__(self) -> None:
        super().__post_init__()
        text = [self.text] if isinstance(self.text, str) else self.text
        object.__setattr__(self, "text", tuple(text))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.separator):
            raise InputError(f"--separator is one character, or tab; got {self.separator!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(f"unknown --encoding {self.encoding!r}; one is cp1251") from None


# The options hold for every table that is read under them, however deep the call.
CURRENT_READING = ContextVar("reading", default=Reading())  # noqa: B039 - it is frozen
