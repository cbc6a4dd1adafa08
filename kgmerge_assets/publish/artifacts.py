"""The files of a release beside the database and the manifest: where each goes, and how it is written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.publish.edition_sources import with_accounts
from kgmerge_assets.publish.editions import edition_builds
from kgmerge_assets.publish.exports import export_formats, stored_parts
from kgmerge_assets.qc.release_report import release_report
from kgmerge_assets.qc.stamp import DATA, PAGE, stamped
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.assembly import Archive, Copied, FileContent, JoinedLines, SizedContent, write_file
from kgmerge_assets.write.export_format import ExportedGraph, ExportFile


@dataclass(frozen=True)
class Artifact:
    """`digest` is equal for equal content, or empty if unknown. `write` writes the file and returns its SHA-256."""

    path: Path
    digest: str
    rows: int | None
    write: Callable[[AnyPath], str]


def _write(build: Build, content: Callable[[], FileContent], path: AnyPath) -> str:
    return build.near_the_files(partial(write_file, content(), path))


def copy_of(build: Build, file: AnyPath, path: Path, content: str, rows: int | None = None) -> Artifact:
    return Artifact(path, content, rows, partial(_write, build, partial(Copied, file)))


def stamped_artifacts(build: Build, manifest: Manifest, releases: Sequence[Manifest]) -> Iterator[Artifact]:
    """The files that show a release's version and time, and so are written for each one. `releases` end with it."""
    layout, folder = build.project.layout, release_report(build).folder

    def content(name: str) -> JoinedLines:
        report = stamped(build, folder / name, manifest.version, releases)
        return JoinedLines(with_accounts(report, name, edition_builds(build)))

    for name, path in ((PAGE, layout.report), (DATA, layout.report_data)):
        yield Artifact(path, "", None, partial(_write, build, partial(content, name)))
    yield from graph_artifacts(build, manifest)


def graph_artifacts(build: Build, manifest: Manifest | None = None) -> Iterator[Artifact]:
    """The exports that depend on the graph alone or, given a release's manifest, those that show its version."""
    layout = build.project.layout
    for file in _export_files(build, manifest):
        yield Artifact(layout.exports / file.name, file.digest, file.rows, partial(_write, build, file.content))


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
        next((each.data_version for each in id_map(build).summary.services), ""),
        (manifest and manifest.version) or "",
        manifest.created if manifest else "",
    )


def _export_files(build: Build, manifest: Manifest | None) -> Iterator[ExportFile]:
    settings = build.settings
    archived: list[ExportFile] = []
    for name, form in export_formats(build).items():
        if form.is_stamped != bool(manifest):
            continue
        exported = _exported_graph(build, name, manifest)
        if form.is_kgx and (settings.exports.archive or settings.exports.compress):
            archived += form.files(exported)
        else:
            yield from form.files(exported)
        if settings.exports.per_source:
            yield from form.source_files(exported)
    if archived:
        yield _archive(settings.name, archived, settings.exports.compress)


def _archive(name: str, members: Sequence[ExportFile], compress: bool) -> ExportFile:
    def content() -> Archive:
        return Archive({each.name: cast(SizedContent, each.content()) for each in members}, "gz" if compress else None)

    return ExportFile(
        f"{name}.tar{'.gz' if compress else ''}",
        digest([(each.name, each.digest) for each in members]),
        content,
        sum(each.rows or 0 for each in members),
    )
