"""Listing a project's releases, going back to one, and recognising a withdrawn release when it is built again.

A release has three digests: of its graph's rows, of its other outputs, and of its settings. A withdrawal keeps them up
to the first that differs from the release that was rolled back to, and matches any release that agrees on those.

They are stored for good, so a change to how they are computed needs a migration. For that reason they are made from the
published tables with MD5, and owe nothing to the cache's digests or to DuckDB's own hash.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import duckdb
import pyarrow as pa
from pydantic import ValidationError

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.graph.attributions import attribution_metadata
from kgmerge_assets.inspection.opening import (
    TABLES_FOLDER,
    ReleaseTables,
    attached_despite_writers,
    parquet_tables,
    reading_engine,
    unreadable,
)
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.metadata import Folder, Metadata, grid
from kgmerge_assets.model.schema import KINDS, is_bookkeeping
from kgmerge_assets.model.sql import Relation
from kgmerge_assets.project.outputs import require_own_output
from kgmerge_assets.project.project import Project
from kgmerge_assets.qc.report import report_link
from kgmerge_assets.settings.project_settings import Settings
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.history import History, Withdrawal, graph_size, open_history
from kgmerge_assets.store.stored_release import MANIFEST, StoredRelease
from kgmerge_assets.system import records
from kgmerge_assets.system.paths import on_disk

# Changing one of these is no reason to undo a rollback.
_OPERATING_SETTINGS = ("output", "schedule", "watch", "gates")
# These say where a row that is not in the graph was read.
_POSITIONS = ("file", "line")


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


class WithdrawnGraphs:
    """Compares releases with the withdrawn ones. The caller must hold the history's lock."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._known: dict[tuple[str, int], str] = {}

    def describing(self, release: StoredRelease) -> list[Withdrawal]:
        """The withdrawals that a staged or kept release would undo."""
        return [
            withdrawal
            for withdrawal in self._history.withdrawn
            if withdrawal.digests
            and withdrawal.size == graph_size(release.manifest)
            and all(self._digest(release, level) == value for level, value in enumerate(withdrawal.digests))
        ]

    def update(self) -> None:
        """Read the newly withdrawn releases, and end the withdrawal of what the user has made current again."""
        history, current = self._history, self._history.last_current
        history.note(withdrawn=[self._with_digests(withdrawal) for withdrawal in history.withdrawn])
        if current and history.withdrawn and history.rollbacks.checked != current.version and history.is_whole(current):
            undone = self.describing(current)
            undone += [withdrawal for withdrawal in history.withdrawn if withdrawal.has_digests_of(current.manifest)]
            remaining = [withdrawal for withdrawal in history.withdrawn if withdrawal not in undone]
            history.note(withdrawn=remaining, checked=current.version)

    def _with_digests(self, withdrawal: Withdrawal) -> Withdrawal:
        if withdrawal.digests is not None:
            return withdrawal
        kept = {release.version: release for release in self._history.all}
        release, target = kept.get(withdrawal.version), kept.get(withdrawal.rolled_back_to)
        try:
            digests = self._distinguishing(release, target) if release else None
        except DataError:
            # A store that is out of reach is tried again later. Lost files will not come back.
            if all(self._history.is_whole(stored) for stored in (release, target) if stored):
                raise
            digests = None
        if digests is None:
            return replace(withdrawal, digests=[])
        return replace(withdrawal, digests=digests, graph_digest=withdrawal.graph_digest if len(digests) == 1 else "")

    def _distinguishing(self, release: StoredRelease, target: StoredRelease | None) -> list[str]:
        """The release's digests up to the first that differs from the target's, or none if all are equal."""
        digests = []
        for level in range(len(_LEVELS)):
            digests.append(self._digest(release, level))
            if not target or graph_size(target.manifest) != graph_size(release.manifest):
                return digests
            if digests[-1] != self._digest(target, level):
                return digests
        return []

    def _digest(self, release: StoredRelease, level: int) -> str:
        if (key := (digest([release.checksums, release.manifest.settings]), level)) not in self._known:
            try:
                self._known[key] = digest(_LEVELS[level](release))
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                raise unreadable(release.folder, error) from error
        return self._known[key]


