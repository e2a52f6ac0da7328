"""Results as plain JSON values."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


def plain(value: Any) -> Any:
    """The value in JSON's own types; JSON has no NaN or infinity, so those become null."""
    if is_dataclass(value) and not isinstance(value, Mapping):
        own = getattr(value, "to_dict", None)
        return own() if own else plain_fields(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def plain_fields(record: Any, *derived: str) -> dict[str, Any]:
    """A dataclass's fields and its `derived` properties, less the fields that `repr` leaves out."""
    names = [entry.name for entry in fields(record) if entry.repr]
    return {name: plain(getattr(record, name)) for name in (*names, *derived)}
