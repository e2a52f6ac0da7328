"""CSV and TSV files, plain or gzipped."""

import csv
import gzip
import io
import re
import warnings
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.names import counted, name_key
from lcp_mip.io.grid import HEAD_ROWS, Sheet, header_position, require_size, tidy
from lcp_mip.io.reading import Reading

_SNIFFED = 100_000  # characters
_BLOCK = 1 << 22
_UNSEPARATED = "\x1f"  # the separator of a single column: a mark that no text holds
# A table holds too little prose to tell other code pages apart, so those take --encoding.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Text that a spreadsheet would run when it opens a CSV file. An apostrophe before it stops that.
_FORMULA = r"'*\s*[-+=@]"
_SIGNED = r"^[-+]*[\d.,]*%?$"  # no formula, though it begins like one


def read_delimited(
    path: Path, reading: Reading, expected: Collection[str], header_only: bool
) -> Sheet:
    """The file's cells. `expected` are the names of the columns that a team looks for."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        # The first block gives the header, so that a file past a limit is refused unread.
        data = file.read(_BLOCK) + file.readline(_BLOCK)
        encoding = reading.encoding or _encoding(data)
        lines = list(islice(io.StringIO(data.decode(encoding, "replace"), ""), 4 * HEAD_ROWS))
        separator = reading.separator or _separator(lines[:HEAD_ROWS], expected)
        header, skipped = _header(lines, separator, expected, path)
        require_size(0, header)
        if header_only:
            return Sheet(header, [])
        if file.peek(1):
            if path.is_file():  # a pipe can be read only once
                _measure(file, header, data)
            data += file.read()
            encoding = reading.encoding or _encoding(data)
    if encoding == "cp1252" and not reading.encoding:
        message = f"{path}: read as Windows-1252; if letters look wrong, give --encoding"
        warnings.warn(message, stacklevel=2)
    if encoding != "ascii":
        data = data.decode(encoding).encode()
    columns = _columns(data, separator, skipped, len(header))
    if b"'" in data:
        header = _unguarded(pa.array(header)).to_pylist()
        columns = list(map(_unguarded, columns))
    pointed = separator == "," or separator == _UNSEPARATED and b"," not in data
    return Sheet(header, columns, range(len(header)) if pointed else ())


def _encoding(data: bytes) -> str:
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    if found["encoding"] is None:
        raise InputError(
            f"this is not a table of text ({found['mime_type']}); save it as CSV, or give it the "
            "ending of its format, such as .parquet or .xlsx"
        )
    return found["encoding"]


def _separator(lines: list[str], expected: Collection[str]) -> str:
    """The one that CleverCSV picks among the marks that a header could hold."""
    # A header has words, so the commas in a single column of 0,5 and 1,25 are no candidates.
    worded = "".join(lines[:1] + [line for line in lines if re.search(r"[^\W\deE]", line)])
    marks = [mark for mark in ",;\t|" if mark in worded]
    if not marks or [name_key(tidy(lines[0]).strip('"'))] == list(map(name_key, expected)):
        return _UNSEPARATED
    if len(marks) == 1:  # nothing to pick, and CleverCSV takes longer to load than a small solve
        return marks[0]
    import clevercsv

    sample = "".join(lines)[:_SNIFFED].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else _UNSEPARATED


def _header(
    lines: list[str], separator: str, expected: Collection[str], path: Path
) -> tuple[list[str], int]:
    """The header, and the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), _BLOCK))  # an instance's metadata can be long
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    for row in islice(reader, HEAD_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    start = header_position(rows, expected, path)
    below = [row for row in rows[start + 1 : -1] or rows[-1:] if any(row)]
    return _fitted(rows[start], below), ends[start]


def _measure(file: io.BufferedIOBase, header: list[str], head: bytes) -> None:
    """Counts the rest of the file without keeping it, so that a refusal takes no memory."""
    size, lines = len(head), head.count(b"\n")
    while block := file.read(_BLOCK):
        size, lines = size + len(block), lines + block.count(b"\n")
        try:
            limits.require_at_most(size, limits.MAX_TEXT_BYTES, "bytes of text", "use Parquet")
            require_size(lines - HEAD_ROWS, header)
        except InputError as error:
            raise InputError(f"its first {error}") from None
    file.seek(len(head))


def _fitted(header: list[str], rows: list[list[str]]) -> list[str]:
    """The header, with a cell more or fewer where every row is one off for a known reason."""
    widths = {len(row) for row in rows}
    if widths == {len(header) + 1}:
        if not any(row[-1].strip() for row in rows):
            return [*header, ""]
        if [row[0] for row in rows] == [str(k + 1) for k in range(len(rows))] and rows[1:]:
            return ["", *header]  # R's row names
    return header[:-1] if widths == {len(header) - 1} and not header[-1].strip() else header


def _columns(data: bytes, separator: str, skipped: int, width: int) -> list[pa.ChunkedArray]:
    ragged: list[arrow_csv.InvalidRow] = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(separator + " \t\0\x1a`"):
            return "skip"
        ragged.append(row)
        return "error"

    if width == 1 or not data.endswith((b"\n", b"\r")):
        data = data.rstrip(b"\r\n") + b"\n"
    names = [str(k) for k in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            # One thread keeps the rows' numbers, and so lets a fault be placed.
            arrow_csv.ReadOptions(
                use_threads=False, block_size=_BLOCK, skip_rows=skipped, column_names=names
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=judge,
                ignore_empty_lines=width > 1,  # in a single column, that is a missing value
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise InputError(
            f"row {row.number - skipped} ({row.text[:60]!r}) has "
            f"{counted(row.actual_columns, 'cell')}, but the header has {width}; "
            "delete notes below the table, put quotes around a value "
            f"that holds {separator!r} or give --separator, and check that the file is complete"
        ) from None
    last = table.column(width - 1)[-1].as_py() if len(table) else ""
    if "\n" in last and not data[-99:].rstrip(b" \r\n\0").endswith(b'"'):
        raise InputError(f"row {len(table)}: a quote is never closed, and swallows the rows below")
    return table.columns


def write_delimited(table: pa.Table, path: Path, separator: str, zipped: bool) -> None:
    names = _guarded(pa.array(table.column_names, pa.string())).to_pylist()
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\r\n").writerow(names)
    columns = [_guarded(c) if pa.types.is_large_string(c.type) else c for c in table.columns]
    quoted = any(
        pc.any(pc.match_substring_regex(column, f'[{separator}"\r\n]')).as_py()
        for column in columns
        if pa.types.is_large_string(column.type)
    )
    if len(columns) == 1 and columns[0].null_count:  # an empty line would not count as a row
        columns, quoted = [columns[0].cast(pa.string()).fill_null("")], True
    style = "needed" if quoted else "none"
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
    with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file, 0) if zipped else file as out:
        out.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        arrow_csv.write_csv(pa.table(columns, names), out, options)


def _guarded(texts: pa.Array) -> pa.Array:
    runs = pc.match_substring_regex(texts, f"^{_FORMULA}")
    if pc.any(runs).as_py():
        runs = pc.and_not(runs, pc.match_substring_regex(texts, _SIGNED))
    if not (count := pc.sum(runs).as_py()):
        return texts
    warnings.warn(
        f"put an apostrophe before {counted(count, 'text')} that a spreadsheet would run as "
        "formulas; Parquet and xlsx keep them as they are",
        stacklevel=2,
    )
    return pc.if_else(runs, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _unguarded(texts: pa.Array) -> pa.Array:
    guarded = pc.any(pc.starts_with(texts, "'")).as_py()
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1") if guarded else texts
