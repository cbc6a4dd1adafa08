"""`release`: the database, the whole-graph files and the manifest, published together."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.table_stages import table_export_needs, table_export_rows, table_exports, table_files
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.declared_inputs import unchecked
from kgmerge_assets.incremental.stage import Needs, Recipe, lineage, whole
from kgmerge_assets.incremental.sweeping import sweep
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.manifest import FileRecord
from kgmerge_assets.model.metadata import (
    Folder,
    Metadata,
    grid,
)
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.publish.artifacts import Artifact, copy_of, graph_artifacts
from kgmerge_assets.publish.describing import all_inputs, manifest_of, shown_settings
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.publish.parquet_tables import has_parquet_tables, table_folder, table_parts
from kgmerge_assets.publish.release_tables import graph_tables
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.qc.release_report import refusal, release_report
from kgmerge_assets.store import publishing
from kgmerge_assets.store.fingerprints import Fingerprint, checksum, digest
from kgmerge_assets.system import records
from kgmerge_assets.system.machine import yield_to_other_threads
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, copy
from kgmerge_assets.write.database import DatabaseState, ReleaseTable, write_database


@dataclass(frozen=True)
class PublishedFile:
    digest: str
    fingerprint: Fingerprint


@dataclass(frozen=True)
class PublishedRelease:
    """`files` is keyed by path from the manifest's folder."""

    files: dict[str, PublishedFile] = field(default_factory=dict)
    tables: dict[str, int] = field(default_factory=dict)
    database: DatabaseState = field(default_factory=DatabaseState)


def _metadata(build: Build, _: str) -> Metadata:
    published, layout = release(build).summary, build.project.layout
    return {
        **{name: published.tables[name] for name in (*KINDS, "dangling_edges") if name in published.tables},
        "folder": Folder(str(layout.remote_release or layout.manifest.parent)),
        "files": grid(["file", "bytes"], ((name, file.fingerprint.size) for name, file in published.files.items())),
    }


@whole(
    PublishedRelease,
    upstream=[table_files, attributions, release_report, exports],
    group="publish",
    enabled=lambda _: True,
    metadata=_metadata,
    tables=graph_tables,
)
def release(build: Build) -> Recipe[PublishedRelease]:
    """The database, the whole-graph files and the manifest, published together."""
    # It may read all stages and settings, since it depends on all: its needs are the digests of what it publishes.
    publication = unchecked(lambda: _prepared(build))
    needs: Needs = {stage: {} for stage in release.inputs}
    needs |= {
        "the exports and the report": {publication.key(each.path): each.digest for each in publication.artifacts},
        "the tables": DatabaseState.of(publication.release_tables),
        "the inputs": publication.inputs,
        "the settings": unchecked(lambda: shown_settings(build)),
    }
    return Recipe(lambda _: unchecked(publication.publish), needs, publication.stale_reason)


def _prepared(build: Build) -> "_Publication":
    if build.project.sources and (error := refusal(build)):
        raise error
    publication = _Publication(build)
    if not build.only_look:
        build.project.layout.blocked_report.unlink(missing_ok=True)
        sweep(build, lineage(release))
    return publication


def _tables(build: Build) -> list[ReleaseTable]:
    """The tables that the project's stages declare."""
    return [table for stage in lineage(release) if stage.enabled(build.project) for table in stage.tables(build)]


