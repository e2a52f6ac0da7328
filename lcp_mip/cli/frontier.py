"""`lcp-mip frontier`."""

import sys
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import INFEASIBLE, INTERRUPTED, NO_TEAM_IN_TIME, arguments, outputs
from lcp_mip.core.options import SolveOptions
from lcp_mip.io.endings import table_format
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
@arguments.output_option("TABLE", "Save the figures: .csv, .tsv (or .gz), .parquet or .xlsx.")
@arguments.options_of(SolveOptions, "options")
@arguments.options_of(ScoreOptions, "scoring", without=("seed", "allowed"))
@arguments.json_option
@arguments.table_options
def command(
    source: Path,
    vary: str,
    budgets: list[float] | None,
    no_heldout: bool,
    plot: Path | None,
    output: Path | None,
    options: dict[str, Any],
    scoring: dict[str, Any],
    as_json: bool,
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
    SolveOptions.of(options)  # a bad option fails before a large file is read
    outputs.check_paths([plot, output, options.get("checkpoint")], [source, scoring.get("payoff")])

    from lcp_mip.io.tables import write_table
    from lcp_mip.report.progress import progress_display
    from lcp_mip.validation.frontier import frontier

    if output:
        table_format(output)
    outputs.check_plot(plot)
    with progress_display() as progress:
        keywords = {**options, **scoring, "progress": progress}
        found = frontier(source, vary=vary, budgets=budgets, heldout=not no_heldout, **keywords)
    solved = any(point.result.team for point in found.points)
    try:
        outputs.emit(as_json, found.to_dict(), found)
    finally:  # a reader that has gone, such as `head`, must not cost the files
        if output and solved:
            write_table(found.to_table(), output)
            outputs.say(f"Saved the figures to {output}")
        if solved:
            outputs.save_plot(found, plot)
    if found.status == "interrupted":
        sys.exit(INTERRUPTED)
    if not solved:
        sys.exit(INFEASIBLE if found.status == "infeasible" else NO_TEAM_IN_TIME)
