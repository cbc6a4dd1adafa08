"""What the other release did with a row that only one release has in its graph."""

from kgmerge_assets.inspection.compared_graph import ComparedGraph
from kgmerge_assets.inspection.content import Content, hashed
from kgmerge_assets.inspection.matching import key_values
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows

# The table that shows each fate. Where several do, the first counts.
_TABLES = {
    "nodes": {"filtered": "filtered_nodes", "singleton": "singleton_nodes", "merged": "nodes"},
    "edges": {"filtered": "filtered_edges", "dangling": "dangling_edges", "merged": "duplicate_edges"},
}


def with_fates(rows: Rows, content: Content, other: ComparedGraph) -> str:
    """`__n`, the place, `__fate` (a key of `CAUSES`) and `__detail` of each of these leftovers."""
    tables = _TABLES[content.kind]
    find = _node_traces if content.kind == "nodes" else _edge_traces
    traces = [
        f"select __n, {rank} as rank, __detail from ({find(rows, content, other.rows(table, content.kind), fate)}) as t"
        for rank, (fate, table) in enumerate(tables.items())
    ]
    fate = sql.case(((f"f.rank = {rank}", sql.text(name)) for rank, name in enumerate(tables)), "'absent'")
    return f"""
        select t.__n, t._source, t._file, t._line, {fate} as __fate, f.__detail from ({rows.query}) as t left join (
            select __n, min(rank) as rank, arg_min(__detail, {{'r': rank, 'd': __detail}}) as __detail
            from ({sql.union(traces)}) as t group by __n
        ) as f on f.__n = t.__n"""


def _node_traces(rows: Rows, content: Content, found: Rows, fate: str) -> str:
    """A node is found by any id that it has or had."""

    def named(nodes: Rows, kept: str) -> str:
        ids = f"concat_ws({sql.SEPARATOR}, {nodes.value('id')}, {nodes.value('equivalent_identifiers')})"
        return f"select {kept}, unnest({sql.items(ids)}) as alias from ({nodes.query}) as t"

    detail = f"{found.value('id') if fate == 'merged' else '__detail'} as __detail"
    return f"""
        select t.__n, f.__detail from ({named(rows, "__n")}) as t
        join ({named(found, detail)}) as f on f.alias = t.alias"""


def _edge_traces(rows: Rows, content: Content, found: Rows, fate: str) -> str:
    """An edge is found by its ends, as they stand or as written. Only dangling does not depend on its other values."""

    def keyed(edges: Rows, kept: str) -> str:
        keys = key_values(edges, content)
        rest = hashed(["predicate"]) if fate == "dangling" else keys["__merge_key"]
        ends = f"unnest([{keys['__ids']}, {keys['__written']}])"
        return f"select {kept}, {rest} as rest, {ends} as ends from ({edges.query}) as t"

    return f"""
        select t.__n, f.__detail from ({keyed(rows, "__n")}) as t
        join ({keyed(content.comparable(found), "__detail")}) as f on f.ends = t.ends and f.rest = t.rest"""
