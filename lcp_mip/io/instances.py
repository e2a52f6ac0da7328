"""The instance file."""

from typing import Unpack

import pandas as pd

from lcp_mip.core.frames import as_strings
from lcp_mip.core.instance import CASE, GAMMA, Instance
from lcp_mip.core.keywords import ReadingKeywords, with_options
from lcp_mip.core.levels import respelled
from lcp_mip.core.team import Team
from lcp_mip.io.columns import kept_as_text
from lcp_mip.io.endings import table_format
from lcp_mip.io.reading import Reading
from lcp_mip.io.table_options import read_table
from lcp_mip.io.tables import Location, naming, write_table


@with_options(ReadingKeywords, Reading)
def read_instance(
    path: Location, *, team: Team | None = None, **options: Unpack[ReadingKeywords]
) -> Instance:
    """Read an instance file.

    Parameters
    ----------
    path
        A table of features beside `gamma:`, `human:` and `case:` columns.
    team
        A team to be used on the instance. Its features are read as it knows them.
    {options}

    Returns
    -------
    Instance

    Examples
    --------
    >>> len(read_instance("instances/credit.csv"))
    1000
    """
    table = read_table(path, features=team.features if team else (), **options)
    if "case:action" in table:
        actions = [name.removeprefix(GAMMA) for name in table.columns if name.startswith(GAMMA)]
        table["case:action"] = as_strings(respelled(table["case:action"], actions))
    for name in {"index", "level_0"}.intersection(table.columns):  # left by pandas' reset_index
        if table[name].equals(pd.Series(table.index)):
            table = table.rename(columns={name: CASE + name})
    with naming(path):
        return Instance.from_table(table)


def write_instance(instance: Instance, path: Location) -> None:
    """Write an instance file, whole or not at all. `read_instance` gives the same instance back.

    Parameters
    ----------
    instance
        The cases and their scores.
    path
        A name that ends in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_instance(read_instance("instances/credit.csv"), f"{folder}/credit.parquet")
    ...     len(read_instance(f"{folder}/credit.parquet"))
    1000
    """
    table = instance.to_table()
    if table_format(path) != ".parquet":
        for name in instance.features.select_dtypes("category").columns:
            table[name] = kept_as_text(table[name])
    write_table(table, path)
