"""Reading users' files into a plain table, and exporting a plain table as a file for users."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import ne

import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import naming
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.read.kgx.tabular import read_table
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.read.parsers.delimited import DelimitedReader
from kgmerge_assets.read.parsers.numbers import NUMBER
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.settings.table_settings import TableFormat
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import in_order
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import POSITION, TEXT, Parsed, PlainTable, TableBatch, write_blocks

# The columns that only a malformed row fills.
_FAULT = ("_reason", "__content")
# Rows at a time: few enough to stay in the processor's cache while they are joined into lines.
_TEXT_ROWS = 10_000
_QUOTE, _NOTHING = arrays.text('"').cast(TEXT), arrays.text("").cast(TEXT)
# What a spreadsheet would run as a formula. A negative number, or the bare `+` of a DNA strand, is not one.
_FORMULA = re.compile(rf"\s*(?:[=@]|(?!(?>{NUMBER})\s*\Z)[-+].*?\w)", re.S)


def parse(files: Sequence[InputFile], options: ReadOptions, kind: Kind | None, folder: AnyPath, stem: str) -> Parsed:
    counts: Counter[str] = Counter()
    faulty: list[TableBatch] = []

    def blocks() -> Iterator[TableBatch]:
        first: list[str] = []
        for table in read_table(files, options, kind):
            first = first or _names(table)
            if len(table) and not options.header_row:
                _check_stacking(first, table)
            counts.update({file["values"]: file["counts"] for file in pc.value_counts(table["_file"]).to_pylist()})
            if _FAULT[0] in table.column_names:
                faulty.append(_block(table.filter(table[_FAULT[0]].is_valid()).select([*POSITION, *_FAULT])))
                table = table.filter(table[_FAULT[0]].is_null()).drop_columns(list(_FAULT))
            yield _block(table)

    table = write_blocks(blocks(), folder, stem)
    malformed = (write_blocks(faulty, folder, f"{stem}_malformed"),) if faulty else ()
    return Parsed(table, malformed, dict(counts), tuple(counts))


def _names(table: pa.Table) -> list[str]:
    return [name.lower() for name in table.column_names if name not in (*POSITION, *_FAULT)]


def _check_stacking(first: Sequence[str], table: pa.Table) -> None:
    """Fail if a later text file seems to lack a header, so that its first row was taken for one."""
    names, label = _names(table), table["_file"][0].as_py()
    is_text = naming.extension(label) in DelimitedReader.extensions
    if is_text and len(names) == len(first) and set(first).isdisjoint(names):
        raise DataError(
            f"{label} has as many columns as the first file, but none of their names, so its first row may be data. "
            "Name the columns with the setting `columns`, or set `header_row` if each file has its own header."
        )


def _block(table: pa.Table) -> TableBatch:
    columns = {name: arrays.whole(table[name]) for name in table.column_names}
    row, file = columns.pop("_row"), columns.pop("_file")
    return typed_cells.block_of(row, file, {name: typed_cells.from_arrow(cells) for name, cells in columns.items()})


def export(table: PlainTable, folder: AnyPath, form: TableFormat, escape_formulas: bool, path: AnyPath) -> int:
    """Write the file, and return how many cells were escaped."""
    if form == "parquet":
        _write_parquet(table, folder, path)
    elif form == "jsonl":
        with path.open("wb") as file:
            for block in table.blocks(folder):
                columns = (typed_cells.to_python(block.cells[name], kind) for name, kind in table.columns.items())
                records = (dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True))
                file.writelines(json_text.dumps(record) + b"\n" for record in records)
    else:
        return _write_delimited(table, folder, "," if form == "csv" else "\t", escape_formulas and form == "csv", path)
    return 0


def _write_parquet(table: PlainTable, folder: AnyPath, path: AnyPath) -> None:
    import pyarrow.parquet as pq

    blocks = typed_cells.typed_tables(table, folder)
    first = next(blocks)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def _text_blocks(table: PlainTable, folder: AnyPath) -> Iterator[list[pa.Array]]:
    """The header, and then the rows, as columns of text."""
    yield [arrays.texts([name]).cast(TEXT) for name in table.columns]
    for block in table.blocks(folder, _TEXT_ROWS):
        columns = []
        for name, column in table.columns.items():
            cells = block.cells[name]
            if column.item == "float" and not column.is_list:
                # Engines spell the floats that they compute differently.
                cells, _ = typed_cells.from_arrow(typed_cells.to_arrow(cells, column))
            columns.append(typed_cells.to_text(cells).cast(TEXT))
        yield columns


def _write_delimited(table: PlainTable, folder: AnyPath, delimiter: str, escape: bool, path: AnyPath) -> int:
    """Arrow's own writer quotes every text or none, so the lines are put together here."""
    between, end = (arrays.text(mark).cast(TEXT) for mark in (delimiter, "\n"))

    def lines(columns: list[pa.Array]) -> tuple[pa.Buffer, int]:
        safe = [_without_formulas(texts) if escape else (texts, 0) for texts in columns]
        # A lone empty cell is quoted, or its line would be blank.
        special = f'[{delimiter}"\r\n]' + "|^$" * (len(columns) == 1)
        quoted = (_quoted(pc.coalesce(texts, _NOTHING), special) for texts, _ in safe)
        joined = pc.binary_join_element_wise(pc.binary_join_element_wise(*quoted, between), _NOTHING, end)
        return arrays.end_to_end(joined), sum(count for _, count in safe)

    escaped = 0
    with path.open("wb") as file:
        for text, count in in_order(lines, filter(None, _text_blocks(table, folder))):
            file.write(text)
            escaped += count
    return escaped


def _quoted(texts: pa.Array, special: str) -> pa.Array:
    needs_it = pc.match_substring_regex(texts, special)
    if not needs_it.true_count:
        return texts
    doubled = pc.replace_substring(texts.filter(needs_it), '"', '""')
    return pc.replace_with_mask(texts, needs_it, pc.binary_join_element_wise(_QUOTE, doubled, _QUOTE, _NOTHING))


def _without_formulas(texts: pa.Array) -> tuple[pa.Array, int]:
    """The texts with an apostrophe before each formula, and the number of those."""
    at = arrays.where(pc.match_substring_regex(texts, "^[^0-9A-Za-z]"))
    given = texts.take(arrays.numbers(at)).to_pylist()
    written = [f"'{text}" if _FORMULA.match(text) else text for text in given]
    return arrays.patched(texts, at, arrays.texts(written).cast(TEXT)), sum(map(ne, given, written))
