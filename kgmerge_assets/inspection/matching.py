"""Finding the rows that differ between two graphs, and pairing those that are one node or edge.

Rows with equal content cancel out. The rest are *leftovers*, numbered by `__n`, and are paired one to one by keys
that go from strict to lenient. An edge id is only ever part of a key.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kgmerge_assets.inspection.compared_graph import ComparedGraph, ComparedRows
from kgmerge_assets.inspection.row_content import Content, hashed
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import TRIPLE, Kind
from kgmerge_assets.model.sql import Query, Relation

# Columns of `keys`. Ids count as they stand, as the source wrote them, or after both releases' mappings.
_IDS = ("__ids", "__written", "__mapped")
STRICT_ROUNDS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "nodes": (("__ids",), ("__mapped", "__rest"), ("__mapped",), ("__written",)),
    "edges": (("__written", "__rest"), ("__mapped", "__rest"), ("__ids", "__merge_key")),
}
# These pair edges that only resemble each other. An edge that the other graph pruned or filtered takes no part.
LENIENT_ROUNDS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "nodes": (),
    "edges": (
        ("__ids", "__claim", "__id"),
        ("__ids", "__merge_key"),
        *((ids, "__statement") for ids in _IDS),
        ("__ids", "__claim", "_source"),
    ),
}
# Plain KGX names no sources, and kgx may change any value of an edge, even `negated`. So the triple is enough there.
PLAIN_ROUNDS: dict[Kind, tuple[tuple[str, ...], ...]] = {"nodes": (), "edges": (("__ids", "__claim"), ("__triple",))}


def surplus(hashes: Iterable[tuple[Rows, str]]) -> Query:
    """Each hash `__h` that the old rows or the new have more often, and how often: `__old` and `__new`."""
    by_graph = (
        f"select {value} as __h, {is_new} as is_new from {rows.relation} as t"
        for is_new, (rows, value) in enumerate(hashes)
    )
    return f"""
        with hashes as ({sql.union(by_graph)})
        select __h, count(*) - sum(is_new) as __old, sum(is_new) as __new from hashes
        group by __h having count(*) <> 2 * sum(is_new)"""


def suspects(rows: ComparedRows, content: Content, surplus_hashes: Relation, own: str) -> Rows:
    """In comparable form, a graph's rows whose rough hash is in surplus. `own` names its column of `surplus`."""
    query = f"""
        with hashed_rows as (select *, {content.rough(rows)} as __h from {rows.relation} as t),
        own_surplus as (select __h from {surplus_hashes} where {own} > 0)
        select t.* from hashed_rows as t semi join own_surplus as s on s.__h = t.__h"""
    return content.comparable(replace(rows, query=query))


def leftovers(rows: Rows, content: Content, surplus_hashes: Relation, own: str, other: str) -> Query:
    """One graph's rows that the other lacks. `own` and `other` name their columns of `surplus`."""
    return f"""
        with hashed_rows as (select *, {content.whole()} as __h from {rows.relation} as t),
        own_surplus as (select * from {surplus_hashes} where {own} > {other}),
        numbered as (
            select t.*, s.{other} as __shared,
                row_number() over (partition by t.__h order by _source, _file, _line) as __copy
            from hashed_rows as t join own_surplus as s on s.__h = t.__h)
        select *, hash(__h, __copy) as __n from numbered where __copy > __shared"""


def mapped_ids(relations: Iterable[Relation], content: Content, graphs: Iterable[ComparedGraph]) -> Query:
    """Each `id` in these rows, and the `mapped` id that one graph's former ids and then the other's lead to."""
    ids = sql.union(f"select {column} as id from {relation}" for relation in relations for column in content.ids)
    query = f"select distinct id, id as mapped from ({ids}) as t"
    for graph in graphs:
        nodes = graph.rows("nodes", "nodes")
        query = f"""
            with so_far as ({query}),
            aliases as (
                select subject_id as id, object_id as alias from ({graph.mappings}) as t
                union all select {nodes.value("id")}, unnest({nodes.items("equivalent_identifiers")})
                from {nodes.relation} as t)
            select i.id, coalesce(min(a.id), i.mapped) as mapped
            from so_far as i left join aliases as a on a.alias = i.mapped group by i.id, i.mapped"""
    return query


def key_values(rows: Rows, content: Content) -> dict[str, str]:
    """The hashes that comparable rows are matched by, except `__mapped`."""
    keys = {"__ids": hashed(content.ids), "__rest": content.beside_ids()}
    if content.kind == "nodes":
        first_listed = sql.first_item(rows.value("equivalent_identifiers"))
        return keys | {"__written": hashed([f"coalesce(__former, {first_listed}, id)"])}
    return keys | {
        "__written": hashed(f"coalesce(original_{end}, {end})" for end in content.ids),
        "__id": hashed(["id"]),
        "__triple": hashed(TRIPLE),
        "__claim": content.merge_key(rows, "triple"),
        "__statement": content.merge_key(rows, "statement"),
        "__merge_key": content.merge_key(rows, "all"),
    }


