"""Releases on a disk, where a rename takes one step and a hard link costs nothing."""

import os
import shutil
import stat
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.store.fingerprints import checksum
from kgmerge_assets.store.layout import Layout, mark
from kgmerge_assets.store.stored_release import MANIFEST, ReleaseStore, StoredRelease, path_in
from kgmerge_assets.system import durable, records
from kgmerge_assets.system.paths import AnyPath, children, copy, remove

# Windows can neither flush nor delete a read-only file.
_WRITING = 0 if os.name == "nt" else stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class FolderStore(ReleaseStore):
    """`release/` is exchanged as a whole. Its exports are read-only, and hard links to those of dated releases.

    It shares no database with any kept release, and no file at all with a named one.
    """

    staging: Path
    manifest: Path

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.manifest, archive := layout.archive, layout.cache)
        self._layout, self._archive, self._folder = layout, archive, layout.manifest.parent.resolve()
        if layout.folder and layout.folder.is_symlink() and self._is_kept(self._folder):
            # The link itself is then replaced, and not the release that it leads to.
            self._folder = layout.folder.parent.resolve() / layout.folder.name
        # Either folder may be a symbolic link to another disk.
        current, any_kept = self._folder if layout.folder else layout.database, (archive or layout.cache) / "version"
        self.staging = _renamable_to(current, layout.cache / "staging")
        self._aside = _renamable_to(current, layout.cache / "replaced")
        self._keeping = _renamable_to(any_kept, layout.cache / "keeping")
        self._removing = _renamable_to(any_kept, layout.cache / "removing")

    @property
    def unfinished(self) -> list[Path]:
        """The folders in which files are written."""
        return [self.staging, self._keeping]

    def is_held_by_duckdb(self, path: Path) -> bool:
        """Whether this may be a database that is being written, or its log."""
        return not path.is_relative_to(self._keeping) and any(map(self._is_database, (path, path.with_suffix(""))))

    def put(self, source: AnyPath, target: AnyPath, sha256: str, *, may_link: bool = True) -> None:
        assert isinstance(target, Path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(source, Path):
            copy(source, target)
            # A damaged download is left out, which makes the next look at the release find the damage.
            if checksum(target, "sha256") != sha256:
                return target.unlink()
        elif not may_link or self._is_database(source) or _inode(source) in self._named_files:
            # A link would let a writer change both, and would share the lock of whoever has one of them open.
            durable.clone(source, target)
            if not self._is_database(source):
                shutil.copymode(source, target)
            if not self.stamps.holds(source, sha256):
                raise DataError(f"{source} changed while it was copied. Close it in other programs, and try again.")
        else:
            durable.link_or_copy(source, target)
        self.stamps.vouch(target, sha256)

    def look_again(self) -> None:
        super().look_again()
        vars(self).pop("_named_files", None)

    def exposed(self) -> list[str]:
        """The files in `release/` that are a named version's too. If it is a link to a kept release, all are."""
        if not (live := self.live):
            return []
        is_link = self._folder.is_symlink()
        return [name for name in live.checksums if is_link or _inode(live.path(name)) in self._named_files]

    def checksum_of_new(self, database: Path) -> str:
        """The SHA-256 of a staged database. The copy that `keep` will need is made meanwhile."""
        if not self._archive:
            return checksum(database, "sha256")
        second = self._keeping / database.relative_to(self.staging)
        second.parent.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(1) as helper:
            copying = helper.submit(durable.clone, database, second)
            sha256 = checksum(database, "sha256")
        copying.result()
        return sha256

    def keep(self, release: StoredRelease) -> None:
        if not self._archive:
            return
        is_named = release.manifest.named
        named = [kept for kept in self.kept if kept.manifest.named and is_named]
        for name, sha256 in release.checksums.items():
            # A dated release gets its exports from the staged ones, which are links already where they may be.
            sharing = self.kept if self._is_database(target := self._keeping / name) else named
            if target.exists():
                self.stamps.vouch(target, sha256)
            elif isinstance(same := self.find(name, sha256, sharing), Path):
                durable.link_or_copy(same, target)
                self.stamps.vouch(target, sha256)
            else:
                self.put(release.path(name), target, sha256, may_link=not is_named)
        self._finish(release, self._keeping)
        self._archive.mkdir(exist_ok=True)
        durable.flush(self._archive.parent)
        durable.rename(self._keeping, self._archive / release.version)
        self.look_again()

    def switch(self, staged: StoredRelease) -> None:
        self._keep_added_files(staged)
        self._finish(staged, self.staging)
        if self._folder.exists() and not durable.exchange(self.staging, self._folder):
            self._folder.rename(self._aside)
        if not self._folder.exists():
            if self._folder.is_symlink():
                self._folder.unlink()
            self.staging.rename(self._folder)
        durable.flush(self._folder.parent)
        self.look_again()

    def remove(self, kept: StoredRelease) -> None:
        assert isinstance(kept.folder, Path)
        kept.folder.rename(self._removing)
        durable.flush(kept.folder.parent)
        self.look_again()
        remove(self._removing)

    def recover(self) -> None:
        # Where folders cannot be exchanged, a build may have been killed between the two renames.
        if self._aside.is_dir() and not self._folder.exists():
            self._aside.rename(self._folder)
            self.look_again()
        for leftover in (self._aside, self._removing, *self.unfinished):
            remove(leftover)

    def protect(self) -> None:
        """Make exports read-only, and take from kept releases the permissions that the current one gives no others."""
        for name in _with_folders([*self.live.checksums, MANIFEST]) if self.live and self._archive else ():
            with suppress(FileNotFoundError, PermissionError):
                current = self._folder / name
                denied = ~current.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) | self._withheld_permissions(current)
                for path in (current, *(Path(str(kept.path(name))) for kept in self.kept)):
                    if path.exists() and (mode := stat.S_IMODE(path.stat().st_mode)) & denied:
                        path.chmod(mode & ~denied)

    def foreign(self, names: Iterable[str]) -> list[Path]:
        """The files in `release/` with these names that kgmerge did not put there."""
        ours = self._our_names()
        return [path for name in names if name not in ours and (path := self._folder / name).exists()]

    def _is_database(self, path: Path) -> bool:
        return path.suffix == ".duckdb" or path.name == self._layout.database.name

    def _is_kept(self, folder: Path) -> bool:
        """Whether a folder is in this history or another project's."""
        kept = children(self._archive) if self._archive else []
        in_archive = self._archive and folder.is_relative_to(self._archive.resolve())
        # A kept release may have been moved to another disk, and linked to.
        is_moved = any(isinstance(path, Path) and path.is_symlink() and path.readlink() == folder for path in kept)
        is_of_another_project = folder.parent.name == "releases" and (folder / MANIFEST).is_file()
        return bool(in_archive or is_moved or is_of_another_project)

    @cached_property
    def _named_files(self) -> set[tuple[int, int]]:
        named = (kept for kept in self.kept if kept.manifest.named)
        return {inode for kept in named for name in kept.checksums if (inode := _inode(kept.path(name)))}

    def _withheld_permissions(self, path: Path) -> int:
        is_export = path.is_file() and path.name != MANIFEST and not self._is_database(path)
        return _WRITING if is_export else 0

    def _put_back(self, source: AnyPath, kept: StoredRelease, name: str) -> None:
        target = Path(str(kept.path(name)))
        self.put(source, self._removing, kept.checksums[name], may_link=not kept.manifest.named)
        durable.flush(self._removing)
        target.parent.mkdir(parents=True, exist_ok=True)
        durable.rename(self._removing, target)
        vars(self).pop("_named_files", None)

    def _our_names(self) -> set[str]:
        """If the manifest is lost, the history still tells which names are kgmerge's."""
        return {name for release in ([self.live] if self.live else self.kept) for name in release.checksums} | {
            MANIFEST
        }

    def _keep_added_files(self, staged: StoredRelease) -> None:
        """Files that someone else put in the release folder stay there."""
        releases = [staged.at(self._folder), *([self.live.at(self._folder)] if self.live else [])]
        dropped = {self._folder / name for name in self._our_names()}
        dropped.update(log for release in releases for log in release.write_ahead_logs())
        for path in sorted(set(self._folder.rglob("*")) - dropped):
            if (target := self.staging / path.relative_to(self._folder)).exists():
                continue
            if path.is_symlink() or not path.is_dir():
                durable.link_or_copy(path, target)
            elif not any(gone.is_relative_to(path) for gone in dropped):
                target.mkdir(parents=True)
                _copy_permissions(path, target)

    def _finish(self, release: StoredRelease, folder: Path) -> None:
        """Add the manifest, give all the permissions of the current release, and flush it to the disk."""
        records.save(release.fields, folder / MANIFEST)
        names = [name for name in (*release.checksums, MANIFEST) if (folder / name).exists()]
        for name in _with_folders(names):
            _copy_permissions(self._folder / name, folder / name, self._withheld_permissions(folder / name))
        durable.flush_all((folder / name for name in names), folder)


