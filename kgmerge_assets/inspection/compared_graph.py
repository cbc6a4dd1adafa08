"""One side of a diff: a graph and its side tables, as rows of stored text (see `schema.py`)."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from kgmerge_assets.inspection.published_tables import PublishedTable, ReleaseTables
from kgmerge_assets.model import sql
from kgmerge_assets.model.query import Rows
from kgmerge_assets.model.schema import KINDS, Column, Kind, Schema, is_bookkeeping

PLACE = {"_source": "text", "_file": "text", "_line": "bigint", "__detail": "text"}
# The bookkeeping column of a side table that says more about a row's fate.
DETAILS = ("_filter", "_missing", "_merged_into")


@dataclass(frozen=True)
class ComparedRows(Rows):
    """Rows with the columns of `PLACE` in place of `_row`. Arrays become stored lists only when asked for."""

    # In lower case.
    arrays: frozenset[str] = frozenset()

    def value(self, column: str, table: str = "") -> str:
        value = super().value(column, table)
        return f"nullif({sql.stored(value)}, '')" if column.lower() in self.arrays else value

    def items(self, column: str) -> str:
        return sql.name(column) if column.lower() in self.arrays else sql.items(self.value(column))


@dataclass(frozen=True)
class ComparedGraph:
    """`rows` takes a release table's name and kind."""

    columns: Mapping[Kind, Schema]
    rows: Callable[[str, Kind], ComparedRows]
    # A query of `object_id` and `subject_id`.
    mappings: str
    # koza overwrites `provided_by` with the file's name.
    keeps_provided_by: bool = True


def no_rows() -> ComparedRows:
    return ComparedRows(sql.empty(PLACE), ())


def published_side(release: ReleaseTables, sources: Mapping[Kind, Collection[str]] | None = None) -> ComparedGraph:
    """A kgmerge release or a koza database; or only some sources' rows of a release."""

    def rows(name: str, kind: Kind) -> ComparedRows:
        if name not in release.tables or (sources and not sources[kind]):
            return no_rows()
        return _as_text(release.tables[name], sql.one_of("_source", sources[kind]) if sources else "true")

    sides = {"object_id": "text", "subject_id": "text"}
    mappings = release.tables.get("mappings")
    return ComparedGraph(
        {kind: _data_columns(release.tables[kind]) if kind in release.tables else {} for kind in KINDS},
        rows,
        f"select {sql.names(sides)} from {mappings.relation}"
        if mappings and sides.keys() <= mappings.columns.keys()
        else sql.empty(sides),
        keeps_provided_by=bool(release.info),
    )


def _data_columns(table: PublishedTable) -> Schema:
    return {name: column for name, column in table.columns.items() if not is_bookkeeping(name)}


def _as_text(table: PublishedTable, condition: str) -> ComparedRows:
    def first_of(*names: str, kind: str = "text") -> str:
        return f"cast({next((name for name in names if name in table.columns), 'null')} as {kind})"

    place = {
        "_source": f"coalesce({first_of('_source', 'file_source')}, '')",
        "_file": first_of("_file"),
        "_line": first_of("_line", kind="bigint"),
        "__detail": first_of(*DETAILS),
    }
    values = {name: _untyped(sql.name(name), column) for name, column in _data_columns(table).items()}
    query = f"select {sql.select_list(place | values)} from {table.relation} where {condition}"
    return ComparedRows(query, tuple(values), frozenset(name.lower() for name in values if table.columns[name].is_list))


def _untyped(value: str, column: Column) -> str:
    """A typed value as text, or as an array of texts."""

    def as_text(item: str) -> str:
        return f"cast({f'to_json({item})' if column.item == 'json' else item} as text)"

    if not column.is_list:
        return f"nullif({as_text(value)}, '')"
    return value if column.item == "text" else f"list_transform({value}, lambda x: {as_text('x')})"


def stored_text(value: str, column: Column) -> str:
    text = _untyped(value, column)
    return f"nullif({sql.stored(text)}, '')" if column.is_list else text
