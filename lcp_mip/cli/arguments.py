"""The arguments that commands share, and options made from dataclasses."""

import csv
import dataclasses
import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from lcp_mip.core.options import flag
from lcp_mip.io.reading import COMMAND_READING, Reading

Command = Callable[..., Any]
FILE = click.Path(path_type=Path, readable=False)  # the readers and `check_paths` name faults
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
plot_option = click.option(
    "--plot", type=FILE, metavar="FILE", help="Save a plot: .png, .svg or .pdf."
)
no_heldout_option = click.option(
    "--no-heldout", is_flag=True, help="Skip the held-out values, which take longest."
)


def output_option(metavar: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=FILE, metavar=metavar, help=help, required=required)


team_option = output_option("TEAM", "Save the team as JSON, for `predict` and `evaluate`.")


def options_of(
    declared: type, into: str, *, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Adds an option for each field that `options.option` declares in a dataclass.

    The command gets one argument, named `into`: a dict of the options that the user gave. Beyond
    the syntax in `options.option`, a boolean default makes a flag, `A,B` a list that may be
    repeated, and `dataclasses.MISSING` a required option.
    """
    entries = [e for e in dataclasses.fields(declared) if e.metadata and e.name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**arguments: Any) -> Any:
            given = {entry.name: arguments.pop(entry.name) for entry in entries}
            return command(**arguments, **{into: {k: v for k, v in given.items() if v is not None}})

        for entry in reversed(entries):
            _option(entry)(gathered)
        return gathered

    return decorate


def table_options(command: Command) -> Command:
    """Adds the options that settle how the command's tables are read."""

    @functools.wraps(command)
    def with_reading(reading: dict[str, Any], **arguments: Any) -> Any:
        token = COMMAND_READING.set(Reading(**reading))
        try:
            return command(**arguments)
        finally:
            COMMAND_READING.reset(token)

    return options_of(Reading, "reading")(with_reading)


def _option(entry: "dataclasses.Field[Any]") -> Callable[[Command], Command]:
    metavar, help, default = entry.metadata["metavar"], entry.metadata["help"], entry.default
    settings: dict[str, Any] = {"metavar": metavar}
    if isinstance(default, bool):
        settings = {"is_flag": True, "default": None}
    elif "=" in metavar:
        settings |= {"multiple": True, "callback": _pairs}
        help += " Repeatable."
    elif "," in metavar:
        settings |= {"multiple": True, "callback": _names}
    elif "|" in metavar and metavar.islower():
        settings["type"] = click.Choice(metavar.split("|"), case_sensitive=False)
    elif metavar in ("N", "K", "F", "X", "S"):
        settings["type"] = int if metavar in ("N", "K") else float
    if default is dataclasses.MISSING:
        settings["required"] = True
    elif type(default) in (int, float, str) and "Default" not in help:
        help += f" Default: {default:g}." if isinstance(default, float) else f" Default: {default}."
    return click.option(flag(entry.name), entry.name, help=help, **settings)


def _names(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    """Names between commas; one that holds a comma goes in double quotes."""
    rows = csv.reader([text.replace("\n", " ") for text in given], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()] if given else None


def _pairs(__: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    pairs: dict[str, float] = {}
    for text in given:
        name, _, number = text.rpartition("=")
        if not name and not str(option.metavar).startswith("["):
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}")
        if name in pairs:
            raise click.BadParameter(f"{name or 'the number for everyone'} is given twice")
        try:
            pairs[name] = float(number)
        except ValueError:
            raise click.BadParameter(f"{number!r} is not a number") from None
    if "" not in pairs:
        return pairs or None
    if len(pairs) == 1:
        return pairs[""]
    from lcp_mip.core.value import EVERY_HUMAN

    return {name or EVERY_HUMAN: number for name, number in pairs.items()}
