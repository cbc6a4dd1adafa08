"""Turns typed values, Arrow's or Python's, into the stored text that `schema.py` describes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import ITEM_SEPARATOR, Column, ItemType
from kgmerge_assets.read.files.block import Cells, Repeated, Values
from kgmerge_assets.read.kgx import nested
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.system import arrays

# A float holds every integer up to here.
EXACT_IN_FLOAT = 2**53
_LISTS = (list, tuple)


@dataclass(frozen=True)
class Stored:
    """A column as text. `loose` holds the values that were plain text, which a list column may yet split."""

    typed: pa.Array | None
    loose: pa.Array | None
    column: Column
    # Whether it holds an integer that a float would round.
    long: bool = False

    def changed(self, change: Callable[[pa.Array], pa.Array]) -> "Stored":
        """The column after a change that drops or blanks rows."""
        typed, loose = (None if each is None else change(each) for each in (self.typed, self.loose))
        kept = replace(self, typed=typed, loose=loose)
        is_empty = kept.text().null_count == len(kept.text())
        return replace(kept, column=replace(self.column, item="none")) if is_empty else kept

    def text(self) -> pa.Array:
        if self.typed is None or self.loose is None:
            return self.loose if self.typed is None else self.typed
        return pc.coalesce(self.typed, self.loose)


def stored(cells: Cells, length: int) -> Stored:
    if isinstance(cells, Repeated):
        return stored(cells.distinct, len(cells.distinct.values)).changed(lambda each: each.take(cells.indices))
    if isinstance(cells, Values):
        return _from_python(cells, length)
    if cells.null_count == len(cells):
        return Stored(pa.nulls(length, pa.string()), None, Column("none", nested.is_list(cells.type)))
    if pa.types.is_dictionary(cells.type):
        return stored(cells.dictionary_decode(), length)
    if _is_text(cells.type):
        return _from_text(cells if cells.type == pa.string() else pa.concat_arrays([cells]).cast(pa.string()))
    if pa.types.is_struct(cells.type):
        return Stored(nested.as_json(cells), None, Column("json"))
    if nested.is_list(cells.type) and (_is_scalar(cells.type.value_type) or pa.types.is_struct(cells.type.value_type)):
        items = cells.flatten()
        return _listed(stored(items, len(items)), nested.item_counts(cells))
    if _is_scalar(cells.type):
        return _from_scalars(cells)
    return _from_python(Values(np.arange(length), nested.to_python(cells)), length)


def _from_text(cells: pa.Array) -> Stored:
    text = arrays.without_empty(cells)
    return Stored(None, text, Column("none" if text.null_count == len(text) else "text"))


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_scalar(kind: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return _is_text(kind) or pa.types.is_date32(kind) or any(check(kind) for check in checks)


def _from_scalars(array: pa.Array) -> Stored:
    kind = array.type
    if pa.types.is_floating(kind):
        return Stored(_floats(array), None, Column("float"))
    text = array.cast(pa.string())
    if pa.types.is_boolean(kind):
        return Stored(text, None, Column("boolean"))
    if pa.types.is_decimal(kind) and kind.scale > 0:
        # A float keeps fifteen digits.
        rounds = pc.any(pc.match_substring_regex(text, r"[1-9](\.?[0-9]){14,}\.?[1-9]")).as_py()
        return Stored(text, None, Column("text" if rounds else "float"))
    if pa.types.is_date32(kind):
        return Stored(text, None, Column("text"))
    low, high = pc.min_max(array).as_py().values()
    fits = low >= -(2**63) and high < 2**63
    return Stored(text, None, Column("integer" if fits else "text"), max(-low, high) > EXACT_IN_FLOAT)


def _floats(array: pa.Array) -> pa.Array:
    """The shortest text of each float. A whole number is written as an integer, so that 1 and 1.0 are equal."""
    text = (array.cast(pa.float32()) if array.type == pa.float16() else array).cast(pa.string())
    numbers = arrays.view(array.cast(pa.float64()), np.float64)
    with np.errstate(invalid="ignore"):
        whole = arrays.mask(array.is_valid()) & (np.abs(numbers) <= EXACT_IN_FLOAT) & (numbers == np.trunc(numbers))
    if whole.any():
        text = arrays.patched(
            text, np.flatnonzero(whole), arrays.numbers(numbers[whole].astype(np.int64)).cast(pa.string())
        )
    missing = np.isnan(numbers)
    return arrays.only(text, arrays.numbers(~missing)) if missing.any() else text


def joined(items: pa.Array, counts: arrays.Integers) -> pa.Array:
    """Stored lists of so many items each. Items are trimmed, and empty ones dropped."""
    items = arrays.without_empty(arrays.trimmed(items))
    ends = np.concatenate(([0], np.cumsum(counts)))
    if items.null_count:
        ends = np.concatenate(([0], np.cumsum(arrays.mask(items.is_valid()))))[ends]
        items = items.drop_null()
    return arrays.without_empty(nested.grouped(items, ends, ITEM_SEPARATOR))


def _listed(items: Stored, counts: arrays.Integers) -> Stored:
    return Stored(joined(items.text(), counts), None, replace(items.column, is_list=True), items.long)


def _from_python(cells: Values, length: int, are_items: bool = False) -> Stored:
    """Each type of value is converted as one array, and those are then laid over one another."""
    kinds = list(dict.fromkeys(map(type, cells.values)))
    result = Stored(None, None, Column("none"))
    for kind in kinds:
        positions, values = cells.positions, cells.values
        if len(kinds) > 1:
            positions = positions[np.array([type(each) is kind for each in values])]
            values = [each for each in values if type(each) is kind]
        part = _of_one_type(values, kind, are_items)
        typed, loose = (
            each if each is None else arrays.spread(each, positions, length) for each in (part.typed, part.loose)
        )
        result = overlaid(result, replace(part, typed=typed, loose=loose))
    return result if kinds else stored(pa.nulls(length), length)


def overlaid(top: Stored, bottom: Stored) -> Stored:
    """One column from two that have values in different rows."""
    typed, loose = (
        pc.coalesce(one, other) if one is not None and other is not None else other if one is None else one
        for one, other in ((top.typed, bottom.typed), (top.loose, bottom.loose))
    )
    return Stored(typed, loose, top.column.unify(bottom.column), top.long or bottom.long)


def _of_one_type(values: list[Any], kind: type, are_items: bool) -> Stored:
    if kind is type(None):
        return stored(pa.nulls(len(values)), len(values))
    if kind is str:
        return _from_text(arrays.texts(values))
    if kind in (bool, float, Decimal) or (kind is int and min(values) >= -(2**63) and max(values) < 2**63):
        numbers = np.array(values, float if kind is Decimal else kind)
        part = _from_scalars(arrays.numbers(numbers))
        return replace(part, column=Column("none")) if part.text().null_count == len(values) else part
    if kind in _LISTS and not are_items:
        return _from_lists(values)
    item: ItemType = "json" if kind in (dict, *_LISTS) else "text"
    if item == "json":
        return Stored(arrays.binaries(list(map(json_text.dumps, values))).view(pa.string()), None, Column(item))
    return Stored(arrays.without_empty(arrays.texts(list(map(json_text.plain, values)))), None, Column(item))


def _from_lists(values: list[Any]) -> Stored:
    items = list(chain.from_iterable(values))
    kinds = set(map(type, items)) - {type(None)}
    # Only a list of objects is a list of JSON items. Any other nesting is one JSON value.
    if kinds & {dict, *_LISTS} and kinds != {dict} and any(map(_is_nested, values)):
        return _of_one_type(values, list, are_items=True)
    counts = np.fromiter(map(len, values), np.int64, len(values))
    return _listed(_from_python(Values(np.arange(len(items)), items), len(items), True), counts)


def _is_nested(items: list[Any]) -> bool:
    kinds = set(map(type, items)) - {type(None)}
    return bool(kinds & {dict, *_LISTS}) and kinds != {dict}
