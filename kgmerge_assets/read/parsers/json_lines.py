"""Reads JSON Lines, and turns records into columns."""

import codecs
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from kgmerge_assets.read.files import chunks, limits
from kgmerge_assets.read.files.block import (
    Block,
    Job,
    JsonTexts,
    Malformed,
    Origin,
    counted,
    rows_per_block,
)
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.read.parsers import json_columns, json_text, regular_records
from kgmerge_assets.read.parsers.json_columns import Fields
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays

_SAMPLE_LINES = 64


def jobs(chunks: Iterable[Chunk], origin: Origin, options: ReadOptions) -> Iterator[Job]:
    chunk = None
    for chunk in chunks:
        for lines in chunk.split(rows_per_block(_width(chunk, origin.label))):
            yield partial(_parse_lines, lines, origin, options)
    if chunk is None:
        yield partial(from_records, [], counted(0, 0), origin)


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
    """Arrow parses regular records, and DuckDB others. Python takes the lines that are broken or would be altered."""
    chunk.check_text(origin.label)
    lines, numbers = chunks.filled_lines(chunk)
    if not len(lines):
        return from_records([], numbers, origin)
    if columns := regular_records.parsed(lines, _sample(chunk)):
        return Block(origin, origin.rows(numbers), list(columns), list(columns.values()), keyed=True)
    fields, left = json_columns.fields(lines.view(pa.string()))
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


def from_records(
    records: Sequence[dict[str, Any]], numbers: arrays.Integers, origin: Origin, malformed: Sequence[Malformed] = ()
) -> Block:
    return _block(_fields_of(records, counted(0, len(records))), numbers, origin, malformed)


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
    keys, texts = (each.take(arrays.numbers(order)) for each in (keys, pa.concat_arrays([one.texts, other.texts])))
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
