"""Digests of settings, code and files."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import xxhash
from pydantic_core import to_json

from kgmerge_assets.system.paths import AnyPath, read_blocks
from kgmerge_assets.system.remote import Version

# A file changed this recently could change again without its time stamps showing it.
_SETTLED_AFTER_NS = 2_000_000_000
# Beside a thread that runs Python, each block must wait for the interpreter's lock.
_HASHED_AT_ONCE = 4 << 20


def digest(value: object) -> str:
    """A digest of settings, dataclasses or plain values. Order counts, so give sets sorted."""
    return xxhash.xxh3_128_hexdigest(to_json(value))


@cache
def code_version() -> str:
    """Changes with any code or library that shapes a stage's output."""
    import duckdb
    import pyarrow

    package = Path(__file__).parents[1]
    files = sorted(file for file in package.rglob("*.*") if file.suffix in (".py", ".json", ".html", ".css"))
    sources = [xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files]
    return digest([sources, duckdb.__version__, pyarrow.__version__])


def stamp(path: Path) -> str:
    """Changes whenever the file is written. The inode's change time sees an edit that restores size and mtime."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def is_settled(path: Path) -> bool:
    return time.time_ns() - path.stat().st_ctime_ns > _SETTLED_AFTER_NS


def checksum(path: AnyPath, algorithm: str) -> str:
    found = xxhash.xxh3_128() if algorithm == "xxh3" else hashlib.new(algorithm)
    for block in read_blocks(path, size=_HASHED_AT_ONCE):
        found.update(block)
    return found.hexdigest()


def digest_of_files(files: Iterable[AnyPath]) -> str:
    return digest([checksum(file, "xxh3") for file in files])


@dataclass(frozen=True)
class Fingerprint:
    """Proof of a file's content, with the stamp that spares reading it again."""

    algorithm: str
    checksum: str
    size: int
    stamp: str

    @classmethod
    def of(cls, path: Path, algorithm: str = "xxh3") -> "Fingerprint":
        before = stamp(path)
        return cls(algorithm, checksum(path, algorithm), path.stat().st_size, before)

    @classmethod
    def of_version(cls, version: Version, algorithm: str, content: str) -> "Fingerprint":
        return cls(algorithm, content, version.size, version.tag)

    def is_of(self, version: Version | None) -> bool:
        return bool(self.stamp) and version == Version(self.size, self.stamp)

    def renewed(self, path: Path) -> "Fingerprint | None":
        """The fingerprint with the file's present stamp, or None if the file is gone or its content differs."""
        if not path.is_file() or path.stat().st_size != self.size:
            return None
        if stamp(path) == self.stamp:
            return self
        present = Fingerprint.of(path, self.algorithm)
        return present if present.checksum == self.checksum else None
