"""Writing blocks of rows as a plain table."""

from collections.abc import Iterable

import pyarrow as pa

from kgmerge_assets.model.schema import LINE_BITS, Column
from kgmerge_assets.store.fingerprints import digest_of_files
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables.plain import BLOCK_ROWS, NO_VALUES, PlainTable, TableBatch, unified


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
            pq.write_table(pa.concat_tables(waiting, promote_options="default"), file, compression="lz4")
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
    if not waiting:
        waiting.append(TableBatch(pa.nulls(0, pa.int64()), pa.nulls(0, pa.large_string()), {}, {}).as_stored(()))
    flush()
    content = digest_of_files(folder / part for part in parts)
    return PlainTable(tuple(parts), columns, rows, (last_row >> LINE_BITS) + 1, content, in_order)
