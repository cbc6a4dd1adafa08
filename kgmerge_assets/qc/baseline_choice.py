"""Choosing the release that the report, and the drop gate, compare a build with."""

from collections.abc import Mapping
from dataclasses import dataclass

from kgmerge_assets.graph.attributions import Attributions, attributions
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.inspection.changes import ReleaseDiff
from kgmerge_assets.model.attribution import Attribution, AttributionChange
from kgmerge_assets.model.manifest import Manifest
from kgmerge_assets.qc.baseline import Baseline
from kgmerge_assets.qc.comparison import changes_since_release
from kgmerge_assets.qc.previous import gate_baseline, published, published_release
from kgmerge_assets.system import records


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
    rows = known.changes if known and known.graph_digest == manifest.graph_digest else changes_since_release(build)
    metadata = _metadata_changes(manifest, attributions(build).summary)
    changes = ReleaseDiff(rows.nodes, rows.edges, metadata) if rows else None
    return Baseline(manifest.graph_digest, manifest.created, manifest.ledger, changes, release.version)


def _metadata_changes(old: Manifest, new: Attributions) -> tuple[AttributionChange, ...]:
    """Format 1 records no versions or licences, and so is not compared."""
    if old.format_version == 1:
        return ()
    own = {"license": old.license, "description": old.description, "url": old.url}
    before = _by_field(own, old.sources | old.mapping_sets)
    after = _by_field(new.graph, new.sources | new.mapping_sets)
    changed = (key for key in after | before if before.get(key) != after.get(key))
    return tuple(AttributionChange(*key, before.get(key), after.get(key)) for key in changed)


def _by_field(
    of_graph: Mapping[str, str | None], of_inputs: Mapping[str, Attribution]
) -> dict[tuple[str | None, str], str]:
    stated = [(None, of_graph), *((name, attribution.known()) for name, attribution in of_inputs.items())]
    return {(name, field): value for name, values in stated for field, value in values.items() if value}