def keys(rows: Rows, content: Content, mapped: Relation) -> Query:
    """The leftovers with only their place and their `key_values`. `mapped` has their `mapped_ids`."""
    joins = " ".join(f"left join {mapped} as m_{name} on m_{name}.id = t.{name}" for name in content.ids)
    return f"""
        with own_keys as (
            select __n, _source, _file, _line, {sql.names(content.ids)}, {sql.select_list(key_values(rows, content))}
            from {rows.relation} as t)
        select t.*, {hashed(f"m_{name}.mapped" for name in content.ids)} as __mapped, false as __is_merged
        from own_keys as t {joins}"""


def with_more_pairs(keys: Sequence[Relation], pairs: Relation, key: Sequence[str], condition: str) -> Query:
    """The `pairs` of `__old` and `__new`, and those that this key makes of the other rows, in file order.

    The condition is on the old row `o` and the new row `n`. Their `__rows` counts a graph's rows with that key.
    """
    group = f"partition by {sql.names(key)}"
    old, new = (
        f"""select __n, __is_merged, {sql.names(key)}, count(*) over ({group}) as __rows,
                row_number() over ({group} order by _source, _file, _line, __n) as __occurrence
            from ({unpaired(relation, pairs, column)}) as t"""
        for relation, column in zip(keys, ("__old", "__new"), strict=True)
    )
    equal = " and ".join(f"o.{name} = n.{name}" for name in (*key, "__occurrence"))
    return f"""
        with old_rows as ({old}),
        new_rows as ({new})
        select * from {pairs}
        union all select o.__n, n.__n from old_rows as o join new_rows as n on {equal} where {condition}"""


def contested(keys: Sequence[Relation], pairs: Relation, key: Sequence[str]) -> Query:
    """The values of a key that unpaired rows of both graphs have, and that more than two rows share."""
    both = sql.union(
        f"select {sql.names(key)}, '{column}' as side from ({unpaired(relation, pairs, column)}) as t"
        for relation, column in zip(keys, ("__old", "__new"), strict=True)
    )
    return f"""
        with sides as ({both})
        select 1 from sides group by {sql.names(key)} having count(*) > 2 and min(side) <> max(side)"""


def with_neighbours(relation: Relation, graph: ComparedGraph, changed: Relation, content: Content) -> Query:
    """A relation's rows with `__neighbours`: a hash of the nearest unchanged rows above and below them in their file.

    Unlike a line number, it stays the same when other rows come and go. `changed` has the graph's leftovers.
    """
    rows = graph.rows(content.kind, content.kind)
    window = "partition by _source, _file order by _line"
    return f"""
        with places as (select distinct _source, _file, _line from {relation} as t),
        unchanged as (
            select t._source, t._file, t._line from {rows.relation} as t
            semi join places as p on p._source = t._source and p._file = t._file
            anti join {changed} as c on {_same_line("c", "t._line")}),
        all_lines as (select *, _line as anchor from unchanged union all select *, null from places),
        nearest as (
            select *, max(anchor) over ({window}) as above, min(anchor) over ({window} desc) as below
            from all_lines),
        sides as (
            select _source, _file, _line, unnest([above, below]) as anchor from nearest where anchor is null),
        anchor_lines as (select _source, _file, anchor as _line from sides),
        anchor_rows as (
            select t.* from {rows.relation} as t semi join anchor_lines as s on {_same_line("s", "t._line")}),
        anchors as (
            select _source, _file, _line, min({content.rough(rows)}) as content from anchor_rows group by 1, 2, 3),
        neighbours as (
            select t._source, t._file, t._line,
                concat(min(case when a._line <= t._line then a.content end), '/',
                    min(case when a._line >= t._line then a.content end)) as contents
            from sides as t left join anchors as a on {_same_line("a", "t.anchor")} group by 1, 2, 3)
        select t.*, concat(t._source, '/', n.contents) as __neighbours
        from {relation} as t left join neighbours as n on {_same_line("n", "t._line")}"""


def _same_line(alias: str, line: str) -> str:
    return f"{alias}._source = t._source and {alias}._file = t._file and {alias}._line = {line}"


def unpaired(relation: Relation, pairs: Relation, column: str) -> Query:
    return f"select t.* from {relation} as t anti join {pairs} as p on p.{column} = t.__n"
