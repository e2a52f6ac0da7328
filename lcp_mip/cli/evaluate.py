"""`lcp-mip evaluate`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.fitting.options import FitOptions
from lcp_mip.io.endings import refuse_table_name

_OPTIONS = {"cost", "overlap", "current", "by"}


@arguments.command()
@click.argument("team", type=arguments.FILE)
@click.argument("log", type=arguments.TABLE)
@arguments.options_of(
    FitOptions, "options", without={entry.name for entry in fields(FitOptions)} - _OPTIONS
)
@click.option(
    "--report", type=arguments.FILE, metavar="FILE.html", help="Write a page for readers."
)
@arguments.table_options
@arguments.json_option
def command(
    team: Path, log: Path, options: dict[str, Any], report: Path | None, as_json: bool
) -> None:
    """Value a saved TEAM beside the humans on the cases of LOG, with 95% intervals.

    LOG is scored as the team's own log was; it may also be an instance. With the columns `route`
    and `audit` of `predict --audit`, it is read as a randomised pilot. Costs and constraints are
    those that the team was chosen under, unless an option replaces them. Trust the intervals only
    on cases that are new to the team.

    \b
    Examples:
      lcp-mip evaluate team.json later_log.csv --by region --report check.html
      lcp-mip evaluate team.json pilot_log.csv
      lcp-mip evaluate team.json instance.csv --cost 0.05
    """
    outputs.check_paths([report], [team, log])
    refuse_table_name(report, ".html")

    from lcp_mip.io.teams import load_team
    from lcp_mip.validation.evaluation import evaluate

    evaluation = evaluate(load_team(team), log, **options)
    try:
        outputs.emit(as_json, evaluation.to_dict(), evaluation)
    finally:  # a reader that has gone, such as `head`, must not cost the report
        if report:
            evaluation.save_report(report)
            outputs.say(f"Saved the report to {report}")
