"""A stored release (a folder of files, and the manifest that lists them), and what all stores of releases do.

A release is first staged, where no reader looks. `keep` then copies it into the history, and `switch` makes it the
current one. Each of the two takes effect in one step, so that a reader or a crash never meets half a release.
Publishing is all three, and a rollback stages a kept release and switches to it.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import to_json

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.manifest import FORMAT_VERSION, Manifest
from kgmerge_assets.store.fingerprints import Stamps, checksum
from kgmerge_assets.system import records
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, P, children, size_of
from kgmerge_assets.system.remote import stays_inside

MANIFEST = "manifest.json"
# In a bucket, the manifest of the current release points to files under a prefix that holds a lease's number.
IN_A_PREFIX = re.compile(r"(builds/([0-9]{8})-[0-9a-f]{8})/(.+)")
_SAFE_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9]([A-Za-z0-9._+-]{0,98}[A-Za-z0-9])?")


@dataclass(frozen=True)
class StoredRelease:
    """`fields` is the manifest as it is stored, so that an older format is copied without loss."""

    folder: AnyPath
    fields: dict[str, Any]

    @classmethod
    def of(cls, folder: AnyPath, manifest: Manifest) -> Self:
        return cls(folder, json.loads(to_json(manifest)))

    @cached_property
    def manifest(self) -> Manifest:
        return records.parse(Manifest, json.dumps(self.fields))

    @property
    def version(self) -> str:
        """A release of format 1 has no version, so its date is used."""
        return self.manifest.version or self.manifest.created[:10]

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by name."""
        return {output.path: output.sha256 for output in self.manifest.outputs}

    @property
    def database(self) -> str | None:
        """The database's name, if there is one. It is listed first, and `kgmerge merge` may give it any ending."""
        first = next(iter(self.checksums), "")
        return (
            first
            if self.manifest.graph_digest and self.manifest.settings.get("exports", {}).get("database", True)
            else None
        )

    def path(self, name: str) -> AnyPath:
        return path_in(self.folder, name)

    def at(self, folder: AnyPath, **changed_fields: object) -> Self:
        return replace(self, folder=folder, fields=self.fields | changed_fields)

    def part(self, subfolder: str) -> "StoredRelease | None":
        """The edition in a subfolder, if there is one, or the release itself for an empty name."""
        return read_release(self.folder / subfolder / MANIFEST) if subfolder else self

    def is_copy_of(self, other: "StoredRelease") -> bool:
        return (self.manifest.created, self.checksums) == (other.manifest.created, other.checksums)

    def sizes(self) -> dict[str, int]:
        """The bytes of each file."""
        if isinstance(self.folder, Path):
            return {name: size_of(path) for name in self.checksums if (path := self.path(name)).is_file()}
        return {name: version.size for name, version in self.folder.files().items() if name in self.checksums}

    def write_ahead_logs(self) -> list[Path]:
        """What a writer left beside a database. DuckDB would replay it, or refuse to open the database."""
        names = (name for name in self.checksums if isinstance(self.folder, Path) and ".parquet" not in name)
        logs = (Path(f"{self.path(name)}.wal{ending}") for name in names for ending in ("", ".checkpoint", ".recovery"))
        return [log for log in logs if log.exists()]

    def faults(self) -> list[str]:
        """How its files differ from the manifest. Every one is read, whatever its time stamps say."""

        def fault(name: str) -> str | None:
            if not self.path(name).is_file():
                return f"{name} is missing"
            return f"{name} was changed" if checksum(self.path(name), "sha256") != self.checksums[name] else None

        logs = [f"{log.name} was left by a program that wrote to the database" for log in self.write_ahead_logs()]
        return [*filter(None, all_of(fault, self.checksums)), *logs]


def path_in(folder: P, name: str) -> P:
    """Where a file of a release is. With `kgmerge merge`, its name may lead out of the folder."""
    if isinstance(folder, Path) and name.startswith("../"):
        return Path(os.path.normpath(folder.resolve() / name))
    return folder / name


def read_release(manifest: AnyPath) -> StoredRelease | None:
    """None if the manifest is missing, damaged or another tool's."""
    fields = records.load(dict[str, Any], manifest) or {}
    if "kgmerge_version" not in fields:
        return None
    if isinstance(stored := fields.get("format_version"), int) and stored > FORMAT_VERSION:
        raise DataError(
            f"{manifest} has release format {stored}, and this kgmerge reads formats up to {FORMAT_VERSION}. "
            "Upgrade kgmerge."
        )
    release = StoredRelease(manifest.parent, fields)
    try:
        names = list(release.checksums)
    except ValidationError:
        return None
    # Only `kgmerge merge`, whose manifest has another name, writes outside the manifest's folder.
    if manifest.name == MANIFEST and not all(map(stays_inside, names)):
        return None
    matches = [match for name in names if (match := IN_A_PREFIX.fullmatch(name))]
    if not matches or len(matches) != len(fields["outputs"]):
        return release
    outputs = [output | {"path": match[3]} for output, match in zip(fields["outputs"], matches, strict=True)]
    return release.at(manifest.parent / matches[0][1], outputs=outputs)


