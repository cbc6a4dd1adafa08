"""What the other release did with a row that only one release has in its graph.

A *trace* is the other release's record of such a row, in one of its tables of removed rows. It has the row's `__n`,
then `TRACE`: the fate (a key of `CAUSES`), a detail, where the record was read, and an edge's triple there.
"""

from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content, hashed
from kgmerge_assets.inspection.matching import key_values
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.rules.endpoints import TRIPLE

TRACE = ("__fate", "__detail", "_source", "_file", "_line", *(f"__{name}" for name in TRIPLE))
# The table that shows each fate. Where several do, the first counts.
TABLES = {
    "nodes": {"filtered": "filtered_nodes", "singleton": "singleton_nodes", "merged": "nodes"},
    "edges": {"filtered": "filtered_edges", "dangling": "dangling_edges", "merged": "duplicate_edges"},
}


def trace_columns(rows: Rows, fate: str, detail: str = "__detail") -> str:
    """The select list of `TRACE`, for rows of the table that shows a fate."""
    values = (sql.text(fate), detail, "_source", "_file", "_line", *map(rows.value, TRIPLE))
    return sql.select_list(dict(zip(TRACE, values, strict=True)))


def exact_traces(rows: Rows, content: Content, other: ComparedGraph) -> str:
    """The best trace of each of these rows that the other release still read as the same node or statement."""
    find = _node_traces if content.kind == "nodes" else _edge_traces
    traces = sql.union(
        f"select {rank} as __rank, * from ({find(rows, content, other.rows(table, content.kind), fate)}) as t"
        for rank, (fate, table) in enumerate(TABLES[content.kind].items())
    )
    return f"""
        select __n, {sql.names(TRACE)} from ({traces}) as t
        qualify row_number() over (partition by __n order by __rank, __distance, __detail, _source, _file, _line) = 1"""


# Of several equal records, the one that is nearest to where the row itself was read is the row's own.
_DISTANCE = f"coalesce(case when f._file = t._file then abs(f._line - t._line) end, {1 << 40}) as __distance"


def _node_traces(rows: Rows, content: Content, found: Rows, fate: str) -> str:
    """A node is found by any id that it has or had."""

    def named(nodes: Rows, kept: str) -> str:
        ids = f"concat_ws({sql.SEPARATOR}, {nodes.value('id')}, {nodes.value('equivalent_identifiers')})"
        return f"select {kept}, unnest({sql.items(ids)}) as alias from ({nodes.query}) as t"

    trace = trace_columns(Rows.none(()), fate, found.value("id") if fate == "merged" else "__detail")
    return f"""
        select t.__n, {_DISTANCE}, {sql.names(TRACE, "f")} from ({named(rows, "__n, _file, _line")}) as t
        join ({named(found, trace)}) as f on f.alias = t.alias"""


def _edge_traces(rows: Rows, content: Content, found: Rows, fate: str) -> str:
    """An edge is found by its ends, as they stand or as written. Only dangling does not depend on its other values."""

    def keyed(edges: Rows, kept: str) -> str:
        keys = key_values(edges, content)
        rest = hashed(["predicate"]) if fate == "dangling" else keys["__merge_key"]
        ends = f"unnest([{keys['__ids']}, {keys['__written']}])"
        return f"select {kept}, {rest} as rest, {ends} as ends from ({edges.query}) as t"

    found = content.comparable(found)
    return f"""
        select t.__n, {_DISTANCE}, {sql.names(TRACE, "f")} from ({keyed(rows, "__n, _file, _line")}) as t
        join ({keyed(found, trace_columns(found, fate))}) as f on f.ends = t.ends and f.rest = t.rest"""
