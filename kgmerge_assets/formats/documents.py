"""Reads JSON documents that hold arrays of records, such as KGX JSON, and tells them from JSON Lines."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kgmerge_assets.errors import DataError
from kgmerge_assets.formats import arrays, json_text, lines, naming, records
from kgmerge_assets.formats.block import Block, Job, KindMissingError, Origin, Request, counted
from kgmerge_assets.formats.streams import PEEK_BYTES, Member, pulled
from kgmerge_assets.project.reading import ReadOptions
from kgmerge_assets.schema import KINDS, Kind

# A document up to this size is parsed in one go, which is faster and gives an error its line.
WHOLE_DOCUMENT_BYTES = 16 << 20
_BATCH_RECORDS = 10_000


def jobs(member: Member, origin: Origin, request: Request) -> Iterator[Job]:
    stream = lines.utf8(member, request.options.encoding)
    if _is_document(stream.peek(PEEK_BYTES), naming.extension(member.name)):
        return _document(stream, replace(origin, unit="record"), request)
    return records.jobs(stream, origin, request.options)


def _is_document(start: bytes, form: str) -> bool:
    first, _, rest = start.lstrip().partition(b"\n")
    goes_on_with_objects = rest.lstrip().startswith(b"{")
    if first.startswith(b"["):
        return form == "json" or not goes_on_with_objects or first.rstrip() == b"["
    if goes_on_with_objects and first.rstrip().endswith(b"}"):
        return False
    if form == "json":
        return bool(first)
    return bool(naming.GRAPH_KEY.match(start.lstrip().removeprefix(b"{").lstrip()))


def _document(stream: io.BufferedReader, origin: Origin, request: Request) -> Iterator[Job]:
    start = stream.read(WHOLE_DOCUMENT_BYTES)
    if stream.peek(1):
        found = _streamed(start, stream, origin.label, request.kind)
    else:
        found = iter(_array_of(_parse_document(start, origin.label), origin.label, request.kind))
    number = 1
    while (batch := list(islice(found, _BATCH_RECORDS))) or number == 1:
        yield partial(_parse_batch, batch, number, origin, request.options)
        number += _BATCH_RECORDS


def _parse_batch(batch: list[Any], first: int, origin: Origin, options: ReadOptions) -> Block:
    usable = np.array([isinstance(record, dict) for record in batch], np.bool_)
    malformed = [
        origin.malformed(first + at, "it is not a JSON object", "Remove it", str(batch[at]).encode(), options)
        for at in np.flatnonzero(~usable).tolist()
    ]
    objects = [record for record in batch if isinstance(record, dict)]
    return records.from_records(objects, counted(first, len(batch))[usable], origin, malformed)


def _parse_document(text: bytes, label: str) -> Any:
    lines.Chunk(bytearray(text), 1, 0).check_text(label)
    try:
        return json_text.loads(
            text, pc.match_substring_regex(arrays.binaries([text]), json_text.LONG_INTEGER)[0].as_py()
        )
    except ValueError as error:
        place = f"{label}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else label
        raise DataError(f"{place}: {json_text.cause(error)}. Mend it, or export the file again.") from None


def _array_of(document: Any, label: str, kind: Kind | None) -> list[Any]:
    if isinstance(document, list):
        return document
    fields = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if kind and isinstance(fields.get(kind), list):
        return list(fields[kind])
    tables = [value for value in fields.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if not (kind and fields.keys() & set(KINDS)):
        if fields.keys() & {"id", "subject"} or (fields and not tables and not kind):
            return [document]
        if len(tables) == 1:
            return tables[0]
    raise KindMissingError(label, kind, "array")


def _streamed(start: bytes, stream: io.BufferedReader, label: str, kind: Kind | None) -> Iterator[Any]:
    import ijson

    is_array = start.lstrip().startswith(b"[")
    if not (is_array or kind):
        raise KindMissingError(label, kind, "array")
    pieces = chain([start], iter(partial(stream.read, 1 << 20), b""))
    # The streaming parser's cost grows with the square of the depth.
    nesting = json_text.Nesting()
    named = is_array

    def pull(_size: int) -> bytes:
        nonlocal named
        piece = next(pieces, b"")
        nesting.feed(piece)
        named = named or bool(re.search(rf'"{kind}"\s*:\s*\['.encode(), piece))
        return piece

    count = 0
    try:
        for record in ijson.items(pulled(pull), "item" if is_array else f"{kind}.item"):
            count += 1
            yield record
    except (ijson.JSONError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{label}, after record {count}: the JSON is broken ({cause}). Export it again.") from None
    if not (count or named):
        raise KindMissingError(label, kind, "array")
