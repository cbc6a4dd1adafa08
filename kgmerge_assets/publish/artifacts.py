"""The files of a release beside the database and the manifest: reports, exports and Parquet tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast
from uuid import uuid4

import numpy as np
import pyarrow as pa

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.table_stages import TableFiles
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import WHOLE, Recipe, partitioned
from kgmerge_assets.inspection import opening
from kgmerge_assets.inspection.opening import PublishedTable
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.publish.derived import derived, has_derived, table_of
from kgmerge_assets.publish.editions import edition_builds, with_accounts
from kgmerge_assets.publish.exports import counted_edges, export_formats, format_needs, stored_parts
from kgmerge_assets.publish.release_report import release_report
from kgmerge_assets.publish.release_tables import registered_tables
from kgmerge_assets.qc.stamp import DATA, PAGE, stamped
from kgmerge_assets.settings.release_settings import Destination
from kgmerge_assets.settings.table_settings import TableFormat
from kgmerge_assets.store.cache import folder_name
from kgmerge_assets.store.fingerprints import checksum, digest
from kgmerge_assets.store.stored_release import StoredRelease
from kgmerge_assets.system import arrays
from kgmerge_assets.system.parallel import Task
from kgmerge_assets.system.paths import AnyPath, copy, move, remove
from kgmerge_assets.system.remote import stays_inside
from kgmerge_assets.tables.plain import BLOCK_ROWS, TableBatch
from kgmerge_assets.write.assembly import Archive, Concatenated, JoinedLines, SizedContent
from kgmerge_assets.write.database import ReleaseTable, TablePartition
from kgmerge_assets.write.export_format import ExportedGraph, ExportFormat, KeptRelease, ReleaseFile


def stamped_artifacts(build: Build, manifest: Manifest, releases: Sequence[Manifest]) -> Iterator[ReleaseFile]:
    """The files that show a release's version and time, and so are written for each one. `releases` end with it."""
    layout, folder = build.project.layout, release_report(build).folder

    def content(name: str) -> JoinedLines:
        report = stamped(build, folder / name, manifest.version, releases)
        return JoinedLines(with_accounts(report, name, edition_builds(build)))

    for name, path in ((PAGE, layout.report), (DATA, layout.report_data)):
        yield ReleaseFile(layout.key(path), "", partial(content, name))
    yield from graph_artifacts(build, manifest)


def graph_artifacts(build: Build, manifest: Manifest | None = None) -> list[ReleaseFile]:
    """The exports that depend on the graph alone or, given a release's manifest, those that show its version."""
    settings = build.settings.exports
    files: list[ReleaseFile] = []
    archived: list[ReleaseFile] = []
    for name, form in export_formats(build).items():
        if form.is_stamped == bool(manifest):
            graph = _exported_graph(build, name, manifest)
            is_archived = form.is_kgx and (settings.archive or settings.compress)
            if destinations := [entry for entry in settings.destinations if entry.format == name]:
                for entry in destinations:
                    files += _of_format(build, name, _at_destination(form, graph, entry))
            else:
                (archived if is_archived else files).extend(_of_format(build, name, form.files(graph)))
            if settings.per_source:
                files += _of_format(build, name, form.source_files(graph))
    if archived:
        files.append(_archive(build.settings.name, archived, settings.compress))
    return [replace(file, name=export_name(build, file.name)) for file in files]


def export_name(build: Build, name: str) -> str:
    """The manifest's name for a file in the folder of exports."""
    return build.project.layout.key(build.project.layout.exports / name)


def _exported_graph(build: Build, format_name: str, manifest: Manifest | None) -> ExportedGraph:
    graph = graph_of(build)
    return ExportedGraph(
        build.settings,
        graph.columns,
        graph.content,
        graph.whole,
        stored_parts(build, format_name),
        build.project.layout.shared_scratch,
        attributions(build).summary.sources,
        next((service.data_version for service in id_map(build).summary.services), ""),
        (manifest and manifest.version) or "",
        manifest.created if manifest else "",
        build.project.edition,
        partial(_published_table, build),
        partial(_kept_release, build),
        build.project.layout.scratch,
        partial(counted_edges, build),
    )


def _published_table(build: Build, name: str) -> ReleaseTable | None:
    registered = registered_tables(build.project).get(name)
    return table_of(build, name, registered.stage, WHOLE) if registered else None


def _kept_release(build: Build, version: str) -> KeptRelease:
    """An edition gets its own earlier graph, since the project's would tell of rows that it leaves out."""
    release = build.history.version(version).part(build.subfolder)
    if not (release and release.manifest.graph_digest):
        raise UsageError(f"Version {version} does not have this graph. Name a later version.")
    return KeptRelease(release.manifest.graph_digest, partial(_kept_tables, build, release))


