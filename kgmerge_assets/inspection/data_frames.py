"""Arrow tables as pandas DataFrames whose list cells are Python lists."""

import gc
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# Left alone, pandas turns integers beside a null into floats, and booleans into objects.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


def data_frame(table: pa.Table) -> pd.DataFrame:
    # While millions of lists are made, the garbage collector would scan those made so far again and again.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        series = dict(enumerate(map(_series, table.columns)))
    finally:
        if was_enabled:
            gc.enable()
    return pd.DataFrame(series, copy=False).set_axis(table.column_names, axis=1)


def _series(column: pa.ChunkedArray) -> "pd.Series[Any]":
    if column.type == pa.large_string():
        # `to_pandas` would copy the text.
        text = pd.arrays.ArrowStringArray(column, dtype=_TEXT)  # type: ignore[call-arg]
        return pd.Series(text, copy=False)
    if not pa.types.is_nested(column.type):
        series: pd.Series[Any] = column.to_pandas(types_mapper=_NULLABLE.get)
        return series
    cells, start = np.full(len(column), None, object), 0
    for chunk in column.chunks:
        filled = np.flatnonzero(chunk.is_valid().to_numpy(zero_copy_only=False))
        cells[start + filled] = np.fromiter(_python_values(chunk.drop_null()), object, len(filled))
        start += len(chunk)
    return pd.Series(cells, dtype=object, copy=False)


def _python_values(cells: pa.Array) -> list[object]:
    """Lists of text, the common case, are cut from one flat list, in which equal items are one string."""
    is_list = pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type)
    if not (is_list and len(cells)) or cells.type.value_type not in (pa.string(), pa.large_string()):
        return list(cells.to_pylist())
    coded = cells.flatten().dictionary_encode(null_encoding="encode")
    items = coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()].tolist()
    offsets = cells.offsets.to_numpy()
    return [items[start:end] for start, end in pairwise((offsets - offsets[0]).tolist())]
