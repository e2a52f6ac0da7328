"""`lcp-mip score`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.scoring.options import ScoreOptions


@arguments.command(
    "--action --reward --good --minimize --exclude --human --label --output --json --propensity "
    "--cluster --features"
)
@click.argument("log", type=arguments.TABLE)
@arguments.options_of(ScoreOptions)
@arguments.output_option(
    type=arguments.NEW_TABLE, metavar="INSTANCE", help="Where to write the instance.", required=True
)
@arguments.json_option
@arguments.table_options
def command(log: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Estimate what each action would have earned on each case of LOG.

    LOG is a table with a row per past case: what was known, the action taken and the outcome.
    Every other column is used, so --exclude those recorded after the decision. The scores come
    from a reward model and a propensity model, each fitted on the other folds.

    \b
    Examples:
      lcp-mip score log.csv --action treatment --reward died --good No -o instance.csv
      lcp-mip score log.csv --action offer --reward profit --human agent -o instance.csv
      lcp-mip score log.csv --action ann,bob --label diagnosis -o instance.csv
    """
    from lcp_mip.io.instances import write_instance
    from lcp_mip.report.progress import progress_display
    from lcp_mip.scoring.cross_fitting import score

    with progress_display() as progress:
        instance, diagnostics = score(log, **options, progress=progress)
    outputs.deliver(as_json, diagnostics, {"instance": (output, partial(write_instance, instance))})
