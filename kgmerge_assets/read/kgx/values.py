"""Turns typed values, from Arrow, JSON or Python, into the stored form that `schema.py` describes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import time
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.schema import BLANKS, ITEM_SEPARATOR, JSON_MARK
from kgmerge_assets.read.files.block import Cells, JsonTexts, JsonValues, Values
from kgmerge_assets.read.parsers import json_text, numbers
from kgmerge_assets.system import arrays

_IN_MICROSECONDS = {pa.time64("ns"): pa.time64("us"), pa.duration("ns"): pa.duration("us")}
_SECONDS = re.compile(r"(:[0-9]{2}:[0-9]{2})(\.[0-9]{6})?")

NULL_ITEM = JSON_MARK + "null"
ARROW_TYPES = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}
# Arrays in compact JSON whose items can be told apart without parsing them, with the text between two items.
_SIMPLE_TEXT = r'"(?:[^"\\,][^"\\]*)?"'
_SIMPLE_ARRAYS = (
    (rf"^\[{_SIMPLE_TEXT}(?:,{_SIMPLE_TEXT})*\]$", '","'),
    (r'^\[[^"{\[]+\]$', ","),
)
_FLAT_OBJECT = r'\{(?:[^{}"]|"(?:[^"\\{}]|\\.)*")*\}'
_FLAT_OBJECTS = rf"^\[{_FLAT_OBJECT}(?:,{_FLAT_OBJECT})*\]$"


@dataclass(frozen=True)
class Stored:
    """A column. `typed` has values in their stored form. `written` has text as in the file, which may yet be split."""

    typed: pa.Array | None
    written: pa.Array | None
    # Whether the input declares the column as a list.
    is_list: bool = False
    # JSON has arrays of its own, so U+001F in its text is an ordinary character.
    is_json: bool = False
    # JSON's empty texts and arrays, as `BLANKS`. They are null in the other two.
    blanks: pa.Array | None = None

    def changed(self, change: Callable[[pa.Array], pa.Array]) -> "Stored":
        typed, written, blanks = (
            None if part is None else change(part) for part in (self.typed, self.written, self.blanks)
        )
        return replace(self, typed=typed, written=written, blanks=blanks)

    @property
    def is_empty(self) -> bool:
        return all(part is None or part.null_count == len(part) for part in (self.typed, self.written))

    def encoded(self) -> pa.Array:
        """Every value in its stored form, with no text split into a list."""
        return coalesced(self.typed, None if self.written is None else escaped(self.written))

    def text(self) -> pa.Array:
        """Every value as text, whatever its type."""
        return coalesced(None if self.typed is None else as_text(self.typed), self.written)


def coalesced(*columns: pa.Array | None) -> pa.Array:
    given = [column for column in columns if column is not None]
    return pc.coalesce(*given) if len(given) > 1 else given[0] if given else None


def combined(top: Stored, bottom: Stored) -> Stored:
    """One column from two that have values in different rows."""
    typed, written = coalesced(top.typed, bottom.typed), coalesced(top.written, bottom.written)
    return Stored(typed, written, top.is_list or bottom.is_list, top.is_json, coalesced(top.blanks, bottom.blanks))


def as_text(stored: pa.Array) -> pa.Array:
    """Stored values without their types. A whole float is written as an integer, and null items are dropped."""
    stored = pc.ascii_rtrim(stored, ITEM_SEPARATOR)
    if not arrays.holds(stored, JSON_MARK):
        return stored
    stored = pc.replace_substring_regex(stored, rf"{NULL_ITEM}\x1f?|(\x1e-?[0-9]+)\.0\b", r"\1")
    return arrays.without_empty(pc.ascii_rtrim(pc.replace_substring(stored, JSON_MARK, ""), ITEM_SEPARATOR))


def marked(texts: pa.Array) -> pa.Array:
    return arrays.between(JSON_MARK, texts, "")


def escaped(texts: pa.Array) -> pa.Array:
    """Text in its stored form. Only text that is empty, or holds one of the two special characters, changes."""
    if not arrays.holds(texts, JSON_MARK + ITEM_SEPARATOR) and arrays.without_empty(texts) is texts:
        return texts
    return arrays.changed(texts, arrays.matches(texts, r"^$|[\x1e\x1f]"), lambda special: marked(as_json(special)))


def terminated(lists: pa.Array, always: bool) -> pa.Array:
    """Lists with the separator at their end. In Biolink's slots, only those with a marked item need it."""
    if not (always or arrays.holds(lists, JSON_MARK)):
        return lists
    chosen = arrays.mask(lists.is_valid() if always else pc.match_substring(lists, JSON_MARK))
    return arrays.changed(lists, chosen, lambda unended: arrays.between("", unended, ITEM_SEPARATOR))


