"""Stage outputs: `STAGE/PARTITION/TOKEN/` holds the files, and `record.json` beside it vouches for them.

The record is written last, so a folder that no record names was left by a killed build.
"""

import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from kgmerge_assets.store.fingerprints import Fingerprint, digest
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath, children, files_under, remove, remove_all_but

STAGES = "stages"
RECORD = "record.json"


@dataclass(frozen=True)
class Entry:
    """One stored output. `needs` holds a digest of each thing that it was made from, by a name fit to show."""

    needs: dict[str, str]
    token: str
    files: dict[str, Fingerprint]
    summary: str


@dataclass(frozen=True)
class _Record:
    entry: Entry
    digest: str


@dataclass(frozen=True)
class CachedPartition:
    """The folder of one partition of one stage."""

    path: AnyPath
    on_filled: Callable[["CachedPartition"], None] | None = None

    def entry(self) -> Entry | None:
        record = records.load(_Record, self.path / RECORD)
        return record.entry if record and record.digest == digest(record.entry) else None

    def folder(self, entry: Entry) -> AnyPath:
        return self.path / entry.token

    def find(self, needs: Mapping[str, str], *, read_only: bool = False) -> Entry | list[str]:
        """The entry made from exactly these needs, or the reasons why there is none."""
        entry = self.entry()
        if entry is None:
            return ["not built yet"]
        if reasons := [_difference(key, needs, entry.needs) for key in _differing(needs, entry.needs)]:
            return reasons
        whole = _still_whole(self.folder(entry), entry.files)
        if len(whole) < len(entry.files):
            return ["a cached file is damaged or missing"]
        if whole != entry.files and not read_only:
            self._vouch(replace(entry, files=whole))
        return entry

    def fill(self, needs: Mapping[str, str], make: Callable[[AnyPath], str]) -> Entry:
        """Let `make` write a new output and return its summary. The old output stays until the new one is whole."""
        self._tidy(self.entry())
        folder = self.path / uuid.uuid4().hex[:12]
        folder.mkdir(parents=True)
        try:
            summary = make(folder)
            entry = Entry(dict(needs), folder.name, _fingerprints(folder, needs), summary)
            self._vouch(entry)
        finally:
            self._tidy(self.entry())
        if self.on_filled:
            self.on_filled(self)
        return entry

    def _vouch(self, entry: Entry) -> None:
        records.save(_Record(entry, digest(entry)), self.path / RECORD)

    def _tidy(self, entry: Entry | None) -> None:
        remove_all_but(self.path, {RECORD, entry.token} if entry else set())


def _fingerprints(folder: AnyPath, needs: Mapping[str, str]) -> dict[str, Fingerprint]:
    if isinstance(folder, Path):
        return {file.relative_to(folder).as_posix(): Fingerprint.of(file) for file in files_under(folder)}
    # Reading them would bring the whole graph to this machine. What they were made from stands for their content.
    return {name: Fingerprint.of_version(version, "needs", digest(needs)) for name, version in folder.files().items()}


def _still_whole(folder: AnyPath, fingerprints: Mapping[str, Fingerprint]) -> dict[str, Fingerprint]:
    if isinstance(folder, Path):
        return {
            name: renewed
            for name, fingerprint in fingerprints.items()
            if (renewed := fingerprint.renewed(folder / name))
        }
    versions = folder.files() if fingerprints else {}
    return {name: fingerprint for name, fingerprint in fingerprints.items() if fingerprint.is_of(versions.get(name))}


class Cache:
    """The outputs of all stages. An edition's lie beside the project's, as `STAGE.EDITION`."""

    def __init__(self, root: AnyPath, edition: str | None = None) -> None:
        self.root, self._suffix = root / STAGES, f".{folder_name(edition)}" if edition else ""
        self.on_filled: Callable[[CachedPartition], None] | None = None

    def partition(self, stage: str, partition: str) -> CachedPartition:
        return CachedPartition(self.root / (stage + self._suffix) / folder_name(partition), self.on_filled)

    def keep_only(self, stage: str, partitions: Iterable[str]) -> None:
        remove_all_but(self.root / (stage + self._suffix), set(map(folder_name, partitions)))

    def keep_editions(self, editions: Iterable[str]) -> None:
        kept = {"", *map(folder_name, editions)}
        for folder in children(self.root):
            if folder.name.partition(".")[2] not in kept:
                remove(folder)


def folder_name(partition: str) -> str:
    # The digest keeps names apart that differ only in letter case, or in characters that no path may hold.
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', partition)[:60]}-{digest(partition)[:8]}" if partition else "whole"


def _differing(now: Mapping[str, str], then: Mapping[str, str]) -> list[str]:
    return [key for key in {**now, **then} if now.get(key) != then.get(key)]


def _difference(key: str, now: Mapping[str, str], then: Mapping[str, str]) -> str:
    return f"{key} {'is new' if key not in then else 'changed' if key in now else 'is gone'}"
