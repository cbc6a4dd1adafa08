"""Writing the release's DuckDB file, anew or by patching a copy of the previous one."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import duckdb

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import STORAGE_VERSION, DuckEngine
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.sql import Query
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.parallel import Task, dealt
from kgmerge_assets.system.paths import AnyPath

# Enough to fill row groups, and few enough to bound the memory of a statement's joins.
_STATEMENT_ROWS = 500_000
_ROUND_ROWS = 1_500_000
# Under a lower memory limit, both of those shrink in proportion.
_AMPLE_MEMORY = 1600 << 20
# Each query holds buffers for its columns until the statement ends, however few rows it gives.
_COLUMNS_AT_ONCE = 600
# A row group is held whole until it is compressed, and a row with lists of ancestors takes kilobytes.
_SMALL_ROW_GROUP = 16_384
# Patching leaves holes, so the file is written anew once this fraction of its rows has been replaced.
_MOST_REPLACED = 1 / 3


@dataclass(frozen=True)
class Patch:
    """Brings an earlier state of a partition up to date: the rows that meet the condition go, and others come."""

    condition: str
    added: "TablePartition"


@dataclass(frozen=True)
class TablePartition:
    """Rows that are replaced together. `rows` may be an estimate.

    `queries` gives them, as so many row ranges if it can.
    """

    digest: str
    rows: int
    queries: Callable[[int], Sequence[Query]]
    # The patch for the state with an earlier digest. Without one, the partition is replaced whole.
    patch_for: Callable[[str], Patch | None] = lambda digest: None


@dataclass(frozen=True)
class View:
    """A query over other tables of the release, by their names. It has a row for each row of the first."""

    query: Query
    tables: Sequence["ReleaseTable"]


@dataclass(frozen=True)
class ReleaseTable:
    """`empty` is a query with the table's columns and no rows. With a `source_column`, a partition is a source."""

    name: str
    empty: Query
    partitions: dict[str, TablePartition]
    source_column: str | None = None
    uncompressed: tuple[str, ...] = ()
    # Parquet files that are fit to publish as they are. The database keeps the order of their rows.
    files: Sequence[AnyPath] = ()
    # The database has this in place of the rows. Only Parquet tables are then written from the partitions.
    view: View | None = None

    @property
    def query(self) -> Query:
        """All its rows, for the build's engine."""
        if self.view:
            return over_tables({table.name: table.query for table in self.view.tables}, self.view.query)
        return self.query_of(self.partitions.values())

    def query_of(self, partitions: Iterable[TablePartition]) -> Query:
        """The rows of some partitions. The empty query goes first, to give them the table's own names and types."""
        queries = (query for partition in partitions for query in partition.queries(1) if query != self.empty)
        return sql.union([self.empty, *queries])

    @property
    def content(self) -> str:
        """Equal for equal rows and columns."""
        # A table without sources may name a folder of the cache in `empty`.
        columns = self.empty if self.source_column else None
        return digest([columns, {key: partition.digest for key, partition in self.partitions.items()}])

    @classmethod
    def of_files(cls, name: str, engine: Engine, files: Sequence[AnyPath], content: str, rows: int) -> "ReleaseTable":
        query = f"select * from {engine.scan(files)}"
        return replace(cls.of_query(name, f"{query} where false", query, content, rows), files=files)

    @classmethod
    def of_query(cls, name: str, empty: Query, query: Query, content: str, rows: int) -> "ReleaseTable":
        """A table that is always written whole."""
        return cls(name, empty, {"": TablePartition(content, rows, lambda _: [query])})

    @classmethod
    def of_rows(
        cls, name: str, columns: Mapping[str, str], rows: Sequence[Sequence[str | int | None]]
    ) -> "ReleaseTable":
        return cls.of_query(name, sql.empty(columns), sql.literal_rows(columns, rows), digest(rows), 0)


def over_tables(tables: Mapping[str, Query], query: Query) -> Query:
    """A query that reads tables by name, made whole with a query for each."""
    named = ", ".join(f"{sql.name(name)} as ({rows})" for name, rows in tables.items())
    return f"{named and f'with {named} '}select * from ({query}) as t"


def _stored(tables: Iterable[ReleaseTable]) -> list[ReleaseTable]:
    return [table for table in tables if not table.view]


@dataclass(frozen=True)
class DatabaseState:
    """What a written file holds, for the next build to patch it."""

    layout: str = ""
    partitions: dict[str, dict[str, tuple[str, int]]] = field(default_factory=dict)
    replaced_rows: int = 0

    @classmethod
    def of(cls, tables: Sequence[ReleaseTable], replaced_rows: int = 0) -> "DatabaseState":
        partitions = {
            table.name: {key: (partition.digest, partition.rows) for key, partition in table.partitions.items()}
            for table in _stored(tables)
        }
        by_source = [
            (table.name, table.source_column and table.empty, table.view and table.view.query) for table in tables
        ]
        return cls(digest(by_source), partitions, replaced_rows)

    def outdated(self, table: ReleaseTable) -> dict[str, int]:
        """The partitions of the table that must go, with their sizes."""
        held = self.partitions.get(table.name, {})
        return {
            key: rows
            for key, (was, rows) in held.items()
            if key not in table.partitions or table.partitions[key].digest != was
        }

    def patches(self, table: ReleaseTable) -> dict[str, Patch]:
        """For those of the `outdated` partitions that need not go whole."""
        held, remaining = self.partitions.get(table.name, {}), self.outdated(table).keys() & table.partitions.keys()
        return {key: patch for key in sorted(remaining) if (patch := table.partitions[key].patch_for(held[key][0]))}

    def _replaced(self, table: ReleaseTable) -> int:
        patches = self.patches(table)
        return sum(patches[key].added.rows if key in patches else rows for key, rows in self.outdated(table).items())

    def patched(self, tables: Sequence[ReleaseTable]) -> "DatabaseState | None":
        """The state after patching, if that is possible and worth it."""
        after = DatabaseState.of(tables, self.replaced_rows + sum(map(self._replaced, tables)))
        size = sum(partition.rows for table in _stored(tables) for partition in table.partitions.values())
        return after if after.layout == self.layout and after.replaced_rows <= size * _MOST_REPLACED else None


