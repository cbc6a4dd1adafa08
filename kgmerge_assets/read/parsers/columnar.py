"""Reads the formats that are already typed columns: Parquet files, folders of Parquet parts, and DuckDB files.

Both formats store a repeated value once, so a small file can hold more than fits in memory. The size of the rows is
therefore found before they are decoded.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, listed_names
from kgmerge_assets.model.schema import KINDS, Kind, is_bookkeeping
from kgmerge_assets.read.files import limits, naming
from kgmerge_assets.read.files.block import (
    BLOCK_BYTES,
    Block,
    Job,
    KindMissingError,
    Origin,
    Request,
    counted,
    rows_per_block,
)
from kgmerge_assets.read.files.streams import Member, local_path, seekable
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath, children, size_of

# The most that one batch may take, even if each of its rows is as long as the longest.
_BATCH_BYTES = 128 << 20
# What a row, or an item of a list, takes apart from its text.
_ITEM_BYTES = 8

# DuckDB would otherwise fetch extensions.
_ISOLATED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "memory_limit": "1GB",
}
# DuckDB hands JSON to Arrow as plain text.
_MARKED = {"JSON": pa.json_(), "JSON[]": pa.list_(pa.json_())}
# Types that Arrow would get as raw bytes, or with a part missing. A name before a space is a field's.
_NOT_FOR_ARROW = re.compile(r"\b(U?HUGEINT|BIGNUM|BIT|INTERVAL|TIME WITH TIME ZONE|UNION|VARIANT|GEOMETRY|JSON)\b(?! )")
_VARIANT_GROUP = re.compile(r"group field_id=-?\d+ (.*) \(Variant\(\d+\)\) \{$", re.M)
_QUOTED = re.compile("\"[^\"]*\"|'[^']*'")


class ParquetReader(Reader):
    extensions = ("parquet", "pq")

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or member.start().startswith(b"PAR1\x15")

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        with seekable(member) as handle:
            yield from _jobs(_parquet_batches(handle, member.most_bytes, origin.label), origin)


def folder_jobs(folder: AnyPath, origin: Origin) -> Iterator[Job]:
    """The parts in a folder, in the order of their names, as one file."""
    jobs = _jobs(_folder_batches(folder, origin.label), origin)
    if not (first := next(jobs, None)):
        raise DataError(f"{origin.label} is a folder with no Parquet parts. Name the files in it instead.")
    return chain([first], jobs)


def _folder_batches(folder: AnyPath, label: str) -> Iterator[pa.RecordBatch]:
    for path in children(folder):
        if path.name.startswith((".", "_")):
            continue
        if path.is_dir():
            for batch in _folder_batches(path, f"{label}/{path.name}"):
                yield _with_partition(batch, path.name)
        elif naming.extension(path.name) in ParquetReader.extensions or "." not in path.name:
            with path.open("rb") as handle:
                # Hive numbers its parts and gives them no extension. A damaged one must not pass for a README.
                if "." in path.name or any(map(str.isdigit, path.name)) or handle.read(4) == b"PAR1":
                    yield from _parquet_batches(handle, limits.most_bytes(size_of(path)), f"{label}/{path.name}")


def _with_partition(batch: pa.RecordBatch, folder: str) -> pa.RecordBatch:
    """A folder named `column=value` holds a column that its parts leave out."""
    column, equals, value = map(unquote, folder.partition("="))
    if not equals or column in batch.schema.names:
        return batch
    value = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
    return batch.append_column(column, pa.repeat(arrays.text(value), len(batch)))


def _jobs(batches: Iterable[pa.RecordBatch], origin: Origin) -> Iterator[Job]:
    origin, number = replace(origin, unit="record"), 1
    for batch in batches:
        yield partial(Block, origin, origin.rows(counted(number, len(batch))), batch.schema.names, batch.columns)
        number += len(batch)


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _parquet_batches(handle: IO[bytes], most_bytes: int, label: str) -> Iterator[pa.RecordBatch]:
    try:
        file = pq.ParquetFile(handle, pre_buffer=False, buffer_size=1 << 18, page_checksum_verification=True)
        schema = file.schema_arrow
        limits.check_columns(len(schema), label)
        _check_stated_size(file, most_bytes, label)
        _check_types(file, label)
        # pandas stores a frame's unnamed index as if it were a column.
        kept = [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]
        size = rows = 0
        for batch in _row_groups(file, handle, label):
            size, rows = size + sum(map(_decoded_size, batch.columns)), rows + len(batch)
            limits.check_expansion(size, most_bytes, label)
            batch.validate(full=True)
            yield batch.select(kept)
        if rows != file.metadata.num_rows:
            raise OSError(f"it states {file.metadata.num_rows:,} rows and holds {rows:,}")
        if not rows:
            yield _no_rows(schema).select(kept)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{label} cannot be read as Parquet ({error}). Download or export it again.") from None


def _row_groups(file: pq.ParquetFile, handle: IO[bytes], label: str) -> Iterator[pa.RecordBatch]:
    """The file's rows in batches. Neighbouring row groups that allow batches of a like size are read together."""
    filled = (at for at in range(file.num_row_groups) if file.metadata.row_group(at).num_rows)
    bits = {at: _parquet_batch_rows(handle, file.metadata, at, label).bit_length() for at in filled}
    for length, groups in groupby(bits, bits.__getitem__):
        yield from file.iter_batches(1 << (length - 1), list(groups), use_threads=False)


