"""The task that stores a plain table as a source's nodes or edges, by the rules of every other KGX input."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from kgmerge_assets.model import slots
from kgmerge_assets.model.curies import bare
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import is_bookkeeping
from kgmerge_assets.read.files.block import Ingested, Target
from kgmerge_assets.read.kgx.ingest import ingest_tables
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.settings.source_settings import ReadOptions, TransformSettings
from kgmerge_assets.system.arrays import SPACES
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import NO_VALUES, PlainTable, TableBatch, require_column


def applied(block: TableBatch, steps: TransformSettings, options: ReadOptions, title: str) -> TableBatch:
    if not block.columns and not len(block.row):
        return block
    block = _renamed(block, steps.rename, title)
    columns = {name: (each, block.columns[name]) for name, each in block.cells.items()}
    changes = [
        *(("map_values", name, partial(_mapped, table)) for name, table in steps.map_values.items()),
        *(("add_prefix", name, partial(_prefixed, prefix)) for name, prefix in steps.add_prefix.items()),
    ]
    for step, name, change in changes:
        require_column(columns, name, f"{title}.{step}: after `rename`, the table")
        columns[name] = _changed(columns[name], change, _separator(name, options))
    for name, value in steps.constants.items():
        constant, kind = typed_cells.from_python([value])
        columns[name] = pa.repeat(constant[0], len(block.row)), kind
    return typed_cells.block_of(block.row, block.file, columns)


def _renamed(block: TableBatch, new: dict[str, str], title: str) -> TableBatch:
    for name in new:
        require_column(block.columns, name, f"{title}.rename: the table")
    names = {name: new.get(name, name) for name in block.columns}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise DataError(f"{title}.rename: two columns would be named '{repeated[0]}'. Rename the other one too.")
    return replace(
        block,
        cells={names[name]: each for name, each in block.cells.items()},
        columns={names[name]: kind for name, kind in block.columns.items()},
    )


def _separator(name: str, options: ReadOptions) -> str | None:
    """What stands between a cell's items, if the column is a list."""
    is_list = name in slots.LISTS or options.column_types.get(name, "").endswith(("list", "[]"))
    return (options.list_separator or "|") if is_list else None


def _changed(column: typed_cells.Encoded, change: Callable[[Any], Any], separator: str | None) -> typed_cells.Encoded:
    """The column with each value, or each item of a list, changed. Each distinct cell is looked at once."""

    def each_item(value: Any) -> Any:
        if isinstance(value, str) and separator and separator in value:
            value = [item for item in value.split(separator) if item.strip(SPACES)]
        if not isinstance(value, list):
            return change(value)
        changed = (each_item(item) if isinstance(item, list) else change(item) for item in value)
        return [item for each in changed for item in (each if isinstance(each, list) else [each])]

    distinct = column[0].dictionary_encode()
    changed, kind = typed_cells.from_python(list(map(each_item, typed_cells.to_python(distinct.dictionary, column[1]))))
    return changed.take(distinct.indices), kind


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip(SPACES) if isinstance(value, str) else json_text.dumps(value).decode()


def _mapped(table: dict[str, Any], value: Any) -> Any:
    return None if value is None else table.get(_text(value), value)


def _prefixed(prefix: str, value: Any) -> str | None:
    start = f"{bare(prefix)}:"
    if value is None or not (text := _text(value)):
        return None
    return text if text.lower().startswith(start.lower()) else start + text


@dataclass(frozen=True)
class TableInFolder:
    table: PlainTable
    folder: AnyPath

    def blocks(self) -> Iterator[TableBatch]:
        return self.table.blocks(self.folder)


@dataclass(frozen=True)
class Finish:
    target: Target
    options: ReadOptions
    steps: TransformSettings
    # Names the steps in messages.
    title: str
    # The `_file` of rows that cannot be traced to a line.
    label: str

    def run(self, inputs: Sequence[TableInFolder], malformed: Sequence[TableInFolder], folder: AnyPath) -> Ingested:
        return ingest_tables(self._tables(inputs, malformed), self.target, self.options, folder)

    def _tables(self, inputs: Sequence[TableInFolder], malformed: Sequence[TableInFolder]) -> Iterator[pa.Table]:
        traced = all(each.table.in_order for each in inputs)
        # A batch may lack a column that the steps name, as long as another has it.
        names = dict.fromkeys(name for each in inputs for name in each.table.columns)
        done = 0
        for block in (block for each in inputs for block in each.blocks()):
            length = len(block.row)
            if not traced:
                row = pa.array(np.arange(done + 1, done + length + 1))
                block = replace(block, row=row, file=pa.repeat(self.label, length))
            done += length
            gap: typed_cells.Encoded = (pa.nulls(length, typed_cells.TEXT), NO_VALUES)
            filled = {name: (block.cells[name], block.columns[name]) if name in block.cells else gap for name in names}
            block = applied(typed_cells.block_of(block.row, block.file, filled), self.steps, self.options, self.title)
            yield _typed(block, renames=True)
        yield from (_typed(block, renames=False) for each in malformed for block in each.blocks())


def _typed(block: TableBatch, renames: bool) -> pa.Table:
    names = [f"input{name}" if renames and is_bookkeeping(name) else name for name in block.columns]
    # As JSON, each value of a mixed column keeps its own type.
    columns = [
        (typed_cells.to_json if column.mixed else typed_cells.to_arrow)(block.cells[name], column)
        for name, column in block.columns.items()
    ]
    return pa.table([block.row, block.file, *columns], ["_row", "_file", *names])
