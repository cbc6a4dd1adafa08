"""Nodes without an edge, and ends without a node."""

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query

NO_NODES = sql.empty({"_source": "text", "_row": "bigint", "id": "text"})


def singletons(nodes: Query, edges: Query) -> Query:
    """The nodes that no edge touches."""
    return f"""
        with final_nodes as ({nodes}),
        final_edges as not materialized ({edges}),
        linked as (select subject as id from final_edges union select object from final_edges)
        select n._source, n._row, n.id from final_nodes as n anti join linked as l on l.id = n.id"""


def placeholders(ends: Rows) -> Query:
    """A node for each missing id, among the rows of the first source to name it. Only these have a negative `_row`."""
    return f"""
        with missing as (select id, arg_min(_source, __rank) as _source from {ends.relation} as t group by id)
        select _source, -row_number() over (partition by _source order by id desc) as _row, id from missing"""


def placeholder_rows(ids: Query) -> Rows:
    values = {"id": "id", "category": sql.text(biolink.ROOT_CATEGORY), "provided_by": "_source"}
    return Rows(f"select _row, {sql.NULL_TEXT} as _file, {sql.select_list(values)} from ({ids}) as t", tuple(values))
