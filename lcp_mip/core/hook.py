"""The one way up the layers: a result's methods that print, draw or save it."""

from pkgutil import resolve_name
from typing import Any


def late_bound(name: str) -> Any:
    """The function `module:name` of this package, imported when it is first needed.

    Results know nothing of pages and files, yet `print(result)` and `team.save(path)` must work.
    """
    return resolve_name(f"lcp_mip.{name}")
