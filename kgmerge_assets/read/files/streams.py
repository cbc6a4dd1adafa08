"""Opens files, compression and archives as byte streams. A member's name never becomes a path on disk."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import containers, limits, naming
from kgmerge_assets.read.files.containers import Read, Wanted
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.system.paths import AnyPath, size_of

PEEK_BYTES = 1 << 16
# Real data seldom expands more than this. Past it, the whole size is measured before any more is parsed.
_USUAL_EXPANSION = 50
# So it is if a file's first bytes alone expand to this.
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
        decompress = next((each for magic, each in containers.DECOMPRESSORS.items() if start.startswith(magic)), None)
        is_tar = b"\0" in start[:257] and (start[257:262] == b"ustar" or member.extension == "tar")
        is_zip = start.startswith((b"PK\3\4", b"PK\5\6")) and not member.is_zipped_workbook()
        if not (decompress or is_tar or is_zip):
            if not (start or layer) and member.name.lower().rpartition(".")[2] in naming.COMPRESSED | naming.ARCHIVE:
                raise DataError(f"{member.label} is damaged or cut short (it has no bytes). Download or pack it again.")
            yield member
        elif layer == limits.LAYERS:
            raise DataError(f"{member.label} is packed over {limits.LAYERS} layers deep. Unpack it first.")
        elif decompress:
            if self._measure and containers.expands_past(decompress, start, _SUSPECT_BYTES):
                self._measure_once()
            yield from self._inside(replace(member, path=None), decompress(member.stream), layer)
        else:
            for name, read in self._archived(member, is_zip):
                inner = replace(member, name=name, label=f"{member.label}/{name}", path=None, archived=True)
                yield from self._inside(inner, read, layer)

    def _measure_once(self) -> None:
        if measure := self._measure:
            self._measure = None
            measure()

    def _archived(self, member: Member, is_zip: bool) -> Iterator[tuple[str, Read]]:
        if is_zip:
            with seekable(member) as handle:
                yield from containers.zip_members(handle, member.label, self._wanted, member.most_bytes)
        else:
            yield from containers.tar_members(member.stream, member.label, self._wanted)

    def _inside(self, member: Member, read: Read, layer: int) -> Iterator[Member]:
        def counted(size: int) -> bytes:
            with containers.reporting_damage(member.label):
                data = read(size)
            self._unpacked[layer] += len(data)
            limits.check_expansion(self._unpacked[layer], member.most_bytes, member.label)
            if self._unpacked[layer] > self._usual_bytes:
                self._measure_once()
            return data

        return self.members(replace(member, stream=pulled(counted)), layer + 1)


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
        outermost = Member(name, file.label, stream, limits.most_bytes(size), file.path)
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