class _Publication:
    def __init__(self, build: Build) -> None:
        self.build, self.layout = build, build.project.layout
        self.destination, self.key = build.destination, self.layout.key
        self.has_graph = bool(build.project.sources)
        self.inputs = all_inputs(build)
        self.last = (None if build.force else release.last(build)) or PublishedRelease()
        self.taken_over: set[Path] = set()
        self.tables: dict[str, int] = {}
        self.database: DatabaseState | None = None
        self.release_tables = self.loaded_tables = _tables(build) if self.has_graph else []
        self.artifacts = [*self._database_artifact(), *graph_artifacts(build)] if self.has_graph else []
        self.artifacts += self._table_exports()

    def stale_reason(self, published: PublishedRelease) -> str | None:
        paths = {key: self.destination.published(self.layout.manifest.parent / key) for key in published.files}
        changed = next((key for key, file in published.files.items() if not file.fingerprint.renewed(paths[key])), None)
        return f"{changed} is missing or was changed" if changed else self.destination.difference()

    def publish(self) -> PublishedRelease:
        parts, part_checksums = self._stage_parquet_tables()
        paths = [*(each.path for each in (*self.artifacts, *parts)), self.layout.manifest]
        previous = self._previous_files()
        self._protect_inputs(paths, previous)
        checksums = (
            all_of(self._stage_beside_database, self.artifacts, self.build.engine.cluster_tasks) + part_checksums
        )
        self.artifacts += parts
        outputs = [
            FileRecord(self.key(each.path), sha256, each.rows)
            for each, sha256 in zip(self.artifacts, checksums, strict=True)
        ]
        manifest = self.destination.staged(self.layout.manifest)
        records.save(manifest_of(self.build, self.inputs, outputs, self.tables or self.last.tables), manifest)
        checksums.append(checksum(manifest, "sha256"))
        self.destination.publish(paths, previous, self.taken_over)
        digests = [*(each.digest for each in self.artifacts), ""]
        files = {
            self.key(path): PublishedFile(content, Fingerprint.as_written(self.destination.published(path), sha256))
            for path, content, sha256 in zip(paths, digests, checksums, strict=True)
        }
        return PublishedRelease(files, self.tables or self.last.tables, self.database or self.last.database)

    def _table_exports(self) -> list[Artifact]:
        build = self.build
        contents, rows = table_export_needs(build), table_export_rows(build)
        found = [
            copy_of(build, file, self.layout.exports / name, digest(contents[name]), rows[name])
            for name, file in table_exports(build).items()
        ]
        taken = {table_folder(build, each).name for each in self.release_tables if has_parquet_tables(build)}
        if clash := next((each.path for each in found if each.path.name.lower() in taken), None):
            raise UsageError(f"The table '{clash.stem}' would replace the release's own {self.key(clash)}. Rename it.")
        return found

    def _stage_parquet_tables(self) -> tuple[list[Artifact], list[str]]:
        """The parts with their checksums. The database is then loaded from them."""
        if not has_parquet_tables(self.build):
            return [], []
        by_digest: dict[str, list[Path]] = {}
        for key, file in self.last.files.items():
            by_digest.setdefault(file.digest, []).append(self.layout.manifest.parent / key)

        def published(content: str) -> list[Path]:
            return by_digest[content] if content in by_digest and all(map(self._intact, by_digest[content])) else []

        written = table_parts(self.build, self.release_tables, published)
        parts = [part for table in written for part in table.artifacts]
        self.tables = {each.table.name: each.rows for each in written}
        checksums = all_of(self._stage, parts, self.build.engine.cluster_tasks)
        if self.build.settings.exports.database:
            self.loaded_tables = [each.staged(self.build) for each in written]
        return parts, checksums

    def _previous_files(self) -> frozenset[Path]:
        """The files of the release that is replaced. If its manifest is lost, the cache may still know them."""
        if listed := replace(self.layout).published:
            return listed
        folder, last = self.layout.manifest.parent, release.last(self.build) or PublishedRelease()
        return frozenset(
            (folder / key).resolve() for key, file in last.files.items() if file.fingerprint.renewed(folder / key)
        )

    def _protect_inputs(self, outputs: list[Path], previous: frozenset[Path]) -> None:
        if repeated := [path for path, uses in Counter(outputs).items() if uses > 1]:
            raise UsageError(f"Two outputs would be written to {repeated[0]}. Choose another output or name.")
        # In a release folder, the previous release's files go too.
        doomed = {path.resolve() for path in outputs} | (previous if self.layout.folder else set())
        # An input may be a folder of parts.
        doomed |= {folder for path in doomed for folder in path.parents}
        remote = self.layout.remote_release
        for each in self.inputs:
            is_remote_output = remote and (remote / "builds").holds(each.path)
            if is_remote_output or (self.build.project.root / each.path).resolve() in doomed:
                raise UsageError(
                    f"{each.path} is an input, and publishing would replace it. Choose another output or name."
                )

    def _intact(self, path: Path) -> AnyPath | None:
        """Where the last release has this file, if it is still as it was written."""
        file, published = self.last.files.get(self.key(path)), self.destination.published(path)
        return published if file and file.fingerprint.renewed(published) else None

    def _stage_beside_database(self, artifact: Artifact) -> str:
        """The database takes longest and leaves gaps while it waits for the disk. The other files fill those."""
        if artifact.path != self.layout.database:
            yield_to_other_threads()
        return self._stage(artifact)

    def _stage(self, artifact: Artifact) -> str:
        """Write a file where it waits to be published, or take it over from the last release. Returns its SHA-256."""
        staged = self.destination.staged(artifact.path)
        staged.parent.mkdir(parents=True, exist_ok=True)
        last = self.last.files.get(self.key(artifact.path))
        if not (last and last.digest == artifact.digest and (old := self._intact(artifact.path))):
            return artifact.write(staged)
        self.taken_over.add(artifact.path)
        # A database is copied, since a link would share the lock of whoever has the old one open.
        if isinstance(old, Path) and isinstance(staged, Path) and artifact.path != self.layout.database:
            publishing.link_or_copy(old, staged)
        else:
            copy(old, staged)
        return last.fingerprint.checksum

    def _database_artifact(self) -> list[Artifact]:
        if not self.build.settings.exports.database:
            return []
        tables, rows = self.release_tables, ledger(self.build)

        def write(staged: AnyPath) -> str:
            path = staged if isinstance(staged, Path) else publishing.scratch_folder(self.layout) / staged.name
            old = self._intact(self.layout.database)
            patched = self.last.database.patched(tables) if old else None
            if old and patched:
                copy(old, path)
                # Whoever has it open may have written to it meanwhile.
                if not self._intact(self.layout.database):
                    path.unlink()
                    patched = None
            held = self.last.database if patched else DatabaseState()
            self.tables = write_database(self.build.engine.local, self.loaded_tables, path, held)
            self.database = patched or DatabaseState.of(tables)
            if path != staged:
                copy(path, staged)
            return checksum(path, "sha256")

        size = sum(row.kept for row in rows) + graph_of(self.build).edges.placeholders.rows
        return [Artifact(self.layout.database, digest(DatabaseState.of(tables)), size, write)]
