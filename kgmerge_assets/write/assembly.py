"""Joining cached parts into one file or into an archive, without parsing them."""

import hashlib
import io
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO, Any, Literal, Protocol, cast

import pyarrow as pa
from isal import igzip_threaded

from kgmerge_assets.engines import line_files
from kgmerge_assets.system.paths import BLOCK_BYTES, AnyPath, read_blocks

# Enough to keep up with the thread that reads the parts.
_GZIP_THREADS = 4

Compression = Literal["gz", "zst"] | None


class FileContent(Protocol):
    def write(self, target: IO[bytes]) -> None: ...


class SizedContent:
    """Content whose size is known before it is read, as an archive needs."""

    @property
    def size(self) -> int:
        raise NotImplementedError

    def blocks(self) -> Iterator[bytes]:
        raise NotImplementedError

    def write(self, target: IO[bytes]) -> None:
        target.writelines(self.blocks())


@dataclass(frozen=True)
class JoinedLines(SizedContent):
    """A header, then the text of each of these `line_files`."""

    header: bytes
    files: Sequence[AnyPath] = ()

    @property
    def size(self) -> int:
        return len(self.header) + sum(map(line_files.text_size, self.files))

    def blocks(self) -> Iterator[bytes]:
        yield self.header
        for path in self.files:
            yield from line_files.read_text(path)


@dataclass(frozen=True)
class Copied:
    file: AnyPath

    def write(self, target: IO[bytes]) -> None:
        target.writelines(read_blocks(self.file))


@dataclass(frozen=True)
class WrittenInPlace:
    """A file that cannot be streamed, such as a database. `write` puts it at a path, and returns its SHA-256."""

    write: Callable[[AnyPath], str]


@dataclass(frozen=True)
class Archive:
    """A tar file that is the same for the same members: they carry no time or owner."""

    members: Mapping[str, SizedContent]
    compression: Compression

    def write(self, target: IO[bytes]) -> None:
        with (
            _compressed(target, self.compression) as stream,
            tarfile.open(mode="w|", fileobj=stream, bufsize=BLOCK_BYTES) as tar,
        ):
            tar.copybufsize = BLOCK_BYTES  # type: ignore[attr-defined]
            for name, member in self.members.items():
                entry = tarfile.TarInfo(name)
                entry.size = member.size
                tar.addfile(entry, io.BufferedReader(_BlockReader(member.blocks())))


@dataclass(frozen=True)
class Concatenated:
    contents: Sequence[SizedContent]
    compression: Compression

    def write(self, target: IO[bytes]) -> None:
        with _compressed(target, self.compression) as stream:
            for content in self.contents:
                content.write(stream)


def _compressed(target: IO[bytes], compression: Compression) -> AbstractContextManager[Any]:
    if compression == "gz":
        return cast(IO[bytes], igzip_threaded.open(target, "wb", 1, threads=_GZIP_THREADS))  # type: ignore[no-untyped-call]
    if compression == "zst":
        return cast(IO[bytes], pa.CompressedOutputStream(pa.PythonFile(target, "w"), "zstd"))
    return nullcontext(target)


class _BlockReader(io.RawIOBase):
    """Blocks of bytes as a file, for `tarfile` to read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.blocks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


class _Hashing(io.RawIOBase):
    """Each block is hashed on a second thread, while this one writes it and makes the next."""

    def __init__(self, file: IO[bytes], hasher: Executor) -> None:
        self.file, self.hash = file, hashlib.sha256()
        self.hasher, self.hashed = hasher, hasher.submit(self.hash.update, b"")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hashed.result()
        self.hashed = self.hasher.submit(self.hash.update, bytes(data))
        return self.file.write(data)


def write_file(content: FileContent, path: AnyPath) -> str:
    """Returns the SHA-256, which is taken while writing, so that the file need not be read again."""
    with ThreadPoolExecutor(1) as hasher, path.open("wb") as file:
        content.write(cast(IO[bytes], target := _Hashing(file, hasher)))
        target.hashed.result()
        return target.hash.hexdigest()
