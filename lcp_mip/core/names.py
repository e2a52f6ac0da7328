"""Names in messages: matching those that users type to their data's, listing and counting."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import SupportsInt

from lcp_mip.core.errors import InputError

_LISTED = 12


def name_key(name: str) -> str:
    """The name without differences of letter case, of spacing, and of how accents are stored."""
    return unicodedata.normalize("NFC", " ".join(name.replace("_", " ").split()).casefold())


def listing(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:_LISTED]))
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED:,} more"


def counted(count: SupportsInt, one: str, many: str | None = None) -> str:
    """The count and its noun, as in "1 case" and "1,200 cases"."""
    return f"{int(count):,} {one if int(count) == 1 else many or one + 's'}"


def position(name: str, names: Sequence[str], what: str) -> int:
    """Where `name` stands in `names`: an exact match, else the only match after `name_key`."""
    if name in names:
        return list(names).index(name)
    alike = [k for k, other in enumerate(names) if name_key(other) == name_key(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"{what} {name!r} could be {listing([names[k] for k in alike])}")
    close = get_close_matches(name, names, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    raise InputError(f"no {what} {name!r}; {hint}there are: {listing(names) or 'none'}")
