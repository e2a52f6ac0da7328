"""`lcp-mip frontier`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.options import SolveOptions
from lcp_mip.scoring.options import ScoreOptions


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers such as 0,0.25,1") from None


@arguments.command(
    "--action --reward --good --exclude --vary --budgets --plot --output --json --policy "
    "--router --no-heldout"
)
@click.argument("source", metavar="INSTANCE|LOG", type=arguments.TABLE)
@click.option(
    "--vary",
    default="max-deferral",
    metavar="WHAT",
    help="What varies: max-deferral, max-share:ACTION or hidden. Default: max-deferral.",
)
@click.option(
    "--budgets",
    metavar="F,F",
    callback=_numbers,
    help="The values that it takes. Default: 0,0.1,...,1; for hidden, 1,1.25,1.5,2,3,5.",
)
@arguments.no_heldout_option
@arguments.plot_option
@arguments.output_option(
    type=arguments.NEW_TABLE,
    metavar="TABLE",
    help="Save the figures: .csv, .tsv (or .gz), .parquet or .xlsx.",
)
@arguments.options_of(ScoreOptions, SolveOptions)
@arguments.json_option
@arguments.table_options
def command(
    source: Path, plot: Path | None, output: Path | None, as_json: bool, **options: Any
) -> None:
    """Find the best team at each value of a limit: how many reviewers are needed?

    Prints each budget's in-sample optimum beside its held-out value, and the held-out gain.
    A LOG needs --action and --reward, and takes the other options of `score`.
    An INSTANCE takes only --folds of those, and its held-out values are approximate.

    \b
    Examples:
      lcp-mip frontier log.csv --action treatment --reward outcome --plot frontier.png
      lcp-mip frontier instance.csv --budgets 0,0.05,0.1,0.2 --cost 0.01 --no-heldout
      lcp-mip frontier log.csv --action treatment --reward outcome --vary max-share:treat
    """
    from lcp_mip.io.tables import write_table
    from lcp_mip.report.progress import progress_display
    from lcp_mip.validation.frontier import frontier

    with progress_display() as progress:
        found = frontier(source, **options, progress=progress)
    solved = any(point.result.team for point in found.points)
    files: outputs.Files = {
        "figures": (output, lambda path: write_table(found.to_table(), path)),
        "plot": (plot, found.plot),
    }
    outputs.deliver(as_json, found, files if solved else {})
    outputs.exit_for(found.status, answered=solved)
