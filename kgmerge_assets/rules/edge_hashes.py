"""A few numbers for each edge, which spare merging and QC most looks at the wide rows."""

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column
from kgmerge_assets.model.sql import Query
from kgmerge_assets.rules.edge_key import EdgeKey, is_in_statement
from kgmerge_assets.rules.endpoints import TRIPLE

HASH_COLUMNS = ("id", *TRIPLE, "context", "negated")


def edge_hashes(edges: Rows, **others: str) -> Query:
    """`_row` and `HASH_COLUMNS`, of which `id`, the ends and `context` are hashes, and then the other expressions.

    The triple and `context` together name an edge's statement.
    """
    # As sets, a plain value and a one-item list are equal, so the other sources' column types do not matter.
    qualifiers = {
        name: Column(is_list=True, marked=name not in biolink.SINGLE_SLOTS | biolink.LIST_SLOTS)
        for name in sorted(edges.columns)
        if biolink.is_qualifier(name)
    }
    qualified = EdgeKey(qualifiers).exact(edges) if qualifiers else "''"
    negated = is_negated(edges)
    values = {
        "id": hashed_id(edges.value("id", "t")),
        "subject": sql.hashed("t.subject"),
        "predicate": "t.predicate",
        "object": sql.hashed("t.object"),
        "context": sql.hashed(edges.value("primary_knowledge_source"), qualified, negated),
        "negated": negated,
    }
    return f"select _row, {sql.select_list(values | others)} from {edges.relation} as t"


def is_hashed(column: str) -> bool:
    """Whether a column enters the `edge_hashes`."""
    return column == "id" or is_in_statement(column)


def is_negated(edges: Rows) -> str:
    return f"coalesce({edges.value('negated')} = 'true', false)"


def hashed_id(identifier: str) -> str:
    """Ids with equal hashes are compared afterwards, so a collision does no harm and the quick hash will do."""
    return f"case when {identifier} is not null then hash({identifier}) end"


def with_new_id_hashes(hashes: Query, new_ids: Query) -> Query:
    """`edge_hashes` in which a derived id replaces the edge's own. Both queries have `__rank`."""
    return f"""
        with hashes as ({hashes}),
        new_ids as ({new_ids})
        select t.__rank, coalesce({hashed_id("n.id")}, t.id) as id, {sql.names(HASH_COLUMNS[1:], "t")}
        from hashes as t left join new_ids as n on n.__rank = t.__rank"""


NO_HASHES = edge_hashes(Rows.none(TRIPLE))