def _graph_rows(release: StoredRelease) -> list[str]:
    if not release.manifest.graph_digest:
        return []
    with _tables(release) as published:
        return [_rows(published.engine, published.tables[kind].relation) for kind in KINDS]


def _other_outputs(release: StoredRelease) -> list[object]:
    """All that a release holds beside its graph. Of an export of the graph, only the name is compared."""
    manifest = release.manifest
    tables = _other_tables(release) if manifest.graph_digest else {}
    outputs: list[object] = [manifest.license, manifest.description, manifest.url, tables]
    for name, sha256 in sorted(release.checksums.items()):
        path = PurePosixPath(name)
        if path.match(f"editions/*/{MANIFEST}") and (edition := release.part(str(path.parent))):
            outputs += [name, _graph_rows(edition), _other_outputs(edition)]
        elif str(path.parent) == TABLES_FOLDER and path.suffix == ".parquet":
            with reading_engine() as engine, on_disk(release.path(name)) as file:
                outputs += [name, _rows(engine, engine.scan([file]))]
        elif str(path.parent) == TABLES_FOLDER:
            outputs += [name, sha256]
        elif path.parent.suffix != ".parquet":
            outputs.append(name)
    return outputs


def _other_tables(release: StoredRelease) -> dict[str, str]:
    """Empty ones are left out, since a later kgmerge may add some."""
    with _tables(release) as published:
        names = sorted(published.tables.keys() - {*KINDS, "release_info"})
        return {
            name: _rows(published.engine, published.tables[name].relation, _POSITIONS)
            for name in filter(published.count, names)
        }


def _settings(release: StoredRelease) -> dict[str, object]:
    return {key: value for key, value in release.manifest.settings.items() if key not in _OPERATING_SETTINGS}


_LEVELS = (_graph_rows, _other_outputs, _settings)


@contextmanager
def _tables(release: StoredRelease) -> Iterator[ReleaseTables]:
    with ExitStack() as stack:
        engine = stack.enter_context(reading_engine())
        path = stack.enter_context(on_disk(release.path(release.database or TABLES_FOLDER)))
        yield attached_despite_writers(engine, path, stack) if release.database else parquet_tables(engine, path.parent)


def _rows(engine: Engine, relation: Relation, ignored: tuple[str, ...] = ()) -> str:
    """A digest that ignores the order of rows and columns, empty columns, and where each row was read."""
    values = ["''"]
    for name, kind, *_ in sorted(engine.rows(f"describe select * from {relation}")):
        if not is_bookkeeping(name) and name not in ("file_source", *ignored):
            # A merged list has its items in the order of the input's lines.
            value = f"list_sort({sql.name(name)})" if kind in ("VARCHAR[]", "JSON[]") else sql.name(name)
            # Parquet tables hold JSON as text.
            value = f"cast({value} as text[])" if kind == "JSON[]" else value
            values.append(f"{sql.text(name)} || chr(1) || cast({value} as text) || chr(2)")
    [(total,)] = engine.rows(f"select sum(md5_number_lower(concat({', '.join(values)}))) from {relation}")
    return str(total)


def withdrawn_with_same_inputs(history: History, draft: Manifest) -> str | None:
    """The version of a withdrawn release that was made from this build's files and settings, unlike the current one.

    An upgraded kgmerge may make other rows of the same bad files, and that is no reason to publish them.
    """
    if not history.withdrawn or not (origin := _origin(draft)):
        return None
    if history.last_current and _origin(history.last_current.manifest) == origin:
        return None
    withdrawn = (release for release in history.all if history.is_withdrawn(release.version))
    return next((release.version for release in withdrawn if _origin(release.manifest) == origin), None)


def _origin(manifest: Manifest) -> object:
    """A release's input files, and its settings with today's defaults. None if code or a service has a say too."""
    try:
        settings = Settings.model_validate(manifest.settings)
    except ValidationError:
        return None
    has_code = any(source.transformer for source in settings.sources.values())
    if has_code or any(entry.normalizer for entry in settings.all_mappings):
        return None
    files = {(PurePosixPath(record.path).name, record.sha256) for record in manifest.inputs}
    return files, settings.model_dump(mode="json", exclude=set(_OPERATING_SETTINGS))
