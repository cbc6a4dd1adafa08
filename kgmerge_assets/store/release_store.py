"""What a folder and a bucket of releases have in common.

A release is first staged, where no reader looks. `keep` then copies it into the history, and `switch` makes it the
current one. Each of the two takes effect in one step, so that a reader or a crash never meets half a release.
Publishing is all three, and a rollback stages a kept release and switches to it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from kgmerge_assets.store.stamps import Stamps
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease, read_release
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, children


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
        folders = [each for each in children(self.archive) if not each.name.startswith(".")] if self.archive else []
        folders = [folder for folder in folders if not self._is_link_to_current(folder)]
        found = all_of(lambda folder: read_release(folder / MANIFEST), folders)
        releases = [
            each if each.manifest.version == folder.name else each.at(each.folder, version=folder.name, named=True)
            for folder, each in zip(folders, found, strict=True)
            if each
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
        having = (each for each in (self._all() if among is None else among) if each.checksums.get(name) == sha256)
        return next((each.path(name) for each in having if self.stamps.holds(each.path(name), sha256)), None)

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
        return (each.path(name) for each in self._all() for name in each.checksums)


def newest_first(releases: Iterable[StoredRelease]) -> list[StoredRelease]:
    def age(release: StoredRelease) -> tuple[int, str, bool, str]:
        return release.manifest.sequence, release.manifest.created, release.manifest.named, release.version

    return sorted(releases, key=age, reverse=True)
