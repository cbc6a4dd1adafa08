"""Joining stretches of files into one file or into an archive, without parsing them."""

import hashlib
import io
import tarfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any, Protocol, cast

from kgmerge_assets.engines import line_files
from kgmerge_assets.engines.deflate import Gzip
from kgmerge_assets.system.paths import AnyPath, read_blocks, release_pages

_RELEASE_BYTES = 32 << 20


class FileContent(Protocol):
    def write(self, target: IO[bytes]) -> None: ...


class SizedContent(FileContent, Protocol):
    """Content whose size is known before it is written, as an archive needs."""

    @property
    def size(self) -> int: ...


@dataclass(frozen=True)
class JoinedLines:
    """A header, then the lines of each file of lines."""

    header: bytes
    files: Sequence[AnyPath]

    @property
    def size(self) -> int:
        return len(self.header) + sum(line_files.Trailer.of(file).lines.size for file in self.files)

    def write(self, target: IO[bytes]) -> None:
        target.write(self.header)
        for path in self.files:
            trailer = line_files.Trailer.of(path)
            if isinstance(target, Gzip) and path.name.endswith(line_files.DEFLATE):
                target.splice(line_files.read_packed(path, trailer.start), trailer.lines)
            else:
                target.writelines(line_files.read_text(path, trailer.start))
            release_pages(path)


@dataclass(frozen=True)
class Copied:
    file: AnyPath

    def write(self, target: IO[bytes]) -> None:
        target.writelines(read_blocks(self.file))


@dataclass(frozen=True)
class Unpacked:
    """The text of a file of lines, with its own header."""

    file: AnyPath

    def write(self, target: IO[bytes]) -> None:
        target.writelines(line_files.read_text(self.file))


@dataclass(frozen=True)
class Archive:
    """A tar file that is the same for the same members: they carry no time or owner."""

    members: Mapping[str, SizedContent]
    compress: bool

    def write(self, target: IO[bytes]) -> None:
        packed = Gzip(target) if self.compress else None
        target = cast(IO[bytes], packed or target)
        for name, member in self.members.items():
            entry = tarfile.TarInfo(name)
            entry.size = member.size
            target.write(entry.tobuf())
            member.write(target)
            target.write(bytes(-entry.size % tarfile.BLOCKSIZE))
        target.write(bytes(tarfile.RECORDSIZE))
        if packed:
            packed.finish()


class _Hashing(io.RawIOBase):
    """Each block is hashed on the helper's thread, while this one writes it and makes the next."""

    def __init__(self, file: IO[bytes], path: AnyPath, helper: Executor) -> None:
        self.file, self.path, self.hash, self.unreleased = file, path, hashlib.sha256(), 0
        self.helper, self.hashed = helper, helper.submit(self.hash.update, b"")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hashed.result()
        self.hashed = self.helper.submit(self.hash.update, bytes(data))
        self.unreleased += len(data)
        if self.unreleased > _RELEASE_BYTES:
            # Nothing reads an export again, so its pages can go to disk now and be used for its next part.
            release_pages(self.path)
            self.unreleased = 0
        return self.file.write(data)


def write_file(content: FileContent, path: AnyPath) -> str:
    """Returns the SHA-256, which is taken on the way in place of reading the file again."""
    with ThreadPoolExecutor(1) as helper, path.open("wb") as file:
        content.write(cast(IO[bytes], target := _Hashing(file, path, helper)))
        target.hashed.result()
        return target.hash.hexdigest()
