"""Typed values to a plain table's cells, and back.

A cell is the value's text. In a `nested` column, a value that is not text is a mark followed by its JSON.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files.block import Values
from kgmerge_assets.read.kgx import inferred, nested, values
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables.plain import CellType, PlainTable, TableBatch

MARK = "\x1e"
TEXT = pa.large_string()
Encoded = tuple[pa.Array, CellType]
_ARROW = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


def from_arrow(array: pa.Array) -> Encoded:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type in (pa.string(), TEXT):
        return array.cast(TEXT), "text" if array.null_count < len(array) else "none"
    if pa.types.is_nested(array.type):
        array = nested.as_json(array).cast(pa.json_())
    if isinstance(array.type, pa.JsonType):
        return from_python(nested.to_python(array))
    return _from_stored(values.stored(array, len(array)))


def from_python(given: list[Any]) -> Encoded:
    """Values as JSON has them, or dates and the like."""
    kinds = set(map(type, given)) - {type(None)}
    if kinds <= {str}:
        return from_arrow(pa.array(given, TEXT))
    if kinds == {int, float} or (len(kinds) == 1 and not kinds & {list, dict, Decimal}):
        found = _from_stored(values.stored(Values(np.arange(len(given)), given), len(given)))
        # Beside an integer that a double would round, floats stay numbers only as nested cells.
        if found[1] != "text" or float not in kinds:
            return found
    cells = [each if each is None or isinstance(each, str) else MARK + json_text.dumps(each).decode() for each in given]
    return pa.array(cells, TEXT), "nested"


def _from_stored(stored: values.Stored) -> Encoded:
    kinds = inferred.first_rows(stored.typed) if stored.typed is not None else {}
    item = inferred.item_type(kinds).item if kinds else "none" if stored.is_empty else "text"
    return stored.text().cast(TEXT), "text" if item in ("json", "blank") else item


def block_of(row: pa.Array, file: pa.Array, columns: dict[str, Encoded]) -> TableBatch:
    cells = {name: each for name, (each, _) in columns.items()}
    return TableBatch(row, file.cast(TEXT), cells, {name: kind for name, (_, kind) in columns.items()})


def to_python(cells: pa.Array, kind: CellType) -> list[Any]:
    if kind != "nested":
        listed: list[Any] = to_arrow(cells, kind).to_pylist()
        return listed
    return [_unmarked(each) if each and each.startswith(MARK) else each for each in cells.to_pylist()]


def _unmarked(cell: str) -> Any:
    try:
        return json_text.loads(cell.removeprefix(MARK).encode())
    except ValueError:
        return cell


def to_arrow(cells: pa.Array, kind: CellType) -> pa.Array:
    """A nested column becomes JSON."""
    if kind == "nested":
        texts = [each if each is None else json_text.dumps(each).decode() for each in to_python(cells, kind)]
        return pa.array(texts, pa.string()).cast(pa.json_())
    try:
        return cells.cast(_ARROW.get(kind, pa.string()))
    except pa.ArrowInvalid as error:
        raise DataError(f"A sum is too large for an integer ({error}). Make its column a `float`.") from None


def typed_tables(table: PlainTable, folder: AnyPath) -> Iterator[pa.Table]:
    """The data columns, in blocks of one schema. Lists of text are Arrow lists, and other nested values are JSON."""
    lists = {name for name, kind in table.columns.items() if kind == "nested"}
    for block in table.blocks(folder) if lists else ():
        lists = {name for name in lists if _are_text_lists(to_python(block.cells[name], "nested"))}
    for block in table.blocks(folder):
        yield pa.table(
            {
                name: pa.array(to_python(cells, "nested"), pa.list_(pa.string()))
                if name in lists
                else to_arrow(cells, block.columns[name])
                for name, cells in block.cells.items()
            }
        )


def _are_text_lists(given: Sequence[Any]) -> bool:
    return all(
        each is None or (isinstance(each, list) and all(isinstance(item, str | None) for item in each))
        for each in given
    )