def require_safe_version(version: str) -> None:
    if not _SAFE_NAME.fullmatch(version) or ".." in version:
        raise UsageError(
            f"{version!r} cannot be a version, since it would be no safe name for a folder. Use at most 100 letters, "
            "digits and . _ + -, with a letter or digit at each end, such as 2027.1."
        )


def dated_version(date: str, taken: Iterable[str]) -> str:
    """The date, then DATE.2 and so on."""
    numbers = [int(match[1] or 1) for version in taken if (match := re.fullmatch(rf"{date}(?:\.([0-9]+))?", version))]
    return f"{date}.{max(numbers) + 1}" if numbers else date


class ReleaseStore(ABC):
    """`manifest` is that of the current release, and `archive` has a folder for each kept one."""

    staging: AnyPath

    def __init__(self, manifest: AnyPath, archive: AnyPath | None, cache: AnyPath) -> None:
        self.manifest, self.archive, self._stamps_record = manifest, archive, cache / "published.json"

    @cached_property
    def live(self) -> StoredRelease | None:
        """The current release, where its readers find it."""
        return read_release(self.manifest)

    @cached_property
    def kept(self) -> list[StoredRelease]:
        """Newest first. A release that someone copied here under another name counts as named, so it stays."""
        folders = (
            [folder for folder in children(self.archive) if not folder.name.startswith(".")] if self.archive else []
        )
        folders = [folder for folder in folders if not self._is_link_to_current(folder)]
        read = all_of(lambda folder: read_release(folder / MANIFEST), folders)
        releases = [
            release
            if release.manifest.version == folder.name
            else release.at(release.folder, version=folder.name, named=True)
            for folder, release in zip(folders, read, strict=True)
            if release
        ]
        return newest_first(releases)

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps(self._stamps_record, self._files())

    def save_stamps(self) -> None:
        self.stamps.save(self._files())

    def has_published(self) -> bool:
        """Whether there are signs that kgmerge has published here, apart from the current release."""
        return bool(self.kept) or self._stamps_record.is_file()

    def look_again(self) -> None:
        for name in ("live", "kept"):
            vars(self).pop(name, None)

    def damaged(self, release: StoredRelease) -> list[str]:
        """The names of its files that are missing or were changed."""
        stamps, listed = self.stamps, release.checksums
        whole = all_of(lambda name: stamps.holds(release.path(name), listed[name]), listed)
        return [name for name, is_whole in zip(listed, whole, strict=True) if not is_whole]

    def find(self, name: str, sha256: str, among: Iterable[StoredRelease] | None = None) -> AnyPath | None:
        """A whole file with this name and content. Kept releases come first, since nobody writes to those."""
        having = (
            release for release in (self._all() if among is None else among) if release.checksums.get(name) == sha256
        )
        return next((release.path(name) for release in having if self.stamps.holds(release.path(name), sha256)), None)

    def stage(self, release: StoredRelease) -> StoredRelease:
        """Stage a copy of a release from anywhere. Files that this store already has are not transferred."""
        staged = release.at(self.staging)

        def bring(name: str) -> None:
            sha256 = release.checksums[name]
            self.put(self.find(name, sha256) or release.path(name), staged.path(name), sha256)

        all_of(bring, release.checksums)
        return staged

    def repair(self, source: StoredRelease) -> None:
        """Give kept releases back the files that they have lost, where this release has the very same."""
        for kept in self.kept:
            for name, sha256 in kept.checksums.items() & source.checksums.items():
                if not self.stamps.holds(kept.path(name), sha256) and self.stamps.holds(source.path(name), sha256):
                    self._put_back(source.path(name), kept, name)

    @abstractmethod
    def put(self, source: AnyPath, target: AnyPath, sha256: str) -> None:
        """Copy a file into this store, as cheaply as is safe."""

    @abstractmethod
    def keep(self, release: StoredRelease) -> None:
        """Add a copy of a staged or the current release to the history."""

    @abstractmethod
    def switch(self, staged: StoredRelease) -> None:
        """Make a staged release the current one."""

    @abstractmethod
    def remove(self, kept: StoredRelease) -> None:
        """Take a release out of the history, and delete its files."""

    @abstractmethod
    def recover(self) -> None:
        """Clear away what a build left unfinished, or no longer needs."""

    def _put_back(self, source: AnyPath, kept: StoredRelease, name: str) -> None:
        self.put(source, kept.path(name), kept.checksums[name])

    def _is_link_to_current(self, folder: AnyPath) -> bool:
        """Such as `releases/latest`. It changes with every publication, so it is no kept release."""
        return isinstance(folder, Path) and folder.is_symlink() and folder.resolve() == self.manifest.parent.resolve()

    def _all(self) -> list[StoredRelease]:
        return [*self.kept, *([self.live] if self.live else [])]

    def _files(self) -> Iterator[AnyPath]:
        return (release.path(name) for release in self._all() for name in release.checksums)


def newest_first(releases: Iterable[StoredRelease]) -> list[StoredRelease]:
    def age(release: StoredRelease) -> tuple[int, str, bool, str]:
        return release.manifest.sequence, release.manifest.created, release.manifest.named, release.version

    return sorted(releases, key=age, reverse=True)
