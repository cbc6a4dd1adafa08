"""Making edge ids unique: an edge with no id, or whose id a higher-ranked edge holds, gets a derived one."""

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.rules.edge_hashes import hashed_id
from kgmerge_assets.rules.edge_key import EdgeKey

NONE = sql.empty({"_source": "text", "_row": "bigint", "__rank": "bigint", "__had_id": "boolean", "id": "text"})


def outranked(edges: Rows, hashes: str) -> str:
    """`__rank` of each edge whose id a higher-ranked edge holds. `hashes` has those `h` of ids that may repeat."""
    return f"""
        select __rank from (
            select e.__rank, min(e.__rank) over (partition by e.id) as holder
            from ({edges.where("id is not null").query}) as e semi join {hashes} as d on d.h = {hashed_id("e.id")}
        ) as t where __rank > holder"""


def needing_ids(edges: Rows, losers: str, key: EdgeKey) -> str:
    """Each edge that has no id or is `outranked`, with `hex`: the digest of its key."""
    return f"""
        select _source, _row, __rank, id is not null as __had_id, md5({key.exact(edges)}) as hex
        from (select e.* from ({edges.query}) as e left join {losers} as l on l.__rank = e.__rank
              where e.id is null or l.__rank is not null) as t"""


def numbered_twins(keys: str) -> str:
    """The edges `needing_ids`, with another digest for each further edge that has the same key."""
    number = "row_number() over (partition by hex order by __rank)"
    numbered = f"case when {number} = 1 then hex else md5(concat(hex, {number})) end"
    return f"select _source, _row, __rank, __had_id, {numbered} as hex from ({keys}) as t"


def taken(proposed: str, edges: Rows) -> str:
    """The proposed ids that an edge brought along, as when an earlier release is a source."""
    return f"select p.id from {proposed} as p semi join ({edges.query}) as e on e.id = p.id"


def derived_again(proposed: str, taken_ids: str) -> str:
    return f"""
        select p.* from {proposed} as p anti join {taken_ids} as t on t.id = p.id union all
        {as_ids(f"select p.*, md5(p.id) as hex from {proposed} as p semi join {taken_ids} as t on t.id = p.id")}"""


def as_ids(hashed: str) -> str:
    """The edges with an `id` made from their digest."""
    fields = ", ".join(f"substr(hex, {start}, {size})" for start, size in ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12)))
    return f"select _source, _row, __rank, __had_id, 'urn:uuid:' || concat_ws('-', {fields}) as id from ({hashed}) as t"


def renamed(edges: Rows, new_ids: str) -> Rows:
    """A source's edges with their new ids. A former id goes to `original_id`."""
    old = edges.value("id", "e")
    values = edges.values("e") | {
        "id": f"coalesce(n.id, {old})",
        "original_id": f"coalesce(case when n.id is not null then {old} end, {edges.value('original_id', 'e')})",
    }
    query = f"""
        select e._row, e._file, {sql.select_list(values)}
        from ({edges.query}) as e left join ({new_ids}) as n on n._row = e._row"""
    return Rows(query, tuple(values))
