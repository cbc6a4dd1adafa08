"""Whose an output is. A project must replace no other project's release, and no other tool's manifest."""

import os
from pathlib import Path
from typing import Any

from kgmerge_assets.model.errors import KgmergeError, UsageError
from kgmerge_assets.project.project import Project, load_project
from kgmerge_assets.store.history import History
from kgmerge_assets.system import records


def project_file_of(project: Project) -> str | None:
    """Its path from the output, which stays the same when the two are moved together. For a bucket, its name."""
    return Path(os.path.relpath(project.file.resolve(), _base(project))).as_posix() if project.file else None


def require_own_output(project: Project, history: History, *, force: bool) -> None:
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
