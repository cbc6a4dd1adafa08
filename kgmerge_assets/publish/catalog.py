"""All cached stages of a project, for what concerns every one of them."""

from collections.abc import Iterator
from typing import Any

from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.id_map import id_map, live_partitions
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.merged_nodes import merged_nodes
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.previews import preview_partitions, previews
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.graph.raw_sources import raw_sources
from kgmerge_assets.graph.table_stages import table_inputs, table_partitions
from kgmerge_assets.graph.transforming import transformer_of
from kgmerge_assets.incremental.cluster_inputs import sweep_checksums
from kgmerge_assets.incremental.inputs import Input, fingerprinted, remove_old_copies, remove_old_downloads
from kgmerge_assets.incremental.stage import WHOLE, Build, Stage
from kgmerge_assets.model.manifest import FileRecord
from kgmerge_assets.publish.exports import exports
from kgmerge_assets.qc.qc_report import qc_report
from kgmerge_assets.qc.release_report import release_report
from kgmerge_assets.read.files.input_file import InputFile

PER_SOURCE: tuple[Stage[Any], ...] = (raw_sources, joined_graph, normalized_edges, pruned_graph, qc_report, exports)
GRAPH_STAGES: tuple[Stage[Any], ...] = (
    raw_sources,
    joined_graph,
    id_map,
    merged_nodes,
    normalized_edges,
    pruned_graph,
    merged_edges,
    qc_report,
    release_report,
    exports,
)


def asset_partitions(build: Build) -> dict[Stage[Any], list[str]]:
    """The graph's stages before `release`, in order, each with its partitions."""
    sources = list(build.project.sources)
    return {stage: sources if stage in PER_SOURCE or not sources else [WHOLE] for stage in GRAPH_STAGES}


def all_inputs(build: Build) -> list[FileRecord]:
    """Every file that the release is made from, other than code."""
    counted = list(table_inputs(build))
    others = []
    if build.project.sources:
        counted += [each for raw in raw_sources.each(build).values() for each in raw.summary.inputs]
        counted += id_map(build).summary.inputs
        others = list(_uncounted_inputs(build))
    known = {each.path for each in counted}
    checksums = {each.file.label: each.sha256 for each in others if each.file.label not in known}
    return [
        *(FileRecord(each.path, each.sha256, each.rows) for each in counted),
        *(FileRecord(label, sha256, None) for label, sha256 in checksums.items()),
    ]


def _uncounted_inputs(build: Build) -> Iterator[Input]:
    """Files that are not read as rows."""
    for name in build.project.sources:
        if transformer := transformer_of(build, name):
            yield from transformer.files.values()
    if file := build.settings.gates.qc_expect:
        yield fingerprinted(build, InputFile(build.project.root / file, file))


def sweep(build: Build) -> None:
    """Remove what the cache holds for sources, tables and mapping files that the project no longer has."""
    live = asset_partitions(build) | live_partitions(build) | table_partitions(build)
    for stage, partitions in (live | {previews: preview_partitions(build)}).items():
        build.cache.keep_only(stage.name, partitions)
    sweep_checksums(build)
    remove_old_downloads(build.project)
    remove_old_copies(build.project)
