"""Parquet files, and folders of them."""

import glob
import re
import struct
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import dataset, types

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature
from lcp_mip.core.names import listing
from lcp_mip.core.times import from_seconds

# In nanoseconds, the year 9999 would wrap round to 1816.
_FORMAT = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
# These keep the files of deleted and rewritten rows, and only their own records say which count.
_LAKE_RECORDS = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/[v0-9]*.metadata.json*",
    "a Hudi": ".hoodie",
}
_Piece = dict[str, pa.ChunkedArray]  # a part's columns, by name


class ParquetTable:
    """One file, or all the parts in a folder, with every column that any of them has."""

    def __init__(self, path: Path) -> None:
        pa.array(pd.PeriodIndex([], freq="D"))  # makes pandas register its own types with Arrow
        root = path.resolve(strict=True)
        # Left to find a schema, Arrow would take the first part's for all.
        files = dataset.dataset(root, schema=pa.schema([]), format=_FORMAT)
        if root.is_dir():
            _refuse_lakes({root, *(Path(file).parent for file in files.files)})
        if not files.files:
            raise InputError("the folder holds no Parquet files")
        self._path, self._parts = path, list(files.get_fragments())
        self._places = [Path(part.path).relative_to(root) for part in self._parts]
        self._keys = _partition_keys(self._places)
        names: Counter[str] = Counter()  # a name that one part has twice stays twice
        for part in self._parts:
            names |= Counter(part.physical_schema.names)
        self.header = list((names | Counter(list(self._keys))).elements())
        self.rows = sum(part.metadata.num_rows for part in self._parts)

    def read(
        self, columns: list[str], text: Collection[str], known: Mapping[str, Feature]
    ) -> pd.DataFrame:
        """These columns. In those wanted as `text`, gaps do not turn long ids to floats."""
        written = {*text, *(name for name in known if known[name].kind in ("text", "ordered"))}
        keys = {
            name: texts if name in written else _as_numbers(texts)
            for name, texts in self._keys.items()
            if name in columns
        }
        pieces = [self._piece(k, columns, keys) for k in range(len(self._parts))]
        if lacking := [name for name in columns if any(name not in piece for piece in pieces)]:
            message = f"{self._path}: some parts lack {listing(lacking)}, so their cases have gaps"
            warnings.warn(message, stacklevel=2)
        joined = pa.table({name: self._joined(name, pieces) for name in columns})
        table = joined.to_pandas(integer_object_nulls=True, date_as_object=False)
        for name in [name for name in columns if table[name].dtype == object]:
            first = table[name].dropna()[:1]
            if first.map(pd.api.types.is_list_like).any():
                message = f"{self._path}: left out {name!r}, whose cells hold lists"
                warnings.warn(message, stacklevel=2)
                del table[name]
            elif int in map(type, first):
                table[name] = table[name].astype("Int64" if name in text else "float64")
            elif bytes in map(type, first) and self._is_interval(name):
                table[name] = from_seconds(table[name].map(_seconds, na_action="ignore"))
        return table

    def _piece(self, k: int, columns: list[str], keys: Mapping[str, pa.Array]) -> _Piece:
        part = self._parts[k]
        held = set(part.physical_schema.names)
        stored = part.to_table(columns=[name for name in columns if name in held])
        own = {
            name: pa.chunked_array([pa.repeat(values[k], part.metadata.num_rows)])
            for name, values in keys.items()
            if name not in held
        }
        return own | dict(zip(stored.column_names, stored.columns, strict=True))

    def _joined(self, name: str, pieces: list[_Piece]) -> pa.ChunkedArray:
        """The column of all parts, in a type that holds the values of each."""
        held = {k: piece[name] for k, piece in enumerate(pieces) if name in piece}
        # Writers give any type at all to a column of gaps.
        filled = {k: column for k, column in held.items() if column.null_count < len(column)}
        stored = {column.type for column in filled.values()} or {held[min(held)].type}
        try:
            common = _common_type(stored)
            safe = not types.is_timestamp(common)  # dates may lose their nanoseconds
            columns = [
                filled[k].cast(common, safe=safe).chunks
                if k in filled
                else [pa.nulls(part.metadata.num_rows, common)]
                for k, part in enumerate(self._parts)
            ]
        except pa.ArrowException:
            places = {column.type: self._places[k] for k, column in filled.items()}
            found = " and ".join(f"{each} in {place}" for each, place in places.items())
            raise InputError(f"column {name!r} is {found}; give all parts one type") from None
        joined = pa.chunked_array([chunk for chunks in columns for chunk in chunks], common)
        if len(filled) > 1 and _orders_differ(joined):
            raise InputError(f"column {name!r} is ordered; give all parts the same list of levels")
        return joined

    def _is_interval(self, name: str) -> bool:
        """Whether the column has Parquet's own INTERVAL type, which Arrow leaves as bytes."""
        columns = (column for part in self._parts for column in part.metadata.schema)
        return any(c.name == name and c.converted_type == "INTERVAL" for c in columns)


