"""Reads any table as it is, with no KGX meaning."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, VALUE_KINDS, Column, Kind
from kgmerge_assets.read.files.block import Block, Cells, InputFile, JsonTexts, JsonValues, Request, Values, finished
from kgmerge_assets.read.kgx import columns, declared, lists, values
from kgmerge_assets.read.parsers import detection, numbers
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays


def read_table(files: Sequence[InputFile], options: ReadOptions, kind: Kind | None = None) -> Iterator[pa.Table]:
    """The files' rows in blocks, with `_row` and `_file`, and with the types that `column_types` asks for.

    Malformed rows that the options let through have only a `_reason` and their `__content`.
    """
    empty: pa.Table | None = None
    label = None
    for label_now, table in finished(detection.jobs(files, Request(options, kind)), partial(_table, options=options)):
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
    by_name = {}
    for given, name, cells in zip(written, columns.unique(written), block.columns, strict=True):
        column = types.get(name.lower())
        array = _declared(cells, column, name, block, options) if column else _as_given(cells, len(block.rows))
        if given or array.null_count < len(array):
            by_name[name] = array
    by_name |= {"_row": arrays.numbers(block.rows), "_file": block.files().dictionary_decode()}
    table = pa.Table.from_arrays(list(by_name.values()), names=list(by_name))
    return block.origin.label, _with_malformed(table, block) if block.malformed else table


def _with_malformed(table: pa.Table, block: Block) -> pa.Table:
    faulty = {
        "_row": arrays.numbers(np.array([row.row for row in block.malformed], np.int64)),
        "_file": arrays.texts([block.origin.label] * len(block.malformed)),
        "_reason": arrays.texts([row.reason for row in block.malformed]),
        "__content": arrays.texts([row.content for row in block.malformed]),
    }
    both = pa.concat_tables(
        [table, pa.Table.from_arrays(list(faulty.values()), names=list(faulty))], promote_options="default"
    )
    return both.take(pc.sort_indices(both["_row"]))


def _as_given(cells: Cells, length: int) -> pa.Array:
    """A column of one Arrow type. Values that are nested, or not all of one type, are JSON."""
    if isinstance(cells, JsonValues):
        cells = values.as_json_texts(cells)
    if not isinstance(cells, Values | JsonTexts):
        return arrays.without_empty(cells) if cells.type == pa.string() else cells
    if isinstance(cells, Values) and set(map(type, cells.values)) in ({datetime.date}, {datetime.datetime}):
        return arrays.scattered(pa.array(cells.values), cells.positions, length)
    texts = values.json_texts(cells)
    firsts = arrays.first_bytes(texts)
    has_blanks = isinstance(cells, JsonTexts) and arrays.matches(texts, '^""$').any()
    if not (has_blanks or np.isin(firsts, list(b"[{")).any()):
        stored = values.stored(cells, length)
        if stored.typed is None:
            return pa.nulls(length) if stored.is_empty else stored.written
        items = {VALUE_KINDS[kind].item for kind in declared.first_rows(stored.typed)}
        if len(items) == 1 and items <= values.ARROW_TYPES.keys() and not (firsts == ord('"')).any():
            return pc.ascii_ltrim(stored.typed, JSON_MARK).cast(values.ARROW_TYPES[items.pop()])
    texts = arrays.only(texts, pc.not_equal(texts, arrays.text("null")))
    return arrays.scattered(texts, cells.positions, length).cast(pa.json_())


def _declared(cells: Cells, column: Column, name: str, block: Block, options: ReadOptions) -> pa.Array:
    stored = values.stored(cells, len(block.rows), is_slot=True)
    if column.item == "json" and stored.typed is not None:
        return _as_given(cells, len(block.rows))
    if column.item == "json":
        return pc.ascii_ltrim(declared.parsed_json(stored.text(), name, block), JSON_MARK)
    if column.is_list and stored.written is not None:
        stored = values.Stored(
            values.coalesced(stored.typed, lists.split(stored.written, options.list_separator)), None
        )
    if column.item == "text" and not column.is_list:
        return pc.replace_substring(stored.text(), ITEM_SEPARATOR, "|")
    text = stored.encoded()
    text = pc.ascii_rtrim(text, ITEM_SEPARATOR)
    if not column.is_list:
        text = pc.replace_substring(text, ITEM_SEPARATOR, "|")
    listed = pc.split_pattern(
        text if column.item == "text" else declared.insist(text, column.item, name, block), ITEM_SEPARATOR
    )
    items = values.as_text(listed.values)
    if column.item == "float" and numbers.beyond_double(items).any():
        # The digits that a double would lose stay, as text.
        column = replace(column, item="text")
    items = items.cast(values.ARROW_TYPES.get(column.item, pa.string()))
    if column.is_list:
        return pa.ListArray.from_arrays(listed.offsets, items, mask=listed.is_null())
    return arrays.scattered(items, arrays.where(listed.is_valid()), len(listed))
