"""Writes Arrow's nested values as compact JSON, a whole column at a time."""

import re
from datetime import time
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.system import arrays

_IN_MICROSECONDS = {pa.time64("ns"): pa.time64("us"), pa.duration("ns"): pa.duration("us")}
_SECONDS = re.compile(r"(:[0-9]{2}:[0-9]{2})(\.[0-9]{6})?")


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(kind)


def item_counts(lists: pa.Array) -> arrays.Integers:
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
        inner = grouped(items, np.concatenate(([0], np.cumsum(item_counts(array)))), ",")
        return arrays.only(arrays.between("[", inner, "]"), array.is_valid())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return array.cast(pa.string())
    if kind == pa.string() and arrays.content(array).min(initial=255) >= ord(" ") and not arrays.holds(array, '"\\'):
        return arrays.between('"', array, '"')
    texts = [b"" if each is None else json_text.dumps(each) for each in to_python(array)]
    return arrays.without_empty(arrays.binaries(texts).view(pa.string()))


def to_python(array: pa.Array) -> list[Any]:
    """The values, with maps as objects, and times as text since Python's own stop at microseconds."""
    kind = array.type
    if isinstance(kind, pa.JsonType):
        return [_parsed(each) for each in array.storage.to_pylist()]
    if pa.types.is_dictionary(kind):
        return to_python(array.dictionary_decode())
    if pa.types.is_map(kind):
        entries = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        return [None if each is None else _object(each) for each in to_python(entries)]
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _times(array)
    values: list[Any]
    if is_list(kind):
        items = iter(to_python(array.flatten()))
        values = [list(islice(items, count)) for count in item_counts(array)]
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
