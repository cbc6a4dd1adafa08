"""Reads JSON Lines, and turns records into columns. Each chunk goes to the fastest parser that reads it exactly.

- Arrow, if each key has one type and no fraction is inside a value. Most KGX is like that, and a build from it takes
  10% to 40% less time than through DuckDB.
- Otherwise DuckDB, which keeps each value's type, its nulls and the order of its keys.
- Python, for the lines that are broken or that DuckDB would alter.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice, pairwise
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from kgmerge_assets import biolink
from kgmerge_assets.engines.duck import OFFLINE
from kgmerge_assets.model import sql
from kgmerge_assets.read.files import chunks, limits
from kgmerge_assets.read.files.block import (
    Block,
    Cells,
    Job,
    JsonTexts,
    JsonValues,
    Malformed,
    Origin,
    counted,
    rows_per_block,
)
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.read.parsers import json_text, numbers
from kgmerge_assets.settings.source_settings import ReadOptions
from kgmerge_assets.system import arrays

# What DuckDB might read differently from `json_text.loads`: a long number, NaN, infinity or a comma before a bracket.
_UNUSUAL = rf"""(?:"\s*:|[,\[])\s*-?(?:{numbers.LONG_NUMBER}|(?i:nan|inf|infinity)\s*[,\]}}])|,\s*[\]}}]"""
# A line with so many brackets may be nested too deeply.
_MANY_BRACKETS = rf"^(?:[^\[{{]*[\[{{]){{{limits.NESTING + 1}}}"
_FIELDS = "try(json_keys(value)) as keys, try(json_extract(value, '$.*')) as fields"

_TEXTS = pa.list_(pa.string())
_SCALARS = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
_SLOT_TYPES = {"boolean": pa.bool_(), "integer": pa.int64(), "float": pa.float64()}
# Arrow gives each key inside a value a column too. Objects with more keys are maps, whose keys seldom repeat.
_MOST_INNER_KEYS = 50
_WORD = re.compile(r"[A-Za-z]\w*", re.ASCII)

_SAMPLE_LINES = 64
_BLOCK_RECORDS = 10_000


@dataclass(frozen=True)
class Fields:
    """The fields of many records, end to end: each one's record, its key, and its value as compact JSON."""

    records: arrays.Integers
    keys: pa.Array
    texts: pa.Array


def jobs(chunks: Iterable[Chunk], origin: Origin, options: ReadOptions) -> Iterator[Job]:
    chunk = None
    for chunk in chunks:
        for lines in chunk.split(rows_per_block(_width(chunk, origin.label))):
            yield partial(_parse_lines, lines, origin, options)
    if chunk is None:
        yield partial(_from_records, [], origin)


def record_jobs(records: Iterator[tuple[int, dict[str, Any]]], origin: Origin) -> Iterator[Job]:
    """At least one block from Python's dicts, each of which comes after its position in the file."""
    batch = list(islice(records, _BLOCK_RECORDS))
    while True:
        yield partial(_from_records, batch, origin)
        if not (batch := list(islice(records, _BLOCK_RECORDS))):
            return


def _sample(chunk: Chunk) -> list[dict[str, Any]]:
    return list(_records(chunk.data[: 1 << 17].split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]))


def _width(chunk: Chunk, label: str) -> int:
    """About how many columns a chunk has."""
    keys = _keys(sample := _sample(chunk), label)
    # Where nearly every record brings a new key, a sample says little, and parsing is slow enough to count first.
    is_sparse = len(keys) >= _SAMPLE_LINES and 8 * keys.total() < len(keys) * len(sample)
    return len(_keys(_records(chunk.data.split(b"\n")), label) if is_sparse else keys)


def _keys(records: Iterable[dict[str, Any]], label: str) -> Counter[str]:
    keys: Counter[str] = Counter()
    for record in records:
        keys.update(record.keys())
        limits.check_columns(len(keys), label)
    return keys


def _records(lines: Iterable[bytes | bytearray]) -> Iterator[dict[str, Any]]:
    """Those of the lines that are records."""
    for line in lines:
        with suppress(ValueError):
            yield _record(bytes(line))


def _record(line: bytes) -> dict[str, Any]:
    record = json_text.loads(line.removeprefix(codecs.BOM_UTF8).rstrip())
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    return record


