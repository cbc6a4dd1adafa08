"""What a Node Normalizer or Babel is asked, and what its answers do to nodes."""

from collections.abc import Sequence

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.spelling import Synonyms
from kgmerge_assets.model.sql import Query, Relation

# Nodes that a `strict` look-up does not know are filtered under this name, before any of the project's filters.
STRICT = "strict"
STRICT_RULE = -1


def in_every_spelling(ids: Relation, written: Relation, synonyms: Synonyms) -> Query:
    """The ids to ask about. A service may know an id only by a prefix that the project renames.

    `ids` are respelt, and `written` has each `id` of the graph beside how it was `written`.
    """
    prefix = f"lower({sql.prefix('id')})"
    is_renamed = sql.one_of(f"lower({sql.prefix('written')})", map(str.lower, synonyms.written))
    spellings = [
        f"select id from {ids} where {prefix} <> ''",
        f"select written from {written} where written <> id and {is_renamed}",
        *(
            f"select {sql.text(old)} || substr(id, instr(id, ':')) from {ids} where {prefix} = {sql.text(family)}"
            for old, family in synonyms.other_spellings()
        ),
    ]
    return f"with spellings as ({sql.union(spellings)}) select distinct id from spellings"


def known_to_all(answered: Sequence[Query], mappings: Relation) -> Query:
    """The canonical `id` of each group of which every look-up knows a member, from a query of `id` for each."""
    numbered = (f"select id, {number} as lookup from ({ids}) as t" for number, ids in enumerate(answered))
    return f"""
        with known as ({sql.union(numbered)})
        select coalesce(m.subject_id, k.id) as id from known as k left join {mappings} as m on k.id = m.object_id
        group by 1 having count(distinct k.lookup) = {len(answered)}"""


def unknown_nodes(nodes: Rows, known: Relation) -> Query:
    """`__key` and `__rule` of the nodes that `strict` removes, as `filters.first_removals` gives them."""
    return f"""
        select n.__rank as __key, {STRICT_RULE} as __rule
        from {nodes.relation} as n anti join {known} as k on k.id = n.id"""


def with_preferred_labels(nodes: Rows, labels: Relation) -> Rows:
    """Merged nodes with the name and categories of `labels`, wherever it has them."""
    values = nodes.values("n") | {name: f"coalesce(l.{name}, n.{name})" for name in ("name", "category")}
    query = f"""
        select n._source, n._row, n._file, n.__rank, n.__sources, {sql.select_list(values)}
        from {nodes.relation} as n left join {labels} as l on l.id = n.id"""
    return Rows(query, nodes.columns)
