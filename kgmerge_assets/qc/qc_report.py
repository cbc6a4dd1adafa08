"""`qc_report`: a source's row ledger, dangling analysis and statistics."""

from dataclasses import astuple, dataclass, fields

from kgmerge_assets.graph.final_graph import graph_of
from kgmerge_assets.graph.joined_graph import joined_graph, rows_read
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, partitioned
from kgmerge_assets.model.ledger import LedgerRow, ledger_figures
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.qc.dangling import loose_edges
from kgmerge_assets.qc.empty_columns import empty_columns
from kgmerge_assets.qc.figures import described
from kgmerge_assets.qc.report import TOTALLED
from kgmerge_assets.qc.report_link import report_link
from kgmerge_assets.qc.row_counts import ledger_rows
from kgmerge_assets.qc.source_figures import source_findings
from kgmerge_assets.qc.tally import Findings
from kgmerge_assets.qc.unmapped_columns import ColumnPrefixes, sampled_prefixes
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.database import ReleaseTable


@dataclass(frozen=True)
class SourceReport:
    ledger: tuple[LedgerRow, ...]
    findings: Findings
    column_prefixes: tuple[ColumnPrefixes, ...]


def _metadata(build: Build, name: str) -> Metadata:
    report = qc_report(build, name).summary
    totals = {table: tally.total for table, tally in report.findings.tables.items() if table in TOTALLED}
    dangling = {"dangling_edges": pruned_graph(build, name).summary.lacking_an_end}
    link = report_link(build.project.layout, anchor=f"source-{build.project.ranks[name] + 1}")
    return {**link, **described(report.findings, report.ledger), **totals, **dangling}


def _ledger_table(build: Build) -> list[ReleaseTable]:
    columns = {each.name: "bigint" if each.type is int else "text" for each in fields(LedgerRow)}
    return [ReleaseTable.of_rows("row_ledger", columns, list(map(astuple, ledger(build))))]


@partitioned(
    SourceReport,
    upstream=[pruned_graph, merged_edges],
    settings=["gates.required_fields"],
    group="qc",
    metadata=_metadata,
    tables=_ledger_table,
)
def qc_report(build: Build, name: str) -> Recipe[SourceReport]:
    """Where each of the source's rows went, its dangling edges and its statistics."""
    graph, required = graph_of(build), build.settings.gates.required_fields
    needs = graph.needs(name, KINDS) | {
        "the rows it read": joined_graph(build, name).content,
        "its remapped nodes": graph.nodes.resolution.get(name),
        "gates.required_fields": required and [required.nodes, required.edges],
    }

    def make(_: AnyPath) -> SourceReport:
        rows, placeholders = ledger_rows(graph, name), graph.edges.placeholders.rows_of(name)
        added = {"nodes": placeholders, "placeholder_nodes": placeholders, "loose_edges": loose_edges(build, name)}
        parts = [Findings(ledger_figures(rows)), Findings(added), source_findings(graph, name, rows)]
        return SourceReport(rows, Findings.sum([*parts, empty_columns(build, name)]), sampled_prefixes(build, name))

    return Recipe(make, needs, size=rows_read(build, name))


def ledger(build: Build) -> list[LedgerRow]:
    return [row for output in qc_report.each(build).values() for row in output.summary.ledger]
