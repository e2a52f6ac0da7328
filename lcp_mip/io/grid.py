"""The cells of a text file or a sheet, and where the table stands among them."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import MISSING_NUMBER
from lcp_mip.core.instance import CASE, GAMMA, HUMAN
from lcp_mip.core.names import counted, listing, name_key

HEAD_ROWS = 50  # the header is looked for among this many rows
_RESERVED = re.compile(r"(gamma|human|case)\s*:\s*(.*)", re.IGNORECASE | re.DOTALL)
_CASE_WORD = re.compile(r"(?i)(cost|weight|action|id|cluster|estimator)$|unsupported\s*:\s*")
_UNNAMED = re.compile(r"(Unnamed: [\d.]+|\.\.\.\d+|__index_level_\d+__|__null_dask_index__)?")
_DATUM = re.compile(r"[-+]?[\d.,:/ -]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Sheet:
    """A header, and below it a column of unread text for each of its cells.

    `pointed` are the positions of columns in which a point is known to be a decimal point.
    """

    header: Sequence[str]
    columns: Sequence[pa.ChunkedArray]
    pointed: Collection[int] = ()


def require_size(rows: int, header: Sequence[str]) -> None:
    """Refuses a table that is too large. Readers call this before they keep its rows."""
    limits.require_table(rows, len(header))
    names = [name for name in map(column_name, header) if name]
    actions, humans, carried = (sum(n.startswith(p) for n in names) for p in (GAMMA, HUMAN, CASE))
    if actions:
        limits.require_shape(rows, len(names) - actions - humans - carried, actions, humans)


def tidy(text: str) -> str:
    """The text without differences that nobody sees: outer spaces, and forms of one letter."""
    padded = re.fullmatch(r' +"(.*)" *', text)  # a space before a quote hides it from the parser
    text = padded[1].replace('""', '"') if padded else text
    return unicodedata.normalize("NFC", text.replace("\xa0", " ")).strip(" \t\r\n\0\ufeff\u200b")


def column_name(cell: str) -> str:
    """A header cell as a name, with reserved words in their one spelling.

    It is empty if the cell is a program's stand-in for no name, such as "Unnamed: 0".
    """
    name = tidy(cell)
    if not (reserved := _RESERVED.fullmatch(name)):
        return "" if _UNNAMED.fullmatch(name) else name
    prefix, rest = reserved[1].lower(), reserved[2]
    if prefix == "case" and (word := _CASE_WORD.match(rest)):
        rest = "".join(word[0].lower().split()) + rest[word.end() :]
    return f"{prefix}:{rest}"


def header_position(rows: Sequence[Sequence[str]], expected: Collection[str], path: object) -> int:
    """The first row that could name the columns; those above are titles and export details.

    A header fills most of the table's width, and has no fewer cells than any row has words.
    One that holds all the `expected` names is never taken for a case.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise InputError("the file holds no table")
    words = max(sum(not _DATUM.fullmatch(cell) for cell in row) for row in filled)
    for start, row in enumerate(rows):
        count = len(filled[start])
        if 0 < count == len(row) - 1 and not row[0].strip():
            count += 1  # an index column has no name
        if count >= words and 2 * count > widest:
            break
    is_expected = expected and set(map(name_key, expected)) <= set(map(name_key, filled[start]))
    if not is_expected and _is_a_case(rows[start], rows[start + 1 :]):
        raise InputError(
            f"the file has no header: row {start + 1} ({listing(filled[start][:4])}) looks like a "
            "case; add a first row that names the columns"
        )
    titles = [cell for row in filled[:start] for cell in row]
    if titles and not re.fullmatch("sep=.?", " ".join(titles)):
        warnings.warn(
            f"{path}: took row {start + 1} for the header, and skipped what stands above it "
            f"({titles[0][:40]!r})",
            stacklevel=2,
        )
    return start


def _is_a_case(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row has no word above a column of numbers, and mostly values like those below."""
    alike, figures = 0, []
    for column in zip_longest(row, *below, fillvalue=""):
        cell, *rest = map(str.strip, column)
        if not cell:
            continue
        values = [value for value in rest if value.lower() not in MISSING_NUMBER]
        if _DATUM.fullmatch(cell):
            figures.append(cell)
        elif cell in values or cell.lower() in MISSING_NUMBER:
            alike += 1
        elif any(map(_DATUM.fullmatch, values)):
            return False
    if figures and all(map(str.isdecimal, figures)):  # columns may be named 0, 1, 2, or for years
        first, steps = int(figures[0]), set(np.diff(list(map(float, figures))))
        if first == 0 and steps <= {1} and not alike or 1900 < first < 2100 and len(steps) == 1:
            return False
    filled = sum(bool(cell.strip()) for cell in row)
    return 2 * (alike + len(figures)) >= filled and any(map(any, below))


def without_empty_rows(grid: Sheet, decided_on: Collection[str], path: object) -> Sheet:
    """The grid less its empty rows, unless they could be cases for a team to decide.

    They could if every column, other than those that the team has `decided_on`, has gaps too.
    """
    empty = _blank(grid.columns[0])
    for cells in grid.columns[1:]:
        if empty.any():
            empty = empty & _blank(cells)
    if not empty.any():
        return grid
    read = set(map(name_key, decided_on))
    named = zip(grid.header, grid.columns, strict=True)
    others = (cells for name, cells in named if name_key(column_name(name)) not in read)
    if read and all(_blank(cells)[~empty].any() for cells in others):
        taken = counted(empty.sum(), "empty row for a case", "empty rows for cases")
        warnings.warn(f"{path}: took {taken}", stacklevel=3)
        return grid
    if inner := empty[: np.flatnonzero(~empty).max(initial=0)].sum():
        warnings.warn(f"{path}: left out {counted(inner, 'empty row')} between cases", stacklevel=3)
    return replace(grid, columns=[cells.filter(~empty) for cells in grid.columns])


def _blank(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()


def refuse_total(grid: Sheet) -> None:
    """A spreadsheet's row of sums would pass for one very large case."""
    if len(grid.columns[0]) > 2:
        cells = next((c for c in grid.columns if c[-1].as_py().strip()), grid.columns[0])
        last = cells[-1].as_py()
        if name_key(last).rstrip(":") in _TOTALS and cells.index(last).as_py() == len(cells) - 1:
            raise InputError(f"the last row begins with {last!r}, so it is no case; delete it")
