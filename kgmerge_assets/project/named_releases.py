"""Finding the release that a user names, with its manifest."""

from pathlib import Path

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.project.project import FILE_NAME, load_project
from kgmerge_assets.store.history import History
from kgmerge_assets.store.layout import Layout
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease, read_release
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.system.remote import Remote, is_remote, without_credentials


def history_at(text: str | None, root: Path = Path()) -> History:
    """For reading. The text names a project or its output, and none stands for the default project."""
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
    if found := next(filter(None, map(read_release, manifests)), None):
        return found
    if damaged := next((each for each in manifests if each.is_file()), None):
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
    kept = next((each for each in history.all if each.folder == folder), None)
    this = history.current if folder == history.layout.folder else kept
    before = history.before(this) if this else None
    return Path(str(before.folder)) if before else None
