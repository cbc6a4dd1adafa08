"""Opens files, compression and archives as byte streams. A member's name never becomes a path on disk.

Python's own readers take some kinds of damage for the end of the data, so checks are added to them here.
"""

import bz2
import io
import lzma
import shutil
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

import pyarrow as pa
from isal import igzip, isal_zlib

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits, naming
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.system.paths import AnyPath, size_of

# Returns the next bytes, about as many as it is asked for, and none at the end.
Read = Callable[[int], bytes]
Wanted = Callable[[str], bool]

_READ_BYTES = 1 << 18
_XZ_MEMORY = 1 << 30
# What the libraries raise for a damaged file.
_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, ValueError, OverflowError, NotImplementedError, struct.error),
    *(zlib.error, isal_zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)

PEEK_BYTES = 1 << 16
# Real data seldom expands more than this. Past it, the whole size is measured before any more is parsed.
_USUAL_EXPANSION = 50
# The whole size is also measured first if a file's first bytes alone expand to this.
_SUSPECT_BYTES = 2 * _USUAL_EXPANSION * PEEK_BYTES
# A workbook is a zip file too. It is known by the name of its first entry.
_WORKBOOK_ENTRIES = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/", b"mimetype")


@dataclass(frozen=True)
class Member:
    """One file's bytes, readable until the next member is asked for."""

    name: str
    label: str
    stream: io.BufferedReader
    # The most that its content may expand to.
    most_bytes: int
    # Set if the stream is that file itself, so that a reader may seek in it.
    path: AnyPath | None = None
    archived: bool = False
    query: str | None = None

    @property
    def extension(self) -> str:
        return naming.extension(self.name)

    def start(self) -> bytes:
        return self.stream.peek(PEEK_BYTES)[:PEEK_BYTES]

    def is_zipped_workbook(self) -> bool:
        start = self.start()
        is_workbook = self.extension in naming.WORKBOOK or start.startswith(_WORKBOOK_ENTRIES, 30)
        return start.startswith(b"PK\3\4") and is_workbook

    def verify(self) -> None:
        """Read what is left of a packed file, whose checksum comes last."""
        while not (self.path or self.stream.closed) and self.stream.read(1 << 20):
            pass


def members(file: InputFile, wanted: Wanted) -> Iterator[Member]:
    """The file itself, decompressed; or, of an archive, the members whose names are wanted."""

    def measure() -> None:
        # Unpacking is far faster than parsing, so a file that is past the limit is refused in seconds.
        for member in _members(file, wanted, None):
            member.verify()

    return _members(file, wanted, measure)


def _members(file: InputFile, wanted: Wanted, measure: Callable[[], None] | None) -> Iterator[Member]:
    name = file.path.name if naming.extension(file.path.name) else file.label.rpartition("/")[2]
    with ExitStack() as stack:
        try:
            handle: Any = stack.enter_context(file.path.open("rb"))
        except OSError as error:
            raise DataError(f"{file.label} cannot be opened: {error.strerror or error}. Check the path.") from None
        local = isinstance(handle, io.BufferedReader)
        stream = io.BufferedReader(handle.raw, PEEK_BYTES) if local else pulled(handle.read)
        size = size_of(file.path)
        outermost = Member(name, file.rows_label, stream, limits.most_bytes(size), file.path, query=file.query)
        yield from _Unpacker(size, wanted, measure).members(outermost)


@contextmanager
def seekable(member: Member) -> Iterator[IO[bytes]]:
    """The member as a file that allows seeking, which is a temporary copy if it was packed."""
    if member.path:
        with member.path.open("rb") as handle:
            yield handle
        return
    with tempfile.NamedTemporaryFile(prefix="kgmerge-") as copy:
        shutil.copyfileobj(member.stream, copy, 1 << 20)
        copy.seek(0)
        yield copy


@contextmanager
def local_path(member: Member) -> Iterator[str]:
    """The member as a file on this machine, for a library that opens it by name."""
    with seekable(member if isinstance(member.path, Path) else replace(member, path=None)) as handle:
        yield handle.name