def _parse_lines(chunk: Chunk, origin: Origin, options: ReadOptions) -> Block:
    chunk.check_text(origin.label)
    lines, numbers = chunks.filled_lines(chunk)
    if not len(lines):
        return _from_records([], origin)
    if columns := parsed(lines, _sample(chunk)):
        return Block(origin, origin.rows(numbers), list(columns), list(columns.values()), keyed=True)
    fields, left = field_texts(lines.view(pa.string()))
    is_record = np.ones(len(lines), np.bool_)
    is_record[left] = False
    records, malformed = {}, []
    for at, line in zip(left.tolist(), lines.take(arrays.numbers(left)).to_pylist(), strict=True):
        try:
            records[at], is_record[at] = _record(line), True
        except ValueError as error:
            advice = f"Make each {origin.unit} one whole object"
            malformed.append(origin.malformed(int(numbers[at]), json_text.cause(error), advice, line, options))
    if records:
        fields = _interleaved(fields, _fields_of(list(records.values()), np.fromiter(records, np.int64)))
    fields = Fields((np.cumsum(is_record) - 1)[fields.records], fields.keys, fields.texts)
    return _block(fields, numbers[is_record], origin, malformed)


def _from_records(batch: Sequence[tuple[int, dict[str, Any]]], origin: Origin) -> Block:
    fields = _fields_of([record for _, record in batch], counted(0, len(batch)))
    return _block(fields, np.array([position for position, _ in batch], np.int64), origin, ())


def _fields_of(records: Sequence[dict[str, Any]], positions: arrays.Integers) -> Fields:
    texts = [json_text.dumps_cell(value) for record in records for value in record.values()]
    return Fields(
        np.repeat(positions, np.fromiter(map(len, records), np.int64)),
        arrays.texts(list(chain.from_iterable(records))).dictionary_encode(),
        arrays.binaries(texts).view(pa.string()),
    )


def _interleaved(one: Fields, other: Fields) -> Fields:
    records = np.concatenate((one.records, other.records))
    order = np.argsort(records, kind="stable")
    keys = pa.concat_arrays([one.keys.dictionary_decode(), other.keys.dictionary_decode()])
    keys, texts = (column.take(arrays.numbers(order)) for column in (keys, pa.concat_arrays([one.texts, other.texts])))
    return Fields(records[order], keys.dictionary_encode(), texts)


def _block(fields: Fields, numbers: arrays.Integers, origin: Origin, malformed: Sequence[Malformed]) -> Block:
    """A column for each key, in order of first sight."""
    codes = arrays.view(fields.keys.indices, np.int32)
    counts = np.bincount(codes, minlength=len(fields.keys.dictionary))
    limits.check_columns(int(np.count_nonzero(counts)), origin.label)
    # NumPy sorts small integers in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
    groups = (order[start:end] for start, end in pairwise([0, *np.cumsum(counts).tolist()]))
    columns = {
        name: JsonTexts(fields.records[group], fields.texts.take(arrays.numbers(group)))
        for name, group in zip(fields.keys.dictionary.to_pylist(), groups, strict=True)
        if len(group)
    }
    return Block(origin, origin.rows(numbers), list(columns), list(columns.values()), malformed, keyed=True)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # Blocks are parsed side by side already, so each query runs on its caller's thread.
    return duckdb.connect(config={**OFFLINE, "threads": 1})


def select(expressions: str, values: pa.Array) -> list[pa.Array]:
    """The columns that some SQL expressions give for each `value`."""
    table = pa.Table.from_arrays([values], ["value"])
    with _database().cursor() as cursor:
        projected = cursor.from_arrow(table.__arrow_c_stream__()).project(expressions).to_arrow_table(len(values) + 1)
    return list(map(arrays.whole, projected.columns))


