"""Reading and writing tables, whatever their format."""

import csv
import dataclasses
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, as_frame, as_kind, duration_text, kind_of, numbers
from lcp_mip.core.names import counted, name_key
from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.columns import ColumnReader
from lcp_mip.io.delimited import read_delimited, write_delimited
from lcp_mip.io.endings import PARQUET, WORKBOOK, table_format
from lcp_mip.io.grid import Grid, column_name, is_unnamed, require_size
from lcp_mip.io.reading import COMMAND_READING, Reading

Location = str | PathLike[str]
_NAMES = ("case:action", "case:human", "case:id", "case:cluster", "case:metadata")  # always text
_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(
    path: Location,
    *,
    text: Collection[str] = (),
    features: Sequence[Feature] = (),
    only: Callable[[str], bool] | None = None,
    **reading: str,
) -> pd.DataFrame:
    """The table in a CSV, TSV, Parquet or xlsx file.

    Columns named in `text` stay as they are written, and those in a team's `features` are read as
    that team knows them. `only` picks the columns to read. `decimal`, `dates`, `encoding`,
    `separator` and `sheet` settle what the file leaves open.
    """
    settings = dataclasses.replace(COMMAND_READING.get() or Reading(), **reading)
    text = [*_NAMES, *settings.text, *([text] if isinstance(text, str) else text)]
    with naming(path) as file:
        if file.suffix.lower() in PARQUET:
            return _read_parquet(file, text, only)
        grid = _grid(file, settings, expected=[feature.name for feature in features])
        grid = _without_empty_rows(grid, features, path)
        _refuse_total(grid)
        columns = ColumnReader(grid, settings)
        named = {
            name: k
            for name, k in _positions(grid.header, only).items()
            if not (is_unnamed(name) and _is_stray(columns.as_written(k)))
        }
        known = {name: f for f in features for name in _matches([f.name], named)}
        written = _matches(text, named)
        table = {}
        for name, k in named.items():
            try:
                if name in known:
                    table[name] = columns.as_feature(k, known[name])
                elif name in written:
                    table[name] = columns.as_written(k)
                else:
                    carried = name.startswith("case:") and name not in ("case:cost", "case:weight")
                    table[name] = columns.inferred(k, lenient=carried)
            except InputError as error:
                raise InputError(f"column {name!r}, {error}") from None
        return pd.DataFrame(table, index=pd.RangeIndex(len(grid.columns[0])), copy=False)


def read_header(path: Location) -> list[str]:
    """The names of a table's columns, without reading its rows."""
    with naming(path) as file, warnings.catch_warnings(action="ignore"):
        if file.suffix.lower() in PARQUET:
            from pyarrow import parquet

            header = parquet.read_schema(file).names
        else:
            header = _grid(file, COMMAND_READING.get() or Reading(), header_only=True).header
    return [name for name in map(column_name, header) if not is_unnamed(name)]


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


def _grid(
    path: Path, reading: Reading, header_only: bool = False, expected: Collection[str] = ()
) -> Grid:
    if path.suffix.lower() not in WORKBOOK:
        return read_delimited(path, reading, header_only, expected)
    from lcp_mip.io.workbook import read_workbook  # openpyxl is slow to load

    return read_workbook(path, reading, header_only)


def _positions(header: Sequence[str], only: Callable[[str], bool] | None) -> dict[str, int]:
    positions: dict[str, int] = {}
    for k, cell in enumerate(header):
        name = f"Unnamed: {k}" if is_unnamed(column_name(cell)) else column_name(cell)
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


