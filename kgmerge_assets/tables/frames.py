"""pandas DataFrames to a plain table's cells, and back. Only code that needs pandas imports this."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Column
from kgmerge_assets.system import arrays
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import TableBatch

_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def to_series(stored: pa.Array, column: Column) -> "pd.Series[Any]":
    """Integers and booleans get the nullable dtypes, gap or no gap, so that every batch looks the same."""
    if typed_cells.is_nested(column):
        return pd.Series(typed_cells.to_python(stored, column), dtype=object)
    series: pd.Series[Any] = typed_cells.to_arrow(stored, column).to_pandas(types_mapper=_DTYPES.get)
    return series.astype("str") if column.item in ("text", "blank", "none") else series.copy()


def to_frame(block: TableBatch) -> pd.DataFrame:
    columns = {name: to_series(stored, block.columns[name]) for name, stored in block.cells.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(block.row)))


def from_frame(frame: pd.DataFrame, owner: str) -> dict[str, typed_cells.Encoded]:
    names = list(map(str, frame.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{owner} has two columns named '{repeated[0]}'. Drop or rename one.")
    return {name: _from_series(frame.iloc[:, index]) for index, name in enumerate(names)}


def _from_series(series: "pd.Series[Any]") -> typed_cells.Encoded:
    if isinstance(series.dtype, pd.StringDtype):
        text = pa.array(series, typed_cells.TEXT)
        return typed_cells.from_arrow(arrays.whole(text) if isinstance(text, pa.ChunkedArray) else text)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return typed_cells.from_arrow(pa.array(series))
    return typed_cells.from_python(list(map(_plain, series.tolist())))


def _plain(value: Any) -> Any:
    """A value without NumPy's and pandas' own types, and with one spelling of what is missing."""
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray | pd.Series | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset | pd.api.extensions.ExtensionArray | pd.Index):
        return list(map(_plain, sorted(value, key=str) if isinstance(value, set | frozenset) else value))
    return None if pd.isna(value) is True else value
