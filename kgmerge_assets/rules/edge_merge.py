"""Merging the edge rows that share a key."""

from collections.abc import Mapping, Sequence

from kgmerge_assets import biolink
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column
from kgmerge_assets.model.typed import comparable
from kgmerge_assets.rules import value_merge
from kgmerge_assets.rules.direction import turned
from kgmerge_assets.rules.edge_key import ALL_KNOWLEDGE_SOURCES, EdgeKey, is_united


def keyed(candidates: Rows, key: EdgeKey) -> str:
    return f"select *, {key.exact(candidates)} as __key from ({candidates.query}) as t"


def groups(keyed_rows: str) -> str:
    """Each row of each merged group: `__rank`, and `__group`, which is the rank of the group's first row."""
    return f"""
        select t.__rank, g.__group from {keyed_rows} as t join (
            select __key, min(__rank) as __group from {keyed_rows} as t group by __key having count(*) > 1
        ) as g on g.__key = t.__key"""


def members(candidates: Rows, grouping: str) -> Rows:
    query = f"""
        select t._source, t._row, t._file, t.__rank, g.__group, t.__rank = g.__group as _first,
            {sql.names(candidates.columns, "t")}
        from ({candidates.query}) as t join {grouping} as g on g.__rank = t.__rank"""
    return Rows(query, candidates.columns)


def contested(rows: Rows, columns: Mapping[str, Column], key: EdgeKey) -> tuple[list[str], str]:
    """The columns to which later rows might add, and a query that says for each whether any does."""
    names = [name for name in rows.columns if not _comes_from_first_row(name, columns[name], key)]
    differs = (f"bool_or({sql.names([name], 't')} is distinct from {sql.names([name], 'f')})" for name in names)
    query = f"""
        select {", ".join(differs)} from ({_aligned(rows, key)}) as t
        join ({rows.where("_first").query}) as f on f.__group = t.__group"""
    return names, query


def merged(rows: Rows, columns: Mapping[str, Column], key: EdgeKey, added_to: Sequence[str], collapse: bool) -> Rows:
    """One edge per group of `members`: its first row, with what the others add. Only `added_to` is aggregated."""
    aggregates = {name: _aggregate(name, columns[name], key, collapse) for name in added_to}
    values = rows.values("t") | {name: sql.names([name], "g") for name in aggregates}
    values = {name: value_merge.tidied(name, value, columns[name]) for name, value in values.items()}
    grouped = sql.select_list({"__group": "__group"} | aggregates)
    query = f"""
        select t._source, t._row, t._file, t.__rank, {sql.select_list(values)}
        from ({rows.where("_first").query}) as t
        join (select {grouped} from ({_aligned(rows, key)}) as t group by __group) as g on g.__group = t.__group"""
    return Rows(query, rows.columns)


def _aligned(rows: Rows, key: EdgeKey) -> str:
    """Each group's rows turned to the direction of its first, so that what they say of an end stays with that end."""
    if not key.either_direction:
        return rows.query
    return f"""
        select t.__group, t.__rank, {sql.select_list(turned(rows, rows.columns, "subject <> f.__subject"))}
        from ({rows.query}) as t
        join (select __group, subject as __subject from ({rows.query}) as t where _first) as f
        on f.__group = t.__group"""


def _comes_from_first_row(name: str, column: Column, key: EdgeKey) -> bool:
    if name == "file_source" or name.lower().startswith("original_"):
        return True
    return name in key.columns and not is_united(name, column) and name != "negated"


def _aggregate(name: str, column: Column, key: EdgeKey, collapse: bool) -> str:
    value = sql.name(name)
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
    return Rows(f"select _row, _file, {sql.select_list(values)} from ({edges.query}) as t", tuple(values))
