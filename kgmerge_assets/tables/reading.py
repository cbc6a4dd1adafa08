"""Reading files into a plain table."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.kgx.tabular import read_table
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import POSITION, Parsed, TableBatch
from kgmerge_assets.tables.storing import write_blocks

_FAULT = ("_reason", "__content")


def parse(files: Sequence[InputFile], options: ReadOptions, kind: Kind | None, folder: AnyPath, stem: str) -> Parsed:
    counts: Counter[str] = Counter()
    faulty: list[TableBatch] = []

    def blocks() -> Iterator[TableBatch]:
        for table in read_table(files, options, kind):
            counts.update({each["values"]: each["counts"] for each in pc.value_counts(table["_file"]).to_pylist()})
            if _FAULT[0] in table.column_names:
                faulty.append(_block(table.filter(table[_FAULT[0]].is_valid()).select([*POSITION, *_FAULT])))
                table = table.filter(table[_FAULT[0]].is_null()).drop_columns(list(_FAULT))
            yield _block(table)

    table = write_blocks(blocks(), folder, stem)
    return Parsed(table, (write_blocks(faulty, folder, f"{stem}_malformed"),) if faulty else (), dict(counts))


def _block(table: pa.Table) -> TableBatch:
    data = {
        name: typed_cells.from_arrow(arrays.whole(table[name])) for name in table.column_names if name not in POSITION
    }
    return typed_cells.block_of(arrays.whole(table["_row"]), arrays.whole(table["_file"]), data)
