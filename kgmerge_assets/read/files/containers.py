"""Opens compression and archives strictly. Python's own readers take some kinds of damage for the end of the data."""

import bz2
import io
import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any, Self

import pyarrow as pa
from isal import igzip, isal_zlib

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits

# Returns the next bytes, about as many as it is asked for, and none at the end.
Read = Callable[[int], bytes]
Wanted = Callable[[str], bool]

_READ_BYTES = 1 << 18
_XZ_MEMORY = 1 << 30
_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, ValueError, OverflowError, NotImplementedError, struct.error),
    *(zlib.error, isal_zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)


@contextmanager
def reporting_damage(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DataError(f"{label} is damaged or cut short ({error}). Download or pack it again.") from None


def _every_stream(new_decompressor: Callable[[], Any], source: IO[bytes]) -> Read:
    """Reads bz2 or xz streams that follow one another. `bz2.open` and `lzma.open` stop silently at a damaged one."""

    def blocks() -> Iterator[bytes]:
        data = b""
        while data or (data := source.read(_READ_BYTES)):
            # Zeros may pad a stream.
            if data := data.lstrip(b"\0"):
                decompressor = new_decompressor()
                while not decompressor.eof:
                    if decompressor.needs_input and not (data := data or source.read(_READ_BYTES)):
                        raise EOFError("the last stream has no end")
                    yield decompressor.decompress(data, _READ_BYTES)
                    data = b""
                data = decompressor.unused_data

    filled = filter(None, blocks())
    return lambda size: next(filled, b"")


def _zstd(source: IO[bytes]) -> Read:
    read: Read = pa.CompressedInputStream(pa.PythonFile(source, mode="r"), "zstd").read
    return read


# By the bytes that a file starts with.
DECOMPRESSORS: dict[bytes, Callable[[Any], Read]] = {
    b"\x1f\x8b": lambda source: igzip.open(source).read,  # type: ignore[no-untyped-call]
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,
    b"\xfd7zXZ\0": partial(_every_stream, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ, _XZ_MEMORY)),
    **{
        b"BZh%d%s" % (level, first_block): partial(_every_stream, bz2.BZ2Decompressor)
        for level in range(1, 10)
        for first_block in (b"1AY&SY", b"\x17rE8P\x90")
    },
}


def expands_past(decompress: Callable[[Any], Read], start: bytes, most: int) -> bool:
    """Whether the first bytes of a compressed file expand to more than `most`."""
    read, size = decompress(io.BytesIO(start)), 0
    # The bytes stop in the middle of the stream, which the decompressor takes for damage.
    with suppress(*_DAMAGE):
        while size <= most and (data := read(_READ_BYTES)):
            size += len(data)
    return size > most


class _CheckedEntry(tarfile.TarInfo):
    """`tarfile` takes a broken or missing header for the archive's end. Only a block of zeros is that."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise tarfile.ReadError(f"a member's header: {error}") from None


def tar_members(source: IO[bytes], label: str, wanted: Wanted) -> Iterator[tuple[str, Read]]:
    with (
        reporting_damage(label),
        tarfile.open(fileobj=source, mode="r|", bufsize=_READ_BYTES, tarinfo=_CheckedEntry) as tar,
    ):
        for count, entry in enumerate(tar, 1):
            _check_count(count, label)
            name = _printable(entry.name)
            if entry.isdir() or not wanted(name):
                continue
            if not (entry.isfile() and (content := tar.extractfile(entry))):
                raise DataError(f"{label}/{name} is a link, not a file. Pack the file itself.")
            yield name, content.read
        # Reading to the end also verifies the checksum of any compression around the archive.
        while tar.fileobj and (rest := tar.fileobj.read(_READ_BYTES)):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("data follows the archive's end")


def zip_members(source: IO[bytes], label: str, wanted: Wanted, most_bytes: int) -> Iterator[tuple[str, Read]]:
    with reporting_damage(label), zipfile.ZipFile(source) as archive:
        entries = archive.infolist()
        _check_count(len(entries), label)
        _check_directory(entries, source)
        chosen = {each for each in entries if not each.is_dir() and wanted(_printable(each.filename))}
        limits.check_expansion(sum(each.file_size for each in chosen), most_bytes, label)
        for entry in entries:
            name = _printable(entry.filename)
            try:
                # Opening compares the two copies of the name, so a damaged name cannot hide a member.
                content = archive.open(entry)
            except RuntimeError:
                if entry not in chosen:
                    continue
                cause = "is encrypted, or compressed by an unusual method"
                raise DataError(f"{label}/{name} {cause}. Unpack it first.") from None
            with content:
                if entry in chosen:
                    yield name, content.read


def _check_directory(entries: list[zipfile.ZipInfo], source: IO[bytes]) -> None:
    """`zipfile` ignores the stated number of members, and anything in front of the last archive in a file."""
    source.seek(max(source.seek(0, 2) - _READ_BYTES, 0))
    tail = source.read()
    (stated,) = struct.unpack_from("<H", tail, tail.rindex(b"PK\5\6") + 10)
    is_complete = stated in (len(entries) & 0xFFFF, 0xFFFF)
    if not is_complete or min((each.header_offset for each in entries), default=0):
        raise zipfile.BadZipFile("its directory does not list every member")


def _check_count(count: int, label: str) -> None:
    if count > limits.FILES:
        raise DataError(f"{label} has over {limits.FILES:,} members, which is the limit. Split it.")


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode().replace("\\", "/").removeprefix("./")
