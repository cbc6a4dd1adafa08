"""Opens files, compression and archives as byte streams. A member's name never becomes a path on disk."""

import bz2
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

from isal import igzip, isal_zlib

from kgmerge_assets.model.errors import DataError
from kgmerge_assets.read.files import limits, naming
from kgmerge_assets.read.files.input_file import InputFile
from kgmerge_assets.system.paths import AnyPath, size_of

PEEK_BYTES = 1 << 16
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class Member:
    """One file's bytes, readable until the next member is asked for."""

    name: str
    label: str
    stream: io.BufferedReader
    # Set if the stream is that file itself, so that a reader may seek in it.
    path: AnyPath | None = None
    archived: bool = False

    @property
    def extension(self) -> str:
        return naming.extension(self.name)

    def start(self) -> bytes:
        return self.stream.peek(PEEK_BYTES)[:PEEK_BYTES]


class _Pulled(io.RawIOBase):
    """A stream over a function that returns about as many bytes as it is asked for."""

    def __init__(self, pull: Callable[[int], bytes]) -> None:
        self._pull = pull
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        ready = self._left or memoryview(self._pull(len(buffer)))
        size = min(len(buffer), len(ready))
        buffer[:size] = ready[:size]
        self._left = ready[size:]
        return size


def pulled(pull: Callable[[int], bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pulled(pull), PEEK_BYTES)


@contextmanager
def _reporting_damage(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DataError(f"{label} is damaged or cut short ({error}). Download or pack it again.") from None


def expansion_limit(size: int) -> int:
    return limits.EXPANSION_FLOOR + limits.EXPANSION * size


def too_expansive(label: str) -> DataError:
    return DataError(f"{label} expands to over {limits.EXPANSION} times its size, which is the limit. Unpack it first.")


class _Unpacker:
    """Unpacks one input file, counting each layer's bytes against the limit on expansion."""

    def __init__(self, size: int, wanted: Callable[[str], bool]) -> None:
        self._allowed = [expansion_limit(size)] * limits.LAYERS
        self._wanted = wanted

    def members(self, member: Member, layer: int = 0) -> Iterator[Member]:
        start = member.start()
        decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
        is_tar = start[257:262] == b"ustar" and b"\0" in start[:257]
        is_zip = start.startswith((b"PK\3\4", b"PK\5\6")) and member.extension not in naming.WORKBOOK
        if not (decompress or is_tar or is_zip):
            yield member
        elif layer == limits.LAYERS:
            raise DataError(f"{member.label} is packed over {limits.LAYERS} layers deep. Unpack it first.")
        elif decompress:
            stream = self._counted(decompress(member.stream), member.label, layer)
            yield from self.members(replace(member, stream=stream, path=None), layer + 1)
        else:
            for name, content in self._tar(member) if is_tar else self._zip(member):
                label = f"{member.label}/{name}"
                inner = Member(name, label, self._counted(content, label, layer), archived=True)
                yield from self.members(inner, layer + 1)

    def _counted(self, source: IO[bytes], label: str, layer: int) -> io.BufferedReader:
        def pull(size: int) -> bytes:
            with _reporting_damage(label):
                data = source.read(size)
            self._allowed[layer] -= len(data)
            if self._allowed[layer] < 0:
                raise too_expansive(label)
            return data

        return pulled(pull)

    def _tar(self, member: Member) -> Iterator[tuple[str, IO[bytes]]]:
        with _reporting_damage(member.label), tarfile.open(fileobj=member.stream, mode="r|", bufsize=1 << 18) as tar:
            for count, entry in enumerate(tar):
                if count > limits.FILES:
                    raise DataError(f"{member.label} has over {limits.FILES:,} members, which is the limit.")
                name = _printable(entry.name)
                if entry.isdir() or not self._wanted(name):
                    continue
                if not (entry.isfile() and (content := tar.extractfile(entry))):
                    raise DataError(f"{member.label}/{name} is a link, not a file. Pack the file itself.")
                yield name, content
        # The compression's checksum comes after the last member.
        while member.stream.read(1 << 20):
            pass

    def _zip(self, member: Member) -> Iterator[tuple[str, IO[bytes]]]:
        with _reporting_damage(member.label), seekable(member) as handle, zipfile.ZipFile(handle) as archive:
            for entry in archive.infolist():
                name = _printable(entry.filename)
                if entry.is_dir() or not self._wanted(name):
                    continue
                try:
                    content = archive.open(entry)
                except RuntimeError:
                    cause = "is encrypted, or compressed by an unusual method"
                    raise DataError(f"{member.label}/{name} {cause}. Unpack it first.") from None
                yield name, content


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode().replace("\\", "/").removeprefix("./")


def _unzstd(stream: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(pa.PythonFile(stream, mode="r"), "zstd")


_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"\x28\xb5\x2f\xfd": _unzstd,
    b"\x50\x2a\x4d\x18": _unzstd,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


def members(file: InputFile, wanted: Callable[[str], bool]) -> Iterator[Member]:
    """The file itself, decompressed; or, of an archive, the members whose names are wanted."""
    name = file.path.name if naming.stem(file.path.name) != file.path.name else file.label.rpartition("/")[2]
    with ExitStack() as stack:
        try:
            handle: Any = stack.enter_context(file.path.open("rb"))
        except OSError as error:
            raise DataError(f"{file.label} cannot be opened: {error.strerror or error}. Check the path.") from None
        local = isinstance(handle, io.BufferedReader)
        stream = io.BufferedReader(handle.raw, PEEK_BYTES) if local else pulled(handle.read)
        unpacker = _Unpacker(size_of(file.path), wanted)
        yield from unpacker.members(Member(name, file.label, stream, file.path))


@contextmanager
def seekable(member: Member) -> Iterator[IO[bytes]]:
    """The member as a file that allows seeking, which is a temporary copy if it was packed."""
    if member.path:
        with member.path.open("rb") as handle:
            yield handle
        return
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="kgmerge-") as copy:
        shutil.copyfileobj(member.stream, copy, 1 << 20)
        copy.seek(0)
        yield copy
