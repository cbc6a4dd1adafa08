"""Staging one graph's files: the database, the exports, the report and the manifest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

from kgmerge_assets import biolink
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.closure.closure_inputs import hierarchy
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.graph.table_stages import table_export_needs, table_export_rows, table_exports, table_inputs
from kgmerge_assets.graph.transforming import transformer_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Stage
from kgmerge_assets.inputs.commands import inputs_of_command
from kgmerge_assets.inputs.input_files import Input, fingerprinted, full_label
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.ledger import with_others_summed
from kgmerge_assets.model.manifest import FORMAT_VERSION, FileRecord, Manifest
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.model.secrets import scrubbed
from kgmerge_assets.model.version import __version__
from kgmerge_assets.publish.artifacts import (
    derived_artifacts,
    export_name,
    graph_artifacts,
    has_parquet_tables,
    stamped_artifacts,
    table_parts,
)
from kgmerge_assets.publish.derived import derived
from kgmerge_assets.publish.editions import edition_builds
from kgmerge_assets.publish.exports import exports, format_needs
from kgmerge_assets.publish.release_tables import as_published
from kgmerge_assets.qc.comparison import baseline_digest
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.read.files.block import InputFile
from kgmerge_assets.settings.source_settings import SourceSettings
from kgmerge_assets.store.fingerprints import checksum, code_version, digest
from kgmerge_assets.store.stored_release import path_in
from kgmerge_assets.system import durable, records
from kgmerge_assets.system.parallel import all_of
from kgmerge_assets.system.paths import AnyPath, copy
from kgmerge_assets.write import tsv
from kgmerge_assets.write.assembly import WrittenInPlace, write_file
from kgmerge_assets.write.database import DatabaseState, write_database
from kgmerge_assets.write.export_format import ReleaseFile

# A query, a condition or a list of terms can spell out the very rows that an edition leaves out. So its manifest shows
# only the settings that are choices, or that are written for readers.
_SHOWN_IN_EDITIONS: dict[str, Any] = {
    **dict.fromkeys(("format_version", "name", "description", "license", "url", "match_predicates"), True),
    **dict.fromkeys(("dangling", "singletons", "edge_ids"), True),
    "mappings": {"__all__": {"predicates", "min_confidence", "reversed", "ambiguous", "most_matches"}},
    "edge_merge": {"key"},
    "biolink": {"specific_category_first", "canonical_predicates", "merge_symmetric"},
    "filters": {"__all__": {"name"}},
    "exports": {"formats", "archive", "compress", "per_source", "database"},
}
_OF_AN_EDITIONS_SOURCE = {"version", "license", "citation", "url", "edge_ids", "attach"}
# The settings of an edition that can name files of its own.
_MAY_READ_FILES = {"mappings", "closure", "derived"}


@dataclass(frozen=True)
class StagedGraph:
    """What the next build needs in order to reuse these files. Names start from the graph's manifest."""

    files: dict[str, FileRecord] = field(default_factory=dict)
    # The `ReleaseFile.digest` of each.
    digests: dict[str, str] = field(default_factory=dict)
    tables: dict[str, int] = field(default_factory=dict)
    database: DatabaseState = field(default_factory=DatabaseState)


