"""Reads JSON documents that hold arrays of records, such as KGX JSON, and tells them from JSON Lines."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace

from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files import chunks
from kgmerge_assets.read.files.block import Job, Origin, Request
from kgmerge_assets.read.files.streams import PEEK_BYTES, Member
from kgmerge_assets.read.parsers import json_lines, json_text
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.read.parsers.json_stream import records_as_lines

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
            records = records_as_lines(stream, origin.label, request.kind)
            return json_lines.jobs(records, replace(origin, unit="record"), request.options)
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
