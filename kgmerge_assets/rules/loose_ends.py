"""Nodes without an edge, and ends without a node."""

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows

NO_NODES = sql.empty({"_source": "text", "_row": "bigint", "id": "text"})


def singletons(nodes: str, edges: str) -> str:
    return f"""
        select n._source, n._row, n.id from ({nodes}) as n anti join (
            select subject as id from ({edges}) as t union select object from ({edges}) as t
        ) as linked on linked.id = n.id"""


def placeholders(ends: Rows) -> str:
    """A node for each missing id, among the rows of the first source to name it. Only these have a negative `_row`."""
    return f"""
        select _source, -row_number() over (partition by _source order by id desc) as _row, id
        from (select id, arg_min(_source, __rank) as _source from ({ends.query}) as t group by id) as t"""


def placeholder_rows(ids: str) -> Rows:
    values = {"id": "id", "category": sql.text(biolink.ROOT_CATEGORY), "provided_by": "_source"}
    return Rows(f"select _row, {sql.NULL_TEXT} as _file, {sql.select_list(values)} from ({ids}) as t", tuple(values))
