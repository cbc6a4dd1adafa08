"""Reads any table as it is, with no KGX meaning."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import ITEM_SEPARATOR, Column, Kind
from kgmerge_assets.read.files.block import Block, Cells, Repeated, Request, Values, finished
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.read.kgx import columns, declared, lists, values
from kgmerge_assets.read.parsers import json_text, reader
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays

_TYPES = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}


def read_table(files: Sequence[InputFile], options: ReadOptions, kind: Kind | None = None) -> Iterator[pa.Table]:
    """The files' rows in blocks, with `_row` and `_file`, and with the types that `column_types` asks for.

    Malformed rows that the options let through have only a `_reason` and their `__content`.
    """
    empty: pa.Table | None = None
    label = None
    for label_now, table in finished(reader.jobs(files, Request(options, kind)), partial(_table, options=options)):
        # A block with no rows is worth yielding only if it is all that its file has.
        if empty is not None and label_now != label:
            yield empty
        if len(table):
            empty = None
            yield table
        elif label_now != label:
            empty = table
        label = label_now
    if empty is not None:
        yield empty


def _table(block: Block, options: ReadOptions) -> tuple[str, pa.Table]:
    types = {name.lower(): declared.COLUMNS[kind] for name, kind in options.column_types.items()}
    written = [name.strip(arrays.SPACES) for name in block.names]
    found = {}
    for given, name, cells in zip(written, columns.unique(written), block.columns, strict=True):
        column = types.get(name.lower())
        array = _declared(cells, column, name, block, options) if column else _as_given(cells, len(block.rows))
        if given or array.null_count < len(array):
            found[name] = array
    found |= {"_row": arrays.numbers(block.rows), "_file": block.files().dictionary_decode()}
    table = pa.Table.from_arrays(list(found.values()), names=list(found))
    return block.origin.label, _with_malformed(table, block) if block.malformed else table


def _with_malformed(table: pa.Table, block: Block) -> pa.Table:
    faulty = {
        "_row": arrays.numbers(np.array([each.row for each in block.malformed], np.int64)),
        "_file": arrays.texts([block.origin.label] * len(block.malformed)),
        "_reason": arrays.texts([each.reason for each in block.malformed]),
        "__content": arrays.texts([each.content for each in block.malformed]),
    }
    both = pa.concat_tables(
        [table, pa.Table.from_arrays(list(faulty.values()), names=list(faulty))], promote_options="default"
    )
    return both.take(pc.sort_indices(both["_row"]))


def _as_given(cells: Cells, length: int) -> pa.Array:
    if isinstance(cells, Repeated):
        return _as_given(cells.distinct, len(cells.distinct.values)).take(cells.indices)
    if not isinstance(cells, Values):
        return arrays.without_empty(cells) if cells.type == pa.string() else cells
    stored = values.stored(cells, length)
    column = stored.column
    kinds = set(map(type, cells.values)) - {type(None)}
    if column.item == "none" and not column.is_list:
        return pa.nulls(length)
    if kinds == {str}:
        return stored.text()
    if kinds & {list, dict} and not (kinds == {list} and all(map(_is_texts, cells.values))):
        # Arrow's nested types would give all cells one shape.
        dumped = arrays.binaries([json_text.dumps(each) for each in cells.values]).view(pa.string())
        return arrays.spread(dumped, cells.positions, length).cast(pa.json_())
    if not column.is_list and column.item in _TYPES and not (stored.long and column.item == "float"):
        return stored.text().cast(_TYPES[column.item])
    if len(kinds) == 1 and kinds != {int} and not stored.long:
        try:
            return arrays.spread(pa.array(cells.values), cells.positions, length)
        except (pa.ArrowException, OverflowError):
            pass
    return stored.text()


def _is_texts(items: list[object] | None) -> bool:
    return all(type(item) is str for item in items or ())


def _declared(cells: Cells, column: Column, name: str, block: Block, options: ReadOptions) -> pa.Array:
    stored = values.stored(cells, len(block.rows))
    text = stored.text()
    if column.is_list and stored.loose is not None:
        text = lists.split(stored.loose, options.list_separator)[0]
        text = text if stored.typed is None else pc.coalesce(stored.typed, text)
    if column.item == "json" and stored.column.is_list:
        return _as_given(cells, len(block.rows))
    if not column.is_list:
        text = pc.replace_substring(text, ITEM_SEPARATOR, "|")
    text = declared.insist(text, column.item, name, block)
    kind = _TYPES.get(column.item, pa.string())
    if column.item == "integer":
        text = pc.replace_substring(text, "+", "")
    return pc.split_pattern(text, ITEM_SEPARATOR).cast(pa.list_(kind)) if column.is_list else text.cast(kind)
