"""The arguments that commands share, and options made from dataclasses."""

import dataclasses
import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli.outputs import check_paths
from lcp_mip.core.declaration import (
    FLAG,
    Group,
    Options,
    Repeatable,
    Repeats,
    checked,
    flag,
)
from lcp_mip.core.errors import InputError
from lcp_mip.io.endings import plot_format, refuse_table_name, table_format
from lcp_mip.io.reading import Reading

Command = Callable[..., Any]
FILE = click.Path(path_type=Path, readable=False)  # the readers and `check_paths` name faults
TABLE = click.Path(path_type=Path, readable=False)  # a file that the table options apply to


class Written(click.Path):
    """A file that a command writes. `check` refuses a name that does not suit its contents."""

    def __init__(self, check: Callable[[Path], object] = lambda _: None) -> None:
        super().__init__(path_type=Path, readable=False)
        self.check = check


NEW_TABLE = Written(table_format)


def no_table(ending: str) -> Written:
    return Written(functools.partial(refuse_table_name, ending=ending))


class GroupedOption(click.Option):
    """An option with a heading in `--help`."""

    def __init__(self, *names: Any, group: Group, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.group = group


class GroupedCommand(click.Command):
    """Lists its options under their headings. Those without one come with the output's.

    If some flags are `common`, `--help` lists only those, and `--help-all` every one.
    """

    def __init__(self, *arguments: Any, common: Collection[str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.common = common
        if common:
            _help_all_option(self)

    def invoke(self, ctx: click.Context) -> Any:
        """A file that cannot be written fails before the run."""
        kinds = [each.type for each in self.params if isinstance(each.type, Written)]
        check_paths(_paths(*kinds, named="checkpoint"), _paths(FILE, TABLE, named="payoff"))
        for kind in kinds:
            for path in _paths(kind):
                kind.check(path)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        brief = self.common and not ctx.meta.get("help_all")
        shown = [each for each in options if not brief or each.opts[-1] in self.common]
        for group in Group:
            members = [each for each in shown if getattr(each, "group", Group.OUTPUT) == group]
            if rows := [record for each in members if (record := each.get_help_record(ctx))]:
                with formatter.section(group):
                    formatter.write_dl(rows)
        if brief:
            formatter.write_paragraph()
            formatter.write_text(f"To see every option: {ctx.command_path} --help-all")


def command(common: str = "") -> Callable[[Command], click.Command]:
    """A command whose help would not fit a screen names the flags that most people need."""
    return click.command(cls=GroupedCommand, common=common.split())


def _show_all(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        context.meta["help_all"] = True
        click.echo(context.get_help())
        context.exit()


_help_all_option = click.help_option("--help-all", callback=_show_all, help="Show every option.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
plot_option = click.option(
    "--plot", type=Written(plot_format), metavar="FILE", help="Save a plot: .png, .svg or .pdf."
)
report_option = click.option(
    "--report", type=no_table(".html"), metavar="FILE.html", help="Write a page for readers."
)
no_heldout_option = click.option(
    "--no-heldout",
    "heldout",
    cls=GroupedOption,
    group=Group.VALIDATION,
    is_flag=True,
    callback=lambda _, __, given: not given,
    help="Skip the held-out values, which take longest.",
)


output_option = functools.partial(click.option, "-o", "--output")
team_option = output_option(
    type=no_table(".json"),
    metavar="TEAM",
    help="Save the team as JSON, for `predict` and `evaluate`.",
)


def save_alternatives_option(command: Command) -> Command:
    """Adds the option, which implies --alternatives. It stands below `options_of`."""

    @functools.wraps(command)
    def with_folder(folder: Path | None, **arguments: Any) -> Any:
        if folder:
            place = folder.expanduser()
            if place.exists() and not place.is_dir():
                raise InputError(f"cannot write into {folder}: it is not a folder")
            check_paths([folder / "without-.json" if place.exists() else folder], _paths(TABLE))
            arguments["alternatives"] = True
        return command(folder=folder, **arguments)

    return click.option(
        "--save-alternatives",
        "folder",
        type=click.Path(path_type=Path, readable=False),
        metavar="FOLDER",
        help="Find the alternatives, and save each there as without-COL.json.",
    )(with_folder)


def options_of(
    *declarations: type[Options], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Adds the declared options. The command gets those that were given, as keywords.

    Those of the last declaration are checked together, before a large file is read.
    """
    declared = {entry.name: entry for each in declarations for entry in each.declared()}
    entries = [entry for entry in declared.values() if entry.name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**arguments: Any) -> Any:
            for entry in entries:
                value = arguments.pop(entry.name)
                if value not in (None, ()):
                    value = Repeats(value) if isinstance(value, tuple) else value
                    arguments[entry.name] = checked(entry.name, value, entry.metadata["type"])
            last = declarations[-1]
            last.of({e.name: arguments[e.name] for e in last.declared() if e.name in arguments})
            return command(**arguments)

        for entry in reversed(entries):
            _option(entry)(gathered)
        return gathered

    return decorate


def table_options(command: Command) -> Command:
    """Adds the options that settle how the command's tables are read."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> Any:
        reading = {e.name: arguments.pop(e.name) for e in Reading.declared() if e.name in arguments}
        if not reading:  # a bad option of another kind then fails before pandas is loaded
            return command(**arguments)
        from lcp_mip.io.table_options import reading_with

        with reading_with(reading, _paths(TABLE, named="payoff")):
            return command(**arguments)

    return options_of(Reading)(with_reading)


def _paths(*types: click.ParamType, named: str = "") -> list[Path]:
    """The running command's files of these types, and that of the option so `named`."""
    context, paths = click.get_current_context(), list[Any]()
    for parameter in context.command.params:
        if parameter.type in types or parameter.name == named:
            given = context.params[str(parameter.name)]
            paths += given if isinstance(given, tuple) else [given]
    return [path for path in paths if path]


def _option(entry: "dataclasses.Field[Any]") -> Callable[[Command], Command]:
    declared, default = entry.metadata, entry.default
    help = declared["help"]
    settings: dict[str, Any] = {"metavar": declared["metavar"]}
    if declared["type"] is FLAG:
        settings = {"is_flag": True, "default": None}
    elif isinstance(declared["type"], Repeatable):
        settings["multiple"] = True
        if "=" in declared["metavar"]:
            help += " Repeatable."
    if type(default) in (int, float, str):
        help += f" Default: {default:g}." if isinstance(default, float) else f" Default: {default}."
    return click.option(
        flag(entry.name),
        entry.name,
        cls=GroupedOption,
        group=declared["group"],
        help=help,
        **settings,
    )
