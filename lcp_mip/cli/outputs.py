"""What a command puts out: its answer, its files and its exit status."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import INFEASIBLE, INTERRUPTED, NO_TEAM_IN_TIME
from lcp_mip.core.errors import InputError
from lcp_mip.core.plain import plain
from lcp_mip.io.atomic import require_writable

Files = Mapping[str, tuple[Path | None, Callable[[Path], object]]]


def check_paths(paths: Iterable[Any], inputs: Iterable[Any]) -> None:
    """Fails before a long run if a file cannot be written, or would replace one of the run's."""
    taken = {Path(path).expanduser().resolve(): "an input" for path in inputs}
    for path in paths:
        target = require_writable(path)
        for other, role in taken.items():
            if other in target.parents:  # a Parquet table can be a folder
                raise InputError(f"cannot write {path}: it is inside {role}; choose another folder")
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise InputError(f"cannot write {path}: it is also {role}; choose another name")
        taken[target] = "another output"


def deliver(as_json: bool, found: Any, files: Files, text: str | None = None) -> None:
    """Prints what was `found`, and saves each of the `files` that was given a path."""
    try:
        emit(as_json, found.to_dict(), text or found)
    finally:  # a reader that has gone, such as `head`, must not cost the files
        for what, (path, save) in files.items():
            if path:
                save(path)
                say(f"Saved the {what} to {path}")


def emit(as_json: bool, values: Mapping[str, Any], text: object) -> None:
    """Prints the command's answer: `values` as one JSON object, or else `str(text)`."""
    if as_json:
        answer = json.dumps(plain(values), indent=2, allow_nan=False)
    else:  # a console that lacks one of the user's letters must not cost them the answer
        encoding = sys.stdout.encoding or "utf-8"
        answer = str(text).encode(encoding, "backslashreplace").decode(encoding)
    write(answer)


def write(answer: str | bytes) -> None:
    try:
        click.echo(answer)
    except OSError as error:
        error.filename = "standard output"
        raise


def say(message: str) -> None:
    """A remark that is no part of the answer."""
    click.echo(message, err=True)


def exit_for(*statuses: str, answered: object) -> None:
    """Ends the command with its exit status, unless that is 0."""
    if "interrupted" in statuses:
        sys.exit(INTERRUPTED)
    if not answered:
        sys.exit(INFEASIBLE if "infeasible" in statuses else NO_TEAM_IN_TIME)
