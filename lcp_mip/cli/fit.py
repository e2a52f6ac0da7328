"""`lcp-mip fit`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.declaration import no_effect
from lcp_mip.fitting.options import FitOptions
from lcp_mip.scoring.options import ScoreOptions


@arguments.command(
    "--action --reward --good --minimize --exclude --human --label --output --report --json "
    "--policy --router --max-deferral --cost --alternatives"
)
@click.argument("log", metavar="LOG|INSTANCE", type=arguments.TABLE)
@arguments.options_of(ScoreOptions, FitOptions)
@arguments.team_option
@arguments.save_alternatives_option
@arguments.report_option
@click.option("--verbose", is_flag=True, help="Print everything, not just a screenful.")
@arguments.json_option
@arguments.table_options
def command(
    log: Path,
    output: Path | None,
    folder: Path | None,
    report: Path | None,
    verbose: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a team for the decisions in LOG, and say what that team is worth on new cases.

    LOG is a table with a row per past case: what was known, the action taken and the outcome.
    Every other column is used, so --exclude those recorded after the decision. An INSTANCE holds
    scores of your own. Ctrl-C keeps the team so far.

    \b
    Examples:
      lcp-mip fit log.csv --action treatment --reward died --good No -o team.json
      lcp-mip fit log.csv --action offer --reward profit --max-deferral 0.3
      lcp-mip fit log.csv --action answer --label truth --report fit.html
    """
    if verbose and as_json:
        raise no_effect("--verbose", "with --json, which holds everything")

    from lcp_mip.fitting.fit import fit
    from lcp_mip.report.fits import fit_text
    from lcp_mip.report.progress import progress_display

    with progress_display() as progress:
        found = fit(log, **options, progress=progress)
    files = outputs.team_files(found.result, output, folder)
    if found.team:
        files = {**files, "report": (report, found.save_report)}
    outputs.deliver(as_json, found, files, fit_text(found, verbose))
    outputs.exit_for(found.result.status, answered=found.team)
