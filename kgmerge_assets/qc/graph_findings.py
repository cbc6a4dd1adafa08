"""The findings that need the whole graph, and so cannot be added up from those of its sources."""

from functools import partial
from typing import Any

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.qc import conflicts, dangling
from kgmerge_assets.qc.hierarchy_findings import closure_findings
from kgmerge_assets.qc.mapping_direction import backward_mappings
from kgmerge_assets.qc.qc_report import qc_report
from kgmerge_assets.qc.repairs import find_repairs, merge_effect
from kgmerge_assets.qc.repairs.obsolete_terms import obsolete_term_repairs
from kgmerge_assets.qc.report import Repair
from kgmerge_assets.qc.statements import Statements
from kgmerge_assets.qc.tally import Findings, Tally, collect
from kgmerge_assets.qc.topology import Topology
from kgmerge_assets.qc.unmapped_columns import unmapped_columns
from kgmerge_assets.rules.components import MOST_COLLECTED
from kgmerge_assets.system.parallel import Task


def graph_findings(graph: Graph, found: Findings) -> tuple[Findings, Tally, list[Repair]]:
    """The sources' findings with the whole graph's, any edges that pruning should have taken, and the repairs."""
    build = graph.build
    edges = found.figures.get("edges", 0)
    with Workspace(build.engine) as space:
        hashes = graph.all_hashes(space)
        parts: list[Task[Any]] = [
            Task(edges, partial(_shape, graph, hashes)),
            Task(edges // 2, partial(_statements, graph, hashes, found)),
            Task(edges // 4, partial(_dangling, graph, hashes if edges <= merge_effect.MOST_EDGES else None)),
            Task(edges // 8, partial(_merging_and_mapping, graph)),
        ]
        # For a large graph, memory counts for more than the time that running them side by side saves.
        done = [part.run() for part in parts] if edges > MOST_COLLECTED else build.engine.run_all(parts)
    (shape, loose), statements, (missed, repairs), merges = done
    found = Findings.sum([found, shape, statements, merges, missed, closure_findings(build)])
    repairs += obsolete_term_repairs(graph) if found.table("deprecated_ends").total else []
    return found, loose, repairs


def _shape(graph: Graph, hashes: str) -> tuple[Findings, Tally]:
    """With the edges that pruning should have taken."""
    with Workspace(graph.build.engine) as space:
        topology = Topology(graph, hashes, space)
        found = topology.findings()
        is_wrong = found.figures["edges_without_a_node"] and graph.build.settings.dangling != "keep"
        return found, topology.loose_edges() if is_wrong else Tally()


def _statements(graph: Graph, hashes: str, counted: Findings) -> Findings:
    with Workspace(graph.build.engine) as space:
        edges = Statements(graph, hashes, counted.figures.get("edges", 0), space)
        denied = [edges.contradictions()] if counted.figures.get("negated_edges") else []
        return Findings.sum([edges.repeated_ids(), edges.apart(), *denied])


def _merging_and_mapping(graph: Graph) -> Findings:
    sampled = {name: output.summary.column_prefixes for name, output in qc_report.each(graph.build).items()}
    return Findings.sum([conflicts.merge_findings(graph), backward_mappings(graph), unmapped_columns(graph, sampled)])


def _dangling(graph: Graph, hashes: str | None) -> tuple[Findings, list[Repair]]:
    if not (edges := dangling.lacking_edges(graph.build)):
        return Findings(), []
    with Workspace(graph.build.engine) as space:
        lacking = space.keep(edges)
        missed = collect(graph.build.engine, {"missing_ids": dangling.missing_ids(f"select * from {lacking}")})
        return missed, find_repairs(graph, lacking, hashes, space)