class GraphFiles:
    """The files of a build's graph, which go into `build.subfolder` of the release. `stages` declare its tables."""

    def __init__(self, build: Build, stages: Sequence[Stage[object]]) -> None:
        self.build, self._layout, self._store = build, build.project.layout, build.history.local
        self._has_graph = bool(build.project.sources)
        self._database_name = self._layout.key(self._layout.database)
        self.inputs = _all_inputs(build)
        declaring = [stage for stage in stages if self._has_graph and stage.enabled(build.project)]
        self.tables = self._loaded_tables = [
            # A derived table is made from what is published already.
            table if stage is derived else as_published(build, table)
            for stage in declaring
            for table in stage.tables(build)
        ]
        self._table_exports = self._exported_tables()
        self._last = self._now = StagedGraph()
        # By their paths in the release.
        self.being_written: dict[str, AnyPath] = {}
        self.finished: set[str] = set()
        # Its database, if this build has written that on this machine, and those of the editions that went before it.
        self._new_database: Path | None = None
        self._editions: Sequence[GraphFiles] = ()
        self.artifacts = (
            [*self._database(), *graph_artifacts(build), *derived_artifacts(build)] if self._has_graph else []
        )
        self.artifacts += self._table_exports

    @cached_property
    def draft(self) -> Manifest:
        """The manifest without its files, version and time."""
        return _manifest_of(self.build, self.inputs)

    @property
    def content(self) -> str:
        """Equal for builds that would publish the same, with or without a cache. The report follows from the rest."""
        formats = [format_needs(self.build, name) for name in sorted(self.build.settings.exports.formats)]
        made_by = code_version(), self.build.settings.engine.kind, formats
        return digest([made_by, self.draft.settings, self.inputs, self.draft.graph_digest, self.data_digests])

    @property
    def data_digests(self) -> object:
        return DatabaseState.of(self.tables), [file.digest for file in self._table_exports]

    @property
    def names(self) -> list[str]:
        """Its files' paths in the release, without the parts of Parquet tables, which are known only once staged."""
        artifacts = [*self.artifacts, *(stamped_artifacts(self.build, self.draft, []) if self._has_graph else ())]
        return [self._in_release(name) for name in (*(file.name for file in artifacts), self._layout.manifest.name)]

    def stage(
        self, publication: Mapping[str, object], last: StagedGraph, editions: Sequence["GraphFiles"] = ()
    ) -> tuple[Manifest, StagedGraph]:
        """Write the files, or take them over from `last`. `publication` has the manifest's version, time and so on.

        The project's own graph is given its `editions`, which are staged already.
        """
        self._last, self._now = last, replace(last, digests={})
        self._new_database, self._editions = None, editions
        parts = self._stage_parquet_tables()
        outputs = [*all_of(self._stage, self.artifacts, self.build.engine.cluster_tasks), *parts]
        manifest = replace(self.draft, tables=self._now.tables, **publication)  # type: ignore[arg-type]
        outputs += all_of(self._stage, self._stamped(manifest))
        files = {file.path: file for file in outputs}
        return replace(manifest, outputs=list(files.values())), replace(self._now, files=files)

    def stage_as_edition(self, manifest: Manifest) -> list[FileRecord]:
        """Write its own manifest. Returns all its files as the release's manifest lists them."""
        records.save(manifest, path := self._staged(self._layout.manifest.name))
        self._store.stamps.vouch(path, sha256 := checksum(path, "sha256"))
        files = [*manifest.outputs, FileRecord(self._layout.manifest.name, sha256, None)]
        return [replace(file, path=self._in_release(file.path)) for file in files]

    def _in_release(self, name: str) -> str:
        return str(PurePosixPath(self.build.subfolder, name))

    def _staged(self, name: str) -> AnyPath:
        return path_in(self._store.staging, self._in_release(name))

    def _earlier_copy(self, name: str) -> AnyPath | None:
        """Where a release still has this file as the last build wrote it."""
        last = self._last.files.get(name)
        return self._store.find(self._in_release(name), last.sha256) if last else None

    def _stage(self, file: ReleaseFile) -> FileRecord:
        name = self._in_release(file.name)
        self.being_written[name] = staged = self._staged(file.name)
        record = self._reuse_or_write(file, staged)
        self.being_written.pop(name, None)
        self.finished.add(name)
        return record

    def _reuse_or_write(self, file: ReleaseFile, staged: AnyPath) -> FileRecord:
        """Take over the last build's file if it has the same digest and is whole, or else write it."""
        staged.parent.mkdir(parents=True, exist_ok=True)
        self._now.digests[file.name] = file.digest
        if file.digest and file.digest == self._last.digests.get(file.name) and (old := self._earlier_copy(file.name)):
            self._store.put(old, staged, self._last.files[file.name].sha256)
            return self._last.files[file.name]
        if isinstance(content := file.content(), WrittenInPlace):
            sha256 = content.write(staged)
        else:
            sha256 = self.build.near_the_files(partial(write_file, content, staged))
        self._store.stamps.vouch(staged, sha256)
        return FileRecord(file.name, sha256, file.rows)

    def _stamped(self, manifest: Manifest) -> list[ReleaseFile]:
        if not self._has_graph:
            return []
        others = [kept for kept in reversed(self.build.history.listed) if kept.manifest.sequence != manifest.sequence]
        parts = [(kept.version, kept.part(self.build.subfolder)) for kept in others]
        earlier = [replace(part.manifest, version=version) for version, part in parts if part]
        if self.build.project.edition:
            sources = self.build.project.sources
            earlier = [replace(older, ledger=with_others_summed(older.ledger, sources)) for older in earlier]
        return list(stamped_artifacts(self.build, manifest, [*earlier, manifest]))

    def _exported_tables(self) -> list[ReleaseFile]:
        build = self.build
        contents, rows = table_export_needs(build), table_export_rows(build)
        files = [
            ReleaseFile.of_copy(export_name(build, name), digest(contents[name]), file, rows[name])
            for name, file in table_exports(build).items()
        ]
        taken = {f"{table.name}.parquet" for table in self.tables if has_parquet_tables(build)}
        for file in files:
            if (path := PurePosixPath(file.name)).name.lower() in taken:
                replaced = self._in_release(file.name)
                raise UsageError(f"The table '{path.stem}' would replace the release's {replaced}. Rename it.")
        return files

    def _stage_parquet_tables(self) -> list[FileRecord]:
        """Stage the Parquet tables, if the release has them. The database is then loaded from those."""
        if not (self._has_graph and has_parquet_tables(self.build)):
            return []
        by_digest: dict[str, list[ReleaseFile]] = {}
        for name, last in self._last.files.items():
            content = self._last.digests[name]
            by_digest.setdefault(content, []).append(ReleaseFile.of_writer(name, content, _vanished, last.rows or 0))

        def reusable(content: str) -> list[ReleaseFile]:
            parts = by_digest.get(content, [])
            return parts if all(self._earlier_copy(part.name) for part in parts) else []

        written = table_parts(self.build, self.tables, reusable)
        parts = [part for table in written for part in table.artifacts]
        files = list(all_of(self._stage, parts, self.build.engine.cluster_tasks))
        self._now = replace(self._now, tables={parts.table.name: parts.rows for parts in written})
        if self.build.settings.exports.database:
            self._loaded_tables = [parts.loaded_from(self.build, self._staged) for parts in written]
        return files

    def _database(self) -> list[ReleaseFile]:
        if not self.build.settings.exports.database:
            return []
        content = digest(DatabaseState.of(self.tables))
        size = sum(row.kept for row in ledger(self.build)) + graph_of(self.build).edges.placeholders.rows
        return [ReleaseFile.of_writer(self._database_name, content, self._write_database, size)]

    def _write_database(self, staged: AnyPath) -> str:
        """It is a patched copy of the last one or of an edition's, if that has most of its rows."""
        path = staged if isinstance(staged, Path) else self._layout.scratch / staged.name
        path.unlink(missing_ok=True)
        held = self._copy_last_database(path) or self._copy_database_of_edition(path) or DatabaseState()
        tables = write_database(self.build.engine.local, self._loaded_tables, path, held)
        self._now = replace(
            self._now, tables=tables, database=held.patched(self.tables) or DatabaseState.of(self.tables)
        )
        if path == staged:
            self._new_database = path
            return self.build.history.disk.checksum_of_new(path)
        copy(path, staged)
        return checksum(path, "sha256")

    def _copy_last_database(self, path: Path) -> DatabaseState | None:
        """Returns what the copy holds, or None if it made none."""
        # Deleted rows stay in a file's free space, and an edition may hold no trace of a row that it leaves out.
        if self.build.project.edition or not self._last.database.patched(self.tables):
            return None
        if old := self._earlier_copy(self._database_name):
            durable.clone(old, path) if isinstance(old, Path) else copy(old, path)
            # Whoever has the old one open may have written to it meanwhile.
            if self._earlier_copy(self._database_name) == old:
                return self._last.database
            path.unlink()
        return None

    def _copy_database_of_edition(self, path: Path) -> DatabaseState | None:
        """The largest that suits. What an edition reads from files of its own must leave no trace in the project's."""
        settings = self.build.settings.editions
        suitable = {
            edition._new_database: edition._now.database
            for edition in self._editions
            if edition._new_database
            and _MAY_READ_FILES.isdisjoint(settings[edition.build.project.edition or ""].replacements)
            and edition._now.database.patched(self.tables)
        }
        if not suitable:
            return None
        durable.clone(largest := max(suitable, key=lambda file: file.stat().st_size), path)
        return suitable[largest]


