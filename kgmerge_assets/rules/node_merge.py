"""Merging the node rows that share a canonical id."""

from collections.abc import Iterable, Mapping, Sequence

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import ITEM_SEPARATOR, Column
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.rules import value_merge
from kgmerge_assets.rules.identifiers import Rewrite, former

ALWAYS = {"id": Column(), "category": Column(is_list=True), "equivalent_identifiers": Column(is_list=True)}
# These describe one identifier, not the thing that several identifiers name.
OWN_ID_ONLY = ("deprecated", "replaced_by", "iri")
CORE_WINS = ("name", "category")
_REWRITTEN_LAST = 1 << 62
_ORIGIN = "_source, _row, _file, __rank"


def with_canonical_ids(nodes: Rows, rewrite: Rewrite) -> Rows:
    """Stacked node rows with `_former_id`, and `__order`: their rank within a merge."""
    canonical, join = rewrite.lookup("n.id", "m")
    values = nodes.values("n") | {"id": canonical}
    query = f"""
        select n._source, n._row, n._file, n.__rank, n._source as __sources, {sql.select_list(values)},
            {former("n.id", canonical)} as _former_id,
            n.__rank + case when n.id = {canonical} then 0 else {_REWRITTEN_LAST} end as __order
        from {nodes.relation} as n {join}"""
    return Rows(query, nodes.columns)


def shared_ids(nodes: Rows) -> Query:
    """The ids of several rows, with the `__order` of the first and their number."""
    return f"""
        select id, min(__order) as __first, count(*) as __rows from {nodes.relation} as t
        group by id having count(*) > 1"""


def members(nodes: Rows, shared: Relation) -> Query:
    """Every row of every merged group."""
    return f"""
        select n.*, n.id as _merged_into, n.__order = g.__first as _first, g.__rows
        from {nodes.relation} as n join {shared} as g on g.id = n.id"""


def repeated_values(groups: Rows, column: str) -> Query:
    """Each `value` of a column that one source gives a node several times, with the `__order` of the first."""
    return f"""
        select id, _source, {sql.name(column)} as value, min(__order) as __order from {groups.relation} as t
        where {sql.name(column)} is not null group by 1, 2, 3 having count(*) > 1"""


def without_repeated_values(groups: Rows, repeats: Mapping[str, Relation]) -> Query:
    """The rows with only the first of each column's `repeated_values`. They merge as they would have."""
    values, joins = {}, []
    for number, (column, relation) in enumerate(repeats.items()):
        own, r = sql.names([column], "n"), f"r{number}"
        joins.append(f"left join {relation} as {r} on {r}.id = n.id and {r}._source = n._source and {r}.value = {own}")
        values[column] = sql.case([(f"coalesce({r}.__order, n.__order) = n.__order", own)])
    return f"""
        select n.* exclude ({sql.names(values)}), {sql.select_list(values)}
        from {groups.relation} as n {" ".join(joins)}"""


def merged(nodes: Rows, shared: Relation, groups: Query, columns: Mapping[str, Column], core: Sequence[str]) -> Rows:
    """One row per id. Only the `groups` (see `members`) are aggregated; all other rows stream through."""
    fields = [name for name in nodes.columns if name != "id"]
    aggregates = {name: _merged_value(name, columns[name], core) for name in fields}
    aggregates |= {name: sql.list_union(name, "__order") for name in ("_former_id", "__sources")}
    tidied = {
        name: value_merge.tidied(name, sql.name(name), columns.get(name, Column(is_list=True))) for name in aggregates
    }
    origin = ", ".join(f"arg_min({name}, __order) as {name}" for name in _ORIGIN.split(", "))
    query = f"""
        with alone as (select n.* from {nodes.relation} as n anti join {shared} as g on g.id = n.id),
        members as ({groups}),
        aggregated as (select {origin}, id, {sql.select_list(aggregates)} from members group by id)
        select {_ORIGIN}, id, {sql.names(aggregates)} from alone
        union all select {_ORIGIN}, id, {sql.select_list(tidied)} from aggregated"""
    return Rows(query, nodes.columns)


