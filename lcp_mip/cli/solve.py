"""`lcp-mip solve`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.fitting.options import CertifyOptions


@arguments.command(
    "--output --json --policy --router --min-leaf --max-bins --max-deferral --max-ai-share "
    "--cost --certify --alternatives --time-limit --checkpoint"
)
@click.argument("instance", type=arguments.TABLE)
@arguments.options_of(CertifyOptions)
@arguments.team_option
@arguments.save_alternatives_option
@arguments.json_option
@arguments.table_options
def command(
    instance: Path, output: Path | None, folder: Path | None, as_json: bool, **options: Any
) -> None:
    """Find the best team for INSTANCE in a class of rules, and prove that it is the best.

    INSTANCE is a table with features, a `gamma:<action>` column per action and a `human:<name>`
    column; `lcp-mip score` makes one from a log. The value printed is in-sample, so it flatters
    the team: --certify gives a lower limit on its true gain, and `lcp-mip fit` the gain to
    expect. Ctrl-C keeps the best team so far.

    \b
    Examples:
      lcp-mip solve instance.csv -o team.json
      lcp-mip solve instance.csv --max-deferral 0.3 --max-ai-share approve=0.2
      lcp-mip solve instance.csv --router none --policy tree:3 --time-limit 60
    """
    from lcp_mip.api import solve_with
    from lcp_mip.core.clock import Clock
    from lcp_mip.io.instances import read_instance
    from lcp_mip.report.progress import progress_display

    chosen = CertifyOptions(**options)
    with progress_display() as progress:
        clock = Clock(chosen.time_limit, progress)  # the time limit covers reading too
        result = solve_with(read_instance(instance), chosen, clock)
    outputs.deliver(as_json, result, outputs.team_files(result, output, folder))
    outputs.exit_for(result.status, answered=result.team)