def _without_empty_rows(grid: Grid, features: Sequence[Feature], path: Location) -> Grid:
    def blank(cells: pa.ChunkedArray) -> Any:
        return pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()

    empty = blank(grid.columns[0])
    for cells in grid.columns[1:]:
        if empty.any():
            empty = empty & blank(cells)
    if not empty.any():
        return grid
    if features:
        # Where any cell may be missing, an empty row is a case, and must get its decision.
        names = [column_name(cell) for cell in grid.header]
        read = _matches([feature.name for feature in features], names)
        others = (c for name, c in zip(names, grid.columns, strict=True) if name not in read)
        if all(blank(cells)[~empty].any() for cells in others):
            taken = counted(empty.sum(), "empty row for a case", "empty rows for cases")
            warnings.warn(f"{path}: took {taken}", stacklevel=3)
            return grid
    if within := empty[: np.flatnonzero(~empty).max(initial=0)].sum():
        warnings.warn(
            f"{path}: left out {counted(within, 'empty row')} between cases", stacklevel=3
        )
    return dataclasses.replace(grid, columns=[cells.filter(~empty) for cells in grid.columns])


def _refuse_total(grid: Grid) -> None:
    """A spreadsheet's row of sums would pass for one very large case."""
    for cells in grid.columns if len(grid.columns[0]) > 2 else ():
        if last := cells[-1].as_py().strip():
            if (
                name_key(last.rstrip(":")) in _TOTALS
                and pc.index(cells, cells[-1]).as_py() == len(cells) - 1
            ):
                raise InputError(f"the last row begins with {last!r}, so it is no case; delete it")
            return


def _read_parquet(
    path: Path, text: Collection[str], only: Callable[[str], bool] | None
) -> pd.DataFrame:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        stored, rows = file.schema_arrow.names, file.metadata.num_rows
        named = {
            name: stored[k] for name, k in _positions(stored, only).items() if not is_unnamed(name)
        }
        require_size(rows, list(named))
        written = _matches(text, named)
        table = {}
        for name, source in named.items():  # one at a time, so that no second copy is held
            column = file.read([source]).select([source]).replace_schema_metadata()
            if pa.types.is_nested(column.field(0).type):
                warnings.warn(f"{path}: left out {name!r}, whose cells hold lists", stacklevel=3)
                continue
            # Floats, which pandas would make of whole numbers with gaps, cannot hold a long id.
            exact = {pa.int64(): pd.Int64Dtype()}.get if name in written else None
            table[name] = column.to_pandas(date_as_object=False, types_mapper=exact)[source]
    return pd.DataFrame(table, index=pd.RangeIndex(rows), copy=False)


def write_table(frame: pd.DataFrame, path: Location) -> None:
    """Writes the table in the format that its name says. Numbers keep every digit."""
    ending, frame = table_format(path), as_frame(frame)
    stored = _stored if ending == ".parquet" else _flat
    table = pa.table({name: stored(frame[name]) for name in frame.columns})
    with atomic_path(path) as temporary:
        if ending == ".parquet":
            from pyarrow import parquet

            parquet.write_table(table, temporary)
        elif ending == ".xlsx":
            from lcp_mip.io.workbook import write_workbook

            write_workbook(table, temporary)
        else:
            write_delimited(table, temporary, "\t" if "tsv" in ending else ",", "gz" in ending)


def _stored(column: pd.Series) -> pa.Array:
    mixed = column.dtype == object and kind_of(column) == "text"
    return pa.array(as_kind(column, "text") if mixed else column, from_pandas=True)


def _flat(column: pd.Series) -> pa.Array:
    """The column in one of the few types that a CSV file or a sheet can tell apart."""
    kind = kind_of(column)
    if kind == "duration":
        seconds = pd.Series(numbers(as_kind(column, kind)))
        return pa.array(seconds.map(duration_text, na_action="ignore"), pa.string())
    if kind in ("text", "ordered"):
        texts = column if column.dtype == "str" else as_kind(column, "text")
        return pa.array(texts).cast(pa.large_string())
    if kind == "date":
        dates = as_kind(column, "date").dt.as_unit("us")
        for unit, stored in (("D", pa.date32()), ("s", pa.timestamp("s"))):
            if dates.equals(dates.dt.floor(unit)):
                return pa.array(dates).cast(stored)
        return pa.array(dates)
    narrow = column.dtype.kind == "f" or column.dtype == object and kind == "number"
    return pa.array(column.astype("float64") if narrow else column, from_pandas=True)
