"""Whatever users pass as a table, as a pandas frame."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from lcp_mip.core.errors import InputError


class _HasColumns(Protocol):
    @property
    def columns(self) -> Any: ...


Table: TypeAlias = _HasColumns | Mapping[Any, Any] | ArrayLike


def to_pandas(data: Any) -> Any:
    """A table or column of Polars, Arrow or another library as pandas'; anything else as it is."""
    if data is None or isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list | dict | str):
        return data
    import narwhals

    wrapped = narwhals.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, narwhals.DataFrame | narwhals.Series):
        return wrapped.to_pandas()
    return data.to_pandas() if hasattr(data, "to_pandas") else data  # as Arrow's batches have


def has_names(table: Any) -> bool:
    """Whether the table's columns have names, as an array's have not."""
    return isinstance(to_pandas(table), pd.DataFrame | pd.Series | dict)


def as_frame(table: Any, prefix: str = "x") -> pd.DataFrame:
    """A frame with text headers and rows numbered from 0; an array's columns are x0, x1, ..."""
    table = to_pandas(table)
    if has_names(table):
        frame = pd.DataFrame(table).rename(columns=str).reset_index(drop=True)
        if frame.columns.has_duplicates:
            name = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"two columns are named {name!r}; rename one")
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
            if isinstance(dtype, pd.ArrowDtype):  # one family of types is enough to handle
                frame[name] = pa.array(frame[name]).to_pandas()
        return frame
    array = np.asarray(table)
    if array.dtype.kind == "U":  # one word in a list of rows would turn its numbers into text
        array = np.asarray(table, dtype=object)
    if array.ndim not in (1, 2):
        found = f"{array.ndim} dimensions" if array.ndim else f"a {type(table).__name__}"
        raise InputError(f"expected a table or a dense array with one row per case, got {found}")
    return pd.DataFrame(array).add_prefix(prefix)


def as_strings(column: pd.Series) -> pd.Series:
    """The column as plain strings. Its gaps stay gaps, where pandas 2 would write "nan"."""
    return column.astype("str").where(column.notna())


def holds_strings(column: pd.Series) -> bool:
    """Whether the column is plain strings, for which pandas 2 has no type of their own."""
    return pd.api.types.infer_dtype(column) == "string"


def require_same_order(parts: Mapping[str, Any]) -> None:
    """Refuses pandas objects, given by name, whose indexes hold the same labels in another order.

    Rows are matched by position, so such parts would pair each case with another's values.
    """
    indexes = [
        (name, part.index)
        for name, part in parts.items()
        if isinstance(part, pd.DataFrame | pd.Series)
    ]
    for (earlier, other), (name, index) in combinations(indexes, 2):
        differs = len(index) == len(other) and not index.equals(other)
        if differs and index.isin(other).all() and other.isin(index).all():
            raise InputError(
                f"the index of {name} has the labels of {earlier} in another order, and rows "
                "are matched by position; sort both alike, or pass arrays"
            )
