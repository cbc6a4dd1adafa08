"""Parses JSON Lines with Arrow, where that is exact: if all values are text, integers, booleans or lists of text.

Most KGX is like that, and a build from it takes 40% less time than through `json_columns.py`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from kgmerge_assets import biolink
from kgmerge_assets.system import arrays

_TEXTS = pa.list_(pa.string())
_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_(), list: _TEXTS}


def parsed(lines: pa.Array, sample: Iterable[dict[str, Any]]) -> pa.Table | None:
    """A column for each key of the sample, if every line is one object that has only those, with the sample's types."""
    schema, text = _schema(sample), lines.view(pa.string())
    if schema is None or not _are_objects(text):
        return None
    data = pa.py_buffer(arrays.content(text))
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
        )
        # An escape can stand for half a character.
        table.validate(full=arrays.holds(text, "\\"))
    except pa.ArrowInvalid:
        return None
    return table if len(table) == len(lines) else None


def _are_objects(lines: pa.Array) -> bool:
    """Arrow would also take an object that runs over several lines, or a bare `null`."""
    is_closed = np.logical_or.reduce([arrays.mask(pc.ends_with(lines, end)) for end in ("}\n", "}\r\n", "}")])
    return bool((is_closed & (arrays.first_bytes(lines) == ord("{"))).all())


def _schema(sample: Iterable[dict[str, Any]]) -> pa.Schema | None:
    types: dict[str, pa.DataType | None] = {}
    for key, value in (each for record in sample for each in record.items()):
        if value is not None and (type(value) not in _TYPES or (isinstance(value, list) and _has_other_items(value))):
            return None
        types[key] = types.get(key) or _TYPES.get(type(value))
    return pa.schema({key: kind or _usual_type(key) for key, kind in types.items()}) if types else None


def _has_other_items(items: list[Any]) -> bool:
    return not all(isinstance(each, str) for each in items)


def _usual_type(key: str) -> pa.DataType:
    """For a key that is null throughout the sample."""
    if biolink.SLOT_TYPES.get(key) == "boolean" or key == "negated":
        return pa.bool_()
    return _TEXTS if key in biolink.LIST_SLOTS else pa.string()
