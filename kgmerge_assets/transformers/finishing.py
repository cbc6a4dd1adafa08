"""The task that stores a plain table as nodes, edges or mappings, by the rules of every other such input.

It first runs the steps that need no Python: `rename`, `map_values`, `add_prefix` and `constants`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from kgmerge_assets.model import slots
from kgmerge_assets.model.curies import bare
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Column, is_bookkeeping
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.settings.source_settings import ReadOptions, TransformSettings
from kgmerge_assets.system.arrays import SPACES, holds
from kgmerge_assets.tables import typed_cells
from kgmerge_assets.tables.plain import NO_VALUES, TEXT, TableBatch, TableInFolder, require_column
from kgmerge_assets.tables.typed_cells import Encoded

T = TypeVar("T")
# What people type for "no id". With a prefix, each would become one id, and fuse all the rows that have it.
_NO_ID = re.compile(r"NA|NaN|(?i:#?n/a|n\.?d\.|n\.a\.|null|none|unknown|total)|[-.?\u2013\u2014]+")
_ID_LISTS = ("publications", "xref")
_NUMBERED_ID = r"(?:[A-Za-z][\w.]*:)?[0-9]+"
# As in `PMID:1; PMID:2`. Commas between thousands are part of one number.
_SEVERAL_IDS = re.compile(rf"(?![0-9]{{1,3}}(?:,[0-9]{{3}})+$){_NUMBERED_ID}(?: *[;,] *{_NUMBERED_ID})+")


@dataclass(frozen=True)
class Finish:
    options: ReadOptions
    steps: TransformSettings
    # Names the steps in messages.
    title: str
    # The `_file` of rows that cannot be traced to a line.
    label: str

    def run(
        self,
        ingest: Callable[[Iterator[pa.Table]], T],
        inputs: Sequence[TableInFolder],
        malformed: Sequence[TableInFolder],
    ) -> T:
        return ingest(self._tables(inputs, malformed))

    def _tables(self, inputs: Sequence[TableInFolder], malformed: Sequence[TableInFolder]) -> Iterator[pa.Table]:
        traced = all(stored.table.in_order for stored in inputs)
        # A batch may lack a column that the steps name, as long as another has it.
        names = dict.fromkeys(name for stored in inputs for name in stored.table.columns)
        done = 0
        for block in (block for stored in inputs for block in stored.table.blocks(stored.folder)):
            row, file, length = block.row, block.file, len(block.row)
            if not traced:
                row, file = pa.array(np.arange(done + 1, done + length + 1)), pa.repeat(self.label, length)
            done += length
            gap: Encoded = (pa.nulls(length, TEXT), NO_VALUES)
            filled = {name: (block.cells[name], block.columns[name]) if name in block.cells else gap for name in names}
            columns = self._after_steps(filled, length) if filled or length else {}
            yield _typed(typed_cells.block_of(row, file, columns), renames=True)
        for stored in malformed:
            yield from (_typed(block, renames=False) for block in stored.table.blocks(stored.folder))

    def _after_steps(self, columns: dict[str, Encoded], length: int) -> dict[str, Encoded]:
        steps, title = self.steps, self.title
        for name in steps.rename:
            require_column(columns, name, f"{title}.rename: the table")
        names = [steps.rename.get(name, name) for name in columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"{title}.rename: two columns would be named '{repeated[0]}'. Rename the other one too.")
        columns = dict(zip(names, columns.values(), strict=True))
        lists = (name for name in _ID_LISTS if name in columns and name not in self.options.column_types)
        changes: list[tuple[str, str, Callable[[Any], Any]]] = [
            *(("map_values", name, partial(_mapped, table)) for name, table in steps.map_values.items()),
            *(("", name, _apart) for name in lists if holds(columns[name][0], ";,")),
            *(("add_prefix", name, partial(_prefixed, prefix)) for name, prefix in steps.add_prefix.items()),
        ]
        for step, name, change in changes:
            require_column(columns, name, f"{title}.{step}: after `rename`, the table")
            columns[name] = _changed(*columns[name], change, _separator(name, self.options))
        for name, value in steps.constants.items():
            constant, column = typed_cells.from_python([value])
            columns[name] = pa.repeat(constant[0], length), column
        return columns


def _typed(block: TableBatch, renames: bool) -> pa.Table:
    """With `renames`, a column of the user's that is named like one of ours, such as `_row`, becomes `input_row`."""
    names = [f"input{name}" if renames and is_bookkeeping(name) else name for name in block.columns]
    # As JSON, each value of a mixed column keeps its own type.
    columns = [
        (typed_cells.to_json if column.mixed else typed_cells.to_arrow)(block.cells[name], column)
        for name, column in block.columns.items()
    ]
    return pa.table([block.row, block.file, *columns], ["_row", "_file", *names])


def _separator(name: str, options: ReadOptions) -> str | None:
    """What stands between a cell's items, if the column is a list."""
    is_list = name in slots.LISTS or options.column_types.get(name, "").endswith(("list", "[]"))
    return (options.list_separator or "|") if is_list else None


def _changed(cells: pa.Array, column: Column, change: Callable[[Any], Any], separator: str | None) -> Encoded:
    """The column with each value, or each item of a list, changed. Each distinct cell is looked at once."""

    def change_items(value: Any) -> Any:
        if isinstance(value, str) and separator and separator in value:
            value = [item for item in value.split(separator) if item.strip(SPACES)]
        if not isinstance(value, list):
            return change(value)
        changed = (change_items(item) if isinstance(item, list) else change(item) for item in value)
        return [item for new in changed for item in (new if isinstance(new, list) else [new])]

    distinct = cells.dictionary_encode()
    changed, kind = typed_cells.from_python(list(map(change_items, typed_cells.to_python(distinct.dictionary, column))))
    return changed.take(distinct.indices), kind


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip(SPACES) if isinstance(value, str) else json_text.dumps(value).decode()


def _mapped(table: dict[str, Any], value: Any) -> Any:
    return None if value is None else table.get(_text(value), value)


def _apart(value: Any) -> Any:
    is_several = isinstance(value, str) and _SEVERAL_IDS.fullmatch(_text(value))
    return re.split(" *[;,] *", _text(value)) if is_several else value


def _prefixed(prefix: str, value: Any) -> str | None:
    start = f"{bare(prefix)}:"
    if value is None or not (text := _text(value)) or _NO_ID.fullmatch(text):
        return None
    return text if text.lower().startswith(start.lower()) else start + text
