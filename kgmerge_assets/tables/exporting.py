"""Writing a plain table as a file for users."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow.compute as pc

from kgmerge_assets.formats import json_text
from kgmerge_assets.formats.declared import NUMBER
from kgmerge_assets.project.tables import TableFormat
from kgmerge_assets.store.paths import AnyPath
from kgmerge_assets.tables import cells
from kgmerge_assets.tables.plain import PlainTable

# A negative number and a strand's lone sign are no formulas.
_FORMULA = re.compile(rf"\s*(?:[=@]|(?!(?>{NUMBER})\s*\Z)[-+].*?\w)", re.S)


def export(table: PlainTable, folder: AnyPath, form: TableFormat, escape_formulas: bool, path: AnyPath) -> int:
    """Write the file, and return how many cells were escaped."""
    if form == "parquet":
        _write_parquet(table, folder, path)
    elif form == "jsonl":
        with path.open("wb") as file:
            file.writelines(json_text.dumps(record) + b"\n" for record in _records(table, folder))
    else:
        return _write_delimited(table, folder, "," if form == "csv" else "\t", escape_formulas and form == "csv", path)
    return 0


def _write_parquet(table: PlainTable, folder: AnyPath, path: AnyPath) -> None:
    import pyarrow.parquet as pq

    blocks = cells.typed_tables(table, folder)
    first = next(blocks)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def _records(table: PlainTable, folder: AnyPath) -> Iterator[dict[str, Any]]:
    for block in table.blocks(folder):
        columns = (cells.to_python(block.cells[name], kind) for name, kind in table.columns.items())
        yield from (dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True))


def _text_rows(table: PlainTable, folder: AnyPath) -> Iterator[tuple[str | None, ...]]:
    yield tuple(table.columns)
    for block in table.blocks(folder):
        columns = []
        for name, kind in table.columns.items():
            text = block.cells[name]
            if kind == "float":
                # Engines spell the floats that they compute differently.
                text, _ = cells.from_arrow(cells.to_arrow(text, kind))
            elif kind == "nested":
                text = pc.replace_substring_regex(text, f"^{cells.MARK}", "")
            columns.append(text.to_pylist())
        yield from zip(*columns, strict=True)


def _write_delimited(table: PlainTable, folder: AnyPath, delimiter: str, escape: bool, path: AnyPath) -> int:
    escaped = 0
    with path.open("wb") as binary, io.TextIOWrapper(binary, "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        for row in _text_rows(table, folder):
            if escape and (formulas := {each for each in row if each and _FORMULA.match(each)}):
                escaped += sum(each in formulas for each in row)
                row = tuple(f"'{each}" if each in formulas else each for each in row)
            writer.writerow(row)
    return escaped
