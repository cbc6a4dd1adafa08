"""The fast way through JSON Lines: Arrow's parser, wherever it gives exactly what the lines say."""

from itertools import islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import Block, Origin, Repeated, Values, counted
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.read.parsers import json_text
from kgmerge_assets.read.parsers.outline import Outline, outline
from kgmerge_assets.system import arrays

_SAMPLE_LINES = 64
_MOST_NESTED = 50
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


def width(chunk: Chunk) -> int:
    """About how many columns a chunk has. Sparse records show few of them in a sample, so those count many times."""
    keys = len(sample(chunk))
    return keys if keys < _SAMPLE_LINES else min(max(keys * keys // _SAMPLE_LINES, 1000), limits.COLUMNS)


def parse(chunk: Chunk, origin: Origin) -> Block | None:
    """The chunk's columns, if each line is one record and no field's type varies."""
    if chunk.count < _SAMPLE_LINES:
        return None
    if (lifted := (chunk.data, {}) if _is_plainly_flat(chunk) else _flattened(chunk)) is None:
        return None
    data, nested = lifted
    seen = sample(chunk)
    found = _columns(data, {key: kind for key, value in seen.items() if (kind := _text_type(value))})
    if not found or any(len(each) != chunk.count for each in found.values()):
        return None
    if any(key not in found or found[key].null_count < chunk.count for key in nested):
        return None
    limits.check_columns(len(found), origin.label)
    names = list(dict.fromkeys([*seen, *found]))
    rows = origin.rows(counted(chunk.first_line, chunk.count))
    return Block(origin, rows, names, [nested.get(name, found[name]) for name in names], keyed=True)


def _is_plainly_flat(chunk: Chunk) -> bool:
    """Whether each line, if it is JSON at all, is one record with nothing nested. This needs no `outline`."""
    codes, step = np.frombuffer(chunk.data, np.uint8), 1 << 18
    # A brace and a bracket differ in one bit. The steps stay in the processor's cache.
    opens = np.concatenate(
        [np.flatnonzero(codes[at : at + step] | 32 == ord("{")) + at for at in range(0, len(codes), step)]
    )
    is_brace = codes[opens] == ord("{")
    starts, lists = opens[is_brace], opens[~is_brace]
    if len(starts) != chunk.count or starts[0]:
        return False

    def before(offsets: arrays.Integers, skipped: str) -> Any:
        return codes[offsets - 1 - (codes[offsets - 1] == ord(skipped))]

    # The only brace of each line opens it. The line's last one cannot be in a string, so it closes that record.
    ends = np.append(starts[1:], len(codes)) - 1
    are_braced = (codes[ends] == ord("\n")).all() and (before(ends, "\r") == ord("}")).all()
    return bool(are_braced and (before(lists, " ") == ord(":")).all())


def _flattened(chunk: Chunk) -> tuple[Any, dict[str, Repeated]] | None:
    shape = outline(chunk.data, "\n")
    return _lift_nested(chunk.data, shape) if _is_one_record_a_line(shape, chunk.count) else None


def _is_one_record_a_line(shape: Outline, count: int) -> bool:
    outermost = shape.marks[shape.depths - np.maximum(shape.steps, 0) <= 0]
    return outermost.tobytes() == b"{}\n" * count and not shape.too_deep


def _lift_nested(data: bytearray, shape: Outline) -> tuple[Any, dict[str, Repeated]] | None:
    """The text with `null` for each field that holds objects, and those fields' columns.

    Arrow would make structs of them, which forget their keys' order and which keys were there.
    """
    opens = np.flatnonzero((shape.depths == 2) & (shape.steps > 0))
    closes = np.flatnonzero((shape.depths == 1) & (shape.steps < 0))
    is_nested = (shape.marks[opens] == ord("{")) | (closes - opens > 1)
    if not is_nested.any():
        return data, {}
    starts, stops = shape.offsets[opens], shape.offsets[closes] + 1
    after_key = np.searchsorted(shape.quotes, starts)
    if after_key[0] < 2 or (np.diff(after_key) < 2).any():
        return None
    keys = _spans(data, shape.quotes[after_key - 2], shape.quotes[after_key - 1] + 1)[0].dictionary_encode()
    key_of = arrays.view(keys.indices, np.int32)
    nested_keys = np.flatnonzero(np.bincount(key_of[is_nested]))
    if len(nested_keys) > _MOST_NESTED:
        return None
    chosen = np.isin(key_of, nested_keys)
    texts, rest = _spans(data, starts[chosen], stops[chosen])
    line_ends = shape.offsets[shape.marks == ord("\n")]
    rows, columns = np.searchsorted(line_ends, starts[chosen]), {}
    try:
        for key in nested_keys.tolist():
            own = key_of[chosen] == key
            column = _repeated(texts.filter(arrays.numbers(own)), rows[own], len(line_ends))
            columns[orjson.loads(keys.dictionary[key].as_py())] = column
    except ValueError:
        return None
    everything = pa.ListArray.from_arrays(arrays.numbers(np.array([0, len(rest)], np.int32)), rest)
    flat = pc.binary_join(everything, arrays.binaries([b"null"])[0])
    return (arrays.content(flat), columns) if len(columns) == len(nested_keys) else None


def _spans(data: bytearray, starts: arrays.Integers, stops: arrays.Integers) -> tuple[pa.Array, pa.Array]:
    """The bytes from each start to its stop, and those before, between and after them."""
    pieces = arrays.cut(data, np.concatenate(([0], np.column_stack((starts, stops)).ravel(), [len(data)])))
    odd = np.arange(len(pieces)) % 2 == 1
    return pieces.filter(arrays.numbers(odd)), pieces.filter(arrays.numbers(~odd))


def _repeated(texts: pa.Array, rows: arrays.Integers, count: int) -> Repeated:
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary
    exact = pc.any(pc.match_substring_regex(distinct, json_text.LONG_INTEGER)).as_py()
    parsed = json_text.loads(b"[%b]" % b",".join(distinct.to_pylist()), exact)
    return Repeated(Values(counted(0, len(parsed)), parsed), arrays.spread(encoded.indices, rows, count))


def _columns(data: Any, types: dict[str, pa.DataType]) -> dict[str, pa.Array] | None:
    # Left to itself, Arrow reads text that looks like a date as a timestamp.
    table = _read(data, types)
    if table is not None and (dates := [each for each in table.schema if pa.types.is_timestamp(_item(each.type))]):
        types |= {each.name: _text_type([""] if pa.types.is_list(each.type) else "") for each in dates}
        table = _read(data, types)
    if table is None:
        return None
    found = dict(zip(table.column_names, map(arrays.whole, table.columns), strict=True))
    return found if all(map(_is_exact, found.values())) else None


def _text_type(value: Any) -> pa.DataType | None:
    if isinstance(value, list) and value and isinstance(value[0], str):
        return pa.list_(pa.string())
    return pa.string() if isinstance(value, str) else None


def _item(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_list(kind) else kind


def _read(data: Any, types: dict[str, pa.DataType]) -> pa.Table | None:
    from pyarrow import json

    try:
        table = json.read_json(
            pa.BufferReader(pa.py_buffer(data)),
            json.ReadOptions(use_threads=False, block_size=len(data) + 1),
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
