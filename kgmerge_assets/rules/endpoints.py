"""Edges with canonical endpoints, and the edge index.

Wide rows are never stored twice. The edge index has each edge's `edge_hashes`, with the ends that were rewritten.
`from_index` puts the index and the wide rows together again.
"""

from collections.abc import Iterable, Mapping

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ENDS, TRIPLE, Column
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.edge_key import EdgeKey, is_in_statement
from kgmerge_assets.rules.identifiers import Rewrite, former

# Whether mapping made one node of an edge's two ends.
IS_NEW_LOOP = "subject = object and coalesce(__former_subject, subject) <> coalesce(__former_object, object)"


def normalized(edges: Rows, rewrites: Mapping[str, Rewrite], copies: Relation | None = None) -> Rows:
    """The edges with canonical ends, and `__former_subject` and `__former_object` where those were rewritten.

    `copies` has, by `_row`, the match that replaces an ambiguous end.
    """
    values, formers = edges.values("e"), {}
    joins = [f"left join {copies} as c on c._row = e._row"] if copies else []
    for end in ENDS:
        values[end], join = rewrites[end].lookup(f"e.{end}", f"{end}_map")
        if copies:
            values[end] = f"coalesce(c.{end}, {values[end]})"
        formers[f"__former_{end}"] = former(f"e.{end}", values[end])
        joins.append(join)
    query = f"select e._row, e._file, {sql.select_list(values | formers)} from {edges.relation} as e {' '.join(joins)}"
    return Rows(query, edges.columns)


def rewritten_ends() -> dict[str, str]:
    """For the index of `normalized` edges: each rewritten end as `new_*`, and its former prefix as `was_*`."""
    values = {"is_new_loop": IS_NEW_LOOP}
    for end in ENDS:
        is_rewritten = f"__former_{end} is not null"
        values[f"new_{end}"] = sql.case([(is_rewritten, end)])
        values[f"was_{end}"] = sql.case([(is_rewritten, sql.prefix(f"__former_{end}"))])
    return values


def changed(edge_index: Query) -> Query:
    """The rows of an edge index that have a rewritten end."""
    return f"select * from ({edge_index}) as t where new_subject is not null or new_object is not null"


def from_index(edges: Rows, edge_index: Query | None) -> Rows:
    """The `normalized` edges again, from their index."""
    if not edge_index:
        return _with_ends(edges, {end: (f"e.{end}", sql.NULL_TEXT) for end in ENDS}, "")
    ends = {
        end: (f"coalesce(l.new_{end}, e.{end})", sql.case([(f"l.new_{end} is not null", f"e.{end}")])) for end in ENDS
    }
    return _with_ends(edges, ends, f"left join ({changed(edge_index)}) as l on l._row = e._row")


def picked_by(edges: Rows, verdicts: Query, columns: Iterable[str]) -> Rows:
    """The edges that a query picks by `_row`. It gives their ends, their former ends and these further columns."""
    ends = {end: (f"v.{end}", f"v.__former_{end}") for end in ENDS}
    more = {name: f"v.{name}" for name in columns}
    return _with_ends(edges, ends, f"join ({verdicts}) as v on v._row = e._row", **more)


def _with_ends(edges: Rows, ends: Mapping[str, tuple[str, str]], join: str, **more: str) -> Rows:
    """`ends` has expressions for each end and its former id. The latter fills `original_*` where that is empty."""
    values, formers = edges.values("e"), {}
    for end, (now, was) in ends.items():
        given = values.get(f"original_{end}")
        values |= {end: now, f"original_{end}": f"coalesce({given}, {was})" if given else was}
        formers[f"__former_{end}"] = was
    query = (
        f"select e._row, e._file, {sql.select_list({**values, **formers, **more})} from {edges.relation} as e {join}"
    )
    return Rows(query, tuple(values))


def with_columns_of(edges: Rows, others: Relation, columns: Iterable[str]) -> Rows:
    """The edges with these columns taken from a relation that has a row for each of them."""
    values = edges.values("e") | {name: sql.names([name], "o") for name in columns}
    query = f"""
        select e._row, e._file, {sql.select_list(values)}
        from {edges.relation} as e join {others} as o on o._row = e._row"""
    return Rows(query, edges.columns)


# A few numbers stand for each edge in the index, so that merging and QC seldom read the whole rows.
HASH_COLUMNS = ("id", *TRIPLE, "context", "negated", "category")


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
        "category": edges.value("category", "t"),
    }
    return f"select _row, {sql.select_list(values | others)} from {edges.relation} as t"


def is_hashed(column: str) -> bool:
    """Whether a column enters the `edge_hashes`."""
    return column in ("id", "category") or is_in_statement(column)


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