def how_far(graphs: Sequence[GraphFiles], names: Sequence[str]) -> str:
    """How many of the files with these names are staged, and which are being written. Any thread may ask."""

    def with_size(name: str, path: AnyPath) -> str:
        with suppress(OSError):
            if isinstance(path, Path):
                return f"{name} ({path.stat().st_size / 1e6:,.0f} MB)"
        return name

    finished = sum(name in graph.finished for graph in graphs for name in names)
    writing = ", ".join(with_size(*file) for graph in graphs for file in graph.being_written.copy().items())
    return f"release: {finished} of {len(names)} files{writing and f', writing {writing}'}"


def _vanished(path: AnyPath) -> str:
    raise DataError(f"The last release's {path.name} changed during the build. Build again.")


# What the manifest says.


def _shown_settings(build: Build) -> dict[str, Any]:
    """The settings that shape the release, with the discovered sources."""
    sources = {name: _shown_source(build, source) for name, source in build.project.sources.items()}
    include = _SHOWN_IN_EDITIONS if build.project.edition else None
    hidden = {"sources", "engine", "cache", "work", "releases"}
    others = build.settings.model_dump(mode="json", include=include, exclude=hidden)
    return dict(scrubbed(others | {"sources": sources}))


def _shown_source(build: Build, source: SourceSettings) -> dict[str, Any]:
    include = _OF_AN_EDITIONS_SOURCE if build.project.edition else None
    # Any of a command's arguments could be a password, so only its program is named.
    program = source.model_copy(update={"command": source.command[:1]})
    return program.model_dump(mode="json", include=include, exclude_defaults=True, by_alias=True)


