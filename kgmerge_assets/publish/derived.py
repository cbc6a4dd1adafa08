"""`derived`: tables that the user defines with a query over the release's other tables."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import OFFLINE
from kgmerge_assets.graph.closure.closure_stage import table_metadata
from kgmerge_assets.graph.merged_edges import merged_edges
from kgmerge_assets.incremental.build import Build, unchecked
from kgmerge_assets.incremental.stage import WHOLE, Needs, PartitionAsset, Recipe, Stage, lineage, partitioned
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError, suggestion
from kgmerge_assets.model.metadata import Metadata, RowPreview
from kgmerge_assets.model.secrets import without_secrets
from kgmerge_assets.model.sql import Query, Relation
from kgmerge_assets.project.project import Project
from kgmerge_assets.publish.release_tables import (
    RELEASE_TABLES,
    TABLE_STAGES,
    as_published,
    graph_tables,
    registered_tables,
)
from kgmerge_assets.settings.table_settings import Select
from kgmerge_assets.store.fingerprints import digest, digest_of_files
from kgmerge_assets.system.paths import AnyPath, remove
from kgmerge_assets.write.database import ReleaseTable, over_tables

_LOCKED = {**OFFLINE, "enable_external_access": False, "python_enable_replacements": False, "threads": 1}
# Types that would not survive Parquet, with their stand-ins.
_STORED_AS = {
    **dict.fromkeys(("interval", "time with time zone", "null"), "VARCHAR"),
    **dict.fromkeys(("union", "variant"), "JSON"),
}
# Parquet would round a HUGEINT, such as a sum of integers, to a double. It gets the first of these that holds it.
_HUGEINT_AS = ("BIGINT", "DECIMAL(38, 0)", "JSON")


_FOLDER = "rows"


@dataclass(frozen=True)
class DerivedTable:
    """`parts` are Parquet files, in the order of their rows. `columns` has SQL types."""

    parts: tuple[str, ...]
    columns: dict[str, str]
    rows: int
    digest: str

    def files(self, folder: AnyPath) -> list[AnyPath]:
        return [folder / _FOLDER / part for part in self.parts]


def _readable(project: Project, name: str | None = None) -> dict[str, tuple[Stage[Any], str]]:
    """The stage and the partition of each table that a derived one may read, or without a name of all tables."""
    earlier = takewhile(lambda table: table != name, project.settings.derived)
    own = {table: (registered.stage, WHOLE) for table, registered in registered_tables(project).items()}
    return own | {table.lower(): (derived, table) for table in earlier}


def _partitions_read(project: Project, name: str) -> dict[Stage[Any], list[str]]:
    read: dict[Stage[Any], list[str]] = {stage: [] for stage in lineage(derived)}
    for table, (stage, partition) in _readable(project, name).items():
        if table in project.settings.derived[name].select.tables:
            # An inner step has no asset, so the line is drawn from what it reads.
            for drawn in [stage] if stage.group else stage.inputs:
                read[drawn].append(partition)
    return read


def _assets(project: Project) -> dict[str, PartitionAsset]:
    return {name: PartitionAsset(name, without_secrets(table.sql)) for name, table in project.settings.derived.items()}


def _release_table(build: Build, name: str) -> ReleaseTable:
    output = derived(build, name)
    table = output.summary
    return ReleaseTable.of_files(name, build.engine, table.files(output.folder), table.digest, table.rows)


def _metadata(build: Build, name: str) -> Metadata:
    table = derived(build, name).summary
    return table_metadata(table.rows, table.columns)


def _preview(build: Build, name: str) -> RowPreview:
    return RowPreview(
        Relation.of(_release_table(build, name).query), sql.as_they_are(derived(build, name).summary.columns)
    )


def has_derived(project: Project) -> bool:
    return bool(project.sources and project.settings.derived)


@partitioned(
    DerivedTable,
    lambda build: build.settings.derived,
    upstream=TABLE_STAGES,
    settings=["derived"],
    group="derived",
    enabled=has_derived,
    assets=_assets,
    partitions_read=_partitions_read,
    metadata=_metadata,
    preview=_preview,
    tables=lambda build: [_release_table(build, name) for name in build.settings.derived],
)
def derived(build: Build, name: str) -> Recipe[DerivedTable]:
    select = build.settings.derived[name].select
    if name.lower() in registered_tables(build.project):
        raise UsageError(f"{_title(name)} has the name of one of the release's own tables. Rename it.")
    # It reads other stages only through their tables, whose digests are its needs.
    tables = unchecked(lambda: tables_read(build, _title(name), select, name))
    needs: Needs = {stage: {} for stage in TABLE_STAGES}
    needs |= {f"the table {table}": read.content for table, read in tables.items()} | {"derived": select.text}
    return Recipe(lambda folder: unchecked(lambda: _run(build, name, select, tables, folder)), needs)


def _title(name: str) -> str:
    return f"The derived table '{name}'"


def tables_read(build: Build, title: str, select: Select, name: str | None = None) -> dict[str, ReleaseTable]:
    """`title` names the query in messages. `name` is its own, if it is a derived table."""
    project, readable = build.project, _readable(build.project, name)
    for table in sorted(select.tables - select.own_names - readable.keys()):
        hint = suggestion(table, readable) or f" The tables are: {', '.join(readable)}."
        if table in map(str.lower, project.settings.derived):
            hint = " A derived table can read only those written above it."
        elif table in RELEASE_TABLES:
            hint = " Set `closure: true` to have it."
        raise UsageError(f"{title} reads '{table}', which is not a table that it can read.{hint}")
    tables = {table: table_of(build, table, *readable[table]) for table in sorted(select.tables & readable.keys())}
    if not project.edition or _can_run(build.engine, select, tables):
        return tables
    return {table: _with_left_out_columns(build, select, table, read) for table, read in tables.items()}


def _with_left_out_columns(build: Build, select: Select, name: str, table: ReleaseTable) -> ReleaseTable:
    """An edition's table with the project's other columns, all null. Only those that the query names are added."""
    in_project = _readable(build.main.project)
    if name not in in_project:
        return table
    own = set(map(str.lower, _column_types(build.engine, table)))
    lacking = {
        column: f"cast(null as {kind})"
        for column, kind in _column_types(build.engine, table_of(build.main, name, *in_project[name])).items()
        if column.lower() not in own and re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", select.text)
    }
    if not lacking:
        return table
    empty, query = (f"select *, {sql.select_list(lacking)} from ({rows}) as t" for rows in (table.empty, table.query))
    widened = ReleaseTable.of_query(table.name, empty, query, digest([table.content, lacking]), 0)
    return replace(widened, source_column=table.source_column)


def table_of(build: Build, name: str, stage: Stage[Any], partition: str) -> ReleaseTable:
    if stage is derived:
        return _release_table(build, partition)
    tables = graph_tables(build) if stage is merged_edges else stage.tables(build)
    return as_published(build, next(other for other in tables if other.name.lower() == name))


def _run(build: Build, name: str, select: Select, tables: Mapping[str, ReleaseTable], folder: AnyPath) -> DerivedTable:
    engine = build.engine
    with _failures_of(_title(name)):
        choices = _result_columns(engine, _title(name), select, tables)
        columns = {column: types[0] for column, types in choices.items()}
        with engine.local.keeping_order():
            try:
                files = engine.write_parts(_stored_query(select, columns, tables), folder / _FOLDER)
            except duckdb.ConversionException:
                # If no integer was too large, the query's own error comes again.
                columns = _fitting_types(engine, select, choices, tables)
                remove(folder / _FOLDER)
                files = engine.write_parts(_stored_query(select, columns, tables), folder / _FOLDER)
    [(rows,)] = engine.rows(f"select count(*) from {engine.scan(files)}")
    # A hash of the rows would miss their order, and how their values are nested.
    content = digest([digest_of_files(files), columns])
    return DerivedTable(tuple(file.name for file in files), columns, rows, content)


def first_rows(
    engine: Engine, title: str, select: Select, tables: Mapping[str, ReleaseTable], most: int
) -> tuple[int, list[dict[str, Any]]]:
    """How many rows a user's query returns, and the first of them as text. Nothing is stored."""
    with _failures_of(title):
        columns = dict.fromkeys(_result_columns(engine, title, select, tables), "text")
        # Only the few rows that are shown need an order.
        with engine.kept(_stored_query(replace(select, is_ordered=True), columns, tables)) as result:
            [(count,)] = engine.rows(f"select count(*) from {result}")
            order = ", ".join(f"{at + 1} nulls first" for at in range(len(columns)))
            rows = engine.rows(f"select * from {result} order by {order} limit {most}")
    return count, [dict(zip(columns, row, strict=True)) for row in rows]


