"""`lcp-mip compare`."""

import sys
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import INTERRUPTED, NO_TEAM_IN_TIME, arguments, outputs
from lcp_mip.core.options import SolveOptions
from lcp_mip.scoring.options import ScoreOptions


@arguments.command(
    "--action --reward --good --exclude --team --decisions --plot --json --policy --router "
    "--cost --no-heldout"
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
@arguments.options_of(SolveOptions, "options", without=("checkpoint",))
@arguments.options_of(ScoreOptions, "scoring", without=("seed", "allowed", "estimator"))
@arguments.json_option
@arguments.table_options
def command(
    source: Path,
    teams: tuple[Path, ...],
    decisions: tuple[Path, ...],
    no_heldout: bool,
    plot: Path | None,
    options: dict[str, Any],
    scoring: dict[str, Any],
    as_json: bool,
) -> None:
    """Put the exact team beside the gradient team and the paper's baselines.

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
    SolveOptions.of(options)  # a bad option fails before a large file is read
    outputs.check_paths([plot], [source, *teams, *decisions, scoring.get("payoff")])

    from lcp_mip.report.progress import progress_display
    from lcp_mip.validation.comparison import compare

    outputs.check_plot(plot)
    with progress_display() as progress:
        keywords = {**options, **scoring, "progress": progress, "heldout": not no_heldout}
        comparison = compare(source, teams=teams, decisions=decisions, **keywords)
    try:
        outputs.emit(as_json, comparison.to_dict(), comparison)
    finally:  # a reader that has gone, such as `head`, must not cost the plot
        if comparison.methods:
            outputs.save_plot(comparison, plot)
    if comparison.status == "interrupted":
        sys.exit(INTERRUPTED)
    if comparison.exact is None:
        sys.exit(NO_TEAM_IN_TIME)
    outputs.exit_for(comparison.exact)
