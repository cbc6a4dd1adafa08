"""Files of lines that an engine has made, in the order of their rows.

They are LZ4 files, a third of the text's size. A frame that readers of LZ4 skip ends them, and holds that size.
"""

import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kgmerge_assets.formats import arrays
from kgmerge_assets.store.paths import AnyPath

SUFFIX = ".lz4"
_SIZE_FRAME = struct.Struct("<IIQ")
_SKIPPABLE = 0x184D2A50
_READ_BYTES = 1 << 20
# Lines are joined in runs that stay in the processor's cache until they are compressed.
_RUN_LINES = 2048
# Below zero, LZ4 searches less. This takes a quarter less time, for files that are a twentieth larger.
_LEVEL = -8


@dataclass(frozen=True)
class Block:
    lines: int
    size: int
    frames: Sequence[bytes]

    @classmethod
    def of_texts(cls, texts: Iterable[bytes | pa.Buffer], lines: int = 0) -> "Block":
        codec = pa.Codec("lz4", _LEVEL)
        made = [(len(text), codec.compress(text, asbytes=True)) for text in texts]
        return cls(lines, sum(size for size, _ in made), [frame for _, frame in made])

    @classmethod
    def of_rows(cls, table: pa.Table) -> "Block":
        """A table's `line` column in `_row` order. This costs a fraction of sorting in SQL."""
        if not len(table):
            return cls.of_texts([])
        # Only views of the lines are put in order, so their text is copied once.
        lines = pa.concat_arrays([chunk.cast(pa.string_view()) for chunk in table["line"].chunks])
        _, views, *data = lines.buffers()
        order = np.argsort(np.from_dlpack(table["_row"].combine_chunks()), kind="stable")
        views = pa.py_buffer(np.frombuffer(views, np.complex128, len(lines))[order])
        lines = pa.Array.from_buffers(lines.type, len(lines), [None, views, *data])
        runs = (lines[at : at + _RUN_LINES] for at in range(0, len(lines), _RUN_LINES))
        return cls.of_texts(map(arrays.end_to_end, runs), len(lines))


def write_blocks(path: AnyPath, header: bytes, blocks: Iterable[Block]) -> int:
    """Write a header and blocks, and count the blocks' lines."""
    lines, size = 0, len(header)
    with path.open("wb") as file:
        file.writelines(Block.of_texts([header]).frames)
        for block in blocks:
            file.writelines(block.frames)
            lines, size = lines + block.lines, size + block.size
        file.write(_SIZE_FRAME.pack(_SKIPPABLE, 8, size))
    return lines


def text_size(path: AnyPath) -> int:
    with path.open("rb") as file:
        file.seek(-_SIZE_FRAME.size, os.SEEK_END)
        return int(_SIZE_FRAME.unpack(file.read(_SIZE_FRAME.size))[2])


def read_text(path: AnyPath, skip: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file, pa.input_stream(file, compression="lz4", buffer_size=_READ_BYTES) as stream:
        stream.read(skip)
        while block := stream.read(_READ_BYTES):
            yield block
