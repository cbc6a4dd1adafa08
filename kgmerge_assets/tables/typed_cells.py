"""A plain table's cells to and from Arrow and Python. They are stored values, as `model/schema.py` describes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import BLANKS, ITEM_SEPARATOR, JSON_MARK, Column
from kgmerge_assets.read.files.block import JsonTexts, Values
from kgmerge_assets.read.kgx import declared, values
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.read.parsers.numbers import NUMBER
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.tables.plain import TEXT, PlainTable, TableBatch, unified

# A column's stored cells, and its type.
Encoded = tuple[pa.Array, Column]
_MOST_BYTES = 1 << 30
# JSON that is compact as it stands, and so need not be parsed.
_SIMPLE_JSON = rf'^(?:{NUMBER}|true|false|"[^"\\]*")$'


def from_arrow(array: pa.Array) -> Encoded:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type == TEXT and array.nbytes > _MOST_BYTES and (half := len(array) // 2):
        # The encoder takes `string`, whose offsets have 32 bits.
        cells, columns = zip(from_arrow(array[:half]), from_arrow(array[half:]), strict=True)
        return pa.concat_arrays(cells), unified(columns)
    if array.type in (pa.string(), TEXT):
        text = array if array.type == pa.string() else pa.concat_arrays([array]).cast(pa.string())
        filled = arrays.without_empty(text)
        blanks = None if filled is text else values.escaped(arrays.only(text, filled.is_null()))
        return _encoded(values.Stored(None, filled, blanks=blanks))
    if isinstance(array.type, pa.JsonType):
        if pc.match_substring_regex(array.storage, _SIMPLE_JSON).false_count:
            return from_python(values.to_python(array))
        return _from_json(array.storage.cast(pa.string()))
    if pa.types.is_nested(array.type):
        return _from_json(values.as_json(array))
    return _encoded(values.stored(array, len(array)))


def from_python(given: list[Any]) -> Encoded:
    """Values as JSON has them, or dates and the like."""
    if set(map(type, given)) <= {str, type(None)}:
        return from_arrow(pa.array(given, TEXT))
    return _from_json(values.json_texts(Values(np.arange(len(given)), given)))


def _from_json(compact: pa.Array) -> Encoded:
    texts = JsonTexts(np.arange(len(compact)), pc.coalesce(compact, arrays.text("null")))
    return _encoded(values.stored(texts, len(compact)))


def _encoded(stored: values.Stored) -> Encoded:
    cells = stored.encoded()
    column = declared.with_shape(declared.item_type(declared.first_rows(cells)), cells, False, False)
    if stored.blanks is not None:
        is_list = arrays.holds(stored.blanks, "[")
        column = column.unify(Column("blank", is_list, marked=is_list, has_blanks=True))
    return values.coalesced(cells, stored.blanks).cast(TEXT), column


def block_of(row: pa.Array, file: pa.Array, columns: dict[str, Encoded]) -> TableBatch:
    cells = {name: stored for name, (stored, _) in columns.items()}
    return TableBatch(row, file.cast(TEXT), cells, {name: column for name, (_, column) in columns.items()})


def is_nested(column: Column) -> bool:
    return column.is_list or column.item == "json"


def to_python(cells: pa.Array, column: Column) -> list[Any]:
    """Each value with the type that it was read with."""
    if is_nested(column) or column.mixed or column.has_blanks or column.item == "float":
        return [cell and _decoded(cell) for cell in cells.to_pylist()]
    return list(to_arrow(cells, column).to_pylist())


def _decoded(cell: str) -> Any:
    if cell.endswith(ITEM_SEPARATOR):
        return list(map(_decoded, cell.split(ITEM_SEPARATOR)[:-1]))
    if not cell.startswith(JSON_MARK):
        return cell
    token = cell.removeprefix(JSON_MARK)
    return float(token) if token in ("inf", "-inf", "nan", "-nan") else json_text.loads(token.encode())


def to_text(cells: pa.Array) -> pa.Array:
    """Each value without its type. A list is written as JSON."""

    def decoded(chosen: pa.Array) -> pa.Array:
        given = map(_decoded, chosen.to_pylist())
        return arrays.texts([cell if isinstance(cell, str) else json_text.dumps(cell).decode() for cell in given])

    cells = pa.concat_arrays([cells]).cast(pa.string())
    if not arrays.holds(cells, JSON_MARK + ITEM_SEPARATOR):
        return cells
    needs_decoding = arrays.matches(cells, rf'^{JSON_MARK}["\[]|{ITEM_SEPARATOR}$')
    return values.coalesced(arrays.mapped(cells, needs_decoding, decoded), values.as_text(cells))


def to_json(cells: pa.Array, column: Column) -> pa.Array:
    texts = [None if value is None else json_text.dumps(value).decode() for value in to_python(cells, column)]
    return pa.array(texts, pa.string()).cast(pa.json_())


def to_arrow(cells: pa.Array, column: Column) -> pa.Array:
    """The values in the one type that holds them all, which is JSON for a nested column."""
    if is_nested(column):
        return to_json(cells, column)
    if column.has_blanks:
        cells = pc.if_else(pc.equal(cells, BLANKS['""']), None, cells)
    if column.item not in values.ARROW_TYPES:
        return to_text(cells) if column.marked else cells.cast(pa.string())
    try:
        return pc.ascii_ltrim(cells, JSON_MARK).cast(values.ARROW_TYPES[column.item])
    except pa.ArrowInvalid as error:
        raise DataError(f"A sum is too large for an integer ({error}). Make its column a `float`.") from None


def typed_tables(table: PlainTable, folder: AnyPath) -> Iterator[pa.Table]:
    """The data columns, in blocks of one schema. Lists of text are Arrow lists, and other nested values are JSON."""
    lists = {name for name, column in table.columns.items() if column.is_list}
    for block in table.blocks(folder) if lists else ():
        lists = {name for name in lists if all(map(_is_text_list, to_python(block.cells[name], table.columns[name])))}

    def typed(name: str, cells: pa.Array) -> pa.Array:
        column = table.columns[name]
        return pa.array(to_python(cells, column), pa.list_(pa.string())) if name in lists else to_arrow(cells, column)

    for block in table.blocks(folder):
        yield pa.table({name: typed(name, cells) for name, cells in block.cells.items()})


def _is_text_list(value: Any) -> bool:
    return value is None or (isinstance(value, list) and all(isinstance(item, str | None) for item in value))
