"""SHA-256 of input files, remembered between builds so that an untouched file is not read."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from kgmerge_assets.store.fingerprints import Fingerprint, checksum, digest, is_settled, stamp
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import files_under

_LOCKS: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


@lru_cache(maxsize=10_000)
def _settled_fingerprint(path: Path, _stamp: str) -> Fingerprint:
    """Shared by the whole process, so that hashing can start before the build does."""
    return Fingerprint.of(path, "sha256")


def folder_checksum(checksums: Mapping[str, str]) -> str:
    """From its files' checksums, by their paths from it."""
    return digest(dict(sorted(checksums.items(), key=lambda each: each[0].split("/"))))


class Checksums:
    def __init__(self, cache: Path) -> None:
        self._path = cache / "inputs.json"
        self._remembered = records.load(dict[str, Fingerprint], self._path) or {}
        self._seen: dict[str, Fingerprint] = {}

    def of(self, path: Path) -> str:
        """The checksum of a file's present content. A folder's covers the names and content of its files."""
        if path.is_dir():
            return folder_checksum({file.relative_to(path).as_posix(): self.of(file) for file in files_under(path)})
        fingerprint = self._seen.get(str(path)) or self._remembered.get(str(path))
        if fingerprint is None or fingerprint.stamp != stamp(path):
            if not is_settled(path):
                return checksum(path, "sha256")
            with _LOCKS[path]:
                fingerprint = _settled_fingerprint(path, stamp(path))
        self._seen[str(path)] = fingerprint
        return fingerprint.checksum

    def save(self) -> None:
        present = {
            path: fingerprint for path, fingerprint in self._remembered.items() if Path(path).exists()
        } | self._seen
        if present != self._remembered:
            # This only spares reading, so a full disk must not hide the build's own outcome.
            with suppress(OSError):
                records.save(present, self._path)
