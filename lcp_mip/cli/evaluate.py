"""`lcp-mip evaluate`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.options import Conditions


@arguments.command
@click.argument("team", type=arguments.FILE)
@click.argument("instance", type=arguments.FILE)
@arguments.options_of(
    Conditions, "conditions", without={f.name for f in fields(Conditions)} - {"cost", "overlap"}
)
@arguments.table_options
@arguments.json_option
def command(team: Path, instance: Path, conditions: dict[str, Any], as_json: bool) -> None:
    """Value a saved TEAM on INSTANCE, with 95% intervals.

    Prints the team's value beside the humans', what the human and the AI each earn on the cases
    routed to either, each leaf, and each constraint's use. Costs and constraints are those that
    the team was chosen under, unless an option replaces them. Trust the intervals only on cases
    that are new to the team.

    \b
    Examples:
      lcp-mip evaluate team.json new_instance.csv
      lcp-mip evaluate team.json new_instance.csv --cost 0.05
    """
    Conditions.of(conditions)

    from lcp_mip.io.instances import read_instance
    from lcp_mip.io.teams import load_team
    from lcp_mip.validation.evaluation import evaluate

    saved = load_team(team)
    evaluation = evaluate(saved, read_instance(instance, team=saved), **conditions)
    outputs.emit(as_json, evaluation.to_dict(), evaluation)
