"""`qc_report`: a source's row ledger, dangling analysis and statistics."""

from dataclasses import astuple, dataclass, fields

from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.joined_graph import joined, joined_graph, rows_read
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, partitioned
from kgmerge_assets.incremental.stored import TableBySource
from kgmerge_assets.inputs.rule_files import rule_file
from kgmerge_assets.model.ledger import LedgerRow, ledger_figures
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.qc.biolink_rules import Violation
from kgmerge_assets.qc.mapping_findings import ColumnPrefixes, sampled_prefixes
from kgmerge_assets.qc.report import described, report_link
from kgmerge_assets.qc.source_findings import kept_dangling_edges, source_findings, source_violations
from kgmerge_assets.qc.tables import TOTALLED
from kgmerge_assets.qc.tally import Findings, Tally
from kgmerge_assets.qc.validation import rule_tables
from kgmerge_assets.system.paths import AnyPath
from kgmerge_assets.write.database import ReleaseTable


@dataclass(frozen=True)
class SourceReport:
    ledger: tuple[LedgerRow, ...]
    findings: Findings
    column_prefixes: tuple[ColumnPrefixes, ...]
    violations: tuple[Violation, ...]


def _metadata(build: Build, name: str) -> Metadata:
    report = qc_report(build, name).summary
    totals = {table: tally.total for table, tally in report.findings.tables.items() if table in TOTALLED}
    dangling = {"dangling_edges": pruned_graph(build, name).summary.lacking_an_end}
    link = report_link(build.project.layout, anchor=f"source-{build.project.ranks[name] + 1}")
    return {**link, **described(report.findings, report.ledger), **totals, **dangling}


def _ledger_table(build: Build) -> list[ReleaseTable]:
    columns = {field.name: "bigint" if field.type is int else "text" for field in fields(LedgerRow)}
    return [ReleaseTable.of_rows("row_ledger", columns, list(map(astuple, ledger(build))))]


@partitioned(
    SourceReport,
    upstream=[pruned_graph, merged_edges],
    settings=["gates.required_fields", "biolink.extend", "biolink.infores"],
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
        "biolink.infores": (catalog := build.settings.biolink.infores) and rule_file(build, catalog).sha256,
    }

    def make(_: AnyPath) -> SourceReport:
        rows, placeholders = _ledger_rows(graph, name), graph.edges.placeholders.rows_of(name)
        added = {
            "nodes": placeholders,
            "placeholder_nodes": placeholders,
            "loose_edges": kept_dangling_edges(build, name),
        }
        parts = [Findings(ledger_figures(rows)), Findings(added), source_findings(graph, name, rows)]
        violations = tuple(source_violations(graph, name))
        # The rule on edges' ends needs the nodes of all sources, so only the whole graph has its table.
        tables = {rule: tally for rule, tally in rule_tables(violations).items() if rule != "domain_and_range"}
        findings = Findings.sum([*parts, Findings({}, tables), _empty_columns(build, name)])
        return SourceReport(rows, findings, sampled_prefixes(build, name), violations)

    return Recipe(make, needs, size=rows_read(build, name))


def ledger(build: Build) -> list[LedgerRow]:
    return [row for output in qc_report.each(build).values() for row in output.summary.ledger]


def _ledger_rows(graph: Graph, source: str) -> tuple[LedgerRow, ...]:
    return tuple(
        _ledger_row(graph, source, kind)
        for kind in KINDS
        if graph.build.project.sources[source].inputs(kind) or joined(graph.build, source, kind).ingested.rows_read
    )


def _ledger_row(graph: Graph, source: str, kind: Kind) -> LedgerRow:
    """Each outcome is counted from its own rows, never by subtraction."""
    build, nodes, edges = graph.build, graph.nodes, graph.edges
    read = joined(build, source, kind)

    def count(*tables: TableBySource) -> int:
        return sum(table.rows_of(source) for table in tables)

    if kind == "nodes":
        duplicates, kept = nodes.duplicates, graph.source_rows(source, kind).where("_row >= 0").query
        filtered, dangling, singleton = count(nodes.filtered, edges.filtered_nodes), 0, count(edges.singletons)
        remapped = sum(resolved.remapped for resolved in nodes.resolution.get(source, {}).values())
    else:
        pruned = pruned_graph(build, source).summary
        duplicates, kept = edges.duplicates, graph.first_rows(source).hashes
        filtered, dangling, singleton = pruned.filtered + count(edges.filtered_edges), pruned.dangling, 0
        remapped = normalized_edges(build, source).summary.remapped
    [(merged, kept_rows)] = build.engine.rows(f"""
        select (select count(*) from ({graph.part(duplicates, source)} and not _first) as t) as merged,
            (select count(*) from ({kept}) as t) as kept""")
    ingested = read.ingested
    return LedgerRow(
        source,
        kind,
        ingested.rows_read,
        ingested.rejected.rows,
        filtered,
        dangling,
        merged,
        singleton,
        kept_rows,
        read.rows_in,
        remapped,
        copies=normalized_edges(build, source).summary.added_copies if kind == "edges" else 0,
    )


def _empty_columns(build: Build, source: str) -> Findings:
    """The columns that the files have and never fill, but for those that a transformer or ontology reader made."""
    summary = joined_graph(build, source).summary
    read = {kind: rows.ingested for kind, rows in summary.kinds.items() if kind not in summary.transformed}
    empty = Tally.of(
        {"source": source, "kind": kind, "column": name}
        for kind, rows in read.items()
        for name, column in rows.accepted.columns.items()
        if rows.accepted.rows and not rows.ontologies and column.item in ("none", "blank")
    )
    return Findings({}, {"empty_columns": empty} if empty.rows else {})