def field_texts(lines: pa.Array) -> tuple[Fields, arrays.Integers]:
    """The fields of the lines that DuckDB reads exactly, and the positions of all other lines."""
    keys, texts = select(_FIELDS, lines)
    counts = np.diff(arrays.offsets(keys))
    records = np.repeat(np.arange(len(lines)), counts)
    names = keys.flatten().dictionary_encode()
    is_left = counts == 0
    if len(suspects := np.flatnonzero(arrays.matches(lines, f"{_MANY_BRACKETS}|{_UNUSUAL}"))):
        is_left[suspects] |= _may_be_altered(lines.take(arrays.numbers(suspects)))
    # A key that a record repeats would lose one of its values.
    cells = np.sort(records * len(names.dictionary) + arrays.view(names.indices, np.int32))
    is_left[cells[1:][cells[1:] == cells[:-1]] // max(len(names.dictionary), 1)] = True
    fields = Fields(records, names, texts.flatten().cast(pa.string()))
    if is_left.any():
        keep = ~is_left[records]
        fields = Fields(records[keep], *(column.filter(arrays.numbers(keep)) for column in (fields.keys, fields.texts)))
    return fields, np.flatnonzero(is_left)


def _may_be_altered(lines: pa.Array) -> arrays.Mask:
    """The lines that may be nested too deeply, or have an `_UNUSUAL` token other than a number that a double holds."""
    [unusual] = select(f"regexp_extract_all(value, {sql.text(_UNUSUAL)})", lines)
    tokens = pc.ascii_ltrim(unusual.flatten(), '":,[ \t\r')
    is_number = arrays.matches(tokens, f"^{numbers.NUMBER}$")
    is_decimal = is_number & ~numbers.is_integer(tokens)
    inexact = ~is_number
    inexact[is_decimal] = numbers.beyond_double(tokens.filter(arrays.numbers(is_decimal)))
    line_of_token = np.repeat(np.arange(len(unusual)), np.diff(arrays.offsets(unusual)))
    is_suspect = arrays.matches(lines, _MANY_BRACKETS).copy()
    is_suspect[line_of_token[inexact]] = True
    return is_suspect


class _IrregularError(Exception):
    """Arrow cannot parse these lines exactly."""


def parsed(lines: pa.Array, sample: Sequence[dict[str, Any]]) -> dict[str, Cells] | None:
    """A column for each key of the sample, if every line is one object that has only those, with the sample's types."""
    text = lines.view(pa.string())
    try:
        table = _table(text, _schema(sample))
        columns = {name: arrays.whole(table[name]) for name in table.column_names}
        nested = _nested(text, {name: column for name, column in columns.items() if _is_nested(column.type)})
        return {
            name: nested.get(name)
            or (_numbers(text, name, column) if column.type == pa.float64() else JsonValues(column))
            for name, column in columns.items()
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
    [extracted] = select(f"try(json_extract(value, [{paths}]))", lines)
    texts = (pc.list_element(extracted, arrays.numbers(np.arange(len(columns)))[at]) for at in range(len(columns)))
    return {
        key: _complete(values, extracts.cast(pa.string()).filter(values.is_valid()))
        for (key, values), extracts in zip(columns.items(), texts, strict=True)
    }


def _complete(values: pa.Array, texts: pa.Array) -> JsonTexts:
    """The texts as a column, provided that one was found for each value."""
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
    if not types or len(inner) > _MOST_INNER_KEYS or any(key in inner or not _WORD.fullmatch(key) for key in sought):
        raise _IrregularError
    return pa.schema(types)


def _by_key(objects: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    by_key: dict[str, list[Any]] = {}
    for key, value in (item for record in objects for item in record.items()):
        by_key.setdefault(key, []).append(value)
    return by_key


def _column_type(key: str, values: list[Any]) -> pa.DataType:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        slot_type = "boolean" if key == "negated" else biolink.SLOT_TYPES.get(key, "text")
        return _TEXTS if key in biolink.LIST_SLOTS else _SLOT_TYPES.get(slot_type, pa.string())
    return pa.float64() if float in kinds else _type(values)


def _type(values: list[Any]) -> pa.DataType:
    given = [value for value in values if value is not None]
    kind, *others = set(map(type, given)) or {str}
    if others or kind not in (*_SCALARS, list, dict):
        raise _IrregularError
    if kind is list:
        return pa.list_(_type([item for listed in given for item in listed]))
    return pa.struct({key: _type(inner) for key, inner in _by_key(given).items()}) if kind is dict else _SCALARS[kind]


def _inner_keys(kind: pa.DataType) -> Iterator[str]:
    for field in map(kind.field, range(kind.num_fields)):
        yield from [field.name] if pa.types.is_struct(kind) else []
        yield from _inner_keys(field.type)
