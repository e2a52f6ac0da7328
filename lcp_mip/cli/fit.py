"""`lcp-mip fit`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.options import SolveOptions
from lcp_mip.io.endings import refuse_table_name
from lcp_mip.scoring.options import ScoreOptions


@arguments.command
@click.argument("log", type=arguments.FILE)
@arguments.options_of(ScoreOptions, "scoring")
@arguments.options_of(SolveOptions, "solving", without=["seed"])
@arguments.team_option
@click.option(
    "--report", type=arguments.FILE, metavar="FILE.html", help="Write a page for readers."
)
@arguments.json_option
@arguments.table_options
def command(
    log: Path,
    scoring: dict[str, Any],
    solving: dict[str, Any],
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Find a team for the decisions in LOG, and say what it is worth on cases it has not seen.

    LOG is a table with a row per past case: what was known, the action taken and the outcome.
    Every other column is used, so --exclude those recorded after the decision. Here --router,
    --policy and --min-leaf are chosen by cross-validation unless you give them, with the default
    depths as the deepest tried. --time-limit covers the whole fit; Ctrl-C keeps the team so far.

    \b
    Examples:
      lcp-mip fit log.csv --action treatment --reward died --good No -o team.json
      lcp-mip fit log.csv --action offer --reward profit --max-deferral 0.3 --report fit.html
    """
    ScoreOptions(**scoring)  # a bad option fails before a large file is read
    SolveOptions.of(solving)
    outputs.check_paths([output, report, solving.get("checkpoint")], [log])
    refuse_table_name(output, ".json")
    refuse_table_name(report, ".html")

    from lcp_mip.report.progress import progress_display
    from lcp_mip.validation.fitting.fit import fit

    with progress_display() as progress:
        found = fit(log, **scoring, **solving, progress=progress)
    try:
        outputs.emit(as_json, found.to_dict(), found)
    finally:  # a reader that has gone, such as `head`, must not cost the team
        outputs.save_team(found.result, output)
        if report and found.team:
            found.save_report(report)
            outputs.say(f"Saved the report to {report}")
    outputs.exit_for(found.result)
