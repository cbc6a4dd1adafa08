"""How large the rows of a Parquet or DuckDB file are, found before they are decoded.

Both formats store a repeated value once, so a small file can hold more than fits in memory.
"""

from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgmerge_assets.model import sql
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import BLOCK_BYTES, rows_per_block
from kgmerge_assets.system import arrays

# The most that one batch may take, even if each of its rows is as long as the longest.
_BATCH_BYTES = 128 << 20
# What a row, or an item of a list, takes apart from its text.
_ITEM_BYTES = 8


def check_stated_size(file: pq.ParquetFile, most_bytes: int, label: str) -> None:
    """Refuse a Parquet file whose pages, rows and list items alone are past the limit."""
    size = 0
    for index in range(file.num_row_groups):
        # Asking for no rows raises an error if a column's metadata is damaged. `group.column` would end the process.
        next(file.reader.iter_batches(0, [index], use_threads=False), None)
        group = file.metadata.row_group(index)
        items = sum(max(group.column(at).num_values - group.num_rows, 0) for at in range(group.num_columns))
        size += group.total_byte_size + _ITEM_BYTES * (group.num_rows + items)
    limits.check_expansion(size, most_bytes, label)


def parquet_batch_rows(handle: IO[bytes], metadata: pq.FileMetaData, index: int, label: str) -> int:
    """How many rows of a row group can safely be decoded at once."""
    group = metadata.row_group(index)
    chunks = [each for each in map(group.column, range(group.num_columns)) if each.physical_type == "BYTE_ARRAY"]
    longest = _longest_in_dictionaries(handle, metadata, index, chunks)
    for chunk in chunks:
        # In this encoding, a value may repeat the whole of the one before it at almost no cost.
        if "DELTA_BYTE_ARRAY" in chunk.encodings and chunk.total_compressed_size < chunk.num_values // 4 + (1 << 16):
            longest[chunk.path_in_schema] = min(chunk.total_uncompressed_size, limits.LINE_BYTES // len(chunks))
    repeated = sum(longest.get(each.path_in_schema, 0) * each.num_values for each in chunks) // group.num_rows
    stored = group.total_byte_size // group.num_rows
    limits.check_record(max(repeated, stored), label)
    return int(
        min(rows_per_block(group.num_columns), 2 * BLOCK_BYTES // (stored + 1) + 1, _BATCH_BYTES // (repeated + 1))
    )


def _longest_in_dictionaries(
    handle: IO[bytes], metadata: pq.FileMetaData, index: int, chunks: list[Any]
) -> dict[str, int]:
    """The length of the longest value in each column's dictionary, which Arrow hands over with the first row."""
    paths = [
        each.path_in_schema
        for each in chunks
        if each.has_dictionary_page and each.total_uncompressed_size * each.num_values > _BATCH_BYTES // len(chunks)
    ]
    file = pq.ParquetFile(handle, metadata=metadata, read_dictionary=paths, pre_buffer=False, buffer_size=1 << 18)
    batches = ((path, next(file.iter_batches(1, [index], [path], use_threads=False))) for path in paths)
    return {path: max(map(_longest, batch.columns), default=0) for path, batch in batches}


def _longest(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
    if isinstance(array, pa.StructArray):
        return max(map(_longest, array.flatten()), default=0)
    return _longest(array.values) if hasattr(array, "values") else 0


def decoded_size(array: pa.Array) -> int:
    """A column's bytes with each value written out, as categories will be."""
    if array.null_count == len(array):
        return 0
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    if isinstance(array, pa.ListArray | pa.LargeListArray):
        return _ITEM_BYTES * len(array) + decoded_size(array.flatten())
    if pa.types.is_dictionary(array.type) and array.type.value_type in (pa.string(), pa.large_string(), pa.binary()):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return int(array.nbytes)


def database_batch_rows(database: Any, table: str, types: Mapping[str, str], most_bytes: int, label: str) -> int:
    """How many rows of a DuckDB table can safely be fetched at once. Refuses a table that is past the limit."""
    sizes = (f"coalesce({_size(sql.name(name), kind)}, 0)" for name, kind in types.items())
    query = f"select (list_sum([{', '.join(sizes)}]) + {_ITEM_BYTES})::bigint from {sql.name(table)}"
    total = longest = 0
    for batch in database.sql(query).to_arrow_reader(2048):
        found = arrays.view(batch.column(0), np.int64)
        total, longest = total + int(found.sum()), max(longest, int(found.max(initial=0)))
        limits.check_expansion(total, most_bytes, label)
    limits.check_record(longest, label)
    return min(rows_per_block(len(types)) // 2, _BATCH_BYTES // (longest + 1))


def _size(column: str, kind: str) -> str:
    if kind == "VARCHAR[]":
        return f"list_sum(list_transform({column}, lambda item: strlen(item) + {_ITEM_BYTES}))"
    has_any_length = kind in ("VARCHAR", "JSON", "BLOB", "VARIANT") or kind.endswith(("]", ")"))
    return f"strlen({column}::varchar)" if has_any_length else "0"
