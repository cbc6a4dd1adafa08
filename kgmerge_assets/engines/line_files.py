"""Files of lines that an engine has made, in the order of their rows.

A file has its packed header, its packed lines and a `Trailer`. It is packed with LZ4, which is the fastest, or with
deflate if it is to go into a gzip file. Its suffix tells which.
"""

import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kgmerge_assets.engines.deflate import TextChecksum, deflated, inflated
from kgmerge_assets.system import arrays
from kgmerge_assets.system.paths import BLOCK_BYTES, AnyPath, read_blocks, release_pages, size_of

LZ4, DEFLATE = ".lz4", ".deflate"
# Readers of LZ4 skip a frame that starts so.
_SKIPPABLE = 0x184D2A50
_TRAILER = struct.Struct("<IIQQI")
# Lines are joined in runs that stay in the processor's cache until they are compressed.
_RUN_LINES = 2048
# Below zero, LZ4 searches less. This takes a quarter less time, for files that are a twentieth larger.
_LEVEL = -8


@dataclass(frozen=True)
class PackedLines:
    lines: int
    # LZ4 has no need of the CRC.
    extent: TextChecksum
    frames: Sequence[bytes]

    @classmethod
    def of_texts(cls, texts: Iterable[bytes | pa.Buffer], path: AnyPath, lines: int = 0) -> "PackedLines":
        """Packed for the file at `path`."""
        if path.name.endswith(DEFLATE):
            made = [(TextChecksum.of(text), deflated(text)) for text in texts]
        else:
            codec = pa.Codec("lz4", _LEVEL)
            made = [(TextChecksum(len(text)), codec.compress(text, asbytes=True)) for text in texts]
        return cls(lines, sum((extent for extent, _ in made), TextChecksum()), [frame for _, frame in made])

    @classmethod
    def of_rows(cls, table: pa.Table, path: AnyPath) -> "PackedLines":
        """A table's `line` column in `_row` order. This costs a fraction of sorting in SQL."""
        if not len(table):
            return cls.of_texts([], path)
        # Only views of the lines are put in order, so their text is copied once.
        lines = pa.concat_arrays([chunk.cast(pa.string_view()) for chunk in table["line"].chunks])
        _, views, *data = lines.buffers()
        order = np.argsort(np.from_dlpack(table["_row"].combine_chunks()), kind="stable")
        views = pa.py_buffer(np.frombuffer(views, np.complex128, len(lines))[order])
        lines = pa.Array.from_buffers(lines.type, len(lines), [None, views, *data])
        runs = (lines[at : at + _RUN_LINES] for at in range(0, len(lines), _RUN_LINES))
        return cls.of_texts(map(arrays.end_to_end, runs), path, len(lines))


@dataclass(frozen=True)
class Trailer:
    """The offset of the packed lines, and their extent as text."""

    start: int
    lines: TextChecksum

    @classmethod
    def of(cls, path: AnyPath) -> "Trailer":
        with path.open("rb") as file:
            file.seek(-_TRAILER.size, os.SEEK_END)
            _, _, start, size, crc = _TRAILER.unpack(file.read(_TRAILER.size))
        return cls(start, TextChecksum(size, crc))


def write_blocks(path: AnyPath, header: bytes, blocks: Iterable[PackedLines]) -> int:
    """Write a header and blocks, and count the blocks' lines."""
    lines, extent = 0, TextChecksum()
    with path.open("wb") as file:
        file.write(packed := b"".join(PackedLines.of_texts([header], path).frames))
        for block in blocks:
            file.writelines(block.frames)
            lines, extent = lines + block.lines, extent + block.extent
        file.write(_TRAILER.pack(_SKIPPABLE, _TRAILER.size - 8, len(packed), extent.size, extent.crc))
    release_pages(path)
    return lines


def read_packed(path: AnyPath, start: int) -> Iterator[bytes]:
    """The bytes from an offset up to the trailer."""
    return read_blocks(path, start, size_of(path) - _TRAILER.size)


def read_text(path: AnyPath, start: int = 0) -> Iterator[bytes]:
    """The whole text, or that from the trailer's `start` on."""
    if path.name.endswith(DEFLATE):
        yield from inflated(read_packed(path, start))
        return
    with path.open("rb") as file:
        file.seek(start)
        with pa.input_stream(file, compression="lz4", buffer_size=BLOCK_BYTES) as stream:
            while block := stream.read(BLOCK_BYTES):
                yield block
