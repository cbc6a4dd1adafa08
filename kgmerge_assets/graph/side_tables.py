"""The rows that did not stay in the graph as they were, source by source: the release's other row tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from kgmerge_assets.graph.chosen_edges import ChosenEdges
from kgmerge_assets.graph.final_graph import Graph
from kgmerge_assets.graph.pruned_graph import fates_of, pruned_graph
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Kind
from kgmerge_assets.rules import endpoints, pruning


@dataclass(frozen=True)
class RowTable:
    """A release table with all the columns of its kind, and these bookkeeping columns with their SQL types."""

    name: str
    kind: Kind
    # The ledger's column that says about how many rows it has.
    outcome: str
    extra: dict[str, str]


_MERGE = {"_merged_into": "text", "_first": "boolean"}
ROW_TABLES = (
    RowTable("nodes", "nodes", "kept", {}),
    RowTable("edges", "edges", "kept", {}),
    RowTable("dangling_edges", "edges", "dangling", {"_missing": "text"}),
    RowTable("duplicate_nodes", "nodes", "merged", _MERGE | {"_former_id": "text"}),
    RowTable("duplicate_edges", "edges", "merged", _MERGE),
    RowTable("singleton_nodes", "nodes", "singleton", {}),
    RowTable("filtered_nodes", "nodes", "filtered", {"_filter": "text"}),
    RowTable("filtered_edges", "edges", "filtered", {"_filter": "text"}),
)


def table_rows(graph: Graph, table: str, source: str) -> Iterator[Rows]:
    """A source's rows of one of the `ROW_TABLES`, as one query for each stage that holds some."""
    nodes, edges = graph.nodes, graph.edges
    node_columns = tuple(nodes.columns)
    stored = {
        "duplicate_nodes": (nodes.duplicates, node_columns),
        "filtered_nodes": (nodes.filtered, node_columns),
    }
    late = {
        "singleton_nodes": edges.singletons,
        "filtered_nodes": edges.filtered_nodes,
        "filtered_edges": edges.filtered_edges,
    }
    fate = {"dangling_edges": pruning.DANGLING, "filtered_edges": pruning.FILTERED}.get(table)
    spec = next(row_table for row_table in ROW_TABLES if row_table.name == table)

    if table == spec.kind and source in graph.sources(spec.kind):
        yield graph.source_rows(source, spec.kind)
    if table in stored and source in stored[table][0].digests:
        yield Rows(graph.part(stored[table][0], source), stored[table][1])
    if table == "duplicate_edges" and source in edges.duplicates.digests:
        yield graph.duplicate_edges(source)
    if fate and pruned_graph(graph.build, source).summary.counts.get(fate):
        verdicts = f"select * from {fates_of(graph.build, source)} where _fate = {sql.text(fate)}"
        yield endpoints.picked_by(ChosenEdges(graph.build, source).as_written, verdicts, spec.extra)
    if table in late and source in late[table].digests:
        yield _chosen(graph, spec, source, graph.part(late[table], source))


def _chosen(graph: Graph, table: RowTable, source: str, verdicts: str) -> Rows:
    """The whole rows that a query of `_row` and the table's bookkeeping columns picks."""
    if table.kind == "nodes":
        rows = Rows(graph.part(graph.nodes.nodes, source), tuple(graph.nodes.columns))
    else:
        rows = ChosenEdges(graph.build, source).only(verdicts).rows
    picked = ", ".join(["t.*", *(f"v.{name}" for name in table.extra)])
    return Rows(f"select {picked} from ({rows.query}) as t join ({verdicts}) as v on v._row = t._row", rows.columns)