def _fitting_types(
    engine: Engine, select: Select, choices: Mapping[str, list[str]], tables: Mapping[str, ReleaseTable]
) -> dict[str, str]:
    """Each column's narrowest type that holds all its values. Each trial runs the query."""
    columns = {column: types[-1] for column, types in choices.items()}
    for column, types in choices.items():
        for kind in types[:-1]:
            with suppress(duckdb.ConversionException):
                trial = _stored_query(select, columns | {column: kind}, tables)
                engine.rows(f"with trial as ({trial}) select max(cast({sql.name(column)} as text)) from trial")
                columns[column] = kind
                break
    return columns


# Trying the query where it can reach nothing, and making it fit to store.


@contextmanager
def _failures_of(title: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        cause = str(error).split("\n\nLINE")[0]
        raise UsageError(f"{title} has a query that fails: {cause}") from None


def _result_columns(
    engine: Engine, title: str, select: Select, tables: Mapping[str, ReleaseTable]
) -> dict[str, list[str]]:
    """The result's columns, each with the types that it may be stored as, from the narrowest."""
    described = _described(engine, select.text, tables)
    names = [column.lower() for column, _ in described]
    if repeated := [column for column in names if names.count(column) > 1]:
        raise UsageError(f"{title} has two columns named '{repeated[0]}'. Rename one with `as`.")
    return {column: [*dict.fromkeys(_stored_type(kind, huge) for huge in _HUGEINT_AS)] for column, kind in described}


def _stored_type(kind: DuckDBPyType, huge: str) -> str:
    if kind.id in ("hugeint", "uhugeint"):
        return huge
    if kind.id not in ("list", "array", "map", "struct"):
        return _STORED_AS.get(kind.id.strip('"'), str(kind))
    # Exports would write a nested decimal as `1.0`, which readers take for a double.
    huge = "JSON" if huge.startswith("DECIMAL") else huge
    inner = {name: _stored_type(child, huge) for name, child in kind.children if isinstance(child, DuckDBPyType)}
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{sql.name(name)} {child}' for name, child in inner.items())})"
    # An array becomes a list, since Arrow cannot read a null one from Parquet.
    return f"MAP({inner['key']}, {inner['value']})" if kind.id == "map" else f"{inner['child']}[]"


def _can_run(engine: Engine, select: Select, tables: Mapping[str, ReleaseTable]) -> bool:
    """Whether the tables have every column that the query names."""
    try:
        return bool(_described(engine, select.text, tables))
    except duckdb.Error:
        return False


def _column_types(engine: Engine, table: ReleaseTable) -> dict[str, str]:
    return {column: str(kind) for column, kind in _described(engine, "select * from t", {"t": table})}


def _described(engine: Engine, query: str, tables: Mapping[str, ReleaseTable]) -> list[tuple[str, DuckDBPyType]]:
    """A query's columns and their types. The trial has only empty tables, so a name that means a file fails there."""
    with duckdb.connect(config=dict(_LOCKED)) as trial:
        for table, read in tables.items():
            trial.sql(_standalone_empty(engine, trial, read)).create(table)
        result = trial.sql(query)
        return list(zip(result.columns, result.types, strict=True))


def _standalone_empty(engine: Engine, trial: duckdb.DuckDBPyConnection, table: ReleaseTable) -> Query:
    """A query of the table's columns that reads no file, as the `empty` of a table without sources may."""
    if table.source_column:
        return table.empty
    local = engine.local
    bound = local.cursor.sql(table.empty) if engine is local else trial.from_arrow(engine.arrow(table.empty))
    return sql.empty(dict(zip(bound.columns, map(str, bound.types), strict=True)))


def _stored_query(select: Select, columns: Mapping[str, str], tables: Mapping[str, ReleaseTable]) -> Query:
    """The query for the build's engine. Without an order of its own it is sorted, so that its files repeat."""
    typed = sql.select_list({name: f"cast({sql.name(name)} as {kind})" for name, kind in columns.items()})
    # The line break ends any comment.
    rows = over_tables({name: read.query for name, read in tables.items()}, f"{select.text}\n")
    order = "" if select.is_ordered else f"order by {', '.join(str(at + 1) for at in range(len(columns)))}"
    return f"select {typed} from ({rows}) as t({sql.names(columns)}) {order}"
