"""What each asset tells the UI about a partition. Counts are numbers, so that the UI plots them across builds."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from typing import Any

import dagster as dg

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import joined, joined_graph
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.merged_nodes import merged_nodes
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.previews import preview
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.incremental.stage import Build, Stage
from kgmerge_assets.model.schema import KINDS, Column, unify
from kgmerge_assets.model.typed import sql_type
from kgmerge_assets.orchestration.markdown import table
from kgmerge_assets.orchestration.qc_metadata import graph_metadata, source_metadata
from kgmerge_assets.orchestration.resources import Run
from kgmerge_assets.publish.exports import exports, part_formats
from kgmerge_assets.publish.release import release

Metadata = dict[str, Any]
_MOST_PREFIXES = 50


def metadata(run: Run, stage: Stage[Any], partition: str) -> Metadata:
    values = {"reused": stage(run.build, partition).reused} | _DESCRIBERS[stage.name](run.build, partition)
    if run.watcher.is_recorded and (rows := preview(run.build, stage, partition)):
        values["preview"] = table(rows.columns, rows.rows)
    return values


def column_schema(columns: Mapping[str, Column]) -> Metadata:
    listed = [dg.TableColumn(name, sql_type(column)) for name, column in columns.items()]
    return {"dagster/column_schema": dg.TableSchema(listed)}


def _accepted(build: Build, source: str) -> dict[str, int]:
    return {kind: joined(build, source, kind).ingested.accepted.rows for kind in KINDS}


def _raw_sources(build: Build, source: str) -> Metadata:
    raw = raw_sources(build, source).summary
    files = table(["file", "rows", "SHA-256"], ((each.path, each.rows, each.sha256) for each in raw.inputs))
    return {kind: raw.kinds[kind].rows_read if kind in raw.kinds else 0 for kind in KINDS} | {"files": files}


def _joined_graph(build: Build, source: str) -> Metadata:
    summary = joined_graph(build, source).summary
    kinds = summary.kinds.values()
    return {
        **({"warnings": dg.MetadataValue.text(" ".join(summary.warnings))} if summary.warnings else {}),
        **_accepted(build, source),
        "rows_in": sum(each.rows_in for each in kinds),
        "rejected_rows": sum(each.ingested.rejected.rows for each in kinds),
        **column_schema(unify(each.ingested.accepted.columns for each in kinds)),
    }


def _id_map(build: Build, _: str) -> Metadata:
    ids = id_map(build).summary
    outcomes = {"refused": ids.refused, "unused": ids.unused}
    reasons = ((outcome, *each) for outcome, counts in outcomes.items() for each in counts.items())
    return {
        "mappings": ids.mappings.rows,
        **{f"{outcome}_mappings": sum(counts.values()) for outcome, counts in outcomes.items()},
        "reasons": table(["outcome", "reason", "rows"], reasons),
        "respelt_prefixes": table(
            ["as written", "now"], list((ids.spelling.prefixes | ids.spelling.stems).items())[:_MOST_PREFIXES]
        ),
    }


def _resolution(ids: Mapping[str, tuple[int, int, int]]) -> dg.MarkdownMetadataValue:
    """By prefix: the ids, those that were rewritten, and those that resolved."""
    largest = sorted(ids.items(), key=lambda each: -each[1][0])[:_MOST_PREFIXES]
    rows = ((prefix, *counts, f"{counts[2] / counts[0]:.1%}") for prefix, counts in largest)
    return table(["prefix", "ids", "remapped", "resolved", "share resolved"], rows)


def _merged_nodes(build: Build, _: str) -> Metadata:
    merged = merged_nodes(build).summary
    resolution = {
        f"{source}: {prefix}": astuple(each)
        for source, prefixes in merged.resolution.items()
        for prefix, each in prefixes.items()
    }
    return {
        "nodes": merged.nodes.rows,
        "duplicate_nodes": merged.duplicates.rows,
        "filtered_nodes": merged.filtered.rows,
        "known_to_mappings": _resolution(resolution),
        **column_schema(merged.columns),
    }


def _normalized_edges(build: Build, source: str) -> Metadata:
    edges = normalized_edges(build, source).summary
    counts = {"remapped_edges": edges.remapped, "new_self_loops": edges.new_self_loops}
    return _accepted(build, source) | counts | column_schema(edges.columns)


def _pruned_graph(build: Build, source: str) -> Metadata:
    pruned, edges, counts = (
        pruned_graph(build, source).summary,
        normalized_edges(build, source).summary,
        _accepted(build, source),
    )
    ends = {
        prefix: (ids, edges.remapped_ends.get(prefix, 0), ids - pruned.missing_ends.get(prefix, 0))
        for prefix, ids in joined(build, source, "edges").prefixes.items()
    }
    values: Metadata = {
        "nodes": counts["nodes"],
        "edges": counts["edges"] - pruned.dangling - pruned.filtered,
        "dangling_edges": pruned.dangling,
        "filtered_edges": pruned.filtered,
    }
    if ends:
        values["resolved_share"] = 1 - sum(pruned.missing_ends.values()) / (2 * counts["edges"])
        values["resolved_by_prefix"] = _resolution(ends)
        values["most_missed_ids"] = table(["missing id", "edges"], pruned.most_missed.items())
    return values | column_schema(edges.columns)


def _merged_edges(build: Build, _: str) -> Metadata:
    graph = graph_of(build)
    merged, pruned = graph.edges, [_pruned_graph(build, source) for source in graph.sources("edges")]
    absorbed = merged.duplicates.rows - merged.merged.rows
    return {
        "nodes": graph.nodes.nodes.rows
        - merged.filtered_nodes.rows
        - merged.singletons.rows
        + merged.placeholders.rows,
        "edges": sum(each["edges"] for each in pruned) - merged.filtered_edges.rows - absorbed,
        "dangling_edges": sum(each["dangling_edges"] for each in pruned),
        "merged_edges": absorbed,
        "derived_ids": merged.new_ids.rows,
        "singleton_nodes": merged.singletons.rows,
        "placeholder_nodes": merged.placeholders.rows,
        **column_schema(graph.columns["edges"]),
    }


def _exports(build: Build, source: str) -> Metadata:
    output = exports(build, source)
    return {kind: output.summary.rows.get(kind, 0) for kind in KINDS} | {
        "dangling_edges": pruned_graph(build, source).summary.dangling,
        "formats": ", ".join(part_formats(build)),
        "values_changed_for_tsv": sum(output.summary.tsv_changes.values()),
        "folder": dg.MetadataValue.path(str(output.folder)),
    }


def _release(build: Build, _: str) -> Metadata:
    published, layout = release(build).summary, build.project.layout
    return {name: published.tables[name] for name in (*KINDS, "dangling_edges") if name in published.tables} | {
        "folder": dg.MetadataValue.path(str(layout.remote_release or layout.manifest.parent)),
        "files": table(["file", "bytes"], ((name, file.fingerprint.size) for name, file in published.files.items())),
    }


_DESCRIBERS: dict[str, Callable[[Build, str], Metadata]] = {
    describe.__name__.lstrip("_"): describe
    for describe in (
        _raw_sources,
        _joined_graph,
        _id_map,
        _merged_nodes,
        _normalized_edges,
        _pruned_graph,
        _merged_edges,
        _exports,
        _release,
    )
} | {"qc_report": source_metadata, "release_report": graph_metadata}
