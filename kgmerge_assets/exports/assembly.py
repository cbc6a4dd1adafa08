"""Joining stretches of files into one file or into an archive, without parsing them."""

import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from kgmerge_assets.machine import cores

_BLOCK = 1 << 20


@dataclass(frozen=True)
class Joined:
    """A header, then each of the files after its own copy of that header."""

    header: bytes
    files: Sequence[Path]

    @property
    def size(self) -> int:
        return len(self.header) + sum(file.stat().st_size - len(self.header) for file in self.files)

    def blocks(self) -> Iterator[bytes]:
        yield self.header
        for path in self.files:
            with path.open("rb") as file:
                file.seek(len(self.header))
                yield from iter(lambda: file.read(_BLOCK), b"")

    def write(self, target: IO[bytes]) -> None:
        for block in self.blocks():
            target.write(block)


def write_archive(members: Mapping[str, Joined], target: IO[bytes], compress: bool) -> None:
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
