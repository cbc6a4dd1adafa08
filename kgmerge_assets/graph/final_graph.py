"""The finished graph as queries over the stages' outputs. QC, the exports and the database all read it here."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from kgmerge_assets.engines.base import Workspace
from kgmerge_assets.graph.joined_graph import input_columns, joined
from kgmerge_assets.graph.merge_candidates import candidates_of, mergeable
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.merged_nodes import merged_nodes
from kgmerge_assets.graph.normalized_edges import ChosenEdges, edge_columns, normalized_edges, stacked_hashes
from kgmerge_assets.graph.pruned_graph import flagged_edges, kept_edges, pruned_graph
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Needs
from kgmerge_assets.incremental.stored import TableBySource
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import RowRange, Rows, appended, of_source, stacked, with_ranks
from kgmerge_assets.model.schema import KINDS, ROW_BITS, TRIPLE, Column, Kind, Schema, unify
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import edge_ids, edge_merge, endpoints, pruning
from kgmerge_assets.rules.endpoints import HASH_COLUMNS, edge_hashes, is_hashed, with_new_id_hashes
from kgmerge_assets.rules.pruning import without
from kgmerge_assets.store.fingerprints import digest

_LEADING: dict[Kind, tuple[str, ...]] = {
    "nodes": ("id", "category", "name", "description", "xref", "provided_by"),
    "edges": ("id", *TRIPLE, "category", "relation", "provided_by"),
}


class Graph:
    """A source's rows of the graph are the nodes or edges whose first row it gave."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self._node_output, self._edge_output = merged_nodes(build), merged_edges(build)
        self.nodes, self.edges = self._node_output.summary, self._edge_output.summary

    @cached_property
    def columns(self) -> dict[Kind, Schema]:
        """The release's columns, in their order."""
        added_to_nodes = {"provided_by": Column(is_list=True)} if self.edges.placeholders.rows else {}
        added_to_edges = {"original_id": self.edges.columns["id"]} if self.edges.replaces_ids else {}
        unordered: dict[Kind, Schema] = {
            "nodes": unify([added_to_nodes | input_columns(self.build, "nodes"), self.nodes.columns]),
            "edges": unify([edge_columns(self.build), self.edges.columns, added_to_edges]),
        }
        return {
            kind: {name: columns[name] for name in _LEADING[kind] if name in columns} | columns
            for kind, columns in unordered.items()
        }

    def source_columns(self, source: str, kind: Kind) -> Schema:
        """The release's columns, of which only those that the source fills can need escaping."""
        held = self.source_rows(source, kind)
        return {
            name: column if held.has(name) else replace(column, needs_escaping=False)
            for name, column in self.columns[kind].items()
        }

    def relation(self, table: TableBySource) -> Relation:
        """A table of `self.nodes` or `self.edges`."""
        of_nodes = any(table is own for own in (self.nodes.nodes, self.nodes.duplicates, self.nodes.filtered))
        return table.relation(self.build.engine, (self._node_output if of_nodes else self._edge_output).folder)

    def part(self, table: TableBySource, source: str) -> Query:
        """A query of a source's rows in such a table."""
        return of_source(self.relation(table), source)

    def sources(self, kind: Kind) -> list[str]:
        """The sources that may have rows of a kind, in rank order."""
        if kind == "nodes":
            return [
                name
                for name in self.build.project.sources
                if name in self.nodes.nodes.digests | self.edges.placeholders.digests
            ]
        return [name for name in self.build.project.sources if joined(self.build, name, kind).ingested.accepted.rows]

    def source_rows(self, source: str, kind: Kind) -> Rows:
        return self._source_nodes(source) if kind == "nodes" else self._source_edges(source)

    def whole(self, kind: Kind, columns: tuple[str, ...] | None = None) -> Rows:
        """All sources' rows, with `_source` and `__rank`."""
        rows = {name: self.source_rows(name, kind) for name in self.sources(kind)}
        return stacked(rows, columns or self.columns[kind], self.build.project.ranks)

    def first_rows(self, source: str) -> ChosenEdges:
        """The input rows that give a source's final edges their positions and triples."""
        edges = kept_edges(self.build, source)
        for table, condition in ((self.edges.filtered_edges, "true"), (self.edges.duplicates, "not _first")):
            edges = edges.without(f"{self.part(table, source)} and {condition}") if source in table.digests else edges
        return edges

    def without_ends(self, source: str) -> Rows:
        """A source's final edges, for a query that reads neither their ends nor their ids."""
        return self._with_merged_values(self.first_rows(source).as_written, source)

    def duplicate_edges(self, source: str) -> Rows:
        """The source's rows of merged groups, with `_first` and `_merged_into`. It must have some."""
        rows = candidates_of(self.build, source)
        assert rows
        members = self.part(self.edges.duplicates, source)
        query = (
            f"select t.*, d._first, d._merged_into from ({rows.query}) as t join ({members}) as d on d._row = t._row"
        )
        return Rows(query, rows.columns)

    def all_duplicate_edges(self, columns: Iterable[str]) -> Rows:
        """All sources' `duplicate_edges`, with `_source` and `__rank`. One join is quicker to plan than one each."""
        by_source = {name: rows for name in self.edges.duplicates.digests if (rows := candidates_of(self.build, name))}
        candidates = stacked(by_source, columns, self.build.project.ranks)
        query = f"""
            select t.*, d._first, d._merged_into from {candidates.relation} as t
            join {self.relation(self.edges.duplicates)} as d on d._source = t._source and d._row = t._row"""
        return Rows(query, candidates.columns)

    def merged_edges(self, duplicates: Rows) -> Rows:
        """From `all_duplicate_edges`, the edge that each group became, before any new id."""
        merged = Rows(self.relation(self.edges.merged).query, self.edges.merged_columns)
        values = {name: sql.names([name], "m" if merged.has(name) else "d") for name in duplicates.columns}
        query = f"""
            select d._source, d._row, d.__rank, {sql.select_list(values)} from {duplicates.relation} as d
            join {merged.relation} as m on m._source = d._source and m._row = d._row"""
        return Rows(query, duplicates.columns)

    def all_hashes(self, space: Workspace) -> Query:
        """The `edge_hashes` of all final edges before any new id, with `__rank` in place of `_row`."""
        edges = self.edges
        hashes = stacked_hashes(space, list(map(self.first_rows, self.sources("edges"))))
        if any(map(is_hashed, edges.merged_columns)):
            duplicates = self.all_duplicate_edges(filter(is_hashed, edges.columns))
            kept = space.keep(edge_hashes(self.merged_edges(duplicates), __rank="__rank"))
            merged = f"select __rank, {sql.names(HASH_COLUMNS)} from {kept}"
            hashes = sql.union([without(hashes, merged, "__rank"), merged])
        return hashes

    def with_new_ids(self, hashes: Query) -> Query:
        """`all_hashes` with the hashes of derived ids."""
        new_ids = self.edges.new_ids
        return (
            with_new_id_hashes(hashes, with_ranks(self.relation(new_ids), self.build.project.ranks))
            if new_ids.rows
            else hashes
        )

    def row_ranges(self, source: str, kind: Kind, most: int = 0) -> list[RowRange]:
        """Ranges of `_row` that cover a source's rows. Each is one parsed part, or several to keep them to `most`."""
        last_rows = [part.last_row for part in joined(self.build, source, kind).ingested.accepted.parts]
        if kind == "edges" and (copies := normalized_edges(self.build, source).summary.copies):
            last_rows += copies.range_ends
        step = max(math.ceil(len(last_rows) / most), 1) if most else 1
        ends = [last_rows[at : at + step][-1] for at in range(0, len(last_rows), step)]
        starts = [-(1 << ROW_BITS), *(end + 1 for end in ends)]
        return list(zip(starts, ends or [0], strict=False))

    def source_digest(self, source: str, kind: Kind) -> str:
        """Changes whenever a source's rows of that kind, or what became of its other rows, may have."""
        nodes, edges = self.nodes, self.edges
        if kind == "nodes":
            tables = [
                nodes.nodes,
                nodes.duplicates,
                nodes.filtered,
                edges.filtered_nodes,
                edges.singletons,
                edges.placeholders,
            ]
            base = joined(self.build, source, kind).content
        else:
            tables = [edges.merged, edges.duplicates, edges.new_ids, edges.filtered_edges]
            merged_columns = source in edges.merged.digests and edges.merged_columns
            base = digest([pruned_graph(self.build, source).content, edges.collapses, merged_columns])
        return digest([base, [table.digests.get(source) for table in tables]])

    def needs(self, source: str, kinds: Iterable[Kind]) -> Needs:
        """Narrows `pruned_graph` and `merged_edges` to a source's rows of some kinds."""
        return {pruned_graph: {}, merged_edges: {f"its {kind}": self.source_digest(source, kind) for kind in kinds}}

    @cached_property
    def content(self) -> str:
        """Equal for equal graphs."""
        sources = [(name, self.source_digest(name, kind)) for name in self.build.project.sources for kind in KINDS]
        return digest([sources, self.columns])

    def _without(self, query: Query, source: str, *tables: TableBySource) -> Query:
        for table in tables:
            query = without(query, self.part(table, source)) if source in table.digests else query
        return query

    def _source_nodes(self, source: str) -> Rows:
        nodes = self._without(
            self.part(self.nodes.nodes, source), source, self.edges.filtered_nodes, self.edges.singletons
        )
        rows = Rows(nodes, tuple(self.nodes.columns))
        if source not in self.edges.placeholders.digests:
            return rows
        placeholders = pruning.placeholder_rows(self.part(self.edges.placeholders, source))
        return appended(rows, placeholders) if source in self.nodes.nodes.digests else placeholders

    def _with_merged_values(self, rows: Rows, source: str) -> Rows:
        if source not in self.edges.merged.digests or not self.edges.merged_columns:
            return rows
        return edge_merge.with_merged_values(
            rows, Rows(self.part(self.edges.merged, source), self.edges.merged_columns)
        )

    def _source_edges(self, source: str) -> Rows:
        rows = self._with_merged_values(mergeable(self.first_rows(source), self.edges.collapses), source)
        if source in self.edges.new_ids.digests:
            rows = edge_ids.renamed(rows, self.part(self.edges.new_ids, source))
        return rows


def graph_of(build: Build) -> Graph:
    """The build's graph, whose stages are brought up to date first."""
    return build.once("graph", lambda: Graph(build))


# The rows that did not stay in the graph as they were, source by source: the release's other row tables.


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
    outcome = {"dangling_edges": pruning.DANGLING, "filtered_edges": pruning.FILTERED}.get(table)
    spec = next(row_table for row_table in ROW_TABLES if row_table.name == table)

    if table == spec.kind and source in graph.sources(spec.kind):
        yield graph.source_rows(source, spec.kind)
    if table in stored and source in stored[table][0].digests:
        yield Rows(graph.part(stored[table][0], source), stored[table][1])
    if table == "duplicate_edges" and source in edges.duplicates.digests:
        yield graph.duplicate_edges(source)
    if outcome and pruned_graph(graph.build, source).summary.counts.get(outcome):
        verdicts = f"select * from {flagged_edges(graph.build, source)} where __outcome = {sql.text(outcome)}"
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
