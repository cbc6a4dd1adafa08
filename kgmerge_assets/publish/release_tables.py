"""The tables of a release: the graph's own, the denormalized views, and the registry of all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kgmerge_assets import biolink
from kgmerge_assets.graph.changed_edges import ChangedRows, changed_since
from kgmerge_assets.graph.closure.closure_inputs import closure_settings, graph_needs, has_closure
from kgmerge_assets.graph.closure.closure_stage import (
    GROUP,
    node_field_lists,
    release_tables,
    table_metadata,
    term_lists,
)
from kgmerge_assets.graph.final_graph import ROW_TABLES, Graph, RowTable, graph_of, table_rows
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, whole
from kgmerge_assets.incremental.stored import Table
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.manifest import FORMAT_VERSION
from kgmerge_assets.model.metadata import Metadata
from kgmerge_assets.model.schema import KINDS, Kind
from kgmerge_assets.model.typed import sql_type, typed_query
from kgmerge_assets.model.version import __version__
from kgmerge_assets.qc.qc_report import ledger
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
        found = [only.among(each) if only else each for each in table_rows(graph, table.name, source)]
        if ranges > 1:
            row_ranges = graph.row_ranges(source, table.kind, ranges)
            found = [each.where(f"_row between {first} and {last}") for each in found for first, last in row_ranges]
        line = sql.case([("_row >= 0", sql.LINE)], "null")
        bookkeeping = {"_source": sql.text(source), "_file": "_file", "_line": line} | {
            name: name for name in table.extra
        }
        return [typed_query(each, columns, **bookkeeping) for each in found]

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
    # A large side table would add too much.
    is_worth_it = table.name == table.kind or 10 * sum(sizes.values()) <= edges
    uncompressed = _RARELY_REPEATED if is_wide and is_worth_it else ()
    return ReleaseTable(table.name, sql.empty(types), partitions, "_source", uncompressed)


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
        kind: {name: sql_type(each) for name, each in columns[kind].items()} | ORIGIN for kind in KINDS
    }
    others = {table.name: denormalizing.list_columns(table.name) for table in stored}
    empty = over_tables({name: sql.empty(each) for name, each in {**types, **others}.items()}, query)

    needs = graph_needs(build, *kinds) | {"closure": empty}

    def make(_: object) -> Denormalized:
        bound = build.engine.local.cursor.sql(empty)
        return Denormalized(
            query, dict(zip(bound.columns, map(str, bound.types), strict=True)), digest([list(needs.values()), stored])
        )

    return Recipe(make, needs)


def _view(name: str, found: Denormalized, tables: list[ReleaseTable]) -> ReleaseTable:
    """A table with the partitions of the first of the tables that it reads."""
    base, others = tables[0], tables[1:]
    shared = [found.query, base.empty, [each.content for each in others]]

    def queries(source: str, _: int) -> list[str]:
        named = {base.name: base.query_of([base.partitions[source]])} | {each.name: each.query for each in others}
        return [over_tables(named, found.query)]

    partitions = {
        source: TablePartition(digest([each.digest, shared]), each.rows, partial(queries, source))
        for source, each in base.partitions.items()
    }
    return replace(
        base, name=name, empty=sql.empty(found.columns), partitions=partitions, view=View(found.query, tables)
    )


def _graph_tables(build: Build, *kinds: Kind) -> list[ReleaseTable]:
    tables = {each.name: each for each in graph_tables(build)}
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
    return _recipe(build, query, ["nodes"], [each.summary for each in stored])
