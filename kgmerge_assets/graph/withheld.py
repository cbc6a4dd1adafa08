"""An edition publishes no value of a row that it leaves out, so its audit tables lack such rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.schema import KINDS
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.write.database import ReleaseTable, TablePartition

# The tables that hold only the final graph's rows, and counts. Any other, a new one too, is empty in an edition.
_OF_THE_GRAPH = ("nodes", "edges", "duplicate_edges", "row_ledger", "sources", "mapping_sets", "release_info")


def as_published(build: Build, table: ReleaseTable) -> ReleaseTable:
    """A release table as this graph may publish it."""
    # Views and finished files are the closure's and the derived tables, which are made from what is published.
    if not build.project.edition or table.name in _OF_THE_GRAPH or table.view or table.files:
        return table
    graph = graph_of(build)
    if table.name == "mappings":
        return _narrowed(graph, table, _mappings_of_nodes)
    if table.name == "duplicate_nodes":
        return _narrowed(graph, table, _rows_of_nodes) if _has_lost_nodes(graph) else table
    return replace(table, partitions={})


def _has_lost_nodes(graph: Graph) -> bool:
    return any(each.rows for each in (graph.nodes.filtered, graph.edges.filtered_nodes, graph.edges.singletons))


def _narrowed(graph: Graph, table: ReleaseTable, narrow: Callable[[Graph, str], str]) -> ReleaseTable:
    nodes = digest([graph.source_digest(name, KINDS[0]) for name in graph.build.project.sources])

    def queries(partition: TablePartition, ranges: int) -> list[str]:
        return [narrow(graph, query) for query in partition.queries(ranges)]

    partitions = {
        key: TablePartition(digest([each.digest, nodes]), each.rows, partial(queries, each))
        for key, each in table.partitions.items()
    }
    return replace(table, partitions=partitions)


def _node_ids(graph: Graph) -> str:
    return graph.whole("nodes", ("id",)).query


def _rows_of_nodes(graph: Graph, duplicates: str) -> str:
    """Without the rows that merged into a node which was then removed."""
    return f"select d.* from ({duplicates}) as d semi join ({_node_ids(graph)}) as n on n.id = d._merged_into"


def _mappings_of_nodes(graph: Graph, mappings: str) -> str:
    """Those that lead to the edition's nodes. A group goes whole if a filtered node row stated one of its mappings."""
    kept = f"select m.* from ({mappings}) as m semi join ({_node_ids(graph)}) as n on n.id = m.subject_id"
    if not graph.nodes.filtered.rows:
        return kept
    filtered = f"select _file as file, {sql.LINE} as line from {graph.relation(graph.nodes.filtered)}"
    stated = f"select m.* from ({mappings}) as m semi join ({filtered}) as f on f.file = m.file and f.line = m.line"
    return f"select m.* from ({kept}) as m anti join ({stated}) as s on s.subject_id = m.subject_id"
