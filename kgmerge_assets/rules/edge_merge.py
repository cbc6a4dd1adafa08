"""Merging the edge rows that share a key."""

from collections.abc import Mapping, Sequence

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.model.typed import comparable
from kgmerge_assets.rules import value_merge
from kgmerge_assets.rules.direction import turned
from kgmerge_assets.rules.edge_key import ALL_KNOWLEDGE_SOURCES, EdgeKey, is_united


def keyed(candidates: Rows, key: EdgeKey) -> Query:
    """The rows with `__key`, a digest of what they must agree on. It is short, and so quick to group."""
    return candidates.select(candidates.columns, _row="_row", _file="_file", __key=f"md5({key.exact(candidates)})")


def groups(keys: Relation) -> Query:
    """Each row of each merged group: `__rank`, and `__group`, which is the rank of the group's first row."""
    return f"""
        with shared_keys as (select __key, min(__rank) as __group from {keys} as t group by __key having count(*) > 1)
        select t.__rank, g.__group from {keys} as t join shared_keys as g on g.__key = t.__key"""


def members(candidates: Rows, grouping: Relation) -> Rows:
    """The whole rows of the `groups`, each with its `__group` and whether it is the `_first`."""
    query = f"""
        select t._source, t._row, t._file, t.__rank, g.__group, t.__rank = g.__group as _first,
            {sql.names(candidates.columns, "t")}
        from {candidates.relation} as t join {grouping} as g on g.__rank = t.__rank"""
    return Rows(query, candidates.columns)


def contested(rows: Rows, columns: Mapping[str, Column], key: EdgeKey, collapse: bool) -> tuple[list[str], Query]:
    """The columns of `members`, and a query that says for each whether merging changes it in any group's first row."""

    def changes(name: str) -> str:
        column, own, first = columns[name], sql.names([name], "t"), sql.names([name], "f")
        untidy = f"(t._first and {value_merge.tidied(name, own, column)} <> {own})" if column.is_list else "false"
        if _comes_from_first_row(name, column, key):
            return untidy
        if column.is_list or (collapse and biolink.is_qualifier(name)):
            return f"{own} is distinct from {first} or {untidy}"
        return f"{own} is not null and {first} is null"

    conditions = {name: condition for name in rows.columns if (condition := changes(name)) != "false"}
    query = f"""
        with members as ({_aligned(rows, key)}),
        first_rows as ({rows.where("_first").query})
        select {", ".join(f"bool_or({condition})" for condition in conditions.values())}
        from members as t join first_rows as f on f.__group = t.__group"""
    return list(conditions), query


def aligned_values(rows: Rows, names: Sequence[str], key: EdgeKey) -> Query:
    """The `__group`, the `__rank` and these columns of `members`."""
    return Rows(_aligned(rows, key), rows.columns).select(names, __group="__group", __rank="__rank")


def merged_values(values: Query, columns: Mapping[str, Column], key: EdgeKey, collapse: bool) -> Query:
    """Each `__group` of the `aligned_values`, with its one value for each of the columns."""
    aggregates = {name: _aggregate(name, column, key, collapse) for name, column in columns.items()}
    tidied = {name: value_merge.tidied(name, sql.name(name), column) for name, column in columns.items()}
    group = {"__group": "__group"}
    return f"""
        with members as ({values}),
        aggregated as (select {sql.select_list(group | aggregates)} from members group by __group)
        select {sql.select_list(group | tidied)} from aggregated"""


def with_merged_values(edges: Rows, merged: Rows) -> Rows:
    """A source's edges, where the first row of each group has the group's values. `merged` has them by `_row`."""
    values = edges.values("e")
    for name in merged.columns:
        own = next((column for column in values if column.lower() == name.lower()), name)
        values[own] = sql.case([("m._row is not null", sql.names([name], "m"))], edges.value(name, "e"))
    query = f"""
        select e._row, e._file, {sql.select_list(values)}
        from {edges.relation} as e left join {merged.relation} as m on m._row = e._row"""
    return Rows(query, tuple(values))


def _aligned(rows: Rows, key: EdgeKey) -> Query:
    """Each group's rows turned to the direction of its first, so that what they say of an end stays with that end."""
    if not key.either_direction:
        return rows.query
    return f"""
        with first_rows as (select __group, subject as __subject from {rows.relation} as t where _first)
        select t.__group, t.__rank, t._first, {sql.select_list(turned(rows, rows.columns, "subject <> f.__subject"))}
        from {rows.relation} as t join first_rows as f on f.__group = t.__group"""


def _comes_from_first_row(name: str, column: Column, key: EdgeKey) -> bool:
    if name == "file_source" or name.lower().startswith("original_"):
        return True
    return name in key.columns and not is_united(name, column) and name != "negated"


def _aggregate(name: str, column: Column, key: EdgeKey, collapse: bool) -> str:
    value = sql.name(name)
    if _comes_from_first_row(name, column, key):
        return sql.first_value(sql.case([("__rank = __group", value)]), "__rank")
    if collapse and biolink.is_qualifier(name):
        # One row's qualifier beside another's would be a claim that no source made.
        same = sql.as_set(comparable(value, column)) if column.is_list else comparable(value, column)
        agree = f"count({value}) = count(*) and min({same}) = max({same})"
        return sql.case([(agree, sql.first_value(value, "__rank"))])
    return value_merge.aggregate(name, value, column, "__rank", unites_nested=name not in key.columns)


def with_all_knowledge_sources(edges: Rows) -> Rows:
    """The rows with their primary knowledge source also in a list, which collapsing to triples unions."""
    listed = (edges.value(name) for name in (ALL_KNOWLEDGE_SOURCES, "primary_knowledge_source"))
    values = edges.values() | {ALL_KNOWLEDGE_SOURCES: f"coalesce({', '.join(listed)})"}
    return Rows(f"select _row, _file, {sql.select_list(values)} from {edges.relation} as t", tuple(values))
