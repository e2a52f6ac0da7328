"""Names for the array types that recur, and a quick way to pick from a table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


def entries(table: NDArray[Any], columns: NDArray[np.integer]) -> NDArray[Any]:
    """`table[row, columns[row]]` for each row. No column may be negative."""
    if not (table.flags.c_contiguous and table.size):
        return table[np.arange(len(columns)), columns]
    places = np.arange(0, table.size, table.shape[1])
    return table.ravel().take(np.add(places, columns, out=places))
