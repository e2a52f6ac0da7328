"""Reading tables under a user's options, each of which must have something to do."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from lcp_mip.core.declaration import no_effect
from lcp_mip.core.features import Feature
from lcp_mip.core.keywords import ReadingKeywords, with_options
from lcp_mip.core.names import name_key
from lcp_mip.io.endings import PARQUET, STATISTICAL, WORKBOOK
from lcp_mip.io.reading import CURRENT_READING, Reading
from lcp_mip.io.tables import Location, read_columns, read_header


@with_options(ReadingKeywords, Reading)
def read_table(
    path: Location,
    *,
    names: Collection[str] = (),
    features: Sequence[Feature] = (),
    only: Callable[[str], bool] | None = None,
    **options: Unpack[ReadingKeywords],
) -> pd.DataFrame:
    """Read a table as every command does.

    Parameters
    ----------
    path
        Delimited text, a workbook, a Parquet file or folder, or a Stata, SPSS or SAS file.
    {options}
    names
        Columns of names, such as actions. They are numbers or booleans only if each name is one.
    features
        A team's features. Their columns are read as the team knows them.
    only
        Says of a column's name whether to read the column.

    Returns
    -------
    pandas.DataFrame
        One row per case, numbered from 0.

    Examples
    --------
    >>> list(read_table("instances/tiny.csv").columns[:4])
    ['age', 'gamma:repair', 'gamma:replace', 'human:all']
    """
    with reading_with(options, [path]):
        return read_columns(path, names=names, features=features, only=only)


@contextmanager
def reading_with(options: Mapping[str, Any], paths: Sequence[Location]) -> Iterator[None]:
    """Has every table read under these options. With none given, those in force stay so."""
    chosen = Reading(**{name: value for name, value in options.items() if value is not None})
    token = CURRENT_READING.set(CURRENT_READING.get() if chosen == Reading() else chosen)
    try:
        _require_effect(chosen, [Path(path).expanduser() for path in paths])
        yield
    finally:
        CURRENT_READING.reset(token)


def _require_effect(reading: Reading, paths: list[Path]) -> None:
    """Each table option must apply to one of the tables."""
    endings = {PARQUET[0] if path.is_dir() else path.suffix.lower() for path in paths}
    books, texts = endings & {*WORKBOOK}, endings - {*WORKBOOK, *PARQUET, *STATISTICAL}
    if not books:
        reading.refuse("sheet", where="without a workbook")
    if not texts:
        reading.refuse("separator", where="without a CSV file")
    if not (texts or books):
        reading.refuse("decimal", "dates", where="without a CSV file or a workbook")
    if not (texts or endings & {*STATISTICAL}):
        reading.refuse("encoding", where="without a CSV, Stata, SPSS or SAS file")
    if reading.text and not any(path.is_fifo() for path in paths):  # a pipe is read only once
        columns = {name_key(name) for path in paths for name in read_header(path)}
        for name in reading.text:
            if name_key(name) not in columns:
                raise no_effect("--text", f"on {name!r}, which is no column of a table")