@contextmanager
def _kept_tables(build: Build, release: StoredRelease) -> Iterator[Mapping[str, PublishedTable]]:
    engine, layout = build.engine, build.project.layout
    if engine is not engine.local and opening.has_parquet_tables(release.folder):
        yield opening.parquet_tables(engine, release.folder).tables
        return
    location = release.path(release.database) if release.database else release.folder
    with opening.opened(engine.local, Path(str(location))) as kept:
        tables = {name: kept.tables[name] for name in ("edges", "mappings")}
        if engine is not engine.local:
            # Spark cannot read a database.
            for name, table in tables.items():
                engine.local.write_parquet(table.relation.query, file := layout.scratch / f"{uuid4().hex}.parquet")
                move(file, shared := layout.shared_scratch / file.name)
                tables[name] = replace(table, relation=engine.scan([shared]))
        yield tables


def _of_format(build: Build, format_name: str, files: Iterable[ReleaseFile]) -> Iterator[ReleaseFile]:
    """A format's files, with digests that also change with its settings and with its plug-in's version."""
    needs = format_needs(build, format_name)
    for file in files:
        # Its setting is checked as it is read. Only `merge --merge-config` leads it outside, to where kgx writes it.
        if not stays_inside(file.name) and format_name != "kgx_stats":
            raise UsageError(f"The format '{format_name}' would write {file.name}, which is outside the release.")
        yield replace(file, digest=file.digest and digest([file.digest, needs]))


def _at_destination(form: ExportFormat, graph: ExportedGraph, destination: Destination) -> list[ReleaseFile]:
    """A format's files, named and compressed as kgx would have them."""
    name, is_gzipped = destination.filename, destination.compression in ("gz", "tar.gz")
    files = [form.file_of(graph, kind, f"{name}_", list(graph.parts[kind].values())) for kind in KINDS]
    if destination.is_archive:
        return [_archive(name, [replace(file, name=file.name.rpartition("/")[2]) for file in files], is_gzipped)]
    if destination.format == "nt":
        return [_concatenated(name, files, is_gzipped)]
    return [_concatenated(f"{file.name}.gz", [file], True) for file in files] if is_gzipped else files


def _concatenated(name: str, files: Sequence[ReleaseFile], compress: bool) -> ReleaseFile:
    return ReleaseFile(
        name,
        digest([compress, [file.digest for file in files]]),
        lambda: Concatenated([cast(SizedContent, file.content()) for file in files], "gz" if compress else None),
        sum(file.rows or 0 for file in files),
    )


def _archive(name: str, members: Sequence[ReleaseFile], compress: bool) -> ReleaseFile:
    def content() -> Archive:
        return Archive(
            {member.name: cast(SizedContent, member.content()) for member in members}, "gz" if compress else None
        )

    return ReleaseFile(
        f"{name}.tar{'.gz' if compress else ''}",
        digest([(member.name, member.digest) for member in members]),
        content,
        sum(member.rows or 0 for member in members),
    )


# The release's tables as Parquet: `tables/TABLE.parquet/` holds parts, and each part belongs to one source.

FOLDER = "tables"
# Gives the last release's parts that have a digest, if all of them are still whole.
Reusable = Callable[[str], list[ReleaseFile]]


def has_parquet_tables(build: Build) -> bool:
    return build.settings.engine.kind == "spark" or not build.settings.exports.database


def _parquet_name(build: Build, table: str) -> str:
    return export_name(build, f"{FOLDER}/{table}.parquet")


@dataclass(frozen=True)
class TableParts:
    """A table's parts, by partition. A table without rows has one empty part, which keeps its columns."""

    table: ReleaseTable
    partitions: Mapping[str, Sequence[ReleaseFile]]

    @property
    def artifacts(self) -> list[ReleaseFile]:
        return list(chain(*self.partitions.values()))

    @property
    def rows(self) -> int:
        return sum(part.rows or 0 for part in self.artifacts)

    def loaded_from(self, build: Build, staged: Callable[[str], AnyPath]) -> ReleaseTable:
        """The table as DuckDB reads it from the staged parts."""

        def queries(parts: Sequence[ReleaseFile], _: int = 1) -> list[str]:
            paths = [_on_this_machine(build, staged(part.name)) for part in parts]
            return [f"select * from {build.engine.local.scan(paths)}"] if paths else []

        table = self.table
        partitions = {
            key: TablePartition(partition.digest, partition.rows, partial(queries, self.partitions[key]))
            for key, partition in table.partitions.items()
        }
        # A table that has no sources may name the engine's own relations. It has no JSON column either.
        empty = table.empty if table.source_column else f"{queries(self.artifacts)[0]} where false"
        return replace(table, empty=empty, partitions=partitions)


def _on_this_machine(build: Build, part: AnyPath) -> Path:
    if isinstance(part, Path):
        return part
    copy(part, local := build.project.layout.scratch / FOLDER / part.parent.name / part.name)
    return local


