"""The tables of a release: the graph's own, the denormalized views, and the registry of all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from kgmerge_assets import biolink
from kgmerge_assets.graph.attributions import attributions
from kgmerge_assets.graph.changed_edges import ChangedRows, changed_since
from kgmerge_assets.graph.closure.closure_inputs import closure_settings, graph_needs, has_closure
from kgmerge_assets.graph.closure.closure_stage import (
    GROUP,
    closure,
    closure_size,
    information_content,
    node_field_lists,
    release_tables,
    table_metadata,
    term_lists,
)
from kgmerge_assets.graph.final_graph import ROW_TABLES, Graph, RowTable, graph_of, table_rows
from kgmerge_assets.graph.joined_graph import joined_graph
from kgmerge_assets.graph.mappings.id_map import id_map
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, Stage, lineage, whole
from kgmerge_assets.incremental.stored import Table
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.manifest import FORMAT_VERSION
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.sql import Query
from kgmerge_assets.model.typed import sql_type, typed_query
from kgmerge_assets.model.version import __version__
from kgmerge_assets.project.project import Project
from kgmerge_assets.qc.qc_report import ledger, qc_report
from kgmerge_assets.rules import denormalizing
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.write.database import Patch, ReleaseTable, TablePartition, View, over_tables

# Where each row came from.
ORIGIN = {"_source": "text", "_file": "text", "_line": "bigint"}
# Compressing these columns takes almost half of the time to write the file, and saves only half of their size.
_RARELY_REPEATED = ("id", "subject", "object", "original_subject", "original_object", "publications")


def graph_tables(build: Build) -> list[ReleaseTable]:
    """The graph's own tables, those of the rows that left it, and the facts about the release."""
    graph, rows = graph_of(build), ledger(build)
    facts = {
        "format_version": str(FORMAT_VERSION),
        "name": build.settings.name,
        "kgmerge_version": __version__,
        "biolink_version": biolink.VERSION,
        "graph_digest": graph.content,
        **build.settings.about,
    }
    return [
        *(_row_table(graph, table, rows) for table in ROW_TABLES),
        ReleaseTable.of_rows("release_info", {"key": "text", "value": "text"}, list(facts.items())),
    ]


def _row_table(graph: Graph, table: RowTable, rows: Sequence[LedgerRow]) -> ReleaseTable:
    columns = graph.columns[table.kind]
    sizes = {row.source: getattr(row, table.outcome) for row in rows if row.kind == table.kind}

    def queries(source: str, only: ChangedRows | None, ranges: int) -> list[str]:
        selected = [only.among(stored) if only else stored for stored in table_rows(graph, table.name, source)]
        if ranges > 1:
            row_ranges = graph.row_ranges(source, table.kind, ranges)
            selected = [
                part.where(f"_row between {first} and {last}") for part in selected for first, last in row_ranges
            ]
        line = sql.case([("_row >= 0", sql.LINE)], "null")
        bookkeeping = {"_source": sql.text(source), "_file": "_file", "_line": line} | {
            name: name for name in table.extra
        }
        return [typed_query(part, columns, **bookkeeping) for part in selected]

    def patch(source: str, earlier: str) -> Patch | None:
        if not (changed := changed_since(graph.build, source, earlier) if table.kind == "edges" else None):
            return None
        size = min(changed.count, sizes.get(source, 0))
        return Patch(changed.condition, TablePartition("", size, partial(queries, source, changed)))

    def partition(source: str) -> TablePartition:
        content, size = graph.source_digest(source, table.kind), sizes.get(source, 0)
        return TablePartition(content, size, partial(queries, source, None), partial(patch, source))

    partitions = {
        source: partition(source)
        for source in graph.build.project.sources
        if source in sizes or source in graph.sources(table.kind)
    }
    types = {name: sql_type(column) for name, column in columns.items()} | ORIGIN | table.extra
    # Where most ids are derived, rows tend to hold little else, and the file would double.
    edges = sum(row.kept for row in rows if row.kind == "edges")
    is_wide = 2 * graph.edges.new_ids.rows <= edges
    # A large table of removed rows would make the file too big if it were left uncompressed.
    is_worth_it = table.name == table.kind or 10 * sum(sizes.values()) <= edges
    uncompressed = _RARELY_REPEATED if is_wide and is_worth_it else ()
    return ReleaseTable(table.name, sql.empty(types), partitions, "_source", uncompressed)


# `denormalized_edges` and `denormalized_nodes`: views that join the graph to the closure's lists.


@dataclass(frozen=True)
class Denormalized:
    """Nothing is stored but the view's query, with the types of its columns and a digest of what it reads."""

    query: str
    columns: dict[str, str]
    digest: str


