"""The tables of the release database, as queries over the stages' outputs."""

from collections.abc import Sequence
from functools import partial

from kgmerge_assets import biolink
from kgmerge_assets.graph.changed_edges import ChangedRows, changed_since
from kgmerge_assets.graph.final_graph import ROW_TABLES, Graph, RowTable, graph_of, table_rows
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.model import sql
from kgmerge_assets.model.ledger import LedgerRow
from kgmerge_assets.model.manifest import FORMAT_VERSION
from kgmerge_assets.model.typed import sql_type, typed_query
from kgmerge_assets.model.version import __version__
from kgmerge_assets.qc.qc_report import ledger
from kgmerge_assets.write.database import Patch, ReleaseTable, TablePartition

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
