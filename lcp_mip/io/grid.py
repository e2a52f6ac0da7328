"""The cells of a CSV or xlsx file, and where the table stands among them."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import CASE, GAMMA, HUMAN

HEAD_ROWS = 50  # the header is looked for among this many rows
MAX_COLUMNS = 2 * limits.MAX_FEATURES
MAX_CELLS = 1_000_000_000
_RESERVED = re.compile(r"(gamma|human|case)\s*:\s*(.*)", re.IGNORECASE | re.DOTALL)
_CASE_WORD = re.compile(
    r"(?:cost|weight|action|id|cluster|estimator)$|unsupported\s*:\s*", re.IGNORECASE
)
_DATUM = re.compile(r"[-+]?[\d.,:/ -]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """A header, and below it a column of unread text for each of its cells.

    `pointed` are the positions of columns in which a point is known to be a decimal point.
    """

    header: Sequence[str]
    columns: Sequence[pa.ChunkedArray]
    pointed: frozenset[int] = frozenset()


def require_size(rows: int, header: Sequence[str]) -> None:
    """Refuses a table that is too large. Readers call this before they keep its rows."""
    columns = len(header)
    limits.require_at_most(columns, MAX_COLUMNS, "columns", "drop some")
    limits.require_at_most(rows, limits.MAX_CASES, "rows", "use a sample, or split the file")
    fitting = f"at most {MAX_CELLS // max(columns, 1):,} rows of {columns:,} columns fit"
    limits.require_at_most(rows * columns, MAX_CELLS, "cells", fitting)
    names = [name for name in map(column_name, header) if not is_unnamed(name)]
    actions, humans, carried = (sum(n.startswith(p) for n in names) for p in (GAMMA, HUMAN, CASE))
    if actions:
        limits.require_shape(rows, len(names) - actions - humans - carried, actions, humans)


def tidy(text: str) -> str:
    """The text without differences that nobody sees: outer spaces, and forms of one letter."""
    padded = re.fullmatch(r' +"(.*)" *', text)  # a space before a quote hides it from the parser
    text = padded[1].replace('""', '"') if padded else text
    return unicodedata.normalize("NFC", text.replace("\xa0", " ")).strip(" \t\r\n\0\ufeff\u200b")


def column_name(cell: str) -> str:
    """A header cell as a column's name, with the reserved words in their one spelling."""
    name = tidy(cell)
    if not (reserved := _RESERVED.fullmatch(name)):
        return name
    prefix, rest = reserved[1].lower(), reserved[2]
    if prefix == "case" and (word := _CASE_WORD.match(rest)):
        rest = "".join(word[0].lower().split()) + rest[word.end() :]
    return f"{prefix}:{rest}"


def is_unnamed(name: str) -> bool:
    """Whether a header is empty, or is pandas' or R's stand-in for an empty one."""
    return (
        re.fullmatch(r"(Unnamed: [\d.]+|\.\.\.\d+|__index_level_\d+__)?", name.strip()) is not None
    )


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """The first row that could name the columns; those above are titles and export details.

    A header fills most of the table's width, and has no fewer cells than any row has words.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise InputError("the file holds no table")
    words = max(sum(not _DATUM.fullmatch(cell) for cell in row) for row in filled)

    def could_name(row: Sequence[str], count: int) -> bool:
        count += 0 < count == len(row) - 1 and not row[0].strip()  # an index column has no name
        return count >= words and 2 * count > widest

    return next(k for k, row in enumerate(rows) if could_name(row, len(filled[k])))


def warn_of_titles(path: object, rows: Sequence[Sequence[str]]) -> None:
    """Says that the rows above the header are left out, if they hold anything."""
    titles = [cell.strip() for row in rows for cell in row if cell.strip()]
    if titles and not re.fullmatch("sep=.?", " ".join(titles)):
        warnings.warn(
            f"{path}: took row {len(rows) + 1} for the header, and skipped what stands above it "
            f"({titles[0][:40]!r})",
            stacklevel=2,
        )
