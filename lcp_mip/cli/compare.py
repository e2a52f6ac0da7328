"""`lcp-mip compare`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.options import CompareOptions
from lcp_mip.scoring.options import ScoreOptions


@arguments.command(
    "--action --reward --good --exclude --team --decisions --plot --json --policy --router "
    "--cost --ridge --no-heldout"
)
@click.argument("source", metavar="INSTANCE|LOG", type=arguments.TABLE)
@click.option(
    "--team", "teams", type=arguments.FILE, multiple=True, help="Also value this team. Repeatable."
)
@click.option(
    "--decisions",
    type=arguments.TABLE,
    multiple=True,
    help="Also value this table, with an `action` and perhaps a `route` per case. Repeatable.",
)
@arguments.no_heldout_option
@arguments.plot_option
@arguments.options_of(ScoreOptions, CompareOptions, without=("checkpoint", "estimator"))
@arguments.json_option
@arguments.table_options
def command(source: Path, plot: Path | None, as_json: bool, **options: Any) -> None:
    """Put the exact team beside the scorecard and gradient teams and the paper's baselines.

    Every method is trained on the same cases and valued on the same held-out folds. A LOG needs
    --action and --reward, and takes the other options of `score`. An INSTANCE takes only --folds
    of those, and allows four methods fewer. --team and --decisions show how far a rule from
    elsewhere is from the proved optimum.

    \b
    Examples:
      lcp-mip compare log.csv --action treatment --reward outcome --plot methods.png
      lcp-mip compare instance.csv --policy linear:2 --router linear:1
      lcp-mip compare instance.csv --decisions other_tool.csv --no-heldout
    """
    from lcp_mip.report.progress import progress_display
    from lcp_mip.validation.comparison import compare

    with progress_display() as progress:
        found = compare(source, **options, progress=progress)
    outputs.deliver(as_json, found, {"plot": (plot, found.plot)} if found.methods else {})
    exact = found.exact
    outputs.exit_for(found.status, exact.status if exact else "", answered=exact and exact.team)
