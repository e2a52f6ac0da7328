"""`lcp-mip predict`."""

from pathlib import Path

import click

from lcp_mip.cli import arguments, outputs
from lcp_mip.core.declaration import SHARE, Count
from lcp_mip.core.errors import InputError
from lcp_mip.core.names import name_key, position

_IDS = ("case:id", "case:cluster", "id")


@arguments.command()
@click.argument("team_file", metavar="TEAM", type=arguments.FILE)
@click.argument("table", type=arguments.TABLE)
@arguments.output_option(
    type=arguments.NEW_TABLE,
    metavar="OUT",
    help="The decisions: .csv, .tsv (or .gz), .parquet or .xlsx.",
    required=True,
)
@click.option(
    "--id",
    "ids",
    metavar="COL",
    multiple=True,
    help="Copy this column to OUT, as case:id, case:cluster and id always are. Repeatable.",
)
@click.option(
    "--explain",
    is_flag=True,
    help="Add the column `reason`: why each case was decided as it was.",
)
@click.option(
    "--audit",
    type=SHARE,
    metavar="F",
    help="For a pilot: send a random share F of the AI's cases to people.",
)
@click.option(
    "--seed",
    type=Count(0),
    metavar="N",
    help="Seed of the audit's draw. Default: 0, or a new one each time for a very small table.",
)
@arguments.json_option
@arguments.table_options
def command(
    team_file: Path,
    table: Path,
    output: Path,
    ids: tuple[str, ...],
    explain: bool,
    audit: float | None,
    seed: int | None,
    as_json: bool,
) -> None:
    """Decide each case in TABLE with the saved TEAM.

    OUT follows TABLE row for row. `route` says who decides: `ai`, `fixed` for the overlap gate, or
    `human`, which a team of several people replaces by a name. `action` is left empty for people.
    With --audit, `audit` is the probability with which the case goes to a person.

    TABLE needs only the columns that the rules read, in any order. A warning says when its cases
    have drifted from those that chose the team.

    \b
    Examples:
      lcp-mip predict team.json new_cases.csv -o decisions.csv
      lcp-mip predict team.json cases.parquet --id customer -o decisions.parquet
      lcp-mip predict team.json new_cases.csv --explain -o reasons.csv
      lcp-mip predict team.json new_cases.csv --audit 0.2 -o pilot.csv
    """
    from lcp_mip.core.audit import audit_share
    from lcp_mip.core.features import text_of
    from lcp_mip.io.tables import naming, read_columns, read_header, write_table
    from lcp_mip.io.teams import load_team
    from lcp_mip.report.results import decisions_text

    audit_share(audit, seed)  # a bad option is no fault of the table
    team = load_team(team_file)
    wanted = [*(feature.name for feature in team.features), *ids]
    folded = {*map(name_key, wanted), *_IDS}
    cases = read_columns(
        table,
        text=[*ids, *_IDS],
        features=team.features,
        only=lambda name: name_key(name) in folded,
    )
    names = list(cases.columns)
    lacking = not set(map(name_key, wanted)) <= set(map(name_key, names))
    known = read_header(table) if lacking and table.is_file() else names  # to name them all
    with naming(table):
        for name in wanted:
            position(name, known, "column")
        named = [names[position(name, names, "column")] for name in ids]
        carried = list(dict.fromkeys(named + [name for name in names if name_key(name) in _IDS]))
        decisions = team.predict(cases, audit=audit, seed=seed, explain=explain)
        if clash := set(decisions.columns).intersection(carried):
            raise InputError(f"--id {min(clash)} would clash with the output's own; rename it")
    write_table(cases[carried].join(decisions), output)
    routes, actions = (
        {text_of(name): count for name, count in decisions[column].value_counts().items()}
        for column in ("route", "action")
    )
    answer = {"cases": len(cases), "routes": routes, "actions": actions, "output": output}
    if as_json:
        answer |= {"edited": team.edited, "drift": team.drift(cases)}
    outputs.emit(as_json, answer, decisions_text(routes, actions, output))
