"""Finds the type of a column of stored values, and the first row that holds each kind of value."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, VALUE_KINDS, Column, ItemType, ValueKind
from kgmerge_assets.read.parsers import numbers
from kgmerge_assets.system import arrays

_MARK, _SEPARATOR = ord(JSON_MARK), ord(ITEM_SEPARATOR)
_FITTING: dict[ItemType, set[ValueKind]] = {
    "boolean": {"boolean"},
    "integer": {"integer", "long integer"},
    "float": {"integer", "float"},
}


def first_rows(stored: pa.Array, declared: ItemType | None = None) -> dict[ValueKind, int]:
    """The position of the first value of each kind, in that order. A value not of the `declared` type is a misfit."""
    found: dict[ValueKind, int] = {}
    for kind, row in sorted(_kinds(stored), key=lambda each: each[1]):
        if declared == "float" and kind == "long integer":
            kind = "exact"
        if declared in _FITTING and kind not in ("null", "nested", "exact"):
            kind = "misfit" if kind not in _FITTING[declared] else "float" if declared == "float" else kind
        found.setdefault(kind, row)
    return found


def _kinds(stored: pa.Array) -> Iterator[tuple[ValueKind, int]]:
    if stored.null_count == len(stored):
        return
    if not arrays.holds(stored, JSON_MARK):
        yield "text", int(arrays.mask(stored.is_valid()).argmax()) if stored.null_count else 0
        return
    # Arrow may keep bytes under a null.
    filled, stored = arrays.where(stored.is_valid()), stored.drop_null()
    data, ends = arrays.content(stored), arrays.offsets(stored) - arrays.offsets(stored)[0]
    starts = np.union1d(ends, np.flatnonzero(data == _SEPARATOR) + 1)[:-1]
    rows = filled[np.searchsorted(ends, starts, "right") - 1]
    # The first character of each marked item's JSON tells its type.
    leads = np.where(data[starts] == _MARK, data.take(starts + 1, mode="clip"), 0)
    kinds: dict[ValueKind, bytes] = {
        "text": b"\0",
        "escaped text": b'"',
        "null": b"n",
        "boolean": b"tf",
        "nested": b"[{",
    }
    for kind, characters in kinds.items():
        yield from ((kind, row) for row in rows[np.isin(leads, list(characters))][:1].tolist())
    if (is_number := np.isin(leads, list(b"-0123456789i"))).any():
        items = arrays.cut(data, np.append(starts, len(data))).view(pa.string()).filter(arrays.numbers(is_number))
        for kind, chosen in _number_kinds(pc.ascii_trim(items, JSON_MARK + ITEM_SEPARATOR)).items():
            yield from ((kind, row) for row in rows[is_number][chosen][:1].tolist())


def _number_kinds(tokens: pa.Array) -> dict[ValueKind, arrays.Mask]:
    is_integer, long = numbers.is_integer(tokens), numbers.beyond(tokens, numbers.EXACT_IN_FLOAT)
    exact = numbers.beyond(tokens, 2**63 - 1) & arrays.mask(pc.not_equal(tokens, arrays.text(str(-(2**63)))))
    exact[~is_integer] = numbers.beyond_double(tokens.filter(arrays.numbers(~is_integer)))
    return {"integer": is_integer & ~long, "long integer": long & ~exact, "float": ~is_integer & ~exact, "exact": exact}


def item_type(kinds: dict[ValueKind, int]) -> Column:
    """The type of a column of single values of these kinds."""
    return reduce(Column.unify, (VALUE_KINDS[kind] for kind in kinds), Column("none"))


def with_shape(column: Column, stored: pa.Array, is_list_slot: bool, is_single: bool) -> Column:
    """The column's type with its lists taken into account. A single-valued column never becomes a list."""
    if is_list_slot and not column.marked:
        return replace(column, is_list=not is_single)
    if not (is_list_slot or arrays.holds(stored, ITEM_SEPARATOR)):
        return column
    is_list = arrays.mask(pc.ends_with(stored, ITEM_SEPARATOR))
    if is_list_slot and not is_single:
        is_list = is_list | (arrays.first_bytes(stored) != _MARK)
    valid = arrays.mask(stored.is_valid())
    if not (is_list & valid).any():
        return column
    if is_single:
        return replace(column.unify(VALUE_KINDS["misfit"]), ragged=True)
    return replace(column, is_list=True, marked=True, ragged=bool((valid & ~is_list).any()))


def needs_escaping(text: pa.Array, may_be_list: bool = False) -> bool:
    """Whether some text cannot go into TSV or JSON as it stands. Either byte of `ǂ` counts for it."""
    data = arrays.content(text)
    if not len(data):
        return False
    if data.min() < _SEPARATOR + (not may_be_list) or arrays.holds(text, '|ǂ"\\' if may_be_list else '"\\'):
        return True
    return may_be_list and bool(np.isin(arrays.first_bytes(text), list(b"[{")).any())
