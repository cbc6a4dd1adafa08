"""A project's output: finding the release that a user names, and refusing to replace what is another's."""

import os
from pathlib import Path
from typing import Any

from kgmerge_assets.model.errors import DataError, KgmergeError, UsageError
from kgmerge_assets.project.project import FILE_NAME, Project, load_project
from kgmerge_assets.store.history import History
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease, read_release
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.system.remote import Remote, is_remote, without_credentials


def history_at(text: str | None, root: Path = Path()) -> History:
    """The history of the project or output that the text names, or of the default project. It is only for reading."""
    if not text:
        return History(load_project().layout)
    path = path_named(text, root)
    if not isinstance(path, Path):
        return History(Layout.of_url(path.parent if path.name == "release" else path))
    if path.is_file() and not _is_project(path):
        raise UsageError(f"{text} has no history. Name a project, or the folder that holds its `release/`.")
    if path.name == "release" and not _is_project(path):
        path = path.parent
    is_output = not _is_project(path) and any((path / name).is_dir() for name in ("release", "releases"))
    return History(Layout.of_project(path, "") if is_output else load_project(path).layout)


def has_version(text: str, root: Path = Path()) -> bool:
    """Whether this is PROJECT@VERSION. A file or folder whose own name has an `@` comes first."""
    if "@" not in text.rpartition("/")[2]:
        return False
    path = path_named(text, root)
    return not path.exists() if isinstance(path, Path) else not path.name.endswith(".duckdb")


def history_and_release(text: str | None, root: Path = Path()) -> tuple[History, StoredRelease]:
    """PROJECT@VERSION, or a project's current release."""
    if text and has_version(text, root):
        project, _, version = text.rpartition("@")
        return (history := history_at(project, root)), history.version(version)
    if not (current := (history := history_at(text, root)).current):
        if history.store.kept or history.store.manifest.is_file():
            raise DataError(f"{history.store.manifest} is missing or was changed. Build again, or roll back.")
        raise UsageError(f"There is no release at {history.store.manifest.parent} yet. Run `kgmerge build` first.")
    return history, current


def named_release(text: str | None, root: Path = Path()) -> StoredRelease:
    """A project, PROJECT@VERSION, an output, a release folder, a manifest or a database, as a path or a URL."""
    if text and has_version(text, root):
        return history_and_release(text, root)[1]
    path = path_named(text, root) if text else None
    if path is None or (isinstance(path, Path) and _is_project(path)):
        history, current = history_and_release(text, root)
        return history.store.live or current
    stem = path.name.rpartition(".")[0]
    beside = [path] if path.name.endswith(".json") else [path.parent / f"{stem}.{MANIFEST}", path.parent / MANIFEST]
    manifests = beside if path.is_file() else [path / MANIFEST, path / "release" / MANIFEST]
    if release := next(filter(None, map(read_release, manifests)), None):
        return release
    if damaged := next((manifest for manifest in manifests if manifest.is_file()), None):
        raise DataError(f"{damaged} was changed, or is not kgmerge's.")
    raise UsageError(f"{text} holds no release with a manifest. Name a project, PROJECT@VERSION or a release folder.")


def _is_project(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml") or (path / FILE_NAME).is_file()


def path_named(text: str, root: Path = Path()) -> AnyPath:
    if not is_remote(text):
        return root / Path(text).expanduser()
    try:
        return Remote(without_credentials(text).rstrip("/"))
    except ValueError as error:
        raise UsageError(f"The release cannot be read: {error}") from None


def release_before(path: Path) -> Path | None:
    """The folder of the kept release before the one in this database or release folder."""
    folder = (path if path.is_dir() else path.parent).absolute()
    history = History(Layout.of_project(folder.parents[1] if folder.parent.name == "releases" else folder.parent, ""))
    kept = next((release for release in history.all if release.folder == folder), None)
    this = history.current if folder == history.layout.folder else kept
    before = history.before(this) if this else None
    return Path(str(before.folder)) if before else None


def project_file_of(project: Project) -> str | None:
    """The project file's path from the output, which holds when both are moved. For a bucket, the file's name."""
    return Path(os.path.relpath(project.file.resolve(), _base(project))).as_posix() if project.file else None


def require_own_output(project: Project, history: History, *, force: bool) -> None:
    """A project must replace no other project's release, and no other tool's manifest."""
    store = history.store
    if not store.live:
        _require_no_foreign_manifest(history)
    owner = store.live or next(iter(store.kept), None)
    if not (owner and project.file):
        return
    name, recorded = owner.manifest.name, owner.manifest.project_file
    is_renamed, is_same_file = name != project.settings.name, recorded == project_file_of(project)
    other = Path(os.path.normpath(_base(project) / recorded)) if recorded and not is_same_file else None
    if other and other.is_file() and _shares_output(other, project) and (is_renamed or not force):
        handover = "" if is_renamed else " If the two are copies of one project, build with --force."
        raise UsageError(
            f"{store.manifest.parent} holds the release of another project, {other}. "
            f"Give each project its own `output`.{handover}"
        )
    # Any machine may publish to a bucket, so there the file's name proves nothing.
    if is_renamed and not force and (project.layout.remote_output or not is_same_file):
        raise UsageError(
            f"{store.manifest.parent} holds the release of another project, named '{name}'. Give each project its own "
            "`output`. If this project was renamed, build with --force."
        )


def _require_no_foreign_manifest(history: History) -> None:
    """A manifest that cannot be read is a damaged one of ours only if kgmerge has published here."""
    store = history.store
    if not store.manifest.is_file():
        return
    content = records.load(Any, store.manifest)
    claims_to_be_ours = isinstance(content, dict) and "kgmerge_version" in content
    if not claims_to_be_ours and (content or not store.has_published()):
        raise UsageError(
            f"{store.manifest} was not written by kgmerge, and publishing would replace it. "
            "Move it away, or choose another output."
        )


def _base(project: Project) -> Path:
    return (project.root if project.layout.remote_output else project.layout.cache.parent).resolve()


def _shares_output(other: Path, project: Project) -> bool:
    try:
        theirs, ours = load_project(other).layout, project.layout
    except KgmergeError:
        return True
    if theirs.remote_output or ours.remote_output:
        return str(theirs.remote_release) == str(ours.remote_release)
    return theirs.manifest.resolve() == ours.manifest.resolve()
