"""Parses JSON Lines with Arrow, where that is exact: if each key has one type, and no fraction is inside a value.

Most KGX is like that, and a build from it takes 10% to 40% less time than through `json_columns.py`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.read.files.block import Cells, JsonTexts, JsonValues
from kgmerge_assets.read.parsers import json_columns, numbers
from kgmerge_assets.system import arrays

_TEXTS = pa.list_(pa.string())
_SCALARS = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
_SLOT_TYPES = {"boolean": pa.bool_(), "integer": pa.int64(), "float": pa.float64()}
# Arrow gives each key inside a value a column too. Objects with more keys are maps, whose keys seldom repeat.
_MOST_INNER_KEYS = 50


class _IrregularError(Exception):
    pass


def parsed(lines: pa.Array, sample: Sequence[dict[str, Any]]) -> dict[str, Cells] | None:
    """A column for each key of the sample, if every line is one object that has only those, with the sample's types."""
    text = lines.view(pa.string())
    try:
        table = _table(text, _schema(sample))
        columns = {name: arrays.whole(table[name]) for name in table.column_names}
        nested = _nested(text, {name: each for name, each in columns.items() if _is_nested(each.type)})
        return {
            name: nested.get(name) or (_numbers(text, name, each) if each.type == pa.float64() else JsonValues(each))
            for name, each in columns.items()
        }
    except (_IrregularError, pa.ArrowInvalid):
        return None


def _table(lines: pa.Array, schema: pa.Schema) -> pa.Table:
    # Arrow would also take an object that runs over several lines, or a bare `null`.
    is_closed = np.logical_or.reduce([arrays.mask(pc.ends_with(lines, end)) for end in ("}\n", "}\r\n", "}")])
    if not (is_closed & (arrays.first_bytes(lines) == ord("{"))).all():
        raise _IrregularError
    data = pa.py_buffer(arrays.content(lines))
    table = arrow_json.read_json(
        pa.BufferReader(data),
        arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
    )
    # An escape can stand for half a character.
    table.validate(full=arrays.holds(lines, "\\"))
    if len(table) != len(lines):
        raise _IrregularError
    return table


def _numbers(lines: pa.Array, key: str, values: pa.Array) -> JsonTexts:
    """A key's numbers as they are written, since a double may have changed their type or lost digits."""
    pattern = rf'[{{,]\s*"{key}"\s*:\s*(?P<number>{numbers.NUMBER})[\s,}}]'
    return _complete(values, pc.extract_regex(lines.filter(values.is_valid()), pattern).flatten()[0])


def _nested(lines: pa.Array, columns: dict[str, pa.Array]) -> dict[str, JsonTexts]:
    """Nested values as JSON, since Arrow has lost their order of keys, and which keys are null and which absent."""
    if not columns:
        return {}
    paths = ", ".join(sql.text(f"$.{key}") for key in columns)
    [found] = json_columns.select(f"try(json_extract(value, [{paths}]))", lines)
    texts = (pc.list_element(found, arrays.numbers(np.arange(len(columns)))[at]) for at in range(len(columns)))
    return {
        key: _complete(values, each.cast(pa.string()).filter(values.is_valid()))
        for (key, values), each in zip(columns.items(), texts, strict=True)
    }


def _complete(values: pa.Array, texts: pa.Array) -> JsonTexts:
    if texts.null_count:
        raise _IrregularError
    return JsonTexts(arrays.where(values.is_valid()), texts)


def _is_nested(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and kind != _TEXTS)


def _schema(sample: Sequence[dict[str, Any]]) -> pa.Schema:
    types = {key: _column_type(key, values) for key, values in _by_key(sample).items()}
    inner = [key for kind in types.values() for key in _inner_keys(kind)]
    # These keys are searched for in the text.
    sought = [key for key, kind in types.items() if kind == pa.float64() or _is_nested(kind)]
    if not types or len(inner) > _MOST_INNER_KEYS or any(key in inner or not _is_word(key) for key in sought):
        raise _IrregularError
    return pa.schema(types)


def _is_word(key: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII))


def _by_key(objects: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for key, value in (item for each in objects for item in each.items()):
        found.setdefault(key, []).append(value)
    return found


def _column_type(key: str, values: list[Any]) -> pa.DataType:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        slot_type = "boolean" if key == "negated" else biolink.SLOT_TYPES.get(key, "text")
        return _TEXTS if key in biolink.LIST_SLOTS else _SLOT_TYPES.get(slot_type, pa.string())
    return pa.float64() if float in kinds else _type(values)


def _type(values: list[Any]) -> pa.DataType:
    given = [each for each in values if each is not None]
    kind, *others = set(map(type, given)) or {str}
    if others or kind not in (*_SCALARS, list, dict):
        raise _IrregularError
    if kind is list:
        return pa.list_(_type([item for each in given for item in each]))
    return pa.struct({key: _type(each) for key, each in _by_key(given).items()}) if kind is dict else _SCALARS[kind]


def _inner_keys(kind: pa.DataType) -> Iterator[str]:
    for field in map(kind.field, range(kind.num_fields)):
        yield from [field.name] if pa.types.is_struct(kind) else []
        yield from _inner_keys(field.type)
