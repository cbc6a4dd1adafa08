"""Edges with canonical endpoints.

Wide rows are never stored twice. The edge index has each edge's `edge_hashes`, with the ends that were rewritten.
`from_index` puts the index and the wide rows together again.
"""

from collections.abc import Iterable, Mapping

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.identifiers import Rewrite, former

ENDS = ("subject", "object")
TRIPLE = ("subject", "predicate", "object")
# Whether mapping made one node of an edge's two ends.
IS_NEW_LOOP = "subject = object and coalesce(__former_subject, subject) <> coalesce(__former_object, object)"


def normalized(edges: Rows, rewrites: Mapping[str, Rewrite]) -> Rows:
    """The edges with canonical ends, and `__former_subject` and `__former_object` where those were rewritten."""
    values, formers, joins = edges.values("e"), {}, []
    for end in ENDS:
        values[end], join = rewrites[end].lookup(f"e.{end}", f"{end}_map")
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


def overlaid(edges: Rows, edge_index: Query | None) -> Rows:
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
