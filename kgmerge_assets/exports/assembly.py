"""Joining stretches of files into one file or into an archive, without parsing them."""

import shutil
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol, cast

from kgmerge_assets.engines import lines
from kgmerge_assets.machine import cores

_BLOCK = 1 << 20


class Content(Protocol):
    """A file's bytes, whose number is known before they are written."""

    @property
    def size(self) -> int: ...

    def write(self, target: IO[bytes]) -> None: ...


@dataclass(frozen=True)
class Joined:
    """A header, then the text of each file of lines after its own copy of that header. Other files are copied."""

    header: bytes
    files: Sequence[Path]

    @property
    def size(self) -> int:
        sizes = (lines.text_size(file) if file.suffix == lines.SUFFIX else file.stat().st_size for file in self.files)
        return len(self.header) + sum(size - len(self.header) for size in sizes)

    def write(self, target: IO[bytes]) -> None:
        target.write(self.header)
        for path in self.files:
            if path.suffix == lines.SUFFIX:
                for block in lines.read_text(path, skip=len(self.header)):
                    target.write(block)
            else:
                with path.open("rb") as file:
                    shutil.copyfileobj(file, target, _BLOCK)


def write_archive(members: Mapping[str, Content], target: IO[bytes], compress: bool) -> None:
    """A tar file that is the same for the same members: they carry no time or owner."""
    with ExitStack() as stack:
        if compress:
            from isal import igzip_threaded

            opened = igzip_threaded.open(target, "wb", compresslevel=1, threads=cores(), block_size=4 * _BLOCK)  # type: ignore[no-untyped-call]
            target = cast(IO[bytes], stack.enter_context(opened))
        for name, member in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = member.size
            target.write(entry.tobuf())
            member.write(target)
            target.write(bytes(-entry.size % tarfile.BLOCKSIZE))
        target.write(bytes(tarfile.RECORDSIZE))
