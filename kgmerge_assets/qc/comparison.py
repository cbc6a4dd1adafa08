"""The earlier releases that the report and the drop gate compare a build with, and how the build differs from them.

Only the sources that changed are compared row by row.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import get_args

import duckdb
import pyarrow as pa

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.changed_edges import ChangedRows, changed_since
from kgmerge_assets.graph.final_graph import ROW_TABLES, Graph, graph_of, table_rows
from kgmerge_assets.graph.joined_graph import joined, joined_rows, rejected_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inspection.changes import GraphDiff, KindDiff, ReleaseDiff
from kgmerge_assets.inspection.compared_graph import (
    DETAILS,
    MAPPINGS,
    REJECTED,
    ComparedGraph,
    ComparedRows,
    as_published,
    no_rows,
    published_columns,
    published_edges,
    published_graph,
)
from kgmerge_assets.inspection.comparing import attribution_changes, compare
from kgmerge_assets.inspection.opening import (
    ReleaseTables,
    attached_despite_writers,
    has_parquet_tables,
    parquet_tables,
)
from kgmerge_assets.inspection.row_content import hashed
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.schema import KINDS, TRIPLE, Kind
from kgmerge_assets.project.outputs import named_release
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.qc.report import Baseline
from kgmerge_assets.qc.tally import Tally
from kgmerge_assets.settings.release_settings import AcceptedPattern, BiolinkFinding
from kgmerge_assets.store.stored_release import StoredRelease
from kgmerge_assets.system import records

_log = logging.getLogger(__name__)


def published_release(build: Build) -> StoredRelease | None:
    """This graph in the release that was current when the build first looked."""

    def find() -> StoredRelease | None:
        current = build.history.readable
        return current and current.part(build.subfolder)

    return build.once("published", find)


def published(build: Build) -> Manifest | None:
    release = published_release(build)
    return release.manifest if release else None


def baseline_digest(build: Build) -> str | None:
    """Names the graph to compare with. Publishing a graph does not change it, so the report stays up to date."""
    manifest = published(build)
    if manifest is None:
        return None
    return manifest.previous_graph_digest if manifest.graph_digest == graph_of(build).content else manifest.graph_digest


def gate_baseline(build: Build) -> StoredRelease | None:
    """The whole release that `gates.drop.baseline` names. One that is missing must not switch the gate off."""
    if not (named := build.settings.gates.drop and build.settings.gates.drop.baseline):
        return None

    def find(text: str) -> StoredRelease:
        is_version = any(release.version == text for release in build.history.all)
        is_path = "/" in text or "@" in text or (build.project.root / text).exists()
        try:
            return (
                named_release(text, build.project.root) if is_path and not is_version else build.history.version(text)
            )
        except UsageError as error:
            raise UsageError(f"`gates.drop.baseline` gives nothing to compare with. {error}") from None

    return build.once("the drop gate's baseline", lambda: find(named))


@dataclass(frozen=True)
class _Changes:
    rows: GraphDiff | None = None
    renamed_edges: dict[str, int] = field(default_factory=dict)


def changes_since_release(build: Build) -> GraphDiff | None:
    """None if no release is published, or if it is damaged, foreign or of a later format."""
    return _compared(build).rows


def _compared(build: Build) -> _Changes:
    graph = graph_of(build)

    def attempt() -> _Changes:
        try:
            return _changes(graph)
        except (DataError, OSError, duckdb.Error, pa.ArrowException) as error:
            _log.info("The published release cannot be compared with: %s", error)
            return _Changes()

    return build.once("changes since the release", attempt)


def _changes(graph: Graph) -> _Changes:
    build, manifest = graph.build, published(graph.build)
    if manifest is None or not manifest.tables.keys() >= set(KINDS):
        return _Changes()
    sources = {kind: _changed_sources(graph, manifest, kind) for kind in KINDS}
    diffs = {kind: KindDiff(manifest.tables[kind], manifest.tables[kind]) for kind in KINDS}
    renamed: dict[str, int] = {}
    with ExitStack() as stack:
        if any(sources.values()):
            release = _open_published(build, stack)
            if release is None or not _is_described(release, manifest):
                return _Changes()
            graphs = _both_graphs(graph, release, manifest, sources)
            for kind in filter(sources.get, KINDS):
                diffs[kind] = compare(build.engine, kind, *graphs, manifest.tables[kind], _size(graph, kind))
            renamed = _renamed_edges(build, sources["edges"], *graphs)
    return _Changes(GraphDiff(diffs["nodes"], diffs["edges"]), renamed)


def _renamed_edges(build: Build, changed: Sequence[str], old: ComparedGraph, new: ComparedGraph) -> dict[str, int]:
    """For each source that gives ids: how many of its edges have a new id, but a triple that it had before."""
    with_ids = [
        name for name in changed if name in build.project.sources and joined_rows(build, name, "edges").has("id")
    ]
    if not with_ids:
        return {}
    before, after = (
        f"""select _source, {hashed([rows.value("id")])} as id, {hashed(map(rows.value, TRIPLE))} as triple
            from {rows.relation} as t where {sql.one_of("_source", with_ids)}"""
        for rows in (old.candidates("edges"), new.candidates("edges"))
    )
    query = f"""
        with old_edges as ({before}),
        new_edges as ({after}),
        new_ids as (select n.* from new_edges as n anti join old_edges as o on o.id = n.id)
        select n._source, count(*) from new_ids as n
        semi join old_edges as o on o._source = n._source and o.triple = n.triple group by 1 order by 1"""
    return dict(build.engine.rows(query))


def _both_graphs(
    graph: Graph, release: ReleaseTables, manifest: Manifest, sources: Mapping[Kind, Sequence[str]]
) -> tuple[ComparedGraph, ComparedGraph]:
    """Where it is known which rows of a source have changed, only those are compared."""
    old, new = published_graph(release, sources), _built_graph(graph, sources)
    before = manifest.source_digests.get("edges", {})
    changed = {name: rows for name in sources["edges"] if (rows := changed_since(graph.build, name, before.get(name)))}
    if not changed:
        return old, new
    conditions = [f"_source = {sql.text(name)} and {rows.condition}" for name, rows in changed.items()]
    conditions.append(sql.one_of("_source", (name for name in sources["edges"] if name not in changed)))
    return (
        replace(old, differing_edges=published_edges(release, conditions)),
        replace(new, differing_edges=_built_rows(graph, sources, changed, "edges", "edges")),
    )


def _changed_sources(graph: Graph, manifest: Manifest, kind: Kind) -> list[str]:
    before = manifest.source_digests.get(kind, {})
    now = {name: graph.source_digest(name, kind) for name in graph.build.project.sources}
    named = {*before, *now, *(row.source for row in manifest.ledger)}
    return sorted(name for name in named if name not in now or before.get(name) != now[name])


def _size(graph: Graph, kind: Kind) -> int:
    kept = sum(row.kept for row in ledger(graph.build) if row.kind == kind)
    return kept + (graph.edges.placeholders.rows if kind == "nodes" else 0)


def _open_published(build: Build, stack: ExitStack) -> ReleaseTables | None:
    if not (release := published_release(build)):
        return None
    if has_parquet_tables(release.folder):
        return parquet_tables(build.engine, release.folder)
    database = release.database
    if not (database and isinstance(build.engine, DuckEngine) and isinstance(path := release.path(database), Path)):
        return None
    return attached_despite_writers(build.engine, path, stack)


def _is_described(release: ReleaseTables, manifest: Manifest) -> bool:
    """Whether the tables are those that the manifest describes. If not, its digests cannot be trusted."""
    return release.info.get("graph_digest") == manifest.graph_digest and all(
        release.count(kind) == manifest.tables[kind] for kind in KINDS
    )


def _built_rows(
    graph: Graph, sources: Mapping[Kind, Sequence[str]], only: Mapping[str, ChangedRows], table: str, kind: Kind
) -> ComparedRows:
    columns, extra = graph.columns[kind], next(row_table.extra for row_table in ROW_TABLES if row_table.name == table)
    location = {
        "_file": "_file",
        "_line": sql.case([("_row >= 0", sql.LINE)], "null"),
        "__detail": next((name for name in DETAILS if name in extra), sql.NULL_TEXT),
        "__former": "_former_id" if "_former_id" in extra else sql.NULL_TEXT,
    }
    queries = [
        as_published(only[source].among(rows) if source in only else rows, columns).select(
            columns, _source=sql.text(source), **location
        )
        for source in sources[kind]
        if source in graph.build.project.sources
        for rows in table_rows(graph, table, source)
    ]
    return ComparedRows(sql.union(queries), tuple(columns)) if queries else no_rows()


def _built_graph(graph: Graph, sources: Mapping[Kind, Sequence[str]]) -> ComparedGraph:
    ids = id_map(graph.build)
    rejected = [
        rejected_rows(graph.build, source, kind).select(
            ["reason", "content"], source=sql.text(source), kind=sql.text(kind), file="_file", line=sql.LINE
        )
        for kind in KINDS
        for source in sources[kind]
        if source in graph.build.project.sources and joined(graph.build, source, kind).ingested.rejected.rows
    ]
    mappings = f"select {sql.names(MAPPINGS)} from {ids.summary.mappings.relation(graph.build.engine, ids.folder)}"
    conflicts = ids.summary.conflicts.relation(graph.build.engine, ids.folder).query
    columns = {kind: published_columns(graph.columns[kind]) for kind in KINDS}
    return ComparedGraph(
        columns,
        partial(_built_rows, graph, sources, {}),
        mappings,
        conflicts,
        sql.union(rejected or [sql.empty(REJECTED)]),
    )


def named_baseline(build: Build) -> Baseline | None:
    """This graph in the release that `gates.drop.baseline` names."""
    if not ((release := gate_baseline(build)) and (part := release.part(build.subfolder)) and part.manifest.ledger):
        return None
    return Baseline(part.manifest.graph_digest, part.manifest.created, part.manifest.ledger, None)


def drop_baseline(graph: Graph, previous: Baseline | None) -> tuple[Baseline | None, bool]:
    """What the drop gate compares with, and whether that drop was accepted by publishing this very graph."""
    return (named_baseline(graph.build), False) if gate_baseline(graph.build) else (previous, _is_published(graph))


def _is_published(graph: Graph) -> bool:
    manifest = published(graph.build)
    return manifest is not None and manifest.graph_digest == graph.content


@dataclass(frozen=True)
class ReportBaselines:
    """The part of a report's JSON that tells of earlier releases."""

    previous: Baseline | None = None
    previous_graph: Baseline | None = None


