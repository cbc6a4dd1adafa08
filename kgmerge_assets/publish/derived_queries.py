"""Trying a derived table's query where it can reach nothing, and making it fit to store."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import duckdb
from duckdb.sqltypes import DuckDBPyType

from kgmerge_assets.engines.base import Engine
from kgmerge_assets.engines.duck import OFFLINE
from kgmerge_assets.model import sql
from kgmerge_assets.model.errors import UsageError
from kgmerge_assets.settings.select_statement import Select
from kgmerge_assets.write.database import ReleaseTable, over_tables

_LOCKED = {**OFFLINE, "enable_external_access": False, "python_enable_replacements": False, "threads": 1}
# Types that would not survive Parquet, with their stand-ins. A sum of integers would be rounded to a double.
_STORED_AS = {
    **dict.fromkeys(("hugeint", "uhugeint"), "BIGINT"),
    **dict.fromkeys(("interval", "time with time zone", "null"), "VARCHAR"),
    **dict.fromkeys(("union", "variant"), "JSON"),
}


@contextmanager
def failures_of(name: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        cause = str(error).split("\n\nLINE")[0]
        raise UsageError(f"The derived table '{name}' has a query that fails: {cause}") from None


def result_columns(engine: Engine, name: str, select: Select, tables: Mapping[str, ReleaseTable]) -> dict[str, str]:
    """The names and types of the result."""
    found = _described(engine, select.text, tables)
    names = [column.lower() for column, _ in found]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise UsageError(f"The derived table '{name}' has two columns named '{repeated[0]}'. Rename one with `as`.")
    return {column: _stored_type(kind) for column, kind in found}


def _stored_type(kind: DuckDBPyType) -> str:
    if kind.id not in ("list", "array", "map", "struct"):
        return _STORED_AS.get(kind.id.strip('"'), str(kind))
    inner = {name: _stored_type(child) for name, child in kind.children if isinstance(child, DuckDBPyType)}
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{sql.name(name)} {child}' for name, child in inner.items())})"
    # An array becomes a list, since Arrow cannot read a null one from Parquet.
    return f"MAP({inner['key']}, {inner['value']})" if kind.id == "map" else f"{inner['child']}[]"


def can_run(engine: Engine, select: Select, tables: Mapping[str, ReleaseTable]) -> bool:
    """Whether the tables have every column that the query names."""
    try:
        return bool(_described(engine, select.text, tables))
    except duckdb.Error:
        return False


def column_types(engine: Engine, table: ReleaseTable) -> dict[str, str]:
    return {column: str(kind) for column, kind in _described(engine, "select * from t", {"t": table})}


def _described(engine: Engine, query: str, tables: Mapping[str, ReleaseTable]) -> list[tuple[str, DuckDBPyType]]:
    """A query's columns and their types. The trial has only empty tables, so a name that means a file fails there."""
    with duckdb.connect(config=dict(_LOCKED)) as trial:
        for table, each in tables.items():
            trial.sql(_standalone_empty(engine, trial, each)).create(table)
        result = trial.sql(query)
        return list(zip(result.columns, result.types, strict=True))


def _standalone_empty(engine: Engine, trial: duckdb.DuckDBPyConnection, table: ReleaseTable) -> str:
    """A query of the table's columns that reads nothing. That of a table without sources may read the cache."""
    if table.source_column:
        return table.empty
    local = engine.local
    bound = local.cursor.sql(table.empty) if engine is local else trial.from_arrow(engine.arrow(table.empty))
    return sql.empty(dict(zip(bound.columns, map(str, bound.types), strict=True)))


def stored_query(select: Select, columns: Mapping[str, str], tables: Mapping[str, ReleaseTable]) -> str:
    """The query for the build's engine. Without an order of its own it is sorted, so that its files repeat."""
    typed = sql.select_list({name: f"cast({sql.name(name)} as {kind})" for name, kind in columns.items()})
    # The line break ends any comment.
    rows = over_tables({name: each.query for name, each in tables.items()}, f"{select.text}\n")
    order = "" if select.is_ordered else f"order by {', '.join(str(at + 1) for at in range(len(columns)))}"
    return f"select {typed} from ({rows}) as t({sql.names(columns)}) {order}"
