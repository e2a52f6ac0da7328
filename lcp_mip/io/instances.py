"""The instance file."""

from typing import Any

import pandas as pd

from lcp_mip.core.instance import CASE, GAMMA, Instance
from lcp_mip.core.team import Team
from lcp_mip.io.columns import kept_as_text, respelt
from lcp_mip.io.endings import table_format
from lcp_mip.io.tables import Location, naming, read_table, write_table


def read_instance(path: Location, *, team: Team | None = None, **reading: Any) -> Instance:
    """The instance in a table; `reading` is as in `read_table`.

    With a `team`, its features are read as it knows them.
    """
    table = read_table(path, features=team.features if team else (), **reading)
    if "case:action" in table and table["case:action"].dtype == "str":
        actions = [name.removeprefix(GAMMA) for name in table.columns if name.startswith(GAMMA)]
        table["case:action"] = respelt(table["case:action"], actions)
    for name in {"index", "level_0"}.intersection(table.columns):  # left by pandas' reset_index
        if table[name].equals(pd.Series(table.index)):
            table = table.rename(columns={name: CASE + name})
    with naming(path):
        return Instance.from_table(table)


def write_instance(instance: Instance, path: Location) -> None:
    table = instance.to_table()
    if table_format(path) != ".parquet":
        for name in instance.features.select_dtypes("category").columns:
            table[name] = kept_as_text(table[name])
    write_table(table, path)