def published_baselines(build: Build) -> ReportBaselines:
    """What the current release was compared with. Those releases may be gone, but its report tells how they differ."""
    release, layout = published_release(build), build.project.layout
    stored = release and records.load(ReportBaselines, release.path(layout.key(layout.report_data)))
    return stored or ReportBaselines()


def previous_baseline(graph: Graph) -> Baseline | None:
    """The last release with another graph. Publishing this one does not change it."""
    if not _is_published(graph):
        return current_baseline(graph.build)
    stored = published_baselines(graph.build)
    has_another_graph = stored.previous and stored.previous.graph_digest != graph.content
    return stored.previous if has_another_graph else stored.previous_graph


def current_baseline(build: Build, known: Baseline | None = None) -> Baseline | None:
    """The current release, with what `kgmerge diff` would print. If `known` has its graph, no rows are compared."""
    release = published_release(build)
    if release is None or not (manifest := release.manifest).graph_digest:
        return None
    if known and known.graph_digest == manifest.graph_digest:
        rows: GraphDiff | None = known.changes
        renamed = known.renamed_edges
    else:
        rows, renamed = changes_since_release(build), _compared(build).renamed_edges
    now = attributions(build).summary
    own = {"license": manifest.license, "description": manifest.description, "url": manifest.url}
    before, after = (own, manifest.sources | manifest.mapping_sets), (now.graph, now.sources | now.mapping_sets)
    # Format 1 records no versions or licences, and so is not compared.
    metadata = attribution_changes(before, after) if manifest.format_version > 1 else ()
    changes = ReleaseDiff(rows.nodes, rows.edges, metadata) if rows else None
    return Baseline(manifest.graph_digest, manifest.created, manifest.ledger, changes, release.version, renamed)


@dataclass(frozen=True)
class _PublishedFindings:
    tables: dict[str, Tally]
    biolink_patterns: list[dict[str, str]] | None = None


def published_patterns(build: Build) -> list[dict[str, str]]:
    """The patterns that broke Biolink's rules in the last release. An older report has them only in its tables."""
    release, layout = published_release(build), build.project.layout
    if not (release and (report := records.load(_PublishedFindings, release.path(layout.key(layout.report_data))))):
        return []
    if report.biolink_patterns is not None:
        return report.biolink_patterns
    return [
        {"finding": rule} | {key: str(value) for key, value in row.items() if key in AcceptedPattern.model_fields}
        for rule in get_args(BiolinkFinding)
        for row in report.tables.get(rule, Tally()).rows
    ]
