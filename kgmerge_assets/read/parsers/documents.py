"""Reads JSON documents that hold arrays of records, such as KGX JSON, and tells them from JSON Lines.

A document is read piece by piece, and its records are passed on as JSON Lines. Python's own parser finds where each
record ends, since ijson would refuse the `NaN` that Python programs write.
"""

import codecs
import io
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO

import yaml

from kgmerge_assets.model.attribution import Attribution
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.read.files import chunks, limits
from kgmerge_assets.read.files.block import BLOCK_BYTES, Block, Job, KindMissingError, Origin, Request, counted
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.read.files.streams import PEEK_BYTES, Member
from kgmerge_assets.read.parsers import json_lines, json_text
from kgmerge_assets.read.parsers.format_reader import Reader
from kgmerge_assets.system.yaml_text import parse_as_text

RELEASE_METADATA = "release-metadata.yaml"
_SPACE = re.compile(r"[ \t\r\n]*")
# Numbers are only passed over here.
_DECODER = json.JSONDecoder(parse_float=len, parse_int=len)
# A value that is only cut off by the end of a block fails within so many characters of it, unless it is a string.
_LONGEST_TOKEN = len("-Infinity")

# What tells KGX JSON from a manifest or a report that lies beside it.
_GRAPH_KEY = re.compile(rb'"(nodes|edges)"\s*:\s*\[\s*[{\]]', re.I)


class JsonReader(Reader):
    extensions = ("json", "jsonl", "ndjson")
    graph_extensions = ("json",)

    def recognises(self, member: Member) -> bool:
        text = b"".join(member.start()[:1024].removeprefix(codecs.BOM_UTF8).split())
        # A saved web page is left to `DelimitedReader`, which says what it is.
        is_page = text.startswith((b"<", b"versionhttps:"))
        return (super().recognises(member) and not is_page) or text.startswith((b'{"', b'[{"'))

    def kinds(self, member: Member) -> frozenset[Kind]:
        return frozenset(KINDS if has_top_key(member.start(), _GRAPH_KEY) else ())

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        stream, chosen = chunks.utf8(member, request.options.encoding), request.options.format
        if chosen == "json" or (not chosen and _is_document(stream.peek(PEEK_BYTES), member.extension)):
            records = _records_as_lines(stream, origin.label, request.kind)
            return json_lines.jobs(records, replace(origin, unit="record"), request.options)
        return json_lines.jobs(chunks.line_chunks(stream, origin.label), origin, request.options)


def has_top_key(start: bytes, key: re.Pattern[bytes]) -> bool:
    """Whether a document's first bytes have this key at the top level. A manifest may have it further in."""
    return any(json_text.depths(start[: match.start()])[-1:] == [1] for match in key.finditer(start))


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


def _records_as_lines(stream: io.BufferedReader, label: str, kind: Kind | None) -> Iterator[Chunk]:
    """The records of a top-level array, of the array under the kind's key, or of the only array of objects."""
    data, first, count = bytearray(), 1, 0
    for record in _Document(stream, label).records(kind):
        data += record
        count += 1
        if len(data) >= BLOCK_BYTES:
            yield Chunk(data, first, count)
            data, first, count = bytearray(), first + count, 0
    if count:
        yield Chunk(data, first, count)


@dataclass(frozen=True)
class _Field:
    """A top-level key, whose value waits in a temporary file: as one line, or as one for each item of an array."""

    key: str
    is_array: bool
    file: IO[bytes]
    offset: int
    count: int

    def lines(self) -> Iterator[bytes]:
        self.file.seek(self.offset)
        return islice(self.file, self.count)

    def holds_records(self) -> bool:
        return self.is_array and next(self.lines(), b"").startswith(b"{")

    def text(self) -> bytes:
        value = b",".join(line.rstrip() for line in self.lines())
        return json.dumps(self.key).encode() + (b":[%b]" if self.is_array else b":%b") % value


