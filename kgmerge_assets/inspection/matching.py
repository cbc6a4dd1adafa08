"""Finding the rows that differ between two graphs, and pairing those that are one node or edge.

Rows with equal content cancel out. The rest are *leftovers*, numbered by `__n`, and are paired one to one by keys
that go from strict to loose. An edge id is only ever part of a key.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kgmerge_assets.inspection.compared_graph import ComparedGraph, ComparedRows
from kgmerge_assets.inspection.content import Content, hashed
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Kind

# Columns of `keys`. Ids count as they stand, as the source wrote them, or after both releases' mappings.
_IDS = ("__ids", "__written", "__mapped")
STRICT_ROUNDS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "nodes": (("__ids",), ("__mapped", "__rest"), ("__mapped",), ("__written",)),
    "edges": (("__written", "__rest"), ("__mapped", "__rest"), ("__ids", "__merge_key")),
}
# These pair edges that only resemble each other. An edge that the other graph pruned or filtered takes no part.
LOOSE_ROUNDS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "nodes": (),
    "edges": (("__ids", "__claim", "__id"), *((ids, "__statement") for ids in _IDS), ("__ids", "__claim", "_source")),
}


def surplus(hashes: Iterable[tuple[Rows, str]]) -> str:
    """Each hash `__h` that the old rows or the new have more often, and how often: `__old` and `__new`."""
    both = sql.union(
        f"select {value} as __h, {is_new} as is_new from ({rows.query}) as t"
        for is_new, (rows, value) in enumerate(hashes)
    )
    return f"""
        select __h, count(*) - sum(is_new) as __old, sum(is_new) as __new from ({both}) as t
        group by __h having count(*) <> 2 * sum(is_new)"""


def suspects(rows: ComparedRows, content: Content, surplus_hashes: str, own: str) -> Rows:
    """In comparable form, a graph's rows whose rough hash is in surplus. `own` names its column of `surplus`."""
    query = f"""
        select t.* from (select *, {content.rough(rows)} as __h from ({rows.query}) as t) as t
        semi join (select __h from {surplus_hashes} where {own} > 0) as s on s.__h = t.__h"""
    return content.comparable(replace(rows, query=query))


def leftovers(rows: Rows, content: Content, surplus_hashes: str, own: str, other: str) -> str:
    """One graph's rows that the other lacks. `own` and `other` name their columns of `surplus`."""
    return f"""
        select *, hash(__h, __copy) as __n from (
            select t.*, s.{other} as __shared,
                row_number() over (partition by t.__h order by _source, _file, _line) as __copy
            from (select *, {content.whole()} as __h from ({rows.query}) as t) as t
            join (select * from {surplus_hashes} where {own} > {other}) as s on s.__h = t.__h
        ) as t where __copy > __shared"""


def aliases(nodes: ComparedRows) -> str:
    """Each node's `id` beside each `alias` that it lists."""
    listed = nodes.items("equivalent_identifiers")
    return f"select {nodes.value('id')} as id, unnest({listed}) as alias from ({nodes.query}) as t"


def mapped_ids(relations: Iterable[str], content: Content, graphs: Iterable[ComparedGraph]) -> str:
    """Each `id` in these rows, and the `mapped` id that one graph's former ids and then the other's lead to."""
    ids = sql.union(f"select {column} as id from {relation}" for relation in relations for column in content.ids)
    query = f"select distinct id, id as mapped from ({ids}) as t"
    for graph in graphs:
        formers = [f"select subject_id as id, object_id as alias from ({graph.mappings}) as t"]
        formers.append(aliases(graph.rows("nodes", "nodes")))
        query = f"""
            select i.id, coalesce(min(a.id), i.mapped) as mapped from ({query}) as i
            left join ({sql.union(formers)}) as a on a.alias = i.mapped group by i.id, i.mapped"""
    return query


def key_values(rows: Rows, content: Content) -> dict[str, str]:
    """The hashes that comparable rows are matched by, except `__mapped`."""
    keys = {"__ids": hashed(content.ids), "__rest": content.beside_ids()}
    if content.kind == "nodes":
        first_listed = sql.first_item(rows.value("equivalent_identifiers"))
        return keys | {"__written": hashed([f"coalesce({first_listed}, id)"])}
    return keys | {
        "__written": hashed(f"coalesce(original_{end}, {end})" for end in content.ids),
        "__id": hashed(["id"]),
        "__claim": content.merge_key(rows, "triple"),
        "__statement": content.merge_key(rows, "statement"),
        "__merge_key": content.merge_key(rows, "all"),
    }


def keys(rows: Rows, content: Content, mapped: str) -> str:
    """The narrow form of leftovers. `mapped` is a relation of `mapped_ids`."""
    own = f"select __n, _source, _file, _line, {sql.names(content.ids)}, {sql.select_list(key_values(rows, content))}"
    joins = " ".join(f"left join {mapped} as m_{each} on m_{each}.id = t.{each}" for each in content.ids)
    return f"""
        select t.*, {hashed(f"m_{each}.mapped" for each in content.ids)} as __mapped
        from ({own} from ({rows.query}) as t) as t {joins}"""


def with_more_pairs(old_keys: str, new_keys: str, pairs: str, key: Iterable[str]) -> str:
    """The `pairs` of `__old` and `__new`, and those that this key makes of the other rows, in file order."""
    columns = list(key)

    def numbered() -> Iterator[str]:
        for relation, column in ((old_keys, "__old"), (new_keys, "__new")):
            yield f"""
                select __n, {sql.names(columns)},
                    row_number() over (partition by {sql.names(columns)} order by _source, _file, _line, __n)
                        as __occurrence
                from ({unpaired(relation, pairs, column)}) as t"""

    old, new = numbered()
    equal = " and ".join(f"o.{name} = n.{name}" for name in (*columns, "__occurrence"))
    return f"select * from {pairs} union all select o.__n, n.__n from ({old}) as o join ({new}) as n on {equal}"


def unpaired(relation: str, pairs: str, column: str) -> str:
    return f"select t.* from {relation} as t anti join {pairs} as p on p.{column} = t.__n"
