"""Cuts a text file into chunks of whole, numbered lines of UTF-8."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits
from kgmerge_assets.read.files.block import BLOCK_BYTES
from kgmerge_assets.read.files.streams import PEEK_BYTES, Member, pulled
from kgmerge_assets.system import arrays

_NEWLINE = ord("\n")
# How far a chunk is extended, or searched backwards, to keep a quoted cell of several lines whole.
_QUOTED_BYTES = 1 << 20
ENCODING_ADVICE = "Save it as UTF-8, or set `encoding` (such as cp1252 or utf-16) for this file."


@dataclass(frozen=True)
class Quoting:
    """The quote character, and the characters that may stand before it when it opens a cell."""

    quote: bytes
    delimiters: bytes

    def may_be_open(self, data: bytearray, end: int) -> bool:
        """Whether the last odd run of quotes before `end` stands where a cell starts."""
        floor = max(end - _QUOTED_BYTES, 0)
        while self.quote and (last := data.rfind(self.quote, floor, end)) >= 0:
            end = last
            while end and data[end - 1] == self.quote[0]:
                end -= 1
            if (last - end) % 2 == 0:
                return end == 0 or data[end - 1] in self.delimiters + b"\n "
        return False


NO_QUOTING = Quoting(b"", b"")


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
            raise not_utf8(label, line, error) from None

    def after(self, offset: int) -> "Chunk":
        """The chunk without its first bytes, which are cut off in place."""
        skipped = self.data.count(b"\n", 0, offset)
        del self.data[:offset]
        return Chunk(self.data, self.first_line + skipped, self.count - skipped)

    def split(self, most: int, quoting: Quoting = NO_QUOTING) -> Iterator["Chunk"]:
        """The chunk as smaller chunks of about `most` lines."""
        if self.count <= most:
            yield self
            return
        ends, start = self.ends(), 0
        while start < self.count:
            stop = min(start + most, self.count)
            furthest = min(stop + most, self.count)
            while stop < furthest and quoting.may_be_open(self.data, int(ends[stop])):
                stop += 1
            yield Chunk(self.data[ends[start] : ends[stop]], self.first_line + start, stop - start)
            start = stop


def not_utf8(label: str, line: int, error: UnicodeDecodeError) -> DataError:
    cause = f"the byte 0x{error.object[error.start]:02X} is not UTF-8"
    return DataError(f"{label}, line {line}: {cause}. {ENCODING_ADVICE}")


def filled_lines(chunk: Chunk) -> tuple[pa.Array, arrays.Integers]:
    """The lines that are not blank, as bytes with their line ends, and their numbers."""
    lines = arrays.cut(chunk.data, chunk.ends())
    filled = pc.invert(pc.ascii_is_space(lines.view(pa.string())))
    numbers = chunk.first_line + arrays.where(filled)
    return lines if len(numbers) == len(lines) else lines.filter(filled), numbers


def utf8(member: Member, encoding: str) -> io.BufferedReader:
    """The member's text as the parsers take it: UTF-8, in which a line feed ends a line."""
    start, is_utf8 = member.start(), encoding in ("utf-8", "utf-8-sig")
    # In a file that has line feeds, a carriage return may be part of a value, as kgx leaves it.
    newline = "" if b"\n" in start or b"\r" not in start else None
    if is_utf8 and newline == "" and start[:1].isascii():
        return member.stream
    # Bytes that are not UTF-8 pass through, so that `check_text` can name their line.
    errors = "surrogateescape" if is_utf8 else "strict"
    text = io.TextIOWrapper(member.stream, "utf-8-sig" if is_utf8 else encoding, errors, newline)

    def read(size: int) -> bytes:
        try:
            return text.read(size).encode(errors=errors)
        except UnicodeError as error:
            raise DataError(f"{member.label} is not {encoding} text ({error}). {ENCODING_ADVICE}") from None

    return pulled(read)


def line_chunks(stream: io.BufferedReader, label: str, quoting: Quoting = NO_QUOTING) -> Iterator[Chunk]:
    """The stream's lines. No chunk ends inside a quoted cell."""
    line, blank = 1, 0
    while ahead := len(stream.peek(PEEK_BYTES)):
        # A small file is not worth clearing a whole block's memory for.
        size = min(PEEK_BYTES, BLOCK_BYTES) if line == 1 and ahead < PEEK_BYTES else BLOCK_BYTES
        # With room to spare, finishing the last line does not move the whole block.
        data = bytearray(size + PEEK_BYTES)
        del data[stream.readinto(memoryview(data)[:size]) :]
        _finish_line(data, stream, label, line)
        furthest = len(data) + _QUOTED_BYTES
        while len(data) < furthest and quoting.may_be_open(data, len(data)) and (more := stream.read(1 << 12)):
            data += more
            _finish_line(data, stream, label, line)
        count = _count_lines(data)
        if (blank := blank + _least_blank_lines(data, count)) > limits.BLANK_LINES:
            raise DataError(f"{label} has over {limits.BLANK_LINES:,} blank lines, which is the limit. Remove them.")
        yield Chunk(data, line, count)
        line += count


def _least_blank_lines(data: bytearray, count: int) -> int:
    """A lower bound: the lines less the visible characters. Only a chunk of very short lines is examined."""
    if len(data) > 8 * count:
        return 0
    return max(count - int(np.count_nonzero(np.frombuffer(data, np.uint8) > ord(" "))), 0)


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
