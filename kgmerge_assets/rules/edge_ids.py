"""Making edge ids unique: an edge with no id, or whose id a higher-ranked edge holds, gets a derived one."""

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules.edge_key import EdgeKey
from kgmerge_assets.rules.endpoints import hashed_id

NONE = sql.empty({"_source": "text", "_row": "bigint", "__rank": "bigint", "__had_id": "boolean", "id": "text"})


def outranked(edges: Rows, hashes: Relation) -> Query:
    """`__rank` of each edge whose id a higher-ranked edge holds. `hashes` has the hash `h` of ids that may repeat."""
    return f"""
        with identified as ({edges.where("id is not null").query}),
        suspects as (
            select e.__rank, min(e.__rank) over (partition by e.id) as holder
            from identified as e semi join {hashes} as d on d.h = {hashed_id("e.id")})
        select __rank from suspects where __rank > holder"""


def needing_ids(edges: Rows, losers: Relation, key: EdgeKey) -> Query:
    """Each edge that has no id or is `outranked`, with `hex`: the digest of its key."""
    return f"""
        with needing as (
            select e.* from {edges.relation} as e left join {losers} as l on l.__rank = e.__rank
            where e.id is null or l.__rank is not null)
        select _source, _row, __rank, id is not null as __had_id, md5({key.exact(edges)}) as hex from needing"""


def numbered_repeats(keys: Query) -> Query:
    """The edges `needing_ids`, with another digest for each further edge that has the same key."""
    return f"""
        with digested as ({keys}),
        numbered as (select *, row_number() over (partition by hex order by __rank) as nth from digested)
        select _source, _row, __rank, __had_id, case when nth = 1 then hex else md5(concat(hex, nth)) end as hex
        from numbered"""


def taken(proposed: Relation, edges: Rows) -> Query:
    """The proposed ids that some input edge has already, as when an earlier release is a source."""
    return f"select p.id from {proposed} as p semi join {edges.relation} as e on e.id = p.id"


def derived_again(proposed: Relation, taken_ids: Relation) -> Query:
    """The proposed ids, with each `taken` one replaced by an id that is derived from it."""
    free = f"select p.* from {proposed} as p anti join {taken_ids} as t on t.id = p.id"
    rehashed = f"select p.*, md5(p.id) as hex from {proposed} as p semi join {taken_ids} as t on t.id = p.id"
    return sql.union([free, as_ids(rehashed)])


def as_ids(hashed: Query) -> Query:
    """The edges with an `id` made from their digest."""
    fields = ", ".join(f"substr(hex, {start}, {size})" for start, size in ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12)))
    return f"select _source, _row, __rank, __had_id, 'urn:uuid:' || concat_ws('-', {fields}) as id from ({hashed}) as t"


def renamed(edges: Rows, new_ids: Query) -> Rows:
    """A source's edges with their new ids. A former id goes to `original_id`."""
    old = edges.value("id", "e")
    values = edges.values("e") | {
        "id": f"coalesce(n.id, {old})",
        "original_id": f"coalesce(case when n.id is not null then {old} end, {edges.value('original_id', 'e')})",
    }
    query = f"""
        select e._row, e._file, {sql.select_list(values)}
        from {edges.relation} as e left join ({new_ids}) as n on n._row = e._row"""
    return Rows(query, tuple(values))
