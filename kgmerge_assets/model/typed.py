"""Giving stored text the types that it has in the release."""

from collections.abc import Mapping

from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import Column, ItemType

_SQL_TYPES: dict[ItemType, str] = {"boolean": "boolean", "integer": "bigint", "float": "double", "json": "json"}


def sql_type(column: Column) -> str:
    return _SQL_TYPES.get(column.item, "text") + ("[]" if column.is_list else "")


def typed(value: str, column: Column) -> str:
    if value == sql.NULL_TEXT:
        return f"cast(null as {sql_type(column)})"
    value = sql.items(value) if column.is_list else value
    return f"cast({value} as {sql_type(column)})" if column.item in _SQL_TYPES else value


def typed_values(rows: Rows, columns: Mapping[str, Column]) -> dict[str, str]:
    """An expression for each of the graph's columns, typed."""
    return {name: typed(value, columns[name]) for name, value in sql.filled(columns, rows.columns).items()}


def typed_query(rows: Rows, columns: Mapping[str, Column], **bookkeeping: str) -> str:
    """A query with the graph's columns, typed, followed by the bookkeeping expressions."""
    return f"select {sql.select_list(typed_values(rows, columns) | bookkeeping)} from ({rows.query}) as t"
