"""Comparing a build's graph with the release that is published now, at the cost of the sources that changed."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from kgmerge_assets.engines.duck import DuckEngine
from kgmerge_assets.graph.changed_edges import ChangedRows, changed_since
from kgmerge_assets.graph.final_graph import ROW_TABLES, Graph, graph_of, table_rows
from kgmerge_assets.graph.joined_graph import joined, rejected_rows
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inspection.changes import GraphDiff, KindDiff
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
from kgmerge_assets.inspection.comparing import compare
from kgmerge_assets.inspection.opening import (
    ReleaseTables,
    attached_despite_writers,
    has_parquet_tables,
    parquet_tables,
)
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.qc.previous import published, published_release
from kgmerge_assets.qc.qc_report import ledger

_log = logging.getLogger(__name__)


def changes_since_release(build: Build) -> GraphDiff | None:
    """None if no release is published, or if it is damaged, foreign or of a later format."""
    graph = graph_of(build)

    def attempt() -> GraphDiff | None:
        try:
            return _changes(graph)
        except (DataError, OSError, duckdb.Error, pa.ArrowException) as error:
            _log.info("The published release cannot be compared with: %s", error)
            return None

    return build.once("changes since the release", attempt)


def _changes(graph: Graph) -> GraphDiff | None:
    build, manifest = graph.build, published(graph.build)
    if manifest is None or not manifest.tables.keys() >= set(KINDS):
        return None
    sources = {kind: _changed_sources(graph, manifest, kind) for kind in KINDS}
    found = {kind: KindDiff(manifest.tables[kind], manifest.tables[kind]) for kind in KINDS}
    with ExitStack() as stack:
        if any(sources.values()):
            release = _open_published(build, stack)
            if release is None or not _is_described(release, manifest):
                return None
            graphs = _both_graphs(graph, release, manifest, sources)
            for kind in filter(sources.get, KINDS):
                found[kind] = compare(build.engine, kind, *graphs, manifest.tables[kind], _size(graph, kind))
    return GraphDiff(found["nodes"], found["edges"])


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
    """Whether these are the manifest's tables, without which its digests say nothing about them."""
    return release.info.get("graph_digest") == manifest.graph_digest and all(
        release.count(kind) == manifest.tables[kind] for kind in KINDS
    )


def _built_rows(
    graph: Graph, sources: Mapping[Kind, Sequence[str]], only: Mapping[str, ChangedRows], table: str, kind: Kind
) -> ComparedRows:
    columns, extra = graph.columns[kind], next(each.extra for each in ROW_TABLES if each.name == table)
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
    columns = {kind: published_columns(graph.columns[kind]) for kind in KINDS}
    return ComparedGraph(
        columns, partial(_built_rows, graph, sources, {}), mappings, sql.union(rejected or [sql.empty(REJECTED)])
    )
