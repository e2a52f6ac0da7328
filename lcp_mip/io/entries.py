"""JSON that people edit: laid out for reading, and read with errors that say where."""

import json
import sys
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import text_of
from lcp_mip.core.names import position

_WIDTH = 100
_REQUIRED: Any = object()
_NOUNS = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def json_text(value: Any, indent: str = "", key: str = "") -> str:
    """Indented JSON in which a short object or list that holds no object stands on one line.

    So does each member of a list of "lines", however long. `key` is what stands before the value.
    """
    line = _one_line(value)
    if not isinstance(value, dict | list) or not value:
        return line
    members = value.values() if isinstance(value, dict) else value
    if len(indent + key + line) < _WIDTH and not any(isinstance(m, dict) for m in members):
        return line
    inner = indent + "  "
    if isinstance(value, dict):
        pairs = ((f"{json_text(name)}: ", member) for name, member in value.items())
        lines = [own + json_text(member, inner, own) for own, member in pairs]
    else:
        lines = [_one_line(m) if key == '"lines": ' else json_text(m, inner) for m in value]
    return "\n".join([line[0], ",\n".join(inner + own for own in lines), indent + line[-1]])


def _one_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def plain_number(number: float) -> float:
    return float(number) + 0.0  # the sum drops the sign of -0


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `json.loads`, which would silently keep the last of two equal keys."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"the key {key!r} stands twice in one object; delete one")
        found[key] = value
    return found


@dataclass(frozen=True)
class Entry:
    """A value of a JSON file, and the `place` where it stands, such as `policy.then.if`."""

    value: Any
    place: str = ""

    def __contains__(self, key: str) -> bool:
        return key in self.typed(dict)

    def __getitem__(self, key: str) -> "Entry":
        return self.get(key, _REQUIRED)

    def get(self, key: str, default: Any = None) -> "Entry":
        if key not in self and default is _REQUIRED:
            raise self.error(f"the key {key!r} is missing")
        return Entry(self.value.get(key, default), f"{self.place}.{key}".removeprefix("."))

    def allow(self, keys: Collection[str]) -> None:
        """Refuses any other key, since a misspelt one would be an edit with no effect."""
        for key in self.typed(dict):
            if key not in keys:
                raise self.error(
                    f"the key {key!r} does not belong here; these do: {', '.join(keys)}"
                )

    def members(self) -> list["Entry"]:
        return [Entry(value, f"{self.place}[{k}]") for k, value in enumerate(self.typed(list))]

    def typed(self, wanted: type, optional: bool = False) -> Any:
        if not (isinstance(self.value, wanted) or (optional and self.value is None)):
            raise self._unwanted(_NOUNS[wanted])
        return self.value

    def number(self) -> float:
        if type(self.value) not in (int, float) or not abs(self.value) <= sys.float_info.max:
            raise self._unwanted("a finite number")
        return float(self.value)

    def whole(self, low: int, high: int) -> int:
        if type(self.value) not in (int, float) or self.value % 1:
            raise self._unwanted("a whole number")
        if not low <= self.value <= high:
            raise self._unwanted(f"a number from {low:,} to {high:,}")
        return int(self.value)

    def name(self) -> str:
        """Text. A number or a truth value may be typed without its quotes."""
        return text_of(self.value) if isinstance(self.value, int | float) else self.typed(str)

    def among(self, names: Sequence[str], what: str, remedy: str = "") -> str:
        """The one of the `names` that this value stands for."""
        name = self.name()
        try:
            return names[position(name, names, what)]
        except InputError as error:
            raise self.error(f"{error}{remedy}") from None

    def error(self, fault: str) -> InputError:
        return InputError(f"at {self.place}: {fault}" if self.place else fault)

    def blamed(self) -> AbstractContextManager[None]:
        """Gives an error in the block this entry's place."""
        return located(f"at {self.place}")

    def _unwanted(self, noun: str) -> InputError:
        return self.error(f"expected {noun}, got {json.dumps(self.value, ensure_ascii=False)[:60]}")
