"""`lcp-mip evaluate`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.fitting.options import FitOptions
from lcp_mip.scoring.options import ScoreOptions

_OPTIONS = {"cost", "overlap", "current", "by", "propensity"}
_OTHERS = {entry.name for each in (ScoreOptions, FitOptions) for entry in fields(each)} - _OPTIONS


@arguments.command()
@click.argument("team", type=arguments.FILE)
@click.argument("log", type=arguments.TABLE)
@arguments.options_of(ScoreOptions, FitOptions, without=_OTHERS)
@arguments.report_option
@arguments.table_options
@arguments.json_option
def command(team: Path, log: Path, report: Path | None, as_json: bool, **options: Any) -> None:
    """Value a saved TEAM beside the humans on the cases of LOG, with 95% intervals.

    LOG is scored as the team's own log was; it may also be an instance. With the columns `route`
    and `audit` of `predict --audit`, it is read as a randomised pilot. Costs and constraints are
    those that the team was chosen under, unless an option replaces them. Trust the intervals only
    on cases that are new to the team.

    \b
    Examples:
      lcp-mip evaluate team.json later_log.csv --by region --report check.html
      lcp-mip evaluate team.json pilot_log.csv
      lcp-mip evaluate team.json trial.csv --propensity 0.5
      lcp-mip evaluate team.json instance.csv --cost 0.05
    """
    from lcp_mip.io.teams import load_team
    from lcp_mip.validation.evaluation import evaluate

    evaluation = evaluate(load_team(team), log, **options)
    outputs.deliver(as_json, evaluation, {"report": (report, evaluation.save_report)})
