"""Reads the formats that are already typed columns: Parquet files, folders of Parquet parts, and DuckDB files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind, is_bookkeeping
from kgmerge_assets.read.files import limits, naming
from kgmerge_assets.read.files.block import (
    Block,
    Job,
    KindMissingError,
    Origin,
    Request,
    counted,
)
from kgmerge_assets.read.files.streams import Member, seekable
from kgmerge_assets.read.parsers import expansion
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath, children, size_of

# DuckDB would otherwise fetch extensions, and let a view in the file read other files.
_ISOLATED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
    "threads": 1,
    "memory_limit": "1GB",
}
# DuckDB hands JSON to Arrow as plain text.
_MARKED = {"JSON": pa.json_(), "JSON[]": pa.list_(pa.json_())}
# Types that Arrow would get as raw bytes, or with a part missing. A name before a space is a field's.
_NOT_FOR_ARROW = re.compile(r"\b(U?HUGEINT|BIGNUM|BIT|INTERVAL|TIME WITH TIME ZONE|UNION|VARIANT|GEOMETRY|JSON)\b(?! )")
_QUOTED = re.compile("\"[^\"]*\"|'[^']*'")


def _jobs(batches: Iterable[pa.RecordBatch], origin: Origin) -> Iterator[Job]:
    origin, number = replace(origin, unit="record"), 1
    for batch in batches:
        yield partial(Block, origin, origin.rows(counted(number, len(batch))), batch.schema.names, batch.columns)
        number += len(batch)


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, each.type) for each in schema], schema=schema)


def _parquet_batches(handle: IO[bytes], most_bytes: int, label: str) -> Iterator[pa.RecordBatch]:
    try:
        file = pq.ParquetFile(handle, pre_buffer=False, buffer_size=1 << 18, page_checksum_verification=True)
        schema = file.schema_arrow
        limits.check_columns(len(schema), label)
        expansion.check_stated_size(file, most_bytes, label)
        # pandas stores a frame's unnamed index as if it were a column.
        kept = [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]
        size = rows = 0
        for batch in _row_groups(file, handle, label):
            size, rows = size + sum(map(expansion.decoded_size, batch.columns)), rows + len(batch)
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
    bits = {at: expansion.parquet_batch_rows(handle, file.metadata, at, label).bit_length() for at in filled}
    for length, groups in groupby(bits, bits.__getitem__):
        yield from file.iter_batches(1 << (length - 1), list(groups), use_threads=False)


class ParquetReader(Reader):
    extensions = ("parquet", "pq")

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or member.start().startswith(b"PAR1\x15")

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        with seekable(member) as handle:
            yield from _jobs(_parquet_batches(handle, member.most_bytes, origin.label), origin)


def folder_jobs(folder: AnyPath, origin: Origin) -> Iterator[Job]:
    """The parts in a folder, in the order of their names, as one file."""
    found = False
    for job in _jobs(_folder_batches(folder, origin.label), origin):
        found = True
        yield job
    if not found:
        raise DataError(f"{origin.label} is a folder with no Parquet parts. Name the files in it instead.")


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


class DuckDBReader(Reader):
    extensions = graph_extensions = ("duckdb", "ddb", "db")

    def recognises(self, member: Member) -> bool:
        return super().recognises(member) or bool(self.kinds(member))

    def kinds(self, member: Member) -> frozenset[Kind]:
        start = member.start()
        return frozenset(KINDS if start[8:12] == b"DUCK" and b"\0" in start[12:20] else ())

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        return _database_jobs(member, origin, request)


def _database_jobs(member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    import duckdb

    local = isinstance(member.path, Path)
    with seekable(member if local else replace(member, path=None)) as handle:
        try:
            with duckdb.connect(handle.name, read_only=True, config=_ISOLATED) as database:
                yield from _jobs(_table_batches(database, member, request), origin)
        except (duckdb.Error, OSError) as error:
            cause = str(error).partition("\n")[0]
            advice = "Close any program that is writing to it, or export it again."
            raise DataError(f"{origin.label} cannot be read as a DuckDB file ({cause}). {advice}") from None


def _table_batches(database: Any, member: Member, request: Request) -> Iterator[pa.RecordBatch]:
    tables = [name.lower() for (name,) in database.execute("show tables").fetchall()]
    table = request.kind or (tables[0] if len(tables) == 1 else None)
    if table is None or table not in tables:
        raise KindMissingError(member.label, request.kind, "table")
    types = {name: kind for name, kind, *_ in database.execute(f"describe {sql.name(table)}").fetchall()}
    names = [name for name in types if not ("row_ledger" in tables and is_bookkeeping(name))]
    limits.check_columns(len(names), member.label)
    rows = expansion.database_batch_rows(database, table, types, member.most_bytes, member.label)
    selected = sql.as_they_are(names)
    for name in names:
        if types[name] not in _MARKED and _NOT_FOR_ARROW.search(_QUOTED.sub("", types[name])):
            selected[name], types[name] = f"to_json({selected[name]})", "JSON"
    reader = database.sql(f"select {sql.select_list(selected)} from {sql.name(table)}").to_arrow_reader(rows)
    schema = pa.schema([(each.name, _MARKED.get(types[each.name], each.type)) for each in reader.schema])
    yield _no_rows(schema)
    for batch in reader:
        yield batch.cast(schema)
