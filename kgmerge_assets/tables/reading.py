"""Reading files into a plain table."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.kgx.tabular import read_table
from kgmerge_assets.read.parsers.delimited import DelimitedReader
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
        first: list[str] = []
        for table in read_table(files, options, kind):
            first = first or _names(table)
            if len(table) and not options.header_row:
                _check_stacking(first, table)
            counts.update({each["values"]: each["counts"] for each in pc.value_counts(table["_file"]).to_pylist()})
            if _FAULT[0] in table.column_names:
                faulty.append(_block(table.filter(table[_FAULT[0]].is_valid()).select([*POSITION, *_FAULT])))
                table = table.filter(table[_FAULT[0]].is_null()).drop_columns(list(_FAULT))
            yield _block(table)

    table = write_blocks(blocks(), folder, stem)
    return Parsed(table, (write_blocks(faulty, folder, f"{stem}_malformed"),) if faulty else (), dict(counts))


def _names(table: pa.Table) -> list[str]:
    return [name.lower() for name in table.column_names if name not in (*POSITION, *_FAULT)]


def _check_stacking(first: Sequence[str], table: pa.Table) -> None:
    """Fail if a later text file seems to be a part that has no header of its own."""
    names, label = _names(table), table["_file"][0].as_py()
    is_text = naming.extension(label) in DelimitedReader.extensions
    if is_text and len(names) == len(first) and set(first).isdisjoint(names):
        raise DataError(
            f"{label} has as many columns as the first file, but none of their names, so its first row may be data. "
            "Name the columns with the setting `columns`, or set `header_row` if each file has its own header."
        )


def _block(table: pa.Table) -> TableBatch:
    data = {
        name: typed_cells.from_arrow(arrays.whole(table[name])) for name in table.column_names if name not in POSITION
    }
    return typed_cells.block_of(arrays.whole(table["_row"]), arrays.whole(table["_file"]), data)