def _manifest_of(build: Build, inputs: list[FileRecord]) -> Manifest:
    """The manifest, apart from what is known only once the files are staged."""
    manifest = Manifest(
        FORMAT_VERSION,
        build.settings.name,
        "",
        __version__,
        biolink.VERSION,
        "",
        None,
        _shown_settings(build),
        inputs,
        [],
        {},
        [],
        license=build.settings.license,
        description=build.settings.description,
        url=build.settings.url,
    )
    if not build.project.sources:
        return manifest
    graph = graph_of(build)
    has_tsv = "tsv" in build.settings.exports.formats
    return replace(
        manifest,
        graph_digest=graph.content,
        previous_graph_digest=baseline_digest(build),
        ledger=ledger(build),
        sources=attributions(build).summary.sources,
        mapping_sets=attributions(build).summary.mapping_sets,
        source_digests={
            kind: {name: graph.source_digest(name, kind) for name in build.project.sources} for kind in KINDS
        },
        tsv_changes=dict(
            sum((Counter(output.summary.tsv_changes) for output in exports.each(build).values()), Counter())
        ),
        tsv_untyped_columns={kind: tsv.untyped_columns(graph.columns[kind]) for kind in KINDS if has_tsv},
    )


def _all_inputs(build: Build) -> list[FileRecord]:
    """Every file that the release is made from, other than code."""
    counted = list(table_inputs(build))
    others = []
    if build.project.sources:
        counted += [record for raw in raw_sources.each(build).values() for record in raw.summary.inputs]
        counted += id_map(build).summary.inputs
        counted += [record for output in hierarchy.each(build).values() for record in output.summary.inputs]
        others = list(_uncounted_inputs(build))
    known = {record.path for record in counted}
    checksums = {given.file.label: given.sha256 for given in others if given.file.label not in known}
    own = [
        *(FileRecord(record.path, record.sha256, record.rows) for record in counted),
        *(FileRecord(label, sha256, None) for label, sha256 in checksums.items()),
    ]
    # Editions may have mappings of their own.
    of_editions = {record.path: record for edition in edition_builds(build) for record in _all_inputs(edition)}
    own += [record for path, record in of_editions.items() if path not in known and path not in checksums]
    return own if build.project.edition else [replace(record, path=full_label(build, record.path)) for record in own]


def _uncounted_inputs(build: Build) -> Iterator[Input]:
    """Files that are not read as rows."""
    for name in build.project.sources:
        if transformer := transformer_of(build, name):
            yield from transformer.files.values()
        if not build.project.edition:
            yield from inputs_of_command(build, name)
    if file := build.settings.gates.qc_expect:
        yield fingerprinted(build, InputFile(build.project.root / file, file))
