"""`lcp-mip sql`."""

from pathlib import Path
from typing import Any

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.io.atomic import atomic_path
from lcp_mip.report.sql_dialects import DIALECT


@arguments.command()
@click.argument("team", type=arguments.FILE)
@click.option(
    "--dialect",
    type=DIALECT,
    default="sqlite",
    metavar="D",
    help=f"The database: {', '.join(DIALECT.choices)}. Default: sqlite.",
)
@click.option("--table", default="cases", metavar="NAME", help="The table to read. Default: cases.")
@click.option("--schema", metavar="NAME", help="The table's schema, or DATABASE.SCHEMA.")
@click.option("--keep", multiple=True, metavar="COL", help="A column to carry along. Repeatable.")
@arguments.output_option(
    type=arguments.no_table(".sql"),
    metavar="FILE",
    help="Write the query to FILE instead of printing it.",
)
@arguments.json_option
def command(team: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Write a saved TEAM as one SQL query, which gives each row's route and action.

    \b
    Examples:
      lcp-mip sql team.json --table applications --keep id -o team.sql
      lcp-mip sql team.json --dialect postgres --schema lending --table applications
    """
    from lcp_mip.io.teams import load_team
    from lcp_mip.report.sql import to_sql

    query = to_sql(load_team(team), **options)
    if output:
        with atomic_path(output) as temporary:
            temporary.write_bytes(f"{query};\n".encode())
        outputs.say(f"Saved the query to {output}")
    if as_json:
        outputs.emit(True, {"sql": query}, None)
    elif not output:  # as bytes: a console's encoding or line ends would change a level
        outputs.write(f"{query};".encode())