def _recipe(build: Build, query: str, kinds: Sequence[Kind], stored: Sequence[Table]) -> Recipe[Denormalized]:
    """The query reads the graph's tables of these kinds, and the stored tables of lists."""
    columns = graph_of(build).columns
    types: dict[str, dict[str, str]] = {
        kind: {name: sql_type(column) for name, column in columns[kind].items()} | ORIGIN for kind in KINDS
    }
    others = {table.name: denormalizing.list_columns(table.name) for table in stored}
    empty = over_tables({name: sql.empty(typed) for name, typed in {**types, **others}.items()}, query)

    needs = graph_needs(build, *kinds) | {"closure": empty}

    def make(_: object) -> Denormalized:
        bound = build.engine.local.cursor.sql(empty)
        return Denormalized(
            query, dict(zip(bound.columns, map(str, bound.types), strict=True)), digest([list(needs.values()), stored])
        )

    return Recipe(make, needs)


def _view(name: str, view: Denormalized, tables: list[ReleaseTable]) -> ReleaseTable:
    """A table with the partitions of the first of the tables that it reads."""
    base, others = tables[0], tables[1:]
    shared = [view.query, base.empty, [table.content for table in others]]

    def queries(source: str, _: int) -> list[str]:
        named = {base.name: base.query_of([base.partitions[source]])} | {table.name: table.query for table in others}
        return [over_tables(named, view.query)]

    partitions = {
        source: TablePartition(digest([partition.digest, shared]), partition.rows, partial(queries, source))
        for source, partition in base.partitions.items()
    }
    return replace(base, name=name, empty=sql.empty(view.columns), partitions=partitions, view=View(view.query, tables))


def _graph_tables(build: Build, *kinds: Kind) -> list[ReleaseTable]:
    tables = {table.name: table for table in graph_tables(build)}
    return [tables[kind] for kind in kinds]


def _edge_tables(build: Build) -> list[ReleaseTable]:
    lists = release_tables(term_lists, build)
    read = [*_graph_tables(build, "edges", "nodes"), *lists]
    return [_view("denormalized_edges", denormalized_edges(build).summary, read), *lists]


def _node_tables(build: Build) -> list[ReleaseTable]:
    lists = release_tables(node_field_lists, build)
    read = [*_graph_tables(build, "nodes"), *release_tables(term_lists, build), *lists]
    return [_view("denormalized_nodes", denormalized_nodes(build).summary, read), *lists]


def _metadata(kind: Kind) -> Callable[[Build, str], Metadata]:
    def metadata(build: Build, _: str) -> Metadata:
        rows = merged_edges.metadata(build, "")[kind]
        assert isinstance(rows, int)
        stage = denormalized_nodes if kind == "nodes" else denormalized_edges
        return table_metadata(rows, stage(build).summary.columns)

    return metadata


@whole(
    Denormalized,
    upstream=[merged_edges, term_lists],
    settings=["closure"],
    group=GROUP,
    enabled=has_closure,
    metadata=_metadata("edges"),
    tables=_edge_tables,
)
def denormalized_edges(build: Build) -> Recipe[Denormalized]:
    """Each edge with the labels, categories and ancestors of its ends."""
    settings, columns = closure_settings(build), graph_of(build).columns
    fields = dict.fromkeys(settings.edge_fields, True) | dict.fromkeys(settings.label_fields, False)
    known = graph_of(build.main).columns["edges"] | columns["edges"]
    for name in fields:
        if name.lower() not in map(str.lower, known):
            key, hint = "edge_fields" if fields[name] else "label_fields", suggestion(name, known)
            raise UsageError(f"`closure.{key}` names the column '{name}', which no edges have.{hint}")
    query = denormalizing.edges_query(columns["edges"], columns["nodes"], fields, ORIGIN)
    return _recipe(build, query, KINDS, [term_lists(build).summary])


@whole(
    Denormalized,
    upstream=[merged_edges, term_lists, node_field_lists],
    settings=["closure"],
    group=GROUP,
    enabled=has_closure,
    metadata=_metadata("nodes"),
    tables=_node_tables,
)
def denormalized_nodes(build: Build) -> Recipe[Denormalized]:
    """Each node with its descendants, and with its phenotypes or other node fields and their ancestors."""
    predicates = closure_settings(build).node_fields
    query = denormalizing.nodes_query(graph_of(build).columns["nodes"], predicates, ORIGIN)
    stored = [term_lists(build), *node_field_lists.each(build).values()]
    return _recipe(build, query, ["nodes"], [output.summary for output in stored])


# What an edition may show of a table. It publishes no value of a row that it leaves out.


def _all_rows(graph: Graph, table: ReleaseTable) -> ReleaseTable:
    """For a table that holds only counts, the final graph's rows, or what is made from those."""
    return table


def _no_rows(graph: Graph, table: ReleaseTable) -> ReleaseTable:
    return replace(table, partitions={})


