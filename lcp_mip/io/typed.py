"""Files whose columns have types of their own: Parquet, Stata, SPSS and SAS."""

import datetime
import struct
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, as_ordered
from lcp_mip.core.times import from_seconds
from lcp_mip.io.endings import STATISTICAL

_CONVERSION = {
    "ignore_metadata": True,  # an index that pandas saved stays a column
    "integer_object_nulls": True,
    "date_as_object": False,
}


def typed_shape(path: Path) -> tuple[int, list[str]]:
    """The number of rows and the header, without reading the rows."""
    if path.suffix.lower() in STATISTICAL:
        _, about = _read_statistical(path, metadataonly=True)
        return about.number_rows or 0, about.column_names
    from pyarrow import dataset

    partitioning = "hive" if path.is_dir() else None
    files = dataset.dataset(path.resolve(strict=True), format="parquet", partitioning=partitioning)
    if not files.files:
        raise InputError("the folder holds no Parquet files")
    return files.count_rows(), files.schema.names


def read_typed(
    path: Path, columns: list[str], exact: Collection[str], encoding: str | None
) -> pd.DataFrame:
    """These columns of the file. In those that are `exact`, gaps do not turn long ids to floats."""
    if path.suffix.lower() in STATISTICAL:
        return _labelled_table(path, encoding)[columns]
    from pyarrow import dataset

    table = pd.read_parquet(
        path,
        engine="pyarrow",
        columns=columns,
        partitioning=dataset.partitioning(flavor="hive"),
        coerce_int96_timestamp_unit="us",  # in nanoseconds, the year 9999 wraps round to 1816
        to_pandas_kwargs=_CONVERSION,
    )
    for name in [name for name in columns if table[name].dtype == object]:
        first = table[name].dropna()[:1]
        if first.map(pd.api.types.is_list_like).any():
            warnings.warn(f"{path}: left out {name!r}, whose cells hold lists", stacklevel=3)
            del table[name]
        elif int in map(type, first):
            table[name] = table[name].astype("Int64" if name in exact else "float64")
        elif bytes in map(type, first) and name in _intervals(path):
            table[name] = from_seconds(table[name].map(_seconds, na_action="ignore"))
    return table[[name for name in columns if name in table]]


def _intervals(path: Path) -> list[str]:
    """The columns of Parquet's own INTERVAL type, which Arrow leaves as bytes."""
    from pyarrow import dataset

    schema = next(dataset.dataset(path).get_fragments()).metadata.schema
    return [column.name for column in schema if column.converted_type == "INTERVAL"]


def _seconds(interval: bytes) -> float:
    months, days, milliseconds = struct.unpack("<3I", interval)
    return (30 * months + days) * 86_400 + milliseconds / 1000


def _labelled_table(path: Path, encoding: str | None) -> pd.DataFrame:
    """The table, with value labels in place of codes wherever every code has one."""
    table, about = _read_statistical(path, encoding=encoding)
    for name, labels in about.variable_value_labels.items():
        if table[name].dropna().isin(labels).all():
            table[name] = as_kind(table[name].map(labels), "text")
            if about.variable_measure.get(name) == "ordinal":
                levels = dict.fromkeys(label for _, label in sorted(labels.items()))
                table[name] = as_ordered(table[name], list(levels))
    # These formats hold a duration as a time, which the library would wrap at 24 hours.
    times = [name for name in table.columns if datetime.time in map(type, table[name].dropna()[:1])]
    if times and path.suffix.lower() != ".dta":
        seconds, _ = _read_statistical(path, usecols=times, disable_datetime_conversion=True)
        table[times] = seconds[times].apply(from_seconds)
    return table


def _read_statistical(path: Path, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    read: Any = {
        ".dta": pyreadstat.read_dta,
        ".sav": pyreadstat.read_sav,
        ".zsav": pyreadstat.read_sav,
        ".sas7bdat": pyreadstat.read_sas7bdat,
        ".xpt": pyreadstat.read_xport,
    }[path.suffix.lower()]
    try:
        return read(path.resolve(strict=True), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"it is damaged, or not a {path.suffix} file ({error})") from None