class _Pulled(io.RawIOBase):
    def __init__(self, read: Read) -> None:
        self._read = read
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer, so that `peek` sees as much of a file however it was packed."""
        filled = 0
        while filled < len(buffer) and (ready := self._left or memoryview(self._read(len(buffer) - filled))):
            size = min(len(buffer) - filled, len(ready))
            buffer[filled : filled + size] = ready[:size]
            self._left = ready[size:]
            filled += size
        return filled


def pulled(read: Read) -> io.BufferedReader:
    """A stream over a function that returns bytes."""
    return io.BufferedReader(_Pulled(read), PEEK_BYTES)


class _Unpacker:
    """Unpacks one input file, counting each layer's bytes against the limit on expansion."""

    def __init__(self, size: int, wanted: Wanted, measure: Callable[[], None] | None) -> None:
        self._usual_bytes = _USUAL_EXPANSION * size + (8 << 20)
        self._unpacked = [0] * limits.LAYERS
        self._wanted = wanted
        self._measure = measure

    def members(self, member: Member, layer: int = 0) -> Iterator[Member]:
        start = member.start()
        decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
        is_tar = b"\0" in start[:257] and (start[257:262] == b"ustar" or member.extension == "tar")
        is_zip = start.startswith((b"PK\3\4", b"PK\5\6")) and not member.is_zipped_workbook()
        if not (decompress or is_tar or is_zip):
            if not (start or layer) and member.name.lower().rpartition(".")[2] in naming.COMPRESSED | naming.ARCHIVE:
                raise DataError(f"{member.label} is damaged or cut short (it has no bytes). Download or pack it again.")
            yield member
        elif layer == limits.LAYERS:
            raise DataError(f"{member.label} is packed over {limits.LAYERS} layers deep. Unpack it first.")
        elif decompress:
            if self._measure and _expands_past(decompress, start, _SUSPECT_BYTES):
                self._measure_once()
            yield from self._inside(replace(member, path=None), decompress(member.stream), layer)
        else:
            unpack = _zip_members if is_zip else _tar_members
            for name, read in unpack(member, self._wanted):
                inner = replace(member, name=name, label=f"{member.label}/{name}", path=None, archived=True)
                yield from self._inside(inner, read, layer)

    def _measure_once(self) -> None:
        if measure := self._measure:
            self._measure = None
            measure()

    def _inside(self, member: Member, read: Read, layer: int) -> Iterator[Member]:
        def counted(size: int) -> bytes:
            with reporting_damage(member.label):
                data = read(size)
            self._unpacked[layer] += len(data)
            limits.check_expansion(self._unpacked[layer], member.most_bytes, member.label)
            if self._unpacked[layer] > self._usual_bytes:
                self._measure_once()
            return data

        return self.members(replace(member, stream=pulled(counted)), layer + 1)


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
_DECOMPRESSORS: dict[bytes, Callable[[Any], Read]] = {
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


def _expands_past(decompress: Callable[[Any], Read], start: bytes, most: int) -> bool:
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


def _tar_members(member: Member, wanted: Wanted) -> Iterator[tuple[str, Read]]:
    label = member.label
    with (
        reporting_damage(label),
        tarfile.open(fileobj=member.stream, mode="r|", bufsize=_READ_BYTES, tarinfo=_CheckedEntry) as tar,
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


def _zip_members(member: Member, wanted: Wanted) -> Iterator[tuple[str, Read]]:
    label = member.label
    with seekable(member) as source, reporting_damage(label), zipfile.ZipFile(source) as archive:
        entries = archive.infolist()
        _check_count(len(entries), label)
        _check_directory(entries, source)
        chosen = {entry for entry in entries if not entry.is_dir() and wanted(_printable(entry.filename))}
        limits.check_expansion(sum(entry.file_size for entry in chosen), member.most_bytes, label)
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
    if not is_complete or min((entry.header_offset for entry in entries), default=0):
        raise zipfile.BadZipFile("its directory does not list every member")


def _check_count(count: int, label: str) -> None:
    if count > limits.FILES:
        raise DataError(f"{label} has over {limits.FILES:,} members, which is the limit. Split it.")


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode().replace("\\", "/").removeprefix("./")
