"""Reading and writing tables, whatever their format."""

import csv
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, as_kind, duration_text, kind_of, numbers
from lcp_mip.core.frames import Table, as_frame, as_strings, holds_strings
from lcp_mip.core.metadata import METADATA
from lcp_mip.core.names import name_key
from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.columns import ColumnReader
from lcp_mip.io.delimited import read_delimited, write_delimited
from lcp_mip.io.endings import PARQUET, STATISTICAL, WORKBOOK, table_format
from lcp_mip.io.grid import Sheet, column_name, refuse_total, require_size, without_empty_rows
from lcp_mip.io.reading import CURRENT_READING, Reading
from lcp_mip.io.workbook import read_workbook, write_workbook

if TYPE_CHECKING:
    from lcp_mip.io.parquet import ParquetTable
    from lcp_mip.io.statistical import StatisticalTable

Location = str | PathLike[str]
_ALWAYS_TEXT = ("case:action", "case:human", "case:id", "case:cluster", METADATA)


def read_columns(
    path: Location,
    *,
    text: Collection[str] = (),
    names: Collection[str] = (),
    features: Sequence[Feature] = (),
    only: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """`read_table` without its checks of options: `text` are ids that the table may lack."""
    reading = CURRENT_READING.get()
    text = [*_ALWAYS_TEXT, *reading.text, *text]
    with naming(path) as file:
        if typed := _typed(file, reading):
            return _typed_table(typed, reading, text, features, only)
        expected = [feature.name for feature in features]
        grid = without_empty_rows(_grid(file, reading, expected), expected, path)
        refuse_total(grid)
        reader, positions = ColumnReader(grid, reading), _positions(grid.header, only)
        known = _known(features, positions)
        written, named = _matches(text, positions), _matches(names, positions)
        table = {}
        for name, k in positions.items():
            if not column_name(name) and _is_stray(reader.as_written(k)):
                continue
            try:
                if name in known:
                    column = reader.as_feature(k, known[name])
                elif name in written:
                    column = reader.as_written(k)
                elif name in named:
                    column = reader.as_names(k)
                else:
                    carried = name.startswith("case:") and name not in ("case:cost", "case:weight")
                    column = reader.inferred(k, lenient=carried)
            except InputError as error:
                raise InputError(f"column {name!r}, {error}") from None
            # Strings can yet be taken for dates or durations; categories cannot.
            doubtful = holds_strings(column) and kind_of(column) != "text"
            table[name] = column.astype("category") if doubtful else column
        return pd.DataFrame(table, index=pd.RangeIndex(len(grid.columns[0])), copy=False)


def read_header(path: Location) -> list[str]:
    """The names of a table's columns, without reading its rows."""
    with naming(path) as file, warnings.catch_warnings(action="ignore"):
        reading = CURRENT_READING.get()
        header = (_typed(file, reading) or _grid(file, reading, None)).header
    return [name for name in map(column_name, header) if name]


@contextmanager
def naming(path: Location) -> Iterator[Path]:
    """Turns a failure to read the file into bad input that names it."""
    try:
        yield Path(path).expanduser()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise
    except UnicodeError as error:
        raise InputError(f"cannot read {path}: {error}; give --encoding") from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not a table ({error})"
        raise InputError(f"cannot read {path}: {cause}") from None


def _typed(path: Path, reading: Reading) -> "ParquetTable | StatisticalTable | None":
    """The unread table, if its columns have types of their own."""
    if path.suffix.lower() in PARQUET or path.is_dir():
        from lcp_mip.io.parquet import ParquetTable

        return ParquetTable(path)
    if path.suffix.lower() in STATISTICAL:
        from lcp_mip.io.statistical import StatisticalTable

        return StatisticalTable(path, reading.encoding)
    return None


def _grid(path: Path, reading: Reading, expected: Collection[str] | None) -> Sheet:
    """The file's cells. `expected` are the names that a team looks for; None reads no rows."""
    if path.suffix.lower() in WORKBOOK:
        return read_workbook(path, reading.sheet, expected or ())
    return read_delimited(path, reading, expected or (), header_only=expected is None)


def _typed_table(
    typed: "ParquetTable | StatisticalTable",
    reading: Reading,
    text: Collection[str],
    features: Sequence[Feature],
    only: Callable[[str], bool] | None,
) -> pd.DataFrame:
    positions = _positions(typed.header, only)
    stored = {name: typed.header[k] for name, k in positions.items() if column_name(name)}
    require_size(typed.rows, list(stored))
    if not stored:
        return pd.DataFrame(index=pd.RangeIndex(typed.rows))
    columns, written = list(stored.values()), [stored[name] for name in _matches(text, stored)]
    known = {stored[name]: feature for name, feature in _known(features, stored).items()}
    table = typed.read(columns, written, known)
    table = table.rename(columns=dict(zip(columns, stored, strict=True)))
    for name in _matches(reading.text, table.columns):
        table[name] = as_kind(table[name], "text")
    return table


def _known(features: Sequence[Feature], names: Collection[str]) -> dict[str, Feature]:
    """The team's feature for each of the names that is one."""
    return {name: feature for feature in features for name in _matches([feature.name], names)}


def _positions(header: Sequence[str], only: Callable[[str], bool] | None) -> dict[str, int]:
    positions: dict[str, int] = {}
    for k, cell in enumerate(header):
        name = column_name(cell) or f"Unnamed: {k}"
        if (only is None or only(name)) and positions.setdefault(name, k) != k:
            raise InputError(f"two columns are named {name!r}; rename one")
    return positions


def _matches(wanted: Collection[str], names: Collection[str]) -> list[str]:
    """The names that are wanted: exactly, or failing that in another case or spacing."""
    loose = {name_key(name) for name in wanted if name not in names}
    return [name for name in names if name in wanted or name_key(name) in loose]


def _is_stray(column: pd.Series) -> bool:
    """Whether an unnamed column is empty, or an index that some program saved."""
    return bool(column.isna().all() or column.is_unique and column.str.isdecimal().all())


def write_table(table: Table, path: Location) -> None:
    """Writes the table in the format that its name says. Numbers keep every digit."""
    ending, frame = table_format(path), as_frame(table)
    convert = _for_parquet if ending == ".parquet" else _for_text
    columns = pa.table({name: convert(frame[name]) for name in frame.columns})
    with atomic_path(path) as temporary:
        if ending == ".parquet":
            from pyarrow import parquet

            parquet.write_table(columns, temporary)
        elif ending == ".xlsx":
            write_workbook(columns, temporary)
        else:
            write_delimited(columns, temporary, "\t" if "tsv" in ending else ",", "gz" in ending)


def _for_parquet(column: pd.Series) -> pa.Array:
    mixed = column.dtype == object and not holds_strings(column) and kind_of(column) == "text"
    return pa.array(as_kind(column, "text") if mixed else column, from_pandas=True)


def _for_text(column: pd.Series) -> pa.Array:
    """The column in one of the few types that a CSV file or a sheet can tell apart."""
    if holds_strings(column):
        return pa.array(column).cast(pa.large_string())
    kind = kind_of(column)
    if kind in ("text", "ordered"):
        return pa.array(as_kind(column, "text")).cast(pa.large_string())
    if kind == "duration":
        seconds = pd.Series(numbers(as_kind(column, kind)))
        return pa.array(as_strings(seconds.map(duration_text, na_action="ignore"))).cast("string")
    if kind == "date":
        dates = as_kind(column, "date")
        for unit, stored in (("D", pa.date32()), ("s", pa.timestamp("s"))):
            if dates.equals(dates.dt.floor(unit)):
                return pa.array(dates).cast(stored)
        return pa.array(dates)
    narrow = column.dtype.kind == "f" or column.dtype == object and kind == "number"
    return pa.array(column.astype("float64") if narrow else column, from_pandas=True)
