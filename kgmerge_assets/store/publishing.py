"""Putting finished files in their places, so that a reader or a crash never meets half a release."""

import ctypes
import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from kgmerge_assets.store.layout import Layout, mark
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath, remove


def staging_folder(layout: Layout) -> Path:
    return layout.cache / "staging"


def staged_path(layout: Layout, final: Path) -> Path:
    """Where a file of the release is written before it is published."""
    below = final.relative_to(layout.exports) if final.is_relative_to(layout.exports) else Path("beside", final.name)
    return staging_folder(layout) / below


def recover(layout: Layout) -> None:
    """Clear what a killed build left. Where folders cannot be exchanged, that may be the release, set aside."""
    aside = _aside(layout)
    if layout.folder and aside.is_dir() and not layout.folder.exists():
        aside.rename(layout.folder)
    clear_staging(layout)
    remove(scratch_folder(layout))


def clear_staging(layout: Layout) -> None:
    """After publishing, the staging folder holds the release that was replaced."""
    for leftover in (_aside(layout), staging_folder(layout)):
        remove(leftover)


def scratch_folder(layout: Layout) -> Path:
    """For files that last no longer than one build."""
    return layout.cache / "scratch"


def shared_scratch(layout: Layout) -> AnyPath:
    """The same, where the engine can reach it."""
    return layout.cluster_cache / "scratch" if layout.cluster_cache else scratch_folder(layout)


def publish(layout: Layout, files: Collection[Path], previous: Collection[Path]) -> None:
    """Publish the staged files. `previous` names the files of the release that they replace."""
    # Left by someone who had the old database open for writing, it would be replayed into the new one.
    log = layout.database.with_name(f"{layout.database.name}.wal")
    if layout.folder:
        _carry_over(layout, layout.folder, {*previous, log.resolve()})
        _swap(staging_folder(layout), layout.folder.resolve(), _aside(layout))
    else:
        last = {layout.manifest: 1, layout.database: 2}
        ready = {
            final: _bring_beside(staged_path(layout, final), final)
            for final in sorted(files, key=lambda each: last.get(each, 0))
        }
        written = layout.written | {final.resolve(): mark(staged) for final, staged in ready.items()}
        home = layout.database.parent.resolve()
        records.save({os.path.relpath(path, home): was for path, was in written.items()}, layout.history)
        log.unlink(missing_ok=True)
        for final, staged in ready.items():
            staged.replace(final)


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def _aside(layout: Layout) -> Path:
    return layout.cache / "replaced"


def _carry_over(layout: Layout, folder: Path, ours: Collection[Path]) -> None:
    """Files that someone else put in the release folder stay there."""
    for path in sorted(folder.rglob("*")) if folder.is_dir() else []:
        staged = staged_path(layout, path)
        is_theirs = path.is_symlink() or (path.is_file() and path.resolve() not in ours)
        if is_theirs and not staged.exists():
            link_or_copy(path, staged)
        elif path.is_dir() and not staged.exists() and not any(path.iterdir()):
            staged.mkdir(parents=True)


def _swap(new: Path, current: Path, aside: Path) -> None:
    if not current.exists():
        new.rename(current)
    elif not _exchange(new, current):
        current.rename(aside)
        new.rename(current)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system and the file system can."""
    if sys.platform not in ("linux", "darwin"):
        return False
    library, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    exchange, here = 2, -100
    if hasattr(library, "renameat2"):
        return bool(library.renameat2(here, paths[0], here, paths[1], exchange) == 0)
    return hasattr(library, "renamex_np") and bool(library.renamex_np(*paths, exchange) == 0)


def _bring_beside(staged: Path, final: Path) -> Path:
    """A file on the file system of its final place, so that only renames are left, and none can run out of room."""
    final.parent.mkdir(parents=True, exist_ok=True)
    if staged.stat().st_dev == final.parent.stat().st_dev:
        return staged
    beside = final.with_name(f".{final.name}.unfinished")
    shutil.copyfile(staged, beside)
    return beside
