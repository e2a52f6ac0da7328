"""Workbooks. Calamine reads them; openpyxl, which is slow to load, finds formulas and writes."""

import errno
import io
import math
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import text_of
from lcp_mip.core.names import listing, position
from lcp_mip.io.grid import HEAD_ROWS, Sheet, header_position, require_size

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 1_048_575, 16_384, 32_767  # the format's own limits
_REMEDY = "use CSV or Parquet"
_UNCALCULATED = (
    "holds a formula that was never calculated; open the workbook in a spreadsheet, recalculate "
    "and save it"
)
_Rows = list[list[Any]]


def read_workbook(path: Path, sheet: str | None, expected: Collection[str]) -> Sheet:
    """The cells of the sheet of that name, or else of the first visible one that holds a table."""
    try:
        has_formulas = zipfile.is_zipfile(path) and _has_formulas(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name = _sheet_name(book, sheet, path)
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"the workbook has a password, is damaged, or is not {path.suffix[1:]} ({error})"
        ) from None
    if has_formulas:
        _require_calculated(path, name, rows)
    start = header_position([list(map(_text, row)) for row in rows[:HEAD_ROWS]], expected, path)
    header = list(map(_text, rows[start]))
    require_size(len(rows) - start - 1, header)
    body = rows[start + 1 :]
    columns = [[row[k] for row in body] for k in range(len(header))]
    for title, cells in zip(header, columns, strict=True):
        if path.suffix.lower() == ".xls" and set(cells) - {None} == {""}:  # None is an empty cell
            raise InputError(f"column {title!r} {_UNCALCULATED}")
    return Sheet(
        header,
        [pa.chunked_array([list(map(_text, cells))], pa.string()) for cells in columns],
        {k for k, cells in enumerate(columns) if any(type(c) is float and c % 1 for c in cells)},
    )


def _sheet_name(book: CalamineWorkbook, wanted: str | None, path: Path) -> str:
    if wanted is not None:
        return book.sheet_names[position(wanted, book.sheet_names, "sheet")]
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    tables = [name for name in visible if len(visible) == 1 or _holds_table(book, name)]
    if len(tables) > 1:
        message = f"{path}: read sheet {tables[0]!r}; --sheet chooses among {listing(tables)}"
        warnings.warn(message, stacklevel=2)
    return (tables or visible or book.sheet_names)[0]


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
    return sum(len(row) - row.count("") > 1 for row in rows) > 1


def _text(cell: Any) -> str:
    if cell is None:
        return ""
    return cell.value if isinstance(cell, CellError) else text_of(cell)


def _has_formulas(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        limits.require_at_most(size, limits.MAX_WORKBOOK_BYTES, "bytes, unzipped,", _REMEDY)
        sheets = [name for name in archive.namelist() if re.match(r"xl/worksheets/.*xml$", name)]
        return any(b"/f>" in xml or b":f>" in xml for xml in map(archive.read, sheets))


def _require_calculated(path: Path, name: str, rows: _Rows) -> None:
    """Programs write a formula with no value, or with 0 and a request to calculate on opening."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:  # openpyxl reports this request even where there is none
        pending = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    columns: dict[int, dict[str, Any]] = defaultdict(dict)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(file, read_only=True)[name]
        sheet.reset_dimensions()  # many programs record a wrong size
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            held = cell.row <= len(rows) and cell.column <= len(rows[0])
            value = rows[cell.row - 1][cell.column - 1] if held else None
            columns[cell.column][cell.coordinate] = value
    for values in columns.values():
        placeholders = pending and not any(values.values())
        for place, value in values.items():
            if value is None or placeholders:
                raise InputError(f"cell {place} {_UNCALCULATED}")


def write_workbook(table: pa.Table, path: Path) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    limits.require_at_most(table.num_rows, _MAX_ROWS, "rows in a sheet", _REMEDY)
    limits.require_at_most(table.num_columns, _MAX_COLUMNS, "columns in a sheet", _REMEDY)
    columns = [[name, *table[name].to_pylist()] for name in table.column_names]
    for column in columns:
        for row, text in enumerate(column):
            if isinstance(text, str) and (text[_MAX_TEXT:] or ILLEGAL_CHARACTERS_RE.search(text)):
                raise InputError(
                    f"column {column[0]!r}, row {row}: xlsx cannot hold {text[:40]!r}; {_REMEDY}"
                )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("cases")

    def exact(value: Any) -> Any:
        """Left to itself, openpyxl makes a formula of "=..." and rounds numbers to 16 digits."""
        if type(value) not in (str, float, int):
            return value
        cell = WriteOnlyCell(sheet, str(value))
        whole = isinstance(value, int) and abs(value) < 1e15
        cell.data_type = "n" if whole or isinstance(value, float) and math.isfinite(value) else "s"
        return cell

    # A file that openpyxl leaves open on a full disk prints a traceback when it is collected.
    saved = io.BytesIO()
    try:
        for values in zip(*columns, strict=True):
            sheet.append(list(map(exact, values)))
        book.save(saved)
    except Exception as error:
        with suppress(Exception):
            sheet.close()  # its rows wait in a temporary file
        if code := re.fullmatch(r"IO_(\w+)", str(error)):  # from lxml, if that is installed
            raise OSError(getattr(errno, code[1], errno.EIO), code[1]) from None
        raise
    path.write_bytes(saved.getbuffer())
