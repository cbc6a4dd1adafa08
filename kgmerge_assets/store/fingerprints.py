"""Digests of settings, code and files, and the memory of checksums that spares reading an untouched file again."""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import xxhash
from pydantic_core import to_json

from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath, files_under, read_blocks
from kgmerge_assets.system.remote import Version

# A file changed this recently could change again without its time stamps showing it.
_SETTLED_AFTER_NS = 2_000_000_000
# Beside a thread that runs Python, each block must wait for the interpreter's lock.
_HASHED_AT_ONCE = 4 << 20
_LOCKS: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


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


def _is_settled(path: Path) -> bool:
    return time.time_ns() - path.stat().st_ctime_ns > _SETTLED_AFTER_NS


def checksum(path: AnyPath, algorithm: str) -> str:
    hasher = xxhash.xxh3_128() if algorithm == "xxh3" else hashlib.new(algorithm)
    for block in read_blocks(path, size=_HASHED_AT_ONCE):
        hasher.update(block)
    return hasher.hexdigest()


def _checksum_now(file: AnyPath, algorithm: str) -> str:
    """A settled file is read once for the whole process, so that hashing can start before the build does."""
    if isinstance(file, Path) and (present := stamp(file)) and _is_settled(file):
        with _LOCKS[file]:
            return _checksum_at(file, present, algorithm)
    return checksum(file, algorithm)


@lru_cache(maxsize=10_000)
def _checksum_at(file: Path, _stamp: str, algorithm: str) -> str:
    return checksum(file, algorithm)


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
        if (present := stamp(path)) == self.stamp:
            return self
        return replace(self, stamp=present) if _checksum_now(path, self.algorithm) == self.checksum else None


def folder_checksum(checksums: Mapping[str, str]) -> str:
    """A folder's checksum. The keys are its files' paths within it."""
    return digest(dict(sorted(checksums.items(), key=lambda pair: pair[0].split("/"))))


class _Memo:
    """SHA-256 of files, kept in a record between builds. Each is stored under a key that changes with the file."""

    def __init__(self, record: AnyPath) -> None:
        self._record, self._saved = record, records.load(dict[str, str], record) or {}
        self._known = dict(self._saved)

    def _sha256(self, file: AnyPath, key: str) -> str:
        if key not in self._known:
            self._known[key] = _checksum_now(file, "sha256")
        return self._known[key]

    def _save(self, kept: dict[str, str]) -> None:
        if kept != self._saved:
            records.save(kept, self._record)
            self._saved = kept


class Checksums(_Memo):
    """The checksums of inputs. Anyone may be writing one, so it is remembered only once it has settled."""

    def of(self, path: Path) -> str:
        """The checksum of a file's present content. A folder's covers the names and content of its files."""
        if path.is_dir():
            return folder_checksum({file.relative_to(path).as_posix(): self.of(file) for file in files_under(path)})
        key = f"{path}\n{stamp(path)}"
        return self._sha256(path, key) if key in self._known or _is_settled(path) else checksum(path, "sha256")

    def save(self) -> None:
        """Remember the files that are unchanged since they were read."""
        kept = {}
        for key, sha256 in self._known.copy().items():
            path, _, stamp_when_read = key.rpartition("\n")
            with suppress(OSError):
                if stamp(Path(path)) == stamp_when_read:
                    kept[key] = sha256
        # This only spares reading, so a full disk must not hide the build's own outcome.
        with suppress(OSError):
            self._save(kept)


class Stamps(_Memo):
    """The checksums of published files. The holder of the build's lock loads them before linking any file.

    Linking a file, or removing another link to it, alters its change time. That time shows an edit that restores the
    size and the modification time, so it counts between builds, but not within one.
    """

    def __init__(self, record: AnyPath, files: Iterable[AnyPath]) -> None:
        super().__init__(record)
        for file in files:
            if isinstance(file, Path) and (identity := _identity(file)) and stamp(file) in self._saved:
                self._known[identity] = self._saved[stamp(file)]

    def holds(self, file: AnyPath, sha256: str) -> bool:
        """Whether the file is there, with this content."""
        return (identity := _identity(file)) is not None and self._sha256(file, identity) == sha256

    def vouch(self, file: AnyPath, sha256: str) -> None:
        """Note the checksum of a file that has just been written."""
        if identity := _identity(file):
            self._known[identity] = sha256

    def save(self, files: Iterable[AnyPath]) -> None:
        """Remember these files, and forget all others. Call it after the last link is made."""
        paths = list(files)
        urls = {str(path) for path in paths if not isinstance(path, Path)}
        kept = {key: sha256 for key, sha256 in self._known.items() if key.partition("\n")[0] in urls}
        for file in paths:
            if isinstance(file, Path) and (sha256 := self._known.get(_identity(file) or "")):
                kept[stamp(file)] = sha256
        self._save(kept)


def _identity(file: AnyPath) -> str | None:
    """Changes when the file is written, but not when it is linked or renamed. None if there is no such file."""
    if not isinstance(file, Path):
        version = file.version()
        return f"{file}\n{version.size}:{version.tag}" if version else None
    with suppress(FileNotFoundError, NotADirectoryError):
        status = file.stat()
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}" if file.is_file() else None
    return None
