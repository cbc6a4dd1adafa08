"""The interface through which stages run SQL, and hold intermediate results."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

import pyarrow as pa

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Row, RowRange
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.system.paths import AnyPath

if TYPE_CHECKING:
    from kgmerge_assets.engines.duck import DuckEngine

T = TypeVar("T")


class Engine(Protocol):
    """Runs queries written in DuckDB's dialect, in the forms that `sql.py` shows. Safe to call from several threads.

    Beside standard functions, queries may use `sql.hashed`, whose
    values differ between engines, `sql.list_union` and `sql.without_repeats`.
    `len` measures a list, and `length` a text.
    """

    # How many `call`s or sources are worth running at once. None if they all share this machine's cores.
    cluster_tasks: int | None

    @property
    def local(self) -> "DuckEngine":
        """DuckDB on this machine, for database files. It does not know another engine's relations."""

    def scan(self, paths: Sequence[AnyPath]) -> Relation:
        """The relation of one or more Parquet tables, stacked by column name."""

    def rows(self, query: Query) -> list[Row]:
        """A small result, as Python values."""

    def problem_with(self, query: Query) -> str | None:
        """Why a query that holds a user's SQL is not one valid query, in the engine's words."""

    def arrow(self, query: Query) -> pa.Table:
        """A result collected on this machine. Never one that grows with the number of edges."""

    def write(self, query: Query, path: AnyPath) -> None:
        """Store a result as a Parquet table for `scan`: a file, or a folder of parts."""

    def write_lines(self, query: Query, row_ranges: Sequence[RowRange], path: AnyPath) -> int:
        """Write a query's `line` column as `line_files.py` says, and count the lines. The ranges cover all rows."""

    def write_parquet(self, query: Query, path: AnyPath) -> None:
        """Export a result as one Parquet file, in which every column may hold nulls."""

    def write_parts(self, query: Query, folder: AnyPath) -> list[AnyPath]:
        """Export a result as one or more Parquet files in a new folder."""

    def kept(self, query: Query) -> AbstractContextManager[Relation]:
        """The relation of a result that is computed once and held, in memory or on disk, for the block."""

    def repeated(self, hashes: Query, rows: int) -> AbstractContextManager[Relation]:
        """The relation of each hash `h` that occurs more than once, with its count `n`, for the block.

        The query gives one column, `h`, which is never null, in at most `rows` rows.
        """

    def uploaded(self, table: pa.Table) -> AbstractContextManager[Relation]:
        """The relation of a table from this machine, for the block."""

    def run_all(self, tasks: Sequence[Task[T]]) -> list[T]:
        """Run tasks that query this engine side by side, and give their results in order."""

    def call(self, task: Callable[[], T]) -> T:
        """Run a picklable Python task, such as parsing files, where the engine does its work."""


class Workspace(ExitStack):
    """Relations that last until the block ends."""

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine = engine

    def keep(self, query: Query) -> Relation:
        return self.enter_context(self.engine.kept(query))

    def keep_all(self, queries: Sequence[Query]) -> Relation:
        """The relation of all their rows. A query is planned on one core, so several small ones are done sooner."""
        kept = self.engine.run_all([Task(0, partial(self.keep, query)) for query in queries])
        return Relation.of(sql.union(relation.query for relation in kept))

    def repeated(self, hashes: Query, rows: int) -> Relation:
        return self.enter_context(self.engine.repeated(hashes, rows))

    def upload(self, table: pa.Table) -> Relation:
        return self.enter_context(self.engine.uploaded(table))

    def count(self, relation: Relation, condition: str = "true") -> int:
        return int(self.engine.rows(f"select count(*) from {relation} as t where {condition}")[0][0])
