"""The `lcp-mip` command. Each subcommand is a module that loads only when it is called."""

import atexit
import errno
import gc
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from lcp_mip import __version__
from lcp_mip.core.errors import InputError

BAD_INPUT, INFEASIBLE, NO_TEAM_IN_TIME, INTERRUPTED = 2, 3, 4, 130
_COMMANDS = {
    "fit": "From a log to a team, with what it will gain. Start here.",
    "score": "Turn a log into an instance: a score for each case and action.",
    "solve": "Find the optimal team for an instance, and prove it.",
    "predict": "Apply a saved team to a table of cases.",
    "evaluate": "Value a saved team on a later log, a pilot or an instance.",
    "frontier": "Find the best team at each value of a limit, such as the deferral budget.",
    "compare": "Put exact, gradient and baseline methods side by side.",
    "export": "Write the flow MIP as an LP or MPS file.",
    "sql": "Write a saved team as SQL.",
    "reproduce": "Run the paper's experiments.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"{__name__}.{name}").command if name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda text, *_: click.echo(f"Warning: {text}", err=True)
                return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        except InputError as error:
            cause = str(error)
        except MemoryError:
            cause = "out of memory; use fewer cases or features, or fewer bins with --max-bins"
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly when the reader has gone
                raise
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        click.echo(f"Error: {cause}", err=True)
        sys.exit(BAD_INPUT)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def main() -> None:
    """From a log of human decisions to a provably optimal human-AI team: a router that says who
    decides each case, and a policy that says what the AI does.

    \b
    Example:
      lcp-mip fit log.csv --action treatment --reward outcome -o team.json
      lcp-mip predict team.json new_cases.csv -o decisions.csv

    \b
    Exit status:
        0  there is an answer
        2  the input or an option is at fault
        3  no team can meet the constraints
        4  the time limit came before a team that meets them
      130  Ctrl-C
    """
    # Python has None for a stream that the caller closed, and libraries write to it unchecked.
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:
            setattr(sys, stream, Path(os.devnull).open("w"))  # noqa: SIM115
    # Otherwise the collector combs through the loaded libraries at every turn and again at exit,
    # for a quarter of a small solve's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
