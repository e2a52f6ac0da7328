"""What the ending of a file's name says about its format."""

from os import PathLike
from pathlib import Path

from lcp_mip.core.errors import InputError

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt")
_PLOTS = (".png", ".svg", ".pdf")
_WRITTEN = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")


def table_format(path: str | PathLike[str]) -> str:
    """The ending that decides the format of a table written to `path`."""
    for ending in _WRITTEN:
        if Path(path).name.lower().endswith(ending):
            return ending
    raise InputError(f"cannot write {path}: a table's name ends in one of {', '.join(_WRITTEN)}")


def plot_format(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _PLOTS:
        raise InputError(f"{path}: a plot's name ends in {', '.join(_PLOTS)}")
    return suffix[1:]


def refuse_table_name(path: str | PathLike[str] | None, ending: str) -> None:
    """A table's name for another kind of file is a slip, which could replace someone's data."""
    if path and Path(path).name.lower().endswith((*_WRITTEN, *PARQUET, *WORKBOOK, *STATISTICAL)):
        raise InputError(f"cannot write {path}: that is a table's name; end it in {ending}")
