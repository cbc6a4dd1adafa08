"""Writes Arrow's nested values as compact JSON, a whole column at a time."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.system import arrays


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
    if isinstance(array.type, pa.JsonType):
        return [_parsed(each) for each in array.storage.to_pylist()]
    if is_list(array.type) and isinstance(array.type.value_type, pa.JsonType):
        return [each and list(map(_parsed, each)) for each in array.to_pylist()]
    if pa.types.is_timestamp(array.type) and array.type.unit == "ns":
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    values: list[Any] = array.to_pylist(maps_as_pydicts="lossy")
    return values


def _parsed(text: str | None) -> Any:
    try:
        return text and json_text.loads(text.encode())
    except ValueError:
        return text