def _refuse_lakes(folders: set[Path]) -> None:
    """Refuses folders that are such tables, or lie within one."""
    real = [folder.resolve() for folder in folders]
    for folder in sorted({above for each in real for above in (each, *each.parents)}):
        for lake, records in _LAKE_RECORDS.items():
            if glob.glob(records, root_dir=folder):  # noqa: PTH207 - Path.glob needs to list it
                raise InputError(
                    f"{folder} is {lake} table, whose files also hold deleted rows; read it with "
                    "its own library, and pass the frame or save that as plain Parquet"
                )


def _partition_keys(places: list[Path]) -> dict[str, pa.Array]:
    """The columns that folders such as `year=2024` stand for, with a value for each part."""
    keys = []
    for place in places:
        pairs = (folder.split("=", 1) for folder in place.parent.parts if "=" in folder)
        keys.append({unquote(name): unquote(value) for name, value in pairs})
    columns = {}
    for name in dict.fromkeys(name for own in keys for name in own):
        texts = [None if own.get(name) == _NO_KEY else own.get(name) for own in keys]
        columns[name] = pa.array(texts, pa.string())
    return columns


def _as_numbers(keys: pa.Array) -> pa.Array:
    """Whole numbers, such as `month=01`, unless they are codes, such as `zip=01234`."""
    texts = set(keys.drop_null().to_pylist())
    plain = all(re.fullmatch(r"0?[0-9]|-?[1-9][0-9]{0,17}", text) for text in texts)
    return keys.cast(pa.int64()) if plain and len(set(map(int, texts))) == len(texts) else keys


def _common_type(stored: set[pa.DataType]) -> pa.DataType:
    if len(stored) > 1 and not all(map(types.is_dictionary, stored)):
        stored = set(map(_widest, stored))
    if any(map(types.is_decimal, stored)):  # Arrow would leave a whole number too few digits
        stored = {pa.decimal128(20, 0) if types.is_integer(each) else each for each in stored}
    schemas = [pa.schema({"": each}) for each in stored]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


def _widest(stored: pa.DataType) -> pa.DataType:
    """One type for each family whose members Arrow would not join, or would join with loss."""
    if types.is_dictionary(stored):
        return _widest(stored.value_type)
    if types.is_timestamp(stored) or types.is_date(stored):
        return pa.timestamp("us")
    if types.is_string_view(stored):
        return pa.large_string()
    return pa.float64() if types.is_floating(stored) else stored


def _orders_differ(column: pa.ChunkedArray) -> bool:
    """Whether ordered levels differ among the chunks. Arrow would rank new ones last."""
    if not (types.is_dictionary(column.type) and column.type.ordered):
        return False
    return len({tuple(chunk.dictionary.to_pylist()) for chunk in column.chunks} - {()}) > 1


def _seconds(interval: bytes) -> float:
    months, days, milliseconds = struct.unpack("<3I", interval)
    return (30 * months + days) * 86_400 + milliseconds / 1000