class ScatteredStore(FolderStore):
    """The files of `kgmerge merge` lie among the user's own, so they are renamed one by one, and have no history."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._top = layout.cache / "staging"
        # Names may lead out of the manifest's folder, so they are staged as deep below the top as that folder lies.
        self.staging = self._top.joinpath(*layout.manifest.parent.parts[1:])

    @property
    def unfinished(self) -> list[Path]:
        return [self._top]

    def foreign(self, names: Iterable[str]) -> list[Path]:
        """The user has chosen these paths."""
        return []

    def switch(self, staged: StoredRelease) -> None:
        layout, published = self._layout, staged.at(self.manifest.parent)
        manifest, database = self.manifest.name, layout.key(layout.database)
        records.save(staged.fields, staged.path(manifest))
        moves = {}
        for name in (*(staged.checksums.keys() - {database}), manifest, database):
            final = path_in(self.manifest.parent, name)
            moves[final] = _ready_to_replace(final, path_in(self.staging, name))
        layout.note_written({final: mark(ready) for final, ready in moves.items()})
        for log in published.write_ahead_logs():
            log.unlink()
        for final, ready in moves.items():
            durable.rename(ready, final)
        self.look_again()


def _ready_to_replace(final: Path, staged: Path) -> Path:
    """A flushed file on the file system of its final path. Only a rename is then left, which needs no free space."""
    if final.is_dir():
        raise UsageError(f"{final} is a folder, so nothing was published. Choose another output or name.")
    final.parent.mkdir(parents=True, exist_ok=True)
    if (ready := _renamable_to(final, staged)) != staged:
        durable.clone(staged, ready)
    _copy_permissions(final, ready)
    durable.flush(ready)
    return ready


def _renamable_to(final: Path, preferred: Path) -> Path:
    """The preferred path, or a hidden one beside the final path if that is on another file system."""

    def device(path: Path) -> int:
        return next(folder for folder in path.absolute().parents if folder.exists()).stat().st_dev

    return preferred if device(preferred) == device(final) else final.with_name(f".kgmerge-{preferred.name}")


def _with_folders(names: Iterable[str]) -> set[str]:
    return {str(path) for name in names for path in (name, *PurePosixPath(name).parents)}


def _inode(path: AnyPath) -> tuple[int, int] | None:
    if not (isinstance(path, Path) and path.is_file()):
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def _copy_permissions(old: Path, new: Path, withheld: int = 0) -> None:
    if not new.exists():
        return
    wanted, present = (old if old.exists() else new).stat(), new.stat()
    # Only a file's owner may do this. What belongs to someone else is a link, and has its permissions already.
    with suppress(PermissionError):
        if wanted.st_gid != present.st_gid:
            os.chown(new, -1, wanted.st_gid)
    with suppress(PermissionError):
        # A folder that its owner may not write could be neither renamed nor removed.
        mode = stat.S_IMODE(wanted.st_mode) & ~withheld | stat.S_IRWXU * new.is_dir()
        if mode != stat.S_IMODE(present.st_mode):
            new.chmod(mode)
