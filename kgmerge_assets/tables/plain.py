"""A plain table on disk and in SQL.

Cells are stored values (see `model/schema.py`), so tables stack and join whatever their types. In Parquet and SQL,
columns are named by position, as `c0`, `c1` and so on. Their real names may then be anything, and never enter SQL.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.model import sql, typed
from kgmerge_assets.model.errors import DataError, column_suggestion, listed_names
from kgmerge_assets.model.schema import LINE_BITS, Column
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.store.fingerprints import digest_of_files
from kgmerge_assets.system.paths import AnyPath, parquet_files

TEXT = pa.large_string()
NO_VALUES = Column("none")
BLOCK_ROWS = 100_000
POSITION = ("_row", "_file")
_NO_ROWS = pa.record_batch([pa.nulls(0, pa.int64()), pa.nulls(0, TEXT)], POSITION)


@dataclass(frozen=True)
class TableBatch:
    """Some rows in memory: their positions, and each column's stored cells and type."""

    row: pa.Array
    file: pa.Array
    cells: dict[str, pa.Array]
    columns: dict[str, Column]

    def as_stored(self, names: Iterable[str]) -> pa.Table:
        """The rows as they are stored, with these columns in this order."""
        gap = pa.nulls(len(self.row), TEXT)
        sql_names = {sql_name(index): self.cells.get(name, gap) for index, name in enumerate(names)}
        return pa.table({"_row": self.row, "_file": self.file, **sql_names})


@dataclass(frozen=True)
class TableQuery:
    """A query with `_row`, `_file` and the columns `c0`, `c1` and so on. `_row` numbers the lines of `files` files."""

    query: Query
    columns: dict[str, Column]
    rows: int
    files: int = 1

    @property
    def relation(self) -> Relation:
        return Relation.of(self.query)

    @property
    def sql_names(self) -> dict[str, str]:
        return {name: sql_name(index) for index, name in enumerate(self.columns)}

    def comparable(self, name: str) -> str:
        """The SQL that reads a column as a key or a number: without its types, and null where it is empty."""
        return typed.comparable(self.sql_names[name], self.columns[name])


@dataclass(frozen=True)
class PlainTable:
    """Parquet parts, in the order of their rows. A part may lack the last columns."""

    parts: tuple[str, ...]
    columns: dict[str, Column]
    rows: int
    files: int
    digest: str
    # False for a transformer's output whose `_row` is missing or does not rise.
    in_order: bool = True

    def relation(self, engine: Engine, folder: AnyPath) -> TableQuery:
        return TableQuery(
            engine.scan([folder / part for part in self.parts]).query, self.columns, self.rows, self.files
        )

    def blocks(self, folder: AnyPath, size: int = BLOCK_ROWS, parts: Sequence[str] = ()) -> Iterator[TableBatch]:
        """The rows in order, of all parts or of some. A table without rows gives one empty block."""
        import pyarrow.parquet as pq

        for part in parts or self.parts:
            for file in parquet_files(folder / part):
                with file.open("rb") as handle, pq.ParquetFile(handle) as opened:
                    yield from (self._block(batch) for batch in opened.iter_batches(size))
        if not self.rows:
            yield self._block(_NO_ROWS)

    def whole(self, folder: AnyPath) -> TableBatch:
        blocks = list(self.blocks(folder))
        cells = {name: pa.concat_arrays([block.cells[name] for block in blocks]) for name in self.columns}
        rows, files = [block.row for block in blocks], [block.file for block in blocks]
        return TableBatch(pa.concat_arrays(rows), pa.concat_arrays(files), cells, self.columns)

    def _block(self, batch: pa.RecordBatch) -> TableBatch:
        present, gap = dict(zip(batch.schema.names, batch.columns, strict=True)), pa.nulls(len(batch), TEXT)
        cells = {name: present.get(sql_name(index), gap).cast(TEXT) for index, name in enumerate(self.columns)}
        return TableBatch(batch["_row"], batch["_file"].cast(TEXT), cells, self.columns)


@dataclass(frozen=True)
class TableInFolder:
    table: PlainTable
    folder: AnyPath


@dataclass(frozen=True)
class Parsed:
    table: PlainTable
    # The rows that `malformed: reject` set aside, with the columns `_reason` and `__content`.
    malformed: tuple[PlainTable, ...]
    # Malformed rows count too.
    rows_by_file: dict[str, int]
    # The user's files that the rows came from, also through tables.
    files: tuple[str, ...]


def write_blocks(blocks: Iterable[TableBatch], folder: AnyPath, stem: str) -> PlainTable:
    """Store blocks, whose columns may differ, as one table. Small blocks share a part."""
    import pyarrow.parquet as pq

    columns: dict[str, Column] = {}
    parts: list[str] = []
    waiting: list[pa.Table] = []
    rows = written = last_row = 0
    in_order = True

    def flush() -> None:
        parts.append(f"{stem}_{len(parts)}.parquet")
        with (folder / parts[-1]).open("wb") as file:
            stacked = pa.concat_tables(waiting or [pa.table(_NO_ROWS)], promote_options="default")
            pq.write_table(stacked, file, compression="lz4")
        waiting.clear()

    for block in blocks:
        columns |= {name: unified([columns.get(name, NO_VALUES), kind]) for name, kind in block.columns.items()}
        if rows - written >= BLOCK_ROWS:
            flush()
            written = rows
        waiting.append(block.as_stored(columns))
        rows += len(block.row)
        if len(block.row):
            in_order = in_order and not block.row.null_count and block.row[0].as_py() > last_row
            last_row = block.row[-1].as_py() if in_order else 0
    flush()
    content = digest_of_files(folder / part for part in parts)
    return PlainTable(tuple(parts), columns, rows, (last_row >> LINE_BITS) + 1, content, in_order)


def sql_name(index: int) -> str:
    return f"c{index}"


def select(values: Iterable[str], row: str = "_row", file: str = "_file") -> str:
    """The select list of a `TableQuery` that has these values."""
    return sql.select_list({"_row": row, "_file": file} | {sql_name(at): value for at, value in enumerate(values)})


def unified(columns: Iterable[Column]) -> Column:
    return reduce(Column.unify, columns, NO_VALUES)


def require_column(columns: Iterable[str], name: str, owner: str) -> None:
    if name not in (listed := list(columns)):
        hint = f"{column_suggestion(name, listed)} Its columns are: {listed_names(listed)}."
        raise DataError(f"{owner} has no column '{name}'.{hint}")