class _Document:
    def __init__(self, stream: io.BufferedReader, label: str) -> None:
        self._stream, self._label = stream, label
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        # The text at hand, the position in it, and the line that it starts on.
        self._text, self._at, self._first_line = "", 0, 1

    def records(self, kind: Kind | None) -> Iterator[bytes]:
        if self._next() == "[":
            yield from self._items()
            self._expect_end()
        else:
            with tempfile.TemporaryFile(prefix="kgmerge-") as waiting:
                yield from self._records_in_object(kind, waiting)

    def _records_in_object(self, kind: Kind | None, waiting: IO[bytes]) -> Iterator[bytes]:
        """Only the end of a document shows where its records are, unless it has the key `nodes` or `edges`."""
        fields: list[_Field] = []
        is_graph = has_kind = False
        for key in self._keys():
            is_graph |= bool(kind) and key.lower() in KINDS
            is_array = self._next() == "["
            lines = self._items() if is_array else iter([self._line()])
            if is_array and key.lower() == kind:
                if has_kind:
                    raise self._broken(f"the key '{kind}' appears twice", self._at)
                has_kind = True
                yield from lines
            elif is_graph:
                for _ in lines:
                    pass
            else:
                offset = waiting.tell()
                count = sum(1 for _ in map(waiting.write, lines))
                fields.append(_Field(key, is_array, waiting, offset, count))
                limits.check_columns(len(fields), self._label)
        self._expect_end()
        if has_kind:
            return
        size, tables = waiting.tell(), [field for field in fields if field.holds_records()]
        is_record = any(field.key.lower() in ("id", "subject") for field in fields) or (fields and not (tables or kind))
        if is_graph or not (is_record or len(tables) == 1):
            raise KindMissingError(self._label, kind, "array")
        if is_record:
            self._check_size(size)
            yield b"{%b}\n" % b",".join(field.text() for field in fields)
        else:
            yield from tables[0].lines()

    def _keys(self) -> Iterator[str]:
        """Stops at the start of each value of an object."""
        for _ in self._entries("{", "}"):
            if self._next() != '"':
                raise self._broken("Expecting a key in double quotes", self._at)
            key = json.loads(self._value())
            self._expect(":")
            yield key

    def _items(self) -> Iterator[bytes]:
        return (self._line() for _ in self._entries("[", "]"))

    def _line(self) -> bytes:
        return self._value().replace("\n", " ").replace("\r", " ").encode() + b"\n"

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at the start of each item of an array, or each key of an object."""
        self._expect(opening)
        if self._next() != closing:
            yield
            while self._next() != closing:
                self._expect(",")
                yield
        self._expect(closing)

    def _value(self) -> str:
        self._next()
        while True:
            try:
                end = _DECODER.raw_decode(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or len(self._text) - error.pos <= _LONGEST_TOKEN
                if not (may_go_on and self._read_more()):
                    raise self._broken(error.msg.removesuffix(" at"), error.pos) from None
            except RecursionError:
                raise DataError(f"{self._label}: {json_text.TOO_DEEP}. Flatten them.") from None
            else:
                # A number at the end of the text may go on in the next block.
                if self._text[end : end + 1] not in ".eE" or not self._read_more():
                    value, self._at = self._text[self._at : end], end
                    return value

    def _next(self) -> str:
        """The next character that is no space, or nothing at the end of the document."""
        while (space := _SPACE.match(self._text, self._at)) is not None:
            self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                break
        return self._text[self._at : self._at + 1]

    def _expect(self, character: str) -> None:
        if self._next() != character:
            raise self._broken(f"Expecting '{character}'", self._at)
        self._at += 1

    def _expect_end(self) -> None:
        if self._next():
            raise self._broken("more text follows its last bracket", self._at)

    def _check_size(self, size: int) -> None:
        if size > limits.LINE_BYTES:
            cause = f"has a record that is broken, or over {limits.LINE_BYTES >> 20} MB, which is the limit"
            raise DataError(f"{self._label} {cause}. Correct it or shorten it.")

    def _read_more(self) -> bool:
        self._check_size(len(self._text) - self._at)
        more = self._stream.read(BLOCK_BYTES)
        try:
            text = self._decoder.decode(more, final=not more)
        except UnicodeDecodeError as error:
            line = self._line_at(len(self._text)) + error.object.count(b"\n", 0, error.start)
            raise chunks.not_utf8(self._label, line, error) from None
        if more:
            self._text, self._at, self._first_line = self._text[self._at :] + text, 0, self._line_at(self._at)
        return bool(more)

    def _line_at(self, position: int) -> int:
        return self._first_line + self._text.count("\n", 0, position)

    def _broken(self, cause: str, position: int) -> DataError:
        location = f"{self._label}, line {self._line_at(position)}"
        return DataError(f"{location}: the JSON is broken ({cause}). Correct it, or export the file again.")


class ReleaseMetadataReader(Reader):
    """The file that a Monarch ingest publishes beside its rows. It has no rows, and gives its source a version."""

    # It is read only where a source names it.
    extensions = ()

    def recognises(self, member: Member) -> bool:
        return member.name.endswith(RELEASE_METADATA)

    def jobs(self, member: Member, origin: Origin, request: Request) -> Iterator[Job]:
        try:
            content = parse_as_text(member.stream.read().decode())
            # The ingest's own version comes first. Without one, it is known by those of the data that it read.
            own = content.get("version") or content.get("source_version")
            versions = [own] if own else [source.get("version") for source in content["sources"]]
            version = " AND ".join(dict.fromkeys(filter(None, versions)))
        except (yaml.YAMLError, ValueError, AttributeError, TypeError, KeyError):
            raise DataError(f"{origin.label} is no YAML with a `version` or `sources`. Download it again.") from None
        yield lambda: Block(origin, counted(0, 0), (), (), keyed=True, stated=Attribution(version=version or None))