def _check_stated_size(file: pq.ParquetFile, most_bytes: int, label: str) -> None:
    """Refuse a Parquet file whose pages, rows and list items alone are past the limit."""
    size = 0
    for index in range(file.num_row_groups):
        # Asking for no rows raises an error if a column's metadata is damaged. `group.column` would end the process.
        next(file.reader.iter_batches(0, [index], use_threads=False), None)
        group = file.metadata.row_group(index)
        items = sum(max(group.column(at).num_values - group.num_rows, 0) for at in range(group.num_columns))
        size += group.total_byte_size + _ITEM_BYTES * (group.num_rows + items)
    limits.check_expansion(size, most_bytes, label)


def _parquet_batch_rows(handle: IO[bytes], metadata: pq.FileMetaData, index: int, label: str) -> int:
    """How many rows of a row group can safely be decoded at once."""
    group = metadata.row_group(index)
    chunks = [chunk for chunk in map(group.column, range(group.num_columns)) if chunk.physical_type == "BYTE_ARRAY"]
    longest = _longest_in_dictionaries(handle, metadata, index, chunks)
    for chunk in chunks:
        # In this encoding, a value may repeat the whole of the one before it at almost no cost.
        if "DELTA_BYTE_ARRAY" in chunk.encodings and chunk.total_compressed_size < chunk.num_values // 4 + (1 << 16):
            longest[chunk.path_in_schema] = min(chunk.total_uncompressed_size, limits.LINE_BYTES // len(chunks))
    repeated = sum(longest.get(chunk.path_in_schema, 0) * chunk.num_values for chunk in chunks) // group.num_rows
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
        chunk.path_in_schema
        for chunk in chunks
        if chunk.has_dictionary_page and chunk.total_uncompressed_size * chunk.num_values > _BATCH_BYTES // len(chunks)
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


def _decoded_size(array: pa.Array) -> int:
    """A column's bytes with each value written out, as categories will be."""
    if array.null_count == len(array):
        return 0
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    if isinstance(array, pa.ListArray | pa.LargeListArray):
        return _ITEM_BYTES * len(array) + _decoded_size(array.flatten())
    if pa.types.is_dictionary(array.type) and array.type.value_type in (pa.string(), pa.large_string(), pa.binary()):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return int(array.nbytes)


class DuckDBReader(Reader):
    extensions = graph_extensions = ("duckdb", "ddb", "db")
    takes_query = True

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or bool(self.kinds(member))

    def kinds(self, member: Member) -> frozenset[Kind]:
        start = member.start()
        return frozenset(KINDS if start[8:12] == b"DUCK" and b"\0" in start[12:20] else ())

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        import duckdb

        # By default DuckDB would spill beside the file.
        with local_path(member) as path, tempfile.TemporaryDirectory(prefix="kgmerge-") as spill:
            try:
                with duckdb.connect(config=_ISOLATED | {"temp_directory": spill}) as database:
                    _attach_alone(database, path)
                    yield from _jobs(_database_batches(database, member, request), origin)
            except (duckdb.Error, OSError) as error:
                cause = str(error).partition("\n")[0]
                advice = "Close any program that is writing to it, or export it again."
                raise DataError(f"{origin.label} cannot be read as a DuckDB file ({cause}). {advice}") from None


def _attach_alone(database: Any, path: str) -> None:
    """Open the file for reading, and then let no query or view reach another."""
    # Views may use the name that DuckDB gives a database, which is its file's.
    stem = Path(path).name.lstrip(".").partition(".")[0]
    name = sql.name(f"{stem}_db" if stem.lower() in ("memory", "temp", "system", "main") else stem)
    database.execute(f"attach {sql.text(str(Path(path).absolute()))} as {name} (type duckdb, read_only)")
    database.execute(f"use {name}; set enable_external_access = false; set lock_configuration = true")


def chosen_table(tables: Sequence[str], member: Member, kind: Kind | None) -> str:
    """The table to read of a database that is given no query: that of the kind's name, or else its only one."""
    by_name = {name.lower(): name for name in tables}
    if kind and kind in by_name:
        return by_name[kind]
    may_be_any = not kind or (by_name.keys().isdisjoint(KINDS) and not member.archived)
    if len(tables) == 1 and may_be_any:
        return tables[0]
    advice = f"Its tables are: {listed_names(tables)}. Choose rows with `{{file: ..., query: select ...}}`."
    raise KindMissingError(member.label, kind, "table", advice)


def no_select(label: str) -> DataError:
    return DataError(f"{label}: its `query` must be one `select` statement. It may not write, or attach another file.")


def query_failure(label: str, error: Exception, tables: Sequence[str]) -> DataError:
    cause = str(error).partition("\n")[0].rstrip(".!")
    return DataError(f"{label}: the query failed: {cause}. The file's tables are: {listed_names(tables)}.")


def _database_batches(database: Any, member: Member, request: Request) -> Iterator[pa.RecordBatch]:
    import duckdb

    tables = [name for (name,) in database.execute("show tables").fetchall()]
    if not member.query:
        table = chosen_table(tables, member, request.kind)
        yield from _table_batches(database, table, member, is_release="row_ledger" in tables)
        return
    try:
        statements = database.extract_statements(member.query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise no_select(member.label)
        database.execute(f"create temporary view __rows as {statements[0].query}")
        yield from _table_batches(database, "__rows", member, is_release=False)
    except duckdb.IOException:
        raise
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        raise query_failure(member.label, error, tables) from None


def _table_batches(database: Any, table: str, member: Member, *, is_release: bool) -> Iterator[pa.RecordBatch]:
    types = {name: kind for name, kind, *_ in database.execute(f"describe {sql.name(table)}").fetchall()}
    names = [name for name in types if not (is_release and is_bookkeeping(name))]
    limits.check_columns(len(names), member.label)
    rows = _database_batch_rows(database, table, types, member.most_bytes, member.label)
    selected = sql.as_they_are(names)
    for name in names:
        if types[name] not in _MARKED and _NOT_FOR_ARROW.search(_QUOTED.sub("", types[name])):
            selected[name], types[name] = f"to_json({selected[name]})", "JSON"
    reader = database.sql(f"select {sql.select_list(selected)} from {sql.name(table)}").to_arrow_reader(rows)
    schema = pa.schema([(field.name, _MARKED.get(types[field.name], field.type)) for field in reader.schema])
    yield _no_rows(schema)
    for batch in reader:
        yield batch.cast(schema)


def _database_batch_rows(database: Any, table: str, types: Mapping[str, str], most_bytes: int, label: str) -> int:
    """How many rows of a DuckDB table can safely be fetched at once. Refuses a table that is past the limit."""
    sizes = (f"coalesce({_size(sql.name(name), kind)}, 0)" for name, kind in types.items())
    query = f"select (list_sum([{', '.join(sizes)}]) + {_ITEM_BYTES})::bigint from {sql.name(table)}"
    total = longest = 0
    for batch in database.sql(query).to_arrow_reader(2048):
        row_sizes = arrays.view(batch.column(0), np.int64)
        total, longest = total + int(row_sizes.sum()), max(longest, int(row_sizes.max(initial=0)))
        limits.check_expansion(total, most_bytes, label)
    limits.check_record(longest, label)
    return min(rows_per_block(len(types)) // 2, _BATCH_BYTES // (longest + 1))


def _size(column: str, kind: str) -> str:
    if kind == "VARCHAR[]":
        return f"list_sum(list_transform({column}, lambda item: strlen(item) + {_ITEM_BYTES}))"
    has_any_length = kind in ("VARCHAR", "JSON", "BLOB", "VARIANT") or kind.endswith(("]", ")"))
    return f"strlen({column}::varchar)" if has_any_length else "0"


def _check_types(file: pq.ParquetFile, label: str) -> None:
    """Refuse the types that Arrow hands over undecoded. Only the printed schema marks a VARIANT."""
    undecoded = [(leaf.path, "INTERVAL", "text") for leaf in file.schema if leaf.converted_type == "INTERVAL"]
    undecoded += [(name, "VARIANT", "JSON") for name in _VARIANT_GROUP.findall(str(file.schema))]
    if undecoded:
        name, kind, other = undecoded[0]
        raise DataError(
            f"{label}: the column '{name}' has the type {kind}, which cannot be read from Parquet. "
            f"Cast it to {other} when you write the file, or give the table as a DuckDB file."
        )
