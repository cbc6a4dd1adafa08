"""DataFrames to a plain table's cells and back, and `merge_datasets`. Only code that needs pandas imports this."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.engines.duck import OFFLINE, DuckEngine
from kgmerge_assets.model.errors import DataError, UsageError, suggestion
from kgmerge_assets.model.schema import Column
from kgmerge_assets.settings.table_settings import MergeSettings
from kgmerge_assets.system import arrays
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.merging import merged
from kgmerge_assets.tables.plain import TEXT, TableBatch, TableQuery

# A column of an input frame, with its stored cells and its type.
_Input = tuple["pd.Series[Any]", pa.Array, Column]
_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def _to_series(stored: pa.Array, column: Column) -> "pd.Series[Any]":
    """Integers and booleans get the nullable dtypes, gap or no gap, so that every batch looks the same."""
    if typed_cells.is_nested(column):
        return pd.Series(typed_cells.to_python(stored, column), dtype=object)
    series: pd.Series[Any] = typed_cells.to_arrow(stored, column).to_pandas(types_mapper=_DTYPES.get)
    return series.astype("str") if column.item in ("text", "blank", "none") else series.copy()


def to_frame(block: TableBatch) -> pd.DataFrame:
    columns = {name: _to_series(stored, block.columns[name]) for name, stored in block.cells.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(block.row)))


def from_frame(frame: pd.DataFrame, owner: str) -> dict[str, typed_cells.Encoded]:
    names = list(map(str, frame.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{owner} has two columns named '{repeated[0]}'. Drop or rename one.")
    return {name: _from_series(frame.iloc[:, index]) for index, name in enumerate(names)}


def _from_series(series: "pd.Series[Any]") -> typed_cells.Encoded:
    if isinstance(series.dtype, pd.StringDtype):
        text = pa.array(series, TEXT)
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
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset | pd.api.extensions.ExtensionArray | pd.Index):
        return list(map(_plain, sorted(value, key=str) if isinstance(value, set | frozenset) else value))
    return None if pd.isna(value) is True else value


def merge_datasets(frames: Mapping[str, pd.DataFrame], **parameters: Any) -> pd.DataFrame:
    """Stack or join DataFrames by the parameters of an entry under `tables:`. `dataset_keys` defaults to all of them.

    Columns keep their dtypes; NumPy integers and booleans that get gaps become pandas' nullable types.
    The result's `attrs["merge"]` holds the merge's figures.
    """
    settings = _settings(frames, parameters)
    inputs = [frames[key] for key in settings.dataset_keys]
    encoded = [from_frame(frames[key], f"'{key}'") for key in settings.dataset_keys]
    config: dict[str, Any] = {**OFFLINE, "temp_directory": ""}
    with duckdb.connect(config=config) as connection, Workspace(engine := DuckEngine(connection)) as held:
        tables = []
        for frame, columns in zip(inputs, encoded, strict=True):
            block = typed_cells.block_of(pa.array(np.arange(len(frame))), pa.nulls(len(frame)), columns)
            tables.append(TableQuery(held.upload(block.as_stored(columns)).query, block.columns, len(frame)))
        merge = held.enter_context(merged(engine, settings.output_key or "merged", tables, settings))
        table = merge.relation
        rows = engine.arrow(f"select * from {table.relation} as t order by _row")
    restored = {}
    for name, sql_column in table.sql_names.items():
        origins = [
            (inputs[index].iloc[:, list(encoded[index]).index(column)], *encoded[index][column])
            for index, column in merge.origins.get(name, ())
            if column in encoded[index]
        ]
        restored[name] = _restored(arrays.whole(rows[sql_column].cast(TEXT)), table.columns[name], origins)
    result = pd.DataFrame(restored, index=pd.RangeIndex(rows.num_rows))
    result.attrs["merge"] = asdict(merge.figures)
    for warning in merge.figures.warnings:
        warnings.warn(warning, stacklevel=2)
    return result


def _settings(frames: Mapping[str, pd.DataFrame], parameters: dict[str, Any]) -> MergeSettings:
    if not {"dataset_keys", "input_key", "dataset1_key", "dataset2_key"} & set(parameters):
        parameters = parameters | {"dataset_keys": list(frames)}
    try:
        settings = MergeSettings.model_validate(parameters)
    except ValidationError as error:
        problems = ((*problem["loc"], problem["msg"].removeprefix("Value error, ")) for problem in error.errors())
        raise UsageError(f"merge_datasets: {' '.join(map(str, chain(*problems)))}") from None
    if not settings.dataset_keys:
        raise UsageError("merge_datasets: there is no table to merge.")
    for key in settings.dataset_keys:
        if key not in frames:
            raise UsageError(f"merge_datasets: there is no table '{key}'.{suggestion(key, frames)}")
    return settings


def _restored(stored: pa.Array, column: Column, origins: Sequence[_Input]) -> "pd.Series[Any]":
    """A column with the inputs' own Python values, looked up by their stored text. A computed column is decoded."""
    origins = [(series, cells, own) for series, cells, own in origins if own.item != "none"] or origins[:1]
    is_text = column.item == "text" and not column.is_list
    if not origins or (is_text and any(own.item not in ("text", "blank") for _, _, own in origins)):
        series = _to_series(stored, column)
        return series.astype("int64") if column.item == "integer" and not stored.null_count else series
    known = pa.concat_arrays([cells for _, cells, _ in origins])
    indices = pc.index_in(stored, known, skip_nulls=True).fill_null(-1).to_numpy()
    pool = pd.concat(
        [_nullable(series) if stored.null_count else series for series, _, _ in origins], ignore_index=True
    )
    return pd.Series(pool.array.take(indices, allow_fill=True), dtype=pool.dtype)


def _nullable(series: "pd.Series[Any]") -> "pd.Series[Any]":
    lacks_null = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biu"
    return pd.Series(pd.array(series.to_numpy())) if lacks_null else series
