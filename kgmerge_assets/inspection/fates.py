"""What the other release did with a row that only one release has in its graph.

A *trace* is the other release's record of such a row, in one of its tables of removed rows. It has the row's `__n`,
then `TRACE`: the fate (a key of `CAUSES`), a detail, where the record was read, and an edge's triple there.
"""

from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content, hashed
from kgmerge_assets.inspection.matching import key_values
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import TRIPLE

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
    traces = []
    for rank, (fate, table) in enumerate(TABLES[content.kind].items()):
        records = other.rows(table, content.kind)
        if content.kind == "nodes":
            keys = _node_keys(rows), _node_keys(records)
            trace = trace_columns(Rows.none(()), fate, records.value("id") if fate == "merged" else "__detail")
            found = records.query
        else:
            edges = content.comparable(records)
            keys = _edge_keys(rows, content, fate), _edge_keys(edges, content, fate)
            trace, found = trace_columns(edges, fate), edges.query
        ours = f"select __n, _source, _file, _line, unnest(list_distinct({keys[0]})) as __key from ({rows.query}) as t"
        theirs = f"select {trace}, unnest(list_distinct({keys[1]})) as __key from ({found}) as t"
        traces.append(f"select {rank} as __rank, * from ({_paired(ours, theirs)}) as t")
    return f"""
        select __n, {sql.names(TRACE)} from ({sql.union(traces)}) as t
        qualify row_number() over (
            partition by __n order by __rank, is_fallback, __detail, _source, _file, _line) = 1"""


def _paired(ours: str, theirs: str) -> str:
    """A source's nth row with a key gets its nth record with that key, and as a fallback any source's first.

    Joining on the key alone would take quadratic time where many rows have one triple.
    """
    occurrence = "row_number() over (partition by __key, _source order by _file, _line) as __occurrence"
    return f"""
        with ours as (select *, {occurrence} from ({ours}) as t),
        theirs as (
            select *, {occurrence},
                row_number() over (partition by __key order by __detail, _source, _file, _line) as __overall
            from (select f.* from ({theirs}) as f semi join ours as t on t.__key = f.__key) as f)
        select t.__n, false as is_fallback, {sql.names(TRACE, "f")} from ours as t
        join theirs as f on f.__key = t.__key and f._source = t._source and f.__occurrence = t.__occurrence
        union all select t.__n, true, {sql.names(TRACE, "f")} from ours as t
        join (select * from theirs where __overall = 1) as f on f.__key = t.__key"""


def _node_keys(nodes: Rows) -> str:
    """A node is found by any id that it has or had."""
    ids = f"{nodes.value('id')}, __former, {nodes.value('equivalent_identifiers')}"
    return sql.items(f"concat_ws({sql.SEPARATOR}, {ids})")


def _edge_keys(edges: Rows, content: Content, fate: str) -> str:
    """An edge is found by its ends, as they stand or as written. Only dangling does not depend on its other values."""
    keys = key_values(edges, content)
    rest = hashed(["predicate"]) if fate == "dangling" else keys["__merge_key"]
    return f"[hash({keys['__ids']}, {rest}), hash({keys['__written']}, {rest})]"
