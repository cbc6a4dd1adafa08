"""The fast way through JSON Lines: Arrow's parser, wherever it gives exactly what the lines say."""

from itertools import islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.formats import arrays, limits
from kgmerge_assets.formats.block import Block, Origin, counted
from kgmerge_assets.formats.lines import Chunk

_SAMPLE_LINES = 64
_EXACT = (pa.string(), pa.bool_(), pa.int64(), pa.float64(), pa.null())


def sample(chunk: Chunk) -> dict[str, Any]:
    """The keys of a chunk's first records, each with one of its values."""
    found: dict[str, Any] = {}
    for line in islice(chunk.data[: 1 << 17].split(b"\n", _SAMPLE_LINES), _SAMPLE_LINES):
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            continue
        if isinstance(record, dict):
            found |= {key: value for key, value in record.items() if not found.get(key)}
    return found


def parse(chunk: Chunk, origin: Origin) -> Block | None:
    """The chunk's columns, if each line is a record of scalars and lists whose types do not vary."""
    if chunk.count < _SAMPLE_LINES or not _is_flat(chunk):
        return None
    seen = sample(chunk)
    # Left to itself, Arrow reads text that looks like a date as a timestamp.
    types = {key: kind for key, value in seen.items() if (kind := _text_type(value))}
    table = _read(chunk, types)
    if table is not None and (dates := [each for each in table.schema if pa.types.is_timestamp(_item(each.type))]):
        types |= {each.name: _text_type([""] if pa.types.is_list(each.type) else "") for each in dates}
        table = _read(chunk, types)
    if table is None or len(table) != chunk.count:
        return None
    limits.check_columns(table.num_columns, origin.label)
    found = dict(zip(table.column_names, map(arrays.whole, table.columns), strict=True))
    if not all(map(_is_exact, found.values())):
        return None
    names = list(dict.fromkeys([*seen, *found]))
    rows = origin.rows(counted(chunk.first_line, chunk.count))
    return Block(origin, rows, names, [found[name] for name in names], keyed=True)


def _is_flat(chunk: Chunk) -> bool:
    """Whether each line opens an object, few open a second one, and none could nest past the limit."""
    codes, starts = np.frombuffer(chunk.data, np.uint8), chunk.ends()
    openings = np.flatnonzero(codes | 0x20 == ord("{"))
    return bool(
        (codes[starts[:-1]] == ord("{")).all()
        and np.count_nonzero(codes[openings] == ord("{")) < chunk.count + _SAMPLE_LINES
        and np.diff(np.searchsorted(openings, starts)).max() <= limits.NESTING
    )


def _text_type(value: Any) -> pa.DataType | None:
    if isinstance(value, list) and value and isinstance(value[0], str):
        return pa.list_(pa.string())
    return pa.string() if isinstance(value, str) else None


def _item(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_list(kind) else kind


def _read(chunk: Chunk, types: dict[str, pa.DataType]) -> pa.Table | None:
    from pyarrow import json

    try:
        table = json.read_json(
            pa.BufferReader(pa.py_buffer(chunk.data)),
            json.ReadOptions(use_threads=False, block_size=len(chunk.data) + 1),
            json.ParseOptions(explicit_schema=pa.schema(types)),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError):
        return None
    return table


def _is_exact(column: pa.Array) -> bool:
    items = column.flatten() if pa.types.is_list(column.type) else column
    if items.type == pa.float64():
        # Past this, an integer among the floats has lost digits.
        return not (pc.max(pc.abs(items)).as_py() or 0) >= 2**53
    return items.type in _EXACT