def table_parts(build: Build, tables: Sequence[ReleaseTable], reusable: Reusable) -> list[TableParts]:
    """Write the parts that the last release lacks, ready to be staged."""

    def of_partition(table: ReleaseTable, key: str) -> list[ReleaseFile]:
        return [part for part in _parts(build, table, key, table.partitions[key], reusable) if part.rows]

    tasks = [
        Task(partition.rows, partial(of_partition, table, key))
        for table in tables
        for key, partition in table.partitions.items()
    ]
    written = iter(build.engine.run_all(tasks))
    all_parts = []
    for table in tables:
        partitions = {key: next(written) for key in table.partitions}
        if not any(partitions.values()):
            partitions["/empty"] = _empty_part(build, table, reusable)
        all_parts.append(TableParts(table, partitions))
    return all_parts


def _empty_part(build: Build, table: ReleaseTable, reusable: Reusable) -> list[ReleaseFile]:
    nothing = TablePartition("" if table.source_column else table.content, 0, lambda _: [table.empty])
    return _parts(build, replace(table, files=()), "", nothing, reusable)


def _parts(
    build: Build, table: ReleaseTable, key: str, partition: TablePartition, reusable: Reusable
) -> list[ReleaseFile]:
    import pyarrow.parquet as pq

    columns = table.empty if table.source_column else None
    content = digest([build.settings.engine.kind, table.name, columns, key, partition.digest])
    if (parts := reusable(content)) or not partition.queries(1):
        return parts
    # An edition may have a table with the very same content.
    folder = build.project.layout.shared_scratch / f"table-{uuid4().hex}"
    files = table.files or build.engine.write_parts(table.query_of([partition]), folder)
    for number, file in enumerate(files):
        with file.open("rb") as opened:
            rows = pq.read_metadata(opened).num_rows
        name = f"{_parquet_name(build, table.name)}/part-{folder_name(key)}-{number:05}.parquet"
        put = partial(_put, build, copy if table.files else move, file)
        parts.append(ReleaseFile.of_writer(name, content, put, rows))
    return parts


def _put(build: Build, transfer: Callable[[AnyPath, AnyPath], object], file: AnyPath, path: AnyPath) -> str:
    transfer(file, path)
    return build.near_the_files(partial(checksum, path, "sha256"))


# The exports of derived tables.


def _text_formats(build: Build, name: str) -> dict[str, TableFormat]:
    return {f"{name}.{form}": form for form in build.settings.derived[name].export if form != "parquet"}


@partitioned(
    TableFiles,
    lambda build: [name for name in build.settings.derived if _text_formats(build, name)],
    upstream=[derived],
    settings=["derived"],
    enabled=has_derived,
)
def derived_files(build: Build, name: str) -> Recipe[TableFiles]:
    output, files = derived(build, name), _text_formats(build, name)
    table, escape = output.summary, build.settings.derived[name].escape_formulas

    def make(folder: AnyPath) -> TableFiles:
        escaped = build.engine.call(partial(_export, table.files(output.folder), files, escape, folder))
        return TableFiles(tuple(files), table.rows, escaped)

    return Recipe(make, {derived: {f"the table {name}": table.digest}, "derived": [files, escape]})


def _export(parts: Sequence[AnyPath], files: dict[str, TableFormat], escape_formulas: bool, folder: AnyPath) -> int:
    """Written as plain tables are. Returns how many cells were escaped."""
    from kgmerge_assets.tables.plain import write_blocks
    from kgmerge_assets.tables.table_files import export

    plain = write_blocks(_batches(parts), folder, "plain")
    escaped = sum(export(plain, folder, form, escape_formulas, folder / file) for file, form in files.items())
    for part in plain.parts:
        remove(folder / part)
    return escaped


def _batches(parts: Sequence[AnyPath]) -> Iterator[TableBatch]:
    import pyarrow.parquet as pq

    from kgmerge_assets.tables import typed_cells

    for part in parts:
        with part.open("rb") as file, pq.ParquetFile(file) as opened:
            # A part without rows still names the columns.
            empty = pa.record_batch({name: pa.nulls(0) for name in opened.schema_arrow.names})
            for batch in opened.iter_batches(BLOCK_ROWS) if opened.metadata.num_rows else [empty]:
                cells = {name: typed_cells.from_arrow(batch[name]) for name in batch.schema.names}
                yield typed_cells.block_of(arrays.numbers(np.arange(len(batch))), pa.nulls(len(batch)), cells)


def derived_artifacts(build: Build) -> Iterator[ReleaseFile]:
    for output in derived_files.each(build).values():
        for file in output.summary.names:
            name = export_name(build, f"{FOLDER}/{file}")
            yield ReleaseFile.of_copy(name, output.files_digest(file), output.folder / file, output.summary.rows)
    for name, stored in derived.each(build).items():
        # A release of Parquet tables has it already. In any other, DuckDB wrote it as one file.
        if "parquet" in build.settings.derived[name].export and not has_parquet_tables(build):
            [part] = stored.summary.files(stored.folder)
            yield ReleaseFile.of_copy(_parquet_name(build, name), stored.summary.digest, part, stored.summary.rows)
