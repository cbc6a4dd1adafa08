"""Pieces of deflate data that can be put end to end, and so make a gzip file without being packed again."""

import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from isal import isal_zlib

_RAW = -15
# It has no name and no time.
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


@dataclass(frozen=True)
class TextChecksum:
    """The size and CRC-32 of some text."""

    size: int = 0
    crc: int = 0

    @classmethod
    def of(cls, text: Any) -> "TextChecksum":
        return cls(len(text), isal_zlib.crc32(text))

    def __add__(self, after: "TextChecksum") -> "TextChecksum":
        return TextChecksum(self.size + after.size, isal_zlib.crc32_combine(self.crc, after.crc, after.size))


def deflated(text: Any) -> bytes:
    packer = isal_zlib.compressobj(1, wbits=_RAW)
    return packer.compress(text) + packer.flush(isal_zlib.Z_SYNC_FLUSH)


def inflated(data: Iterable[bytes]) -> Iterator[bytes]:
    unpacker = isal_zlib.decompressobj(_RAW)
    yield from map(unpacker.decompress, data)
    yield unpacker.flush()


class Gzip(io.RawIOBase):
    """Writes a gzip file of a single member, which is all that some readers take."""

    def __init__(self, target: IO[bytes]) -> None:
        self._target, self._extent = target, TextChecksum()
        target.write(_GZIP_HEADER)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.splice([deflated(data)], TextChecksum.of(data))
        return len(data)

    def splice(self, data: Iterable[bytes], extent: TextChecksum) -> None:
        """Add text that is `deflated` already."""
        self._target.writelines(data)
        self._extent += extent

    def finish(self) -> None:
        last_block = isal_zlib.compress(b"", wbits=_RAW)
        self._target.write(last_block + struct.pack("<II", self._extent.crc, self._extent.size % (1 << 32)))
