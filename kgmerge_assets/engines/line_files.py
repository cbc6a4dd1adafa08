"""Files of lines that an engine has made, in the order of their rows: LZ4 frames, then the size of the text."""

import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgmerge_assets.system import arrays
from kgmerge_assets.system.durable import release_pages
from kgmerge_assets.system.paths import BLOCK_BYTES, AnyPath

# The size is stored in a "skippable frame", which readers of LZ4 ignore: this number, a length, the data.
_SKIPPABLE = 0x184D2A50
_TRAILER = struct.Struct("<IIQ")
# Lines are joined in runs that stay in the processor's cache until they are compressed.
_RUN_LINES = 2048
# Below zero, LZ4 searches less. This takes a quarter less time, for files that are a twentieth larger.
_LEVEL = -8


@dataclass(frozen=True)
class PackedLines:
    """Compressed lines. `size` is that of their text."""

    lines: int = 0
    size: int = 0
    frames: Sequence[bytes] = ()

    @classmethod
    def of_rows(cls, table: pa.Table) -> "PackedLines":
        """A table's `line` column in `_row` order. This costs a fraction of sorting in SQL."""
        if not len(table):
            return cls()
        order = np.argsort(np.from_dlpack(table["_row"].combine_chunks()), kind="stable")
        lines = table["line"].cast(pa.large_string()).combine_chunks().take(arrays.numbers(order))
        texts = (arrays.end_to_end(lines[at : at + _RUN_LINES]) for at in range(0, len(lines), _RUN_LINES))
        codec = pa.Codec("lz4", _LEVEL)
        sizes, frames = zip(*((len(text), codec.compress(text, asbytes=True)) for text in texts), strict=True)
        return cls(len(lines), sum(sizes), frames)


def write_blocks(path: AnyPath, blocks: Iterable[PackedLines]) -> int:
    """Returns the number of lines."""
    lines = size = 0
    with path.open("wb") as file:
        for block in blocks:
            file.writelines(block.frames)
            lines, size = lines + block.lines, size + block.size
            if isinstance(path, Path):
                release_pages(path)
        file.write(_TRAILER.pack(_SKIPPABLE, _TRAILER.size - 8, size))
    return lines


def text_size(path: AnyPath) -> int:
    with path.open("rb") as file:
        file.seek(-_TRAILER.size, os.SEEK_END)
        return int(_TRAILER.unpack(file.read(_TRAILER.size))[-1])


def read_text(path: AnyPath) -> Iterator[bytes]:
    with path.open("rb") as file, pa.input_stream(file, compression="lz4", buffer_size=BLOCK_BYTES) as stream:
        while block := stream.read(BLOCK_BYTES):
            yield block
