"""Choosing the release that the report, and the drop gate, compare a build with."""

from dataclasses import dataclass

from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.incremental.build import Build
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
class _PublishedReport:
    previous: Baseline | None


def previous_baseline(graph: Graph) -> Baseline | None:
    release = published_release(graph.build)
    if release is None or not (manifest := release.manifest).graph_digest:
        return None
    if _is_published(graph):
        # The release before it may be gone, but its own report tells how the two differ.
        layout = graph.build.project.layout
        report = records.load(_PublishedReport, release.path(layout.key(layout.report_data)))
        return report.previous if report else None
    return Baseline(manifest.graph_digest, manifest.created, manifest.ledger, changes_since_release(graph.build))
