"""One merge of tables: stacking or joining, provenance, deduplication, and the figures that describe it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from kgmerge_assets.engines.base import Engine, Workspace
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import DataError
from kgmerge_assets.model.schema import LINE_BITS, ROW_BITS, Column
from kgmerge_assets.settings.table_settings import MergeSettings
from kgmerge_assets.tables.joining import JoinStep, Origin, joined, unused_name
from kgmerge_assets.tables.plain import NO_VALUES, TableQuery, require_column, select, unified

_MAX_FILES = 1 << (ROW_BITS - LINE_BITS)


@dataclass(frozen=True)
class MergeFigures:
    # By input table.
    rows_in: dict[str, int]
    joins: tuple[JoinStep, ...] = ()
    duplicates_removed: int = 0
    warnings: tuple[str, ...] = ()

    @property
    def unmatched_keys(self) -> int:
        return sum(step.unmatched_left_keys + step.unmatched_right_keys for step in self.joins)

    @property
    def fan_out(self) -> int:
        return max((step.fan_out for step in self.joins), default=0)


@dataclass(frozen=True)
class Merged:
    relation: TableQuery
    figures: MergeFigures
    # The input columns that each column's values are copied from. A computed column has no entry.
    origins: dict[str, list[Origin]]


@contextmanager
def merged(engine: Engine, name: str, tables: Sequence[TableQuery], settings: MergeSettings) -> Iterator[Merged]:
    """The merge of the tables of `settings.dataset_keys`. Its query can be run until the block ends."""
    keys = settings.dataset_keys
    if settings.joins:
        tables = [_with_key(table, settings.key_of(key)) for key, table in zip(keys, tables, strict=True)]
    taken = [column for table in tables for column in table.columns]
    provenance = None
    if settings.add_provenance:
        provenance = unused_name("_merge_source", taken) if "source" in map(str.lower, taken) else "source"
    with Workspace(engine) as held:
        steps: tuple[JoinStep, ...] = ()
        if settings.joins:
            result, steps, origins = joined(held, name, tables, settings, provenance)
        else:
            if provenance:
                labels = (settings.provenance_value or key for key in keys)
                tables = [_with_constant(table, provenance, label) for table, label in zip(tables, labels, strict=True)]
            result = stacked(tables, last=provenance)
            origins = {
                column: [(index, column) for index, table in enumerate(tables) if column in table.columns]
                for column in dict.fromkeys(taken)
            }
        distinct = _deduplicated(engine, name, result, settings)
        rows_in = {key: table.rows for key, table in zip(keys, tables, strict=True)}
        warnings = tuple(_warnings(rows_in, steps, result, settings))
        yield Merged(distinct, MergeFigures(rows_in, steps, result.rows - distinct.rows, warnings), origins)


def stacked(tables: Sequence[TableQuery], last: str | None = None) -> TableQuery:
    """The tables' rows one after another. Columns are in order of first sight, except for the one named `last`."""
    names = sorted(dict.fromkeys(name for table in tables for name in table.columns), key=lambda name: name == last)
    queries, files = [], 0
    for table in tables:
        sql_names = table.sql_names
        row = f"_row + cast({files << LINE_BITS} as bigint)"
        values = (sql_names.get(name, sql.NULL_TEXT) for name in names)
        queries.append(f"select {select(values, row)} from {table.relation} as t")
        files += table.files
    if files > _MAX_FILES:
        raise DataError(f"a table stacks {files} files, and the limit is {_MAX_FILES}. Join some of the files.")
    columns = {name: unified(table.columns.get(name, NO_VALUES) for table in tables) for name in names}
    return TableQuery(sql.union(queries), columns, sum(table.rows for table in tables), files)


def _with_constant(table: TableQuery, name: str, value: str) -> TableQuery:
    """The table with a last column that has one value."""
    query = f"select {select([*table.sql_names.values(), sql.text(value)])} from {table.relation} as t"
    return replace(table, query=query, columns=table.columns | {name: Column()})


def _with_key(table: TableQuery, key: str) -> TableQuery:
    """An empty JSONL file or DataFrame has no columns, yet joins as an empty table."""
    if table.columns or table.rows or not key:
        return table
    return replace(_with_constant(table, key, ""), columns={key: NO_VALUES})


def _deduplicated(engine: Engine, name: str, table: TableQuery, settings: MergeSettings) -> TableQuery:
    column = settings.deduplication_column
    if column is None or not (table.columns or table.rows):
        return table
    require_column(table.columns, column, f"`deduplication_column`: the table '{name}'")
    if settings.keep == "all":
        return table
    value, order = table.comparable(column), "desc" if settings.keep == "last" else "asc"
    query = f"""
        with repeats as (
            select _row from {table.relation} as t where {value} is not null
            qualify row_number() over (partition by {value} order by _row {order}) > 1)
        select t.* from {table.relation} as t anti join repeats on t._row = repeats._row"""
    [(removed,)] = engine.rows(f"select count({value}) - count(distinct {value}) from {table.relation} as t")
    return replace(table, query=query, rows=table.rows - removed)


def _warnings(
    rows_in: dict[str, int], steps: Sequence[JoinStep], result: TableQuery, settings: MergeSettings
) -> Iterator[str]:
    yield from (f"'{key}' has no rows." for key, rows in rows_in.items() if not rows)
    for step in steps:
        if not step.matched_keys and step.unmatched_left_keys and step.unmatched_right_keys:
            yield f"No key of '{step.table}' matched. Check that the key columns spell their values alike."
    for name, spellings in Counter(map(str.lower, result.columns)).items():
        if spellings > 1:
            yield f"Several columns are named '{name}' in different letter case. They stay apart."
    if settings.provenance_value and not settings.add_provenance:
        yield "`provenance_value` has no effect without `add_provenance: true`."
    if settings.aggregate_func != "first" and settings.handle_one_to_many != "aggregate":
        yield "`aggregate_func` has no effect without `handle_one_to_many: aggregate`."