def _duplicates_of_its_nodes(graph: Graph, table: ReleaseTable) -> ReleaseTable:
    """Without the rows that merged into a node which was then removed."""
    if not any(removed.rows for removed in (graph.nodes.filtered, graph.edges.filtered_nodes, graph.edges.singletons)):
        return table
    node_ids = graph.whole("nodes", ("id",)).relation
    return _narrowed(
        graph, table, lambda rows: f"select d.* from ({rows}) as d semi join {node_ids} as n on n.id = d._merged_into"
    )


def _mappings_of_its_nodes(graph: Graph, table: ReleaseTable) -> ReleaseTable:
    """A group of mappings is left out whole if a filtered node row stated one of them."""

    def narrow(mappings: Query) -> Query:
        node_ids = graph.whole("nodes", ("id",)).relation
        of_nodes = f"select m.* from ({mappings}) as m semi join {node_ids} as n on n.id = m.subject_id"
        if not graph.nodes.filtered.rows:
            return of_nodes
        return f"""
            with filtered_lines as (
                select _file as file, {sql.LINE} as line from {graph.relation(graph.nodes.filtered)}
            ),
            stated_there as (
                select m.* from ({mappings}) as m semi join filtered_lines as f on f.file = m.file and f.line = m.line
            ),
            of_nodes as ({of_nodes})
            select m.* from of_nodes as m anti join stated_there as s on s.subject_id = m.subject_id"""

    return _narrowed(graph, table, narrow)


def _narrowed(graph: Graph, table: ReleaseTable, narrow: Callable[[Query], Query]) -> ReleaseTable:
    """The table with only some of its rows, which depend on the graph's nodes."""
    nodes = digest([graph.source_digest(name, "nodes") for name in graph.build.project.sources])

    def queries(partition: TablePartition, ranges: int) -> list[Query]:
        return list(map(narrow, partition.queries(ranges)))

    partitions = {
        key: TablePartition(digest([partition.digest, nodes]), partition.rows, partial(queries, partition))
        for key, partition in table.partitions.items()
    }
    return replace(table, partitions=partitions)


# The registry. A table that is listed here is published, and a derived table can read it but not take its name.


@dataclass(frozen=True)
class Registered:
    """The stage that gives a table, and what an edition shows of it."""

    stage: Stage[Any]
    in_edition: Callable[[Graph, ReleaseTable], ReleaseTable] = _no_rows


RELEASE_TABLES = {
    "nodes": Registered(merged_edges, _all_rows),
    "edges": Registered(merged_edges, _all_rows),
    "dangling_edges": Registered(merged_edges),
    "duplicate_nodes": Registered(merged_edges, _duplicates_of_its_nodes),
    "duplicate_edges": Registered(merged_edges, _all_rows),
    "singleton_nodes": Registered(merged_edges),
    "filtered_nodes": Registered(merged_edges),
    "filtered_edges": Registered(merged_edges),
    "release_info": Registered(merged_edges, _all_rows),
    "mappings": Registered(id_map, _mappings_of_its_nodes),
    "mapping_conflicts": Registered(id_map),
    "unused_mappings": Registered(id_map),
    "sources": Registered(attributions, _all_rows),
    "mapping_sets": Registered(attributions, _all_rows),
    "rejected_rows": Registered(joined_graph),
    "row_ledger": Registered(qc_report, _all_rows),
    "closure": Registered(closure, _all_rows),
    "information_content": Registered(information_content, _all_rows),
    "closure_size": Registered(closure_size, _all_rows),
    "denormalized_edges": Registered(denormalized_edges, _all_rows),
    "denormalized_nodes": Registered(denormalized_nodes, _all_rows),
    denormalizing.TERMS: Registered(denormalized_edges, _all_rows),
}
TABLE_STAGES = list(dict.fromkeys(table.stage for table in RELEASE_TABLES.values()))
# Those that a release or an edition must ask for, since it does not get them through `attributions` or `qc_report`.
FURTHER_STAGES = [stage for stage in TABLE_STAGES if stage not in (*lineage(attributions), *lineage(qc_report))]


def registered_tables(project: Project) -> dict[str, Registered]:
    """The tables that this project's release has, apart from derived ones. The names are in lower case."""
    tables = {name: table for name, table in RELEASE_TABLES.items() if table.stage.enabled(project)}
    for field in project.settings.closure.node_fields if project.settings.closure else ():
        tables[denormalizing.field_table(field).lower()] = Registered(denormalized_nodes, _all_rows)
    return tables


def as_published(build: Build, table: ReleaseTable) -> ReleaseTable:
    """A stage's table as this graph may publish it."""
    if not (registered := registered_tables(build.project).get(table.name.lower())):
        raise LookupError(f"A stage gives the table {table.name}, which RELEASE_TABLES does not list.")
    return registered.in_edition(graph_of(build), table) if build.project.edition else table
