"""`lcp-mip reproduce`."""

import sys
from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import INTERRUPTED, arguments, outputs
from lcp_mip.paper import EXPERIMENTS, REPEATS


@arguments.command()
@click.argument("experiment", type=click.Choice(EXPERIMENTS, case_sensitive=False))
@click.option("--data", type=arguments.TABLE, help="The experiment's table, or WebShop's folder.")
@click.option("--repeats", default=REPEATS, metavar="N", help=f"Seeds to run. Default: {REPEATS}.")
@click.option("--seed", default=0, metavar="N", help="The first seed. Default: 0.")
@click.option("--threads", type=int, metavar="N", help="Threads to use. Default: every core.")
@arguments.plot_option
@arguments.json_option
@arguments.table_options
def command(experiment: str, plot: Path | None, as_json: bool, **options: Any) -> None:
    """Run an experiment of the paper, and print our figures beside its own.

    Values are true ones, from known potential outcomes on cases that no method trained on.
    Ctrl-C keeps the seeds that have finished.

    \b
      stylized               Table 2; --plot draws Figure 2
      ihdp                   Tables 3 and 4; needs --data
      webshop                Tables 5 and 6; needs --data; never run on the real files
      adult, credit, kin8nm  Tables 7 and 8; without --data, kin8nm is fetched from OpenML
      regret                 regret against the number of cases

    \b
    Examples:
      lcp-mip reproduce stylized --plot figure2.png
      lcp-mip reproduce credit --repeats 3
    """
    from lcp_mip.paper.experiments import reproduce
    from lcp_mip.report.progress import progress_display

    with progress_display() as progress:
        found = reproduce(experiment, **options, progress=progress)
    outputs.deliver(as_json, found, {"plot": (plot, found.plot)} if found.repeats else {})
    if found.interrupted:
        sys.exit(INTERRUPTED)
