"""`qc_report`: a source's row ledger, dangling analysis and statistics."""

from dataclasses import dataclass

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import joined_graph, rows_read
from kgmerge_assets.incremental.stage import Build, Recipe, partitioned
from kgmerge_assets.model.ledger import LedgerRow, ledger_figures
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.qc.dangling import loose_edges
from kgmerge_assets.qc.row_counts import ledger_rows
from kgmerge_assets.qc.source_figures import source_findings
from kgmerge_assets.qc.tally import Findings
from kgmerge_assets.system.paths import AnyPath


@dataclass(frozen=True)
class SourceReport:
    ledger: tuple[LedgerRow, ...]
    findings: Findings


@partitioned(SourceReport)
def qc_report(build: Build, name: str) -> Recipe[SourceReport]:
    graph, required = graph_of(build), build.settings.gates.required_fields
    needs = {f"its share of the {kind}": graph.source_digest(name, kind) for kind in KINDS} | {
        "the rows it read": joined_graph(build, name).content,
        "its remapped nodes": graph.nodes.resolution.get(name),
        "gates.required_fields": required and [required.nodes, required.edges],
    }

    def make(_: AnyPath) -> SourceReport:
        rows, placeholders = ledger_rows(graph, name), graph.edges.placeholders.rows_of(name)
        added = {"nodes": placeholders, "placeholder_nodes": placeholders, "loose_edges": loose_edges(build, name)}
        parts = [Findings(ledger_figures(rows)), Findings(added), source_findings(graph, name, rows)]
        return SourceReport(rows, Findings.sum(parts))

    return Recipe(needs, make, size=rows_read(build, name))


def ledger(build: Build) -> list[LedgerRow]:
    return [row for output in qc_report.each(build).values() for row in output.summary.ledger]
