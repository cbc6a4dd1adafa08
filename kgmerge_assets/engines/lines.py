"""Files of lines that an engine has made, in the order of their rows.

They are zstd files, a sixth of the text's size. A frame that readers of zstd skip opens them, and holds that size.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

SUFFIX = ".zst"
_SIZE_FRAME = struct.Struct("<IIQ")
_SKIPPABLE = 0x184D2A50
_READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Block:
    lines: int
    size: int
    compressed: bytes

    @classmethod
    def of_text(cls, text: bytes | pa.Buffer, lines: int = 0) -> "Block":
        return cls(lines, len(text), pa.Codec("zstd", 1).compress(text, asbytes=True))

    @classmethod
    def of_rows(cls, table: pa.Table) -> "Block":
        """A table's `line` column, with its line ends, in `_row` order. This costs a fraction of sorting in SQL."""
        import pyarrow.compute as pc

        if not len(table):
            return cls.of_text(b"")
        lines = table["line"].cast(pa.large_string()).take(pc.sort_indices(table["_row"])).combine_chunks()
        _, offsets, data = lines.buffers()
        return cls.of_text(data[: np.frombuffer(offsets, np.int64)[len(lines)]], len(lines))


def write_blocks(path: Path, header: bytes, blocks: Iterable[Block]) -> int:
    """Write a header and blocks, and count the blocks' lines."""
    lines, size = 0, len(header)
    with path.open("wb") as file:
        file.write(bytes(_SIZE_FRAME.size) + Block.of_text(header).compressed)
        for block in blocks:
            file.write(block.compressed)
            lines, size = lines + block.lines, size + block.size
        file.seek(0)
        file.write(_SIZE_FRAME.pack(_SKIPPABLE, 8, size))
    return lines


def text_size(path: Path) -> int:
    with path.open("rb") as file:
        return int(_SIZE_FRAME.unpack(file.read(_SIZE_FRAME.size))[2])


def read_text(path: Path, skip: int = 0) -> Iterator[bytes]:
    with pa.input_stream(str(path), compression="zstd", buffer_size=_READ_BYTES) as stream:
        stream.read(skip)
        while block := stream.read(_READ_BYTES):
            yield block
