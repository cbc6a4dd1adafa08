"""Stage outputs: `STAGE/PARTITION/TOKEN/` holds the files, and `record.json` beside it has their checksums.

The record is written last, so a folder that no record names was left by a killed build.
"""

import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from kgmerge_assets.store.fingerprints import Fingerprint, digest
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, children, files_under, remove, remove_all_but
from kgmerge_assets.system.remote import Remote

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
        if reasons := _differences(needs, entry.needs):
            return reasons
        whole = _still_whole(self.folder(entry), entry.files)
        if len(whole) < len(entry.files):
            return ["a cached file is damaged or missing"]
        if whole != entry.files and not read_only:
            self._save_record(replace(entry, files=whole))
        return entry

    def fill(self, needs: Mapping[str, str], make: Callable[[AnyPath], str]) -> Entry:
        """Let `make` write a new output and return its summary. The old output stays until the new one is whole."""
        self._tidy(self.entry())
        folder = self.path / uuid.uuid4().hex[:12]
        folder.mkdir(parents=True)
        try:
            summary = make(folder)
            entry = Entry(dict(needs), folder.name, _fingerprints(folder, needs), summary)
            self._save_record(entry)
        finally:
            self._tidy(self.entry())
        if self.on_filled:
            self.on_filled(self)
        return entry

    def _save_record(self, entry: Entry) -> None:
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


def _differences(now: Mapping[str, str], then: Mapping[str, str]) -> list[str]:
    differing = [key for key in {**now, **then} if now.get(key) != then.get(key)]
    return [f"{key} {'is new' if key not in then else 'changed' if key in now else 'is gone'}" for key in differing]


_OURS = re.compile(r"([^/]+/[^/]+)/([0-9a-f]{12}(?:\.json|/.+))")


class RemoteCache:
    """The cache at a URL. Stages work on local files, so each output is copied there, and back where it is lacking.

    There an output's record is `STAGE/PARTITION/TOKEN.json`. Only the holder of the cache's lease may use it.
    """

    def __init__(self, remote: Remote, local: Path) -> None:
        self._remote, self._root = remote / STAGES, local / STAGES
        # The names of the files of each partition.
        self._held: defaultdict[str, set[str]] = defaultdict(set)
        for name in self._remote.files():
            if match := _OURS.fullmatch(name):
                self._held[match[1]].add(match[2])

    def pull(self) -> None:
        all_of(self._pull, list(self._held))

    def _pull(self, key: str) -> None:
        """Nothing is checked here: the record's fingerprints are compared before any output is used."""
        cached, names = CachedPartition(self._root / key), self._held[key]
        tokens = sorted(name.removesuffix(".json") for name in names if "/" not in name)
        if not tokens or ((entry := cached.entry()) and entry.token in tokens):
            return
        remove(home := self._root / key)
        (home / tokens[0]).mkdir(parents=True)
        for name in names:
            if name.startswith(f"{tokens[0]}/"):
                (self._remote / key / name).download(home / name)
        (self._remote / key / f"{tokens[0]}.json").download(home / RECORD)

    def push(self, cached: CachedPartition) -> None:
        """Make the partition at the URL equal to the local one, which may be empty."""
        key, entry = f"{cached.path.parent.name}/{cached.path.name}", cached.entry()
        files = (
            {f"{entry.token}/{name}": self._root / key / entry.token / name for name in entry.files} if entry else {}
        )
        record = {f"{entry.token}.json": self._root / key / RECORD} if entry else {}
        local = files | record
        for batch in (files, record):
            lacking = [name for name, file in batch.items() if name not in self._held[key] and file.is_file()]
            all_of(lambda name: (self._remote / key / name).upload(local[name]), lacking)
        # Records go first, so that none is left to name files that are gone.
        for name in sorted(self._held[key] - set(local), key=lambda name: "/" in name):
            (self._remote / key / name).remove()
        self._held[key] = set(local)

    def push_all(self) -> None:
        """Add what was built without this cache, and drop what the project no longer has."""
        for path in {*self._root.glob("*/*"), *(self._root / key for key in self._held)}:
            self.push(CachedPartition(path))