def write_database(
    engine: DuckEngine, tables: Sequence[ReleaseTable], path: Path, held: DatabaseState
) -> dict[str, int]:
    """Bring the file at `path`, which holds `held`, up to date. Returns each table's number of rows."""
    attach = f"attach {sql.text(str(path))} as release (storage_version {sql.text(STORAGE_VERSION)}"
    opening = f"{attach})"
    # Unlike detaching, a checkpoint reports a full disk.
    closing = "checkpoint release; detach release"
    inserts: list[Task[object]] = []
    in_order: list[str] = []
    cursor, scale = engine.cursor, min(engine.memory_limit() / _AMPLE_MEMORY, 1)
    cursor.execute(opening)
    for table in _stored(tables):
        target, missing = f"release.{sql.name(table.name)}", _remove_outdated(cursor, table, held)
        if table.files:
            in_order += [f"insert into {target} {query}" for partition in missing for query in partition.queries(1)]
            continue
        most_queries = max(_COLUMNS_AT_ONCE // len(cursor.table(target).columns), 2)
        for size, queries in _batches(missing, math.ceil(_STATEMENT_ROWS * scale), most_queries):
            inserts.append(Task(size, partial(engine.rows, f"insert into {target} from ({sql.union(queries)})")))
    for number, statements in enumerate(_rounds(inserts, math.ceil(_ROUND_ROWS * scale))):
        if number:
            # DuckDB keeps what it has written in memory for as long as the file is open.
            cursor.execute(f"{closing}; {opening}")
        with engine.streaming_wide_rows():
            engine.run_all(statements)
    for statement in in_order:
        cursor.execute(f"{closing}; {attach}, row_group_size {_SMALL_ROW_GROUP})")
        with engine.keeping_order():
            cursor.execute(statement)
    for table in tables:
        if table.view:
            cursor.execute(f"create or replace view release.{sql.name(table.name)} as {table.view.query}")
    counts = sql.union(map(_count, tables))
    written = sorted(engine.rows(counts))
    cursor.execute(f"{closing}; {opening}")
    rows = sorted(engine.rows(counts))
    cursor.execute("detach release")
    if rows != written:
        raise DataError(f"{path.name} lacks rows that were written to it, so nothing was published. Build again.")
    return dict(rows)


def _remove_outdated(
    cursor: duckdb.DuckDBPyConnection, table: ReleaseTable, held: DatabaseState
) -> list[TablePartition]:
    """Leave the table with only its current rows, which may be none. Returns the rows that it then lacks."""
    target, outdated, patches = f"release.{sql.name(table.name)}", held.outdated(table), held.patches(table)
    if not held.partitions.get(table.name) or (outdated and not table.source_column):
        cursor.execute(f"create or replace table {target} ({_column_definitions(cursor, table)})")
    elif table.source_column:
        for key in outdated:
            which = patches[key].condition if key in patches else "true"
            cursor.execute(f"delete from {target} where {sql.name(table.source_column)} = {sql.text(key)} and {which}")
    present = held.partitions.get(table.name, {}).keys() - outdated.keys()
    lacking = {key: partition for key, partition in table.partitions.items() if key not in present}
    return [patches[key].added if key in patches else partition for key, partition in lacking.items()]


def _count(table: ReleaseTable) -> Query:
    counted = table.view.tables[0] if table.view else table
    return f"select {sql.text(table.name)}, count(*) from release.{sql.name(counted.name)}"


def _column_definitions(cursor: duckdb.DuckDBPyConnection, table: ReleaseTable) -> str:
    empty = cursor.sql(table.empty)
    return ", ".join(
        f"{sql.name(name)} {kind}" + (" using compression uncompressed" if name in table.uncompressed else "")
        for name, kind in zip(empty.columns, empty.types, strict=True)
    )


def _batches(
    partitions: Sequence[TablePartition], most_rows: int, most_queries: int
) -> Iterator[tuple[int, list[str]]]:
    """The queries of each statement, with about how many rows they give."""
    batch: list[str] = []
    rows = 0
    for partition in partitions:
        queries = partition.queries(partition.rows // most_rows + 1)
        for query in queries:
            if batch and (rows + partition.rows // len(queries) > most_rows or len(batch) == most_queries):
                yield rows, batch
                batch, rows = [], 0
            batch.append(query)
            rows += partition.rows // len(queries)
    if batch:
        yield rows, batch


def _rounds(inserts: Sequence[Task[object]], most_rows: int) -> list[list[Task[object]]]:
    """The statements dealt into rounds of about equal size."""
    return [
        statements
        for statements in dealt(inserts, sum(insert.size for insert in inserts) // most_rows + 1)
        if statements
    ]
