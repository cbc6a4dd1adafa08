"""Counting a source's ledger rows. Each outcome is counted from its own rows, never by subtraction."""

from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.joined_graph import joined
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.pruned_graph import pruned_graph
from kgmerge_assets.incremental.stored import TableBySource
from kgmerge_assets.model import sql
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.schema import KINDS, Kind


def ledger_rows(graph: Graph, source: str) -> tuple[LedgerRow, ...]:
    return tuple(
        _row(graph, source, kind)
        for kind in KINDS
        if graph.build.project.sources[source].inputs(kind) or joined(graph.build, source, kind).ingested.rows_read
    )


def _row(graph: Graph, source: str, kind: Kind) -> LedgerRow:
    build, nodes, edges = graph.build, graph.nodes, graph.edges
    read = joined(build, source, kind)

    def count(*tables: TableBySource) -> int:
        return sum(table.rows_of(source) for table in tables)

    if kind == "nodes":
        duplicates, kept = nodes.duplicates, graph.source_rows(source, kind).where("_row >= 0").query
        filtered, dangling, singleton = count(nodes.filtered, edges.filtered_nodes), 0, count(edges.singletons)
        remapped = sum(each.remapped for each in nodes.resolution.get(source, {}).values())
    else:
        pruned = pruned_graph(build, source).summary
        duplicates, kept = edges.duplicates, graph.first_rows(source).hashes
        filtered, dangling, singleton = pruned.filtered + count(edges.filtered_edges), pruned.dangling, 0
        remapped = normalized_edges(build, source).summary.remapped
    counts = [
        f"(select count(*) from ({query}) as t)" for query in (f"{graph.part(duplicates, source)} and not _first", kept)
    ]
    [(merged, kept_rows)] = build.engine.rows(
        f"select {sql.select_list(dict(zip(('merged', 'kept'), counts, strict=True)))}"
    )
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
    )
