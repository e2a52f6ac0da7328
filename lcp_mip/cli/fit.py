"""`lcp-mip fit`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.declaration import no_effect
from lcp_mip.fitting.options import FitOptions
from lcp_mip.io.endings import refuse_table_name
from lcp_mip.scoring.options import ScoreOptions


@arguments.command(
    "--action --reward --good --minimize --exclude --human --label --output --report --json "
    "--policy --router --max-deferral --cost"
)
@click.argument("log", metavar="LOG|INSTANCE", type=arguments.TABLE)
@arguments.options_of(ScoreOptions, "scoring")
@arguments.options_of(FitOptions, "solving", without=["seed", "allowed"])
@arguments.team_option
@click.option(
    "--report", type=arguments.FILE, metavar="FILE.html", help="Write a page for readers."
)
@click.option("--verbose", is_flag=True, help="Print everything, not just a screenful.")
@arguments.json_option
@arguments.table_options
def command(
    log: Path,
    scoring: dict[str, Any],
    solving: dict[str, Any],
    output: Path | None,
    report: Path | None,
    verbose: bool,
    as_json: bool,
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
    FitOptions.of(solving)  # a bad option fails before a large file is read
    outputs.check_paths([output, report, solving.get("checkpoint")], [log, scoring.get("payoff")])
    refuse_table_name(output, ".json")
    refuse_table_name(report, ".html")

    from lcp_mip.fitting.fit import fit
    from lcp_mip.report.fits import fit_text
    from lcp_mip.report.progress import progress_display

    with progress_display() as progress:
        found = fit(log, **scoring, **solving, progress=progress)
    try:
        outputs.emit(as_json, found.to_dict(), fit_text(found, verbose=True) if verbose else found)
    finally:  # a reader that has gone, such as `head`, must not cost the team
        outputs.save_team(found.result, output)
        if report and found.team:
            found.save_report(report)
            outputs.say(f"Saved the report to {report}")
    outputs.exit_for(found.result)
