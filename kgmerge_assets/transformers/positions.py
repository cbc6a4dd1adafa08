"""Telling which input row an output row came from.

Users' code sees rows numbered from 0, as a frame's index or a query's `rowid`. If the output has those numbers,
still rising, each row keeps its file and line. Otherwise its position is null, and it is numbered when it is stored.
"""

import numpy as np
import pyarrow as pa

INPUT_ROW = "input_row"


def positions(row: pa.Array, file: pa.Array, numbers: np.ndarray | None, length: int) -> tuple[pa.Array, pa.Array]:
    """The `_row` and `_file` of an output of this length."""
    if numbers is not None and numbers.dtype.kind == "i" and (np.diff(numbers, prepend=-1, append=len(row)) > 0).all():
        return row.take(numbers), file.take(numbers)
    return pa.nulls(length, pa.int64()), pa.nulls(length, pa.large_string())
