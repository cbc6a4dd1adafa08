"""Cuts a text file into chunks of whole, numbered lines of UTF-8."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import BLOCK_BYTES
from kgmerge_assets.read.files.streams import PEEK_BYTES, Member, pulled
from kgmerge_assets.system import arrays

_NEWLINE = ord("\n")
_QUOTE = ord('"')
# How far a chunk is stretched, or searched backwards, to keep a quoted cell of several lines in one piece.
_QUOTED_BYTES = 1 << 20
_ENCODING_ADVICE = "Save it as UTF-8, or set `encoding` (such as cp1252 or utf-16) for this file."


@dataclass(frozen=True)
class Chunk:
    """Lines that each end in a line feed."""

    data: bytearray
    first_line: int
    count: int

    def ends(self) -> arrays.Integers:
        """The offset of each line's start, and then of the last line's end."""
        return np.concatenate(([0], np.flatnonzero(np.frombuffer(self.data, np.uint8) == _NEWLINE) + 1))

    def check_text(self, label: str) -> None:
        try:
            self.data.decode()
        except UnicodeDecodeError as error:
            line = self.first_line + self.data.count(b"\n", 0, error.start)
            cause = f"the byte 0x{self.data[error.start]:02X} is not UTF-8"
            raise DataError(f"{label}, line {line}: {cause}. {_ENCODING_ADVICE}") from None

    def after(self, offset: int) -> "Chunk":
        """The chunk without its first bytes, which are cut off in place."""
        skipped = self.data.count(b"\n", 0, offset)
        del self.data[:offset]
        return Chunk(self.data, self.first_line + skipped, self.count - skipped)

    def pieces(self, most: int, delimiters: bytes) -> Iterator["Chunk"]:
        """The chunk in runs of about `most` lines."""
        if self.count <= most:
            yield self
            return
        ends, start = self.ends(), 0
        while start < self.count:
            stop = min(start + most, self.count)
            furthest = min(stop + most, self.count)
            while stop < furthest and _may_be_quoted(self.data, int(ends[stop]), delimiters):
                stop += 1
            yield Chunk(self.data[ends[start] : ends[stop]], self.first_line + start, stop - start)
            start = stop


def as_lines(chunk: Chunk) -> pa.Array:
    """Each line, with its line end, as bytes."""
    return arrays.cut(chunk.data, chunk.ends())


def utf8(member: Member, encoding: str) -> io.BufferedReader:
    """The member's text as UTF-8 with no byte-order mark, and with line feeds if it had only carriage returns."""
    start, stream = member.start(), member.stream
    returns_only = b"\r" in start[:-1] and b"\n" not in start
    if returns_only or codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        stream = _recoded(io.TextIOWrapper(stream, encoding, newline=None if returns_only else ""), member.label)
        start = stream.peek(PEEK_BYTES)
    if start.count(b"\0", 0, 32) > min(len(start), 32) // 4 or start.startswith(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    ):
        raise DataError(f"{member.label}, line 1: this is not {encoding} text. {_ENCODING_ADVICE}")
    while stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    return stream


def _recoded(text: io.TextIOWrapper, label: str) -> io.BufferedReader:
    def pull(size: int) -> bytes:
        try:
            return text.read(size).encode()
        except UnicodeError as error:
            raise DataError(f"{label} is not {text.encoding} text ({error}). {_ENCODING_ADVICE}") from None

    return pulled(pull)


def line_chunks(stream: io.BufferedReader, label: str, delimiters: bytes = b"") -> Iterator[Chunk]:
    """The stream's lines. Given the characters that may end a cell, no chunk ends inside a quoted cell."""
    line = 1
    while ahead := len(stream.peek(PEEK_BYTES)):
        # A small file is not worth clearing a whole block's memory for.
        is_small = line == 1 and ahead < PEEK_BYTES - len(codecs.BOM_UTF8)
        size = min(PEEK_BYTES, BLOCK_BYTES) if is_small else BLOCK_BYTES
        # With room to spare, finishing the last line does not move the whole block.
        data = bytearray(size + PEEK_BYTES)
        del data[stream.readinto(memoryview(data)[:size]) :]
        _finish_line(data, stream, label, line)
        furthest = len(data) + _QUOTED_BYTES
        while len(data) < furthest and _may_be_quoted(data, len(data), delimiters) and (more := stream.read(1 << 12)):
            data += more
            _finish_line(data, stream, label, line)
        count = _count_lines(data)
        yield Chunk(data, line, count)
        line += count


def _finish_line(data: bytearray, stream: io.BufferedReader, label: str, first_line: int) -> None:
    if data.endswith(b"\n"):
        return
    start = data.rfind(b"\n") + 1
    data += stream.readline(limits.LINE_BYTES + 1)
    if len(data) - start > limits.LINE_BYTES:
        line = first_line + data.count(b"\n", 0, start)
        cause = f"the line is longer than {limits.LINE_BYTES >> 20} MB, which is the limit"
        raise DataError(f"{label}, line {line}: {cause}. Check the file's format and its line ends.")
    if not data.endswith(b"\n"):
        data += b"\n"


def _count_lines(data: bytearray) -> int:
    # Several times faster than bytearray.count, in steps that stay in the processor's cache.
    codes, step = np.frombuffer(data, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(codes[at : at + step] == _NEWLINE)) for at in range(0, len(codes), step))


def _may_be_quoted(data: bytearray, end: int, delimiters: bytes) -> bool:
    """Whether the last odd run of quotes before `end` stands where a cell starts."""
    floor = max(end - _QUOTED_BYTES, 0)
    while delimiters and (last := data.rfind(b'"', floor, end)) >= 0:
        end = last
        while end and data[end - 1] == _QUOTE:
            end -= 1
        if (last - end) % 2 == 0:
            return end == 0 or data[end - 1] in delimiters + b"\n "
    return False
