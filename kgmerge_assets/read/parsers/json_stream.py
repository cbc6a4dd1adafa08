"""Reads a JSON document that is too large to hold, and passes its records on as JSON Lines.

Python's own parser finds where each record ends. ijson would refuse the `NaN` that Python programs write.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import BLOCK_BYTES, KindMissingError
from kgmerge_assets.read.files.chunks import Chunk
from kgmerge_assets.read.parsers import json_text

_SPACE = re.compile(r"[ \t\r\n]*")
# Numbers are only passed over here.
_DECODER = json.JSONDecoder(parse_float=len, parse_int=len)


def records_as_lines(start: bytes, stream: io.BufferedReader, label: str, kind: Kind | None) -> Iterator[Chunk]:
    """The records of a top-level array, or of the array under the kind's key."""
    data, first, count = bytearray(), 1, 0
    for record in _Document(start, stream, label).records(kind):
        data += record.replace("\n", " ").encode() + b"\n"
        count += 1
        if len(data) >= BLOCK_BYTES:
            yield Chunk(data, first, count)
            data, first, count = bytearray(), first + count, 0
    if count:
        yield Chunk(data, first, count)


class _Document:
    def __init__(self, start: bytes, stream: io.BufferedReader, label: str) -> None:
        self._stream, self._label = stream, label
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._text, self._at = self._decoded(start), 0

    def records(self, kind: Kind | None) -> Iterator[str]:
        arrays_read = 0
        if self._next() == "[":
            arrays_read = 1
            yield from self._items()
        else:
            for _ in self._entries("{", "}"):
                key = self._value().lower()
                self._expect(":")
                if self._next() == "[" and (kind is None or key == f'"{kind}"'):
                    arrays_read += 1
                    yield from self._items()
                else:
                    self._skip()
        if self._next():
            raise self._broken("more text follows its last bracket")
        if not arrays_read or (arrays_read > 1 and kind is None):
            raise KindMissingError(self._label, kind, "array")

    def _items(self) -> Iterator[str]:
        return (self._value() for _ in self._entries("[", "]"))

    def _skip(self) -> None:
        """Passes over a value. An array may be larger than a record, so it goes item by item."""
        for _ in self._items() if self._next() == "[" else [self._value()]:
            pass

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at the start of each item of an array, or each key of an object."""
        self._expect(opening)
        while self._next() != closing:
            yield
            if self._next() != closing:
                self._expect(",")
        self._expect(closing)

    def _value(self) -> str:
        self._next()
        while True:
            try:
                end = _DECODER.raw_decode(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise self._broken(error.msg.removesuffix(" at")) from None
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
            raise self._broken(f"Expecting '{character}'")
        self._at += 1

    def _read_more(self) -> bool:
        if len(self._text) - self._at > limits.LINE_BYTES:
            cause = f"has a record that is broken, or over {limits.LINE_BYTES >> 20} MB, which is the limit"
            raise DataError(f"{self._label} {cause}. Mend it or shorten it.")
        if more := self._stream.read(BLOCK_BYTES):
            self._text, self._at = self._text[self._at :] + self._decoded(more), 0
        return bool(more)

    def _decoded(self, data: bytes) -> str:
        try:
            return self._decoder.decode(data)
        except UnicodeDecodeError:
            raise DataError(f"{self._label} is not UTF-8 text. Save it as UTF-8, or set `encoding`.") from None

    def _broken(self, cause: str) -> DataError:
        return DataError(f"{self._label}: the JSON is broken ({cause}). It may be cut short; export it again.")
