"""The checksums of published files, remembered so that a file that nobody has touched is never read again."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kgmerge_assets.store.fingerprints import checksum, stamp
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath


class Stamps:
    """For the holder of the build's lock, who loads them before linking any file, and saves them after the last.

    Linking a file, or removing another link to it, alters its change time. That time shows an edit that restores the
    size and the modification time, so it counts between builds, but not within one.
    """

    def __init__(self, record: AnyPath, files: Iterable[AnyPath]) -> None:
        self._record, self._saved = record, records.load(dict[str, str], record) or {}
        self._known = dict(self._saved)
        for file in files:
            if isinstance(file, Path) and (identity := _identity(file)) and stamp(file) in self._saved:
                self._known[identity] = self._saved[stamp(file)]

    def holds(self, file: AnyPath, sha256: str) -> bool:
        """Whether the file is there, with this content."""
        if (identity := _identity(file)) is None:
            return False
        if identity not in self._known:
            self._known[identity] = checksum(file, "sha256")
        return self._known[identity] == sha256

    def vouch(self, file: AnyPath, sha256: str) -> None:
        """Note the checksum of a file that has just been written."""
        if identity := _identity(file):
            self._known[identity] = sha256

    def save(self, files: Iterable[AnyPath]) -> None:
        """Remember these files, and forget all others."""
        paths = list(files)
        urls = {str(each) for each in paths if not isinstance(each, Path)}
        found = {key: sha256 for key, sha256 in self._known.items() if key.partition("\n")[0] in urls}
        for file in paths:
            if isinstance(file, Path) and (sha256 := self._known.get(_identity(file) or "")):
                found[stamp(file)] = sha256
        if found != self._saved:
            records.save(found, self._record)
            self._saved = found


def _identity(file: AnyPath) -> str | None:
    """Changes when the file is written, but not when it is linked or renamed. None if there is no such file."""
    if not isinstance(file, Path):
        version = file.version()
        return f"{file}\n{version.size}:{version.tag}" if version else None
    with suppress(FileNotFoundError, NotADirectoryError):
        status = file.stat()
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}" if file.is_file() else None
    return None
