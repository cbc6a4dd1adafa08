"""The task that runs a source's `sql`, and the tracing of output rows to input rows.

Users' queries are DuckDB's on every engine. One thread gives the same rows in the same order each time, and
the query can read no file, since none would be in the fingerprint.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from kgmerge_assets.engines.duck import OFFLINE
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.kgx import columns
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import BLOCK_ROWS, TEXT, PlainTable, TableBatch, TableInFolder, write_blocks

INPUT_ROW = "input_row"


def run_query(
    query: str, title: str, memory_limit: str | None, tables: Mapping[str, TableInFolder], folder: AnyPath
) -> PlainTable:
    """`tables` has `input`, and any other that the query reads."""
    given = tables["input"]
    if not given.table.columns:
        return write_blocks((), folder, "queried")
    with TemporaryDirectory(dir=folder if isinstance(folder, Path) else None) as spill:
        config: dict[str, Any] = {**OFFLINE, "threads": 1, "temp_directory": spill, "python_enable_replacements": False}
        with duckdb.connect(config=config | ({"memory_limit": memory_limit} if memory_limit else {})) as database:
            database.execute("set enable_progress_bar = false")
            for name, stored in tables.items():
                for number, block in enumerate(typed_cells.typed_tables(stored.table, stored.folder)):
                    statement = f"insert into {name}" if number else f"create table {name} as"
                    database.register("block", block)
                    database.execute(f"{statement} select * from block")
                    database.unregister("block")
            database.execute("set enable_external_access = false")
            try:
                return write_blocks(_results(database, query, title, given), folder, "queried")
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                raise DataError(f"{title}: the query failed. Its table is named `input`.\n{error}") from None


def _results(database: duckdb.DuckDBPyConnection, query: str, title: str, given: TableInFolder) -> Iterator[TableBatch]:
    if [statement.type for statement in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        raise DataError(f"{title}: give one SELECT statement.")
    relation = database.sql(query)
    types, names = list(map(str, relation.types)), columns.unique(relation.columns)
    traced = INPUT_ROW in names and INPUT_ROW not in given.table.columns
    known = [(block.row, block.file) for block in given.table.blocks(given.folder)] if traced else []
    row, file = (pa.concat_arrays([position[at] for position in known]) if traced else pa.nulls(0) for at in (0, 1))
    for batch in relation.to_arrow_reader(BLOCK_ROWS):
        data = dict(zip(names, batch.columns, strict=True))
        # DuckDB hands JSON to Arrow as plain text.
        data |= {name: data[name].cast(pa.json_()) for name, kind in zip(names, types, strict=True) if kind == "JSON"}
        numbers = data.pop(INPUT_ROW).to_numpy(zero_copy_only=False) if traced else None
        encoded = {name: typed_cells.from_arrow(cells) for name, cells in data.items()}
        yield typed_cells.block_of(*positions(row, file, numbers, batch.num_rows), encoded)
    # A result without rows still has its columns.
    empty = {name: typed_cells.from_arrow(pa.nulls(0)) for name in names if not (traced and name == INPUT_ROW)}
    yield typed_cells.block_of(*positions(row, file, None, 0), empty)


def positions(row: pa.Array, file: pa.Array, numbers: np.ndarray | None, length: int) -> tuple[pa.Array, pa.Array]:
    """The `_row` and `_file` of an output of this length.

    Users' code sees rows numbered from 0, as a frame's index or a query's `rowid`. If the output has those `numbers`,
    still rising, each row keeps its file and line. Otherwise both are null, and the row is numbered when it is stored.
    """
    if numbers is not None and numbers.dtype.kind == "i" and (np.diff(numbers, prepend=-1, append=len(row)) > 0).all():
        return row.take(numbers), file.take(numbers)
    return pa.nulls(length, pa.int64()), pa.nulls(length, TEXT)