def _merged_value(name: str, column: Column, core: Sequence[str]) -> str:
    def merge(only: str | None = None) -> str:
        value = sql.case([(only, sql.name(name))]) if only else sql.name(name)
        return value_merge.aggregate(name, value, column, "__order")

    if name in OWN_ID_ONLY:
        return sql.case([("bool_or(_former_id is null)", merge("_former_id is null"))], merge())
    if name in CORE_WINS and core:
        return f"coalesce({merge(sql.one_of('_source', core))}, {merge()})"
    return merge()


def other_ids(nodes: Rows, mappings: Relation) -> Query:
    """Each node's `id` with a stored list of the `ids` that map to it, in text order."""
    return f"""
        with of_nodes as (
            select m.subject_id, m.object_id from {mappings} as m
            semi join {nodes.relation} as n on n.id = m.subject_id)
        select subject_id as id, {sql.list_union("object_id", "object_id")} as ids from of_nodes group by subject_id"""


def completed(nodes: Rows, columns: Mapping[str, Column], labels: Relation | None, others: Query | None) -> Rows:
    """Merged nodes with their former ids and `other_ids` listed, and gaps in name and category filled."""
    values = sql.filled(columns, nodes.columns, "n")
    if labels:
        values |= {name: f"coalesce({values[name]}, {_fitted(f'l.{name}', columns[name])})" for name in CORE_WINS}
    values["category"] = f"coalesce({values['category']}, {sql.text(biolink.ROOT_CATEGORY)})"
    listed = values["equivalent_identifiers"]
    mapped = "o.ids" if others else sql.NULL_TEXT
    with_former = sql.without_repeats(f"concat_ws({sql.SEPARATOR}, {listed}, n._former_id, {mapped})")
    values["equivalent_identifiers"] = sql.case(
        [(f"n._former_id is null and {mapped} is null", listed)],
        _fitted(with_former, columns["equivalent_identifiers"]),
    )
    query = f"""
        select n._source, n._row, n._file, n.__rank, n.__sources, {sql.select_list(values)}
        from {nodes.relation} as n {f"left join {labels} as l on l.id = n.id" if labels else ""}
        {f"left join ({others}) as o on o.id = n.id" if others else ""}"""
    return Rows(query, tuple(columns))


def _fitted(stored_list: str, column: Column) -> str:
    """The list, or its first item if the column is single-valued."""
    return stored_list if column.is_list else sql.first_item(stored_list)


def most_specific_first(categories: str) -> str:
    """A stored list of categories, reordered: Biolink's classes by depth, then its mixins, then all others."""

    def position(name: str) -> tuple[bool, bool, int]:
        known = biolink.CATEGORIES.get(name)
        classes = [above for above in biolink.ancestors(name) if known and not biolink.CATEGORIES[above].mixin]
        return known is None, bool(known and known.mixin), -len(classes)

    return ITEM_SEPARATOR.join(sorted(categories.split(ITEM_SEPARATOR), key=position))


def recategorized(rows: Query, replacements: Relation) -> Query:
    """A query with another `category`. `replacements` has the stored lists `__before` and `__after`."""
    return f"""
        select n.* exclude (category), r.__after as category
        from ({rows}) as n left join {replacements} as r on r.__before = n.category"""


def resolution(nodes: Rows, known: Iterable[Query]) -> Query:
    """Per source and prefix as written: its node rows, those rewritten, and those that a mapping or service knows."""
    return f"""
        with listed as ({sql.union([sql.empty({"id": "text"}), *known])}),
        known as (select distinct id from listed)
        select n._source, {sql.prefix("coalesce(n._former_id, n.id)")} as prefix,
            count(*), count(n._former_id), count(coalesce(n._former_id, k.id))
        from {nodes.relation} as n left join known as k on k.id = n.id
        group by 1, 2 order by 1, 2"""
