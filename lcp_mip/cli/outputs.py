"""What a command puts out: its answer, its files and its exit status."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lcp_mip.cli import INFEASIBLE, INTERRUPTED, NO_TEAM_IN_TIME
from lcp_mip.core.errors import InputError
from lcp_mip.core.names import name_key
from lcp_mip.core.plain import plain
from lcp_mip.io.atomic import require_writable

if TYPE_CHECKING:  # `--help` loads this module, and these load pandas
    from lcp_mip.core.result import Result
    from lcp_mip.core.team import Team

Files = Mapping[str, tuple[Path | None, Callable[[Path], object]]]
_NAME = 50  # letters of a column in a file's name, which may have 255 bytes


def team_files(result: "Result", path: Path | None, folder: Path | None) -> Files:
    """The team at `path`, and each alternative in the `folder`, under a safe name."""

    def save_in_folder(team: "Team", path: Path) -> None:
        path.expanduser().parent.mkdir(exist_ok=True)
        team.save(path)

    files, taken = dict[str, Any](), set[str]()
    if result.team:
        files["team"] = path, result.team.save
    for column, found in (result.alternatives or {}).items():
        if folder and found.team:
            stem = "without-" + re.sub(r"[^\w.-]", "_", column)[:_NAME]
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            name = next(name for name in names if name_key(name) not in taken)
            taken.add(name_key(name))
            save = partial(save_in_folder, found.team)
            files[f"team without {column!r}"] = folder / f"{name}.json", save
    return files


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
