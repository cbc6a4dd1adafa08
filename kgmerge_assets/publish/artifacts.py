"""The files of a release beside the database and the manifest: where each goes, and how it is written."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.typed import typed_query
from kgmerge_assets.publish.exports import exports, part_file, part_formats, part_name
from kgmerge_assets.qc.release_report import DATA, PAGE, release_report
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.store.publishing import shared_scratch
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write import neo4j
from kgmerge_assets.write.assembly import Archive, Copied, FileContent, JoinedLines, SizedContent, Unpacked, write_file
from kgmerge_assets.write.formats import KGX_FORMATS, LINE_FORMATS
from kgmerge_assets.write.meta_kg import meta_knowledge_graph


@dataclass(frozen=True)
class Artifact:
    """`digest` is equal for equal content. `write` writes the file at a path and returns its SHA-256."""

    path: Path
    digest: str
    rows: int | None
    write: Callable[[AnyPath], str]


def _written(build: Build, content: FileContent) -> Callable[[AnyPath], str]:
    return lambda path: build.near_the_files(partial(write_file, content, path))


def copy_of(build: Build, file: AnyPath, path: Path, content: str, rows: int | None = None) -> Artifact:
    return Artifact(path, content, rows, _written(build, Copied(file)))


def graph_artifacts(build: Build) -> Iterator[Artifact]:
    layout, settings, report = build.project.layout, build.settings, release_report(build)
    yield copy_of(build, report.folder / PAGE, layout.report, report.files_digest(PAGE))
    yield copy_of(build, report.folder / DATA, layout.report_data, report.files_digest(DATA))
    files = [_WholeFile(build, kind, name) for name in part_formats(build) for kind in KINDS]
    is_archived = settings.exports.archive or settings.exports.compress
    if members := [file for file in files if is_archived and file.format_name in KGX_FORMATS]:
        yield _archive(build, members)
    for file in files:
        if file not in members:
            yield Artifact(layout.exports / file.name, file.digest, file.rows, file.write)
        if settings.exports.per_source:
            yield from file.source_artifacts()
    if "neo4j" in settings.exports.formats:
        yield _neo4j_script(build, {file.kind: file for file in files if file.format_name == "neo4j"})
    if "meta_kg" in settings.exports.formats:
        yield _meta_kg(build)


def _text_file(build: Build, ending: str, content: str, text: Callable[[], str]) -> Artifact:
    def write(path: AnyPath) -> str:
        return write_file(JoinedLines(text().encode(), []), path)

    return Artifact(build.project.layout.exports / f"{build.settings.name}_{ending}", content, None, write)


def _neo4j_script(build: Build, files: dict[Kind, "_WholeFile"]) -> Artifact:
    script = neo4j.import_script(
        {kind: file.name for kind, file in files.items()},
        any(share.summary.has_line_breaks for share in exports.each(build).values()),
        files["edges"].rows if build.settings.dangling == "keep" else 0,
    )
    return _text_file(build, "neo4j_import.sh", digest(script), lambda: script)


def _meta_kg(build: Build) -> Artifact:
    graph = graph_of(build)

    def text() -> str:
        return json.dumps(meta_knowledge_graph(build.engine, *map(graph.whole, KINDS)), indent=1) + "\n"

    return _text_file(build, "meta_kg.json", graph.content, text)


def _archive(build: Build, members: list["_WholeFile"]) -> Artifact:
    compress = build.settings.exports.compress

    def write(path: AnyPath) -> str:
        return _written(build, Archive({member.name: member.joined() for member in members}, compress))(path)

    path = build.project.layout.exports / f"{build.settings.name}.tar{'.gz' if compress else ''}"
    content = digest([(member.name, member.digest) for member in members])
    return Artifact(path, content, sum(member.rows for member in members), write)


class _WholeFile:
    """All sources' shares of one kind in one format."""

    def __init__(self, build: Build, kind: Kind, format_name: str) -> None:
        self.build, self.kind, self.format_name = build, kind, format_name
        self.columns = graph_of(build).columns[kind]
        self.file = part_file(build, kind, format_name)
        self.ending = part_name(kind, format_name)
        self.name = f"{build.settings.name}_{self.ending}"
        self.shares = {name: each for name, each in exports.each(build).items() if kind in each.summary.rows}
        self.files = [share.folder / self.file for share in self.shares.values()]
        self.rows = sum(share.summary.rows[kind] for share in self.shares.values())
        self.digest = digest([self.columns, [share.files_digest(self.file) for share in self.shares.values()]])

    def joined(self) -> SizedContent:
        if form := LINE_FORMATS.get(self.format_name):
            return JoinedLines(form.header(self.columns, self.kind).encode(), self.files)
        from kgmerge_assets.write.parquet import JoinedParquet

        if self.files:
            return JoinedParquet(self.files)
        empty = shared_scratch(self.build.project.layout) / self.name
        self.build.engine.write_parquet(typed_query(graph_of(self.build).whole(self.kind), self.columns), empty)
        return JoinedParquet([empty])

    def write(self, path: AnyPath) -> str:
        return _written(self.build, self.joined())(path)

    def source_artifacts(self) -> Iterator[Artifact]:
        for name, share in self.shares.items():
            path = self.build.project.layout.exports / "sources" / f"{name}_{self.ending}"
            file = share.folder / self.file
            write = _written(self.build, Unpacked(file) if self.format_name in LINE_FORMATS else Copied(file))
            yield Artifact(path, share.files_digest(self.file), share.summary.rows[self.kind], write)
