"""Listing a project's releases, and going back to one. The command line and Dagster share these."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kgmerge_assets.graph.attributions import attribution_metadata
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.metadata import Folder, Metadata, grid
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.project.ownership import require_own_output
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.withdrawn_graphs import WithdrawnGraphs
from kgmerge_assets.qc.report_link import report_link
from kgmerge_assets.store.history import History, open_history
from kgmerge_assets.store.stored_release import StoredRelease
from kgmerge_assets.system import records


@dataclass(frozen=True)
class ListedRelease:
    """A project of tables alone has no nodes, edges or verdict."""

    version: str
    created: str
    nodes: int | None
    edges: int | None
    verdict: str | None
    current: bool


def list_releases(history: History) -> list[ListedRelease]:
    """Newest first."""
    current = history.current

    def listed(release: StoredRelease) -> ListedRelease:
        manifest = release.manifest
        counts = manifest.tables.get("nodes"), manifest.tables.get("edges")
        return ListedRelease(release.version, manifest.created, *counts, _verdict(release), release == current)

    return list(map(listed, history.listed))


def _verdict(release: StoredRelease) -> str | None:
    verdict: str | None = (records.load(dict[str, Any], release.path("qc_report.json")) or {}).get("verdict")
    return verdict


def current_metadata(history: History) -> Metadata:
    """What the UI shows of the current release and of those that are kept."""
    if not (current := history.current):
        return {}

    def row(listed: ListedRelease) -> list[object]:
        state = "current" if listed.current else "withdrawn" if history.is_withdrawn(listed.version) else ""
        return [listed.version, state, listed.created, listed.nodes, listed.edges, listed.verdict]

    layout, tables, readable = history.layout, current.manifest.tables, history.readable or current
    report = readable.path(name := layout.key(layout.report))
    return {
        "version": current.version,
        "created": current.manifest.created,
        **(report_link(layout, report) if name in readable.checksums and report.is_file() else {}),
        **{kind: tables[kind] for kind in KINDS if kind in tables},
        "releases": grid(["version", "state", "created", *KINDS, "verdict"], map(row, list_releases(history))),
        **attribution_metadata(current.manifest),
        "folder": Folder(str(layout.remote_release or layout.manifest.parent)),
        "files": grid(["file", "bytes"], current.sizes().items()),
    }


def roll_back(project: Project, version: str, on_wait: Callable[[], None] = lambda: None) -> str:
    """Make a kept release current, once any running build has finished. Returns what to tell the user."""
    with open_history(project.layout, on_wait) as history:
        require_own_output(project, history, force=False)
        withdrawn = history.roll_back(version)
        # The rollback has taken effect. If this fails, the next build does it before it publishes anything.
        with suppress(OSError, DataError):
            WithdrawnGraphs(history).update()
    said = [f"Version {version} is the current release.", *(f"Version {name} is withdrawn." for name in withdrawn)]
    if withdrawn:
        said.append("A withdrawn graph is not published again until its rows change, or with --force.")
    return " ".join(said)
