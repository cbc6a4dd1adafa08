"""The type of a column of stored values: the one that they have, and the one that is declared for them.

A header, the project or Biolink may declare a type. `converted` and `insist` give it to the values.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import ITEM_SEPARATOR, JSON_MARK, VALUE_KINDS, Column, ItemType, ValueKind
from kgmerge_assets.model.slots import FALSE_WORDS, TRUE_WORDS
from kgmerge_assets.read.files.block import Block
from kgmerge_assets.read.kgx import values
from kgmerge_assets.read.parsers import json_text, numbers
from kgmerge_assets.settings.source_settings import ColumnType
from kgmerge_assets.system import arrays

_MARK, _SEPARATOR = ord(JSON_MARK), ord(ITEM_SEPARATOR)
_FITTING: dict[ItemType, set[ValueKind]] = {
    "boolean": {"boolean"},
    "integer": {"integer", "long integer"},
    "float": {"integer", "float"},
}

COLUMNS: dict[ColumnType, Column] = {
    "text": Column("text"),
    "integer": Column("integer"),
    "float": Column("float"),
    "boolean": Column("boolean"),
    "json": Column("json"),
    "list": Column("text", is_list=True),
    "integer[]": Column("integer", is_list=True),
    "float[]": Column("float", is_list=True),
}
_TRUTHS = dict.fromkeys(TRUE_WORDS, "true") | dict.fromkeys(FALSE_WORDS, "false")
_MISSING = r"^(?:null|(?i:nan))$"
_WANTED = {"integer": "a 64-bit integer", "float": "a number", "boolean": "true or false", "json": "JSON"}


def first_rows(stored: pa.Array, declared: ItemType | None = None) -> dict[ValueKind, int]:
    """The position of the first value of each kind, in that order. A value not of the `declared` type is a misfit."""
    firsts: dict[ValueKind, int] = {}
    for kind, row in sorted(_kinds(stored), key=lambda pair: pair[1]):
        if declared == "float" and kind == "long integer":
            kind = "exact"
        if declared in _FITTING and kind not in ("null", "nested", "exact"):
            kind = "misfit" if kind not in _FITTING[declared] else "float" if declared == "float" else kind
        firsts.setdefault(kind, row)
    return firsts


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


def converted(stored: pa.Array, item: ItemType, negation: bool = False) -> pa.Array:
    """Each value or list item as a number or boolean, if it is one. The others stay as they are."""
    if not arrays.holds(stored, ITEM_SEPARATOR):
        typed = _converted(stored, item, negation)
        return arrays.only(typed, pc.not_equal(typed, arrays.text(values.NULL_ITEM)))
    lists = pc.split_pattern(stored, ITEM_SEPARATOR)
    # The empty text after a list's last separator is no item, and passes through.
    return values.joined(_converted(lists.values, item, negation), np.diff(arrays.offsets(lists)))


def _converted(items: pa.Array, item: ItemType, negation: bool) -> pa.Array:
    if item == "float":
        return arrays.changed(items, arrays.first_bytes(items) != ord(JSON_MARK), _floats)
    bare = pc.utf8_trim(items, arrays.SPACES + JSON_MARK)
    if item == "integer":
        spelt = arrays.mapped(bare, arrays.matches(bare, f"^{numbers.NUMBER}$"), numbers.spelt)
        spelt = pc.replace_substring_regex(spelt, r"\.0$", "") if arrays.holds(spelt, ".") else spelt
        fitting = arrays.only(spelt, arrays.numbers(numbers.is_integer(spelt)))
    else:
        truths = _TRUTHS | {"not": "true"} if negation else _TRUTHS
        positions = pc.index_in(pc.ascii_lower(bare), arrays.texts(list(truths)))
        fitting = arrays.texts(list(truths.values())).take(positions)
    return pc.coalesce(values.marked(fitting), _nulls(bare), items)


def _nulls(bare: pa.Array) -> pa.Array:
    return arrays.only(pa.repeat(arrays.text(values.NULL_ITEM), len(bare)), pc.match_substring_regex(bare, _MISSING))


def _floats(items: pa.Array) -> pa.Array:
    bare = pc.utf8_trim(items, arrays.SPACES)
    spelt = arrays.mapped(
        bare, arrays.matches(bare, f"^(?:{numbers.NUMBER}|(?i:[-+]?inf|[-+]?infinity))$"), numbers.spelt
    )
    return pc.coalesce(values.marked(spelt), _nulls(bare), items)


def insist(stored: pa.Array, item: ItemType, name: str, block: Block, negation: bool = False) -> pa.Array:
    """As `converted`, or an error that names the first line whose value is not of the type."""
    typed = converted(stored, item, negation)
    kinds = first_rows(typed, None if item == "float" else item)
    # A number that no double holds is still a number.
    fitting = {"integer", "long integer", "float", "exact"} if item == "float" else {item, "long integer"}
    for kind, row in kinds.items():
        if kind not in (*fitting, "null"):
            raise _not_of_type(stored, row, item, name, block, negation)
    return typed


def stored_forms(text: str) -> set[str]:
    """The stored values that a user may mean by some text: the text itself, a number or a boolean."""
    cell = values.escaped(arrays.texts([text]))
    forms = {converted(cell, item)[0].as_py() for item in ("boolean", "integer", "float")} - {None}
    whole = {form.removesuffix(".0") for form in forms if re.fullmatch(rf"{JSON_MARK}-?[0-9]+(\.0)?", form)}
    return forms | whole | {f"{number}.0" for number in whole}


def parsed_json(text: pa.Array, name: str, block: Block) -> pa.Array:
    """Cells of JSON text as stored values. Each is one value, even if it is an array."""
    distinct = arrays.trimmed(text).dictionary_encode()
    compact = []
    for number, cell in enumerate(distinct.dictionary.to_pylist()):
        try:
            compact.append(json_text.dumps(json_text.loads(cell.encode())).decode())
        except ValueError:
            row = distinct.indices.to_pylist().index(number)
            raise _not_of_type(text, row, "json", name, block) from None
    stored = arrays.texts([JSON_MARK + value if value != "null" else "" for value in compact])
    return arrays.without_empty(stored).take(distinct.indices)


def _not_of_type(
    text: pa.Array, row: int, item: ItemType, name: str, block: Block, negation: bool = False
) -> DataError:
    value = str(values.as_text(text[row : row + 1])[0].as_py()).replace(ITEM_SEPARATOR, "|")[:80]
    remedy = "Correct the value. Or take the column out of `column_types`, and convert it in a `sql` step"
    advice = "Write true or false, or leave it empty" if negation else remedy
    return DataError(f"{block.location(row)}: '{name}' is {value!r}, which is not {_WANTED[item]}. {advice}.")
