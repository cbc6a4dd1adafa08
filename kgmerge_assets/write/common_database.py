"""The rows that a project's database and its editions' have in common, written once.

Each database then starts as a copy of that file, and only gets rows added. An edition never starts from a file that
held other rows, since deleted rows stay in a file's free blocks and dictionaries.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.system import durable
from kgmerge_assets.write.database import DatabaseState, ReleaseTable, write_database

Tables = Sequence[ReleaseTable]
# With fewer, writing them twice is quicker than another file.
LEAST_ROWS = 100_000


class CommonDatabase:
    """For databases that are written one after another, the project's first."""

    def __init__(self, path: Path, main: Tables, editions: Sequence[Tables]) -> None:
        self._path, self._tables = path, list(main)
        similar = [each for each in editions if 2 * _rows(_in_both(main, each)) > _rows(main)]
        for tables in similar:
            self._tables = _in_both(self._tables, tables)
        if not similar or _rows(self._tables) < LEAST_ROWS:
            self._tables = []

    def write(self, engine: DuckEngine, main: Tables) -> None:
        """`main` has the project's tables with queries that DuckDB can run."""
        if self._tables:
            self._path.unlink(missing_ok=True)
            write_database(engine, _in_both(main, self._tables), self._path, DatabaseState())

    def start(self, tables: Tables, path: Path) -> DatabaseState:
        """Copy the file to `path`, if it is written and these tables have all its rows. Returns what `path` holds."""
        held = DatabaseState.of(self._tables)
        if not (self._tables and self._path.exists() and DatabaseState.of(_in_both(self._tables, tables)) == held):
            return DatabaseState()
        durable.clone(self._path, path)
        return held


def _in_both(tables: Tables, others: Tables) -> list[ReleaseTable]:
    """The tables of sources' rows, with only the partitions that the others have too, under the same columns."""
    by_name, found = {each.name: each for each in others}, []
    for table in tables:
        other = by_name.get(table.name)
        if other and table.source_column and not table.view and _definition(table) == _definition(other):
            digests = {key: each.digest for key, each in other.partitions.items()}
            if same := {key: each for key, each in table.partitions.items() if digests.get(key) == each.digest}:
                found.append(replace(table, partitions=same))
    return found


def _definition(table: ReleaseTable) -> object:
    return table.empty, table.uncompressed


def _rows(tables: Tables) -> int:
    return sum(
        each.rows for table in tables if table.source_column and not table.view for each in table.partitions.values()
    )
