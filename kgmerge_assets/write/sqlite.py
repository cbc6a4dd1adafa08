"""The graph as one SQLite file, laid out so that Datasette can search it and follow its edges."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ENDS, KINDS, NAME_COLUMNS, TRIPLE, Column, Kind, Schema
from kgmerge_assets.model.typed import sql_type
from kgmerge_assets.store.fingerprints import checksum, digest
from kgmerge_assets.system.paths import AnyPath, move, on_disk
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, PartRows, ReleaseFile

_TYPES = {"boolean": "integer", "bigint": "integer", "double": "real"}
_CONSTRAINTS = {("nodes", "id"): "primary key", **{("edges", end): "references nodes (id)" for end in ENDS}}
_INDEXED = {"nodes": ("name",), "edges": TRIPLE, "closure": ("subject_id", "object_id")}
_CLOSURE = dict.fromkeys(("subject_id", "predicate_id", "object_id"), Column())
# A file that is not finished is never published, so it needs no journal. A negative cache size is in KiB.
_PRAGMAS = "pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -65536"
_BATCH_ROWS = 16_384


class SqliteFormat(ExportFormat):
    """Its parts are Parquet files, which this machine loads into the database."""

    extension = "sqlite"

    def write_part(self, part: PartRows, path: AnyPath) -> None:
        self.engine.write_parquet(part.typed, path)

    def files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        closure = graph.table("closure")
        content = digest([graph.digest, closure and closure.content])
        rows = sum(part.rows for kind in KINDS for part in graph.parts[kind].values())
        write = partial(self._write, graph, closure.files if closure else ())
        yield ReleaseFile.of_writer(f"{graph.settings.name}.sqlite", content, write, rows)

    def source_files(self, graph: ExportedGraph) -> Iterator[ReleaseFile]:
        """None, since a source's edges refer to other sources' nodes."""
        return iter(())

    def _write(self, graph: ExportedGraph, closure: Sequence[AnyPath], target: AnyPath) -> str:
        path = target if isinstance(target, Path) else graph.local_scratch / target.name
        path.unlink(missing_ok=True)
        try:
            with closing(sqlite3.connect(path)) as database:
                database.executescript(_PRAGMAS)
                for kind in KINDS:
                    _add_table(database, kind, graph.columns[kind], self._rows(graph, kind))
                if closure:
                    rows = (self._batches(file, "*", "all") for file in closure)
                    _add_table(database, "closure", _CLOSURE, chain.from_iterable(rows))
                _add_search(database, [name for name in NAME_COLUMNS if name in graph.columns["nodes"]])
                database.commit()
        except sqlite3.Error as error:
            raise DataError(f"SQLite could not write {target.name}: {error}.") from error
        sha256 = checksum(path, "sha256")
        if path != target:
            move(path, target)
        return sha256

    def _rows(self, graph: ExportedGraph, kind: Kind) -> Iterator[pa.RecordBatch]:
        values = ", ".join(_value(name, column) for name, column in graph.columns[kind].items())
        for part in graph.parts[kind].values():
            yield from self._batches(part.path, values, "_row")

    def _batches(self, file: AnyPath, values: str, order: str) -> Iterator[pa.RecordBatch]:
        local = self.engine.local
        with on_disk(file) as path:
            rows = local.cursor.sql(f"select {values} from {local.scan([path])} order by {order}")
            yield from rows.to_arrow_reader(_BATCH_ROWS)


def _value(name: str, column: Column) -> str:
    """An expression for what SQLite stores: a list is a JSON array, and a boolean is 0 or 1."""
    if column.is_array:
        return f"to_json(cast({sql.name(name)} as {sql_type(column)}))"
    return f"cast({sql.name(name)} as integer)" if column.item == "boolean" else sql.name(name)


def _add_table(database: sqlite3.Connection, table: str, columns: Schema, batches: Iterable[pa.RecordBatch]) -> None:
    names = _column_names(columns)
    definitions = (
        f"{names[name]} {_TYPES.get(sql_type(column), 'text')} {_CONSTRAINTS.get((table, name), '')}".strip()
        for name, column in columns.items()
    )
    database.execute(f"create table {table} ({', '.join(definitions)})")
    for batch in batches:
        # Most columns are empty in any one source, and passing their nulls would take most of the time.
        filled = {
            name: values.to_pylist()
            for name, values in zip(names.values(), batch.columns, strict=True)
            if values.null_count < len(values)
        }
        insert = f"insert into {table} ({', '.join(filled)}) values ({', '.join('?' * len(filled))})"
        database.executemany(insert, zip(*filled.values(), strict=True))
    for name in _INDEXED[table]:
        if name in columns:
            database.execute(f"create index {table}_by_{name} on {table} ({name})")


def _column_names(columns: Schema) -> Mapping[str, str]:
    """Each column's quoted name. One called `rowid` would hide the row numbers that searches and links go by."""
    taken, other_name = set(map(str.lower, columns)), "rowid_"
    while other_name in taken:
        other_name += "_"
    return {name: sql.name(other_name if name.lower() == "rowid" else name) for name in columns}


def _add_search(database: sqlite3.Connection, columns: Sequence[str]) -> None:
    # Datasette finds a table's full-text index by this very spelling of `content`.
    database.execute(f'create virtual table nodes_fts using fts5({sql.names(columns)}, content="nodes")')
    database.execute("insert into nodes_fts (nodes_fts) values ('rebuild')")
