"""Which of a source's edge rows have changed since the last build, while its files have not.

A changed node or mapping touches a few rows of many sources. With this list, the diff compares only those rows, and
the database replaces only them.
"""

from dataclasses import dataclass

from kgmerge_assets.graph.final_graph import Graph, graph_of
from kgmerge_assets.graph.joined_graph import joined
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.graph.normalized_edges import normalized_edges
from kgmerge_assets.graph.pruned_graph import flagged_edges
from kgmerge_assets.incremental.build import Build
from kgmerge_assets.incremental.stage import Recipe, partitioned
from kgmerge_assets.incremental.stored import ROW_HASH
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.store.fingerprints import digest
from kgmerge_assets.system.paths import AnyPath

# A smaller source is redone whole, which is quicker.
LEAST_ROWS = 20_000
# What the stages did to each row, as `_row` and a hash `h` of each thing done. The next build compares with it.
_EDITS = "edits.parquet"
_CHANGED = "changed.parquet"


@dataclass(frozen=True)
class EdgeChanges:
    # A digest of the source's rows before any edit. Two builds' edits can be compared only if it is equal.
    base: str
    # The `Graph.source_digest` of the source's edges: now, and in the build that they were compared with, if any.
    digest: str
    since: str | None = None
    rows: int = 0


@dataclass(frozen=True)
class ChangedRows:
    """`relation` has `_row` and `_line`. It has every row of the source with one of those line numbers."""

    relation: Relation
    count: int

    def among(self, rows: Rows) -> Rows:
        return rows.where(f"_row in (select _row from {self.relation})")

    @property
    def condition(self) -> str:
        """Holds for the same rows in a published table."""
        return f"_line in (select _line from {self.relation})"


def _large_sources(build: Build) -> list[str]:
    """An edition is never patched, and on Spark the work of comparing would outweigh what it spares."""
    if build.project.edition or build.settings.engine.kind != "duckdb":
        return []
    return [name for name in build.project.sources if joined(build, name, "edges").ingested.accepted.rows >= LEAST_ROWS]


@partitioned(EdgeChanges, _large_sources, upstream=[merged_edges])
def changed_edges(build: Build, name: str) -> Recipe[EdgeChanges]:
    graph, engine, normalized = graph_of(build), build.engine, normalized_edges(build, name)
    edges, now = normalized.summary, graph.source_digest(name, "edges")
    base = digest([edges.base, edges.turns, edges.id_columns, graph.edges.collapses])

    def make(folder: AnyPath) -> EdgeChanges:
        engine.write(_edits(graph, name), folder / _EDITS)
        last = changed_edges.last_output(build, name)
        if not (last and last.summary.base == base and edges.edge_index):
            return EdgeChanges(base, now)
        both = engine.scan([last.folder / _EDITS, folder / _EDITS])
        lines = f"select {sql.LINE} from {both} group by _row, h having count(*) = 1"
        index = edges.edge_index.relation(engine, normalized.folder)
        engine.write(f"select _row, {sql.LINE} as _line from {index} where {sql.LINE} in ({lines})", folder / _CHANGED)
        [(rows,)] = engine.rows(f"select count(*) from {engine.scan([folder / _CHANGED])}")
        return EdgeChanges(base, now, last.summary.digest, rows)

    return Recipe(make, {merged_edges: {"its edges": now}}, size=edges.edge_index.rows if edges.edge_index else 0)


def _edits(graph: Graph, name: str) -> Query:
    output, edges, engine = normalized_edges(graph.build, name), graph.edges, graph.build.engine
    assert output.summary.edge_index
    index = output.summary.edge_index.relation(engine, output.folder)
    tables = {
        "ends": f"select _row, subject, object from {index} where was_subject is not null or was_object is not null",
        **{
            f"{table.name} {edges.merged_columns * (table is edges.merged)}": graph.part(table, name)
            for table in (edges.merged, edges.duplicates, edges.new_ids, edges.filtered_edges)
            if name in table.digests
        },
    }
    if mapped_ids := output.summary.mapped_ids:
        tables["id columns"] = mapped_ids.relation(engine, output.folder).query
    if flagged := flagged_edges(graph.build, name):
        tables["pruned"] = flagged.query
    return sql.union(
        f"select _row, hash({sql.text(digest(what))}, {ROW_HASH}) as h from ({query}) as t"
        for what, query in tables.items()
    )


def changed_since(build: Build, name: str, earlier: str | None) -> ChangedRows | None:
    """The rows in which a source's edges differ from those with an earlier digest. None if any may."""
    if name not in changed_edges.partitions(build):
        return None
    output = changed_edges(build, name)
    if not earlier or output.summary.since != earlier:
        return None
    return ChangedRows(build.engine.scan([output.folder / _CHANGED]), output.summary.rows)
