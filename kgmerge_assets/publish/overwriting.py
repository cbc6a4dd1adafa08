"""Refusing to publish where that would destroy an input, or a file that is not kgmerge's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb

from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inspection.opening import attached
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.manifest import FileRecord
from kgmerge_assets.store.stored_release import path_in
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.system.remote import is_remote


def require_harmless(build: Build, names: Sequence[str], inputs: Iterable[FileRecord]) -> None:
    """Raise if publishing files with these names would replace an input, or a file that is not kgmerge's."""
    layout, history = build.project.layout, build.history
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise UsageError(f"Two outputs would be written to {repeated[0]}. Choose another output or name.")
    # In a release folder, the files of the release that is replaced go too.
    replaced = [*names, *(history.disk.live.checksums if history.disk.live and layout.folder else ())]
    overwritten = {path_in(layout.manifest.parent, name).resolve() for name in replaced}
    # An input may be a folder of parts.
    overwritten |= {folder for path in overwritten for folder in path.parents}
    builds = layout.remote_release and layout.remote_release / "builds"
    for path in (record.path for record in inputs):
        if (builds and _holds(build, builds, path)) or (build.project.root / path).resolve() in overwritten:
            raise UsageError(f"{path} is an input, and publishing would replace it. Choose another output or name.")
    if build.force or history.store is not history.disk:
        return
    if foreign := history.disk.foreign(names):
        raise UsageError(
            f"{foreign[0]} is in no release that kgmerge knows, and publishing would replace it. "
            "Move it away, or build with --force."
        )
    if not layout.folder and _holds_something_else(build, layout.database):
        raise UsageError(f"{layout.database} exists, and holds no graph. Choose another output, or pass --force.")


def versions_in_use(build: Build, inputs: Sequence[FileRecord]) -> set[str]:
    """The kept releases that the project reads."""
    kept = build.history.store.kept
    return {stored.version for stored in kept if any(_holds(build, stored.folder, file.path) for file in inputs)}


def _holds(build: Build, folder: AnyPath, label: str) -> bool:
    if isinstance(folder, Path):
        return not is_remote(label) and (build.project.root / label).resolve().is_relative_to(folder.resolve())
    return f"{label}/".startswith(f"{folder}/")


def _holds_something_else(build: Build, database: Path) -> bool:
    if not database.is_file() or not database.stat().st_size:
        return False
    live, name = build.history.disk.live, build.project.layout.key(database)
    sha256 = live.checksums.get(name) if live else None
    if sha256 and build.history.disk.stamps.holds(database, sha256):
        return False
    try:
        with attached(build.engine.local, database):
            return False
    except DataError:
        return True
    except duckdb.Error:
        # It is damaged, open for writing, or no database. Only the manifest can tell whose it is.
        return sha256 is None