def joined(items: pa.Array, counts: arrays.Integers) -> pa.Array:
    """Lists of so many items each, without the items that are null."""
    ends = np.concatenate(([0], np.cumsum(counts)))
    if items.null_count:
        ends = np.concatenate(([0], np.cumsum(arrays.mask(items.is_valid()))))[ends]
        items = items.drop_null()
    return arrays.without_empty(grouped(items, ends, ITEM_SEPARATOR))


def stored(cells: Cells, length: int, is_slot: bool = False) -> Stored:
    """In one of Biolink's slots, the items of a list are trimmed, and empty ones are dropped."""
    if isinstance(cells, JsonValues):
        if is_slot or not _has_blanks(cells.values):
            return replace(stored(cells.values, length, is_slot), is_list=False, is_json=True)
        cells = as_json_texts(cells)
    if isinstance(cells, Values | JsonTexts):
        texts, positions = json_texts(cells), cells.positions
        keeps_blanks = isinstance(cells, JsonTexts) and not is_slot
        column = replace(_from_json(texts, is_slot), blanks=_blanks(texts) if keeps_blanks else None)
        return column.changed(lambda part: arrays.scattered(part, positions, length))
    kind = cells.type
    if cells.null_count == len(cells):
        return Stored(None, pa.nulls(length, pa.string()), is_list(kind))
    if pa.types.is_dictionary(kind):
        return stored(cells.dictionary_decode(), length, is_slot)
    if is_list(kind) and _is_scalar(kind.value_type):
        return Stored(_lists(_from_scalars(cells.flatten()), _item_counts(cells), is_slot), None, True)
    if _is_scalar(kind):
        return _from_scalars(cells).changed(arrays.without_empty)
    texts = as_json(cells) if pa.types.is_nested(kind) else _dumped(to_python(cells))
    return replace(_from_json(texts, is_slot), is_list=is_list(kind), is_json=False)


def as_json_texts(cells: JsonValues) -> JsonTexts:
    return JsonTexts(arrays.where(cells.values.is_valid()), as_json(cells.values.drop_null()))


def _has_blanks(array: pa.Array) -> bool:
    has_lengths = _is_text(array.type) or is_list(array.type)
    return has_lengths and np.count_nonzero(np.diff(arrays.offsets(array))) < len(array) - array.null_count


def json_texts(cells: Values | JsonTexts) -> pa.Array:
    return cells.texts if isinstance(cells, JsonTexts) else _dumped(cells.values)


def _blanks(texts: pa.Array) -> pa.Array | None:
    if not (np.diff(arrays.offsets(texts)) == len("[]")).any():
        return None
    blanks = arrays.texts(list(BLANKS.values())).take(pc.index_in(texts, arrays.texts(list(BLANKS))))
    return blanks if blanks.null_count < len(blanks) else None


