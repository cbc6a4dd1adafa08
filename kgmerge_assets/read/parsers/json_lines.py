"""Reads JSON Lines, and turns records into columns."""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kgmerge_assets.read.files import chunks, limits
from kgmerge_assets.read.files.block import Block, Job, Malformed, Origin, Values, counted, rows_per_block
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.read.parsers import flat_json, json_text
from kgmerge_assets.settings.read_options import ReadOptions
from kgmerge_assets.system import arrays


def jobs(chunks: Iterable[Chunk], origin: Origin, options: ReadOptions) -> Iterator[Job]:
    chunk = None
    for chunk in chunks:
        for piece in chunk.pieces(rows_per_block(flat_json.width(chunk)), b""):
            yield partial(_parse_lines, piece, origin, options)
    if chunk is None:
        yield partial(from_records, [], counted(0, 0), origin)


def _parse_lines(chunk: Chunk, origin: Origin, options: ReadOptions) -> Block:
    if flat := flat_json.parse(chunk, origin):
        return flat
    chunk.check_text(origin.label)
    texts = chunks.as_lines(chunk)
    exact = arrays.mask(pc.match_substring_regex(texts, json_text.LONG_INTEGER)).tolist()
    records, numbers, malformed = [], [], []
    for line, (text, is_exact) in enumerate(zip(texts.to_pylist(), exact, strict=True), chunk.first_line):
        if text.isspace():
            continue
        try:
            record = json_text.loads(text.removeprefix(codecs.BOM_UTF8).rstrip(), is_exact)
            if not isinstance(record, dict):
                raise ValueError("it is not a JSON object")
        except ValueError as error:
            cause = json_text.cause(error)
            malformed.append(origin.malformed(line, cause, f"Make each {origin.unit} one whole object", text, options))
        else:
            records.append(record)
            numbers.append(line)
    return from_records(records, np.array(numbers, np.int64), origin, malformed)


def from_records(
    records: Sequence[dict[str, Any]], numbers: arrays.Integers, origin: Origin, malformed: Sequence[Malformed] = ()
) -> Block:
    # Records with the same keys are turned into columns together, so that no Python runs for each value.
    shapes: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, record in enumerate(records):
        shapes[tuple(record)].append(position)
    found: defaultdict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for keys, positions in shapes.items():
        transposed = zip(*[records[position].values() for position in positions], strict=True)
        for key, values in zip(keys, transposed, strict=True):
            column = found[key]
            column[0].extend(positions)
            column[1].extend(values)
        limits.check_columns(len(found), origin.label)
    columns = [_in_row_order(np.array(positions, np.int64), values) for positions, values in found.values()]
    return Block(origin, origin.rows(numbers), list(found), columns, malformed, keyed=True)


def _in_row_order(positions: arrays.Integers, values: list[Any]) -> Values:
    order = np.argsort(positions, kind="stable")
    return Values(positions[order], np.fromiter(values, object, len(values))[order].tolist())
