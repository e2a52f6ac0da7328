"""xlsx files."""

import datetime
import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import text_of
from lcp_mip.core.names import listing, position
from lcp_mip.io.grid import HEAD_ROWS, Grid, header_position, require_size, warn_of_titles
from lcp_mip.io.reading import Reading

MAX_BYTES = 2_000_000_000  # after unzipping
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 1_048_575, 16_384, 32_767  # the format's own limits
_REMEDY = "use CSV or Parquet"


def read_workbook(path: Path, reading: Reading, header_only: bool = False) -> Grid:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        limits.require_at_most(size, MAX_BYTES, "bytes in the unzipped workbook", _REMEDY)
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                return _grid(_sheet(book, reading.sheet, path), path, header_only)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no one exception for a damaged file
        raise InputError(f"the workbook is damaged, or not xlsx ({error})") from None


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # many programs record a wrong size
    for row in sheet.iter_rows(values_only=True):
        filled = [k for k, cell in enumerate(row) if cell is not None]
        yield row[: filled[-1] + 1] if filled else ()


def _sheet(book: Any, name: str | None, path: Path) -> Any:
    """The sheet of that name, or else the first visible one that holds a table."""
    sheets = book.worksheets
    if name is not None:
        return sheets[position(name, [sheet.title for sheet in sheets], "sheet")]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tables = [
        sheet
        for sheet in visible
        if sum(len(row) - row.count(None) > 1 for row in islice(_rows(sheet), HEAD_ROWS)) > 1
    ]
    if tables[1:]:
        warnings.warn(
            f"{path}: read sheet {tables[0].title!r}; --sheet chooses among "
            + listing([sheet.title for sheet in tables]),
            stacklevel=2,
        )
    return (tables or visible or sheets)[0]


def _grid(sheet: Any, path: Path, header_only: bool) -> Grid:
    rest = _rows(sheet)
    head = list(islice(rest, HEAD_ROWS))
    texts = [list(map(_text, row)) for row in head]
    start = header_position(texts)
    header, rows = texts[start], []
    if not header_only:
        warn_of_titles(path, texts[:start])
        for row in filter(None, chain(head[start + 1 :], rest)):
            rows.append(row)
            header += [""] * (len(row) - len(header))
            if len(rows) % 1000 == 1:
                require_size(len(rows), header)
    columns = [cells[1:] for cells in zip_longest(header, *rows)]
    return Grid(
        header,
        [pa.chunked_array([list(map(_text, cells))], pa.string()) for cells in columns],
        frozenset(k for k, cells in enumerate(columns) if float in map(type, cells)),
    )


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else text_of(cell)


def write_workbook(table: pa.Table, path: Path) -> None:
    limits.require_at_most(table.num_rows, _MAX_ROWS, "rows in a sheet", _REMEDY)
    limits.require_at_most(table.num_columns, _MAX_COLUMNS, "columns in a sheet", _REMEDY)
    columns = [[name, *table[name].to_pylist()] for name in table.column_names]
    for column in columns:
        for row, value in enumerate(column):
            if isinstance(value, str) and (
                value[_MAX_TEXT:] or ILLEGAL_CHARACTERS_RE.search(value)
            ):
                raise InputError(
                    f"column {column[0]!r}, row {row}: xlsx cannot hold {value[:40]!r}; {_REMEDY}"
                )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("cases")
    for values in zip(*columns, strict=True):
        sheet.append([_cell(sheet, value) for value in values])
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    """Left to itself, openpyxl makes a formula of "=..." and rounds numbers to 16 digits."""
    if type(value) not in (str, float, int):
        return value
    cell = WriteOnlyCell(sheet, str(value))
    numeric = math.isfinite(value) if type(value) is float else type(value) is int
    cell.data_type = "n" if numeric and not (type(value) is int and abs(value) >= 1e15) else "s"
    return cell
