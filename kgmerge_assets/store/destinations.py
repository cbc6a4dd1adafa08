"""Where a release's files wait, and how they then take the place of the last release.

Files are named by their paths in the project's layout, also where that folder is never made.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from kgmerge_assets.store import publishing
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.store.lease import Lease
from kgmerge_assets.store.remote_release import MANIFEST, RemoteRelease, new_prefix
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.system.remote import Remote


class Destination(Protocol):
    def published(self, path: Path) -> AnyPath:
        """Where the present release has this file or folder."""

    def staged(self, path: Path) -> AnyPath:
        """Where the next one's is written."""

    def difference(self) -> str | None:
        """What is amiss with the present release, apart from the files that `published` names."""

    def publish(self, files: Collection[Path], previous: Collection[Path], taken_over: Collection[Path]) -> None:
        """Make the staged files the release. `previous` are those that it replaces."""


def destination_of(layout: Layout, lease: Lease | None) -> Destination:
    if layout.cluster_cache and layout.remote_release:
        return _InBucket(layout, layout.remote_release, lease)
    return _OnDisk(layout, lease)


class _OnDisk:
    """A release on this machine, of which an output at a URL gets a copy."""

    def __init__(self, layout: Layout, lease: Lease | None) -> None:
        self._layout, self._lease = layout, lease

    def published(self, path: Path) -> Path:
        return path

    def staged(self, path: Path) -> Path:
        return publishing.staged_path(self._layout, path)

    def difference(self) -> str | None:
        remote = self._layout.remote_release
        return RemoteRelease.at(remote).difference(self._layout) if remote else None

    def publish(self, files: Collection[Path], previous: Collection[Path], taken_over: Collection[Path]) -> None:
        layout = self._layout
        if layout.remote_release and self._lease:
            kept = set(map(layout.key, taken_over))
            RemoteRelease.at(layout.remote_release).replace_with(publishing.staging_folder(layout), self._lease, kept)
        publishing.publish(replace(layout), files, previous)
        # Removing the old release's links changes the stamps of files taken over, so it comes before they are noted.
        publishing.clear_staging(layout)


class _InBucket:
    """A release that is written under its final prefix, and has no copy on this machine."""

    def __init__(self, layout: Layout, folder: Remote, lease: Lease | None) -> None:
        self._layout, self._folder, self._lease = layout, folder, lease
        self._prefix = new_prefix(lease) if lease else ""

    @cached_property
    def _present(self) -> RemoteRelease:
        return RemoteRelease.at(self._folder)

    def published(self, path: Path) -> Remote:
        if path == self._layout.manifest:
            return self._folder / MANIFEST
        return self._folder / (self._present.prefix or "builds") / self._layout.key(path)

    def staged(self, path: Path) -> AnyPath:
        if path == self._layout.manifest:
            return publishing.staged_path(self._layout, path)
        return self._folder / self._prefix / self._layout.key(path)

    def difference(self) -> None:
        return None

    def publish(self, files: Collection[Path], previous: Collection[Path], taken_over: Collection[Path]) -> None:
        assert self._lease
        self._present.point_to(self._prefix, publishing.staging_folder(self._layout), self._lease)
        del self._present
