"""Reads JSON documents that hold arrays of records, such as KGX JSON, and tells them from JSON Lines."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files import chunks
from kgmerge_assets.read.files.block import Block, Job, KindMissingError, Origin, Request, counted
from kgmerge_assets.read.files.streams import PEEK_BYTES, Member
from kgmerge_assets.read.parsers import json_lines, json_text
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.json_stream import records_as_lines
from kgmerge_assets.settings.read_options import ReadOptions

# A document up to this size is parsed in one go, which gives an error its line.
WHOLE_DOCUMENT_BYTES = 8 << 20
_BATCH_RECORDS = 10_000
# What tells KGX JSON from a manifest or a report that lies beside it.
_GRAPH_KEY = re.compile(rb'"(nodes|edges)"\s*:\s*\[\s*[{\]]', re.I)


class JsonReader(Reader):
    extensions = ("json", "jsonl", "ndjson")
    graph_extensions = ("json",)

    def recognises(self, member: Member) -> bool:
        text = b"".join(member.start()[:1024].removeprefix(codecs.BOM_UTF8).split())
        # A saved web page is left to the reader of last resort, which says what it is.
        is_page = text.startswith((b"<", b"versionhttps:"))
        return (super().recognises(member) and not is_page) or text.startswith((b'{"', b'[{"'))

    def kinds(self, member: Member) -> frozenset[Kind]:
        return frozenset(KINDS if has_top_key(member.start(), _GRAPH_KEY) else ())

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        stream, chosen = chunks.utf8(member, request.options.encoding), request.options.format
        if chosen == "json" or (not chosen and _is_document(stream.peek(PEEK_BYTES), member.extension)):
            return _document(stream, replace(origin, unit="record"), request)
        return json_lines.jobs(chunks.line_chunks(stream, origin.label), origin, request.options)


def has_top_key(start: bytes, key: re.Pattern[bytes]) -> bool:
    """Whether a document's first bytes have this key at the top level. A manifest may have it further in."""
    return any(json_text.depths(start[: each.start()])[-1:] == [1] for each in key.finditer(start))


def _is_document(start: bytes, form: str) -> bool:
    first, _, rest = start.lstrip().partition(b"\n")
    goes_on_with_objects = rest.lstrip().startswith(b"{")
    if first.startswith(b"["):
        return form == "json" or not goes_on_with_objects or first.rstrip() == b"["
    if goes_on_with_objects and first.rstrip().endswith(b"}"):
        return False
    if form == "json":
        return bool(first)
    return bool(_GRAPH_KEY.match(start.lstrip().removeprefix(b"{").lstrip()))


def _document(stream: io.BufferedReader, origin: Origin, request: Request) -> Iterator[Job]:
    start = stream.read(WHOLE_DOCUMENT_BYTES)
    if stream.peek(1):
        yield from json_lines.jobs(records_as_lines(start, stream, origin.label, request.kind), origin, request.options)
        return
    found = _array_of(_parse_document(start, origin.label), origin.label, request.kind)
    for at in range(0, max(len(found), 1), _BATCH_RECORDS):
        yield partial(_parse_batch, found[at : at + _BATCH_RECORDS], at + 1, origin, request.options)


def _parse_batch(batch: list[Any], first: int, origin: Origin, options: ReadOptions) -> Block:
    usable = np.array([isinstance(record, dict) for record in batch], np.bool_)
    malformed = [
        origin.malformed(first + at, "it is not a JSON object", "Remove it", str(batch[at]).encode(), options)
        for at in np.flatnonzero(~usable).tolist()
    ]
    objects = [record for record in batch if isinstance(record, dict)]
    return json_lines.from_records(objects, counted(first, len(batch))[usable], origin, malformed)


def _parse_document(text: bytes, label: str) -> Any:
    chunks.Chunk(bytearray(text), 1, 0).check_text(label)
    try:
        return json_text.loads(text)
    except ValueError as error:
        location = f"{label}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else label
        raise DataError(f"{location}: {json_text.cause(error)}. Mend it, or export the file again.") from None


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