def _dumped(values: list[Any]) -> pa.Array:
    return arrays.binaries(list(map(json_text.dumps_cell, values))).view(pa.string())


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_scalar(kind: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    return _is_text(kind) or pa.types.is_date32(kind) or any(check(kind) for check in checks)


def _from_scalars(array: pa.Array) -> Stored:
    kind = array.type
    if pa.types.is_date32(kind):
        text = array.cast(pa.string())
        # Arrow writes `<value out of range>` for an infinite date.
        return Stored(None, pa.array(to_python(array), pa.string()) if arrays.holds(text, "<") else text)
    if _is_text(kind):
        return Stored(None, array if kind == pa.string() else pa.concat_arrays([array]).cast(pa.string()))
    text = numbers.of_floats(array) if pa.types.is_floating(kind) else array.cast(pa.string())
    return Stored(marked(numbers.spelt(text) if pa.types.is_decimal(kind) else text), None)


def _lists(items: Stored, counts: arrays.Integers, is_slot: bool) -> pa.Array:
    text = items.written
    if text is not None:
        text = escaped(arrays.without_empty(arrays.trimmed(text)) if is_slot else text)
    cells = coalesced(items.typed, text)
    if cells.null_count:
        cells = pc.if_else(coalesced(items.typed, items.written).is_null(), arrays.text(NULL_ITEM), cells)
    return terminated(joined(cells, counts), always=not is_slot)


def _from_json(texts: pa.Array, is_slot: bool) -> Stored:
    is_array = arrays.first_bytes(texts) == ord("[")
    if not is_array.any():
        return _from_json_items(texts).changed(arrays.without_empty)
    others = _from_json_items(arrays.only(texts, arrays.numbers(~is_array))).changed(arrays.without_empty)
    lists = arrays.mapped(texts, is_array, lambda array_texts: _from_json_arrays(array_texts, is_slot))
    return replace(others, typed=coalesced(lists, others.typed))


def _from_json_items(texts: pa.Array) -> Stored:
    """JSON values, of which none is to be taken for a list."""
    firsts = arrays.first_bytes(texts)
    is_text = firsts == ord('"')
    is_number = np.isin(firsts, list(b"-0123456789I"))
    is_typed = ~is_text & (firsts != 0) & (firsts != ord("n"))
    typed = None
    if is_typed.any():
        typed = arrays.mapped(arrays.changed(texts, is_number, numbers.spelt), is_typed, marked)
    written = arrays.mapped(texts, is_text, _unquoted) if is_text.any() or typed is None else None
    return Stored(typed, written, is_json=True)


def _unquoted(strings: pa.Array) -> pa.Array:
    inner = _inside(strings)
    if not arrays.holds(inner, "\\"):
        return inner
    has_escapes = pc.match_substring(inner, "\\")
    decoded = arrays.texts(list(map(orjson.loads, strings.filter(has_escapes).to_pylist())))
    return arrays.patched(inner, arrays.where(has_escapes), decoded)


def _inside(texts: pa.Array) -> pa.Array:
    return pc.binary_slice(texts.view(pa.binary()), 1, -1).view(pa.string())


def _from_json_arrays(texts: pa.Array, is_slot: bool) -> pa.Array:
    """An array of scalars, or of objects, is a list. One that holds arrays, or both of those, is one nested value."""
    are_objects = arrays.matches(texts, _FLAT_OBJECTS)
    objects = arrays.mapped(texts, are_objects, _object_lists)
    if are_objects.all():
        return objects
    is_filled = ~are_objects & (np.diff(arrays.offsets(texts)) > len("[]"))
    left, split = is_filled, []
    for pattern, between in _SIMPLE_ARRAYS:
        chosen = left & arrays.matches(texts, pattern) if left.any() else left
        split.append(arrays.mapped(texts, chosen, partial(_split_at, between)))
        left = left & ~chosen
    split.append(arrays.mapped(texts, left, _split_by_parsing))
    listed = pc.split_pattern(coalesced(*split), ITEM_SEPARATOR)
    lists = _lists(_from_json_items(listed.values), np.diff(arrays.offsets(listed)), is_slot)
    is_one_value = arrays.mask(listed.is_null()) & is_filled
    return coalesced(objects, lists, arrays.mapped(texts, is_one_value, marked))


def _split_at(between: str, texts: pa.Array) -> pa.Array:
    """Each array's items with the separator between them. Compact JSON holds no control character of its own."""
    return pc.replace_substring(_inside(texts), between, between.replace(",", ITEM_SEPARATOR))


def _split_by_parsing(texts: pa.Array) -> pa.Array:
    """The same for any array, with null for one that is a single nested value."""
    distinct = texts.dictionary_encode()
    items = [_parsed_items(text) for text in distinct.dictionary.view(pa.binary()).to_pylist()]
    return arrays.without_empty(arrays.binaries(items).view(pa.string())).take(distinct.indices)


def _parsed_items(text: bytes) -> bytes:
    items = json_text.loads(text)
    kinds = set(map(type, items)) - {type(None)}
    if list in kinds or (dict in kinds and len(kinds) > 1):
        return b""
    return ITEM_SEPARATOR.encode().join(map(json_text.dumps_cell, items))


def _object_lists(texts: pa.Array) -> pa.Array:
    items = pc.replace_substring(_inside(texts), "},{", f"}}{ITEM_SEPARATOR}{JSON_MARK}{{")
    return arrays.between(JSON_MARK, items, ITEM_SEPARATOR)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(kind)


def _item_counts(lists: pa.Array) -> arrays.Integers:
    sizes = pc.list_value_length(lists).cast(pa.int64())
    counts: arrays.Integers = arrays.view(sizes, np.int64) * arrays.mask(sizes.is_valid())
    return counts


def grouped(items: pa.Array, ends: arrays.Integers, separator: str) -> pa.Array:
    """The items between each two of the offsets, joined."""
    lists = pa.ListArray.from_arrays(arrays.numbers(ends.astype(np.int32)), items)
    return pc.binary_join(lists, arrays.text(separator))


def as_json(array: pa.Array) -> pa.Array:
    """Each value's JSON, or null. A struct's null fields are left out: the object it stands for lacked them."""
    kind = array.type
    if pa.types.is_struct(kind):
        fields = [
            pc.coalesce(
                arrays.between(f",{json_text.dumps(field.name).decode()}:", as_json(values), ""), arrays.text("")
            )
            for field, values in zip(kind, array.flatten(), strict=True)
        ]
        empty = pa.repeat(arrays.text(""), len(array))
        inner = pc.ascii_ltrim(pc.binary_join_element_wise(empty, *fields, arrays.text("")), ",")
        return arrays.only(arrays.between("{", inner, "}"), array.is_valid())
    if is_list(kind):
        items = pc.coalesce(as_json(array.flatten()), arrays.text("null"))
        inner = grouped(items, np.concatenate(([0], np.cumsum(_item_counts(array)))), ",")
        return arrays.only(arrays.between("[", inner, "]"), array.is_valid())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return array.cast(pa.string())
    if kind == pa.string() and arrays.content(array).min(initial=255) >= ord(" ") and not arrays.holds(array, '"\\'):
        return arrays.between('"', array, '"')
    texts = [b"" if value is None else json_text.dumps(value) for value in to_python(array)]
    return arrays.without_empty(arrays.binaries(texts).view(pa.string()))


def to_python(array: pa.Array) -> list[Any]:
    """The values, with maps as objects, and times as text since Python's own stop at microseconds."""
    kind = array.type
    if isinstance(kind, pa.JsonType):
        return [_parsed(text) for text in array.storage.to_pylist()]
    if pa.types.is_dictionary(kind):
        return to_python(array.dictionary_decode())
    if pa.types.is_map(kind):
        entries = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        return [None if pairs is None else _object(pairs) for pairs in to_python(entries)]
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _times(array)
    values: list[Any]
    if is_list(kind):
        items = iter(to_python(array.flatten()))
        values = [list(islice(items, count)) for count in _item_counts(array)]
    elif pa.types.is_struct(kind) and kind.num_fields:
        values = [dict(zip(kind.names, row, strict=True)) for row in zip(*map(to_python, array.flatten()), strict=True)]
    else:
        return list(array.to_pylist())
    return [value if is_valid else None for value, is_valid in zip(values, array.is_valid().to_pylist(), strict=True)]


def _object(entries: list[dict[str, Any]]) -> Any:
    """A map as an object. One that repeats a key stays a list of its entries."""
    pairs = (entry.values() for entry in entries)
    by_key = {key if isinstance(key, str) else json_text.dumps(key).decode().strip('"'): value for key, value in pairs}
    return by_key if len(by_key) == len(entries) else entries


def _times(array: pa.Array) -> list[str | None]:
    """Dates, times and durations as Python writes them, with any nanoseconds."""
    kind = array.type
    counts = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    nanoseconds, coarse = [0] * len(array), array
    if getattr(kind, "unit", None) == "ns":
        nanoseconds = [(count or 0) % 1000 for count in counts]
        in_microseconds = pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else _IN_MICROSECONDS[kind]
        coarse = pa.array([count and count // 1000 for count in counts], pa.int64()).view(in_microseconds)
    # DuckDB's infinite dates and times are the largest numbers that fit.
    largest = 2 ** (kind.bit_width - 1) - 1
    infinite = {largest: "infinity", -largest: "-infinity"}
    return [
        None if count is None else infinite.get(count) or _time(scalar, rest)
        for count, scalar, rest in zip(counts, coarse, nanoseconds, strict=True)
    ]


def _time(scalar: pa.Scalar, nanoseconds: int) -> str:
    try:
        value = scalar.as_py()
    except (OverflowError, ValueError):
        # Python's years end at 9999.
        kind = scalar.type
        numpy_type = np.timedelta64 if pa.types.is_duration(kind) else np.datetime64
        unit: Any = getattr(kind, "unit", "D" if pa.types.is_date32(kind) else "ms")
        return str(numpy_type(scalar.value, unit)) + ("+00:00" if getattr(kind, "tz", None) else "")
    if pa.types.is_time(scalar.type) and scalar.value and value == time() and not nanoseconds:
        return "24:00:00"
    text = str(value) if pa.types.is_duration(scalar.type) else value.isoformat()
    if not nanoseconds:
        return text
    return _SECONDS.sub(lambda match: f"{match[1]}{match[2] or '.000000'}{nanoseconds:03}", text, count=1)


def _parsed(text: str | None) -> Any:
    try:
        return text and json_text.loads(text.encode())
    except ValueError:
        return text
